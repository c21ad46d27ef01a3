"""Learns from `:like` or `:ensures` by counterexample-guided synthesis (Solar-Lezama and others 2006).

A round is an ordinary search on the rows so far, whose verifier also tests each fit. If it has only fits that
were refuted, their counterexamples join the rows and a new round begins. An input without one known result
is a case of a score instead of a row. Once a program has passed, more rounds look for one that scales better.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from stlisp.compiler.compiler import Compiler
from stlisp.search.driver.rounds import Round
from stlisp.search.evaluate.harness import Harness
from stlisp.search.oracles.property import Property
from stlisp.search.oracles.tester import Lesson, Tester
from stlisp.search.problem import Problem, Row
from stlisp.search.problem.from_form import step_limit_for
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.search.strategy import Stateless, Strategy

REFUTED_AT_ONCE = 4
QUICK_ROUNDS, ROUND_SHARE = 3, 1 / 2  # after so many, a round has this share of all the work so far
SLOW = 2  # the growth of a program for which a faster one is sought
PATIENCE = 1_000_000  # the evaluations for that, and for rows whose result is only one of several


class Refinement(Stateless):
    """The tester keeps the counterexamples, so a new one of these goes on from them."""

    def __init__(self, run: Run, tester: Tester, start: Callable[[Run], Strategy]) -> None:
        self._run, self._tester, self._start = run, tester, start
        self._round: Round | None = None
        self._growth_limit, self._may_guess = math.inf, True
        self._deadline: float = run.evaluations + PATIENCE
        self._rounds, self._is_outdated = 0, False  # the latter once there are rows that the round lacks
        self._shown: Candidate | None = None  # the round's best, when the outer run last heard of it

    @property
    def stage(self) -> str:
        return self._round.stage if self._round else "testing"

    def step(self) -> bool:
        run = self._run
        current = self._round = self._round or self._begin()
        inner, goes_on = current.run, self._advance(current)
        if run.stop or run.is_spent:
            return True
        new = current.take_finds()
        if inner.solved:
            return goes_on or self._seeks_faster()
        if run.solved and self._growth_limit == math.inf:  # by a program that misses only guessed rows
            return False
        refuted = sorted((each for each in new if each.is_refuted), key=lambda each: each.size)
        self._is_outdated |= self._tester.learn_from([each.body for each in refuted[:REFUTED_AT_ONCE]])
        if self._is_outdated and not (goes_on and self._is_young(inner)):
            self._round = None
        if goes_on and run.evaluations < self._deadline:
            return True
        if run.evaluations >= self._deadline:
            self._deadline = math.inf
            if run.solved:
                return False
            self._warn_of_unmet()
        if self._may_guess and any(len(each.results) > 1 for each in self._tester.lessons):
            self._may_guess, self._round = False, None
        return goes_on or self._round is None

    def _is_young(self, inner: Run) -> bool:
        """Says whether a round goes on with its old rows, lest chance fits end every one early."""
        return self._rounds > QUICK_ROUNDS and inner.evaluations < self._run.evaluations * ROUND_SHARE

    def _warn_of_unmet(self) -> None:
        if unmet := next((each for each in self._tester.lessons if not each.results), None):
            call = self._tester.call_text(unmet.inputs)
            self._run.warnings.append(f"no simple result has the property for {call}, so perhaps none has")

    def _seeks_faster(self) -> bool:
        run, best = self._run, self._run.archive.best
        if best is None or best.growth < SLOW:
            return False
        self._growth_limit, self._round = best.growth, None
        self._deadline = run.evaluations + max(PATIENCE, run.evaluations)
        return True

    def _advance(self, current: Round) -> bool:
        """Takes a step of the round, whose work and finds are the outer run's."""
        run, inner = self._run, current.run
        try:
            goes_on = current.step()
        finally:
            if inner.solved:
                self._adopt(inner)
        if (best := inner.archive.best) and best is not self._shown and not run.solved:
            self._shown = best
            run.propose(best.body, best.stage)
        return goes_on

    def _adopt(self, inner: Run) -> None:
        archive, best = self._run.archive, inner.archive.best
        if best and best is not self._shown:
            self._shown = best
            archive.add(best)
            archive.restore(best)
            if inner.archive.is_simplified(best):
                archive.mark_simplified(best.stage)
            self._run.record()

    def _begin(self) -> Round:
        self._is_outdated, self._rounds = False, self._rounds + 1
        return Round(self._run, Harness(*self._posed()), self._start)

    def _posed(self) -> tuple[Problem, Compiler]:
        problem, compiler, rows = self._run.problem, self._run.harness.compiler, list[Row]()
        open_: list[Lesson] = []
        for lesson in self._tester.lessons:
            if len(lesson.results) == 1 or (lesson.results and self._may_guess):
                rows.append(Row(lesson.inputs, lesson.results[0]))
            else:
                open_.append(lesson)
        if open_:
            problem, compiler = self._with_score(open_)
        examples = [*problem.examples, *rows]
        steps = step_limit_for(problem.form, examples, [each.inputs for each in open_])
        posed = replace(
            problem,
            examples=examples,
            places=[*problem.places, *[None] * len(rows)],
            step_limit=problem.settings.step_limit or steps,
            growth_limit=self._growth_limit,
        )
        return posed, compiler

    def _with_score(self, lessons: Sequence[Lesson]) -> tuple[Problem, Compiler]:
        run, tester = self._run, self._tester
        assert isinstance(tester, Property)
        compiler = run.harness.compiler.fork()
        form = replace(run.problem.form, fitness=tester.score([each.inputs for each in lessons], compiler))
        return replace(run.problem, form=form, settings=replace(run.problem.settings, goal=0.0)), compiler
