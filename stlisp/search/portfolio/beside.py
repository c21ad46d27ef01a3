"""Runs evolution beside a round of deduction, on the other cores, with one result at any number of them.

The evolution counts as if it had run after the round, and not at all if the round found a fit. So it runs on
a copy, which is kept or dropped when the round ends.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from stlisp.search.parallel.executor import cores
from stlisp.search.portfolio.phases import Deferred
from stlisp.search.run import Run

if TYPE_CHECKING:
    from stlisp.search.deduce.deduction import Deduction
    from stlisp.search.gp.lexicase.evolution import Evolution


class Beside:
    """Gives evolution, in each step, as many ticks as deduction has had so far, and its near misses."""

    def __init__(self, run: Run, deduction: Deferred["Deduction"], evolution: Deferred["Evolution"]) -> None:
        self._run, self._deduction, self._evolution = run, deduction, evolution
        self._thread = ThreadPoolExecutor(1, "stlisp-evolution")

    @property
    def stage(self) -> str:
        return self._deduction.stage

    def step(self) -> bool:
        run, deduction, evolution = self._run, self._deduction.strategy, self._evolution.strategy
        evolution.sow(deduction.near_misses)
        settings, until = run.problem.settings, evolution.ticks + deduction.meter.ticks
        workers = run.problem.threads or cores()
        if workers == 1 or settings.evaluations or settings.generations:  # a count must run out in one order
            self._deduction.step()
            if not run.solved:
                _evolve(evolution, run, until, workers, threading.Event())
        else:
            self._step_at_once(until, workers - 1)
        self._evolution.strategy.report()
        return not self._deduction.is_over

    def _step_at_once(self, until: int, workers: int) -> None:
        run, deduction, cancelled = self._run, self._deduction.strategy, threading.Event()
        twin, fork = self._evolution.strategy.copy(), run.fork()
        rounds, evaluations = deduction.rounds, run.evaluations
        beside = self._thread.submit(_evolve, twin, fork, until, workers, cancelled)
        try:
            self._deduction.step()
        finally:
            if run.solved or deduction.rounds == rounds:
                cancelled.set()
            has_fit = not beside.result()
        if not run.solved and (has_fit or not cancelled.is_set()):
            self._evolution.strategy = twin
            run.count(fork.evaluations - evaluations)


def _evolve(evolution: "Evolution", run: Run, until: int, together: int, cancelled: threading.Event) -> bool:
    """Runs evolution until the tick count. Returns False as soon as it finds a fit."""
    while evolution.ticks < until and run.allowance:
        if cancelled.is_set() or run.stop or evolution.is_exhausted:
            break
        if not evolution.epoch(run, together):
            return False
    return True
