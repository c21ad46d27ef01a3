"""Totals, by example, of the entries of a bank whose rows are the items of the examples' lists."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LONGEST_LIST
from stlisp.search.auto.bank import Bank
from stlisp.search.auto.goals import Goal, Leaf, Term
from stlisp.search.auto.layout import MOST_COST, Numbers
from stlisp.search.auto.rules.fitted import numbers_of
from stlisp.search.auto.rules.tests import Tests
from stlisp.search.auto.values import as_lists, is_error
from stlisp.search.auto.writing import Writer
from stlisp.syntax.datum import Literal
from stlisp.types.terms import BOOL, FLOAT, INT

Matrix = NDArray[np.float64]

FITS_RUN = 6
PIECES_READ = 100
TICKS_PER_VALUE = 100
TICKS_PER_PAIR, MOST_PAIRS = 12, 1_000_000  # of a test and a value
LARGEST_ADDEND = 2**28  # weighted totals of smaller ints are exact as floats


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
    def __init__(self, bank: Bank, walk: Walk, goal: Goal, sizes: Sequence[int], effort: int) -> None:
        super().__init__(bank, walk, goal, sizes, effort)
        words = np.array(goal.values, np.int64)
        self._wanted = words.view(np.float64) if goal.type == FLOAT else words.astype(np.float64)
        self._tests = Tests(walk.write, bank, effort // (1 if goal.type == BOOL else 3))
        usable = np.flatnonzero(~self._tests.failing.any(axis=1))
        self._usable = usable[np.argsort(self._tests.costs[usable], kind="stable")]

    def fits(self) -> Iterator[Term]:
        term = self._goal.type
        if term != FLOAT:
            yield from self._counts()
        if term != BOOL and self._write.has("sum"):
            entries = self._entries()
            values = numbers_of(self._bank, entries, term)
            is_sound = (np.abs(values) < LARGEST_ADDEND).all(axis=1)
            yield from self._sums(entries[is_sound], values[is_sound])
            if (
                term == INT
                and self._write.has("if")
                and is_sound.any()
                and np.abs(self._wanted).max() < LARGEST_ADDEND
            ):
                yield from self._conditional_sums(entries[is_sound], values[is_sound])

    def _counts(self) -> Iterator[Term]:
        counts = self._tests.truths[self._usable].astype(np.float32) @ self._membership.astype(np.float32)
        totals = (
            {"count": counts}
            if self._goal.type == INT
            else {"any?": counts > 0, "all?": counts == self._sizes}
        )
        for name in filter(self._write.has, totals):
            for index in self._usable[(totals[name] == self._wanted).all(axis=1)][:FITS_RUN].tolist():
                yield self._walk.quantified(name, self._test(index))

    def _sums(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        is_float, totals = self._goal.type == FLOAT, {"sum": values @ self._membership}
        if is_float and self._sizes.all():
            totals["mean"] = totals["sum"] / self._sizes
        tolerance = self._bank.vocabulary.problem.settings.tolerance * is_float
        slack = tolerance * np.where(self._wanted, np.abs(self._wanted), 1)
        for name in filter(self._write.has, totals):
            for entry in entries[(np.abs(totals[name] - self._wanted) <= slack).all(axis=1)][:2].tolist():
                yield self._write.call(name, self._walk.mapped(self._bank.term(entry)))

    def _conditional_sums(self, entries: Numbers, values: Matrix) -> Iterator[Term]:
        """Of `(if test a b)`. Random weights for the examples make each total one number, so a and b meet."""
        pairs, chance = min(self._effort // TICKS_PER_PAIR, MOST_PAIRS), np.random.default_rng(0)
        values = values[: 2 * int(pairs**0.5)]
        tests = self._usable[: pairs // len(values)]
        weights = chance.integers(1, 1 << 16, len(self._wanted)).astype(np.float64)
        weighted = values * (self._membership @ weights)
        chosen = (self._tests.truths[tests].astype(np.float64) @ weighted.T).astype(
            np.int64
        )  # by test and entry
        needed = chosen + (self._wanted @ weights - weighted.sum(axis=1)).astype(np.int64)
        salts = chance.integers(1 << 62, size=(len(tests), 1))  # so that only totals under one test meet
        _, thens, otherwises = np.intersect1d(chosen + salts, needed + salts, return_indices=True)
        self._bank.meter.spend(TICKS_PER_PAIR * chosen.size // 2)
        test, then, otherwise = tests[thens // len(values)], thens % len(values), otherwises % len(values)
        costs = (
            self._tests.costs[test] + self._bank.costs(entries[then]) + self._bank.costs(entries[otherwise])
        )
        for index in np.argsort(costs, kind="stable")[:FITS_RUN]:
            condition = self._test(int(test[index]))
            a, b = (self._bank.term(entries[each[index]]) for each in (then, otherwise))
            if values[otherwise[index]].any() or len(self._walk.lists) > 1:
                yield self._write.call("sum", self._walk.mapped(self._write.call("if", condition, a, b)))
            else:
                yield self._write.call("sum", self._walk.chosen(condition, a))

    def _test(self, index: int) -> Term:
        test = self._tests.term(index)
        return self._write.negated(test) if self._tests.is_negated(index) else test
