"""Scores a batch of one population's trees on all the workers: the master-worker model (Cantu-Paz 2000).

A tree's score is the same wherever it is taken. So the clock may decide how a batch is shared out, and
whether it is at all, and the search still takes one course.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.runtime import Image
from stlisp.search.gp.batches import Batch, batch_of, score_batch
from stlisp.search.gp.island import IslandContext, Setup
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Floats, Records
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.executor import Plan
from stlisp.search.run import Run
from stlisp.search.strategy import TIMING, Advance, Arrays, Stop

SECONDS_ALONE = 0.1  # of scoring, so that a short search starts no workers

# Puts each tree's miss and loss in a row of the array, and returns how many it did before any stop.
ScoreBatch: TypeAlias = Callable[[Batch, Floats], int]


def whole_tree_scorer(setup: Setup, address: int) -> ScoreBatch:
    return partial(score_batch, address, setup, np.zeros(len(setup.scoring.rows)))


def _worker(new_scorer: Callable[[int], ScoreBatch], address: int, stop: Stop) -> Advance:
    score = new_scorer(address)

    def advance(piece: Arrays, allowance: int) -> int:
        began, done = clock(), score(batch_of([piece["nodes"]], piece["sizes"]), piece["scores"])
        piece[TIMING][0] = clock() - began
        return done

    return advance


def _piece(trees: Batch) -> Arrays:
    scores = np.full((len(trees.sizes), 2), np.nan)
    return {"nodes": trees.nodes(), "sizes": trees.sizes, "scores": scores, TIMING: np.zeros(1)}


class Master:
    """`new_scorer` takes a private machine's address. It is a partial of a function, so that it pickles."""

    def __init__(self, run: Run, image: Image, new_scorer: Callable[[int], ScoreBatch]) -> None:
        self._run, self._context = run, IslandContext(image, partial(_worker, new_scorer))
        self._seconds = self._seconds_each = 0.0

    def note_pace(self, trees: int, seconds: float) -> None:
        self._seconds += seconds
        self._seconds_each = seconds / trees if trees else self._seconds_each

    def portion(self, trees: int) -> int:
        """Says how many of these trees to score before planning again. At first the pace is unknown."""
        if self._seconds >= SECONDS_ALONE:
            return trees
        return min(trees, 1 + self.trees_in(SECONDS_ALONE))

    def trees_in(self, seconds: float) -> int:
        return int(seconds / (self._seconds_each or math.inf))

    def plan(self, trees: int) -> Plan:
        """Says how best to score so many trees, at the pace of the last ones."""
        return self._run.executor.plan(trees * self._seconds_each * (self._seconds >= SECONDS_ALONE))

    def score(self, pool: Tree, members: Records, lengths: str, numbers: NDArray[np.intp]) -> None:
        """Fills in the `miss` and `loss` of these members, or NaN after a stop. It counts no evaluations.

        `lengths` names the field that has the number of a tree's nodes.
        """
        trees = Batch(pool, members["start"].astype(np.int64), members[lengths].astype(np.int64))
        while len(numbers) and not self._run.stop:
            now, numbers = np.split(numbers, [self.portion(len(numbers))])
            executor, count, _ = self.plan(len(now))
            pieces = [_piece(trees.chosen(each)) for each in np.array_split(now, min(count, len(now)))]
            done = executor.advance(self._context, pieces, len(now))
            self.note_pace(sum(done), sum(piece[TIMING][0] for piece in pieces))
            scores = np.concatenate([piece["scores"] for piece in pieces])
            members["miss"][now], members["loss"][now] = scores.T
