"""Holds the state of compiling one routine: its registers, its variables and its types.

Each kind of node has a handler, registered with `@compiles`. Handlers keep one invariant, on which `set!`
and templates rely: an expression writes its target register last, after every read and every failure.

Registers are allocated as a stack. A variable that is both assigned and used by a lambda lives in a box.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

from stlisp.compiler import analysis
from stlisp.compiler.assembly import (
    Instruction,
    Label,
    Name,
    Operand,
    Outside,
    Register,
    Renaming,
    Routine,
    Slot,
    Splice,
)
from stlisp.compiler.symbol_table import SymbolTable
from stlisp.diagnostics import NOWHERE, Error, Span, Stage
from stlisp.limits import FRAME_REGISTERS
from stlisp.machine import instructions as op
from stlisp.machine.operations import Operation
from stlisp.machine.words import Word
from stlisp.types import tree
from stlisp.types.terms import VOID, Parameter, Type, substitute
from stlisp.types.tree import Expression, Function, Hole, Local, Variable


class Tail(Enum):
    RETURN = "the value is the routine's result"


RETURN = Tail.RETURN
Target: TypeAlias = Register | Tail | None  # None when only the effects are wanted

# Given the types at which a function is used, the address to call in its place.
Redirect: TypeAlias = Callable[[tuple[Type, ...]], int]
Links: TypeAlias = Mapping[Function, Function | Redirect]

Node = TypeVar("Node", bound=Expression)
_HANDLERS: dict[type[Expression], Callable[["Emitter", Any, Target], None]] = {}


def compiles(
    handler: Callable[["Emitter", Node, Target], None],
) -> Callable[["Emitter", Node, Target], None]:
    _HANDLERS[handler.__annotations__["node"]] = handler
    return handler


@dataclass(slots=True)
class EmitterContext:
    """Says what the names and type variables in a body mean."""

    bindings: Mapping[Parameter, Type] = field(default_factory=dict)
    links: Links = field(default_factory=dict)
    variable_links: Mapping[Variable, Variable] = field(default_factory=dict)
    owner: Function | None = None


class Inlined(NamedTuple):
    """Pairs an expression that is inlined elsewhere with what its names meant where it was written."""

    node: Expression
    context: EmitterContext
    inlined_at: Span | None


@dataclass(eq=False)
class LocalFunction:
    """A local function is a lambda, compiled once for each set of types at which it is used."""

    code: tree.Lambda
    name: str
    parameters: tuple[Parameter, ...]
    context: EmitterContext
    extras: list[Name]
    entries: dict[tuple[Type, ...], Label] = field(default_factory=dict)


class Emitter:
    def __init__(
        self, symbols: SymbolTable, routine: Routine, body: Expression, context: EmitterContext
    ) -> None:
        self.symbols = symbols
        self.routine = routine
        self.body = body
        self.context = context
        self.free = 0
        self.places: dict[Name, Register] = {}
        self.ambient: Collection[Local] = ()  # in a template: the candidate's arguments and locals
        self.boxed: set[Local] = set()
        self.functions: dict[Local, LocalFunction] = {}
        self.parameters: Sequence[Local] | None = None  # while a tail call may jump to the routine's start
        self.passed: dict[Local, Inlined] = {}  # the function arguments of the body being inlined
        self.inlined_at: Span | None = None
        self.span = NOWHERE
        self.holes = 0
        self.contents = analysis.Contents()
        self.own_slots: list[int] | None = None  # of the constants of a routine that runs only once

    def concrete(self, type_: Type) -> Type:
        return substitute(type_, self.context.bindings)

    def has_hole(self, node: Expression) -> bool:
        return Hole in self.contents.of(node)

    def emit(self, operation: Operation, *operands: Operand) -> None:
        self.routine.lines.append(Instruction(operation, operands, self.inlined_at or self.span))

    def pin(self, word: Word) -> int:
        """Gives a global slot that holds a constant."""
        slot = self.symbols.runtime.pin(word)
        if self.own_slots is not None:
            self.own_slots.append(slot)
        return slot

    def place(self, label: Label) -> None:
        self.routine.lines.append(label)

    def fresh(self, count: int = 1) -> int:
        self.free += count
        if self.free > self.routine.registers:
            self.routine.registers = self.free
            if self.free > FRAME_REGISTERS:
                message = f"this holds more than {FRAME_REGISTERS:,} computed values at once"
                raise Error.at(Stage.RUN, message, self.span)
        return self.free - count

    def register_for(self, target: Target) -> Register:
        """Gives the register in which to write a value that is then delivered to `target`."""
        return self.fresh() if target is None or target is RETURN else target

    def produce(self, target: Target, operation: Operation, *operands: Operand) -> None:
        """Emits an operation whose first operand is its destination."""
        register = self.register_for(target)
        self.emit(operation, register, *operands)
        if target is RETURN:
            self.emit(op.return_, register)

    def deliver(self, target: Target, register: Register) -> None:
        if target is RETURN:
            self.emit(op.return_, register)
        elif target is not None and target != register:
            self.emit(op.move, target, register)

    def deliver_void(self, target: Target) -> None:
        if target is not None:
            self.produce(target, op.small, 0)

    def value(self, node: Expression, target: Target) -> None:
        free, span = self.free, self.span
        self.span = node.span
        _HANDLERS[type(node)](self, node, target)
        self.free, self.span = free, span

    def copy(self, node: Expression) -> int:
        """Compiles the node into a new register, and gives that register."""
        register = self.fresh()
        self.value(node, register)
        return register

    def copies(self, nodes: Sequence[Expression]) -> int:
        """Compiles the nodes into consecutive new registers, and gives the first."""
        first = self.free
        for node in nodes:
            self.copy(node)
        return first

    def operand(self, node: Expression, others: Sequence[Expression] = (), first: int = 0) -> Register:
        """Gives a register that has the node's value, and still will once `others[first:]` have run."""
        if isinstance(node, tree.LocalReference):
            local = node.local
            is_readable = local in self.places and local not in self.boxed
            if is_readable and (not local.assigned or self._renaming(others[first:]) is Renaming.ALWAYS):
                return self.places[local]
        elif isinstance(node, Hole) and self.concrete(node.type) != VOID:
            return self.splice(node, self.fresh(), self._renaming(others[first:]))
        return self.copy(node)

    def operands(self, nodes: Sequence[Expression]) -> list[Register]:
        return [self.operand(node, nodes, after) for after, node in enumerate(nodes, 1)]

    def splice(self, hole: Hole, destination: Register, renaming: Renaming) -> Slot:
        free = self.free
        visible = [local for local in hole.scope if not local.parameters and local not in self.ambient]
        bound = [
            (local, self.operand(tree.LocalReference(local.type, hole.span, local))) for local in visible
        ]
        self.routine.lines.append(Splice(hole, destination, self.free, renaming, bound))
        self.free = free
        self.holes += 1
        return Slot(Outside.HOLE, self.holes - 1)

    def _renaming(self, before_use: Sequence[Expression]) -> Renaming:
        kinds = {kind for expression in before_use for kind in self.contents.of(expression)}
        if tree.Assign in kinds:
            return Renaming.NEVER
        return Renaming.UNLESS_ASSIGNABLE if Hole in kinds else Renaming.ALWAYS

    def bind(self, local: Local, register: Register) -> None:
        """Makes the register, which holds the variable's first value, the variable's own."""
        self.places[local] = register
        if local.assigned and local in self._captured:
            self.boxed.add(local)
            self.emit(op.build, register, register, 1)

    @cached_property
    def _captured(self) -> set[Local]:
        return analysis.captured(self.body)
