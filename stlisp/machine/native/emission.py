"""Writes regions in LLVM's assembly language, as calls of stencils with constant operands.

Each region is two functions. Its body knows that the state, the heap and the frame do not overlap, which lets
LLVM keep their words in the processor's registers, and gives an outcome as a stencil does. Its entry is a
case like the loop's, and jumps to wherever that outcome leads.
"""

from collections.abc import Iterable
from typing import NamedTuple

from stlisp.machine import instructions as op
from stlisp.machine.dispatch import CONVENTION
from stlisp.machine.native.flow import Instruction, Regions, is_native
from stlisp.machine.native.stencils import in_the_loop, name_of
from stlisp.machine.operations import Operation
from stlisp.machine.state import HEAP_OFFSET, WORD_SHIFT, State

MOST_CALLERS = 4  # that a return looks for before it reads the code

OUTCOME = "{i64, i64, ptr}"
_GO_ON = "(i64 %address, ptr %code, ptr %cases, i64 %next, ptr %moved)"

_BODY = """
define internal {outcome} @body{entry}(ptr noalias writable dereferenceable({state_bytes}) %state, ptr %code,
    ptr %stack, ptr noalias %heap, ptr noalias %frame) nounwind "no-builtins" {{
  %status = alloca i64
  %pc = alloca i64
  %top = alloca ptr
  br label %at{entry}
{blocks}
leave:
  %a = load i64, ptr %status
  %b = load i64, ptr %pc
  %c = load ptr, ptr %top
  %d = insertvalue {outcome} poison, i64 %a, 0
  %e = insertvalue {outcome} %d, i64 %b, 1
  %f = insertvalue {outcome} %e, ptr %c, 2
  ret {outcome} %f
}}
"""

_STEP = """
{label}:
  %{label}.frame = getelementptr inbounds i64, ptr %frame, i64 {base}
  %{label}.out = call {outcome} @{stencil}(ptr %state, ptr %code, ptr %stack, ptr %heap,
      ptr %{label}.frame, {words})
  %{label}.status = extractvalue {outcome} %{label}.out, 0
  %{label}.pc = extractvalue {outcome} %{label}.out, 1
  %{label}.top = extractvalue {outcome} %{label}.out, 2
  store i64 %{label}.status, ptr %status
  store i64 %{label}.pc, ptr %pc
  store ptr %{label}.top, ptr %top
  %{label}.failed = icmp ne i64 %{label}.status, 0
  br i1 %{label}.failed, label %leave, label %{label}.on, !prof !0
{label}.on:
  switch i64 %{label}.pc, label %leave [{onward}]
"""

_LEFT = """
{label}:
  %{label}.frame = getelementptr inbounds i64, ptr %frame, i64 {base}
  store i64 {status}, ptr %status
  store i64 {address}, ptr %pc
  store ptr %{label}.frame, ptr %top
  br label %leave
"""

_RETURN = """
{label}:
  %{label}.place = getelementptr inbounds i64, ptr %frame, i64 {register}
  %{label}.back = load i64, ptr %{label}.place
  switch i64 %{label}.back, label %{label}.any [{callers}]
"""

_ENTRY = """
define {convention} i64 @entry{entry}(i64 %address, ptr %code, ptr %cases, i64 %pc, ptr %frame)
    noinline nounwind "no-builtins" {{
  %state = inttoptr i64 %address to ptr
  %heap = getelementptr inbounds i64, ptr %state, i64 {heap}
  %state.stack = getelementptr inbounds i8, ptr %state, i64 {fields.stack.offset}
  %stack = load ptr, ptr %state.stack
  %out = call {outcome} @body{entry}(ptr %state, ptr %code, ptr %stack, ptr %heap, ptr %frame)
  %status = extractvalue {outcome} %out, 0
  %next = extractvalue {outcome} %out, 1
  %moved = extractvalue {outcome} %out, 2
  %stopped = icmp ne i64 %status, 0
  br i1 %stopped, label %stop, label %on
on:
  switch i64 %next, label %fetch [{onward}]
{jumps}
fetch:
  %instruction = getelementptr inbounds i32, ptr %code, i64 %next
  %unit = load i32, ptr %instruction
  %fetched = zext i32 %unit to i64
  br label %dispatch
stop:
  %asked = xor i64 %status, -1
  %failed = icmp sgt i64 %status, 0
  br i1 %failed, label %fail, label %dispatch, !prof !0
dispatch:
  %opcode = phi i64 [%fetched, %fetch], [%asked, %stop]
  %slot = getelementptr inbounds ptr, ptr %cases, i64 %opcode
  %case = load ptr, ptr %slot
  %result = musttail call {convention} i64 %case{go_on}
  ret i64 %result
fail:
  %state.pc = getelementptr inbounds i8, ptr %state, i64 {fields.pc.offset}
  store i64 %next, ptr %state.pc
  %high = ptrtoint ptr %moved to i64
  %low = ptrtoint ptr %stack to i64
  %bytes = sub i64 %high, %low
  %index = ashr i64 %bytes, {word_shift}
  %state.frame = getelementptr inbounds i8, ptr %state, i64 {fields.frame.offset}
  store i64 %index, ptr %state.frame
  ret i64 %status
}}
"""

_JUMP = """
to{entry}:
  %result{entry} = musttail call {convention} i64 @entry{entry}{go_on}
  ret i64 %result{entry}
"""

RARELY = '!0 = !{!"branch_weights", i32 1, i32 2000}'


def entry_name(address: int) -> str:
    return f"entry{address}"


def declaration_of(operation: Operation) -> str:
    return f"declare {OUTCOME} @{name_of(operation)}(ptr, ptr, ptr, ptr, ptr{', i64' * operation.width})"


class _Place(NamedTuple):
    """Holds an address, and the inlined calls that led to it."""

    address: int
    calls: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        return "_".join([f"at{self.address}", *map(str, self.calls)])


def _cases(labels: Iterable[tuple[int, str]]) -> str:
    return " ".join(f"i64 {value}, label %{label}" for value, label in dict(labels).items())


class _Region:
    def __init__(self, regions: Regions, entry: int) -> None:
        self._regions, self._entry = regions, entry
        self._blocks: list[str] = []
        self._exits: set[int] = set()  # the entries that it is known to lead to
        self._places, self._pending = {_Place(entry)}, [_Place(entry)]
        self.operations: set[Operation] = set()
        while self._pending:
            self._write(self._pending.pop())

    def text(self) -> str:
        shared = {"outcome": OUTCOME, "convention": CONVENTION, "go_on": _GO_ON}
        exits = sorted(self._exits)
        body = _BODY.format(
            entry=self._entry, blocks="".join(self._blocks), state_bytes=HEAP_OFFSET << WORD_SHIFT, **shared
        )
        return body + _ENTRY.format(
            entry=self._entry,
            onward=_cases((each, f"to{each}") for each in exits),
            jumps="".join(_JUMP.format(entry=each, **shared) for each in exits),
            heap=HEAP_OFFSET,
            fields=State,
            word_shift=WORD_SHIFT,
            **shared,
        )

    def _write(self, place: _Place) -> None:
        regions, (address, calls) = self._regions, place
        instruction = regions.instructions[address]
        operation = instruction.operation
        if not is_native(operation):
            status, base = in_the_loop(operation), self._base(place)
            self._blocks.append(_LEFT.format(label=place.label, base=base, status=status, address=address))
        elif operation is op.return_:
            self._write_return(place, instruction)
        elif regions.is_inlined(instruction):
            self._step(place.label, place, instruction, [_Place(instruction.operands[0], (*calls, address))])
        elif operation in (op.call, op.tail_call):
            self._step(place.label, place, instruction, leads_to=instruction.operands[0])
        elif operation is op.call_value:
            self._step(place.label, place, instruction)
        else:
            self._step(
                place.label, place, instruction, [_Place(each, calls) for each in instruction.successors]
            )

    def _write_return(self, place: _Place, instruction: Instruction) -> None:
        if place.calls:
            call = self._regions.instructions[place.calls[-1]]
            onward = [_Place(call.following, place.calls[:-1])]
            self._step(place.label, place, _returning_to(call, instruction), onward)
            return
        callers = self._regions.callers(instruction)[:MOST_CALLERS]
        labels = [(call.following, f"{place.label}.to{call.following}") for call in callers]
        self._blocks.append(
            _RETURN.format(label=place.label, register=op.RETURN_ADDRESS, callers=_cases(labels))
        )
        self._step(f"{place.label}.any", place, instruction)
        for call, (back, label) in zip(callers, labels, strict=True):
            self._step(label, place, _returning_to(call, instruction), leads_to=back)

    def _step(
        self,
        label: str,
        place: _Place,
        instruction: Instruction,
        onward: Iterable[_Place] = (),
        leads_to: int = 0,
    ) -> None:
        """Writes a stencil's call. `leads_to` is where it goes on in another frame, if that is known."""
        if leads_to in self._regions.entries:
            self._exits.add(leads_to)
        self.operations.add(instruction.operation)
        step = _STEP.format(
            label=label,
            base=self._base(place),
            outcome=OUTCOME,
            stencil=name_of(instruction.operation),
            words=", ".join(f"i64 {each}" for each in (instruction.address, *instruction.operands)),
            onward=_cases((each.address, each.label) for each in onward if self._takes_in(each)),
        )
        self._blocks.append(step)

    def _takes_in(self, place: _Place) -> bool:
        """Adds a place to this region, unless it belongs to another or to none."""
        if place.address not in self._regions.instructions:
            return False
        if place not in self._places:
            if not place.calls and place.address in self._regions.entries:
                self._exits.add(place.address)
                return False
            self._places.add(place)
            self._pending.append(place)
        return True

    def _base(self, place: _Place) -> int:
        """Returns how far the place's frame lies above the region's."""
        return sum(self._regions.instructions[call].operands[1] for call in place.calls)


def _returning_to(call: Instruction, return_: Instruction) -> Instruction:
    _, base, result = call.operands
    return Instruction(return_.address, op.return_to, [*return_.operands, call.following, base, result])


def emit(regions: Regions) -> tuple[str, set[Operation]]:
    """Returns a module with all the regions, and the operations whose stencils it calls."""
    written = [_Region(regions, entry) for entry in sorted(regions.entries)]
    operations = set[Operation]().union(*(each.operations for each in written))
    declarations = sorted(map(declaration_of, operations))
    return "\n".join([*declarations, *(each.text() for each in written), RARELY]), operations
