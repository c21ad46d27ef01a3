"""A problem with a float result, as columns of numbers and a grammar to write formulas in."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stlisp.search.grammar.numeric_inputs import components, is_scalar_block, parts_of
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.blocks import (
    CompiledBlocks,
    has_constants,
    numeric_blocks,
    refuse_gaps,
    shuffled,
    tolerance_of,
)
from stlisp.search.regression.dates import elapsed_times
from stlisp.search.regression.description import Describer
from stlisp.search.regression.dimensions import Dimensions
from stlisp.search.regression.formula import Formula, packed
from stlisp.search.regression.formula_grammar import FormulaGrammar
from stlisp.search.regression.interpreter import BLOCK_ROWS, Tape, new_tape, squared_errors
from stlisp.search.regression.noise import NoiseModel
from stlisp.search.regression.numerals import NumeralWriter
from stlisp.search.regression.operators import MOST_OPERANDS, OPERATORS
from stlisp.search.regression.sample import Sample, relative
from stlisp.search.regression.tensor_bank import float_features
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.terms import FLOAT, is_tensor

NAMES = (*(operator.name for operator in OPERATORS), "pi")
MANY_ROWS = 8 * BLOCK_ROWS


class Dataset:
    """Numbers its rows as the harness does: the examples, the data to fit, and the data held out.

    `target` is by default their result, and otherwise one float of it.
    """

    def __init__(self, run: Run, target: Floats | None = None) -> None:
        self._problem, self._blocks = run.problem, CompiledBlocks(run.harness)
        rows = run.harness.scoring.rows
        results = rows["result"].copy().view(np.float64) if target is None else target
        self.target: Floats = np.where(rows["raises"], np.nan, results)
        refuse_gaps(run.harness, "the result", np.isfinite(self.target) | rows["raises"])
        self.grammar, self.inputs = self._read(run)
        self.shuffled = shuffled(run, np.isfinite(self.target) & np.isfinite(self.inputs).all(axis=0))
        weights = np.sqrt(run.harness.scoring.rows["weight"][self.shuffled])
        self.given = weights if run.problem.data else relative(np.abs(self.target[self.shuffled]), 1e-6)

    def sample(self, count: int) -> Sample:
        """Takes at most `count` rows, under the given weights. Examples must match in proportion."""
        chosen, refuse_if_stopped = self.shuffled[:count], self._blocks.harness.refuse_if_stopped
        calls = self._blocks.calls(chosen)
        return Sample(self.inputs[:, chosen], self.target[chosen], self.given, calls, refuse_if_stopped)

    def describer(self, count: int) -> Describer:
        """Describes at most `count` rows. Examples and a goal are of plain errors, so fix the noise."""
        sample, problem = self.sample(count), self._problem
        is_free = not problem.examples and problem.settings.goal is None
        model = NoiseModel(sample.target, self.given[:count], tolerance_of(problem), is_free)
        return Describer(sample, model, self.grammar.structure_bits)

    def might_beat(self, formula: Formula, loss: float) -> bool:
        """Says, sooner than the verifier could, whether a formula's error on all the data is below `loss`."""
        first, count = len(self._problem.examples), len(self._problem.data)
        if count < MANY_ROWS or np.ptp(self.given):
            return True
        error = np.array([loss * count])
        squared_errors(
            self._block, packed([formula]), self.inputs, self.target, (first, first + count), error
        )
        return bool(error[0] < np.inf)

    @cached_property
    def _block(self) -> Tape:
        return new_tape(self.inputs[:, :BLOCK_ROWS], self._blocks.calls(np.arange(BLOCK_ROWS)))

    def _read(self, run: Run) -> tuple[FormulaGrammar, Floats]:
        form, parts = self._problem.form, parts_of(self._problem.form)
        own = [datum for datum, type_ in parts if not is_tensor(type_)]
        blocks = numeric_blocks(
            self._problem, NAMES, [*own, *components(form, parts), *elapsed_times(self._blocks.harness)]
        )
        others = [block for block, name in blocks.items() if not name and is_scalar_block(block)]
        called = self._compiled([*(block for block in others if block.holes), *filter(None, [form.sketch])])
        leaves = [block for block in others if not block.holes] + list(map(form.block, float_features(run)))
        columns = self._columns(leaves, set(map(flat, own)))
        writer = NumeralWriter(form, frozenset(blocks.values()))
        inputs = np.array(list(columns.values())).reshape(len(columns), len(self.target))
        dimensions = Dimensions(self._problem, list(columns))
        return FormulaGrammar(writer, list(columns), called, has_constants(self._problem), dimensions), inputs

    def _compiled(self, blocks: Sequence[Block]) -> list[Block]:
        short = (block for block in blocks if len(block.holes) <= MOST_OPERANDS)
        return [b for b in short if self._blocks.add(b, [FLOAT] * len(b.holes), FLOAT) is not None]

    def _columns(self, blocks: Sequence[Block], own: set[str]) -> dict[Datum, Floats]:
        """Returns the columns of the blocks that are of use as inputs. The arguments hold those in `own`."""
        reader, first_data, kept = CompiledBlocks(self._blocks.harness), len(self._problem.examples), {}
        for block in blocks:
            column = reader.column(block)
            if flat(block.datum) in own:
                refuse_gaps(reader.harness, flat(block.datum), np.isfinite(column))
            is_idle = has_constants(self._problem) and column.min() == column.max()
            if np.isfinite(column[first_data:]).all() and np.isfinite(column).any() and not is_idle:
                kept[block.datum] = column
        return kept
