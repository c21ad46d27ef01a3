"""Writes a candidate's code, by filling in the templates of its blocks.

A tree is a prefix array of block numbers. One depth-first pass visits the holes in the order of their code.
On the way down it leaves room for a block's segments and notes their addresses in the block's renaming
table; on the way back up it knows every address and register, and writes them. The open blocks are a stack
in the machine's scratch table, which nothing else uses between instructions.
"""

from typing import Any

from numpy.typing import NDArray

from stlisp.compiler.assembly import Renaming
from stlisp.compiler.templates import (
    ASSIGNABLE,
    BASE_SLOT,
    BOUND,
    CODE,
    DESTINATION_SLOT,
    FIRST_HOLE_SLOT,
    FIRST_SEGMENT_SLOT,
    NO_SLOT,
    SLOTS_PER_SEGMENT,
    TemplateTable,
)
from stlisp.machine.instructions import move
from stlisp.machine.jit import inline, kernel
from stlisp.machine.state import Machine, rarely
from stlisp.search.tables import unsigned

MOVE_UNITS = move.width
ALWAYS, UNLESS_ASSIGNABLE = int(Renaming.ALWAYS), int(Renaming.UNLESS_ASSIGNABLE)
UNBOUND = -1

# An open block: the one around it, its number, its holes filled so far, where its children start in the tree,
# which of them comes next there, and its scope. Its renaming table follows.
PARENT, BLOCK, FILLED, CHILDREN, NEXT_CHILD, SCOPE, SLOTS = range(7)
# A scope is a chain of bound variables.
OUTER, TYPE, REGISTER, LINK_WORDS = range(4)


@inline
def _open(
    m: Machine, at: int, parent: int, number: int, children: int, scope: int, registers: tuple[int, int]
) -> None:
    m.heap[at + PARENT], m.heap[at + BLOCK], m.heap[at + CHILDREN] = parent, number, children
    m.heap[at + FILLED] = m.heap[at + NEXT_CHILD] = m.heap[at + SLOTS + NO_SLOT] = 0
    m.heap[at + SCOPE] = scope
    m.heap[at + SLOTS + BASE_SLOT], m.heap[at + SLOTS + DESTINATION_SLOT] = registers


@inline
def _renamed(m: Machine, at: int, unit: Any) -> int:
    value: int = m.heap[at + SLOTS + unit.slot] + unit.addend
    return value


@inline
def _seek(m: Machine, table: TemplateTable, tree: NDArray[Any], at: int, cursor: int, child: int) -> int:
    """Where a child starts in the tree: at the cursor, unless the code has the holes in another order."""
    if rarely(m.heap[at + NEXT_CHILD] != child):
        cursor, left = m.heap[at + CHILDREN], child
        while left:
            cursor, left = cursor + 1, left + table.blocks[tree[cursor]].arity - 1
    m.heap[at + NEXT_CHILD] = child + 1
    return cursor


@inline
def _bind(m: Machine, table: TemplateTable, hole: Any, at: int, links: int) -> tuple[int, int]:
    """The hole's scope, and the last link in use. Links grow downwards."""
    scope = m.heap[at + SCOPE]
    for index in range(hole.first_binding, hole.first_binding + hole.bindings):
        binding = table.bindings[index]
        links -= LINK_WORDS
        m.heap[links + OUTER], m.heap[links + TYPE] = scope, binding.type
        m.heap[links + REGISTER] = _renamed(m, at, binding)
        scope = links
    return scope, links


@inline
def _variable_register(m: Machine, variable: Any, scope: int) -> int:
    register: int = variable.number
    if variable.kind != BOUND:
        return register
    depth = variable.depth
    while scope:
        if m.heap[scope + TYPE] == variable.number:
            if depth == 0:
                return m.heap[scope + REGISTER]
            depth -= 1
        scope = m.heap[scope + OUTER]
    return UNBOUND


@inline
def _is_renamed(kind: int, renaming: int) -> bool:
    return (renaming == ALWAYS) | ((renaming == UNLESS_ASSIGNABLE) & (kind != ASSIGNABLE))


@inline
def _write_segments(m: Machine, table: TemplateTable, block: Any, at: int) -> None:
    for position in range(block.arity + 1):
        segment = table.segments[unsigned(block.first_segment + position)]
        address = m.heap[at + SLOTS + FIRST_SEGMENT_SLOT + SLOTS_PER_SEGMENT * position]
        for index in range(segment.units):
            m.code[address + index] = _renamed(m, at, table.units[unsigned(segment.first_unit + index)])
    m.state.largest_frame = max(m.state.largest_frame, m.heap[at + SLOTS + BASE_SLOT] + block.registers)


@kernel
def splice(m: Machine, table: TemplateTable, frame: int, tree: NDArray[Any], start: int, room: int) -> int:
    """Writes the function at `start`, and gives its length. `tree` has a subtree for each hole of `frame`.

    Gives 0 if its code would take more than `room` units, or if a variable in it is not bound.
    """
    at, links, address, cursor = m.state.scratch, m.state.live_bits, start, 0
    _open(m, at, 0, frame, 0, 0, (0, 0))
    while at:
        block, position = table.blocks[unsigned(m.heap[at + BLOCK])], m.heap[at + FILLED]
        hole = table.segments[unsigned(block.first_segment + position)]
        slots = at + SLOTS + SLOTS_PER_SEGMENT * position
        m.heap[slots + FIRST_SEGMENT_SLOT] = address
        address += hole.units
        if address + MOVE_UNITS > start + room:
            return 0
        if position == block.arity:
            _write_segments(m, table, block, at)
            at, cursor = m.heap[at + PARENT], _seek(m, table, tree, at, cursor, position)
            continue
        m.heap[at + FILLED] = position + 1
        cursor = _seek(m, table, tree, at, cursor, hole.argument) + 1
        number, register = tree[unsigned(cursor - 1)], _renamed(m, at, hole)
        filler = table.blocks[unsigned(number)]
        scope, links = _bind(m, table, hole, at, links)
        if filler.kind == CODE:
            m.heap[slots + FIRST_HOLE_SLOT] = register
            inner = at + SLOTS + FIRST_HOLE_SLOT + SLOTS_PER_SEGMENT * block.arity
            _open(m, inner, at, number, cursor, scope, (m.heap[at + SLOTS + BASE_SLOT] + hole.free, register))
            at = inner
            continue
        source = _variable_register(m, filler, scope)
        if source == UNBOUND:
            return 0
        is_renamed = _is_renamed(filler.kind, hole.renaming) | (source == register)
        m.heap[slots + FIRST_HOLE_SLOT] = source if is_renamed else register
        m.code[address], m.code[address + 1], m.code[address + 2] = table.move, register, source
        address += 0 if is_renamed else MOVE_UNITS  # if so, later code overwrites the move
    return address - start
