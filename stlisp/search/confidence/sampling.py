"""Draws the few inputs on which fits are compared, so that a million of them cost no more than a thousand.

Every other one is drawn at random. The rest are stratified: one of each shape, the commonest first, and then
of each pattern within those.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from random import Random

from stlisp.machine.values import Value
from stlisp.search.confidence.patterns import patterns, shape_of
from stlisp.search.confidence.texts import LONGEST_TEXT
from stlisp.types.terms import STRING, Type

POOL = 2_000

Inputs = tuple[Value, ...]


def _patterns_of(types: Sequence[Type], rows: Sequence[Inputs]) -> list[str]:
    columns = []
    for type_, column in zip(types, zip(*rows, strict=True), strict=False):
        found = patterns(type_, [each[:LONGEST_TEXT] for each in column] if type_ == STRING else column)
        columns.append(map(found.keys.__getitem__, found.of.tolist()))
    return list(map("\0".join, zip(*columns, strict=True)))


def shapes_of(types: Sequence[Type], rows: Sequence[Inputs]) -> list[str]:
    return list(map(shape_of, _patterns_of(types, rows)))


def in_turns(order: Sequence[int], groups: Sequence[Hashable]) -> list[int]:
    """Reorders members so that every group has its first before any has its second, the largest leading."""
    sizes, taken, turns = Counter(groups), dict.fromkeys(groups, 0), {}
    for member in order:
        group = groups[member]
        turns[member], taken[group] = (taken[group], -sizes[group]), taken[group] + 1
    return sorted(order, key=turns.__getitem__)


def sampled(types: Sequence[Type], inputs: Sequence[Inputs], chance: Random) -> Iterator[Inputs]:
    """Gives inputs in an order of which any start is a fair sample. One may come more than once."""
    pool = chance.sample(inputs, min(len(inputs), POOL))
    found = _patterns_of(types, pool)
    shapes = {pattern: shape_of(pattern) for pattern in dict.fromkeys(found)}
    order = in_turns(in_turns(range(len(pool)), found), [shapes[each] for each in found])
    return chain.from_iterable(zip(map(pool.__getitem__, order), reversed(pool), strict=True))
