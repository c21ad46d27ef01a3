"""Equality, hashing and order of whole values.

Equality and hashing need no type. Order needs a shape: a description of a type, kept among the code as its
kind and then the addresses of its parts' shapes. Inside a value, the two zeros are equal, and NaN equals
itself and follows every other number, so that sorting and sets have a total order to stand on.

Values nest deeper than the C stack allows, so each walk keeps its place in the scratch table. Shared parts
can make a small value huge, so each walk has a budget of items, and gives its answer and the items that it
visited. When those exceed the budget, the answer is about a part of the value only.
"""

from stlisp.limits import LONGEST_LIST
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import affordable, charge, item, tag_of
from stlisp.machine.state import Machine
from stlisp.machine.words import (
    EMPTY,
    NAN,
    NEGATIVE_NAN,
    NEGATIVE_ZERO,
    SLICE_TAG,
    Word,
    as_float,
    is_slice,
    length,
    mix,
    part,
)

INT_SHAPE = 0
ATOM_SHAPE = 1  # a `Char`, a `Bool` or an enumeration
FLOAT_SHAPE = 2
LIST_SHAPE = 3  # then the items' shape; also an array, a vector or a matrix
PRODUCT_SHAPE = 4  # then a shape for each word of the slice, the tag included
SUM_SHAPE = 5  # then a product shape for each constructor


@inline
def part_shape(m: Machine, shape: int, index: int) -> int:
    return m.code[shape + 1 + (0 if m.code[shape] == LIST_SHAPE else index)]


@inline
def canonical(word: Word) -> Word:
    """Neither pattern that this replaces is an `Int`."""
    return 0 if word == NEGATIVE_ZERO else NEGATIVE_NAN if word == NAN else word


@inline
def _rest(items: Word, index: int) -> Word:
    return part(items, index, length(items) - index)


@inline
def _too_deep(m: Machine, pending: int) -> bool:
    return pending + 3 > m.state.live_bits


@kernel
def _equal_slices(m: Machine, a: Word, b: Word, budget: int) -> tuple[bool, int]:
    pending, index, work = m.state.scratch, 0, length(a)
    while True:
        while index < length(a):
            x, y = item(m, a, index), item(m, b, index)
            index += 1
            if canonical(x) == canonical(y):
                continue
            if not (is_slice(x) and is_slice(y) and length(x) == length(y)):
                return False, work
            if work > budget or _too_deep(m, pending):
                return False, budget + 1
            if index < length(a):
                m.heap[pending], m.heap[pending + 1] = _rest(a, index), _rest(b, index)
                pending += 2
            a, b, index, work = x, y, 0, work + length(x)
        if pending == m.state.scratch:
            return True, work
        pending -= 2
        a, b, index = m.heap[pending], m.heap[pending + 1], 0


@inline
def equal(m: Machine, a: Word, b: Word, budget: int) -> tuple[bool, int]:
    if is_slice(a) and is_slice(b) and a != b and length(a) == length(b):
        return _equal_slices(m, a, b, budget)
    return canonical(a) == canonical(b), 0


@kernel
def _hash_slice(m: Machine, digest: int, items: Word, budget: int) -> tuple[int, int]:
    pending, index, work = m.state.scratch, 0, length(items)
    digest = mix(digest, SLICE_TAG | length(items))
    while True:
        while index < length(items):
            word = item(m, items, index)
            index += 1
            if not is_slice(word):
                digest = mix(digest, canonical(word))
                continue
            if work > budget or _too_deep(m, pending):
                return digest, budget + 1
            if index < length(items):
                m.heap[pending] = _rest(items, index)
                pending += 1
            digest = mix(digest, SLICE_TAG | length(word))
            items, index, work = word, 0, work + length(word)
        if pending == m.state.scratch:
            return digest, work
        pending -= 1
        items, index = m.heap[pending], 0


@inline
def hash_into(m: Machine, digest: int, value: Word, budget: int) -> tuple[int, int]:
    """Folds a value into a 64-bit hash, which should not start at 0. Equal values hash alike."""
    if is_slice(value):
        return _hash_slice(m, digest, value, budget)
    return mix(digest, canonical(value)), 0


@inline
def _order(a: float, b: float) -> int:
    return int(a > b) - int(a < b)


@inline
def _order_floats(a: float, b: float) -> int:
    return _order(a, b) + int(a != a) - int(b != b)


@kernel
def compare(m: Machine, shape: int, a: Word, b: Word, budget: int) -> tuple[int, int]:
    """-1, 0 or 1. Lists and fields are ordered as in a dictionary, and constructors as they were declared."""
    pending, work = m.state.scratch, 0
    outer_shape, outer_a, outer_b, index = shape, EMPTY, EMPTY, 0
    while True:
        kind, result = m.code[shape], 0
        if kind == FLOAT_SHAPE:
            result = _order_floats(as_float(a), as_float(b))
        elif kind < FLOAT_SHAPE:
            result = _order(a, b)
        elif a != b:
            if kind == SUM_SHAPE:
                result, shape = _order(tag_of(m, a), tag_of(m, b)), part_shape(m, shape, tag_of(m, a))
            if work > budget or _too_deep(m, pending + 1):
                return 0, budget + 1
            m.heap[pending], m.heap[pending + 1], m.heap[pending + 2] = (
                outer_shape << 32 | index,
                outer_a,
                outer_b,
            )
            pending += 3
            outer_shape, outer_a, outer_b, index = shape, a, b, 0
        while result == 0 and index == min(length(outer_a), length(outer_b)):
            result = _order(length(outer_a), length(outer_b))
            if pending == m.state.scratch:
                return result, work
            pending -= 3
            outer_shape, index = m.heap[pending] >> 32, m.heap[pending] & LONGEST_LIST
            outer_a, outer_b = m.heap[pending + 1], m.heap[pending + 2]
        if result != 0:
            return result, work
        shape, a, b = part_shape(m, outer_shape, index), item(m, outer_a, index), item(m, outer_b, index)
        index += 1
        work += 1


@inline
def same(m: Machine, a: Word, b: Word) -> bool:
    """`equal`, for an instruction, which pays for the walk."""
    result, work = equal(m, a, b, affordable(m))
    charge(m, work)
    return result


@kernel
def order(m: Machine, shape: int, a: Word, b: Word) -> int:
    """`compare`, for an instruction, which pays for the walk."""
    result, work = compare(m, shape, a, b, affordable(m))
    charge(m, work)
    return result
