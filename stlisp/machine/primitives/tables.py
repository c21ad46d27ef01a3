"""What `stdlib/maps.stl` and `stdlib/sets.stl` do to the tries of `machine.tries`."""

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline
from stlisp.machine.memory import address_in, allocate, charge, fill, item
from stlisp.machine.shapes import same
from stlisp.machine.state import Machine
from stlisp.machine.tries import (
    BRANCH_BITS,
    BRANCH_WORDS,
    CHILDREN,
    ENTRY_WORDS,
    HASH,
    KEY,
    NEXT,
    SIZE,
    TABLE_WORDS,
    TRIE,
    VALUE,
    chain_slot,
    child_slot,
    claim,
    copy_node,
    hash_key,
    is_branch,
    own_node,
)
from stlisp.machine.words import EMPTY, Word, length, part

KEYED = " :where ((Ord k))"


@primitive("%entry", "(key k) (table t) -> (List v)" + KEYED)
def find(m: Machine, key: Word, table: Word) -> Word:
    """The key's value as a list of one item, or of none."""
    digest, trie = hash_key(m, key), item(m, table, TRIE)
    bits = digest
    while is_branch(trie):
        trie, bits = m.heap[child_slot(m, trie, bits)], bits >> BRANCH_BITS
    while trie != EMPTY and item(m, trie, HASH) == digest:
        if same(m, key, item(m, trie, KEY)):
            return part(trie, VALUE, 1)
        trie = item(m, trie, NEXT)
    return EMPTY


@primitive("%claim!", "(key k) (table t) -> (List v)" + KEYED)
def claim_value(m: Machine, key: Word, table: Word) -> Word:
    """The key's value as a list of one item, for `%put!`. The calling function made the whole table."""
    return part(claim(m, table, key, False), VALUE, 1)


@primitive("%assoc", "(key k) (value v) (table t) -> t" + KEYED)
def assoc(m: Machine, key: Word, value: Word, table: Word) -> Word:
    changed = copy_node(m, table, TABLE_WORDS)
    fill(m, claim(m, changed, key, True), VALUE, value)
    return changed


@inline
def _others(m: Machine, branch: Word, slot: int) -> tuple[int, Word]:
    """How many children a branch has outside one slot, and one of them."""
    count, other = 0, EMPTY
    for bits in range(CHILDREN):
        child = child_slot(m, branch, bits)
        if child != slot and m.heap[child] != EMPTY:
            count, other = count + 1, m.heap[child]
    return count, other


@primitive("%dissoc", "(key k) (table t) -> t" + KEYED)
def dissoc(m: Machine, key: Word, table: Word) -> Word:
    """The key is there. If one entry is left below a run of branches, it takes their place."""
    changed, bits = copy_node(m, table, TABLE_WORDS), hash_key(m, key)
    slot = run = address_in(m, changed, TRIE)
    last_run, siblings, sibling = run, 0, EMPTY
    while is_branch(m.heap[slot]):
        branch = own_node(m, slot, BRANCH_WORDS, True)
        slot, bits = child_slot(m, branch, bits), bits >> BRANCH_BITS
        siblings, sibling = _others(m, branch, slot)
        last_run, run = run, slot if siblings else run
    link = chain_slot(m, slot, key, True)
    m.heap[link] = item(m, m.heap[link], NEXT)
    if m.heap[slot] == EMPTY and siblings == 1 and not is_branch(sibling):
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
