"""Converts a column's cells to values of a given type, in the form that `machine.values` encodes."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice, pairwise, repeat

import numpy as np

from stlisp.data import numerals
from stlisp.data.formula_guard import GUARD, unguarded
from stlisp.data.names import constructor_keys, constructor_name, is_one_word, key
from stlisp.data.reading import Reading
from stlisp.data.table import (
    MISSING,
    CellError,
    Column,
    DataError,
    Number,
    Table,
    listed,
    quoted,
)
from stlisp.machine.bulk import Records, across
from stlisp.machine.dates import as_moment
from stlisp.machine.tables import is_date, is_map, is_set, variants_of
from stlisp.machine.values import Data, Value, sort_key
from stlisp.types.hints import suggest
from stlisp.types.show import show_type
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
    Applied,
    Dimension,
    Type,
    TypeConstructor,
    Variant,
)

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:.*)?")  # Python would also take 20240131


def record_variant(type_: Type) -> Variant | None:
    variants = type_.constructor.variants if isinstance(type_, Applied) else []
    return variants[0] if variants and variants[0].field_names is not None else None


def is_option(type_: Type) -> bool:
    return isinstance(type_, Applied) and type_.constructor is OPTION


def values(column: Column, type_: Type) -> Sequence[Value]:
    if not column.cells:
        return []
    if column.named_marks and not is_option(type_):
        _refuse_missing(column, type_)
    if type_ in _SCALARS:
        return _SCALARS[type_](column)
    if is_date(type_):
        return column.each(read_date)
    if isinstance(type_, Applied) and type_.constructor in _BUILT_IN:
        return _BUILT_IN[type_.constructor](column, type_)
    if isinstance(type_, Applied) and (is_set(type_) or is_map(type_)):
        return _sets_or_maps(column, type_)
    if isinstance(type_, Applied) and type_.constructor.variants:
        return records(column.fields(), type_) if record_variant(type_) else _variants(column, type_)
    raise DataError(f"a file cannot give column {column.name} the type {show_type(type_)}")


def _refuse_missing(column: Column, type_: Type) -> None:
    """Refuses a mark of no value that the user named, such as -999, which would pass for a value."""
    marks = column.named_marks
    for index, cell in enumerate(column.cells):
        if isinstance(cell, str) and cell.strip() in marks:
            raise column.unlike(index, f"of the type {show_type(type_)}")


def named_values(table: Table, name: str, type_: Type) -> Sequence[Value]:
    return values(table.column(name, is_option(type_)), type_)


def records(table: Table, type_: Applied) -> Records:
    (variant,) = type_.constructor.variants
    refuse_shared_columns(table, variant.field_names or ())
    fields = zip(variant.field_names or (), variant.fields_at(type_), strict=True)
    return Records(variant, [named_values(table, name, part) for name, part in fields], len(table))


def refuse_shared_columns(table: Table, names: Iterable[str]) -> None:
    """Refuses names such as `M` and `m` unless they have a column each."""
    takers: dict[str, str] = {}
    for name in names:
        column = table.name_of(name)
        if takers.setdefault(column, name) != name and column in table.columns:
            raise DataError(
                f"{table.whole.origin.name} has one column {column} for both {takers[column]} and {name}"
            )


def _truth(text: str) -> bool:
    if key(text) not in _TRUTHS:
        raise CellError("true or false")
    return _TRUTHS[key(text)]


def read_date(text: str) -> datetime:
    if not ISO_DATE.fullmatch(text.strip()):
        raise CellError("a date such as 2024-01-31", "for another form, read a String and use parse-date")
    with suppress(ValueError, OverflowError):
        return as_moment(datetime.fromisoformat(text.strip()))
    raise CellError("a date that exists")


def _strings(column: Column) -> Sequence[str]:
    """Reads the cells as texts. Only JSON keeps its spaces, and has an empty string."""
    texts = column.texts if column.origin.is_json else list(map(str.strip, column.texts))
    blank = None if column.origin.is_json else ""
    cells = column.cells if column.origin.is_json else texts
    if blank in cells:
        raise column.unlike(cells.index(blank), "text")
    if column.origin.separator and not column.origin.is_json and GUARD in column.joined:
        return list(map(unguarded, texts))
    return list(map(str, texts)) if Number in column.kinds else texts


def _characters(column: Column) -> Sequence[str]:
    texts = _strings(column)
    for index, text in enumerate(texts):
        if len(text) != 1:
            raise column.unlike(index, "one character")
    return texts


def missing_marks(column: Column, type_: Type) -> frozenset[str]:
    """Returns the texts that stand for no value. A value of the type is one only if it was named so."""
    reading, named = column.origin.reading, column.named_marks
    if type_ in (STRING, CHAR):
        return named if column.origin.is_json else named | {""}
    if not isinstance(type_, Applied) or not variants_of(type_):
        return column.marks
    is_value = partial(constructors_named, type_.constructor, keeps_case=reading.keeps_case)
    usual = [""] if reading.takes_words_as_written else [text for text in MISSING if not is_value(text)]
    return named.union(usual)


def _options(column: Column, type_: Applied) -> list[Data]:
    (inner,), (none, some) = type_.arguments, OPTION.variants
    present = column.present(missing_marks(column, inner))
    options = [Data(none)] * len(column.cells)
    for index, value in zip(present, values(column.take(present), inner), strict=True):
        options[index] = Data(some, (value,))
    return options


def _lists(column: Column, type_: Applied) -> list[Sequence[Value]]:
    items, counts = column.items()
    every = iter(values(items, type_.arguments[0]))
    return [list(islice(every, count)) for count in counts]


def _sets_or_maps(column: Column, type_: Applied) -> Sequence[Value]:
    """Reads a set from an array, and a map from an object or an array of pairs."""
    if is_set(type_):
        return values(column, LIST(*type_.arguments))
    pairs = [list(map(list, cell.items())) if isinstance(cell, dict) else cell for cell in column.as_json()]
    maps = values(column.inner("", pairs, column.rows), LIST(TUPLE(*type_.arguments)))
    for index, entries in enumerate(maps):
        ordered = sorted(map(sort_key, entries))
        if any(first[0] == second[0] and first != second for first, second in pairwise(ordered)):
            raise column.error(index, f"two entries have the same key as a {show_type(type_)}")
    return maps


def _parts(column: Column, types: Sequence[Type]) -> Iterable[tuple[Value, ...]]:
    wanted = f"an array of {len(types)}"
    arrays = column.nested(list, wanted)
    for index, array in enumerate(arrays):
        if len(array) != len(types):
            raise column.error(index, f"this is an array of {len(array)}, but it must be {wanted}")
    places = ([array[place] for array in arrays] for place in range(len(types)))
    inner = (column.inner("", cells, column.rows) for cells in places)
    return across(list(map(values, inner, types)), len(arrays))


def _tuples(column: Column, type_: Applied) -> list[tuple[Value, ...]]:
    return list(_parts(column, type_.arguments))


def _arrays_of_floats(column: Column, type_: Applied) -> list[Value]:
    nested: Type = FLOAT
    for size in reversed(type_.arguments):
        if not isinstance(size, Dimension):
            raise DataError(f"column {column.name} needs a type with fixed dimensions, such as (Vector 3)")
        nested = TUPLE(*[nested] * size.size)
    return [np.array(value, np.float64) for value in values(column, nested)]


def constructors_named(owner: TypeConstructor, text: str, keeps_case: bool = False) -> list[Variant]:
    """Returns the constructors that a text may stand for. An exact spelling rules out the others."""
    tags = _tags_by_key(_names_of(owner), keeps_case)
    keys = constructor_keys(text, owner.name, keeps_case) if text.strip() else ()
    matches = [owner.variants[tag] for tag in next((tags[each] for each in keys if each in tags), [])]
    return [variant for variant in matches if variant.name == text.strip()] or matches


def _names_of(owner: TypeConstructor) -> tuple[str, ...]:
    return tuple([variant.name for variant in owner.variants])


@lru_cache  # of names, since a type may hold on to its whole session
def _tags_by_key(names: tuple[str, ...], keeps_case: bool) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for tag, name in enumerate(names):
        found.setdefault(key(name, keeps_case), []).append(tag)
    return found


class _Constructors:
    """Finds the constructors for one column's texts, and refuses to merge two that case may tell apart."""

    def __init__(self, owner: TypeConstructor, reading: Reading) -> None:
        self._owner, self._reading = owner, reading
        self._first_texts: dict[str, str] = {}

    def find(self, text: str) -> Variant:
        owner, keeps_case = self._owner, self._reading.keeps_case
        found = constructors_named(owner, text, keeps_case)
        if len(found) == 1:
            self._check_case(self._first_texts.setdefault(f"{found[0].name} {key(text)}", text), text)
            return found[0]
        names = [variant.name for variant in found or owner.variants]
        if found:
            raise CellError(f"clearly one of {listed(names)}")
        new = constructor_name(text, owner.name, keeps_case)
        advice = f"if it is a new one, add {new} to the type {owner.name}"
        raise CellError(f"one of {listed(names)}", suggest(text.strip(), names) or advice)

    def _check_case(self, first: str, text: str) -> None:
        if self._reading.case is None and not is_one_word((first, text)):
            exact, ignore = (self._reading.spelled("case", choice) for choice in ("exact", "ignore"))
            cause = f"clear: only letter case tells it from {quoted(first.strip())}"
            raise CellError(cause, f"add {exact} if they are two values, or {ignore} if they are one")


def _variants(column: Column, type_: Applied) -> list[Data]:
    """Reads a constructor from its name, or from an object such as {"polygon": 4} or {"node": [1, 2]}."""
    find = _Constructors(type_.constructor, column.origin.reading).find
    if not any(variant.fields for variant in type_.constructor.variants):
        return column.each(lambda text: Data(find(text)))
    pairs = [_name_and_fields(column, index) for index in range(len(column.cells))]
    groups: dict[Variant, list[int]] = {}
    for index, variant in enumerate(column.inner("", [name for name, _ in pairs], column.rows).each(find)):
        groups.setdefault(variant, []).append(index)
    contents = column.inner("", [fields for _, fields in pairs], column.rows)
    made: dict[int, Data] = {}
    for variant, indexes in groups.items():
        fields = _fields_of(contents.take(indexes), variant.fields_at(type_))
        made.update(zip(indexes, map(Data, repeat(variant), fields), strict=True))
    return [made[index] for index in range(len(pairs))]


def _name_and_fields(column: Column, index: int) -> tuple[Value, Value]:
    cell = column.json_at(index)
    if isinstance(cell, dict) and len(cell) != 1:
        raise column.error(index, f"this has {len(cell)} keys, but it must have one: a constructor's name")
    return next(iter(cell.items())) if isinstance(cell, dict) else (cell, None)


def _fields_of(column: Column, types: Sequence[Type]) -> Iterable[tuple[Value, ...]]:
    if len(types) > 1:
        return _parts(column, types)
    return across([values(column, type_) for type_ in types], len(column.cells))


_SCALARS: dict[Type, Callable[[Column], Sequence[Value]]] = {
    INT: numerals.ints,
    FLOAT: numerals.floats,
    BOOL: lambda column: column.each(_truth),
    CHAR: _characters,
    STRING: _strings,
}
_BUILT_IN: dict[TypeConstructor, Callable[[Column, Applied], Sequence[Value]]] = {
    OPTION: _options,
    LIST: _lists,
    ARRAY: _lists,
    TUPLE: _tuples,
    VECTOR: _arrays_of_floats,
    MATRIX: _arrays_of_floats,
}
