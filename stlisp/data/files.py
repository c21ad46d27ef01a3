"""From a file to its table. chardet finds the encoding, and CleverCSV the delimiter.

A row's number is the one that a spreadsheet shows, or in JSON the line on which the object starts.
"""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from stlisp.data.names import field_name
from stlisp.data.nesting import first_line_too_deep
from stlisp.data.numerals import decimal_mark_of, floats
from stlisp.data.table import JSON, SEPARATOR, Cell, Column, DataError, Origin, Packed, Table, told_apart
from stlisp.files import reason
from stlisp.limits import LONGEST_LIST, NESTING
from stlisp.types.hints import counted

Numbered: TypeAlias = tuple[int, list[str]]

_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp932 cp949 gb18030"
_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'(?:"[^"]*"?)+')
_SAMPLE_LINES, _LONGEST_SAMPLE = 50, 100_000
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_BATCH = 200
_LINE = re.compile(r".*\n|.+")
_AFTER_THE_END = "\r"  # a blank line, unless an open quote takes it in; the text's own line ends are all \n

_IS_JSON_BY_SUFFIX = {".jsonl": True, ".ndjson": True, ".json": True, ".csv": False, ".tsv": False}
_LOOKS_LIKE_JSON = re.compile(r"\s*(\[\s*)?\{")
_BEFORE_OBJECTS = re.compile(r"\s*(\[(?=\s*[{\]])\s*)?")
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_AFTER_ARRAY = re.compile(r"\]\s*\Z")


def read_table(path: Path) -> Table:
    text = _text_of(path)
    is_json = _IS_JSON_BY_SUFFIX.get(path.suffix.lower(), bool(_LOOKS_LIKE_JSON.match(text)))
    if not text or text.isspace():
        raise DataError(f"{path} is empty")
    return (_json_table if is_json else _csv_table)(Origin(str(path), is_json), text)


def _text_of(path: Path) -> str:
    import chardet

    try:
        data = path.read_bytes()
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
        if found["encoding"] is None:
            raise DataError(f"{path} is not text", "save it as CSV or JSON Lines, in UTF-8")
        return io.TextIOWrapper(io.BytesIO(data), found["encoding"]).read()
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {reason(error)}") from None


def _json_table(origin: Origin, text: str) -> Table:
    if row := first_line_too_deep(text):
        raise origin.error(row, f"this is nested more than {NESTING} deep")
    numbered = list(_json_values(origin, text))
    return Column(origin, "", [value for _, value in numbered], [row for row, _ in numbered]).fields()


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _json_values(origin: Origin, text: str) -> Iterator[tuple[int, Cell]]:
    """One a line, or the items of one array."""
    start, counted_to, row = _end_of(_BEFORE_OBJECTS, text, 0), 0, 1
    is_array = "[" in text[:start]
    while not (_AFTER_ARRAY.match(text, start) if is_array else start == len(text)):
        row, counted_to = row + text.count("\n", counted_to, start), start
        try:
            value, end = JSON.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, character {error.colno}"
            raise origin.error(row, f"this is not JSON: {cause}") from None
        yield row, value
        start = _end_of(_BETWEEN_OBJECTS, text, end)


def _delimiter_of(origin: Origin, text: str) -> str:
    from clevercsv import Detector

    lines = _QUOTED.sub("text", text[:_LONGEST_SAMPLE]).split("\n")  # what is quoted separates nothing
    dialect = Detector().detect("\n".join(lines[:_SAMPLE_LINES]), delimiters=_DELIMITERS)
    if dialect is None:
        hint = "separate the columns with commas, and put double quotes around cells that hold any"
        raise DataError(f"cannot tell what separates the columns of {origin.name}", hint)
    return dialect.delimiter or _DELIMITERS[0]


def _records(origin: Origin, text: str) -> Iterator[Numbered]:
    """Those that are not blank."""
    csv.field_size_limit(LONGEST_LIST)
    lines = chain(map(itemgetter(0), _LINE.finditer(text)), [_AFTER_THE_END])
    reader = csv.reader(lines, delimiter=_delimiter_of(origin, text), skipinitialspace=True)
    row = 0
    try:
        for row, record in enumerate(reader, 1):
            if record and record[-1].endswith("\r"):
                raise origin.error(row, "a quotation mark opens a cell and is never closed")
            if any(map(str.strip, record)):
                yield row, record
    except csv.Error as error:
        raise origin.error(row + 1, str(error)) from None


def _extent(record: Sequence[str]) -> int:
    """Its length, without the empty cells at its end."""
    return next((index + 1 for index in reversed(range(len(record))) if record[index].strip()), 0)


def _header_index(records: Sequence[Sequence[str]]) -> int:
    """A title, notes or names of groups above the header do not span the table, or leave most of it blank."""
    extents = Counter(map(_extent, records))
    width = max(extents, key=lambda extent: (extents[extent], extent))
    for index, record in enumerate(records):
        filled = sum(bool(cell.strip()) for cell in record)
        if 2 * filled > width and (_extent(record) >= width or filled == width - 1 > 2):
            return index
    return 0


def _csv_table(origin: Origin, text: str) -> Table:
    records = _records(origin, text.replace("\0", " "))  # fixed-width exports pad with it
    top = list(islice(records, _BATCH))
    if not top:
        raise DataError(f"{origin.name} is empty")
    (_, header), *below = top[_header_index([record for _, record in top]) :]
    rows, columns = _transposed(origin, header, chain(below, records))
    named = [
        (field_name(title.strip() or str(number)), cells)
        for number, (title, cells) in enumerate(zip(header, columns, strict=False), 1)
        if title.strip() or any(map(str.strip, cells))
    ]
    by_name = {name: Column(origin, name, cells, rows) for name, cells in told_apart(named)}
    origin.decimal_mark = decimal_mark_of(by_name.values())
    table = Table(Column(origin, "", rows, rows), by_name)
    return table.take(range(len(rows) - 1)) if _ends_in_totals(table) else table


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row says that it is a total, and holds the sum of a column."""
    columns = table.columns.values()
    if len(table) < 3 or not any(_TOTAL.fullmatch(c.joined.rpartition(SEPARATOR)[2]) for c in columns):
        return False
    for column in columns:
        with suppress(DataError):
            *numbers, last = floats(column)
            if last and math.isclose(sum(numbers), last, rel_tol=1e-3):
                return True
    return False


def _transposed(
    origin: Origin, header: list[str], records: Iterator[Numbered]
) -> tuple[list[int], list[Packed]]:
    """The rows' numbers, and the columns. A batch of cells is packed while it is in the processor's cache."""
    rows: list[int] = []
    pieces: list[list[str]] = [[] for _ in header]
    while batch := list(islice(records, _BATCH)):
        rows += [row for row, _ in batch]
        whole = [
            cells if len(cells) == len(header) else _fitted(origin, header, row, cells)
            for row, cells in batch
        ]
        for column, cells in zip(pieces, zip(*whole, strict=True), strict=True):
            column.append(SEPARATOR.join(cells))
    return rows, [Packed(SEPARATOR.join(column), len(rows)) for column in pieces]


def _fitted(origin: Origin, header: list[str], row: int, record: list[str]) -> list[str]:
    """With the header's length, if they differ only in empty cells at the end that no column needs."""
    if len(record) < _extent(header) or _extent(record) > len(header):
        cause = f"it has {counted(len(record), 'cell')}, but the header has {_extent(header)}"
        hint = "put double quotes around a cell that holds the separator" if len(record) > len(header) else ""
        raise origin.error(row, cause, hint)
    return (record + [""] * len(header))[: len(header)]
