"""Holds the errors, the guards that raise them, and the count of steps."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from stlisp.export.python.runtime.types import T


@dataclass(eq=False)
class Failure(Exception):
    """An error that is described by a text."""

    why: str

    def __str__(self) -> str:
        return self.why


class SingularMatrixError(ArithmeticError):
    """The matrix has no inverse."""


ERRORS = (IndexError, TimeoutError, ArithmeticError, MemoryError, Failure)


def checked(n: int) -> int:
    """Refuses a number that does not fit in 63 bits."""
    if not -(2**62) <= n < 2**62:
        raise OverflowError("integer overflow")
    return n


def checked_fold(operation: Callable[[int, int], int], total: int, ns: Iterable[int]) -> int:
    for n in ns:
        total = checked(operation(total, n))
    return total


def finite(x: float) -> float:
    if not math.isfinite(x):
        raise OverflowError("no integer is near")
    return x


def nonnegative(i: int) -> int:
    """Keeps an index from counting from the end."""
    if i < 0:
        raise IndexError("negative index")
    return i


def first(items: Sequence[T]) -> T:
    return items[0]


def last(items: Sequence[T]) -> T:
    return items[-1]


def nonempty(items: Iterable[T]) -> list[T]:
    if not (listed := list(items)):
        raise IndexError("empty list")
    return listed


steps_taken = 0
deadline = math.inf


def step() -> None:
    """Counts a call, or a pass of a loop."""
    global steps_taken
    steps_taken += 1
    if steps_taken > deadline:
        raise TimeoutError("too many steps")


@contextmanager
def step_limit(steps: int) -> Iterator[None]:
    global deadline
    outer, deadline = deadline, min(deadline, steps_taken + steps)
    try:
        yield
    finally:
        deadline = outer
