"""Where islands are advanced. The choice of executor changes the time, never the result."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Protocol

from stlisp.extras import require
from stlisp.search.problem import Problem
from stlisp.search.strategy import Arrays, Context, Stop

CONTEXTS_KEPT = 4  # each has a machine, so a search that makes many must not keep them all


class Executor(Protocol):
    def advance(self, context: Context, islands: Sequence[Arrays], allowance: int) -> list[int]:
        """Advance each island in place, and return the evaluations that each one finished."""

    def close(self) -> None: ...


class Opened(threading.local):
    """Gives each thread a worker of its own for a context."""

    def __init__(self, stop: Stop) -> None:
        self._open = lru_cache(CONTEXTS_KEPT)(lambda context: context.open(stop))

    def advance(self, context: Context, island: Arrays, allowance: int) -> int:
        return int(self._open(context)(island, allowance))


class Threads:
    """A lone island stays on the caller's thread, and so does all the work of a lone worker."""

    def __init__(self, workers: int, stop: Stop) -> None:
        self._pool = ThreadPoolExecutor(workers, "stlisp-island") if workers > 1 else None
        self._stop, self._opened = stop, Opened(stop)

    def advance(self, context: Context, islands: Sequence[Arrays], allowance: int) -> list[int]:
        each = self._pool.map if self._pool and len(islands) > 1 else map
        return list(each(lambda island: self._advance(context, island, allowance), islands))

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._opened = Opened(self._stop)

    def _advance(self, context: Context, island: Arrays, allowance: int) -> int:
        try:
            return self._opened.advance(context, island, allowance)
        except BaseException:
            self._stop.request()  # nobody will look at the other islands
            raise


def open_executor(problem: Problem, stop: Stop, note: Callable[[str], None]) -> Executor:
    settings = problem.settings
    threads = Threads(settings.workers or cores(), stop)
    if settings.cluster is None:
        return threads
    require("distributed", "dask[distributed]", ":cluster")
    from stlisp.search.cluster import Cluster

    return Cluster(settings.cluster, problem.form.place(":cluster"), stop, threads, note)


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
