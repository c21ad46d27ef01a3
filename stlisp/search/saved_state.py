"""Checks on the arrays that a strategy loads. They come from a file, and kernels trust every number in them.

Each check raises `ValueError`, on which the search starts afresh from the stored programs.
"""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stlisp.search.strategy import Arrays


def require(holds: object) -> None:
    if not holds:
        raise ValueError("the saved state does not fit this search")


def require_below(numbers: ArrayLike, end: int) -> None:
    """Requires that every number is at least 0 and less than `end`."""
    require(np.all(np.greater_equal(numbers, 0) & np.less(numbers, end)))


def array_in(state: Arrays, name: str, dtype: object, shape: Sequence[int | None]) -> NDArray[Any]:
    """Returns a copy of the named array, which must have this type and shape. None stands for any length."""
    require(name in state and state[name].dtype == dtype and state[name].ndim == len(shape))
    require(all(wanted in (None, found) for wanted, found in zip(shape, state[name].shape, strict=True)))
    return state[name].copy()


def arrays_like(state: Arrays, fresh: Arrays, any_length: Container[str] = ()) -> Arrays:
    """Returns copies of the saved arrays that `fresh` names, which must have its types and shapes."""
    return {
        name: array_in(state, name, array.dtype, [None] if name in any_length else array.shape)
        for name, array in fresh.items()
    }


def counts_in(state: Arrays, count: int, name: str = "counts") -> list[int]:
    """Returns the named array's `count` integers, none of which may be negative."""
    counts = array_in(state, name, np.int64, [count])
    require(np.all(counts >= 0))
    return list(counts.tolist())
