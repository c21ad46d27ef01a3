"""Compares and hashes whole values, and defines the shapes that `machine.ordering` orders them by.

Equality and hashing need no type. Order needs a shape: a description of a type, kept among the code as its
kind and then the addresses of its parts' shapes. Inside a value, the two zeros are equal, and NaN equals
itself and follows every other number, so that sorting and sets have a total order to stand on.

Values nest deeper than the C stack allows, so each walk keeps its place in the scratch table. Shared parts
can make a small value huge, so each walk has a budget of items, and gives its answer and the items that it
visited. When those exceed the budget, the answer is about a part of the value only. A walk that is
interrupted, or that goes too deep, says that it has exceeded its budget.
"""

import numpy as np

from stlisp.machine.hints import keep_apart, rarely
from stlisp.machine.interrupts import heed_interrupts, is_interrupted
from stlisp.machine.jit import inline, kernel
from stlisp.machine.lanes import common_prefix
from stlisp.machine.memory import ITEMS_PER_STEP, affordable, charge, item
from stlisp.machine.ropes import flat, size
from stlisp.machine.state import TOO_MUCH_TIME, Machine, fail
from stlisp.machine.words import (
    NAN,
    NEGATIVE_NAN,
    NEGATIVE_ZERO,
    SLICE_TAG,
    Word,
    is_rope,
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
ITEMS_BETWEEN_POLLS = 1 << 20  # for an interrupt
STEPS_BETWEEN_POLLS = ITEMS_BETWEEN_POLLS // ITEMS_PER_STEP


@inline
def part_shape(m: Machine, shape: int, index: int) -> int:
    return int(np.int64(m.code[shape + 1 + (0 if m.code[shape] == LIST_SHAPE else index)]))


@inline
def canonical(word: Word) -> Word:
    """Gives both zeros one word, and both NaNs another. Neither word that it replaces is an `Int`."""
    return 0 if word == NEGATIVE_ZERO else NEGATIVE_NAN if word == NAN else word


@inline
def _rest(items: Word, index: int) -> Word:
    return part(items, index, length(items) - index)


@inline
def too_deep(m: Machine, pending: int) -> bool:
    return pending + LARGEST_FRAME > m.state.live_bits


@inline
def _passes_multiple(count: int, added: int, power_of_two: int) -> bool:
    return rarely(count ^ (count + added) >= power_of_two)


@inline
def _gives_up(m: Machine, work: int, budget: int, pending: int, entered: Word) -> bool:
    if work > budget or too_deep(m, pending):
        return True
    return _passes_multiple(work, length(entered), ITEMS_BETWEEN_POLLS) and is_interrupted(m)


@kernel
def _poll(m: Machine, work: int) -> None:
    keep_apart()
    heed_interrupts(m)
    if work > affordable(m):
        charge(m, work)
        fail(TOO_MUCH_TIME)


@inline
def charge_walk(m: Machine, work: int) -> None:
    """Pays for a walk, and abandons the instruction if the walk gave up. Many short walks heed Ctrl-C too."""
    if _passes_multiple(m.state.steps, work // ITEMS_PER_STEP, STEPS_BETWEEN_POLLS):
        _poll(m, work)
    charge(m, work)


@inline
def _are_alike(a: Word, b: Word) -> bool:
    return is_slice(a) and is_slice(b) and length(a) == length(b)


@inline
def _comparable(m: Machine, a: Word, b: Word) -> tuple[Word, Word]:
    """Flattens ropes, but only if they may be equal."""
    if (is_rope(a) or is_rope(b)) and size(m, a) == size(m, b):
        return flat(m, a), flat(m, b)
    return a, b


@kernel
def _equal_slices(m: Machine, a: Word, b: Word, budget: int) -> tuple[bool, int]:
    pending, index, work = m.state.scratch, common_prefix(m, a, b), length(a)
    while True:
        while index < length(a):
            x, y = item(m, a, index), item(m, b, index)
            index += 1
            if canonical(x) == canonical(y):
                continue
            if not _are_alike(x, y):
                x, y = _comparable(m, x, y)
                if not _are_alike(x, y):
                    return False, work
            if _gives_up(m, work, budget, pending, x):
                return False, budget + 1
            if index < length(a):
                m.heap[pending], m.heap[pending + 1] = _rest(a, index), _rest(b, index)
                pending += 2
            a, b, index, work = x, y, common_prefix(m, x, y), work + length(x)
        if pending == m.state.scratch:
            return True, work
        pending -= 2
        a, b, index = m.heap[pending], m.heap[pending + 1], 0


@inline
def _plainly_differ(a: Word, b: Word) -> bool:
    return (a != b) & (a | b >= 0) & (max(a, b) < SLICE_TAG)


@inline
def equal(m: Machine, a: Word, b: Word, budget: int) -> tuple[bool, int]:
    if not (is_slice(a) and is_slice(b)):
        a, b = _comparable(m, a, b)
        if not (is_slice(a) and is_slice(b)):
            return canonical(a) == canonical(b), 0
    if a == b or length(a) != length(b):
        return a == b, 0
    if _plainly_differ(item(m, a, 0), item(m, b, 0)):  # as most texts do
        return False, length(a)
    return _equal_slices(m, a, b, budget)


@kernel
def _hash_slice(m: Machine, digest: int, items: Word, budget: int) -> tuple[int, int]:
    pending, index, work = m.state.scratch, 0, length(items)
    digest = mix(digest, SLICE_TAG | length(items))
    while True:
        while index < length(items):
            word = item(m, items, index)
            index += 1
            if not (is_slice(word) or is_rope(word)):
                digest = mix(digest, canonical(word))
                continue
            word = flat(m, word)
            if _gives_up(m, work, budget, pending, word):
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
    value = flat(m, value)
    if is_slice(value):
        return _hash_slice(m, digest, value, budget)
    return mix(digest, canonical(value)), 0


@inline
def same(m: Machine, a: Word, b: Word) -> bool:
    """Says whether two values are equal, and charges the instruction for the walk."""
    result, work = equal(m, a, b, affordable(m))
    if work:
        charge_walk(m, work)
    return result
