"""Orders whole values, by the shapes of `machine.shapes`.

Lists and fields are ordered as in a dictionary, and constructors as they were declared. The smaller of two
sets or maps comes first, and those of one size are ordered as the sorted lists of their entries are.

Nothing is sorted for that. Of the entries that only one table has, the least decides, and a contest finds it.
Entries may hold tables in turn, so contests wait for each other in a chain on the heap.
"""

from typing import NamedTuple

from stlisp.machine.hints import rarely
from stlisp.machine.interrupts import heed_interrupts
from stlisp.machine.jit import inline, kernel
from stlisp.machine.linking import linked
from stlisp.machine.memory import affordable, allocate, charge, fill, item, pair, release, tag_of
from stlisp.machine.ropes import flat_list
from stlisp.machine.shapes import (
    FLOAT_SHAPE,
    ITEMS_BETWEEN_POLLS,
    SUM_SHAPE,
    TABLE_SHAPE,
    charge_walk,
    part_shape,
    same,
    too_deep,
)
from stlisp.machine.state import TOO_MUCH_TIME, Machine, fail
from stlisp.machine.tries import SIZE, TABLE_WORDS, TRIE, look_up, rows_of
from stlisp.machine.words import EMPTY, Word, as_float, length, part

SHAPE, LEFT, RIGHT, INDEX, FRAME_WORDS = range(5)
OUTER, ENTRY_SHAPE, ENTRIES, FROM_LEFT, LEAST, CHALLENGER, CONTEST_WORDS = range(7)


class _Pair(NamedTuple):
    shape: int
    a: Word
    b: Word


@inline
def _sign(a: float, b: float) -> int:
    return int(a > b) - int(a < b)


@inline
def float_precedes(x: float, y: float) -> bool:
    return (x < y) | ((x == x) & (y != y))


@inline
def _sign_at_once(m: Machine, here: _Pair) -> int:
    """Returns the order of two values, as far as it shows without looking at their parts."""
    kind = m.code[here.shape]
    if kind == FLOAT_SHAPE:
        x, y = as_float(here.a), as_float(here.b)
        return _sign(x, y) + int(x != x) - int(y != y)
    if kind == SUM_SHAPE:
        return _sign(tag_of(m, here.a), tag_of(m, here.b))
    if kind == TABLE_SHAPE:
        return _sign(item(m, here.a, SIZE), item(m, here.b, SIZE))
    return _sign(here.a, here.b) if kind < FLOAT_SHAPE else 0


@inline
def _push(m: Machine, frame: int, whole: _Pair, index: int) -> int:
    m.heap[frame + SHAPE], m.heap[frame + INDEX] = whole.shape, index
    m.heap[frame + LEFT], m.heap[frame + RIGHT] = whole.a, whole.b
    return frame + FRAME_WORDS


@inline
def _pop(m: Machine, top: int) -> tuple[int, _Pair, int]:
    frame = top - FRAME_WORDS
    whole = _Pair(m.heap[frame + SHAPE], m.heap[frame + LEFT], m.heap[frame + RIGHT])
    return frame, whole, m.heap[frame + INDEX]


@inline
def _opened(m: Machine, here: _Pair) -> _Pair:
    """Readies a pair for its parts to be compared: a sum gets its constructor's shape, and ropes go flat."""
    if m.code[here.shape] == SUM_SHAPE:
        return _Pair(part_shape(m, here.shape, tag_of(m, here.a)), here.a, here.b)
    return _Pair(here.shape, flat_list(m, here.a), flat_list(m, here.b))


@inline
def _walk(m: Machine, here: _Pair) -> tuple[int, _Pair]:
    """Returns the order at the first difference, and the outermost tables around it, or a pair of EMPTY."""
    top, index, work, budget = m.state.scratch, 0, 0, affordable(m)
    whole = tables = nothing = _Pair(0, EMPTY, EMPTY)
    sign, next_poll = _sign_at_once(m, here), ITEMS_BETWEEN_POLLS
    while sign == 0:
        if m.code[here.shape] > FLOAT_SHAPE and here.a != here.b:
            if work > budget or too_deep(m, top):
                fail(TOO_MUCH_TIME)
            if rarely(work > next_poll):
                heed_interrupts(m)
                next_poll = work + ITEMS_BETWEEN_POLLS
            top, whole, index = _push(m, top, whole, index), _opened(m, here), 0
            tables = here if m.code[here.shape] == TABLE_SHAPE and tables.a == EMPTY else tables
        while index == length(whole.a) == length(whole.b) and top > m.state.scratch:
            tables = nothing if whole.a == tables.a else tables
            top, whole, index = _pop(m, top)
        if index == min(length(whole.a), length(whole.b)):
            sign = _sign(length(whole.a), length(whole.b))
            break
        here = _Pair(part_shape(m, whole.shape, index), item(m, whole.a, index), item(m, whole.b, index))
        sign, index, work = _sign_at_once(m, here), index + 1, work + 1
    charge_walk(m, work)
    return sign, tables


@kernel
def _add_unshared(m: Machine, table: Word, other: Word, entries: Word, count: int) -> int:
    """Lists, from `count` on, the keys and values that `other` lacks, and gives the new count."""
    rows = rows_of(m, item(m, table, TRIE))
    for index in range(length(rows.keys)):
        key, value = item(m, rows.keys, index), item(m, rows.values, index)
        found = look_up(m, other, item(m, rows.hashes, index), key)
        if found == EMPTY or not same(m, value, item(m, found, 0)):
            fill(m, entries, count, pair(m, key, value))
            count += 1
    return count


@inline
def _new_contest(m: Machine, tables: _Pair, outer: Word) -> Word:
    entries = allocate(m, 2 * item(m, tables.a, SIZE))
    charge(m, length(entries))
    from_left = _add_unshared(m, tables.a, tables.b, entries, 0)
    count = _add_unshared(m, tables.b, tables.a, entries, from_left)
    contest = allocate(m, CONTEST_WORDS)
    fill(m, contest, OUTER, outer)
    fill(m, contest, ENTRY_SHAPE, part_shape(m, tables.shape, TABLE_WORDS))
    fill(m, contest, ENTRIES, part(entries, 0, count))
    fill(m, contest, FROM_LEFT, from_left)
    fill(m, contest, LEAST, 0)
    fill(m, contest, CHALLENGER, 0)
    return contest


@inline
def _goes_on(m: Machine, contest: Word, sign: int) -> bool:
    """Takes in how the challenger compared with the least so far, and tells whether there is another."""
    challenger = item(m, contest, CHALLENGER)
    if sign < 0:
        fill(m, contest, LEAST, challenger)
    fill(m, contest, CHALLENGER, challenger + 1)
    return challenger + 1 < length(item(m, contest, ENTRIES))


@inline
def _next_round(m: Machine, contest: Word) -> _Pair:
    entries = item(m, contest, ENTRIES)
    challenger, least = (
        item(m, entries, item(m, contest, CHALLENGER)),
        item(m, entries, item(m, contest, LEAST)),
    )
    return _Pair(item(m, contest, ENTRY_SHAPE), challenger, least)


@linked("comparisons")
def order(m: Machine, shape: int, a: Word, b: Word) -> int:
    """Returns -1 if `a` comes before `b`, 1 if it comes after, and 0 if they are equal."""
    here, contest, top = _Pair(shape, a, b), EMPTY, m.state.top
    while True:
        sign, tables = _walk(m, here)
        if tables.a != EMPTY:
            contest = _new_contest(m, tables, contest)
        while contest != EMPTY and not _goes_on(m, contest, sign):
            sign = -1 if item(m, contest, LEAST) < item(m, contest, FROM_LEFT) else 1
            contest = item(m, contest, OUTER)
        if contest == EMPTY:
            release(m, top)
            return sign
        here = _next_round(m, contest)
