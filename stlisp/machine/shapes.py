"""Equality and hashing of whole values, and the shapes that `machine.ordering` orders them by.

Equality and hashing need no type. Order needs a shape: a description of a type, kept among the code as its
kind and then the addresses of its parts' shapes. Inside a value, the two zeros are equal, and NaN equals
itself and follows every other number, so that sorting and sets have a total order to stand on.

Values nest deeper than the C stack allows, so each walk keeps its place in the scratch table. Shared parts
can make a small value huge, so each walk has a budget of items, and gives its answer and the items that it
visited. When those exceed the budget, the answer is about a part of the value only.
"""

import numpy as np

from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import affordable, charge, item
from stlisp.machine.state import Machine
from stlisp.machine.words import (
    NAN,
    NEGATIVE_NAN,
    NEGATIVE_ZERO,
    SLICE_TAG,
    Word,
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
TABLE_SHAPE = 6  # then the shapes of its size and its trie, as for a product, and then that of an entry

LARGEST_FRAME = 4  # words that a walk keeps for each level


@inline
def part_shape(m: Machine, shape: int, index: int) -> int:
    return int(np.int64(m.code[shape + 1 + (0 if m.code[shape] == LIST_SHAPE else index)]))


@inline
def canonical(word: Word) -> Word:
    """Neither pattern that this replaces is an `Int`."""
    return 0 if word == NEGATIVE_ZERO else NEGATIVE_NAN if word == NAN else word


@inline
def _rest(items: Word, index: int) -> Word:
    return part(items, index, length(items) - index)


@inline
def too_deep(m: Machine, pending: int) -> bool:
    return pending + LARGEST_FRAME > m.state.live_bits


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
            if work > budget or too_deep(m, pending):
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
            if work > budget or too_deep(m, pending):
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
def same(m: Machine, a: Word, b: Word) -> bool:
    """`equal`, for an instruction, which pays for the walk."""
    result, work = equal(m, a, b, affordable(m))
    charge(m, work)
    return result
