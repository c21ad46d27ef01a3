"""The formulas worth keeping: the Pareto front of fit against size, and the rivals of the best.

The best is the one that describes the results in the fewest bits. A rival takes few more. Any other is
kept only if its residuals take enough fewer bits than those of every cheaper one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stlisp.search.archive import Archive, is_sound
from stlisp.search.grammar.costs import BITS_PER_COST, PRIOR_BITS_PER_COST
from stlisp.search.grammar.expressions import measure
from stlisp.search.problem import Problem
from stlisp.search.progress import Candidate
from stlisp.search.regression.constants import floats_in, written_bits
from stlisp.search.regression.description import Description
from stlisp.search.regression.formula import Formula
from stlisp.search.regression.noise import Noise, NoiseKind, NoiseModel
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat

REGRESSION, BREEDING = "sums of terms", "fitted formulas"  # the stages, as reports name them

RIVAL_BITS, MOST_RIVALS = 8.0, 6
FAR_BITS = 20.0  # a formula that is dearer than the best, and longer by so much, has only fitted noise
SAME_BITS = 0.02  # residuals that differ by less are those of one function, written in two ways
LEAST_GAIN = 1.5e-3  # in bits a row; more for a dear formula that fits closely, whose gains come cheap
ROUGH, TYPICAL_FORMULA_COST = 0.05, 18
CLOSEST = 1e-22


def most_constants(rows: int) -> int:
    """Returns how many constants may be fitted. With more, a formula could pass through any rows at all."""
    return rows // 2 + 1


@dataclass(eq=False)
class FrontMember:
    described: Description
    cost: int
    loss: float  # the weighted squares that it leaves, as a share of what the best constant leaves
    candidate: Candidate
    is_polished: bool = False
    age: int = 0  # the steps for which it has been the best

    @property
    def formula(self) -> Formula:
        return self.described.formula

    @property
    def noise(self) -> Noise:
        return self.described.noise

    @property
    def bits(self) -> float:
        return self.described.bits


class Ledger(Protocol):
    """Verifies and keeps formulas. For a result of one float, the run itself does."""

    problem: Problem
    archive: Archive

    @property
    def solved(self) -> bool: ...

    def propose(self, body: Datum, stage: str) -> Candidate: ...


class ParetoFront:
    """Keeps formulas by their descriptions of the results that `model` holds."""

    def __init__(self, ledger: Ledger, model: NoiseModel) -> None:
        self._ledger, self._model, self.rows = ledger, model, len(model.target)
        self.members: list[FrontMember] = []  # the best first
        self.stage = REGRESSION  # to which new members are credited
        ledger.archive.mark_simplified(REGRESSION, BREEDING)

    @property
    def best(self) -> FrontMember | None:
        """Returns the member with the shortest description, of those that meet the requirements if any do."""
        return self.members[0] if self.members else None

    @property
    def rivals(self) -> list[FrontMember]:
        """Lists the best member, and then those whose descriptions are little longer."""
        return [each for each in self.members[: 1 + MOST_RIVALS] if each.bits <= self.rival_bits]

    @property
    def rival_bits(self) -> float:
        """Returns the length that a description must be below to rival the best."""
        return self.members[0].bits + RIVAL_BITS if self.members else math.inf

    @property
    def is_exact(self) -> bool:
        best = self.best
        return best is not None and best.noise.kind is NoiseKind.EXACT and self._meets(best)

    def _meets(self, member: FrontMember) -> bool:
        return self._ledger.archive.meets_requirements(member.candidate)

    def verified(self, body: Datum) -> Candidate | None:
        """Proposes the body, and returns its candidate, or None if it is too deep or fails on any row."""
        text, (size, depth, _) = flat(body), measure(body)
        if depth > (self._ledger.problem.settings.max_depth or depth):
            return None
        alike = (each for each in self._ledger.archive.candidates if each.size == size)
        known = next((each for each in alike if flat(each.body) == text), None)
        best, candidate = self._ledger.archive.best, known or self._ledger.propose(body, self.stage)
        if self.members and self._ledger.problem.data:  # the archive would go by error alone
            self._ledger.archive.restore(best)
        if is_sound(candidate):
            return candidate
        self._ledger.archive.discard(candidate)
        return None

    def to_beat(self, cost: int) -> float:
        """Returns the bits that residuals must be below at this cost, unless the formula is a rival."""
        cutoffs = (self._cutoff(each, cost) for each in self.members if each.cost <= cost)
        return min([*cutoffs, self._longest(cost) - PRIOR_BITS_PER_COST * cost])

    def _longest(self, cost: int) -> float:
        """Returns the length past which a description is of no use, unless requirements are still to meet."""
        best = self.best
        return best.bits + FAR_BITS if best and cost > best.cost and self._meets(best) else math.inf

    def _cutoff(self, member: FrontMember, cost: int) -> float:
        closeness = math.log(ROUGH / min(max(member.loss, CLOSEST), ROUGH))
        least = self.rows * LEAST_GAIN * (1 + closeness * (cost / TYPICAL_FORMULA_COST) ** 2)
        return member.noise.bits - max(least, BITS_PER_COST * (cost - member.cost))

    def admits(self, described: Description, cost: int) -> bool:
        """Says whether a formula belongs here, and is not a member in other words."""
        if described.bits > self._longest(cost) or any(
            _is_restated(described, cost, each) for each in self.members
        ):
            return False
        last = self.members[MOST_RIVALS].bits if len(self.members) > MOST_RIVALS else math.inf
        return described.bits < min(self.rival_bits, last) or described.noise.bits < self.to_beat(cost)

    def add(self, new: FrontMember, replaced: FrontMember | None = None) -> None:
        """Adds a member, and drops those that no longer belong, from the archive too."""
        before = [*self.members, new]
        others = (each for each in self.members if each.candidate is not new.candidate)
        kept = [each for each in others if not self._supersedes(new, each, each is replaced)]
        self.members = sorted([*kept, new], key=lambda each: (not self._meets(each), each.bits, each.cost))
        rivals = self.rivals
        self.members = [each for each in self.members if each in rivals or not self._is_dominated(each)]
        for gone in {each.candidate for each in before} - {each.candidate for each in self.members}:
            self._ledger.archive.discard(gone)
        if self._ledger.problem.data:  # at once, since the clock may cut the step short
            self.bind_best()

    def _supersedes(self, new: FrontMember, old: FrontMember, is_replaced: bool) -> bool:
        is_same = is_replaced or _is_restated(old.described, old.cost, new)
        return is_same and (self._meets(new) or not self._meets(old))

    def _is_dominated(self, member: FrontMember) -> bool:
        cheaper = (each for each in self.members if (each.cost, each.bits) < (member.cost, member.bits))
        return member.bits > self._longest(member.cost) or any(
            member.noise.bits >= self._cutoff(each, member.cost) for each in cheaper
        )

    def bind_best(self) -> None:
        """Makes the shortest description the result. Programs that other stages found compete too."""
        archive = self._ledger.archive

        def order(entry: tuple[Candidate, float]) -> tuple[float, ...]:
            candidate, bits = entry
            return not archive.meets_requirements(candidate), candidate.wrong, candidate.miss, bits

        if best := min(self._contenders(), key=order, default=None):
            archive.prefer(best[0])

    def _contenders(self) -> Iterator[tuple[Candidate, float]]:
        """Yields the members, and other programs as if their errors were of one size in every row."""
        own = {member.candidate: member.bits for member in self.members}
        yield from own.items()
        for each in filter(is_sound, self._ledger.archive.candidates):
            if each not in own:
                noise = self._model.infer(self._model.target + np.sqrt(each.loss))
                constants = sum(map(written_bits, floats_in(each.body)))
                yield each, BITS_PER_COST * each.size + constants + noise.bits


def _is_restated(described: Description, cost: int, member: FrontMember) -> bool:
    """Says whether the member has the same residuals, and is described at least as briefly."""
    is_same = abs(described.noise.bits - member.noise.bits) < SAME_BITS
    return is_same and (member.bits - 1e-3, member.cost) <= (described.bits, cost)
