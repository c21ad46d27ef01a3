"""Runs one `evolve` from start to end: the search, the simplifier, and the result or the shortfall."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from stlisp.background import in_background
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error
from stlisp.machine.runtime import Runtime
from stlisp.machine.values import Value
from stlisp.search import regression
from stlisp.search.checkpoints.resuming import Checkpoint
from stlisp.search.confidence.judge import SURE
from stlisp.search.confidence.reading import Inputs
from stlisp.search.confidence.review import Review, review
from stlisp.search.driver import baseline, correction, doubt, fronts, noise, pinned
from stlisp.search.driver.garbage import collecting_garbage
from stlisp.search.driver.logbook import Callback, Logbook
from stlisp.search.driver.shortfall import near_fit, refuse_contradictions, shortfall, slip
from stlisp.search.driver.simplify import Simplifier, seconds_to_simplify
from stlisp.search.driver.stepper import Stepper
from stlisp.search.driver.timekeeper import Timekeeper
from stlisp.search.evaluate.harness import Harness
from stlisp.search.kernels.clock import clock
from stlisp.search.oracles import tester_for
from stlisp.search.parallel.choice import open_executor
from stlisp.search.problem import Problem
from stlisp.search.problem.from_form import DEFAULT_SECONDS, holding_out, problem_from
from stlisp.search.progress import Appraisal, Candidate, Observer, Progress, Report
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.types.evolve import Evolve
from stlisp.types.scope import Scope

if TYPE_CHECKING:
    from stlisp.search.classify.chances import Chances

T = TypeVar("T")

SECONDS_FOR_A_BASELINE = 3.0  # past the budget, at most; only a slow score needs more than a moment
MOST_BASELINES = 8


@dataclass(frozen=True)
class Learned:
    definition: Datum
    body: Datum
    report: Report
    scope: Scope  # of the `evolve`


class ShortfallError(Error):
    """A search ended without a program that may be bound."""


class Conclusion(NamedTuple):
    """Holds what a finished search can be corrected or reviewed from, without its machine and strategies."""

    problem: Problem
    fits: Sequence[Candidate]
    kept: Candidate | None


class Budget(NamedTuple):
    seconds: float | None
    evaluations: int | None = None
    generations: int | None = None


def _without_files(problem: Problem) -> Problem:
    return replace(problem, settings=replace(problem.settings, checkpoint=None, log=None))


class Search:
    """Runs in sittings: the first when the `evolve` runs, and one for each `more`.

    Ctrl-C may leave a thread at work, since compiling cannot be cut short. So the private machine is used
    only under a lock, and never on the caller's thread.
    """

    def __init__(self, task: Evolve | Problem, compiler: Compiler, callback: Callback | None = None) -> None:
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
        self.kept: Candidate | None = None  # the program that was last given to be bound
        self.appraisals: list[Appraisal] = []  # of each result of that program, if it is a formula for data
        self._machine, self._is_prepared = threading.Lock(), False
        settings = self.problem.settings
        self._budget = Budget(settings.seconds, settings.evaluations, settings.generations)
        self._seconds = 0.0  # of the sittings that are over
        self.was_interrupted = False  # whether Ctrl-C ended the last sitting
        self._was_stopped = False  # whether the clock or Ctrl-C ended the last sitting's search
        self._is_simplifying = False
        self._confidence: float | None = None  # of the best program, when the last sitting ended
        self._ending = ""  # of the last sitting, in words that follow "no program was found"

    @classmethod
    def recalled(cls, conclusion: Conclusion, compiler: Compiler) -> "Search":
        """Makes a search that has come to this conclusion already."""
        search = cls(conclusion.problem, compiler)
        archive, search.kept = search.set_up().archive, conclusion.kept
        search._alone(lambda: list(map(archive.add, conclusion.fits)))
        archive.restore(conclusion.kept)
        return search

    @classmethod
    def of_pin(cls, whole: Problem, compiler: Compiler) -> "Search":
        """Makes a search for `reopen`, which touches no file."""
        problem = holding_out(whole, regression.takes_every_row)
        return cls(pinned.starting_from_pin(_without_files(problem)), compiler)

    def reopen(self) -> Learned:
        """Scores the body in `:learned`, as if this search had found it."""
        self._alone(self._prepare)
        self._alone(lambda: self._run.propose(pinned.candidate_body(self.problem.form), pinned.STAGE))
        self._alone(self._stepper.detector.discovers_noise)
        self._test_under_noise()
        return self.keep()

    def objection(self, whole: Problem) -> tuple[str, Problem] | None:
        """Says why the reopened body may not be bound, if so, and gives the problem to search instead."""
        run, kept = self._run, self.kept
        assert kept is not None
        return self._alone(
            lambda: pinned.objection(run, kept, holding_out(whole, regression.takes_every_row))
        )

    def conclusion(self) -> Conclusion:
        return Conclusion(_without_files(self.problem), self._run.archive.fits, self.kept)

    @cached_property
    def _run(self) -> Run:
        """Makes the run on first use, so that Ctrl-C while it compiles leaves a search to go on with."""
        in_background(lambda: Runtime().image()).result()  # which loads the collector that copying needs
        run = Run(Harness(self.problem, self._compiler))
        if self._tester:
            self._tester.obey(run.verifier.stop)
        return run

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self._run, self._checkpoint)

    @cached_property
    def _logbook(self) -> Logbook:
        return Logbook(self._run, self._callback, bool(self._checkpoint and self._checkpoint.is_resumed))

    @property
    def harness(self) -> Harness:
        return self._run.harness

    def set_up(self) -> Run:
        """Copies what the search needs of the session's machine, which it then never touches again."""
        return self._run

    def restart_clock(self) -> None:
        """Leaves the set-up out of the budget, for a caller that counts it as loading the data."""
        self.set_up()
        self._sitting_began = clock()

    def run(self, observer: Observer) -> Learned:
        """Searches, and defines the function. Raises an `Error` if the requirements are not met."""
        learned = self.learn(observer)
        self.problem.form.scope.define(learned.body)
        return learned

    def learn(self, observer: Observer) -> Learned:
        """Searches, and leaves it to the caller to bind the result."""
        if self._alone(self._prepare):
            self._alone(self._stepper.detector.discovers_noise)
            self._test_under_noise()
            # A finished search was bound then, so only a threshold that is written out counts now.
            return self._conclude(observer, is_judged=":confidence" in self.problem.form.options)
        return self._sit(observer)

    def more(self, seconds: float | None, observer: Observer) -> Learned:
        """Goes on with the same search, by default for as long as it first had."""
        self._alone(self._prepare)
        self._sitting_began = clock()
        self._budget = Budget(seconds or self.problem.settings.seconds or DEFAULT_SECONDS)
        self._run.evaluation_limit = self._run.generation_limit = sys.maxsize
        self._run.is_called_off = False
        return self._sit(observer)

    def keep(self, candidate: Candidate | None = None) -> Learned:
        """Returns the best program, or another one, whether or not it meets the requirements."""
        return self._alone(lambda: self._keep(candidate))

    def _keep(self, candidate: Candidate | None) -> Learned:
        run = self._run
        self.kept = candidate = candidate or run.archive.best
        if candidate is None:
            raise shortfall(run, self._ending)
        self.appraisals = run.archive.appraise(candidate)
        return self._learned(candidate, self.appraisals)

    def _learned(self, candidate: Candidate, appraisals: Sequence[Appraisal] = ()) -> Learned:
        run, body = self._run, self._run.verifier.standalone(candidate)
        errors = [] if self.problem.holdout else [each.error for each in appraisals]
        report = Report(
            score=float(candidate.score),
            holdout_score=sum(errors) / len(errors) if errors else candidate.holdout_score,
            evaluations=run.evaluations,
            generations=run.generations,
            seconds=self._seconds,
            size=candidate.size,
            depth=candidate.depth,
            seed=self.problem.settings.seed,
            stage=candidate.stage,
            confidence=run.confidence(candidate),
            passed=candidate.passed,
            objectives=tuple(map(run.verifier.shown, candidate.objectives)),
        )
        return Learned(self.problem.form.scope.definition(body), body, report, self.problem.form.scope)

    def review(self, inputs: Sequence[Inputs]) -> Review:
        """Runs the best program on inputs, and says which results to doubt."""
        from stlisp.search.driver.impossible_dates import impossible_dates

        run = self._run
        if not (run.archive.has_acceptable_best and (best := run.archive.best)):
            raise self._alone(lambda: shortfall(run, self._ending))
        fits, impossible = run.archive.fits, partial(impossible_dates, run.verifier)
        return self._alone(lambda: review(self.problem, run.judge, best, fits, inputs, impossible))

    def results(self, candidate: Candidate, inputs: Sequence[Inputs]) -> list[Value]:
        """Runs a program on inputs, and gives `Failed` where it raises an error."""
        return self._alone(lambda: self._run.judge.reader.results(candidate.body, list(inputs)))

    def near_fit(self) -> Candidate | None:
        """Gives a program that is wrong on one example, if that example is probably mistyped."""
        return self._alone(lambda: near_fit(self._run))

    def chances(self) -> "Chances":
        """Writes the chance of each class on a row, for the program of classes that was last kept."""
        from stlisp.search.classify.chances import chances_of

        kept = self.kept
        assert kept is not None
        return self._alone(lambda: chances_of(self._run.harness, kept))

    def question(self) -> str:
        """Words the request for the example that would settle most."""
        run = self._run
        if not (run.archive.has_acceptable_best and (best := self.kept or run.archive.best)):
            raise self._alone(lambda: shortfall(run, self._ending))
        return self._alone(lambda: doubt.request(run, best, "an example"))

    def definition(self, candidate: Candidate) -> Datum:
        form = self.problem.form
        return form.scope.definition(form.with_locals(candidate.body))

    def front(self) -> list[Candidate]:
        return self._run.archive.front()

    def learned_front(self) -> list[Learned]:
        return self._alone(lambda: list(map(self._learned, self.front())))

    def progress(self, seconds: float = 0.0) -> Progress:
        """Describes the search so far. `seconds` is how long a sitting that is under way has lasted."""
        run, form, best = self._run, self.problem.form, self._run.archive.best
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
            seconds=self._seconds + seconds,
            spent=min(1.0, max(part / whole for part, whole in used if whole)),
            history=tuple(run.archive.history),
            confidence=self._confidence,
        )

    def _alone(self, work: Callable[[], T]) -> T:
        """Does it between sittings, once any thread that an earlier one left has ended."""

        def locked() -> T:
            with self._machine:
                self._run.verifier.stop.clear()
                return work()

        self._run.stop.request()
        return in_background(locked).result()

    def _prepare(self) -> bool:
        """Checks the examples and reads the checkpoint, once. True if that says that the search is over."""
        is_over = False
        if not self._is_prepared:
            refuse_contradictions(self._run.verifier)
        if not self._is_prepared and self._checkpoint:
            self._seconds, is_over = self._checkpoint.recall(self._run)
            self._budget = self._budget._replace(seconds=self._checkpoint.seconds_left(self._seconds))
            self._ending = f"in {self._run.evaluations:,} evaluations"
        self._is_prepared = True
        return is_over

    def _sit(self, observer: Observer) -> Learned:
        run, logbook, connecting = self._run, self._logbook, clock()
        run.watcher = logbook.note if self._callback or self.problem.settings.log else None
        run.executor = open_executor(self.problem, run.stop, run.warnings.append, run.excuse)
        self._sitting_began += clock() - connecting
        run.started = self._sitting_began - self._seconds
        keeper = Timekeeper(
            run.stop, run.verifier.stop, self._elapsed, self._budget.seconds, self._closing_time
        )
        self._ending, self._confidence = "before the search was interrupted", None
        try:
            is_whole = keeper.supervise(lambda: self._stoppably(self._work), lambda: self._update(observer))
            if not keeper.interrupted:
                self._ending = self._budget_ending()
                self._fall_back()
                self._assess()
            self._test_under_noise()
            logbook.close()
        finally:
            elapsed = self._elapsed()
            observer.finish(self.progress(elapsed))
            self._seconds += elapsed
        if self._was_stopped and not keeper.interrupted:
            further = "" if is_whole else ", and has the time to finish off its result"
            advice = f":evaluations {run.evaluations} repeats it{further}"
            advice = advice if run.evaluations else "it had only begun, so give it more seconds"
            run.archive.remark("repeating", f"the clock ended this search; {advice}")
        self.was_interrupted = keeper.interrupted
        confidence, least = self._confidence, self.problem.settings.confidence
        is_doubted = self.problem.is_judged and confidence is not None and confidence < least
        if self._checkpoint and (keeper.interrupted or is_doubted or run.is_called_off):
            self._checkpoint.suspend(run, self._seconds)
        elif self._checkpoint:
            self._checkpoint.finish(run, self._seconds, by_itself=not (self._was_stopped or run.is_spent))
        return self._conclude(observer, self.problem.is_judged)

    def _test_under_noise(self) -> None:
        if self._run.verifier.is_noisy:
            self._alone(
                partial(fronts.test if self.problem.form.objectives else noise.test_winner, self._run)
            )

    def _elapsed(self) -> float:
        """Returns the seconds spent in the sitting that is under way."""
        return clock() - self._run.started - self._seconds

    def _fall_back(self) -> None:
        """Proposes a baseline if nothing sound was found, so that even the least budget has a result."""
        run, began = self._run, clock()
        if not run.archive.has_sound_best:
            keeper = Timekeeper(run.stop, run.verifier.stop, lambda: clock() - began, SECONDS_FOR_A_BASELINE)
            keeper.supervise(lambda: self._stoppably(self._propose_baseline), lambda: None)
            if keeper.interrupted:
                raise KeyboardInterrupt

    def _propose_baseline(self) -> None:
        run = self._run
        run.propose_unscored()
        bodies = islice(baseline.baselines(run.harness), MOST_BASELINES)
        while not run.archive.has_sound_best and (body := next(bodies, None)) is not None:
            with suppress(Error):  # a `[]` may have no known type
                run.propose(body, baseline.STAGE)

    def _update(self, observer: Observer) -> None:
        observer.update(self.progress(self._elapsed()))
        self._warn(observer)

    def _warn(self, observer: Observer) -> None:
        while self._run.warnings:
            observer.warn(self._run.warnings.pop(0))

    def _conclude(self, observer: Observer, is_judged: bool) -> Learned:
        run = self._run
        self._warn(observer)
        for remark in run.archive.take_remarks():
            observer.note(remark)
        if not run.archive.has_acceptable_best:
            raise ShortfallError(*self._alone(lambda: shortfall(run, self._ending)).diagnostics)
        if is_judged and (best := run.archive.best) and (confidence := self._assess()) is not None:
            if confidence < run.problem.settings.confidence:
                raise ShortfallError(*self._alone(lambda: doubt.refusal(run, best, confidence)).diagnostics)
            if suspect := self._alone(lambda: slip(run)):
                observer.warn(suspect)
            elif confidence < SURE:
                observer.note(self._alone(lambda: doubt.note(run, best)))
        learned, previous = self.keep(), self.problem.previous
        if previous is not None and (kept := self.kept):
            changed = self._alone(lambda: correction.changes(run, previous, kept.body))
            if changed:
                observer.note(changed)
        if outliers := sorted({row for each in self.appraisals for row in each.outliers}):
            observer.note(self._alone(lambda: doubt.outliers_note(run, outliers)))
        return learned

    def _assess(self) -> float | None:
        run = self._run
        if self._confidence is None and run.archive.has_acceptable_best and (best := run.archive.best):
            self._confidence = self._alone(lambda: run.confidence(best))
        return self._confidence

    def _closing_time(self) -> float:
        archive = self._run.archive
        if self._run.verifier.is_noisy:
            return noise.seconds_to_settle(self._run, self._seconds + self._elapsed())
        is_done = archive.best is not None and archive.is_simplified(archive.best)
        programs = len(archive.candidates) if self.problem.form.objectives else 1
        return 0.0 if is_done else programs * seconds_to_simplify(archive.best, self._run.verifier)

    def _budget_ending(self) -> str:
        run = self._run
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
                if not (self._run.verifier.stop or (self._run.stop and isinstance(error, KeyboardInterrupt))):
                    raise
                return False
        return True

    def _work(self) -> None:
        run, self._was_stopped, self._is_simplifying = self._run, True, False
        with collecting_garbage(), closing(run.executor):
            self._stepper.run_on()
            self._was_stopped = bool(run.stop)
            self._simplify()
            self._stepper.seek_near_fits()

    def _simplify(self) -> None:
        run, archive = self._run, self._run.archive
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
