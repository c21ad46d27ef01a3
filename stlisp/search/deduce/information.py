"""How many bits there are to explain in some values, and so how far a program that fits is believed."""

import math
from collections import Counter
from collections.abc import Iterable

from stlisp.machine.values import word_float
from stlisp.search.evaluate.values import Column, Frozen, parts_of, size_of
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.costs import BITS_PER_COST
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, Type

SAFE_MARGIN = 8  # the evidence that a program needs beyond its own length
MOST_EVIDENCE_IN_A_NUMBER, MOST_EVIDENCE_IN_A_STRUCTURE = 8, 16

BYTE = 8
STRUCTURE_BITS = 4  # say which constructor a value has


def choice_bits(counts: Iterable[int]) -> float:
    """Returns what it takes to say which rows fall in which of some groups of these sizes."""
    sizes = list(counts)
    return (math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)) / math.log(2)


def evidence(column: Column) -> float:
    """Estimates, on the low side, how unlikely a program is to have these values by chance."""
    counts = Counter(column)
    return choice_bits(counts.values()) + sum(map(_evidence_in, counts))


def _evidence_in(value: Frozen) -> float:
    if isinstance(value, tuple):
        return min(3 * len(value), MOST_EVIDENCE_IN_A_STRUCTURE)
    return min(int(value).bit_length() / 2, MOST_EVIDENCE_IN_A_NUMBER)


def doubt(cost: float, evidence: float) -> float:
    """Returns the evidence that a program of this cost lacks to rule out a chance fit."""
    return max(0.0, cost * BITS_PER_COST + SAFE_MARGIN - evidence)


def code_length(type_: Type, values: Column) -> float:
    """Returns the bits that it takes to write the values out. They add up over the values' parts."""
    if type_ == BOOL:
        return choice_bits(Counter(values).values())
    if type_ == CHAR:
        return BYTE * len(values)
    if type_ == INT:
        return 2 * len(values) + sum(map(int.bit_length, values))
    if type_ == FLOAT:
        return sum(BYTE + math.log2(10) * len(repr(word_float(value)).strip("-0.")) for value in values)
    if is_list(type_):
        items = tuple([item for value in values if value for item in value])
        lengths = sum(1 + math.log2(1 + len(value or ())) for value in values)
        return lengths + code_length(item_type(type_), items)
    return sum(STRUCTURE_BITS + _parts_length(type_, value) for value in values)


def _parts_length(type_: Type, value: Frozen) -> float:
    if parts := parts_of(type_, value):
        return sum(code_length(part_type, (part,)) for part_type, part in parts)
    return 2 * BYTE * size_of(value) if isinstance(value, tuple) else 0
