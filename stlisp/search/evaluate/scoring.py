"""Scores a compiled candidate on rows and on the fitness expression. Smaller is better throughout.

The machine has a mark, and is rolled back to it after every row and every evaluation of the expression. When
`m.state.stop` is set, a score means nothing.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.calls import call, roll_back, set_argument
from stlisp.machine.hints import keep_scalar
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import item
from stlisp.machine.state import RAISED, RANDOM_SLOT, RETURNED, Machine
from stlisp.machine.words import Word, as_float, length
from stlisp.search.evaluate.distance import distance, graded, squared_error
from stlisp.search.kernels.arrays import Records, record

Errors: TypeAlias = NDArray[np.float64]

# A row wants `result` returned, or raised. `floats` counts those in it where the error is their mean square.
# The mean `weight` of the data to fit is 1, and so is that of the data held out.
ROW = record(
    result=np.int64, weight=np.float64, shape=np.int32, instance=np.int32, floats=np.int32, raises=np.bool_
)


LOW_BITS = 32  # whole numbers are summed in two parts, neither of which can overflow
LOW_MASK = (1 << LOW_BITS) - 1
EXACT_IN_A_FLOAT = 2**53


class Fitness(NamedTuple):
    function: Word  # of no arguments; 0 if there is no expression
    step_limit: int
    sign: float  # -1 to maximize
    is_list: bool
    is_float: bool
    origin: int  # what a whole score is measured from, so that it is exact near a goal that no float equals
    draws: int = 0  # how many runs of a noisy score are averaged; 0 runs it once, from the machine's state
    first_draw: int = 0  # the random state of the first of those, from which the others count up


class Scoring(NamedTuple):
    """Holds what candidates are scored on.

    The rows are the examples, the data to fit, and the data held out.
    """

    arguments: NDArray[np.int64]  # by row
    rows: Records
    examples_end: int
    data_end: int
    functions: NDArray[np.int64]  # the candidate, at each instance of its signature
    step_limit: int
    tolerance: float
    fitness: Fitness


class Score(NamedTuple):
    miss: float  # the examples' graded errors, summed
    loss: float  # the objective


@inline
def run_row(m: Machine, scoring: Scoring, row: int) -> int:
    """Calls the candidate and gives the status. The caller reads the result, and then rolls back."""
    count = scoring.arguments.shape[1]
    for index in range(count):
        keep_scalar()
        set_argument(m, index, scoring.arguments[row, index])
    return call(m, scoring.functions[scoring.rows[row]["instance"]], count, scoring.step_limit)


@inline
def error_of(m: Machine, scoring: Scoring, row: int, status: int, got: Word) -> float:
    """Returns 0 if the row holds, and infinity for an error in place of a value, or the reverse."""
    wanted = scoring.rows[row]
    if status != (RAISED if wanted["raises"] else RETURNED):
        return math.inf
    if wanted["floats"]:
        error: float = squared_error(m, wanted["shape"], got, wanted["result"]) / wanted["floats"]
        return math.inf if math.isnan(error) else error
    return distance(m, wanted["shape"], got, wanted["result"], scoring.tolerance)


@inline
def row_error(m: Machine, scoring: Scoring, row: int) -> float:
    status = run_row(m, scoring, row)
    error = error_of(m, scoring, row, status, m.state.result)
    roll_back(m)
    return error


@kernel
def score_rows(m: Machine, scoring: Scoring, first: int, end: int, errors: Errors) -> float:
    """Returns the sum of the examples' graded errors, or the data's mean squared error or share wrong.

    Each row's own error goes in `errors`, until one makes the whole infinite.
    """
    total, is_data = 0.0, first >= scoring.examples_end
    for row in range(first, end):
        errors[row] = error = row_error(m, scoring, row)
        if not is_data:
            total += graded(error)
        else:
            total += scoring.rows[row]["weight"] * (error if scoring.rows[row]["floats"] else error > 0)
        if m.state.stop or total == math.inf:
            break
    return total / (end - first) if is_data and end > first else total


@inline
def _number(fitness: Fitness, word: Word) -> float:
    return fitness.sign * (as_float(word) if fitness.is_float else float(word))


@inline
def _case(m: Machine, fitness: Fitness, case: int) -> Word:
    return item(m, m.state.result, case) if fitness.is_list else m.state.result


@inline
def whole_total(m: Machine, fitness: Fitness) -> tuple[int, int]:
    """Returns the high and low parts of the whole score that has just been returned, less the origin."""
    high, low = -fitness.origin >> LOW_BITS, -fitness.origin & LOW_MASK
    for case in range(length(m.state.result) if fitness.is_list else 1):
        word = _case(m, fitness, case)
        high, low = high + (word >> LOW_BITS), low + (word & LOW_MASK)
    return high + (low >> LOW_BITS), low & LOW_MASK


@inline
def _run_once(m: Machine, fitness: Fitness, errors: Errors) -> tuple[float, int]:
    total, cases = math.inf, 0
    if call(m, fitness.function, 0, fitness.step_limit) == RETURNED:
        total, cases = 0.0, length(m.state.result) if fitness.is_list else 1
        for case in range(cases):
            error = _number(fitness, _case(m, fitness, case))
            total += error
            if case < len(errors):
                errors[case] = error
        if not fitness.is_float:
            high, low = whole_total(m, fitness)
            total = fitness.sign * (float(high) * (1 << LOW_BITS) + low)
    return (total, cases) if math.isfinite(total) else (math.inf, 0)


@kernel
def run_fitness(m: Machine, fitness: Fitness, errors: Errors) -> tuple[float, int]:
    """Returns the loss and the number of cases, which go in `errors` while they fit. A failure has none.

    Over several draws the loss is their mean, and their cases follow one another. The caller rolls back.
    """
    total, cases, steps, own = 0.0, 0, 0, m.heap[RANDOM_SLOT]
    for draw in range(max(1, fitness.draws)):
        m.heap[RANDOM_SLOT] = fitness.first_draw + draw if fitness.draws else own
        loss, count = _run_once(m, fitness, errors[cases:])
        if not fitness.draws:
            return loss, count
        total, cases, steps = total + loss, cases + count, steps + m.state.steps
        roll_back(m)
        m.heap[RANDOM_SLOT], m.state.steps = own, steps
        if total == math.inf or m.state.stop:
            return math.inf, 0
    return total / fitness.draws, cases


@inline
def score(m: Machine, scoring: Scoring, errors: Errors) -> Score:
    """Returns the miss and the loss. `errors` has a place for each row, and the cases follow the examples."""
    miss = score_rows(m, scoring, 0, scoring.examples_end, errors) if scoring.examples_end else 0.0
    if scoring.fitness.function:
        loss = run_fitness(m, scoring.fitness, errors[scoring.examples_end :])[0]
        roll_back(m)
        return Score(miss, loss)
    return Score(miss, score_rows(m, scoring, scoring.examples_end, scoring.data_end, errors))
