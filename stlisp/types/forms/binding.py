"""Checks the forms that bind or assign names."""

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Form, Symbol
from stlisp.syntax.macros import key_of
from stlisp.types.annotations import distinct, name_in
from stlisp.types.checker import Checker, special
from stlisp.types.forms.body import Binding, bind_value, check_body, check_function, function_type, unassigned
from stlisp.types.mismatch import Expected
from stlisp.types.show import show_type
from stlisp.types.special import items_of
from stlisp.types.terms import (
    BOOL,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    VECTOR,
    Applied,
    Kind,
    Parameter,
    Type,
)
from stlisp.types.tree import (
    Call,
    Expression,
    Lambda,
    Let,
    Local,
    LocalReference,
    Variable,
    WithDimension,
    Zero,
)
from stlisp.types.unify import Rigid

STARTS_AT_ZERO = (INT.constructor, FLOAT.constructor, BOOL.constructor, LIST, VECTOR, MATRIX)


@special("(lambda (argument ...) body ...)")
def _lambda(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A function. An argument is `name` or `(name Type)`, and `-> Type` may follow the arguments."""
    header = checker.types.header(items_of(form.items[1]), form.items[2:])
    type_ = function_type(checker, header)
    checker.expect(type_, expected, form.span)
    return check_function(checker, "this lambda", header, type_, form)


@special("(let ((pattern value) ...) body ...)", "(let name ((argument value) ...) body ...)")
def _let(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Binds in order, by patterns that cannot fail. With a name, the body can call itself with new values."""
    if isinstance(form.items[1], Symbol):
        return _named_let(checker, name_in(form.items[1]), form, expected)
    with checker.scope():
        pairs = [items_of(binding) for binding in items_of(form.items[1])]
        bindings = []
        for target, value in pairs:
            bindings.append(bind_value(checker, target, value, is_recursive=False))
            checker.resume()
        body = check_body(checker, form.items[2:], form, expected)
    return Let(body.type, form.span, bindings, body)


def _named_let(checker: Checker, name: Symbol, form: Form, expected: Expected) -> Expression:
    pairs = [items_of(binding) for binding in items_of(form.items[2])]
    names = [name_in(argument) for argument, _ in pairs]
    distinct(names, "variables")
    with checker.scope():
        starts: list[Binding] = []
        values: list[Expression] = []
        for variable, (_, written) in zip(names, pairs, strict=True):
            value = checker.infer(written)
            start = checker.bind(variable, Local(variable.name, value.type))
            starts.append((start, value))
            values.append(LocalReference(value.type, value.span, start))
    type_ = FUNCTION(*[value.type for value in values], expected.type)
    with checker.scope():
        itself = checker.bind(name, Local(name.name, type_))
        parameters = [
            checker.bind(n, Local(n.name, value.type)) for n, value in zip(names, values, strict=True)
        ]
        body = check_body(checker, form.items[3:], form, expected)
    loop = Lambda(type_, form.span, parameters, body, unassigned(itself, name))
    return Let(body.type, form.span, starts, Call(body.type, form.span, loop, values))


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


def local_type(type_: Type, span: Span) -> Type:
    if not isinstance(type_, Applied) or type_.constructor not in STARTS_AT_ZERO:
        message = f"one of Montana's variables cannot be {show_type(type_)}, which has no value to start at"
        raise Error.at(
            Stage.TYPE, message, span, "it can be an Int, a Float, a Bool, a list, a vector or a matrix"
        )
    return type_


@special("(locals (Type ...) body ...)")
def _locals(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Montana's variables, zero or empty at first: read `get-var-1`, and assign with `(set-var-1 x)`."""
    head = form.items[0]
    assert isinstance(head, Symbol)
    with checker.scope():
        bindings: list[Binding] = []
        for number, written in enumerate(items_of(form.items[1]), 1):
            type_ = local_type(checker.types.read(written), written.span)
            if isinstance(type_, Applied) and type_.constructor in (VECTOR, MATRIX):
                checker.needed_dimensions += [(dimension, written.span) for dimension in type_.arguments]
            local = Local(f"get-var-{number}", type_)
            bindings.append((checker.bind(head, local, local.name), Zero(type_, written.span)))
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
