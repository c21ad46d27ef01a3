"""Lists the numbers from which the chance that one result is right is estimated."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.values import Value
from stlisp.search.confidence.patterns import Groups, Indexes, grouped, patterns, shape_of
from stlisp.types.terms import Type

Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.float64]

_LETTERS = re.compile("[Aa]+")


def _outline(pattern: str) -> str:
    return _LETTERS.sub("a", shape_of(pattern))


@dataclass
class Side:
    """Holds an argument or the result: its values in the examples, and on the inputs."""

    type: Type
    seen: Sequence[Value]
    values: Sequence[Value]

    @cached_property
    def patterns(self) -> Groups[str]:
        return patterns(self.type, self.values)

    @cached_property
    def seen_patterns(self) -> Groups[str]:
        return patterns(self.type, self.seen)

    def new(self, view: Callable[[str], Hashable]) -> Indexes:
        """Numbers the views of patterns that no example has from 1, and gives 0 for the others."""
        known = set(map(view, self.seen_patterns.keys))
        views = (None if each in known else each for each in map(view, self.patterns.keys))
        return grouped([None, *views]).of[1:][self.patterns.of]

    @cached_property
    def new_outlines(self) -> Indexes:
        return self.new(_outline)


class Findings(NamedTuple):
    """Describes a fit on distinct inputs."""

    sources: list[Side]  # the arguments that it reads
    results: Side
    counts: Indexes  # of the rows that have each input
    fails: Flags
    dissent: Numbers  # the share of the rivals that give another result
    loose: Flags  # where a literal that the examples leave free matters
    confidence: float


def suspicions(found: Findings) -> Iterator[tuple[str, float | Flags | Numbers]]:
    yield "confidence", math.log((found.confidence + 0.002) / (1.002 - found.confidence))
    yield "dissent", np.sqrt(found.dissent)
    yield "loose", found.loose
    yield "new result", found.results.new_outlines > 0
    yield "new input", sum(each.new_outlines for each in found.sources) > 0
