"""Unifies types (Robinson, 1965), with levels for generalisation (Rémy, 1992), `Num` and `Ord`.

An unknown's level is the depth of the outermost generic definition that can see it. Solving an unknown
lowers everything in its solution to that level, so a rigid variable that would sink has escaped. Level 0 is
for the types of top-level variables, which are never generic. A unification that fails changes nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from stlisp.diagnostics import Error, Span, Stage
from stlisp.limits import TYPE_DEPTH, TYPE_SIZE
from stlisp.types.terms import (
    FLOAT,
    INT,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Scheme,
    Type,
    Unknown,
    parts,
    resolve,
    substitute,
)

WEAK = 0
_NARROWER = (Kind.ORD, Kind.ANY), (Kind.NUM, Kind.ANY), (Kind.NUM, Kind.ORD)


@dataclass(slots=True, eq=False, kw_only=True)
class Rigid(Unknown):
    """A rigid variable, or skolem, stands for a variable of an annotation while its definition is checked.

    It equals only itself, or a variable of another top-level function that calls its own and is called by it.
    """

    parameter: Parameter
    owners: frozenset[object] = frozenset()


class Cause(Enum):
    DIFFERENT = auto()
    NOT_NUM = auto()
    NOT_ORD = auto()
    INFINITE = auto()
    ESCAPE = auto()


class MismatchError(Exception):
    """Two types differ. `culprits` are the parts of them that are to blame."""

    def __init__(self, cause: Cause, *culprits: Type) -> None:
        super().__init__(cause)
        self.cause, self.culprits = cause, culprits


class TypeTooLargeError(Exception):
    excess = f"has more than {TYPE_SIZE:,} parts"

    def at(self, span: Span) -> Error:
        return Error.at(Stage.TYPE, f"a type here {self.excess}", span)


class TypeTooDeepError(TypeTooLargeError):
    excess = f"is nested more than {TYPE_DEPTH} deep"


def unify(first: Type, second: Type) -> None:
    """Makes the types equal, or raises `MismatchError`."""
    unification = _Unification()
    try:
        unification.unify(first, second)
    except MismatchError:
        unification.undo()
        raise


def can_unify(first: Type, second: Type) -> bool:
    """Tells whether the types could be made equal, and changes nothing."""
    unification = _Unification()
    try:
        unification.unify(first, second)
    except MismatchError:
        return False
    finally:
        unification.undo()
    return True


def satisfies(type_: Type, kind: Kind) -> bool:
    """Tells whether a variable of this kind may stand for the type."""
    if type_ in (INT, FLOAT):
        return kind is not Kind.DIMENSION
    return can_unify(Unknown(kind, WEAK + 1), type_)


def instantiate(scheme: Scheme, level: int = WEAK + 1) -> tuple[Type, tuple[Unknown, ...]]:
    """Gives the scheme's type with a new unknown for each parameter, and those unknowns."""
    if not scheme.parameters:
        return scheme.type, ()
    unknowns = tuple([Unknown(parameter.kind, level) for parameter in scheme.parameters])
    return substitute(scheme.type, dict(zip(scheme.parameters, unknowns, strict=True))), unknowns


def bounded_parts(type_: Type) -> list[Type]:
    """Gives the parts of a type, and raises if it is too large to walk."""
    found = list(islice(parts(type_), TYPE_SIZE + 1))
    if len(found) > TYPE_SIZE:
        raise TypeTooLargeError
    return found


def bound_size(types: Iterable[Type]) -> None:
    """Raises `TypeTooLargeError` in time that follows the memory the types take, however much they share."""
    known: dict[int, tuple[int, int]] = {}

    def size_and_depth(type_: Type) -> tuple[int, int]:
        type_ = resolve(type_)
        if not isinstance(type_, Applied) or not type_.arguments:
            return 1, 0
        if id(type_) not in known:
            sizes, depths = zip(*[size_and_depth(argument) for argument in type_.arguments], strict=True)
            known[id(type_)] = size, depth = 1 + sum(sizes), 1 + max(depths)
            if size > TYPE_SIZE or depth > TYPE_DEPTH:
                raise TypeTooLargeError if size > TYPE_SIZE else TypeTooDeepError
        return known[id(type_)]

    for type_ in types:
        size_and_depth(type_)


def unknowns_in(type_: Type) -> list[Unknown]:
    if isinstance(type_, Applied) and not type_.arguments:
        return []
    return [part for part in bounded_parts(type_) if isinstance(part, Unknown)]


def is_flexible(type_: Type) -> bool:
    return type(resolve(type_)) is Unknown


def _implies(kind: Kind, wanted: Kind) -> bool:
    return kind is wanted or (kind, wanted) in _NARROWER


def _unmet(kind: Kind, culprit: Type) -> MismatchError:
    return MismatchError(
        {Kind.NUM: Cause.NOT_NUM, Kind.ORD: Cause.NOT_ORD}.get(kind, Cause.DIFFERENT), culprit
    )


class _Unification:
    __slots__ = ("_trail", "_work")

    def __init__(self) -> None:
        self._trail: list[tuple[Unknown, Kind, int]] = []
        self._work = 0

    def undo(self) -> None:
        for unknown, kind, level in reversed(self._trail):
            unknown.kind, unknown.level, unknown.solution = kind, level, None

    def unify(self, first: Type, second: Type) -> None:
        first, second = resolve(first), resolve(second)
        if first is second:
            return
        if type(first) is Unknown and type(second) is Unknown:
            shorter, taller = (first, second) if first.height < second.height else (second, first)
            self._solve(shorter, taller)
            taller.height = max(taller.height, shorter.height + 1)
        elif type(second) is Unknown:
            self._solve(second, first)
        elif type(first) is Unknown:
            self._solve(first, second)
        elif isinstance(first, Applied) and isinstance(second, Applied):
            if first.constructor is not second.constructor or len(first.arguments) != len(second.arguments):
                raise MismatchError(Cause.DIFFERENT, first, second)
            self._count()
            for one, other in zip(first.arguments, second.arguments, strict=True):
                self.unify(one, other)
        elif isinstance(first, Rigid) and isinstance(second, Rigid):
            self._identify(first, second)
        elif first != second:
            raise MismatchError(Cause.DIFFERENT, first, second)

    def _count(self) -> None:
        self._work += 1
        if self._work > TYPE_SIZE:
            raise TypeTooLargeError

    def _remember(self, unknown: Unknown) -> None:
        self._trail.append((unknown, unknown.kind, unknown.level))

    def _identify(self, first: Rigid, second: Rigid) -> None:
        separate = first.owners and second.owners and first.owners.isdisjoint(second.owners)
        if not separate or first.kind is not second.kind:
            raise MismatchError(Cause.DIFFERENT, first, second)
        self._remember(second)
        second.solution = first
        first.owners |= second.owners

    def _solve(self, unknown: Unknown, solution: Type) -> None:
        self._require(solution, unknown.kind)
        self._place(solution, unknown, solution, 0)
        self._remember(unknown)
        unknown.solution = solution

    def _place(self, part: Type, unknown: Unknown, solution: Type, depth: int) -> None:
        """Makes a part of its solution fit the unknown's level."""
        self._count()
        if isinstance(part := resolve(part), Applied):
            if depth == TYPE_DEPTH and part.arguments:
                raise TypeTooDeepError
            for argument in reversed(part.arguments):
                self._place(argument, unknown, solution, depth + 1)
        elif part is unknown:
            raise MismatchError(Cause.INFINITE, unknown, solution)
        else:
            self._lower(part, unknown.level)

    def _lower(self, part: Type, level: int) -> None:
        if isinstance(part, Unknown) and part.level > level:
            if isinstance(part, Rigid):
                raise MismatchError(Cause.ESCAPE, part)
            self._remember(part)
            part.level = level
        elif isinstance(part, Parameter) and level == WEAK:
            raise MismatchError(Cause.ESCAPE, part)

    def _require(self, type_: Type, kind: Kind) -> None:
        if isinstance(type_, Applied):
            if kind is Kind.DIMENSION or (kind is Kind.NUM and type_ not in (INT, FLOAT)):
                raise _unmet(kind, type_)
            if kind is Kind.ORD:
                self._require_order(type_)
        elif not isinstance(type_, Dimension):
            self._require_of_variable(type_, kind)
        elif kind is not Kind.DIMENSION:
            raise _unmet(Kind.DIMENSION, type_)

    def _require_of_variable(self, variable: Unknown | Parameter, kind: Kind) -> None:
        if _implies(variable.kind, kind):
            return
        if type(variable) is not Unknown or not _implies(kind, variable.kind):
            raise _unmet(kind, variable)
        self._remember(variable)
        variable.kind = kind

    def _require_order(self, type_: Applied) -> None:
        pending: list[Type] = [type_]
        while pending:
            part = resolve(pending.pop())
            self._count()
            if isinstance(part, Applied):
                if part.constructor.holds_function:
                    raise _unmet(Kind.ORD, part)
                pending.extend(part.arguments)
            elif not isinstance(part, Dimension) and part.kind is not Kind.DIMENSION:
                self._require_of_variable(part, Kind.ORD)
