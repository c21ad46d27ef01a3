"""Which of many terms best explains what a fit has left over.

A term would change the prediction by `slope * direction * term`, row by row. Its worth is the share of the
residuals' squares that it removes when the fit's other unknowns, a basis, are free to move too. That takes a
few dot products a term, in single precision: the scan only nominates, and the winner is then fitted in full.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.arrays import Records, record
from stlisp.search.regression.columns import PURPOSE, add_multiple, dot, reducing
from stlisp.search.regression.fitting import FLAT, MOST_UNKNOWNS, normalise
from stlisp.search.regression.operators import Floats

Singles: TypeAlias = NDArray[np.float32]

# A term's values are `mean + spread * shape`. `key` is the same for terms of one shape, or of opposite ones.
TERM = record(mean=np.float64, spread=np.float64, key=np.float64, cost=np.int32, number=np.int32)

GROUP = 4  # dot products that share one pass over a term
ROUNDING = 2e-6  # what single precision loses of a term's squares
ALL_BUT = 1e-4  # terms that leave less than this share cannot be told apart, so the cheapest wins
INDEPENDENT = 1e-7  # the length that must be left of a basis vector, outside the span of those before it


class Dictionary(NamedTuple):
    shapes: Singles  # a row of length 1 for each term
    terms: Records


class Lens(NamedTuple):
    """The caller fills in the first three."""

    direction: Floats
    residuals: Floats
    basis: Floats
    probes: Singles  # the residuals, then the basis, each times the direction
    squares: Singles  # of the direction


class Finding(NamedTuple):
    term: int  # -1 if none is of use
    slope: float
    mean: float  # of the term, over the rows that the direction stresses


def new_dictionary(terms: int, rows: int) -> Dictionary:
    return Dictionary(np.zeros((terms, rows), np.float32), np.zeros(terms, TERM))


def new_lens(rows: int) -> Lens:
    probes, squares = np.zeros((MOST_UNKNOWNS + 2 * GROUP, rows), np.float32), np.zeros(rows, np.float32)
    return Lens(np.zeros(rows), np.zeros(rows), np.zeros((MOST_UNKNOWNS + 1, rows)), probes, squares)


@reducing
def moments(values: Floats, is_centred: bool) -> tuple[float, float]:
    """The mean, or 0, and the length of what is left."""
    mean = squares = 0.0
    for row in range(len(values) if is_centred else 0):
        mean += values[row]
    mean /= len(values)
    for row in range(len(values)):
        squares += (values[row] - mean) * (values[row] - mean)
    return mean, math.sqrt(squares)


@kernel
def enter(dictionary: Dictionary, index: int, values: Floats, is_centred: bool) -> None:
    """A term that is constant or not finite gets a spread of 0."""
    term, shape = dictionary.terms[index], dictionary.shapes[index]
    mean, spread = moments(values, is_centred)
    is_sound = FLAT * mean * mean * len(values) < spread * spread < math.inf
    term["mean"], term["spread"] = mean, spread if is_sound else 0.0
    factor = 1.0 / spread
    for row in range(len(values)):
        shape[row] = (values[row] - mean) * factor if is_sound else 0.0


@entry(PURPOSE)
def enter_all(dictionary: Dictionary, values: Floats, is_centred: bool, mixture: Floats) -> None:
    """`mixture` is random, and adds up to 0."""
    for index in range(len(values)):
        enter(dictionary, index, values[index], is_centred)
        term = dictionary.terms[index]
        term["key"] = abs(dot(values[index], mixture)) / term["spread"]


@inline
def _orthogonalise(column: Floats, basis: Floats, count: int) -> float:
    for earlier in range(count):
        add_multiple(basis[earlier], -dot(basis[earlier], column), column)
    return normalise(column, column)


@inline
def _set_probe(lens: Lens, index: int, column: Floats, factor: float) -> None:
    for row in range(len(column)):
        lens.probes[index, row] = factor * column[row] * lens.direction[row]


@kernel
def focus(lens: Lens, count: int) -> tuple[int, float]:
    """With `count` basis vectors of length 1 or 0. Gives the number of probes, and the unit of a slope."""
    reach, kept = normalise(lens.direction, lens.direction), 0
    for index in range(count):
        if _orthogonalise(lens.basis[index], lens.basis, index) > INDEPENDENT:
            kept += 1
            _set_probe(lens, kept, lens.basis[index], 1.0)
        else:
            lens.basis[index].fill(0.0)
    left = _orthogonalise(lens.residuals, lens.basis, count)
    _set_probe(lens, 0, lens.residuals, 1.0)
    for index in range(kept + 1, kept + GROUP):
        _set_probe(lens, index, lens.residuals, 0.0)
    for row in range(len(lens.squares)):
        lens.squares[row] = lens.direction[row] * lens.direction[row]
    return kept + 1, left / reach


@reducing
def _products(shape: Singles, lens: Lens, first: int) -> tuple[float, float, float]:
    """With one probe; summed in squares with the group's others; and the shape's own weighted squares."""
    a = b = c = d = own = np.float32(0.0)
    for row in range(len(shape)):
        value = shape[row]
        a += value * lens.probes[first, row]
        b += value * lens.probes[first + 1, row]
        c += value * lens.probes[first + 2, row]
        d += value * lens.probes[first + 3, row]
        own += value * value * lens.squares[row]
    return float(a), float(b * b + c * c + d * d), float(own)


@kernel
def scan(lens: Lens, focused: tuple[int, float], dictionary: Dictionary, tax: float) -> Finding:
    """After `focus`. What a term leaves is taxed by the share `tax` for each unit of its cost."""
    (probes, unit), best, least, slope = focused, -1, math.inf, 0.0
    for index in range(len(dictionary.terms)):
        agreement, spanned, own = _products(dictionary.shapes[index], lens, 0)
        for first in range(GROUP, probes, GROUP):
            one, others, _ = _products(dictionary.shapes[index], lens, first)
            spanned += one * one + others
        fresh = max(own - spanned, 0.0) + ROUNDING * own
        left = max(1.0 - agreement * agreement / fresh, 0.0) + ALL_BUT
        left *= 1.0 + tax * dictionary.terms[index]["cost"]
        if left < least and own > 0.0:
            best, least, slope = index, left, agreement / fresh
    if best < 0:
        return Finding(-1, 0.0, 0.0)
    term, stressed = dictionary.terms[best], 0.0
    for row in range(len(lens.squares)):
        stressed += lens.squares[row] * dictionary.shapes[best, row]
    return Finding(best, slope * unit / term["spread"], term["mean"] + term["spread"] * stressed)


@entry(PURPOSE)
def best_term(lens: Lens, count: int, dictionary: Dictionary, tax: float) -> int:
    """For Python."""
    return scan(lens, focus(lens, count), dictionary, tax).term
