"""Moves python values in and out of the machine, by type.

    Int, Float, Bool    int, float, bool        List, Array     list
    Char, String        str                     Tuple           tuple
    Vector, Matrix      NumPy arrays            other data      Data
    Void                None                    functions       Pinned
    Set                 frozenset               Map             dict
    Date                datetime, with no zone

A key must be hashable, so within one, lists and arrays are tuples, and a map is a tuple of its pairs.
An encoder trusts that its value has the type. Checking what users pass is the job of the layers above.
"""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from stlisp.limits import KEY_DEPTH, LARGEST_INT, SMALLEST_INT
from stlisp.machine.dates import date_fields, moment_of
from stlisp.machine.storage import RaisedError, Storage
from stlisp.machine.tables import is_date, is_map, is_set, new_table, table_columns
from stlisp.machine.words import MATRIX_HEADER, NAN, Word
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Type,
    Variant,
    substitute,
)

MOST_FLOATS_SINGLY = 12  # so few cross faster without NumPy

Value: TypeAlias = Any

_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")


@dataclass(frozen=True, slots=True)
class Data:
    """Holds a value of a type that has constructors."""

    variant: Variant
    fields: tuple[Value, ...] = ()


class Pinned:
    """Refers to a value in the machine. It is also good in any copy of the machine made while it lives."""

    def __init__(self, storage: Storage, word: Word) -> None:
        self.storage = storage
        self.slot = storage.pin(word)

    @property
    def word(self) -> Word:
        return self.storage.heap_words[self.slot]

    def __del__(self) -> None:
        try:  # noqa: SIM105 (as Python shuts down, `contextlib` may be gone)
            self.storage.unpin(self.slot)
        except ReferenceError:  # the machine went first
            pass


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Value], Word]
    decode: Callable[[Word], Value]


def has_tag(variant: Variant) -> bool:
    """Says whether the constructor's slice starts with its tag."""
    return len(variant.owner.variants) > 1


def is_word(type_: Type) -> bool:
    """Says whether the type's values are all integers."""
    if not isinstance(type_, Applied):
        return False
    variants = type_.constructor.variants
    return type_ in (INT, CHAR, BOOL, VOID) or (bool(variants) and not any(each.fields for each in variants))


def float_word(number: float) -> Word:
    word: Word = _WORD.unpack(_DOUBLE.pack(number))[0]
    return word if number == number else NAN  # a NaN's payload could pass for a slice


def word_float(word: Word) -> float:
    number: float = _DOUBLE.unpack(_WORD.pack(word))[0]
    return number


def split_data(storage: Storage, type_: Applied, word: Word) -> tuple[Variant, list[Word]]:
    """Returns the constructor of a value, and its fields."""
    variants = type_.constructor.variants
    if 0 <= word < len(variants):
        return variants[word], []
    words = storage.items(word)
    return (variants[words[0]], words[1:]) if has_tag(variants[0]) else (variants[0], words)


def _int_word(number: int) -> Word:
    if not SMALLEST_INT <= number <= LARGEST_INT:
        raise RaisedError("Integer-Overflow")
    return number


class Codecs:
    """Makes each type's codec for one machine, when it is first needed."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._made: dict[Type, Codec] = {
            INT: Codec(_int_word, int),
            FLOAT: Codec(float_word, word_float),
            BOOL: Codec(int, bool),
            CHAR: Codec(ord, chr),
            VOID: Codec(lambda _: 0, lambda _: None),
            STRING: Codec(self._encode_text, self._decode_text),
            LIST(FLOAT): Codec(self._encode_floats, lambda word: self._decode_floats(word).tolist()),
        }

    def __getitem__(self, type_: Type) -> Codec:
        type_ = substitute(type_, {})
        if type_ not in self._made:
            # A recursive type meets itself while its codec is being made.
            self._made[type_] = Codec(lambda value: made.encode(value), lambda word: made.decode(word))
            self._made[type_] = made = self._make(type_) if isinstance(type_, Applied) else self._made[INT]
        return self._made[type_]

    def _make(self, type_: Applied) -> Codec:
        storage, constructor = self.storage, type_.constructor
        if constructor in (LIST, ARRAY):
            return self._sequence(type_.arguments[0])
        if constructor is TUPLE:
            return self._tuple(type_)
        if constructor is VECTOR:
            return Codec(self._encode_floats, self._decode_floats)
        if constructor is MATRIX:
            return Codec(self._encode_matrix, self._decode_matrix)
        if constructor is FUNCTION:
            return Codec(lambda value: storage.heap_words[value.slot], lambda word: Pinned(storage, word))
        if is_set(type_):
            return self._set(type_)
        if is_map(type_):
            return self._map(type_)
        if is_date(type_):
            return Codec(
                lambda value: storage.add_slice(date_fields(value)),
                lambda word: moment_of(storage.items(word)),
            )
        return self._data(type_)

    def _sequence(self, item: Type) -> Codec:
        storage, encode, decode = self.storage, self[item].encode, self[item].decode
        if item == INT:
            return Codec(self._encode_ints, storage.items)
        return Codec(
            lambda values: storage.add_slice([encode(value) for value in values]),
            lambda word: [decode(each) for each in storage.items(word)],
        )

    def _tuple(self, type_: Applied) -> Codec:
        parts = [self[part] for part in type_.arguments]
        return Codec(
            lambda values: self.storage.add_slice(_encode_each(parts, values)),
            lambda word: _decode_each(parts, self.storage.items(word)),
        )

    def _set(self, type_: Applied) -> Codec:
        storage, item = self.storage, self[type_.arguments[0]]

        def encode(values: Value) -> Word:
            keys = [item.encode(value) for value in values]
            return new_table(storage, keys, [0] * len(keys))

        def decode(word: Word) -> Value:
            keys, _ = table_columns(storage, word)
            return frozenset([hashable(item.decode(key)) for key in keys])

        return Codec(encode, decode)

    def _map(self, type_: Applied) -> Codec:
        storage, (key, value) = self.storage, (self[part] for part in type_.arguments)

        def encode(pairs: Value) -> Word:
            entries = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
            keys, values = [key.encode(k) for k, _ in entries], [value.encode(v) for _, v in entries]
            return new_table(storage, keys, values)

        def decode(word: Word) -> Value:
            keys, values = table_columns(storage, word)
            pairs = [(hashable(key.decode(k)), value.decode(v)) for k, v in zip(keys, values, strict=True)]
            return dict(sorted(pairs, key=lambda pair: sort_key(pair[0])))

        return Codec(encode, decode)

    def _data(self, type_: Applied) -> Codec:
        fields = [[self[part] for part in variant.fields_at(type_)] for variant in type_.constructor.variants]

        def encode(value: Data) -> Word:
            tag = value.variant.tag
            if not value.fields:
                return tag
            words = _encode_each(fields[tag], value.fields)
            return self.storage.add_slice([tag, *words] if has_tag(value.variant) else words)

        def decode(word: Word) -> Data:
            variant, words = split_data(self.storage, type_, word)
            return Data(variant, _decode_each(fields[variant.tag], words))

        return Codec(encode, decode)

    def _encode_ints(self, numbers: list[int]) -> Word:
        if numbers and (min(numbers) < SMALLEST_INT or max(numbers) > LARGEST_INT):
            raise RaisedError("Integer-Overflow")
        return self.storage.add_slice(numbers)

    def _encode_text(self, text: str) -> Word:
        return self.storage.add_slice(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"))

    def _decode_text(self, word: Word) -> str:
        points = self.storage.view(word).astype(np.uint32)
        text: str = points.view(f"U{len(points)}").item() if word else ""
        return text.ljust(len(points), "\0")  # NumPy takes those at the end for padding

    def _encode_floats(self, numbers: Value) -> Word:
        is_short = len(numbers) <= MOST_FLOATS_SINGLY
        return self.storage.add_slice(list(map(float_word, numbers)) if is_short else float_words(numbers))

    def _decode_floats(self, word: Word) -> Value:
        return self.storage.view(word).view(np.float64).copy()

    def _encode_matrix(self, rows: Value) -> Word:
        return self.storage.add_slice(np.concatenate([np.shape(rows), float_words(rows).ravel()]))

    def _decode_matrix(self, word: Word) -> Value:
        return self._decode_floats(word)[MATRIX_HEADER:].reshape(self.storage.view(word)[:MATRIX_HEADER])


def hashable(value: Value, depth: int = 0) -> Value:
    """Gives a value as it is within a key."""
    if isinstance(value, int | float | str):
        return value
    if depth > KEY_DEPTH:  # Python hashes and compares on the C stack, which would overflow
        raise RecursionError
    match value:
        case np.ndarray():
            return hashable(value.tolist(), depth)
        case dict():
            return hashable(list(value.items()), depth)
        case list() | tuple():
            return tuple([hashable(part, depth + 1) for part in value])
        case frozenset():
            return frozenset([hashable(member, depth + 1) for member in value])
        case Data(variant, fields):
            return Data(variant, hashable(fields, depth))
    return value


def sort_key(value: Value) -> Value:
    """Lets Python sort decoded values as `sort` would."""
    match value:
        case float():
            return (0, value) if value == value else (1, 0.0)
        case np.ndarray():
            return sort_key(value.tolist())
        case list() | tuple():
            return [*map(sort_key, value)]
        case Data(variant, fields):
            return variant.tag, sort_key(fields)
        case frozenset() | dict():
            return len(value), sorted(map(sort_key, value.items() if isinstance(value, dict) else value))
    return value


def float_words(numbers: Value) -> Value:
    floats = np.asarray(numbers, np.float64)
    return np.where(np.isnan(floats), NAN, floats.view(np.int64))


def _encode_each(codecs: list[Codec], values: tuple[Value, ...]) -> list[Word]:
    return [codec.encode(value) for codec, value in zip(codecs, values, strict=True)]


def _decode_each(codecs: list[Codec], words: list[Word]) -> tuple[Value, ...]:
    return tuple([codec.decode(word) for codec, word in zip(codecs, words, strict=True)])
