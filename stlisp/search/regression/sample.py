"""Rows to fit formulas on from Python, and the weights that they are fitted under."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.columns import Calls
from stlisp.search.regression.fitting import (
    FIRST_CONSTANT,
    OFFSET,
    SCALE,
    Fit,
    StoppingRule,
    fit_constants,
    new_fit,
)
from stlisp.search.regression.formula import Formula, decode, encode, fitted, make
from stlisp.search.regression.interpreter import FIRST_INPUT, LONGEST, new_tape
from stlisp.search.regression.noise import typical_size
from stlisp.search.regression.operators import ADD, FITTED, INPUT, MULTIPLY

ROUNDING = 1e-27  # the share of a target's squares that arithmetic may get wrong
BUILD_UP = 1e5  # times that, since the errors of a formula's operations build up
UNFITTED = StoppingRule(rounds=0, least_gain=0.0, cutoff=np.inf)
LINEARISED = StoppingRule(rounds=1, least_gain=np.inf, cutoff=np.inf)  # takes derivatives, and no step
THOROUGH = StoppingRule(rounds=30, least_gain=1e-6, cutoff=np.inf)


def rounding_floor(target: Floats) -> float:
    """Returns the least loss that means anything for a weighted target, which is never 0."""
    return BUILD_UP * ROUNDING * float(np.sum(target * target) + 10)


def balanced(weights: Floats, target: Floats) -> Floats:
    """Scales the weights so that the best constant has a loss of 1."""
    weights = weights / (float(np.max(np.abs(weights * target))) or 1.0)
    shares = (weights / np.max(weights)) ** 2
    spread = float(np.linalg.norm(weights * (target - np.average(target, weights=shares))))
    return weights / (spread if spread > 1e-12 else 1.0)


def relative(sizes: Floats, cushion: float) -> Floats:
    """Returns weights that make an error a share of its row's size plus `cushion` times a typical one."""
    typical = typical_size(sizes)
    return 1 / np.where(sizes > 0, sizes + cushion * typical, typical)


def scaled(shape: Formula, fit: Fit) -> tuple[Formula, Formula]:
    """Returns the formula with the scale that `fit` found for it, and with the offset too."""
    product = make(MULTIPLY, fitted(fit.values[SCALE]), shape)
    return product, make(ADD, product, fitted(fit.values[OFFSET]))


class Sample:
    """Fits formulas to some rows, by default under its own weights, in which an outlier has 0."""

    def __init__(
        self,
        inputs: Floats,
        target: Floats,
        weights: Floats,
        calls: Calls,
        refuse_if_stopped: Callable[[], None] = lambda: None,
    ) -> None:
        self.inputs, self.target, self.calls = np.ascontiguousarray(inputs), target, calls
        self.refuse_if_stopped = refuse_if_stopped  # for long work on these rows to call
        self._tape = new_tape(self.inputs, calls)
        self.reweigh(weights)

    def __len__(self) -> int:
        return len(self.target)

    def reweigh(self, weights: Floats) -> None:
        """Takes the first of these weights for its own."""
        self.weights = balanced(weights[: len(self)], self.target)

    @cached_property
    def is_graded(self) -> NDArray[np.bool_]:
        """Says of each input whether it has more than two values."""
        low, high = self.inputs.min(axis=1, keepdims=True), self.inputs.max(axis=1, keepdims=True)
        return np.asarray(((low < self.inputs) & (self.inputs < high)).any(axis=1))

    @cached_property
    def _room(self) -> Fit:
        return new_fit(self.target, np.ones(len(self)), False, 0.0)

    def under(self, weights: Floats, is_scaled: bool = False) -> Fit:
        """Returns what to pass to `fit` for these weights. It is good until the next such call."""
        fit = self._room._replace(is_scaled=is_scaled)
        fit.weights[:], fit.target[:] = weights, weights * self.target
        return fit

    def fit(
        self, formula: Formula, stopping: StoppingRule = THOROUGH, fit: Fit | None = None
    ) -> tuple[Formula, float]:
        """Returns the formula with its constants fitted, and its loss."""
        tree = encode(formula)
        if len(tree) > LONGEST:
            return formula, np.inf
        loss = fit_constants(self._tape, fit or self.under(self.weights), tree, stopping)
        return decode(tree) if stopping.rounds else formula, loss

    def values(self, formula: Formula) -> Floats:
        length = len(tree := encode(formula))
        if length > LONGEST:
            return np.full(len(self), np.nan)
        fit_constants(self._tape, self._room, tree, UNFITTED)
        values: Floats = self._tape.cells[FIRST_INPUT + formula.number if formula.op == INPUT else length - 1]
        return values.copy()

    def information(self, formula: Formula, weights: Floats) -> tuple[Floats, Floats]:
        """Returns the fitted constants' Fisher information: the roots of its diagonal, and correlations.

        Those roots are the reciprocals of the errors that each would have if the others were known.
        """
        fit, tree = self.under(weights), encode(formula)
        fit.lengths[:], fit.gram[:] = 0.0, 0.0
        fit_constants(self._tape, fit, tree, LINEARISED)
        own = slice(FIRST_CONSTANT, FIRST_CONSTANT + np.count_nonzero(tree["op"] == FITTED))
        lower = np.tril(fit.gram[own, own], -1)
        return fit.lengths[own].copy(), lower + lower.T + np.eye(len(lower))
