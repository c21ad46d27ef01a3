"""Numbers as spreadsheets write them: with a decimal point or comma, groups of digits, a currency or `%`.

`1,234` and `1.234` each have two readings. The other numbers of the column decide between them, or else
those of the file. If none does, a comma is an error. So is a point between semicolons, which is how
spreadsheets with a decimal comma save; elsewhere it is a decimal point.

A column of numbers as Python writes them is read by NumPy in one pass, and any other a text at a time.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stlisp.data.table import MISSING, SEPARATOR, CellError, Column
from stlisp.limits import LARGEST_INT, SMALLEST_INT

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
_CELLS_TO_JUDGE = 100


def _parts(text: str) -> tuple[str, str]:
    """The numeral, with any sign first, and its currency or `%`."""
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
    """By the first number that has only one reading."""
    if POINT not in column.joined and COMMA not in column.joined:
        return ""
    fitting = (_marks_that_fit(_parts(text)[0]) for text in column.texts if not text.isdigit())
    return next((marks[0] for marks in fitting if len(marks) == 1), "")


def decimal_mark_of(columns: Iterable[Column]) -> str:
    """The mark that the columns of numbers show, if they agree.

    Only columns with commas can speak for a comma: `12.03` elsewhere may be a date or a version.
    """
    numeric = list(filter(_starts_with_numbers, columns))
    with_commas = [column for column in numeric if COMMA in column.joined]
    shown = set(map(_mark_shown, with_commas or filter(_doubts_points, numeric))) - {""}
    return shown.pop() if len(shown) == 1 else ""


def _starts_with_numbers(column: Column) -> bool:
    first = islice(column.joined.split(SEPARATOR, _CELLS_TO_JUDGE), _CELLS_TO_JUDGE)
    return all(text.strip() in MISSING or is_number(text) for text in first)


def _doubts_points(column: Column) -> bool:
    return column.origin.delimiter == ";" and POINT in column.joined


def _mark_of(column: Column) -> str:
    """The column's decimal mark, or nothing if that is in doubt."""
    is_in_doubt = COMMA in column.joined or _doubts_points(column)
    if not is_in_doubt and column.origin.decimal_mark != COMMA:
        return POINT
    mark = _mark_shown(column) or column.origin.decimal_mark
    return POINT if not mark and _THOUSANDS_OF_MONEY.search(column.joined) else mark


class _Reader:
    """Of one column's texts, which must agree in their decimal mark and their unit."""

    def __init__(self, column: Column) -> None:
        self._mark = _mark_of(column)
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
            raise CellError(wanted, "a dash may mean zero or no value: write 0, or leave the cell empty")
        number = Decimal(numeral.translate(_TO_PLAIN[self._mark_in(numeral, wanted)]))
        if number:
            self._check_unit(unit)
        return number.scaleb(-2, Context(MAX_PREC)) if unit == PERCENT else number

    def _mark_in(self, numeral: str, wanted: str) -> str:
        marks, mark = _marks_that_fit(numeral), self._mark or POINT
        if not marks:
            raise CellError(wanted)
        if mark not in marks:
            raise CellError(f"written like the other numbers, which have a decimal {_NAMES[mark]}")
        if not self._mark and (POINT in numeral or COMMA in numeral):
            name = _NAMES[COMMA if COMMA in numeral else POINT]
            hint = "save the file without marks between thousands, or write one number with a fourth decimal"
            raise CellError(f"clear: its {name} may mark decimals or thousands", hint)
        return mark

    def _check_unit(self, unit: str) -> None:
        """An amount may go without its currency, but 5 among percentages could be 5% or 500%."""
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


def floats(column: Column) -> Sequence[float]:
    """All are finite."""
    numbers = _read_at_once(column, np.float64)
    if numbers is not None and np.isfinite(numbers).all():
        return numbers.data  # a memoryview, whose items are Python's own numbers
    return column.each(_Reader(column).as_float)


def ints(column: Column) -> Sequence[int]:
    numbers = _read_at_once(column, np.int64)
    if numbers is not None and numbers.min() >= SMALLEST_INT and numbers.max() <= LARGEST_INT:
        return numbers.data
    return column.each(_Reader(column).as_int)


def are_written_whole(column: Column) -> bool:
    """Whether no number has a decimal mark, an exponent or `%`, or too many digits for an `Int`."""
    shape, mark = column.joined.translate(_DIGITS_ALIKE), _mark_of(column) or POINT
    return not any(sign in shape for sign in (f"{mark}0", "0e", "0E", PERCENT, "0" * len(str(LARGEST_INT))))
