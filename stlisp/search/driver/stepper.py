"""Steps a strategy from its start to its end, however often it is stopped on the way."""

import math

from stlisp.search.checkpoints.resuming import Checkpoint
from stlisp.search.driver import consensus, strategies
from stlisp.search.driver.noise import Detector
from stlisp.search.evaluate.blame import refuse_faulty_score, try_out_score
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays, Strategy

PREVIOUS = "previous"  # the stage of the function that a correction replaces
PATIENCE = 100_000  # the evaluations after which a search falls back on that function, or suspects a slip


class Stepper:
    """Lets a later call of `run_on` go on, whatever one raises. A torn strategy is rebuilt from its state."""

    def __init__(self, run: Run, checkpoint: Checkpoint | None) -> None:
        self._run, self._checkpoint = run, checkpoint
        self._strategy: Strategy | None = None
        self._state: Arrays | None = None  # for the next strategy to load
        self._is_torn = False
        self.detector = Detector(run)
        self._examined: Candidate | None = None
        self._has_sought = False
        self._previous = run.problem.previous  # until it is proposed
        if not (checkpoint and checkpoint.is_resumed):
            run.unscored += [(body, "start") for body in run.problem.form.start]

    @property
    def stage(self) -> str:
        searching = self._strategy
        return searching.stage if searching else self._run.problem.settings.strategy

    def run_on(self) -> None:
        """Steps the strategy until the search is over, stopped or spent."""
        run, checkpoint = self._run, self._checkpoint
        run.propose_unscored()
        if self._strategy is not None and self._is_torn:
            self._state, self._strategy = self._strategy.save(), None
        if self.detector.discovers_noise():
            self._strategy = None
        searching = self._strategy or self._start()
        while not (run.stop or run.is_spent):
            goes_on = self._step(searching)
            if self.detector.discovers_noise():
                self._strategy = None
                searching = self._start()
            elif not goes_on:
                break
            if checkpoint:
                checkpoint.step_ended(run, searching)
            if run.solved or run.evaluations >= PATIENCE:
                self._propose_previous()
            if run.evaluations >= PATIENCE:
                self.seek_near_fits()
        self._propose_previous()
        if checkpoint:
            checkpoint.catch_up(run)

    def seek_near_fits(self) -> None:
        """Does so once, unless a stop cuts it short."""
        run = self._run
        if not (self._has_sought or run.stop):
            run.near_fits += consensus.near_fits(run)
            self._has_sought = not run.stop

    def _propose_previous(self) -> None:
        """Proposes the function being corrected. As a fit at the outset, it would leave rivals unsought."""
        body, self._previous = self._previous, None
        if body is not None:
            self._run.archive.mark_simplified(PREVIOUS)
            self._run.propose(body, PREVIOUS)

    def _start(self) -> Strategy:
        run = self._run
        if self._state is None and self._checkpoint:
            self._state = self._checkpoint.take_arrays()
        if self._state is None:
            try_out_score(run.verifier)
            started = strategies.start(run)
        else:
            started = strategies.resume(run, self._state, self._warn_of_refusal)
        run.harness.refuse_if_stopped()
        self._strategy, self._state, self._is_torn = started, None, False
        return started

    def _warn_of_refusal(self, error: Exception) -> None:
        if path := self._run.problem.settings.checkpoint:
            self._run.warnings.append(f"going on from the programs in {path} alone: {error}")

    def _step(self, searching: Strategy) -> bool:
        run, self._is_torn = self._run, True
        goes_on = searching.step()
        run.harness.refuse_if_stopped()
        self._is_torn = False
        if run.generations > run.surveyed:
            run.survey()
        if (best := run.archive.best) and best is not self._examined and math.isinf(best.loss):
            refuse_faulty_score(run.verifier, best.body)
            self._examined = best
        return goes_on
