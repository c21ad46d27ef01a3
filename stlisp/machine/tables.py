"""Sets and maps as Python reads and makes them. `machine.tries` has their layout."""

from collections.abc import Sequence

from stlisp.machine import tries
from stlisp.machine.grouping import table_for_python
from stlisp.machine.storage import Storage
from stlisp.machine.words import Word
from stlisp.types.terms import INT, TUPLE, Applied, Type, Variant


def is_set(term: Type) -> bool:
    return _is_standard(term, "Set")


def is_map(term: Type) -> bool:
    return _is_standard(term, "Map")


def _is_standard(term: Type, name: str) -> bool:
    return isinstance(term, Applied) and term.constructor.in_library and term.constructor.name == name


def variants_of(term: Type) -> list[Variant]:
    """The constructors that a program may use."""
    if not isinstance(term, Applied) or is_set(term) or is_map(term):
        return []
    return term.constructor.variants


def entry_type(table: Applied) -> Type:
    return TUPLE(*table.arguments) if is_map(table) else TUPLE(*table.arguments, INT)


def table_columns(storage: Storage, table: Word) -> tuple[list[Word], list[Word]]:
    """The keys and their values, in no useful order."""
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
