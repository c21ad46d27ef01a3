"""Rows to fit formulas on from Python, and the weights that they are fitted under."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.columns import Calls
from stlisp.search.regression.fitting import OFFSET, SCALE, Fit, StoppingRule, fit_constants, new_fit
from stlisp.search.regression.formula import Formula, decode, encode, fitted, make, nodes
from stlisp.search.regression.interpreter import FIRST_INPUT, LONGEST, new_tape
from stlisp.search.regression.operators import ADD, INPUT, MULTIPLY

ROUNDING = 1e-27  # the share of a target's squares that arithmetic may get wrong
EXACT = 1e5  # times that, since the errors of a formula's operations build up
UNFITTED = StoppingRule(rounds=0, least_gain=0.0, cutoff=np.inf)
THOROUGH = StoppingRule(rounds=30, least_gain=1e-6, cutoff=np.inf)


def rounding_floor(target: Floats) -> float:
    """Returns the least loss that means anything for a weighted target, which is never 0."""
    return ROUNDING * float(np.sum(target * target) + 10)


def balanced(weights: Floats, target: Floats) -> Floats:
    """Scales the weights so that the best constant has a loss of 1."""
    weights = weights / (float(np.max(np.abs(weights * target))) or 1.0)
    shares = (weights / np.max(weights)) ** 2
    spread = float(np.linalg.norm(weights * (target - np.average(target, weights=shares))))
    return weights / (spread if spread > 1e-12 else 1.0)


def relative(sizes: Floats, cushion: float) -> Floats:
    """Returns weights that make an error a share of its row's size plus `cushion` times a typical one."""
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return 1 / np.where(sizes > 0, sizes + cushion * typical, typical)


def scaled(shape: Formula, fit: Fit) -> tuple[Formula, Formula]:
    """Returns the formula with the scale that `fit` found for it, and with the offset too."""
    product = make(MULTIPLY, fitted(fit.values[SCALE]), shape)
    return product, make(ADD, product, fitted(fit.values[OFFSET]))


class Sample:
    """Fits formulas to some rows, whose targets may be missed by the share `tolerance`.

    A loss below `exact` is as good as none.
    """

    def __init__(
        self,
        inputs: Floats,
        target: Floats,
        weights: Floats,
        calls: Calls,
        tolerance: float,
        refuse_if_stopped: Callable[[], None] = lambda: None,
    ) -> None:
        self.inputs, self.target, self.calls = np.ascontiguousarray(inputs), target, calls
        self.refuse_if_stopped = refuse_if_stopped  # for long work on these rows to call
        self.weights = balanced(weights, target)
        self.floor = rounding_floor(self.weights * target)
        self.exact = max(EXACT * self.floor, float(np.mean((self.weights * target * tolerance) ** 2)))
        self._tape = new_tape(self.inputs, calls)

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def plain(self) -> Fit:
        return new_fit(self.target, self.weights, False, 0.0)

    @cached_property
    def scaled(self) -> Fit:
        return new_fit(self.target, self.weights, True, 0.0)

    def fit(
        self, formula: Formula, stopping: StoppingRule = THOROUGH, fit: Fit | None = None
    ) -> tuple[Formula, float]:
        """Returns the formula with its constants fitted, and its loss."""
        tree = encode(formula)
        if len(tree) > LONGEST:
            return formula, np.inf
        loss = fit_constants(self._tape, fit or self.plain, tree, stopping)
        return decode(tree) if stopping.rounds else formula, loss

    def values(self, formula: Formula) -> Floats:
        self.fit(formula, UNFITTED)
        row = FIRST_INPUT + formula.number if formula.op == INPUT else len(nodes(formula)) - 1
        values: Floats = self._tape.cells[row].copy()
        return values
