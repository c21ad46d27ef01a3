"""Banks of features of linear algebra.

No one order of enumeration reaches all that is common, so there are several tables of costs. A sum of
features needs no sums inside them, and without those a bank reaches far; the next table allows them under an
inverse, and the last anywhere. A block of the user's costs 1 in each.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from stlisp.search.grammar.numeric_inputs import parts_of
from stlisp.search.grammar.unparse import filled
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.bank import BLANK, FeatureBank, FeatureRule, built
from stlisp.search.regression.blocks import numeric_blocks
from stlisp.search.regression.forward_selection import FeatureRef, FeatureSet, distinct
from stlisp.search.regression.numerals import NumeralWriter
from stlisp.search.regression.operators import Indexes
from stlisp.search.regression.tensor_evaluator import TensorEvaluator
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.types.blocks import Block
from stlisp.types.show import type_datum
from stlisp.types.terms import FLOAT, VECTOR, Dimension, Type, is_tensor


def _costs(*by_cost: str) -> dict[str, int]:
    """Reads the names that cost 1, those that cost 2, and so on. `f.g` is `f` of the result of `g`."""
    return {name: cost for cost, names in enumerate(by_cost, 1) for name in names.split()}


_MULTIPLYING = "mat-mat-mult mat-vec-mult matrix-transpose scalar-vec-mult scalar-mat-mult"
PRODUCTS = _costs(
    f"{_MULTIPLYING} matrix-inverse cross-product /", "dot-product norm", "outer-product identity-matrix"
)
SOLUTIONS = _costs(
    f"{_MULTIPLYING} identity-matrix matrix-inverse.matrix-add",
    "matrix-inverse.matrix-subtract",
    "",
    "matrix-inverse",
)
EVERYTHING = PRODUCTS | _costs(
    "vector-add vector-subtract matrix-add matrix-subtract dot-product norm * square",
    "normalize trace determinant + -",
    "sqrt exp sin cos",
)

FLOAT_FEATURES, THEIR_BANK, THEIR_ROWS = 24, 1000, 8


def _priced_blocks(run: Run, costs: Mapping[str, int]) -> dict[Block, int]:
    evolve, parts = run.problem.form, parts_of(run.problem.form)
    is_spatial = VECTOR(Dimension(3)) in (type_ for _, type_ in parts)
    names = [name for name in EVERYTHING if name != "cross-product" or is_spatial]
    blocks = numeric_blocks(run.problem, names, [datum for datum, _ in parts])
    priced = {block: costs.get(name, 1) for block, name in blocks.items() if not name or name in costs}
    writer = NumeralWriter(evolve, frozenset(blocks.values()))
    for name, cost in costs.items():
        outer, _, inner = name.partition(".")
        if inner and {outer, inner} <= writer.names:
            priced[evolve.block(writer.call(outer, writer.call(inner, Symbol("?"), Symbol("?"))))] = cost
    return priced


class TensorBank:
    """Builds features of the arguments' parts, the user's blocks, and the allowed names in `costs`."""

    def __init__(self, run: Run, rows: Indexes, costs: Mapping[str, int]) -> None:
        priced, self._evaluator = _priced_blocks(run, costs), TensorEvaluator(run.harness, rows)
        productions = run.problem.form.productions(priced, [FLOAT])
        self.types = productions.types
        widths = [
            int(self._evaluator.counts(t).sum()) if t == FLOAT or is_tensor(t) else 0 for t in self.types
        ]
        self._blocks, rules = [], []
        for each in productions.items:
            operands = tuple(operand.type for operand in each.operands)
            if each.block and all(widths[number] for number in (*operands, each.result)):
                self._blocks.append(each.block)
                rules.append(FeatureRule(operands, each.result, priced.get(each.block, 1)))
        self.bank, self.widest = FeatureBank(rules, widths, self._compute), max(widths)

    def features(self, type_: Type, is_centred: bool = False) -> FeatureSet:
        return distinct(self.bank.features(self.types.index(type_)), self._datum, is_centred)

    def _compute(self, number: int, operands: Sequence[Floats]) -> Floats:
        rule = self.bank.rules[number]
        types = tuple(self.types[each] for each in (*rule.operands, rule.result))
        return self._evaluator.apply(self._blocks[number], types, operands)

    def _datum(self, recipe: Indexes) -> Datum:
        return built(recipe, self.bank.rules, self._unparse)

    def _unparse(self, number: int, operands: Sequence[Datum]) -> Datum:
        """Writes a rule as source. A generic block without holes, such as the identity, is told its type."""
        block, result = self._blocks[number], self.types[self.bank.rules[number].result]
        is_open = block.parameters and not operands and is_tensor(result)
        return form("the", type_datum(result), block.datum) if is_open else filled(block, operands)


def float_features(run: Run) -> list[Datum]:
    """Returns the cheapest floats that vectors and matrices give, such as norms, as a formula's inputs."""
    if run.problem.form.sketch or not any(is_tensor(type_) for _, type_ in parts_of(run.problem.form)):
        return []
    tensors = TensorBank(run, np.arange(min(THEIR_ROWS, run.harness.scoring.data_end)), EVERYTHING)
    tensors.bank.grow(THEIR_BANK)
    kind = tensors.types.index(FLOAT)
    rules = tensors.bank.rules
    features = tensors.features(FLOAT, is_centred=True)

    def is_reduction(feature: FeatureRef) -> bool:
        """Says whether the feature's last step, and no other, gives a float."""
        *inner, last = (rules[number] for number in features.table.recipes[feature.number] if number != BLANK)
        return bool(last.operands) and all(rule.result != kind for rule in inner)

    return [feature.expression() for feature in filter(is_reduction, features.each())][:FLOAT_FEATURES]
