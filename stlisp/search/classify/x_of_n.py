"""Finds conditions such that the number of them that hold tells one class from the others.

This is an X-of-N attribute (Zheng, 1995). It is what "at least two of these symptoms" or "exactly one of
these" needs, and no short list of clauses can say it. A set is scored by the conditional entropy of the
class, and is improved by hill climbing: adding, dropping and exchanging one condition at a time.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.beam import overlaps
from stlisp.search.classify.decision_list import RULE_WEIGHT
from stlisp.search.classify.pool import Pool
from stlisp.search.predicates.conditions import Condition, is_x_of_n

LARGEST_N = 12
MOST_OFFERED = 400
KEPT_SHARE = 0.6


def _x_log_x(counts: NDArray[Any]) -> NDArray[np.float64]:
    result: NDArray[np.float64] = counts * np.log2(np.maximum(counts, 1))
    return result


class XOfNSearch:
    def __init__(self, pool: Pool, pos: int, neg: int, random: np.random.Generator) -> None:
        self._pool, self._sides, self._random = pool, (pos, neg), random
        plain = [index for index, condition in enumerate(pool.conditions) if not is_x_of_n(condition)]
        chosen = sorted(plain, key=pool.code_lengths.__getitem__)[:MOST_OFFERED]
        self._offered = [pool.conditions[index] for index in chosen]
        self._bits, self._code_lengths = pool.bits[chosen], RULE_WEIGHT * pool.code_lengths[chosen]
        self._best: list[int] = []
        self._least = math.inf

    def attempt(self) -> Generator[None, None, tuple[Condition, ...]]:
        """Climbs from part of the best set so far, or from a random start. Gives only a better set."""
        random, before = self._random, self._least
        members = random.integers(len(self._offered), size=random.integers(3)).tolist()
        if random.random() < 0.5:
            members = [index for index in self._best if random.random() < KEPT_SHARE]
        least, stale = math.inf, 0
        while stale < 2 and len(members) < min(LARGEST_N, len(self._offered) - 1):
            members.append(int(np.argmin(self._lengths(members))))
            length = self._exchange(members)
            least, stale = (length, 0) if length < least else (least, stale + 1)
            if length < self._least - 1e-6 and len(members) > 1:
                self._least, self._best = length, list(members)
            yield
        return tuple(self._offered[index] for index in sorted(self._best) if self._least < before)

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
        """Returns the description length of the members with each offered condition added in turn."""
        by_count = [self._sides[0] | self._sides[1]]
        for index in members:
            bits = self._offered[index].bits
            by_count = [
                (stay & ~bits) | (rise & bits)
                for stay, rise in zip([*by_count, 0], [0, *by_count], strict=True)
            ]
        cells = [rows & side for rows in (*by_count, 0) for side in self._sides]
        rising = np.empty((len(self._bits), len(cells)), np.int64)
        overlaps(self._bits, self._pool.as_words(cells), rising)
        counts = [cell.bit_count() for cell in cells] - rising
        counts[:, 2:] += rising[:, :-2]
        unknown = _x_log_x(counts[:, ::2] + counts[:, 1::2]).sum(1) - _x_log_x(counts).sum(1)
        lengths: NDArray[np.float64] = unknown + self._code_lengths + self._code_lengths[members].sum()
        lengths[members] = np.inf
        return lengths
