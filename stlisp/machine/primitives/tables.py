"""Sets and maps, as hash tries with one spelling for each value, so that equality and hashing need no type.

A table is its size and a trie. A trie is empty, an entry, or a branch of eight tries, chosen by the next
three bits of a key's hash. A branch exists only where two different hashes lie below it. Entries with the
same hash are chained, in an order that depends on their keys alone. `stdlib/maps.stl` has these as types.
A set is a map whose values are all 0.

A change copies the path to its entry, unless the table is still being built and nothing else can see it.
"""

from stlisp.machine import shapes
from stlisp.machine.declaration import primitive
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.memory import address_in, affordable, allocate, charge, fill, item
from stlisp.machine.primitives.comparisons import same
from stlisp.machine.state import Machine, attach
from stlisp.machine.words import EMPTY, SLICE_TAG, Word, is_slice, length, mix, part

SIZE, TRIE, TABLE_WORDS = range(3)
TAG, HASH, KEY, VALUE, NEXT, ENTRY_WORDS = range(6)
ENTRY_TAG, BRANCH_TAG = 1, 2
BRANCH_BITS = 3
CHILDREN = 1 << BRANCH_BITS
BRANCH_WORDS = 1 + CHILDREN
HASH_MASK = (1 << 60) - 1
_SEED = 0x243F6A8885A308D3

KEYED = " :where ((Ord k))"


@inline
def _hash(m: Machine, key: Word) -> int:
    digest, work = shapes.hash_into(m, _SEED, key, affordable(m))
    charge(m, work)
    return mix(digest, 0) & HASH_MASK


@inline
def _is_branch(trie: Word) -> bool:
    return length(trie) == BRANCH_WORDS


@inline
def _child_slot(m: Machine, branch: Word, bits: int) -> int:
    return address_in(m, branch, 1 + (bits & (CHILDREN - 1)))


@inline
def _copy(m: Machine, node: Word, words: int) -> Word:
    copied = allocate(m, words)
    for index in range(words):
        fill(m, copied, index, item(m, node, index))
    return copied


@inline
def _own(m: Machine, slot: int, words: int, shared: bool) -> Word:
    """The node in a slot, safe to write to."""
    if shared:
        m.heap[slot] = _copy(m, m.heap[slot], words)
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
    return SLICE_TAG | length(word) if is_slice(word) else shapes.canonical(word)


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
def _chain_slot(m: Machine, slot: int, key: Word, shared: bool) -> int:
    """Where `key` is among entries that all have its hash; or, negated, where it belongs."""
    while m.heap[slot] != EMPTY and not same(m, key, item(m, m.heap[slot], KEY)):
        if not _goes_after(m, key, item(m, m.heap[slot], KEY)):
            return -slot
        slot = address_in(m, _own(m, slot, ENTRY_WORDS, shared), NEXT)
    return slot if m.heap[slot] != EMPTY else -slot


@kernel
def _claim(m: Machine, table: Word, key: Word, shared: bool) -> Word:
    """The entry for `key`, safe to write to; a new one has the value 0. `table` itself is not shared."""
    digest, shift, slot = _hash(m, key), 0, address_in(m, table, TRIE)
    while m.heap[slot] != EMPTY:
        trie = m.heap[slot]
        if _is_branch(trie):
            branch = _own(m, slot, BRANCH_WORDS, shared)
        elif item(m, trie, HASH) == digest:
            break
        else:
            branch = m.heap[slot] = _new_node(m, BRANCH_TAG, BRANCH_WORDS)
            m.heap[_child_slot(m, branch, item(m, trie, HASH) >> shift)] = trie
        slot, shift = _child_slot(m, branch, digest >> shift), shift + BRANCH_BITS
    slot = _chain_slot(m, slot, key, shared)
    if slot > 0:
        return _own(m, slot, ENTRY_WORDS, shared)
    added = _new_node(m, ENTRY_TAG, ENTRY_WORDS)
    fill(m, added, HASH, digest)
    fill(m, added, KEY, key)
    fill(m, added, NEXT, m.heap[-slot])
    m.heap[-slot] = added
    fill(m, table, SIZE, item(m, table, SIZE) + 1)
    return added


@primitive("%entry", "(key k) (table t) -> (List v)" + KEYED)
def find(m: Machine, key: Word, table: Word) -> Word:
    """The key's value as a list of one item, or of none."""
    digest, trie = _hash(m, key), item(m, table, TRIE)
    bits = digest
    while _is_branch(trie):
        trie, bits = m.heap[_child_slot(m, trie, bits)], bits >> BRANCH_BITS
    while trie != EMPTY and item(m, trie, HASH) == digest:
        if same(m, key, item(m, trie, KEY)):
            return part(trie, VALUE, 1)
        trie = item(m, trie, NEXT)
    return EMPTY


@primitive("%claim!", "(key k) (table t) -> (List v)" + KEYED)
def claim(m: Machine, key: Word, table: Word) -> Word:
    """The key's value as a list of one item, for `%put!`. The calling function made the whole table."""
    return part(_claim(m, table, key, False), VALUE, 1)


@primitive("%assoc", "(key k) (value v) (table t) -> t" + KEYED)
def assoc(m: Machine, key: Word, value: Word, table: Word) -> Word:
    changed = _copy(m, table, TABLE_WORDS)
    fill(m, _claim(m, changed, key, True), VALUE, value)
    return changed


@inline
def _others(m: Machine, branch: Word, slot: int) -> tuple[int, Word]:
    """How many children a branch has outside one slot, and one of them."""
    count, other = 0, EMPTY
    for bits in range(CHILDREN):
        child = _child_slot(m, branch, bits)
        if child != slot and m.heap[child] != EMPTY:
            count, other = count + 1, m.heap[child]
    return count, other


@primitive("%dissoc", "(key k) (table t) -> t" + KEYED)
def dissoc(m: Machine, key: Word, table: Word) -> Word:
    """The key is there. If one entry is left below a run of branches, it takes their place."""
    changed, bits = _copy(m, table, TABLE_WORDS), _hash(m, key)
    slot = run = address_in(m, changed, TRIE)
    last_run, siblings, sibling = run, 0, EMPTY
    while _is_branch(m.heap[slot]):
        branch = _own(m, slot, BRANCH_WORDS, True)
        slot, bits = _child_slot(m, branch, bits), bits >> BRANCH_BITS
        siblings, sibling = _others(m, branch, slot)
        last_run, run = run, slot if siblings else run
    link = _chain_slot(m, slot, key, True)
    m.heap[link] = item(m, m.heap[link], NEXT)
    if m.heap[slot] == EMPTY and siblings == 1 and not _is_branch(sibling):
        m.heap[last_run] = sibling
    fill(m, changed, SIZE, item(m, changed, SIZE) - 1)
    return changed


@primitive("%column", "(values Bool) (table t) -> (List c)")
def column(m: Machine, values: bool, table: Word) -> Word:
    """The keys or the values, in the order of the trie."""
    charge(m, ENTRY_WORDS * item(m, table, SIZE))
    found, pending = allocate(m, item(m, table, SIZE)), m.state.scratch
    m.heap[pending] = item(m, table, TRIE)
    for index in range(length(found)):
        while length(m.heap[pending]) != ENTRY_WORDS:
            branch, pending = m.heap[pending], pending - 1
            for child in range(1, length(branch)):
                m.heap[pending + 1] = item(m, branch, child)
                pending += int(item(m, branch, child) != EMPTY)
        fill(m, found, index, item(m, m.heap[pending], VALUE if values else KEY))
        m.heap[pending] = item(m, m.heap[pending], NEXT)
    return found


@entry("sets and maps")
def fill_table(address: int, table: Word, keys: Word, values: Word) -> None:
    """Adds to a new table. Python makes sure of the steps and the memory, which this cannot ask for."""
    m = attach(address)
    for index in range(length(keys)):
        fill(m, _claim(m, table, item(m, keys, index), False), VALUE, item(m, values, index))
