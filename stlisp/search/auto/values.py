"""Values as the rules see them: the machine's words, with each slice made a tuple.

Like words, these need no type to be compared or hashed, so rows may use a generic signature at several types.
The empty list is 0, and a float is its bits.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from stlisp.machine.storage import Storage
from stlisp.machine.words import FREE, NAN, SLICE_TAG, Word
from stlisp.limits import LONGEST_LIST

Frozen: TypeAlias = Any  # an int, or a tuple of these that is not empty
Column: TypeAlias = tuple[Frozen, ...]  # a value for each row
Items: TypeAlias = tuple[Frozen, ...]


BITS_IN_A_NUMBER = 8  # the most that one value counts for, however large
BITS_IN_A_STRUCTURE = 16


def freeze(storage: Storage, word: Word) -> Frozen:
    if word < SLICE_TAG or not word & LONGEST_LIST:
        return word
    words = storage.items(word)
    return tuple(words) if max(words) < SLICE_TAG else tuple([freeze(storage, each) for each in words])


def thaw(storage: Storage, value: Frozen) -> Word:
    if not isinstance(value, tuple):
        return int(value)
    if tuple in map(type, value):
        return storage.add_slice([thaw(storage, each) for each in value])
    return storage.add_slice(value)


def is_error(value: Frozen) -> bool:
    return not isinstance(value, tuple) and FREE < value < NAN


def as_lists(column: Column) -> list[Items]:
    return [value or () for value in column]


def from_lists(lists: Iterable[Sequence[Frozen]]) -> Column:
    return tuple([tuple(items) or 0 for items in lists])


def text_of(value: Frozen) -> str:
    return "".join(map(chr, value or ()))


def from_text(text: str) -> Frozen:
    return tuple(map(ord, text)) or 0


def size_of(value: Frozen) -> int:
    if not isinstance(value, tuple):
        return 1
    return 1 + (sum(map(size_of, value)) if tuple in map(type, value) else len(value))


def choice_bits(counts: Iterable[int]) -> float:
    """What it takes to say which rows fall in which of some groups of these sizes."""
    sizes = list(counts)
    return (math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)) / math.log(2)


def evidence(column: Column) -> float:
    """Roughly, in bits, how unlikely a program is to have these values by chance."""
    counts = Counter(column)
    return choice_bits(counts.values()) + sum(map(_content_bits, counts))


def _content_bits(value: Frozen) -> float:
    if isinstance(value, tuple):
        return min(3 * len(value), BITS_IN_A_STRUCTURE)
    return min(int(value).bit_length() / 2, BITS_IN_A_NUMBER)
