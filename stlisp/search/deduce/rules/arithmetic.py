"""Rules for numbers: undoing the outer operator so that two entries meet, and fitting constants."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LARGEST_INT
from stlisp.machine.words import FREE, NAN
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Term, most_gainful
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.values import Column, evidence
from stlisp.types.terms import FLOAT, INT

Series = NDArray[Any]  # of ints or floats, with a column for each row

TICKS_PER_CANDIDATE = 150
MEETINGS_TRIED = 3
PEELED = 3
PAIRED = 5
SPARE_ROWS = 2  # a fit needs this many more distinct rows than it has constants
BITS_BESIDE_A_LIMIT = 32
SMALL = 2**40  # ints below this are exact as floats, and their sums cannot overflow
ROUNDING = 1e-7
NUDGE, LARGEST_SHIFT = 1e-7, 1e-4  # as shares of an operand, and of the result that it then moves

_OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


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


def operands(task: Task) -> tuple[Numbers, Series]:
    """The cheapest entries that never fail, with their numbers on the sample."""
    entries = task.entries(task.goal.type, 1, most=task.effort // TICKS_PER_CANDIDATE)
    words = task.bank.words(entries)
    is_sound = ~((words > FREE) & (words < NAN)).any(axis=1)
    return entries[is_sound], numbers(task, words[is_sound])


def on_every_row(task: Task, entry: int) -> Series:
    return numbers(task, task.bank.results(entry))


def _undone(task: Task, inverse: Inverse, entry: int, share: float) -> Iterator[Term]:
    values = column_of(inverse.other(numbers(task, task.goal.values), on_every_row(task, entry)))
    if values and (other := task.solve(task.goal.type, values, share, 2 + task.bank.cost(entry))):
        pair = task.bank.term(entry), other
        yield task.write.call(inverse.name, *(pair if inverse.known_first else reversed(pair)))


def meet(task: Task) -> Iterator[Term]:
    """Two entries, or a cheap one and what other rules make of the rest."""
    bank, (entries, known) = task.bank, operands(task)
    goal = numbers(task, bank.sampled(task.goal.values))
    for inverse in (*_SUMS, *(_FLOAT_PRODUCTS if task.goal.type == FLOAT else [_INT_PRODUCT])):
        if not task.write.has(inverse.name):
            continue
        others = inverse.other(goal, known)
        is_exact = (_is_value(others) & _gives_back(inverse, goal, known, others)).all(axis=1)
        usable, others = entries[is_exact], others[is_exact]
        for entry in bank.meeting(usable, task.goal.type, others.view(np.int64), MEETINGS_TRIED):
            yield from _undone(task, inverse, entry, 0)
        for rank, entry in enumerate(_simplifying(task, goal, others, usable)):
            yield from _undone(task, inverse, entry, 1 / (6 << 2 * rank))


def _gives_back(inverse: Inverse, goal: Series, known: Series, others: Series) -> NDArray[np.bool_] | bool:
    """Whether floats very near the others give the goal. A zero or a far larger number leaves none of it."""
    if goal.dtype != np.float64:
        return True
    pair = known, others * (1 + NUDGE)
    given = _OPERATORS[inverse.name](*(pair if inverse.known_first else reversed(pair)))
    return np.asarray(np.abs(given - goal) <= LARGEST_SHIFT * np.abs(goal).max())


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
    bank, (entries, known) = task.bank, operands(task)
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
    design = np.column_stack([*(on_every_row(task, entry) for entry in entries), np.ones(len(goal))])
    if not (np.abs(design) < LARGEST_INT).all() or len(goal) < design.shape[1] + 1:
        return None
    exact, is_float = np.linalg.lstsq(design, goal, rcond=None)[0], task.goal.type == FLOAT
    tolerance = task.solver.vocabulary.problem.settings.tolerance * is_float
    for decimals in range(10 if is_float else 1):
        weights: Series = np.asarray(exact).round(decimals)
        if (np.abs(design @ weights - goal) <= tolerance * np.where(goal, np.abs(goal), 1)).all():
            *factors, offset = map(float if is_float else int, weights)
            return weighted_sum(task, list(zip(factors, map(task.bank.term, entries), strict=True)), offset)
    return None


def weighted_sum(task: Task, addends: list[tuple[float, Term]], offset: float) -> Term | None:
    total = None
    for factor, term in sorted((each for each in addends if each[0]), key=lambda each: each[0] < 0):
        size = abs(factor) if total else factor
        if not (number := task.write.number(size)):
            return None
        if size != 1:
            term = task.write.call("*", number, term)
        total = task.write.call("+" if factor > 0 else "-", total, term) if total else term
    return total and shifted(task, total, offset)


def lines(features: Series, goal: Series, slack: float) -> Iterator[tuple[int, float]]:
    """The first few features on which the goal lies within about `slack` of a line, each with its slope."""
    centred, level = features - features.mean(axis=1, keepdims=True), goal - goal.mean()
    slopes = np.einsum("er,r->e", centred, level) / np.einsum("er,er->e", centred, centred)
    is_near = (np.abs(slopes[:, None] * centred - level) <= 2 * slack).all(axis=1)
    return ((index, float(slopes[index])) for index in np.flatnonzero(is_near)[:MEETINGS_TRIED].tolist())


def shifted(task: Task, term: Term, offset: float) -> Term | None:
    if not offset:
        return term
    number = task.write.number(abs(offset))
    return number and task.write.call("+" if offset > 0 else "-", term, number)


def clamped(task: Task) -> Iterator[Term]:
    """A floor or a cap: the least or greatest value recurs or is 0, and the other rows are a goal."""
    goal = numbers(task, task.goal.values)
    for name, row in ("max", int(goal.argmin())), ("min", int(goal.argmax())):
        rows = np.flatnonzero(goal != goal[row]).tolist()
        others, limit = task.goal.select(rows), task.write.literal(task.goal.type, task.goal.values[row], 2)
        is_likely = (len(goal) - len(rows) > 1 or not goal[row]) and evidence(
            others.values
        ) > BITS_BESIDE_A_LIMIT
        if is_likely and limit and (inner := task.solve_on(rows, others, 1 / 4, 3 + limit.cost)):
            term = task.write.call(name, limit, inner)
            if not task.write.wrong_rows(term, task.context, task.goal):
                yield term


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
