"""Checks bodies and functions, and the definitions inside them."""

from collections.abc import Callable, Sequence

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import Macro, is_word, key_of, symbols
from stlisp.types.annotations import Header, name_in, split_docstring
from stlisp.types.checker import Checker
from stlisp.types.mismatch import Expected
from stlisp.types.patterns import bind_certain
from stlisp.types.show import function_parts
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import FUNCTION, VOID, Applied, Type
from stlisp.types.tree import Assign, Do, Expression, Lambda, Let, Local, Pattern, Raise, Wildcard, failure

Binding = tuple[Pattern, Expression]
Check = Callable[[Datum], Expression]
STATEMENT = Expected(
    VOID,
    "every expression of a body but the last",
    hint="use the value, or discard it with (let ((_ ...)) ...)",
)


def check_body(
    checker: Checker, items: Sequence[Datum], whole: Datum, expected: Expected, check: Check | None = None
) -> Expression:
    """Checks a body: its definitions and `Void` expressions in order, and then its last expression.

    If there is a `check`, that takes each expression instead.
    """
    if not items:
        raise Error.at(Stage.SYNTAX, "this needs a body: at least one expression", whole.span)
    if len(items) == 1:
        return check(items[0]) if check else checker.check(items[0], expected)
    with checker.scope():
        early = _declare_early(checker, items[:-1])
        steps: list[Binding] = [(local, _placeholder(local, item.span)) for item, local in early.items()]
        for item in items[:-1]:
            if isinstance(item, Form) and item in early:
                steps.append((Wildcard(), _define_declared(checker, item, early[item])))
            else:
                _statement(checker, item, steps, check)
            checker.resume()
        last = check(items[-1]) if check else checker.check(items[-1], expected)
    if all(isinstance(pattern, Wildcard) for pattern, _ in steps):
        return Do(last.type, whole.span, [*(step for _, step in steps), last])
    return Let(last.type, whole.span, steps, last)


def _declare_early(checker: Checker, items: Sequence[Datum]) -> dict[Datum, Local]:
    """Binds each local function that is called from above. It is then a variable, and so is not generic."""
    forms = [item for item in items if isinstance(item, Form) and item.items]
    definitions = [form for form in forms if is_word(form.items[0], "define")]
    early: dict[Datum, Local] = {}
    named: set[str] = set()
    defined: set[str] = set()
    for definition in definitions if len(definitions) > 1 else ():
        name, arguments, _ = split_definition(definition)
        if arguments is not None:
            if key_of(name) in named and key_of(name) not in defined:
                type_ = FUNCTION(*[checker.fresh() for _ in range(len(arguments) + 1)])
                early[definition] = checker.bind(name, Local(name.name, type_, assigned=True))
            named.update(map(key_of, symbols(definition)))
        defined.add(key_of(name))
    return early


def _placeholder(local: Local, span: Span) -> Lambda:
    *arguments, result = function_parts(local.type)
    error = failure(f"{local.name} is used before its definition has run", span)
    return Lambda(local.type, span, [Local("_", type_) for type_ in arguments], Raise(result, span, error))


def _define_declared(checker: Checker, definition: Form, local: Local) -> Expression:
    name, arguments, rest = split_definition(definition)
    header = checker.types.header(arguments or (), rest)
    type_ = function_type(checker, header)
    checker.expect(type_, Expected(local.type, f"{name.name}, as it is used above,"), name.span)
    return Assign(VOID, definition.span, local, check_function(checker, name.name, header, type_, definition))


def _statement(
    checker: Checker, datum: Datum, steps: list[Binding], check: Check | None, in_macro: bool = False
) -> None:
    """Checks one statement of a body. A macro may stand for several definitions, in a `do`."""
    head = checker.head_of(datum)
    if isinstance(datum, Form) and isinstance(head, Macro):
        with checker.expansion(head, datum) as expanded:
            _statement(checker, expanded, steps, check, in_macro=True)
    elif in_macro and head is SPECIAL_FORMS["do"]:
        for item in items_of(datum)[1:]:
            _statement(checker, item, steps, check, in_macro)
    elif isinstance(datum, Form) and head is SPECIAL_FORMS["define"]:
        steps.append(_local_definition(checker, datum))
    else:
        steps.append((Wildcard(), check(datum) if check else checker.check(datum, STATEMENT)))


def split_definition(form: Form) -> tuple[Symbol, Sequence[Datum] | None, Sequence[Datum]]:
    """Gives the name in a `define`, its arguments if it has any, and the rest."""
    SPECIAL_FORMS["define"].validate(form)
    target, rest = form.items[1], form.items[2:]
    if isinstance(target, Form) and target.items:
        return name_in(target.items[0]), target.items[1:], rest
    if len(split_docstring(rest)[1]) != 1:
        raise SPECIAL_FORMS["define"].malformed(form)
    return name_in(target), None, rest


def _local_definition(checker: Checker, form: Form) -> Binding:
    name, arguments, rest = split_definition(form)
    if arguments is None:
        return bind_value(checker, name, rest[-1], is_recursive=True)
    return _bind_function(checker, name, arguments, rest, form, is_recursive=True)


def bind_value(checker: Checker, target: Datum, value: Datum, is_recursive: bool) -> Binding:
    if (
        isinstance(target, Symbol)
        and isinstance(value, Form)
        and checker.head_of(value) is SPECIAL_FORMS["lambda"]
    ):
        SPECIAL_FORMS["lambda"].validate(value)
        arguments, rest = items_of(value.items[1]), value.items[2:]
        return _bind_function(checker, name_in(target), arguments, rest, value, is_recursive)
    node = checker.infer(value)
    return bind_certain(checker, target, node.type, node.span), node


def _bind_function(
    checker: Checker,
    name: Symbol,
    arguments: Sequence[Datum],
    rest: Sequence[Datum],
    whole: Form,
    is_recursive: bool,
) -> Binding:
    """Checks and binds a local function, which is generic unless it is assigned or has a hole to learn."""
    outer = checker.level, checker.generic_level, checker.types.variables
    first_choice = len(checker.choices)
    if name.name not in checker.assigned and all(each.name != "?" for each in symbols(whole)):
        checker.generic_level = checker.level = checker.level + 1
        checker.types.variables = dict(checker.types.variables)
    header = checker.types.header(arguments, rest)
    type_ = function_type(checker, header)
    with checker.scope():
        itself = checker.bind(name, Local(name.name, type_)) if is_recursive else None
        node = check_function(checker, name.name, header, type_, whole)
    node.itself = unassigned(itself, name)
    checker.level, checker.generic_level, checker.types.variables = outer
    parameters = checker.generalise_local(type_, first_choice)
    return checker.bind(name, Local(name.name, type_, parameters=parameters)), node


def unassigned(itself: Local | None, name: Symbol) -> Local | None:
    if itself and itself.assigned:
        raise Error.at(Stage.TYPE, f"{name.name} cannot be assigned inside its own body", name.span)
    return itself


def function_type(checker: Checker, header: Header) -> Applied:
    return FUNCTION(*[type_ or checker.fresh() for type_ in (*header.types, header.result)])


def check_function(checker: Checker, name: str, header: Header, type_: Type, whole: Datum) -> Lambda:
    *arguments, result = function_parts(type_)
    expected = Expected(result, f"the result of {name}", header.result_span, "as declared here")
    with checker.scope():
        pairs = zip(header.names, arguments, strict=True)
        parameters = [checker.bind(symbol, Local(symbol.name, argument)) for symbol, argument in pairs]
        body = check_body(checker, split_docstring(header.body)[1], whole, expected)
    return Lambda(type_, whole.span, parameters, body, source=whole, uses=checker.uses)
