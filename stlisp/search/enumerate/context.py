"""The leaves that an expression may be built on, with their values on each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.values import Column, Frozen, extent_of
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.terms import Type

HIDDEN = 0  # the cost of a leaf that may not be used


class Leaf(NamedTuple):
    """A variable, or an expression that counts as one, with its value on each row."""

    datum: Datum
    type: Type
    cost: int
    values: Column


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
        """Returns the context of a lambda's body, where outer variables are a little less likely."""
        outer = (
            leaf._replace(cost=min(leaf.cost + 1, 3)) if leaf.cost else leaf
            for leaf in self.select(rows).leaves
        )
        return self.with_leaves((*outer, *variables))

    def only(self, count: int) -> "Context":
        """Hides all but the last `count` leaves."""
        hidden = (leaf._replace(cost=HIDDEN) for leaf in self.leaves[:-count])
        return self.with_leaves((*hidden, *self.leaves[-count:]))

    @property
    def names(self) -> list[str]:
        return [leaf.datum.name for leaf in self.leaves if isinstance(leaf.datum, Symbol)]

    def extents(self, result: Type, wanted: Column) -> NDArray[np.int64]:
        """Estimates for each row how many items a program may go over."""
        columns = [*((leaf.type, leaf.values) for leaf in self.leaves), (result, wanted)]
        extents = [[extent_of(type_, each) for each in values] for type_, values in columns]
        return np.array(list(map(sum, zip(*extents, strict=True))), np.int64)

    def distinct_rows(self, wanted: Column) -> list[int] | None:
        """Keeps the first of the rows that look alike. Returns None if two of them want different values."""
        columns = [leaf.values for leaf in self.leaves if leaf.cost]
        first: dict[tuple[Frozen, ...], int] = {}
        for row, key in enumerate(zip(*columns, strict=True) if columns else [()] * len(wanted)):
            if wanted[first.setdefault(key, row)] != wanted[row]:
                return None
        return list(first.values())
