"""Runs one `evolve`, and gives its result or its shortfall. `sittings` does the searching."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error
from stlisp.machine.values import Value
from stlisp.search import regression
from stlisp.search.confidence.judge import SURE
from stlisp.search.confidence.reading import Inputs
from stlisp.search.confidence.review import Review, review
from stlisp.search.driver import correction, doubt, pinned
from stlisp.search.driver.logbook import Callback
from stlisp.search.driver.shortfall import near_fit, shortfall, slip
from stlisp.search.driver.sittings import Sittings
from stlisp.search.evaluate.harness import Harness
from stlisp.search.problem import Problem
from stlisp.search.problem.from_form import holding_out
from stlisp.search.progress import Appraisal, Candidate, Observer, Progress, Report
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.types.evolve import Evolve
from stlisp.types.scope import Scope

if TYPE_CHECKING:
    from stlisp.search.classify.chances import Chances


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


def _without_files(problem: Problem) -> Problem:
    return replace(problem, settings=replace(problem.settings, checkpoint=None, log=None))


class Search:
    """Decides what a search may bind, and answers questions about what it found."""

    def __init__(self, task: Evolve | Problem, compiler: Compiler, callback: Callback | None = None) -> None:
        self._sittings = Sittings(task, compiler, callback)
        self.problem, self._alone = self._sittings.problem, self._sittings.alone
        self.kept: Candidate | None = None  # the program that was last given to be bound
        self.appraisals: list[Appraisal] = []  # of each result of that program, if it is a formula for data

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
        self._sittings.propose(pinned.candidate_body(self.problem.form), pinned.STAGE)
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

    @property
    def _run(self) -> Run:
        return self._sittings.run

    @property
    def was_interrupted(self) -> bool:
        return self._sittings.was_interrupted

    @property
    def harness(self) -> Harness:
        return self._run.harness

    def set_up(self) -> Run:
        """Copies what the search needs of the session's machine, which it then never touches again."""
        return self._run

    def restart_clock(self) -> None:
        """Leaves the set-up out of the budget, for a caller that counts it as loading the data."""
        self.set_up()
        self._sittings.restart_clock()

    def run(self, observer: Observer) -> Learned:
        """Searches, and defines the function. Raises an `Error` if the requirements are not met."""
        learned = self.learn(observer)
        self.problem.form.scope.define(learned.body)
        return learned

    def learn(self, observer: Observer) -> Learned:
        """Searches, and leaves it to the caller to bind the result."""
        if self._sittings.recall():
            # A finished search was bound then, so only a threshold that is written out counts now.
            return self._conclude(observer, is_judged=":confidence" in self.problem.form.options)
        return self._sit(observer)

    def more(self, seconds: float | None, observer: Observer) -> Learned:
        """Goes on with the same search, by default for as long as it first had."""
        self._sittings.extend(seconds)
        return self._sit(observer)

    def keep(self, candidate: Candidate | None = None) -> Learned:
        """Returns the best program, or another one, whether or not it meets the requirements."""
        return self._alone(lambda: self._keep(candidate))

    def _keep(self, candidate: Candidate | None) -> Learned:
        run = self._run
        self.kept = candidate = candidate or run.archive.best
        if candidate is None:
            raise shortfall(run, self._sittings.ending)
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
            seconds=self._sittings.seconds,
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
            raise self._alone(lambda: shortfall(run, self._sittings.ending))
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
            raise self._alone(lambda: shortfall(run, self._sittings.ending))
        return self._alone(lambda: doubt.request(run, best, "an example"))

    def definition(self, candidate: Candidate) -> Datum:
        form = self.problem.form
        return form.scope.definition(form.with_locals(candidate.body))

    def front(self) -> list[Candidate]:
        return self._run.archive.front()

    def learned_front(self) -> list[Learned]:
        return self._alone(lambda: list(map(self._learned, self.front())))

    def progress(self) -> Progress:
        return self._sittings.progress()

    def _sit(self, observer: Observer) -> Learned:
        self._sittings.sit(observer)
        return self._conclude(observer, self.problem.is_judged)

    def _conclude(self, observer: Observer, is_judged: bool) -> Learned:
        run = self._run
        self._sittings.warn(observer)
        for remark in run.archive.take_remarks():
            observer.note(remark)
        if not run.archive.has_acceptable_best:
            raise ShortfallError(*self._alone(lambda: shortfall(run, self._sittings.ending)).diagnostics)
        if is_judged and (best := run.archive.best) and (confidence := self._sittings.assess()) is not None:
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
