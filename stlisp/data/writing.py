"""Writes records as CSV or JSON, in the forms that `convert` reads back."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from stlisp.data.convert import is_option, record_variant
from stlisp.data.formula_guard import guarded
from stlisp.data.table import Cell, CellError, DataError
from stlisp.limits import NESTING
from stlisp.machine.dates import iso_text
from stlisp.machine.tables import is_date, is_map, is_set
from stlisp.machine.values import Data, Value, sort_key
from stlisp.syntax.printer import literal_text
from stlisp.types.show import show_type
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    Applied,
    Type,
)

Rows: TypeAlias = Sequence[Sequence[Cell]]

_JSON = json.JSONEncoder(ensure_ascii=False).encode
_NEEDS_QUOTES = re.compile(r'["\n\r,;|\t ]')  # any of these might be taken for the separator
_READ_ONLY = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
_PLAIN = frozenset({INT, BOOL, CHAR, STRING})
_ROW_DEPTH = 2  # of a cell in a JSON file, which lies in an object in an array


def data_text(path: Path, type_: Type, records: Sequence[Data]) -> str:
    """Writes the records in the format that the path's suffix names, or else as CSV."""
    if not isinstance(type_, Applied) or not (variant := record_variant(type_)) or not variant.fields:
        raise DataError(f"a file is written from records with fields, but {show_type(type_)} is not one")
    suffix, names, types = path.suffix.lower(), variant.field_names or (), variant.fields_at(type_)
    if suffix in _READ_ONLY:
        raise DataError(f"cannot write {path} in that format", "end its name in .csv, .tsv, .json or .jsonl")
    columns = [
        _column(path, name, part, [record.fields[index] for record in records])
        for index, (name, part) in enumerate(zip(names, types, strict=True))
    ]
    return _FORMATS.get(suffix, _FORMATS[".csv"])(names, list(zip(*columns, strict=True)))


def _column(path: Path, name: str, type_: Type, values: list[Value]) -> list[Cell]:
    if type_ in _PLAIN:
        return values
    cells: list[Cell] = []
    try:
        for value in values:
            cells.append(_cell(type_, value, _ROW_DEPTH))
    except CellError as error:
        place = f"field {name} of record {len(cells) + 1}"
        raise DataError(f"cannot write {path}: {place} holds {error}, which would not read back") from None
    return cells


def _cell(type_: Type, value: Value, depth: int) -> Cell:
    """Converts a value to what JSON has. `depth` counts the arrays and objects around it."""
    if depth > NESTING:
        raise CellError(f"a value nested more than {NESTING} deep")
    if type_ == FLOAT and not math.isfinite(value):
        raise CellError(literal_text(float(value)))
    if type_ == FLOAT or type_ in _PLAIN:
        return value
    if is_date(type_):
        return iso_text(value)
    assert isinstance(type_, Applied)
    owner, arguments = type_
    if owner in (LIST, ARRAY) or is_set(type_):
        items = sorted(value, key=sort_key) if is_set(type_) else value
        return [_cell(arguments[0], item, depth + 1) for item in items]
    if owner in (VECTOR, MATRIX):
        return _cell(LIST(FLOAT if owner is VECTOR else LIST(FLOAT)), value, depth)
    if owner is TUPLE:
        return _cells(arguments, value, depth + 1)
    if is_map(type_):
        pairs = _cell(LIST(TUPLE(*arguments)), dict(value).items(), depth)
        return dict(pairs) if arguments[0] == STRING else pairs
    if not owner.variants:
        raise CellError(f"a value of the type {show_type(type_)}")
    return _constructed(type_, value, depth)


def _cells(types: Iterable[Type], values: Iterable[Value], depth: int) -> list[Cell]:
    return [_cell(part, value, depth) for part, value in zip(types, values, strict=True)]


def _constructed(type_: Applied, value: Data, depth: int) -> Cell:
    variant = value.variant
    if is_option(type_):
        cell = _cell(type_.arguments[0], value.fields[0], depth) if value.fields else None
        if value.fields and cell is None:
            raise CellError("(Some None)")
        return cell
    if variant.field_names is not None:
        return dict(
            zip(variant.field_names, _cells(variant.fields_at(type_), value.fields, depth + 1), strict=True)
        )
    if not value.fields:
        return variant.name
    has_several = len(value.fields) > 1
    cells = _cells(variant.fields_at(type_), value.fields, depth + 1 + has_several)
    return {variant.name: cells if has_several else cells[0]}


def _csv_cell(cell: Cell) -> str:
    if type(cell) in (int, float):
        return str(cell)
    text = "" if cell is None else guarded(cell) if isinstance(cell, str) else _JSON(cell)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_line(row: Iterable[Cell], separator: str = ",") -> str:
    """A row of one empty cell gets quotes, since a blank line at the end of a file is no row."""
    return (separator.join(map(_csv_cell, row)) or '""') + "\n"


def _separated(separator: str) -> Callable[[Sequence[str], Rows], str]:
    return lambda names, rows: "".join([csv_line(row, separator) for row in (names, *rows)])


def _objects(names: Sequence[str], rows: Rows) -> list[str]:
    return [_JSON(dict(zip(names, row, strict=True))) for row in rows]


def _json_array(names: Sequence[str], rows: Rows) -> str:
    return "[\n" + ",\n".join(_objects(names, rows)) + "\n]\n" if rows else "[]\n"


def _json_lines(names: Sequence[str], rows: Rows) -> str:
    return "".join([line + "\n" for line in _objects(names, rows)])


_FORMATS: dict[str, Callable[[Sequence[str], Rows], str]] = {
    ".csv": _separated(","),
    ".tsv": _separated("\t"),
    ".json": _json_array,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}
