"""Lists the numbers from which the chance that one result is right is estimated.

Most say that the result, its input or the way from one to the other is unlike those of every example.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import contains
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.values import Value
from stlisp.search.confidence.patterns import (
    TEXTS_AT_ONCE,
    Groups,
    Indexes,
    grouped,
    patterns,
    shape_of,
    words,
)
from stlisp.search.confidence.reading import key_of
from stlisp.types.terms import STRING, Type

Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.float64]

UNSTEADY = 0.3  # the worth of a new value of something on which the examples differ too
SUREST = 0.998
SOUND_INPUTS = 30  # a prior for the share of failures, or one stray row would condemn a short file
_LETTERS, _NUMBER = re.compile("[Aa]+"), re.compile("(?<=(.))([09]+)(?=(.))", re.DOTALL)


def outline_of(pattern: str) -> str:
    """Drops the case of a shape's words."""
    return _LETTERS.sub("a", shape_of(pattern))


def _signs(pattern: str) -> set[Hashable]:
    return set(outline_of(pattern))


def _pairs(pattern: str) -> set[Hashable]:
    return set(pairwise(f"\0{shape_of(pattern)}\0"))


def _widths(pattern: str) -> list[tuple[str, int]]:
    """Gives each number's neighbours and its width: the last of "$9,999.99" has "." before it, and 2."""
    return [(before + after, len(digits)) for before, digits, after in _NUMBER.findall(f"\0{pattern}\0")]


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
    def seen_patterns(self) -> list[str]:
        keys, of_example = patterns(self.type, self.seen)
        return [keys[group] for group in of_example]

    def of_outline(self, outline: str) -> list[int]:
        """Returns the places of the values that have this outline."""
        has_it = np.array([outline_of(each) == outline for each in self.patterns.keys])
        return list(np.flatnonzero(has_it[self.patterns.of]).tolist())

    def new(self, view: Callable[[str], Hashable]) -> Indexes:
        """Numbers the views of patterns that no example has from 1, and gives 0 for the others."""
        known = set(map(view, self.seen_patterns))
        views = (None if each in known else each for each in map(view, self.patterns.keys))
        return grouped([None, *views]).of[1:][self.patterns.of]

    def surprise(self, view: Callable[[str], Hashable]) -> Numbers:
        """Gives a new view the chance that there would be none, as Good and Turing estimate it."""
        lone = [*Counter(map(view, self.seen_patterns)).values()].count(1)
        return np.where(self.new(view), 1 - lone / len(self.seen), 0.0)

    def new_parts(self, parts: Callable[[str], set[Hashable]]) -> Flags:
        """Says which values have a pattern with a part that no example's has."""
        known = set[Hashable]().union(*map(parts, self.seen_patterns))
        return np.array([not parts(each) <= known for each in self.patterns.keys])[self.patterns.of]

    def new_width(self) -> Flags:
        """Says which values have a number of another width than the examples all give it in that place."""
        counts = Counter(each for pattern in self.seen_patterns for each in _widths(pattern))
        places = Counter(place for place, _ in counts)
        steady = {place: width for (place, width), times in counts.items() if places[place] == 1 < times}
        is_new = [
            any(steady.get(place, width) != width for place, width in _widths(each))
            for each in self.patterns.keys
        ]
        return np.array(is_new)[self.patterns.of]


class Findings(NamedTuple):
    """Describes a fit on distinct inputs."""

    sources: list[Side]  # the arguments that it reads
    results: Side
    counts: Indexes  # of the rows that have each input
    fails: Flags
    dissent: Numbers  # the share of the rivals that give another result
    loose: Flags  # where a literal that the examples leave free matters
    confidence: float
    has_cases: bool  # whose borders the examples seldom fix
    is_table: bool  # whether it looks its results up, and fails on any other key


def log_odds(confidence: float) -> float:
    confidence = min(max(confidence, 1 - SUREST), SUREST)
    return math.log(confidence / (1 - confidence))


def suspicions(found: Findings) -> Iterator[tuple[str, float | Flags | Numbers]]:
    yield "confidence", log_odds(found.confidence)
    yield "few examples", 1 / len(found.results.seen)
    yield "cases", found.has_cases
    yield "table", found.is_table
    repeats = len(found.results.seen) - len(set(map(key_of, found.results.seen)))
    yield "table repeats", found.is_table * math.log2(1 + repeats)
    yield "failures", math.sqrt(found.fails.sum() / (len(found.fails) + SOUND_INPUTS))
    yield "dissent", np.sqrt(found.dissent)
    yield "loose literal", found.loose
    yield "new result pairs", found.results.new_parts(_pairs)
    yield "new result width", found.results.new_width()
    yield "new blank input", _most(side.new(bool) > 0 for side in found.sources)
    yield "new input signs", _most(side.new_parts(_signs) for side in found.sources)
    yield "new input outline", _most(side.surprise(outline_of) for side in found.sources)
    breaches = _breaches(found)
    yield "words made", breaches[0]
    yield "words dropped", breaches[1]
    yield "any relation", breaches.max(axis=0)


def _most(values: Iterable[Flags | Numbers]) -> Numbers:
    return np.asarray(np.max([*values] or [np.zeros(1)], axis=0), np.float64)


def _breaches(found: Findings) -> NDArray[np.float32]:
    """Gives a row for each relation, which says where it has a value that it has in no example."""
    texts, results = [side for side in found.sources if side.type == STRING], found.results
    if not texts or results.type != STRING:
        return np.zeros((2, 1), np.float32)
    known = _relations([side.seen for side in texts], results.seen)
    worth = np.where((known == known[:, :1]).all(axis=1), 1, UNSTEADY).astype(np.float32)
    parts = (slice(start, start + TEXTS_AT_ONCE) for start in range(0, len(results.values), TEXTS_AT_ONCE))
    tables = (_relations([side.values[part] for side in texts], results.values[part]) for part in parts)
    is_known = np.hstack([[*map(np.isin, table, known)] for table in tables])
    return np.where(is_known, 0, worth[:, None])


def _relations(sources: Sequence[Sequence[str]], results: Sequence[str]) -> Indexes:
    """Gives a row for each way in which a result can stand to its input, with a column for each result.

    Those are the words made, the words dropped, the change in words and in length, whether the result is a
    part of the input, and whether the first and the last word are dropped.
    """
    inputs = list(map(" ".join, zip(*sources, strict=True)))
    old, new = words(inputs), words(results)
    is_dropped, is_made = old.lacking_in(new), new.lacking_in(old)
    ends = np.cumsum(old.counts)
    return np.stack(
        [
            np.bincount(new.texts[is_made], minlength=len(results)),
            np.bincount(old.texts[is_dropped], minlength=len(results)),
            old.counts - new.counts,
            np.fromiter(map(len, inputs), np.intp) - np.fromiter(map(len, results), np.intp),
            np.fromiter(map(contains, inputs, results), np.intp),
            *(np.append(is_dropped, False)[at] & (old.counts > 0) for at in (ends - old.counts, ends - 1)),
        ]
    )
