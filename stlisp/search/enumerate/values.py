"""Values as the rules see them: the machine's words, with each slice made a tuple.

Like words, these need no type to be compared or hashed, so rows may use a generic signature at several types.
The empty list is 0, and a float is its bits.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from stlisp.limits import LONGEST_LIST
from stlisp.machine.storage import Storage
from stlisp.machine.tables import variants_of
from stlisp.machine.values import has_tag
from stlisp.machine.words import FIRST_ERROR, FREE, LENGTH_BITS, NAN, SLICE_TAG, Word
from stlisp.search.grammar.anatomy import is_list, is_tuple, item_type
from stlisp.types.terms import INT, Applied, Type, Variant

Frozen: TypeAlias = Any  # an int, or a tuple of these that is not empty
Column: TypeAlias = tuple[Frozen, ...]  # a value for each row
Items: TypeAlias = tuple[Frozen, ...]


DEEPEST = 200
LARGEST_COUNT = 500
BITS_IN_A_NUMBER = 8  # the most that one value counts for, however large
BITS_IN_A_STRUCTURE = 16

TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)  # a number, a word, or any other character


def freeze(storage: Storage, word: Word) -> Frozen:
    if word < SLICE_TAG or not word & LONGEST_LIST:
        return word
    words = storage.items(word)
    return tuple(words) if max(words) < SLICE_TAG else tuple([freeze(storage, each) for each in words])


def size_within(storage: Storage, words: list[Word], most: int) -> int:
    """The items in some values; 0 if there are more than `most`, or if they nest too deeply to be frozen."""
    count = 0
    for _ in range(DEEPEST):
        count += len(words)
        slices = [word for word in words if word >= SLICE_TAG and word & LONGEST_LIST]
        if not slices or count + sum(word & LONGEST_LIST for word in slices) > most:
            return 0 if slices else count
        words = [each for word in slices for each in storage.items(word)]
    return 0


def frozen_error(error: Frozen) -> Frozen:
    """What stands for a raised `Error` as a row's value."""
    return SLICE_TAG | (FIRST_ERROR + (error[0] if isinstance(error, tuple) else error)) << LENGTH_BITS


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


def variant_of(term: Type, value: Frozen) -> Variant | None:
    variants = variants_of(term)
    if len(variants) > 1:
        return variants[value[0] if isinstance(value, tuple) else value]
    return variants[0] if variants else None


def parts_of(term: Type, value: Frozen) -> list[tuple[Type, Frozen]]:
    """The items or the fields, with their types."""
    if not isinstance(value, tuple) or not isinstance(term, Applied):
        return []
    if variant := variant_of(term, value):
        return list(zip(variant.fields_at(term), value[has_tag(variant) :], strict=True))
    if is_list(term):
        return [(item_type(term), each) for each in value]
    return list(zip(term.arguments, value, strict=True)) if is_tuple(term) else []


def all_parts(term: Type, value: Frozen) -> list[tuple[Type, Frozen]]:
    """The value itself, and its parts at every level."""
    found = [(term, value)]
    for part in found:
        found += parts_of(*part)
    return found


def size_of(value: Frozen) -> int:
    if not isinstance(value, tuple):
        return 1
    return 1 + (sum(map(size_of, value)) if tuple in map(type, value) else len(value))


def extent_of(term: Type, value: Frozen) -> int:
    """About how many items a program may go over for this value: an Int may be a count."""
    return min(abs(value), LARGEST_COUNT) if term == INT else size_of(value)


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
