"""Room for the passes that recurse over programs, types and values."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PYTHON_FRAMES = 1_000_000  # frames of pure Python take no C stack

_lock = threading.Lock()
_outer_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """The limit belongs to the whole process, so the last thread to leave restores it."""
    with _lock:
        _outer_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_outer_limits[-1], PYTHON_FRAMES))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_outer_limits.pop())
