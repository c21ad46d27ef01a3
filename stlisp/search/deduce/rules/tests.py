"""Tests that tell some rows from the others: the cheap ones of a bank, and those with a fitted constant.

A set of rows is a vector of 64-bit words, so that all the tests are weighed against a branch at once.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.rules.fitted import Features, Test, TextFeatures, numbers_of
from stlisp.search.deduce.solver import Task
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank, Flags
from stlisp.search.enumerate.context import Context, Term
from stlisp.search.enumerate.layout import MOST_COST, Numbers
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT

Bits = NDArray[np.uint64]

TICKS_PER_TEST = 200
COMPARISONS_PER_TICK, MOST_COMPARISONS = 3, 20_000_000

_COMPARED = {"<": (np.less, (INT, FLOAT)), "=": (np.equal, (INT, CHAR))}


class Table(NamedTuple):
    """Tests, the cheapest first. `term` writes the one at a place, unless its constant is forbidden."""

    truths: Flags
    costs: NDArray[np.int64]
    term: Callable[[int], Term | None]


class _Group(NamedTuple):
    """Tests of one kind: entries, or a comparison of this name between two."""

    name: str
    first: Numbers
    second: Numbers
    costs: NDArray[np.int64]
    truths: Flags
    failing: Flags


def _cheapest_distinct(costs: NDArray[np.int64], truths: Bits, failing: Bits) -> NDArray[np.intp]:
    order, words = np.argsort(costs, kind="stable"), np.hstack([truths, failing])
    weights = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64) | np.uint64(1)
    digests = ((words ^ words >> np.uint64(32)) * weights).sum(axis=1)
    return order[np.sort(np.unique(digests[order], return_index=True)[1])]


def packed(flags: Flags) -> Bits:
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 64), np.bool_)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1).view(np.uint64)


@contextmanager
def whole_bank(task: Task, context: Context, effort: int) -> Iterator[Bank]:
    """One with every row in its sample. In another, rare events would make different tests look alike."""
    rows = range(len(context.leaves[0].values))
    if context is task.context and len(task.bank.sample) == len(rows):
        yield task.bank
    else:
        with task.solver.bank(context, rows, 0, effort) as bank:
            yield bank


class Tests:
    """The cheapest test for each set of rows. The second half of each array is the first one negated."""

    def __init__(self, write: Writer, bank: Bank, effort: int) -> None:
        self._write, self._bank, self.effort = write, bank, effort
        entries = bank.variable(bank.entries(BOOL, effort, MOST_COST, effort // TICKS_PER_TEST))
        words = numbers_of(bank, entries, BOOL)
        groups = [
            _Group(
                "",
                entries,
                entries,
                bank.prices(entries),
                words == 1,
                np.isnan(words),
            ),
            *self._comparisons(),
        ]
        self._names = [group.name for group in groups]
        kinds = np.repeat(np.arange(len(groups)), [len(group.first) for group in groups])
        first, second, costs, truths, failing = (
            np.concatenate(column) for column in list(zip(*groups, strict=True))[1:]
        )
        kept = _cheapest_distinct(costs, packed(truths), packed(failing))
        bank.meter.spend(truths.size // 8 + 4 * len(costs))
        self._sources = np.stack([kinds, first, second], axis=1)[kept]
        self.truths = np.concatenate([truths[kept], ~(truths[kept] | failing[kept])])
        self.failing, self.costs = np.tile(failing[kept], (2, 1)), np.tile(costs[kept], 2)
        self._bits, self._failing = packed(self.truths), packed(self.failing)
        numeric = (Features(write, bank, term) for term in (INT, FLOAT, CHAR))
        self._features: list[Features | TextFeatures] = [*numeric, TextFeatures(write, bank)]

    def is_negated(self, index: int) -> bool:
        return index >= len(self._sources)

    def term(self, index: int) -> Term:
        """Without any negation."""
        kind, first, second = self._sources[index % len(self._sources)].tolist()
        if not self._names[kind]:
            return self._bank.term(first)
        return self._write.call(self._names[kind], self._bank.term(first), self._bank.term(second))

    def within(self, left: Flags, good: Flags) -> Iterator[Test]:
        """Tests that pick only `good` ones of the rows `left`: each picks more than any cheaper one."""
        left_bits, bad_bits = packed(left), packed(left & ~good)
        pure = np.flatnonzero(~((self._bits & bad_bits) | (self._failing & left_bits)).any(axis=1))
        counts = np.bitwise_count(self._bits[pure] & left_bits).sum(axis=1, dtype=np.int64)
        order = np.lexsort((-counts, self.costs[pure]))
        records = order[counts[order] > np.maximum.accumulate(np.r_[0, counts[order]])[:-1]]
        for index in pure[records].tolist():
            rows, cost = self.truths[index] & left, int(self.costs[index])
            yield Test(rows, cost, self.is_negated(index), partial(self.term, index))

    def _comparisons(self) -> Iterator[_Group]:
        """Of two entries, which reaches tests that are dearer than any in the bank."""
        bank = self._bank
        most = math.isqrt(
            min(self.effort * COMPARISONS_PER_TICK, MOST_COMPARISONS) // (len(bank.sample) + 64)
        )
        for term in (INT, FLOAT, CHAR) if BOOL in bank.vocabulary.numbers else ():
            entries = bank.entries(term, self.effort // 8, MOST_COST, most // (1 if term == INT else 2))
            values, own = numbers_of(bank, entries, term), bank.costs(entries)
            costs, failing = own[:, None] + own + 2, np.isnan(values)
            for name, (compare, types) in _COMPARED.items():
                if term in types and self._write.has(name):
                    is_wanted = (
                        ~np.eye(len(own), dtype=np.bool_)
                        if name == "<"
                        else np.tri(len(own), k=-1, dtype=np.bool_)
                    )
                    a, b = np.nonzero(is_wanted & (costs > bank.level(BOOL)))
                    truths = compare(values[:, None], values)[a, b]
                    yield _Group(name, entries[a], entries[b], costs[a, b], truths, failing[a] | failing[b])

    def fitted(self, left: Flags, good: Flags) -> list[Test]:
        """Tests with a fitted constant that pick only `good` ones of the rows `left`."""
        return [test for features in self._features for test in features.tests(left & good, left & ~good)]

    def unfailing(self) -> Table:
        """Those that fail on no row, and every test with a fitted constant."""
        own = np.flatnonzero(~self.failing.any(axis=1))
        fitted = [test for features in self._features for test in features.every_test()]
        truths = np.array([test.rows for test in fitted], np.bool_).reshape(-1, self.truths.shape[1])
        costs = np.concatenate([self.costs[own], np.array([test.cost for test in fitted] * 2, np.int64)])
        order = np.argsort(costs, kind="stable")

        def term(place: int) -> Term | None:
            if (index := order[place]) < len(own):
                test, is_negated = self.term(own[index]), self.is_negated(own[index])
                return self._write.negated(test) if is_negated else test
            half, index = divmod(index - len(own), len(fitted))
            made = fitted[index].make()
            return self._write.negated(made) if made and half else made

        return Table(np.concatenate([self.truths[own], truths, ~truths])[order], costs[order], term)
