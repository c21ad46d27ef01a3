"""Builds threaded code (Bell, 1973) from the opcode table, with LLVM.

Each operation gets a function of its own, which ends by jumping to the next instruction's. The place in
the program stays in the processor's registers throughout, and each jump is predicted by itself.
"""

from abc import ABC, abstractmethod
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from stlisp.limits import LONGEST_LIST
from stlisp.machine import idling, instructions
from stlisp.machine.declaration import Compiled
from stlisp.machine.hints import emit_barrier, rarely
from stlisp.machine.jit import CHECKED, inline, intrinsic
from stlisp.machine.operations import Operation, Role, Style, numba_type
from stlisp.machine.primitives import PRIMITIVES
from stlisp.machine.ropes import flat
from stlisp.machine.state import (
    MACHINE_TYPE,
    PAUSED,
    WORDS_TYPE,
    Machine,
    Pointer,
    emit_attach,
    fail,
    shifted,
    stack_index,
    state_field,
)


def _operations() -> list[Operation]:
    named = vars(instructions) | vars(idling)
    found = [item for name, item in named.items() if not name.startswith("_")]
    for name in sorted(PRIMITIVES):
        for version in PRIMITIVES[name].versions.values():
            if isinstance(version, Compiled):
                found += version.operations.values()
    return list(dict.fromkeys(item for item in found if isinstance(item, Operation)))


OPERATIONS = _operations()
OPCODES = {operation: opcode for opcode, operation in enumerate(OPERATIONS)}
FIRST_NATIVE_OPCODE = len(OPERATIONS)  # each machine gives the later ones to its native code

_WORD = ir.IntType(64)
# A case takes the machine's address, its code, the table of cases, `pc` and the frame, and gives a status.
_CASE = ir.FunctionType(
    _WORD, [_WORD, ir.IntType(32).as_pointer(), _WORD.as_pointer(), _WORD, _WORD.as_pointer()]
)
CONVENTION = "preserve_nonecc"  # a case saves no registers, and its arguments survive its own calls


@inline
def _pause_if_allocated(m: Machine) -> None:
    if m.state.top > m.state.threshold:
        fail(PAUSED)


@inline
def _leave(m: Machine, pc: int, frame: Pointer) -> None:
    m.state.pc, m.state.frame = pc, stack_index(m, frame)


def _go_on(builder: Any, arguments: list[Any], tail: str) -> Any:
    """Calls the case of the instruction at `pc`."""
    _, code, cases, pc, _ = arguments
    opcode = builder.zext(builder.load(builder.gep(code, [pc])), _WORD)
    case = builder.inttoptr(builder.load(builder.gep(cases, [opcode])), _CASE.as_pointer())
    return builder.call(case, arguments, cconv=CONVENTION, tail=tail)


class OperationEmitter(ABC):
    """Emits what an operation does. A subclass says where the operands come from, and how to leave."""

    emits_code = True  # tells the cache that these methods shape the result

    context: Any
    builder: Any
    machine: Any
    pc: Any
    frame: Any

    @abstractmethod
    def operand(self, index: int) -> Any: ...

    @abstractmethod
    def go_to(self, pc: Any, frame: Any) -> None: ...

    @abstractmethod
    def give_up(self, status: Any) -> None: ...

    def emit(self, operation: Operation) -> Any:
        builder = self.builder
        if CHECKED:
            self.attempt(_pause_if_allocated, [MACHINE_TYPE], [self.machine])
        operands = [self.operand(index) for index in range(len(operation.roles))]
        following, frame = builder.add(self.pc, _WORD(operation.width)), self.frame
        if operation.style is Style.CONTROL:
            signature = [MACHINE_TYPE, types.int64, WORDS_TYPE] + [types.int64] * len(operands)
            place, _ = self.attempt(
                operation.function, signature, [self.machine, following, frame, *operands]
            )
            following, frame = cgutils.unpack_tuple(builder, place)
        elif operation.style is Style.BRANCH:
            target, sense = operands[:2]
            with builder.if_then(builder.icmp_signed("==", self.compute(operation, operands), sense)):
                emit_barrier(builder)  # a conditional move would make the next fetch wait for the test
                self.go_to(target, frame)
        else:
            result = self.compute(operation, operands)
            if operation.result_type is not None:
                builder.store(result, self.register(operands[0]))
        self.go_to(following, frame)
        return builder.function

    def unless_slice(self, operation: Operation) -> Any:
        """Opens a branch for when the operation's `AnyList` is a rope, or empty."""
        assert operation.any_list is not None
        builder = self.builder
        operand = self.operand(len(operation.roles) - len(operation.argument_types) + operation.any_list)
        length = builder.and_(builder.load(self.register(operand)), _WORD(LONGEST_LIST))
        return cgutils.if_unlikely(builder, builder.icmp_signed("==", length, _WORD(0)))

    def compute(self, operation: Operation, operands: list[Any]) -> Any:
        """Emits a value operation, and returns its result as a word."""
        builder, first = self.builder, len(operands) - len(operation.argument_types)
        signature, values = ([MACHINE_TYPE], [self.machine]) if operation.takes_machine else ([], [])
        arguments = zip(operands[first:], operation.roles[first:], operation.argument_types, strict=True)
        for index, (operand, role, kind) in enumerate(arguments):
            word = builder.load(self.register(operand)) if role is Role.REGISTER else operand
            if index in operation.flattened:
                word, _ = self.attempt(flat, [MACHINE_TYPE, types.int64], [self.machine, word])
            signature.append(numba_type(kind))
            if kind is float:
                values.append(builder.bitcast(word, ir.DoubleType()))
            else:
                values.append(self.context.cast(builder, word, types.int64, signature[-1]))
        result, found = self.attempt(operation.function, signature, values)
        if operation.result_type is None:
            return None
        if isinstance(found, types.Float) != (operation.result_type is float):
            raise TypeError(f"{operation.function} returns {found}, against its annotation")
        if operation.result_type is float:
            return builder.bitcast(result, _WORD)
        return self.context.cast(builder, result, found, types.int64)

    def attempt(self, function: Any, signature: list[Any], values: list[Any]) -> tuple[Any, Any]:
        """Emits a kernel's call, and gives its result and type. If it fails, so does the operation."""
        status, result = self.call(function, signature, values)
        with cgutils.if_unlikely(self.builder, status.is_error):
            self.give_up(self.builder.sext(status.code, _WORD))
        return result, function.overloads[tuple(signature)].signature.return_type

    def call(self, function: Any, signature: list[Any], values: list[Any]) -> Any:
        function.compile(tuple(signature))
        compiled = function.overloads[tuple(signature)]
        self.context.add_linking_libs([compiled.library])
        return self.context.call_internal_no_propagate(
            self.builder, compiled.fndesc, compiled.signature, values
        )

    def register(self, number: Any) -> Any:
        return self.builder.gep(self.frame, [number])


class _Case(OperationEmitter):
    """Emits one operation's case. An instruction that fails leaves the machine there, to be run again."""

    def __init__(self, context: Any, module: Any, name: str) -> None:
        self.function = ir.Function(module, _CASE, name)
        self.function.linkage, self.function.calling_convention = "private", CONVENTION
        self.context, self.builder = context, ir.IRBuilder(self.function.append_basic_block())
        address, self.code, _, self.pc, self.frame = self.function.args
        machine = emit_attach(context, self.builder, address)
        self.machine = self.builder.insert_value(machine, self.code, Machine._fields.index("code"))

    def divert_all_but_slices(self, operation: Operation) -> None:
        """Leaves ropes and the empty list to a case of their own, so this one calls and saves nothing."""
        builder = self.builder
        general = _Case(self.context, builder.module, f"{self.function.name}_general").emit(operation)
        general.attributes.add("noinline")
        with self.unless_slice(operation):
            builder.ret(builder.call(general, self.function.args, cconv=CONVENTION, tail="musttail"))

    def operand(self, index: int) -> Any:
        instruction = self.builder.gep(self.code, [self.pc])
        return self.builder.sext(self.builder.load(self.builder.gep(instruction, [_WORD(1 + index)])), _WORD)

    def go_to(self, pc: Any, frame: Any) -> None:
        self.builder.ret(_go_on(self.builder, [*self.function.args[:-2], pc, frame], "musttail"))

    def give_up(self, status: Any) -> None:
        self.call(_leave, [MACHINE_TYPE, types.int64, WORDS_TYPE], [self.machine, self.pc, self.frame])
        self.builder.ret(status)


def _emit_case(context: Any, module: Any, operation: Operation) -> Any:
    case = _Case(context, module, f"case{OPCODES[operation]}")
    if operation.any_list is not None:
        case.divert_all_but_slices(operation)
    return case.emit(operation)


@intrinsic(WORDS_TYPE())
def _own_cases(context: Any, builder: Any) -> Any:
    cases = [_emit_case(context, builder.module, each) for each in OPERATIONS]
    table = cgutils.global_constant(builder, "cases", ir.Constant.literal_array(cases))
    return builder.bitcast(table, _WORD.as_pointer())


@intrinsic(types.int64(MACHINE_TYPE, WORDS_TYPE, WORDS_TYPE))
def _enter(context: Any, builder: Any, machine: Any, cases: Any, frame: Any) -> Any:
    state, code, _, _ = cgutils.unpack_tuple(builder, machine)
    address = builder.ptrtoint(state, _WORD)
    return _go_on(
        builder, [address, code, cases, builder.load(state_field(builder, address, "pc")), frame], ""
    )


@inline
def execute(m: Machine) -> int:
    """Runs from the state's place until an instruction fails. Gives the status; the state has the place."""
    cases = shifted(m.heap, m.state.cases)
    if rarely(cases[0] == 0):
        own = _own_cases()
        for opcode in range(FIRST_NATIVE_OPCODE):
            cases[opcode] = own[opcode]
    status: int = _enter(m, cases, shifted(m.stack, m.state.frame))
    return status
