"""Frees what earlier searches have left behind.

A finished search is a few objects in cycles around very large arrays. Python's collector counts objects and
not bytes, so by itself it would let several of them pile up.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from stlisp.search.kernels.clock import clock

SECONDS_WORTH_COLLECTING = 1.0  # of searching; a collection takes about a twentieth of that

_seconds_searched = 0.0


@contextmanager
def collecting_garbage() -> Iterator[None]:
    """Wraps a search, and first collects garbage if earlier ones ran long enough to have left much."""
    global _seconds_searched
    if _seconds_searched >= SECONDS_WORTH_COLLECTING:
        _seconds_searched = 0.0
        gc.collect()
    began = clock()
    try:
        yield
    finally:
        _seconds_searched += clock() - began
