"""Sets and maps as Python reads and makes them. `machine.tries` has their layout."""

from collections.abc import Sequence

from stlisp.machine import tries
from stlisp.machine.state import FOREVER, StrayFailureError
from stlisp.machine.storage import RaisedError, Storage
from stlisp.machine.words import EMPTY, Word
from stlisp.types.terms import Applied, Type


def is_set(term: Type) -> bool:
    return _is_standard(term, "Set")


def is_map(term: Type) -> bool:
    return _is_standard(term, "Map")


def _is_standard(term: Type, name: str) -> bool:
    return isinstance(term, Applied) and term.constructor.in_library and term.constructor.name == name


def table_columns(storage: Storage, table: Word) -> tuple[list[Word], list[Word]]:
    """The keys and their values, in the order of the trie."""
    keys, values, pending = [], [], [storage.items(table)[tries.TRIE]]
    while pending:
        node = storage.items(pending.pop())
        if len(node) == tries.ENTRY_WORDS:
            keys.append(node[tries.KEY])
            values.append(node[tries.VALUE])
            node = [tries.ENTRY_TAG, node[tries.NEXT]]
        pending += filter(None, node[1:])
    return keys, values


def new_table(storage: Storage, keys: Sequence[Word], values: Sequence[Word]) -> Word:
    """Like all that Python adds to the heap, it counts against neither a step limit nor a search's budget."""
    table, state = storage.add_slice([0, EMPTY]), storage.state
    columns = storage.add_slice(keys), storage.add_slice(values)
    limits = state.steps, state.deadline, state.ceiling
    state.steps, state.deadline, state.ceiling = 0, FOREVER, state.heap_end
    try:
        tries.fill_table(storage.address, table, *columns)
    except StrayFailureError:
        raise RaisedError("Too-Much-Memory") from None
    finally:
        state.steps, state.deadline, state.ceiling = limits
    return table
