"""Fits multinomial logistic regression by Newton's method, and measures the fit's description length.

Each weight belongs to one column and one class, and has a Cauchy prior (Gelman, Jakulin, Pittau and Su,
2008), which keeps it finite where the classes are separable. The length is the marginal likelihood in
Laplace's approximation, so a weight pays for the precision that the rows demand of it.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.kernels.arrays import Floats

Labels: TypeAlias = NDArray[np.intp]

PRIOR_SCALE = 1.0  # in log-odds, for a condition or for two standard deviations of a number
MOST_ITERATIONS, MOST_HALVINGS = 25, 12
CONVERGED = 0.02  # the nats that another step would gain
BITS_PER_NAT = 1 / math.log(2)


class Fit(NamedTuple):
    columns: Floats  # by weight, then by row
    labels: Labels  # the class of each weight
    weights: Floats
    covariance: Floats  # of the weights
    chances: Floats  # by class, then by row
    length: float


class Regression:
    """Holds the classes to explain. `wanted` has each row's weight under its class, and 0 under the rest."""

    def __init__(self, wanted: Floats) -> None:
        self.wanted = wanted
        self.row_weights: Floats = wanted.sum(axis=0)

    def fit(self, columns: Floats, labels: Labels, weights: Floats) -> Fit:
        """Improves the weights until they are the likeliest."""
        chances, loss = self._predicted(columns, labels, weights)
        for _ in range(MOST_ITERATIONS):
            precisions, scaled = 2 / (PRIOR_SCALE**2 + weights**2), columns * chances[labels]
            weighted = scaled * self.row_weights
            hessian = (weighted @ columns.T) * (labels[:, None] == labels) - weighted @ scaled.T
            covariance = np.linalg.inv(hessian + np.diag(precisions))
            gradient = np.vecdot(columns, self.residuals(chances)[labels]) - precisions * weights
            step = covariance @ gradient
            if step @ gradient < 2 * CONVERGED:
                break
            for _ in range(MOST_HALVINGS):
                if (trial := self._predicted(columns, labels, weights + step))[1] < loss:
                    weights, (chances, loss) = weights + step, trial
                    break
                step /= 2
            else:
                break
        volume = np.linalg.slogdet(covariance * (2 / (math.pi * PRIOR_SCALE**2)))[1] / 2
        return Fit(columns, labels, weights, covariance, chances, BITS_PER_NAT * float(loss - volume))

    def residuals(self, chances: Floats) -> Floats:
        return self.wanted - chances * self.row_weights

    def variances(self, chances: Floats) -> Floats:
        return chances * (1 - chances) * self.row_weights

    def gains(self, fit: Fit, label: int, columns: NDArray[np.float32]) -> Floats:
        """Estimates the bits that each further column would save for a class, by Rao's score test."""
        shared = fit.columns * fit.chances[fit.labels] * self.row_weights
        shared *= (fit.labels == label)[:, None] - fit.chances[label]
        products = columns @ np.vstack([shared, self.residuals(fit.chances)[label]]).astype(np.float32).T
        overlaps, slopes = products[:, :-1], products[:, -1]
        own = np.einsum("ij,ij,j->i", columns, columns, self.variances(fit.chances)[label].astype(np.float32))
        information = np.maximum(own - np.vecdot(overlaps @ fit.covariance, overlaps), 0) + 2 / PRIOR_SCALE**2
        price = np.log(information * math.pi * PRIOR_SCALE**2 / 2)
        gains: Floats = BITS_PER_NAT * (slopes**2 / information - price) / 2
        return gains

    def _predicted(self, columns: Floats, labels: Labels, weights: Floats) -> tuple[Floats, float]:
        """Returns the chances, and the nats for the classes and for the sizes of the weights."""
        points = ((labels == np.arange(len(self.wanted))[:, None]) * weights) @ columns
        points -= points.max(axis=0)
        odds = np.exp(points)
        totals = odds.sum(axis=0)
        misfit = np.log(totals) @ self.row_weights - np.vdot(points, self.wanted)
        return odds / totals, float(misfit + np.log1p((weights / PRIOR_SCALE) ** 2).sum())
