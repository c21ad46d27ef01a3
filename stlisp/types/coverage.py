"""Finds a value that no pattern matches (Maranget, "Warnings for pattern matching", 2007).

The patterns are rows of a matrix. The first column is split by constructor, and the search goes on in the
rows that are left for each. A list is `[]` or a `cons`. A number or a character never completes a type.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from stlisp.diagnostics import Error, Span, Stage
from stlisp.limits import MATCH_WORK
from stlisp.syntax.datum import Char
from stlisp.types.terms import Variant
from stlisp.types.tree import Destructure, Equals, Items, Pattern


class _Head(NamedTuple):
    name: str
    arity: int
    variant: Variant | None = None


class _Shape(NamedTuple):
    head: _Head
    parts: Sequence["_Shape | None"] = ()


_Row: TypeAlias = Sequence[_Shape | None]  # None matches anything

EMPTY, CONS = _Head("[]", 0), _Head("cons", 2)
TRUE, FALSE = _Head("true", 0), _Head("false", 0)
CONSTANT = _Head("_", 0)
SIBLINGS: dict[_Head, Sequence[_Head]] = {
    head: pair for pair in ((EMPTY, CONS), (TRUE, FALSE)) for head in pair
}


def missing_case(patterns: Sequence[Pattern], span: Span) -> str | None:
    """The text of a pattern for values that none of `patterns` matches, if there are any."""
    missing = _Search(span).missing([[_shape(pattern)] for pattern in patterns], 1)
    return None if missing is None else missing[0]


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
        case Equals(value=str(text)) if not isinstance(text, Char):
            return _Shape(CONS, [_Shape(CONSTANT), None]) if text else _Shape(EMPTY)
        case Equals():
            return _Shape(CONSTANT)
    return None


def _siblings(head: _Head) -> Sequence[_Head]:
    if head.variant:
        return [_Head(variant.name, len(variant.fields), variant) for variant in head.variant.owner.variants]
    return SIBLINGS.get(head, [head])


def _text(head: _Head, parts: Sequence[str]) -> str:
    if head == CONS and parts[1].startswith("["):
        return f"[{parts[0]} {parts[1][1:]}".replace(" ]", "]")
    return f"({head.name} {' '.join(parts)})" if parts else head.name


class _Search:
    def __init__(self, span: Span) -> None:
        self._span = span
        self._work = 0

    def missing(self, rows: list[_Row], width: int) -> list[str] | None:
        self._charge(len(rows) * width)
        if not rows:
            return ["_"] * width
        if not all(any(row) for row in rows):
            return None
        by_head: dict[_Head, list[_Row]] = {}
        for first, *rest in rows:
            if first and first.head != CONSTANT:
                by_head.setdefault(first.head, []).append([*first.parts, *rest])
        defaults = [row[1:] for row in rows if row[0] is None]
        heads = _siblings(next(iter(by_head))) if by_head else [CONSTANT]
        if absent := next((head for head in heads if head not in by_head), None):
            others = self.missing(defaults, width - 1)
            return None if others is None else [_text(absent, ["_"] * absent.arity), *others]
        for head in heads:
            widened: list[_Row] = [[*[None] * head.arity, *row] for row in defaults]
            found = self.missing(by_head[head] + widened, head.arity + width - 1)
            if found is not None:
                return [_text(head, found[: head.arity]), *found[head.arity :]]
        return None

    def _charge(self, work: int) -> None:
        self._work += work
        if self._work > MATCH_WORK:
            hint = "end it with a _ arm, or split it into several matches"
            raise Error.at(
                Stage.TYPE, "this match is too intricate to check for missing cases", self._span, hint
            )
