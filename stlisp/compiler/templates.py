"""Compiles expressions with holes into templates, which a search splices together without compiling.

A template is a block's code, cut into segments at its holes. Each unit of it is a slot and an addend, and
splicing adds to the addend what a small renaming table has in that slot: nothing, the block's first
register, its destination, the address of one of its segments, or the register with a hole's value.

A candidate's arguments and locals are ambient: they are its first registers, in every block.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.assembly import Instruction, Label, Operand, Outside, Register, Routine, Slot, Splice
from stlisp.compiler.compiler import Compiler
from stlisp.compiler.emitter import RETURN, Emitter, Links, Setting
from stlisp.machine import instructions as op
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.operations import Role
from stlisp.types import tree
from stlisp.types.terms import VOID, Parameter, Type
from stlisp.types.tree import Expression, Hole, Local

# The renaming table: these, then each segment's address and the register of the hole that ends it, in turn.
NO_SLOT, BASE_SLOT, DESTINATION_SLOT, FIRST_SEGMENT_SLOT, FIRST_HOLE_SLOT = range(5)
SLOTS_PER_SEGMENT = 2

Unit: TypeAlias = tuple[int, int]  # a slot and an addend

# What a block is. A variable has no code: `number` is its register, or if it is bound, its type's number.
CODE, AMBIENT, ASSIGNABLE, BOUND = range(4)


def _records(fields: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int32) for name in fields.split()], align=True)


_BLOCK = _records("kind arity number depth units first_segment registers")
_SEGMENT = _records("first_unit units argument slot addend free renaming first_binding bindings")
_UNIT = _records("slot addend")
_BINDING = _records("type slot addend")
_DESTINATION = Slot(Outside.DESTINATION)


class TemplateTable(NamedTuple):
    """A block has a segment more than it has holes; each but the last describes the hole that follows it."""

    blocks: NDArray[Any]
    segments: NDArray[Any]
    units: NDArray[Any]
    bindings: NDArray[Any]
    move: int  # the opcode


class Templates:
    """Blocks are numbered in the order in which they are added.

    `closures` says whether any block has a lambda, in which case assigned locals must live in boxes.
    """

    def __init__(
        self,
        compiler: Compiler,
        arguments: Sequence[Local],
        variables: Sequence[Local],
        closures: bool,
        links: Links,
    ) -> None:
        self._compiler, self._links = compiler, links
        self._ambient, self._variables = [*arguments, *variables], variables
        self._places = {local: Slot(Outside.AMBIENT, index) for index, local in enumerate(self._ambient)}
        self._boxed = {local for local in self._ambient if local.assigned and closures}
        self._blocks: list[tuple[int, ...]] = []
        self._segments: list[tuple[int, ...]] = []
        self._units: list[Unit] = []
        self._bindings: list[tuple[int, int, int]] = []

    def add(
        self,
        expression: Expression,
        holes: Sequence[Hole],
        bindings: Mapping[Parameter, Type],
        type_number: Callable[[Local], int],
        *,
        frame: bool = False,
    ) -> int:
        """`holes` gives the order of the block's children, and `type_number` that of a bound variable's type.

        A `frame` is the root of a candidate: it starts the locals at zero, and returns its value.
        """
        local = expression.local if isinstance(expression, tree.LocalReference) else None
        if local in self._ambient and local not in self._boxed and not frame:
            return self._add_block(
                ASSIGNABLE if local.assigned else AMBIENT, number=self._ambient.index(local)
            )
        routine = Routine("")
        with self._compiler.linking():
            e = Emitter(self._compiler, routine, expression, Setting(bindings, self._links))
            e.ambient = self._ambient
            e.places.update(self._places.items())
            e.boxed.update(self._boxed)
            if frame:
                self._open_frame(e)
                e.value(expression, RETURN)
            else:
                e.value(expression, None if e.concrete(expression.type) == VOID else _DESTINATION)
        return self._encode(routine, holes, type_number)

    def add_bound(self, type_number: int, depth: int) -> int:
        """The variable of this type that blocks above it bind, counting outwards from 0."""
        return self._add_block(BOUND, number=type_number, depth=depth)

    def table(self) -> TemplateTable:
        tables = self._blocks, self._segments, self._units, self._bindings
        records = _BLOCK, _SEGMENT, _UNIT, _BINDING
        blocks, segments, units, bindings = map(np.array, tables, records)
        return TemplateTable(blocks, segments, units, bindings, OPCODES[op.move])

    def _open_frame(self, e: Emitter) -> None:
        e.fresh(len(self._ambient))
        for local in self._ambient:
            if local in self._variables:
                e.value(tree.Zero(local.type, e.span), e.places[local])
            if local in self._boxed:
                e.emit(op.build, e.places[local], e.places[local], 1)

    def _add_block(self, kind: int, **fields: int) -> int:
        self._blocks.append((kind, *[fields.get(name, 0) for name in (_BLOCK.names or ())[1:]]))
        return len(self._blocks) - 1

    def _encode(self, routine: Routine, holes: Sequence[Hole], type_number: Callable[[Local], int]) -> int:
        labels = _label_places(routine)
        first_segment, first_unit = len(self._segments), len(self._units)
        start = first_unit
        for line in routine.lines:
            if isinstance(line, Instruction):
                self._units.append((NO_SLOT, OPCODES[line.operation]))
                for role, operand in zip(line.operation.roles, line.operands, strict=True):
                    self._units.append(_unit(operand, role, labels))
            elif isinstance(line, Splice):
                hole = holes.index(line.hole), *_register(line.destination), line.free, line.renaming
                scope = len(self._bindings), len(line.bound)
                self._bindings += [
                    (type_number(local), *_register(register)) for local, register in line.bound
                ]
                self._segments.append((start, len(self._units) - start, *hole, *scope))
                start = len(self._units)
        assert len(self._segments) - first_segment == len(holes), "each hole is compiled exactly once"
        self._segments.append((start, len(self._units) - start, 0, 0, 0, 0, 0, 0, 0))
        sizes = {"arity": len(holes), "units": len(self._units) - first_unit, "registers": routine.registers}
        return self._add_block(CODE, first_segment=first_segment, **sizes)


def _label_places(routine: Routine) -> dict[Label, Unit]:
    places, slot, offset = {}, FIRST_SEGMENT_SLOT, 0
    for line in routine.lines:
        if isinstance(line, Instruction):
            offset += line.operation.width
        elif isinstance(line, Label):
            places[line] = slot, offset
        else:
            slot, offset = slot + SLOTS_PER_SEGMENT, 0
    return places


def _unit(operand: Operand, role: Role, labels: Mapping[Label, Unit]) -> Unit:
    if isinstance(operand, Label):
        return labels.get(operand) or (NO_SLOT, operand.address)
    return (
        (NO_SLOT, operand) if isinstance(operand, int) and role is not Role.REGISTER else _register(operand)
    )


def _register(register: Register) -> Unit:
    if isinstance(register, int):
        return BASE_SLOT, register
    if register.kind is Outside.HOLE:
        return FIRST_HOLE_SLOT + SLOTS_PER_SEGMENT * register.number, 0
    return (DESTINATION_SLOT, 0) if register.kind is Outside.DESTINATION else (NO_SLOT, register.number)
