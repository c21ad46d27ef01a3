"""Tests that compare a cheap number or character with a constant, which is fitted to the rows."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.words import FREE, NAN
from stlisp.search.auto.bank import Bank, Flags
from stlisp.search.auto.goals import Term
from stlisp.search.auto.layout import Numbers
from stlisp.search.auto.writing import Writer
from stlisp.types.terms import CHAR, FLOAT, INT, STRING, Type

FEATURES = 12  # of each type
DEAREST_FEATURE = 7
FITTED_COST = 6  # a comparison and a constant, before the constant's digits are known
LARGEST_SET = 12
LARGEST_FEATURE = 2.0**53
DIGITS = 13


class Test(NamedTuple):
    """It is true on `rows`, or if `is_negated` false on them. `make` may find its constant forbidden."""

    rows: Flags
    cost: int
    is_negated: bool
    make: Callable[[], Term | None]


def numbers_of(bank: Bank, entries: Numbers, term: Type) -> NDArray[np.float64]:
    """On the rows of a whole bank in their order, with NaN for an error."""
    words = bank.words(entries)[:, np.argsort(bank.sample)]
    numbers = words.view(np.float64) if term == FLOAT else words.astype(np.float64)
    return np.where((words > FREE) & (words < NAN), np.nan, numbers)


class Features:
    """The cheapest entries of one type, in a bank that has every row."""

    def __init__(self, write: Writer, bank: Bank, term: Type) -> None:
        self._write, self._bank, self._type = write, bank, term
        self._entries = bank.variable(bank.entries(term, 0, DEAREST_FEATURE + 1))[:FEATURES]
        self._values = numbers_of(bank, self._entries, term)

    def tests(self, good: Flags, bad: Flags) -> list[Test]:
        """Those that pick no bad row, and at least two good ones."""
        is_usable = (np.abs(self._values[:, good | bad]) < LARGEST_FEATURE).all(axis=1)
        if not is_usable.any() or not bad.any():
            return []
        kinds = {CHAR: [self._sets], FLOAT: [self._thresholds], INT: [self._thresholds, self._multiples]}
        usable = self._entries[is_usable], self._values[is_usable]
        found = (
            test
            for term in kinds
            if term == self._type
            for kind in kinds[term]
            for test in kind(*usable, good, bad)
        )
        return [test for test in found if test.rows.sum() > 1]

    def _thresholds(
        self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        costs = self._bank.costs(entries) + FITTED_COST
        for sign in (1, -1):
            signed = sign * values
            edges = signed[:, bad].min(axis=1)
            rows = good & (signed < edges[:, None])
            best = int((rows.sum(axis=1) / costs**2).argmax())
            if rows[best].any():
                low, high = sorted(sign * each for each in (signed[best, rows[best]].max(), edges[best]))
                yield Test(
                    rows[best],
                    int(costs[best]),
                    sign < 0,
                    partial(self._below, int(entries[best]), low, high),
                )

    def _multiples(
        self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        """The good rows all have one value, or are all multiples of one."""
        wanted, others = (values[:, rows].astype(np.int64) for rows in (good, bad))
        for entry, ours, theirs in zip(entries.tolist(), wanted, others, strict=True):
            divisor, cost = int(np.gcd.reduce(ours)), self._bank.cost(entry) + FITTED_COST
            if len(set(ours.tolist())) == 1 and ours[0] not in theirs:
                yield Test(good, cost, False, partial(self._among, entry, (int(ours[0]),)))
                return
            if divisor > 2 and (theirs % divisor).all():
                yield Test(good, cost + 3, False, partial(self._divisible, entry, divisor))
                return

    def _sets(self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags) -> Iterator[Test]:
        """The characters that only good rows have, if they are few and recur."""
        for entry, codes in zip(entries[:2].tolist(), values, strict=False):
            rows = good & ~np.isin(codes, codes[bad])
            members = tuple(np.unique(codes[rows]).astype(np.int64).tolist())
            if 0 < len(members) <= min(LARGEST_SET, rows.sum() // 2):
                cost = self._bank.cost(entry) + FITTED_COST + len(members) - 1
                yield Test(rows, cost, False, partial(self._among, entry, members))

    def _below(self, entry: int, low: float, high: float) -> Term | None:
        """True up to `low`, and false from `high`."""
        value = _roundest(low, high, self._type == INT)
        number = self._write.number(value) if self._write.has("<", "<=") else None
        return number and self._write.call("<" if value > low else "<=", self._bank.term(entry), number)

    def _divisible(self, entry: int, divisor: int) -> Term | None:
        write = self._write
        number = write.number(divisor) if write.has("mod", "zero?") else None
        return number and write.call("zero?", write.call("mod", self._bank.term(entry), number))

    def _among(self, entry: int, members: tuple[int, ...]) -> Term | None:
        write, feature = self._write, self._bank.term(entry)
        if len(members) == 1:
            literal = write.literal(self._type, members[0], 2) if write.has("=") else None
            return literal and write.call("=", feature, literal)
        literal = write.literal(STRING, members, 2) if write.has("contains?") else None
        return literal and write.call("contains?", feature, literal._replace(cost=2 + len(members)))


def _roundest(low: float, high: float, is_whole: bool) -> float:
    """From `low` to `high`: of the roundest, one above `low` if there is one, and the nearest the middle."""
    top, middle = math.ceil(math.log10(max(abs(low), abs(high)) + 1)), (low + high) / 2
    for step in (10.0**exponent / half for exponent in range(top, top - DIGITS, -1) for half in (1, 2)):
        near = (float(f"{rounded(middle / step) * step:.{DIGITS}g}") for rounded in (math.floor, math.ceil))
        if fitting := [each for each in near if low <= each <= high and (each == int(each) or not is_whole)]:
            best = min(fitting, key=lambda each: (each <= low, abs(each - middle)))
            return int(best) if is_whole else best
    return int(high) if is_whole else float(high)
