"""Values as Python handles them in a search: the machine's words, with each slice made a tuple.

Like words, these need no type to be compared or hashed, so rows may use a generic signature at several types.
The empty list is 0, and a float is its bits.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stlisp.limits import LONGEST_LIST
from stlisp.machine.storage import Storage
from stlisp.machine.tables import variants_of
from stlisp.machine.values import has_tag
from stlisp.machine.words import FIRST_ERROR, FREE, LENGTH_BITS, NAN, SLICE_TAG, Word
from stlisp.search.grammar.anatomy import is_list, is_tuple, item_type
from stlisp.types.terms import FLOAT, INT, Applied, Type, Variant

Frozen: TypeAlias = Any  # an int, or a tuple of these that is not empty
Column: TypeAlias = tuple[Frozen, ...]  # a value for each row
Items: TypeAlias = tuple[Frozen, ...]


DEEPEST = 200
LARGEST_COUNT = 500


def freeze(storage: Storage, word: Word) -> Frozen:
    if word < SLICE_TAG or not word & LONGEST_LIST:
        return word
    words = storage.items(word)
    return tuple(words) if max(words) < SLICE_TAG else tuple([freeze(storage, each) for each in words])


def size_within(storage: Storage, words: list[Word], most: int) -> int:
    """Counts the items in some values. Returns 0 if they are more than `most`, or nest too deeply."""
    count = 0
    for _ in range(DEEPEST):
        count += len(words)
        slices = [word for word in words if word >= SLICE_TAG and word & LONGEST_LIST]
        if not slices or count + sum(word & LONGEST_LIST for word in slices) > most:
            return 0 if slices else count
        words = [each for word in slices for each in storage.items(word)]
    return 0


def frozen_error(error: Frozen) -> Frozen:
    """Returns the word that stands for a raised `Error` as a row's value."""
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


def variant_of(type_: Type, value: Frozen) -> Variant | None:
    variants = variants_of(type_)
    if len(variants) > 1:
        return variants[value[0] if isinstance(value, tuple) else value]
    return variants[0] if variants else None


def by_variant(type_: Type, values: Column) -> dict[Variant | None, list[int]]:
    """Groups the rows by constructor, in the order of the type's definition. Tuples are under None."""
    found = [variant_of(type_, value) for value in values]
    present = (each for each in (*variants_of(type_), None) if each in found)
    return {each: [row for row, variant in enumerate(found) if variant is each] for each in present}


def parts_of(type_: Type, value: Frozen) -> list[tuple[Type, Frozen]]:
    """Lists a value's items or fields, with their types."""
    if not isinstance(value, tuple) or not isinstance(type_, Applied):
        return []
    if variant := variant_of(type_, value):
        return list(zip(variant.fields_at(type_), value[has_tag(variant) :], strict=True))
    if is_list(type_):
        return [(item_type(type_), each) for each in value]
    return list(zip(type_.arguments, value, strict=True)) if is_tuple(type_) else []


def all_parts(type_: Type, value: Frozen) -> list[tuple[Type, Frozen]]:
    """Lists the value itself, and its parts at every level."""
    found = [(type_, value)]
    for part in found:
        found += parts_of(*part)
    return found


def size_of(value: Frozen) -> int:
    if not isinstance(value, tuple):
        return 1
    return 1 + (sum(map(size_of, value)) if tuple in map(type, value) else len(value))


def extent_of(type_: Type, value: Frozen) -> int:
    """Estimates how many items a program may go over for this value, which for an Int is a count."""
    return min(abs(value), LARGEST_COUNT) if type_ == INT else size_of(value)


def as_numbers(words: ArrayLike, type_: Type) -> NDArray[np.float64]:
    """Reads ints, floats, characters or truths as floats, with NaN for an error."""
    array = np.asarray(words, np.int64)
    numbers = array.view(np.float64) if type_ == FLOAT else array.astype(np.float64)
    return np.where((array > FREE) & (array < NAN), np.nan, numbers)
