"""Lets primitives read, allocate and write, and pay for their work.

Nothing moves during an instruction. One that runs out of memory is run again after a collection, so a
primitive allocates before it writes to anything that a program can see. It writes to its own new slices
by `fill`, and to older ones only by `refill` or `store`, which tell the collector.
"""

from stlisp.limits import LONGEST_LIST
from stlisp.machine.hints import rarely
from stlisp.machine.jit import CHECKED, inline, kernel
from stlisp.machine.state import (
    BROKEN,
    CARD_SHIFT,
    FOREVER,
    NEEDS_MEMORY,
    TOO_MUCH_MEMORY,
    TOO_MUCH_TIME,
    Machine,
    fail,
)
from stlisp.machine.words import EMPTY, FREE, Word, is_slice, length, make_slice, start

ITEMS_PER_STEP = 8
SMALLEST_SLACK = 3


@inline
def address_in(m: Machine, items: Word, index: int) -> int:
    if CHECKED and not (is_slice(items) and 0 <= index < length(items) <= m.state.top - start(items)):
        fail(BROKEN)
    return start(items) + index


@inline
def item(m: Machine, items: Word, index: int) -> Word:
    return m.heap[address_in(m, items, index)]


@inline
def fill(m: Machine, items: Word, index: int, value: Word) -> None:
    """Writes into a slice that this instruction allocated."""
    m.heap[address_in(m, items, index)] = value


@inline
def overwrite(m: Machine, address: int, value: Word) -> None:
    if rarely(address < m.state.old):
        m.heap[m.state.cards + (address >> CARD_SHIFT)] = True
    m.heap[address] = value


@inline
def refill(m: Machine, items: Word, index: int, value: Word) -> None:
    """Writes into a slice that an earlier instruction allocated, and that no program has seen yet."""
    overwrite(m, address_in(m, items, index), value)


@inline
def tag_of(m: Machine, value: Word) -> int:
    """Returns the constructor of a value whose type has several."""
    return item(m, value, 0) if is_slice(value) else value


@inline
def charge(m: Machine, items: int) -> None:
    """Counts work on many items as steps. Call it before the work, which a step limit may then prevent."""
    m.state.steps += items // ITEMS_PER_STEP
    if rarely(m.state.steps > m.state.deadline):
        fail(TOO_MUCH_TIME)


@inline
def affordable(m: Machine) -> int:
    """Says how many items can be charged for without passing the step limit."""
    return min(m.state.deadline - m.state.steps + 1, FOREVER >> 6) * ITEMS_PER_STEP


@inline
def reserve(m: Machine, count: int) -> int:
    """Returns the address of `count` new words, which are not initialised."""
    address = m.state.top
    if rarely(address + count > m.state.threshold):
        if address + count > m.state.ceiling:
            fail(NEEDS_MEMORY)
        m.state.horizon = 0
    m.state.top = address + count
    return address


@inline
def allocate(m: Machine, count: int) -> Word:
    """Returns a new slice, for the caller to fill. `count` is not negative."""
    if rarely(count > LONGEST_LIST):
        fail(TOO_MUCH_MEMORY)
    return make_slice(reserve(m, count), count)


@inline
def new_list(m: Machine, count: int) -> Word:
    """Allocates a slice and charges for filling it. Too large a count costs what the longest list does."""
    charge(m, min(count, LONGEST_LIST))
    return allocate(m, count)


@inline
def pair(m: Machine, first: Word, second: Word) -> Word:
    both = allocate(m, 2)
    fill(m, both, 0, first)
    fill(m, both, 1, second)
    return both


@inline
def trim(m: Machine, newest: Word, count: int) -> Word:
    """Keeps the first `count` items of the slice allocated last, and gives back the rest."""
    m.state.top -= length(newest) - count
    return make_slice(start(newest), count)


@inline
def release(m: Machine, top: int) -> None:
    """Gives back what was allocated from `top` on, but for the flat forms of ropes, which must last."""
    m.state.top = max(top, m.state.flattened)


@inline
def copy_items(m: Machine, source: Word, target: Word, offset: int) -> None:
    for index in range(length(source)):
        fill(m, target, offset + index, item(m, source, index))


@kernel
def _may_grow_among_survivors(m: Machine, low: int, high: int, first: int, count: int) -> bool:
    """Says whether a list may grow to this extent, which must not cross a border between generations."""
    if low >= m.state.old:
        return high <= m.state.survivors
    for card in range(first >> CARD_SHIFT, ((first + count) >> CARD_SHIFT) + 1):
        m.heap[m.state.cards + card] = True
    return high <= m.state.old


@inline
def _claim_slack(m: Machine, low: int, high: int, first: int, count: int) -> bool:
    """Says whether these words, at an end of what is to be a list from `low` to `high`, are free to fill."""
    m.state.changes += 1
    if low < m.state.mark or first + count > m.state.top:
        return False
    index = 0
    while index < count and m.heap[first + index] == FREE:
        index += 1
    if index < count:
        return False
    return not rarely(low < m.state.survivors) or _may_grow_among_survivors(m, low, high, first, count)


@kernel
def copy_with_slack(m: Machine, items: Word, before: int, after: int) -> Word:
    """Copies a list with much slack where it grows and some opposite, so growth at both ends is linear."""
    count = before + length(items) + after
    if count > LONGEST_LIST:
        fail(TOO_MUCH_MEMORY)
    charge(m, length(items))
    much, little = length(items) // 2 + SMALLEST_SLACK, length(items) // 8
    left, right = (much, little) if before else (little, much)
    first = reserve(m, left + count + right) + left
    for address in range(first - left, first):
        m.heap[address] = FREE
    for address in range(first + count, first + count + right):
        m.heap[address] = FREE
    grown = make_slice(first, count)
    copy_items(m, items, grown, before)
    return grown


@inline
def room_left(m: Machine, items: Word, count: int) -> Word:
    """Returns `items` after `count` new places (at least one) to fill, or EMPTY if those are taken."""
    first, total = start(items) - count, length(items) + count
    if count < total <= LONGEST_LIST and _claim_slack(m, first, first + total, first, count):
        return make_slice(first, total)
    return EMPTY


@inline
def room_right(m: Machine, items: Word, count: int) -> Word:
    """Returns `items` before `count` new places (at least one) to fill, or EMPTY if those are taken."""
    end, total = start(items) + length(items), length(items) + count
    if count < total <= LONGEST_LIST:
        if end == m.state.top and start(items) >= max(m.state.mark, m.state.survivors):
            reserve(m, count)
            return make_slice(start(items), total)
        if _claim_slack(m, start(items), end + count, end, count):
            return make_slice(start(items), total)
    return EMPTY


@inline
def grow_right(m: Machine, items: Word, count: int) -> Word:
    """Returns `items` before `count` new places to fill, in a copy if there is no room."""
    grown = room_right(m, items, count)
    return grown if grown != EMPTY else copy_with_slack(m, items, 0, count)


@inline
def store(m: Machine, address: int, value: Word) -> None:
    """Writes to a global, a box or an array, in a way that a search can undo."""
    if address < m.state.protected:
        flags, bit = m.state.logged_bits + (address >> 6), 1 << (address & 63)
        if rarely(m.heap[flags] & bit == 0):
            entry = m.state.undo_log + m.state.logged
            if entry == m.state.scratch:
                fail(TOO_MUCH_MEMORY)
            m.heap[flags] |= bit
            m.heap[entry], m.heap[entry + 1] = address, m.heap[address]
            m.state.logged += 2
    m.state.changes += 1
    overwrite(m, address, value)
