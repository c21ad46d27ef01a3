"""Detects a formula that fits the rows but diverges just beside them, at a pole or up a steep power.

Held-out rows are too few to show that. The test points are many rows, each moved a little towards or away
from another. Half are kept within the span of every column, and half may lie just outside, as new rows do.
"""

from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.formula import Formula
from stlisp.search.regression.sample import Sample

POINTS, FEWEST_POINTS = 4096, 512
MOST_CELLS = 1 << 20  # a table of thousands of columns gets fewer points
LARGEST_MOVE = 0.3  # of the way between two rows, for each column by itself
MARGIN = 0.05  # of a column's span
FARTHEST = 100  # in spans of the target


class Divergence(NamedTuple):
    has_pole: bool  # whether it fails between the rows, or lies further outside the targets than their span
    overshoot: float  # the mean square by which values lie outside the targets, over the targets' variance


def _least(column: Floats) -> float:
    """Returns the least value to expect, which is 0 for a count whose rows only thin out at 1."""
    if (least := float(column.min())) != 1 or np.any(column % 1):
        return least
    _, counts = np.unique(column, return_counts=True)
    return float(counts[0] >= counts.mean())


class PoleDetector:
    def __init__(self, sample: Sample, chance: np.random.Generator) -> None:
        inputs = sample.inputs
        count = min(POINTS, max(FEWEST_POINTS, MOST_CELLS // max(1, len(inputs))))
        rows, others = chance.integers(len(sample), size=(2, count))
        moves = chance.uniform(-LARGEST_MOVE, LARGEST_MOVE, (len(inputs), count))
        moved = inputs[:, rows] + moves * (inputs[:, others] - inputs[:, rows])
        low, high = np.array([*map(_least, inputs)]).reshape(-1, 1), inputs.max(axis=1, keepdims=True)
        margins = MARGIN * (high - low) * sample.is_graded[:, None] * (np.arange(count) % 2)
        lowest = np.maximum(low - margins, np.where(low >= 0, low / 2, -np.inf))
        moved = moved.clip(lowest, np.minimum(high + margins, np.where(high <= 0, high / 2, np.inf)))
        calls = sample.calls._replace(rows=sample.calls.rows[rows])
        self._points = Sample(moved, sample.target[rows], np.ones(count), calls)
        self._middle, self._span = (sample.target.min() + sample.target.max()) / 2, np.ptp(sample.target)
        self._variance = float(np.var(sample.target / (self._span or 1.0)))

    def divergence(self, formula: Formula) -> Divergence:
        if not self._span:
            return Divergence(False, 0.0)
        beyond = np.abs(self._points.values(formula) - self._middle) / self._span - 0.5
        squares = np.nan_to_num(beyond.clip(0, FARTHEST)) ** 2
        return Divergence(not np.all(beyond[::2] <= 1), float(np.mean(squares)) / self._variance)
