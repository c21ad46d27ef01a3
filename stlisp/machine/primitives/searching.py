"""Looks through a list for an item, or for a run of items. Integers and characters go eight at a time."""

from stlisp.machine.declaration import WORD, primitive
from stlisp.machine.jit import inline, kernel
from stlisp.machine.lanes import LANES, common_prefix, equal_to, next_word
from stlisp.machine.memory import (
    address_in,
    affordable,
    charge,
    fill,
    grow_right,
    item,
    new_list,
    release,
)
from stlisp.machine.operations import Shape
from stlisp.machine.shapes import ATOM_SHAPE, same
from stlisp.machine.state import Machine
from stlisp.machine.words import EMPTY, Word, length, part, trailing_zeros

SEARCHING = "searches in lists"
ORDERED = " :where ((Ord t))"
NOT_FOUND = -1
MOST_REREADING = 8  # past which a search is on its way to quadratic time


@primitive("%position", "(x t) (xs (List t)) -> Int" + ORDERED)
def position(m: Machine, x: Word, xs: Word) -> int:
    """Where `x` first is, or NOT_FOUND."""
    index = 0
    while index < length(xs) and not same(m, x, item(m, xs, index)):
        index += 1
    charge(m, index)
    return index if index < length(xs) else NOT_FOUND


@position.at(WORD)
def position_of_word(m: Machine, x: Word, xs: Word) -> int:
    index = next_word(m, x, part(xs, 0, min(length(xs), affordable(m))))
    charge(m, index)
    return index if index < length(xs) else NOT_FOUND


@primitive("%occurrences", "(x t) (xs (List t)) -> Int" + ORDERED)
def occurrences(m: Machine, x: Word, xs: Word) -> int:
    charge(m, length(xs))
    count = 0
    for index in range(length(xs)):
        count += same(m, x, item(m, xs, index))
    return count


@occurrences.at(WORD)
def occurrences_of_word(m: Machine, x: Word, xs: Word) -> int:
    charge(m, length(xs))
    count = 0
    for index in range(length(xs)):
        count += item(m, xs, index) == x
    return count


@kernel
def _extend_match(m: Machine, wanted: Word, borders: Word, matched: int, x: Word) -> int:
    while not same(m, x, item(m, wanted, matched)):
        if matched == 0:
            return 0
        matched = item(m, borders, matched - 1)
    return matched + 1


@kernel
def _search_linearly(m: Machine, wanted: Word, xs: Word) -> int:
    """Finds a run of items in linear time, by the method of Knuth, Morris and Pratt (1977)."""
    top = m.state.top
    borders, matched = new_list(m, length(wanted)), 0
    for index in range(length(wanted)):
        matched = _extend_match(m, wanted, borders, matched, item(m, wanted, index)) if index else 0
        fill(m, borders, index, matched)
    index, matched = 0, 0
    while matched < length(wanted) and index < length(xs):
        index, matched = index + 1, _extend_match(m, wanted, borders, matched, item(m, xs, index))
    charge(m, index)
    release(m, top)
    return index - matched if matched == length(wanted) else NOT_FOUND


@inline
def _next_candidate(m: Machine, wanted: Word, xs: Word, index: int, end: int) -> int:
    """Returns the next place before `end` where the first and last wanted words are right, or `end`."""
    span = length(wanted) - 1
    first, last = item(m, wanted, 0), item(m, wanted, span)
    while index < end:
        address = address_in(m, xs, index)
        found = equal_to(m, address, first) & equal_to(m, address + span, last)
        if found:
            return min(index + trailing_zeros(found), end)
        index += LANES
    return end


@inline
def _search_words(m: Machine, wanted: Word, xs: Word) -> int:
    end = max(0, min(length(xs) - length(wanted) + 1, affordable(m)))
    index, reread = _next_candidate(m, wanted, xs, 0, end), 0
    while index < end and length(wanted) > 2:
        matched = common_prefix(m, wanted, part(xs, index, length(wanted)))
        if matched == length(wanted):
            break
        reread += matched
        if reread > MOST_REREADING * (index + length(wanted)):
            return _search_linearly(m, wanted, xs)
        index = _next_candidate(m, wanted, xs, index + 1, end)
    charge(m, index + length(wanted))
    return index if index < end else NOT_FOUND


@inline
def _search(m: Machine, shape: Shape, wanted: Word, xs: Word) -> int:
    if m.code[shape] <= ATOM_SHAPE and length(wanted) > 0:
        return _search_words(m, wanted, xs)
    return _search_linearly(m, wanted, xs)


@primitive("%search", "(wanted (List t)) (xs (List t)) -> Int" + ORDERED, apart=SEARCHING)
def search(m: Machine, wanted: Word, xs: Word, shape: Shape) -> int:
    """Where `wanted` first begins, or NOT_FOUND."""
    return _search(m, shape, wanted, xs)


@primitive("%split", "(separator (List t)) (xs (List t)) -> (List (List t))" + ORDERED, apart=SEARCHING)
def split(m: Machine, separator: Word, xs: Word, shape: Shape) -> Word:
    """The separator is not empty. The parts start at the top of the heap, where a list grows freely."""
    parts, at = EMPTY, 0
    while at != NOT_FOUND:
        at = _search(m, shape, separator, xs)
        charge(m, LANES)
        parts = grow_right(m, parts, 1)
        fill(m, parts, length(parts) - 1, xs if at == NOT_FOUND else part(xs, 0, at))
        xs = part(xs, at + length(separator), length(xs) - at - length(separator))
    return parts
