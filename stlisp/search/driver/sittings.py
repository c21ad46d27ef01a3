"""Does the work of a search within its budget: the strategy, the simplifier, and a baseline if need be."""

import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple, TypeVar

from stlisp.background import in_background
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error
from stlisp.machine.runtime import Runtime
from stlisp.search import regression
from stlisp.search.checkpoints.resuming import Checkpoint
from stlisp.search.driver import baseline, fronts, noise
from stlisp.search.driver.garbage import collecting_garbage
from stlisp.search.driver.logbook import Callback, Logbook
from stlisp.search.driver.shortfall import refuse_contradictions
from stlisp.search.driver.simplify import Simplifier, seconds_to_simplify
from stlisp.search.driver.stepper import Stepper
from stlisp.search.driver.timekeeper import Timekeeper
from stlisp.search.evaluate.harness import Harness
from stlisp.search.kernels.clock import clock
from stlisp.search.oracles import tester_for
from stlisp.search.parallel.choice import open_executor
from stlisp.search.problem import Problem
from stlisp.search.problem.from_form import DEFAULT_SECONDS, problem_from
from stlisp.search.progress import Candidate, Observer, Progress
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.types.evolve import Evolve

T = TypeVar("T")

SECONDS_FOR_A_BASELINE = 3.0  # past the budget, at most; only a slow score needs more than a moment
MOST_BASELINES = 8


class Budget(NamedTuple):
    seconds: float | None
    evaluations: int | None = None
    generations: int | None = None


class Sittings:
    """Runs a search in sittings: the first when the `evolve` runs, and one for each `:more`.

    Ctrl-C may leave a thread at work, since compiling cannot be cut short. So the private machine is used
    only under a lock, and never on the caller's thread.
    """

    def __init__(self, task: Evolve | Problem, compiler: Compiler, callback: Callback | None) -> None:
        self._callback = callback
        self._sitting_began = clock()
        self.problem = (
            task if isinstance(task, Problem) else problem_from(task, compiler, regression.takes_every_row)
        )
        self._checkpoint: Checkpoint | None = None
        if path := self.problem.settings.checkpoint:
            self._checkpoint = Checkpoint(path, self.problem, compiler)
            self.problem = self._checkpoint.problem
        self._compiler, self._tester = compiler, tester_for(self.problem, compiler)
        if self._tester:
            self.problem = replace(self.problem, oracle=self._tester)
        self._machine, self._is_prepared = threading.Lock(), False
        settings = self.problem.settings
        self._budget = Budget(settings.seconds, settings.evaluations, settings.generations)
        self.seconds = 0.0  # of the sittings that are over
        self.was_interrupted = False  # whether Ctrl-C ended the last sitting
        self._was_stopped = False  # whether the clock or Ctrl-C ended the last sitting's search
        self._is_simplifying = False
        self._confidence: float | None = None  # of the best program, when the last sitting ended
        self.ending = ""  # of the last sitting, in words that follow "no program was found"

    @cached_property
    def run(self) -> Run:
        """Makes the run on first use, so that Ctrl-C while it compiles leaves a search to go on with."""
        in_background(lambda: Runtime().image()).result()  # which loads the collector that copying needs
        run = Run(Harness(self.problem, self._compiler))
        if self._tester:
            self._tester.obey(run.verifier.stop)
        return run

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.run, self._checkpoint)

    @cached_property
    def _logbook(self) -> Logbook:
        return Logbook(self.run, self._callback, bool(self._checkpoint and self._checkpoint.is_resumed))

    def restart_clock(self) -> None:
        self._sitting_began = clock()

    def recall(self) -> bool:
        """Says whether the checkpoint holds a search that is over, which then needs no sitting."""
        if is_over := self.alone(self._prepare):
            self._retest()
        return is_over

    def propose(self, body: Datum, stage: str) -> None:
        """Scores a program in place of a sitting."""
        self.alone(self._prepare)
        self.alone(lambda: self.run.propose(body, stage))
        self._retest()

    def extend(self, seconds: float | None) -> None:
        """Gives the next sitting a budget of seconds alone."""
        self.alone(self._prepare)
        self._sitting_began = clock()
        self._budget = Budget(seconds or self.problem.settings.seconds or DEFAULT_SECONDS)
        self.run.evaluation_limit = self.run.generation_limit = sys.maxsize
        self.run.is_called_off = False

    def sit(self, observer: Observer) -> None:
        """Searches and simplifies until the work is done, the budget is spent or Ctrl-C is pressed."""
        run, logbook, connecting = self.run, self._logbook, clock()
        run.watcher = logbook.note if self._callback or self.problem.settings.log else None
        run.executor = open_executor(self.problem, run.stop, run.warnings.append, run.excuse)
        self._sitting_began += clock() - connecting
        run.started = self._sitting_began - self.seconds
        keeper = Timekeeper(
            run.stop, run.verifier.stop, self._elapsed, self._budget.seconds, self._closing_time
        )
        self.ending, self._confidence = "before the search was interrupted", None
        try:
            is_whole = keeper.supervise(lambda: self._stoppably(self._work), lambda: self._update(observer))
            if not keeper.interrupted:
                self.ending = self._budget_ending()
                self._fall_back()
                self.assess()
            self._test_under_noise()
            logbook.close()
        finally:
            elapsed = self._elapsed()
            observer.finish(self.progress(elapsed))
            self.seconds += elapsed
        if self._was_stopped and not keeper.interrupted:
            further = "" if is_whole else ", and has the time to finish off its result"
            advice = f":evaluations {run.evaluations} repeats it{further}"
            advice = advice if run.evaluations else "it had only begun, so give it more seconds"
            run.archive.remark("repeating", f"the clock ended this search; {advice}")
        self.was_interrupted = keeper.interrupted
        confidence, least = self._confidence, self.problem.settings.confidence
        is_doubted = self.problem.is_judged and confidence is not None and confidence < least
        if self._checkpoint and (keeper.interrupted or is_doubted or run.is_called_off):
            self._checkpoint.suspend(run, self.seconds)
        elif self._checkpoint:
            self._checkpoint.finish(run, self.seconds, by_itself=not (self._was_stopped or run.is_spent))

    def progress(self, seconds: float = 0.0) -> Progress:
        """Describes the search so far. `seconds` is how long a sitting that is under way has lasted."""
        run, form, best = self.run, self.problem.form, self.run.archive.best
        used = zip((seconds, run.evaluations, run.generations), self._budget, strict=True)
        return Progress(
            name=form.function.name,
            stage="simplifying" if self._is_simplifying else self._stepper.stage,
            best=best and replace(best, body=form.scope.to_public(best.body)),
            examples=len(self.problem.examples),
            maximize=form.maximize,
            goal=self.problem.settings.goal,
            evaluations=run.evaluations,
            generations=run.generations,
            seconds=self.seconds + seconds,
            spent=min(1.0, max(part / whole for part, whole in used if whole)),
            history=tuple(run.archive.history),
            confidence=self._confidence,
        )

    def alone(self, work: Callable[[], T]) -> T:
        """Does it between sittings, once any thread that an earlier one left has ended."""

        def locked() -> T:
            with self._machine:
                self.run.verifier.stop.clear()
                return work()

        self.run.stop.request()
        return in_background(locked).result()

    def assess(self) -> float | None:
        """Gives the confidence of the best program, if that meets the requirements."""
        run = self.run
        if self._confidence is None and run.archive.has_acceptable_best and (best := run.archive.best):
            self._confidence = self.alone(lambda: run.confidence(best))
        return self._confidence

    def warn(self, observer: Observer) -> None:
        while self.run.warnings:
            observer.warn(self.run.warnings.pop(0))

    def _prepare(self) -> bool:
        """Checks the examples and reads the checkpoint, once. True if that says that the search is over."""
        is_over = False
        if not self._is_prepared:
            refuse_contradictions(self.run.verifier)
        if not self._is_prepared and self._checkpoint:
            self.seconds, is_over = self._checkpoint.recall(self.run)
            self._budget = self._budget._replace(seconds=self._checkpoint.seconds_left(self.seconds))
            self.ending = f"in {self.run.evaluations:,} evaluations"
        self._is_prepared = True
        return is_over

    def _retest(self) -> None:
        self.alone(self._stepper.detector.discovers_noise)
        self._test_under_noise()

    def _test_under_noise(self) -> None:
        if self.run.verifier.is_noisy:
            self.alone(partial(fronts.test if self.problem.form.objectives else noise.test_winner, self.run))

    def _elapsed(self) -> float:
        """Returns the seconds spent in the sitting that is under way."""
        return clock() - self.run.started - self.seconds

    def _fall_back(self) -> None:
        """Proposes a baseline if nothing sound was found, so that even the least budget has a result."""
        run, began = self.run, clock()
        if not run.archive.has_sound_best:
            keeper = Timekeeper(run.stop, run.verifier.stop, lambda: clock() - began, SECONDS_FOR_A_BASELINE)
            keeper.supervise(lambda: self._stoppably(self._propose_baseline), lambda: None)
            if keeper.interrupted:
                raise KeyboardInterrupt

    def _propose_baseline(self) -> None:
        run = self.run
        run.propose_unscored()
        bodies = islice(baseline.baselines(run.harness), MOST_BASELINES)
        while not run.archive.has_sound_best and (body := next(bodies, None)) is not None:
            with suppress(Error):  # a `[]` may have no known type
                run.propose(body, baseline.STAGE)

    def _update(self, observer: Observer) -> None:
        observer.update(self.progress(self._elapsed()))
        self.warn(observer)

    def _closing_time(self) -> float:
        archive = self.run.archive
        if self.run.verifier.is_noisy:
            return noise.seconds_to_settle(self.run, self.seconds + self._elapsed())
        is_done = archive.best is not None and archive.is_simplified(archive.best)
        programs = len(archive.candidates) if self.problem.form.objectives else 1
        return 0.0 if is_done else programs * seconds_to_simplify(archive.best, self.run.verifier)

    def _budget_ending(self) -> str:
        run = self.run
        if self._was_stopped:
            return f"in {self._budget.seconds:g} s"
        if run.is_called_off:
            return "before the callback ended the search"
        if run.generations >= run.generation_limit:
            return f"in {run.generations:,} generations"
        exhausted = ", and the search has no more" if run.allowance else ""
        return f"in {run.evaluations:,} evaluations{exhausted}"

    def _stoppably(self, work: Callable[[], None]) -> bool:
        """Does work that the verifier's stop may tear, and gives whether it was left to finish."""
        with self._machine:
            try:
                work()
            except (Exception, KeyboardInterrupt) as error:
                # A machine that is stopped raises the one or gives nonsense, which may lead to any error.
                if not (self.run.verifier.stop or (self.run.stop and isinstance(error, KeyboardInterrupt))):
                    raise
                return False
        return True

    def _work(self) -> None:
        run, self._was_stopped, self._is_simplifying = self.run, True, False
        with collecting_garbage(), closing(run.executor):
            self._stepper.run_on()
            self._was_stopped = bool(run.stop)
            self._simplify()
            self._stepper.seek_near_fits()

    def _simplify(self) -> None:
        run, archive = self.run, self.run.archive
        if archive.best is None or archive.is_simplified(archive.best):
            return
        self._is_simplifying, must_meet = True, archive.has_acceptable_best
        if run.problem.form.objectives or run.verifier.is_noisy:
            (fronts.simplify if run.problem.form.objectives else noise.settle)(run)
            return

        def is_allowed(edited: Candidate) -> bool:
            meets = archive.meets_requirements(edited) or not must_meet
            return meets and run.harness.admits(edited.body) and archive.may_replace(edited, simplifier.best)

        simplifier = Simplifier(archive.best, run.verifier, is_allowed)
        try:
            simplifier.run()
        finally:
            archive.add(simplifier.best)
            archive.prefer(simplifier.best)
            run.record()
