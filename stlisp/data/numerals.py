"""Reads numbers as spreadsheets write them: with a decimal point or comma, groups, a currency or `%`.

`1,234` and `1.234` each have two readings. The `:decimal` option decides between them, or else the other
numbers of the same column. If none does, a comma is an error. So is a point where spreadsheets with a
decimal comma would write one; elsewhere it is a decimal point. A `Number` has one reading.

A column of numbers as Python writes them is read by NumPy in one pass, and any other a text at a time.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from stlisp.data.names import field_name
from stlisp.data.table import SEPARATOR, CellError, Column, Number
from stlisp.limits import LARGEST_INT, SMALLEST_INT

T = TypeVar("T")

POINT, COMMA, PERCENT = ".", ",", "%"

_NAMES = {POINT: "point", COMMA: "comma"}
_GROUP_MARKS = {POINT: ", '\u2019", COMMA: ". '\u2019"}
_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?[0-9])([1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+|[0-9]*)([{mark}][0-9]*)?"
        r"([eE][-+]?[0-9]{1,4})?"
    )
    for mark, groups in _GROUP_MARKS.items()
}
_TO_PLAIN = {
    mark: str.maketrans({mark: POINT} | dict.fromkeys(groups)) for mark, groups in _GROUP_MARKS.items()
}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_LOOKALIKES = _FULL_WIDTH | str.maketrans("\u2212\u00a0\u2007\u2009\u202f", "-    ")
_UNIT = re.compile(r"[$€£¥₹₩₽] *(?=[-(.,0-9]|$)|%(?=\)?$)")
_THOUSANDS_OF_MONEY = re.compile(r"[$£¥₹₩] *[0-9]+,")  # not euros, in which fuel may cost 1,599
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)
_WHOLE_CHARACTERS = f"0123456789+- {SEPARATOR}".encode()  # NumPy before 2.3 would read 1.5 as the integer 1
_PLAIN_CHARACTERS: dict[type, bytes] = {np.int64: _WHOLE_CHARACTERS, np.float64: _WHOLE_CHARACTERS + b".eE"}
_ROUND_THOUSANDS = re.compile(rf"\.[0-9][0-9]0 *(?:{SEPARATOR}|$)")
_BELOW_A_THOUSAND = re.compile(rf"{SEPARATOR} *-?[1-9][0-9]{{0,2}} *{SEPARATOR}")


def _parts(text: str) -> tuple[str, str]:
    """Splits a text into its numeral and its unit: `($5)` gives `-5` and `$`."""
    numeral, unit = (text if text.isascii() else text.translate(_LOOKALIKES)).strip(), ""
    if found := _UNIT.search(numeral):
        before, after = numeral[: found.start()], numeral[found.end() :]
        if found[0] == PERCENT or not (after and any(map(str.isdigit, before))):
            numeral, unit = before.rstrip() + after, found[0].rstrip()
    negative = _ACCOUNTANTS_NEGATIVE.fullmatch(numeral)
    return f"-{negative[1] or negative[2]}" if negative else numeral, unit


def _marks_that_fit(numeral: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(numeral)]


def is_number(text: str) -> bool:
    return bool(_marks_that_fit(_parts(text)[0]))


def has_unit(text: str) -> bool:
    return bool(_parts(text)[1])


def _mark_shown(column: Column) -> str:
    """Returns the decimal mark of the first number that has only one reading."""
    if POINT not in column.joined and COMMA not in column.joined:
        return ""
    fitting = (_marks_that_fit(_parts(text)[0]) for text in column.texts if not text.isdigit())
    return next((marks[0] for marks in fitting if len(marks) == 1), "")


def _doubts_points(column: Column) -> bool:
    """Says whether `1.250` may have thousands: between semicolons, as a sheet's text, or beside `750`.

    A writer of decimals that left that bare would have cut this to `1.25`.
    """
    origin, joined = column.origin, column.joined
    if origin.separator == "," or POINT not in joined:
        return False
    if origin.separator in (";", "") and not origin.is_json:
        return True
    return bool(_ROUND_THOUSANDS.search(joined) and _BELOW_A_THOUSAND.search(SEPARATOR + joined + SEPARATOR))


def mark_named(column: Column) -> str:
    marks = column.origin.reading.decimal_marks
    folded = {field_name(name): mark for name, mark in marks.items() if name}
    return marks.get(column.name) or folded.get(field_name(column.name)) or marks.get("", "")


def _mark_of(column: Column) -> str:
    """Returns the column's decimal mark, or "" if that is in doubt. Once shown, it holds for all its rows."""
    if str not in column.kinds:
        return POINT
    shown = column.origin.decimal_marks
    if mark := mark_named(column) or shown.get(column.name):
        return mark
    if COMMA in column.joined or _doubts_points(column):
        mark = _mark_shown(column) or (POINT if _THOUSANDS_OF_MONEY.search(column.joined) else "")
    elif POINT in column.joined:
        mark = POINT
    else:
        return POINT
    if mark:
        shown[column.name] = mark
    return mark


class _NumeralReader:
    """Reads one column's texts, which must agree in their decimal mark and their unit."""

    def __init__(self, column: Column) -> None:
        self._column, self._mark = column, _mark_of(column)
        self._units: set[str] = set()

    def as_float(self, text: str) -> float:
        number = float(self._exact(text, "a number"))
        if not math.isfinite(number):
            raise CellError("within the range of a Float")
        return number

    def as_int(self, text: str) -> int:
        number = self._exact(text, "a whole number")
        if not SMALLEST_INT <= number <= LARGEST_INT:
            raise CellError("within the range of an Int")
        if number != int(number):
            raise CellError("a whole number", "give it the type Float")
        return int(number)

    def _exact(self, text: str, wanted: str) -> Decimal:
        numeral, unit = _parts(text)
        if numeral in ("-", "\u2013", "\u2014"):
            hint = f"a dash may mean zero or no value: write 0, or add {self._column.as_missing(text)}"
            raise CellError(wanted, hint)
        if not _marks_that_fit(numeral):
            raise CellError(wanted, self._advice(text))
        number = Decimal(numeral.translate(_TO_PLAIN[self._mark_in(numeral)]))
        if number:
            self._check_unit(unit)
        return number.scaleb(-2, Context(MAX_PREC)) if unit == PERCENT else number

    def _advice(self, text: str) -> str:
        column = self._column
        advice = f"if it means no value, add {column.as_missing(text)}"
        if column.origin.is_json:
            return advice
        row = column.rows[column.texts.index(text)]
        return f"{advice}; if the row is not data, add {column.origin.skipping(row)}"

    def _mark_in(self, numeral: str) -> str:
        marks, mark = _marks_that_fit(numeral), self._mark or POINT
        if mark not in marks and mark_named(self._column):
            hint = f"if this file has the other mark, use {self._naming(marks[0])}"
            raise CellError(f"a number with a decimal {_NAMES[mark]}", hint)
        if mark not in marks and self._mark:
            raise CellError(f"written like the other numbers, which have a decimal {_NAMES[mark]}")
        if not self._mark and (POINT in numeral or COMMA in numeral):
            used, other = (COMMA, POINT) if COMMA in numeral else (POINT, COMMA)
            hint = f"add {self._naming(used)} for decimals, or {self._naming(other)} for thousands"
            raise CellError(f"clear: its {_NAMES[used]} may mark decimals or thousands", hint)
        return mark

    def _naming(self, mark: str) -> str:
        """Spells the option that gives this mark, for this column alone if another has shown otherwise."""
        origin = self._column.origin
        is_for_all = set(origin.decimal_marks.values()) <= {mark} and len(origin.reading.decimal) <= 1
        own = [*origin.reading.decimal, f"{self._column.name}={mark}"]
        return origin.reading.spelled("decimal", *([mark] if is_for_all else own))

    def _check_unit(self, unit: str) -> None:
        """Refuses mixed units. A currency may be left off, but 5 among percentages could be 5% or 500%."""
        self._units.add(unit)
        if len(self._units if PERCENT in self._units else self._units - {""}) > 1:
            raise CellError("in the same unit as the numbers above it")


def _read_at_once(column: Column, kind: type) -> NDArray[Any] | None:
    joined, mark = column.joined, _mark_of(column)
    if mark == COMMA and POINT not in joined:
        joined = joined.replace(COMMA, POINT)
    elif mark != POINT and POINT in joined:
        return None
    if joined and not joined.encode(errors="replace").translate(None, _PLAIN_CHARACTERS[kind]):
        with suppress(ValueError):
            numbers: NDArray[Any] = np.loadtxt([joined.replace(SEPARATOR, ",")], kind, delimiter=",", ndmin=1)
            return numbers if len(numbers) == len(column.cells) else None
    return None


def _by_kind(column: Column) -> list[tuple[Sequence[int], Column]]:
    """Returns the indexes and the cells of the column's typed numbers, and then those of its other cells."""
    typed = [index for index, cell in enumerate(column.cells) if isinstance(cell, Number)]
    others = [index for index, cell in enumerate(column.cells) if not isinstance(cell, Number)]
    return [(indexes, column.take(indexes)) for indexes in (typed, others)]


def _is_mixed(column: Column) -> bool:
    return {str, Number} <= column.kinds


def _read_apart(column: Column, read: Callable[[Column], Sequence[T]]) -> list[T]:
    """Reads a column's typed numbers apart from its texts, so that those have no say in them."""
    numbers: dict[int, T] = {}
    for indexes, part in _by_kind(column):
        numbers.update(zip(indexes, read(part), strict=True))
    return [numbers[index] for index in range(len(numbers))]


def floats(column: Column) -> Sequence[float]:
    """Reads a column's numbers, which must all be finite."""
    if _is_mixed(column):
        return _read_apart(column, floats)
    numbers = _read_at_once(column, np.float64)
    if numbers is not None and np.isfinite(numbers).all():
        return numbers.data  # a memoryview, whose items are Python's own numbers
    return column.each(_NumeralReader(column).as_float)


def ints(column: Column) -> Sequence[int]:
    if _is_mixed(column):
        return _read_apart(column, ints)
    numbers = _read_at_once(column, np.int64)
    if numbers is not None and numbers.min() >= SMALLEST_INT and numbers.max() <= LARGEST_INT:
        return numbers.data
    return column.each(_NumeralReader(column).as_int)


def are_written_whole(column: Column) -> bool:
    """Says whether no number has a decimal mark, an exponent or `%`, or too many digits for an `Int`."""
    if _is_mixed(column):
        return all(are_written_whole(part) for _, part in _by_kind(column))
    shape, mark = column.joined.translate(_DIGITS_ALIKE), _mark_of(column) or POINT
    return not any(sign in shape for sign in (f"{mark}0", "0e", "0E", PERCENT, "0" * len(str(LARGEST_INT))))
