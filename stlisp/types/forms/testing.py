"""Checks `test` and `for-all`. In the body of either, each expression is a check: a `Bool`, or `Void`."""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Stage
from stlisp.syntax.datum import Datum, Form, Literal
from stlisp.types.annotations import distinct, name_in
from stlisp.types.calls import library_call
from stlisp.types.checker import Checker, special
from stlisp.types.demands import FOR_ALL, demand
from stlisp.types.forms.body import check_body
from stlisp.types.forms.program import handle_of, misplaced
from stlisp.types.mismatch import Expected
from stlisp.types.open_types import holds_function
from stlisp.types.show import show_type
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import BOOL, FUNCTION, TUPLE, VOID, Parameter, Scheme, Type, Unknown, parts
from stlisp.types.tree import Constant, Destructure, Expression, Function, Lambda, Let, Local, LocalReference


def _checks(checker: Checker, body: Sequence[Datum], whole: Form) -> Expression:
    was_in_test, checker.in_test = checker.in_test, True
    node = check_body(checker, body, whole, Expected(VOID), lambda each: demand(checker, checker.infer(each)))
    checker.in_test = was_in_test
    return node


@special("(test title check more ...)")
def _test(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A test, which only `stlisp test` runs. The title is a text, and each check is true, or is Void."""
    if form is not checker.source:
        raise misplaced(form)
    if not isinstance(title := form.items[1], Literal) or type(title.value) is not str:
        raise SPECIAL_FORMS["test"].malformed(title)
    checker.expect(VOID, expected, form.span)
    return _checks(checker, form.items[2:], form)


def _generated_type(checker: Checker, written: Datum) -> Type:
    type_ = checker.types.read(written)
    if holds_function(type_):
        message, hint = "is or holds a function", "generate a number, and make the function from it"
    elif any(isinstance(part, Unknown | Parameter) for part in parts(type_)):
        message, hint = "has a variable", "choose a type or a size for it, as in (List Int) or (Vector 3)"
    else:
        return type_
    message = f"values of {show_type(type_)} cannot be generated, since it {message}"
    raise Error.at(Stage.TYPE, message, written.span, hint)


@special("(for-all ((variable Type) ...) check more ...)")
def _for_all(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Whether the checks hold for many generated values. If not, it shows a simplest one that fails."""
    span, pairs = form.span, [items_of(each) for each in items_of(form.items[1])]
    if not pairs:
        raise SPECIAL_FORMS["for-all"].malformed(form.items[1])
    names = [name_in(name) for name, _ in pairs]
    distinct(names, "variables")
    types = [_generated_type(checker, written) for _, written in pairs]
    with checker.scope():
        variables = [checker.bind(n, Local(n.name, type_)) for n, type_ in zip(names, types, strict=True)]
        checks = _checks(checker, form.items[2:], form)
    row = Local("row", TUPLE(*types))
    body = Let(VOID, span, [(Destructure(None, [*variables]), LocalReference(row.type, span, row))], checks)
    code = Lambda(FUNCTION(row.type, VOID), span, [row], body)
    described = Function("for-all", Scheme((), code.type), tuple(n.name for n in names), code, source=form)
    checker.expect(BOOL, expected, span)
    is_demanded = Constant(BOOL, span, False)
    return library_call(checker, FOR_ALL, span, handle_of(checker, [described], span), is_demanded, code)
