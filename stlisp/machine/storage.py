"""Gives Python a view of a machine's memory, and ways to add code, globals and values."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import GLOBAL_SLOTS, LONGEST_LIST
from stlisp.machine.layout import reserve_block
from stlisp.machine.ropes import LEFT, RIGHT
from stlisp.machine.state import FIRST_FREE_SLOT, FOREVER, HEAP_START, State, StrayFailureError
from stlisp.machine.words import EMPTY, LENGTH_BITS, NAN_START, NODE_WORDS, SLICE_TAG, START_MASK, Word

Words = NDArray[np.int64]


class RaisedError(Exception):
    """Raises an stlisp `Error` from Python: a constructor's name, and the text of a `Failure`."""

    def __init__(self, kind: str, *text: str) -> None:
        super().__init__(kind, *text)


def failure(text: str) -> RaisedError:
    return RaisedError("Failure", text)


def extent(word: Word) -> tuple[int, int]:
    """Says where in the heap a slice starts and ends."""
    first = word >> LENGTH_BITS & START_MASK
    return first, first + (word & LONGEST_LIST)


def _node_address(rope_start: int) -> int:
    return rope_start - (rope_start > NAN_START)


@dataclass(frozen=True)
class MemoryContents:
    """Copies all that a machine holds between calls."""

    code: NDArray[np.int32]
    routines: tuple[range, ...]
    globals: Words
    heap: Words
    largest_frame: int
    has_ropes: bool


class Storage:
    """Holds a machine's memory. Python never collects, so its words are good until code next runs."""

    def __init__(self, contents: MemoryContents | None = None) -> None:
        block = reserve_block(*(len(contents.heap), len(contents.code)) if contents else (0, 0))
        self.address: int = block.words.ctypes.data
        self.state: State = block.state
        self.code, self.heap, self.samples = block.code, block.heap, block.samples
        self.stack_words, self.heap_words = block.stack.data, block.heap.data  # quicker to index than arrays
        self.code_used = 0
        self.routines: list[range] = []  # where each lies in the code, in order
        self._free_slots: list[int] = []
        self.state.top = self.state.mark = self.state.threshold = HEAP_START
        self.state.globals_used = FIRST_FREE_SLOT
        if contents:
            self._restore(contents)

    def reserve_code(self, units: int) -> int:
        """Returns the address of room that may be written to at any time, and so is never made native."""
        if self.code_used + units > len(self.code):
            raise RaisedError("Too-Much-Memory")
        self.code_used += units
        return self.code_used - units

    def add_code(self, *routines: Sequence[int]) -> int:
        """Returns the address of the first routine. Only `Runtime`'s methods may change one afterwards."""
        first = address = self.reserve_code(sum(map(len, routines)))
        for units in routines:
            self.code[address : address + len(units)] = units
            self.routines.append(range(address, address + len(units)))
            address += len(units)
        return first

    def pin(self, word: Word) -> int:
        """Returns a global slot that holds `word`, and follows it as it moves."""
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

    @contextmanager
    def unmetered(self) -> Iterator[None]:
        """Lets a kernel allocate for Python, against neither a step limit nor a budget."""
        state = self.state
        limits = state.steps, state.deadline, state.ceiling
        state.steps, state.deadline, state.ceiling = 0, FOREVER, state.heap_end
        try:
            yield
        except StrayFailureError:
            raise (KeyboardInterrupt if state.stop else RaisedError("Too-Much-Memory")) from None
        finally:
            state.steps, state.deadline, state.ceiling = limits

    def items(self, word: Word) -> list[Word]:
        first, end = extent(word)
        return (self.heap_words[first:end] if first < end or not word else self._rope_items(word)).tolist()

    def view(self, word: Word) -> Words:
        """Returns a slice's own words, or a copy of a rope's."""
        first, end = extent(word)
        return self.heap[first:end] if first < end or not word else self._rope_items(word)

    def referent(self, word: Word) -> Words:
        """Returns a slice's own words, or those of a rope's node."""
        first, end = extent(word)
        if first == end:
            first = _node_address(first)
            end = first + NODE_WORDS
        return self.heap[first:end]

    def _rope_items(self, rope: Word) -> Words:
        pending, pieces = [rope], []
        while pending:
            first, end = extent(word := pending.pop())
            if first < end:
                pieces.append(self.heap[first:end])
            elif word:
                node = _node_address(first)
                pending += self.heap_words[node + RIGHT], self.heap_words[node + LEFT]
        return np.concatenate(pieces)

    def _contents(self, code: NDArray[np.int32]) -> MemoryContents:
        state = self.state
        parts = self.heap[: state.globals_used].copy(), self.heap[HEAP_START : state.top].copy()
        return MemoryContents(code, tuple(self.routines), *parts, state.largest_frame, bool(state.has_ropes))

    def _restore(self, contents: MemoryContents) -> None:
        state = self.state
        self.code_used, state.globals_used = len(contents.code), len(contents.globals)
        state.top, state.largest_frame = HEAP_START + len(contents.heap), contents.largest_frame
        state.has_ropes = contents.has_ropes
        self.code[: self.code_used], self.routines = contents.code, list(contents.routines)
        self.heap[: state.globals_used] = contents.globals
        self.heap[HEAP_START : state.top] = contents.heap
