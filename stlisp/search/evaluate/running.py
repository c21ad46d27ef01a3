"""Runs a compiled function on a table of arguments that have no wanted results."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, LONGEST_LIST
from stlisp.machine.bulk import decode_all, encode_all
from stlisp.machine.calls import call, keep, mark, outcome, set_argument
from stlisp.machine.jit import entry, inline
from stlisp.machine.runtime import Runtime
from stlisp.machine.state import FIRST_ERROR_STATUS, STOPPED, TOO_MUCH_TIME, Machine, attach
from stlisp.machine.storage import Words
from stlisp.machine.values import Value, is_word
from stlisp.machine.words import FREE, NAN
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.values import frozen_error, size_within
from stlisp.search.evaluate.verifier import Verifier
from stlisp.types.terms import STRING, Type

STEPS_PER_TICK = 4
LARGEST_RESULT = 20_000  # in items

_OUT_OF_STEPS = frozen_error(TOO_MUCH_TIME - FIRST_ERROR_STATUS)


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


def _run(
    harness: Harness, function: int, types: Sequence[Type], inputs: Sequence[Sequence[Value]], steps: int
) -> tuple[Words, int]:
    runtime, words = harness.runtime, np.zeros(len(inputs), np.int64)
    table = np.zeros((len(inputs), len(types)), np.int64)
    for place, column in enumerate(zip(*inputs, strict=True)):
        table[:, place] = encode_all(runtime.codecs, types[place], column)
    return words, run_rows(runtime.address, function, table, steps, words)


def _forgave(verifier: Verifier) -> bool:
    """Says whether a user's Python function raised, which on a made-up input must not end a search."""
    runtime = verifier.harness.runtime
    if not isinstance(runtime.pending, Exception):
        return False
    runtime.pending = None
    verifier.stop.guard(runtime)
    return True


def results_on(
    verifier: Verifier,
    function: int,
    types: Sequence[Type],
    result: Type,
    inputs: Sequence[Sequence[Value]],
    failed: Value = None,
) -> list[Value]:
    """Gives `failed` where the function raises an error, and leaves the machine as it was."""
    harness = verifier.harness
    with harness.scratch():
        words, _ = _run(harness, function, types, inputs, harness.problem.step_limit)
        if not _forgave(verifier):
            harness.refuse_if_stopped()
            return _decoded(harness.runtime, result, words, failed)
    if len(inputs) == 1:
        return [failed]
    return [results_on(verifier, function, types, result, [each], failed)[0] for each in inputs]


def outcomes_on(
    harness: Harness,
    function: int,
    types: Sequence[Type],
    result: Type,
    inputs: Sequence[Sequence[Value]],
    steps: int,
) -> tuple[list[Value | None], int]:
    """Gives None for each error, and counts the calls that ran out of steps. Python's exceptions go on up."""
    with harness.scratch():
        words, _ = _run(harness, function, types, inputs, steps)
        harness.refuse_if_stopped()
        return _decoded(harness.runtime, result, words, None), int(np.count_nonzero(words == _OUT_OF_STEPS))


def ticks_on(
    verifier: Verifier, function: int, types: Sequence[Type], inputs: Sequence[Value], steps: int
) -> int:
    """Measures one call, whether or not it raises an error."""
    with verifier.harness.scratch():
        _, ticks = _run(verifier.harness, function, types, [inputs], steps)
    _forgave(verifier)
    verifier.harness.refuse_if_stopped()
    return max(ticks, 1)


def _decoded(runtime: Runtime, type_: Type, words: Words, failed: Value) -> list[Value]:
    is_sound = (words <= FREE) | (words >= NAN) | (words & LONGEST_LIST != 0)
    if type_ == STRING:
        is_sound &= words & LONGEST_LIST < LARGEST_RESULT
    elif len(words) and not is_word(type_):
        is_sound &= [bool(size_within(runtime, [word], LARGEST_RESULT)) for word in words.tolist()]
    values = decode_all(runtime.codecs, type_, words[is_sound])
    if len(values) == len(words):
        return values
    pending = iter(values)
    return [next(pending) if each else failed for each in is_sound.tolist()]
