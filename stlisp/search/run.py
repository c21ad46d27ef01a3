"""The state that the driver and a strategy share: the budget, the executor and the programs found."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stlisp.search.evaluate.harness import Harness, StoppedError
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.parallel.executor import Executor, Threads
from stlisp.search.progress import Candidate, Point
from stlisp.search.strategy import Arrays, Context, Stop
from stlisp.search.timekeeper import clock
from stlisp.syntax.datum import Datum

HISTORY_POINTS = 2000


def is_sound(candidate: Candidate) -> bool:
    """Whether its objective is finite, on the rows held out too."""
    return math.isfinite(candidate.loss) and math.isfinite(candidate.holdout_score or 0.0)


def rank(candidate: Candidate) -> tuple[float, ...]:
    """Smaller is better: examples first, then held-out rows, the objective, size and literals."""
    holdout = (candidate.holdout_score or 0.0) if is_sound(candidate) else math.inf
    return candidate.wrong, candidate.miss, holdout, candidate.loss, candidate.size, candidate.literals


class Run:
    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.problem = problem = harness.problem
        self.verifier = Verifier(harness)
        self.stop = Stop()
        self.stage = problem.settings.strategy  # what the strategy is doing now, for the display
        self.evaluations = 0
        self.generations = 0
        self.evaluation_limit = problem.settings.evaluations or sys.maxsize
        self.generation_limit = problem.settings.generations or sys.maxsize
        self.candidates: list[Candidate] = []
        self.unscored: list[tuple[Datum, str]] = []  # bodies, with their stages, that wait to be proposed
        self.best: Candidate | None = None
        self.history: list[Point] = []
        self.finished_stages: set[str] = set()  # those that simplify their own programs
        self.notes: list[str] = []  # shown when the search ends
        self.warnings: list[str] = []  # shown at once
        self.started = clock()
        self.executor: Executor = Threads(1, self.stop)  # until a sitting opens its own

    @property
    def allowance(self) -> int:
        """The evaluations left. Local work does no more than these, and adds what it did to `evaluations`."""
        return max(0, self.evaluation_limit - self.evaluations)

    @property
    def is_spent(self) -> bool:
        """Whether the evaluations or the generations are used up."""
        return not self.allowance or self.generations >= self.generation_limit

    @property
    def solved(self) -> bool:
        """Whether the best program leaves nothing to ask for, except to be smaller."""
        best, problem = self.best, self.problem
        if best is None or not self.meets_requirements(best):
            return False
        if problem.settings.goal is not None:
            return True
        return problem.form.fitness is None and best.loss == 0

    @property
    def goal_loss(self) -> float | None:
        goal = self.problem.settings.goal
        if goal is None:
            return None
        origin = self.harness.scoring.fitness.origin
        beyond = int(goal) - origin if origin else goal
        return -beyond if self.problem.form.maximize else beyond

    @property
    def parsimony(self) -> tuple[float, float]:
        """What a node adds to the miss and to the loss in selection: to the loss, if there is one."""
        weight = float(self.problem.settings.parsimony)
        return (0.0, weight) if self.problem.form.fitness or self.problem.data else (weight, 0.0)

    def meets_requirements(self, candidate: Candidate) -> bool:
        goal = self.goal_loss
        return not candidate.wrong and is_sound(candidate) and (goal is None or candidate.loss <= goal)

    def excuse(self, seconds: float) -> None:
        """Takes time that was spent waiting for a compiler elsewhere off the search's clock."""
        self.started += seconds

    def random_state(self, *stream: int) -> NDArray[np.uint64]:
        """A state for the kernels of `search.chance`, which depends only on the seed and `stream`."""
        seed = self.problem.settings.seed % 2**64
        return np.asarray(
            np.random.SeedSequence(seed, spawn_key=stream).generate_state(1, np.uint64), np.uint64
        )

    def advance(self, context: Context, islands: Sequence[Arrays], quota: int) -> Sequence[Arrays]:
        """One epoch of at most `quota` evaluations an island. Returns the islands whose results count.

        Those are all of them, unless the budget or a stop cut the epoch: then the epoch counts as if the
        islands had run one after another, up to the first that may have been cut.
        """
        if self.allowance < quota * len(islands):
            return self._advance_in_turn(context, islands, quota)
        spent = self.executor.advance(context, islands, quota)
        if self.stop:
            cut = next((index for index, count in enumerate(spent) if count < quota), len(spent))
            spent = spent[: cut + 1]
        self.evaluations += sum(spent)
        return islands[: len(spent)]

    def _advance_in_turn(self, context: Context, islands: Sequence[Arrays], quota: int) -> Sequence[Arrays]:
        for index, island in enumerate(islands):
            if self.stop or not self.allowance:
                return islands[:index]
            self.evaluations += sum(self.executor.advance(context, [island], min(quota, self.allowance)))
        return islands

    def propose(self, body: Datum, stage: str) -> Candidate:
        """Score `body` from its source, and keep it. It costs a compilation, so propose only improvements.

        The body names the arguments, `get-var-i` and the function itself. It includes the sketch, but not the
        `locals` form.
        """
        try:
            candidate = self.verifier.score(body, stage)
        except StoppedError:
            self.unscored.append((body, stage))
            raise
        self.candidates.append(candidate)
        if self.best is None or self._order(candidate) < self._order(self.best):
            self.best = candidate
            self.record()
        return candidate

    def propose_unscored(self) -> None:
        while self.unscored:
            self.propose(*self.unscored.pop(0))

    def prefer(self, candidate: Candidate) -> None:
        """Make a proposal the result, whatever its rank, as the knee of a front is."""
        self.best = candidate

    def record(self, mean_size: float | None = None, mean_depth: float | None = None) -> None:
        """Add this moment to the history. A strategy with a population calls it after each generation."""
        if self.best is None:
            return
        if len(self.history) >= HISTORY_POINTS:
            del self.history[1::2]
        moment = self.generations, self.evaluations, clock() - self.started
        best = self.best.score, self.best.size, self.best.depth
        self.history.append(Point(*moment, *best, mean_size, mean_depth))

    def _order(self, candidate: Candidate) -> tuple[float, ...]:
        return not self.meets_requirements(candidate), *rank(candidate)
