"""Searches under a noisy score, by retrospective approximation (Chen and Schmeiser 2001).

A round is an ordinary search on the mean of a fixed sample of draws, which starts from the best program so
far. Its finds race on fresh draws, and the next round has a new sample. That is larger if the last one
misled the search, unless it was of a fair size and still led to a new winner. A round that ran its full
length is followed by a longer one, unless a small sample was what held it back.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stlisp.search.driver import noise
from stlisp.search.driver.rounds import Round
from stlisp.search.evaluate.harness import Harness
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays, Strategy
from stlisp.syntax.printer import flat

FIRST_GENERATIONS = 5
GROWTH, SMALL_SAMPLE, LARGEST_SAMPLE = 4, 16, 1_024
RACE_GAP = 1.5  # a race is due when the evaluations have grown by this factor


class Resampling:
    """A search that is taken up again begins a new round."""

    def __init__(self, run: Run, start: Callable[[Run], Strategy]) -> None:
        self._run, self._start = run, start
        self._round: Round | None = None
        self._rounds, self._sample, self._length, self._race_due = 0, 1, FIRST_GENERATIONS, 0.0
        self._champion = ""  # the source of the best program, when the round began

    @property
    def stage(self) -> str:
        return self._round.stage if self._round else "resampling"

    def step(self) -> bool:
        run = self._run
        current = self._round = self._round or self._begin()
        inner = current.run
        try:
            goes_on = current.step() and not inner.solved
        finally:
            self._enter_finds(current)
        is_over = not goes_on or inner.generations >= self._length
        if run.stop or run.is_spent or not (is_over or run.evaluations >= self._race_due):
            return True
        if inner.archive.best is None:
            return goes_on
        self._race_due = RACE_GAP * run.evaluations
        winner = noise.hold_race(run)
        if run.solved:
            rest = [each for each in run.archive.candidates if each is not winner]
            run.archive.reset(rest, noise.tested(run, winner))
        if run.solved or not is_over:
            return not run.solved
        is_exhausted = not (goes_on or inner.solved) and self._sample == LARGEST_SAMPLE
        was_misled = not goes_on or flat(inner.archive.best.body) != flat(winner.body)
        has_gained = goes_on and flat(winner.body) != self._champion
        if goes_on and not (was_misled and self._sample < SMALL_SAMPLE):
            self._length *= 2
        if was_misled and not (has_gained and self._sample >= SMALL_SAMPLE):
            self._sample = min(GROWTH * self._sample, LARGEST_SAMPLE)
        self._round = None
        return not is_exhausted

    def save(self) -> Arrays:
        return {"rounds": np.array([self._rounds, self._sample, self._length], np.int64)}

    def load(self, state: Arrays) -> None:
        self._rounds, self._sample, self._length = counts_in(state, 3, "rounds")
        require(1 <= self._sample <= LARGEST_SAMPLE and self._length > 0)

    def _enter_finds(self, current: Round) -> None:
        """Enters them for the next race, since a score on the round's own sample flatters them."""
        archive, finds = self._run.archive, current.take_finds()
        if finds and (best := archive.best or current.run.archive.best):
            archive.reset([*archive.candidates, *finds], best)

    def _begin(self) -> Round:
        run, problem, best = self._run, self._run.problem, self._run.archive.best
        self._rounds, self._champion = self._rounds + 1, flat(best.body) if best else ""
        first = run.first_draw(noise.TRAINING, self._rounds)
        posed = replace(
            problem,
            form=replace(problem.form, start=(*problem.form.start, *([best.body] if best else ()))),
            settings=replace(problem.settings, seed=first),
            draws=range(first, first + self._sample),
        )
        seeds = [(best.body, best.stage)] if best else []
        return Round(run, Harness(posed, run.harness.compiler), self._start, self._sample, seeds)
