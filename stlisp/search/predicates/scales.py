"""Generates the tests that one column of values suggests. Every search that needs a test takes it from here.

A column is tested against its own distinct values, which are its points: a number by thresholds between them,
by equality if it may be a code, and by the divisors that they share; a text by the tokens that recur.
"""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.grammar.literals import roundest
from stlisp.search.predicates.bits import Truths

Values: TypeAlias = NDArray[Any]

TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)  # a number, a word, or any other character
FEW_NUMBERS = 64  # a column with no more than these may be a code, so it is tested for equality too
FEW_CUTS = 8  # of fewer thresholds, none can be spared for the least and the greatest value
MOST_DIVIDENDS, MOST_TOKENS = 24, 16

COMPARISONS = {"=": np.equal, "<=": np.less_equal, ">": np.greater, "<": np.less}
TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {  # of equals, the earlier wins
    "=": operator.eq,
    "starts-with?": str.startswith,
    "ends-with?": str.endswith,
    "includes?": operator.contains,
}


class Scale:
    """Holds a column and its points, in order. `present` marks the rows that have a value, if not all do."""

    def __init__(self, values: Values, present: Truths | None = None) -> None:
        self.values, self.present = values, present
        seen = values if present is None else values[present]
        if seen.dtype.kind == "u":
            counts = np.bincount(seen)
            self.points = counts.nonzero()[0]
            self.counts = counts[self.points]
        else:
            self.points, self.counts = np.unique(seen[seen == seen], return_counts=True)
        self.has_nan = self.counts.sum() < len(seen)

    def cuts(self, most: int) -> list[int]:
        """Numbers at most `most` points, spread evenly over the rows, that a threshold may lie just above."""
        if not most or len(self.points) <= most + 1:
            return list(range(min(most, len(self.points) - 1)))
        below = np.cumsum(self.counts)
        ends = int(most < FEW_CUTS)
        places = np.linspace(0, below[-1], most + 2 * ends)[ends : ends + most]
        points = np.searchsorted(below, places)
        return sorted(set(np.minimum(points, len(below) - 2).tolist()))

    def codes(self, most: int = FEW_NUMBERS) -> list[int]:
        """Numbers the points to test for equality: all, if they are few and whole, and otherwise none."""
        return list(range(len(self.points))) if len(self.points) <= most and are_whole(self.points) else []

    def divisors(self) -> list[int]:
        """Lists the greatest common divisors of whole points, but for 2, which `even?` serves."""
        some = self.points[:: 1 + len(self.points) // MOST_DIVIDENDS].astype(np.int64)
        shared, pairs = np.unique(np.gcd.outer(some, some)[np.triu_indices(len(some), 1)], return_counts=True)
        return [int(each) for each in shared[(shared > 2) & ((pairs > 1) | (shared <= MOST_DIVIDENDS // 2))]]

    def truths(self, comparison: str, points: int | Sequence[int]) -> Truths:
        """Compares the column with one point, or with each of several. A row without a value is false."""
        truths: Truths = COMPARISONS[comparison](
            self.values, self.points[np.array(points, np.intp)][..., None]
        )
        return truths if self.present is None else truths & self.present

    def threshold(self, point: int, margin: float = 0.0) -> float:
        """Chooses a round number from this point to the next, clear of both by `margin` of the gap.

        Only without a margin may it be the next point itself.
        """
        pair: list[float] = self.points[point : point + 2].tolist()
        below, above = pair
        clearance = 2 * margin * (above / 2 - below / 2)
        if not np.isfinite(clearance):
            return below
        number = roundest(below + clearance, above - clearance, isinstance(below, int))
        return number if below <= number < above or not margin else below  # a narrow gap has no inside


def are_whole(values: Values) -> bool:
    return values.dtype.kind != "f" or bool((values == np.floor(values)).all())


def token_tests(texts: Sequence[str]) -> Iterator[tuple[str, str, Truths]]:
    """Gives the name of a test, a token that recurs in the texts, and the texts that pass."""
    tokens = Counter(token for text in texts for token in dict.fromkeys(TOKEN.findall(text)))
    recurring = [token for token, count in tokens.most_common(MOST_TOKENS) if count > 1]
    for name, passes in TEXT_TESTS.items():
        yield from ((name, token, np.array([passes(text, token) for text in texts])) for token in recurring)
