"""Numbers as spreadsheets write them, with a decimal point or a decimal comma, and groups of digits.

`1,234` and `1.234` each have two readings. The other numbers of the column decide between them, or else
those of the file. If none does, a point is a decimal point, and a comma is an error.
"""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

from stlisp.data.table import MISSING, SEPARATOR, CellError, Column
from stlisp.limits import LARGEST_INT, SMALLEST_INT

POINT, COMMA = ".", ","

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
_CELLS_TO_JUDGE = 100
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_PLAIN_DECIMALS = re.compile(rf"(?:-?+[0-9]++(?:[.,][0-9]++)?+{SEPARATOR})++")
_PLAIN_CHARACTERS = f"0123456789.+-eE {SEPARATOR}".encode()


def _tidied(text: str) -> str:
    tidy = (text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")).strip()
    negative = _ACCOUNTANTS_NEGATIVE.fullmatch(tidy)
    return f"-{negative[1] or negative[2]}" if negative else tidy


def marks_that_fit(text: str) -> list[str]:
    """None does unless the text is a number."""
    tidy = _tidied(text)
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(tidy)]


def _first_mark_shown(texts: Iterable[str]) -> str:
    return next((marks[0] for marks in map(marks_that_fit, texts) if len(marks) == 1), "")


def decimal_mark_of(columns: Iterable[Column]) -> str:
    """The mark that the columns of numbers with commas in them show, if they agree."""
    with_commas = [column for column in columns if COMMA in column.joined and _starts_with_numbers(column)]
    shown = {_first_mark_shown(column.texts) for column in with_commas} - {""}
    return shown.pop() if len(shown) == 1 else ""


def _starts_with_numbers(column: Column) -> bool:
    first = [text for text in islice(column.texts, _CELLS_TO_JUDGE) if text.strip() not in MISSING]
    return all(map(marks_that_fit, first))


def _odd_characters(text: str) -> set[int]:
    return set(text.encode(errors="replace").translate(None, _PLAIN_CHARACTERS))


def _plain_texts(column: Column) -> list[str]:
    """The cells as Python writes numbers, where that needs only a look at them all together; or none."""
    joined = column.joined
    odd = _odd_characters(joined)
    if odd == {ord(COMMA)} and POINT not in joined and _first_mark_shown(column.texts) == COMMA:
        joined = joined.replace(COMMA, POINT)
    elif odd or (POINT in joined and column.origin.decimal_mark == COMMA):
        return []
    texts = joined.split(SEPARATOR)
    return texts if len(texts) == len(column.cells) else []


def _mark_of(column: Column) -> str:
    return _first_mark_shown(column.texts) or column.origin.decimal_mark


class _Reader:
    def __init__(self, column: Column) -> None:
        self._mark = _mark_of(column)

    def _plain(self, text: str, wanted: str) -> str:
        marks, mark = marks_that_fit(text), self._mark or POINT
        if not marks:
            raise CellError(wanted)
        if mark not in marks:
            name = "point" if mark == POINT else "comma"
            raise CellError(f"written like the other numbers, which have a decimal {name}")
        if COMMA in text and not self._mark:
            hint = "save the file without separators between thousands, or with decimal points"
            raise CellError("clear: its comma may mark decimals or thousands", hint)
        return _tidied(text).translate(_TO_PLAIN[mark])

    def as_float(self, text: str) -> float:
        number = float(self._plain(text, "a number"))
        if math.isinf(number):
            raise CellError("within the range of a Float")
        return number

    def as_int(self, text: str) -> int:
        number = Decimal(self._plain(text, "a whole number"))
        if not SMALLEST_INT <= number <= LARGEST_INT:
            raise CellError("within the range of an Int")
        if number != int(number):
            raise CellError("a whole number", "give it the type Float")
        return int(number)


def are_plain(column: Column) -> bool:
    """Whether every cell is a plain decimal. It takes one pass, and makes no object for each cell."""
    return column.kinds == {str} and bool(_PLAIN_DECIMALS.fullmatch(column.joined + SEPARATOR))


def _plain_floats(column: Column) -> list[float]:
    """The numbers, if they can all be read the quick way; or none."""
    with contextlib.suppress(ValueError):
        numbers = list(map(float, _plain_texts(column)))
        if math.isfinite(sum(numbers)):
            return numbers
    return []


def floats(column: Column) -> list[float]:
    """All are finite."""
    return _plain_floats(column) or column.each(_Reader(column).as_float)


def are_written_whole(column: Column) -> bool:
    """Whether no number has a decimal mark or an exponent, or too many digits for an `Int`."""
    mark = _mark_of(column) or POINT if COMMA in column.joined or column.origin.decimal_mark else POINT
    shape = column.joined.translate(_DIGITS_ALIKE)
    return not any(sign in shape for sign in (f"{mark}0", "0e", "0E", "0" * len(str(LARGEST_INT))))


def ints(column: Column) -> list[int]:
    with contextlib.suppress(ValueError):
        numbers = list(map(int, _plain_texts(column)))
        if numbers and min(numbers) >= SMALLEST_INT and max(numbers) <= LARGEST_INT:
            return numbers
    return column.each(_Reader(column).as_int)
