"""What a search is asked for: an expression over some leaves that has a given value on each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.values import Column, Frozen
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.terms import Type

BITS_PER_COST = 1.4  # there are about 2 ** (this * c) behaviours of cost c
SAFE_MARGIN = 8  # in bits
HIDDEN = 0  # the cost of a leaf that may not be used


def doubt(cost: float, evidence: float) -> float:
    return max(0.0, cost * BITS_PER_COST + SAFE_MARGIN - evidence)


class Term(NamedTuple):
    """An expression. `doubt` is the bits of evidence that a part of it lacks, to rule out a chance fit."""

    datum: Datum
    cost: int
    doubt: float = 0.0
    is_enumerated: bool = False


class Leaf(NamedTuple):
    """A variable, or an expression that counts as one, with its value on each row."""

    datum: Datum
    type: Type
    cost: int
    values: Column


class Goal(NamedTuple):
    type: Type
    values: Column

    def select(self, rows: Iterable[int]) -> "Goal":
        return Goal(self.type, tuple([self.values[row] for row in rows]))


@dataclass(frozen=True, eq=False)
class Context:
    """The first leaves are the function's arguments. `costs`, by operation, replace the usual ones."""

    leaves: tuple[Leaf, ...]
    costs: Numbers | None = None

    def with_leaves(self, leaves: Iterable[Leaf]) -> "Context":
        return Context(tuple(leaves), self.costs)

    def select(self, rows: Sequence[int]) -> "Context":
        return self.with_leaves(
            leaf._replace(values=tuple([leaf.values[row] for row in rows])) for leaf in self.leaves
        )

    def extended(self, *leaves: Leaf) -> "Context":
        return self.with_leaves((*self.leaves, *leaves))

    def inside(self, rows: Sequence[int], *variables: Leaf) -> "Context":
        """That of a lambda's body, in which the variables of outer scopes are a little less likely."""
        outer = (
            leaf._replace(cost=min(leaf.cost + 1, 3)) if leaf.cost else leaf
            for leaf in self.select(rows).leaves
        )
        return self.with_leaves((*outer, *variables))

    def only(self, count: int) -> "Context":
        """With all but the last `count` leaves hidden."""
        hidden = (leaf._replace(cost=HIDDEN) for leaf in self.leaves[:-count])
        return self.with_leaves((*hidden, *self.leaves[-count:]))

    @property
    def names(self) -> list[str]:
        return [leaf.datum.name for leaf in self.leaves if isinstance(leaf.datum, Symbol)]

    def distinct_rows(self, goal: Goal) -> list[int] | None:
        """The first of each group of rows that look alike; None if two of a group want different values."""
        columns = [leaf.values for leaf in self.leaves if leaf.cost]
        first: dict[tuple[Frozen, ...], int] = {}
        for row, key in enumerate(zip(*columns, strict=True) if columns else [()] * len(goal.values)):
            if goal.values[first.setdefault(key, row)] != goal.values[row]:
                return None
        return list(first.values())


def most_gainful(gains: NDArray[Any], count: int) -> list[int]:
    """The places of at most so many of the greatest gains above 0. Of equals, the earlier comes first."""
    return [place for place in np.argsort(-gains, kind="stable")[:count].tolist() if gains[place] > 0]


def varied(rows: Iterable[int], values: Column) -> list[int]:
    """The rows, taking one for each distinct value in turn."""
    groups: dict[Frozen, list[int]] = {}
    for row in rows:
        groups.setdefault(values[row], []).append(row)
    return [row for row in chain.from_iterable(zip_longest(*groups.values())) if row is not None]
