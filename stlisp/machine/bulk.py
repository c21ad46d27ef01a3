"""Many values of one type into the machine at once: records and lists go in a column at a time."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.machine.storage import Storage, Words
from stlisp.machine.values import Codecs, Value, float_words, is_word
from stlisp.machine.words import EMPTY, LENGTH_BITS, SLICE_TAG
from stlisp.types.terms import FLOAT, INT, LIST, STRING, Applied, Type

FEWEST_IN_BULK = 64


def is_record(term: Type) -> bool:
    """Whether it is a record with some fields."""
    return isinstance(term, Applied) and any(variant.field_names for variant in term.constructor.variants[:1])


def encode_all(codecs: Codecs, term: Type, values: Sequence[Value]) -> Words:
    """The words that `codecs[term].encode` would give, but for where on the heap they lie."""
    if len(values) >= FEWEST_IN_BULK and isinstance(term, Applied):
        variants = term.constructor.variants
        if term == FLOAT:
            return np.asarray(float_words(values))
        if term == INT:
            codecs[INT].encode(min(values)), codecs[INT].encode(max(values))  # these refuse an overflow
            return np.array(values, np.int64)
        if is_word(term) and variants:
            return np.fromiter(map(attrgetter("variant.tag"), values), np.int64, len(values))
        if is_record(term):
            fields = zip(*map(attrgetter("fields"), values), strict=True)
            parts = zip(variants[0].fields_at(term), fields, strict=True)
            table = np.stack([encode_all(codecs, part, column) for part, column in parts], axis=1)
            return _add_slices(codecs.storage, table.ravel(), np.full(len(values), table.shape[1]))
        if term.constructor is LIST and term != STRING and max(map(len, values)) <= LONGEST_LIST:
            items = encode_all(codecs, term.arguments[0], list(chain.from_iterable(values)))
            return _add_slices(codecs.storage, items, np.fromiter(map(len, values), np.int64, len(values)))
    return np.fromiter(map(codecs[term].encode, values), np.int64, len(values))


def _add_slices(storage: Storage, words: Words, lengths: Words) -> Words:
    first = storage.state.top
    for start in range(0, len(words), LONGEST_LIST):
        storage.add_slice(words[start : start + LONGEST_LIST])
    starts = first + np.cumsum(lengths) - lengths
    return np.where(lengths, SLICE_TAG | starts << LENGTH_BITS | lengths, EMPTY)
