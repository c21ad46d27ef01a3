"""Collects a domain's conditions: the shortest for each distinct truth, each followed by its opposite."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.beam import (
    LONGEST_CONJUNCTION,
    ConditionTable,
    Payoff,
    best_conjunction,
    new_beam,
)
from stlisp.search.predicates.bits import Bits, Truths, as_bits, as_truths, as_words, packed, words_for
from stlisp.search.predicates.conditions import (
    JOINING_LENGTH,
    Comparison,
    Condition,
    Count,
    QuantityScale,
    comparisons_of,
    full_set,
    is_plain,
    numeric_comparisons,
    relations_of,
)
from stlisp.search.predicates.features import Domain, Feature

MOST_WORDS = 1 << 23  # in the bit sets of the rows; the domains below share as many again
FEWEST_CONDITIONS, MOST_CONDITIONS = 200, 20_000
CONDITIONS_PER_FEATURE = 8  # that a wide table has room for
CUTS, CUTS_OF_A_COUNT = 32, 8
COUNTED_ITEMS = 30_000_000  # the work of counting a list's items under each of its conditions
MOST_COUNTS = 200
WIDEST_BEAM = 24
BEAM_WORDS = 400_000  # the work of extending a beam by one condition


class Pool:
    """Holds a domain's conditions, and a pool for each list in it. It is empty until `fill` has ended."""

    def __init__(self, domain: Domain, memory: int = MOST_WORDS) -> None:
        self.domain = domain
        self.children = [Pool(child, memory // (1 + len(domain.children))) for child in domain.children]
        self.conditions: list[Condition] = []
        self.words = words_for(len(domain))
        most = max(MOST_CONDITIONS, CONDITIONS_PER_FEATURE * len(domain.features))
        self._room = min(most, max(FEWEST_CONDITIONS, memory // self.words))
        self._bits = np.zeros((self._room + 2, self.words), np.uint64)  # pages come only as they are touched
        self._code_lengths, self._groups = np.zeros(self._room + 2), np.zeros(self._room + 2, np.int32)
        self._is_plain = np.zeros(self._room + 2, bool)
        self._is_by_order = domain.source is not None and domain.source.by_order
        self._places: dict[int, int] = {}
        self._logs = np.log2(np.arange(2 * len(domain) + 3).clip(1))
        self._is_last = np.diff(domain.owners, append=-1) != 0
        self._ends = packed(self._is_last) if domain.source else np.zeros(0, np.uint64)

    def fill(self) -> Iterator[None]:
        room, self._room = self._room, self._room * 3 // 4  # the rest is for what the search adds
        cuts = max(2, min(CUTS, room // (4 * len(self.domain.features))))
        groups = []
        for feature in self.domain.features:
            own_cuts = cuts // 2 if feature.selector.operator else cuts
            groups.append((feature, own_cuts, comparisons_of(feature, own_cuts)))
            yield
        most = _fair_share(self._room // 2, [len(tests) for *_, tests in groups])
        for group in groups:
            self.add(_thinned(*group, most))
            yield
        for child in self.children:
            yield from child.fill()
            for conditions in child.worth_counting():
                self.add_count(
                    Count(child.domain, conditions), CUTS_OF_A_COUNT if len(conditions) == 1 else 0
                )
                yield
        for relation in relations_of(self.domain):
            self.add([relation])
            yield
        self._room = room

    def worth_counting(self) -> Iterator[tuple[Condition, ...]]:
        """Gives the shortest conditions, and then the shortest pairs of them."""
        most = max(2, min(MOST_COUNTS, COUNTED_ITEMS // len(self.domain)) // (4 if self._is_by_order else 1))
        cheapest = sorted(self.conditions, key=attrgetter("code_length"))[:most]
        yield from ((condition,) for condition in cheapest)
        if not self._is_by_order:
            seen = {0, *self._places}
            for first, second in islice(_cheapest_pairs(cheapest), 2 * most):
                if (bits := first.bits & second.bits) not in seen:
                    seen.add(bits)
                    yield first, second

    def add_count(self, count: Count, cuts: int) -> None:
        self.add(numeric_comparisons(QuantityScale(count), cuts))

    def add(self, group: Iterable[Condition]) -> None:
        number, whole = len(self.conditions), full_set(self.domain)
        for condition in group:
            place = self._places.get(condition.bits, len(self.conditions))
            if place == len(self.conditions) and condition.bits not in (0, whole) and place < self._room:
                self.conditions += condition, condition.opposite
                self._places[condition.bits], self._places[condition.opposite.bits] = place, place + 1
                self._bits[place : place + 2] = self.as_words([condition.bits, condition.opposite.bits])
                self._groups[place : place + 2] = number
            elif place == len(self.conditions) or condition.code_length >= self.conditions[place].code_length:
                continue
            for index, each in (place, condition), (place ^ 1, condition.opposite):
                self.conditions[index], self._code_lengths[index] = each, each.code_length + JOINING_LENGTH
                self._is_plain[index] = is_plain(each)

    def as_words(self, sets: Sequence[int]) -> Bits:
        return as_words(sets, len(self.domain))

    @property
    def bits(self) -> Bits:
        return self._bits[: len(self.conditions)]

    @property
    def code_lengths(self) -> NDArray[np.float64]:
        return self._code_lengths[: len(self.conditions)]

    @property
    def is_plain(self) -> Truths:
        return self._is_plain[: len(self.conditions)]

    @property
    def groups(self) -> NDArray[np.int32]:
        return self._groups[: len(self.conditions)]

    def conjunction(
        self,
        pos: int,
        neg: int,
        reward: float,
        penalty: float,
        code_lengths: NDArray[np.float64],
        least: float,
    ) -> tuple[Condition, ...]:
        """Finds the conjunction that gains most, and more than `least`. An item stands for its owner."""
        if self.domain.parent is not None:
            owners, count = self.domain.owners, len(self.domain.parent)
            pos, neg = (as_bits(as_truths(rows, count)[owners] & self._is_last) for rows in (pos, neg))
        width = min(WIDEST_BEAM, 2 + BEAM_WORDS // (1 + len(code_lengths) * (self.words + 4)))
        conditions = ConditionTable(self.bits, code_lengths, self.groups, self._ends, self._logs)
        goods, bads = self.as_words([pos, neg])
        payoff = Payoff(goods, bads, float(reward), float(penalty))
        out = np.zeros(LONGEST_CONJUNCTION, np.int64)
        length = best_conjunction(conditions, payoff, new_beam(width, conditions), float(least), out)
        return tuple(self.conditions[index] for index in out[:length].tolist())


def _fair_share(room: int, wanted: Sequence[int]) -> int:
    """Returns the most that one may have, if those that want less get all that they want."""
    for served, count in enumerate(sorted(wanted)):
        if count > (share := room // (len(wanted) - served)):
            return max(1, share)
        room -= count
    return max(wanted)


def _thinned(feature: Feature, cuts: int, tests: Sequence[Comparison], most: int) -> Sequence[Comparison]:
    """Takes fewer thresholds, or only the commonest constants, so that the last features find room too."""
    while len(tests) > most and cuts > 2 and tests[-1].operator != "=":
        tests = comparisons_of(feature, cuts := cuts // 2)
    if len(tests) <= most:
        return tests
    return sorted(tests, key=lambda test: (test.operator == "=", -test.scale.counts[test.point]))[:most]


def _cheapest_pairs(conditions: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
    return ((first, second) for index, second in enumerate(conditions) for first in conditions[:index])
