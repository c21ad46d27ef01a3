"""Numbers that a law is likely to hold: small fractions, times a power of pi, perhaps under a square root."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from itertools import product
from typing import NamedTuple

from stlisp.search.grammar.expressions import expressions
from stlisp.syntax.datum import Datum, Literal

SAME = 4e-15  # the share by which two ways of computing one number may differ
REACH = 0.08  # the share by which a constant may move to 1; it halves with each bit of complexity
WHOLES = (*range(1, 13), 16, 32)
MOST_BITS = 14
MOST_WRITTEN_DIGITS = 5

# Code lengths. Most constants are measured. Of the others, whole numbers and halves are the commonest.
FITTED_BITS, DIGIT_BITS = 2.0, math.log2(10)  # for a number's size, and then for each of its digits
ONE_BITS, WHOLE_BITS, FRACTION_BITS, PI_BITS, POWER_BITS, ROOT_BITS = 4.0, 5.5, 3.0, 1.0, 3.0, 6.0
EXPONENT_BITS = 3.0  # of a whole number or a half


class Notable(NamedTuple):
    """Stands for `numerator / denominator * pi ** power`, or its square root."""

    value: float
    bits: float  # its complexity
    numerator: int
    denominator: int
    power: int
    is_root: bool

    @property
    def is_rational(self) -> bool:
        return not self.power and not self.is_root

    @property
    def reach(self) -> float:
        return float(REACH * 2**-self.bits)

    @property
    def code_length(self) -> float:
        if self.value == 1:
            return ONE_BITS
        bits = WHOLE_BITS + 1.5 * math.log2(self.numerator * self.denominator) + ROOT_BITS * self.is_root
        bits += FRACTION_BITS * (self.denominator not in (1, 2, 4))
        return bits + PI_BITS * bool(self.power) + POWER_BITS * abs(self.power)


@cache
def _table() -> list[Notable]:
    found: dict[float, Notable] = {}
    for is_root, power, top, bottom in product((False, True), (0, 1, -1, 2, -2, 3, -3), WHOLES, WHOLES):
        value = (top / bottom * math.pi**power) ** (0.5 if is_root else 1)
        bits = math.log2(top * bottom) + (abs(power) + 2 if power else 0) + 3 * is_root
        if math.gcd(top, bottom) == 1 and bits <= MOST_BITS:
            found.setdefault(round(value, 12), Notable(value, bits, top, bottom, power, is_root))
    return sorted(found.values())


def _around(value: float, share: float) -> list[Notable]:
    table = _table()
    return table[
        bisect_left(table, (abs(value) * (1 - share),)) : bisect_left(table, (abs(value) * (1 + share),))
    ]


def notable(value: float) -> Notable | None:
    """Returns the notable number that the value's magnitude equals but for rounding, if any."""
    return next(iter(_around(value, SAME)), None)


def nearby(value: float) -> Iterator[Notable]:
    """Yields the notable numbers that the value's magnitude may be taken for, simplest first."""
    near = (each for each in _around(value, REACH) if abs(abs(value) / each.value - 1) <= each.reach)
    return iter(sorted(near, key=lambda each: each.bits))


def _digits(value: float) -> int:
    """Counts significant digits: 0.025 has 2, and 300.0 has 1."""
    return len(Decimal(str(value)).normalize().as_tuple().digits)


def written_bits(value: float, is_exponent: bool = False) -> float:
    """Returns the bits of a number that is spelt out: by its digits, or as a notable one."""
    if is_exponent and (2 * value).is_integer():
        return EXPONENT_BITS + math.log2(max(abs(value) / 2, 1))
    known = notable(value) if value else notable(1.0)
    return min(WHOLE_BITS + DIGIT_BITS * _digits(value), known.code_length if known else math.inf)


def floats_in(body: Datum) -> list[float]:
    numbers = (part.value for _, part in expressions(body) if isinstance(part, Literal))
    return [number for number in numbers if isinstance(number, float)]


def rough_constants(body: Datum) -> int:
    """Counts the body's floats that have more digits than a person would write."""
    return sum(_digits(number) > MOST_WRITTEN_DIGITS for number in floats_in(body))
