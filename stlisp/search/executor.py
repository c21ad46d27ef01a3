"""Where islands are advanced. The choice of executor changes the time, never the result."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from stlisp.search.problem import Settings
from stlisp.search.strategy import Arrays, Context, Stop


class Executor(Protocol):
    def advance(self, context: Context, islands: Sequence[Arrays], allowance: int) -> list[int]:
        """Advance each island in place, and return the evaluations that each one finished."""

    def close(self) -> None: ...


class Threads:
    """Each thread opens a context once. A lone island stays on the caller's thread."""

    def __init__(self, workers: int, stop: Stop) -> None:
        self._pool = ThreadPoolExecutor(workers, "stlisp-island")
        self._stop = stop
        self._local = threading.local()

    def advance(self, context: Context, islands: Sequence[Arrays], allowance: int) -> list[int]:
        each = self._pool.map if len(islands) > 1 else map
        return list(each(lambda island: self._advance(context, island, allowance), islands))

    def close(self) -> None:
        self._pool.shutdown()

    def _advance(self, context: Context, island: Arrays, allowance: int) -> int:
        opened = vars(self._local)
        key = str(id(context))
        if key not in opened:
            opened[key] = context, context.open(self._stop)
        return int(opened[key][1](island, allowance))


def open_executor(settings: Settings, stop: Stop) -> Executor:
    return Threads(settings.workers or os.cpu_count() or 1, stop)
