"""The search for a formula with a float result.

It runs the sparse regressions, a batch each step, and then breeds islands. Now and then it reruns some
regressions on the subtrees that recur on the front. Whatever is found goes to model selection. Once a formula
is exact, a few more steps look for a smaller one: the more the larger it is, and many if it may only be
the first terms of a series.

When the best formula shows that the rows should be weighed otherwise, as with relative noise or outliers, all
that starts again under the new weights. The regressions depend on nothing but the rows, their weights and the
seed, so a saved search restores them by running them again.
"""

from functools import partial

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.regression.appraisal import appraise
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.formula import Formula, packed
from stlisp.search.regression.island_model import IslandModel
from stlisp.search.regression.model_selection import ModelSelection
from stlisp.search.regression.noise import NoiseKind
from stlisp.search.regression.pareto import BREEDING, REGRESSION, FrontMember, Ledger
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.schedule import RegressionSchedule
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, counts_in, require
from stlisp.search.strategy import Arrays

FIRST_RERUN = 2  # in epochs
BATCH_EVALUATIONS = 1000  # what a step of the regressions counts as: it takes as long as so many children
ROUNDED, OLD_AGE = 1e-9, 40  # a formula this close for so many steps misses only the rounding of the rows
MISWEIGHED = 0.1  # in bits a row: what the wrong weights must lose for the search to start again
EARLY_STEPS, FIRST_REWEIGHING = 2, 4  # it may do so at once, and then after so many epochs, and ever more
PLAIN_COST, COST_PER_EXTRA_STEP, MOST_EXTRA_STEPS = 12, 3, 10


class ScalarSearch:
    def __init__(self, run: Run, dataset: Dataset, ledger: Ledger) -> None:
        self._ledger = ledger
        self._run, self._dataset, self._grammar = run, dataset, dataset.grammar
        self._selection, self._schedule = ModelSelection(run, dataset, ledger), RegressionSchedule(dataset)
        self._steps = self._extra_steps = self._epochs = 0
        self._next_rerun, self._next_reweighing = FIRST_RERUN, FIRST_REWEIGHING
        if run.problem.data:
            ledger.archive.appraise = partial(appraise, self._selection, dataset)
        self._start(dataset.given[: len(self._selection.sample)])

    def _start(self, weights: Floats) -> None:
        self._weights = weights
        self._selection.sample.reweigh(weights)
        self._schedule.restart(weights)
        self._batches_done = 0
        self._seeds: list[Formula] = []
        self._subtrees: list[Formula] = []
        self._islands: IslandModel | None = None

    @property
    def stage(self) -> str:
        return self._selection.front.stage

    def step(self) -> bool:
        run, selection = self._run, self._selection
        with numpy_settings():
            formulas = self._regress()
            if formulas is None and self._grammar.inputs:
                formulas = self._breed()
            if formulas is None:
                return bool(self._grammar.inputs)
            selection.offer(formulas)
            selection.polish()
            self._reweigh()
            selection.front.bind_best()
        run.record()
        return not self._is_over()

    def save(self) -> Arrays:
        counts = [self._batches_done, self._islands is not None, self._extra_steps, self._next_rerun]
        counts += [self._epochs, self._steps, self._next_reweighing]
        own = {
            "counts": np.array(counts, np.int64),
            "subtrees": packed(self._subtrees),
            "weights": self._weights,
        }
        return own | self._selection.save() | (self._islands.save() if self._islands else {})

    def load(self, state: Arrays) -> None:
        batches_done, has_bred, self._extra_steps, self._next_rerun, *clocks = counts_in(state, 7)
        self._epochs, self._steps, self._next_reweighing = clocks
        weights = array_in(state, "weights", np.float64, [len(self._weights)])
        require(np.isfinite(weights).all() and weights.any())
        with numpy_settings():
            self._start(weights)
            for _ in range(batches_done):
                require(self._next_batch() is not None)
            self._selection.load(state)
            self._selection.front.bind_best()
            if has_bred:
                require(self._next_batch() is None and self._grammar.inputs)
                islands = self._open_islands()
                islands.load(state)
                self._rerun(islands, formulas_in(state, "subtrees", self._grammar))

    def _reweigh(self) -> None:
        """Starts again under the noise of the best formula, if that is due and the weights are far off."""
        best, self._steps = self._selection.front.best, self._steps + 1
        is_due = self._steps <= EARLY_STEPS or self._epochs >= self._next_reweighing
        if not (best and is_due) or best.noise.kind is NoiseKind.EXACT:
            return
        misweighing = self._selection.misweighing(best.formula, best.noise)
        if misweighing > MISWEIGHED and not self._selection.is_approximation(best):
            self._next_reweighing = 3 * self._epochs + FIRST_REWEIGHING
            self._start(best.noise.weights)

    def _regress(self) -> list[Formula] | None:
        """Returns the formulas of the next batch of regressions, or else of a rerun if one is due."""
        formulas, islands = self._next_batch(), self._islands
        if formulas is None and islands and self._epochs >= self._next_rerun:
            self._next_rerun += self._next_rerun * 2 // 3 + FIRST_RERUN
            if not islands.is_noisy:
                found = (each.formula for each in self._selection.front.members)
                formulas = self._rerun(islands, self._selection.simplifier.subtrees(found))
        if formulas is not None:
            self._selection.front.stage = REGRESSION
            self._run.count(min(BATCH_EVALUATIONS, self._run.allowance))
        return formulas

    def _rerun(self, islands: IslandModel, subtrees: list[Formula]) -> list[Formula] | None:
        if not subtrees or set(subtrees) == set(self._subtrees):
            return None
        self._subtrees = subtrees
        space, formulas = self._schedule.rerun(subtrees)
        islands.enrich(space, formulas)
        return formulas

    def _breed(self) -> list[Formula] | None:
        """Returns an epoch's formulas, or None if it was cut short, for then the step must leave no trace."""
        self._selection.front.stage, islands = BREEDING, self._islands or self._open_islands()
        formulas, self._epochs = islands.breed(), islands.epochs
        return formulas

    def _open_islands(self) -> IslandModel:
        parts = self._dataset, self._selection, self._schedule
        self._islands = IslandModel(self._run, *parts, self._seeds, self._epochs)
        return self._islands

    def _next_batch(self) -> list[Formula] | None:
        formulas = next(self._schedule.batches, None)
        if formulas is None:
            return None
        if not self._batches_done:
            formulas += filter(None, map(self._grammar.parse, self._run.problem.form.start))
        self._batches_done += 1
        self._seeds += formulas
        return formulas

    def _is_over(self) -> bool:
        front, best = self._selection.front, self._selection.front.best
        if best and best.age > OLD_AGE and best.cost < 3 * PLAIN_COST and _is_rounded(best):
            return self._ledger.archive.meets_requirements(best.candidate)
        if not (front.is_exact or self._ledger.solved):
            return False
        if best and best.cost > PLAIN_COST and best.age <= OLD_AGE and self._selection.may_be_series(best):
            return False
        self._extra_steps += 1
        cost = best.cost if best else 0
        return self._extra_steps > min((cost - PLAIN_COST) // COST_PER_EXTRA_STEP, MOST_EXTRA_STEPS)


def _is_rounded(member: FrontMember) -> bool:
    is_close = member.noise.kind is NoiseKind.ROUNDING or member.loss < ROUNDED
    return is_close and not len(member.noise.outliers)
