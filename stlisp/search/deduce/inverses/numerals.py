"""The inverses of rounding, and of the conversions between ints, floats, characters and text."""

import re
from contextlib import suppress

import numpy as np

from stlisp.limits import LARGEST_INT
from stlisp.machine.values import float_word
from stlisp.search.deduce.inverses.affine import SMALL
from stlisp.search.deduce.rules import Proposals, inverse
from stlisp.search.deduce.specs import Exact, Interval, Numeric, Series, between
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import CHAR, FLOAT, INT, STRING

MOST_DECIMALS = 6
LEEWAY = 1e-9  # the share of an interval by which floating point may miss its edge

_INT = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})\.([0-9]{1,9})")


def _around(numbers: Series, decimals: int) -> Numeric | None:
    half = (1 + LEEWAY) * 10.0**-decimals / 2
    return between(FLOAT, numbers - half, numbers + half)


@inverse("show", STRING)
def shown(spec: Exact) -> Proposals:
    if all(_INT.fullmatch(text) and abs(int(text)) < LARGEST_INT for text in spec.texts):
        yield (Exact(INT, tuple(map(int, spec.texts))),)
    with suppress(ValueError):
        if all(literal_text(float(text)) == text for text in spec.texts):
            yield (Exact(FLOAT, tuple(float_word(float(text)) for text in spec.texts)),)


@inverse("format-float", STRING)
def formatted(spec: Exact) -> Proposals:
    counts = {len(match[1]) if (match := _DECIMAL.fullmatch(text)) else 0 for text in spec.texts}
    if len(counts) == 1 and (decimals := min(counts)):
        yield decimals, _around(np.array(list(map(float, spec.texts))), decimals)


@inverse("round-to", FLOAT)
def to_decimals(spec: Exact) -> Proposals:
    numbers = spec.bounds[0]
    if decimals := next((d for d in range(1, MOST_DECIMALS + 1) if (numbers.round(d) == numbers).all()), 0):
        yield decimals, _around(numbers, decimals)


def _unrounded(spec: Numeric, below: float, above: float) -> Proposals:
    low, high = spec.bounds
    least, most = low - below, high + above
    least = np.nextafter(least, np.inf) if below == 1 else least  # the next whole number is outside
    yield (between(FLOAT, least, np.nextafter(most, -np.inf) if above == 1 else most),)


@inverse("round", INT, Exact, Interval)
def nearest(spec: Numeric) -> Proposals:
    return _unrounded(spec, 0.5, 0.5)


@inverse("floor", INT, Exact, Interval)
def floor(spec: Numeric) -> Proposals:
    return _unrounded(spec, 0, 1)


@inverse("ceiling", INT, Exact, Interval)
def ceiling(spec: Numeric) -> Proposals:
    return _unrounded(spec, 1, 0)


@inverse("int->float", FLOAT, Exact, Interval)
def whole(spec: Numeric) -> Proposals:
    if np.abs(np.nan_to_num(spec.bounds, posinf=0, neginf=0)).max() < SMALL:
        yield (between(INT, *spec.bounds),)


@inverse("int->char", CHAR)
def code(spec: Exact) -> Proposals:
    yield (Exact(INT, spec.values),)
