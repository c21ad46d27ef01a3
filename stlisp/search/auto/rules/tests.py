"""Tests that tell some rows from the others: the cheap ones of a bank, and those with a fitted constant.

A set of rows is a vector of 64-bit words, so that all the tests are weighed against a branch at once.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.words import FREE, NAN
from stlisp.search.auto.bank import Flags
from stlisp.search.auto.goals import Term
from stlisp.search.auto.layout import MOST_COST
from stlisp.search.auto.solver import Task
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, STRING, Type

Bits = NDArray[np.uint64]

FEATURES = 12  # of each type
DEAREST_FEATURE = 7
TICKS_PER_TEST = 200
FITTED_COST = 6  # a comparison and a constant, before the constant's digits are known
LARGEST_SET = 12


class Test(NamedTuple):
    """It is true on `rows`, or if `is_negated` false on them. `make` may find its constant forbidden."""

    rows: Flags
    cost: int
    is_negated: bool
    make: Callable[[], Term | None]


def packed(flags: Flags) -> Bits:
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 64), np.bool_)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1).view(np.uint64)


class Tests:
    """They come from a bank that has every row, or rare events would make different tests look alike."""

    def __init__(self, task: Task, effort: int) -> None:
        self._task, self.effort, rows = task, effort, len(task.goal.values)
        if len(task.bank.sample) == rows:
            self._bank = task.bank
            self._read(np.argsort(task.bank.sample))
        else:
            with task.solver.bank(task.context, range(rows), 0, effort) as self._bank:
                self._read(np.arange(rows))

    def _read(self, order: NDArray[np.intp]) -> None:
        bank = self._bank
        self._entries = bank.variable(bank.entries(BOOL, self.effort, MOST_COST, self.effort // TICKS_PER_TEST))
        words = bank.words(self._entries)[:, order]
        self._truths = np.concatenate([words == 1, words == 0])
        self._bits, self._failing = packed(self._truths), packed(np.tile(words > 1, (2, 1)))
        self._costs = np.tile(bank.costs(self._entries), 2)
        self._features = {}
        for term in (INT, FLOAT, CHAR):
            entries = bank.variable(bank.entries(term, 0, DEAREST_FEATURE + 1))[:FEATURES]
            words = bank.words(entries)[:, order]
            numbers = words.view(np.float64) if term == FLOAT else words.astype(np.float64)
            self._features[term] = entries, np.where((words > FREE) & (words < NAN), np.nan, numbers)

    def within(self, left: Flags, good: Flags) -> Iterator[Test]:
        """Tests that, of the rows `left`, pick only `good` ones: each picks more than all that are cheaper."""
        left_bits, bad_bits = packed(left), packed(left & ~good)
        pure = np.flatnonzero(~((self._bits & bad_bits) | (self._failing & left_bits)).any(axis=1))
        counts, most = np.bitwise_count(self._bits[pure] & left_bits).sum(axis=1, dtype=np.int64), 0
        order = np.lexsort((-counts, self._costs[pure]))
        records = order[counts[order] > np.maximum.accumulate(np.r_[most, counts[order]])[:-1]]
        for index in pure[records].tolist():
            is_negated, entry = index >= len(self._entries), int(self._entries[index % len(self._entries)])
            yield Test(self._truths[index] & left, int(self._costs[index]), is_negated, partial(self._bank.term, entry))

    def fitted(self, left: Flags, good: Flags) -> Iterator[Test]:
        """The same, comparing a cheap number or character with a constant that at least two rows support."""
        bad, good = left & ~good, left & good
        for term, (entries, values) in self._features.items():
            usable = ~np.isnan(values[:, left]).any(axis=1)
            entries, values = entries[usable], values[usable]
            if len(entries) and bad.any():
                kinds = [self._sets] if term == CHAR else [self._thresholds, *[self._multiples] * (term == INT)]
                for kind in kinds:
                    yield from (test for test in kind(term, entries, values, good, bad) if test.rows.sum() > 1)

    def _thresholds(self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags) -> Iterator[Test]:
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
        write, feature = self._task.write, self._bank.term(entry)
        if not write.has("<", "<="):
            return None
        for step in _round_steps(max(abs(low), abs(high))):
            middle = (low + high) / 2 / step
            for value in sorted({math.floor(middle) * step, math.ceil(middle) * step}, key=lambda each: (each <= low, abs(each / step - middle))):
                if low <= value <= high and (term == FLOAT or value == int(value)):
                    number = write.number(int(value) if term == INT else float(f"{value:.12g}"))
                    return number and write.call("<" if value > low else "<=", feature, number)
        return None

    def _multiples(self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags) -> Iterator[Test]:
        """The good rows all have one value, or are all multiples of one."""
        numbers = np.nan_to_num(values).astype(np.int64)
        for entry, wanted, others in zip(entries.tolist(), numbers[:, good], numbers[:, bad], strict=True):
            divisor, cost = int(np.gcd.reduce(wanted)), int(self._bank.costs(entry)) + FITTED_COST
            if len(set(wanted.tolist())) == 1 and wanted[0] not in others:
                yield Test(good, cost, False, partial(self._equality, entry, INT, int(wanted[0])))
                return
            if divisor > 2 and (others % divisor).all():
                yield Test(good, cost + 3, False, partial(self._divisibility, entry, divisor))
                return

    def _sets(self, term: Type, entries: NDArray[np.int32], values: NDArray[np.float64], good: Flags, bad: Flags) -> Iterator[Test]:
        """The characters that only good rows have, if they are few and recur."""
        for entry, codes in zip(entries[:2].tolist(), values, strict=False):
            rows = good & ~np.isin(codes, codes[bad])
            members = tuple(np.unique(codes[rows]).astype(np.int64).tolist())
            if 0 < len(members) <= min(LARGEST_SET, rows.sum() // 2):
                make = partial(self._equality, entry, CHAR, members[0]) if len(members) == 1 else partial(self._membership, entry, members)
                yield Test(rows, int(self._bank.costs(entry)) + FITTED_COST + len(members) - 1, False, make)

    def _equality(self, entry: int, term: Type, value: int) -> Term | None:
        write = self._task.write
        literal = write.literal(term, value, 2) if write.has("=") else None
        return literal and write.call("=", self._bank.term(entry), literal)

    def _divisibility(self, entry: int, divisor: int) -> Term | None:
        write = self._task.write
        number = write.number(divisor) if write.has("mod", "zero?") else None
        return number and write.call("zero?", write.call("mod", self._bank.term(entry), number))

    def _membership(self, entry: int, members: tuple[int, ...]) -> Term | None:
        write = self._task.write
        literal = write.literal(STRING, members, 2) if write.has("contains?") else None
        return literal and write.call("contains?", self._bank.term(entry), literal._replace(cost=2 + len(members)))


def _round_steps(size: float) -> Iterator[float]:
    top = math.ceil(math.log10(size + 1))
    for exponent in range(top, top - 13, -1):
        yield from (10.0**exponent, 10.0**exponent / 2)
