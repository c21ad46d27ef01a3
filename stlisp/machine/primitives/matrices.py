"""Linear algebra. The checker has matched the dimensions, so nothing here checks them.

Searches multiply and invert tiny matrices millions of times, so the smallest sizes get loops of constant
length, which LLVM unrolls. A product adds its terms in the same order at every size.
"""

import sys

from stlisp.limits import LONGEST_LIST
from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import address_in, allocate, charge, copy_items, fill, item, new_list
from stlisp.machine.primitives.cpython import heed_interrupts
from stlisp.machine.primitives.retyping import cast, retype
from stlisp.machine.state import SINGULAR_MATRIX, Machine, fail
from stlisp.machine.words import MATRIX_HEADER, Word, as_float, as_word, length, start

ROWS, COLUMNS = range(MATRIX_HEADER)
ROUNDING = 4 * sys.float_info.epsilon  # what eliminating one row may leave of the largest item
# Cofactors are accurate where the determinant is at least this share of the most that it could be.
WELL_CONDITIONED = 1e-4
LONG_WORK = 1 << 16  # multiplications
SAFE_SCALE = 1e90  # its cube neither overflows nor underflows

TWO_VECTORS = "(a (Vector n)) (b (Vector n)) -> (Vector n)"
TWO_MATRICES = "(a (Matrix m n)) (b (Matrix m n)) -> (Matrix m n)"

retype(
    cast,
    "vector->list",
    "(v (Vector n)) -> (List Float)",
    "The items.\n\n(vector->list (vector 1 2)) => [1.0 2.0]",
)


@inline
def _get(m: Machine, address: int) -> float:
    return as_float(m.heap[address])


@inline
def _four(m: Machine, first: int, stride: int) -> tuple[float, float, float, float]:
    return _get(m, first), _get(m, first + stride), _get(m, first + 2 * stride), _get(m, first + 3 * stride)


@inline
def _set(m: Machine, address: int, number: float) -> None:
    m.heap[address] = as_word(number)


@inline
def _cells(m: Machine, matrix: Word) -> int:
    return address_in(m, matrix, 0) + MATRIX_HEADER


@inline
def _new_matrix(m: Machine, rows: int, columns: int) -> Word:
    matrix = allocate(m, MATRIX_HEADER + min(rows, LONGEST_LIST) * min(columns, LONGEST_LIST))
    fill(m, matrix, ROWS, rows)
    fill(m, matrix, COLUMNS, columns)
    return matrix


@inline
def _like(m: Machine, model: Word, header: int) -> Word:
    result = new_list(m, length(model))
    for index in range(header):
        fill(m, result, index, item(m, model, index))
    return result


@inline
def _add_items(m: Machine, a: Word, b: Word, sign: float, result: Word, first: int, end: int) -> None:
    for index in range(first, end):
        fill(m, result, index, as_word(as_float(item(m, a, index)) + sign * as_float(item(m, b, index))))


@inline
def _sum(m: Machine, a: Word, b: Word, sign: float, header: int) -> Word:
    result = _like(m, a, header)
    if length(a) == 3:
        _add_items(m, a, b, sign, result, header, 3)
    elif length(a) == 2:
        _add_items(m, a, b, sign, result, header, 2)
    else:
        _add_items(m, a, b, sign, result, header, length(a))
    return result


@inline
def _scale_items(m: Machine, factor: float, a: Word, result: Word, first: int, end: int) -> None:
    for index in range(first, end):
        fill(m, result, index, as_word(factor * as_float(item(m, a, index))))


@inline
def _scaled(m: Machine, factor: float, a: Word, header: int) -> Word:
    result = _like(m, a, header)
    if length(a) == 3:
        _scale_items(m, factor, a, result, header, 3)
    else:
        _scale_items(m, factor, a, result, header, length(a))
    return result


@inline
def _dot(m: Machine, a: int, b: int, stride: int, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += _get(m, a + index) * _get(m, b + index * stride)
    return total


@inline
def _add_multiple(m: Machine, target: int, factor: float, source: int, count: int) -> None:
    for index in range(count):
        _set(m, target + index, _get(m, target + index) + factor * _get(m, source + index))


@inline
def _add_four_multiples(m: Machine, target: int, factors: int, source: int, count: int) -> None:
    a, b, c, d = _four(m, factors, 1)
    for index in range(count):
        w, x, y, z = _four(m, source + index, count)
        _set(m, target + index, _get(m, target + index) + a * w + b * x + c * y + d * z)


@inline
def _multiply_by_dots(m: Machine, a: int, b: int, result: int, rows: int, inner: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            _set(m, result + row * columns + column, _dot(m, a + row * inner, b + column, columns, inner))


@inline
def _multiply_small(m: Machine, a: int, b: int, result: int, rows: int, inner: int, columns: int) -> None:
    if rows == 3:
        _multiply_by_dots(m, a, b, result, 3, inner, columns)
    elif rows == 2:
        _multiply_by_dots(m, a, b, result, 2, inner, columns)
    else:
        _multiply_by_dots(m, a, b, result, rows, inner, columns)


@inline
def _transpose(m: Machine, cells: int, result: int, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            m.heap[result + column * rows + row] = m.heap[cells + row * columns + column]


@kernel
def _multiply_by_rows(m: Machine, a: int, b: int, result: int, rows: int, inner: int, columns: int) -> None:
    """Reads memory in order, and so is vectorised. Adding four rows at once saves most of the writes."""
    for index in range(rows * columns):
        _set(m, result + index, 0.0)
    for row in range(rows if columns else 0):
        if inner * columns > LONG_WORK:
            heed_interrupts(m)
        target, factors = result + row * columns, a + row * inner
        for k in range(0, inner - 3, 4):
            _add_four_multiples(m, target, factors + k, b + k * columns, columns)
        for k in range(inner & -4, inner):
            _add_multiple(m, target, _get(m, factors + k), b + k * columns, columns)


@primitive("dot-product", "(a (Vector n)) (b (Vector n)) -> Float", hot=True)
def dot_product(m: Machine, a: Word, b: Word) -> float:
    """The sum of the products of matching items.

    (dot-product (vector 1 2) (vector 3 4)) => 11.0
    """
    charge(m, length(a))
    if length(a) == 3:
        return _dot(m, start(a), start(b), 1, 3)
    return _dot(m, start(a), start(b), 1, length(a))


@primitive("vector-add", TWO_VECTORS, hot=True)
def vector_add(m: Machine, a: Word, b: Word) -> Word:
    """The sum.

    (vector-add (vector 1 2) (vector 3 4)) => (vector 4.0 6.0)
    """
    return _sum(m, a, b, 1.0, 0)


@primitive("vector-subtract", TWO_VECTORS, hot=True)
def vector_subtract(m: Machine, a: Word, b: Word) -> Word:
    """The difference.

    (vector-subtract (vector 3 4) (vector 1 1)) => (vector 2.0 3.0)
    """
    return _sum(m, a, b, -1.0, 0)


@primitive("scalar-vec-mult", "(factor Float) (v (Vector n)) -> (Vector n)", hot=True)
def scalar_vec_mult(m: Machine, factor: float, v: Word) -> Word:
    """Every item times `factor`.

    (scalar-vec-mult 2 (vector 1 2)) => (vector 2.0 4.0)
    """
    return _scaled(m, factor, v, 0)


@primitive("matrix-add", TWO_MATRICES)
def matrix_add(m: Machine, a: Word, b: Word) -> Word:
    """The sum.

    (matrix-add (matrix [1 2]) (matrix [3 4])) => (matrix [4.0 6.0])
    """
    return _sum(m, a, b, 1.0, MATRIX_HEADER)


@primitive("matrix-subtract", TWO_MATRICES)
def matrix_subtract(m: Machine, a: Word, b: Word) -> Word:
    """The difference.

    (matrix-subtract (matrix [3 4]) (matrix [1 1])) => (matrix [2.0 3.0])
    """
    return _sum(m, a, b, -1.0, MATRIX_HEADER)


@primitive("scalar-mat-mult", "(factor Float) (a (Matrix m n)) -> (Matrix m n)")
def scalar_mat_mult(m: Machine, factor: float, a: Word) -> Word:
    """Every item times `factor`.

    (scalar-mat-mult 2 (matrix [1 2])) => (matrix [2.0 4.0])
    """
    return _scaled(m, factor, a, MATRIX_HEADER)


@primitive("mat-vec-mult", "(a (Matrix m n)) (v (Vector n)) -> (Vector m)", hot=True)
def mat_vec_mult(m: Machine, a: Word, v: Word) -> Word:
    """The product of a matrix and a column.

    (mat-vec-mult (matrix [1 2] [3 4]) (vector 1 1)) => (vector 3.0 7.0)
    """
    rows, inner = item(m, a, ROWS), length(v)
    charge(m, length(a))
    result = new_list(m, rows)
    if inner == 2:
        _multiply_small(m, _cells(m, a), start(v), start(result), rows, 2, 1)
    elif inner == 3:
        _multiply_small(m, _cells(m, a), start(v), start(result), rows, 3, 1)
    else:
        _multiply_by_dots(m, _cells(m, a), start(v), start(result), rows, inner, 1)
    return result


@primitive("mat-mat-mult", "(a (Matrix m k)) (b (Matrix k n)) -> (Matrix m n)", hot=True)
def mat_mat_mult(m: Machine, a: Word, b: Word) -> Word:
    """The product.

    (mat-mat-mult (matrix [1 2]) (matrix [3] [4])) => (matrix [11.0])
    """
    rows, inner, columns = item(m, a, ROWS), item(m, a, COLUMNS), item(m, b, COLUMNS)
    product = _new_matrix(m, rows, columns)
    charge(m, length(product) * max(inner, 1))
    left, right, result = _cells(m, a), _cells(m, b), _cells(m, product)
    if inner == 3 and columns == 3:
        _multiply_small(m, left, right, result, rows, 3, 3)
    elif inner == 3 and columns == 2:
        _multiply_small(m, left, right, result, rows, 3, 2)
    elif inner == 2 and columns == 3:
        _multiply_small(m, left, right, result, rows, 2, 3)
    elif inner == 2 and columns == 2:
        _multiply_small(m, left, right, result, rows, 2, 2)
    else:
        _multiply_by_rows(m, left, right, result, rows, inner, columns)
    return product


@primitive("matrix-transpose", "(a (Matrix m n)) -> (Matrix n m)", hot=True)
def matrix_transpose(m: Machine, a: Word) -> Word:
    """With rows for columns.

    (matrix-transpose (matrix [1 2])) => (matrix [1.0] [2.0])
    """
    rows, columns = item(m, a, ROWS), item(m, a, COLUMNS)
    charge(m, length(a))
    turned = _new_matrix(m, columns, rows)
    cells, result = _cells(m, a), _cells(m, turned)
    if rows == 3 and columns == 3:
        _transpose(m, cells, result, 3, 3)
    elif rows == 3 and columns == 2:
        _transpose(m, cells, result, 3, 2)
    elif rows == 2 and columns == 3:
        _transpose(m, cells, result, 2, 3)
    elif rows == 2 and columns == 2:
        _transpose(m, cells, result, 2, 2)
    else:
        _transpose(m, cells, result, rows if columns else 0, columns)
    return turned


@inline
def _largest(m: Machine, first: int, count: int) -> float:
    scale = 0.0
    for index in range(count):
        size = abs(_get(m, first + index))
        scale = size if size > scale else scale
    return scale


@inline
def _invert_2_by_2(m: Machine, cells: int, result: int) -> bool:
    a, b, c, d = _four(m, cells, 1)
    determinant = a * d - b * c
    cofactors = d, -b, -c, a
    for index in range(4):
        _set(m, result + index, cofactors[index] / determinant + 0.0)  # never -0.0
    scale = _largest(m, cells, 4)
    return 1 / SAFE_SCALE < scale < SAFE_SCALE and abs(determinant) > WELL_CONDITIONED * scale * scale


@inline
def _cofactor(m: Machine, cells: int, row: int, column: int) -> float:
    upper, lower = cells + (row + 1) % 3 * 3, cells + (row + 2) % 3 * 3
    left, right = (column + 1) % 3, (column + 2) % 3
    return _get(m, upper + left) * _get(m, lower + right) - _get(m, upper + right) * _get(m, lower + left)


@inline
def _invert_3_by_3(m: Machine, cells: int, result: int) -> bool:
    for index in range(9):
        _set(m, result + index, _cofactor(m, cells, index % 3, index // 3))
    determinant, scale = _dot(m, cells, result, 3, 3), _largest(m, cells, 9)
    for index in range(9):
        _set(m, result + index, _get(m, result + index) / determinant + 0.0)
    return 1 / SAFE_SCALE < scale < SAFE_SCALE and abs(determinant) > WELL_CONDITIONED * scale * scale * scale


@inline
def _pivot_row(m: Machine, cells: int, size: int, column: int) -> int:
    best = column
    for row in range(column + 1, size):
        if abs(_get(m, cells + row * size + column)) > abs(_get(m, cells + best * size + column)):
            best = row
    return best


@inline
def _promote_row(m: Machine, cells: int, width: int, row: int, place: int, pivot: float) -> None:
    """Divides a row by the pivot, and swaps it with the row at `place`."""
    for column in range(width):
        promoted = _get(m, cells + row * width + column) / pivot + 0.0
        m.heap[cells + row * width + column] = m.heap[cells + place * width + column]
        _set(m, cells + place * width + column, promoted)


@inline
def _clear_column(m: Machine, cells: int, sides: int, size: int, width: int, column: int) -> None:
    for row in range(size):
        cleared = cells + row * size + column
        factor = -_get(m, cleared)
        if row != column:
            _add_multiple(m, cleared, factor, cells + column * (size + 1), size - column)
            _add_multiple(m, sides + row * width, factor, sides + column * width, width)


@kernel
def _eliminate(m: Machine, a: Word, sides: int, width: int, tolerance: float) -> float:
    """Gauss-Jordan with partial pivoting: solves for `sides` in place, and gives the determinant."""
    size = item(m, a, ROWS)
    charge(m, length(a) * (size + width))
    work = allocate(m, length(a))
    copy_items(m, a, work, 0)
    cells, determinant = _cells(m, work), 1.0
    negligible = tolerance * size * _largest(m, cells, size * size)
    given = _largest(m, sides, size * width)
    for column in range(size):
        if length(a) > LONG_WORK:
            heed_interrupts(m)
        row = _pivot_row(m, cells, size, column)
        pivot = _get(m, cells + row * size + column)
        if abs(pivot) <= negligible:
            fail(SINGULAR_MATRIX)
        determinant *= pivot if row == column else -pivot
        _promote_row(m, cells, size, row, column, pivot)
        _promote_row(m, sides, width, row, column, pivot)
        _clear_column(m, cells, sides, size, width, column)
    if negligible * _largest(m, sides, size * width) > given:  # rounding alone could have made the answer
        fail(SINGULAR_MATRIX)
    return determinant


@primitive("matrix-inverse", "(a (Matrix n n)) -> (Matrix n n)")
def matrix_inverse(m: Machine, a: Word) -> Word:
    """The inverse. Raises `Inversion-Of-Singular-Matrix` if rounding at the matrix's scale could undo it.

    (matrix-inverse (matrix [1 2] [3 4])) => (matrix [-2.0 1.0] [1.5 -0.5])
    """
    size, inverse = item(m, a, ROWS), _like(m, a, MATRIX_HEADER)
    cells, result = _cells(m, a), _cells(m, inverse)
    if (size == 2 and _invert_2_by_2(m, cells, result)) or (size == 3 and _invert_3_by_3(m, cells, result)):
        return inverse
    for index in range(size * size):
        _set(m, result + index, 0.0)
    for index in range(size):
        _set(m, result + index * (size + 1), 1.0)
    _eliminate(m, a, result, size, ROUNDING)
    return inverse


@primitive("matrix-solve", "(a (Matrix n n)) (b (Vector n)) -> (Vector n)")
def matrix_solve(m: Machine, a: Word, b: Word) -> Word:
    """The vector that `a` takes to `b`. Raises `Inversion-Of-Singular-Matrix` as `matrix-inverse` does.

    (matrix-solve (matrix [2 0] [0 4]) (vector 1 1)) => (vector 0.5 0.25)
    """
    solution = _like(m, b, length(b))
    _eliminate(m, a, start(solution), 1, ROUNDING)
    return solution


@primitive("%determinant", "(a (Matrix n n)) -> Float")
def determinant(m: Machine, a: Word) -> float:
    """Raises `Inversion-Of-Singular-Matrix` where a pivot is exactly 0."""
    return _eliminate(m, a, 0, 0, 0.0)
