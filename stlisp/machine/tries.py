"""Keeps sets and maps as canonical hash tries: equal tables have one form, so equality needs no type.

A table is its size and a trie. Its entries are in the order of their keys' hashes, and keys with one hash are
in an order that depends on them alone. Up to LEAF_ROWS entries make a leaf, which has them as three columns:
hashes, keys and values. More make a branch of eight tries, chosen by the next three bits of the hash, while
there are bits left. `stdlib/maps.stl` has these as types. A set is a map whose values are all 0.

Columns are slices, so the leaves of a table that was made in one go are parts of three long columns. A change
copies one leaf, and the path to it.

Numba cannot safely cache a kernel that calls itself, so tries wait their turn in the scratch table.
"""

from typing import NamedTuple

from stlisp.machine.hints import keep_apart, rarely
from stlisp.machine.jit import inline, kernel
from stlisp.machine.lanes import LANES, below, common_prefix, large, spill, weighted_sum, within
from stlisp.machine.memory import address_in, affordable, allocate, charge, fill, item, pair
from stlisp.machine.ropes import flat
from stlisp.machine.shapes import canonical, charge_walk, hash_into, same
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
_SLOT, _FIRST_ROW, _ROW_COUNT, _SHIFT, _TASK_WORDS = range(5)  # of a trie that is yet to be built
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
    """Hashes text and the like quickly, and says whether the key is such. Both zeros count as small."""
    digest, others = _SEED + length(key), 0
    for index in range(0, length(key), LANES):
        address, count = address_in(m, key, index), length(key) - index
        digest = mix(digest, weighted_sum(m, address, count))
        others |= large(m, address) & within(count)
    return digest, others == 0


@kernel
def _same_parts(m: Machine, key: Word, other: Word) -> bool:
    keep_apart()
    return same(m, key, other)


@inline
def is_key(m: Machine, key: Word, other: Word) -> bool:
    """Says whether two keys with one hash are equal. Most likely their words are identical."""
    if key == other:
        return True
    if is_slice(key) and is_slice(other) and common_prefix(m, key, other) == max(length(key), length(other)):
        charge_walk(m, length(key))
        return True
    return _same_parts(m, key, other)


@inline
def _hash_parts(m: Machine, key: Word) -> int:
    digest, is_small = _hash_small_items(m, key)
    digest, work = (digest, length(key)) if is_small else hash_into(m, _SEED, key, affordable(m))
    charge_walk(m, work)
    return digest


@inline
def hash_key(m: Machine, key: Word) -> int:
    if key < SLICE_TAG:  # one test clears every finite number
        digest = mix(_SEED, canonical(key))
    else:
        key = flat(m, key) if rarely(length(key) == 0) else key
        digest = _hash_parts(m, key) if is_slice(key) else mix(_SEED, canonical(key))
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
    """Orders two keys without their type, by the first parts in which they differ."""
    a, b, index = flat(m, a), flat(m, b), 0
    while is_slice(a) and is_slice(b) and index < length(a) == length(b):
        if same(m, item(m, a, index), item(m, b, index)):
            index += 1
        else:
            a, b, index = flat(m, item(m, a, index)), flat(m, item(m, b, index)), 0
    return _outline(a) > _outline(b)


@inline
def _count_below(m: Machine, hashes: Word, digest: int) -> int:
    """Counts a leaf's hashes below `digest`. A leaf of more than LEAF_ROWS has no hash but that one."""
    smaller = 0
    for index in range(0, LEAF_ROWS, LANES):
        smaller |= below(m, start(hashes) + index, digest) << index
    return min(trailing_zeros(~smaller), length(hashes))


@inline
def place_in(m: Machine, rows: Rows, digest: int, key: Word) -> int:
    """Returns the key's index among a leaf's rows, or if it is absent, `~index` of where it belongs."""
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
    """Returns the first trie towards a hash that is a leaf or has at most `most` entries, and its shift."""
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
    """Returns the key's value as a slice of one item, or of none."""
    rows = leaf_rows(m, descend(m, table, digest, LEAF_ROWS)[0])
    place = place_in(m, rows, digest, key)
    return part(rows.values, place, 1) if place >= 0 else EMPTY


@kernel
def _gather(m: Machine, trie: Word, target: Rows) -> None:
    m.heap[m.state.scratch] = trie
    pending, filled = m.state.scratch + 1, 0
    while pending > m.state.scratch:
        pending -= 1
        trie = m.heap[pending]
        if is_branch(trie):
            for child in range(CHILDREN):
                m.heap[pending + child] = item(m, trie, BRANCH_WORDS - 1 - child)
            pending += CHILDREN
            continue
        rows = leaf_rows(m, trie)
        for index in range(length(rows.hashes)):
            copy_row(m, rows, index, target, filled + index)
        filled += length(rows.hashes)


@inline
def rows_of(m: Machine, trie: Word) -> Rows:
    if not is_branch(trie):
        return leaf_rows(m, trie)
    charge(m, item(m, trie, BRANCH_SIZE))
    rows = new_rows(m, item(m, trie, BRANCH_SIZE))
    _gather(m, trie, rows)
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


@inline
def _postpone(m: Machine, task: int, slot: int, first: int, count: int, shift: int) -> int:
    m.heap[task + _SLOT], m.heap[task + _SHIFT] = slot, shift
    m.heap[task + _FIRST_ROW], m.heap[task + _ROW_COUNT] = first, count
    return task + _TASK_WORDS


@kernel
def trie_of(m: Machine, rows: Rows, shift: int) -> Word:
    """Builds a trie of rows that are in order, and whose hashes agree in the bits before this shift."""
    root = m.state.scratch
    task = _postpone(m, root + 1, root, 0, length(rows.hashes), shift)
    while task > root + 1:
        task -= _TASK_WORDS
        slot, shift = m.heap[task + _SLOT], m.heap[task + _SHIFT]
        low, count = m.heap[task + _FIRST_ROW], m.heap[task + _ROW_COUNT]
        if count <= LEAF_ROWS or shift < 0:
            m.heap[slot] = new_leaf(m, some_rows(rows, low, count))
            continue
        branch = m.heap[slot] = allocate(m, BRANCH_WORDS)
        fill(m, branch, TAG, BRANCH_TAG)
        fill(m, branch, BRANCH_SIZE, count)
        first = low + count
        for child in range(CHILDREN - 1, -1, -1):
            end = first
            while first > low and item(m, rows.hashes, first - 1) >> shift & CHILDREN - 1 == child:
                first -= 1
            slot = address_in(m, branch, FIRST_CHILD + child)
            task = _postpone(m, task, slot, first, end - first, shift - BRANCH_BITS)
    return m.heap[root]


@inline
def table_of(m: Machine, rows: Rows) -> Word:
    """Builds a table of rows that are in order."""
    return pair(m, length(rows.hashes), trie_of(m, rows, ROOT_SHIFT))


@inline
def graft(m: Machine, table: Word, digest: int, shift: int, rows: Rows, growth: int) -> Word:
    """Makes a table that has these rows in place of the trie at that shift on the way to the hash."""
    changed = pair(m, item(m, table, SIZE) + growth, item(m, table, TRIE))
    slot, trie = address_in(m, changed, TRIE), item(m, table, TRIE)
    for above in range(ROOT_SHIFT, shift, -BRANCH_BITS):
        branch = m.heap[slot] = allocate(m, BRANCH_WORDS)
        spill(m, part(trie, 0, BRANCH_WORDS), start(branch))
        fill(m, branch, BRANCH_SIZE, item(m, trie, BRANCH_SIZE) + growth)
        slot, trie = child_slot(m, branch, digest, above), m.heap[child_slot(m, trie, digest, above)]
    m.heap[slot] = new_leaf(m, rows) if length(rows.hashes) <= LEAF_ROWS else trie_of(m, rows, shift)
    return changed
