"""The bits that a formula's residuals take, under the noise that explains them best.

Results are known only to some resolution, such as their last printed digit. Residuals within it take no bits.
Larger ones are coded as Gaussian, of a size that is the same in every row or grows with the prediction. Tails
are heavy as in a contamination model (Tukey 1960): a few rows may be named as outliers, and their results
spelt out without the formula.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression import likelihood

ARITHMETIC = 1e-10  # the share of a result that a formula's operations may get wrong
MOST_DECIMALS, PRINTED_DIGITS = 10, range(3, 11)
COARSEST = 0.5  # in standard deviations of the results, since those such as 0 and 1 were not rounded
IGNORED_ROW_BITS = 6.0  # for a sound row that a fit takes for an outlier
CONTAMINATION_BITS = 6.0  # to say that there are outliers at all
RESULTS_AN_OUTLIER = 10  # distinct ones, so that a result which is seldom other than 0 has no outliers


class NoiseKind(Enum):
    EXACT = likelihood.EXACT
    ROUNDING = likelihood.ROUNDING
    ABSOLUTE = likelihood.ABSOLUTE
    RELATIVE = likelihood.RELATIVE


class Noise(NamedTuple):
    bits: float  # of all the residuals
    kind: NoiseKind
    weights: Floats  # by row: the reciprocal of the standard deviation, or 0 for an outlier

    @property
    def outliers(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.weights == 0)


def typical_size(sizes: Floats) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def divergence(used: Floats, right: Floats, residuals: Floats) -> float:
    """Returns about how many bits a row are lost by fitting under the wrong weights."""
    is_shared = (used > 0) & (right > 0)
    ratio = np.hypot.reduce(used * residuals) / np.hypot.reduce(right * residuals)
    bits = np.log2(ratio) - np.mean(np.log2(used[is_shared] / right[is_shared]))
    return float(np.nan_to_num(bits) + IGNORED_ROW_BITS * np.mean((used == 0) & (right > 0)))


def printed_resolution(results: Floats) -> Floats:
    """Returns the unit of each result's last digit, if all stop at one decimal place or significant digit."""
    unit, sizes = np.zeros(len(results)), np.abs(results)
    leading = 10 ** np.floor(np.log10(np.where(sizes > 0, sizes, typical_size(sizes))))
    by_places = (np.full(len(results), 10.0**-places) for places in range(MOST_DECIMALS + 1))
    for units in by_places, (leading * 10.0 ** (1 - digits) for digits in PRINTED_DIGITS):
        fitting = (each for each in units if np.allclose((sizes / each).round() * each, sizes, 1e-14, 0))
        unit = np.maximum(unit, next(fitting, 0.0))
    spread = np.hypot.reduce(results - np.mean(results)) / len(results) ** 0.5
    return unit.clip(max=COARSEST * spread)


class NoiseModel:
    """Infers the noise in some results, which `given` weighs as the reciprocals of their errors would.

    Results that need only match within a `tolerance` are examples, which were not rounded. Unless it
    `is_free`, the noise follows the given weights, and there are no outliers.
    """

    def __init__(self, target: Floats, given: Floats, tolerance: float | None, is_free: bool) -> None:
        self.target, self.given, self._tolerance, self._is_free = target, given, tolerance, is_free
        sizes, typical = np.abs(target), typical_size(np.abs(target))
        slack = np.maximum(ARITHMETIC * np.maximum(sizes, typical), (tolerance or 0.0) * sizes)
        resolution = np.maximum(slack, printed_resolution(target) if tolerance is None else 0)
        counts = np.arange(1, is_free * len(np.unique(target)) // RESULTS_AN_OUTLIER + 1)
        naming_bits = np.r_[0, np.cumsum(np.log2((len(target) + 1 - counts) / counts)) + CONTAMINATION_BITS]
        outlier_bits = _spelling_bits(target, resolution) * np.maximum(given**2 / np.mean(given**2), 1.0)
        known = target, given, slack, resolution, outlier_bits, naming_bits
        self._results = likelihood.Results(*known, typical * is_free, *np.zeros((3, len(target))))

    def of_rows(self, rows: NDArray[np.intp]) -> "NoiseModel":
        return NoiseModel(self.target[rows], self.given[rows], self._tolerance, self._is_free)

    def infer(self, values: Floats) -> Noise:
        """Returns the noise under which the residuals of these predictions take the fewest bits."""
        weights = np.empty(len(values))
        bits, kind = likelihood.infer_noise(self._results, values, weights)
        return Noise(bits, NoiseKind(kind), weights)


def _spelling_bits(target: Floats, resolution: Floats) -> Floats:
    """Returns the bits of each result by itself: as a place in their span, or as a size and a sign."""
    sizes = np.abs(target) + resolution
    spans = np.minimum(np.ptp(target), 2 * sizes * np.log(sizes.max() / sizes.min()))
    bits: Floats = 1 + np.log2(1 + spans / resolution)
    return bits
