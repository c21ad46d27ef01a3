"""Finds conditions such that the number of them that hold tells one class from the others.

This is what "at least two of these symptoms" or "exactly one of these" needs, and no short list of clauses
can say it. A set is judged by the bits that it leaves unknown about the class, and is improved by adding,
dropping and exchanging one condition at a time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stlisp.search.concepts.conditions import Condition
from stlisp.search.rules.beam import overlaps
from stlisp.search.rules.decisions import RULE_WEIGHT
from stlisp.search.rules.pool import Pool

MOST_TALLIED = 12
MOST_OFFERED = 600


def _x_log_x(counts: NDArray[Any]) -> NDArray[np.float64]:
    result: NDArray[np.float64] = counts * np.log2(np.maximum(counts, 1))
    return result


class Tallier:
    def __init__(self, pool: Pool, good: int, bad: int, random: np.random.Generator) -> None:
        self._pool, self._sides, self._random = pool, (good, bad), random
        chosen = np.argsort(pool.costs + random.random(len(pool.costs)), kind="stable")[:MOST_OFFERED]
        self._offered = [pool.conditions[index] for index in chosen.tolist()]
        self._bits, self._costs = pool.bits[chosen], RULE_WEIGHT * pool.costs[chosen]
        self.best: list[int] = []

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(self._offered[index] for index in self.best)

    def run(self) -> Iterator[None]:
        members = self._random.integers(len(self._offered), size=self._random.integers(3)).tolist()
        least, stale = np.inf, 0
        while stale < 2 and len(members) < MOST_TALLIED:
            members.append(int(np.argmin(self._lengths(members))))
            length = self._exchange(members)
            stale = 0 if length < least else stale + 1
            if length < least:
                least, self.best = length, list(members)
            yield

    def _exchange(self, members: list[int]) -> float:
        """Puts the best condition in each place in turn, until none changes."""
        least, unchanged = np.inf, 0
        while unchanged < len(members):
            members.pop(0)
            lengths = self._lengths(members)
            members.append(int(np.argmin(lengths)))
            unchanged = 1 if lengths[members[-1]] < least - 1e-6 else unchanged + 1
            least = min(least, lengths[members[-1]])
        return least

    def _lengths(self, members: Sequence[int]) -> NDArray[np.float64]:
        """Of the members with each condition added."""
        by_count = [self._sides[0] | self._sides[1]]
        for index in members:
            bits = self._offered[index].bits
            by_count = [
                (stay & ~bits) | (rise & bits)
                for stay, rise in zip([*by_count, 0], [0, *by_count], strict=True)
            ]
        cells = [rows & side for rows in (*by_count, 0) for side in self._sides]
        rising = np.empty((len(self._bits), len(cells)), np.int64)
        overlaps(self._bits, self._pool.packed(cells), rising)
        counts = [cell.bit_count() for cell in cells] - rising
        counts[:, 2:] += rising[:, :-2]
        unknown = _x_log_x(counts[:, ::2] + counts[:, 1::2]).sum(1) - _x_log_x(counts).sum(1)
        lengths: NDArray[np.float64] = unknown + self._costs + self._costs[members].sum()
        lengths[members] = np.inf
        return lengths
