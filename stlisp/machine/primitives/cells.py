"""Reads, writes and makes the floats of vectors and matrices, by their addresses in the heap."""

import sys

from stlisp.limits import LONGEST_LIST
from stlisp.machine.jit import inline, tuned
from stlisp.machine.memory import address_in, allocate, fill, item, new_list
from stlisp.machine.state import Machine
from stlisp.machine.words import MATRIX_HEADER, Word, as_float, as_word, length

MATRICES = "linear algebra"
ROWS, COLUMNS = range(MATRIX_HEADER)
LONG_SUM = 64  # terms
ROUNDING = 4 * sys.float_info.epsilon  # what eliminating one row may leave of the largest item


@inline
def get(m: Machine, address: int) -> float:
    return as_float(m.heap[address])


@inline
def get_four(m: Machine, first: int, stride: int) -> tuple[float, float, float, float]:
    return get(m, first), get(m, first + stride), get(m, first + 2 * stride), get(m, first + 3 * stride)


@inline
def put(m: Machine, address: int, number: float) -> None:
    m.heap[address] = as_word(number)


@inline
def cells_of(m: Machine, matrix: Word) -> int:
    return address_in(m, matrix, 0) + MATRIX_HEADER


@inline
def new_matrix(m: Machine, rows: int, columns: int) -> Word:
    matrix = allocate(m, MATRIX_HEADER + min(rows, LONGEST_LIST) * min(columns, LONGEST_LIST))
    fill(m, matrix, ROWS, rows)
    fill(m, matrix, COLUMNS, columns)
    return matrix


@inline
def shaped_like(m: Machine, model: Word, header: int) -> Word:
    result = new_list(m, length(model))
    for index in range(header):
        fill(m, result, index, item(m, model, index))
    return result


@inline
def dot(m: Machine, a: int, b: int, stride: int, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += get(m, a + index) * get(m, b + index * stride)
    return total


@tuned(fastmath={"reassoc"})
def long_dot(m: Machine, a: int, b: int, count: int) -> float:
    """Adds the terms in whatever order suits the processor's vectors."""
    total = 0.0
    for index in range(count):
        total += get(m, a + index) * get(m, b + index)
    return total


@inline
def add_multiple(m: Machine, target: int, factor: float, source: int, count: int) -> None:
    for index in range(count):
        put(m, target + index, get(m, target + index) + factor * get(m, source + index))
