"""Writes a candidate's code, by filling in the templates of its blocks.

A tree is a prefix array of block numbers. A backward pass measures each subtree's code. A forward pass then
writes each block's own segments, and tells its children their addresses, registers and scopes. Both work in
the machine's scratch table, which nothing else uses between instructions.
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
from stlisp.machine.state import Machine

MOVE_UNITS = move.width
ALWAYS, UNLESS_ASSIGNABLE = int(Renaming.ALWAYS), int(Renaming.UNLESS_ASSIGNABLE)
UNBOUND = -1

# What is known of each node. The frame is node 0.
BLOCK, END, UNITS, ADDRESS, DESTINATION, BASE, SCOPE, NODE_WORDS = range(8)
# A scope is a chain of bound variables.
OUTER, TYPE, REGISTER, LINK_WORDS = range(4)


@inline
def _child(m: Machine, node: int, argument: int) -> int:
    child = node + NODE_WORDS
    for _ in range(argument):
        child = m.heap[child + END]
    return child


@inline
def _is_renamed(kind: int, renaming: int) -> bool:
    return renaming == ALWAYS or (renaming == UNLESS_ASSIGNABLE and kind != ASSIGNABLE)


@inline
def _measure(m: Machine, table: TemplateTable, node: int, number: int) -> None:
    block = table.blocks[number]
    units = block.units
    for index in range(block.first_segment, block.first_segment + block.arity):
        child = _child(m, node, table.segments[index].argument)
        kind = table.blocks[m.heap[child + BLOCK]].kind
        if kind != CODE:
            m.heap[child + UNITS] = 0 if _is_renamed(kind, table.segments[index].renaming) else MOVE_UNITS
        units += m.heap[child + UNITS]
    m.heap[node + BLOCK], m.heap[node + UNITS] = number, units
    m.heap[node + END] = _child(m, node, block.arity)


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
def _bind(m: Machine, table: TemplateTable, hole: Any, scope: int, slots: int, links: int) -> tuple[int, int]:
    """The hole's scope, and the next unused link. Links grow downwards."""
    for index in range(hole.first_binding, hole.first_binding + hole.bindings):
        binding = table.bindings[index]
        links -= LINK_WORDS
        m.heap[links + OUTER], m.heap[links + TYPE] = scope, binding.type
        m.heap[links + REGISTER] = m.heap[slots + binding.slot] + binding.addend
        scope = links
    return scope, links


@inline
def _place_children(m: Machine, table: TemplateTable, node: int, slots: int, links: int) -> int:
    """Fills the renaming table. Gives the next unused link, or UNBOUND."""
    block = table.blocks[m.heap[node + BLOCK]]
    address, base = m.heap[node + ADDRESS], m.heap[node + BASE]
    m.heap[slots + BASE_SLOT], m.heap[slots + DESTINATION_SLOT] = base, m.heap[node + DESTINATION]
    m.heap[slots + FIRST_SEGMENT_SLOT] = address
    for position in range(block.arity):
        hole = table.segments[block.first_segment + position]
        child = _child(m, node, hole.argument)
        address += hole.units
        register = m.heap[slots + hole.slot] + hole.addend
        scope, links = _bind(m, table, hole, m.heap[node + SCOPE], slots, links)
        m.heap[child + ADDRESS], m.heap[child + DESTINATION] = address, register
        m.heap[child + BASE], m.heap[child + SCOPE] = base + hole.free, scope
        filler = table.blocks[m.heap[child + BLOCK]]
        if filler.kind != CODE:
            source = _variable_register(m, filler, scope)
            if source == UNBOUND:
                return UNBOUND
            if m.heap[child + UNITS]:
                m.code[address], m.code[address + 1], m.code[address + 2] = table.move, register, source
            else:
                register = source
        address += m.heap[child + UNITS]
        m.heap[slots + FIRST_HOLE_SLOT + SLOTS_PER_SEGMENT * position] = register
        m.heap[slots + FIRST_SEGMENT_SLOT + SLOTS_PER_SEGMENT * (position + 1)] = address
    return links


@inline
def _write_segments(m: Machine, table: TemplateTable, block: Any, slots: int) -> None:
    for position in range(block.arity + 1):
        segment = table.segments[block.first_segment + position]
        address = m.heap[slots + FIRST_SEGMENT_SLOT + SLOTS_PER_SEGMENT * position]
        for index in range(segment.units):
            unit = table.units[segment.first_unit + index]
            m.code[address + index] = m.heap[slots + unit.slot] + unit.addend


@kernel
def splice(
    m: Machine, table: TemplateTable, frame: int, tree: NDArray[Any], size: int, address: int, room: int
) -> bool:
    """Writes the function at `address`. `tree[:size]` has a subtree for each hole of the block `frame`.

    False if its code would take more than `room` units, or if a variable in it is not bound.
    """
    root = m.state.scratch
    slots = root + NODE_WORDS * (size + 1)
    for index in range(size, -1, -1):
        _measure(m, table, root + NODE_WORDS * index, tree[index - 1] if index else frame)
    if m.heap[root + UNITS] > room:
        return False
    m.heap[root + ADDRESS] = address
    m.heap[root + BASE] = m.heap[root + SCOPE] = m.heap[slots + NO_SLOT] = 0
    links = m.state.live_bits
    for node in range(root, slots, NODE_WORDS):
        block = table.blocks[m.heap[node + BLOCK]]
        if block.kind == CODE:
            links = _place_children(m, table, node, slots, links)
            if links == UNBOUND:
                return False
            _write_segments(m, table, block, slots)
            m.state.largest_frame = max(m.state.largest_frame, m.heap[node + BASE] + block.registers)
    return True
