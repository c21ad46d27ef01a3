"""Moves many values of one type into and out of the machine at once, a column at a time.

The results are those of the codecs in `values`, but for where on the heap they lie.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import attrgetter

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.machine.storage import Storage, Words
from stlisp.machine.tables import variants_of
from stlisp.machine.values import Codec, Codecs, Data, Value, float_words, has_tag, is_word
from stlisp.machine.words import EMPTY, LENGTH_BITS, SLICE_TAG, START_MASK
from stlisp.types.terms import FLOAT, INT, LIST, STRING, TUPLE, Applied, Type, Variant

FEWEST_IN_BULK = 64


@dataclass(frozen=True)
class Records(Sequence[Value]):
    """Keeps records by column, so that they can enter the machine without an object for each."""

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


def whole_codec(codecs: Codecs, type_: Type) -> Codec:
    """Gives the codec of a substituted type. It moves a list of rows, texts or lists in bulk."""
    storage = codecs.storage
    item = type_.arguments[0] if isinstance(type_, Applied) and type_.constructor is LIST else None
    if not (isinstance(item, Applied) and (item.constructor is LIST or _columns_of(item))):
        return codecs[type_]
    return Codec(
        lambda values: storage.add_slice(encode_all(codecs, item, values)),
        lambda word: decode_all(codecs, item, storage.view(word)),
    )


def _columns_of(type_: Applied) -> Sequence[Type]:
    """Returns the types of a value's parts, if all values of this type have the same ones."""
    variants = variants_of(type_)
    return (
        variants[0].fields_at(type_) if len(variants) == 1 else type_.arguments * (type_.constructor is TUPLE)
    )


def encode_all(codecs: Codecs, type_: Type, values: Sequence[Value]) -> Words:
    if len(values) >= FEWEST_IN_BULK and isinstance(type_, Applied):
        if type_ == FLOAT:
            return np.asarray(float_words(values))
        if type_ == INT:
            numbers = np.asarray(values)
            codecs[INT].encode(numbers.min()), codecs[INT].encode(numbers.max())  # these refuse an overflow
            return numbers.astype(np.int64)
        if isinstance(values, Records) and values.columns:
            return _encode_rows(codecs, _columns_of(type_), values.columns, len(values))
        if type_.constructor is TUPLE:
            return _encode_rows(codecs, type_.arguments, zip(*values, strict=True), len(values))
        if variants_of(type_):
            return _encode_data(codecs, type_, values)
        if type_.constructor is LIST and max(map(len, values)) <= LONGEST_LIST:
            return _encode_lists(codecs, type_, values)
    return np.fromiter(map(codecs[type_].encode, values), np.int64, len(values))


def _encode_data(codecs: Codecs, type_: Applied, values: Sequence[Data]) -> Words:
    tags = np.fromiter(map(attrgetter("variant.tag"), values), np.int64, len(values))
    words = tags.copy()  # a constructor without fields is its tag
    for variant in filter(attrgetter("fields"), type_.constructor.variants):
        if places := np.flatnonzero(tags == variant.tag).tolist():
            types, columns = (
                variant.fields_at(type_),
                [*zip(*(values[i].fields for i in places), strict=True)],
            )
            if has_tag(variant):
                types, columns = (INT, *types), [(variant.tag,) * len(places), *columns]
            words[places] = _encode_rows(codecs, types, columns, len(places))
    return words


def _encode_rows(
    codecs: Codecs, types: Sequence[Type], columns: Iterable[Sequence[Value]], count: int
) -> Words:
    table = np.empty((count, len(types)), np.int64)
    for index, (type_, column) in enumerate(zip(types, columns, strict=True)):
        table[:, index] = encode_all(codecs, type_, column)
    return _add_slices(codecs.storage, table.ravel(), np.full(count, len(types)))


def _encode_lists(codecs: Codecs, type_: Applied, lists: Sequence[Value]) -> Words:
    if type_ == STRING:
        items = np.frombuffer("".join(lists).encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)
    else:
        items = encode_all(codecs, type_.arguments[0], list(chain.from_iterable(lists)))
    return _add_slices(codecs.storage, items, np.fromiter(map(len, lists), np.int64, len(lists)))


def _add_slices(storage: Storage, words: Words, lengths: Words) -> Words:
    first = storage.state.top
    for start in range(0, len(words), LONGEST_LIST):
        storage.add_slice(words[start : start + LONGEST_LIST])
    starts = first + np.cumsum(lengths) - lengths
    return np.where(lengths, SLICE_TAG | starts << LENGTH_BITS | lengths, EMPTY)


def decode_all(codecs: Codecs, type_: Type, words: Words) -> list[Value]:
    if len(words) >= FEWEST_IN_BULK and isinstance(type_, Applied):
        if type_ in (INT, FLOAT):
            return list(words.view(np.float64 if type_ == FLOAT else np.int64).tolist())
        if type_.constructor is LIST and (words & LONGEST_LIST)[words != EMPTY].all():  # a rope has no length
            return _decode_lists(codecs, type_, words)
        if is_word(type_):
            each_once = {word: codecs[type_].decode(word) for word in np.unique(words).tolist()}
            return list(map(each_once.__getitem__, words.tolist()))
        if types := _columns_of(type_):
            starts, heap = words >> LENGTH_BITS & START_MASK, codecs.storage.heap
            columns = [decode_all(codecs, part, heap[starts + index]) for index, part in enumerate(types)]
            rows = zip(*columns, strict=True)
            return list(
                rows if type_.constructor is TUPLE else map(Data, repeat(variants_of(type_)[0]), rows)
            )
    return list(map(codecs[type_].decode, words.tolist()))


def _decode_lists(codecs: Codecs, type_: Applied, words: Words) -> list[Value]:
    lengths = words & LONGEST_LIST
    ends = np.cumsum(lengths)
    starts = ends - lengths
    places = np.repeat((words >> LENGTH_BITS & START_MASK) - starts, lengths) + np.arange(ends[-1])
    joined: Sequence[Value]
    if type_ == STRING:
        joined = codecs.storage.heap[places].astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    else:
        joined = decode_all(codecs, type_.arguments[0], codecs.storage.heap[places])
    return [joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
