"""Running blocks on vectors and matrices that NumPy holds, on the machine.

A term's values are its items in every sampled row, laid end to end, and rows may differ in their dimensions.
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
from stlisp.search.regression.columns import PURPOSE, Calls, call_block, float_word
from stlisp.search.regression.operators import Floats, Indexes
from stlisp.search.regression.toolbox import Toolbox
from stlisp.types.blocks import Block
from stlisp.types.terms import FLOAT, Applied, Dimension, Type, substitute

NO_SLOT = -1  # a float needs none


class Layout(NamedTuple):
    """By row: for each hole and then the result, its slot, and where its items are among a term's values."""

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
def _apply(calls: Calls, block: int, layout: Layout, operands: Floats, out: Floats) -> None:
    """A row of `operands` holds the values for all the holes. `out` keeps its NaNs from a failure on."""
    m, holes = attach(calls.machine), layout.slots.shape[1] - 1
    mark(m, CANDIDATE_WORDS)
    for term in range(len(out)):
        for row in range(len(calls.rows)):
            slots, firsts, counts = layout.slots[row], layout.firsts[row], layout.counts[row]
            for hole in range(holes):
                word = _pass(m, slots[hole], operands[term, firsts[hole] : firsts[hole] + counts[hole]])
                set_argument(m, calls.arguments.shape[1] + hole, word)
            returned = call_block(m, calls, block, calls.rows[row], holes)
            if returned:
                _receive(
                    m, slots[holes], m.state.result, out[term, firsts[holes] : firsts[holes] + counts[holes]]
                )
            roll_back(m)
            if not returned:
                break


class Bench:
    """Runs blocks on the values of terms, in some rows."""

    def __init__(self, harness: Harness, rows: Indexes) -> None:
        self._toolbox, self._rows = Toolbox(harness), rows
        self._instances = [harness.problem.instances[harness.rows[row].instance] for row in rows.tolist()]
        self._slots: dict[tuple[Type, int], Word] = {}
        self._prepared: dict[tuple[Block, tuple[Type, ...]], tuple[int | None, Layout]] = {}

    def counts(self, term: Type) -> Indexes:
        """Of the items in each row."""
        return np.array([math.prod(_sizes(each)) for each in self._in_rows(term)], np.int64)

    def apply(self, block: Block, types: tuple[Type, ...], operands: Sequence[Floats]) -> Floats:
        """`types` are those of the holes, and then the result's."""
        if (block, types) not in self._prepared:
            self._prepared[block, types] = (
                self._toolbox.add(block, types[:-1], types[-1]),
                self._layout(types),
            )
        number, layout = self._prepared[block, types]
        joined = np.hstack(operands) if operands else np.empty((1, 0))
        out = np.full((len(joined), layout.counts[:, -1].sum()), np.nan)
        if number is not None:
            _apply(self._toolbox.calls(self._rows), number, layout, joined, out)
            self._toolbox.harness.refuse_if_stopped()
        return out

    def _in_rows(self, term: Type) -> list[Type]:
        return [substitute(term, instance) for instance in self._instances]

    def _layout(self, types: Sequence[Type]) -> Layout:
        slots = np.array(
            [[self._slot(each, hole) for each in self._in_rows(t)] for hole, t in enumerate(types)]
        )
        counts = np.array([self.counts(term) for term in types])
        firsts = np.cumsum(counts).reshape(counts.shape) - counts
        firsts[-1] -= firsts[-1, 0]
        return Layout(*(np.ascontiguousarray(part.T) for part in (slots, firsts, counts)))

    def _slot(self, term: Type, hole: int) -> Word:
        """The kernel's mark fixes it in place before anything else runs."""
        if term != FLOAT and (term, hole) not in self._slots:
            self._slots[term, hole] = self._toolbox.harness.runtime.encode(term, np.zeros(_sizes(term)))
        return self._slots.get((term, hole), NO_SLOT)


def _sizes(term: Type) -> list[int]:
    assert isinstance(term, Applied)
    return [each.size if isinstance(each, Dimension) else 1 for each in term.arguments]
