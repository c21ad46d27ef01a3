"""Holds instructions and labels until they are given addresses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypeAlias

from stlisp.diagnostics import Span
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.operations import Operation
from stlisp.types.terms import Parameter, Type
from stlisp.types.tree import Function, Hole, Lambda, Local


@dataclass(slots=True, eq=False)
class Label:
    """A label is a place in the code: a function's entry, or a jump's target."""

    address: int = -1


class Outside(Enum):
    """Registers that a template does not number itself."""

    DESTINATION = "where the block's value goes"
    AMBIENT = "an argument or local of the candidate"
    HOLE = "wherever a hole's value turns out to be"


class Slot(NamedTuple):
    kind: Outside
    number: int = 0


Name: TypeAlias = Local | Parameter  # a dimension that is known only at run time is a variable too
Register: TypeAlias = int | Slot
Operand: TypeAlias = Register | Label


class Instruction(NamedTuple):
    operation: Operation
    operands: tuple[Operand, ...]
    span: Span


class Renaming(IntEnum):
    """Says whether a variable that fills a hole may be read where it is, instead of being copied."""

    NEVER = 0
    UNLESS_ASSIGNABLE = 1  # another hole runs before the value is used
    ALWAYS = 2


class Splice(NamedTuple):
    """A splice marks where a hole's code goes."""

    hole: Hole
    destination: Register
    free: int  # the first register that its code may use
    renaming: Renaming
    bound: list[tuple[Local, Register]]


class FunctionOrigin(NamedTuple):
    """Records the top-level function that a routine was compiled from, and the types of its instance."""

    function: Function
    bindings: Mapping[Parameter, Type]


class LambdaOrigin(NamedTuple):
    """Records the `lambda` that a routine was compiled from, with what its names and type variables meant."""

    code: Lambda
    captures: Sequence[Local | Parameter]  # in the order in which a closure holds their values
    bindings: Mapping[Parameter, Type]
    links: Mapping[Any, object]
    owner: Function | None


class Inputs(NamedTuple):
    """Locates the arguments of a user's function, which stay in its registers for an error to show."""

    first: int
    types: tuple[Type, ...]
    is_learned: bool


@dataclass(eq=False)
class Routine:
    """Holds the code of one function, or of one block."""

    name: str
    in_library: bool = False
    entry: Label = field(default_factory=Label)
    lines: list[Instruction | Label | Splice] = field(default_factory=list)
    registers: int = 0
    origin: FunctionOrigin | LambdaOrigin | None = None
    inputs: Inputs | None = None
    # By line, the calls of generic functions, each with the types of its arguments.
    generic_calls: dict[int, tuple[Label, tuple[Type, ...]]] = field(default_factory=dict)

    def place(self, address: int) -> int:
        """Gives the labels their addresses, and returns the address after the last instruction."""
        self.entry.address = address
        for line in self.lines:
            if isinstance(line, Instruction):
                address += line.operation.width
            elif isinstance(line, Label):
                line.address = address
        return address

    def units(self) -> list[int]:
        units: list[int] = []
        for line in self.lines:
            if isinstance(line, Instruction):
                units.append(OPCODES[line.operation])
                for operand in line.operands:
                    assert not isinstance(operand, Slot)
                    units.append(operand.address if isinstance(operand, Label) else operand)
        return units

    def line_at(self, address: int) -> tuple[int, Span] | None:
        """Gives the number of the line that holds the address, and its place in the source."""
        end = self.entry.address
        for number, line in enumerate(self.lines):
            if isinstance(line, Instruction):
                end += line.operation.width
                if address < end:
                    return number, line.span
        return None
