"""Finds every entry of the package, and the types at which it is called.

Numba learns those from a call. Here they come from the entry's annotations and from `arrays.toml`, so a part
can be compiled before the parts that make its arguments.
"""

import pkgutil
import tomllib
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core import types

from stlisp.machine.cache import ContentCache
from stlisp.machine.jit import entry
from stlisp.machine.operations import numba_type
from stlisp.machine.state import Machine

PACKAGES = ("stlisp.machine", "stlisp.search", "stlisp.learn.ode")  # those that hold entries


class Part:
    """A part is an entry at its one signature."""

    def __init__(self, declared: ContentCache) -> None:
        self.declared = declared
        self.name = f"{declared.function.__module__}.{declared.function.__name__}".removeprefix("stlisp.")

    @cached_property
    def _dispatcher(self) -> Any:
        """Declares the entry again, since a `linked` one cannot be reached. The two share their file."""
        return entry(self.declared.purpose, **self.declared.recipe[0])(self.declared.function)

    @cached_property
    def signature(self) -> Any:
        function = self.declared.function
        arguments = _types_in(function)
        is_linked = function.__annotations__[function.__code__.co_varnames[0]] is Machine
        return numba_type(function.__annotations__["return"])(*arguments) if is_linked else arguments

    @property
    def path(self) -> Path:
        path: Path = self._dispatcher._cache._path(self.signature, self._dispatcher.targetctx)
        return path

    def compile(self) -> None:
        """Compiles the part, or loads it if the cache has it undamaged."""
        self._dispatcher.compile(self.signature)


@cache
def all_parts() -> dict[str, Part]:
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    return declared_parts()


def declared_parts() -> dict[str, Part]:
    """Gives the parts of the modules that have been imported."""
    return {part.name: part for part in map(Part, ContentCache.declared.values())}


@cache
def _arrays() -> dict[str, dict[str, dict[str, str]]]:
    return tomllib.loads(files(__package__).joinpath("arrays.toml").read_text(encoding="utf-8"))


def _types_in(owner: Callable[..., Any]) -> tuple[Any, ...]:
    """Gives the types of an entry's arguments, or of a named tuple's fields."""
    module = owner.__module__.removeprefix("stlisp.")
    noted = _arrays().get(module, {}).get(owner.__name__, {})
    hints = {name: hint for name, hint in get_type_hints(owner).items() if name != "return"}
    return tuple(_type_of(hint, noted.get(name, "[:]"), module) for name, hint in hints.items())


def _type_of(hint: Any, noted: str, module: str) -> Any:
    if hint is Machine or hint in (int, float, bool):
        return numba_type(hint)
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types(_types_in(hint), hint)
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types([numba_type(item) for item in get_args(hint)])
    record, _, dimensions = noted.partition("[")
    if record:
        dtype = pkgutil.resolve_name(f"stlisp.{record}" if ":" in record else f"stlisp.{module}:{record}")
    else:
        dtype = _item_type(hint)
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions.count(":"), "C")


def _item_type(hint: Any) -> Any:
    """Gives the `np.int64` of `NDArray[np.int64]`, which is the innermost of its last arguments."""
    return _item_type(get_args(hint)[-1]) if get_args(hint) else hint
