"""Finds a value that no pattern matches, and the patterns that no value reaches.

The patterns are rows of a matrix (Maranget, "Warnings for pattern matching", 2007). The first column is split
by constructor, and the search goes on in the rows that are left for each. A list is `[]` or a `cons`. A
number or a character never completes a type.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stlisp.diagnostics import Error, Span, Stage
from stlisp.limits import MATCH_WORK
from stlisp.syntax.datum import Char
from stlisp.types.terms import Variant
from stlisp.types.tree import Destructure, Equals, Items, Pattern

_REACH_COST = 10  # a warning is worth less waiting than an error


class _Head(NamedTuple):
    name: str
    arity: int
    variant: Variant | None = None
    literal: object = None


class _Shape(NamedTuple):
    head: _Head
    parts: Sequence["_Shape | None"] = ()


class _Row(NamedTuple):
    arm: int
    cells: Sequence[_Shape | None]  # None matches anything


EMPTY, CONS = _Head("[]", 0), _Head("cons", 2)
TRUE, FALSE = _Head("true", 0), _Head("false", 0)
OTHER = _Head("_", 0)  # the values that no literal names
SIBLINGS: dict[_Head, Sequence[_Head]] = {
    head: pair for pair in ((EMPTY, CONS), (TRUE, FALSE)) for head in pair
}


class _TooIntricateError(Exception):
    pass


def missing_case(patterns: Sequence[Pattern], span: Span) -> str | None:
    """Gives the text of a pattern for values that none of `patterns` matches, if there are any."""
    try:
        missing = _Search().missing(_rows(patterns), 1)
    except _TooIntricateError:
        message = "this match is too intricate to check for missing cases"
        raise Error.at(
            Stage.TYPE, message, span, "end it with a _ arm, or split it into several matches"
        ) from None
    return None if missing is None else missing[0]


def unreachable(patterns: Sequence[Pattern]) -> list[int]:
    """Gives the positions of the patterns whose values all match earlier ones, if that can be told."""
    unreached = set(range(len(patterns)))
    try:
        _Search().reach(_rows(patterns), unreached)
    except _TooIntricateError:
        return []
    return sorted(unreached)


def _rows(patterns: Sequence[Pattern]) -> list[_Row]:
    return [_Row(arm, [_shape(pattern)]) for arm, pattern in enumerate(patterns)]


def _shape(pattern: Pattern) -> _Shape | None:
    match pattern:
        case Destructure(variant=variant, parts=parts):
            head = _Head(variant.name if variant else "tuple", len(parts), variant)
            return _Shape(head, [_shape(part) for part in parts])
        case Items(first=first, rest=rest):
            shape = _Shape(EMPTY) if rest is None else _shape(rest)
            for item in reversed(first):
                shape = _Shape(CONS, [_shape(item), shape])
            return shape
        case Equals(value=bool(truth)):
            return _Shape(TRUE if truth else FALSE)
        case Equals(value=str(text)) if not isinstance(text, Char):  # as if its first item were all of it
            return _Shape(CONS, [_Shape(OTHER._replace(literal=(text,))), None]) if text else _Shape(EMPTY)
        case Equals(value=value):
            return _Shape(OTHER._replace(literal=value))
    return None


def _siblings(head: _Head) -> Iterable[_Head]:
    if head.variant:
        return (_Head(variant.name, len(variant.fields), variant) for variant in head.variant.owner.variants)
    return SIBLINGS.get(head, [head if head.literal is None else OTHER])


def _text(head: _Head, parts: Sequence[str]) -> str:
    if head == CONS and parts[1].startswith("["):
        return f"[{parts[0]} {parts[1][1:]}".replace(" ]", "]")
    return f"({head.name} {' '.join(parts)})" if parts else head.name


class _Split:
    """Rows by the head of their first cell, which gives way to its parts."""

    def __init__(self, rows: list[_Row]) -> None:
        self.by_head: dict[_Head, list[_Row]] = {}
        self.defaults: list[_Row] = []
        for arm, (first, *rest) in rows:
            if first:
                self.by_head.setdefault(first.head, []).append(_Row(arm, [*first.parts, *rest]))
            else:
                self.defaults.append(_Row(arm, rest))
        self.absent = next((head for head in self.heads() if head not in self.by_head), None)

    def heads(self) -> Iterable[_Head]:
        """Gives all the constructors of the column's type."""
        return _siblings(next(iter(self.by_head))) if self.by_head else [OTHER]

    def rows_for(self, head: _Head) -> list[_Row]:
        """Gives the rows that a value with this head may match, in the order of their arms."""
        widened = [_Row(arm, [*[None] * head.arity, *cells]) for arm, cells in self.defaults]
        return sorted(self.by_head[head] + widened)


class _Search:
    def __init__(self) -> None:
        self._work = 0

    def missing(self, rows: list[_Row], width: int) -> list[str] | None:
        self._charge(len(rows) * width)
        if not rows:
            return ["_"] * width
        if not all(any(row.cells) for row in rows):
            return None
        split = _Split(rows)
        if absent := split.absent:
            others = self.missing(split.defaults, width - 1)
            return None if others is None else [_text(absent, ["_"] * absent.arity), *others]
        for head in split.heads():
            found = self.missing(split.rows_for(head), head.arity + width - 1)
            if found is not None:
                return [_text(head, found[: head.arity]), *found[head.arity :]]
        return None

    def reach(self, rows: list[_Row], unreached: set[int]) -> None:
        """Strikes out each arm that is the first to match some value."""
        self._charge(_REACH_COST * sum(1 + len(row.cells) for row in rows))
        if unreached.isdisjoint(row.arm for row in rows):
            return
        if not any(rows[0].cells):
            unreached.discard(rows[0].arm)
            return
        split = _Split(rows)
        if split.absent:
            self.reach(split.defaults, unreached)
        for head in split.by_head:
            self.reach(split.rows_for(head), unreached)

    def _charge(self, work: int) -> None:
        self._work += work
        if self._work > MATCH_WORK:
            raise _TooIntricateError
