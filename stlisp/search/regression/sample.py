"""Rows to fit formulas on from Python, and the weights that they are fitted under."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stlisp.search.regression.columns import Calls
from stlisp.search.regression.fitting import OFFSET, SCALE, Effort, Fit, new_fit, refine
from stlisp.search.regression.formula import Formula, decode, encode, fitted, make, nodes
from stlisp.search.regression.interpreter import FIRST_INPUT, LONGEST, new_sheet
from stlisp.search.regression.operators import ADD, INPUT, MULTIPLY, Floats

ROUNDING = 1e-27  # the share of a target's squares that arithmetic may get wrong
EXACT = 1e5  # times that, since the errors of a formula's operations build up
UNFITTED = Effort(rounds=0, least_gain=0.0, bar=np.inf)
THOROUGH = Effort(rounds=30, least_gain=1e-6, bar=np.inf)


def rounding_floor(target: Floats) -> float:
    """The least loss that means anything, for a weighted target. It is never 0."""
    return ROUNDING * float(np.sum(target * target) + 10)


def balanced(weights: Floats, target: Floats) -> Floats:
    """The weights, scaled so that the best constant has a loss of 1."""
    weights = weights / (float(np.max(np.abs(weights * target))) or 1.0)
    shares = (weights / np.max(weights)) ** 2
    spread = float(np.linalg.norm(weights * (target - np.average(target, weights=shares))))
    return weights / (spread if spread > 1e-12 else 1.0)


def relative(sizes: Floats, cushion: float) -> Floats:
    """Weights under which an error is a share of its row's size plus `cushion` times a typical one."""
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return 1 / np.where(sizes > 0, sizes + cushion * typical, typical)


def scaled(shape: Formula, fit: Fit) -> tuple[Formula, Formula]:
    """After a scaled fit: with its scale, and with its offset too."""
    product = make(MULTIPLY, fitted(fit.values[SCALE]), shape)
    return product, make(ADD, product, fitted(fit.values[OFFSET]))


class Sample:
    """A loss below `exact` is as good as none. `tolerance` is the share by which targets may be missed."""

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
        self._sheet = new_sheet(self.inputs, calls)

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def plain(self) -> Fit:
        return new_fit(self.target, self.weights, False, 0.0)

    @cached_property
    def scaled(self) -> Fit:
        return new_fit(self.target, self.weights, True, 0.0)

    def fit(
        self, formula: Formula, effort: Effort = THOROUGH, fit: Fit | None = None
    ) -> tuple[Formula, float]:
        """With its constants fitted, and its loss."""
        tree = encode(formula)
        if len(tree) > LONGEST:
            return formula, np.inf
        loss = refine(self._sheet, fit or self.plain, tree, effort)
        return decode(tree) if effort.rounds else formula, loss

    def values(self, formula: Formula) -> Floats:
        self.fit(formula, UNFITTED)
        row = FIRST_INPUT + formula.number if formula.op == INPUT else len(nodes(formula)) - 1
        values: Floats = self._sheet.cells[row].copy()
        return values
