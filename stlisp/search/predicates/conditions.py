"""Builds the conditions that a domain's features and data suggest.

A condition's truth is a bit set, held as a Python integer, and is computed once. Counting the items of a list
that meet some conditions gives a number, and a test of that number says "some", "none" or "at least three". A
condition's code length is the number of bits that it takes to name it.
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
from stlisp.search.grammar.costs import choice_length
from stlisp.search.predicates.bits import Truths, as_bits, as_truths
from stlisp.search.predicates.features import Domain, Feature
from stlisp.search.predicates.scales import COMPARISONS, FEW_NUMBERS, Scale, Values, are_whole
from stlisp.types.terms import BOOL, FLOAT, INT, STRING, Kind
from stlisp.types.unify import satisfies

MOST_CONSTANTS = 1_000  # that one feature is compared with
MOST_RELATIONS = 1_000
RELATION_LENGTH = 3.0
COUNTING_LENGTH = 2.0
X_OF_N_LENGTH = 8.0
ROUNDING, ROUNDING_CHANCE = 1e-12, 1e-3  # a gap of this share of the spread may be no gap at all
JOINING_LENGTH = 1.0  # of one more condition in a list of them


def full_set(domain: Domain) -> int:
    return (1 << len(domain)) - 1


def code_length_of(conditions: Sequence["Condition"]) -> float:
    return sum(condition.code_length + JOINING_LENGTH for condition in conditions)


@dataclass(eq=False)
class Count:
    """Counts the items of each list that meet all the conditions."""

    items: Domain
    conditions: tuple["Condition", ...]

    @property
    def lists(self) -> Feature:
        assert self.items.source is not None
        return self.items.source

    @cached_property
    def values(self) -> Values:
        met = as_truths(reduce(and_, (each.bits for each in self.conditions)), len(self.items))
        counts = np.bincount(self.items.owners[met], minlength=len(self.lists.domain))
        return counts.astype(np.min_scalar_type(counts.max()))


@dataclass(eq=False)
class XOfN:
    """Counts the conditions that hold, as in "two of these three symptoms"."""

    domain: Domain
    conditions: tuple["Condition", ...]

    @cached_property
    def values(self) -> Values:
        truths = [as_truths(each.bits, len(self.domain)) for each in self.conditions]
        return np.asarray(np.sum(truths, 0, np.uint8))


class QuantityScale(Scale):
    """Holds the scale of a feature, a count or an X-of-N, with the bits that it takes to name that."""

    def __init__(self, quantity: Feature | Count | XOfN) -> None:
        self.quantity = quantity
        self.feature = quantity.lists if isinstance(quantity, Count) else quantity
        self.domain = self.feature.domain
        present = self.feature.present if isinstance(self.feature, Feature) and self.feature.guards else None
        super().__init__(quantity.values, present)
        self.code_length = self.feature.code_length if isinstance(self.feature, Feature) else X_OF_N_LENGTH
        if not isinstance(quantity, Feature):
            self.code_length += code_length_of(quantity.conditions)

    def test(self, operator: str, point: int, negated: bool = False) -> "Comparison":
        """Compares with a point. A threshold in a wide gap is less of a coincidence, so it is shorter."""
        points, chance = self.points, 1 / (len(self.points) - 1)
        if operator != "=":
            gap = float(points[point + 1]) - float(points[point])
            spread = float(points[-1]) - float(points[0])
            share = gap / spread if 0 < spread < math.inf else chance
            chance = (chance + share) / 2 if share > ROUNDING else chance * ROUNDING_CHANCE
        choice = (operator == "=" and len(points) > 2) - math.log2(chance)
        if isinstance(self.quantity, Count):
            choice = 0.0 if points[point] == 0 else choice + COUNTING_LENGTH
        return Comparison(self.code_length + 1 + choice, operator, negated, self, point)


@dataclass(frozen=True, eq=False)
class _Condition:
    code_length: float
    operator: str
    negated: bool

    @cached_property
    def bits(self) -> int:
        truths = self._truths()
        return as_bits(~truths if self.negated else truths)

    @cached_property
    def opposite(self) -> Self:
        other = replace(self, negated=not self.negated)
        vars(other).update(opposite=self, bits=self.bits ^ full_set(self.domain))
        return other

    @property
    def domain(self) -> Domain:
        raise NotImplementedError

    def _truths(self) -> Truths:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Comparison(_Condition):
    """Compares with a point of a scale. It is false, before negation, where the feature has no value."""

    scale: QuantityScale
    point: int
    threshold: float | None = None  # to write, if one has been chosen between that point and the next

    @property
    def domain(self) -> Domain:
        return self.scale.domain

    def _truths(self) -> Truths:
        return self.scale.truths(self.operator, self.point)


@dataclass(frozen=True, eq=False)
class Relation(_Condition):
    """Compares two features. The right one may be of an enclosing domain."""

    left: Feature
    right: Feature

    @property
    def domain(self) -> Domain:
        return self.left.domain

    def _truths(self) -> Truths:
        places = slice(None) if self.right.domain is self.domain else self.domain.places_in(self.right.domain)
        truths: Truths = COMPARISONS[self.operator](self.left.values, self.right.values[places])
        return truths


Condition: TypeAlias = Comparison | Relation


def size_of(condition: Condition) -> int:
    """Counts the comparisons that a reader meets in a condition."""
    if isinstance(condition, Relation) or isinstance(condition.scale.quantity, Feature):
        return 1
    return sum(map(size_of, condition.scale.quantity.conditions))


def is_plain(condition: Condition) -> bool:
    """Says whether a condition tests one feature or count, with no arithmetic."""
    feature = condition.scale.feature if isinstance(condition, Comparison) else None
    return isinstance(feature, Feature) and not feature.selector.operator


def is_x_of_n(condition: Condition) -> bool:
    return isinstance(condition, Comparison) and isinstance(condition.scale.quantity, XOfN)


def _is_number(feature: Feature) -> bool:
    return feature.type in (INT, FLOAT)


def _is_category(feature: Feature) -> bool:
    if is_word(feature.type) or feature.type == STRING:
        return not _is_number(feature)
    variants = variants_of(feature.type)
    return bool(variants) and variants[0].field_names is None and satisfies(feature.type, Kind.ORD)


def comparisons_of(feature: Feature, cuts: int) -> list[Comparison]:
    """Compares a feature with constants from the data, and a number with at most `cuts` thresholds."""
    if _is_number(feature):
        return numeric_comparisons(QuantityScale(feature), cuts)
    if not _is_category(feature):
        return []
    scale = QuantityScale(feature)
    points = np.argsort(-scale.counts, kind="stable")[:MOST_CONSTANTS]
    if not is_word(feature.type):  # a value that comes once names a row, not a kind of row
        points = points[(scale.counts[points] > 1) | _are_bare_constructors(feature, scale)[points]]
    choice = choice_length(max(2, len(points)))
    code_length = scale.code_length + choice + (len(points) > 2) + (feature.type != BOOL) / 2
    return [Comparison(code_length, "=", False, scale, point) for point in sorted(points.tolist())]


def _are_bare_constructors(feature: Feature, scale: QuantityScale) -> Truths:
    is_bare = (feature.words >= 0) & (feature.words < len(variants_of(feature.type)))
    return np.isin(scale.points, feature.values[is_bare])


def numeric_comparisons(scale: QuantityScale, cuts: int) -> list[Comparison]:
    """Compares a number with its codes and thresholds. For a count, "more than 0" comes first."""
    if len(scale.points) < 2:
        return []
    tests = [scale.test(">", 0)] if isinstance(scale.quantity, Count) and scale.points[0] == 0 else []
    tests += [scale.test("=", point) for point in scale.codes(min(2 * cuts, FEW_NUMBERS))]
    operators = ("<=",) if scale.present is None and not scale.has_nan else ("<=", ">")
    return tests + [scale.test(each, point) for point in scale.cuts(cuts) for each in operators]


def relations_of(domain: Domain) -> Iterator[Relation]:
    """Compares pairs of features of one type, of which at least one is of this domain."""
    own = _comparable(domain)
    outer = [feature for enclosing in domain.with_ancestors()[1:] for feature in _comparable(enclosing)]
    exact = {feature for feature in (*own, *outer) if are_whole(feature.values)}
    pairs = chain(combinations(own, 2), product(own, outer))
    for left, right in islice(((a, b) for a, b in pairs if _are_comparable(a, b)), MOST_RELATIONS):
        weight = 1 + _is_number(left) + (left.domain is not right.domain)
        code_length = left.code_length + right.code_length + RELATION_LENGTH * weight
        if left in exact and right in exact:
            yield Relation(code_length, "=", False, left, right)
        if _is_number(left):
            yield from (Relation(code_length, operator, False, left, right) for operator in "<>")


def _are_comparable(left: Feature, right: Feature) -> bool:
    """Says whether to relate two features. `(< (- a b) c)` is left out, as it repeats `(< a (+ b c))`."""
    operators = {left.selector.operator, right.selector.operator} - {""}
    return left.type == right.type and operators in (set(), {"+"}, {"*"})


def _comparable(domain: Domain) -> list[Feature]:
    plain = (each for each in domain.features if not each.guards and (_is_number(each) or _is_category(each)))
    return [feature for feature in plain if feature.type != FLOAT or not np.isnan(feature.values).any()]


def neighbours(condition: Condition) -> Iterator[Condition]:
    """Gives the conditions that lack one inner condition, or move a threshold by 1, 2, 4, ... points."""
    if isinstance(condition, Relation):
        return
    scale = condition.scale
    for power in range(len(scale.points).bit_length() if condition.operator != "=" else 0):
        for point in condition.point - (1 << power), condition.point + (1 << power):
            if 0 <= point < len(scale.points) - 1 and isinstance(scale.quantity, Feature):
                yield scale.test(condition.operator, point, condition.negated)
    if not isinstance(scale.quantity, Feature):
        inner = scale.quantity.conditions
        for index, part in enumerate(inner):
            for changed in ((), *((each,) for each in neighbours(part))):
                if parts := (*inner[:index], *changed, *inner[index + 1 :]):
                    yield from _carried_over(condition, replace(scale.quantity, conditions=parts))


def _carried_over(test: Comparison, quantity: Count | XOfN) -> Iterator[Comparison]:
    """Makes the same comparison of another quantity, if its scale has the same point."""
    scale = QuantityScale(quantity)
    for point in np.flatnonzero(scale.points[:-1] == test.scale.points[test.point]).tolist():
        yield scale.test(test.operator, point, test.negated)
