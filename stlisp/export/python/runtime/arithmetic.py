"""Holds arithmetic that gives NaN or an infinity where Python's raises an error, and decimal rounding."""

import math
from collections.abc import Callable, Iterable
from decimal import Context, Decimal

from stlisp.export.python.runtime.errors import Failure
from stlisp.export.python.runtime.text import (
    show_float,
)
from stlisp.export.python.runtime.types import Number


def add_up(xs: Iterable[float]) -> float:
    """Adds from the left, which `sum` does not do in every version of Python."""
    total = 0.0
    for x in xs:
        total += x
    return total


def smaller(a: Number, b: Number) -> Number:
    """Gives NaN if either number is NaN."""
    return b if math.isnan(b) else min(a, b)


def larger(a: Number, b: Number) -> Number:
    """Gives NaN if either number is NaN."""
    return b if math.isnan(b) else max(a, b)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


def exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


def log(x: float, logarithm: Callable[[float], float] = math.log) -> float:
    if x == 0:
        return -math.inf
    return logarithm(x) if x > 0 else math.nan


def sin(x: float) -> float:
    return math.nan if math.isinf(x) else math.sin(x)


def cos(x: float) -> float:
    return math.nan if math.isinf(x) else math.cos(x)


def tan(x: float) -> float:
    return math.nan if math.isinf(x) else math.tan(x)


def asin(x: float) -> float:
    return math.asin(x) if abs(x) <= 1 else math.nan


def acos(x: float) -> float:
    return math.acos(x) if abs(x) <= 1 else math.nan


def sinh(x: float) -> float:
    try:
        return math.sinh(x)
    except OverflowError:
        return math.copysign(math.inf, x)


def cosh(x: float) -> float:
    try:
        return math.cosh(x)
    except OverflowError:
        return math.inf


def power(base: float, exponent: float) -> float:
    """Gives NaN or an infinity where `math.pow` raises an error."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def hypot(x: float, y: float) -> float:
    """Rounds as the C library does, which `math.hypot` does not."""
    try:
        return abs(complex(x, y))
    except OverflowError:
        return math.inf


def shift_left(n: int, places: int) -> int:
    return n << places if places >= 0 else n >> -places


def round_multiple(mode: str, size: Number | Decimal, x: Number) -> Number:
    """Rounds the decimal that a number is written as, so 2.675 is a tie."""
    if not math.isfinite(x):
        return x
    names = {"Downward": "Floor", "Upward": "Ceiling", "Toward-Zero": "Down", "Away-From-Zero": "Up"}
    exact = Context(1000, "ROUND_" + names.get(mode, mode).upper().replace("-", "_"))
    count = exact.to_integral_value(exact.divide(Decimal(str(x)), Decimal(str(size))))
    return type(x)(exact.multiply(count, Decimal(str(size)))) + 0


def round_decimal(mode: str, decimals: int, x: Number) -> Number:
    return round_multiple(mode, Decimal(f"1e{-max(-400, min(decimals, 400))}"), x)


def valid_step(size: Number) -> Number:
    if not 0 < size < math.inf:
        written = show_float(size) if isinstance(size, float) else size
        raise Failure(f"the step of round-multiple must be positive and finite, not {written}")
    return size
