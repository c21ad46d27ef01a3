"""The table in a file of JSON objects. A row's number is the line on which its object starts."""

import json
import re
from collections.abc import Iterator

from stlisp.data.nesting import first_line_too_deep
from stlisp.data.table import JSON, Cell, Column, Origin, Table
from stlisp.limits import NESTING

_BEFORE_OBJECTS = re.compile(r"\s*(\[(?=\s*[{\]])\s*)?")
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_AFTER_ARRAY = re.compile(r"\]\s*\Z")


def json_table(origin: Origin, text: str) -> Table:
    if row := first_line_too_deep(text):
        raise origin.error(row, f"this is nested more than {NESTING} deep")
    numbered = list(_values(origin, text))
    return Column(origin, "", [value for _, value in numbered], [row for row, _ in numbered]).fields()


def _values(origin: Origin, text: str) -> Iterator[tuple[int, Cell]]:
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


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
