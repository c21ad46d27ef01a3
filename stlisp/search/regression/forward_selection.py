"""Sparse regression: a short sum of terms, chosen from many, that fits a target.

Orthogonal least squares adds the term that removes most of the residuals, and then drops any that no longer
pays its way. A sum is judged by its deviance, `rows * log(loss)`, plus a charge for what its terms cost. The
values may be those of floats, or all the items of vectors or matrices laid end to end.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stlisp.search.regression.bank import Listing, mixture, unseen
from stlisp.search.regression.operators import Floats, Indexes
from stlisp.search.regression.scanning import Dictionary, best_term, enter_all, new_dictionary, new_lens

CHARGE = 1.5  # in deviance, for each unit of cost
JOINING_COST = 3  # of a term's coefficient and sign
PATIENCE = 3  # terms added in a row that make the sum no better
RIDGE = 1e-14
FLOOR = 1e-25


@dataclass(frozen=True, eq=False)
class Terms:
    """Those of a bank that differ by more than a factor (and an offset, if centred), or their logarithms."""

    dictionary: Dictionary
    listing: Listing
    spell: Callable[[Indexes], Any]  # from a recipe
    are_logarithms: bool

    def __len__(self) -> int:
        return len(self.dictionary.terms)

    def up_to(self, count: int) -> "Terms":
        return replace(self, dictionary=Dictionary(*(part[:count] for part in self.dictionary)))

    def each(self) -> list["Term"]:
        return [Term(self, place) for place in range(len(self))]


def distinct(
    listing: Listing, spell: Callable[[Indexes], Any], is_centred: bool, logarithms: bool = False
) -> Terms:
    values = np.log(np.abs(listing.values)) if logarithms else listing.values
    dictionary = new_dictionary(*values.shape)
    dictionary.terms["cost"], dictionary.terms["number"] = listing.costs, np.arange(len(values))
    enter_all(dictionary, values, is_centred, mixture(values.shape[1], is_centred))
    kept = unseen(dictionary.terms["key"], set())
    return Terms(Dictionary(dictionary.shapes[kept], dictionary.terms[kept]), listing, spell, logarithms)


class Term(NamedTuple):
    source: Terms
    place: int

    @property
    def number(self) -> int:
        """In the listing."""
        return int(self.source.dictionary.terms["number"][self.place])

    @property
    def cost(self) -> int:
        return int(self.source.listing.costs[self.number])

    @property
    def values(self) -> Floats:
        """Before any logarithm."""
        values: Floats = self.source.listing.values[self.number]
        return values

    @property
    def column(self) -> Floats:
        return np.log(np.abs(self.values)) if self.source.are_logarithms else self.values

    def spelled(self) -> Any:
        return self.source.spell(self.source.listing.recipes[self.number])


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
        self._tax = 2 * CHARGE / len(target)

    def is_exact(self, terms: Sequence[Term]) -> bool:
        return self._fitted(terms).is_exact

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

    def search(
        self, sources: Sequence[Terms], most: int, start: Sequence[Term] = (), keeps_start: bool = False
    ) -> list[Sum]:
        """Each sum that was better than those before it. Idle terms of `start` may be kept for one round."""
        found = [self.sum_of(start)]
        terms, failures = list(start) if keeps_start else found[0].terms, 0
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

    def rivals(self, source: Terms, count: int) -> list[Sum]:
        """The best sums of one term."""
        shapes, residuals = self._unexplained(source)
        ranking = np.argsort(-np.abs(np.einsum("tr,r->t", shapes, residuals)), kind="stable")
        return [self._fitted([Term(source, place)]) for place in ranking[:count].tolist()]

    def best_pair(self, source: Terms) -> list[Term]:
        """Of all pairs. Two terms may fit exactly together, though a third fits better than either."""
        shapes, residuals = self._unexplained(source)
        agreements, cosines = shapes @ residuals, shapes @ shapes.T
        added = (agreements[None, :] - cosines * agreements[:, None]) ** 2 / (1 + 1e-9 - cosines**2)
        left = np.maximum(1 - agreements[:, None] ** 2 - added, 0.0) + 1e-6
        taxes = 1 + self._tax * source.dictionary.terms["cost"]
        pair = np.unravel_index(np.argmin(left * np.outer(taxes, taxes)), left.shape) if len(source) else ()
        return [Term(source, int(place)) for place in dict.fromkeys(pair)]

    def _unexplained(self, source: Terms) -> tuple[Floats, Floats]:
        """The terms and the target, less what the given columns explain, at length 1 or 0."""
        rows = np.vstack(
            [source.dictionary.shapes * self._weights, self._target / np.abs(self._target).max()]
        )
        basis = np.linalg.qr(self._columns([]).T).Q
        left = rows - rows @ basis @ basis.T
        lengths = np.linalg.norm(left, axis=1, keepdims=True)
        left = np.where(lengths > 1e-5 * np.linalg.norm(rows, axis=1, keepdims=True), left / lengths, 0.0)
        return left[:-1], left[-1]

    def _fitted(self, terms: Sequence[Term]) -> Sum:
        return self._scored(terms, solve(self._columns(terms), self._target))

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
            lens.direction[:], lens.residuals[:] = self._weights, self._target
            lens.basis[: len(basis)] = basis
            place = best_term(lens, len(basis), source.dictionary, self._tax)
            if place >= 0:
                sums.append(self._fitted([*terms, Term(source, place)]))
        return min(sums, key=lambda each: each.score, default=None)
