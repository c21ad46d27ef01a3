"""Reserves a machine's block of memory, and divides it up.

The system gives pages only as they are touched, but a cap on addresses counts them all. Under one, every part
shrinks by the same factor, until there is room left for the copies that a search makes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp import limits
from stlisp.machine.lanes import LANES
from stlisp.machine.state import CARD_SHIFT, HEAP_OFFSET, HEAP_START, STATE_WORDS, WORD_SHIFT, State

ROOM_FOR = 4  # blocks of the size chosen, this one among them
LARGEST_SHRINKING = limits.HEAP_WORDS // (4 * HEAP_START)
# Words left empty before the code and before the stack: a third of a megabyte, and of a page. Addresses that
# are a large power of two apart evict each other from a processor's cache, as early code and frames would.
STAGGER = 43_688
_TABLES = {  # the heap's size over each one's
    "undo_log": 8,
    "scratch": 2,
    "live_bits": 32,
    "block_table": 32,
    "logged_bits": 32,
    "cards": 1 << CARD_SHIFT,
    "cases": 1 << 12,  # the last, so that it ends where `heap` does
}


class MemoryBlock(NamedTuple):
    words: NDArray[np.int64]
    state: State
    samples: NDArray[np.int64]
    heap: NDArray[np.int64]  # with the tables
    code: NDArray[np.int32]
    stack: NDArray[np.int64]


class _Sizes(NamedTuple):
    """Holds the size of each part, in words."""

    heap: int
    code: int
    stack: int

    @property
    def total(self) -> int:
        tables = sum(self.heap // share for share in _TABLES.values())
        last_frames = 2 * limits.FRAME_REGISTERS  # so that only calls check for room
        return HEAP_OFFSET + self.heap + tables + self.code + self.stack + last_frames + 2 * STAGGER


def reserve_block(heap_words: int, code_units: int) -> MemoryBlock:
    """Reserves a block with room to spare for these contents. Raises `MemoryError` if it cannot."""
    sizes = _Sizes(limits.HEAP_WORDS, limits.CODE_UNITS // 2, limits.STACK_WORDS)
    for _ in range(LARGEST_SHRINKING.bit_length() - 1):
        halved = _Sizes(*(size // 2 for size in sizes))
        if HEAP_START + 2 * heap_words > halved.heap or code_units > halved.code or _is_roomy(sizes):
            break
        sizes = halved
    return _divided(np.zeros(sizes.total, np.int64), sizes)


def _is_roomy(sizes: _Sizes) -> bool:
    try:
        held = [np.empty(sizes.total, np.int64) for _ in range(ROOM_FOR)]
    except MemoryError:
        return False
    return bool(held)


def _divided(words: NDArray[np.int64], sizes: _Sizes) -> MemoryBlock:
    state, heap = State.from_buffer(words.data), words[HEAP_OFFSET:]
    end = sizes.heap
    state.ceiling = state.heap_end = end - LANES  # `lanes.spill` writes past what is allocated
    for table, share in _TABLES.items():
        setattr(state, table, end)
        end += sizes.heap // share
    rest = heap[end + STAGGER :]
    code, stack = rest[: sizes.code].view(np.int32), rest[sizes.code + STAGGER :]
    state.code, state.stack = code.ctypes.data, stack.ctypes.data
    state.last_frame = state.stack + (sizes.stack << WORD_SHIFT)
    return MemoryBlock(words, state, words[STATE_WORDS:HEAP_OFFSET], heap[:end], code, stack)
