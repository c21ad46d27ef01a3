"""Adds and multiplies vectors and matrices. The checker has matched the dimensions, so nothing here does.

Searches work on tiny matrices millions of times, so the smallest sizes get loops of constant length, which
LLVM unrolls. A product adds its terms from the left, unless it has LONG_SUM of them or goes to `blas`.
"""

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import charge, fill, item, new_list
from stlisp.machine.primitives import blas
from stlisp.machine.primitives.cells import (
    COLUMNS,
    LONG_SUM,
    MATRICES,
    ROWS,
    add_multiple,
    cells_of,
    dot,
    get,
    get_four,
    long_dot,
    new_matrix,
    put,
    shaped_like,
)
from stlisp.machine.primitives.retyping import cast, retype
from stlisp.machine.state import Machine
from stlisp.machine.words import MATRIX_HEADER, Word, as_float, as_word, length, start

TWO_VECTORS = "(a (Vector n)) (b (Vector n)) -> (Vector n)"
TWO_MATRICES = "(a (Matrix m n)) (b (Matrix m n)) -> (Matrix m n)"

retype(
    cast,
    "vector->list",
    "(v (Vector n)) -> (List Float)",
    "The items.\n\n(vector->list (vector 1 2)) => [1.0 2.0]",
)


@inline
def _add_items(m: Machine, a: Word, b: Word, sign: float, result: Word, first: int, end: int) -> None:
    for index in range(first, end):
        fill(m, result, index, as_word(as_float(item(m, a, index)) + sign * as_float(item(m, b, index))))


@inline
def _sum(m: Machine, a: Word, b: Word, sign: float, header: int) -> Word:
    result = shaped_like(m, a, header)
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
    result = shaped_like(m, a, header)
    if length(a) == 3:
        _scale_items(m, factor, a, result, header, 3)
    else:
        _scale_items(m, factor, a, result, header, length(a))
    return result


@inline
def _add_four_multiples(m: Machine, target: int, factors: int, source: int, count: int) -> None:
    a, b, c, d = get_four(m, factors, 1)
    for index in range(count):
        w, x, y, z = get_four(m, source + index, count)
        put(m, target + index, get(m, target + index) + a * w + b * x + c * y + d * z)


@inline
def _multiply_by_dots(m: Machine, a: int, b: int, result: int, rows: int, inner: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            put(m, result + row * columns + column, dot(m, a + row * inner, b + column, columns, inner))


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
    for column in range(columns):
        for row in range(rows):
            m.heap[result + column * rows + row] = m.heap[cells + row * columns + column]


@kernel
def _multiply_by_rows(m: Machine, a: int, b: int, result: int, rows: int, inner: int, columns: int) -> None:
    """Reads memory in order, and so is vectorised. Adding four rows at once saves most of the writes."""
    for index in range(rows * columns):
        put(m, result + index, 0.0)
    for row in range(rows if columns else 0):
        target, factors = result + row * columns, a + row * inner
        for k in range(0, inner - 3, 4):
            _add_four_multiples(m, target, factors + k, b + k * columns, columns)
        for k in range(inner & -4, inner):
            add_multiple(m, target, get(m, factors + k), b + k * columns, columns)


@primitive("dot-product", "(a (Vector n)) (b (Vector n)) -> Float", hot=True)
def dot_product(m: Machine, a: Word, b: Word) -> float:
    """The sum of the products of matching items.

    (dot-product (vector 1 2) (vector 3 4)) => 11.0
    """
    charge(m, length(a))
    if length(a) == 3:
        return dot(m, start(a), start(b), 1, 3)
    if length(a) >= LONG_SUM:
        return long_dot(m, start(a), start(b), length(a))
    return dot(m, start(a), start(b), 1, length(a))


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


@primitive("%divided", "(v (Vector n)) (divisor Float) -> (Vector n)", apart=MATRICES)
def divided(m: Machine, v: Word, divisor: float) -> Word:
    quotients = new_list(m, length(v))
    for index in range(length(v)):
        put(m, start(quotients) + index, get(m, start(v) + index) / divisor)
    return quotients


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
        _multiply_small(m, cells_of(m, a), start(v), start(result), rows, 2, 1)
    elif inner == 3:
        _multiply_small(m, cells_of(m, a), start(v), start(result), rows, 3, 1)
    elif inner >= LONG_SUM:
        for row in range(rows):
            put(m, start(result) + row, long_dot(m, cells_of(m, a) + row * inner, start(v), inner))
    else:
        _multiply_by_dots(m, cells_of(m, a), start(v), start(result), rows, inner, 1)
    return result


@primitive("mat-mat-mult", "(a (Matrix m k)) (b (Matrix k n)) -> (Matrix m n)", hot=True)
def mat_mat_mult(m: Machine, a: Word, b: Word) -> Word:
    """The product.

    (mat-mat-mult (matrix [1 2]) (matrix [3] [4])) => (matrix [11.0])
    """
    rows, inner, columns = item(m, a, ROWS), item(m, a, COLUMNS), item(m, b, COLUMNS)
    product = new_matrix(m, rows, columns)
    charge(m, length(product) * max(inner, 1))
    left, right, result = cells_of(m, a), cells_of(m, b), cells_of(m, product)
    if inner == 3 and columns == 3:
        _multiply_small(m, left, right, result, rows, 3, 3)
    elif inner == 3 and columns == 2:
        _multiply_small(m, left, right, result, rows, 3, 2)
    elif inner == 2 and columns == 3:
        _multiply_small(m, left, right, result, rows, 2, 3)
    elif inner == 2 and columns == 2:
        _multiply_small(m, left, right, result, rows, 2, 2)
    elif rows * inner * columns >= blas.LARGE_PRODUCT:
        blas.multiply(m, a, b, product)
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
    turned = new_matrix(m, columns, rows)
    cells, result = cells_of(m, a), cells_of(m, turned)
    if rows == 3 and columns == 3:
        _transpose(m, cells, result, 3, 3)
    elif rows == 3 and columns == 2:
        _transpose(m, cells, result, 3, 2)
    elif rows == 2 and columns == 3:
        _transpose(m, cells, result, 2, 3)
    elif rows == 2 and columns == 2:
        _transpose(m, cells, result, 2, 2)
    else:
        _transpose(m, cells, result, rows, columns if rows else 0)
    return turned
