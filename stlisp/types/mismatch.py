"""Words a type mismatch: what was expected and why, what was found, and how to mend it."""

from typing import NamedTuple

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Span, Stage
from stlisp.types.hints import our_type
from stlisp.types.show import TypeNames, written_name
from stlisp.types.terms import (
    CHAR,
    FLOAT,
    FUNCTION,
    INT,
    OPTION,
    STRING,
    VOID,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Type,
    Unknown,
    is_function,
    resolve,
    substitute,
)
from stlisp.types.unify import Cause, MismatchError, can_unify

CONVERSIONS: dict[tuple[Type, Type], str] = {
    (INT, FLOAT): "int->float turns an Int into a Float",
    (FLOAT, INT): "Int and Float do not mix: convert one with int->float, round or floor",
    (CHAR, STRING): "a String is written in double quotes, and [c] makes one of a Char",
    (STRING, CHAR): "a Char is written #\\a",
    (INT, STRING): "show turns a value into a String",
    (FLOAT, STRING): "show turns a value into a String",
    (STRING, INT): "parse-int reads an Int from a String",
}
WRAPPERS = {
    OPTION: "take an Option apart with match",
    FUNCTION: "this is a function: did you mean to call it?",
}


class Expected(NamedTuple):
    """Holds the type that an expression must have.

    `role` names the expression; `reason` is said of `origin`.
    """

    type: Type
    role: str = "this"
    origin: Span = NOWHERE
    reason: str = ""
    hint: str = ""


def mismatch(expected: Expected, found: Type, span: Span, failure: MismatchError) -> Error:
    names = TypeNames([expected.type, found])
    wanted = _describe(expected.type, names)
    actual = _describe(found, names) if isinstance(resolve(expected.type), Unknown) else names.show(found)
    if failure.cause is Cause.ESCAPE:
        return _escape(failure.culprits[0], actual, span, names)
    subject = "it" if expected.role.startswith("this") else "this"
    message = f"{expected.role} must be {wanted}, but {subject} is {actual}"
    related = ((expected.origin, expected.reason),) if expected.origin is not NOWHERE else ()
    hint = _cause_hint(failure, names) or expected.hint or _usual_hint(expected.type, found, failure)
    return Error(Diagnostic(Stage.TYPE, message, span, actual, related, hint=hint))


def _describe(type_: Type, names: TypeNames) -> str:
    type_ = resolve(type_)
    if type(type_) is Unknown and type_.kind is Kind.NUM:
        return "a number (Int or Float)"
    if type(type_) is Unknown and type_.kind is Kind.ORD:
        return "a value with no function in it (Ord)"
    return names.show(type_)


def _escape(variable: Type, actual: str, span: Span, names: TypeNames) -> Error:
    name = names.show(variable)
    if isinstance(variable, Unknown | Parameter) and variable.kind is Kind.DIMENSION:
        message = f"the dimension {name} cannot escape the form that names it"
        hint = "turn the value into a list first, with vector->list for example"
    else:
        message = f"the type variable {name} cannot escape the function that names it"
        hint = f"{name} may differ at each call, but a variable outside the function has one type"
    return Error(Diagnostic(Stage.TYPE, message, span, actual, hint=hint))


def _cause_hint(failure: MismatchError, names: TypeNames) -> str:
    culprit = failure.culprits[0]
    for variable in filter(None, map(written_name, failure.culprits)):
        if ours := our_type(variable):
            return f"{variable} is in lower case, so it is a type variable: did you mean {ours}?"
    if failure.cause is Cause.INFINITE:
        return f"{names.show(culprit)} would have to contain itself; a recursive call keeps its types"
    if failure.cause is not Cause.DIFFERENT and (name := written_name(culprit)):
        wanted = "Num" if failure.cause is Cause.NOT_NUM else "Ord"
        return f"{name} may be any type: add :where (({wanted} {name})) after the result type"
    if failure.cause is Cause.NOT_ORD:
        holder = "" if is_function(culprit) else f"{names.show(culprit)} holds a function, and "
        return f"{holder}functions cannot be compared or shown"
    return ""


def _usual_hint(wanted: Type, found: Type, failure: MismatchError) -> str:
    wanted, found = resolve(wanted), resolve(found)
    if (
        isinstance(found, Applied)
        and found.constructor in WRAPPERS
        and can_unify(found.arguments[-1], wanted)
    ):
        return WRAPPERS[found.constructor]
    if found == VOID:
        return "Void means that this gives no value"
    conversion = CONVERSIONS.get((substitute(found, {}), substitute(wanted, {})))
    return conversion or _culprit_hint(failure.culprits)


def _culprit_hint(culprits: tuple[Type, ...]) -> str:
    if len(culprits) != 2:
        return ""
    wanted, found = culprits
    if all(isinstance(c, Dimension) or getattr(c, "kind", None) is Kind.DIMENSION for c in culprits):
        names = TypeNames(culprits)
        return f"the dimensions {names.show(wanted)} and {names.show(found)} differ"
    if name := written_name(wanted) or written_name(found):
        return f"{name} is whatever type the caller chooses, so only another {name} matches it"
    if isinstance(wanted, Applied) and isinstance(found, Applied):
        one, other = wanted.constructor, found.constructor
        if one is not other and one.name == other.name:
            return f"there are two types named {one.name}: a type that is defined again is a new type"
    return ""
