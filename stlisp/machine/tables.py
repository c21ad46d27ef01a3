"""Knows the library's opaque types, and reads and makes sets and maps. `machine.tries` has their layout."""

from collections.abc import Sequence

from stlisp.machine import tries
from stlisp.machine.grouping import table_for_python
from stlisp.machine.storage import Storage
from stlisp.machine.words import Word
from stlisp.types.terms import INT, TUPLE, Applied, Type, Variant


def is_set(type_: Type) -> bool:
    return _is_standard(type_, "Set")


def is_map(type_: Type) -> bool:
    return _is_standard(type_, "Map")


def is_date(type_: Type) -> bool:
    return _is_standard(type_, "Date")


def _is_standard(type_: Type, name: str) -> bool:
    return isinstance(type_, Applied) and type_.constructor.in_library and type_.constructor.name == name


def variants_of(type_: Type) -> list[Variant]:
    """Returns the constructors that a program may use."""
    if not isinstance(type_, Applied) or is_set(type_) or is_map(type_) or is_date(type_):
        return []
    return type_.constructor.variants


def entry_type(table: Applied) -> Type:
    return TUPLE(*table.arguments) if is_map(table) else TUPLE(*table.arguments, INT)


def table_columns(storage: Storage, table: Word) -> tuple[list[Word], list[Word]]:
    """Returns the keys and their values, in no useful order."""
    keys: list[Word] = []
    values: list[Word] = []
    pending = [storage.items(table)[tries.TRIE]]
    while pending:
        node = storage.items(pending.pop())
        if len(node) == tries.LEAF_WORDS:
            keys += storage.items(node[tries.KEYS])
            values += storage.items(node[tries.VALUES])
        else:
            pending += filter(None, node[tries.FIRST_CHILD :])
    return keys, values


def new_table(storage: Storage, keys: Sequence[Word], values: Sequence[Word]) -> Word:
    columns = storage.add_slice(keys), storage.add_slice(values)
    with storage.unmetered():
        return table_for_python(storage.address, *columns)
