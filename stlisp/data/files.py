"""Reads a file into a table, in the format that its name or its first bytes show."""

import io
import re
import sys
from dataclasses import replace
from pathlib import Path

from stlisp.data.csv_records import csv_records
from stlisp.data.csv_table import csv_table
from stlisp.data.delimiters import delimiter_of
from stlisp.data.json_table import json_table
from stlisp.data.numerals import COMMA, POINT
from stlisp.data.reading import Reading, Wanted
from stlisp.data.table import DataError, Origin, Table
from stlisp.data.typed_files import parquet_table, workbook_table
from stlisp.files import decode_text, reason

_SAMPLE_CHARACTERS = 100_000
_IS_JSON_BY_SUFFIX = {".jsonl": True, ".ndjson": True, ".json": True, ".csv": False, ".tsv": False}
_LOOKS_LIKE_JSON = re.compile(r"\s*(\[\s*)?\{")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_MARK = b"PAR1"
_DOUBLED_RETURN = "\r\r\n"  # Python's csv module ends its lines so on Windows


def read_table(path: Path, wanted: Wanted, reading: Reading) -> Table:
    _check_options(reading)
    origin, data = Origin(str(path), reading), _bytes_of(path)
    if data.startswith(_WORKBOOK_MARKS):
        return workbook_table(origin, data, wanted)
    if _is_parquet(path, data):
        return parquet_table(_of_objects(origin), data)
    text = _decoded(origin, data)
    del data
    if _is_json(path, text):
        return json_table(_of_objects(origin), text, wanted)
    return _separated_table(origin, text, wanted)


def read_csv(path: Path, wanted: Wanted, reading: Reading) -> tuple[Table, bytes]:
    """Reads a file that is to be written back, and returns its content too."""
    _check_options(reading)
    origin, data = Origin(str(path), reading), _bytes_of(path)
    is_binary = data.startswith(_WORKBOOK_MARKS) or _is_parquet(path, data)
    if is_binary or _is_json(path, text := _decoded(origin, data)):
        raise DataError(f"{path} is not a CSV or TSV file, and only those can be edited", "save it as CSV")
    return _separated_table(origin, text, wanted), data


def line_end_in(text: str) -> str:
    """Returns the pattern of a text's line ends."""
    return rf"{_DOUBLED_RETURN}|\r\n?|\n" if _doubles_returns(text) else r"\r\n?|\n"


def _doubles_returns(text: str) -> bool:
    return _DOUBLED_RETURN in text[:_SAMPLE_CHARACTERS]


def _is_parquet(path: Path, data: bytes) -> bool:
    is_marked = data.startswith(_PARQUET_MARK) and data.endswith(_PARQUET_MARK)
    return is_marked or path.suffix.lower() == ".parquet"


def _is_json(path: Path, text: str) -> bool:
    return _IS_JSON_BY_SUFFIX.get(path.suffix.lower(), bool(_LOOKS_LIKE_JSON.match(text)))


def _separated_table(origin: Origin, text: str, wanted: Wanted) -> Table:
    text = text.replace("\0", " ").rstrip(" \n") + "\n"  # fixed-width exports pad with nul
    origin.separator = delimiter_of(origin, text[:_SAMPLE_CHARACTERS], wanted)
    return csv_table(origin, csv_records(origin, text), wanted)


def _of_objects(origin: Origin) -> Origin:
    if rows := origin.reading.skip:
        option = origin.reading.spelled("skip", *rows)
        raise DataError(f"{option} is for CSV files and sheets, but {origin.name} is neither")
    return replace(origin, is_json=True)


def _check_options(reading: Reading) -> None:
    try:
        "text".encode(reading.encoding or "utf-8")
    except (LookupError, ValueError):
        option = reading.spelled("encoding", str(reading.encoding))
        raise DataError(f"{option} names no encoding", "some are utf-8, cp1252, cp1251 and cp932") from None
    for written in reading.decimal:
        if written.rpartition("=")[2] not in (POINT, COMMA):
            for_all, for_one = (reading.spelled("decimal", each) for each in (COMMA, "price=,"))
            hint = f"write {for_all}, or for one column {for_one}"
            raise DataError(f"{reading.spelled('decimal', written)} names no decimal mark", hint)


def _bytes_of(path: Path) -> bytes:
    """Reads the whole file at once, since a pipe cannot be read again."""
    try:
        return sys.stdin.buffer.read() if sys.stdin and str(path) == "-" else path.read_bytes()
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {reason(error)}") from None


def _decoded(origin: Origin, data: bytes) -> str:
    """Decodes the bytes, and turns every line end into a line feed."""
    spelled = origin.reading.spelled
    try:
        text = decode_text(data, encoding=origin.reading.encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        encoding = origin.reading.encoding or error.encoding.upper()
        cause = f"the byte 0x{error.object[error.start]:02X} is not {encoding} text"
        example = "utf-16-le" if b"\0" in data[:2] else "cp1252"
        hint = f"name the file's encoding, as in {spelled('encoding', example)}, or save it as UTF-8"
        raise DataError(f"{origin.name}, line {line}: {cause}", hint) from None
    except UnicodeError as error:
        raise DataError(f"cannot read {origin.name}: {reason(error)}") from None
    if "\0" in text[:2]:
        hint = f"if it is UTF-16 with no byte-order mark, add {spelled('encoding', 'utf-16-le')}"
        raise DataError(f"{origin.name} has a zero byte at its start, so it is not UTF-8 text", hint)
    if not text or text.isspace():
        raise DataError(f"{origin.name} is empty")
    if _doubles_returns(text):
        text = text.replace(_DOUBLED_RETURN, "\n")
    text = text.replace("\n\ufeff", "\n")  # files that were joined each keep their mark
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
