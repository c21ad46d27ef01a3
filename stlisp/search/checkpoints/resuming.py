"""Saves a search as it goes, and takes it up again.

A strategy's state is saved only after a step that nothing cut short, so going on from it takes the course of
a search that was never stopped. A state that does not fit any more gives way to the stored programs, which
become part of `:start`. Every stored program is checked and scored again before it counts.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stlisp.compiler.compiler import Compiler
from stlisp.data.table import listed
from stlisp.diagnostics import Error, Stage
from stlisp.machine.declaration import GENERAL, Hosted, Primitive
from stlisp.search import strategy
from stlisp.search.archive import is_sound
from stlisp.search.checkpoints import file
from stlisp.search.checkpoints.file import Effort, Saved, Snapshot, Standing, StoredProgram
from stlisp.search.checkpoints.identity import digest, identify
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.build import build
from stlisp.search.problem import Problem
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.needs import calls_python, searched_with
from stlisp.types.references import reachable
from stlisp.types.tree import Expression, Function

SHORTEST_GAP, LONGEST_GAP = 0.5, 60.0
GAPS_IN_AN_AGE = 10
SAVES_IN_A_GAP = 50

RECENT_PROGRAMS = 16  # kept besides the front, since held-out rows may yet favour one
SAME_SCORE = 1e-12
LEAST_SHARE_LEFT = 0.05  # of `:seconds`, to finish a search that was killed at the very end
NO_LIMITS = Effort(0, 0, 0.0)
_WITHOUT_STATE = " with its programs alone, since stlisp or the order of the rows has changed"


class Checkpoint:
    """Keeps one search's file. Its `problem` is the one to search, with the stored programs in `:start`."""

    def __init__(self, path: Path, problem: Problem, compiler: Compiler) -> None:
        self._path, self._place = path, problem.form.place(":checkpoint")
        self.problem, settings = problem, problem.settings
        self._budget = Effort(
            settings.evaluations or 0, settings.generations or 0, float(settings.seconds or 0)
        )
        self._specification, order = identify(problem, compiler)
        self._fit = digest([build(), order])
        self._due, self._has_written, self._is_failing = 0.0, False, False
        self._saved = saved = self._read()
        self._state: Snapshot | None = None
        self._start = [program.body for program in saved.standing.programs] if saved else []
        if saved and saved.state and saved.state.fit == self._fit:
            self._state, self._start = saved.state, saved.state.start
        start = (*problem.form.start, *filter(None, map(self._body, self._start)))
        self.problem = replace(problem, form=replace(problem.form, start=start))

    def _read(self) -> Saved | None:
        saved = file.read(self._path, self._place)
        if saved is not None and saved.specification != self._specification:
            then, now = saved.specification, self._specification
            changed = listed(name for name in now | then if now.get(name) != then.get(name))
            message = f"{self._path} is the checkpoint of another specification, which differs in {changed}"
            hint = "it is left as it is; undo the change, or name another file to start again"
            raise Error.at(Stage.RUN, message, self._place, hint)
        return saved

    def recall(self, run: Run) -> tuple[float, bool]:
        """Restores the programs and the counts. Gives the seconds spent, and whether the search is over."""
        saved = self._saved
        if saved is None:
            return 0.0, False
        is_over = saved.finished_within is not None and not _exceeds(self._budget, saved.finished_within)
        standing = self._state.standing if self._state and not is_over else saved.standing
        evaluations, generations, seconds = standing.effort
        run.restore_counts(evaluations, generations)
        has_best, has_changed = self._propose(run, standing.programs)
        if has_changed and calls_python(self.problem.form):  # whose code and data no digest covers
            run.restore_counts(0, 0)
            run.warnings.append(f"the scores in {self._path} have changed, so the search starts again")
            self._state, self._saved = None, replace(saved, standing=Standing(NO_LIMITS, []))
            return 0.0, False
        if is_over and has_best and (saved.finished_within != NO_LIMITS or run.archive.has_acceptable_best):
            run.warnings.append(f"this search had finished in {self._path}")
            return seconds, True
        how = "" if self._state else _WITHOUT_STATE
        run.warnings.append(f"going on from {run.evaluations:,} evaluations in {self._path}{how}")
        return seconds, False

    def seconds_left(self, spent: float) -> float | None:
        return max(self._budget.seconds - spent, self._budget.seconds * LEAST_SHARE_LEFT) or None

    @property
    def is_resumed(self) -> bool:
        return self._saved is not None

    def take_arrays(self) -> strategy.Arrays | None:
        """Returns the saved state of the strategy, if it fits.

        It is given only once, since it may be large.
        """
        state, self._state = self._state, None
        return state.arrays if state else None

    def step_ended(self, run: Run, searching: strategy.Strategy) -> None:
        if run.stop or run.is_spent or (began := clock()) < self._due:
            return
        standing = self._standing(run, began - run.started)
        self._write(run, standing, None, Snapshot(self._fit, self._start, standing, searching.save()))
        self._due = clock() + gap_after(standing.effort.seconds, clock() - began)

    def catch_up(self, run: Run) -> None:
        """Proposes the stored best again, if this search has stopped short of where the last one ended."""
        if self._saved is not None and run.evaluations < self._saved.standing.effort.evaluations:
            for program in self._saved.standing.programs[:1]:
                if body := self._body(program.body):
                    run.propose(body, program.stage)

    def finish(self, run: Run, seconds: float, by_itself: bool) -> None:
        """Saves a search that has ended. If its budget ended it, a larger one goes on from its last state."""
        budget, state = (NO_LIMITS, None) if by_itself else (self._budget, self._last_state())
        self._write(run, self._standing(run, seconds), budget, state)

    def suspend(self, run: Run, seconds: float) -> None:
        """Saves a search after Ctrl-C or a doubt, with its last state and the programs found since."""
        if self._has_written:
            self._write(run, self._standing(run, seconds), None, self._last_state())

    def _last_state(self) -> Snapshot | None:
        with suppress(Error):  # whatever has happened to the file must not cost the result
            return earlier.state if (earlier := self._read()) else None
        return None

    def _write(self, run: Run, standing: Standing, budget: Effort | None, state: Snapshot | None) -> None:
        """Writes the file. Only the first failure, before anything is at stake, ends the search."""
        try:
            file.write(self._path, Saved(self._specification, standing, budget, state), self._place)
            self._has_written, self._is_failing = True, False
        except Error as error:
            if not self._has_written:
                raise
            if not self._is_failing:
                run.warnings.append(f"the checkpoint is falling behind: {error.diagnostics[0].message}")
            self._is_failing = True

    def _standing(self, run: Run, seconds: float) -> Standing:
        archive, recent = run.archive, run.archive.candidates[-RECENT_PROGRAMS:]
        rivals = archive.fits if self.problem.is_judged else []  # on which the confidence depends
        kept = dict.fromkeys([archive.best, *archive.front(), *rivals, *recent] if archive.best else [])
        programs = [
            StoredProgram(
                flat(self.problem.form.scope.to_public(each.body)), each.stage, _lasting_score(run, each)
            )
            for each in kept
        ]
        return Standing(Effort(int(run.evaluations), int(run.generations), float(seconds)), programs)

    def _propose(self, run: Run, programs: Sequence[StoredProgram]) -> tuple[bool, bool]:
        """Proposes stored programs. Says whether the best still checks, and whether any score has changed."""
        bodies = [(self._body(program.body), program.stage) for program in programs]
        candidates = [run.propose(body, stage) if body else None for body, stage in bodies]
        if not candidates or (best := candidates[0]) is None:
            return False, False
        changed = list(map(_scores_otherwise, candidates, programs))
        if changed[0]:
            change = f"scored {programs[0].score:g} when it was saved, but now scores {best.score:g}"
            run.warnings.append(f"the best program in {self._path} {change}")
        if is_sound(best) and not any(changed):
            run.archive.restore(best)
        return True, any(changed)

    def _body(self, text: str) -> Datum | None:
        """Reads a stored body. Returns None if it no longer checks, or touches files as no block does."""
        form = self.problem.form
        with suppress(Error, ValueError):
            (body,) = map(form.scope.to_private, read_text(text, str(self._path)))
            if _outlets([form.scope.body(form.with_locals(body))]) <= _outlets(searched_with(form)):
                return body
        return None


def gap_after(age: float, saving: float) -> float:
    """Returns the seconds to the next save: a bounded share of the search's age, and many times a save."""
    return max(min(max(SHORTEST_GAP, age / GAPS_IN_AN_AGE), LONGEST_GAP), SAVES_IN_A_GAP * saving)


def _scores_otherwise(now: Candidate | None, then: StoredProgram) -> bool:
    if now is None or then.score is None:
        return False
    return not math.isclose(now.score, then.score, abs_tol=SAME_SCORE)


def _lasting_score(run: Run, program: Candidate) -> float | None:
    """Gives None for a score that is not finite, or that depends on what was drawn for this search."""
    is_drawn = program.is_refuted or run.verifier.is_noisy
    return float(program.score) if math.isfinite(program.score) and not is_drawn else None


def _exceeds(budget: Effort, earlier: Effort) -> bool:
    return any(old and (new > old or not new) for new, old in zip(budget, earlier, strict=True))


def _outlets(expressions: Iterable[Expression]) -> set[Primitive]:
    """Returns the primitives by which these can reach outside the machine."""
    reached = [each.builtin for code in expressions for each in reachable(code) if isinstance(each, Function)]
    primitives = [each for each in reached if isinstance(each, Primitive) and each.effect]
    return {each for each in primitives if isinstance(each.versions.get(GENERAL), Hosted)}
