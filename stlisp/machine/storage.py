"""A machine's memory as Python sees it: the block itself, and ways to add code, globals and values."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CODE_UNITS, GLOBAL_SLOTS, HEAP_WORDS, LONGEST_LIST
from stlisp.machine.state import (
    CODE_OFFSET,
    FIRST_FREE_SLOT,
    HEAP_OFFSET,
    HEAP_START,
    STACK_OFFSET,
    State,
)
from stlisp.machine.words import EMPTY, LENGTH_BITS, SLICE_TAG, START_MASK, Word

Words = NDArray[np.int64]

SMALLEST_HEAP = 4 * GLOBAL_SLOTS
_PARTS = {
    "undo_log": 8,
    "scratch": 2,
    "live_bits": 32,
    "block_table": 32,
    "logged_bits": 32,
}  # heap size over each


class RaisedError(Exception):
    """Raises an stlisp `Error` from Python: a constructor's name, and the text of a `Failure`."""

    def __init__(self, kind: str, *text: str) -> None:
        super().__init__(kind, *text)


def failure(text: str) -> RaisedError:
    return RaisedError("Failure", text)


def extent(word: Word) -> tuple[int, int]:
    """Where in the heap a slice starts and ends."""
    first = word >> LENGTH_BITS & START_MASK
    return first, first + (word & LONGEST_LIST)


@dataclass(frozen=True)
class Contents:
    """All that a machine holds between calls."""

    code: NDArray[np.int32]
    globals: Words
    heap: Words
    largest_frame: int


class Storage:
    """Python never sets off a collection, so the words that it holds are good until code next runs."""

    def __init__(self) -> None:
        heap_words = HEAP_WORDS
        while True:
            try:  # the system gives pages only as they are touched, but a memory cap counts them all
                tables = sum(heap_words // share for share in _PARTS.values())
                self._block = np.zeros(HEAP_OFFSET + heap_words + tables, np.int64)
                break
            except MemoryError:
                heap_words //= 2
                if heap_words < SMALLEST_HEAP:
                    raise
        self.address: int = self._block.ctypes.data
        self.state = State.from_buffer(self._block.data)
        self.code = self._block[CODE_OFFSET:STACK_OFFSET].view(np.int32)
        self.heap = self._block[HEAP_OFFSET:]
        self.stack_words = self._block[STACK_OFFSET:HEAP_OFFSET].data  # these index faster than arrays
        self.heap_words = self.heap.data
        self.code_used = 0
        self._free_slots: list[int] = []
        self._lay_out(heap_words)

    def _lay_out(self, heap_words: int) -> None:
        state = self.state
        state.top = state.mark = state.threshold = HEAP_START
        state.ceiling = state.heap_end = end = heap_words
        state.globals_used = FIRST_FREE_SLOT
        for table, share in _PARTS.items():
            setattr(state, table, end)
            end += heap_words // share

    def reserve_code(self, units: int) -> int:
        if self.code_used + units > CODE_UNITS:
            raise RaisedError("Too-Much-Memory")
        self.code_used += units
        return self.code_used - units

    def add_code(self, units: Sequence[int]) -> int:
        address = self.reserve_code(len(units))
        self.code[address : self.code_used] = units
        return address

    def pin(self, word: Word) -> int:
        """A global slot that holds `word`, and follows it as it moves."""
        if self._free_slots:
            slot = self._free_slots.pop()
        elif (slot := self.state.globals_used) < GLOBAL_SLOTS:
            self.state.globals_used += 1
        else:
            raise RaisedError("Too-Much-Memory")
        self.heap_words[slot] = word
        return slot

    def unpin(self, slot: int) -> None:
        self.heap_words[slot] = EMPTY
        self._free_slots.append(slot)

    def add_slice(self, words: "Sequence[Word] | NDArray[np.integer]") -> Word:
        count, first = len(words), self.state.top
        if count > LONGEST_LIST or first + count > self.state.heap_end:
            raise RaisedError("Too-Much-Memory")
        self.state.top = first + count
        if isinstance(words, np.ndarray):
            self.heap[first : first + count] = words
        else:
            self.heap_words[first : first + count] = array(self.heap_words.format, words)
        return SLICE_TAG | first << LENGTH_BITS | count if count else EMPTY

    def items(self, word: Word) -> list[Word]:
        first, end = extent(word)
        return self.heap_words[first:end].tolist()

    def view(self, word: Word) -> Words:
        first, end = extent(word)
        return self.heap[first:end]

    def contents(self) -> Contents:
        state = self.state
        parts = self.heap[: state.globals_used].copy(), self.heap[HEAP_START : state.top].copy()
        return Contents(self.code[: self.code_used].copy(), *parts, state.largest_frame)

    def restore(self, contents: Contents) -> None:
        state = self.state
        self.code_used, state.globals_used = len(contents.code), len(contents.globals)
        state.top, state.largest_frame = HEAP_START + len(contents.heap), contents.largest_frame
        self.code[: self.code_used] = contents.code
        self.heap[: state.globals_used] = contents.globals
        self.heap[HEAP_START : state.top] = contents.heap
