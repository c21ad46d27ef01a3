"""Bodies, and the forms that bind or assign names."""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import Macro, key_of
from stlisp.types.annotations import Header, distinct, name_in, split_docstring
from stlisp.types.checker import Checker
from stlisp.types.definitions import Variable
from stlisp.types.mismatch import Expected
from stlisp.types.patterns import bind_certain
from stlisp.types.show import function_parts, show_type
from stlisp.types.special import SPECIAL_FORMS, items_of, special
from stlisp.types.terms import (
    BOOL,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    VECTOR,
    VOID,
    Applied,
    Kind,
    Parameter,
    Type,
)
from stlisp.types.tree import Call, Do, Expression, Lambda, Let, Local, Pattern, Wildcard, WithDimension, Zero
from stlisp.types.unify import Rigid

Binding = tuple[Pattern, Expression]
STATEMENT = Expected(
    VOID,
    "every expression of a body but the last",
    hint="use the value, or discard it with (let ((_ ...)) ...)",
)
STARTS_AT_ZERO = (INT.constructor, FLOAT.constructor, BOOL.constructor, LIST, VECTOR, MATRIX)


def check_body(checker: Checker, items: Sequence[Datum], whole: Datum, expected: Expected) -> Expression:
    """Definitions and `Void` expressions, in order, and then the expression that gives the value."""
    if not items:
        raise Error.at(Stage.SYNTAX, "this needs a body: at least one expression", whole.span)
    if len(items) == 1:
        return checker.check(items[0], expected)
    with checker.scope():
        steps: list[Binding] = []
        for item in items[:-1]:
            _statement(checker, item, steps)
            checker.resume()
        last = checker.check(items[-1], expected)
    if all(isinstance(pattern, Wildcard) for pattern, _ in steps):
        return Do(last.type, whole.span, [*(step for _, step in steps), last])
    return Let(last.type, whole.span, steps, last)


def _statement(checker: Checker, datum: Datum, steps: list[Binding], in_macro: bool = False) -> None:
    """A macro may stand for several definitions, in a `do`."""
    head = checker.head_of(datum)
    if isinstance(datum, Form) and isinstance(head, Macro):
        with checker.expansion(head, datum) as expanded:
            _statement(checker, expanded, steps, in_macro=True)
    elif in_macro and head is SPECIAL_FORMS["do"]:
        for item in items_of(datum)[1:]:
            _statement(checker, item, steps, in_macro)
    elif isinstance(datum, Form) and head is SPECIAL_FORMS["define"]:
        steps.append(_local_definition(checker, datum))
    else:
        steps.append((Wildcard(), checker.check(datum, STATEMENT)))


def split_definition(form: Form) -> tuple[Symbol, Sequence[Datum] | None, Sequence[Datum]]:
    """The name in a `define`, its arguments if it has any, and the rest."""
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
        return _bind_value(checker, name, rest[-1], is_recursive=True)
    return _bind_function(checker, name, arguments, rest, form, is_recursive=True)


def _bind_value(checker: Checker, target: Datum, value: Datum, is_recursive: bool) -> Binding:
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
    """A function is generic unless its variable is assigned."""
    outer = checker.level, checker.generic_level, checker.types.variables
    first_choice = len(checker.choices)
    if name.name not in checker.assigned:
        checker.generic_level = checker.level = checker.level + 1
        checker.types.variables = dict(checker.types.variables)
    header = checker.types.header(arguments, rest)
    term = function_type(checker, header)
    with checker.scope():
        itself = checker.bind(name, Local(name.name, term)) if is_recursive else None
        node = check_function(checker, name.name, header, term, whole)
    node.itself = _unassigned(itself, name)
    checker.level, checker.generic_level, checker.types.variables = outer
    parameters = checker.generalise_local(term, first_choice)
    return checker.bind(name, Local(name.name, term, parameters=parameters)), node


def _unassigned(itself: Local | None, name: Symbol) -> Local | None:
    if itself and itself.assigned:
        raise Error.at(Stage.TYPE, f"{name.name} cannot be assigned inside its own body", name.span)
    return itself


def function_type(checker: Checker, header: Header) -> Applied:
    return FUNCTION(*[term or checker.fresh() for term in (*header.types, header.result)])


def check_function(checker: Checker, name: str, header: Header, term: Type, whole: Datum) -> Lambda:
    *arguments, result = function_parts(term)
    expected = Expected(result, f"the result of {name}", header.result_span, "as declared here")
    with checker.scope():
        pairs = zip(header.names, arguments, strict=True)
        parameters = [checker.bind(symbol, Local(symbol.name, argument)) for symbol, argument in pairs]
        body = check_body(checker, split_docstring(header.body)[1], whole, expected)
    return Lambda(term, whole.span, parameters, body)


@special("(lambda (argument ...) body ...)")
def _lambda(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A function. An argument is `name` or `(name Type)`, and `-> Type` may follow the arguments."""
    header = checker.types.header(items_of(form.items[1]), form.items[2:])
    term = function_type(checker, header)
    checker.expect(term, expected, form.span)
    return check_function(checker, "this lambda", header, term, form)


@special("(let ((pattern value) ...) body ...)", "(let name ((argument value) ...) body ...)")
def _let(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Binds in order, by patterns that cannot fail. With a name, the body can call itself with new values."""
    if isinstance(form.items[1], Symbol):
        return _named_let(checker, name_in(form.items[1]), form, expected)
    with checker.scope():
        pairs = [items_of(binding) for binding in items_of(form.items[1])]
        bindings = []
        for target, value in pairs:
            bindings.append(_bind_value(checker, target, value, is_recursive=False))
            checker.resume()
        body = check_body(checker, form.items[2:], form, expected)
    return Let(body.type, form.span, bindings, body)


def _named_let(checker: Checker, name: Symbol, form: Form, expected: Expected) -> Expression:
    pairs = [items_of(binding) for binding in items_of(form.items[2])]
    names = [name_in(argument) for argument, _ in pairs]
    distinct(names, "variables")
    values = [checker.infer(value) for _, value in pairs]
    term = FUNCTION(*[value.type for value in values], expected.type)
    with checker.scope():
        itself = checker.bind(name, Local(name.name, term))
        parameters = [
            checker.bind(n, Local(n.name, value.type)) for n, value in zip(names, values, strict=True)
        ]
        body = check_body(checker, form.items[3:], form, expected)
    return Call(
        body.type, form.span, Lambda(term, form.span, parameters, body, _unassigned(itself, name)), values
    )


@special("(set! name value)")
def _set(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Gives a local or top-level variable a new value of the same type. Void."""
    name = name_in(form.items[1])
    target = checker.meaning(name)
    if target is None:
        raise checker.undefined(name)
    if (isinstance(target, Local) and not target.parameters) or (
        isinstance(target, Variable) and not target.in_library
    ):
        return checker.assign(target, form.items[2], form.span, expected)
    hint = "only your own variables can change; one that holds a function is (define f (the (-> ...) ...))"
    raise Error.at(Stage.TYPE, f"{name.name} cannot be assigned", name.span, hint)


def local_type(term: Type, span: Span) -> Type:
    if not isinstance(term, Applied) or term.constructor not in STARTS_AT_ZERO:
        message = f"one of Montana's variables cannot be {show_type(term)}, which has no value to start at"
        raise Error.at(
            Stage.TYPE, message, span, "it can be an Int, a Float, a Bool, a list, a vector or a matrix"
        )
    return term


@special("(locals (Type ...) body ...)")
def _locals(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Montana's variables, zero or empty at first: read `get-var-1`, and assign with `(set-var-1 x)`."""
    head = form.items[0]
    assert isinstance(head, Symbol)
    with checker.scope():
        bindings: list[Binding] = []
        for number, written in enumerate(items_of(form.items[1]), 1):
            term = local_type(checker.types.read(written), written.span)
            if isinstance(term, Applied) and term.constructor in (VECTOR, MATRIX):
                checker.needed_dimensions += [(dimension, written.span) for dimension in term.arguments]
            local = Local(f"get-var-{number}", term)
            bindings.append((checker.bind(head, local, local.name), Zero(term, written.span)))
        body = check_body(checker, form.items[2:], form, expected)
    return Let(body.type, form.span, bindings, body)


@special("(with-dim (name size) body ...)")
def _with_dim(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Names a dimension known only at run time. No value with it in its type may leave the body."""
    written, size_datum = items_of(form.items[1])
    name = name_in(written)
    if not name.name[0].islower():
        raise Error.at(Stage.SYNTAX, "the name of a dimension starts with a small letter", name.span)
    size = checker.check(size_datum, Expected(INT, "the size of a dimension"))
    checker.level += 1
    dimension = Rigid(Kind.DIMENSION, checker.level, parameter=Parameter(name.name, Kind.DIMENSION))
    checker.named_dimensions.append(dimension)
    outer = checker.types.variables
    checker.types.variables = outer | {key_of(name): dimension}
    body = check_body(checker, form.items[2:], form, expected)
    checker.types.variables = outer
    checker.level -= 1
    return WithDimension(body.type, form.span, dimension.parameter, size, body)


@special("(the Type expression)")
def _the(checker: Checker, form: Form, expected: Expected) -> Expression:
    """States the type of an expression."""
    _, written, value = form.items
    node = checker.check(
        value, Expected(checker.types.read(written), "this", written.span, "as declared here")
    )
    checker.expect(node.type, expected, form.span)
    return node
