"""The search for a formula with a float result.

It plays the openings, a few each step, and then breeds islands. Now and then a review plays some openings
again, on the parts that recur on the front. Whatever is found is offered to the shortlist. Once a formula is
exact, a few more steps look for a smaller one, the more the larger it is. The openings depend on nothing but
the rows and the seed, so a saved search restores them by playing them again.
"""

from functools import cached_property

import numpy as np

from stlisp.search.regression.archipelago import Archipelago
from stlisp.search.regression.calm import calmly
from stlisp.search.regression.formula import Formula, packed
from stlisp.search.regression.pareto import BREEDING, OPENING
from stlisp.search.regression.repertoire import Repertoire
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.shortlist import Shortlist
from stlisp.search.regression.table import Table
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays

FIRST_REVIEW = 2  # in epochs
OPENING_EVALUATIONS = 1000  # what a step of the openings counts as: it takes as long as so many children
ROUNDED, LONG_REIGN = 1e-9, 40  # a knee this close for so many steps misses only the rounding of the rows
PLAIN_COST, COST_PER_ENCORE, MOST_ENCORES = 12, 3, 10


class ScalarSearch:
    def __init__(self, run: Run, table: Table) -> None:
        self._run, self._vocabulary = run, table.vocabulary
        self._shortlist, self._repertoire = Shortlist(run, table), Repertoire(table)
        self._seeds: list[Formula] = []
        self._played = self._encores = 0
        self._has_bred, self._next_review = False, FIRST_REVIEW
        self._compounds: list[Formula] = []

    @property
    def stage(self) -> str:
        return self._shortlist.front.stage

    def step(self) -> bool:
        run, shortlist = self._run, self._shortlist
        with calmly():
            formulas = self._open()
            if formulas is None and self._vocabulary.inputs:
                formulas = self._breed()
            if formulas is None:
                return bool(self._vocabulary.inputs)
            shortlist.offer(formulas)
            shortlist.polish()
        shortlist.front.bind_knee()
        run.record()
        return not self._is_over()

    def save(self) -> Arrays:
        epochs, islands = (self._archipelago.epochs, self._archipelago.save()) if self._has_bred else (0, {})
        counts = [self._played, self._has_bred, self._encores, self._next_review, epochs]
        own = {"counts": np.array(counts, np.int64), "compounds": packed(self._compounds).view(np.int64)}
        return own | self._shortlist.save() | islands

    def load(self, state: Arrays) -> None:
        played, has_bred, self._encores, self._next_review, epochs = counts_in(state, 5)
        with calmly():
            for _ in range(played):
                require(self._play() is not None)
            self._shortlist.load(state)
            if has_bred:
                require(self._play() is None and self._vocabulary.inputs)
                self._has_bred = True
                self._archipelago.load(state, epochs)
                self._review(formulas_in(state, "compounds", self._vocabulary))

    def _open(self) -> list[Formula] | None:
        """The next opening, or else a review if one is due."""
        formulas = self._play()
        if formulas is None and self._has_bred and self._archipelago.epochs >= self._next_review:
            self._next_review += self._next_review * 2 // 3 + FIRST_REVIEW
            if not self._archipelago.is_noisy:
                members = self._shortlist.front.members
                formulas = self._review(self._shortlist.finisher.compounds(each.formula for each in members))
        if formulas is not None:
            self._shortlist.front.stage = OPENING
            self._run.count(min(OPENING_EVALUATIONS, self._run.allowance))
        return formulas

    def _review(self, compounds: list[Formula]) -> list[Formula] | None:
        if not compounds or set(compounds) == set(self._compounds):
            return None
        self._compounds = compounds
        ground, formulas = self._repertoire.review(compounds)
        self._archipelago.enrich(ground, formulas)
        return formulas

    def _breed(self) -> list[Formula] | None:
        """None if the epoch was cut short, for then the step must leave no trace."""
        self._shortlist.front.stage, self._has_bred = BREEDING, True
        shapes = self._archipelago.breed()
        if shapes is None:
            return None
        return [formula for shape in shapes for formula in self._shortlist.completed(shape)]

    @cached_property
    def _archipelago(self) -> Archipelago:
        front, normal = self._shortlist.front, self._shortlist.finisher.normal
        return Archipelago(self._run, self._vocabulary, front, self._repertoire, self._seeds, normal)

    def _play(self) -> list[Formula] | None:
        formulas = next(self._repertoire.moves, None)
        if formulas is None:
            return None
        if not self._played:
            formulas += filter(None, map(self._vocabulary.read, self._run.problem.form.start))
        self._played += 1
        self._seeds += formulas
        return formulas

    def _is_over(self) -> bool:
        front, leader = self._shortlist.front, self._shortlist.front.leader
        if leader and leader.loss < ROUNDED and leader.reign > LONG_REIGN and leader.cost < 3 * PLAIN_COST:
            return self._run.archive.meets_requirements(leader.candidate)
        if not (front.is_exact or self._run.solved):
            return False
        self._encores += 1
        cost = leader.cost if leader else 0
        return self._encores > min((cost - PLAIN_COST) // COST_PER_ENCORE, MOST_ENCORES)
