"""Makes ropes (Boehm, Atkinson and Plass, 1995) of long lists that cannot grow where they lie.

A list grows into the free words beside it. Once another list has taken those, as after a pop or in a second
branch of a search, it must be copied, which would make a stack quadratic. So a long list is copied only as
often as the program's other work has paid for. Otherwise the result is a rope: a node that joins two lists,
of which the one at the growing end is short. A rope is splayed (Sleator and Tarjan, 1985), so the leaves in
use stay near its root, and any item takes logarithmic time on average.

The functions here take any list. Every other primitive is given its lists `flat`, and flattens the lists
inside them itself. A node remembers its flat form. A sandbox makes no ropes and its image holds none, so a
search meets only slices.
"""

from typing import NamedTuple

from stlisp.limits import LONGEST_LIST
from stlisp.machine.hints import keep_apart, rarely
from stlisp.machine.jit import CHECKED, entry, inline, kernel
from stlisp.machine.memory import (
    ITEMS_PER_STEP,
    allocate,
    charge,
    copy_items,
    copy_with_slack,
    fill,
    item,
    new_list,
    overwrite,
    refill,
    room_left,
    room_right,
)
from stlisp.machine.state import BAD_LIST_ELEMENT, HEAP_START, TOO_MUCH_MEMORY, Machine, attach, fail
from stlisp.machine.words import (
    EMPTY,
    NODE_WORDS,
    Word,
    after,
    is_rope,
    length,
    node_of,
    part,
    rope_at,
    start,
)

LEFT, RIGHT, SIZE = range(NODE_WORDS)  # once it is flat, LEFT is the slice and RIGHT is EMPTY

SHORT = 2 if CHECKED else 32  # items, which are always worth copying
DEEPEST = 2 if CHECKED else 16  # nodes that a look-up passes before it reshapes the rope
ITEMS_PER_CREDIT = 2  # so that a list that grows by long pieces pays for its own copies


class _Split(NamedTuple):
    """Holds a rope's parts around one item, which is at `place` in the slice `leaf`."""

    front: Word
    leaf: Word
    place: int
    back: Word


@inline
def size(m: Machine, xs: Word) -> int:
    return item(m, node_of(xs), SIZE) if rarely(is_rope(xs)) else length(xs)


@inline
def _is_joined(xs: Word) -> bool:
    """Says whether a list is a rope, in a way that LLVM can rule out wherever it knows of a length."""
    return rarely(length(xs) == 0) and xs != EMPTY


@inline
def _halves(m: Machine, rope: Word) -> tuple[Word, Word]:
    return item(m, node_of(rope), LEFT), item(m, node_of(rope), RIGHT)


@inline
def _reshape(m: Machine, rope: Word, left: Word, right: Word) -> None:
    """Gives a rope new halves. They have the same items, so no program can tell."""
    refill(m, node_of(rope), LEFT, left)
    refill(m, node_of(rope), RIGHT, right)


@kernel
def _linked(m: Machine, left: Word, right: Word) -> Word:
    if left == EMPTY or right == EMPTY:
        return left | right
    node = allocate(m, NODE_WORDS)
    fill(m, node, LEFT, left)
    fill(m, node, RIGHT, right)
    fill(m, node, SIZE, size(m, left) + size(m, right))
    m.state.has_ropes = True
    return rope_at(start(node))


@kernel
def _flatten(m: Machine, rope: Word) -> Word:
    """Copies a rope into a slice, with no stack: each right half waits in the place of its first item."""
    keep_apart()
    left, right = _halves(m, rope)
    if right == EMPTY:
        return left
    items, filled = new_list(m, size(m, rope)), 0
    m.state.flattened = m.state.top
    fill(m, items, 0, rope)
    while filled < length(items):
        piece = item(m, items, filled)
        while is_rope(piece):
            left, right = _halves(m, piece)
            if right != EMPTY:
                fill(m, items, filled + size(m, left), right)
                _reshape(m, piece, part(items, filled, size(m, piece)), EMPTY)
            piece = left
        copy_items(m, piece, items, filled)
        filled += length(piece)
    return items


@inline
def flat(m: Machine, value: Word) -> Word:
    """Gives a rope's items as a slice, and any other value as it is."""
    return _flatten(m, value) if rarely(is_rope(value)) else value


@inline
def flat_list(m: Machine, xs: Word) -> Word:
    """Does the work of `flat` more quickly, for a list that is seldom empty."""
    return _flatten(m, xs) if _is_joined(xs) else xs


@inline
def _may_copy(m: Machine, count: int) -> bool:
    """Says whether a copy is paid for. Each step earns a step of copying, up to twice the heap's worth."""
    state = m.state
    if count <= SHORT or state.muted:
        return True
    state.credit_used = max(state.credit_used, state.steps - 2 * (state.top - HEAP_START) // ITEMS_PER_STEP)
    return not CHECKED and state.credit_used + count // ITEMS_PER_STEP <= state.steps


@inline
def _pay_for_copy(m: Machine, steps_before: int) -> None:
    m.state.credit_used += 2 * (m.state.steps - steps_before)  # the copy's own steps must earn nothing


@kernel
def _splay(m: Machine, rope: Word, index: int) -> _Split:
    """Joins the parts beside the path in pairs, which halves its depth. The rope takes the new shape."""
    front = back = unpaired_front = unpaired_back = EMPTY
    xs, depth = rope, 0
    while is_rope(xs):
        left, right = _halves(m, xs)
        if index >= size(m, left):
            xs, index = right, index - size(m, left)
            if unpaired_front != EMPTY:
                front, left = _linked(m, front, _linked(m, unpaired_front, left)), EMPTY
            unpaired_front = left
        else:
            xs = left
            if unpaired_back != EMPTY:
                back, right = _linked(m, _linked(m, right, unpaired_back), back), EMPTY
            unpaired_back = right
        depth += 1
    front, back = _linked(m, front, unpaired_front), _linked(m, unpaired_back, back)
    if depth > 1:
        left, right = (xs, back) if front == EMPTY else (front, _linked(m, xs, back))
        _reshape(m, rope, left, right)
        charge(m, depth)
    return _Split(front, xs, index, back)


@kernel
def _rope_item(m: Machine, rope: Word, index: int) -> Word:
    if not 0 <= index < size(m, rope):
        fail(BAD_LIST_ELEMENT)
    xs, place = rope, index
    for _ in range(DEEPEST):
        left, right = _halves(m, xs)
        xs, place = (left, place) if place < size(m, left) else (right, place - size(m, left))
        if not is_rope(xs):
            return item(m, xs, place)
    if _may_copy(m, size(m, rope)):
        steps, items = m.state.steps, _flatten(m, rope)
        _pay_for_copy(m, steps)
        return item(m, items, index)
    split = _splay(m, rope, index)
    return item(m, split.leaf, split.place)


@inline
def item_at(m: Machine, xs: Word, index: int) -> Word:
    """Raises `Bad-List-Element` if there is no such item."""
    if rarely((index < 0) | (index >= length(xs))):
        if not _is_joined(xs):
            fail(BAD_LIST_ELEMENT)
        return _rope_item(m, xs, index)
    return item(m, xs, index)


@kernel
def _rope_prefix(m: Machine, rope: Word, count: int) -> Word:
    if not 0 < count < size(m, rope):
        return rope if count > 0 else EMPTY
    split = _splay(m, rope, count - 1)
    return _linked(m, split.front, part(split.leaf, 0, split.place + 1))


@kernel
def _rope_suffix(m: Machine, rope: Word, skipped: int) -> Word:
    if skipped >= size(m, rope):
        return EMPTY
    split = _splay(m, rope, skipped)
    return _linked(m, after(split.leaf, split.place), split.back)


@inline
def prefix(m: Machine, xs: Word, count: int) -> Word:
    """Gives the first `count` items, or as many as there are."""
    return _rope_prefix(m, xs, count) if _is_joined(xs) else part(xs, 0, min(count, length(xs)))


@inline
def suffix(m: Machine, xs: Word, skipped: int) -> Word:
    """Gives all but the first `skipped` items. That number is not negative."""
    return _rope_suffix(m, xs, skipped) if _is_joined(xs) else after(xs, skipped)


@inline
def _room(m: Machine, xs: Word, before: int, behind: int) -> Word:
    return room_left(m, xs, before) if before else room_right(m, xs, behind)


@kernel
def _grown_apart(m: Machine, xs: Word, before: int, behind: int) -> tuple[Word, Word]:
    """Does the work of `_grown` for a rope, or for a long slice that has no room."""
    keep_apart()
    if size(m, xs) + before + behind > LONGEST_LIST:
        fail(TOO_MUCH_MEMORY)
    end, rest = xs, EMPTY
    if is_rope(xs):
        split = _splay(m, xs, 0 if before else size(m, xs) - 1)
        end, rest = split.leaf, split.back if before else split.front
        grown = _room(m, end, before, behind)
        if grown != EMPTY:
            return grown, rest
    steps = m.state.steps
    if _may_copy(m, size(m, xs)):
        end, rest = flat(m, xs), EMPTY
    elif length(end) > SHORT:
        end, rest = EMPTY, xs
    grown = copy_with_slack(m, end, before, behind)
    if rest == EMPTY:
        _pay_for_copy(m, steps)
    return grown, rest


@inline
def _moved(m: Machine, xs: Word, before: int, behind: int) -> tuple[Word, Word]:
    """Does the work of `_grown` for a list that has no room where it lies."""
    if rarely(length(xs) > SHORT or is_rope(xs)):
        return _grown_apart(m, xs, before, behind)
    return copy_with_slack(m, xs, before, behind), EMPTY


@inline
def _grown(m: Machine, xs: Word, before: int, behind: int) -> tuple[Word, Word]:
    """Gives a slice with new places at one end and that end of `xs` in the others, and the rest of `xs`."""
    grown = _room(m, xs, before, behind)
    return _moved(m, xs, before, behind) if rarely(grown == EMPTY) else (grown, EMPTY)


@kernel
def _prepended_elsewhere(m: Machine, x: Word, xs: Word) -> Word:
    keep_apart()
    grown, rest = _moved(m, xs, 1, 0)
    fill(m, grown, 0, x)
    return _linked(m, grown, rest) if rarely(rest != EMPTY) else grown


@kernel
def _appended_elsewhere(m: Machine, xs: Word, x: Word) -> Word:
    keep_apart()
    grown, rest = _moved(m, xs, 0, 1)
    fill(m, grown, length(grown) - 1, x)
    return _linked(m, rest, grown) if rarely(rest != EMPTY) else grown


@inline
def prepended(m: Machine, x: Word, xs: Word) -> Word:
    grown = room_left(m, xs, 1)
    if rarely(grown == EMPTY):
        return _prepended_elsewhere(m, x, xs)
    fill(m, grown, 0, x)
    return grown


@inline
def appended(m: Machine, xs: Word, x: Word) -> Word:
    grown = room_right(m, xs, 1)
    if rarely(grown == EMPTY):
        return _appended_elsewhere(m, xs, x)
    fill(m, grown, length(xs), x)
    return grown


@inline
def _paid_piece(m: Machine, xs: Word) -> Word:
    piece = flat_list(m, xs)
    charge(m, length(piece))
    m.state.credit_used -= length(piece) // ITEMS_PER_CREDIT
    return piece


@kernel
def concatenated(m: Machine, front: Word, back: Word) -> Word:
    """Grows the longer list, so that adding pieces at either end takes amortised time in the pieces."""
    if front == EMPTY or back == EMPTY:
        return front | back
    if size(m, front) < size(m, back):
        piece = _paid_piece(m, front)
        grown, rest = _grown(m, back, length(piece), 0)
        copy_items(m, piece, grown, 0)
        return _linked(m, grown, rest) if rarely(rest != EMPTY) else grown
    piece = _paid_piece(m, back)
    grown, rest = _grown(m, front, 0, length(piece))
    copy_items(m, piece, grown, length(grown) - length(piece))
    return _linked(m, rest, grown) if rarely(rest != EMPTY) else grown


@kernel
def _flatten_between(m: Machine, low: int, high: int) -> None:
    """Flattens the ropes at these addresses, newest first, which flattens those they were made from."""
    for address in range(high - 1, low - 1, -1):
        if is_rope(m.heap[address]):
            overwrite(m, address, _flatten(m, m.heap[address]))


@inline
def flatten_items(m: Machine, lists: Word) -> None:
    """Puts slices in place of the ropes that a slice holds, which no program can tell."""
    if rarely(m.state.has_ropes != 0):
        _flatten_between(m, start(lists), start(lists) + length(lists))


@entry("long lists")
def flatten_all(address: int) -> None:
    """Replaces every rope by its slice. It must follow a full collection, so that every word is live."""
    m = attach(address)
    _flatten_between(m, 0, m.state.globals_used)
    low = HEAP_START
    while low < m.state.top:
        high = m.state.top
        _flatten_between(m, low, high)
        low = high
    m.state.has_ropes = False
