"""Defines the instructions that the language's forms compile to. Everything else is a primitive.

A call's arguments are computed where the callee's registers will be, above the caller's own. The word below
a frame is the return address, and the two operands before that address say where the caller's frame is and
which of its registers takes the result.
"""

from stlisp.limits import LONGEST_LIST
from stlisp.machine.calls import open_closure, step_into, take_step
from stlisp.machine.hints import keep_scalar, rarely
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import address_in, allocate, charge, fill, item, store, tag_of
from stlisp.machine.operations import (
    AnyList,
    Frame,
    Immediate,
    Label,
    Place,
    Register,
    control_operation,
    value_operation,
)
from stlisp.machine.ropes import item_at, size, suffix
from stlisp.machine.state import (
    HOST_CALL,
    RAISED,
    RETURNED,
    TOO_MUCH_MEMORY,
    Machine,
    Pointer,
    fail,
    location,
    shifted,
    stack_index,
)
from stlisp.machine.words import EMPTY, MATRIX_HEADER, UNSET, Word, after, length

RETURN_ADDRESS = -1  # the register
BASE_BEFORE_RETURN = 2
DESTINATION_BEFORE_RETURN = 1

# The registers in which a `try` keeps its record.
OUTER_HANDLER, CATCH_ADDRESS, TRY_FRAME, TRY_DEADLINE, TRY_REGISTERS = range(5)


@inline
def _push_frame(m: Machine, function: Word, pc: int, frame: Frame) -> Frame:
    step_into(m, function)
    if rarely(location(frame) > m.state.last_frame):
        fail(TOO_MUCH_MEMORY)
    frame[RETURN_ADDRESS] = pc
    return frame


@inline
def _reuse_frame(m: Machine, function: Word, frame: Frame, first: int, count: int) -> None:
    step_into(m, function)
    for index in range(count):
        keep_scalar()
        frame[index] = frame[first + index]


@inline
def _gather(m: Machine, items: Word, offset: int, values: Pointer) -> Word:
    for index in range(length(items) - offset):
        keep_scalar()
        fill(m, items, offset + index, values[index])
    return items


@kernel
def _zeros(m: Machine, count: int) -> Word:
    items = allocate(m, count)
    charge(m, count)
    for index in range(count):
        fill(m, items, index, 0)
    return items


@value_operation
def move(value: Word) -> Word:
    return value


@value_operation
def small(value: Immediate) -> Word:
    return value


@value_operation
def wide(high: Immediate, low: Immediate) -> Word:
    return high << 32 | low & 0xFFFFFFFF


@value_operation
def get_global(m: Machine, slot: Immediate) -> Word:
    return m.heap[slot]


@value_operation
def set_global(m: Machine, slot: Immediate, value: Word) -> None:
    store(m, slot, value)


@value_operation
def field(m: Machine, items: Word, index: Immediate) -> Word:
    return item(m, items, index)


@value_operation
def list_item(m: Machine, items: AnyList, index: Immediate) -> Word:
    return item_at(m, items, index)


@value_operation
def set_box(m: Machine, box: Word, value: Word) -> None:
    store(m, address_in(m, box, 0), value)


@value_operation
def skip(m: Machine, items: AnyList, count: Immediate) -> Word:
    return suffix(m, items, count)


@value_operation
def zero_vector(m: Machine, count: int) -> Word:
    return _zeros(m, count)


@value_operation
def zero_matrix(m: Machine, rows: int, columns: int) -> Word:
    matrix = _zeros(m, MATRIX_HEADER + min(rows, LONGEST_LIST) * min(columns, LONGEST_LIST))
    fill(m, matrix, 0, rows)
    fill(m, matrix, 1, columns)
    return matrix


@value_operation
def _is_negative(number: int) -> bool:
    return number < 0


@value_operation
def _is_true(value: Word) -> bool:
    return value != 0


@value_operation
def _is_set(m: Machine, slot: Immediate) -> bool:
    return m.heap[slot] != UNSET


@value_operation
def _has_tag(m: Machine, value: Word, tag: Immediate) -> bool:
    return tag_of(m, value) == tag


@value_operation
def _has_length(m: Machine, items: Word, least: Immediate, most: Immediate) -> bool:
    count = size(m, items)
    return (count >= least) & (count <= most)


if_true = _is_true.as_branch()
if_negative = _is_negative.as_branch()
if_set = _is_set.as_branch()
if_tag = _has_tag.as_branch()
if_length = _has_length.as_branch()


@control_operation
def build(m: Machine, pc: int, frame: Frame, result: Register, first: Register, count: Immediate) -> Place:
    frame[result] = _gather(m, allocate(m, count), 0, shifted(frame, first))
    return pc, frame


@control_operation
def enclose(m: Machine, pc: int, frame: Frame, result: Register, body: Label, end: Register) -> Place:
    """Makes a closure over all the registers before `end`, so that its body can use them where they are."""
    closure = allocate(m, 1 + end)
    fill(m, closure, 0, body)
    frame[result] = _gather(m, closure, 1, frame)
    return pc, frame


@control_operation
def jump(m: Machine, pc: int, frame: Frame, target: Label) -> Place:
    return target, frame


@control_operation
def loop(m: Machine, pc: int, frame: Frame, target: Label) -> Place:
    take_step(m)
    return target, frame


@control_operation
def count_down(m: Machine, pc: int, frame: Frame, body: Label, counter: Register) -> Place:
    if rarely(frame[counter] <= 0):
        return pc, frame
    take_step(m)
    frame[counter] -= 1
    return body, frame


@control_operation
def count_up(
    m: Machine, pc: int, frame: Frame, body: Label, into: Register, at: Register, end: Register
) -> Place:
    number = frame[at]
    if rarely(number >= frame[end]):
        return pc, frame
    take_step(m)
    frame[into], frame[at] = number, number + 1
    return body, frame


@control_operation
def next_rope_item(m: Machine, pc: int, frame: Frame, body: Label, into: Register, rest: Register) -> Place:
    take_step(m)
    frame[into], frame[rest] = item_at(m, frame[rest], 0), suffix(m, frame[rest], 1)
    return body, frame


_ROPE_WIDTH = next_rope_item.width


@control_operation
def next_item(m: Machine, pc: int, frame: Frame, body: Label, into: Register, rest: Register) -> Place:
    """Takes a slice's next item. It leaves ropes to the `next_rope_item` after it, and so calls nothing."""
    items = frame[rest]
    if rarely(length(items) == 0):
        return pc + _ROPE_WIDTH * (items == EMPTY), frame
    take_step(m)
    frame[into], frame[rest] = item(m, items, 0), after(items, 1)
    return body, frame


@control_operation
def call(m: Machine, pc: int, frame: Frame, target: Immediate, base: Register, result: Register) -> Place:
    return target, _push_frame(m, target, pc, shifted(frame, base))


@control_operation
def call_value(
    m: Machine, pc: int, frame: Frame, function: Register, count: Immediate, base: Register, result: Register
) -> Place:
    value = frame[function]
    callee = _push_frame(m, value, pc, shifted(frame, base))
    return open_closure(m, value, callee, count), callee


@control_operation
def tail_call(
    m: Machine, pc: int, frame: Frame, target: Immediate, base: Register, count: Immediate
) -> Place:
    _reuse_frame(m, target, frame, base, count)
    return target, frame


@control_operation
def tail_call_value(
    m: Machine, pc: int, frame: Frame, function: Register, base: Register, count: Immediate
) -> Place:
    value = frame[function]
    _reuse_frame(m, value, frame, base, count)
    return open_closure(m, value, frame, count), frame


@control_operation
def return_to(
    m: Machine, pc: int, frame: Frame, value: Register, back: Immediate, base: Immediate, result: Immediate
) -> Place:
    """Returns to a call that is known, as native code can know it."""
    caller = shifted(frame, -base)
    caller[result] = frame[value]
    return back, caller


_return_to = return_to.function


@control_operation
def return_(m: Machine, pc: int, frame: Frame, value: Register) -> Place:
    back = frame[RETURN_ADDRESS]
    base, result = m.code[back - BASE_BEFORE_RETURN], m.code[back - DESTINATION_BEFORE_RETURN]
    place: Place = _return_to(m, pc, frame, value, back, base, result)
    return place


@value_operation
def halt(m: Machine, value: Word) -> None:
    m.state.result = value
    fail(RETURNED)


@value_operation
def host(site: Immediate, first: Register, result: Register) -> None:
    """Leaves the loop. Python reads these operands, writes the result and steps past the instruction."""
    fail(HOST_CALL)


@value_operation
def raise_(m: Machine, error: Word) -> None:
    m.state.result = error
    fail(RAISED)


@control_operation
def enter_try(m: Machine, pc: int, frame: Frame, catch: Label, first: Register) -> Place:
    """Installs a handler. When it jumps to `catch`, the register `first` holds the error."""
    record = shifted(frame, first)
    record[OUTER_HANDLER], record[CATCH_ADDRESS] = m.state.handler, catch
    record[TRY_FRAME], record[TRY_DEADLINE] = stack_index(m, frame), m.state.deadline
    m.state.handler = stack_index(m, record)
    return pc, frame


@value_operation
def leave_try(m: Machine) -> None:
    m.state.handler = m.stack[m.state.handler + OUTER_HANDLER]


@value_operation
def limit_steps(m: Machine, steps: int) -> int:
    """Gives the deadline to restore."""
    outer = m.state.deadline
    m.state.deadline = min(outer, m.state.steps + max(steps, 0))
    m.state.horizon = min(m.state.horizon, m.state.deadline)
    return outer


@value_operation
def restore_steps(m: Machine, deadline: int) -> None:
    m.state.deadline = deadline
