"""The trade-off between error and size, and its knee.

A formula joins the front if it fits the rows enough better than every cheaper one to pay for its extra cost.
The knee is the member whose held-out error is least after a tax on cost. Where all fits are rough, a few
rows tell them apart poorly, so the error on the others counts a little too; with none held out it counts
alone, under a heavier tax. Errors at the level of rounding are all equal.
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
from stlisp.search.progress import Candidate
from stlisp.search.regression.constants import rough_constants
from stlisp.search.regression.sample import Sample
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat

T = TypeVar("T")

OPENING, BREEDING = "sums of terms", "fitted formulas"  # the stages, as reports name them

ENTRY_TAX = 1.0  # all in deviance, `rows * log(error)`, for each unit of cost
HELD_OUT_TAX, FITTED_WEIGHT = 0.8, 0.25
FITTED_TAX = 2.0
CLEAR_LEAD = 1.0
UNSNAPPED_COST = 4  # so that a snapped constant wins over one that another stage fitted
PLIANT, PLIANT_TAX = ("sin", "cos", "tan", "tanh", "atan", "asin", "min", "max"), 6.0  # these bend to noise
WILD_FACTOR = 4.0  # on the error of a formula that runs wild beside the rows
MOST_ROWS = 1000  # more than these would let gains of no practical worth pay for any size
LEAST_GAIN = 2e-3  # as a share of the loss; more for a dear formula that fits closely, whose gains come cheap
ROUGH, TYPICAL_FORMULA_COST = 0.05, 18


def most_constants(rows: int) -> int:
    """That may be fitted. With more, a formula could pass through any rows at all."""
    return rows // 2 + 1


@dataclass(eq=False)
class Member(Generic[T]):
    formula: T
    cost: int
    loss: float  # as a share of that of the best constant
    candidate: Candidate
    is_polished: bool = False
    reign: int = 0  # the steps for which it has been the knee


class Front(Generic[T]):
    """Of losses on one sample."""

    def __init__(self, run: Run, sample: Sample) -> None:
        self._run, self.rows, self.floor = run, min(len(sample), MOST_ROWS), sample.exact
        self._unit = 1 / np.sum(sample.weights**2)  # the mean squared error at a loss of 1
        self.members: list[Member[T]] = []
        self.wild: WeakSet[Candidate] = WeakSet()
        self.stage = OPENING  # to which new members are credited
        run.archive.mark_simplified(OPENING, BREEDING)

    @property
    def is_exact(self) -> bool:
        leader = self.leader
        return (
            leader is not None
            and leader.loss <= self.floor
            and self._run.archive.meets_requirements(leader.candidate)
        )

    def judged(self, body: Datum) -> Candidate | None:
        """None if it is too deep, or fails on any row of the data."""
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
        """The loss that a formula of this cost must be below."""
        return min(
            (self._bar(member, cost) for member in self.members if member.cost <= cost), default=math.inf
        )

    def _bar(self, member: Member[T], cost: int) -> float:
        if member.loss <= self.floor:
            return 0.0
        least = LEAST_GAIN * (
            1 + max(math.log(ROUGH / member.loss), 0.0) * (cost / TYPICAL_FORMULA_COST) ** 2
        )
        return member.loss * math.exp(-max(least, ENTRY_TAX * (cost - member.cost) / self.rows))

    def add(self, new: Member[T]) -> None:
        """Those that it beats go, but for a knee that does better on the rows held out."""
        leader = self.leader
        for old in list(self.members):
            is_beaten = old.cost >= new.cost and old.loss >= self._bar(new, old.cost)
            if is_beaten and not (old is leader and self._standing(old) < self._standing(new) - CLEAR_LEAD):
                self.replace(old, new)
        if new not in self.members:
            self.members.append(new)

    def replace(self, old: Member[T], new: Member[T]) -> bool:
        """The old one leaves the search's candidates too. It stays if it alone meets the requirements."""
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
    def leader(self) -> Member[T] | None:
        """The knee, whether or not it meets the requirements."""
        return min(self.members, key=self._standing, default=None)

    def _standing(self, member: Member[T]) -> float:
        return self._taxed(member.candidate, member.cost, member.loss)

    def bind_knee(self) -> None:
        """Programs that other stages found compete too, at a cost of their size."""
        run = self._run

        def order(rival: tuple[Candidate, int]) -> tuple[float, ...]:
            candidate, cost = rival
            standing = self._taxed(candidate, cost, candidate.loss / self._unit)
            return not run.archive.meets_requirements(candidate), candidate.wrong, candidate.miss, standing

        if knee := min(self._rivals(), key=order, default=None):
            run.archive.prefer(knee[0])

    def _rivals(self) -> Iterator[tuple[Candidate, int]]:
        costs = {member.candidate: member.cost for member in self.members}
        for each in filter(is_sound, self._run.archive.candidates):
            yield (
                each,
                costs.get(each) or each.size + each.literals + UNSNAPPED_COST * rough_constants(each.body),
            )

    def _taxed(self, candidate: Candidate, cost: int, loss: float) -> float:
        doubt = WILD_FACTOR if loss > self.floor and candidate in self.wild else 1.0
        if candidate.holdout_score is None:
            fitted = self.rows * math.log(doubt * max(loss, self.floor))
            spare = max(self.rows - candidate.literals - 1, 1)  # Hurvich and Tsai's correction for few rows
            crowding = 2 * candidate.literals * (candidate.literals + 1) / spare
            return fitted + FITTED_TAX * cost + (crowding if loss > self.floor else 0.0)
        rows, error = min(len(self._run.problem.holdout), MOST_ROWS), candidate.holdout_score / self._unit
        held_out = rows * math.log(doubt * max(error, 100 * self.floor))
        pliancy = PLIANT_TAX * _pliant_calls(candidate) if loss > self.floor else 0.0
        return (
            held_out + FITTED_WEIGHT * self.rows * math.log(max(loss, ROUGH)) + HELD_OUT_TAX * cost + pliancy
        )


@lru_cache(256)
def _pliant_calls(candidate: Candidate) -> int:
    return sum(symbol.name in PLIANT for symbol in symbols(candidate.body))
