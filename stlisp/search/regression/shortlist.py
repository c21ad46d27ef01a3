"""The way from a rough formula to the front: fitted on the main sample, tidied, judged and polished."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from stlisp.search.progress import Candidate
from stlisp.search.regression.finishing import Finisher
from stlisp.search.regression.fitting import Fit
from stlisp.search.regression.formula import Formula, nodes, packed
from stlisp.search.regression.operators import FITTED
from stlisp.search.regression.pareto import BREEDING, OPENING, Front, Member, most_constants
from stlisp.search.regression.poles import Surroundings
from stlisp.search.regression.sample import THOROUGH, scaled
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.snapping import shortened
from stlisp.search.regression.table import Table
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, require
from stlisp.search.strategy import Arrays

MAIN_ROWS = 4096
COST_PER_STEP = 12
LIKELY_SAVING = 3  # in cost, from the normal form
MOST_PRUNINGS = 12
PRUNING_DEVIANCE = 25


class Shortlist:
    def __init__(self, run: Run, table: Table) -> None:
        self._run, self._table, self._vocabulary = run, table, table.vocabulary
        self.sample = table.sample(MAIN_ROWS)
        self.front: Front[Formula] = Front(run, self.sample)
        self.finisher = Finisher(table, self.sample)

    def offer(self, formulas: Iterable[Formula], limit: float = math.inf) -> None:
        """Whole formulas, with constants near their best values. Only a loss below `limit` is of interest."""
        hopeful = (self._fitted(formula, limit, self.sample.plain) for formula in formulas)
        for cost, loss, formula in sorted(filter(None, hopeful)):
            if loss < self.front.to_beat(cost - LIKELY_SAVING):
                formula, loss = self.finisher.tidied(formula, loss)
                if not self._vocabulary.has_constants:
                    formula, loss = self.finisher.snapped(formula, loss)
                self._consider(formula, loss)

    def completed(self, shape: Formula) -> list[Formula]:
        """A member of an island with its scale, and with its offset too, if it has a chance."""
        if not self._vocabulary.is_scaled:
            return [shape]
        found = self._fitted(shape, math.inf, self.sample.scaled)
        return list(scaled(found[-1], self.sample.scaled)) if found else []

    def _fitted(self, formula: Formula, limit: float, fit: Fit) -> tuple[int, float, Formula] | None:
        cost = self._vocabulary.cost(formula)
        bar = min(limit, self.front.to_beat(cost - LIKELY_SAVING))
        formula, loss = self.sample.fit(formula, THOROUGH._replace(least_gain=1e-4, bar=2 * bar), fit)
        return (cost, loss, formula) if loss < bar else None

    def _consider(self, formula: Formula, loss: float) -> None:
        cost, constants = self._vocabulary.cost(formula), sum(node.op == FITTED for node in nodes(formula))
        if loss >= self.front.to_beat(cost) or constants > most_constants(len(self.sample)):
            return
        cheaper = (member.candidate.loss for member in self.front.members if member.cost <= cost)
        has_chance = self._table.might_beat(formula, min(cheaper, default=math.inf))
        if has_chance and (member := self._judged(formula, cost, loss)):
            self.front.add(member)

    def _judged(self, formula: Formula, cost: int, loss: float) -> Member[Formula] | None:
        """A member keeps the formula as it was written, with its constants shortened."""
        if not self._vocabulary.allows(formula):
            return None
        formula = shortened(self.sample, formula, loss)
        candidate = self._candidate(formula)
        return Member(formula, cost, loss, candidate) if candidate else None

    def _candidate(self, formula: Formula) -> Candidate | None:
        candidate = self.front.judged(self._vocabulary.spell(formula))
        if candidate and not self._vocabulary.called and self._surroundings.is_wild(formula):
            self.front.wild.add(candidate)
        return candidate

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(self.sample, np.random.default_rng(self._run.random_state()))

    def save(self) -> Arrays:
        members = self.front.members
        standings = [
            (each.cost, each.loss, each.is_polished, each.reign, each.candidate.stage == BREEDING)
            for each in members
        ]
        trees = packed([each.formula for each in members]).view(np.int64)
        return {"front": trees, "standings": np.array(standings, float).reshape(-1, 5)}

    def load(self, state: Arrays) -> None:
        standings = array_in(state, "standings", np.float64, [None, 5])
        require(np.all((standings >= 0) & (standings < 2**31)))
        saved = zip(formulas_in(state, "front", self._vocabulary), standings.tolist(), strict=True)
        for formula, (cost, loss, is_polished, reign, was_bred) in saved:
            self.front.stage = BREEDING if was_bred else OPENING
            require(self._vocabulary.allows(formula))
            if candidate := self._candidate(formula):
                self.front.members.append(
                    Member(formula, int(cost), loss, candidate, bool(is_polished), int(reign))
                )

    def polish(self) -> None:
        """Offers the knee without each of its parts until it stays the knee, and then snaps its constants.

        That takes time, so the dearer an inexact knee is, the more steps it must first have lasted.
        """
        if leader := self.front.leader:
            leader.reign += 1
            if leader.reign <= leader.cost // COST_PER_STEP and leader.loss > self.front.floor:
                return
        for _ in range(MOST_PRUNINGS):
            leader = self.front.leader
            if leader is None or leader.is_polished:
                return
            self._prune(leader)
            if self.front.leader is leader:
                self._snap(leader)

    def _prune(self, leader: Member[Formula]) -> None:
        self._consider(*self.finisher.tidied(leader.formula, leader.loss, thoroughly=True))
        limit = max(self.front.floor, leader.loss * math.exp(PRUNING_DEVIANCE / self.front.rows))
        for pruned in self.finisher.prunings(leader.formula):
            if self.front.leader is not leader:
                return
            self.offer([pruned], limit)

    def _snap(self, member: Member[Formula]) -> None:
        """The member keeps its loss, so that the formula that it came from cannot take its place again."""
        member.is_polished = True
        before, loss = self.sample.fit(member.formula)
        formula, loss = self.finisher.snapped(before, loss)
        snapped = formula is not before and self._judged(formula, self._vocabulary.cost(formula), loss)
        if snapped:
            snapped = replace(
                snapped, cost=min(snapped.cost, member.cost), loss=member.loss, is_polished=True
            )
            if not self.front.replace(member, snapped):
                self.front.forget(snapped.candidate)
