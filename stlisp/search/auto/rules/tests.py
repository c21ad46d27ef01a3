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

from stlisp.machine.words import FREE, NAN
from stlisp.search.auto.bank import Bank, Flags
from stlisp.search.auto.goals import Context, Term
from stlisp.search.auto.layout import MOST_COST, Numbers
from stlisp.search.auto.solver import Task
from stlisp.search.auto.writing import Writer
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, STRING, Type

Bits = NDArray[np.uint64]

FEATURES = 12  # of each type
DEAREST_FEATURE = 7
TICKS_PER_TEST = 200
COMPARISONS_PER_TICK = 3
FITTED_COST = 6  # a comparison and a constant, before the constant's digits are known
LARGEST_SET = 12


class Test(NamedTuple):
    """It is true on `rows`, or if `is_negated` false on them. `make` may find its constant forbidden."""

    rows: Flags
    cost: int
    is_negated: bool
    make: Callable[[], Term | None]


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


def numbers_of(bank: Bank, entries: Numbers, term: Type) -> NDArray[np.float64]:
    """On the rows of a whole bank in their order, with NaN for an error."""
    words = bank.words(entries)[:, np.argsort(bank.sample)]
    numbers = words.view(np.float64) if term == FLOAT else words.astype(np.float64)
    return np.where((words > FREE) & (words < NAN), np.nan, numbers)


class Tests:
    """The cheapest test for each set of rows. The second half of each array is the first one negated."""

    def __init__(self, write: Writer, bank: Bank, effort: int) -> None:
        self._write, self._bank, self.effort = write, bank, effort
        entries = bank.variable(bank.entries(BOOL, effort, MOST_COST, effort // TICKS_PER_TEST))
        words = numbers_of(bank, entries, BOOL)
        groups = [
            _Group("", entries, entries, bank.costs(entries), words == 1, np.isnan(words)),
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
        self._features = {}
        for term in (INT, FLOAT, CHAR):
            entries = bank.variable(bank.entries(term, 0, DEAREST_FEATURE + 1))[:FEATURES]
            self._features[term] = entries, numbers_of(bank, entries, term)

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
            yield Test(
                self.truths[index] & left,
                int(self.costs[index]),
                self.is_negated(index),
                partial(self.term, index),
            )

    def _comparisons(self) -> Iterator["_Group"]:
        """Of two entries, which reaches tests that are dearer than any in the bank."""
        bank = self._bank
        most = math.isqrt(self.effort * COMPARISONS_PER_TICK // (len(bank.sample) + 64))
        for term in (INT, FLOAT, CHAR) if self._write.has("<", "=") else ():
            entries = bank.entries(term, self.effort // 8, MOST_COST, most // (1 if term == INT else 2))
            values, costs = numbers_of(bank, entries, term), bank.costs(entries)
            for name, compare in {"<": np.less, "=": np.equal}.items():
                first, second = np.nonzero(costs[:, None] + costs + 2 > bank.level(BOOL))
                is_wanted = first != second if name == "<" else first > second
                first, second = first[is_wanted], second[is_wanted]
                truths, failing = compare(values[:, None], values)[first, second], np.isnan(values)
                if (name, term) not in (("<", CHAR), ("=", FLOAT)):
                    yield _Group(
                        name,
                        entries[first],
                        entries[second],
                        costs[first] + costs[second] + 2,
                        truths,
                        failing[first] | failing[second],
                    )

    def fitted(self, left: Flags, good: Flags) -> Iterator[Test]:
        """The same, comparing a cheap number or character with a constant that at least two rows support."""
        bad, good = left & ~good, left & good
        for term, (entries, values) in self._features.items():
            usable = ~np.isnan(values[:, left]).any(axis=1)
            entries, values = entries[usable], values[usable]
            if len(entries) and bad.any():
                kinds = (
                    [self._sets] if term == CHAR else [self._thresholds, *[self._multiples] * (term == INT)]
                )
                for kind in kinds:
                    yield from (
                        test for test in kind(term, entries, values, good, bad) if test.rows.sum() > 1
                    )

    def _thresholds(
        self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        costs = self._bank.costs(entries) + FITTED_COST
        for sign in (1, -1):
            signed = sign * values
            edges = signed[:, bad].min(axis=1)
            rows = good & (signed < edges[:, None])
            best = int((rows.sum(axis=1) / costs**2).argmax())
            if rows[best].any():
                low, high = sorted(sign * each for each in (signed[best, rows[best]].max(), edges[best]))
                make = partial(self._comparison, "<", int(entries[best]), term, low, high)
                yield Test(rows[best], int(costs[best]), sign < 0, make)

    def _comparison(self, name: str, entry: int, term: Type, low: float, high: float) -> Term | None:
        """Whether the entry is at most `low`, and not at least `high`, with the roundest constant between."""
        write, feature = self._write, self._bank.term(entry)
        if not write.has("<", "<="):
            return None
        for step in _round_steps(max(abs(low), abs(high))):
            middle = (low + high) / 2 / step
            for value in sorted(
                {math.floor(middle) * step, math.ceil(middle) * step},
                key=lambda each: (each <= low, abs(each / step - middle)),
            ):
                if low <= value <= high and (term == FLOAT or value == int(value)):
                    number = write.number(int(value) if term == INT else float(f"{value:.12g}"))
                    return number and write.call("<" if value > low else "<=", feature, number)
        return None

    def _multiples(
        self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        """The good rows all have one value, or are all multiples of one."""
        numbers = np.nan_to_num(values).astype(np.int64)
        for entry, wanted, others in zip(entries.tolist(), numbers[:, good], numbers[:, bad], strict=True):
            divisor, cost = int(np.gcd.reduce(wanted)), self._bank.cost(entry) + FITTED_COST
            if len(set(wanted.tolist())) == 1 and wanted[0] not in others:
                yield Test(good, cost, False, partial(self._equality, entry, INT, int(wanted[0])))
                return
            if divisor > 2 and (others % divisor).all():
                yield Test(good, cost + 3, False, partial(self._divisibility, entry, divisor))
                return

    def _sets(
        self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        """The characters that only good rows have, if they are few and recur."""
        for entry, codes in zip(entries[:2].tolist(), values, strict=False):
            rows = good & ~np.isin(codes, codes[bad])
            members = tuple(np.unique(codes[rows]).astype(np.int64).tolist())
            if 0 < len(members) <= min(LARGEST_SET, rows.sum() // 2):
                make = (
                    partial(self._equality, entry, CHAR, members[0])
                    if len(members) == 1
                    else partial(self._membership, entry, members)
                )
                yield Test(rows, self._bank.cost(entry) + FITTED_COST + len(members) - 1, False, make)

    def _equality(self, entry: int, term: Type, value: int) -> Term | None:
        write = self._write
        literal = write.literal(term, value, 2) if write.has("=") else None
        return literal and write.call("=", self._bank.term(entry), literal)

    def _divisibility(self, entry: int, divisor: int) -> Term | None:
        write = self._write
        number = write.number(divisor) if write.has("mod", "zero?") else None
        return number and write.call("zero?", write.call("mod", self._bank.term(entry), number))

    def _membership(self, entry: int, members: tuple[int, ...]) -> Term | None:
        write = self._write
        literal = write.literal(STRING, members, 2) if write.has("contains?") else None
        return literal and write.call(
            "contains?", self._bank.term(entry), literal._replace(cost=2 + len(members))
        )


def _round_steps(size: float) -> Iterator[float]:
    top = math.ceil(math.log10(size + 1))
    for exponent in range(top, top - 13, -1):
        yield from (10.0**exponent, 10.0**exponent / 2)
