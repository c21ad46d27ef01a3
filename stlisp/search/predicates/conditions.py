"""Conditions on the things of a level, and the ones that its terms and data suggest.

A condition's truth is a bit set, held as a Python integer, and is computed once. Counting the items of a list
that meet some conditions gives a number, and a test of that number says "some", "none" or "at least three".
A cost is the number of bits that it takes to name the condition.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, combinations, islice, product
from operator import and_
from typing import Self, TypeAlias

import numpy as np

from stlisp.machine.tables import variants_of
from stlisp.machine.values import is_word
from stlisp.search.predicates.bits import Truths, as_bits, as_truths
from stlisp.search.predicates.levels import Level, Term, Values
from stlisp.types.terms import BOOL, FLOAT, INT, STRING, Kind
from stlisp.types.unify import satisfies

MOST_CONSTANTS = 1_000  # that one term is compared with
FEW_NUMBERS = 64  # a term with no more than these may be a code, so it is tested for equality too
MOST_RELATIONS = 1_000
RELATION_COST = 3.0
COUNTING_COST = 2.0
TALLY_COST = 8.0
ROUNDING, ROUNDING_CHANCE = 1e-12, 1e-3  # a gap of this share of the spread may be no gap at all
JOINING_COST = 1.0  # of one more condition in a list of them

_COMPARISONS = {"=": np.equal, "<=": np.less_equal, ">": np.greater, "<": np.less}


def every(level: Level) -> int:
    return (1 << len(level)) - 1


def cost_of(conditions: Sequence["Condition"]) -> float:
    return sum(condition.cost + JOINING_COST for condition in conditions)


@dataclass(eq=False)
class Count:
    """How many items of each list meet all the conditions."""

    items: Level
    conditions: tuple["Condition", ...]

    @property
    def lists(self) -> Term:
        assert self.items.source is not None
        return self.items.source

    @cached_property
    def values(self) -> Values:
        met = as_truths(reduce(and_, (each.bits for each in self.conditions)), len(self.items))
        counts = np.bincount(self.items.owners[met], minlength=len(self.lists.level))
        return counts.astype(np.min_scalar_type(counts.max()))


@dataclass(eq=False)
class Tally:
    """How many of the conditions hold."""

    level: Level
    conditions: tuple["Condition", ...]

    @cached_property
    def values(self) -> Values:
        truths = [as_truths(each.bits, len(self.level)) for each in self.conditions]
        return np.asarray(np.sum(truths, 0, np.uint8))


def _distinct(values: Values) -> tuple[Values, Values]:
    """In order and without NaN, and how often each comes."""
    if values.dtype.kind != "u":
        return np.unique(values[values == values], return_counts=True)
    counts = np.bincount(values)
    points = counts.nonzero()[0]
    return points, counts[points]


class Scale:
    """A term, count or tally, with the distinct values that it has in the data, in order."""

    def __init__(self, quantity: Term | Count | Tally) -> None:
        self.quantity, self.values = quantity, quantity.values
        self.term = quantity.lists if isinstance(quantity, Count) else quantity
        self.level = self.term.level
        self.present = self.term.present if isinstance(self.term, Term) and self.term.guards else None
        self.cost = self.term.cost if isinstance(self.term, Term) else TALLY_COST
        if not isinstance(quantity, Term):
            self.cost += cost_of(quantity.conditions)
        seen = self.values if self.present is None else self.values[self.present]
        self.points, self.counts = _distinct(seen)
        self.has_nan = self.counts.sum() < len(seen)

    def test(self, operator: str, point: int, negated: bool = False) -> "Test":
        """Of a number. A threshold in a wide gap of the data is less of a coincidence, so it costs less."""
        points, chance = self.points, 1 / (len(self.points) - 1)
        if operator != "=":
            gap, spread = (
                float(points[point + 1]) - float(points[point]),
                float(points[-1]) - float(points[0]),
            )
            share = gap / spread if 0 < spread < math.inf else chance
            chance = (chance + share) / 2 if share > ROUNDING else chance * ROUNDING_CHANCE
        choice = (operator == "=" and len(points) > 2) - math.log2(chance)
        if isinstance(self.quantity, Count):
            choice = 0.0 if points[point] == 0 else choice + COUNTING_COST
        return Test(self.cost + 1 + choice, operator, negated, self, point)


@dataclass(frozen=True, eq=False)
class _Condition:
    cost: float
    operator: str
    negated: bool

    @cached_property
    def bits(self) -> int:
        truths = self._truths()
        return as_bits(~truths if self.negated else truths)

    @cached_property
    def opposite(self) -> Self:
        other = replace(self, negated=not self.negated)
        vars(other).update(opposite=self, bits=self.bits ^ every(self.level))
        return other

    @property
    def level(self) -> Level:
        raise NotImplementedError

    def _truths(self) -> Truths:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Test(_Condition):
    """Compares with a point of a scale. It is false, before negation, where the term has no value."""

    scale: Scale
    point: int

    @property
    def level(self) -> Level:
        return self.scale.level

    def _truths(self) -> Truths:
        scale = self.scale
        truths: Truths = _COMPARISONS[self.operator](scale.values, scale.points[self.point])
        return truths if scale.present is None else truths & scale.present


@dataclass(frozen=True, eq=False)
class Relation(_Condition):
    """Compares two terms. The right one may be of an enclosing level."""

    left: Term
    right: Term

    @property
    def level(self) -> Level:
        return self.left.level

    def _truths(self) -> Truths:
        places = slice(None) if self.right.level is self.level else self.level.places_in(self.right.level)
        truths: Truths = _COMPARISONS[self.operator](self.left.values, self.right.values[places])
        return truths


Condition: TypeAlias = Test | Relation


def size_of(condition: Condition) -> int:
    """How many comparisons a reader meets in it."""
    if isinstance(condition, Relation) or isinstance(condition.scale.quantity, Term):
        return 1
    return sum(map(size_of, condition.scale.quantity.conditions))


def is_plain(condition: Condition) -> bool:
    """Whether it tests one term or count, with no arithmetic."""
    term = condition.scale.term if isinstance(condition, Test) else None
    return isinstance(term, Term) and not term.selector.operator


def is_tally(condition: Condition) -> bool:
    return isinstance(condition, Test) and isinstance(condition.scale.quantity, Tally)


def _is_number(term: Term) -> bool:
    return term.type in (INT, FLOAT)


def _are_whole(values: Values) -> bool:
    """Floats that are may well be codes or counts. Others are never tested for equality."""
    return values.dtype.kind != "f" or bool((values == np.floor(values)).all())


def _is_category(term: Term) -> bool:
    if is_word(term.type) or term.type == STRING:
        return not _is_number(term)
    variants = variants_of(term.type)
    return bool(variants) and variants[0].field_names is None and satisfies(term.type, Kind.ORD)


def tests_of(term: Term, cuts: int) -> list[Test]:
    """Against constants from the data; for a number, against at most so many thresholds."""
    if _is_number(term):
        return number_tests(Scale(term), cuts)
    if not _is_category(term):
        return []
    scale = Scale(term)
    points = np.argsort(-scale.counts, kind="stable")[:MOST_CONSTANTS]
    if not is_word(term.type):  # a value that comes once names a row, not a kind of row
        points = points[(scale.counts[points] > 1) | _are_bare_constructors(term, scale)[points]]
    cost = scale.cost + math.log2(max(2, len(points))) + (len(points) > 2) + (term.type != BOOL) / 2
    return [Test(cost, "=", False, scale, point) for point in sorted(points.tolist())]


def _are_bare_constructors(term: Term, scale: Scale) -> Truths:
    is_bare = (term.words >= 0) & (term.words < len(variants_of(term.type)))
    return np.isin(scale.points, term.values[is_bare])


def number_tests(scale: Scale, cuts: int) -> list[Test]:
    """A count's tests begin with "some" and "none"."""
    distinct = len(scale.points)
    if distinct < 2:
        return []
    tests = [scale.test(">", 0)] if isinstance(scale.quantity, Count) and scale.points[0] == 0 else []
    if distinct <= min(2 * cuts, FEW_NUMBERS) and _are_whole(scale.points):
        tests += [scale.test("=", point) for point in range(distinct)]
    operators = ("<=",) if scale.present is None and not scale.has_nan else ("<=", ">")
    return tests + [scale.test(each, point) for point in _cuts(scale, cuts) for each in operators]


def _cuts(scale: Scale, most: int) -> list[int]:
    if not most or len(scale.points) <= most + 1:
        return list(range(min(most, len(scale.points) - 1)))
    below = np.cumsum(scale.counts)
    points = np.searchsorted(below, np.linspace(0, below[-1], most))
    return sorted(set(np.minimum(points, len(below) - 2).tolist()))


def relations_of(level: Level) -> Iterator[Relation]:
    """Between two terms of one type, of which one at least is of this level."""
    own = _comparable(level)
    outer = [term for enclosing in level.with_ancestors()[1:] for term in _comparable(enclosing)]
    exact = {term for term in (*own, *outer) if _are_whole(term.values)}
    pairs = chain(combinations(own, 2), product(own, outer))
    for left, right in islice(((a, b) for a, b in pairs if _are_comparable(a, b)), MOST_RELATIONS):
        cost = (
            left.cost + right.cost + RELATION_COST * (1 + _is_number(left) + (left.level is not right.level))
        )
        if left in exact and right in exact:
            yield Relation(cost, "=", False, left, right)
        if _is_number(left):
            yield from (Relation(cost, operator, False, left, right) for operator in "<>")


def _are_comparable(left: Term, right: Term) -> bool:
    """A difference against a term would only repeat a sum against another."""
    return left.type == right.type and {left.selector.operator, right.selector.operator} - {""} in (
        set(),
        {"+"},
        {"*"},
    )


def _comparable(level: Level) -> list[Term]:
    plain = (term for term in level.terms if not term.guards and (_is_number(term) or _is_category(term)))
    return [term for term in plain if term.type != FLOAT or not np.isnan(term.values).any()]


def neighbours(condition: Condition) -> Iterator[Condition]:
    """Those that differ from it in one threshold, by 1, 2, 4 or more places."""
    if isinstance(condition, Relation):
        return
    scale = condition.scale
    for power in range(len(scale.points).bit_length() if condition.operator != "=" else 0):
        for point in condition.point - (1 << power), condition.point + (1 << power):
            if 0 <= point < len(scale.points) - 1 and isinstance(scale.quantity, Term):
                yield scale.test(condition.operator, point, condition.negated)
    if not isinstance(scale.quantity, Term):
        inner = scale.quantity.conditions
        for index, part in enumerate(inner):
            for changed in ((), *((each,) for each in neighbours(part))):
                if parts := (*inner[:index], *changed, *inner[index + 1 :]):
                    yield from _carried_over(condition, Scale(replace(scale.quantity, conditions=parts)))


def _carried_over(test: Test, scale: Scale) -> Iterator[Test]:
    """The same comparison with the same number, if the other scale has that."""
    for point in np.flatnonzero(scale.points[:-1] == test.scale.points[test.point]).tolist():
        yield scale.test(test.operator, point, test.negated)
