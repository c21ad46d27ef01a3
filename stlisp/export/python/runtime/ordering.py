"""Holds what lets Python order, compare and hash any value as stlisp does."""

import math
from dataclasses import dataclass, is_dataclass
from enum import Enum
from typing import Any, Generic

from stlisp.export.python.runtime.types import T


@dataclass(frozen=True)
class Some(Generic[T]):
    """A value that is present, even if it is None."""

    value: T


def nan_last(x: float) -> tuple[bool, float]:
    """Makes NaN equal itself, and follow every other number."""
    return (True, 0.0) if math.isnan(x) else (False, x)


def sort_key(value: Any) -> tuple[Any, ...]:
    """Orders values of any one type, part by part, with None first and NaN last."""
    match value:
        case None:
            return (0,)
        case float() if math.isnan(value):
            return (2,)
        case list() | tuple():
            return (1, *map(sort_key, value))
        case set() | frozenset():
            return (1, len(value), *sorted(map(sort_key, value)))
        case dict():
            return (1, len(value), *sorted(map(sort_key, value.items())))
        case Enum():
            return (1, list(type(value)).index(value))
        case Exception():
            kinds = ["Index", "Timeout", "ZeroDivision", "SingularMatrix", "Overflow", "Memory", "Failure"]
            kind = type(value).__name__.removesuffix("Error")
            return (1, kinds.index(kind), getattr(value, "why", ""))
    if is_dataclass(value):
        return (1, getattr(value, "_order", 0), *map(sort_key, vars(value).values()))
    return sort_key(value.tolist()) if hasattr(value, "tolist") else (1, value)


def one_nan(x: float) -> float:
    """Lets a set or a dictionary find NaN, which it does by identity."""
    return math.nan if math.isnan(x) else x


@dataclass(frozen=True, eq=False)
class Key(Generic[T]):
    """Lets a set or a dictionary hold a list, or any other value."""

    value: T

    def __eq__(self, other: object) -> bool:
        return sort_key(self) == sort_key(other)

    def __hash__(self) -> int:
        return hash(sort_key(self))
