"""Skips the passes of a counted loop that has fallen idle, as most of those that a search writes soon do.

A pass depends only on the registers and on the memory outside the stack. If it changes neither, every later
pass would do the same in as many steps, so those steps are counted and the passes skipped.
"""

from stlisp.machine.calls import take_step
from stlisp.machine.hints import keep_scalar, rarely
from stlisp.machine.jit import inline
from stlisp.machine.operations import Frame, Immediate, Label, Place, Register, control_operation
from stlisp.machine.state import Machine, Pointer, shifted

# Its registers: the passes to come, and how things stood as this one began. Its variables' values follow.
PASSES_LEFT, STEPS_BEFORE, CHANGES_BEFORE, WATCH_REGISTERS = range(4)


@inline
def _begin_pass(m: Machine, record: Pointer, passes: int, first: Pointer, variables: int) -> bool:
    """Records the start of a pass, and says whether all is as it was when the last one began."""
    take_step(m)
    changes = m.state.top + m.state.changes
    difference = record[CHANGES_BEFORE] ^ changes
    record[PASSES_LEFT], record[CHANGES_BEFORE] = passes - 1, changes
    for index in range(variables):
        keep_scalar()
        difference |= record[WATCH_REGISTERS + index] ^ first[index]
        record[WATCH_REGISTERS + index] = first[index]
    return difference == 0


@control_operation
def enter_watched(
    m: Machine,
    pc: int,
    frame: Frame,
    end: Label,
    passes: Register,
    watch: Register,
    first: Register,
    variables: Immediate,
) -> Place:
    """Starts a counted loop whose body can assign no registers but the `variables` from `first`."""
    if rarely(frame[passes] <= 0):
        return end, frame
    _begin_pass(m, shifted(frame, watch), frame[passes], shifted(frame, first), variables)
    frame[watch + STEPS_BEFORE] = m.state.steps
    return pc, frame


@control_operation
def count_down_watched(
    m: Machine, pc: int, frame: Frame, body: Label, watch: Register, first: Register, variables: Immediate
) -> Place:
    """Starts the next pass, or skips idle ones. One that would reach the step limit is always run."""
    record = shifted(frame, watch)
    passes = record[PASSES_LEFT]
    if rarely(passes == 0):
        return pc, frame
    if rarely(_begin_pass(m, record, passes, shifted(frame, first), variables)):
        each = m.state.steps - record[STEPS_BEFORE]
        affordable = (m.state.deadline - m.state.steps) // each
        if passes <= affordable:
            m.state.steps += passes * each - 1  # this pass has had its first step
            return pc, frame
        skipped = min(passes - 1, affordable)
        m.state.steps += skipped * each
        record[PASSES_LEFT] -= skipped
    record[STEPS_BEFORE] = m.state.steps
    return body, frame
