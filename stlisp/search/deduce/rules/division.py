"""Rules for an `Int` that is a quotient or a remainder of an entry, with fitted constants."""

from collections.abc import Iterator

import numpy as np

from stlisp.search.deduce.rules.arithmetic import (
    MEETINGS_TRIED,
    SMALL,
    SPARE_ROWS,
    Series,
    lines,
    numbers,
    on_every_row,
    operands,
    shifted,
    weighted_sum,
)
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Term
from stlisp.search.grammar.literals import roundest

DEAREST_DIVIDEND = 2  # of `place`, which tries many units
DENOMINATORS = np.array([*range(2, 13), 100, 1000])
LARGEST_SCALED = 2**28  # so that no product overflows
# The units that people count in: small numbers, and products of 2, 3 and 5, such as 1024 and 3600.
UNITS = np.unique(
    [*range(1, 32), *(2**a * 3**b * 5**c for a in range(21) for b in range(4) for c in range(7))]
)[1:]


def quotient(task: Task) -> Iterator[Term]:
    """An entry divided by a constant."""
    entries, known = operands(task)
    goal = task.bank.sampled(task.goal.values)
    largest = np.abs(goal).argmax()
    if len(set(task.goal.values)) <= SPARE_ROWS:
        return
    fits = np.arange(len(entries))[known[:, largest] // goal[largest] > 1]
    for row in np.argsort(-np.abs(goal)):  # the divisor lies between these, for a positive result
        high = known[fits, largest] // goal[largest]
        low = np.maximum(np.abs(known[fits, largest]) // (np.abs(goal[largest]) + 1), 1)
        fits = fits[(known[fits, row] // high - goal[row]) * (known[fits, row] // low - goal[row]) <= 0]
    for entry in entries[fits[:MEETINGS_TRIED]].tolist():
        divisor = _divisor(on_every_row(task, entry), numbers(task, task.goal.values))
        if divisor and (number := task.write.number(divisor)):
            yield task.write.call("div", task.bank.term(entry), number)


def _divisor(dividends: Series, goal: Series) -> int | None:
    """The roundest one that fits."""
    high = int((dividends[goal > 0] // goal[goal > 0]).min(initial=SMALL))
    for step in (1000, 100, 60, 10, 5, 1):
        if (divisor := high - high % step) > 1 and (dividends // divisor == goal).all():
            return divisor
    return None


def remainder(task: Task) -> Iterator[Term]:
    """An entry modulo a constant, shifted before and after."""
    entries, known = operands(task)
    goal = task.bank.sampled(task.goal.values)
    if len(set(task.goal.values)) <= SPARE_ROWS:
        return
    gaps, span = known - goal, int(np.ptp(goal))
    fits, moduli = np.arange(len(entries)), np.zeros(len(entries), np.int64)
    for row in range(1, len(goal)):
        moduli = np.gcd(moduli, gaps[fits, row] - gaps[fits, 0])
        fits, moduli = (each[(moduli == 0) | (moduli > span)] for each in (fits, moduli))
    for entry in entries[fits[moduli > 0][:MEETINGS_TRIED]].tolist():
        if term := _modulo(task, entry):
            yield term


def _modulo(task: Task, entry: int) -> Term | None:
    goal = numbers(task, task.goal.values)
    gaps = goal - on_every_row(task, entry)
    modulus, least, most = int(np.gcd.reduce(gaps - gaps[0])), int(goal.min()), int(goal.max())
    if modulus <= most - least or not (number := task.write.number(modulus)):
        return None
    unshifted = least - (least - int(gaps[0])) % modulus
    after = next(each for each in (unshifted, 0, least) if most - modulus < each <= least)
    before = (int(gaps[0]) - after + modulus // 2) % modulus - modulus // 2
    inner = shifted(task, task.bank.term(entry), before)
    return inner and shifted(task, task.write.call("mod", inner, number), after)


def fraction(task: Task) -> Iterator[Term]:
    """A multiple of an entry, perhaps shifted, and then divided: a share that is rounded up or down."""
    (entries, known), goal = operands(task), numbers(task, task.goal.values)
    if len(set(task.goal.values)) <= 2 * SPARE_ROWS or np.abs(goal).max() > LARGEST_SCALED:
        return
    for index, slope in lines(known.astype(np.float64), goal[task.bank.sample].astype(np.float64), 1 / 2):
        own = on_every_row(task, int(entries[index]))
        if np.abs(own).max() <= LARGEST_SCALED:
            yield from _fractions(task, task.bank.term(entries[index]), own, slope)


def _fractions(task: Task, term: Term, own: Series, slope: float) -> Iterator[Term]:
    numerators = np.round(slope * DENOMINATORS).astype(np.int64)
    gaps = np.outer(DENOMINATORS, numbers(task, task.goal.values)) - np.outer(numerators, own)
    lows, highs = gaps.max(axis=1), gaps.min(axis=1) + DENOMINATORS - 1
    for above, below, low, high in np.column_stack([numerators, DENOMINATORS, lows, highs])[
        lows <= highs
    ].tolist():
        usual = (
            each for each in (0, below // 2, below - 1) if low <= each <= high
        )  # down, to the nearest, up
        dividend = weighted_sum(task, [(above, term)], next(usual, roundest(low, high, is_whole=True)))
        if dividend and (divisor := task.write.number(below)):
            yield task.write.call("div", dividend, divisor)


def place(task: Task) -> Iterator[Term]:
    """One place of a number in mixed units, as the minutes are of a count of seconds."""
    bank, goal, write = task.bank, numbers(task, task.goal.values), task.write
    if len(set(task.goal.values)) <= SPARE_ROWS or goal.min() < 0:
        return
    for entry in bank.variable(bank.entries(task.goal.type, 0, DEAREST_DIVIDEND + 1)).tolist():
        own = on_every_row(task, entry)
        units = UNITS[UNITS * goal.max() < own.max()]
        moduli = np.gcd.reduce(own // units[:, None] - goal, axis=1)
        for pair in np.column_stack([units, moduli])[moduli > goal.max()].tolist():
            unit, modulus = map(write.number, pair)
            if unit and modulus:
                yield write.call("mod", write.call("div", bank.term(entry), unit), modulus)
