"""A multinomial logistic model over sparse features, in integers, so that every processor agrees on it."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.int64]

BIT = 16  # weights and code lengths are in sixteenths of a bit
RANGE = 32 * BIT  # an outcome that is this much less likely than another counts for nothing beside it

_FRACTIONS = [round(2 ** (20 + step / BIT)) for step in range(BIT)]  # no rounding here is a close call
_POWERS = np.array([_FRACTIONS[each % BIT] << each // BIT >> 20 for each in range(2 * RANGE - BIT * 8)])


class Softmax:
    def __init__(self, features: Sequence[str], outcomes: Sequence[str], weights: NDArray[np.int16]) -> None:
        """`weights` has a row for each feature, and a column for each outcome."""
        self.features, self.outcomes, self.weights = features, outcomes, weights
        self._rows = {name: row for row, name in enumerate(features)}

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.outcomes)}

    def logits(self, features: Iterable[str]) -> Weights:
        """A feature that the model never met has no weight."""
        rows = [self._rows[each] for each in features if each in self._rows]
        logits: Weights = self.weights[rows].sum(axis=0, dtype=np.int64)
        return logits


def code_lengths(logits: Weights) -> Weights:
    """Normalises logits, and gives minus the logarithm of each outcome's probability."""
    shifted = logits - logits.max() + RANGE
    lengths: Weights = np.searchsorted(_POWERS, _POWERS[np.maximum(shifted, 0)].sum()) - shifted
    return lengths


@cache
def uniform_length(count: int) -> int:
    """Returns the code length of one of so many outcomes that are as likely as each other."""
    return int(code_lengths(np.zeros(max(count, 1), np.int64))[0])
