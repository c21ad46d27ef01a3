"""Computes inverses, solutions and determinants, by Gauss-Jordan elimination with partial pivoting.

A well-conditioned matrix of two or three rows is inverted by its cofactors, which is several times quicker.
A large one goes to `blas`.
"""

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline, kernel
from stlisp.machine.linking import linked
from stlisp.machine.memory import allocate, charge, copy_items, item, trim
from stlisp.machine.primitives import blas
from stlisp.machine.primitives.cells import (
    MATRICES,
    ROUNDING,
    ROWS,
    add_multiple,
    cells_of,
    dot,
    get,
    get_four,
    new_matrix,
    put,
    shaped_like,
)
from stlisp.machine.state import SINGULAR_MATRIX, Machine, fail
from stlisp.machine.words import Word, length, start

# Cofactors are accurate where the determinant is at least this share of the most that it could be.
WELL_CONDITIONED = 1e-4
SAFE_SCALE = 1e90  # its cube neither overflows nor underflows
SUSPECT_PIVOT = 1e-6  # of the largest item; rounding leaves far less than this in place of a zero


@inline
def _largest(m: Machine, first: int, count: int) -> float:
    scale = 0.0
    for index in range(count):
        size = abs(get(m, first + index))
        scale = size if size > scale else scale
    return scale


@inline
def _invert_2_by_2(m: Machine, cells: int, result: int) -> bool:
    a, b, c, d = get_four(m, cells, 1)
    determinant = a * d - b * c
    cofactors = d, -b, -c, a
    for index in range(4):
        put(m, result + index, cofactors[index] / determinant + 0.0)  # never -0.0
    scale = _largest(m, cells, 4)
    return 1 / SAFE_SCALE < scale < SAFE_SCALE and abs(determinant) > WELL_CONDITIONED * scale * scale


@inline
def _cofactor(m: Machine, cells: int, row: int, column: int) -> float:
    upper, lower = cells + (row + 1) % 3 * 3, cells + (row + 2) % 3 * 3
    left, right = (column + 1) % 3, (column + 2) % 3
    return get(m, upper + left) * get(m, lower + right) - get(m, upper + right) * get(m, lower + left)


@inline
def _invert_3_by_3(m: Machine, cells: int, result: int) -> bool:
    for index in range(9):
        put(m, result + index, _cofactor(m, cells, index % 3, index // 3))
    determinant, scale = dot(m, cells, result, 3, 3), _largest(m, cells, 9)
    for index in range(9):
        put(m, result + index, get(m, result + index) / determinant + 0.0)
    return 1 / SAFE_SCALE < scale < SAFE_SCALE and abs(determinant) > WELL_CONDITIONED * scale * scale * scale


@inline
def _pivot_row(m: Machine, cells: int, size: int, column: int) -> int:
    best = column
    for row in range(column + 1, size):
        if abs(get(m, cells + row * size + column)) > abs(get(m, cells + best * size + column)):
            best = row
    return best


@inline
def _promote_row(m: Machine, cells: int, width: int, row: int, place: int, pivot: float) -> None:
    """Divides a row by the pivot, and swaps it with the row at `place`."""
    for column in range(width):
        promoted = get(m, cells + row * width + column) / pivot + 0.0
        m.heap[cells + row * width + column] = m.heap[cells + place * width + column]
        put(m, cells + place * width + column, promoted)


@inline
def _clear_column(m: Machine, cells: int, sides: int, size: int, width: int, column: int) -> None:
    for row in range(size):
        cleared = cells + row * size + column
        factor = -get(m, cleared)
        if row != column:
            add_multiple(m, cleared, factor, cells + column * (size + 1), size - column)
            add_multiple(m, sides + row * width, factor, sides + column * width, width)


@kernel
def _eliminate(m: Machine, a: Word, sides: int, width: int, tolerance: float) -> tuple[float, bool]:
    """Solves for `sides` in place. Gives the determinant, and whether any pivot was suspiciously small."""
    size = item(m, a, ROWS)
    work = allocate(m, length(a))
    copy_items(m, a, work, 0)
    cells, determinant = cells_of(m, work), 1.0
    scale = least = _largest(m, cells, size * size)
    negligible = tolerance * size * scale
    given = _largest(m, sides, size * width)
    for column in range(size):
        row = _pivot_row(m, cells, size, column)
        pivot = get(m, cells + row * size + column)
        if abs(pivot) <= negligible:
            fail(SINGULAR_MATRIX)
        least = min(least, abs(pivot))
        determinant *= pivot if row == column else -pivot
        _promote_row(m, cells, size, row, column, pivot)
        _promote_row(m, sides, width, row, column, pivot)
        _clear_column(m, cells, sides, size, width, column)
    if negligible * _largest(m, sides, size * width) > given:  # rounding alone could have made the answer
        fail(SINGULAR_MATRIX)
    return determinant, least < SUSPECT_PIVOT * scale


@inline
def _is_large(m: Machine, a: Word, width: int) -> bool:
    """Charges for solving for so many columns."""
    charge(m, length(a) * (item(m, a, ROWS) + width))
    return item(m, a, ROWS) >= blas.LARGE_SYSTEM


@inline
def _identity(m: Machine, size: int) -> Word:
    identity = new_matrix(m, size, size)
    cells = cells_of(m, identity)
    for index in range(size * size):
        put(m, cells + index, 0.0)
    for index in range(size):
        put(m, cells + index * (size + 1), 1.0)
    return identity


@linked(MATRICES)
def _invert(m: Machine, a: Word) -> Word:
    size = item(m, a, ROWS)
    is_large, inverse = _is_large(m, a, size), _identity(m, size)
    if is_large:
        blas.invert(m, a, inverse)
    _eliminate(m, a, cells_of(m, inverse), size, ROUNDING)
    return inverse


@primitive("matrix-inverse", "(a (Matrix n n)) -> (Matrix n n)")
def matrix_inverse(m: Machine, a: Word) -> Word:
    """The inverse. Raises `Inversion-Of-Singular-Matrix` if rounding at the matrix's scale could undo it.

    (matrix-inverse (matrix [1 2] [3 4])) => (matrix [-2.0 1.0] [1.5 -0.5])
    """
    size = item(m, a, ROWS)
    inverse = new_matrix(m, size, size)
    cells, result = cells_of(m, a), cells_of(m, inverse)
    if (size == 2 and _invert_2_by_2(m, cells, result)) or (size == 3 and _invert_3_by_3(m, cells, result)):
        charge(m, length(a))
        return inverse
    trim(m, inverse, 0)
    return _invert(m, a)


@primitive("matrix-solve", "(a (Matrix n n)) (b (Vector n)) -> (Vector n)", apart=MATRICES)
def matrix_solve(m: Machine, a: Word, b: Word) -> Word:
    """The vector that `a` takes to `b`. Raises `Inversion-Of-Singular-Matrix` as `matrix-inverse` does.

    (matrix-solve (matrix [2 0] [0 4]) (vector 1 1)) => (vector 0.5 0.25)
    """
    solution = shaped_like(m, b, length(b))
    if _is_large(m, a, 1):
        blas.solve(m, a, solution)
    _, is_suspect = _eliminate(m, a, start(solution), 1, ROUNDING)
    if is_suspect:  # a singular matrix has modest answers for some sides, but not for all of the identity's
        size = item(m, a, ROWS)
        _eliminate(m, a, cells_of(m, _identity(m, size)), size, ROUNDING)
    return solution


@primitive("%determinant", "(a (Matrix n n)) -> Float", apart=MATRICES)
def determinant(m: Machine, a: Word) -> float:
    """Raises `Inversion-Of-Singular-Matrix` where a pivot is exactly 0."""
    if _is_large(m, a, 0):
        blas.determinant(m, a)
    return _eliminate(m, a, 0, 0, 0.0)[0]
