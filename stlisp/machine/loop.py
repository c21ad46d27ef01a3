"""Runs instructions, and deals with those that cannot go on."""

from stlisp.machine.calls import STEPS_BETWEEN_PAUSES, begin
from stlisp.machine.collector import collect
from stlisp.machine.dispatch import execute
from stlisp.machine.instructions import CATCH_ADDRESS, OUTER_HANDLER, TRY_DEADLINE, TRY_FRAME
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.state import (
    FIRST_ERROR_STATUS,
    FOREVER,
    NEEDS_MEMORY,
    PAUSED,
    RAISED,
    SAMPLES_KEPT,
    TOO_MUCH_MEMORY,
    TOO_MUCH_TIME,
    Machine,
    attach,
    call_pointer,
)
from stlisp.machine.words import Word

SPARE_SHARE = 16  # with less than this share of its memory free, a program would do little but collect


@inline
def _spare_words(m: Machine) -> int:
    return (m.state.ceiling - m.state.mark) // SPARE_SHARE


@inline
def _collect(m: Machine) -> bool:
    """Collects, and says whether there is room to go on. Only a full collection can show there is none."""
    state = m.state
    while True:
        is_full = state.old == 0
        collect(m, state.frame + state.largest_frame)
        has_room = state.ceiling - state.top >= _spare_words(m)
        if has_room or is_full:
            return has_room
        state.old = 0


@kernel
def _wipe_stack(m: Machine, first: int) -> None:
    """Clears what ended calls left from `first` on, if the heap holds enough for that to matter.

    Every frame has a return address, so a run of zeros longer than any frame lies beyond them all.
    """
    if m.state.top - m.state.mark < _spare_words(m):
        return
    index, end = first, first + m.state.largest_frame + 1
    while index <= end:
        if m.stack[index]:
            m.stack[index], end = 0, index + m.state.largest_frame + 1
        index += 1


@inline
def _pause(m: Machine) -> int:
    state = m.state
    if state.top > state.threshold:
        if not _collect(m):
            return TOO_MUCH_MEMORY
    elif state.steps >= state.deadline:
        return TOO_MUCH_TIME
    state.horizon = min(state.deadline, state.next_sample, state.steps + STEPS_BETWEEN_PAUSES)
    return PAUSED


@inline
def _sample(m: Machine) -> bool:
    """Notes where the program is, if it is time to, and says whether it was. `machine.native` reads these."""
    state = m.state
    callee, state.callee = state.callee, 0
    if state.steps < state.next_sample:
        return False
    if state.steps == state.next_sample:  # or else it fell in a primitive's work, or in skipped passes
        place = 2 * (state.samples % SAMPLES_KEPT - SAMPLES_KEPT)  # they lie just below the heap
        m.heap[place], m.heap[place + 1] = state.pc, callee
        state.samples += 1
    state.next_sample = state.steps + STEPS_BETWEEN_PAUSES
    return True


@inline
def _catch(m: Machine) -> None:
    state, record = m.state, m.state.handler
    state.handler = m.stack[record + OUTER_HANDLER]
    state.pc = m.stack[record + CATCH_ADDRESS]
    state.frame = m.stack[record + TRY_FRAME]
    state.deadline = m.stack[record + TRY_DEADLINE]
    _wipe_stack(m, record)
    m.stack[record] = state.result


@entry("the machine")
def run(address: int) -> int:
    """Goes on from the state's place until RETURNED, RAISED, PAUSED or HOST_CALL."""
    m = attach(address)
    state = m.state
    retried = (0, 0)
    while True:
        if state.raising:
            status, state.raising = RAISED, 0
        elif state.top > state.threshold:  # Python allocates too, and a short function never pauses
            status = PAUSED
        else:
            status = execute(m)
        if status == PAUSED:
            is_sampled = _sample(m)
            status = _pause(m)
            if is_sampled and status == PAUSED and state.steps < STEPS_BETWEEN_PAUSES:
                retried = (0, 0)
                continue  # or earlier calls would decide whether a short one can be stopped
        elif status == NEEDS_MEMORY:
            state.old = 0
            if _collect(m) and retried != (state.pc, state.top):
                retried = (state.pc, state.top)
                state.horizon = 0  # any progress now pauses, and so forgets `retried`
                continue
            status = TOO_MUCH_MEMORY
        if status >= FIRST_ERROR_STATUS:
            state.result, status = status - FIRST_ERROR_STATUS, RAISED
        if status != RAISED or state.handler == 0:
            return status
        _catch(m)


@entry("the machine")
def start(address: int, loop: int, function: Word, argument_count: int, step_limit: int) -> int:
    m = attach(address)
    _wipe_stack(m, m.state.held + 1 + argument_count)
    m.state.credit_used = max(m.state.credit_used - m.state.steps, -FOREVER)  # the steps start again from 0
    begin(m, function, argument_count, step_limit)
    return call_pointer(loop, m)


@entry("the search")
def tidy(address: int) -> None:
    """Collects between calls."""
    m = attach(address)
    m.state.old = 0
    collect(m, m.state.held)
