"""Fits a tree's constants by nonlinear least squares (Levenberg 1944, Marquardt 1963).

Under linear scaling (Keijzer 2003) a tree's prediction is `scale * result + offset`. Those two are solved for
exactly after every change, so the other constants only have to find the shape. A loss is a weighted sum of
squares.
"""

import math
from typing import NamedTuple

import numpy as np

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.columns import PURPOSE, add_multiple, dot, multiply, scale
from stlisp.search.regression.interpreter import SPARE, Postfix, Tape, aligned, differentiate, run
from stlisp.search.regression.operators import FITTED, Indexes

OFFSET, SCALE, FIRST_CONSTANT = range(3)  # the unknowns
MOST_UNKNOWNS = 48
FLAT = 1e-16  # a result that varies less than this share of its squares is a constant, and rounding error
FIRST_DAMPING, LEAST_DAMPING, DAMPING_AFTER_FAILURE = 1e-7, 1e-15, 1e-3
ATTEMPTS = 5


class Fit(NamedTuple):
    """Holds what to fit, and room to do it in."""

    target: Floats  # times the weights
    weights: Floats
    is_scaled: bool
    floor: float  # a loss that is only rounding error
    residuals: Floats
    jacobian: Floats  # a row for each unknown, of length 1 or 0
    lengths: Floats  # what those rows' lengths were
    gram: Floats  # their products, below the diagonal
    factor: Floats
    step: Floats
    values: Floats  # of the unknowns
    nodes: Indexes  # of the unknowns


class StoppingRule(NamedTuple):
    rounds: int
    least_gain: float  # the share of the loss that a round must remove for there to be another
    cutoff: float  # a loss that is of no use; a fit that is not heading below it is dropped


def new_fit(target: Floats, weights: Floats, is_scaled: bool, floor: float) -> Fit:
    rows, unknowns = len(target), MOST_UNKNOWNS
    residuals, jacobian, lengths = np.zeros(rows), aligned(unknowns, rows), np.zeros(unknowns)
    gram, factor = np.zeros((2, unknowns, unknowns))
    step, values = np.zeros((2, unknowns))
    room = residuals, jacobian, lengths, gram, factor, step, values, np.zeros(unknowns, np.int64)
    return Fit(target * weights, weights, is_scaled, floor, *room)


@kernel
def loss_of(tape: Tape, fit: Fit, tree: Postfix) -> float:
    """Returns the tree's loss, and leaves its residuals, scale and offset in `fit`."""
    result, residuals, weights = fit.jacobian[SCALE], fit.residuals, fit.weights
    multiply(tape.cells[run(tape, tree)], weights, 1.0, result)
    factor, offset = 1.0, 0.0
    if fit.is_scaled:
        total = dot(weights, weights)
        mean = dot(result, weights) / total
        scale(result, 1.0, residuals)
        add_multiple(weights, -mean, residuals)
        spread = dot(residuals, residuals)
        factor = dot(residuals, fit.target) / spread if spread > FLAT * mean * mean * total else 0.0
        offset = dot(fit.target, weights) / total - factor * mean
    for row in range(len(residuals)):
        residuals[row] = fit.target[row] - factor * result[row] - offset * weights[row]
    fit.values[SCALE], fit.values[OFFSET] = factor, offset
    loss = dot(residuals, residuals)
    return loss if loss < math.inf else math.inf


@inline
def normalise(column: Floats, out: Floats) -> float:
    """Scales the column to length 1, and returns the length that it had. What is not finite counts as 0."""
    for row in range(len(out)):
        out[row] = column[row] if abs(column[row]) < math.inf else 0.0
    length = math.sqrt(dot(out, out))
    factor = 1.0 / length if 0.0 < length < math.inf else 0.0
    for row in range(len(out)):
        out[row] *= factor
    return length if factor else 0.0


@kernel
def linearise(tape: Tape, fit: Fit, tree: Postfix, focus: int) -> int:
    """Fills in the Jacobian of the tree that `loss_of` last ran, and returns the number of unknowns."""
    differentiate(tape, tree, fit.weights, fit.values[SCALE], focus)
    scale(fit.jacobian[SCALE], 1.0 * fit.is_scaled, tape.adjoints[SPARE])
    fit.lengths[SCALE] = normalise(tape.adjoints[SPARE], fit.jacobian[SCALE])
    scale(fit.weights, fit.is_scaled / math.sqrt(dot(fit.weights, fit.weights)), fit.jacobian[OFFSET])
    count = FIRST_CONSTANT
    for index in range(len(tree)):
        if tree[index]["op"] == FITTED and count < MOST_UNKNOWNS:
            fit.nodes[count], fit.values[count] = index, tree[index]["value"]
            fit.lengths[count] = normalise(tape.adjoints[index], fit.jacobian[count])
            count += 1
    return count


@kernel
def fill_gram(fit: Fit, count: int) -> None:
    """Fills in the Gram matrix. Its diagonal, which is known, holds the gradient."""
    for one in range(count):
        for other in range(one):
            fit.gram[one, other] = dot(fit.jacobian[one], fit.jacobian[other])
        fit.gram[one, one] = dot(fit.jacobian[one], fit.residuals)


@kernel
def _solve(fit: Fit, count: int, damping: float) -> float:
    """Finds the damped step by Cholesky's method, and returns about how much loss it should remove."""
    lower, step, promised = fit.factor, fit.step, 0.0
    for one in range(count):
        for other in range(one):
            known = _short_dot(lower[one], lower[other], other)
            lower[one, other] = (fit.gram[one, other] - known) / lower[other, other]
        left = max(1.0 - _short_dot(lower[one], lower[one], one), 0.0)
        lower[one, one] = math.sqrt(left + (damping if one >= FIRST_CONSTANT else LEAST_DAMPING))
        step[one] = (fit.gram[one, one] - _short_dot(lower[one], step, one)) / lower[one, one]
        promised += step[one] * step[one]
    for one in range(count - 1, -1, -1):
        step[one] /= lower[one, one]
        for other in range(one):
            step[other] -= lower[one, other] * step[one]
    return promised


@inline
def _short_dot(a: Floats, b: Floats, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += a[index] * b[index]
    return total


@inline
def _move(fit: Fit, tree: Postfix, count: int, is_back: bool) -> None:
    for unknown in range(FIRST_CONSTANT, count):
        change = 0.0 if is_back or not fit.lengths[unknown] else fit.step[unknown] / fit.lengths[unknown]
        tree[fit.nodes[unknown]]["value"] = fit.values[unknown] + change


@kernel
def levenberg_marquardt(
    tape: Tape, fit: Fit, tree: Postfix, stopping: StoppingRule, loss: float, count: int
) -> float:
    """Moves the constants downhill from `loss`, once `fill_gram` has run, and returns the loss reached."""
    damping = FIRST_DAMPING
    for number in range(stopping.rounds):
        before = loss
        for _ in range(ATTEMPTS):
            promised = _solve(fit, count, damping)
            if not promised > stopping.least_gain * loss or (
                number and loss - 2 * promised > stopping.cutoff
            ):
                break
            _move(fit, tree, count, False)
            loss = min(before, loss_of(tape, fit, tree))
            if loss < before:
                break
            _move(fit, tree, count, True)
            damping = max(30.0 * damping, DAMPING_AFTER_FAILURE)
        if loss >= before * (1.0 - stopping.least_gain) or loss <= fit.floor:
            break
        damping = max(damping / 30.0, LEAST_DAMPING)
        fill_gram(fit, linearise(tape, fit, tree, -1))
    return loss


@entry(PURPOSE)
def fit_constants(tape: Tape, fit: Fit, tree: Postfix, stopping: StoppingRule) -> float:
    """Fits the tree in place and returns its loss, leaving in `fit` what `loss_of` does."""
    loss = loss_of(tape, fit, tree)
    if loss == math.inf or not stopping.rounds:
        return loss
    count = linearise(tape, fit, tree, -1)
    fill_gram(fit, count)
    levenberg_marquardt(tape, fit, tree, stopping, loss, count)
    return loss_of(tape, fit, tree)
