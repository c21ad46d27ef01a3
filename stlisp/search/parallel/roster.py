"""Tracks which of a Dask scheduler's workers can search now.

Dask waits for minutes on a process that is frozen or cut off. So each question goes out on a thread of its
own, and whoever has not answered within seconds is left out until the answer comes.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from stlisp.background import in_background
from stlisp.machine.jit import seconds_compiling
from stlisp.search.parallel import remote

SECONDS_TO_ANSWER = 4.0
SECONDS_TO_LOAD = 30.0  # for a worker's first import of stlisp
SLOWEST_BYTES_A_SECOND = 1e6


class LostError(Exception):
    """The cluster has no workers that can search, or no scheduler."""


def cause(error: object) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


class Roster:
    def __init__(self, client: Any, note: Callable[[str], None]) -> None:
        self._client, self._note = client, note
        self._fit: dict[str, float] = {}  # with the seconds that each had spent compiling when last asked
        self._unfit: set[str] = set()
        self._late: dict[str, Future[Any]] = {}
        self._listing: Future[dict[str, int]] | None = None
        self.threads = 0  # of the workers that were last found able

    def able(self, complain: Callable[[str], None] | None = None) -> set[str]:
        """Raises `LostError` if there are none. `complain` hears of a new one of another version."""
        present = self._present()
        self._late = {worker: call for worker, call in self._late.items() if not call.done()}
        new = present.keys() - self._fit.keys() - self._unfit - self._late.keys()
        for complaint in self._vet(new):
            complain(complaint) if complain else self._note(f"{complaint}, so it is left out")
        able = (present.keys() & self._fit.keys()) - self._late.keys()
        if not able:
            raise LostError
        self.threads = sum(present[worker] for worker in able)
        return able

    def seconds_compiling(self, workers: set[str]) -> float:
        """Returns the longest that any of these workers has spent compiling since it was last asked."""
        answers = self.ask(seconds_compiling, workers)
        totals = {worker: total for worker, total in answers.items() if isinstance(total, float)}
        longest = max((total - self._fit[worker] for worker, total in totals.items()), default=0.0)
        self._fit |= totals
        return longest

    def send(self, workers: set[str], key: str, pickled: bytes) -> set[str]:
        """Gives those that now hold the context."""
        patience = SECONDS_TO_ANSWER + len(workers) * len(pickled) / SLOWEST_BYTES_A_SECOND
        answers = self.ask(partial(remote.hold, key, pickled), workers, patience)
        return {worker for worker, answer in answers.items() if not isinstance(answer, Exception)}

    def ask(
        self, function: Callable[[], object], workers: Iterable[str], patience: float = 0
    ) -> dict[str, object]:
        """Returns what the function gives or raises on each worker that answers in time."""
        calls = {
            worker: in_background(partial(self._client.run, function, workers=[worker]))
            for worker in workers
            if worker not in self._late
        }
        late = wait(calls.values(), patience or SECONDS_TO_ANSWER).not_done
        for worker in [worker for worker, call in calls.items() if call in late]:
            self._late[worker] = calls.pop(worker)
            self._note(f"the worker at {worker} does not answer, so it is left out until it does")
        return {worker: call.exception() or call.result()[worker] for worker, call in calls.items()}

    def _present(self) -> dict[str, int]:
        """Returns the number of threads of each worker."""
        if self._client.status != "running" or (self._listing and not self._listing.done()):
            raise LostError
        self._listing = in_background(self._client.nthreads)
        try:
            return self._listing.result(SECONDS_TO_ANSWER)
        except Exception as error:
            raise LostError from error

    def _vet(self, workers: set[str]) -> list[str]:
        """Finds what is wrong with these workers. One that cannot be reached is only on its way out."""
        own, complaints = remote.edition(), []
        awake = self.ask(int, workers)  # which needs no import, and so is answered at once
        for worker, theirs in self.ask(remote.edition, awake, SECONDS_TO_LOAD).items():
            if theirs == own:
                self._fit[worker] = 0.0
            elif not isinstance(theirs, OSError):
                self._unfit.add(worker)
                has = f"has {theirs}" if isinstance(theirs, str) else f"cannot load it: {cause(theirs)}"
                complaints.append(f"this is {own}, but the worker at {worker} {has}")
        self.seconds_compiling(workers & self._fit.keys())
        return complaints
