"""The inverses of arithmetic. One operand is an entry of the bank, or a constant that the rows suggest."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from stlisp.limits import LARGEST_INT
from stlisp.search.deduce.goal import Goal, most_gainful
from stlisp.search.deduce.inverses.affine import (
    FITS_WRITTEN,
    PARTNERS,
    SMALL,
    SPARE_ROWS,
    aligned,
    observations,
)
from stlisp.search.deduce.rules import Proposals, inverse, inverse_in_bank
from stlisp.search.deduce.specs import (
    Exact,
    Interval,
    Numeric,
    Residue,
    Series,
    Spec,
    between,
    exactly,
)
from stlisp.search.deduce.terms import Term
from stlisp.search.grammar.literals import rounded
from stlisp.types.terms import FLOAT, INT

NUMBERS = INT, FLOAT

MEETINGS_TRIED, PEELED = 3, 2
PEELING_BITS = 3  # that an operand must save for each unit of its cost
NUDGE, LEAST_RESPONSE = 1e-4, 1e-7  # as shares of the result, and of the operand that must then move

# The numbers that people count in: small ones, and products of 2, 3 and 5, such as 1024 and 3600.
UNITS = np.union1d(range(2, 32), [2**a * 3**b * 5**c for a, b, c in np.ndindex(21, 4, 7)][1:])
HIGHLY_COMPOSITE = 2, 4, 6, 12, 24, 36, 48, 60, 120, 180, 240, 360


def _operands(
    goal: Goal[Numeric], other: Callable[[Series, Series], Series]
) -> Iterator[tuple[Term, Term | Spec]]:
    """Pairs an entry with what is left for the other operand, which is `other(result, entry)`.

    The entries are those for which the bank has the rest, and those that leave much less to explain.
    """
    bank, spec, (entries, _) = goal.bank, goal.spec, goal.numbers
    low, high = spec.bounds
    known = bank.words(entries).view(low.dtype) if isinstance(spec, Exact) else goal.numbers[1]
    wanted = (low if isinstance(spec, Exact) else (low + high) / 2)[bank.sample]
    rests = other(wanted, known)
    is_usable = np.abs(rests) < (LARGEST_INT if spec.type == INT else np.inf)
    if spec.type == FLOAT:  # a zero or a far larger number leaves nothing of the result in the rest
        response = np.abs(other(wanted + NUDGE * np.abs(wanted).max(), known) - rests)
        is_usable &= response > LEAST_RESPONSE * np.abs(rests)
    entries, rests = entries[is_usable.all(axis=1)], rests[is_usable.all(axis=1)]

    def rest_beside(entry: int) -> Spec | None:
        own = bank.results(entry).view(low.dtype) if isinstance(spec, Exact) else goal.numbers_of(entry)
        ends = other(low, own), other(high, own)
        is_sound = np.isfinite(goal.numbers_of(entry)).all()
        return between(spec.type, np.minimum(*ends), np.maximum(*ends)) if is_sound else None

    meetings = MEETINGS_TRIED if isinstance(spec, Exact) else 0  # only exact values have a hash
    for entry in bank.meeting(entries, spec.type, rests.view(np.int64), meetings):
        if (rest := rest_beside(entry)) and (found := goal.look_up(rest)):
            yield goal.term(entry), found
    costs = bank.costs(entries)
    for place in most_gainful((_bits_saved(spec, wanted, rests) - PEELING_BITS * costs) / costs, PEELED):
        if rest := rest_beside(entries[place]):
            yield goal.term(entries[place]), rest


def _bits_saved(spec: Spec, wanted: Series, rests: Series) -> Series:
    """Ints save by being smaller, and floats by being more alike."""
    if spec.type == INT:
        return np.asarray(np.log2(1 + np.abs(wanted)).sum() - np.log2(1 + np.abs(rests)).sum(axis=1))
    before, after = (np.std(each, axis=-1) / np.abs(each).mean(axis=-1) for each in (wanted, rests))
    return np.asarray(np.nan_to_num(np.log2(before / after)) * len(wanted))


@inverse_in_bank("+", NUMBERS, Exact, Interval)
def addition(goal: Goal[Numeric]) -> Proposals:
    yield from ((rest, known) for known, rest in _operands(goal, np.subtract))


@inverse_in_bank("-", NUMBERS, Exact, Interval)
def subtraction(goal: Goal[Numeric]) -> Proposals:
    yield from ((rest, known) for known, rest in _operands(goal, np.add))
    yield from _operands(goal, lambda result, known: known - result)


@inverse_in_bank("*", INT)
def whole_product(goal: Goal[Exact]) -> Proposals:
    return _operands(goal, lambda y, x: np.where((x != 0) & (y % x == 0), y // x, LARGEST_INT))


@inverse_in_bank("*", FLOAT, Exact, Interval)
def product(goal: Goal[Numeric]) -> Proposals:
    yield from _operands(goal, np.divide)


@inverse_in_bank("/", FLOAT, Exact, Interval)
def ratio(goal: Goal[Numeric]) -> Proposals:
    yield from ((rest, known) for known, rest in _operands(goal, np.multiply))
    if (np.multiply(*goal.spec.bounds) > 0).all():
        yield from _operands(goal, lambda result, known: known / result)


@inverse("+", INT)
def offset(spec: Exact) -> Proposals:
    """Results that count from 1, or from their least, may count from 0 instead."""
    values = spec.bounds[0]
    for least in dict.fromkeys([1, int(values.min())]) if values.min() > 0 else ():
        yield exactly(INT, values - least), least


@inverse_in_bank("div", INT, Exact, Interval, Residue)
def quotient(goal: Goal[Numeric]) -> Proposals:
    spec = goal.spec
    low, high = (each.astype(np.float64) for each in spec.bounds)
    for divisor in islice(dict.fromkeys(_divisors(goal, low, high)), FITS_WRITTEN):
        least, most = divisor * low, divisor * high + divisor - 1
        if isinstance(spec, Residue):
            intervals = tuple(zip(least.tolist(), most.tolist(), strict=True))
            yield Residue(INT, intervals, spec.modulus * divisor), divisor
        else:
            yield between(INT, least, most), divisor


def _divisors(goal: Goal[Numeric], low: Series, high: Series) -> Iterator[int]:
    """Gives the units that suit a cheap entry, and the denominators of the slope against an aligned one."""
    if len(set(goal.spec.values)) <= SPARE_ROWS:
        return
    entries, features, least, most = observations(goal, low, high + 1)
    if isinstance(goal.spec, Residue):
        for entry in entries[:PARTNERS].tolist():
            quotients = goal.numbers_of(entry) // UNITS[:, None]
            yield from UNITS[goal.spec.holds(quotients, 0).all(axis=1)].tolist()
        return
    if len(least) <= SPARE_ROWS or np.ptp(least) <= 1:
        return
    for index in aligned(least, most, features, features[:0])[:FITS_WRITTEN].tolist():
        own, middle = features[index], (least + most) / 2
        slope, to_origin = np.cov(own, middle)[0, 1] / np.var(own, ddof=1), (own @ own) / (own @ middle)
        reciprocals = [rounded(abs(to_origin), digits) for digits in range(1, 8)]
        divisors = np.array([*reciprocals, 100, 1000, *range(2, 32)]).round()[:, None]
        gaps = np.round(slope * divisors) * goal.numbers_of(entries[index])
        lowest, highest = (divisors * low - gaps).max(axis=1), (divisors * (high + 1) - 1 - gaps).min(axis=1)
        fits = (lowest <= highest) & (divisors[:, 0] > 1) & (divisors[:, 0] < SMALL)
        needs_shift = (lowest > 0) | (highest < 0)
        yield from map(int, divisors[fits, 0][np.argsort(needs_shift[fits], kind="stable")][:2])


@inverse_in_bank("mod", INT)
def remainder(goal: Goal[Exact]) -> Proposals:
    values = goal.spec.bounds[0]
    if values.min() >= 0 and values.max() < SMALL and len(set(goal.spec.values)) > SPARE_ROWS:
        intervals = tuple(zip(goal.spec.values, goal.spec.values, strict=True))
        for modulus in dict.fromkeys(_moduli(goal, int(values.max()))):
            yield Residue(INT, intervals, modulus), modulus


def _moduli(goal: Goal[Exact], largest: int) -> Iterator[int]:
    """Gives the moduli under which an entry is the result shifted, and the next that people count by."""
    _, features, wanted, _ = observations(goal, *goal.spec.bounds)
    gaps, moduli = features.astype(np.int64) - wanted, np.zeros(len(features), np.int64)
    for row in range(1, len(wanted)):
        moduli = np.gcd(moduli, gaps[:, row] - gaps[:, 0])
        gaps, moduli = (each[(moduli == 0) | (moduli > largest)] for each in (gaps, moduli))
    yield from moduli[moduli > 0][:FITS_WRITTEN].tolist()
    usual = [largest + 1, 10 ** len(str(largest)), 1 << largest.bit_length()]
    usual += islice((each for each in HIGHLY_COMPOSITE if each > largest), 2)
    # Results seldom stay far below their modulus on many rows.
    yield from (each for each in usual if ((largest + 1) / each) ** len(goal.spec) > 0.01)


def _limited(spec: Numeric, sign: int) -> Proposals:
    """The least result (or the greatest, if `sign` is -1) is a limit if it recurs or is 0."""
    low, high = (sign * each.astype(np.float64) for each in spec.bounds[::sign])
    at_limit = low == low.min()
    limit = spec.select([int(low.argmin())]).constant
    if limit is not None and (at_limit.sum() > 1 or not limit) and (~at_limit).sum() > SPARE_ROWS:
        ends = sign * np.where(at_limit, -np.inf, low), sign * high
        yield Exact(spec.type, (limit,) * len(spec)), between(spec.type, *ends[::sign])


@inverse("max", NUMBERS, Exact, Interval)
def at_least(spec: Numeric) -> Proposals:
    return _limited(spec, 1)


@inverse("min", NUMBERS, Exact, Interval)
def at_most(spec: Numeric) -> Proposals:
    return _limited(spec, -1)


@inverse("sqrt", FLOAT, Exact, Interval)
def root(spec: Numeric) -> Proposals:
    low, high = spec.bounds
    if high.min() >= 0:
        yield (between(FLOAT, np.maximum(low, 0) ** 2, high**2),)
