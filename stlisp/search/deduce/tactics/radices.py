"""Fits a weighted sum of the digits of a whole number in a mixed radix, such as a price by weeks and days.

The radices are found by forward selection with a beam, on the residual of least squares.
"""

from itertools import compress

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.inverses.affine import SMALL, shifted, weighted_sum
from stlisp.search.deduce.inverses.arithmetic import UNITS
from stlisp.search.deduce.rules import Attempts, tactic
from stlisp.search.deduce.specs import Exact, Series
from stlisp.search.deduce.terms import Term
from stlisp.search.deduce.writer import Writer
from stlisp.search.grammar.costs import LEAF_COST
from stlisp.types.terms import INT

Radices = tuple[int, ...]  # the largest first

WIDEST_BEAM, MOST_RADICES, MOST_UNITS = 32, 8, 100
ROWS_PER_RADIX = 4  # since both it and its weight are fitted
TICKS_PER_SET = 200
RIDGE = 1e-12  # since two digits may be proportional, or one always 0


@tactic("div", INT)
def mixed_radix(goal: Goal[Exact]) -> Attempts:
    if not goal.is_first:
        return
    wanted = goal.spec.bounds[0].astype(np.float64)
    for entry in goal.cheapest(INT, 2).tolist():
        numbers = goal.numbers_of(entry)
        is_small = numbers.min() >= 0 and max(numbers.max(), np.abs(wanted).max()) < SMALL
        if goal.bank.cost(entry) == LEAF_COST and is_small and (radices := _selected(goal, numbers, wanted)):
            [places] = _digits(numbers, [radices])
            *weights, offset = np.linalg.lstsq(places, wanted)[0].round().astype(int).tolist()
            if any(weights) and (places @ [*weights, offset] == wanted).all():
                addends = zip(weights, _written(goal.write, goal.term(entry), radices), strict=True)
                yield shifted(goal.write, weighted_sum(goal.write, list(addends)), offset)


def _selected(goal: Goal[Exact], numbers: Series, wanted: Series) -> Radices:
    """Gives the fewest radices that leave no residual, the plainest of those, or none."""
    units, beam = UNITS[numbers.max() >= UNITS][:MOST_UNITS].tolist(), [Radices()]
    most = min(MOST_RADICES, len(set(numbers.tolist())) // ROWS_PER_RADIX - 1, len(units))
    if most < 2:  # one radix makes a sum of two entries, which `affine` fits
        return ()
    width = min(WIDEST_BEAM, goal.effort // (TICKS_PER_SET * len(units) * most))
    for _ in range(most if width else 0):
        grown = (sorted((*old, new), reverse=True) for old in beam for new in units if new not in old)
        sets = list(dict.fromkeys(map(tuple, grown)))
        goal.bank.meter.spend(TICKS_PER_SET * len(sets))
        squares = _squared_residuals(numbers, wanted, sets)
        if exact := list(compress(sets, squares == 0)):
            pruned = (_pruned(numbers, wanted, each) for each in exact)
            return min(pruned, key=lambda each: (len(each), sum(goal.write.term(x).cost for x in each)))
        beam = [sets[each] for each in np.argsort(squares, kind="stable")[:width]]
    return ()


def _pruned(numbers: Series, wanted: Series, radices: Radices) -> Radices:
    """Drops those that later choices have made needless."""
    for radix in radices:
        rest = tuple(each for each in radices if each != radix)
        if rest and _squared_residuals(numbers, wanted, [rest]) == 0:
            radices = rest
    return radices


def _squared_residuals(numbers: Series, wanted: Series, sets: list[Radices]) -> Series:
    """They are rounded, so that an exact fit gives 0 and every processor ranks the sets alike."""
    places = _digits(numbers, sets)
    across = places.transpose(0, 2, 1)
    squares = across @ places
    squares += RIDGE * (1 + squares) * np.eye(places.shape[2])
    fitted = places @ np.linalg.solve(squares, across @ wanted[:, None])
    return np.asarray(((fitted[..., 0] - wanted) ** 2).sum(axis=1).round(3))


def _digits(numbers: Series, sets: list[Radices]) -> Series:
    """Gives a matrix for each set, with a column for each digit and one of ones."""
    columns, rest = [], numbers
    for radix in np.array(sets).T:
        digit, rest = np.divmod(rest, radix[:, None])
        columns.append(digit)
    return np.stack([*columns, rest, np.ones_like(rest)], axis=2)


def _written(write: Writer, number: Term, radices: Radices) -> list[Term]:
    digits, rest = [], number
    for place, radix in enumerate(radices):
        digits.append(write.call("div", rest, radix))
        divides_all = not any(each % radix for each in radices[:place])
        rest = write.call("mod", number if divides_all else rest, radix)
    return [*digits, rest]
