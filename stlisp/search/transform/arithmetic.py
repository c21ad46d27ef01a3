"""Inverts the scalings, shifts, roundings and divisions that take a number to a target."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from stlisp.search.grammar.literals import roundest
from stlisp.search.grammar.prior.derivation import BITS_PER_DIGIT, spelling
from stlisp.search.transform.meanings import MEANINGS, ROUNDINGS
from stlisp.search.transform.numerals import Target
from stlisp.search.transform.operations import Name
from stlisp.search.transform.pool import Node, Pool, Rows
from stlisp.types.terms import FLOAT, INT

LARGEST = 1e15
MOST_DIGITS, DECIMALS, SLOPE_ROWS = 5, 9, 8  # of a constant that is fitted; to which differences agree

_MULTIPLE = "(round-multiple $ $ ?)"
_STEPS = sorted(
    {float(f"{lead}e{power}") for lead in (1, 2, 2.5, 5) for power in range(-4, 10)} | {15, 30, 60}
)
_UNITS = 7, 10, 12, 16, 24, 60, 100, 1000, 1024, 1440, 3600, 86_400  # how many of one make another

Intervals = Sequence[tuple[float, float]]


def as_float(pool: Pool, number: Node) -> Node:
    return number if number.type == FLOAT else pool.make("(int->float ?)", FLOAT, number)


def as_int(pool: Pool, number: Node) -> Node:
    return number if number.type == INT else pool.make("(round ?)", INT, number)


def to_decimals(pool: Pool, number: Node, decimals: int, mode: str = "Half-Up") -> Node:
    return pool.make("(round-decimal $ $ ?)", number.type, Name(mode), decimals, number)


def combined(pool: Pool, name: str, first: Node, second: Node) -> Node:
    if first.type == second.type == INT and name != "/":
        return pool.make(f"({name} ? ?)", INT, first, second)
    return pool.make(f"({name} ? ?)", FLOAT, as_float(pool, first), as_float(pool, second))


def plain(number: float) -> float:
    """Makes a whole number an `int`, which is written with no point."""
    return int(number) if number % 1 == 0 else number


def _simplest(intervals: Intervals) -> float | None:
    """Returns the roundest number in all the intervals, unless it is too long to have been meant."""
    low, high = max(map(min, intervals), default=1), min(map(max, intervals), default=0)
    if not -LARGEST < low <= high < LARGEST:
        return None
    number = plain(roundest(low, high))
    return number if spelling(number)[1] <= MOST_DIGITS * BITS_PER_DIGIT else None


class Inverter:
    """Guesses at formulas from one number to a target. The caller checks them."""

    def __init__(self, pool: Pool, number: Node, rows: Rows, target: Target) -> None:
        self._pool, self._number, self._rows, self._target = pool, number, rows, target
        self._pairs: list[tuple[float, float]] = list(zip(number.on(rows), target.values, strict=True))

    def fits(self, is_thorough: bool) -> Iterator[Node]:
        number, pairs, target = self._number, self._pairs, self._target
        yield number
        if all(x == y for x, y in pairs):
            return
        yield from self.scaled()
        if target.is_met_by([abs(x) for x, _ in pairs]):
            yield self._pool.make("(abs ?)", number.type, number)
        varies = len(set(pairs)) > 1
        if shifted := self.shifted():
            yield from shifted
        elif is_thorough or target.tolerance < 0.5:
            yield from self._affine()
        if is_thorough:
            yield from self._rounded(varies)
        if is_thorough and varies and all(x % 1 == y % 1 == 0 and 0 <= y <= x for x, y in pairs):
            yield from self._divided()

    def shifted(self) -> list[Node]:
        offset, *others = {round(y - x, DECIMALS) for x, y in self._pairs}
        return [] if others else [self._plus(self._number, plain(offset))]

    def scaled(self) -> Iterator[Node]:
        margin = self._target.margin
        return self._times([((y - margin(y)) / x, (y + margin(y)) / x) for x, y in self._pairs if x])

    def _with(self, template: str, constant: float, number: Node) -> Node:
        if isinstance(constant, float) or "/" in template:
            number = as_float(self._pool, number)
        return self._pool.make(template, number.type, constant, number)

    def _plus(self, number: Node, constant: float) -> Node:
        if abs(constant) == 1:
            return self._pool.make("(inc ?)" if constant > 0 else "(dec ?)", number.type, number)
        return (
            self._with("(+ ? $)" if constant > 0 else "(- ? $)", abs(constant), number)
            if constant
            else number
        )

    def _times(self, ratios: Intervals) -> Iterator[Node]:
        """Gives the number times the roundest factor, and divided by the roundest divisor."""
        number, factor = self._number, _simplest(ratios)
        if factor in (1, -1):
            yield number if factor == 1 else self._pool.make("(- ?)", number.type, number)
        elif factor and (abs(factor) > 1 or spelling(factor)[1] > BITS_PER_DIGIT):
            yield self._with("(* $ ?)", factor, number)
        divisor = _simplest([(1 / low, 1 / high) for low, high in ratios if low * high > 0])
        if divisor and abs(divisor) > 1:
            yield self._with("(/ ? $)", divisor, number)

    def _affine(self) -> Iterator[Node]:
        wanted = self._target.values
        margin = max(map(self._target.margin, wanted))
        apart = ((x - u, y - v) for (x, y), (u, v) in combinations(self._pairs[:SLOPE_ROWS], 2) if x != u)
        for scaled in self._times(
            [((rise - 2 * margin) / run, (rise + 2 * margin) / run) for run, rise in apart]
        ):
            rests = (y - x for x, y in zip(scaled.on(self._rows), wanted, strict=True))
            offset = _simplest([(rest - margin, rest + margin) for rest in rests])
            if offset and (scaled is not self._number or abs(offset) > 2 * margin):  # or else it only rounds
                yield self._plus(scaled, offset)

    def _rounded(self, varies: bool) -> Iterator[Node]:
        """Fits a multiple of a step, with an offset that may make it the other end of a range."""
        pairs, first = self._pairs, self._pairs[0][1]
        farthest, largest = max(abs(x - y) for x, y in pairs), max(abs(x) for x, _ in pairs)
        common = math.gcd(*(round(y) for _, y in pairs)) if varies else 0
        for step in (
            plain(step) for step in sorted({*_STEPS, common}) if farthest / 2 <= step <= 4 * largest and step
        ):
            if any(round(math.remainder(y - first, step), DECIMALS) for _, y in pairs):
                continue
            for mode in ROUNDINGS:
                offset, *others = {
                    round(y - MEANINGS[_MULTIPLE](mode, step, float(x)), DECIMALS) for x, y in pairs
                }
                if not others and (abs(offset) in (0, 1, step - 1, step) or (varies and abs(offset) < step)):
                    yield self._plus(self._multiple(mode, step), plain(offset))

    def _multiple(self, mode: str, step: float) -> Node:
        if (decimals := -math.log10(step)) == round(decimals):
            return to_decimals(self._pool, self._number, round(decimals), mode)
        number = as_float(self._pool, self._number) if isinstance(step, float) else self._number
        return self._pool.make(_MULTIPLE, number.type, Name(mode), step, number)

    def _divided(self) -> Iterator[Node]:
        """Fits one part of a mixed unit: a quotient, a remainder, or the remainder of a quotient."""
        make, whole = self._pool.make, as_int(self._pool, self._number)
        pairs = [(int(x), int(y)) for x, y in self._pairs]
        low, high = max(x // (y + 1) + 1 for x, y in pairs), min([x // y for x, y in pairs if y], default=0)
        if 1 < low <= high:
            divisors = [each for each in _UNITS if low <= each <= high] or [int(roundest(low, high, True))]
            yield from (make("(div ? $)", INT, each, whole) for each in divisors)
        for unit in (1, *_UNITS):
            common = math.gcd(*(x // unit - y for x, y in pairs))
            for modulus in dict.fromkeys((*_UNITS, common) if unit == 1 else _UNITS):
                if common and modulus > max(self._target.values) and not common % modulus:
                    quotient = make("(div ? $)", INT, unit, whole) if unit > 1 else whole
                    yield make("(mod ? $)", INT, modulus, quotient)
