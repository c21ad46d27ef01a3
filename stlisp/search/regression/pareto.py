"""The trade-off between error and size, and its knee.

A formula joins the front if it fits the rows enough better than every cheaper one to pay for its extra cost.
The knee is the member whose held-out error is least after a penalty on cost. Where all fits are rough, a few
rows tell them apart poorly, so the error on the others counts a little too; with none held out it counts
alone, under a heavier penalty, and constants pay for their digits too. Errors at the level of floating point
are all equal. A periodic function can imitate the rounding of printed results, so it gets no credit for that.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar
from weakref import WeakSet

import numpy as np

from stlisp.search.archive import is_sound
from stlisp.search.grammar.expressions import measure
from stlisp.search.kernels.arrays import Floats
from stlisp.search.progress import Candidate
from stlisp.search.regression.constants import digit_counts, rough_constants
from stlisp.search.regression.sample import Sample
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat

T = TypeVar("T")

REGRESSION, BREEDING = "sums of terms", "fitted formulas"  # the stages, as reports name them

ENTRY_PENALTY = 1.0  # all in deviance, `rows * log(error)`, for each unit of cost
HELD_OUT_PENALTY, FITTED_WEIGHT = 0.8, 0.25
FITTED_PENALTY = 2.0
CLEAR_LEAD = 1.0
UNSNAPPED_COST = 4  # so that a snapped constant wins over one that another stage fitted
DIGIT_PENALTY, FREE_DIGITS = 2 * math.log(10), 2  # a digit is one choice in ten
PERIODIC = ("sin", "cos", "tan")
FLEXIBLE = (*PERIODIC, "tanh", "atan", "asin", "min", "max")  # these bend to noise
FLEXIBLE_PENALTY = 6.0
POLE_FACTOR = 4.0  # on the error of a formula that diverges beside the rows
MOST_ROWS = 1000  # more than these would let gains of no practical worth pay for any size
LEAST_GAIN = 2e-3  # as a share of the loss; more for a dear formula that fits closely, whose gains come cheap
ROUGH, TYPICAL_FORMULA_COST = 0.05, 18
MOST_DECIMALS = 10


def rounding_error(results: Floats) -> float:
    """Returns the mean squared error that rounding to these results' decimal places could well have made.

    That is the variance of a uniform error, with a margin of about two standard errors.
    """
    for places in range(MOST_DECIMALS + 1):
        if np.array_equal(results.round(places), results):
            return 100.0**-places / 12 * (1 + 2 / math.sqrt(min(len(results), MOST_ROWS)))
    return 0.0


def most_constants(rows: int) -> int:
    """Returns how many constants may be fitted. With more, a formula could pass through any rows at all."""
    return rows // 2 + 1


@dataclass(eq=False)
class FrontMember(Generic[T]):
    formula: T
    cost: int
    loss: float  # as a share of that of the best constant
    candidate: Candidate
    is_polished: bool = False
    age: int = 0  # the steps for which it has been the knee


class ParetoFront(Generic[T]):
    """Keeps the formulas that beat every cheaper one, by their losses on one sample."""

    def __init__(self, run: Run, sample: Sample) -> None:
        self._run, self.rows, self.floor = run, min(len(sample), MOST_ROWS), sample.exact
        self._unit = 1 / np.sum(sample.weights**2)  # the mean squared error at a loss of 1
        rounding = rounding_error(sample.target) / self._unit if run.problem.data else 0.0
        self._rounding = rounding if rounding < ROUGH else 0.0  # results such as 0 and 1 were not rounded
        self.members: list[FrontMember[T]] = []
        self.with_poles: WeakSet[Candidate] = WeakSet()
        self.stage = REGRESSION  # to which new members are credited
        run.archive.mark_simplified(REGRESSION, BREEDING)

    @property
    def is_exact(self) -> bool:
        knee = self.knee
        return (
            knee is not None
            and knee.loss <= self.floor
            and self._run.archive.meets_requirements(knee.candidate)
        )

    def verified(self, body: Datum) -> Candidate | None:
        """Proposes the body, and returns its candidate, or None if it is too deep or fails on any row."""
        text, (size, depth, _) = flat(body), measure(body)
        if depth > (self._run.problem.settings.max_depth or depth):
            return None
        alike = (each for each in self._run.archive.candidates if each.size == size)
        known = next((each for each in alike if flat(each.body) == text), None)
        candidate = known or self._run.propose(body, self.stage)
        if is_sound(candidate):
            return candidate
        self.forget(candidate)
        return None

    def to_beat(self, cost: int) -> float:
        """Returns the loss that a formula of this cost must be below to join."""
        cheaper = (member for member in self.members if member.cost <= cost)
        return min((self._cutoff(member, cost) for member in cheaper), default=math.inf)

    def _cutoff(self, member: FrontMember[T], cost: int) -> float:
        if member.loss <= self.floor:
            return 0.0
        closeness = max(math.log(ROUGH / member.loss), 0.0)
        least = LEAST_GAIN * (1 + closeness * (cost / TYPICAL_FORMULA_COST) ** 2)
        return member.loss * math.exp(-max(least, ENTRY_PENALTY * (cost - member.cost) / self.rows))

    def add(self, new: FrontMember[T]) -> None:
        """Adds a member and drops those that it beats, but for a knee that is better on the held-out rows."""
        knee = self.knee
        for old in list(self.members):
            is_beaten = old.cost >= new.cost and old.loss >= self._cutoff(new, old.cost)
            if is_beaten and not (old is knee and self._standing(old) < self._standing(new) - CLEAR_LEAD):
                self.replace(old, new)
        if new not in self.members:
            self.members.append(new)

    def replace(self, old: FrontMember[T], new: FrontMember[T]) -> bool:
        """Drops `old`, from the archive too, unless it alone meets the requirements. Says whether it did."""
        meets = self._run.archive.meets_requirements
        if meets(old.candidate) and not meets(new.candidate):
            return False
        self.members = [*(each for each in self.members if each not in (old, new)), new]
        if old.candidate is not new.candidate:
            self.forget(old.candidate)
        return True

    def forget(self, candidate: Candidate) -> None:
        self._run.archive.discard(candidate)

    @property
    def knee(self) -> FrontMember[T] | None:
        """Returns the member of least penalised error, whether or not it meets the requirements."""
        return min(self.members, key=self._standing, default=None)

    def _standing(self, member: FrontMember[T]) -> float:
        return self._penalised(member.candidate, member.cost, member.loss)

    def bind_knee(self) -> None:
        """Makes the knee the result. Programs that other stages found compete too, costed by their size."""
        run = self._run

        def order(entry: tuple[Candidate, int]) -> tuple[float, ...]:
            candidate, cost = entry
            standing = self._penalised(candidate, cost, candidate.loss / self._unit)
            return not run.archive.meets_requirements(candidate), candidate.wrong, candidate.miss, standing

        if knee := min(self._contenders(), key=order, default=None):
            run.archive.prefer(knee[0])

    def _contenders(self) -> Iterator[tuple[Candidate, int]]:
        costs = {member.candidate: member.cost for member in self.members}
        for each in filter(is_sound, self._run.archive.candidates):
            unsnapped = UNSNAPPED_COST * rough_constants(each.body) if each not in costs else 0
            yield each, costs.get(each, each.size + each.literals + unsnapped)

    def _penalised(self, candidate: Candidate, cost: int, loss: float) -> float:
        is_periodic, flexible_calls, digits = _freedoms(candidate)
        least = max(self.floor, self._rounding * is_periodic)
        is_inexact = max(loss, least) > self.floor
        doubt = POLE_FACTOR if is_inexact and candidate in self.with_poles else 1.0
        flexibility = FLEXIBLE_PENALTY * flexible_calls * is_inexact
        if candidate.holdout_score is None:
            spare = max(self.rows - candidate.literals - 1, 1)  # Hurvich and Tsai's correction for few rows
            constants = 2 * candidate.literals * (candidate.literals + 1) / spare + DIGIT_PENALTY * digits
            fitted = self.rows * math.log(doubt * max(loss, least))
            return fitted + FITTED_PENALTY * cost + flexibility + constants * is_inexact
        rows, error = min(len(self._run.problem.holdout), MOST_ROWS), candidate.holdout_score / self._unit
        held_out = rows * math.log(doubt * max(error, 100 * self.floor, least))
        fitted = FITTED_WEIGHT * self.rows * math.log(max(loss, ROUGH))
        return held_out + fitted + HELD_OUT_PENALTY * cost + flexibility


@lru_cache(256)
def _freedoms(candidate: Candidate) -> tuple[bool, int, int]:
    """Returns whether the body calls a periodic function, its flexible calls, and its digits to pay for."""
    names = [symbol.name for symbol in symbols(candidate.body) if symbol.name in FLEXIBLE]
    digits = sum(max(count - FREE_DIGITS, 0) for count in digit_counts(candidate.body))
    return any(name in PERIODIC for name in names), len(names), digits
