"""Keeps what a search has found: its candidates, the best of them, their Pareto front and their history.

Strategies add to it through `Run.propose`, and learn from it what the others have achieved.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stlisp.search.progress import Appraisal, Candidate, Point

HISTORY_POINTS = 2000


def is_sound(candidate: Candidate) -> bool:
    """Says whether the candidate's objective is finite, on the rows held out too."""
    return math.isfinite(candidate.loss) and math.isfinite(candidate.holdout_score or 0.0)


def rank(candidate: Candidate) -> tuple[float, ...]:
    """Orders candidates, best first: by the examples, the held-out rows, the objective, size and literals."""
    holdout = (candidate.holdout_score or 0.0) if is_sound(candidate) else math.inf
    return candidate.wrong, candidate.miss, holdout, candidate.loss, candidate.size, candidate.literals


def _fit(candidate: Candidate) -> tuple[float, float]:
    return candidate.wrong, candidate.loss


def dominance(points: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Says for each pair of rows whether the first is nowhere larger than the second, and not equal to it."""
    nowhere_larger = np.ones((len(points), len(points)), np.bool_)
    for values in points.T:
        nowhere_larger &= values[:, None] <= values
    return nowhere_larger & ~nowhere_larger.T


def pareto_front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Returns the smallest program at each point that none dominates, in the order of their objectives."""
    sound = sorted(filter(is_sound, candidates), key=lambda each: each.size, reverse=True)
    fewest = min((each.wrong for each in sound), default=0)
    by_point = {each.objectives: each for each in sound if each.wrong == fewest}
    points = sorted(by_point)
    beats = dominance(np.array(points))
    return [by_point[point] for index, point in enumerate(points) if not beats[:, index].any()]


def knee(front: Sequence[Candidate]) -> Candidate | None:
    """Returns the member whose objectives have the least sum, each scaled to its range on the front."""
    if not front:
        return None
    points = np.array([each.objectives for each in front]) / 2  # whose differences cannot overflow
    ranges = np.ptp(points, axis=0)
    return front[int(((points - points.min(axis=0)) / np.where(ranges, ranges, 1)).sum(axis=1).argmin())]


class Ranker(Protocol):
    def surprisal(self, fit: Candidate) -> float: ...

    def agree(self, first: Candidate, second: Candidate) -> bool:
        """Says whether two fits behave alike on new inputs."""


class Archive:
    """Keeps the verified candidates. `goal_loss` is the `:goal` as a loss, if there is one.

    With a `ranker`, that chooses among the candidates that meet the requirements.
    """

    def __init__(self, goal_loss: float | None, ranker: Ranker | None = None) -> None:
        self._goal_loss, self._ranker = goal_loss, ranker
        self._candidates: list[Candidate] = []
        self._best: Candidate | None = None
        self._history: list[Point] = []
        self._simplified_stages: set[str] = set()
        self._remarks: dict[str, str] = {}
        self.tested: dict[str, Candidate] = {}  # by source, with a noisy score's mean on fresh draws
        self.appraise: Callable[[Candidate], list[Appraisal]] = lambda _: []  # set by a stage that can
        self.is_chance: Callable[[Candidate], bool] = lambda _: False  # likewise: whether it only fits noise

    @property
    def candidates(self) -> Sequence[Candidate]:
        """Returns the candidates, oldest first."""
        return self._candidates

    @property
    def fits(self) -> list[Candidate]:
        return list(filter(self.meets_requirements, self._candidates))

    @property
    def best(self) -> Candidate | None:
        return self._best

    @property
    def has_sound_best(self) -> bool:
        return self._best is not None and is_sound(self._best)

    @property
    def has_acceptable_best(self) -> bool:
        return self._best is not None and self.meets_requirements(self._best)

    @property
    def history(self) -> Sequence[Point]:
        return self._history

    def meets_requirements(self, candidate: Candidate) -> bool:
        """Says whether the candidate may be bound: it holds on the examples, and reaches any goal."""
        goal = self._goal_loss
        return not candidate.wrong and is_sound(candidate) and (goal is None or candidate.loss <= goal)

    def add(self, candidate: Candidate) -> bool:
        """Keeps the candidate, and says whether it is the new best."""
        order = self._order(candidate)
        self._candidates.append(candidate)
        if self._best is None or (order < self._order(self._best) and not self.is_chance(candidate)):
            self._best = candidate
        return self._best is candidate

    def discard(self, candidate: Candidate) -> None:
        """Takes the candidate out of the front. If it is the best, it stays so until another is preferred."""
        self._candidates = [each for each in self._candidates if each is not candidate]

    def prefer(self, candidate: Candidate) -> None:
        """Makes the candidate the best whatever its rank, as the knee of a front is, if it may replace it."""
        if self._best is None or self.may_replace(candidate, self._best):
            self._best = candidate

    def restore(self, best: Candidate | None) -> None:
        """Makes a candidate the best because it was so when the search was saved."""
        self._best = best

    def reset(self, others: Sequence[Candidate], best: Candidate) -> None:
        """Holds only these, for a driver that does not rank candidates by their own scores."""
        self._candidates, self._best = [*(each for each in others if each is not best), best], best

    def may_replace(self, new: Candidate, old: Candidate) -> bool:
        """Says False if the ranker finds the new one less likely, unless it behaves as the old one does."""
        if self._ranker is None or self._order(new)[:3] <= self._order(old)[:3]:
            return True
        return self.meets_requirements(new) and self._ranker.agree(new, old)

    def front(self) -> list[Candidate]:
        """Returns the Pareto front, smallest first: the programs that fit better than every smaller one.

        Under several objectives it is the front of those instead.
        """
        if self._best and self._best.objectives:
            return pareto_front(self._candidates)
        front: list[Candidate] = []
        for candidate in sorted(self._candidates, key=lambda each: (each.size, _fit(each))):
            if is_sound(candidate) and (not front or _fit(candidate) < _fit(front[-1])):
                front.append(candidate)
        return front

    def record(self, point: Point) -> None:
        """Adds a point to the history, which drops every other one when it is full."""
        if len(self._history) >= HISTORY_POINTS:
            del self._history[1::2]
        self._history.append(point)

    def mark_simplified(self, *stages: str) -> None:
        """Notes that these stages simplify their own programs, so that the driver leaves them as they are."""
        self._simplified_stages.update(stages)

    def is_simplified(self, candidate: Candidate) -> bool:
        return candidate.stage in self._simplified_stages

    def remark(self, topic: str, text: str | None) -> None:
        """Sets what the user is told on a topic when the search ends. None withdraws the remark."""
        self._remarks.pop(topic, None)
        if text is not None:
            self._remarks[topic] = text

    def take_remarks(self) -> list[str]:
        remarks, self._remarks = self._remarks, {}
        return list(remarks.values())

    def _order(self, candidate: Candidate) -> tuple[float, ...]:
        is_fit = self.meets_requirements(candidate)
        return (
            not is_fit,
            candidate.growth,
            self._ranker.surprisal(candidate) if is_fit and self._ranker else 0,
            *rank(candidate),
        )
