"""Decides whether a helper would see every effect of the user's code, and have all the state that it reads.

An installed library is imported afresh there, so its variables are neither sent nor watched. Unless the user
asks for workers, their code may therefore reach only libraries whose state is all in `Ambience`. A pickler
meets everything that the code can reach, and shows each thing to `require_visible`.
"""

import dis
import logging
import random
import sys
import warnings
from collections.abc import Container
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_FOR_COMPUTING = """
    array bisect builtins cmath collections copy dataclasses enum fractions functools heapq itertools json
    math numbers numpy operator pathlib random re statistics stlisp string struct time typing warnings"""
_IN_PICKLES = """
    __future__ _frozen_importlib _frozen_importlib_external _thread abc cloudpickle copyreg reprlib types"""
_LIBRARIES = frozenset((_FOR_COMPUTING + _IN_PICKLES).split())
_REFLECTION = frozenset({"__import__", "eval", "exec", "globals"})  # these reach what the code does not name
_PICKLING = frozenset({"__getstate__", "__reduce__", "__reduce_ex__"})  # these may leave state out
CODES_KEPT = 1024


def _is_known(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _LIBRARIES or package.removeprefix("_") in _LIBRARIES  # as `_heapq` is `heapq` in C


@lru_cache(CODES_KEPT)
def _is_plain(code: CodeType) -> bool:
    imported = (each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME")
    is_evasive = code.co_name in _PICKLING or not _REFLECTION.isdisjoint(code.co_names)
    return not is_evasive and all(map(_is_known, imported))


def require_visible(thing: object, users_modules: Container[str]) -> None:
    """Raises a `ValueError` if the thing may hold or change state that a pickle does not show."""
    if isinstance(thing, CodeType):
        is_visible = _is_plain(thing)
    else:
        home = thing.__name__ if isinstance(thing, ModuleType) else str(getattr(thing, "__module__", ""))
        is_sent = home in users_modules or home not in sys.modules
        is_visible = is_sent or _is_known(home) or (home == "__main__" and not isinstance(thing, ModuleType))
    if not is_visible:
        raise ValueError("a helper might not notice an effect")


def generators() -> tuple[Any, Any]:
    """Gives the states of the global random generators."""
    return random.getstate(), np.random.get_state(legacy=False)


class Ambience(NamedTuple):
    """Holds the state of Python and NumPy that decides what the user's code returns, raises or reports."""

    generators: tuple[Any, Any]
    float_errors: Any
    warning_filters: list[Any]
    log_levels: dict[str, int]
    recursion_limit: int

    @classmethod
    def here(cls) -> "Ambience":
        filters = [each for each in warnings.filters if _is_known(each[2].__module__)]
        loggers = logging.root, *logging.root.manager.loggerDict.copy().values()
        levels = {each.name: each.level for each in loggers if isinstance(each, logging.Logger)}
        return cls(generators(), np.geterr(), filters, levels, sys.getrecursionlimit())

    def install(self) -> None:
        random.setstate(self.generators[0])
        np.random.set_state(self.generators[1])
        np.seterr(**self.float_errors)
        warnings.resetwarnings()
        warnings.filters = self.warning_filters
        for name, level in self.log_levels.items():
            logging.getLogger(name).setLevel(level)
        sys.setrecursionlimit(self.recursion_limit)
