"""The collector: it marks live words in a bitmap, then slides them down in order.

Every word says whether it is a slice, so there are no headers and no stack maps. A dead register may hold
a slice from before the last collection; that keeps some garbage for a while, and harms nothing.

Only words above the mark move. The roots are the stack and the globals; in a search, where the globals are
below the mark, they are the stack and the words that the undo log names.

Outside a search, what has survived is old, and most collections take it to be live without following it. They
find its references to newer words by a vectorised scan, so no write needs a barrier.
"""

from stlisp.machine.jit import CHECKED, inline, kernel
from stlisp.machine.state import Machine
from stlisp.machine.words import (
    EMPTY,
    SLICE_TAG,
    UNSET,
    Word,
    count_ones,
    is_slice,
    length,
    make_slice,
    shift_right,
    start,
    trailing_zeros,
)

NURSERY_WORDS = 1 << 16
BLOCK_SHIFT = 6
BLOCK_WORDS = 1 << BLOCK_SHIFT
BLOCK_MASK = BLOCK_WORDS - 1
FULL = -1
FEWEST_OLD_BLOCKS = 64
LARGEST_OLD_SHARE = 8  # of the heap, so that old garbage never makes the memory seem full


@inline
def _moves(m: Machine, word: Word) -> bool:
    return is_slice(word) and m.state.mark <= start(word) <= m.state.top - length(word)


@inline
def _next_unmarked(m: Machine, offset: int) -> int:
    """Skips marked runs by path halving, or a deep recursion over one list would take quadratic time."""
    bits, skips = m.state.live_bits, m.state.block_table
    block = offset >> BLOCK_SHIFT
    unmarked = shift_right(~m.heap[bits + block], offset & BLOCK_MASK)
    if unmarked:
        return offset + trailing_zeros(unmarked)
    block += 1
    while m.heap[bits + block] == FULL:
        onward = m.heap[skips + block]
        if m.heap[bits + onward] == FULL:
            onward = m.heap[skips + onward]
            m.heap[skips + block] = onward
        block = onward
    return (block << BLOCK_SHIFT) + trailing_zeros(~m.heap[bits + block])


@inline
def _all_below(m: Machine, block_start: int, bound: Word) -> bool:
    """Vectorised. Slices are the largest words, and are in the order of their starts."""
    found = False
    for index in range(BLOCK_WORDS):
        found |= m.heap[block_start + index] >= bound
    return not found


@inline
def _mark_run(m: Machine, offset: int, end: int) -> int:
    """Marks from an unmarked word to the next slice, mark or block, and gives the offset after that."""
    block, place = m.state.live_bits + (offset >> BLOCK_SHIFT), offset & BLOCK_MASK
    room = min(end - offset, BLOCK_WORDS - place, trailing_zeros(shift_right(m.heap[block], place)))
    first = m.state.mark + offset
    count = BLOCK_WORDS if room == BLOCK_WORDS and _all_below(m, first, SLICE_TAG) else 1
    while count < room and m.heap[first + count - 1] < SLICE_TAG:
        count += 1
    m.heap[block] |= shift_right(FULL, BLOCK_WORDS - count) << place
    return offset + count


@kernel
def _mark(m: Machine, root: Word) -> None:
    base, bits, bottom = m.state.mark, m.state.live_bits, m.state.scratch
    m.heap[bottom] = root
    pending = bottom + 1
    while pending > bottom:
        pending -= 1
        offset = start(m.heap[pending]) - base
        end = offset + length(m.heap[pending])
        while offset < end:
            block, bit = bits + (offset >> BLOCK_SHIFT), 1 << (offset & BLOCK_MASK)
            if m.heap[block] & bit:
                offset = _next_unmarked(m, offset)
                continue
            offset = _mark_run(m, offset, end)
            word = m.heap[base + offset - 1]
            if _moves(m, word):
                if offset < end:
                    m.heap[pending] = make_slice(base + offset, end - offset)
                    pending += 1
                offset = start(word) - base
                end = offset + length(word)


@inline
def _moved(m: Machine, word: Word) -> Word:
    offset = start(word) - m.state.mark
    block = offset >> BLOCK_SHIFT
    earlier = m.heap[m.state.live_bits + block] & ~(FULL << (offset & BLOCK_MASK))
    return make_slice(m.heap[m.state.block_table + block] + count_ones(earlier), length(word))


@inline
def _visit(m: Machine, word: Word, marking: bool) -> Word:
    if not _moves(m, word):
        return word
    if marking:
        _mark(m, word)
        return word
    return _moved(m, word)


@kernel
def _visit_roots(m: Machine, stack_words: int, marking: bool) -> None:
    for index in range(stack_words):
        m.stack[index] = _visit(m, m.stack[index], marking)
    in_search = m.state.protected > 0
    for index in range(m.state.logged // 2 if in_search else m.state.globals_used):
        address = m.heap[m.state.undo_log + 2 * index] if in_search else index
        m.heap[address] = _visit(m, m.heap[address], marking)


@inline
def _mark_from_old(m: Machine) -> None:
    for block in range(m.state.old_blocks):
        m.heap[m.state.live_bits + block] = FULL
    end = m.state.mark + (m.state.old_blocks << BLOCK_SHIFT)
    newer = make_slice(end, 1)
    for first in range(m.state.mark, end, BLOCK_WORDS):
        for address in range(first, first if _all_below(m, first, newer) else first + BLOCK_WORDS):
            if m.heap[address] >= newer:
                _visit(m, m.heap[address], True)


@inline
def _age(m: Machine) -> None:
    """Ends the old words with at least one of padding, so that no list can grow across the border."""
    state = m.state
    blocks = ((state.top - state.mark) >> BLOCK_SHIFT) + 1
    if state.old_blocks == 0:
        state.old_limit = min(2 * blocks, (state.heap_end >> BLOCK_SHIFT) // LARGEST_OLD_SHARE)
    state.old_blocks = blocks if FEWEST_OLD_BLOCKS <= blocks <= state.old_limit and not state.muted else 0
    while state.top < state.mark + (state.old_blocks << BLOCK_SHIFT):
        m.heap[state.top] = EMPTY
        state.top += 1


@inline
def _slide(m: Machine, blocks: int) -> int:
    target, settled = m.state.mark, 0
    while m.heap[m.state.live_bits + settled] == FULL:  # old data gathers at the bottom, and stays there
        settled += 1
    first_moved = make_slice(target + (settled << BLOCK_SHIFT), 1)
    for block in range(blocks):
        live, source = m.heap[m.state.live_bits + block], m.state.mark + (block << BLOCK_SHIFT)
        if live == FULL and _all_below(m, source, first_moved):
            for index in range(BLOCK_WORDS if target < source else 0):
                m.heap[target + index] = m.heap[source + index]
            target += BLOCK_WORDS
            continue
        while live:
            word = m.heap[source + trailing_zeros(live)]
            m.heap[target] = _moved(m, word) if _moves(m, word) else word
            target += 1
            live &= live - 1
    return target


@inline
def schedule_collection(m: Machine, live_words: int) -> None:
    """Allows allocation in proportion to what the next collection must visit."""
    room = 0 if CHECKED else max(NURSERY_WORDS, 2 * live_words)
    m.state.threshold = min(m.state.top + room, m.state.ceiling)


@kernel
def collect(m: Machine, stack_words: int) -> None:
    state = m.state
    blocks = ((state.top - state.mark) >> BLOCK_SHIFT) + 2  # the last is never full, which ends every skip
    for block in range(blocks):
        m.heap[state.live_bits + block] = 0
        m.heap[state.block_table + block] = block + 1
    _mark_from_old(m)
    _visit_roots(m, stack_words, True)
    target = state.mark
    for block in range(blocks):
        m.heap[state.block_table + block] = target
        target += count_ones(m.heap[state.live_bits + block])
    _visit_roots(m, stack_words, False)
    top = _slide(m, blocks)
    if CHECKED:
        for address in range(top, state.top):
            m.heap[address] = UNSET
    state.top, state.changes = top, state.changes + state.top
    live = state.old_limit * BLOCK_WORDS // 2 if state.old_blocks else top - state.mark  # as last counted
    _age(m)
    schedule_collection(m, live + stack_words + state.logged + state.globals_used)
