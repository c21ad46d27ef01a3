"""The code length of residuals under each kind of noise, in compiled code since every formula needs it.

Lengths are in bits, for results at their resolution. Each function leaves the rows' weights in `weights`: the
reciprocals of their standard deviations, or 0 for an outlier, whose result is spelt out without the formula.
"""

import math
from typing import NamedTuple

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.kernels.arrays import Floats, copy_array
from stlisp.search.regression.columns import PURPOSE

EXACT, ROUNDING, ABSOLUTE, RELATIVE = range(4)

ROUNDING_BITS, ABSOLUTE_BITS, RELATIVE_BITS = 14.0, 16.0, 18.0  # to say that there is such noise
CANCELLED_BITS = 14.0  # in all the rows, that exact data may have lost to differences of like numbers
REACH = 0.75  # of a rounding error, in resolutions: a half, and some for the error of fitted constants
UNIFORM = 1 / 12  # the variance of a rounding error, in squared resolutions
CUSHION = 0.5  # relative noise follows the prediction's size, perhaps plus this share of a typical result
LARGEST_RATIO = 3.0  # a row is weighed as if its result were at most so many times its prediction
OVER_GEOMETRIC_MEAN = 3.56  # the mean of a Gaussian's squares, over their geometric mean
TRIMMINGS = 3
# Under rough noise, a formula could hide its worst misses as outliers or behind large predictions. So a row
# with relative noise, and an outlier, take so many more bits for noise as large as the results.
ROUGH_ROW_BITS, ROUGH_OUTLIER_BITS, ROUGHEST = 1.5, 150.0, 0.25
LOG2_E, LOG2_TAU = math.log2(math.e), math.log2(math.tau)


class Results(NamedTuple):
    """Holds what is known of the results before any formula, by row, and room to work in."""

    target: Floats
    given: Floats  # weights
    slack: Floats  # within which a result is met exactly
    resolution: Floats
    outlier_bits: Floats
    naming_bits: Floats  # by the number of outliers, up to the most that there may be
    typical: float  # the size of a result, or 0 if the noise may not be relative
    squares: Floats
    row_bits: Floats
    trial: Floats


@kernel
def _rounding_bits(results: Results, values: Floats, weights: Floats) -> float:
    """Returns infinity unless rounding could well have made the residuals."""
    bits, squares, outliers = ROUNDING_BITS, 0.0, 0
    for row in range(len(values)):
        miss = abs(results.target[row] - values[row]) / results.resolution[row]
        weights[row] = (miss <= REACH) / (results.resolution[row] * math.sqrt(UNIFORM))
        if miss <= REACH:
            squares += miss * miss
        else:
            bits, outliers = bits + results.outlier_bits[row], outliers + 1
            if outliers == len(results.naming_bits):
                return math.inf
    near = len(values) - outliers
    return bits + results.naming_bits[outliers] if squares <= UNIFORM * (near + 3 * near**0.5) else math.inf


@inline
def _standardise(results: Results, values: Floats, cushion: float, weights: Floats) -> tuple[float, float]:
    """Weighs the rows so that the largest miss is 1. Returns their squares' geometric mean, and that miss."""
    largest = logarithms = 0.0
    for row in range(len(values)):
        size = abs(values[row]) + cushion + results.resolution[row] if cushion < math.inf else 1.0
        weights[row] = results.given[row] / size
        largest = max(
            largest, weights[row] * (abs(results.target[row] - values[row]) + results.resolution[row])
        )
    for row in range(len(values)):
        weights[row] /= largest
        miss = weights[row] * (results.target[row] - values[row])
        step = weights[row] * results.resolution[row]
        results.squares[row], results.row_bits[row] = miss * miss + UNIFORM * step * step, -math.log2(step)
        logarithms += math.log(results.squares[row])
    return math.exp(logarithms / len(values)), largest


@inline
def _is_outlier(results: Results, row: int, variance: float, threshold: float) -> bool:
    return bool(
        results.row_bits[row] + LOG2_E / 2 * results.squares[row] / variance
        > results.outlier_bits[row] + threshold
    )


@kernel
def _trimmed(results: Results, variance: float, threshold: float) -> tuple[float, float, int]:
    """Spells out each row for which that saves `threshold`. Returns bits, a variance and their count."""
    bits, squares, outliers = 0.0, 0.0, 0
    for row in range(len(results.target)):
        if _is_outlier(results, row, variance, threshold):
            bits, outliers = bits + results.outlier_bits[row], outliers + 1
        else:
            bits, squares = bits + results.row_bits[row], squares + results.squares[row]
    kept = len(results.target) - outliers
    if outliers >= len(results.naming_bits):
        return math.inf, 2 * variance, outliers
    bits += results.naming_bits[outliers] + kept / 2 * (LOG2_TAU + LOG2_E + math.log2(squares / kept))
    return bits if abs(bits) < math.inf else math.inf, squares / kept, outliers


@kernel
def _gaussian_bits(results: Results, values: Floats, cushion: float, weights: Floats) -> float:
    """Fits noise whose size is the prediction's plus `cushion`, or is constant if that is infinite."""
    mean, largest = _standardise(results, values, cushion, weights)
    trial, outliers = OVER_GEOMETRIC_MEAN * mean, 0
    share = largest / results.typical if cushion == math.inf and results.typical else largest
    surcharge = ROUGH_OUTLIER_BITS * min(share * math.sqrt(trial), ROUGHEST)
    least, variance, _ = _trimmed(results, 1.0, math.inf)
    cut = 1.0, math.inf
    for _ in range(TRIMMINGS if len(results.naming_bits) > 1 else 0):
        threshold = math.log2(len(values) / (outliers + 1)) - (LOG2_TAU + math.log2(trial)) / 2 + surcharge
        bits, next_trial, outliers = _trimmed(results, trial, threshold)
        bits += outliers * surcharge
        if bits < least:
            least, variance, cut = bits, next_trial, (trial, threshold)
        if not outliers:
            break
        trial = next_trial
    for row in range(len(values)):
        weights[row] *= (not _is_outlier(results, row, cut[0], cut[1])) / math.sqrt(variance)
        size = LARGEST_RATIO * (abs(values[row]) + cushion + results.resolution[row])
        weights[row] *= size / max(size, abs(results.target[row])) if cushion < math.inf else 1.0
    if cushion == math.inf:
        return least + ABSOLUTE_BITS
    return least + RELATIVE_BITS + ROUGH_ROW_BITS * len(values) * min(share * math.sqrt(variance), ROUGHEST)


@entry(PURPOSE)
def infer_noise(results: Results, values: Floats, weights: Floats) -> tuple[float, int]:
    """Returns the fewest bits that the residuals of these predictions take, and under which kind of noise."""
    excess = 0.0
    for row in range(len(values)):
        miss, weights[row] = abs(results.target[row] - values[row]), 1 / results.slack[row]
        if not miss < math.inf:
            copy_array(results.given, weights)
            return math.inf, ABSOLUTE
        if miss > results.slack[row] and excess < CANCELLED_BITS:
            excess += math.log2(miss / results.slack[row])
    if excess <= 0 or (results.typical and excess < CANCELLED_BITS):
        return excess, EXACT
    least, kind = math.inf, ABSOLUTE
    copy_array(results.given, weights)
    for model in range(4 if results.typical else 2):
        cushion = math.inf if model < 2 else (model - 2) * CUSHION * results.typical
        if model:
            bits = _gaussian_bits(results, values, cushion, results.trial)
        else:
            bits = _rounding_bits(results, values, results.trial)
        if bits < least:
            least, kind = bits, min(ROUNDING + model, RELATIVE)
            copy_array(results.trial, weights)
    return least, kind
