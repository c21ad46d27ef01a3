"""Totals, by example, of the entries of a bank whose rows are the items of the examples' lists."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LONGEST_LIST
from stlisp.search.deduce.rules.fitted import as_numbers, numbers_of
from stlisp.search.deduce.rules.tests import Tests
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank, Flags
from stlisp.search.enumerate.context import SAFE_MARGIN, Goal, Leaf, Term
from stlisp.search.enumerate.layout import MOST_COST, Numbers
from stlisp.search.enumerate.values import as_lists, evidence, is_error
from stlisp.syntax.datum import Literal
from stlisp.types.terms import BOOL, FLOAT, INT

Matrix = NDArray[np.float64]

FITS_RUN = 6
PIECES_READ = 100
TICKS_PER_VALUE = 100
TICKS_PER_PAIR, MOST_PAIRS = 12, 1_000_000  # of a test and a value
PRODUCTS_PER_TICK = 100  # in a product of matrices
TESTS_WRITTEN = 24  # of those that fit, since one of many thresholds may be round
ADDENDS_FILTERED = 8
LARGEST_ADDEND, LARGEST_WEIGHT = 2**28, 2**16  # weighted totals of smaller ints are exact as floats

_EXTREMES: dict[str, np.ufunc] = {"maximum": np.maximum, "minimum": np.minimum}


class Walk(NamedTuple):
    """Writes a lambda over one list, or over two together."""

    write: Writer
    variables: Sequence[Leaf]
    lists: Sequence[Term]

    def mapped(self, body: Term) -> Term:
        if len(self.lists) == 1 and body.datum is self.variables[0].datum:
            return self.lists[0]
        return self._call("map" if len(self.lists) == 1 else "zip-with", body)

    def chosen(self, test: Term, body: Term) -> Term:
        """For a single list."""
        return self._replace(lists=[self._call("filter", test)]).mapped(body)

    def joined(self, body: Term) -> Term:
        return (
            self._call("flat-map", body)
            if len(self.lists) == 1
            else self.write.call("flatten", self.mapped(body))
        )

    def quantified(self, name: str, test: Term) -> Term:
        """By `count`, `any?` or `all?`."""
        if len(self.lists) == 1:
            return self._call(name, test)
        sought = Term(Literal(name != "all?"), 0)
        found = self.write.call("occurrences" if name == "count" else "contains?", sought, self.mapped(test))
        return self.write.negated(found) if name == "all?" else found

    def _call(self, name: str, body: Term) -> Term:
        return self.write.call(name, self.write.function(self.variables, body), *self.lists)


class _Tally:
    """`sizes` says how many of the bank's rows each row of the goal has."""

    def __init__(self, bank: Bank, walk: Walk, goal: Goal, sizes: Sequence[int], effort: int) -> None:
        self._bank, self._walk, self._write, self._goal, self._effort = bank, walk, walk.write, goal, effort
        self._sizes = np.array(sizes)
        self._membership = np.repeat(np.eye(len(sizes)), sizes, axis=0)  # by item and example

    def _entries(self) -> Numbers:
        return self._bank.entries(self._goal.type, self._effort, MOST_COST, self._effort // TICKS_PER_VALUE)


class Pieces(_Tally):
    def fits(self) -> Iterator[Term]:
        """An entry whose lists have the right lengths in all, and then the right items."""
        bank, wanted, entries = self._bank, as_lists(self._goal.values), self._entries()
        lengths = (bank.words(entries) & LONGEST_LIST)[:, np.argsort(bank.sample)] @ self._membership
        for entry in entries[(lengths == list(map(len, wanted))).all(axis=1)][:PIECES_READ].tolist():
            pieces = bank.column(entry)
            if not any(map(is_error, pieces)) and [*chain(*as_lists(pieces))] == [*chain(*wanted)]:
                yield self._walk.joined(bank.term(entry))


class Sums(_Tally):
    """Random weights for the examples make all the totals of a lambda one number, which is exact for ints."""

    def __init__(self, bank: Bank, walk: Walk, goal: Goal, sizes: Sequence[int], effort: int) -> None:
        super().__init__(bank, walk, goal, sizes, effort)
        self._wanted = as_numbers(np.array(goal.values, np.int64), goal.type)
        self._tests = Tests(walk.write, bank, effort // (1 if goal.type == BOOL else 3)).unfailing()
        self._chance = np.random.default_rng(0)
        weights = self._chance.integers(1, LARGEST_WEIGHT, len(sizes)).astype(np.float64)
        self._weights, self._total = self._membership @ weights, self._wanted @ weights

    def fits(self) -> Iterator[Term]:
        term = self._goal.type
        if term != FLOAT:
            yield from self._counts()
        if term == BOOL or not self._write.has("sum"):
            return
        entries = self._entries()
        values = numbers_of(self._bank, entries, term)
        is_sound = (np.abs(values) < LARGEST_ADDEND).all(axis=1)
        entries, values = entries[is_sound], values[is_sound]
        yield from self._sums(entries, values)
        yield from self._extremes(entries, values)
        if not len(entries) or np.abs(self._wanted).max() >= LARGEST_ADDEND:
            return
        if len(self._walk.lists) == 1:
            yield from self._filtered_sums(entries[:ADDENDS_FILTERED], values[:ADDENDS_FILTERED])
        if term == INT and self._write.has("if"):
            yield from self._conditional_sums(entries, values)
        if term == INT and len(self._walk.lists) == 1 and self._write.has("and", "or", "count"):
            yield from self._under_two_tests(entries[0], values[0])

    def _counts(self) -> Iterator[Term]:
        counts = self._tests.truths.astype(np.float32) @ self._membership.astype(np.float32)
        totals = (
            {"count": counts}
            if self._goal.type == INT
            else {"any?": counts > 0, "all?": counts == self._sizes}
        )
        for name in filter(self._write.has, totals):
            places = np.flatnonzero((totals[name] == self._wanted).all(axis=1))[:TESTS_WRITTEN]
            for test in filter(None, map(self._tests.term, places.tolist())):
                yield self._walk.quantified(name, test)

    def _are_wanted(self, totals: Matrix) -> Flags:
        """The last axis is by example."""
        tolerance = self._bank.vocabulary.problem.settings.tolerance * (self._goal.type == FLOAT)
        slack = tolerance * np.where(self._wanted, np.abs(self._wanted), 1)
        return np.asarray((np.abs(totals - self._wanted) <= slack).all(axis=-1))

    def _summaries(self, sums: Matrix, counts: Matrix) -> Iterator[tuple[str, Flags]]:
        """For `sum`, and for `mean` if it applies, which of these totals are the goal."""
        yield "sum", self._are_wanted(sums)
        if self._goal.type == FLOAT and self._write.has("mean"):
            yield "mean", self._are_wanted(sums / counts)

    def _sums(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        for name, are_right in self._summaries(values @ self._membership, self._sizes):
            for entry in entries[are_right][:2].tolist():
                yield self._write.call(name, self._walk.mapped(self._bank.term(entry)))

    def _extremes(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        for name in filter(self._write.has, _EXTREMES) if self._sizes.all() else ():
            totals = _EXTREMES[name].reduceat(values, np.cumsum(self._sizes) - self._sizes, axis=1)
            for entry in entries[self._are_wanted(totals)][:2].tolist():
                yield self._write.call(name, self._walk.mapped(self._bank.term(entry)))

    def _filtered_sums(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        """Of a cheap entry, over the items that pass any one of the tests."""
        truths = self._tests.truths.astype(np.float64)
        counts = truths @ self._membership
        self._bank.meter.spend(truths.size * len(entries) // PRODUCTS_PER_TICK)
        for entry, own in zip(entries.tolist(), values, strict=True):
            for name, are_right in self._summaries(truths @ (self._membership * own[:, None]), counts):
                for test in filter(None, map(self._tests.term, np.flatnonzero(are_right)[:2].tolist())):
                    yield self._write.call(name, self._walk.chosen(test, self._bank.term(entry)))

    def _conditional_sums(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        """Of `(if test a b)`. Under each test, the total of a meets what b leaves of the goal."""
        pairs = min(self._effort // TICKS_PER_PAIR, MOST_PAIRS)
        weighted = values[: 2 * math.isqrt(pairs)] * self._weights
        truths, width = self._tests.truths[: pairs // len(weighted)], len(weighted)
        chosen = (truths.astype(np.float64) @ weighted.T).astype(np.int64)  # by test and entry
        needed = chosen + (self._total - weighted.sum(axis=1)).astype(np.int64)
        salts = self._chance.integers(
            1 << 62, size=(len(truths), 1)
        )  # so that only totals under one test meet
        _, thens, otherwises = np.intersect1d(chosen + salts, needed + salts, return_indices=True)
        self._bank.meter.spend(TICKS_PER_PAIR * chosen.size // 2)
        test, then, otherwise = thens // width, thens % width, otherwises % width
        costs = (
            self._tests.costs[test] + self._bank.costs(entries[then]) + self._bank.costs(entries[otherwise])
        )
        for index in np.argsort(costs, kind="stable")[:FITS_RUN]:
            if not (condition := self._tests.term(int(test[index]))):
                continue
            a, b = (self._bank.term(entries[each[index]]) for each in (then, otherwise))
            if values[otherwise[index]].any() or len(self._walk.lists) > 1:
                yield self._write.call("sum", self._walk.mapped(self._write.call("if", condition, a, b)))
            else:
                yield self._write.call("sum", self._walk.chosen(condition, a))

    def _under_two_tests(self, entry: int, values: Matrix) -> Iterator[Term]:
        """A count, or the sum of an entry. It tries no more pairs than the examples can tell apart."""
        safe = 2 ** min(evidence(self._goal.values) - SAFE_MARGIN, MOST_PAIRS.bit_length())
        most = math.isqrt(int(min(safe, PRODUCTS_PER_TICK * self._effort // len(values))))
        truths, costs = self._tests.truths[:most].astype(np.float64), self._tests.costs
        self._bank.meter.spend(truths.size * len(truths) // PRODUCTS_PER_TICK)
        for is_count, weights in (True, self._weights), (False, self._weights * values):
            both, alone = (truths * weights) @ truths.T, truths @ weights
            for name, totals in ("and", both), ("or", alone[:, None] + alone - both):
                pairs = np.argwhere(np.triu(totals == self._total, 1))
                for pair in pairs[np.argsort(costs[pairs].sum(axis=1), kind="stable")[:1]].tolist():
                    first, second = map(self._tests.term, pair)
                    if first and second:
                        yield self._total_of(
                            self._write.call(name, first, second), None if is_count else entry
                        )

    def _total_of(self, test: Term, entry: int | None) -> Term:
        """Over the items that pass: their number, or the sum of an entry."""
        if entry is None:
            return self._walk.quantified("count", test)
        return self._write.call("sum", self._walk.chosen(test, self._bank.term(entry)))
