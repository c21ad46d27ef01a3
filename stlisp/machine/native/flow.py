"""Reads a routine's instructions, and divides them into regions that each have one entry.

A region ends at a call, so native code needs no stack but the machine's. The head of each loop starts one,
so a loop that is already running, or that has paused, reaches native code within a pass.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from stlisp.machine import instructions as op
from stlisp.machine.dispatch import OPERATIONS
from stlisp.machine.operations import Operation, Role

LARGEST_REGION = 250  # instructions; LLVM's time grows as the square of this
LARGEST_INLINED = 60  # instructions, with those of the routines that it inlines in turn
MOST_COPIED = 400  # instructions, in all the copies of one routine
DEEPEST_INLINED = 3

_CALLS = {op.call, op.call_value}
_NEVER_GO_ON = {op.jump, op.loop, op.tail_call, op.tail_call_value, op.return_, op.raise_}
# `leave_try` reads registers through `m.stack`, and native code assumes that only the frame leads to them.
_LEFT_TO_THE_LOOP = {op.host, op.halt, op.raise_, op.leave_try, op.next_rope_item}


def is_native(operation: Operation) -> bool:
    return operation.is_small and operation not in _LEFT_TO_THE_LOOP


class Bytecode(NamedTuple):
    """Holds a routine as the compiler wrote it. Equal ones do the same in any machine."""

    extent: range
    units: bytes


class Instruction(NamedTuple):
    address: int
    operation: Operation
    operands: list[int]

    @property
    def following(self) -> int:
        return self.address + self.operation.width

    @property
    def successors(self) -> list[int]:
        """Lists where it usually goes on in this frame. To miss a place would cost only time."""
        operation = self.operation
        labels = [
            each for each, role in zip(self.operands, operation.roles, strict=True) if role is Role.LABEL
        ]
        if operation is op.next_item:
            return [*labels, self.following + op.next_rope_item.width]
        return labels if operation in _NEVER_GO_ON else [*labels, self.following]


class Flow:
    """Holds the instructions that a routine can reach, each before those that only it leads to."""

    def __init__(self, bytecode: Bytecode) -> None:
        self.bytecode, self.start = bytecode, bytecode.extent.start
        self.heads: set[int] = set()  # of loops
        units, extent = np.frombuffer(bytecode.units, np.int32).tolist(), bytecode.extent

        def decoded(address: int) -> tuple[Instruction, Iterator[int]]:
            at = address - self.start
            operation = OPERATIONS[units[at]]
            found = Instruction(address, operation, units[at + 1 : at + operation.width])
            return found, (each for each in found.successors if each in extent)

        path, finished = {self.start: decoded(self.start)}, dict[int, Instruction]()
        while path:
            instruction, successors = path[next(reversed(path))]
            if (address := next(successors, None)) is None:
                finished[path.popitem()[0]] = instruction
            elif address in path:
                self.heads.add(address)
            elif address not in finished:
                path[address] = decoded(address)
        self.instructions = dict(reversed(finished.items()))

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions.values())

    def __len__(self) -> int:
        return len(self.instructions)

    @property
    def hands_over(self) -> bool:
        """Says whether it may go on in another routine: by a tail call, or by a stand-in's jump."""
        return any(
            each.operation in (op.tail_call, op.tail_call_value)
            or (each.operation is op.jump and each.operands[0] not in self.instructions)
            for each in self
        )

    @property
    def callees(self) -> list[int]:
        return [each.operands[0] for each in self if each.operation in (op.call, op.tail_call)]


class Regions:
    """Chooses, for routines that are compiled together, which calls to inline and where regions start."""

    def __init__(self, flows: Mapping[int, Flow]) -> None:
        self.instructions = {each.address: each for flow in flows.values() for each in flow}
        self._calls: dict[int, list[Instruction]] = {}  # by their target
        for each in self.instructions.values():
            if each.operation is op.call:
                self._calls.setdefault(each.operands[0], []).append(each)
        self._sizes: dict[int, int] = {}  # of the routines that are inlined
        for _ in range(DEEPEST_INLINED):
            sizes = {start: self._size_inlined(flows[start]) for start in flows.keys() & self._calls.keys()}
            self._sizes = {
                start: size
                for start, size in sizes.items()
                if size <= min(LARGEST_INLINED, MOST_COPIED // len(self._calls[start]))
            }
        self.entries = {entry for flow in flows.values() for entry in self._entries(flow)}
        self._starts = {each.address: flow.start for flow in flows.values() for each in flow}

    def is_inlined(self, instruction: Instruction) -> bool:
        return instruction.operation is op.call and instruction.operands[0] in self._sizes

    def callers(self, instruction: Instruction) -> list[Instruction]:
        """Lists the calls of the routine that holds this instruction, unless they are inlined."""
        start = self._starts[instruction.address]
        return [] if start in self._sizes else self._calls.get(start, [])

    def _comes_back(self, instruction: Instruction) -> bool:
        """Says whether the instruction leaves its region, and then usually goes on with the next."""
        if instruction.operation in (op.next_rope_item, op.raise_) or self.is_inlined(instruction):
            return False
        return instruction.operation in _CALLS or not is_native(instruction.operation)

    def _size_inlined(self, flow: Flow) -> int:
        if flow.heads or flow.hands_over or any(map(self._comes_back, flow)):
            return LARGEST_INLINED + 1
        return len(flow) + sum(self._sizes[each] for each in flow.callees)

    def _entries(self, flow: Flow) -> set[int]:
        """Where two regions would meet a third starts, so that no instruction is compiled twice."""
        entries, reached_from = {flow.start, *flow.heads}, dict[int, set[int]]()
        sizes = Counter[int]()
        for instruction in flow:
            address = instruction.address
            region, *others = reached_from.get(address, [address])
            if address in entries or others or sizes[region] >= LARGEST_REGION:
                entries.add(region := address)
            sizes[region] += 1 + (self._sizes[instruction.operands[0]] if self.is_inlined(instruction) else 0)
            if self._comes_back(instruction):
                entries.add(instruction.following)
            for successor in instruction.successors:
                reached_from.setdefault(successor, set()).add(region)
        return {
            each
            for each in entries
            if each in flow.instructions and is_native(flow.instructions[each].operation)
        }
