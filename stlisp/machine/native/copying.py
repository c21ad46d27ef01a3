"""Makes a search's candidate native without compiling it, by copy-and-patch (Xu and Kjolstad 2021).

Each instruction's machine code is copied from a table, one after another, and its operands are written into
the copy. The instruction then gets an opcode that leads there, so the loop may enter at any of them. The code
for an operation that cannot be copied only goes back to the loop.
"""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import types
from numpy.typing import NDArray

from stlisp.machine.dispatch import FIRST_NATIVE_OPCODE
from stlisp.machine.hints import choose, keep_scalar
from stlisp.machine.jit import inline, intrinsic, kernel
from stlisp.machine.state import WORD_SHIFT, WORDS_TYPE, Machine, Pointer, shifted

MOST_HOLES, MOST_WORDS = 6, 20
HOLE_MASK = 0xFFFFFFFF

# A snippet is the table's row for an opcode. A hole has a byte's offset in the code, an operand's place in
# the instruction, and the shift that scales it. Place 0 stands for the instruction's address.
WIDTH, IS_COPIED, BYTES, HOLES, FIRST_HOLE = range(5)
OFFSET, PLACE, SHIFT, HOLE_WORDS = range(4)
FIRST_WORD = FIRST_HOLE + MOST_HOLES * HOLE_WORDS
SNIPPET_WORDS = FIRST_WORD + MOST_WORDS

# A machine's workspace has the range of opcodes for copies, and where those are written. The table follows.
FIRST_OPCODE, END_OF_OPCODES, COPIES, TABLE = range(4)
WORKSPACE_SLOT = FIRST_NATIVE_OPCODE  # in the table of cases; it holds the workspace's address, or 0


@intrinsic(WORDS_TYPE(types.int64))
def _pointer(context: Any, builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, address.type.as_pointer())


_words_at: Callable[[int], Pointer] = _pointer  # which need not be aligned


class Workspace:
    """Holds one machine's copies. They last until the next candidate's, and only as long as this does."""

    def __init__(self, table: NDArray[np.int64], opcodes: range) -> None:
        access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        block = mmap.mmap(-1, len(opcodes) * MOST_WORDS << WORD_SHIFT, mmap.MAP_PRIVATE, access)
        self._copies = np.frombuffer(block, np.int64)
        self._words = np.r_[opcodes.start, opcodes.stop, self._copies.ctypes.data, table.ravel()]
        self.address: int = self._words.ctypes.data


@inline
def _write(m: Machine, snippet: Pointer, address: int, copy: int) -> None:
    for index in range((snippet[BYTES] - 1 >> WORD_SHIFT) + 1):  # the next copy overwrites any excess
        keep_scalar()
        _words_at(copy)[index] = snippet[FIRST_WORD + index]
    for index in range(snippet[HOLES]):
        keep_scalar()
        hole = shifted(snippet, FIRST_HOLE + HOLE_WORDS * index)
        operand = choose(hole[PLACE] == 0, address, m.code[address + hole[PLACE]] << hole[SHIFT])
        _words_at(copy + hole[OFFSET])[0] |= operand & HOLE_MASK


@kernel
def _copy(m: Machine, workspace: Pointer, start: int, end: int) -> None:
    address, count, copied = start, 0, 0
    while address < end:
        snippet = shifted(workspace, TABLE + SNIPPET_WORDS * m.code[address])
        address, count, copied = address + snippet[WIDTH], count + 1, copied + snippet[IS_COPIED]
    if 2 * copied <= count or count > workspace[END_OF_OPCODES] - workspace[FIRST_OPCODE]:
        return
    address, copy = start, workspace[COPIES]
    for opcode in range(workspace[FIRST_OPCODE], workspace[FIRST_OPCODE] + count):
        snippet = shifted(workspace, TABLE + SNIPPET_WORDS * m.code[address])
        _write(m, snippet, address, copy)
        if snippet[IS_COPIED]:
            m.heap[m.state.cases + opcode], m.code[address] = copy, opcode
        address, copy = address + snippet[WIDTH], copy + snippet[BYTES]


@inline
def copy_and_patch(m: Machine, start: int, units: int) -> None:
    """Makes this new code native, if the machine has a workspace and most of the code can be copied.

    The code that was made native before it must never run again.
    """
    workspace = m.heap[m.state.cases + WORKSPACE_SLOT]
    if workspace:
        _copy(m, _words_at(workspace), start, start + units)
