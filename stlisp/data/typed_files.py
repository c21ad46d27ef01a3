"""Reads Excel workbooks and Parquet files, whose cells have types, with python-calamine and pyarrow."""

import io
import math
from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from types import ModuleType
from typing import Any

from stlisp.data.csv_records import Cells
from stlisp.data.csv_table import csv_table
from stlisp.data.headers import names_in
from stlisp.data.reading import Wanted
from stlisp.data.table import Cell, Column, DataError, Number, Origin, Table, listed
from stlisp.diagnostics import Error
from stlisp.extras import require

_ROWS_TO_SAMPLE = 50
_EXACT_WHOLES = 2**53


def _library(module: str, package: str, origin: Origin) -> ModuleType:
    try:
        return require(module, package, f"reading {origin.name}")
    except Error as error:
        raise DataError(error.diagnostics[0].message, error.diagnostics[0].hint) from None


def _cell(value: Any) -> Cell:
    """Converts a library's value to what JSON would give. A date becomes its text in ISO 8601."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float | Decimal):
        return None if math.isnan(value) else Number(value)
    if isinstance(value, list | tuple):
        return list(map(_cell, value))
    if isinstance(value, dict):
        return {name: _cell(part) for name, part in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def parquet_table(origin: Origin, data: bytes) -> Table:
    arrow = _library("pyarrow", "pyarrow", origin)
    try:
        file = _library("pyarrow.parquet", "pyarrow", origin).ParquetFile(arrow.BufferReader(data))
        table = file.read(use_threads=False)
        titled = [
            (name, _parquet_cells(arrow, column))
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
    except (arrow.ArrowException, OSError, OverflowError) as error:
        raise DataError(f"cannot read {origin.name} as Parquet: {error}") from None
    rows = range(1, table.num_rows + 1)
    return Table.of(Column(origin, "", rows, rows), titled)


def _parquet_cells(arrow: ModuleType, column: Any) -> list[Cell]:
    """Converts a column, by way of text where Python would cut nanoseconds or lengthen a 32-bit 0.1."""
    if arrow.types.is_timestamp(column.type):
        column = column.cast(arrow.string())
    elif arrow.types.is_float32(column.type):
        column = column.cast(arrow.string()).cast(arrow.float64())
    return list(map(_cell, column.to_pylist()))


def workbook_table(origin: Origin, data: bytes, wanted: Wanted) -> Table:
    calamine = _library("python_calamine", "python-calamine", origin)
    try:
        book = calamine.load_workbook(io.BytesIO(data))
        name = _sheet_name(origin, calamine, book, wanted)
        records = _sheet_records(calamine, book, name)
    except calamine.CalamineError as error:
        raise DataError(f"cannot read {origin.name} as an Excel workbook: {error}") from None
    return csv_table(origin, enumerate(records, 1), wanted)


def _sheet_records(calamine: ModuleType, book: Any, name: str, count: int | None = None) -> list[Cells]:
    """Reads a sheet as texts. It keeps every number as a float, and an error such as #DIV/0! as a value."""

    def text(value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_WHOLES:
            return Number(int(value))
        return str(value.value) if isinstance(value, calamine.CellError) else _cell(value) or ""

    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
        skip_empty_area=False, nrows=count, preserve_errors=True
    )
    return [list(map(text, row)) for row in rows]


def _sheet_name(origin: Origin, calamine: ModuleType, book: Any, wanted: Wanted) -> str:
    """Chooses the sheet that was named, or else the one with the most wanted columns."""
    kind = calamine.SheetTypeEnum.WorkSheet
    names: Sequence[str] = [sheet.name for sheet in book.sheets_metadata if sheet.typ == kind]
    if (named := origin.reading.sheet) is not None:
        if named not in names:
            raise DataError(f"{origin.name} has no sheet {named}", f"its sheets are {listed(names)}")
        return named
    if len(names) == 1:
        return names[0]
    tops = {name: top for name in names if (top := _sheet_records(calamine, book, name, _ROWS_TO_SAMPLE))}
    counts = {name: max(len(wanted.names & names_in(row)) for row in top) for name, top in tops.items()}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    if not best:
        raise DataError(f"{origin.name} is empty")
    if len(best) > 1:
        message = f"{origin.name} has more than one sheet that could hold the rows: {listed(best)}"
        raise DataError(message, f"name one, as in {origin.reading.spelled('sheet', best[0])}")
    if len(tops) > 1:
        origin.remarks.append(f"read the sheet {best[0]} of {origin.name}, and no other")
    return best[0]
