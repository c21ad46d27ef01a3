"""Sets and maps, as hash tries with one spelling for each value, so that equality and hashing need no type.

A table is its size and a trie. A trie is empty, an entry, or a branch of eight tries, chosen by the next
three bits of a key's hash. A branch exists only where two different hashes lie below it. Entries with the
same hash are chained, in an order that depends on their keys alone. `stdlib/maps.stl` has these as types.
A set is a map whose values are all 0.

A change copies the path to its entry, unless the table is still being built and nothing else can see it.
"""

from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.memory import address_in, affordable, allocate, charge, fill, item
from stlisp.machine.shapes import canonical, hash_into, same
from stlisp.machine.state import Machine, attach
from stlisp.machine.words import EMPTY, SLICE_TAG, Word, is_slice, length, mix

SIZE, TRIE, TABLE_WORDS = range(3)
TAG, HASH, KEY, VALUE, NEXT, ENTRY_WORDS = range(6)
ENTRY_TAG, BRANCH_TAG = 1, 2
BRANCH_BITS = 3
CHILDREN = 1 << BRANCH_BITS
BRANCH_WORDS = 1 + CHILDREN
HASH_MASK = (1 << 60) - 1
_SEED = 0x243F6A8885A308D3


@inline
def hash_key(m: Machine, key: Word) -> int:
    digest, work = hash_into(m, _SEED, key, affordable(m))
    charge(m, work)
    return mix(digest, 0) & HASH_MASK


@inline
def is_branch(trie: Word) -> bool:
    return length(trie) == BRANCH_WORDS


@inline
def child_slot(m: Machine, branch: Word, bits: int) -> int:
    return address_in(m, branch, 1 + (bits & (CHILDREN - 1)))


@inline
def copy_node(m: Machine, node: Word, words: int) -> Word:
    copied = allocate(m, words)
    for index in range(words):
        fill(m, copied, index, item(m, node, index))
    return copied


@inline
def own_node(m: Machine, slot: int, words: int, shared: bool) -> Word:
    """The node in a slot, safe to write to."""
    if shared:
        m.heap[slot] = copy_node(m, m.heap[slot], words)
    return m.heap[slot]


@inline
def _new_node(m: Machine, tag: int, words: int) -> Word:
    node = allocate(m, words)
    fill(m, node, TAG, tag)
    for index in range(1, words):
        fill(m, node, index, EMPTY)
    return node


@inline
def _outline(word: Word) -> int:
    """Tells apart any two numbers that differ, and any two slices of different lengths."""
    return SLICE_TAG | length(word) if is_slice(word) else canonical(word)


@kernel
def _goes_after(m: Machine, a: Word, b: Word) -> bool:
    """An order on keys that needs no type: by the first parts in which they differ."""
    index = 0
    while is_slice(a) and is_slice(b) and index < length(a) == length(b):
        if same(m, item(m, a, index), item(m, b, index)):
            index += 1
        else:
            a, b, index = item(m, a, index), item(m, b, index), 0
    return _outline(a) > _outline(b)


@inline
def chain_slot(m: Machine, slot: int, key: Word, shared: bool) -> int:
    """Where `key` is among entries that all have its hash; or, negated, where it belongs."""
    while m.heap[slot] != EMPTY and not same(m, key, item(m, m.heap[slot], KEY)):
        if not _goes_after(m, key, item(m, m.heap[slot], KEY)):
            return -slot
        slot = address_in(m, own_node(m, slot, ENTRY_WORDS, shared), NEXT)
    return slot if m.heap[slot] != EMPTY else -slot


@kernel
def claim(m: Machine, table: Word, key: Word, shared: bool) -> Word:
    """The entry for `key`, safe to write to; a new one has the value 0. `table` itself is not shared."""
    digest, shift, slot = hash_key(m, key), 0, address_in(m, table, TRIE)
    while m.heap[slot] != EMPTY:
        trie = m.heap[slot]
        if is_branch(trie):
            branch = own_node(m, slot, BRANCH_WORDS, shared)
        elif item(m, trie, HASH) == digest:
            break
        else:
            branch = m.heap[slot] = _new_node(m, BRANCH_TAG, BRANCH_WORDS)
            m.heap[child_slot(m, branch, item(m, trie, HASH) >> shift)] = trie
        slot, shift = child_slot(m, branch, digest >> shift), shift + BRANCH_BITS
    slot = chain_slot(m, slot, key, shared)
    if slot > 0:
        return own_node(m, slot, ENTRY_WORDS, shared)
    added = _new_node(m, ENTRY_TAG, ENTRY_WORDS)
    fill(m, added, HASH, digest)
    fill(m, added, KEY, key)
    fill(m, added, NEXT, m.heap[-slot])
    m.heap[-slot] = added
    fill(m, table, SIZE, item(m, table, SIZE) + 1)
    return added


@entry("sets and maps")
def fill_table(address: int, table: Word, keys: Word, values: Word) -> None:
    """Adds to a new table, for Python."""
    m = attach(address)
    for index in range(length(keys)):
        fill(m, claim(m, table, item(m, keys, index), False), VALUE, item(m, values, index))
