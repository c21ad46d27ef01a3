"""Running blocks on vectors and matrices that NumPy holds, on the machine.

A feature's values are its items in every sampled row, laid end to end, and rows may differ in dimensions.
Each hole of a block has a slot on the heap, of the right shape for each row, into which the kernel copies an
operand before the call.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark, roll_back, set_argument
from stlisp.machine.jit import entry, inline
from stlisp.machine.memory import fill, item
from stlisp.machine.state import Machine, attach
from stlisp.machine.words import Word, as_float, length
from stlisp.search.evaluate.harness import Harness
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.blocks import CompiledBlocks
from stlisp.search.regression.columns import PURPOSE, Calls, call_block, float_word
from stlisp.search.regression.operators import Indexes
from stlisp.types.blocks import Block
from stlisp.types.terms import FLOAT, Applied, Dimension, Type, substitute

NO_SLOT = -1  # a float needs none


class SlotLayout(NamedTuple):
    """Gives by row, for each hole and then the result, its slot and its place among a feature's values."""

    slots: Indexes
    firsts: Indexes
    counts: Indexes


@inline
def _pass(m: Machine, slot: Word, items: Floats) -> Word:
    if slot == NO_SLOT:
        return float_word(items[0])
    for index in range(len(items)):
        fill(m, slot, length(slot) - len(items) + index, float_word(items[index]))
    return slot


@inline
def _receive(m: Machine, slot: Word, result: Word, items: Floats) -> None:
    for index in range(len(items)):
        items[index] = as_float(
            result if slot == NO_SLOT else item(m, result, length(result) - len(items) + index)
        )


@entry(PURPOSE)
def _apply(calls: Calls, block: int, layout: SlotLayout, operands: Floats, out: Floats) -> None:
    """Runs a block on each row of `operands`, which fills all its holes. A failure leaves NaNs in `out`."""
    m, holes = attach(calls.machine), layout.slots.shape[1] - 1
    mark(m, CANDIDATE_WORDS)
    for feature in range(len(out)):
        for row in range(len(calls.rows)):
            slots, firsts, counts = layout.slots[row], layout.firsts[row], layout.counts[row]
            for hole in range(holes):
                word = _pass(m, slots[hole], operands[feature, firsts[hole] : firsts[hole] + counts[hole]])
                set_argument(m, calls.arguments.shape[1] + hole, word)
            returned = call_block(m, calls, block, calls.rows[row], holes)
            if returned:
                _receive(
                    m,
                    slots[holes],
                    m.state.result,
                    out[feature, firsts[holes] : firsts[holes] + counts[holes]],
                )
            roll_back(m)
            if not returned:
                break


class TensorEvaluator:
    """Runs blocks on the values of features, in some rows."""

    def __init__(self, harness: Harness, rows: Indexes) -> None:
        self._blocks, self._rows = CompiledBlocks(harness), rows
        self._instances = [harness.problem.instances[harness.rows[row].instance] for row in rows.tolist()]
        self._slots: dict[tuple[Type, int], Word] = {}
        self._prepared: dict[tuple[Block, tuple[Type, ...]], tuple[int | None, SlotLayout]] = {}

    def counts(self, type_: Type) -> Indexes:
        """Returns the number of items that a value of the type has in each row."""
        return np.array([math.prod(_sizes(each)) for each in self._in_rows(type_)], np.int64)

    def apply(self, block: Block, types: tuple[Type, ...], operands: Sequence[Floats]) -> Floats:
        """Runs the block on the operands' values. `types` are those of its holes, and then its result's."""
        if (block, types) not in self._prepared:
            self._prepared[block, types] = (
                self._blocks.add(block, types[:-1], types[-1]),
                self._layout(types),
            )
        number, layout = self._prepared[block, types]
        joined = np.hstack(operands) if operands else np.empty((1, 0))
        out = np.full((len(joined), layout.counts[:, -1].sum()), np.nan)
        if number is not None:
            _apply(self._blocks.calls(self._rows), number, layout, joined, out)
            self._blocks.harness.refuse_if_stopped()
        return out

    def _in_rows(self, type_: Type) -> list[Type]:
        return [substitute(type_, instance) for instance in self._instances]

    def _layout(self, types: Sequence[Type]) -> SlotLayout:
        slots = np.array(
            [[self._slot(each, hole) for each in self._in_rows(t)] for hole, t in enumerate(types)]
        )
        counts = np.array([self.counts(type_) for type_ in types])
        firsts = np.cumsum(counts).reshape(counts.shape) - counts
        firsts[-1] -= firsts[-1, 0]
        return SlotLayout(*(np.ascontiguousarray(part.T) for part in (slots, firsts, counts)))

    def _slot(self, type_: Type, hole: int) -> Word:
        """Returns a hole's slot on the heap, which the kernel's mark fixes before anything else runs."""
        if type_ != FLOAT and (type_, hole) not in self._slots:
            self._slots[type_, hole] = self._blocks.harness.runtime.encode(type_, np.zeros(_sizes(type_)))
        return self._slots.get((type_, hole), NO_SLOT)


def _sizes(type_: Type) -> list[int]:
    assert isinstance(type_, Applied)
    return [each.size if isinstance(each, Dimension) else 1 for each in type_.arguments]
