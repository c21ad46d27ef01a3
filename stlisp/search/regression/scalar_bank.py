"""The bank of features with float values, on one sample of rows."""

from collections.abc import Sequence

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.bank import FeatureBank, FeatureRule, built
from stlisp.search.regression.columns import apply
from stlisp.search.regression.formula import Formula, applied
from stlisp.search.regression.forward_selection import FeatureSet, distinct
from stlisp.search.regression.operators import ADD, INPUT, MULTIPLY, OPERAND, Indexes
from stlisp.search.regression.patterns import FeatureBuilder
from stlisp.search.regression.sample import Sample

FLAT = 1e-12


class ScalarBank:
    def __init__(self, builders: Sequence[FeatureBuilder], sample: Sample, has_constants: bool) -> None:
        self.builders, self._sample, self._has_constants = builders, sample, has_constants
        commutes = [each.pattern.op in (ADD, MULTIPLY) and each.arity == 2 for each in builders]
        rules = [FeatureRule((0,) * s.arity, 0, s.cost, c) for s, c in zip(builders, commutes, strict=True)]
        self._bank = FeatureBank(rules, [len(sample)], self._compute)

    def grow(self, size: int) -> None:
        self._bank.grow(size)

    def features(self, size: int) -> FeatureSet:
        """Returns the cheapest features, about `size` of them."""
        self.grow(size)
        return distinct(self._bank.features(0), self._formula, is_centred=True)

    def features_and_logarithms(self, size: int) -> tuple[FeatureSet, FeatureSet]:
        features = self.features(size)
        return features, distinct(features.table, self._formula, is_centred=True, logarithms=True)

    def _formula(self, recipe: Indexes) -> Formula:
        return built(
            recipe, self._bank.rules, lambda rule, parts: applied(self.builders[rule].pattern, *parts)
        )

    def _compute(self, rule: int, operands: Sequence[Floats]) -> Floats:
        """Applies a rule. A feature that is the same in every row is dropped where constants are fitted."""
        values = self._values(self.builders[rule].pattern, operands)
        self._sample.refuse_if_stopped()
        if self._has_constants and operands:
            is_flat = np.abs(values[:, 0] - values[:, -1]) <= FLAT * np.abs(values[:, 0])
            doubtful = values[is_flat]
            is_flat[is_flat] = np.ptp(doubtful, axis=1) <= FLAT * np.abs(doubtful[:, 0])
            values[is_flat] = np.nan
        return values

    def _values(self, pattern: Formula, operands: Sequence[Floats]) -> Floats:
        if pattern.op == INPUT:
            return self._sample.inputs[pattern.number : pattern.number + 1]
        if pattern.op == OPERAND:
            return operands[pattern.number]
        shape = len(operands[0]) if operands else 1, len(self._sample)
        if pattern.is_constant:
            return np.full(shape, pattern.value)
        cells = np.array([self._values(part, operands).ravel() for part in pattern.operands])
        out = np.empty(shape)
        apply(self._sample.calls, pattern.op, cells, np.arange(len(cells)), out.ravel())
        return out
