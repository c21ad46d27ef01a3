"""Defines the executor, which advances islands. Its choice changes the time, never the result."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

from stlisp.recursion import deep_recursion
from stlisp.search.strategy import Arrays, SharedContext, Stop

CONTEXTS_KEPT = 4  # each has a machine, so a search that makes many must not keep them all
SECONDS_BETWEEN_POLLS = 0.02  # of the stop, while other processes work
SECONDS_WORTH_SHARING = 0.004  # among threads
PIECES_PER_WORKER = 8  # at most; a worker that is done early then has another to take


class Plan(NamedTuple):
    executor: "Executor"
    pieces: int
    seconds_ahead: float = 0.0  # of work that is not needed yet, but should go along to save a round trip


def pieces_for(seconds: float, workers: int, shortest: float) -> int:
    """Cuts work into a few pieces for each worker, none of which is much under `shortest` seconds."""
    pieces = int(seconds / shortest) if workers > 1 else 1
    return max(1, pieces if pieces < workers else workers * min(pieces // workers, PIECES_PER_WORKER))


class Executor(Protocol):
    def plan(self, seconds: float) -> Plan:
        """Says who should do work that would take one core so long, and as how many islands."""

    def advance(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> list[int]:
        """Advances each island in place, and returns the evaluations that each one finished."""

    def close(self) -> None: ...


class Opened(threading.local):
    """Gives each thread a worker of its own for a context."""

    def __init__(self, stop: Stop) -> None:
        self._open = lru_cache(CONTEXTS_KEPT)(lambda context: context.open(stop))

    def advance(self, context: SharedContext, island: Arrays, allowance: int) -> int:
        with deep_recursion():
            return int(self._open(context)(island, allowance))


class Threads:
    """Advances islands on threads. A lone island, or the work of a lone worker, stays on the caller's."""

    def __init__(self, workers: int | None, stop: Stop) -> None:
        self._workers, self._stop, self._opened = workers, stop, Opened(stop)

    @cached_property
    def _count(self) -> int:
        return self._workers or cores()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor | None:
        return ThreadPoolExecutor(self._count, "stlisp-island") if self._count > 1 else None

    def plan(self, seconds: float) -> Plan:
        is_long = seconds >= SECONDS_WORTH_SHARING
        return Plan(self, pieces_for(seconds, self._count, SECONDS_WORTH_SHARING / 2) if is_long else 1)

    def advance(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> list[int]:
        each = self._pool.map if len(islands) > 1 and self._pool else map
        return list(each(lambda island: self._advance(context, island, allowance), islands))

    def close(self) -> None:
        if pool := vars(self).get("_pool"):
            pool.shutdown()
        self._opened = Opened(self._stop)

    def _advance(self, context: SharedContext, island: Arrays, allowance: int) -> int:
        try:
            return self._opened.advance(context, island, allowance)
        except BaseException:
            self._stop.request()  # nobody will look at the other islands
            raise


def cores() -> int:
    """Returns how many cores this process may use, under its affinity and its container's CPU quota."""
    from joblib import cpu_count  # a short search never asks, and so does not wait for the import

    return int(cpu_count())
