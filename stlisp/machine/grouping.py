"""Makes a table from many keys at once, which is several times quicker than adding each.

A temporary hash table, with linear probing, numbers the distinct keys. Those are then sorted by their hashes,
and the trie is built over the sorted columns.
"""

from typing import NamedTuple

from stlisp.machine.hints import rarely
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.memory import allocate, charge, fill, item, release, reserve
from stlisp.machine.spreading import spread
from stlisp.machine.state import Machine, attach
from stlisp.machine.tries import Rows, copy_row, goes_after, hash_key, is_key, new_rows, table_of
from stlisp.machine.words import Word, length, part

VACANT = -1
USUAL_CLASSES = 1 << 20  # a longer list seldom needs room for every item to differ
WORK_PER_KEY = 8  # in items


class Classes(NamedTuple):
    numbers: Word  # for each item, where it is in `keys`
    hashes: Word
    keys: Word  # the distinct items, in the order in which they first come


@inline
def _vacant_slots(m: Machine, keys: int) -> tuple[int, int]:
    """Makes a table that so many keys leave half empty. Returns its address, and the mask of an index."""
    count = 2
    while count < 2 * keys:
        count *= 2
    slots = reserve(m, count)
    for index in range(count):
        m.heap[slots + index] = VACANT
    return slots, count - 1


@inline
def _probe(m: Machine, known: Classes, slots: int, mask: int, digest: int, key: Word) -> int:
    """Returns the address of the key's slot, or of a vacant one."""
    index = digest & mask
    while m.heap[slots + index] != VACANT:
        number = m.heap[slots + index]
        if item(m, known.hashes, number) == digest and is_key(m, key, item(m, known.keys, number)):
            break
        index = (index + 1) & mask
    return slots + index


@inline
def _classify_within(m: Machine, items: Word, room: int) -> tuple[Classes, bool]:
    """Numbers the distinct items, and says whether there was room for them all."""
    known, count = Classes(allocate(m, length(items)), allocate(m, room), allocate(m, room)), 0
    slots, mask = _vacant_slots(m, room)
    for index in range(length(items)):
        key = item(m, items, index)
        digest = hash_key(m, key)
        slot = _probe(m, known, slots, mask, digest, key)
        if m.heap[slot] == VACANT:
            if rarely(count == room):
                return known, False
            fill(m, known.hashes, count, digest)
            fill(m, known.keys, count, key)
            m.heap[slot], count = count, count + 1
        fill(m, known.numbers, index, m.heap[slot])
    release(m, slots)
    return Classes(known.numbers, part(known.hashes, 0, count), part(known.keys, 0, count)), True


@kernel
def classify(m: Machine, items: Word) -> Classes:
    charge(m, WORK_PER_KEY * length(items))
    top, room = m.state.top, min(length(items), USUAL_CLASSES)
    while True:
        classes, is_whole = _classify_within(m, items, room)
        if is_whole:
            return classes
        release(m, top)
        room = length(items)


@inline
def _row_goes_after(m: Machine, rows: Rows, index: int, digest: int, key: Word) -> bool:
    other = item(m, rows.hashes, index)
    return goes_after(m, item(m, rows.keys, index), key) if rarely(other == digest) else other > digest


@inline
def _in_order(m: Machine, rows: Rows) -> Rows:
    """Sorts rows by hash. Hashes are evenly spread, so an insertion sort after `spread` has little to do."""
    count = length(rows.hashes)
    if count < 2:
        return rows
    ordered = new_rows(m, count)
    positions, _ = spread(m, rows.hashes)
    for place in range(count):
        index = item(m, positions, place)
        digest, key = item(m, rows.hashes, index), item(m, rows.keys, index)
        while place and _row_goes_after(m, ordered, place - 1, digest, key):
            copy_row(m, ordered, place - 1, ordered, place)
            place -= 1
        copy_row(m, rows, index, ordered, place)
    return ordered


@kernel
def table_from(m: Machine, keys: Word, values: Word) -> Word:
    """Makes a table from keys and as many values. Of two values for one key, the later counts."""
    classes = classify(m, keys)
    latest = allocate(m, length(classes.keys))
    for index in range(length(keys)):
        fill(m, latest, item(m, classes.numbers, index), item(m, values, index))
    return table_of(m, _in_order(m, Rows(classes.hashes, classes.keys, latest)))


@entry("sets and maps")
def table_for_python(address: int, keys: Word, values: Word) -> Word:
    return table_from(attach(address), keys, values)
