"""Counts the work of enumeration and deduction, and ends it when the search must stop.

Work is counted in ticks, of some tens of nanoseconds each: about one call of a block, or four steps.
"""

from stlisp.machine.runtime import Runtime
from stlisp.search.run import Run


class HaltedError(Exception):
    """The budget is spent, or a stop was asked for."""


class Meter:
    def __init__(self, run: Run, runtime: Runtime) -> None:
        self.run, self._runtime = run, runtime
        self.ticks = 0
        run.stop.guard(runtime)

    def spend(self, ticks: int, evaluations: int = 0) -> None:
        self.ticks += ticks
        self.run.count(evaluations)
        self._runtime.raise_pending()
        if self.run.stop or not self.run.allowance:
            raise HaltedError
