"""Calls of functions: with their own number of arguments, with more, and on a special form's behalf."""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Form
from stlisp.syntax.printer import flat
from stlisp.types.base_checker import BaseChecker
from stlisp.types.hints import counted
from stlisp.types.mismatch import Expected
from stlisp.types.show import function_parts, header_data, show_type
from stlisp.types.special import chained
from stlisp.types.terms import FUNCTION, Applied, Type, resolve
from stlisp.types.tree import Call, Constant, Expression, Function, FunctionReference, Local, Variable
from stlisp.types.unify import is_flexible


def arity_of(type_: Type) -> int | None:
    """Gives the number of arguments that a function type takes, and None for any other type."""
    type_ = resolve(type_)
    return len(type_.arguments) - 1 if isinstance(type_, Applied) and type_.constructor is FUNCTION else None


def check_call(
    checker: BaseChecker, name: str, function: Expression, form: Form, expected: Expected
) -> Expression:
    data = form.items[1:]
    *wanted, result = _signature(checker, function, len(data))
    if len(data) != len(wanted):
        raise _miscounted(name, function, form)
    may_change_types = checker.recursive_uses[-1:] == [function] and checker.types.variables
    hint = "a recursive call keeps its types" if may_change_types else ""
    node = Call(result, form.span, function, check_arguments(checker, name, data, wanted, hint))
    checker.expect(result, expected, form.span)
    return node


def _signature(checker: BaseChecker, function: Expression, count: int) -> Sequence[Type]:
    type_ = function.type
    if arity_of(type_) is not None:
        return function_parts(type_)
    if not is_flexible(type_) or isinstance(function, Constant):
        hint = (
            "a call starts with its function, as in (+ 1 2), and a list is [1 2 3]"
            if isinstance(function, Constant)
            else ""
        )
        message = f"only a function can be called, but this is {show_type(type_)}"
        raise Error.at(Stage.TYPE, message, function.span, hint)
    wanted = FUNCTION(*[checker.fresh() for _ in range(count + 1)])
    checker.expect(type_, Expected(wanted, "what is called"), function.span)
    return wanted.arguments


def wrong_count(name: str, takes: str, given: int, span: Span, hint: str = "") -> Error:
    return Error.at(Stage.TYPE, f"{name} takes {takes}, but here it has {given}", span, hint)


def _miscounted(name: str, function: Expression, form: Form) -> Error:
    takes, hint = counted(len(function_parts(function.type)) - 1, "argument"), ""
    if isinstance(function, FunctionReference):
        callee = function.function
        takes = "2 or more arguments" if _is_variadic(callee) else takes
        hint = "it is called as " + flat(header_data(name, callee.argument_names, callee.scheme.type)[0])
    return wrong_count(name, takes, len(form.items) - 1, form.span, hint)


def check_arguments(
    checker: BaseChecker, name: str, data: Sequence[Datum], types: Sequence[Type], hint: str = ""
) -> list[Expression]:
    return [
        checker.check(datum, Expected(type_, f"argument {number} of {name}", hint=hint))
        for number, (datum, type_) in enumerate(zip(data, types, strict=True), 1)
    ]


def _is_variadic(meaning: object) -> bool:
    return isinstance(meaning, Function) and meaning.builtin is not None and meaning.builtin.variadic


def stretches_to(meaning: Local | Variable | Function, count: int) -> bool:
    """Tells whether this is a function of two arguments that can be given `count` instead."""
    return (count > 2 or (count == 1 and meaning.name == "-")) and _is_variadic(meaning)


def check_stretched(checker: BaseChecker, function: Function, form: Form, expected: Expected) -> Expression:
    head, data = form.items[0], chained(form)
    if len(data) == 1:
        return check_call(checker, function.name, _standard(checker, "negate", head.span), form, expected)
    operator = checker.reference(function, head.span)
    *_, operand, result = function_parts(operator.type)
    total, *rest = check_arguments(checker, function.name, data, [operand] * len(data))
    for argument in rest:
        total = Call(result, form.span, operator, [total, argument])
    checker.expect(result, expected, form.span)
    return total


def _standard(checker: BaseChecker, name: str, span: Span) -> Expression:
    function = checker.namespace.library.lookup(name)
    assert isinstance(function, Function), name
    return checker.reference(function, span)


def library_call(checker: BaseChecker, name: str, span: Span, *arguments: Expression) -> Expression:
    """Makes a call that no definition of the user's can capture."""
    function = _standard(checker, name, span)
    *wanted, result = function_parts(function.type)
    for argument, type_ in zip(arguments, wanted, strict=True):
        checker.expect(argument.type, Expected(type_), argument.span)
    return Call(result, span, function, list(arguments))
