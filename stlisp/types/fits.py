"""Finds names by type: what would fill a `?`, and the functions of a given type."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from stlisp.diagnostics import Diagnostic, Error, Stage
from stlisp.limits import REPORTED_ERRORS
from stlisp.syntax.datum import Symbol
from stlisp.types.calls import arity_of
from stlisp.types.namespace import Entry, Member, Members, Namespace
from stlisp.types.show import function_parts, show_type
from stlisp.types.terms import FUNCTION, Applied, Kind, Scheme, Type, Unknown, parts, resolve
from stlisp.types.tree import Function, Hole, Variable
from stlisp.types.unify import can_unify, instantiate, is_flexible

FEW = 3
MOST_SUGGESTIONS = 8
MOST_REORDERED_ARGUMENTS = 4


def value_scheme(meaning: Function | Variable | Member) -> Scheme:
    """Gives the type that a name has when it is used as a value."""
    if isinstance(meaning, Variable):
        return Scheme((), meaning.type)
    scheme = meaning.scheme
    if isinstance(meaning, Member) and not meaning.arity:
        return Scheme(scheme.parameters, function_parts(scheme.type)[-1])
    return scheme


def values_of(entry: Entry | None) -> Sequence[Function | Variable | Member]:
    if isinstance(entry, Members):
        return entry.members
    return [entry] if isinstance(entry, Function | Variable) else []


def _values(namespace: Namespace) -> Iterator[tuple[str, Scheme]]:
    """Yields the names that can be used as values, with the user's first."""
    for name in namespace.names():
        for value in values_of(namespace.lookup(Symbol(name))):
            yield namespace.name_for(value), value_scheme(value)


def _fits(scheme: Scheme, wanted: Type) -> bool:
    return can_unify(instantiate(scheme)[0], wanted)


def _detail(type_: Type) -> int:
    return sum(isinstance(part, Applied) for part in parts(type_))


def _vagueness(scheme: Scheme) -> tuple[int, int]:
    return -_detail(scheme.type), sum(parameter.kind is Kind.ANY for parameter in scheme.parameters)


def find(query: Scheme, namespace: Namespace) -> list[tuple[str, Scheme]]:
    """Finds the names that can be used at a type, with its arguments in any order. The most specific lead.

    If there are few, those that fit only some instance of the type follow.
    """
    values = sorted(_values(namespace), key=lambda value: _vagueness(value[1]))
    found = _fitting(query.type, values)
    if len(found) < FEW:
        found |= _fitting(instantiate(query)[0], values)
    return list(found.items())


def _fitting(wanted: Type, values: Sequence[tuple[str, Scheme]]) -> dict[str, Scheme]:
    orders = [wanted]
    if 1 < (arity_of(wanted) or 0) <= MOST_REORDERED_ARGUMENTS:
        *arguments, result = function_parts(wanted)
        orders = [FUNCTION(*order, result) for order in permutations(arguments)]
    return {name: scheme for order in orders for name, scheme in values if _fits(scheme, order)}


def unfilled(holes: Sequence[Hole], namespace: Namespace) -> Error:
    values = list(_values(namespace))
    return Error(*(_describe(hole, values) for hole in holes[:REPORTED_ERRORS]))


def _describe(hole: Hole, values: list[tuple[str, Scheme]]) -> Diagnostic:
    nearby = [(local.name, Scheme(local.parameters, local.type)) for local in reversed(hole.scope)]
    names = [name for name, scheme in [*nearby, *values] if _fits(scheme, hole.type)]
    calls = [
        f"({name}{' ?' * (len(signature) - 1)})"
        for name, scheme in [*nearby, *values]
        if arity_of(scheme.type) is not None
        and _detail((signature := function_parts(scheme.type))[-1])
        and _fits(Scheme(scheme.parameters, signature[-1]), hole.type)
    ]
    fitting = list(dict.fromkeys([*names, *calls]))
    more = ", ..." if len(fitting) > MOST_SUGGESTIONS else ""
    hint = f"these would fit: {', '.join(fitting[:MOST_SUGGESTIONS])}{more}" if fitting else ""
    is_number = isinstance(wanted := resolve(hole.type), Unknown) and wanted.kind is Kind.NUM
    needed = "Int or Float" if is_number and is_flexible(wanted) else show_type(wanted)
    return Diagnostic(Stage.TYPE, f"this hole needs a value of type {needed}", hole.span, needed, hint=hint)
