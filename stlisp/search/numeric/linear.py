"""The bank of small terms of linear algebra, whose values the machine computes.

A term's values are its items in every sampled row, laid end to end. Rows may differ in their dimensions, so a
sum of terms that fits them all is a formula for any. Each hole of a block has a slot on the heap, of the right
shape for each row, into which the kernel copies an operand before the call.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark, roll_back, set_argument
from stlisp.machine.jit import entry, inline
from stlisp.machine.memory import fill, item
from stlisp.machine.state import Machine, attach
from stlisp.machine.words import Word, as_float, length
from stlisp.search.numeric.bank import BLANK, Bank, Rule, built
from stlisp.search.numeric.columns import PURPOSE, Calls, call_block, float_word
from stlisp.search.numeric.inputs import filled, is_array, parts_of
from stlisp.search.numeric.operators import Floats, Indexes
from stlisp.search.numeric.pursuit import Term, Terms, distinct
from stlisp.search.numeric.toolbox import Toolbox, numeric_blocks
from stlisp.search.run import Run
from stlisp.search.workshop import Workshop
from stlisp.syntax.datum import Datum, form
from stlisp.types.blocks import Block
from stlisp.types.show import type_datum
from stlisp.types.terms import FLOAT, VECTOR, Applied, Dimension, Type, substitute

# The library's blocks, by cost. A sum of terms needs no sums inside them, unless under an inverse or a norm.
PRODUCTS = {
    **dict.fromkeys(("mat-mat-mult", "mat-vec-mult", "matrix-transpose", "matrix-inverse"), 1),
    **dict.fromkeys(("scalar-vec-mult", "scalar-mat-mult", "cross-product", "/"), 1),
    **dict.fromkeys(("dot-product", "norm"), 2),
    **dict.fromkeys(("outer-product", "identity-matrix"), 3),
}
EVERYTHING = {
    **PRODUCTS,
    **dict.fromkeys(("vector-add", "vector-subtract", "matrix-add", "matrix-subtract", "dot-product"), 1),
    **dict.fromkeys(("norm", "*", "square"), 1),
    **dict.fromkeys(("normalize", "trace", "determinant", "+", "-"), 2),
    **dict.fromkeys(("sqrt", "exp", "sin", "cos"), 3),
}
NO_SLOT = -1  # a float needs none
FLOAT_TERMS = 24
PROBE_ROWS = 8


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

    def __init__(self, workshop: Workshop, rows: Indexes) -> None:
        self._toolbox, self._rows = Toolbox(workshop), rows
        self._instances = [workshop.problem.instances[workshop.rows[row].instance] for row in rows.tolist()]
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
            self._toolbox.workshop.runtime.raise_pending()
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
            self._slots[term, hole] = self._toolbox.workshop.runtime.encode(term, np.zeros(_sizes(term)))
        return self._slots.get((term, hole), NO_SLOT)


def _sizes(term: Type) -> list[int]:
    assert isinstance(term, Applied)
    return [each.size if isinstance(each, Dimension) else 1 for each in term.arguments]


class LinearBank:
    """Of the arguments' parts, the user's blocks, and those in `costs` that the problem allows."""

    def __init__(self, run: Run, rows: Indexes, costs: Mapping[str, int]) -> None:
        evolve, parts = run.problem.form, parts_of(run.problem.form)
        is_spatial = VECTOR(Dimension(3)) in (term for _, term in parts)
        names = [name for name in costs if name != "cross-product" or is_spatial]
        blocks = numeric_blocks(
            run.problem, [*names, *(EVERYTHING if evolve.using else ())], [datum for datum, _ in parts]
        )
        productions = evolve.productions(
            [block for block, name in blocks.items() if not name or name in costs], [FLOAT]
        )
        self.types, self._bench = productions.types, Bench(run.workshop, rows)
        is_number = [term == FLOAT or is_array(term) for term in self.types]
        self._blocks, rules = [], []
        for each in productions.items:
            operands = tuple(operand.type for operand in each.operands)
            if each.block and all(is_number[number] for number in (*operands, each.result)):
                self._blocks.append(each.block)
                rules.append(Rule(operands, each.result, costs.get(blocks.get(each.block, ""), 1)))
        widths = [
            int(self._bench.counts(t).sum()) if is_it else 0
            for t, is_it in zip(self.types, is_number, strict=True)
        ]
        self.bank = Bank(rules, widths, self._compute)
        self.widest = max(widths)

    def _compute(self, number: int, operands: Sequence[Floats]) -> Floats:
        rule = self.bank.rules[number]
        types = tuple(self.types[each] for each in (*rule.operands, rule.result))
        return self._bench.apply(self._blocks[number], types, operands)

    def terms(self, term: Type, is_centred: bool = False) -> Terms:
        return distinct(self.bank.terms(self.types.index(term)), self._datum, is_centred)

    def _datum(self, recipe: Indexes) -> Datum:
        return built(recipe, self.bank.rules, self._spell)

    def _spell(self, number: int, operands: Sequence[Datum]) -> Datum:
        """A generic block without holes, such as the identity, is told its type."""
        block, result = self._blocks[number], self.types[self.bank.rules[number].result]
        datum = filled(block, operands)
        return (
            form("the", type_datum(result), datum)
            if block.parameters and not operands and is_array(result)
            else datum
        )


def float_terms(run: Run) -> list[Datum]:
    """The cheapest floats that vectors and matrices give, such as norms, as inputs for a scalar formula."""
    if run.problem.form.sketch or not any(is_array(term) for _, term in parts_of(run.problem.form)):
        return []
    linear = LinearBank(run, np.arange(min(PROBE_ROWS, run.workshop.scoring.data_end)), EVERYTHING)
    linear.bank.grow(40 * FLOAT_TERMS)
    kind, rules, terms = linear.types.index(FLOAT), linear.bank.rules, linear.terms(FLOAT, is_centred=True)

    def is_reduction(term: Term) -> bool:
        """Whether its last step, and no other, gives a float."""
        *inner, last = (rules[number] for number in terms.listing.recipes[term.number] if number != BLANK)
        return bool(last.operands) and all(rule.result != kind for rule in inner)

    return [term.spelled() for term in filter(is_reduction, terms.each())][:FLOAT_TERMS]
