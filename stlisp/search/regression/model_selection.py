"""The way from a rough formula to the front: it is fitted on the main sample, simplified and verified."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from stlisp.search.progress import Candidate
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.fitting import Fit
from stlisp.search.regression.formula import Formula, nodes, packed
from stlisp.search.regression.operators import FITTED
from stlisp.search.regression.pareto import BREEDING, REGRESSION, FrontMember, ParetoFront, most_constants
from stlisp.search.regression.poles import PoleDetector
from stlisp.search.regression.sample import THOROUGH, scaled
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.simplification import FormulaSimplifier
from stlisp.search.regression.snapping import shortened
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, require
from stlisp.search.strategy import Arrays

MAIN_ROWS = 4096
COST_PER_STEP = 12
LIKELY_SAVING = 3  # in cost, from the normal form
MOST_PRUNINGS = 12
PRUNING_DEVIANCE = 25


class ModelSelection:
    def __init__(self, run: Run, dataset: Dataset) -> None:
        self._run, self._dataset, self._grammar = run, dataset, dataset.grammar
        self.sample = dataset.sample(MAIN_ROWS)
        self.front: ParetoFront[Formula] = ParetoFront(run, self.sample)
        self.simplifier = FormulaSimplifier(dataset, self.sample)

    def offer(self, formulas: Iterable[Formula], limit: float = math.inf) -> None:
        """Refits the formulas, and adds to the front those that belong there and fit below `limit`."""
        hopeful = (self._fitted(formula, limit, self.sample.plain) for formula in formulas)
        for cost, loss, formula in sorted(filter(None, hopeful)):
            if loss < self.front.to_beat(cost - LIKELY_SAVING):
                formula, loss = self.simplifier.normalised(formula, loss)
                if not self._grammar.has_constants:
                    formula, loss = self.simplifier.snapped(formula, loss)
                self._consider(formula, loss)

    def completed(self, shape: Formula) -> list[Formula]:
        """Returns an island's member with its scale, and with its offset too, if it might join the front."""
        if not self._grammar.is_scaled:
            return [shape]
        found = self._fitted(shape, math.inf, self.sample.scaled)
        return list(scaled(found[-1], self.sample.scaled)) if found else []

    def _fitted(self, formula: Formula, limit: float, fit: Fit) -> tuple[int, float, Formula] | None:
        cost = self._grammar.cost(formula)
        cutoff = min(limit, self.front.to_beat(cost - LIKELY_SAVING))
        formula, loss = self.sample.fit(formula, THOROUGH._replace(least_gain=1e-4, cutoff=2 * cutoff), fit)
        return (cost, loss, formula) if loss < cutoff else None

    def _consider(self, formula: Formula, loss: float) -> None:
        cost, constants = self._grammar.cost(formula), sum(node.op == FITTED for node in nodes(formula))
        if loss >= self.front.to_beat(cost) or constants > most_constants(len(self.sample)):
            return
        cheaper = (member.candidate.loss for member in self.front.members if member.cost <= cost)
        has_chance = self._dataset.might_beat(formula, min(cheaper, default=math.inf))
        if has_chance and (member := self._verified(formula, cost, loss)):
            self.front.add(member)

    def _verified(self, formula: Formula, cost: int, loss: float) -> FrontMember[Formula] | None:
        """Verifies the formula with its constants shortened, and makes a member of it as it was written."""
        if not self._grammar.allows(formula):
            return None
        formula = shortened(self.sample, formula, loss)
        candidate = self._candidate(formula)
        return FrontMember(formula, cost, loss, candidate) if candidate else None

    def _candidate(self, formula: Formula) -> Candidate | None:
        candidate = self.front.verified(self._grammar.unparse(formula))
        if candidate and not self._grammar.called and self._pole_detector.has_pole(formula):
            self.front.with_poles.add(candidate)
        return candidate

    @cached_property
    def _pole_detector(self) -> PoleDetector:
        return PoleDetector(self.sample, np.random.default_rng(self._run.random_state()))

    def save(self) -> Arrays:
        members = self.front.members
        standings = [
            (each.cost, each.loss, each.is_polished, each.age, each.candidate.stage == BREEDING)
            for each in members
        ]
        trees = packed([each.formula for each in members])
        return {"front": trees, "standings": np.array(standings, float).reshape(-1, 5)}

    def load(self, state: Arrays) -> None:
        standings = array_in(state, "standings", np.float64, [None, 5])
        require(np.all((standings >= 0) & (standings < 2**31)))
        saved = zip(formulas_in(state, "front", self._grammar), standings.tolist(), strict=True)
        for formula, (cost, loss, is_polished, age, was_bred) in saved:
            self.front.stage = BREEDING if was_bred else REGRESSION
            require(self._grammar.allows(formula))
            if candidate := self._candidate(formula):
                self.front.members.append(
                    FrontMember(formula, int(cost), loss, candidate, bool(is_polished), int(age))
                )

    def polish(self) -> None:
        """Offers the knee without each of its parts until it stays the knee, and then snaps its constants.

        That takes time, so the dearer an inexact knee is, the more steps it must first have lasted.
        """
        if knee := self.front.knee:
            knee.age += 1
            if knee.age <= knee.cost // COST_PER_STEP and knee.loss > self.front.floor:
                return
        for _ in range(MOST_PRUNINGS):
            knee = self.front.knee
            if knee is None or knee.is_polished:
                return
            self._prune(knee)
            if self.front.knee is knee:
                self._snap(knee)

    def _prune(self, knee: FrontMember[Formula]) -> None:
        self._consider(*self.simplifier.normalised(knee.formula, knee.loss, thoroughly=True))
        limit = max(self.front.floor, knee.loss * math.exp(PRUNING_DEVIANCE / self.front.rows))
        for pruned in self.simplifier.prunings(knee.formula):
            if self.front.knee is not knee:
                return
            self.offer([pruned], limit)

    def _snap(self, member: FrontMember[Formula]) -> None:
        """Snaps the member's constants. It keeps its loss, so that the unsnapped formula cannot return."""
        member.is_polished = True
        before, loss = self.sample.fit(member.formula)
        formula, loss = self.simplifier.snapped(before, loss)
        snapped = formula is not before and self._verified(formula, self._grammar.cost(formula), loss)
        if snapped:
            snapped = replace(
                snapped, cost=min(snapped.cost, member.cost), loss=member.loss, is_polished=True
            )
            if not self.front.replace(member, snapped):
                self.front.forget(snapped.candidate)
