"""Writes a candidate's code, by filling in the templates of its blocks.

A tree is a prefix array of block numbers. A first pass visits its segments in the order of their code, and
fills in each block's renaming table with addresses and registers. A second then writes the segments.

No processor can guess the shape of a random tree, so both passes do the same work whatever they meet, and
discard what they turn out not to need. They work in two of the collector's tables, which nothing uses between
instructions.
"""

from typing import Any

from numpy.typing import NDArray

from stlisp.compiler.templates import (
    BASE_SLOT,
    BOUND,
    DESTINATION_SLOT,
    FIRST_HOLE_SLOT,
    FIRST_SEGMENT_SLOT,
    IN_ORDER,
    NO_SLOT,
    UNITS_AT_ONCE,
    TemplateTable,
)
from stlisp.machine.hints import choose, keep_scalar, rarely
from stlisp.machine.jit import inline, kernel
from stlisp.machine.state import Machine
from stlisp.search.kernels.arrays import unsigned

UNBOUND = -1
HOLE_AFTER_ADDRESS = FIRST_HOLE_SLOT - FIRST_SEGMENT_SLOT

# A block in the tree: the piece that comes after its code, where its children start, and its scope.
# Its renaming table follows.
NEXT_PIECE, CHILDREN, SCOPE, SLOTS = range(4)
# A scope is a chain of bound variables.
OUTER, TYPE, REGISTER, LINK_WORDS = range(4)
# A piece of code is one word: where its block's record is, and below that, the number of its segment.
SEGMENT_BITS = 32
SEGMENT_MASK = (1 << SEGMENT_BITS) - 1


@inline
def _open(m: Machine, at: int, next_piece: int, node: int, scope: int, base: int, destination: int) -> None:
    m.heap[at + NEXT_PIECE], m.heap[at + CHILDREN], m.heap[at + SCOPE] = next_piece, node, scope
    m.heap[at + SLOTS + NO_SLOT] = 0
    m.heap[at + SLOTS + BASE_SLOT], m.heap[at + SLOTS + DESTINATION_SLOT] = base, destination


@inline
def _renamed(m: Machine, at: int, unit: Any) -> int:
    value: int = m.heap[at + SLOTS + unit.slot] + unit.addend
    return value


@inline
def _skip_subtrees(table: TemplateTable, tree: NDArray[Any], node: int, count: int) -> int:
    while count:
        node, count = node + 1, count + table.blocks[tree[node]].arity - 1
    return node


@inline
def _bind(m: Machine, table: TemplateTable, hole: Any, at: int, links: int) -> int:
    """Writes the links of the hole's variables from `links`, and gives its scope."""
    scope = m.heap[at + SCOPE]
    for index in range(hole.bindings):
        keep_scalar()
        binding, link = table.bindings[hole.first_binding + index], links + LINK_WORDS * index
        m.heap[link + OUTER], m.heap[link + TYPE] = scope, binding.type
        m.heap[link + REGISTER] = _renamed(m, at, binding)
        scope = link
    return scope


@inline
def _bound_register(m: Machine, variable: Any, scope: int) -> int:
    depth = variable.depth
    while scope:
        if m.heap[scope + TYPE] == variable.number:
            if depth == 0:
                return m.heap[scope + REGISTER]
            depth -= 1
        scope = m.heap[scope + OUTER]
    return UNBOUND


@inline
def _lay_out(m: Machine, table: TemplateTable, frame: int, tree: NDArray[Any], start: int) -> tuple[int, int]:
    """Lists the pieces of code. Gives the ends of the list and the code, or 0s for an unbound variable."""
    listed, address, node, root = m.state.live_bits, start, 0, table.blocks[unsigned(frame)]
    piece, unused = m.state.scratch << SEGMENT_BITS | root.first_segment, m.state.scratch + SLOTS + root.slots
    registers = root.registers
    _open(m, m.state.scratch, 0, node, 0, 0, 0)
    while piece:
        at, segment = piece >> SEGMENT_BITS, table.segments[unsigned(piece & SEGMENT_MASK)]
        next_piece = choose(segment.ends_block != 0, m.heap[at + NEXT_PIECE], piece + 1)
        scope, base = m.heap[at + SCOPE], m.heap[at + SLOTS + BASE_SLOT] + segment.free
        register = _renamed(m, at, segment)
        if rarely((segment.seek != IN_ORDER) | (segment.bindings > 0)):
            if segment.seek != IN_ORDER:
                node = _skip_subtrees(table, tree, m.heap[at + CHILDREN], segment.seek)
            scope, unused = _bind(m, table, segment, at, unused), unused + LINK_WORDS * segment.bindings
        filler = table.blocks[unsigned(tree[unsigned(min(node, len(tree) - 1))] if len(tree) else frame)]
        node, source = node + segment.holes, filler.number
        if rarely(filler.kind == BOUND) and segment.holes:
            base = source = _bound_register(m, filler, scope)
            if source == UNBOUND:
                return 0, 0
        is_written = segment.kinds_written >> filler.kind & 1 != 0
        slot = at + SLOTS + segment.address_slot
        m.heap[slot], m.heap[slot + HOLE_AFTER_ADDRESS] = address, choose(is_written, register, source)
        m.heap[listed] = piece
        listed, address = listed + (segment.units > 0), address + segment.units
        _open(m, unused, next_piece, node, scope, base, register)
        piece = choose(is_written, unused << SEGMENT_BITS | filler.first_segment, next_piece)
        registers, unused = max(registers, base + filler.registers), unused + SLOTS + filler.slots
    m.state.largest_frame = max(m.state.largest_frame, registers)
    return listed, address


@kernel
def splice(m: Machine, table: TemplateTable, frame: int, tree: NDArray[Any], start: int, room: int) -> int:
    """Writes the function at `start`, and gives its length. `tree` has a subtree for each hole of `frame`.

    Gives 0 if its code does not fit in `room` units, or if a variable in it is not bound.
    """
    listed, address = _lay_out(m, table, frame, tree, start)
    if address + UNITS_AT_ONCE > start + room:
        return 0
    address = start
    for place in range(m.state.live_bits, listed):
        piece = m.heap[place]
        at, segment = piece >> SEGMENT_BITS, table.segments[unsigned(piece & SEGMENT_MASK)]
        unit, end = segment.first_unit, address + segment.units
        while address < end:
            keep_scalar()
            for index in range(UNITS_AT_ONCE):  # the next piece overwrites any excess
                m.code[address + index] = _renamed(m, at, table.units[unsigned(unit + index)])
            address, unit = address + UNITS_AT_ONCE, unit + UNITS_AT_ONCE
        address = end
    return address - start
