"""Holds `read-data` for tidy files. Where `stlisp.data` would skip a row or judge a cell, this fails."""

import csv
import io
import json
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from stlisp.export.python.runtime.data_writing import FORMULA
from stlisp.export.python.runtime.errors import Failure
from stlisp.export.python.runtime.files import file_errors
from stlisp.export.python.runtime.ordering import sort_key
from stlisp.export.python.runtime.text import excerpt
from stlisp.export.python.runtime.types import T

MISSING = ("", "?", ".", "..", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL")
NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
TOTAL = re.compile(
    r"(.*\W|sub|zwischen)?(total|totaal|gesamt|summe?|ergebnis|итог|合計|合计|average|mean)"
    r"(e?s?|ergebnis|\u043e)(\W.*)?"
)


class CsvCell(str):
    """A text that may stand for a value of any type, unlike a string in JSON."""


def misread(cell: object, wanted: str) -> NoReturn:
    raise Failure(f"{excerpt(str(cell))} is not {wanted}")


def read_int(cell: object) -> int:
    is_whole = isinstance(cell, str | int | float) and re.fullmatch(r"[-+]?[0-9]{1,19}(\.0)?", str(cell))
    if not is_whole or not -(2**62) <= (n := int(str(cell).removesuffix(".0"))) < 2**62:
        misread(cell, "a plain whole number")
    return n


def read_float(cell: object) -> float:
    if not NUMERAL.fullmatch(str(cell)) or not math.isfinite(x := float(str(cell))):
        misread(cell, "a plain number")
    return x


def read_bool(cell: object) -> bool:
    word = str(cell).lower()
    if word not in ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"):
        misread(cell, "true or false")
    return word[0] in "ty1"


def read_text(cell: object) -> str:
    if not isinstance(cell, str) or (isinstance(cell, CsvCell) and not cell):
        misread(cell, "text")
    is_guarded = isinstance(cell, CsvCell) and cell.startswith("' ") and FORMULA.match(cell)
    return cell[2:].lstrip() if is_guarded else str(cell)


def read_char(cell: object) -> str:
    return text if len(text := read_text(cell)) == 1 else misread(cell, "one character")


def read_date(cell: object) -> datetime:
    if isinstance(cell, str) and re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?", cell):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(cell)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    misread(cell, "a date such as 2024-01-31")


def is_gap(cell: object, values: Iterable[str] = ()) -> bool:
    """Tells whether a cell is a mark such as NA, and not one of these values."""
    if not isinstance(cell, str):
        return cell is None
    return cell.strip() in MISSING and name_key(cell) not in map(name_key, values)


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, CsvCell) and not cell)


@cache
def name_key(text: str) -> str:
    """Leaves out case and punctuation, so `Weight (kg)` becomes `weight-kg`."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    spaced = re.sub(r"""[\s_.()\[\]"';,`{}\\\u2018\u2019\u201c\u201d]""", " ", folded)
    return "-".join(re.sub(r" +- +", " ", spaced).split())


def read_choice(cell: object, type_name: str, names: Iterable[str]) -> str:
    """Finds the constructor that a cell names."""
    listed = list(names)
    for key in (name_key(str(cell)), f"{name_key(type_name)}-{name_key(str(cell))}"):
        found = [name for name in listed if name_key(name) == key]
        if isinstance(cell, str) and (cell in found or len(found) == 1):
            return str(cell) if cell in found else found[0]
    misread(cell, f"one of {', '.join(listed)}")


def unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return found if len(found := dict(pairs)) == len(pairs) else misread(pairs, "free of repeated keys")


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique_pairs)
    except ValueError:
        misread(text, "JSON")


def read_items(cell: object, size: int | None = None) -> list[Any]:
    items = parse_json(cell) if isinstance(cell, CsvCell) else cell
    if not isinstance(items, list) or size not in (None, len(items)):
        misread(cell, "an array" if size is None else f"an array of {size}")
    return items


def read_entries(cell: object) -> list[Any]:
    """Reads an object, or an array of pairs."""
    entries = parse_json(cell) if isinstance(cell, CsvCell) else cell
    return list(map(list, entries.items())) if isinstance(entries, dict) else read_items(entries)


def with_distinct_keys(entries: list[T]) -> list[T]:
    keys = {sort_key(entry)[1] for entry in entries}
    return entries if len(keys) == len(entries) else misread(entries, "free of repeated keys")


def read_variant(cell: object) -> tuple[object, object]:
    """Reads a constructor's name, and what it holds."""
    value = parse_json(cell) if isinstance(cell, CsvCell) and cell.startswith("{") else cell
    return next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else (value, None)


def read_field(cell: object, name: str, read: Callable[[Any], T]) -> T:
    fields = parse_json(cell) if isinstance(cell, CsvCell) else cell
    if not isinstance(fields, dict):
        misread(cell, "an object")
    found = (
        [name]
        if name in fields
        else [key for key in fields if name_key(name) in (name_key(key), f"column-{name_key(key)}")]
    )
    is_unclear = (
        any(isinstance(value, CsvCell) or name_key(name) in name_key(key) for key, value in fields.items())
        if not found
        else found[1:]
    )
    if is_unclear:
        raise Failure(f"no one column is called {name}")
    try:
        return read(fields[found[0]] if found else None)
    except Failure as error:
        raise Failure(f"column {name}: {error}") from None


def split_rows(text: str, separators: Iterable[str]) -> list[list[str]]:
    """Splits at the only separator that gives every row the same number of cells."""
    tables = []
    for separator in separators:
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
            tables.append(list(rows))
    even = [rows for rows in tables if len(set(map(len, rows))) == 1]
    is_wide = any(rows[0][1:] for rows in tables if rows)
    fitting = [rows for rows in even if rows[0][1:]] if is_wide else even[:1]
    if len(fitting) != 1:
        raise Failure("no one separator gives every row the same number of cells")
    return [[cell.strip() for cell in row] for row in fitting[0]]


def csv_objects(text: str, separators: Iterable[str], keeps_totals: bool) -> list[dict[str, Any]]:
    """Refuses a row that may be a comment, a total, the columns' units or the header again."""
    header, *rows = split_rows(text.rstrip("\n") + "\n", separators)
    if len(set(map(name_key, header))) < len(header):
        raise Failure("two columns have the same name")
    suspects = [row for row in rows if row == header or row[0].startswith("#") or (row[1:] and not any(row))]
    for first, *others in zip(*rows, strict=True):
        numbers = [bool(re.search(r"\d", cell)) for cell in others if cell not in MISSING]
        if first not in MISSING and not NUMERAL.fullmatch(first) and numbers and all(numbers):
            suspects += rows[:1] * any(map(NUMERAL.fullmatch, others))
    if not keeps_totals and len(rows) > 2:
        suspects += [row for row in rows if any(TOTAL.fullmatch(cell.lower()) for cell in row)]
        suspects += rows[-1:] * (all(row[0] for row in rows[:-1]) and not rows[-1][0] and len(header) > 1)
    if suspects:
        raise Failure(f"row {rows.index(suspects[0]) + 2} may not be data")
    return [dict(zip(header, map(CsvCell, row), strict=True)) for row in rows]


def read_data(path: str, read_row: Callable[[Any], T], options: Mapping[str, str] | None = None) -> list[T]:
    """Reads a tidy CSV, TSV, JSON or JSONL file. The path - is standard input."""
    options = options or {}
    with file_errors("read", path):
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        encoding = "utf-8" if content.startswith(b"\xef\xbb\xbf") else options.get("encoding", "utf-8")
        text = content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else encoding)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    suffix, records, place = Path(path).suffix.lower(), [], path
    try:
        if not text.strip() or "\0" in text or "\n\ufeff" in text:
            raise Failure("it is empty, or is not one text")
        is_json = suffix not in (".csv", ".tsv") and re.match(r"\s*(\[\s*)?\{", text)
        if is_json or suffix in (".json", ".jsonl", ".ndjson"):
            is_array = text.lstrip().startswith("[")
            rows = parse_json(text) if is_array else list(map(parse_json, text.strip().split("\n")))
            if not is_array and not rows[1:] and "[" in text:
                raise Failure("its object may be a row, or may hold the rows")
        else:
            separator = options.get("separator", ",;\t|").replace("tab", "\t")
            rows = csv_objects(text, separator, options.get("totals") == "keep")
        for number, row in enumerate(rows, 1):
            place = f"{path}, record {number}"
            records.append(read_row(row))
    except Failure as error:
        raise Failure(f"{place}: {error}") from None
    return records
