"""Holds the rows of one or more runs of a system, and measures how fast they change."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stlisp.search.kernels.arrays import Floats
from stlisp.search.predicates.bits import Truths

FEWEST_ROWS = 8  # in a run
MOST_ROWS = 2_000
ROWS_PER_CHANGE = 20  # that thinning a long series leaves
BREAK, NEIGHBOURS = 10, 3  # a break is so many times as long as so many gaps on each side
STEP_CHANGE = 0.1  # the spreads that a variable may move in a step of the simulation
MOST_STEPS_PER_ROW, MOST_STEPS_PER_GAP = 10, 200


class Series:
    """A run starts where time goes back, and after a break in the measurements."""

    def __init__(self, times: Floats, states: Floats) -> None:
        self.times, self.states = np.ascontiguousarray(times), np.ascontiguousarray(states)
        self.spreads: Floats = np.where(np.ptp(states, axis=0), states.std(axis=0), 1.0)
        gaps = np.diff(times, prepend=np.inf)
        self.run_starts: Truths = gaps < 0
        self.run_starts[gaps > 0] = _are_breaks(gaps[gaps > 0])
        self._runs = np.cumsum(self.run_starts)
        changes = np.abs(np.diff(states, axis=0, prepend=states[:1]) / self.spreads).max(axis=1)
        speed = (changes[gaps > 0] / gaps[gaps > 0]).max()
        self._usual_gap = usual = float(np.median(gaps[gaps > 0]))
        self.step = max(min(STEP_CHANGE / speed, usual), usual / MOST_STEPS_PER_ROW)
        self.steps = np.ceil(gaps / self.step - 0.01).clip(1, MOST_STEPS_PER_GAP).astype(np.int64)

    @property
    def time_per_change(self) -> float:
        return self.rows_per_change * self._usual_gap

    @cached_property
    def rows_per_change(self) -> int:
        """Returns the rows over which the quickest variable typically moves by its spread."""
        lag = 1
        while lag < len(self.times) / self._runs[-1] / 8:
            moves = (self.states[lag:] - self.states[:-lag])[self._runs[lag:] == self._runs[:-lag]]
            if ((moves / self.spreads) ** 2).mean(axis=0).max() >= 1:
                break
            lag += 1 + lag // 4
        return lag

    def thinned(self) -> slice:
        """Chooses at most `MOST_ROWS`: as wide apart as the changes allow, and then the first ones."""
        stride = max(1, min(-(-len(self.times) // MOST_ROWS), self.rows_per_change // ROWS_PER_CHANGE))
        return slice(0, stride * MOST_ROWS, stride)

    def pieces(self, rows: int) -> Truths:
        """Cuts each run into equal pieces of at least so many rows, and marks the first row of each."""
        starts, firsts = self.run_starts.copy(), np.flatnonzero(self.run_starts)
        for first, count in zip(firsts, np.diff(firsts, append=len(starts)), strict=True):
            starts[first + np.linspace(0, count, count // rows, endpoint=False).astype(np.intp)] = True
        return starts


def _are_breaks(gaps: Floats) -> Truths:
    """Marks the gaps that are far longer than those around them."""
    around = np.delete(sliding_window_view(np.pad(gaps, NEIGHBOURS), 2 * NEIGHBOURS + 1), NEIGHBOURS, axis=1)
    breaks: Truths = gaps > BREAK * around.max(axis=1)
    return breaks
