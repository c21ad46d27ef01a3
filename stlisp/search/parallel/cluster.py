"""Advances islands on the workers of a Dask scheduler, for `:cluster`.

A context goes to each worker once. An island goes there and back every epoch, so no worker holds anything
that the search could miss: an epoch that loses a worker is done again without it, and one that the cluster
cannot do at all is done here. A stop abandons the epoch under way, which leaves the islands as they were.
"""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

import dask
import distributed

from stlisp.background import in_background
from stlisp.diagnostics import Error, Span, Stage
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel import remote
from stlisp.search.parallel.executor import CONTEXTS_KEPT, SECONDS_BETWEEN_POLLS, Executor, Plan, pieces_for
from stlisp.search.parallel.packing import for_a_cluster
from stlisp.search.parallel.roster import LostError, Roster, cause
from stlisp.search.strategy import Arrays, SharedContext, Stop

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 5  # to join
SECONDS_BETWEEN_CHECKS, MORE_FOR_EACH_WORKER = 0.2, 0.02  # of who is compiling, and who has fallen silent
SECONDS_TO_CLOSE, SECONDS_TO_CLOSE_IN_HASTE = 2.0, 0.03
SECONDS_IN_A_PIECE = 0.025  # at least, since a task takes Dask several milliseconds
SECONDS_IN_A_SPARE_PIECE = 0.25  # of those beyond one for each thread, which only even out the load
SECONDS_AHEAD = 0.5  # for each thread; no progress shows meanwhile

ATTEMPTS = 3

_Outcome = tuple[int, bytes]


class _Sent(NamedTuple):
    """Holds a context, and the workers that have it."""

    key: str
    pickled: bytes
    holders: set[str]


@contextmanager
def _talking() -> Iterator[None]:
    """Guards talk with Dask, which says in many ways that its scheduler has gone, `Exception` included."""
    try:
        yield
    except Exception as error:
        raise LostError from error


class Cluster:
    """Executes epochs on Dask. `excuse` is told how long an epoch has waited on a worker's compiler."""

    def __init__(
        self,
        address: str,
        place: Span,
        stop: Stop,
        local: Executor,
        note: Callable[[str], None],
        excuse: Callable[[float], None],
    ) -> None:
        self._address, self._place, self._stop, self._local, self._note = address, place, stop, local, note
        self._sent: dict[SharedContext, _Sent] = {}
        self._excuse, self._is_lost = excuse, False
        self._tasks: list[Any] = []  # the last ones; Dask delays what follows their release by 10 ms
        self._client = self._connect()
        self._roster = Roster(self._client, note)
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
                f"cannot reach a Dask scheduler at {self._address}: {cause(error)}", hint
            ) from None

    def _meet_first_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            message = f"the Dask scheduler at {self._address} has no workers"
            raise self._error(message, f"`dask worker {self._address}` starts one") from None
        with suppress(LostError):  # they are all silent, so the search starts here
            self._roster.able(self._refuse_version)

    def _refuse_version(self, complaint: str) -> NoReturn:
        raise self._error(complaint, "install the same stlisp on every machine")

    def plan(self, seconds: float) -> Plan:
        threads = self._roster.threads
        if seconds < 2 * SECONDS_IN_A_PIECE or threads < 2:
            return self._local.plan(seconds)
        one_each = min(pieces_for(seconds, threads, SECONDS_IN_A_PIECE), threads)
        pieces = max(one_each, pieces_for(seconds, threads, SECONDS_IN_A_SPARE_PIECE))
        return Plan(self, pieces, SECONDS_AHEAD * threads)

    def advance(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> list[int]:
        if len(islands) == 1:  # nothing would run beside it, so sending it could only cost time
            return self._local.advance(context, islands, allowance)
        pickled = [pickle.dumps(island) for island in islands]
        epoch = in_background(lambda: self._epoch(self._sending(context), pickled, allowance))
        while wait([epoch], SECONDS_BETWEEN_POLLS).not_done:
            if self._stop:
                return [0] * len(islands)
        try:
            outcomes, self._is_lost = epoch.result(), False
        except LostError:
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
        for sent in list(self._sent.values()):
            self._release(sent)
        self._client.close()

    def _release(self, sent: _Sent) -> None:
        self._roster.ask(partial(remote.release, sent.key), list(sent.holders))

    def _sending(self, context: SharedContext) -> _Sent:
        sent = self._sent.pop(context, None) or _Sent(uuid.uuid4().hex, for_a_cluster(context), set())
        self._sent[context] = sent
        if len(self._sent) > CONTEXTS_KEPT:
            self._release(self._sent.pop(next(iter(self._sent))))
        return sent

    def _epoch(self, sent: _Sent, islands: list[bytes], allowance: int) -> list[_Outcome]:
        outcomes: dict[int, _Outcome] = {}
        for attempt in range(ATTEMPTS):
            if attempt == ATTEMPTS - 1:
                sent.holders.clear()  # so far only new workers were sent it, but an old one dropped it
            left = [index for index in range(len(islands)) if index not in outcomes]
            results = self._attempt(sent, [islands[index] for index in left], allowance)
            outcomes |= {index: each for index, each in zip(left, results, strict=False) if each}
            if len(outcomes) == len(islands):
                return [outcomes[index] for index in range(len(islands))]
        raise LostError

    def _attempt(self, sent: _Sent, islands: list[bytes], allowance: int) -> list[_Outcome | None]:
        """Runs an epoch on the cluster. The result is empty if a worker drops out on the way."""
        workers = self._roster.able()
        sent.holders.update(self._roster.send(workers - sent.holders, sent.key, sent.pickled))
        if not (workers := workers & sent.holders):
            return []
        with _talking():
            self._tasks = tasks = self._submit(sent, islands, allowance, workers)
        results, checked = in_background(lambda: self._gather(tasks)), clock()
        while wait([results], SECONDS_BETWEEN_CHECKS + MORE_FOR_EACH_WORKER * len(workers)).not_done:
            compiling, before, checked = self._roster.seconds_compiling(workers), checked, clock()
            self._excuse(min(compiling, checked - before))
            if not workers <= self._roster.able():
                in_background(lambda: self._client.cancel(tasks))
                return []
        return results.result()

    def _submit(self, sent: _Sent, islands: list[bytes], allowance: int, workers: set[str]) -> list[Any]:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            tasks = self._client.map(
                remote.advance,
                islands,
                context_key=sent.key,
                allowance=allowance,
                pure=False,
                workers=list(workers),
            )
        return list(tasks)

    def _gather(self, tasks: list[Any]) -> list[_Outcome | None]:
        """Waits for the tasks' results. A task's own exception is raised as it is."""
        with _talking():
            with self._client.as_current():
                distributed.wait(tasks)
            failed = [task for task in tasks if task.status == "error"]
            if not failed:
                return list(self._client.gather(tasks))
            error, trace = failed[0].exception(), failed[0].traceback()
        raise LostError if isinstance(error, distributed.KilledWorker) else error.with_traceback(trace)
