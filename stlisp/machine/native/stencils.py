"""Compiles each small operation by itself, as a stencil: a function for LLVM to inline into native code.

A stencil takes the machine's four pointers, the frame, `pc` and the operands. It gives a status, an address
and a frame: 0 and where to go on, or a failure and its own place. A negative status asks for the loop's own
case. Typing an operation takes Numba far longer than all the rest, so stencils are cached, and the missing
ones are made by running this module.
"""

import contextlib
import functools
import pickle
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from stlisp.files import cache_folder
from stlisp.machine.cache import digest, read_intact, write_with_checksum
from stlisp.machine.dispatch import OPCODES, OPERATIONS, OperationEmitter
from stlisp.machine.jit import WholeLibrary, own_settings
from stlisp.machine.native.flow import is_native
from stlisp.machine.operations import Operation
from stlisp.machine.state import MACHINE_TYPE

LARGEST_STENCIL = 200  # of LLVM's instructions; a larger one is called instead

_WORD = ir.IntType(64)
_OUTCOME = ir.LiteralStructType([_WORD, _WORD, _WORD.as_pointer()])

# Native code has constant counts and known branches, so the loop's hints would only hinder LLVM.
_HINT = re.compile(r'^.* asm sideeffect "", ""\(\).*\n', re.MULTILINE)
# LLVM would rewrite `pow(x, 2)` as a product, or a sine and a cosine as one call, and so change a last bit.
_INEXACT = re.compile(r"@llvm\.(a?(?:sin|cos|tan)h?|atan2|exp2?|log(?:2|10)?|pow)\.f64\b")


class Stencil(NamedTuple):
    bitcode: bytes
    helpers: bytes  # an object file with what it calls and does not inline, if there is any


def name_of(operation: Operation) -> str:
    return f"stencil{OPCODES[operation]}"


def in_the_loop(operation: Operation) -> int:
    """Returns the status that asks for the operation's case."""
    return ~OPCODES[operation]


class _Emitter(OperationEmitter):
    def __init__(self, context: Any, module: Any, operation: Operation) -> None:
        members = [context.get_value_type(member) for member in MACHINE_TYPE]
        taken = [*members, _WORD.as_pointer(), *[_WORD] * operation.width]
        function = ir.Function(module, ir.FunctionType(_OUTCOME, taken), name_of(operation))
        self.context, self.builder = context, ir.IRBuilder(function.append_basic_block())
        self.machine = context.make_tuple(self.builder, MACHINE_TYPE, function.args[: len(members)])
        self.frame, self.pc, *self.operands = function.args[len(members) :]
        if operation.any_list is not None:
            with self.unless_slice(operation):
                self.give_up(_WORD(in_the_loop(operation)))

    def operand(self, index: int) -> Any:
        return self.operands[index]

    def go_to(self, pc: Any, frame: Any) -> None:
        self.builder.ret(cgutils.make_anonymous_struct(self.builder, [_WORD(0), pc, frame]))

    def give_up(self, status: Any) -> None:
        self.builder.ret(cgutils.make_anonymous_struct(self.builder, [status, self.pc, self.frame]))


def _optimised(context: Any, operation: Operation) -> str:
    library = WholeLibrary(context.codegen(), name_of(operation))
    with context.push_code_library(library):
        module = library.create_ir_module(name_of(operation))
        _Emitter(context, module, operation).emit(operation)
    library.add_ir_module(module)
    library.finalize()
    return str(library.get_llvm_str())


def _compile(context: Any, operation: Operation) -> Stencil:
    """Compiles now whatever is too large to inline, so that no unit has to."""
    module = llvm.parse_assembly(_INEXACT.sub(r"@\1", _HINT.sub("", _optimised(context, operation))))
    stencil = module.get_function(name_of(operation))
    helpers = [each for each in module.functions if not each.is_declaration and each.name != stencil.name]
    for number, helper in enumerate(helpers):
        helper.name, helper.linkage = f"{stencil.name}_{number}", llvm.Linkage.external
    if sum(len(list(block.instructions)) for block in stencil.blocks) > LARGEST_STENCIL:
        helpers.append(stencil)
    compiled = context.codegen()._tm.emit_object(module.clone()) if helpers else b""
    for helper in helpers:
        helper.linkage = llvm.Linkage.available_externally
        helper.add_function_attribute("noinline")
        helper.add_function_attribute("optnone")
    return Stencil(module.as_bitcode(), compiled)


@functools.cache
def edition() -> str:
    """Returns a hash of all that stencils are made from."""
    return digest((OPERATIONS, _compile), cpu_target.target_context)


def _path(operation: Operation) -> Path:
    return cache_folder() / f"{name_of(operation)}-{edition()}.kernel"


def cached(operation: Operation) -> Stencil | None:
    payload = read_intact(_path(operation))
    return Stencil(*pickle.loads(payload)) if payload else None


def make(opcodes: list[int], wanted_edition: str) -> list[tuple[bytes, bytes]]:
    """Compiles and caches the stencil for each opcode."""
    if edition() != wanted_edition:
        raise RuntimeError("stlisp has been changed since this process began")
    context, made = cpu_target.target_context, []
    for operation in (OPERATIONS[opcode] for opcode in opcodes):
        with global_compiler_lock, own_settings():
            context.refresh()
            bitcode, helpers = cached(operation) or _compile(context, operation)
        made.append((bitcode, helpers))
        with contextlib.suppress(OSError):  # the loop's own kernel has said why
            write_with_checksum(_path(operation), pickle.dumps(made[-1]))
    return made


def make_all() -> None:
    make([OPCODES[each] for each in OPERATIONS if is_native(each)], edition())


if __name__ == "__main__":
    pickle.dump(make(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
