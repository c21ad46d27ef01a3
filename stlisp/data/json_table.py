"""Reads a table from JSON objects: one a line, in one array, or in an array under a key.

A row's number is the line on which its object starts, or under a key its place in the array.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from stlisp.data.names import field_name
from stlisp.data.nesting import first_line_too_deep, lines_of_objects
from stlisp.data.reading import Wanted
from stlisp.data.table import JSON, Cell, Column, DataError, Origin, RepeatedKeyError, Table, listed
from stlisp.limits import NESTING

_BEFORE_OBJECTS = re.compile(r"\s*(\[(?=\s*[{\]])\s*)?")
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_AFTER_ARRAY = re.compile(r"\]\s*\Z")


def json_table(origin: Origin, text: str, wanted: Wanted) -> Table:
    if row := first_line_too_deep(text):
        raise origin.error(row, f"this is nested more than {NESTING} deep")
    values, rows = _in_one_call(text) or _values(origin, text)
    if key := _key_of_rows(origin, values, wanted):
        numbered = zip(rows, values, strict=True)
        values = [item for row, value in numbered for item in _array_under(origin, row, value, key)]
        return Column(origin, "", values, range(1, len(values) + 1)).fields()
    return Column(origin, "", values, rows).fields()


def _arrays_of_objects(value: Cell, prefix: str = "") -> dict[str, list[Cell]]:
    """Finds the arrays of objects at any depth of an object, by paths such as `result.items`."""
    arrays = {}
    for key, part in value.items() if isinstance(value, dict) else ():
        if isinstance(part, list) and all(isinstance(item, dict) for item in part):
            arrays[prefix + key] = part
        arrays |= _arrays_of_objects(part, f"{prefix}{key}.")
    return arrays


def _array_under(origin: Origin, row: int, value: Cell, key: str) -> list[Cell]:
    arrays = _arrays_of_objects(value)
    if key not in arrays:
        hint = f"there is one under {listed(arrays)}" if arrays else ""
        raise origin.error(row, f"there is no array of objects under the key {key}", hint)
    return arrays[key]


def _key_of_rows(origin: Origin, values: Sequence[Cell], wanted: Wanted) -> str:
    """Returns the key of the objects with the most wanted columns, or "" if the values are the rows."""
    if not values or not isinstance(top := values[0], dict):
        return ""
    arrays, own = _arrays_of_objects(top), wanted.names.intersection(map(field_name, top))
    if (named := origin.reading.key) is not None:
        return "" if own and named not in arrays else named
    if len(values) > 1 or any(field_name(path.partition(".")[0]) in own for path in arrays):
        return ""
    counts = {"": len(own)} | {
        path: len(wanted.names.intersection(map(field_name, set().union(*array))))
        for path, array in arrays.items()
    }
    most = max(counts.values())
    best = [path for path, count in counts.items() if count == most and (most or path)] or [""]
    if len(best) > 1:
        options = " or ".join(origin.reading.spelled("key", path) for path in best)
        places = listed(path or "the object itself" for path in best)
        raise DataError(
            f"{origin.name} has more than one place that could hold the rows: {places}", f"add {options}"
        )
    if key := best[0]:
        origin.found[":key"] = key
        origin.remarks.append(f"read the rows of {origin.name} from under its key {key}")
    return key


def _in_one_call(text: str) -> tuple[list[Cell], Sequence[int]] | None:
    """Reads an array of objects, or one a line, unless there is an error for `_values` to place.

    A call of the decoder for each row would cost as much as the row itself.
    """
    is_array = text.lstrip().startswith("[")
    rows = lines_of_objects(text, depth=1 + is_array)
    with suppress(ValueError):
        values = JSON.decode(text if is_array else "[" + text.replace("}\n{", "},\n{") + "]")
        if len(values) == len(rows) and (is_array or text.count("}\n{") < len(rows)):
            return values, rows
    return None


def _values(origin: Origin, text: str) -> tuple[list[Cell], Sequence[int]]:
    """Gives the top-level values, or the items of a sole array, and the lines that they start on."""
    values: list[Cell] = []
    rows: list[int] = []
    start = opening.end() if (opening := _BEFORE_OBJECTS.match(text)) else 0
    counted_to, row = 0, 1
    is_array, decode, between = "[" in text[:start], JSON.raw_decode, _BETWEEN_OBJECTS.match
    try:
        while not (_AFTER_ARRAY.match(text, start) if is_array else start == len(text)):
            row, counted_to = row + text.count("\n", counted_to, start), start
            value, end = decode(text, start)
            values.append(value)
            rows.append(row)
            start = gap.end() if (gap := between(text, end)) else end
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, character {error.colno}"
        raise origin.error(row, f"this is not JSON: {cause}") from None
    except RepeatedKeyError as error:
        raise origin.error(row, str(error)) from None
    return values, rows
