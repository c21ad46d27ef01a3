"""The solver's policy on effort, which is counted in ticks.

An inverse's term is weighed by minimum description length: by the bits that it saves in describing the spec,
against its own cost. A tactic cannot be weighed beforehand, so it has an even chance. An effort is what a
bank may grow by; the steps under it spend more, so there is also a limit on what is spent in vain.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.rules import Tactic
from stlisp.search.deduce.specs import Spec
from stlisp.search.deduce.terms import Request, Term
from stlisp.search.enumerate.meter import Meter
from stlisp.search.grammar.costs import USUAL_COST

# The least effort for a new bank, for the inverses, and for a tactic. A quick effort lies short of the last.
BANK_EFFORT, INVERSES_EFFORT, QUICK_EFFORT, TACTICS_EFFORT = 10_000, 20_000, 60_000, 80_000
FIRST_ATTEMPT, GROWTH = 100_000, 4  # in a new bank, and from each attempt to the next

EVEN_SHARE = 1 / 2  # of a tactic, and of all the speculative steps together
LEAST_SHARE = 1 / 4  # that weighing, or the waste of earlier steps, leaves a step
OVERSPENDING = 3  # once a goal's steps have wasted this many times its effort, the later ones get less
OVERRUN = 6  # a hole is given up when it has wasted this many times its effort
SPECULATIVE_ROOM = 16  # in cost; half of it for a quick effort
FEW_ROWS = 0.1  # as a share of all


class Step(NamedTuple):
    share: float
    attempt: Term | Tactic
    is_speculative: bool = False

    def effort(self, goal: Goal[Spec], is_quick: bool = False) -> int:
        """A fit that leaves a speculative step's holes little room leaves them no more than a look-up."""
        room = goal.bound - self.attempt.cost if isinstance(self.attempt, Term) else goal.bound
        if self.is_speculative and room < SPECULATIVE_ROOM // (1 + is_quick):
            return 0
        return min(int(self.share * goal.effort), QUICK_EFFORT if is_quick else goal.effort)


def weighed(goal: Goal[Spec], terms: Iterable[Term]) -> list[Step]:
    """Gives the terms their shares, and lists them by weight. Of two with the same holes, the cheaper stays.

    One that saves a bit on each row is convincing, and the best of those may have all the effort. The others
    are speculative. An operand that was picked from a whole bank may save bits by chance, so only then does
    all of the cost count.
    """
    weights: dict[frozenset[Request], tuple[float, bool, Term]] = {}
    for term in sorted(terms, key=lambda term: term.cost):
        requests = [hole.request for hole in term.holes]
        saved = max(0.0, (goal.spec.bits - sum(each.bits for each in requests)) / len(goal.spec))
        price = term.cost if term.entries else min(term.cost, 2 * USUAL_COST)
        weights.setdefault(frozenset(requests), ((1 + saved) / 2 ** (price / 2), saved >= 1, term))
    ranked = sorted(weights.values(), key=lambda each: -each[0])
    convincing = [(min(max(weight, LEAST_SHARE), 1), term) for weight, saves, term in ranked if saves]
    speculative = [(weight, term) for weight, saves, term in ranked if not saves]
    scale = EVEN_SHARE / (sum(weight for weight, _ in speculative) or 1)
    steps = [Step(weight / (1 + rank), term) for rank, (weight, term) in enumerate(convincing)]
    return steps + [Step(scale * weight, term, is_speculative=True) for weight, term in speculative]


def share_within_tactic(goal: Goal[Spec], attempt: Term | Tactic, rank: int) -> float:
    """Gives a tactic's later attempts less, and so too a term that only sets a few rows aside."""
    match attempt.holes if isinstance(attempt, Term) else ():
        case [(_, Spec() as rest)] if rest.type == goal.spec.type:
            is_slight = len(rest.constrained_rows) > (1 - FEW_ROWS) * len(rest)
            return (LEAST_SHARE if is_slight else 1) / (1 + rank)
    return 1 / (1 + rank)


class Ledger:
    """Keeps count of waste: the ticks that went into steps that found nothing."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._fruitful, self._deadline = meter, 0, math.inf

    @property
    def waste(self) -> int:
        return self._meter.ticks - self._fruitful

    @property
    def is_overrun(self) -> bool:
        return self.waste > self._deadline

    def forgive(self, since: int) -> None:
        self._fruitful += self.waste - since

    def thrift(self, effort: int, since: int) -> float:
        """Returns the share that is left for a goal's next step."""
        return min(max(OVERSPENDING * effort / (self.waste - since + 1), LEAST_SHARE), 1)

    @contextmanager
    def limited(self, effort: int) -> Iterator[None]:
        outer = self._deadline
        self._deadline = min(outer, self.waste + OVERRUN * max(effort, QUICK_EFFORT))
        try:
            yield
        finally:
            self._deadline = outer
