"""The way from a rough formula to the front: it is fitted with its noise, simplified and verified."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.description import SETTLED_BITS, Description, are_alike
from stlisp.search.regression.fitting import StoppingRule
from stlisp.search.regression.formula import Formula, nodes, packed
from stlisp.search.regression.noise import Noise, NoiseKind, divergence
from stlisp.search.regression.operators import FITTED
from stlisp.search.regression.pareto import (
    BREEDING,
    REGRESSION,
    FrontMember,
    Ledger,
    ParetoFront,
    most_constants,
)
from stlisp.search.regression.poles import PoleDetector
from stlisp.search.regression.sample import ROUNDING, THOROUGH, UNFITTED, balanced, scaled
from stlisp.search.regression.saving import formulas_in
from stlisp.search.regression.simplification import FormulaSimplifier
from stlisp.search.regression.snapping import shortened
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, require
from stlisp.search.strategy import Arrays

MAIN_ROWS = 4096
COST_PER_STEP = 12
LIKELY_COST, LIKELY_BITS = 3, 8.0  # what the normal form and snapping may save
LIKELY_GAIN = 0.5  # at most, in bits a row, from fitting under better weights
MOST_POLISHINGS = 12
BRISK = THOROUGH._replace(least_gain=1e-4)
POLE_BITS = 4.0
MANY_OUTLIERS, FAR_MISS = 0.05, 4.5  # a share of the rows; deviations that Gaussian noise does not reach
ROUGH_LOSS = 0.5  # from here on, overshooting the results counts in full, as if it were a residual


class ModelSelection:
    def __init__(self, run: Run, dataset: Dataset, ledger: Ledger) -> None:
        self._run, self._dataset, self._grammar = run, dataset, dataset.grammar
        self.describer = dataset.describer(MAIN_ROWS)
        self.sample = self.describer.sample
        self.front = ParetoFront(ledger, self.describer.model)
        self.simplifier = FormulaSimplifier(dataset, self.describer)

    def offer(self, formulas: Iterable[Formula], must_rival: bool = False) -> None:
        """Refits the formulas, and adds to the front those that belong there."""
        hopeful = [self._fitted(formula, must_rival) for formula in dict.fromkeys(formulas)]
        for described in sorted(hopeful, key=lambda each: each.bits):
            if self._is_hopeful(described, must_rival):
                described = self.simplifier.normalised(described)
                self._consider(
                    described if self._grammar.has_constants else self.simplifier.snapped(described)
                )

    def completed(self, shape: Formula, weights: Floats) -> list[Formula]:
        """Returns an island's member with its scale under these weights, and with its offset too."""
        if not self._grammar.is_scaled:
            return [shape]
        fit = self.sample.under(weights, is_scaled=True)
        return list(scaled(self.sample.fit(shape, BRISK, fit)[0], fit))

    def _fitted(self, formula: Formula, must_rival: bool) -> Description:
        """Fits under the noise that the formula shows as it comes, or the search's if that does better."""
        front, describer = self.front, self.describer
        limit = front.rival_bits + 2 * LIKELY_BITS - describer.structure_bits(formula)
        limit = limit if must_rival else max(limit, front.to_beat(self._grammar.cost(formula) - LIKELY_COST))
        refitted, _ = self.sample.fit(formula, BRISK)
        tried = [(each, describer.noise(each)) for each in dict.fromkeys((refitted, formula))]
        formula, noise = min(tried, key=lambda each: each[1].bits)
        gain = front.rows * min(self.misweighing(formula, noise) if formula is refitted else 1, LIKELY_GAIN)
        if not noise.bits < limit + gain:
            return Description(formula, noise, math.inf)
        is_settled = gain < SETTLED_BITS and are_alike(noise.weights, self.sample.weights)
        return (
            describer.describe(formula, noise)
            if is_settled
            else describer.fit(formula, noise.weights, BRISK, limit)
        )

    def misweighing(self, formula: Formula, noise: Noise) -> float:
        """Returns the bits a row that the search's weights lose, if this formula and its noise are right."""
        return abs(
            divergence(self.sample.weights, noise.weights, self.sample.target - self.sample.values(formula))
        )

    def is_approximation(self, member: FrontMember) -> bool:
        """Says whether a formula's outliers are only its worst misses: many, and not apart from the rest."""
        misses = np.abs(self.sample.target - self.sample.values(member.formula)) * member.noise.weights
        return len(member.noise.outliers) > MANY_OUTLIERS * len(misses) and bool(misses.max() > FAR_MISS)

    def _is_hopeful(self, described: Description, must_rival: bool) -> bool:
        if described.bits < self.front.rival_bits + LIKELY_BITS:
            return True
        cost = self._grammar.cost(described.formula) - LIKELY_COST
        return (
            described.bits < math.inf and not must_rival and described.noise.bits < self.front.to_beat(cost)
        )

    def _consider(self, described: Description) -> None:
        formula, front = described.formula, self.front
        cost, constants = self._grammar.cost(formula), sum(node.op == FITTED for node in nodes(formula))
        if constants > most_constants(front.rows) or described.bits == math.inf:
            return
        if described.noise.kind in (NoiseKind.EXACT, NoiseKind.ROUNDING):  # then digits may cost least
            described = shortened(self.describer, described)
        if not (front.admits(described, cost) and front.admits(self._with_poles(described), cost)):
            return
        cheaper = (member.candidate.loss for member in front.members if member.cost <= cost)
        is_rival = described.bits < front.rival_bits
        has_chance = is_rival or self._dataset.might_beat(formula, min(cheaper, default=math.inf))
        if has_chance and (member := self._member(described)):
            front.add(member)

    def _member(self, described: Description) -> FrontMember | None:
        """Verifies the formula with its constants shortened. It keeps its bits, so that it cannot return."""
        if not self._grammar.allows(described.formula):
            return None
        short = shortened(self.describer, described).formula
        sound, _ = self._grammar.dimensions.sound(short)
        candidate = self.front.verified(
            self._grammar.unparse(sound if self._grammar.allows(sound) else short)
        )
        cost, loss = self._grammar.cost(described.formula), self._loss(described)
        return FrontMember(self._with_poles(described), cost, loss, candidate) if candidate else None

    def _loss(self, described: Description, stopping: StoppingRule = UNFITTED) -> float:
        weights = balanced(described.noise.weights, self.sample.target)
        return self.sample.fit(described.formula, stopping, self.sample.under(weights))[1]

    def may_be_series(self, member: FrontMember) -> bool:
        """Says whether a formula counts as exact, but misses the data by more than floats would."""
        is_exact = member.noise.kind is NoiseKind.EXACT and bool(self._run.problem.data)
        return is_exact and self._loss(member.described, THOROUGH) > ROUNDING

    def _with_poles(self, described: Description) -> Description:
        """Adds the bits of diverging beside the rows, which only a close fit can vouch for."""
        if self._grammar.called:
            return described
        has_pole, overshoot = self._pole_detector.divergence(described.formula)
        loss, rows = min(self._loss(described), 1.0), self.front.rows
        bits = has_pole * (POLE_BITS + rows) * loss**0.5
        bits += min(loss / ROUGH_LOSS, 1) * rows / 2 * math.log2(1 + overshoot / loss) if loss else 0
        return described._replace(bits=described.bits + bits)

    @cached_property
    def _pole_detector(self) -> PoleDetector:
        return PoleDetector(self.sample, np.random.default_rng(self._run.random_state()))

    def save(self) -> Arrays:
        members = self.front.members
        standings = [(each.is_polished, each.age, each.candidate.stage == BREEDING) for each in members]
        trees = packed([each.formula for each in members])
        return {"front": trees, "standings": np.array(standings, np.int64).reshape(-1, 3)}

    def load(self, state: Arrays) -> None:
        standings = array_in(state, "standings", np.int64, [None, 3])
        saved = zip(formulas_in(state, "front", self._grammar), standings.tolist(), strict=True)
        for formula, (is_polished, age, was_bred) in saved:
            self.front.stage = BREEDING if was_bred else REGRESSION
            require(self._grammar.allows(formula))
            if member := self._member(self.describer.describe(formula)):
                member.is_polished, member.age = bool(is_polished), age
                self.front.members.append(member)

    def polish(self) -> None:
        """Offers the best formula without each of its parts until it stays the best, and then snaps it.

        That takes time, so the dearer an inexact one is, the more steps it must first have lasted. Once it is
        done, a step does the same for one rival.
        """
        if not (best := self.front.best):
            return
        best.age += 1
        if best.age <= best.cost // COST_PER_STEP and best.noise.kind is not NoiseKind.EXACT:
            return
        for _ in range(MOST_POLISHINGS):
            member = next((each for each in self.front.rivals if not each.is_polished), None)
            if member:
                self._polish(member)
            if self.front.members[0].is_polished:
                return

    def _polish(self, member: FrontMember) -> None:
        best = self.front.best
        self._consider(self.simplifier.normalised(self.describer.describe(member.formula), thoroughly=True))
        moved = {self.simplifier.with_best_thresholds(member.formula)} - {member.formula}
        shorter = self.simplifier.expansions(member.formula), self.simplifier.prunings(member.formula)
        for pruned in chain(moved, *shorter):
            if self.front.best is not best:
                return
            self.offer([pruned], must_rival=True)
        if member in self.front.members:
            self._snap(member)

    def _snap(self, member: FrontMember) -> None:
        member.is_polished = True
        before = self.describer.fit(member.formula, member.noise.weights)
        after = self.simplifier.snapped(before)
        if after is not before and (snapped := self._member(after)):
            snapped.is_polished = True
            self.front.add(snapped, member)
