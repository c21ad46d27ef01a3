"""What separates the cells of a CSV file.

It is the delimiter that gives the most lines the same number of cells, and of two that do equally well, the
one that leaves fewer cells with the other inside. A file of one column has none, but looks as if it had when
that column holds decimal commas, so there the column that the program wants decides.
"""

import re
from collections import Counter
from collections.abc import Sequence

from stlisp.data.names import field_name
from stlisp.data.numerals import is_number
from stlisp.data.table import DataError, quoted

_DELIMITERS = "\t;|,"  # the comma loses a tie, since it also stands unquoted in names and numbers
_NO_DELIMITER = "\0"  # the lines that are read hold none
_QUOTED = re.compile(r'(?:"[^"]*"?)+')
_SEPARATES = re.compile(r"[\t;|]|,(?! )")  # a comma before a space may be prose
_ONE_NUMBER_OR_TWO = re.compile(r"([^,\n]+), [^,\n]+(\n-?[0-9]+,[0-9]+)+")
_LINES_TO_JUDGE = 200


def delimiter_of(name: str, sample: str, sole: str | None) -> str:
    """`sample` is the start of the file of that name, and `sole` the only column that is wanted of it."""
    lines = _lines(_QUOTED.sub("text", sample))  # what is quoted separates nothing
    alike = {delimiter: _lines_alike(lines, delimiter) for delimiter in _DELIMITERS}
    if not (most := max(alike.values())):
        return ","
    best, *rivals = [delimiter for delimiter in _DELIMITERS if alike[delimiter] == most]
    if rivals:
        best = min(best, *rivals, key=lambda delimiter: _untidy_cells(lines, delimiter))
    return _NO_DELIMITER if sole and _is_one_column(name, _lines(sample), best, sole) else best


def _lines(sample: str) -> list[str]:
    return list(filter(str.strip, sample.split("\n")))[:_LINES_TO_JUDGE]


def _lines_alike(lines: Sequence[str], delimiter: str) -> int:
    return max(Counter(line.count(delimiter) for line in lines if delimiter in line).values(), default=0)


def _untidy_cells(lines: Sequence[str], delimiter: str) -> int:
    cells = (cell.strip() for line in lines for cell in line.split(delimiter))
    return sum(not is_number(cell) for cell in cells if _SEPARATES.search(cell))


def _is_one_column(name: str, lines: Sequence[str], delimiter: str, wanted: str) -> bool:
    """Whether the wanted name is the whole of the first line, and no cell of a longer line."""
    if (doubt := _ONE_NUMBER_OR_TWO.fullmatch("\n".join(lines))) and field_name(doubt[1]) == wanted:
        raise DataError(
            f"{name} may have one column, {quoted(lines[0])}, with decimal commas, or two",
            f"for one, call the field {field_name(lines[0])}; for two, take the space out of the header",
        )
    cells = (cell for line in lines if delimiter in line for cell in line.split(delimiter))
    return field_name(lines[0]) == wanted and wanted not in map(field_name, cells)
