"""Sparse regression: a short sum of terms, chosen from many, that fits a target.

Orthogonal least squares adds the term that removes most of the residuals, and then drops any that no longer
pays its way. A sum is judged by its deviance, `rows * log(loss)`, plus a charge for what its terms cost. The
values may be those of floats, or all the items of vectors or matrices laid end to end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stlisp.search.numeric.bank import mixture, unseen
from stlisp.search.numeric.operators import Floats, Indexes
from stlisp.search.numeric.scanning import Dictionary, best_term, enter_all, new_dictionary, new_lens

CHARGE = 1.5  # in deviance, for each unit of cost
JOINING_COST = 3  # of a term's coefficient and sign
PATIENCE = 3  # terms added in a row that make the sum no better
RIDGE = 1e-14
FLOOR = 1e-25


@dataclass(frozen=True, eq=False)
class Terms:
    """Those of a bank that differ by more than a factor (and an offset, if centred), or their logarithms."""

    dictionary: Dictionary
    values: Floats  # of the whole bank, as are the recipes
    recipes: Indexes
    are_logarithms: bool

    def __len__(self) -> int:
        return len(self.dictionary.terms)

    def up_to(self, count: int) -> "Terms":
        return replace(self, dictionary=Dictionary(*(part[:count] for part in self.dictionary)))

    def each(self) -> list["Term"]:
        return [Term(self, place) for place in range(len(self))]


def distinct(
    values: Floats, recipes: Indexes, costs: Indexes, is_centred: bool, logarithms: bool = False
) -> Terms:
    dictionary = new_dictionary(*values.shape)
    dictionary.terms["cost"], dictionary.terms["number"] = costs, np.arange(len(costs))
    weights = mixture(values.shape[1]) + (0.0 if is_centred else 1e-3)
    enter_all(dictionary, np.log(np.abs(values)) if logarithms else values, is_centred, weights)
    kept = unseen(dictionary.terms["key"], set())
    return Terms(Dictionary(dictionary.shapes[kept], dictionary.terms[kept]), values, recipes, logarithms)


class Term(NamedTuple):
    source: Terms
    place: int

    @property
    def cost(self) -> int:
        return int(self.source.dictionary.terms["cost"][self.place])

    @property
    def recipe(self) -> Indexes:
        recipe: Indexes = self.source.recipes[self.source.dictionary.terms["number"][self.place]]
        return recipe

    @property
    def values(self) -> Floats:
        """Before any logarithm."""
        values: Floats = self.source.values[self.source.dictionary.terms["number"][self.place]]
        return values

    @property
    def column(self) -> Floats:
        return np.log(np.abs(self.values)) if self.source.are_logarithms else self.values


class Solution(NamedTuple):
    coefficients: Floats
    loss: float  # as a share of the target's squares
    inverse: Floats  # of the Gram matrix, in the units of `weights`
    weights: Floats  # the coefficients, were every column and the target of length 1


def solve(columns: Floats, target: Floats) -> Solution:
    """Least squares, with a row of `columns` for each unknown. They need not be independent."""
    count, both = len(columns), np.vstack([columns, target])
    largest = np.abs(both).max(axis=1, keepdims=True)
    both = both / np.where(largest > 0, largest, 1.0)
    lengths = np.maximum(np.sqrt(np.sum(both * both, axis=1, keepdims=True)), 1.0)
    upper = np.asarray(np.linalg.qr(np.vstack([(both / lengths).T, RIDGE * np.eye(count + 1)]), mode="r"))
    root = np.linalg.inv(upper[:count, :count])
    weights, sizes = root @ upper[:count, count], (np.where(largest > 0, largest, 1.0) * lengths)[:, 0]
    return Solution(
        weights * sizes[count] / sizes[:count], float(upper[count, count] ** 2), root @ root.T, weights
    )


def essential(solution: Solution, costs: Sequence[int], rows: int) -> list[int]:
    """The columns left when those that do not pay their way are dropped in turn. A cost of 0 always stays."""
    inverse, weights, loss = solution.inverse.copy(), solution.weights.copy(), solution.loss
    charges, left = CHARGE * np.array(costs, float), np.ones(len(costs), bool)
    while left.any():
        worths = weights**2 / np.abs(np.diag(inverse))
        net = rows * np.log1p(worths / max(loss, FLOOR * rows)) - charges
        weakest = int(np.argmin(np.where(left & (charges > 0), net, np.inf)))
        if not (left[weakest] and charges[weakest] and net[weakest] < 0):
            break
        shares = inverse[weakest] / inverse[weakest, weakest]
        loss, left[weakest] = loss + worths[weakest], False
        weights, inverse = weights - shares * weights[weakest], inverse - np.outer(shares, inverse[weakest])
    return list(np.flatnonzero(left).tolist())


class Sum(NamedTuple):
    terms: list[Term]
    coefficients: Floats  # of the given columns, and then the terms
    loss: float
    deviance: float

    @property
    def cost(self) -> int:
        return sum(term.cost + JOINING_COST for term in self.terms)

    @property
    def score(self) -> float:
        return self.deviance + CHARGE * self.cost

    @property
    def is_exact(self) -> bool:
        return self.loss < 100 * FLOOR


class Pursuit:
    """`given` columns, such as a constant one, are in every sum."""

    def __init__(self, target: Floats, weights: Floats, given: Sequence[Floats]) -> None:
        self._weights = weights / (np.abs(weights).max() or 1.0)
        self._target, self._given = target * self._weights, list(given)
        self._lens = new_lens(len(target))

    def is_exact(self, terms: Sequence[Term]) -> bool:
        return self._scored(terms, solve(self._columns(terms), self._target)).is_exact

    def sum_of(self, terms: Sequence[Term]) -> Sum:
        """Of as many of these as pay their way."""
        given, rows = len(self._given), len(self._target)
        while True:
            costs = [*[0] * given, *(term.cost + JOINING_COST for term in terms)]
            solution = solve(self._columns(terms), self._target)
            kept = essential(solution, costs, rows)
            if len(kept) == len(costs):
                return self._scored(terms, solution)
            terms = [terms[index - given] for index in kept[given:]]

    def search(self, sources: Sequence[Terms], most: int, start: Sequence[Term] = ()) -> list[Sum]:
        """Each sum that was better than those before it."""
        found = [self.sum_of(start)]
        terms, failures = found[0].terms, 0
        most = min(
            most, (len(self._target) - len(self._given) + 1) // 2, len(self._lens.basis) - len(self._given)
        )
        while len(terms) < most and failures < PATIENCE and not found[-1].is_exact:
            longer = self._extended(terms, sources)
            if longer is None:
                break
            shorter = self.sum_of(longer.terms)
            if shorter.score < found[-1].score - 1e-6:
                found.append(shorter)
                terms, failures = shorter.terms, 0
            else:
                terms, failures = longer.terms, failures + 1
        return found

    def _columns(self, terms: Sequence[Term]) -> Floats:
        columns = np.array([*self._given, *(term.column for term in terms)]).reshape(-1, len(self._target))
        return columns * self._weights

    def _scored(self, terms: Sequence[Term], solution: Solution) -> Sum:
        deviance = len(self._target) * math.log(max(solution.loss, FLOOR))
        return Sum(list(terms), solution.coefficients, solution.loss, deviance)

    def _extended(self, terms: list[Term], sources: Sequence[Terms]) -> Sum | None:
        columns, lens, sums = self._columns(terms), self._lens, []
        basis = columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
        for source in sources:
            lens.direction[:], lens.residuals[:], lens.basis[: len(basis)] = (
                self._weights,
                self._target,
                basis,
            )
            place = best_term(lens, len(basis), source.dictionary, 2 * CHARGE / len(self._target))
            if place >= 0:
                longer = [*terms, Term(source, place)]
                sums.append(self._scored(longer, solve(self._columns(longer), self._target)))
        return min(sums, key=lambda each: each.score, default=None)
