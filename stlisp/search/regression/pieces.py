"""Formulas in pieces: one on each side of a threshold, or one under a cap or above a floor.

As in a model tree (Quinlan 1992), the threshold is where a quadratic on each side fits best. Sparse
regression then finds each side's own formula, and a split stays if that shortens the description.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from stlisp.search.grammar.literals import roundest
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.description import Describer, Description
from stlisp.search.regression.formula import Formula, fitted, make
from stlisp.search.regression.noise import NoiseKind
from stlisp.search.regression.operators import CHOICE, CHOOSE, INPUT, MAX, MIN, Indexes
from stlisp.search.regression.simplification import FormulaSimplifier
from stlisp.search.regression.sparse_regression import SparseRegression, graded_inputs

ROWS, SIDE_ROWS, FEWEST_ROWS = 320, 96, 5  # of all, and at most and at least for one piece
MOST_INPUTS, ROWS_A_COLUMN = 6, 4
DEPTH = 2
FEATURES, MOST_TERMS, FITTED_IN_FULL = 600, 4, 3
LEAST_SAVING = 0.3  # in bits a row; on rough rows some split always saves a little
RIDGE = 1e-10


class Pieces:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._grammar, self._whole = dataset, dataset.grammar, dataset.describer(ROWS)

    def formulas(self) -> Iterator[Formula]:
        if self._grammar.is_scaled and len(self._whole.sample) >= 2 * FEWEST_ROWS:
            yield from self._clipped()
            yield from self._split(self._whole, DEPTH) if self._grammar.has_choices else ()

    def _clipped(self) -> Iterator[Formula]:
        """Fits the lower, the upper and the middle half of the results, and clips that at the extremes."""
        target, ops = self._whole.sample.target, set(self._grammar.ops)
        floor, cap = map(fitted, np.quantile(target, [0.1, 0.9]))
        is_inside = (target > target.min()) & (target < target.max())
        inside = target[is_inside] if is_inside.any() else target
        for shares, clips in (
            ((0, 0.5), {MIN: cap}),
            ((0.5, 1), {MAX: floor}),
            ((0.25, 0.75), {MAX: floor, MIN: cap}),
        ):
            low, high = np.quantile(inside, shares)
            rows = np.flatnonzero((low <= target) & (target <= high))
            if len(rows) >= FEWEST_ROWS and ops.issuperset(clips):
                formula = self._whole_formula(self._whole.of_rows(rows)).formula
                for op, level in clips.items():
                    formula = make(op, formula, level)
                yield formula

    def _split(self, describer: Describer, depth: int) -> Iterator[Formula]:
        """Yields these rows' formula in two pieces, and then in more, if they seem to have a threshold."""
        if not (found := _threshold(describer)):
            return
        number, threshold = found
        is_above = describer.sample.inputs[number] > threshold
        sides = [describer.of_rows(np.flatnonzero(each)) for each in (is_above, ~is_above)]
        pieces = [self._whole_formula(side) for side in sides]
        test = Formula(INPUT, number=number), fitted(threshold)
        yield _chosen(*test, pieces[0].formula, pieces[1].formula)
        for index, side in enumerate(sides):
            if depth > 1 and pieces[index].noise.kind not in (NoiseKind.EXACT, NoiseKind.ROUNDING):
                finer = [side.fit(each, side.model.given) for each in self._split(side, depth - 1)]
                pieces[index] = min([pieces[index], *finer], key=lambda each: each.bits)
        yield _chosen(*test, pieces[0].formula, pieces[1].formula)

    def _whole_formula(self, describer: Describer) -> Description:
        """Returns the shortest description of these rows by a formula in one piece."""
        few = describer.of_rows(np.arange(min(SIDE_ROWS, len(describer.sample))))
        regression = SparseRegression(self._grammar, few.sample)
        normal = FormulaSimplifier(self._dataset, few).normal
        space = regression.space(regression.bank(regression.inputs, self._grammar.ops), FEATURES)
        sums = regression.sums(regression.transforms(count=1), space.plain, MOST_TERMS)
        found = chain(
            [fitted(few.sample.target.mean())], regression.linear(), sums, regression.products(space, True)
        )
        likeliest = sorted(map(describer.describe, found), key=lambda each: each.bits)[:FITTED_IN_FULL]
        fits = (describer.fit(normal(each.formula), each.noise.weights) for each in likeliest)
        return min(fits, key=lambda each: each.bits)


def _chosen(subject: Formula, threshold: Formula, above: Formula, below: Formula) -> Formula:
    """Joins two pieces. Thresholds of one input go from high to low, so that they read as one `cond`."""
    if above.op == CHOOSE and above.operands[0] == subject:
        *test, highest, middle = above.operands
        return make(CHOOSE, *test, highest, _chosen(subject, threshold, middle, below))
    return make(CHOOSE, subject, threshold, above, below)


def _threshold(describer: Describer) -> tuple[int, float] | None:
    """Returns the input and the roundest number at which to split, if that saves more bits than it takes."""
    sample = describer.sample
    numbers = graded_inputs(sample, MOST_INPUTS)
    inputs = sample.inputs[numbers] / np.abs(sample.inputs[numbers]).max(axis=1, keepdims=True)
    inputs = (inputs - inputs.mean(axis=1, keepdims=True)) / inputs.std(axis=1, keepdims=True)
    columns = np.vstack([np.ones(len(sample)), inputs, inputs**2])[
        : max(1, len(sample) // (2 * ROWS_A_COLUMN))
    ]
    target = sample.target - np.average(sample.target, weights=(sample.weights / sample.weights.max()) ** 2)
    columns, target = (columns * sample.weights / sample.weights.max()).T, target * sample.weights
    best, most_saved = None, max(CHOICE.bits + columns.shape[1], LEAST_SAVING * len(sample))
    for number in numbers.tolist():
        order = np.argsort(sample.inputs[number], kind="stable")
        values = sample.inputs[number, order]
        below, above = _losses(columns, target, order), _losses(columns, target, order[::-1])[::-1]
        losses = np.where(values[:-1] < values[1:], below[:-1] + above[1:], np.inf)
        losses[: FEWEST_ROWS - 1] = losses[1 - FEWEST_ROWS :] = np.inf
        last = int(np.argmin(losses))
        if (saved := len(sample) / 2 * np.log2(below[-1] / losses[last])) > most_saved:
            best = (number, roundest(values[last], math.nextafter(values[last + 1], -math.inf)))
            most_saved = saved
    return best


def _losses(columns: Floats, target: Floats, order: Indexes) -> Floats:
    """Returns the least squares of the first row in this order, of the first two, and so on."""
    columns, target = columns[order], target[order]
    grams = np.cumsum(columns[:, :, None] * columns[:, None, :], axis=0) + RIDGE * np.eye(columns.shape[1])
    products = np.cumsum(columns * target[:, None], axis=0)
    explained = np.sum(products * np.linalg.solve(grams, products[:, :, None])[:, :, 0], axis=1)
    losses: Floats = np.maximum(np.cumsum(target**2) - explained, RIDGE)
    return losses
