"""Runs a compiled function on a table of arguments that have no wanted results."""

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import call, keep, mark, outcome, set_argument
from stlisp.machine.jit import entry, inline
from stlisp.machine.state import STOPPED, Machine, attach

STEPS_PER_TICK = 4


@inline
def ticks_of(m: Machine) -> int:
    """Returns the last call's ticks. Work that was refused for its size counts only in the steps."""
    return 1 + min(m.state.steps, m.state.deadline) // STEPS_PER_TICK


@entry("the search")
def run_rows(
    address: int, function: int, inputs: NDArray[np.int64], step_limit: int, results: NDArray[np.int64]
) -> int:
    """Keeps the results, and gives the ticks that they took."""
    m, ticks = attach(address), 0
    mark(m, CANDIDATE_WORDS)
    m.state.held = 1
    for row in range(len(inputs)):
        for index in range(inputs.shape[1]):
            set_argument(m, index, inputs[row, index])
        status = call(m, function, 0, step_limit)
        if status == STOPPED:
            break
        m.stack[0] = outcome(m, status)
        ticks += ticks_of(m)
        keep(m, CANDIDATE_WORDS)
        results[row] = m.stack[0]
    m.state.held = 0
    return ticks
