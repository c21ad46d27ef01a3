"""Sorts keys, each of which carries an item along, by a stable merge sort.

Short runs are sorted by insertion, and then merged back and forth between two buffers. Runs that are already
in order are only copied. Integers are first spread by their leading bits, which seldom leaves any merging.
"""

from typing import NamedTuple

from stlisp.machine.declaration import primitive
from stlisp.machine.hints import rarely
from stlisp.machine.interrupts import heed_interrupts
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import allocate, charge, copy_items, fill, item, release, trim
from stlisp.machine.operations import Shape
from stlisp.machine.ordering import float_precedes, order
from stlisp.machine.ropes import flat_list
from stlisp.machine.shapes import ATOM_SHAPE, FLOAT_SHAPE, LIST_SHAPE, charge_walk, part_shape
from stlisp.machine.spreading import spread
from stlisp.machine.state import Machine
from stlisp.machine.words import Word, as_float, length

RUN = 8
FEWEST_SPREAD = 32
FARTHEST_INSERTION = 48  # places
BETWEEN_INTERRUPTS = (1 << 17) - 1  # places


class _Rows(NamedTuple):
    keys: Word
    items: Word  # the same slice as `keys`, if they carry nothing


@kernel
def _slice_precedes(m: Machine, shape: Shape, a: Word, b: Word) -> bool:
    """Says whether `a` comes first. Strings mostly differ early, which is quicker to see than to walk."""
    if m.code[shape] == LIST_SHAPE and m.code[part_shape(m, shape, 0)] <= ATOM_SHAPE:
        a, b = flat_list(m, a), flat_list(m, b)
        index, shared = 0, min(length(a), length(b))
        while index < shared and item(m, a, index) == item(m, b, index):
            index += 1
        charge_walk(m, index)
        return item(m, a, index) < item(m, b, index) if index < shared else length(a) < length(b)
    return order(m, shape, a, b) < 0


@inline
def _precedes(m: Machine, shape: Shape, a: Word, b: Word) -> bool:
    if m.code[shape] <= ATOM_SHAPE:
        return a < b
    if m.code[shape] == FLOAT_SHAPE:
        return float_precedes(as_float(a), as_float(b))
    return _slice_precedes(m, shape, a, b)


@inline
def _move(m: Machine, source: _Rows, index: int, target: _Rows, place: int) -> None:
    if rarely(place & BETWEEN_INTERRUPTS == BETWEEN_INTERRUPTS):
        heed_interrupts(m)
    fill(m, target.keys, place, item(m, source.keys, index))
    fill(m, target.items, place, item(m, source.items, index))


@inline
def _insert(
    m: Machine, shape: Shape, source: _Rows, index: int, target: _Rows, first: int, place: int
) -> None:
    """Adds a row to those from `first` up to `place`, which are in order."""
    key = item(m, source.keys, index)
    while place > first and _precedes(m, shape, key, item(m, target.keys, place - 1)):
        _move(m, target, place - 1, target, place)
        place -= 1
    _move(m, source, index, target, place)


@inline
def _sort_by_spreading(m: Machine, shape: Shape, source: _Rows, target: _Rows) -> bool:
    """Sorts integer keys into `target`. Returns False if they are not integers, or are too crowded."""
    if m.code[shape] > ATOM_SHAPE or length(source.keys) < FEWEST_SPREAD:
        return False
    positions, farthest = spread(m, source.keys)
    for place in range(length(positions) if farthest <= FARTHEST_INSERTION else 0):
        _insert(m, shape, source, item(m, positions, place), target, 0, place)
    trim(m, positions, 0)
    return farthest <= FARTHEST_INSERTION


@inline
def _merge(m: Machine, shape: Shape, source: _Rows, target: _Rows, first: int, width: int) -> None:
    keys = source.keys
    middle, end = min(first + width, length(keys)), min(first + 2 * width, length(keys))
    left, right, place = first, middle, first
    if middle < end and _precedes(m, shape, item(m, keys, middle), item(m, keys, middle - 1)):
        while (left < middle) & (right < end):
            from_right = int(_precedes(m, shape, item(m, keys, right), item(m, keys, left)))
            _move(m, source, left + from_right * (right - left), target, place)  # no branch to mispredict
            left, right, place = left + 1 - from_right, right + from_right, place + 1
    for index in range(left, middle):
        _move(m, source, index, target, place + index - left)
    for index in range(right, end):
        _move(m, source, index, target, index)


@inline
def _in_order(m: Machine, shape: Shape, keys: Word) -> bool:
    index = 1
    while index < length(keys) and not _precedes(m, shape, item(m, keys, index), item(m, keys, index - 1)):
        index += 1
    return index >= length(keys)


@inline
def _with_keys(m: Machine, items: Word, separate: bool) -> _Rows:
    return _Rows(allocate(m, length(items)) if separate else items, items)


@inline
def _sort_by_merging(m: Machine, shape: Shape, source: _Rows, target: _Rows) -> None:
    count, width = length(source.keys), RUN
    rows, others = target, _with_keys(m, allocate(m, count), source.keys != source.items)
    for index in range(count):
        _insert(m, shape, source, index, rows, index & -RUN, index)
    while width < count:
        charge(m, count)
        for first in range(0, count, 2 * width):
            _merge(m, shape, rows, others, first, width)
        rows, others, width = others, rows, 2 * width
    copy_items(m, rows.items, target.items, 0)


@primitive("%sort", "(keys (List k)) (items (List t)) -> (List t) :where ((Ord k))", apart="sorting")
def sort(m: Machine, keys: Word, items: Word, shape: Shape) -> Word:
    """The items, in the order of their keys. The lists are equally long."""
    is_sorted = _in_order(m, shape, keys)  # before any charge, since `order` is linked
    charge(m, length(keys) * RUN // 2)
    if is_sorted:
        return items
    result = allocate(m, length(keys))
    end = m.state.top
    source, target = _Rows(keys, items), _with_keys(m, result, keys != items)
    if not _sort_by_spreading(m, shape, source, target):
        _sort_by_merging(m, shape, source, target)
    release(m, end)
    return result
