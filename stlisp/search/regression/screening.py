"""Screens a dictionary of features for the one that best explains the residuals, as in matching pursuit.

A feature would change the prediction by `slope * direction * feature`, row by row. Its worth is the share of
the residuals' squares that it removes when the fit's other unknowns, a basis, are free to move too. That
takes a few dot products a feature, in single precision. Only the winner is then fitted in full.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.kernels.arrays import Floats, Records, record
from stlisp.search.regression.columns import PURPOSE, add_multiple, dot, reducing
from stlisp.search.regression.fitting import FLAT, MOST_UNKNOWNS, normalise

Singles: TypeAlias = NDArray[np.float32]

# A feature's values are `mean + spread * atom`. Features of equal or opposite atoms have one `key`.
FEATURE = record(mean=np.float64, spread=np.float64, key=np.float64, cost=np.int32, number=np.int32)

GROUP = 4  # dot products that share one pass over a feature
ROUNDING = 2e-6  # what single precision loses of a feature's squares
ALL_BUT = 1e-4  # features that leave less than this share cannot be told apart, so the cheapest wins
INDEPENDENT = 1e-7  # the length that must be left of a basis vector, outside the span of those before it


class Dictionary(NamedTuple):
    atoms: Singles  # a row of length 1 for each feature
    features: Records


class Projection(NamedTuple):
    """Holds what features are compared with. The caller fills in the first three fields."""

    direction: Floats
    residuals: Floats
    basis: Floats
    vectors: Singles  # the residuals, then the basis, each times the direction
    squares: Singles  # of the direction


class BestFeature(NamedTuple):
    feature: int  # -1 if none is of use
    slope: float
    mean: float  # of the feature, over the rows that the direction stresses


def new_dictionary(features: int, rows: int) -> Dictionary:
    return Dictionary(np.zeros((features, rows), np.float32), np.zeros(features, FEATURE))


def new_projection(rows: int) -> Projection:
    vectors, squares = np.zeros((MOST_UNKNOWNS + 2 * GROUP, rows), np.float32), np.zeros(rows, np.float32)
    return Projection(np.zeros(rows), np.zeros(rows), np.zeros((MOST_UNKNOWNS + 1, rows)), vectors, squares)


@reducing
def moments(values: Floats, is_centred: bool) -> tuple[float, float]:
    """Returns the mean, or 0 if not `is_centred`, and the length of what is left."""
    mean = squares = 0.0
    for row in range(len(values) if is_centred else 0):
        mean += values[row]
    mean /= len(values)
    for row in range(len(values)):
        squares += (values[row] - mean) * (values[row] - mean)
    return mean, math.sqrt(squares)


@kernel
def enter(dictionary: Dictionary, index: int, values: Floats, is_centred: bool) -> None:
    """Stores a feature's values as an atom. One that is constant or not finite gets a spread of 0."""
    feature, atom = dictionary.features[index], dictionary.atoms[index]
    mean, spread = moments(values, is_centred)
    is_sound = FLAT * mean * mean * len(values) < spread * spread < math.inf
    feature["mean"], feature["spread"] = mean, spread if is_sound else 0.0
    factor = 1.0 / spread
    for row in range(len(values)):
        atom[row] = (values[row] - mean) * factor if is_sound else 0.0


@entry(PURPOSE)
def enter_all(dictionary: Dictionary, values: Floats, is_centred: bool, mixture: Floats) -> None:
    """Stores all the features with their keys, which come from the random weights of `mixture`."""
    for index in range(len(values)):
        enter(dictionary, index, values[index], is_centred)
        feature = dictionary.features[index]
        feature["key"] = abs(dot(values[index], mixture)) / feature["spread"]


@inline
def _orthogonalise(column: Floats, basis: Floats, count: int) -> float:
    for earlier in range(count):
        add_multiple(basis[earlier], -dot(basis[earlier], column), column)
    return normalise(column, column)


@inline
def _set_vector(projection: Projection, index: int, column: Floats, factor: float) -> None:
    for row in range(len(column)):
        projection.vectors[index, row] = factor * column[row] * projection.direction[row]


@kernel
def project(projection: Projection, count: int) -> tuple[int, float]:
    """Orthogonalises `count` basis vectors of length 1 or 0. Returns the count left and a slope's unit."""
    reach, kept = normalise(projection.direction, projection.direction), 0
    for index in range(count):
        if _orthogonalise(projection.basis[index], projection.basis, index) > INDEPENDENT:
            kept += 1
            _set_vector(projection, kept, projection.basis[index], 1.0)
        else:
            projection.basis[index].fill(0.0)
    left = _orthogonalise(projection.residuals, projection.basis, count)
    _set_vector(projection, 0, projection.residuals, 1.0)
    for index in range(kept + 1, kept + GROUP):
        _set_vector(projection, index, projection.residuals, 0.0)
    for row in range(len(projection.squares)):
        projection.squares[row] = projection.direction[row] * projection.direction[row]
    return kept + 1, left / reach


@reducing
def _products(atom: Singles, projection: Projection, first: int) -> tuple[float, float, float]:
    """Returns the atom's product with one vector, its squares with the next three, and its own squares."""
    a = b = c = d = own = np.float32(0.0)
    for row in range(len(atom)):
        value = atom[row]
        a += value * projection.vectors[first, row]
        b += value * projection.vectors[first + 1, row]
        c += value * projection.vectors[first + 2, row]
        d += value * projection.vectors[first + 3, row]
        own += value * value * projection.squares[row]
    return float(a), float(b * b + c * c + d * d), float(own)


@kernel
def scan(
    projection: Projection, projected: tuple[int, float], dictionary: Dictionary, penalty: float
) -> BestFeature:
    """Finds the best feature, after `project`. What each leaves grows by `penalty` for each unit of cost."""
    (vectors, unit), best, least, slope = projected, -1, math.inf, 0.0
    for index in range(len(dictionary.features)):
        agreement, spanned, own = _products(dictionary.atoms[index], projection, 0)
        for first in range(GROUP, vectors, GROUP):
            one, others, _ = _products(dictionary.atoms[index], projection, first)
            spanned += one * one + others
        fresh = max(own - spanned, 0.0) + ROUNDING * own
        left = max(1.0 - agreement * agreement / fresh, 0.0) + ALL_BUT
        left *= 1.0 + penalty * dictionary.features[index]["cost"]
        if left < least and own > 0.0:
            best, least, slope = index, left, agreement / fresh
    if best < 0:
        return BestFeature(-1, 0.0, 0.0)
    feature, stressed = dictionary.features[best], 0.0
    for row in range(len(projection.squares)):
        stressed += projection.squares[row] * dictionary.atoms[best, row]
    return BestFeature(best, slope * unit / feature["spread"], feature["mean"] + feature["spread"] * stressed)


@entry(PURPOSE)
def best_feature(projection: Projection, count: int, dictionary: Dictionary, penalty: float) -> int:
    """Lets Python project and scan. Returns the best feature's place, or -1."""
    return scan(projection, project(projection, count), dictionary, penalty).feature
