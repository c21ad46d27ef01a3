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

from stlisp.compiler.assembly import (
    Instruction,
    Label,
    Operand,
    Outside,
    Register,
    Renaming,
    Routine,
    Slot,
    Splice,
)
from stlisp.compiler.compiler import Compiler
from stlisp.compiler.emitter import RETURN, Emitter, EmitterContext, Links
from stlisp.diagnostics import NOWHERE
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

# What a block is. A variable's `number` is its register, or if it is bound, its type's number. Its code, for
# when it cannot be read where it is, is a move; a bound one's is from its first register.
CODE, AMBIENT, ASSIGNABLE, BOUND = range(4)
_KINDS_WRITTEN = {
    Renaming.NEVER: 1 << CODE | 1 << ASSIGNABLE | 1 << AMBIENT | 1 << BOUND,
    Renaming.UNLESS_ASSIGNABLE: 1 << CODE | 1 << ASSIGNABLE,
    Renaming.ALWAYS: 1 << CODE,
}
_DESTINATION = Slot(Outside.DESTINATION)

IN_ORDER = -1
UNITS_AT_ONCE = 6  # most segments are one instruction, and most instructions no longer than this


class _Block(NamedTuple):
    kind: int
    number: int
    depth: int
    arity: int
    first_segment: int
    slots: int  # of its renaming table
    units: int
    registers: int


class _Segment(NamedTuple):
    """A segment is a stretch of a template's code, with the hole that follows it, if one does."""

    first_unit: int
    units: int
    address_slot: int
    ends_block: bool
    seek: int  # how many of the block's children in the tree come before what is read next, or IN_ORDER
    holes: int = 0
    slot: int = NO_SLOT  # with `addend`, the hole's destination
    addend: int = 0
    free: int = 0  # the first register that the hole's code may use, from the block's own first
    kinds_written: int = 0  # a bit for each kind of block whose code is needed here
    first_binding: int = 0
    bindings: int = 0


class TemplateTable(NamedTuple):
    blocks: NDArray[Any]
    segments: NDArray[Any]
    units: NDArray[Any]  # padded, so that `UNITS_AT_ONCE` can be read from any one
    bindings: NDArray[Any]


_BLOCK, _SEGMENT, _UNIT, _BINDING = (
    np.dtype([(name, np.int32) for name in fields], align=True)
    for fields in (_Block._fields, _Segment._fields, ("slot", "addend"), ("type", "slot", "addend"))
)


class Templates:
    """Collects the templates of a search's blocks, which are numbered in the order in which they are added.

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
        self._blocks: list[_Block] = []
        self._segments: list[_Segment] = []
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
        """Adds a block's template.

        `holes` orders its children, and `type_number` numbers a bound variable's type.

        A `frame` is the root of a candidate: it starts the locals at zero, and returns its value.
        """
        local = expression.local if isinstance(expression, tree.LocalReference) else None
        if local in self._places and local not in self._boxed and not frame:
            place = self._places[local]
            return self._add_variable(place, ASSIGNABLE if local.assigned else AMBIENT, place.number)
        routine = Routine("")
        with self._compiler.linking():
            e = Emitter(self._compiler, routine, expression, EmitterContext(bindings, self._links))
            e.ambient = self._places
            e.places.update(self._places.items())
            e.boxed.update(self._boxed)
            if frame:
                self._open_frame(e)
                e.value(expression, RETURN)
            else:
                e.value(expression, None if e.concrete(expression.type) == VOID else _DESTINATION)
        return self._add(self._encode(routine, holes, type_number))

    def add_bound(self, type_number: int, depth: int) -> int:
        """Adds the template of a bound variable. `depth` counts the variables of its type outwards from 0."""
        return self._add_variable(0, BOUND, type_number, depth)

    def table(self) -> TemplateTable:
        return TemplateTable(
            np.array(self._blocks, _BLOCK),
            np.array(self._segments, _SEGMENT),
            np.array(self._units + [(NO_SLOT, 0)] * UNITS_AT_ONCE, _UNIT),
            np.array(self._bindings, _BINDING),
        )

    def _open_frame(self, e: Emitter) -> None:
        e.fresh(len(self._ambient))
        for local in self._ambient:
            if local in self._variables:
                e.value(tree.Zero(local.type, e.span), e.places[local])
            if local in self._boxed:
                e.emit(op.build, e.places[local], e.places[local], 1)

    def _add(self, block: _Block) -> int:
        self._blocks.append(block)
        return len(self._blocks) - 1

    def _add_variable(self, source: Register, kind: int, number: int, depth: int = 0) -> int:
        move = Routine("", lines=[Instruction(op.move, (_DESTINATION, source), NOWHERE)])
        return self._add(self._encode(move, (), lambda _: 0)._replace(kind=kind, number=number, depth=depth))

    def _encode(self, routine: Routine, holes: Sequence[Hole], type_number: Callable[[Local], int]) -> _Block:
        labels = _label_places(routine)
        first_segment, first_unit = len(self._segments), len(self._units)
        start, slot, next_child = first_unit, FIRST_SEGMENT_SLOT, 0
        for line in routine.lines:
            if isinstance(line, Instruction):
                self._units.append((NO_SLOT, OPCODES[line.operation]))
                for role, operand in zip(line.operation.roles, line.operands, strict=True):
                    self._units.append(_unit(operand, role, labels))
            elif isinstance(line, Splice):
                child = holes.index(line.hole)
                code = start, len(self._units) - start, slot, False, _seek(next_child, child)
                self._segments.append(_Segment(*code, *self._hole(line, type_number)))
                start, slot, next_child = len(self._units), slot + SLOTS_PER_SEGMENT, child + 1
        assert len(self._segments) - first_segment == len(holes), "each hole is compiled exactly once"
        seek = _seek(next_child, len(holes))
        if holes and isinstance(routine.lines[-1], Splice) and seek == IN_ORDER:
            self._segments[-1] = self._segments[-1]._replace(ends_block=True)
        else:
            self._segments.append(_Segment(start, len(self._units) - start, slot, True, seek))
        sizes = slot + SLOTS_PER_SEGMENT, len(self._units) - first_unit, routine.registers
        return _Block(CODE, 0, 0, len(holes), first_segment, *sizes)

    def _hole(self, splice: Splice, type_number: Callable[[Local], int]) -> tuple[int, ...]:
        """Gives a segment's fields from `holes` on."""
        scope = len(self._bindings), len(splice.bound)
        self._bindings += [(type_number(local), *_register(register)) for local, register in splice.bound]
        return 1, *_register(splice.destination), splice.free, _KINDS_WRITTEN[splice.renaming], *scope


def _seek(next_child: int, wanted: int) -> int:
    return IN_ORDER if wanted == next_child else wanted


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
