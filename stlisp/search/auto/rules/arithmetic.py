"""Rules for numbers: undoing the outer operator so that two entries meet, and fitting constants."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LARGEST_INT
from stlisp.machine.words import FREE, NAN
from stlisp.search.auto.goals import Term, most_gainful
from stlisp.search.auto.layout import Numbers
from stlisp.search.auto.solver import Task
from stlisp.search.auto.values import Column
from stlisp.types.terms import FLOAT, INT

Series = NDArray[Any]  # of ints or floats, with a column for each row

TICKS_PER_CANDIDATE = 150
MEETINGS_TRIED = 3
PEELED = 3
PAIRED = 5
SPARE_ROWS = 2  # a fit needs this many more distinct rows than it has constants
SMALL = 2**40  # ints below this are exact as floats, and their sums cannot overflow
ROUNDING = 1e-7


class Inverse(NamedTuple):
    """`other(goal, known)` is the other operand, where `known` is the first if `known_first`."""

    name: str
    known_first: bool
    other: Callable[[Series, Series], Series]


_SUMS = (
    Inverse("+", False, lambda goal, known: goal - known),
    Inverse("-", False, lambda goal, known: goal + known),
    Inverse("-", True, lambda goal, known: known - goal),
)
_INT_PRODUCT = Inverse(
    "*", True, lambda goal, known: np.where((known != 0) & (goal % known == 0), goal // known, LARGEST_INT)
)
_FLOAT_PRODUCTS = (
    Inverse("*", True, lambda goal, known: goal / known),
    Inverse("/", False, lambda goal, known: goal * known),
    Inverse("/", True, lambda goal, known: known / goal),
)


def numbers(task: Task, words: Any) -> Series:
    array = np.asarray(words, np.int64)
    return array.view(np.float64) if task.goal.type == FLOAT else array


def _is_value(series: Series) -> NDArray[np.bool_]:
    return np.asarray(np.abs(series) < (np.inf if series.dtype == np.float64 else LARGEST_INT))


def column_of(series: Series) -> Column | None:
    """None if some number is not a value."""
    return tuple(series.view(np.int64).tolist()) if _is_value(series).all() else None


def _candidates(task: Task) -> tuple[Numbers, Series]:
    """The cheapest entries that never fail, with their numbers on the sample."""
    entries = task.entries(task.goal.type, 1, most=task.effort // TICKS_PER_CANDIDATE)
    words = task.bank.words(entries)
    is_sound = ~((words > FREE) & (words < NAN)).any(axis=1)
    return entries[is_sound], numbers(task, words[is_sound])


def _whole(task: Task, entry: int) -> Series:
    return numbers(task, task.bank.results(entry))


def _undone(task: Task, inverse: Inverse, entry: int, share: float) -> Iterator[Term]:
    values = column_of(inverse.other(numbers(task, task.goal.values), _whole(task, entry)))
    if values and (other := task.solve(task.goal.type, values, share, 2 + task.bank.cost(entry))):
        operands = task.bank.term(entry), other
        yield task.write.call(inverse.name, *(operands if inverse.known_first else reversed(operands)))


def meet(task: Task) -> Iterator[Term]:
    """Two entries, or a cheap one and what other rules make of the rest."""
    bank, (entries, known) = task.bank, _candidates(task)
    goal = numbers(task, bank.sampled(task.goal.values))
    for inverse in (*_SUMS, *(_FLOAT_PRODUCTS if task.goal.type == FLOAT else [_INT_PRODUCT])):
        if not task.write.has(inverse.name):
            continue
        others = inverse.other(goal, known)
        is_exact = _is_value(others).all(axis=1)
        usable, others = entries[is_exact], others[is_exact]
        for entry in bank.meeting(usable, task.goal.type, others.view(np.int64), MEETINGS_TRIED):
            yield from _undone(task, inverse, entry, 0)
        for rank, entry in enumerate(_simplifying(task, goal, others, usable)):
            yield from _undone(task, inverse, entry, 1 / (6 << 2 * rank))


def _simplifying(task: Task, goal: Series, others: Series, entries: Numbers) -> list[int]:
    """The entries whose removal leaves most less to explain than they cost."""
    if task.goal.type == FLOAT:
        spread = np.log2(
            (np.std(others, axis=1) / np.abs(others).mean(axis=1)) / (np.std(goal) / np.abs(goal).mean())
        )
        saved = -np.nan_to_num(spread) * len(goal)
    else:
        saved = np.log2(1 + np.abs(goal)).sum() - np.log2(1 + np.abs(others)).sum(axis=1)
    gain = (saved - 3 * task.bank.costs(entries)) / task.bank.costs(entries)
    return [int(entries[place]) for place in most_gainful(gain, PEELED)]


def linear(task: Task) -> Iterator[Term]:
    """A constant plus multiples of one entry, or of one and some cheap ones."""
    if not (np.abs(numbers(task, task.goal.values)) < LARGEST_INT).all():
        return
    bank, (entries, known) = task.bank, _candidates(task)
    goal = numbers(task, bank.sampled(task.goal.values)).astype(np.float64)
    is_usable = (bank.store.entries["reads"][entries] != 0) & (np.abs(known).max(axis=1, initial=0) < SMALL)
    entries, features = entries[is_usable], known[is_usable].astype(np.float64)
    leaves = np.flatnonzero(bank.costs(entries) <= 2).tolist()
    bases = [
        [],
        *([index] for index in range(min(PAIRED, len(entries)))),
        *([leaves] if len(leaves) > 1 else []),
    ]
    for basis in bases:
        if len(set(task.goal.values)) >= len(basis) + 1 + SPARE_ROWS:
            most = len(entries) // (1 + 3 * len(basis)) + PAIRED
            for index in _aligned(goal, features[:most], features[basis])[:2].tolist():
                if term := _fitted(task, entries[[*basis, index]].tolist()):
                    yield term


def _aligned(goal: Series, features: Series, basis: Series) -> NDArray[np.intp]:
    """The features that explain all of what a constant and the basis leave of the goal."""
    axes = np.linalg.qr(np.vstack([np.ones(len(goal)), basis]).T)[0]
    rest = goal - axes @ (goal @ axes)
    if np.abs(rest).max() <= ROUNDING * np.abs(goal).max():
        return np.arange(len(features))
    across = features - np.einsum("ek,rk->er", np.einsum("er,rk->ek", features, axes), axes)
    lengths = np.einsum("er,er->e", across, across)
    alignment = np.einsum("er,r->e", across, rest) ** 2 / (lengths * (rest @ rest))
    return np.flatnonzero(
        (alignment > 1 - 1e-9) & (lengths > ROUNDING**2 * np.einsum("er,er->e", features, features))
    )


def _fitted(task: Task, entries: list[int]) -> Term | None:
    """With the shortest constants that fit every row."""
    goal = numbers(task, task.goal.values).astype(np.float64)
    design = np.column_stack([*(_whole(task, entry) for entry in entries), np.ones(len(goal))])
    if not (np.abs(design) < LARGEST_INT).all() or len(goal) < design.shape[1] + 1:
        return None
    exact, is_float = np.linalg.lstsq(design, goal, rcond=None)[0], task.goal.type == FLOAT
    tolerance = task.solver.vocabulary.problem.settings.tolerance * is_float
    for decimals in range(10 if is_float else 1):
        weights: Series = np.asarray(exact).round(decimals)
        if (np.abs(design @ weights - goal) <= tolerance * np.where(goal, np.abs(goal), 1)).all():
            *factors, offset = map(float if is_float else int, weights)
            return _weighted_sum(task, list(zip(factors, map(task.bank.term, entries), strict=True)), offset)
    return None


def _weighted_sum(task: Task, addends: list[tuple[float, Term]], offset: float) -> Term | None:
    total = None
    for factor, term in sorted((each for each in addends if each[0]), key=lambda each: each[0] < 0):
        size = abs(factor) if total else factor
        if not (number := task.write.number(size)):
            return None
        if size != 1:
            term = task.write.call("*", number, term)
        total = task.write.call("+" if factor > 0 else "-", total, term) if total else term
    return total and shifted(task, total, offset)


def shifted(task: Task, term: Term, offset: float) -> Term | None:
    if not offset:
        return term
    number = task.write.number(abs(offset))
    return number and task.write.call("+" if offset > 0 else "-", term, number)


def quotient(task: Task) -> Iterator[Term]:
    """An entry divided by a constant."""
    entries, known = _candidates(task)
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
        divisor = _divisor(_whole(task, entry), numbers(task, task.goal.values))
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
    entries, known = _candidates(task)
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
    gaps = goal - _whole(task, entry)
    modulus, least, most = int(np.gcd.reduce(gaps - gaps[0])), int(goal.min()), int(goal.max())
    if modulus <= most - least or not (number := task.write.number(modulus)):
        return None
    unshifted = least - (least - int(gaps[0])) % modulus
    after = next(each for each in (unshifted, 0, least) if most - modulus < each <= least)
    before = (int(gaps[0]) - after + modulus // 2) % modulus - modulus // 2
    inner = shifted(task, task.bank.term(entry), before)
    return inner and shifted(task, task.write.call("mod", inner, number), after)


def from_code(task: Task) -> Iterator[Term]:
    if code := task.solve(INT, task.goal.values, 1 / 2, 4):
        yield task.write.call("int->char", code)


def from_int(task: Task) -> Iterator[Term]:
    goal = numbers(task, task.goal.values)
    is_whole = (np.abs(goal) < SMALL).all() and (goal == np.round(goal)).all()
    if is_whole and (whole := task.solve(INT, tuple(goal.astype(np.int64).tolist()), 1 / 2, 2)):
        yield task.write.call("int->float", whole)


def root(task: Task) -> Iterator[Term]:
    goal = numbers(task, task.goal.values)
    values = column_of(goal * goal) if ((goal >= 0) & (goal < SMALL)).all() else None
    if values and (square := task.solve(FLOAT, values, 1 / 6, 3)):
        yield task.write.call("sqrt", square)
