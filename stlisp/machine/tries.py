"""Sets and maps, as hash tries with one spelling for each value, so that equality and hashing need no type.

A table is its size and a trie. Its entries are in the order of their keys' hashes, and keys with one hash are
in an order that depends on them alone. Up to LEAF_ROWS entries make a leaf, which has them as three columns:
hashes, keys and values. More make a branch of eight tries, chosen by the next three bits of the hash, while
there are bits left. `stdlib/maps.stl` has these as types. A set is a map whose values are all 0.

Columns are slices, so the leaves of a table that was made in one go are parts of three long columns. A change
copies one leaf, and the path to it.
"""

from typing import NamedTuple

from stlisp.machine.jit import inline, kernel
from stlisp.machine.lanes import LANES, below, common_prefix, large, spill, weighted_sum, within
from stlisp.machine.memory import address_in, affordable, allocate, charge, fill, item, pair
from stlisp.machine.shapes import canonical, hash_into, same
from stlisp.machine.state import Machine
from stlisp.machine.words import (
    EMPTY,
    SLICE_TAG,
    Word,
    is_slice,
    length,
    mix,
    part,
    shift_right,
    start,
    trailing_zeros,
)

SIZE, TRIE, TABLE_WORDS = range(3)
TAG, HASHES, KEYS, VALUES, LEAF_WORDS = range(5)
BRANCH_SIZE, FIRST_CHILD = 1, 2
LEAF_TAG, BRANCH_TAG = 1, 2
LEAF_ROWS = 16
BRANCH_BITS = 3
CHILDREN = 1 << BRANCH_BITS
BRANCH_WORDS = FIRST_CHILD + CHILDREN
HASH_BITS = 60
ROOT_SHIFT = HASH_BITS - BRANCH_BITS  # a trie's shift brings down the bits that choose among its children
_SEED = 0x243F6A8885A308D3


class Rows(NamedTuple):
    hashes: Word
    keys: Word
    values: Word


@inline
def _hash_small_items(m: Machine, key: Word) -> tuple[int, bool]:
    """A quick hash of text and the like, and whether the key is such. Both zeros count as small."""
    digest, others = _SEED + length(key), 0
    for index in range(0, length(key), LANES):
        address, count = address_in(m, key, index), length(key) - index
        digest = mix(digest, weighted_sum(m, address, count))
        others |= large(m, address) & within(count)
    return digest, others == 0


@inline
def is_key(m: Machine, key: Word, other: Word) -> bool:
    """`same`, for keys that have one hash, and so most likely have identical words."""
    if key == other:
        return True
    if is_slice(key) and is_slice(other) and common_prefix(m, key, other) == max(length(key), length(other)):
        charge(m, length(key))
        return True
    return same(m, key, other)


@inline
def hash_key(m: Machine, key: Word) -> int:
    digest, is_small = _hash_small_items(m, key) if is_slice(key) else (0, False)
    digest, work = (digest, length(key)) if is_small else hash_into(m, _SEED, key, affordable(m))
    charge(m, work)
    return shift_right(mix(digest, 0), 64 - HASH_BITS)


@inline
def new_rows(m: Machine, count: int) -> Rows:
    return Rows(allocate(m, count), allocate(m, count), allocate(m, count))


@inline
def some_rows(rows: Rows, first: int, count: int) -> Rows:
    return Rows(
        part(rows.hashes, first, count), part(rows.keys, first, count), part(rows.values, first, count)
    )


@inline
def put_row(m: Machine, rows: Rows, index: int, digest: int, key: Word, value: Word) -> None:
    fill(m, rows.hashes, index, digest)
    fill(m, rows.keys, index, key)
    fill(m, rows.values, index, value)


@inline
def copy_row(m: Machine, source: Rows, index: int, target: Rows, place: int) -> None:
    digest, key = item(m, source.hashes, index), item(m, source.keys, index)
    put_row(m, target, place, digest, key, item(m, source.values, index))


@inline
def _outline(word: Word) -> int:
    """Tells apart any two numbers that differ, and any two slices of different lengths."""
    return SLICE_TAG | length(word) if is_slice(word) else canonical(word)


@kernel
def goes_after(m: Machine, a: Word, b: Word) -> bool:
    """An order on keys that needs no type: by the first parts in which they differ."""
    index = 0
    while is_slice(a) and is_slice(b) and index < length(a) == length(b):
        if same(m, item(m, a, index), item(m, b, index)):
            index += 1
        else:
            a, b, index = item(m, a, index), item(m, b, index), 0
    return _outline(a) > _outline(b)


@inline
def _count_below(m: Machine, hashes: Word, digest: int) -> int:
    """Among a leaf's hashes. One with more than LEAF_ROWS has only one hash, which leads to it."""
    smaller = 0
    for index in range(0, LEAF_ROWS, LANES):
        smaller |= below(m, start(hashes) + index, digest) << index
    return min(trailing_zeros(~smaller), length(hashes))


@inline
def place_in(m: Machine, rows: Rows, digest: int, key: Word) -> int:
    """Where the key is among a leaf's rows; or, with its bits turned over, where it belongs."""
    index, count = _count_below(m, rows.hashes, digest), length(rows.hashes)
    while index < count and item(m, rows.hashes, index) == digest:
        if is_key(m, key, item(m, rows.keys, index)):
            return index
        if not goes_after(m, key, item(m, rows.keys, index)):
            break
        index += 1
    return ~index


@inline
def is_branch(trie: Word) -> bool:
    return length(trie) == BRANCH_WORDS


@inline
def child_slot(m: Machine, branch: Word, digest: int, shift: int) -> int:
    return address_in(m, branch, FIRST_CHILD + (digest >> shift & CHILDREN - 1))


@inline
def descend(m: Machine, table: Word, digest: int, most: int) -> tuple[Word, int]:
    """The first trie on the way to a hash that is a leaf or has at most `most` entries, and its shift."""
    trie, shift = item(m, table, TRIE), ROOT_SHIFT
    while is_branch(trie) and item(m, trie, BRANCH_SIZE) > most:
        trie, shift = m.heap[child_slot(m, trie, digest, shift)], shift - BRANCH_BITS
    return trie, shift


@inline
def leaf_rows(m: Machine, leaf: Word) -> Rows:
    if leaf == EMPTY:
        return Rows(EMPTY, EMPTY, EMPTY)
    return Rows(item(m, leaf, HASHES), item(m, leaf, KEYS), item(m, leaf, VALUES))


@inline
def look_up(m: Machine, table: Word, digest: int, key: Word) -> Word:
    """The key's value as a slice of one item, or of none."""
    rows = leaf_rows(m, descend(m, table, digest, LEAF_ROWS)[0])
    place = place_in(m, rows, digest, key)
    return part(rows.values, place, 1) if place >= 0 else EMPTY


@kernel
def _gather(m: Machine, trie: Word, target: Rows, filled: int) -> int:
    if not is_branch(trie):
        rows = leaf_rows(m, trie)
        for index in range(length(rows.hashes)):
            copy_row(m, rows, index, target, filled + index)
        return filled + length(rows.hashes)
    for child in range(FIRST_CHILD, BRANCH_WORDS):
        filled = _gather(m, item(m, trie, child), target, filled)
    return filled


@inline
def rows_of(m: Machine, trie: Word) -> Rows:
    if not is_branch(trie):
        return leaf_rows(m, trie)
    charge(m, item(m, trie, BRANCH_SIZE))
    rows = new_rows(m, item(m, trie, BRANCH_SIZE))
    _gather(m, trie, rows, 0)
    return rows


@inline
def new_leaf(m: Machine, rows: Rows) -> Word:
    if rows.hashes == EMPTY:
        return EMPTY
    leaf = allocate(m, LEAF_WORDS)
    fill(m, leaf, TAG, LEAF_TAG)
    fill(m, leaf, HASHES, rows.hashes)
    fill(m, leaf, KEYS, rows.keys)
    fill(m, leaf, VALUES, rows.values)
    return leaf


@kernel
def trie_of(m: Machine, rows: Rows, shift: int) -> Word:
    """The rows are in order, and their hashes agree in the bits that lead to this shift."""
    count = length(rows.hashes)
    if count <= LEAF_ROWS or shift < 0:
        return new_leaf(m, rows)
    branch, end = allocate(m, BRANCH_WORDS), 0
    fill(m, branch, TAG, BRANCH_TAG)
    fill(m, branch, BRANCH_SIZE, count)
    for child in range(CHILDREN):
        first = end
        while end < count and item(m, rows.hashes, end) >> shift & CHILDREN - 1 == child:
            end += 1
        below = trie_of(m, some_rows(rows, first, end - first), shift - BRANCH_BITS)
        fill(m, branch, FIRST_CHILD + child, below)
    return branch


@inline
def table_of(m: Machine, rows: Rows) -> Word:
    """The rows are in order."""
    return pair(m, length(rows.hashes), trie_of(m, rows, ROOT_SHIFT))


@inline
def graft(m: Machine, table: Word, digest: int, shift: int, rows: Rows, growth: int) -> Word:
    """A table that has these rows in place of the trie at that shift on the way to the hash."""
    changed = pair(m, item(m, table, SIZE) + growth, item(m, table, TRIE))
    slot, trie = address_in(m, changed, TRIE), item(m, table, TRIE)
    for above in range(ROOT_SHIFT, shift, -BRANCH_BITS):
        branch = m.heap[slot] = allocate(m, BRANCH_WORDS)
        spill(m, part(trie, 0, BRANCH_WORDS), start(branch))
        fill(m, branch, BRANCH_SIZE, item(m, trie, BRANCH_SIZE) + growth)
        slot, trie = child_slot(m, branch, digest, above), m.heap[child_slot(m, trie, digest, above)]
    m.heap[slot] = new_leaf(m, rows) if length(rows.hashes) <= LEAF_ROWS else trie_of(m, rows, shift)
    return changed
