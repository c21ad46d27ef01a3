"""Bottom-up enumeration of features, cheapest first, pruned by observational equivalence on some rows.

A feature is its values and a recipe: the rules that build it, in postfix order, padded with blanks to as many
places as it costs. Features are the same if a random mixture of their values agrees to about ten digits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from stlisp.search.evaluate.distance import ROUNDED_BITS
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.operators import Indexes

T = TypeVar("T")

BLANK = -1
DEAREST = 24
TRIES_A_FEATURE = 8
CHUNK_CELLS = 100_000


class FeatureRule(NamedTuple):
    """Builds a feature from others. Its operands and result are the numbers of types."""

    operands: tuple[int, ...]
    result: int
    cost: int
    commutes: bool = False


class FeatureGroup(NamedTuple):
    """Holds features of one type and cost, a row each."""

    values: Floats
    recipes: Indexes


class FeatureTable(NamedTuple):
    """Holds all the features of one type, cheapest first."""

    values: Floats
    recipes: Indexes
    costs: Indexes


# From a rule's number and its operands' values, those of the new features. One that is not finite is dropped.
Compute: TypeAlias = Callable[[int, Sequence[Floats]], Floats]


def mixture(width: int, ignores_offset: bool = False) -> Floats:
    """Returns fixed random weights. With `ignores_offset`, they add up to 0."""
    weights = np.random.default_rng(0).uniform(-1.0, 1.0, width)
    return weights - weights.mean() if ignores_offset else weights


def unseen(keys: Floats, seen: set[int]) -> Indexes:
    """Returns the places of the finite keys that are not in `seen`, and adds them to it."""
    places = np.flatnonzero(np.isfinite(keys))
    digests, first = np.unique(
        (keys[places] + 0.0).view(np.int64) + (1 << ROUNDED_BITS - 1) >> ROUNDED_BITS, return_index=True
    )
    is_new = np.array([digest not in seen for digest in digests.tolist()], bool)
    seen.update(digests.tolist())
    return np.sort(places[first[is_new]])


def built(recipe: Indexes, rules: Sequence[FeatureRule], build: Callable[[int, Sequence[T]], T]) -> T:
    stack: list[T] = []
    for number in recipe[recipe != BLANK].tolist():
        first = len(stack) - len(rules[number].operands)
        stack[first:] = [build(number, stack[first:])]
    return stack[0]


def _splits(total: int, count: int) -> Iterator[tuple[int, ...]]:
    """Yields the ways for `count` operands to cost `total`."""
    if count < 2:
        yield from [(total,) * count] if bool(count) == (total > 0) and total >= 0 else []
        return
    for first in range(1, total):
        yield from ((first, *rest) for rest in _splits(total - first, count - 1))


class FeatureBank:
    """Enumerates features. `widths` gives the number of values that a feature of each type has."""

    def __init__(self, rules: Sequence[FeatureRule], widths: Sequence[int], compute: Compute) -> None:
        self.rules, self._widths, self._compute = rules, widths, compute
        self._groups: defaultdict[tuple[int, int], list[FeatureGroup]] = defaultdict(list)
        self._seen: list[set[int]] = [set() for _ in widths]
        self._mixtures = [mixture(width) for width in widths]
        self._work = self._enumerate()
        self.size = self.tried = 0
        self.is_complete = False

    def grow(self, size: int) -> None:
        """Enumerates until it has so many features, or has tried a few times as many."""
        while self.size < size and self.tried < TRIES_A_FEATURE * size and not self.is_complete:
            self.is_complete = not next(self._work, False)

    def features(self, kind: int) -> FeatureTable:
        groups = [each for cost in range(DEAREST + 1) for each in self._groups.get((kind, cost), ())]
        costs = np.repeat([each.recipes.shape[1] for each in groups], [len(each.values) for each in groups])
        recipes, first = np.full((len(costs), int(costs.max(initial=1))), BLANK), 0
        for each in groups:
            recipes[first : first + len(each.values), : each.recipes.shape[1]] = each.recipes
            first += len(each.values)
        values = np.concatenate([np.empty((0, self._widths[kind])), *(each.values for each in groups)])
        return FeatureTable(values, recipes, costs.astype(np.int64))

    def _enumerate(self) -> Iterator[bool]:
        for cost in range(1, DEAREST + 1):
            for number, rule in enumerate(self.rules):
                for operands in self._operands(rule, cost):
                    yield from self._combine(number, operands, cost)
            for (_, own_cost), groups in self._groups.items():
                if own_cost == cost:
                    groups[:] = [FeatureGroup(*map(np.concatenate, zip(*groups, strict=True)))]

    def _operands(self, rule: FeatureRule, cost: int) -> Iterator[tuple[FeatureGroup, ...]]:
        for costs in _splits(cost - rule.cost, len(rule.operands)):
            if not (rule.commutes and costs[0] > costs[1]):
                keys = zip(rule.operands, costs, strict=True)
                yield from product(*(self._groups.get(key, ()) for key in keys))

    def _combine(self, number: int, operands: Sequence[FeatureGroup], cost: int) -> Iterator[bool]:
        rule, counts = self.rules[number], [len(group.values) for group in operands]
        chunk = max(1, CHUNK_CELLS // max(1, self._widths[rule.result]))
        for first in range(0, prod(counts), chunk):
            places = np.arange(first, min(first + chunk, prod(counts)))
            picks = list(zip(operands, np.unravel_index(places, counts), strict=True)) if operands else []
            values = self._compute(number, [group.values[pick] for group, pick in picks])
            kept = unseen(np.einsum("tv,v->t", values, self._mixtures[rule.result]), self._seen[rule.result])
            own = np.full((len(kept), rule.cost), BLANK)
            own[:, 0] = number
            recipes = np.hstack([*(group.recipes[pick[kept]] for group, pick in picks), own])
            if len(kept):
                self._groups[rule.result, cost].append(FeatureGroup(values[kept], recipes))
            self.size, self.tried = self.size + len(kept), self.tried + len(values)
            yield True
