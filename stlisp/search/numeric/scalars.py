"""The search for a formula with a float result.

It plays the openings, a few each step, and then breeds islands. Whatever either finds is offered to the
shortlist. Once a formula is exact, a few more steps look for a smaller one, the more the larger it is. The
openings depend on nothing but the rows and the seed, so a saved search restores them by playing them again.
"""

import sys
from functools import cached_property

import numpy as np

from stlisp.search.numeric.archipelago import Archipelago
from stlisp.search.numeric.formula import Formula
from stlisp.search.numeric.repertoire import Repertoire
from stlisp.search.numeric.saving import counts_in, require
from stlisp.search.numeric.shortlist import BREEDING, OPENING, Shortlist
from stlisp.search.numeric.table import Table
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays

OPENING_EVALUATIONS = 500  # what a step of the openings counts as: it takes as long as so many children
PLAIN_COST, COST_PER_ENCORE, MOST_ENCORES = 12, 3, 10


class ScalarSearch:
    def __init__(self, run: Run, table: Table) -> None:
        self._run, self._vocabulary = run, table.vocabulary
        self._shortlist, self._repertoire = Shortlist(run, table), Repertoire(table)
        self._seeds: list[Formula] = []
        self._played = self._encores = 0
        self._has_opened = False

    def step(self) -> bool:
        run, shortlist = self._run, self._shortlist
        with np.errstate(all="ignore"):
            if (formulas := self._play()) is not None:
                run.stage = OPENING
                run.evaluations += min(OPENING_EVALUATIONS, run.allowance)
            elif self._can_breed:
                run.stage, before = BREEDING, run.generations
                formulas = [
                    each for shape in self._archipelago.breed() for each in shortlist.completed(shape)
                ]
                if run.generations == before:
                    return True  # the epoch was cut short, so this step must leave no trace
            else:
                return False
            shortlist.offer(formulas)
            shortlist.polish()
        shortlist.front.bind_knee()
        run.record()
        return not self._is_over()

    def save(self) -> Arrays:
        epochs, islands = (
            (self._archipelago.epochs, self._archipelago.save())
            if self._has_opened and self._can_breed
            else (0, {})
        )
        counts = [self._played, self._has_opened, self._encores, epochs]
        return {"counts": np.array(counts, np.int64), **self._shortlist.save(), **islands}

    def load(self, state: Arrays) -> None:
        played, has_opened, self._encores, epochs = counts_in(
            state, [sys.maxsize, 1, sys.maxsize, sys.maxsize]
        )
        with np.errstate(all="ignore"):
            for _ in range(played):
                require(self._play() is not None)
            require(not has_opened or self._play() is None)
            self._shortlist.load(state)
            if has_opened and self._can_breed:
                self._archipelago.load(state, epochs)

    @property
    def _can_breed(self) -> bool:
        return bool(self._vocabulary.inputs)

    @cached_property
    def _archipelago(self) -> Archipelago:
        shortlist, grounds = self._shortlist, self._repertoire.grounds
        return Archipelago(
            self._run, self._vocabulary, shortlist.front, grounds, self._seeds, shortlist.finisher.normal
        )

    def _play(self) -> list[Formula] | None:
        formulas = next(self._repertoire.moves, None)
        if formulas is None:
            self._has_opened = True
            return None
        if not self._played:
            formulas += filter(None, map(self._vocabulary.read, self._run.problem.form.start))
        self._played += 1
        self._seeds += formulas
        return formulas

    def _is_over(self) -> bool:
        front = self._shortlist.front
        if not (front.is_exact or self._run.solved):
            return False
        self._encores += 1
        cost = front.leader.cost if front.leader else 0
        return self._encores > min((cost - PLAIN_COST) // COST_PER_ENCORE, MOST_ENCORES)
