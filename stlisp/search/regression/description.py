"""Minimum description length (Rissanen 1978), as in Exhaustive Symbolic Regression (Bartlett et al. 2023).

A formula describes the results in so many bits: those of its operators and inputs, those of its constants at
the precision that the fit needs, and those of its residuals. The shortest description is the likeliest law. A
cosine of a large multiple of an input can fit anything, but pays for the digits of that multiple.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.constants import FITTED_BITS, written_bits
from stlisp.search.regression.fitting import StoppingRule
from stlisp.search.regression.formula import Formula, nodes
from stlisp.search.regression.noise import Noise, NoiseModel
from stlisp.search.regression.operators import FITTED, FIXED, POW, Indexes
from stlisp.search.regression.sample import THOROUGH, Sample

REWEIGHINGS = 4
SETTLED_BITS = 0.5
RIDGE = 1e-11  # on the correlations of constants, which may be perfect


class Description(NamedTuple):
    formula: Formula
    noise: Noise
    bits: float  # of the formula and its residuals together


class Describer:
    """Describes the results of one sample. `structure_bits` measures a formula without its constants."""

    def __init__(self, sample: Sample, model: NoiseModel, structure_bits: Callable[[Formula], float]) -> None:
        self.sample, self.model, self.structure_bits = sample, model, structure_bits

    def of_rows(self, rows: Indexes) -> "Describer":
        """Returns a describer of some of the rows, under their given weights."""
        sample, model = self.sample, self.model.of_rows(rows)
        calls = sample.calls._replace(rows=sample.calls.rows[rows])
        part = Sample(sample.inputs[:, rows], model.target, model.given, calls, sample.refuse_if_stopped)
        return Describer(part, model, self.structure_bits)

    def noise(self, formula: Formula) -> Noise:
        return self.model.infer(self.sample.values(formula))

    def describe(self, formula: Formula, noise: Noise | None = None) -> Description:
        """Describes the results by the formula as it stands, whose noise may be known already."""
        noise = noise or self.noise(formula)
        if noise.bits == math.inf:
            return Description(formula, noise, math.inf)
        bits = self.structure_bits(formula) + self._constant_bits(formula, noise.weights) + noise.bits
        return Description(formula, noise, bits)

    def fit(
        self, formula: Formula, weights: Floats, stopping: StoppingRule = THOROUGH, limit: float = math.inf
    ) -> Description:
        """Fits constants and noise in turn, from these weights: iteratively reweighted least squares.

        It gives up on residuals that take more bits than `limit`.
        """
        bits = math.inf
        for _ in range(REWEIGHINGS):
            formula, _ = self.sample.fit(formula, stopping, self.sample.under(weights))
            noise = self.noise(formula)
            if noise.bits >= limit:
                return Description(formula, noise, math.inf)
            if noise.bits > bits - SETTLED_BITS or are_alike(noise.weights, weights):
                break
            bits, weights = noise.bits, noise.weights
        return self.describe(formula, noise)

    def _constant_bits(self, formula: Formula, weights: Floats) -> float:
        """Charges a fitted constant for its precision, given those before it, or for its digits if fewer.

        Precisions come from the Fisher information, so together they are Laplace's approximation.
        """
        every = nodes(formula)
        values = np.array([node.value for node in every if node.op == FITTED])
        exponents = [node.operands[1] for node in every if node.op == POW]
        bits = sum(written_bits(node.value, node in exponents) for node in every if node.op == FIXED)
        if not len(values):
            return bits
        lengths, correlations = self.sample.information(formula, weights)
        if len(lengths) < len(values):
            return math.inf
        ratios = np.maximum(np.abs(values) * lengths, 1e-100)  # of each constant to its error
        try:
            spread = np.linalg.cholesky(correlations + np.diag(RIDGE + ratios**-2.0)).diagonal()
        except np.linalg.LinAlgError:  # derivatives so small that their squares have lost their digits
            return math.inf
        precisions = (FITTED_BITS + np.log2(ratios * spread)).tolist()
        return bits + sum(map(min, precisions, map(written_bits, values.tolist())))


def are_alike(weights: Floats, others: Floats) -> bool:
    """Says whether two sets of weights differ by little but a factor."""
    return bool(np.all(np.abs(weights / weights.max() * others.max() - others) <= 0.05 * others))
