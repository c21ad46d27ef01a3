"""Tests that compare a cheap number, character or text with a constant, which is fitted to the rows."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.words import FREE, NAN
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank, Flags
from stlisp.search.enumerate.context import Term, most_gainful
from stlisp.search.enumerate.layout import Numbers, Words
from stlisp.search.enumerate.values import TOKEN, from_text, is_error, text_of
from stlisp.search.grammar.literals import roundest
from stlisp.types.terms import CHAR, FLOAT, INT, STRING, Type

FEATURES = 12  # of each type
DEAREST_FEATURE = 7
FITTED_COST = 5  # a comparison and a constant, before the constant's digits are known
TEXT_TEST_COST = 7
DIVISION_COST = 4
LARGEST_SET = 12
LARGEST_FEATURE = 2.0**53
FEATURES_CUT = 3
SMALL_DIVISORS = range(3, 13)
MOST_DIVIDENDS = 24
DEAREST_TEXT, TEXTS, TOKENS = 4, 3, 16

_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {  # of equals, the earlier wins
    "=": operator.eq,
    "starts-with?": str.startswith,
    "ends-with?": str.endswith,
    "includes?": operator.contains,
}


class Test(NamedTuple):
    """It is true on `rows`, or if `is_negated` false on them. `make` may find its constant forbidden."""

    rows: Flags
    cost: int
    is_negated: bool
    make: Callable[[], Term | None]


def as_numbers(words: Words, term: Type) -> NDArray[np.float64]:
    """With NaN for an error."""
    numbers = words.view(np.float64) if term == FLOAT else words.astype(np.float64)
    return np.where((words > FREE) & (words < NAN), np.nan, numbers)


def numbers_of(bank: Bank, entries: Numbers, term: Type) -> NDArray[np.float64]:
    """On the rows of a whole bank, in their order."""
    return as_numbers(bank.words(entries)[:, np.argsort(bank.sample)], term)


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
        kinds = [self._sets if self._type == CHAR else self._thresholds]
        kinds += [self._constants, self._multiples] if self._type == INT else []
        usable = self._entries[is_usable], self._values[is_usable]
        return [test for kind in kinds for test in kind(*usable, good, bad) if test.rows.sum() > 1]

    def every_test(self) -> Iterator[Test]:
        """Of the very cheapest entries, for a caller that does not know which rows a test should pick."""
        is_usable = (np.abs(self._values) < LARGEST_FEATURE).all(axis=1)
        for entry, values in zip(
            self._entries[is_usable][:FEATURES_CUT].tolist(), self._values[is_usable], strict=False
        ):
            cost, (points, counts) = (
                self._bank.cost(entry) + FITTED_COST,
                np.unique(values, return_counts=True),
            )
            for low, high in pairwise(points.tolist() if self._type != CHAR else ()):
                yield Test(values <= low, cost, False, partial(self._below, entry, low, high))
            for point in points[counts > 1].tolist() if self._type != FLOAT else ():
                yield Test(values == point, cost, False, partial(self._among, entry, (int(point),)))
            for divisor in SMALL_DIVISORS if self._type == INT else ():
                yield Test(
                    values % divisor == 0,
                    cost + DIVISION_COST,
                    False,
                    partial(self._divisible, entry, divisor),
                )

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

    def _constants(
        self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        """The good rows all have one value."""
        for entry, own in zip(entries.tolist(), values, strict=True):
            if len(points := np.unique(own[good])) == 1 and points[0] not in own[bad]:
                yield Test(
                    good,
                    self._bank.cost(entry) + FITTED_COST,
                    False,
                    partial(self._among, entry, (int(points[0]),)),
                )
                return

    def _multiples(
        self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags
    ) -> Iterator[Test]:
        """By the divisor that takes most of the good rows: all of them, or with the cheapest entry, some."""
        for rank, (entry, own) in enumerate(zip(entries.tolist(), values.astype(np.int64), strict=True)):
            some = own[good][: 0 if rank else MOST_DIVIDENDS]
            divisors = np.unique([np.gcd.reduce(own[good]), *np.gcd.outer(some, some).ravel()])[::-1]
            divisors = divisors[divisors > 2]
            picked = own % divisors[:, None] == 0
            counts = picked[:, good].sum(axis=1) * ~picked[:, bad].any(axis=1)
            if counts.any():
                best, cost = counts.argmax(), self._bank.cost(entry) + FITTED_COST + DIVISION_COST
                yield Test(
                    picked[best] & good, cost, False, partial(self._divisible, entry, int(divisors[best]))
                )

    def _sets(self, entries: Numbers, values: NDArray[np.float64], good: Flags, bad: Flags) -> Iterator[Test]:
        """The characters that only good rows have, if they are few and recur."""
        for entry, codes in zip(entries[:2].tolist(), values, strict=False):
            rows = good & ~np.isin(codes, codes[bad])
            members = tuple(np.unique(codes[rows]).astype(np.int64).tolist())
            if 0 < len(members) <= min(LARGEST_SET, rows.sum() // 2):
                cost = self._bank.cost(entry) + FITTED_COST + len(members)
                yield Test(rows, cost, False, partial(self._among, entry, members))

    def _below(self, entry: int, low: float, high: float) -> Term | None:
        """True up to `low`, and false from `high`."""
        value = roundest(low, high, self._type == INT)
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


class TextFeatures:
    """The cheapest texts of a bank that has every row, against the words and signs that recur in them."""

    def __init__(self, write: Writer, bank: Bank) -> None:
        self._write, self._bank = write, bank
        entries = bank.variable(bank.entries(STRING, 0, DEAREST_TEXT + 1))[:TEXTS].tolist()
        self._tests = [test for entry in entries for test in self._tests_of(entry)]
        self._rows = np.array([test.rows for test in self._tests], np.bool_).reshape(-1, len(bank.sample))

    def every_test(self) -> Iterator[Test]:
        return iter(self._tests)

    def tests(self, good: Flags, bad: Flags) -> list[Test]:
        """The one that picks most good rows, and no bad one."""
        counts = self._rows[:, good].sum(axis=1) * ~self._rows[:, bad].any(axis=1)
        best = [self._tests[place] for place in most_gainful(counts - 1, 1)]
        return [test._replace(rows=test.rows & good) for test in best]

    def _tests_of(self, entry: int) -> Iterator[Test]:
        if any(map(is_error, column := self._bank.column(entry))):
            return
        texts, cost = list(map(text_of, column)), self._bank.cost(entry) + TEXT_TEST_COST
        tokens = Counter(token for text in texts for token in dict.fromkeys(TOKEN.findall(text)))
        for name in filter(self._write.has, _TEXT_TESTS):
            for token in (token for token, count in tokens.most_common(TOKENS) if count > 1):
                rows = np.array([_TEXT_TESTS[name](text, token) for text in texts])
                if 1 < rows.sum() < len(rows):
                    yield Test(rows, cost, False, partial(self._against, name, entry, token))

    def _against(self, name: str, entry: int, token: str) -> Term | None:
        literal = self._write.literal(STRING, from_text(token), 2)
        test = literal and self._write.call(name, literal, self._bank.term(entry))
        return test and test._replace(cost=self._bank.cost(entry) + TEXT_TEST_COST)
