"""Gives a strategy its problem, the verifier, the archive, the executor and the count of work."""

import copy
import sys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from stlisp.search.archive import Archive
from stlisp.search.confidence.judge import SURE, Judge
from stlisp.search.evaluate.harness import Harness, StoppedError
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.executor import Executor, Threads
from stlisp.search.progress import Candidate, Census, Point
from stlisp.search.strategy import Arrays, SharedContext, Stop
from stlisp.syntax.datum import Datum


class Run:
    """Strategies read its fields and call its methods. Only the driver sets the limits and the executor."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.problem = problem = harness.problem
        self.verifier = Verifier(harness)
        self.judge = Judge(self.verifier)
        self.archive = Archive(self.goal_loss, self.judge if problem.is_judged else None)
        self.stop = Stop()
        self._evaluations = self._generations = 0
        self.evaluation_limit = problem.settings.evaluations or sys.maxsize
        self.generation_limit = problem.settings.generations or sys.maxsize
        self.unscored: list[tuple[Datum, str]] = []  # bodies, with their stages, that wait to be proposed
        self.near_fits: list[Candidate] = []  # kept out of the archive, so that they do not steer the search
        self.warnings: list[str] = []  # shown at once
        self.watcher: Callable[[Census | None], None] | None = None
        self.surveyed = 0  # the last generation that it heard of
        self.is_called_off = False
        self.started = clock()
        self.executor: Executor = Threads(1, self.stop)  # until a sitting opens its own

    @property
    def evaluations(self) -> int:
        return self._evaluations

    @property
    def generations(self) -> int:
        return self._generations

    def count(self, evaluations: int) -> None:
        """Counts work that a strategy did itself. `advance` counts that of islands."""
        self._evaluations += evaluations

    def reach_generation(self, generation: int) -> None:
        self._generations = generation

    def survey(self, census: Callable[[], Census | None] = lambda: None) -> None:
        """Tells any watcher that a generation has ended. The census is taken only if there is one."""
        self.surveyed = self.generations
        if self.watcher:
            self.watcher(census())

    def call_off(self) -> None:
        """Ends the search as if its budget had been the evaluations so far."""
        self.evaluation_limit, self.is_called_off = self.evaluations, True

    def restore_counts(self, evaluations: int, generations: int) -> None:
        self._evaluations, self._generations, self.surveyed = evaluations, generations, generations

    def fork(self) -> "Run":
        """Returns a run with counts of its own, for work on another thread that may be thrown away."""
        return copy.copy(self)

    def inner(self, harness: Harness) -> "Run":
        """Returns a run of another problem, which stops when this one does."""
        run = Run(harness)
        run.stop, run.verifier.stop, run.warnings = self.stop, self.verifier.stop, self.warnings
        run.executor = Threads(1, self.stop)
        run.verifier.stop.guard(harness.runtime)
        return run

    @property
    def allowance(self) -> int:
        """Returns the evaluations left. A strategy does no more than these, and gives them to `count`."""
        return max(0, self.evaluation_limit - self.evaluations)

    @property
    def is_spent(self) -> bool:
        """Says whether the evaluations or the generations are used up."""
        return not self.allowance or self.generations >= self.generation_limit

    @property
    def solved(self) -> bool:
        """Says whether the best program leaves nothing to ask for, except to be smaller."""
        best, problem = self.archive.best, self.problem
        if best is None or not self.archive.meets_requirements(best):
            return False
        if problem.settings.goal is not None:
            return True
        return problem.form.fitness is None and best.loss == 0

    @property
    def is_sure(self) -> bool:
        """Says whether the search is solved, and its examples leave too little doubt to look further."""
        return self._has_fit_at(max(SURE, self.problem.settings.confidence))

    @property
    def may_bind(self) -> bool:
        return self._has_fit_at(self.problem.settings.confidence)

    def _has_fit_at(self, confidence: float) -> bool:
        best = self.archive.best
        if not (best and self.solved and self.problem.is_judged and self.problem.rests_on_examples):
            return self.solved
        return self.judge.confidence(best, self.archive.fits) >= confidence

    def confidence(self, candidate: Candidate) -> float | None:
        """Returns the chance that a candidate is right on new inputs, if the examples alone specify it."""
        return self.judge.confidence(candidate, self.archive.fits) if self.problem.rests_on_examples else None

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
        """Returns what a node adds to the miss and to the loss in selection. It adds to the loss, if any."""
        weight = float(self.problem.settings.parsimony)
        return (0.0, weight) if self.problem.form.fitness or self.problem.data else (weight, 0.0)

    def excuse(self, seconds: float) -> None:
        """Takes time that was spent waiting for a compiler elsewhere off the search's clock."""
        self.started += seconds

    def random_state(self, *stream: int) -> NDArray[np.uint64]:
        """Returns a state for `kernels.chance`, which depends only on the seed and `stream`."""
        seed = self.problem.settings.seed % 2**64
        return np.asarray(
            np.random.SeedSequence(seed, spawn_key=stream).generate_state(1, np.uint64), np.uint64
        )

    def first_draw(self, *stream: int) -> int:
        """Returns a state for a machine's `random`, which has 62 bits, with room to count up from it."""
        return int(self.random_state(*stream)[0]) >> 3

    def advance(self, context: SharedContext, islands: Sequence[Arrays], quota: int) -> Sequence[Arrays]:
        """Runs one epoch of at most `quota` evaluations an island. Returns the islands whose results count.

        Those are all of them, unless the budget or a stop cut the epoch: then the epoch counts as if the
        islands had run one after another, up to the first that may have been cut.
        """
        if self.allowance < quota * len(islands):
            return self._advance_in_turn(context, islands, quota)
        spent = self.executor.advance(context, islands, quota)
        if self.stop:
            cut = next((index for index, count in enumerate(spent) if count < quota), len(spent))
            spent = spent[: cut + 1]
        self._evaluations += sum(spent)
        return islands[: len(spent)]

    def _advance_in_turn(
        self, context: SharedContext, islands: Sequence[Arrays], quota: int
    ) -> Sequence[Arrays]:
        for index, island in enumerate(islands):
            if self.stop or not self.allowance:
                return islands[:index]
            self._evaluations += sum(self.executor.advance(context, [island], min(quota, self.allowance)))
        return islands

    def propose(self, body: Datum, stage: str) -> Candidate:
        """Scores `body` from its source, and archives it. That compiles it, so propose only improvements.

        The body names the arguments, `get-var-i` and the function itself. It includes the sketch, but not the
        `locals` form.
        """
        try:
            candidate = self.verifier.score(body, stage)
            is_best = self.archive.add(candidate)
        except StoppedError:
            self.unscored.append((body, stage))
            raise
        if is_best:
            self.record()
        return candidate

    def propose_unscored(self) -> None:
        while self.unscored:
            self.propose(*self.unscored.pop(0))

    def record(self, mean_size: float | None = None, mean_depth: float | None = None) -> None:
        """Adds this moment to the history. A strategy with a population calls it after each generation."""
        if best := self.archive.best:
            moment = self.generations, self.evaluations, clock() - self.started
            self.archive.record(Point(*moment, best.score, best.size, best.depth, mean_size, mean_depth))
