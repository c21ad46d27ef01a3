"""Measures how far a value is from the one wanted, by its type. The distance is 0 only where the two match.

Numbers are as far apart as their difference. Between structures, each item that differs adds up to 1, more
for numbers that are further off, and so does each item that one list has and the other lacks.
"""

import math

from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import item, tag_of
from stlisp.machine.shapes import FLOAT_SHAPE, INT_SHAPE, LIST_SHAPE, SUM_SHAPE, part_shape
from stlisp.machine.state import Machine
from stlisp.machine.words import NAN, NEGATIVE_NAN, Word, as_float, is_slice, length, part

FAR = 1e300  # the distance of an infinity or a NaN from a number
ROUNDED_BITS = 20  # of a float's 52

_GOT, _WANTED, _SHAPE, _INDEX, _FRAME_WORDS = range(5)


@inline
def graded(error: float) -> float:
    """Returns 0 for no error, and otherwise a grade between a quarter and 1 that rises with the error."""
    return 1.0 - 0.75 / (1.0 + error) if error else 0.0


@inline
def roughly(word: Word) -> int:
    """Returns a word that is mostly the same for floats that agree to nine digits."""
    word = NAN if word == NEGATIVE_NAN else word  # its sign may differ between the loop and native code
    return word + (1 << ROUNDED_BITS - 1) >> ROUNDED_BITS


@inline
def float_distance(got: float, wanted: float, tolerance: float) -> float:
    """Returns 0 within the tolerance, which is relative, and absolute only where 0 is wanted."""
    if got == wanted or (math.isnan(got) and math.isnan(wanted)):
        return 0.0
    gap = abs(got - wanted)
    if not gap < FAR:
        return FAR
    return 0.0 if gap <= tolerance * (abs(wanted) or 1.0) else gap


@inline
def _is_structure(m: Machine, shape: int) -> bool:
    return m.code[shape] >= LIST_SHAPE


@inline
def _atom_distance(m: Machine, shape: int, got: Word, wanted: Word, tolerance: float) -> float:
    if m.code[shape] == FLOAT_SHAPE:
        return float_distance(as_float(got), as_float(wanted), tolerance)
    return float(abs(got - wanted)) if m.code[shape] == INT_SHAPE else 1.0 * (got != wanted)


@inline
def _open(m: Machine, shape: int, got: Word, wanted: Word, top: int) -> tuple[float, int]:
    """Returns the distance that shows at once; parts still to be compared go on the scratch stack."""
    if m.code[shape] == SUM_SHAPE:
        if tag_of(m, got) != tag_of(m, wanted) or not is_slice(got):
            return 1.0 * (tag_of(m, got) != tag_of(m, wanted)), top
        shape = part_shape(m, shape, tag_of(m, got))
    ending, shorter = 0, min(length(got), length(wanted))
    while ending < shorter and item(m, got, length(got) - 1 - ending) == item(
        m, wanted, length(wanted) - 1 - ending
    ):
        ending += 1  # so that one item too many at the front does not spoil all the rest
    m.heap[top + _GOT], m.heap[top + _WANTED] = part(got, 0, shorter - ending), wanted
    m.heap[top + _SHAPE], m.heap[top + _INDEX] = shape, 0
    return float(abs(length(got) - length(wanted))), top + _FRAME_WORDS


@kernel
def _structure_distance(m: Machine, shape: int, got: Word, wanted: Word, tolerance: float) -> float:
    total, top = _open(m, shape, got, wanted, m.state.scratch)
    while top > m.state.scratch:
        frame = top - _FRAME_WORDS
        index = m.heap[frame + _INDEX]
        if index == length(m.heap[frame + _GOT]):
            top = frame
            continue
        m.heap[frame + _INDEX] = index + 1
        got, wanted = item(m, m.heap[frame + _GOT], index), item(m, m.heap[frame + _WANTED], index)
        shape = part_shape(m, m.heap[frame + _SHAPE], index)
        if _is_structure(m, shape):
            shown, top = _open(m, shape, got, wanted, top)
            total += shown
        else:
            total += graded(_atom_distance(m, shape, got, wanted, tolerance))
    return total


@inline
def distance(m: Machine, shape: int, got: Word, wanted: Word, tolerance: float) -> float:
    if got == wanted:
        return 0.0
    if _is_structure(m, shape):
        return _structure_distance(m, shape, got, wanted, tolerance)
    return _atom_distance(m, shape, got, wanted, tolerance)


@inline
def squared_error(m: Machine, shape: int, got: Word, wanted: Word) -> float:
    """Returns the squared error of a float, or its sum over the items of a vector or matrix."""
    if m.code[shape] == FLOAT_SHAPE:
        return (as_float(got) - as_float(wanted)) ** 2
    total = 0.0
    for index in range(length(wanted)):
        total += (as_float(item(m, got, index)) - as_float(item(m, wanted, index))) ** 2
    return total
