"""Runs on a Dask worker. It keeps a search's contexts, so that an epoch brings only an island."""

import io
import pickle
import platform
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from stlisp.diagnostics import NOWHERE
from stlisp.machine.declaration import GENERAL, Hosted
from stlisp.machine.host import Site
from stlisp.machine.primitives import PRIMITIVES
from stlisp.search.parallel.build import build
from stlisp.search.parallel.executor import Opened
from stlisp.search.strategy import SharedContext, Stop
from stlisp.types.terms import Type

CONTEXTS_HELD = 16  # a client that was killed never says that its own can go


class _Packer(pickle.Pickler):
    """Pickles a site without its place, which holds the whole program's text, and a primitive by name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._narrowed = cache(_narrowed)  # so that a function is pickled once for all its sites

    def reducer_override(self, site: object) -> Any:
        if not isinstance(site, Site):
            return NotImplemented
        types = (*site.argument_types, site.result_type)
        function = None if site.name in PRIMITIVES else self._narrowed(site.function, types)
        return _site, (site.name, function, site.effect, site.raw, types)


def _narrowed(function: Any, types: tuple[Type, ...]) -> Any:
    """Returns the copy that a user's function may offer of itself, which knows of no types but these."""
    return function.narrowed(types) if hasattr(function, "narrowed") else function


def _site(
    name: str, function: Callable[..., Any] | None, effect: bool, raw: bool, types: tuple[Type, ...]
) -> Site:
    if (
        not effect
        and name in PRIMITIVES
        and isinstance(version := PRIMITIVES[name].versions[GENERAL], Hosted)
    ):
        function = version.function
    return Site(name, function, effect, raw, types[:-1], types[-1], NOWHERE)


def packed(context: SharedContext) -> bytes:
    file = io.BytesIO()
    _Packer(file).dump(context)
    return file.getvalue()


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
