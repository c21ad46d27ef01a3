"""Collects garbage by generational mark-compact: it marks live words in a bitmap, and slides them down.

Every word says whether it is a slice, so there are no headers and no stack maps. A dead register may hold
a slice from before the last collection; that keeps some garbage for a while. Calls that have ended are wiped
from the stack when an error is caught and when Python next calls, so that they cannot keep the heap full.

Only words above the mark move. The roots are the stack and the globals; in a search, where the globals are
below the mark, they are the stack and the words that the undo log names.

Outside a search, what has survived two collections is old, and most collections leave that alone too. Their
further roots are the cards of old words that may refer to newer ones. They take time only for what is new and
live, and so can come often enough that new words stay in the processor's cache.
"""

from stlisp.limits import LONGEST_LIST
from stlisp.machine.hints import rarely
from stlisp.machine.jit import CHECKED, inline, kernel
from stlisp.machine.state import CARD_SHIFT, HEAP_START, Machine
from stlisp.machine.words import (
    FREE,
    SLICE_TAG,
    UNSET,
    Word,
    count_ones,
    is_rope,
    is_slice,
    least_reference,
    length,
    make_slice,
    node_of,
    rope_at,
    shift_right,
    start,
    trailing_zeros,
)

NURSERY_WORDS = 1 << 19
AMPLE_RATIO, MOST_AMPLE_WORDS = 8, 1 << 21  # while memory is cheap, fewer collections are worth more of it
SEARCH_NURSERY_WORDS = 1 << 16  # each worker has its own
BLOCK_SHIFT = 6
BLOCK_WORDS = 1 << BLOCK_SHIFT
BLOCK_MASK = BLOCK_WORDS - 1
FULL = -1
LONG_LIST = 1 if CHECKED else 64
LARGEST_OLD_SHARE = 8  # of the heap, so that old garbage never makes the memory seem full


@inline
def _referent(word: Word) -> Word:
    return node_of(word) if is_rope(word) else word


@inline
def _moves(m: Machine, word: Word) -> bool:
    words = _referent(word)
    return is_slice(words) and m.state.mark <= start(words) <= m.state.top - length(words)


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
    """Says whether a block's words are all below `bound`. Slices are the largest, in order of start."""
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


@inline
def _is_unmarked_slack(m: Machine, offset: int) -> bool:
    marks = m.heap[m.state.live_bits + (offset >> BLOCK_SHIFT)]
    return m.heap[m.state.mark + offset] == FREE and marks >> (offset & BLOCK_MASK) & 1 == 0


@inline
def _extent(m: Machine, word: Word) -> tuple[int, int]:
    """Returns the offsets to mark between. A long list keeps its slack, or it would be copied each time."""
    offset = start(word) - m.state.mark
    end = offset + length(word)
    if rarely(length(word) >= LONG_LIST) and m.state.old > 0:
        while offset > 0 and _is_unmarked_slack(m, offset - 1):
            offset -= 1
        while end < m.state.top - m.state.mark and _is_unmarked_slack(m, end):
            end += 1
    return offset, end


@kernel
def _mark(m: Machine, root: Word) -> None:
    base, bits, bottom = m.state.mark, m.state.live_bits, m.state.scratch
    m.heap[bottom] = _referent(root)
    pending = bottom + 1
    while pending > bottom:
        pending -= 1
        offset, end = _extent(m, m.heap[pending])
        while offset < end:
            block, bit = bits + (offset >> BLOCK_SHIFT), 1 << (offset & BLOCK_MASK)
            if m.heap[block] & bit:
                offset = _next_unmarked(m, offset)
                continue
            offset = _mark_run(m, offset, end)
            word = m.heap[base + offset - 1]
            if _moves(m, word):
                if offset < end:
                    m.heap[pending] = make_slice(base + offset, min(end - offset, LONGEST_LIST))
                    pending += 1
                offset, end = _extent(m, _referent(word))


@inline
def _new_address(m: Machine, address: int) -> int:
    offset = address - m.state.mark
    block = offset >> BLOCK_SHIFT
    earlier = m.heap[m.state.live_bits + block] & ~(FULL << (offset & BLOCK_MASK))
    return m.heap[m.state.block_table + block] + count_ones(earlier)


@inline
def _moved(m: Machine, word: Word) -> Word:
    address = _new_address(m, start(_referent(word)))
    return rope_at(address) if is_rope(word) else make_slice(address, length(word))


@inline
def _visit(m: Machine, word: Word, marking: bool) -> Word:
    if not _moves(m, word):
        return word
    if marking:
        _mark(m, word)
        return word
    return _moved(m, word)


@inline
def _visit_card(m: Machine, card: int, marking: bool) -> bool:
    """Visits a card's old words that refer to newer ones, and says whether there were any."""
    newer, found = least_reference(m.state.old), False
    end = min(m.state.old, (card + 1) << CARD_SHIFT)
    for first in range(card << CARD_SHIFT, end, BLOCK_WORDS):
        for address in range(first, first if _all_below(m, first, newer) else min(first + BLOCK_WORDS, end)):
            if m.heap[address] >= newer:
                m.heap[address], found = _visit(m, m.heap[address], marking), True
    return found


@inline
def _cards_below(address: int) -> int:
    return -(-address >> CARD_SHIFT)


@kernel
def _visit_roots(m: Machine, stack_words: int, marking: bool) -> None:
    for index in range(stack_words):
        m.stack[index] = _visit(m, m.stack[index], marking)
    in_search = m.state.protected > 0
    for index in range(m.state.logged // 2 if in_search else m.state.globals_used):
        address = m.heap[m.state.undo_log + 2 * index] if in_search else index
        m.heap[address] = _visit(m, m.heap[address], marking)
    cards = m.state.cards
    for card in range(HEAP_START >> CARD_SHIFT, _cards_below(m.state.old)):
        if m.heap[cards + card]:
            m.heap[cards + card] = _visit_card(m, card, marking)


@inline
def _slide(m: Machine, blocks: int) -> int:
    target, settled = m.state.mark, 0
    while m.heap[m.state.live_bits + settled] == FULL:  # lasting data gathers at the bottom, and stays there
        settled += 1
    first_moved = least_reference(target + (settled << BLOCK_SHIFT))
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
def schedule_collection(m: Machine, visited_words: int) -> None:
    """Allows allocation in proportion to what the next collection is likely to visit."""
    ample = min(max(NURSERY_WORDS, AMPLE_RATIO * visited_words), MOST_AMPLE_WORDS)
    room = max(SEARCH_NURSERY_WORDS if m.state.muted else ample, 2 * visited_words)
    m.state.threshold = min(m.state.top + (0 if CHECKED else room), m.state.ceiling)


@inline
def _find_live(m: Machine, stack_words: int) -> int:
    """Fills the bitmap, and the table of where each block's live words will go. Gives the count of blocks."""
    state = m.state
    blocks = ((state.top - state.mark) >> BLOCK_SHIFT) + 2  # the last is never full, which ends every skip
    for block in range(blocks):
        m.heap[state.live_bits + block] = 0
        m.heap[state.block_table + block] = block + 1
    _visit_roots(m, stack_words, True)
    target = state.mark
    for block in range(blocks):
        m.heap[state.block_table + block] = target
        target += count_ones(m.heap[state.live_bits + block])
    return blocks


@inline
def _age(m: Machine, old: int) -> None:
    """Makes the words below `old` old, unless they are so many that the next collection should be full."""
    state = m.state
    if state.old == 0:
        state.old_limit = min(2 * (old - state.mark), state.heap_end // LARGEST_OLD_SHARE)
    if state.muted or old - state.mark > state.old_limit:
        state.old = state.survivors = 0
        return
    for card in range(max(state.old, state.mark) >> CARD_SHIFT, _cards_below(old)):
        m.heap[state.cards + card] = state.old > 0  # after a full collection, nothing is newer
    state.old, state.survivors = old, state.top


@kernel
def collect(m: Machine, stack_words: int) -> None:
    """Collects the new words, or all those above the mark if `state.old` is 0."""
    state, mark = m.state, m.state.mark
    state.mark = max(mark, state.old)
    blocks = _find_live(m, stack_words)
    _visit_roots(m, stack_words, False)
    top = _slide(m, blocks)
    if CHECKED:
        for address in range(top, state.top):
            m.heap[address] = UNSET
    old, live = _new_address(m, state.survivors) if state.old else top, top - state.mark
    state.mark, state.top, state.changes = mark, top, state.changes + state.top
    state.flattened = 0
    _age(m, old)
    schedule_collection(m, live + stack_words + state.logged + state.globals_used + _cards_below(state.old))
