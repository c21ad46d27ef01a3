"""Many values of one type into the machine at once: records and lists go in a column at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import attrgetter

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.machine.storage import Storage, Words
from stlisp.machine.values import Codecs, Data, Value, float_words, is_word
from stlisp.machine.words import EMPTY, LENGTH_BITS, SLICE_TAG
from stlisp.types.terms import FLOAT, INT, LIST, STRING, Applied, Type, Variant

FEWEST_IN_BULK = 64


@dataclass(frozen=True)
class Records(Sequence[Value]):
    """Kept by column, so that they can enter the machine without an object for each."""

    variant: Variant
    columns: Sequence[Sequence[Value]]
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Data]:
        return map(Data, repeat(self.variant), across(self.columns, self.length))

    def __getitem__(self, index: int | slice) -> Value:
        cells = [column[index] for column in self.columns]
        place = range(self.length)[index]
        return (
            Data(self.variant, tuple(cells))
            if isinstance(place, int)
            else Records(self.variant, cells, len(place))
        )


def across(columns: Sequence[Sequence[Value]], count: int) -> Iterable[tuple[Value, ...]]:
    return zip(*columns, strict=True) if columns else repeat((), count)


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
            numbers = np.asarray(values)
            codecs[INT].encode(numbers.min()), codecs[INT].encode(numbers.max())  # these refuse an overflow
            return numbers.astype(np.int64)
        if is_word(term) and variants:
            return np.fromiter(map(attrgetter("variant.tag"), values), np.int64, len(values))
        if is_record(term):
            return _encode_records(codecs, variants[0].fields_at(term), values)
        if term.constructor is LIST and term != STRING and max(map(len, values)) <= LONGEST_LIST:
            items = encode_all(codecs, term.arguments[0], list(chain.from_iterable(values)))
            return _add_slices(codecs.storage, items, np.fromiter(map(len, values), np.int64, len(values)))
    return np.fromiter(map(codecs[term].encode, values), np.int64, len(values))


def _encode_records(codecs: Codecs, types: Sequence[Type], records: Sequence[Value]) -> Words:
    rows = map(attrgetter("fields"), records)
    columns = records.columns if isinstance(records, Records) else zip(*rows, strict=True)
    table = np.empty((len(records), len(types)), np.int64)
    for index, (term, column) in enumerate(zip(types, columns, strict=True)):
        table[:, index] = encode_all(codecs, term, column)
    return _add_slices(codecs.storage, table.ravel(), np.full(len(records), len(types)))


def _add_slices(storage: Storage, words: Words, lengths: Words) -> Words:
    first = storage.state.top
    for start in range(0, len(words), LONGEST_LIST):
        storage.add_slice(words[start : start + LONGEST_LIST])
    starts = first + np.cumsum(lengths) - lengths
    return np.where(lengths, SLICE_TAG | starts << LENGTH_BITS | lengths, EMPTY)
