"""The conditions that a level offers: one for each distinct truth, the cheapest, with its opposite."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.beam import LONGEST_CONJUNCTION, Aim, Conditions, best_conjunction, new_beam
from stlisp.search.predicates.bits import Bits, Truths, as_bits, as_truths, as_words, words_for
from stlisp.search.predicates.conditions import (
    JOINING_COST,
    Condition,
    Count,
    Scale,
    every,
    is_plain,
    number_tests,
    relations_of,
    tests_of,
)
from stlisp.search.predicates.levels import Level

MOST_WORDS = 1 << 23  # in the bit sets of the rows; the levels below share as many again
FEWEST_CONDITIONS, MOST_CONDITIONS = 200, 20_000
CUTS, CUTS_OF_A_COUNT = 32, 8
COUNTED_ITEMS = 30_000_000  # the work of counting a list's items under each of its conditions
MOST_COUNTS = 200
WIDEST_BEAM = 24
BEAM_WORDS = 400_000  # the work of extending a beam by one condition


class Pool:
    """`fill` must run first. Its iterator pauses often."""

    def __init__(self, level: Level, memory: int = MOST_WORDS) -> None:
        self.level = level
        self.children = [Pool(child, memory // (1 + len(level.children))) for child in level.children]
        self.conditions: list[Condition] = []
        self.words = words_for(len(level))
        self._room = min(MOST_CONDITIONS, max(FEWEST_CONDITIONS, memory // self.words))
        self._bits = np.zeros((self._room + 2, self.words), np.uint64)  # pages come only as they are touched
        self._costs, self._groups = np.zeros(self._room + 2), np.zeros(self._room + 2, np.int32)
        self._is_plain = np.zeros(self._room + 2, bool)
        self._is_by_order = level.source is not None and level.source.by_order
        self._places: dict[int, int] = {}
        self._logs = np.log2(np.arange(2 * len(level) + 3).clip(1))
        self._is_last = np.diff(level.owners, append=-1) != 0
        self._ends = self.packed([as_bits(self._is_last)])[0] if level.source else np.zeros(0, np.uint64)

    def fill(self) -> Iterator[None]:
        room, self._room = self._room, self._room * 3 // 4  # the rest is for what the search adds
        cuts = max(2, min(CUTS, room // (4 * len(self.level.terms))))
        for term in self.level.terms:
            self.add(tests_of(term, cuts // 2 if term.selector.operator else cuts))
            yield
        for child in self.children:
            yield from child.fill()
            for conditions in child.worth_counting():
                self.add_count(Count(child.level, conditions), CUTS_OF_A_COUNT if len(conditions) == 1 else 0)
                yield
        for relation in relations_of(self.level):
            self.add([relation])
            yield
        self._room = room

    def worth_counting(self) -> Iterator[tuple[Condition, ...]]:
        """The cheapest conditions, and the cheapest pairs of them."""
        most = max(2, min(MOST_COUNTS, COUNTED_ITEMS // len(self.level)) // (4 if self._is_by_order else 1))
        cheapest = sorted(self.conditions, key=attrgetter("cost"))[:most]
        yield from ((condition,) for condition in cheapest)
        if not self._is_by_order:
            seen = {0, *self._places}
            for first, second in islice(_cheapest_pairs(cheapest), 2 * most):
                if (bits := first.bits & second.bits) not in seen:
                    seen.add(bits)
                    yield first, second

    def add_count(self, count: Count, cuts: int) -> None:
        self.add(number_tests(Scale(count), cuts))

    def add(self, group: Iterable[Condition]) -> None:
        number, whole = len(self.conditions), every(self.level)
        for condition in group:
            place = self._places.get(condition.bits, len(self.conditions))
            if place == len(self.conditions) and condition.bits not in (0, whole) and place < self._room:
                self.conditions += condition, condition.opposite
                self._places[condition.bits], self._places[condition.opposite.bits] = place, place + 1
                self._bits[place : place + 2] = self.packed([condition.bits, condition.opposite.bits])
                self._groups[place : place + 2] = number
            elif place == len(self.conditions) or condition.cost >= self.conditions[place].cost:
                continue
            for index, each in (place, condition), (place ^ 1, condition.opposite):
                self.conditions[index], self._costs[index] = each, each.cost + JOINING_COST
                self._is_plain[index] = is_plain(each)

    def packed(self, sets: Sequence[int]) -> Bits:
        return as_words(sets, len(self.level))

    @property
    def bits(self) -> Bits:
        return self._bits[: len(self.conditions)]

    @property
    def costs(self) -> NDArray[np.float64]:
        return self._costs[: len(self.conditions)]

    @property
    def is_plain(self) -> Truths:
        return self._is_plain[: len(self.conditions)]

    @property
    def groups(self) -> NDArray[np.int32]:
        return self._groups[: len(self.conditions)]

    def conjunction(
        self, good: int, bad: int, reward: float, penalty: float, costs: NDArray[np.float64], least: float
    ) -> tuple[Condition, ...]:
        """The one that gains most, and more than `least`. Items answer for the things that own them."""
        if self.level.parent is not None:
            owners, count = self.level.owners, len(self.level.parent)
            good, bad = (as_bits(as_truths(rows, count)[owners] & self._is_last) for rows in (good, bad))
        width = min(WIDEST_BEAM, 2 + BEAM_WORDS // (1 + len(costs) * (self.words + 4)))
        conditions = Conditions(self.bits, costs, self.groups, self._ends, self._logs)
        goods, bads = self.packed([good, bad])
        aim = Aim(goods, bads, float(reward), float(penalty))
        out = np.zeros(LONGEST_CONJUNCTION, np.int64)
        length = best_conjunction(conditions, aim, new_beam(width, conditions), float(least), out)
        return tuple(self.conditions[index] for index in out[:length].tolist())


def _cheapest_pairs(conditions: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
    return ((first, second) for index, second in enumerate(conditions) for first in conditions[:index])
