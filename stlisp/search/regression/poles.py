"""Detects a formula that fits the rows but diverges just beside them, at a pole or up a steep power.

Held-out rows are too few to show that. The test points are many rows, each moved a little towards or away
from another, and kept within the span of every column.
"""

import numpy as np

from stlisp.search.regression.formula import Formula
from stlisp.search.regression.sample import Sample

POINTS, FEWEST_POINTS = 4096, 512
MOST_CELLS = 1 << 20  # a table of thousands of columns gets fewer points
LARGEST_MOVE = 0.3  # of the way between two rows, for each column by itself


class PoleDetector:
    def __init__(self, sample: Sample, chance: np.random.Generator) -> None:
        inputs = sample.inputs
        count = min(POINTS, max(FEWEST_POINTS, MOST_CELLS // max(1, len(inputs))))
        rows, others = chance.integers(len(sample), size=(2, count))
        moves = chance.uniform(-LARGEST_MOVE, LARGEST_MOVE, (len(inputs), count))
        moved = inputs[:, rows] + moves * (inputs[:, others] - inputs[:, rows])
        moved = moved.clip(inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True))
        calls = sample.calls._replace(rows=sample.calls.rows[rows])
        self._points = Sample(moved, sample.target[rows], np.ones(count), calls)
        self._middle, self._span = (sample.target.min() + sample.target.max()) / 2, np.ptp(sample.target)

    def has_pole(self, formula: Formula) -> bool:
        """Says whether some value lies further outside the targets than their whole span."""
        return bool(np.any(np.abs(self._points.values(formula) - self._middle) > 1.5 * self._span))
