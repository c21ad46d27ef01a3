"""Holds linear algebra that rounds as the machine's does."""

import math
import sys

import numpy as np

from stlisp.export.python.runtime.arithmetic import (
    add_up,
)
from stlisp.export.python.runtime.errors import Failure, SingularMatrixError
from stlisp.export.python.runtime.types import Matrix, T, Vector


def sized(what: str, size: int, items: list[T]) -> list[T]:
    if len(items) != size:
        raise Failure(f"expected {size} {what}, but the list has {len(items)}")
    return items


def dot(a: Vector, b: Vector) -> float:
    return add_up((a * b).tolist())


def matmul(a: Matrix, b: Matrix) -> Matrix:
    """Adds the terms from the left, so that it rounds alike on every processor."""
    total = np.zeros((len(a), *b.shape[1:]))
    for column, row in zip(a.T, b, strict=True):
        total += np.multiply.outer(column, row)
    return total


def eliminate(
    a: Matrix, sides: Matrix, tolerance: float = 4 * sys.float_info.epsilon
) -> tuple[Matrix, list[float]]:
    """Solves by Gauss-Jordan elimination, and gives the signed pivots too."""
    size, work, pivots = len(a), np.hstack([a, sides]), []
    negligible = tolerance * size * np.fmax.reduce(abs(a), None, initial=0)
    for column in range(size):
        sizes = abs(work[:, column]).tolist()
        row = max(range(column, size), key=sizes.__getitem__)
        if sizes[row] <= negligible:
            raise SingularMatrixError
        pivots.append(float(work[row, column]) * (1 if row == column else -1))
        work[row], work[column] = work[column].copy(), work[row] / work[row, column] + 0.0
        others = np.arange(size) != column
        work[others] -= np.outer(work[others, column], work[column])
    largest, given = (np.fmax.reduce(abs(each), None, initial=0) for each in (work[:, size:], sides))
    if negligible * largest > given:
        raise SingularMatrixError
    return work[:, size:], pivots


def matrix_inverse(a: Matrix) -> Matrix:
    return eliminate(a, np.eye(len(a)))[0]


def matrix_solve(a: Matrix, b: Vector) -> Vector:
    solution, pivots = eliminate(a, b.reshape(-1, 1))
    if any(abs(pivot) < 1e-6 * np.fmax.reduce(abs(a), None) for pivot in pivots):
        matrix_inverse(a)
    return solution.flatten()


def determinant(a: Matrix) -> float:
    try:
        return math.prod(eliminate(a, a[:, :0], 0.0)[1], start=1.0)
    except SingularMatrixError:
        return 0.0
