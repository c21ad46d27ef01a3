"""Keeps many inputs by column, so that a column that no fit reads costs nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stlisp.machine.bulk import across
from stlisp.machine.values import Value
from stlisp.search.confidence.patterns import Indexes
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import symbols


@dataclass(frozen=True)
class Columns(Sequence[tuple[Value, ...]]):
    """Views some rows of a table. Its columns are only iterated over, so they may be kept packed."""

    whole: Sequence[Iterable[Value]]
    rows: Indexes

    @classmethod
    def of(cls, inputs: Sequence[tuple[Value, ...]]) -> "Columns":
        return (
            inputs
            if isinstance(inputs, Columns)
            else cls([*zip(*inputs, strict=True)], np.arange(len(inputs)))
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[tuple[Value, ...]]:
        return iter(across(list(map(self.column, range(len(self.whole)))), len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        return self.take(index) if isinstance(index, slice) else next(iter(self.take(np.array([index]))))

    def take(self, indexes: Indexes | slice) -> "Columns":
        return Columns(self.whole, self.rows[indexes])

    def column(self, place: int) -> list[Value]:
        return list(map(list(self.whole[place]).__getitem__, self.rows.tolist()))


def places_read(problem: Problem, bodies: Iterable[Datum]) -> list[int]:
    """Returns the places of the arguments that any of the bodies names."""
    names = {symbol.name for body in bodies for symbol in symbols(body)}
    return [place for place, argument in enumerate(problem.form.arguments) if argument.name in names]
