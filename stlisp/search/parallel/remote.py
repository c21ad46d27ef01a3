"""Runs on a Dask worker. It keeps a search's contexts, so that an epoch brings only an island."""

import pickle
import platform
from functools import cached_property

from stlisp.search.parallel.build import build
from stlisp.search.parallel.executor import Opened
from stlisp.search.strategy import SharedContext, Stop

CONTEXTS_HELD = 16  # a client that was killed never says that its own can go


class _Held:
    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self.stop = Stop()
        self.opened = Opened(self.stop)

    @cached_property
    def context(self) -> SharedContext:
        """Unpickles the context.

        A task does it, since it may take longer than a worker's event loop should.
        """
        context: SharedContext = pickle.loads(self._pickled)
        return context


_held: dict[str, _Held] = {}


def edition() -> str:
    """Returns what must be the same wherever a search runs."""
    python = ".".join(platform.python_version_tuple()[:2])
    return f"stlisp build {build()} on Python {python}"


def hold(key: str, pickled: bytes) -> None:
    _held.setdefault(key, _Held(pickled))
    for oldest in list(_held)[:-CONTEXTS_HELD]:
        del _held[oldest]


def release(key: str) -> None:
    if held := _held.pop(key, None):
        held.stop.request()


def advance(island: bytes, context_key: str, allowance: int) -> tuple[int, bytes] | None:
    """Returns the evaluations done and the new island, or None if this worker lacks the context."""
    held = _held.get(context_key)
    if held is None:
        return None
    arrays = pickle.loads(island)
    spent = held.opened.advance(held.context, arrays, allowance)
    return None if held.stop else (spent, pickle.dumps(arrays))
