"""Lets a kernel run stlisp code, and undo or keep what the code did.

    mark(m, budget)
    set_argument(m, 0, x)
    if call(m, function, 1, step_limit) == RETURNED: ... m.state.result ...
    roll_back(m)

A call may collect, which moves what is above the mark. To hold such values across calls, set
`m.state.held` to their number and keep them in `m.stack[0:held]`.
"""

from stlisp.machine.collector import collect, schedule_collection
from stlisp.machine.hints import keep_scalar, rarely
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import item, tag_of
from stlisp.machine.state import (
    HOST_CALL,
    PAUSED,
    RETURNED,
    STOPPED,
    Machine,
    Pointer,
    call_pointer,
    fail,
    shifted,
)
from stlisp.machine.words import Word, error_word, is_slice, length

HALT_ADDRESS = 2  # where the outermost function returns to; a call's last two operands come before it
STEPS_BETWEEN_PAUSES = 65_521  # a prime, so that samples do not keep time with a program's loop


@inline
def take_step(m: Machine) -> None:
    if rarely(m.state.steps >= m.state.horizon):
        fail(PAUSED)
    m.state.steps += 1


@inline
def step_into(m: Machine, function: Word) -> None:
    """Takes a call's step. A sample there names the function, which may take no step of its own."""
    if rarely(m.state.steps >= m.state.horizon):
        m.state.callee = item(m, function, 0) if is_slice(function) else function
    take_step(m)


@inline
def set_argument(m: Machine, index: int, value: Word) -> None:
    m.stack[m.state.held + 1 + index] = value


@inline
def open_closure(m: Machine, function: Word, frame: Pointer, argument_count: int) -> int:
    """Puts the function's own first arguments before those in `frame`, and gives its address."""
    if not is_slice(function):
        return function
    captured = length(function) - 1
    for index in range(argument_count - 1, -1, -1):
        keep_scalar()
        frame[captured + index] = frame[index]
    for index in range(captured):
        keep_scalar()
        frame[index] = item(m, function, 1 + index)
    return item(m, function, 0)


@inline
def begin(m: Machine, function: Word, argument_count: int, step_limit: int) -> None:
    state = m.state
    state.frame = state.held + 1
    m.stack[state.held] = HALT_ADDRESS
    state.pc = open_closure(m, function, shifted(m.stack, state.frame), argument_count)
    left = state.next_sample - state.steps  # carried over, so that short calls are sampled too
    state.next_sample = left if 0 <= left <= STEPS_BETWEEN_PAUSES else STEPS_BETWEEN_PAUSES
    state.handler = state.steps = 0
    state.deadline = step_limit
    state.horizon = min(step_limit, state.next_sample)


@inline
def call(m: Machine, function: Word, argument_count: int, step_limit: int) -> int:
    """Returns RETURNED or RAISED, with `m.state.result`, or STOPPED. It counts in `m.state.steps`."""
    begin(m, function, argument_count, step_limit)
    status = call_pointer(m.state.loop, m)
    while rarely((status == PAUSED) | (status == HOST_CALL)):
        if status == HOST_CALL:
            call_pointer(m.state.host, m)
        status = STOPPED if m.state.stop else call_pointer(m.state.loop, m)
    return status


@inline
def outcome(m: Machine, status: int) -> Word:
    """Returns the result of a call that was not STOPPED, as a row's value."""
    return m.state.result if status == RETURNED else error_word(tag_of(m, m.state.result))


@inline
def mark(m: Machine, budget: int) -> None:
    """Fixes all that exists now. Later code may keep `budget` words alive, and its writes are logged."""
    m.state.mark = m.state.protected = m.state.top
    m.state.ceiling = min(m.state.top + budget, m.state.heap_end)
    schedule_collection(m, 0)


@inline
def undo_writes(m: Machine) -> None:
    """Restores the variables, the arrays and the random state to what they were at the mark."""
    while m.state.logged:
        m.state.logged -= 2
        entry = m.state.undo_log + m.state.logged
        address = m.heap[entry]
        m.heap[address] = m.heap[entry + 1]
        m.heap[m.state.logged_bits + (address >> 6)] = 0


@inline
def roll_back(m: Machine) -> None:
    undo_writes(m)
    m.state.top = m.state.mark
    schedule_collection(m, 0)


@kernel
def keep(m: Machine, budget: int) -> None:
    """Moves the mark past the held values, which are updated in place and then never move again."""
    undo_writes(m)
    if m.state.top > m.state.mark:
        collect(m, m.state.held)
    mark(m, budget)
