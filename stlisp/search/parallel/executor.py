"""Defines the executor, which advances islands. Its choice changes the time, never the result."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Protocol

from stlisp.recursion import deep_recursion
from stlisp.search.strategy import Arrays, SharedContext, Stop

CONTEXTS_KEPT = 4  # each has a machine, so a search that makes many must not keep them all


class Executor(Protocol):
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
    def _pool(self) -> ThreadPoolExecutor | None:
        workers = self._workers or cores()
        return ThreadPoolExecutor(workers, "stlisp-island") if workers > 1 else None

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
