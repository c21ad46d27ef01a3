"""Hands large matrices to NumPy, whose BLAS and LAPACK work on them where they lie.

A primitive charges and allocates as for a small matrix, and then hands over the arithmetic.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.linking import handed_over
from stlisp.machine.primitives.cells import ROUNDING
from stlisp.machine.storage import RaisedError, Storage
from stlisp.machine.values import float_word
from stlisp.machine.words import MATRIX_HEADER, Word

Floats = NDArray[np.float64]

LARGE_PRODUCT = 1 << 17  # multiplications, from which handing over is quicker
LARGE_SYSTEM = 40  # rows

_PROBES = 3
_SINGULAR = "Inversion-Of-Singular-Matrix"


def _cells(storage: Storage, matrix: Word) -> Floats:
    words = storage.view(matrix)
    return words[MATRIX_HEADER:].view(np.float64).reshape(words[:MATRIX_HEADER].tolist())


def _largest(numbers: Floats) -> float:
    return float(max(numbers.max(), -numbers.min()))


@functools.lru_cache(maxsize=1)
def _probes(rows: int) -> Floats:
    return np.sin(np.arange(rows * _PROBES, dtype=np.float64) ** 2).reshape(rows, _PROBES)


def _solved(a: Floats, sides: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.solve(a, sides))
    except np.linalg.LinAlgError:
        raise RaisedError(_SINGULAR) from None


def _refuse_if_singular(a: Floats, answers: Floats) -> None:
    """Raises if answers for sides no larger than 1 are so large that rounding alone could have made them."""
    if ROUNDING * len(a) * _largest(a) * _largest(answers) > 1:
        raise RaisedError(_SINGULAR)


@handed_over
def multiply(storage: Storage, a: Word, b: Word, product: Word) -> Word:
    with np.errstate(all="ignore"):
        np.matmul(_cells(storage, a), _cells(storage, b), out=_cells(storage, product))
    return product


@handed_over
def invert(storage: Storage, a: Word, identity: Word) -> Word:
    cells, inverse = _cells(storage, a), _cells(storage, identity)
    np.add(_solved(cells, inverse), 0.0, out=inverse)  # never -0.0
    _refuse_if_singular(cells, inverse)
    return identity


@handed_over
def solve(storage: Storage, a: Word, side: Word) -> Word:
    """Solves in place. A singular matrix has modest answers for some sides, so irregular ones are tried."""
    cells, solution = _cells(storage, a), storage.view(side).view(np.float64)
    answers = _solved(cells, np.column_stack([solution, _probes(len(cells))]))
    _refuse_if_singular(cells, answers[:, 1:])
    solution[:] = answers[:, 0] + 0.0
    return side


@handed_over
def determinant(storage: Storage, a: Word) -> Word:
    with np.errstate(all="ignore"):
        return float_word(np.linalg.det(_cells(storage, a)))
