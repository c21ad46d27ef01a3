"""`:cluster`: islands advanced by the workers of a Dask scheduler.

A context goes to each worker once. An island goes there and back every epoch, so no worker holds anything
that the search could miss: Dask runs a lost worker's tasks again elsewhere, and an epoch that the cluster
cannot do at all is done here. A stop abandons the epoch under way, which leaves the islands as they were.
"""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import dask
import distributed

from stlisp.background import in_background
from stlisp.diagnostics import Error, Span, Stage
from stlisp.search import remote
from stlisp.search.executor import CONTEXTS_KEPT, Executor
from stlisp.search.strategy import Arrays, Context, Stop

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 5  # to join
SECONDS_BETWEEN_CHECKS = 2.0  # that the cluster still has workers
SECONDS_BETWEEN_POLLS = 0.02  # of the stop
SECONDS_TO_CLOSE, SECONDS_TO_CLOSE_IN_HASTE = 2.0, 0.03

ATTEMPTS = 3

_Outcome = tuple[int, bytes]


class _Sent(NamedTuple):
    """A context, and the workers that have it."""

    key: str
    pickled: bytes
    holders: set[str]


class _LostError(Exception):
    """The cluster has no workers that can search, or no scheduler."""


@contextmanager
def _talking() -> Iterator[None]:
    """Dask says in many ways that its scheduler has gone, a bare `Exception` among them."""
    try:
        yield
    except Exception as error:
        raise _LostError from error


class Cluster:
    def __init__(
        self, address: str, place: Span, stop: Stop, local: Executor, note: Callable[[str], None]
    ) -> None:
        self._address, self._place, self._stop, self._local, self._note = address, place, stop, local, note
        self._sent: dict[Context, _Sent] = {}
        self._fit: set[str] = set()
        self._unfit: set[str] = set()
        self._is_lost = False
        self._client = self._connect()
        try:
            self._meet_first_workers()
        except BaseException:
            self.close()
            raise

    def _error(self, message: str, hint: str) -> Error:
        return Error.at(Stage.RUN, message, self._place, hint)

    def _connect(self) -> Any:
        hint = "`dask scheduler` starts one, and prints its address"
        if not self._address.strip():
            raise self._error(":cluster needs the address of a Dask scheduler", hint)
        try:
            return distributed.Client(self._address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except Exception as error:
            raise self._error(
                f"cannot reach a Dask scheduler at {self._address}: {_cause(error)}", hint
            ) from None

    def _meet_first_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            message = f"the Dask scheduler at {self._address} has no workers"
            raise self._error(message, f"`dask worker {self._address}` starts one") from None
        for complaint in self._vet(set(self._client.nthreads())):
            raise self._error(complaint, "install the same stlisp on every machine")

    def _vet(self, workers: set[str]) -> list[str]:
        """What is wrong with those that are new. One that cannot be reached is only on its way out."""
        own, complaints = remote.edition(), []
        for worker, theirs in self._run(remote.edition, workers - self._fit - self._unfit).items():
            if theirs == own:
                self._fit.add(worker)
            elif not isinstance(theirs, OSError):
                self._unfit.add(worker)
                has = f"has {theirs}" if isinstance(theirs, str) else f"cannot load it: {_cause(theirs)}"
                complaints.append(f"this is {own}, but the worker at {worker} {has}")
        return complaints

    def _run(
        self, function: Callable[..., object], workers: set[str], *arguments: object
    ) -> dict[str, object]:
        return (
            self._client.run(function, *arguments, workers=list(workers), on_error="return")
            if workers
            else {}
        )

    def advance(self, context: Context, islands: Sequence[Arrays], allowance: int) -> list[int]:
        if len(islands) == 1:  # nothing would run beside it, so sending it could only cost time
            return self._local.advance(context, islands, allowance)
        pickled = [pickle.dumps(island) for island in islands]
        epoch = in_background(lambda: self._epoch(self._sending(context), pickled, allowance))
        while wait([epoch], SECONDS_BETWEEN_POLLS).not_done:
            if self._stop:
                return [0] * len(islands)
        try:
            outcomes, self._is_lost = epoch.result(), False
        except _LostError:
            if not self._is_lost:
                self._note(f"the cluster at {self._address} is lost; until it is back, the search runs here")
            self._is_lost = True
            return self._local.advance(context, islands, allowance)
        for island, (_, advanced) in zip(islands, outcomes, strict=True):
            island.clear()
            island.update(pickle.loads(advanced))
        return [spent for spent, _ in outcomes]

    def close(self) -> None:
        self._local.close()
        wait([in_background(self._leave)], SECONDS_TO_CLOSE_IN_HASTE if self._stop else SECONDS_TO_CLOSE)

    def _leave(self) -> None:
        with suppress(_LostError), _talking():
            for sent in list(self._sent.values()):
                self._run(remote.release, sent.holders, sent.key)
        self._client.close()

    def _sending(self, context: Context) -> _Sent:
        sent = self._sent.pop(context, None) or _Sent(uuid.uuid4().hex, pickle.dumps(context), set())
        self._sent[context] = sent
        if len(self._sent) > CONTEXTS_KEPT:
            oldest = self._sent.pop(next(iter(self._sent)))
            with _talking():
                self._run(remote.release, oldest.holders, oldest.key)
        return sent

    def _epoch(self, sent: _Sent, islands: list[bytes], allowance: int) -> list[_Outcome]:
        outcomes: dict[int, _Outcome] = {}
        for attempt in range(ATTEMPTS):
            if attempt == ATTEMPTS - 1:
                sent.holders.clear()  # so far only new workers were sent it, but an old one dropped it
            left = [index for index in range(len(islands)) if index not in outcomes]
            with _talking():
                tasks = self._submit(sent, [islands[index] for index in left], allowance)
            outcomes |= {index: each for index, each in zip(left, self._gather(tasks), strict=True) if each}
            if len(outcomes) == len(islands):
                return [outcomes[index] for index in range(len(islands))]
        raise _LostError

    def _workers(self) -> set[str]:
        """Those that can search now."""
        present = set(self._client.nthreads()) if self._client.status == "running" else set()
        for complaint in self._vet(present):
            self._note(f"{complaint}, so it is left out")
        if not present & self._fit:
            raise _LostError
        return present & self._fit

    def _submit(self, sent: _Sent, islands: list[bytes], allowance: int) -> list[Any]:
        workers = self._workers()
        self._run(remote.hold, workers - sent.holders, sent.key, sent.pickled)
        sent.holders.update(workers)
        placing = {"workers": list(workers), "allow_other_workers": True} if self._unfit else {}
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            tasks = self._client.map(
                remote.advance, islands, context_key=sent.key, allowance=allowance, pure=False, **placing
            )
        return list(tasks)

    def _gather(self, tasks: list[Any]) -> list[_Outcome | None]:
        """A task's own exception is raised as it is."""
        with _talking():
            failed = [task for task in self._finished(tasks) if task.status == "error"]
            if not failed:
                return list(self._client.gather(tasks))
            error, trace = failed[0].exception(), failed[0].traceback()
        raise _LostError if isinstance(error, distributed.KilledWorker) else error.with_traceback(trace)

    def _finished(self, tasks: list[Any]) -> list[Any]:
        while True:
            try:
                with self._client.as_current():
                    distributed.wait(tasks, SECONDS_BETWEEN_CHECKS)
                return tasks
            except TimeoutError:
                self._workers()


def _cause(error: object) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
