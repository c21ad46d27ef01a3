"""Defines an instruction: an opcode, then operands of 32 bits whose roles its function's annotations give.

A value operation is a function of words, floats or Booleans. Its instruction names a destination register
(unless it returns None) and then a register for each argument. A control operation takes the machine, the
address of the next instruction and the frame, then its operands as they are, and returns where to go on.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated, Any, TypeAlias

from numba.core import types

from stlisp.machine.jit import inline
from stlisp.machine.state import MACHINE_TYPE, Machine, Pointer


class Role(Enum):
    REGISTER = "register"
    LABEL = "label"
    LITERAL = "literal"


class Style(Enum):
    VALUE = "value"
    BRANCH = "branch"  # a value operation fused with a jump: a label and the result that takes it come first
    CONTROL = "control"


Frame: TypeAlias = Pointer  # to a call's first register
Place: TypeAlias = tuple[int, Frame]  # an address in the code, and a frame

Register: TypeAlias = Annotated[int, Role.REGISTER]
Label: TypeAlias = Annotated[int, Role.LABEL]
Immediate: TypeAlias = Annotated[int, Role.LITERAL]
Shape: TypeAlias = Annotated[int, Role.LITERAL, "the shape of the header's first Ord variable"]
Size: TypeAlias = Annotated[int, Role.REGISTER, "the header's dimension of the same name"]
AnyList: TypeAlias = Annotated[int, Role.REGISTER, "a list that is seldom empty, and seldom a rope"]


@dataclass(frozen=True, eq=False)
class Operation:
    function: Callable[..., Any]
    style: Style
    roles: tuple[Role, ...]
    takes_machine: bool
    argument_types: tuple[type, ...]  # int, float or bool
    result_type: type | None
    is_small: bool = True  # enough for native code to hold a copy
    flattened: tuple[int, ...] = ()  # the arguments that are lists, which it must be given as slices
    any_list: int | None = None  # the argument that is an `AnyList`

    @property
    def width(self) -> int:
        return 1 + len(self.roles)

    def with_immediate(self) -> "Operation":
        """Returns this operation with a small integer in place of its last register."""
        return replace(self, roles=(*self.roles[:-1], Role.LITERAL))

    def as_branch(self) -> "Operation":
        return replace(self, style=Style.BRANCH, roles=(Role.LABEL, Role.LITERAL, *self.roles[1:]))


def parameters_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Returns the annotations of all parameters but the machine."""
    annotations = inspect.get_annotations(function)
    return {name: kind for name, kind in annotations.items() if name != "return" and kind is not Machine}


def numba_type(annotation: Any) -> Any:
    """Returns an annotation's Numba type. All but the machine, floats and Booleans are words."""
    return {Machine: MACHINE_TYPE, float: types.float64, bool: types.boolean}.get(annotation, types.int64)


def _role(annotation: Any) -> Role:
    return Role(getattr(annotation, "__metadata__", [Role.REGISTER])[0])


def value_operation(function: Callable[..., Any], compiler: Callable[[Any], Any] = inline) -> Operation:
    annotations = function.__annotations__
    parameters = parameters_of(function).values()
    destination = () if annotations["return"] is None else (Role.REGISTER,)
    return Operation(
        compiler(function),
        Style.VALUE,
        (*destination, *map(_role, parameters)),
        Machine in annotations.values(),
        tuple(kind if kind in (float, bool) else int for kind in parameters),
        annotations["return"],
        is_small=compiler is inline or Machine not in annotations.values(),
        any_list=next((index for index, kind in enumerate(parameters) if kind is AnyList), None),
    )


def control_operation(function: Callable[..., Place]) -> Operation:
    _pc, _frame, *operands = parameters_of(function).values()
    roles = tuple(map(_role, operands))
    return Operation(inline(function), Style.CONTROL, roles, True, (int,) * len(roles), None)
