"""Lays a grammar out in arrays, for kernels.

Productions are sorted by their result type, terminals first, and grouped in families: the instances of one
block at one result type. Montana chooses a block first and its free arguments second, so a random tree draws
a family and then one of its members.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.kernels.arrays import Records, record
from stlisp.types.possibilities import Possibilities, context_of
from stlisp.types.productions import Operand, Production

NODE = np.int32  # a production's number
Tree: TypeAlias = NDArray[np.int32]  # its nodes in prefix order

_PRODUCTION = record(arity=np.int32, result=np.int32, first_hole=np.int32, variable=np.int32)
_HOLE = record(type=np.int64, context=np.int64, first_bound=np.int32, bound_end=np.int32)
_FAMILY = record(first=np.int32, count=np.int32, column=np.int32, weight=np.float32)
_TYPE = record(first_family=np.int32, first_branching=np.int32, family_end=np.int32, column=np.int32)


class Tables(NamedTuple):
    nodes: Records  # by production
    holes: Records  # hole t is one of type t that binds nothing; the productions' holes follow
    bound: NDArray[np.int32]  # the types of the variables that holes bind
    families: Records  # one that is drawn is accepted with the chance `weight`, which is above 0
    types: Records
    depths: NDArray[np.int64]  # a row for each context and method; a column for each production, family, type
    root: int


def family_of(production: Production) -> tuple[int, bool, object]:
    block = production.block
    kind = production.variable if block is None else "name" if block.is_function_name else block
    return production.result, bool(production.operands), kind


def in_families(productions: Sequence[Production]) -> list[Production]:
    """Returns the productions in the order that `make_tables` needs."""
    families: dict[tuple[int, bool, object], list[Production]] = {}
    for production in productions:
        families.setdefault(family_of(production), []).append(production)
    return [member for key in sorted(families, key=lambda key: key[:2]) for member in families[key]]


def make_tables(productions: Sequence[Production], possible: Possibilities, root: int) -> Tables:
    type_count = possible.types.shape[-1]
    nodes, holes, bound = _nodes(productions, possible, type_count)
    families = _families(productions)
    by_family = np.bitwise_or.reduceat(possible.productions, families["first"], axis=-1)
    depths = np.concatenate([possible.productions, by_family, possible.types], axis=-1).swapaxes(0, 1)
    kinds = _types(nodes[families["first"]], type_count, len(nodes) + len(families))
    rows = np.ascontiguousarray(depths.reshape(-1, depths.shape[-1]))
    return Tables(nodes, holes, bound, families, kinds, rows, root)


def _nodes(
    productions: Sequence[Production], possible: Possibilities, type_count: int
) -> tuple[Records, Records, NDArray[np.int32]]:
    operands = [Operand(number) for number in range(type_count)]
    nodes = []
    for production in productions:
        nodes.append((len(production.operands), production.result, len(operands), production.variable))
        operands += production.operands
    holes = []
    bound: list[int] = []
    for operand in operands:
        holes.append(
            (operand.type, context_of(operand, possible.bits), len(bound), len(bound) + len(operand.binds))
        )
        bound += operand.binds
    return np.array(nodes, _PRODUCTION), np.array(holes, _HOLE), np.array(bound, np.int32)


def _families(productions: Sequence[Production]) -> Records:
    counts = np.array([len(list(members)) for _, members in groupby(productions, family_of)])
    families = np.ones(len(counts), _FAMILY)
    families["first"], families["count"] = np.cumsum(counts) - counts, counts
    families["column"] = len(productions) + np.arange(len(counts))
    return families


def _types(leaders: Records, type_count: int, first_column: int) -> Records:
    """Makes the table of types from `leaders`, which holds the first node of each family."""
    order = 2 * leaders["result"] + (leaders["arity"] > 0)
    numbers = np.arange(type_count)
    types = np.zeros(type_count, _TYPE)
    for offset, field in enumerate(("first_family", "first_branching", "family_end")):
        types[field] = np.searchsorted(order, 2 * numbers + offset)
    types["column"] = first_column + numbers
    return types
