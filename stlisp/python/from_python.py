"""Checks a user's Python value against a type, and converts it to one that `machine.values` can encode.

A converter raises `ConversionError`, or gives a copy that shares nothing mutable with the original. Data is
matched by name, so any dataclass, named tuple or mapping that has a record's fields will do for it.
"""

import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from datetime import date, datetime
from enum import Enum
from typing import Any

import numpy as np

from stlisp.data.convert import constructors_named, record_variant
from stlisp.data.table import listed
from stlisp.limits import LARGEST_INT, SMALLEST_INT
from stlisp.machine.bulk import Records
from stlisp.machine.dates import as_moment
from stlisp.machine.tables import is_date, is_map, is_set
from stlisp.machine.values import Data, Value
from stlisp.python import frames
from stlisp.python.classes import attributes, constructor_of, generated_layout
from stlisp.python.converters import Convert, Converters, is_optional
from stlisp.python.errors import ConversionError
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Dimension,
    Parameter,
    Type,
    Variant,
)

_MICROSECONDS = np.dtype("datetime64[us]")  # NumPy gives a finer time to Python as an integer


def _int(value: Any) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise ConversionError(INT, value)
        value = int(value)
    if not SMALLEST_INT <= value <= LARGEST_INT:
        raise ConversionError(INT, value, f"an Int lies between {SMALLEST_INT} and {LARGEST_INT}")
    return int(value)


def _are_ints(numbers: Sequence[int]) -> bool:
    return bool(min(numbers) >= SMALLEST_INT and max(numbers) <= LARGEST_INT)


def _float(value: Any) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, int | numbers.Real):
        raise ConversionError(FLOAT, value)
    try:
        return float(value)
    except OverflowError:
        raise ConversionError(FLOAT, value, "it is too large") from None


def _date(term: Type, value: Any) -> datetime:
    plain = value.astype(_MICROSECONDS).item() if isinstance(value, np.datetime64) else value
    if not isinstance(plain, date) or plain != plain:  # pandas' NaT is a datetime that equals nothing
        raise ConversionError(term, value)
    try:
        return as_moment(plain)
    except (OverflowError, ValueError, NotImplementedError):  # pandas raises the last beyond the year 9999
        raise ConversionError(term, value, "it is not in the years 1 to 9999") from None


def _instance_of(term: Type, kinds: Any, length: int | None = None) -> Convert:
    def convert(value: Any) -> Value:
        if not isinstance(value, kinds) or (length and len(value) != length):
            raise ConversionError(term, value)
        return value.item() if isinstance(value, np.generic) else value

    return convert


_PLAIN: dict[Type, Convert] = {
    INT: _int,
    FLOAT: _float,
    BOOL: _instance_of(BOOL, bool | np.bool_),
    CHAR: _instance_of(CHAR, str, length=1),
    STRING: _instance_of(STRING, str),
    VOID: _instance_of(VOID, type(None)),
}
_NEEDS_NO_CONVERSION: dict[Type, set[type]] = {INT: {int}, FLOAT: {float}, BOOL: {bool}, STRING: {str}}


def items_of(value: object, item: Type | None = None) -> Sequence[Any] | None:
    """Gives the items of a sequence, or None for anything else. A text does not count as a sequence."""
    if type(value) is list or type(value) is tuple:
        return value
    if isinstance(value, np.ndarray) and value.ndim:
        value = value.astype(_MICROSECONDS) if value.dtype.kind == "M" else value
        return value.tolist() if value.ndim == 1 else list(value)
    if frames.is_series(value):
        return frames.cells(value, item)
    return value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else None


def _each(converters: Sequence[Convert], values: Sequence[Any], steps: Sequence[str]) -> tuple[Value, ...]:
    converted: list[Value] = []
    try:
        for index, convert in enumerate(converters):
            converted.append(convert(values[index]))
    except ConversionError as mismatch:
        raise mismatch.inside(steps[len(converted)]) from None
    return tuple(converted)


def _all(convert: Convert, values: Iterable[Any]) -> list[Value]:
    converted: list[Value] = []
    try:
        for value in values:
            converted.append(convert(value))
    except ConversionError as mismatch:
        raise mismatch.inside(f"[{len(converted)}]") from None
    return converted


def _array(term: Applied) -> Convert:
    shape = tuple(size.size if isinstance(size, Dimension) else None for size in term.arguments)
    why = (
        "its size is known only to the running program"
        if any(isinstance(size, Parameter) for size in term.arguments)
        else ""
    )

    def convert(value: Any) -> Value:
        try:
            array = np.asarray(value)
        except ValueError:
            raise ConversionError(term, value, "its rows differ in length") from None
        if isinstance(value, np.ma.MaskedArray) and value.mask.any():
            raise ConversionError(term, value, "some of its items are masked")
        if array.shape != shape or array.dtype.kind not in "fiu":
            raise ConversionError(term, value, why)
        return array.astype(np.float64)

    return convert


def _labels(term: Applied, value: object, labels: Iterable[Any]) -> list[Any]:
    """Finds which of a value's labels holds each field of a record."""
    labels, chosen = list(labels), []
    for name in term.constructor.variants[0].field_names or ():
        found = frames.matching(name, labels)
        if len(found) != 1:
            raise ConversionError(term, value, f"it has {'more than one' if found else 'no'} {name}")
        chosen += found
    return chosen


class FromPython(Converters):
    def _make(self, term: Applied) -> Convert:
        constructor = term.constructor
        if term in _PLAIN:
            return _PLAIN[term]
        if constructor in (LIST, ARRAY):
            return self.sequence(term)
        if constructor in (VECTOR, MATRIX):
            return _array(term)
        if constructor is TUPLE:
            return self._tuple(term)
        if is_set(term):
            return self._set(term)
        if is_map(term):
            return self._map(term)
        if is_date(term):
            return lambda value: _date(term, value)
        if is_optional(term):
            return self._optional(term)
        return self._data(term)

    def sequence(self, term: Applied) -> Convert:
        """Makes the converter for a sequence type. It gives a list, even of characters."""
        (item,) = term.arguments
        convert, unchanged, has_range = self[item], _NEEDS_NO_CONVERSION.get(item), item == INT

        def convert_all(value: Any) -> Value:
            items = items_of(value, item)
            if items is None:
                return self._frame(term, value)
            if unchanged and set(map(type, items)) == unchanged and (not has_range or _are_ints(items)):
                return list(items)
            return _all(convert, items)

        return convert_all

    def _frame(self, term: Applied, frame: Any) -> Records:
        (item,) = term.arguments
        record = record_variant(item)
        if not (record and isinstance(item, Applied) and frames.is_frame(frame)):
            raise ConversionError(term, frame)
        series = frames.columns(frame)
        labels = _labels(item, frame, series)
        converters = [self.sequence(LIST(field)) for field in record.fields_at(item)]
        columns = _each(converters, [series[label] for label in labels], [f"[{label!r}]" for label in labels])
        return Records(record, columns, len(frame))

    def _tuple(self, term: Applied) -> Convert:
        converters = [self[part] for part in term.arguments]
        steps = [f"[{index}]" for index in range(len(converters))]

        def convert(value: Any) -> Value:
            items = items_of(value)
            if items is None or len(items) != len(converters):
                raise ConversionError(term, value)
            return _each(converters, items, steps)

        return convert

    def _set(self, term: Applied) -> Convert:
        member = self[term.arguments[0]]

        def convert(value: Any) -> Value:
            if not isinstance(value, Set):
                raise ConversionError(term, value)
            return _all(member, value)

        return convert

    def _map(self, term: Applied) -> Convert:
        converters = [self[part] for part in term.arguments]
        pairs = self.sequence(LIST(TUPLE(*term.arguments)))

        def convert(value: Any) -> Value:
            if type(value) is tuple:  # as a map comes back inside a set
                return pairs(value)
            if not isinstance(value, Mapping):
                raise ConversionError(term, value)
            return [_each(converters, pair, ("'s key", f"[{pair[0]!r}]")) for pair in value.items()]

        return convert

    def _optional(self, term: Applied) -> Convert:
        item, (none, some) = self[term.arguments[0]], OPTION.variants
        nothing = Data(none)
        return lambda value: nothing if value is None else Data(some, (item(value),))

    def _data(self, term: Applied) -> Convert:
        converters = [[self[field] for field in each.fields_at(term)] for each in term.constructor.variants]
        cases: dict[object, Convert] = {}

        def convert(value: Any) -> Value:
            case = cases.get(type(value)) or cases.get(_kind_of(value))
            if case is None:
                variant, labels = _case_of(term, value)
                case = cases[_kind_of(value)] = _case(
                    variant, converters[variant.tag], labels, _is_keyed(value)
                )
            return case(value)

        return convert


def _case(variant: Variant, converters: list[Convert], labels: Sequence[Any], is_keyed: bool) -> Convert:
    if not labels:
        constant = Data(variant)
        return lambda _: constant
    part: Callable[[Any, Any], Any] = operator.getitem if is_keyed else getattr
    steps = [f"[{label!r}]" if is_keyed else f".{label}" for label in labels]
    return lambda value: Data(variant, _each(converters, [part(value, label) for label in labels], steps))


def take_apart(term: Applied, value: Any) -> tuple[Variant, list[Any]]:
    """Gives the constructor that a value stands for, and its fields."""
    variant, labels = _case_of(term, value)
    return variant, [value[label] if _is_keyed(value) else getattr(value, label) for label in labels]


def _is_keyed(value: object) -> bool:
    return isinstance(value, Mapping) or frames.is_row(value)


def _kind_of(value: Any) -> object:
    """Values of one kind stand for the same constructor, and keep their fields in the same places."""
    if isinstance(value, Enum | str):
        return type(value), value
    return tuple(value.keys()) if _is_keyed(value) else type(value)


def _case_of(term: Applied, value: Any) -> tuple[Variant, Sequence[Any]]:
    """Finds the constructor that a value stands for, and the key or attribute of each of its fields."""
    names, layout = attributes(type(value)), generated_layout(value)
    if record := record_variant(term):
        if names is not None and layout and layout.cases[0].field_names == record.field_names:
            return record, names
        if names is None and not _is_keyed(value):
            raise ConversionError(term, value)
        return record, _labels(term, value, value.keys() if names is None else names)
    name = constructor_of(value) if names is not None or isinstance(value, Enum | str) else ""
    found = constructors_named(term.constructor, name)
    if len(found) != 1 or len(found[0].fields) != len(names or ()):
        known = listed(each.name for each in term.constructor.variants)
        raise ConversionError(term, value, f"its constructors are {known}")
    return found[0], names or ()
