"""The search for a formula with a float result.

It runs the sparse regressions, a batch each step, and then breeds islands. Now and then it reruns some
regressions on the subtrees that recur on the front. Whatever is found goes to model selection. Once a formula
is exact, a few more steps look for a smaller one, the more the larger it is. The regressions depend on
nothing but the rows and the seed, so a saved search restores them by running them again.
"""

from functools import cached_property

import numpy as np

from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.formula import Formula, packed
from stlisp.search.regression.island_model import IslandModel
from stlisp.search.regression.model_selection import ModelSelection
from stlisp.search.regression.pareto import BREEDING, REGRESSION
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.schedule import RegressionSchedule
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays

FIRST_RERUN = 2  # in epochs
BATCH_EVALUATIONS = 1000  # what a step of the regressions counts as: it takes as long as so many children
ROUNDED, OLD_AGE = 1e-9, 40  # a knee this close for so many steps misses only the rounding of the rows
PLAIN_COST, COST_PER_EXTRA_STEP, MOST_EXTRA_STEPS = 12, 3, 10


class ScalarSearch:
    def __init__(self, run: Run, dataset: Dataset) -> None:
        self._run, self._grammar = run, dataset.grammar
        self._selection, self._schedule = ModelSelection(run, dataset), RegressionSchedule(dataset)
        self._seeds: list[Formula] = []
        self._batches_done = self._extra_steps = 0
        self._has_bred, self._next_rerun = False, FIRST_RERUN
        self._subtrees: list[Formula] = []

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
        selection.front.bind_knee()
        run.record()
        return not self._is_over()

    def save(self) -> Arrays:
        epochs, islands = (self._islands.epochs, self._islands.save()) if self._has_bred else (0, {})
        counts = [self._batches_done, self._has_bred, self._extra_steps, self._next_rerun, epochs]
        own = {"counts": np.array(counts, np.int64), "subtrees": packed(self._subtrees)}
        return own | self._selection.save() | islands

    def load(self, state: Arrays) -> None:
        batches_done, has_bred, self._extra_steps, self._next_rerun, epochs = counts_in(state, 5)
        with numpy_settings():
            for _ in range(batches_done):
                require(self._next_batch() is not None)
            self._selection.load(state)
            if has_bred:
                require(self._next_batch() is None and self._grammar.inputs)
                self._has_bred = True
                self._islands.load(state, epochs)
                self._rerun(formulas_in(state, "subtrees", self._grammar))

    def _regress(self) -> list[Formula] | None:
        """Returns the formulas of the next batch of regressions, or else of a rerun if one is due."""
        formulas = self._next_batch()
        if formulas is None and self._has_bred and self._islands.epochs >= self._next_rerun:
            self._next_rerun += self._next_rerun * 2 // 3 + FIRST_RERUN
            if not self._islands.is_noisy:
                members = self._selection.front.members
                formulas = self._rerun(self._selection.simplifier.subtrees(each.formula for each in members))
        if formulas is not None:
            self._selection.front.stage = REGRESSION
            self._run.count(min(BATCH_EVALUATIONS, self._run.allowance))
        return formulas

    def _rerun(self, subtrees: list[Formula]) -> list[Formula] | None:
        if not subtrees or set(subtrees) == set(self._subtrees):
            return None
        self._subtrees = subtrees
        space, formulas = self._schedule.rerun(subtrees)
        self._islands.enrich(space, formulas)
        return formulas

    def _breed(self) -> list[Formula] | None:
        """Returns an epoch's formulas, or None if it was cut short, for then the step must leave no trace."""
        self._selection.front.stage, self._has_bred = BREEDING, True
        shapes = self._islands.breed()
        if shapes is None:
            return None
        return [formula for shape in shapes for formula in self._selection.completed(shape)]

    @cached_property
    def _islands(self) -> IslandModel:
        front, normal = self._selection.front, self._selection.simplifier.normal
        return IslandModel(self._run, self._grammar, front, self._schedule, self._seeds, normal)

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
        front, knee = self._selection.front, self._selection.front.knee
        if knee and knee.loss < ROUNDED and knee.age > OLD_AGE and knee.cost < 3 * PLAIN_COST:
            return self._run.archive.meets_requirements(knee.candidate)
        if not (front.is_exact or self._run.solved):
            return False
        self._extra_steps += 1
        cost = knee.cost if knee else 0
        return self._extra_steps > min((cost - PLAIN_COST) // COST_PER_EXTRA_STEP, MOST_EXTRA_STEPS)
