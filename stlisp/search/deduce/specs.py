"""What an expression must give on each row: a value, one of several, a number in an interval, or a residue.

A row of any spec may be `ANYTHING`. The solver leaves such rows out before a rule sees the spec.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LARGEST_INT
from stlisp.machine.values import float_word
from stlisp.search.deduce.information import choice_bits, code_length, evidence
from stlisp.search.enumerate.bank import Bank, Flags
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.values import Column, Frozen, Items, as_lists, as_numbers, is_error, text_of
from stlisp.search.grammar.literals import roundest
from stlisp.types.terms import FLOAT, INT, Type

Series: TypeAlias = NDArray[Any]  # ints or floats, whose last axis is by row

ANYTHING = None
EVERY_ROW = slice(None)
MOST_CHOICES = 4


@dataclass(frozen=True)
class Spec(ABC):
    type: Type
    values: Column  # what each row asks for, in the subclass's own terms

    def __len__(self) -> int:
        return len(self.values)

    def select(self, rows: Iterable[int]) -> Self:
        return replace(self, values=tuple([self.values[row] for row in rows]))

    @cached_property
    def constrained_rows(self) -> list[int]:
        return [row for row, value in enumerate(self.values) if value is not ANYTHING]

    @cached_property
    def evidence(self) -> float:
        return evidence(self.values)

    def surprises(self, rows: Sequence[int]) -> Series:
        """Says in bits how surprising it is to be right on each of these rows."""
        counts = Counter(self.values)
        alike = np.array([counts[self.values[row]] for row in rows])
        content = np.array([self.select([row]).evidence for row in rows])
        return np.asarray(content / alike + np.log2(len(self) / alike))

    @cached_property
    def bits(self) -> float:
        """Returns the length of a description of the spec. Where one constant meets it, that of one row."""
        if len(rows := self.constrained_rows) < len(self):
            return self.select(rows).bits if rows else 0.0
        return (self if self.constant is None else self.select([0]))._bits()

    @property
    @abstractmethod
    def constant(self) -> Frozen | None:
        """Returns the simplest value that meets the spec on every row, if one does."""

    @abstractmethod
    def _bits(self) -> float: ...

    @abstractmethod
    def met_on_sample(self, bank: Bank, entries: Numbers) -> Flags:
        """Says on which rows of the bank's sample each entry meets the spec."""

    @abstractmethod
    def met_by(self, bank: Bank, entry: int) -> Flags:
        """Says on which rows the entry meets the spec."""


class Exact(Spec):
    @cached_property
    def lists(self) -> list[Items]:
        return as_lists(self.values)

    @cached_property
    def texts(self) -> list[str]:
        return list(map(text_of, self.values))

    @cached_property
    def bounds(self) -> tuple[Series, Series]:
        """Returns the least and the greatest number for each row, which here are the same."""
        words = np.array(self.values, np.int64)
        return (words.view(np.float64) if self.type == FLOAT else words,) * 2

    @cached_property
    def raises(self) -> bool:
        return any(map(is_error, self.values))

    @cached_property
    def constant(self) -> Frozen | None:
        return self.values[0] if len(set(self.values)) == 1 else None

    def holds(self, numbers: Series, tolerance: float) -> Flags:
        low, high = widened(self, tolerance)
        return np.asarray((numbers >= low) & (numbers <= high))

    def _bits(self) -> float:
        """A few texts or structures that keep recurring are written once each."""
        counts = Counter(value for value in self.values if not is_error(value))
        if 3 * len(counts) <= len(self) and tuple in map(type, counts):
            return choice_bits(counts.values()) + code_length(self.type, tuple(counts))
        return code_length(self.type, tuple(counts.elements()))

    def met_on_sample(self, bank: Bank, entries: Numbers) -> Flags:
        return bank.sample_agreement(entries, self.type, self.values)

    def met_by(self, bank: Bank, entry: int) -> Flags:
        return bank.agreement(entry, self.type, self.values)


class OneOf(Spec):
    """Each row has a tuple of choices, the likeliest first."""

    @cached_property
    def _columns(self) -> list[Exact]:
        ranks = range(max(map(len, self.values)))
        return [Exact(self.type, tuple([row[rank % len(row)] for row in self.values])) for rank in ranks]

    @property
    def _freedom(self) -> float:
        return sum(math.log2(len(choices)) for choices in self.values)

    @cached_property
    def evidence(self) -> float:
        return max(0.0, self._columns[0].evidence - self._freedom)

    @cached_property
    def constant(self) -> Frozen | None:
        return next((each for each in self.values[0] if all(each in row for row in self.values)), None)

    def _bits(self) -> float:
        return self._columns[0].bits

    def met_on_sample(self, bank: Bank, entries: Numbers) -> Flags:
        return np.asarray(np.any([each.met_on_sample(bank, entries) for each in self._columns], axis=0))

    def met_by(self, bank: Bank, entry: int) -> Flags:
        return np.asarray(np.any([each.met_by(bank, entry) for each in self._columns], axis=0))


class Interval(Spec):
    """Each row has the least and the greatest number that it allows. Either may be infinite."""

    @cached_property
    def bounds(self) -> tuple[Series, Series]:
        low, high = np.array(self.values, np.float64).T
        return low, high

    @cached_property
    def _parts(self) -> tuple[Exact, Exact]:
        """Gives the rows that allow one number, and the other bounded ones in units of their own width."""
        low, high = self.bounds
        is_wide = (low < high) & np.isfinite(high - low)
        places = low[is_wide] / (high - low + (self.type == INT))[is_wide]
        return exactly(self.type, low[low == high]), Exact(INT, tuple(map(int, places.tolist())))

    @cached_property
    def evidence(self) -> float:
        return sum(part.evidence for part in self._parts)

    @cached_property
    def constant(self) -> Frozen | None:
        low, high = float(self.bounds[0].max()), float(self.bounds[1].min())
        if not low <= high or not math.isfinite(high - low):
            return None
        return roundest(low, high, is_whole=True) if self.type == INT else float_word(roundest(low, high))

    def holds(self, numbers: Series, tolerance: float, rows: Sequence[int] | slice = EVERY_ROW) -> Flags:
        low, high = widened(self, tolerance)
        return np.asarray((numbers >= low[rows]) & (numbers <= high[rows]))

    def _bits(self) -> float:
        return sum(part.bits for part in self._parts)

    def met_on_sample(self, bank: Bank, entries: Numbers) -> Flags:
        return self.holds(as_numbers(bank.words(entries), self.type), bank.grammar.tolerance, bank.sample)

    def met_by(self, bank: Bank, entry: int) -> Flags:
        return self.holds(as_numbers(bank.results(entry), self.type), bank.grammar.tolerance)


@dataclass(frozen=True)
class Residue(Interval):
    """Each row has an interval for the remainder of an `Int` after division by `modulus`."""

    modulus: int

    def holds(self, numbers: Series, tolerance: float, rows: Sequence[int] | slice = EVERY_ROW) -> Flags:
        return super().holds(numbers % self.modulus, tolerance, rows)


Numeric: TypeAlias = Exact | Interval


def widened(spec: Numeric, tolerance: float) -> tuple[Series, Series]:
    """Returns the bounds, with the problem's tolerance around each float that is asked for exactly."""
    low, high = spec.bounds
    if spec.type != FLOAT:
        return low, high
    slack = np.where(low == high, tolerance * np.where(low, np.abs(low), 1), 0)
    return low - slack, high + slack


def one_of(type_: Type, choices: Iterable[Sequence[Frozen]]) -> Spec:
    """A row without choices allows anything."""
    rows = [tuple(dict.fromkeys(row))[:MOST_CHOICES] or ANYTHING for row in choices]
    if all(row is ANYTHING or len(row) == 1 for row in rows):
        return Exact(type_, tuple([row and row[0] for row in rows]))
    return OneOf(type_, tuple(rows))


def exactly(type_: Type, numbers: Series) -> Exact:
    words = numbers.astype(np.int64 if type_ == INT else np.float64).view(np.int64)
    return Exact(type_, tuple(words.tolist()))


def between(type_: Type, low: Series, high: Series) -> Exact | Interval | None:
    """Returns None if on some row no `Int` or finite `Float` lies within the bounds."""
    if type_ == INT and low.dtype.kind == "f":
        low, high = np.ceil(low), np.floor(high)
    largest = LARGEST_INT if type_ == INT else np.inf
    if not ((low <= high) & (low < largest) & (high > -largest)).all():
        return None
    if (low == high).all():
        return exactly(type_, low)
    return Interval(type_, tuple(zip(low.tolist(), high.tolist(), strict=True)))
