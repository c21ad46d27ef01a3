"""Makes the table of machine code from which candidates are copied, for x86-64 and ELF.

A snippet is a case like the loop's, made from the operation's stencil. Its operands and the next snippet are
undefined symbols, so the object file's relocations say where its holes are. One that refers to anything else
cannot be moved, and so is left out.
"""

import contextlib
import functools
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from stlisp.files import cache_folder
from stlisp.machine import instructions as op
from stlisp.machine.cache import digest, read_intact, write_with_checksum
from stlisp.machine.dispatch import CONVENTION, OPCODES, OPERATIONS
from stlisp.machine.native import copying, stencils
from stlisp.machine.native.emission import OUTCOME, RARELY, declaration_of
from stlisp.machine.native.flow import is_native
from stlisp.machine.native.units import Runner, object_files
from stlisp.machine.operations import Operation, Role, Style
from stlisp.machine.state import HEAP_OFFSET, WORD_SHIFT

ARE_POSSIBLE = (sys.platform, platform.machine()) == ("linux", "x86_64")

_NEVER_FAIL = (op.field, op.get_global, op.limit_steps, op.restore_steps)  # among those that use the machine
_RELOCATION = np.dtype([("offset", "<i8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_SYMBOL = np.dtype([("name", "<u4"), ("rest", "V20")])
_ABSOLUTE, _RELATIVE = (10, 11), (2, 4)  # the kinds of relocation that fill 32 bits
_HOLE = re.compile(r"(register|number)(\d+)")
_HOLE_BYTES, _JUMP_OPCODE = 4, 0xE9

# Only the code that leaves a run of copies needs `pc`, so it is a hole there, and is not passed on.
_CASE = """
define {convention} i64 @{name}(i64 %address, ptr %code, ptr %cases, i64 %unused, ptr %frame)
    nounwind "no-builtins" section ".text.{name}" {{
{operands}
{body}
fetch:
  %instruction = getelementptr inbounds i32, ptr %code, i64 %next
  %unit = load i32, ptr %instruction
  %opcode = zext i32 %unit to i64
  %slot = getelementptr inbounds ptr, ptr %cases, i64 %opcode
  %case = load ptr, ptr %slot
  %fetched = musttail call {convention} i64 %case(i64 %address, ptr %code, ptr %cases, i64 %next, ptr %frame)
  ret i64 %fetched
}}
"""

_BACK_TO_THE_LOOP = """
  %next = add i64 %operand0, 0
  br label %fetch
"""

# The stencil is told that it is at -width, so it goes on at 0 unless it jumps. What fails has changed
# nothing, so the loop's own case can run it again and report that.
_OPERATE = """
  %state = inttoptr i64 %address to ptr
  %heap = getelementptr inbounds i64, ptr %state, i64 {heap}
  %out = call {outcome} @{stencil}(ptr %state, ptr %code, ptr null, ptr %heap, ptr %frame,
      i64 -{width}{words})
  %status = extractvalue {outcome} %out, 0
  %next = extractvalue {outcome} %out, 1
  %failed = icmp ne i64 %status, 0
  br i1 %failed, label %fail, label %on, !prof !0
fail:
  %own.slot = getelementptr inbounds ptr, ptr %cases, i64 {opcode}
  %own = load ptr, ptr %own.slot
  %again = musttail call {convention} i64 %own(i64 %address, ptr %code, ptr %cases, i64 %operand0, ptr %frame)
  ret i64 %again
on:
  %falls = icmp eq i64 %next, 0
  br i1 %falls, label %fall, label %fetch
fall:
  %fell = musttail call {convention} i64 @following(i64 %address, ptr %code, ptr %cases, i64 undef,
      ptr %frame)
  ret i64 %fell
"""

_REGISTER = "  %operand{place} = lshr exact i64 ptrtoint (ptr @register{place} to i64), {word_shift}"
# LLVM would take a symbol to be positive, so it is not shown this one.
_NUMBER = (
    '  %operand{place} = call i64 asm "movq $$number{place}, $0", "=r"() memory(none) nounwind willreturn'
)


class _Snippet(NamedTuple):
    code: bytes
    holes: list[tuple[int, int, int]]


def _is_copied(operation: Operation) -> bool:
    """Says whether it is small, stays in its frame, and changes nothing if it fails."""
    is_pure = not (operation.takes_machine or operation.flattened) and operation.style is not Style.CONTROL
    return is_native(operation) and (is_pure or operation in _NEVER_FAIL)


def _name(operation: Operation) -> str:
    return f"snippet{OPCODES[operation]}"


def _case(name: str, roles: Sequence[Role], body: str) -> str:
    operands = (
        (_REGISTER if role is Role.REGISTER else _NUMBER).format(place=place, word_shift=WORD_SHIFT)
        for place, role in enumerate([Role.LITERAL, *roles])
    )
    return _CASE.format(name=name, operands="\n".join(operands), body=body, convention=CONVENTION)


def _body(operation: Operation) -> str:
    return _OPERATE.format(
        heap=HEAP_OFFSET,
        outcome=OUTCOME,
        stencil=stencils.name_of(operation),
        words="".join(f", i64 %operand{place}" for place in range(1, operation.width)),
        opcode=OPCODES[operation],
        width=operation.width,
        convention=CONVENTION,
    )


def _module(operations: list[Operation]) -> str:
    places = range(1, max(each.width for each in operations))
    return "\n".join(
        [
            f"declare dso_local {CONVENTION} i64 @following(i64, ptr, ptr, i64, ptr)",
            *(f"@register{place} = external dso_local global i64, align 8" for place in places),
            *map(declaration_of, operations),
            *(_case(_name(each), each.roles, _body(each)) for each in operations),
            _case("back", (), _BACK_TO_THE_LOOP),
            RARELY,
        ]
    )


class _ObjectFile:
    emits_code = True  # tells the cache that these methods shape the result

    def __init__(self, content: bytes) -> None:
        file = llvm.ObjectFileRef.from_data(content)
        self._sections = {each.name().decode(): each.data() for each in file.sections() if each.name()}

    def _relocations(self, name: str) -> Iterator[tuple[int, int, str, int]]:
        symbols = np.frombuffer(self._sections[".symtab"], _SYMBOL)["name"]
        found = np.frombuffer(self._sections.get(f".rela.text.{name}", b""), _RELOCATION)
        for offset, kind, symbol, addend in sorted(found.tolist(), reverse=True):
            yield (
                offset,
                kind,
                self._sections[".strtab"][symbols[symbol] :].partition(b"\0")[0].decode(),
                addend,
            )

    def snippet(self, name: str) -> _Snippet | None:
        """Returns a function's code, which goes on past its own end, or None if that cannot be copied."""
        code, holes = bytearray(self._sections[f".text.{name}"]), []
        for offset, kind, symbol, addend in self._relocations(name):
            end = offset + _HOLE_BYTES
            if symbol == "following" and kind in _RELATIVE and addend == -_HOLE_BYTES:
                if end == len(code) and code[offset - 1] == _JUMP_OPCODE:
                    del code[offset - 1 :]
                else:
                    code[offset:end] = (len(code) - end).to_bytes(_HOLE_BYTES, "little")
            elif (hole := _HOLE.fullmatch(symbol)) and kind in _ABSOLUTE and addend == 0:
                holes.append((offset, int(hole[2]), WORD_SHIFT if hole[1] == "register" else 0))
            else:
                return None
        is_small = len(holes) <= copying.MOST_HOLES and len(code) < copying.MOST_WORDS - 1 << WORD_SHIFT
        return _Snippet(bytes(code), holes) if is_small else None


def _rows(file: _ObjectFile, operations: list[Operation]) -> NDArray[np.int64]:
    own, back = {each: file.snippet(_name(each)) for each in operations}, file.snippet("back")
    rows = np.zeros((len(OPERATIONS), copying.SNIPPET_WORDS), np.int64)
    for operation, row in zip(OPERATIONS, rows, strict=True):
        snippet = own.get(operation) or back
        assert snippet
        header = [operation.width, snippet is not back, len(snippet.code), len(snippet.holes)]
        row[: copying.FIRST_HOLE + np.size(snippet.holes)] = np.r_[header, np.ravel(snippet.holes)]
        row[copying.FIRST_WORD :].view(np.uint8)[: len(snippet.code)] = list(snippet.code)
    return rows


@functools.cache
def table(run: Runner) -> NDArray[np.int64]:
    """Returns a row for each opcode, from the cache if it is there."""
    operations = list(filter(_is_copied, OPERATIONS))
    text = _module(operations)
    key = digest((stencils.edition(), text, _ObjectFile, _rows), cpu_target.target_context)
    path = cache_folder() / f"snippets-{key}.kernel"
    if payload := read_intact(path):
        return np.frombuffer(payload, np.int64).reshape(len(OPERATIONS), -1)
    *_, compiled = object_files(text, operations, run, reloc="static", codemodel="small")
    rows = _rows(_ObjectFile(compiled), operations)
    with contextlib.suppress(OSError):  # the loop's own kernel has said why
        write_with_checksum(path, rows.tobytes())
    return rows
