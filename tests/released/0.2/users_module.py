"""A user's classes and functions, which the pickles name."""

from dataclasses import dataclass
from enum import Enum


class Size(Enum):
    SMALL = 1
    EXTRA_LARGE = 2


@dataclass(frozen=True)
class Order:
    size: Size
    unit_price: float


def triple(x: int) -> int:
    return 3 * x


def error(candidate):
    return [abs(candidate(x) - (9 * x + 1)) for x in range(5)]


def grow(x: int) -> int: ...


SEARCH = {"minimize": error, "using": [triple, "+", 1], "examples": [(0, 1)], "evaluations": 2000}
