"""The opcode table, and the threaded jump that LLVM builds from it."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from stlisp.machine import instructions
from stlisp.machine.declaration import Compiled
from stlisp.machine.hints import emit_barrier
from stlisp.machine.jit import CHECKED, inline, intrinsic
from stlisp.machine.operations import Operation, Role, Style
from stlisp.machine.primitives import PRIMITIVES
from stlisp.machine.state import MACHINE_TYPE, PAUSED, WORDS_TYPE, Machine, Pointer, fail


def _operations() -> list[Operation]:
    found = [item for name, item in vars(instructions).items() if not name.startswith("_")]
    for name in sorted(PRIMITIVES):
        for version in PRIMITIVES[name].versions.values():
            if isinstance(version, Compiled):
                found += version.operations.values()
    return list(dict.fromkeys(item for item in found if isinstance(item, Operation)))


OPERATIONS = _operations()
OPCODES = {operation: opcode for opcode, operation in enumerate(OPERATIONS)}

_WORD = ir.IntType(64)
_NUMBA_TYPES = {int: types.int64, float: types.float64, bool: types.boolean}
_EXIT = types.Tuple((types.int64, types.int64, WORDS_TYPE))


@inline
def _pause_if_allocated(m: Machine) -> None:
    if m.state.top > m.state.threshold:
        fail(PAUSED)


class _Dispatch:
    """Emits the loop. `pc` and `frame` change only when an instruction succeeds, so it can be run again."""

    emits_code = True  # tells the cache that these methods shape the result

    def __init__(self, context: Any, builder: Any, machine: Any, pc: Any, frame: Any) -> None:
        self.context, self.builder, self.machine = context, builder, machine
        _, self.code, _, _ = cgutils.unpack_tuple(builder, machine)
        self.status, self.pc, self.frame = (cgutils.alloca_once_value(builder, x) for x in (pc, pc, frame))
        self.exit = builder.append_basic_block("exit")

    def emit(self, operations: list[Operation]) -> Any:
        builder = self.builder
        fetch = builder.append_basic_block("fetch")
        cases = [builder.append_basic_block() for _ in operations]
        builder.branch(fetch)
        builder.position_at_end(fetch)
        if CHECKED:
            self.call(_pause_if_allocated, [MACHINE_TYPE], [self.machine])
        self.jump_to_case(cases)
        for operation, case in zip(operations, cases, strict=True):
            builder.position_at_end(case)
            self.emit_case(operation)
            builder.branch(fetch)
        builder.position_at_end(self.exit)
        results = [builder.load(variable) for variable in (self.status, self.pc, self.frame)]
        return self.context.make_tuple(builder, _EXIT, results)

    def jump_to_case(self, cases: list[Any]) -> None:
        """LLVM copies this jump to the end of every case, where each copy is predicted by itself."""
        builder = self.builder
        addresses = [ir.BlockAddress(builder.function, case) for case in cases]
        table = cgutils.global_constant(builder, "cases", ir.Constant.literal_array(addresses))
        jump = builder.branch_indirect(builder.load(builder.gep(table, [_WORD(0), self.unit(0)])))
        for case in cases:
            jump.add_destination(case)

    def emit_case(self, operation: Operation) -> None:
        builder = self.builder
        operands = [self.unit(1 + index) for index in range(len(operation.roles))]
        following = builder.add(builder.load(self.pc), _WORD(operation.width))
        if operation.style is Style.CONTROL:
            values = [self.machine, following, builder.load(self.frame), *operands]
            signature = [MACHINE_TYPE, types.int64, WORDS_TYPE] + [types.int64] * len(operands)
            place, _ = self.call(operation.function, signature, values)
            following, frame = cgutils.unpack_tuple(builder, place)
            builder.store(frame, self.frame)
        elif operation.style is Style.BRANCH:
            target, sense = operands[:2]
            taken = builder.icmp_signed("==", self.compute(operation, operands), sense)
            following = self.choose(taken, target, following)
        else:
            result = self.compute(operation, operands)
            if operation.result_type is not None:
                builder.store(result, self.register(operands[0]))
        builder.store(following, self.pc)

    def choose(self, taken: Any, target: Any, following: Any) -> Any:
        """A real branch: a conditional move would hold up the next fetch until the test is done."""
        chosen = cgutils.alloca_once_value(self.builder, following)
        with self.builder.if_then(taken):
            emit_barrier(self.builder)
            self.builder.store(target, chosen)
        return self.builder.load(chosen)

    def compute(self, operation: Operation, operands: list[Any]) -> Any:
        """The result of a value operation, as a word."""
        builder, first = self.builder, len(operands) - len(operation.argument_types)
        signature, values = ([MACHINE_TYPE], [self.machine]) if operation.takes_machine else ([], [])
        for operand, role, kind in zip(
            operands[first:], operation.roles[first:], operation.argument_types, strict=True
        ):
            word = builder.load(self.register(operand)) if role is Role.REGISTER else operand
            signature.append(_NUMBA_TYPES[kind])
            if kind is float:
                values.append(builder.bitcast(word, ir.DoubleType()))
            else:
                values.append(self.context.cast(builder, word, types.int64, signature[-1]))
        result, found = self.call(operation.function, signature, values)
        if operation.result_type is None:
            return None
        if isinstance(found, types.Float) != (operation.result_type is float):
            raise TypeError(f"{operation.function} returns {found}, against its annotation")
        if operation.result_type is float:
            return builder.bitcast(result, _WORD)
        return self.context.cast(builder, result, found, types.int64)

    def call(self, function: Any, signature: list[Any], values: list[Any]) -> tuple[Any, Any]:
        function.compile(tuple(signature))
        compiled = function.overloads[tuple(signature)]
        self.context.add_linking_libs([compiled.library])
        status, result = self.context.call_internal_no_propagate(
            self.builder, compiled.fndesc, compiled.signature, values
        )
        with cgutils.if_unlikely(self.builder, status.is_error):
            self.builder.store(self.builder.sext(status.code, _WORD), self.status)
            self.builder.branch(self.exit)
        return result, compiled.signature.return_type

    def unit(self, offset: int) -> Any:
        instruction = self.builder.gep(self.code, [self.builder.load(self.pc)])
        return self.builder.sext(self.builder.load(self.builder.gep(instruction, [_WORD(offset)])), _WORD)

    def register(self, number: Any) -> Any:
        return self.builder.gep(self.builder.load(self.frame), [number])


@intrinsic(_EXIT(MACHINE_TYPE, types.int64, WORDS_TYPE))
def _execute(context: Any, builder: Any, machine: Any, pc: Any, frame: Any) -> Any:
    return _Dispatch(context, builder, machine, pc, frame).emit(OPERATIONS)


# Runs from an address and a frame until an instruction fails; gives the status, and where that was.
execute: Callable[[Machine, int, Pointer], tuple[int, int, Pointer]] = _execute
