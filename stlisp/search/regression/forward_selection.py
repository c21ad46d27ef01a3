"""Forward selection by orthogonal least squares (Chen, Billings and Luo 1989), with backward elimination.

It adds the feature that removes most of the residuals, and then drops any that no longer pays its way. A sum
is judged by its deviance, `rows * log(loss)`, plus a penalty on what its features cost. The values may be
those of floats, or all the items of vectors or matrices laid end to end.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.bank import FeatureTable, mixture, unseen
from stlisp.search.regression.operators import Indexes
from stlisp.search.regression.screening import (
    Dictionary,
    best_feature,
    enter_all,
    new_dictionary,
    new_projection,
)

COST_PENALTY = 1.5  # in deviance, for each unit of cost
JOINING_COST = 3  # of a feature's coefficient and sign
PATIENCE = 3  # features added in a row that make the sum no better
RIDGE = 1e-14
FLOOR = 1e-25


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Holds a bank's features, or their logarithms, that differ by more than a factor and any offset."""

    dictionary: Dictionary
    table: FeatureTable
    build: Callable[[Indexes], Any]  # from a recipe
    are_logarithms: bool

    def __len__(self) -> int:
        return len(self.dictionary.features)

    def up_to(self, count: int) -> "FeatureSet":
        return replace(self, dictionary=Dictionary(*(part[:count] for part in self.dictionary)))

    def each(self) -> list["FeatureRef"]:
        return [FeatureRef(self, place) for place in range(len(self))]


def distinct(
    table: FeatureTable, build: Callable[[Indexes], Any], is_centred: bool, logarithms: bool = False
) -> FeatureSet:
    values = np.log(np.abs(table.values)) if logarithms else table.values
    dictionary = new_dictionary(*values.shape)
    dictionary.features["cost"], dictionary.features["number"] = table.costs, np.arange(len(values))
    enter_all(dictionary, values, is_centred, mixture(values.shape[1], is_centred))
    kept = unseen(dictionary.features["key"], set())
    return FeatureSet(Dictionary(dictionary.atoms[kept], dictionary.features[kept]), table, build, logarithms)


class FeatureRef(NamedTuple):
    source: FeatureSet
    place: int

    @property
    def number(self) -> int:
        """Returns its row in the bank's table."""
        return int(self.source.dictionary.features["number"][self.place])

    @property
    def cost(self) -> int:
        return int(self.source.table.costs[self.number])

    @property
    def values(self) -> Floats:
        """Returns its values before any logarithm."""
        values: Floats = self.source.table.values[self.number]
        return values

    @property
    def column(self) -> Floats:
        return np.log(np.abs(self.values)) if self.source.are_logarithms else self.values

    def expression(self) -> Any:
        return self.source.build(self.source.table.recipes[self.number])


class LinearFit(NamedTuple):
    coefficients: Floats
    loss: float  # as a share of the target's squares
    inverse: Floats  # of the Gram matrix, in the units of `weights`
    weights: Floats  # the coefficients, were every column and the target of length 1


def solve(columns: Floats, target: Floats) -> LinearFit:
    """Solves least squares, with a row of `columns` for each unknown. They need not be independent."""
    count, both = len(columns), np.vstack([columns, target])
    largest = np.abs(both).max(axis=1, keepdims=True)
    both = both / np.where(largest > 0, largest, 1.0)
    lengths = np.maximum(np.sqrt(np.sum(both * both, axis=1, keepdims=True)), 1.0)
    upper = np.asarray(np.linalg.qr(np.vstack([(both / lengths).T, RIDGE * np.eye(count + 1)]), mode="r"))
    root = np.linalg.inv(upper[:count, :count])
    weights, sizes = root @ upper[:count, count], (np.where(largest > 0, largest, 1.0) * lengths)[:, 0]
    return LinearFit(
        weights * sizes[count] / sizes[:count], float(upper[count, count] ** 2), root @ root.T, weights
    )


def eliminate(solution: LinearFit, costs: Sequence[int], rows: int) -> list[int]:
    """Drops the columns that do not pay their way, one by one, and returns the rest. A cost of 0 stays."""
    inverse, weights, loss = solution.inverse.copy(), solution.weights.copy(), solution.loss
    penalties, left = COST_PENALTY * np.array(costs, float), np.ones(len(costs), bool)
    while left.any():
        worths = weights**2 / np.abs(np.diag(inverse))
        net = rows * np.log1p(worths / max(loss, FLOOR * rows)) - penalties
        weakest = int(np.argmin(np.where(left & (penalties > 0), net, np.inf)))
        if not (left[weakest] and penalties[weakest] and net[weakest] < 0):
            break
        shares = inverse[weakest] / inverse[weakest, weakest]
        loss, left[weakest] = loss + worths[weakest], False
        weights, inverse = weights - shares * weights[weakest], inverse - np.outer(shares, inverse[weakest])
    return list(np.flatnonzero(left).tolist())


class SparseFit(NamedTuple):
    features: list[FeatureRef]
    coefficients: Floats  # of the given columns, and then the features
    loss: float
    deviance: float

    @property
    def cost(self) -> int:
        return sum(feature.cost + JOINING_COST for feature in self.features)

    @property
    def score(self) -> float:
        return self.deviance + COST_PENALTY * self.cost

    @property
    def is_exact(self) -> bool:
        return self.loss < 100 * FLOOR


class ForwardSelection:
    """Selects features whose sum fits the target. `given` columns, such as ones, are in every sum."""

    def __init__(self, target: Floats, weights: Floats, given: Sequence[Floats]) -> None:
        self._weights = weights / (np.abs(weights).max() or 1.0)
        self._target, self._given = target * self._weights, list(given)
        self._projection = new_projection(len(target))
        self._penalty = 2 * COST_PENALTY / len(target)

    def is_exact(self, features: Sequence[FeatureRef]) -> bool:
        return self.fitted(features).is_exact

    def spread(self) -> float:
        """Returns the root mean square of what the given columns leave of the target."""
        return math.sqrt(self.fitted([]).loss * np.sum(self._target**2) / np.sum(self._weights**2))

    def sum_of(self, features: Sequence[FeatureRef]) -> SparseFit:
        """Fits the sum of those of these features that pay their way."""
        given, rows = len(self._given), len(self._target)
        while True:
            costs = [*[0] * given, *(feature.cost + JOINING_COST for feature in features)]
            solution = solve(self._columns(features), self._target)
            kept = eliminate(solution, costs, rows)
            if len(kept) == len(costs):
                return self._scored(features, solution)
            features = [features[index - given] for index in kept[given:]]

    def search(
        self,
        sources: Sequence[FeatureSet],
        most: int,
        start: Sequence[FeatureRef] = (),
        keeps_start: bool = False,
    ) -> list[SparseFit]:
        """Returns each sum that beat those before it. Idle features of `start` may be kept for one round."""
        found = [self.sum_of(start)]
        features, failures = list(start) if keeps_start else found[0].features, 0
        most = min(
            most,
            (len(self._target) - len(self._given) + 1) // 2,
            len(self._projection.basis) - len(self._given),
        )
        while len(features) < most and failures < PATIENCE and not found[-1].is_exact:
            longer = self._extended(features, sources)
            if longer is None:
                break
            shorter = self.sum_of(longer.features)
            if shorter.score < found[-1].score - 1e-6:
                found.append(shorter)
                features, failures = shorter.features, 0
            else:
                features, failures = longer.features, failures + 1
        return found

    def best_singles(self, source: FeatureSet, count: int) -> list[SparseFit]:
        """Returns the `count` best sums of one feature."""
        atoms, residuals = self._unexplained(source)
        ranking = np.argsort(-np.abs(np.einsum("tr,r->t", atoms, residuals)), kind="stable")
        return [self.fitted([FeatureRef(source, place)]) for place in ranking[:count].tolist()]

    def best_pair(self, source: FeatureSet) -> list[FeatureRef]:
        """Tries all pairs, since two features may fit exactly together though a third beats either."""
        atoms, residuals = self._unexplained(source)
        agreements, cosines = atoms @ residuals, atoms @ atoms.T
        added = (agreements[None, :] - cosines * agreements[:, None]) ** 2 / (1 + 1e-9 - cosines**2)
        left = np.maximum(1 - agreements[:, None] ** 2 - added, 0.0) + 1e-6
        penalties = 1 + self._penalty * source.dictionary.features["cost"]
        pair = (
            np.unravel_index(np.argmin(left * np.outer(penalties, penalties)), left.shape)
            if len(source)
            else ()
        )
        return [FeatureRef(source, int(place)) for place in dict.fromkeys(pair)]

    def _unexplained(self, source: FeatureSet) -> tuple[Floats, Floats]:
        """Returns the features and the target, less what the given columns explain, at length 1 or 0."""
        rows = np.vstack([source.dictionary.atoms * self._weights, self._target / np.abs(self._target).max()])
        basis = np.linalg.qr(self._columns([]).T).Q
        left = rows - rows @ basis @ basis.T
        lengths = np.linalg.norm(left, axis=1, keepdims=True)
        left = np.where(lengths > 1e-5 * np.linalg.norm(rows, axis=1, keepdims=True), left / lengths, 0.0)
        return left[:-1], left[-1]

    def fitted(self, features: Sequence[FeatureRef]) -> SparseFit:
        return self._scored(features, solve(self._columns(features), self._target))

    def _columns(self, features: Sequence[FeatureRef]) -> Floats:
        columns = np.array([*self._given, *(feature.column for feature in features)]).reshape(
            -1, len(self._target)
        )
        return columns * self._weights

    def _scored(self, features: Sequence[FeatureRef], solution: LinearFit) -> SparseFit:
        deviance = len(self._target) * math.log(max(solution.loss, FLOOR))
        return SparseFit(list(features), solution.coefficients, solution.loss, deviance)

    def _extended(self, features: list[FeatureRef], sources: Sequence[FeatureSet]) -> SparseFit | None:
        columns, projection, sums = self._columns(features), self._projection, []
        basis = columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
        for source in sources:
            projection.direction[:], projection.residuals[:] = self._weights, self._target
            projection.basis[: len(basis)] = basis
            place = best_feature(projection, len(basis), source.dictionary, self._penalty)
            if place >= 0:
                sums.append(self.fitted([*features, FeatureRef(source, place)]))
        return min(sums, key=lambda each: each.score, default=None)
