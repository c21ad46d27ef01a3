"""Implements the primitives of `stdlib/maps.stl` and `stdlib/sets.stl`, on the tries of `machine.tries`."""

from stlisp.machine.declaration import primitive
from stlisp.machine.grouping import classify, table_from
from stlisp.machine.hints import rarely
from stlisp.machine.jit import inline
from stlisp.machine.lanes import spliced
from stlisp.machine.memory import charge, fill, item, pair
from stlisp.machine.state import Machine
from stlisp.machine.tries import (
    LEAF_ROWS,
    SIZE,
    TRIE,
    Rows,
    copy_row,
    descend,
    goes_after,
    graft,
    hash_key,
    is_key,
    leaf_rows,
    look_up,
    new_leaf,
    new_rows,
    place_in,
    put_row,
    rows_of,
    some_rows,
    table_of,
)
from stlisp.machine.words import EMPTY, Word, length, part

TABLES = "sets and maps"
KEYED = " :where ((Ord k))"


@primitive("%entry", "(key k) (table t) -> (List v)" + KEYED, apart=TABLES)
def find(m: Machine, key: Word, table: Word) -> Word:
    """The key's value as a list of one item, or of none."""
    return look_up(m, table, hash_key(m, key), key)


@inline
def _spliced_rows(m: Machine, rows: Rows, place: int, dropped: int, added: int) -> Rows:
    hashes = spliced(m, rows.hashes, place, dropped, added)
    keys = spliced(m, rows.keys, place, dropped, added)
    return Rows(hashes, keys, spliced(m, rows.values, place, dropped, added))


@inline
def _opened(m: Machine, key: Word, value: Word, table: Word, always: bool) -> tuple[Word, Word]:
    """Returns a table that has the key, with `value` if it is new, and its value's place, safe to write.

    Unless `always`, a table that has just that value is given back, with no place.
    """
    digest = hash_key(m, key)
    leaf, shift = descend(m, table, digest, LEAF_ROWS)
    rows = leaf_rows(m, leaf)
    place = place_in(m, rows, digest, key)
    if place < 0:
        place, rows, growth = ~place, _spliced_rows(m, rows, ~place, 0, 1), 1
        put_row(m, rows, place, digest, key, value)
    elif always or item(m, rows.values, place) != value:
        rows, growth = Rows(rows.hashes, rows.keys, spliced(m, rows.values, 0, 0, 0)), 0
    else:
        return table, EMPTY
    return graft(m, table, digest, shift, rows, growth), part(rows.values, place, 1)


@primitive("%assoc", "(key k) (value v) (table t) -> t" + KEYED, apart=TABLES)
def assoc(m: Machine, key: Word, value: Word, table: Word) -> Word:
    changed, cell = _opened(m, key, value, table, False)
    if cell != EMPTY:
        fill(m, cell, 0, value)
    return changed


@primitive("%claim", "(key k) (default v) (table t) -> (Tuple t (List v))" + KEYED, apart=TABLES)
def claim(m: Machine, key: Word, default: Word, table: Word) -> Word:
    """A new table that has the key, and its value there as a list of one item, for `%put!`."""
    changed, cell = _opened(m, key, default, table, True)
    return pair(m, changed, cell)


@primitive("%dissoc", "(key k) (table t) -> t" + KEYED, apart=TABLES)
def dissoc(m: Machine, key: Word, table: Word) -> Word:
    """A branch that is left with few enough entries becomes a leaf."""
    digest = hash_key(m, key)
    trie, shift = descend(m, table, digest, LEAF_ROWS + 1)
    rows = rows_of(m, trie)
    place = place_in(m, rows, digest, key)
    return table if place < 0 else graft(m, table, digest, shift, _spliced_rows(m, rows, place, 1, 0), -1)


@primitive("%flatten", "(table t) -> l", apart=TABLES)
def flatten(m: Machine, table: Word) -> Word:
    """All the entries in one leaf, however many they are."""
    return new_leaf(m, rows_of(m, item(m, table, TRIE)))


@primitive("%unflatten", "(leaf l) -> t", apart=TABLES)
def unflatten(m: Machine, leaf: Word) -> Word:
    rows = leaf_rows(m, leaf)
    charge(m, length(rows.hashes))
    return table_of(m, rows)


@primitive("%zipmap", "(keys (List k)) (values (List v)) -> t" + KEYED, apart=TABLES)
def zipmap(m: Machine, keys: Word, values: Word) -> Word:
    return table_from(m, keys, values)


@primitive("%classify", "(items (List k)) -> (Tuple (List k) (List Int))" + KEYED, apart=TABLES)
def classify_(m: Machine, items: Word) -> Word:
    """The distinct items in the order in which they first come, and where each item is among those."""
    classes = classify(m, items)
    return pair(m, classes.keys, classes.numbers)


@inline
def _next_from(m: Machine, a: Rows, left: int, b: Rows, right: int) -> tuple[bool, bool]:
    """Says, for each of two rows, whether it has the first of their keys."""
    x, y = item(m, a.hashes, left), item(m, b.hashes, right)
    key, other = item(m, a.keys, left), item(m, b.keys, right)
    if rarely((x == y) & (key != other)) and not is_key(m, key, other):
        is_later = goes_after(m, key, other)
        return not is_later, is_later
    return x <= y, y <= x


@inline
def _append_rest(m: Machine, source: Rows, first: int, target: Rows, count: int) -> int:
    for index in range(first, length(source.hashes)):
        copy_row(m, source, index, target, count + index - first)
    return count + length(source.hashes) - first


@inline
def _merged(m: Machine, a: Rows, b: Rows, only_a: bool, both: bool, only_b: bool) -> Rows:
    """Merges two sets of rows. It writes every row and counts the wanted, so no branch is mispredicted."""
    merged = new_rows(m, length(a.hashes) + only_b * length(b.hashes))
    left = right = count = 0
    while (left < length(a.hashes)) & (right < length(b.hashes)):
        in_a, in_b = _next_from(m, a, left, b, right)
        digest = min(item(m, a.hashes, left), item(m, b.hashes, right))
        keys = item(m, b.keys, right), item(m, a.keys, left)
        values = item(m, a.values, left), item(m, b.values, right)
        put_row(m, merged, count, digest, keys[1] if in_a else keys[0], values[1] if in_b else values[0])
        count += (only_a & ~in_b) | (both & in_a & in_b) | (only_b & ~in_a)
        left, right = left + in_a, right + in_b
    count = _append_rest(m, a, left, merged, count) if only_a else count
    count = _append_rest(m, b, right, merged, count) if only_b else count
    return some_rows(merged, 0, count)


@primitive("%combine", "(only-a Bool) (both Bool) (only-b Bool) (a t) (b t) -> t", apart=TABLES)
def combine(m: Machine, only_a: bool, both: bool, only_b: bool, a: Word, b: Word) -> Word:
    """The entries whose keys are where the flags say. A key of both has its value in `b`."""
    charge(m, item(m, a, SIZE) + item(m, b, SIZE))
    left, right = rows_of(m, item(m, a, TRIE)), rows_of(m, item(m, b, TRIE))
    return table_of(m, _merged(m, left, right, only_a, both, only_b))
