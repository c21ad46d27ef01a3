"""Works out what separates the cells of a CSV file.

It is the delimiter that gives the most lines the same number of cells, and of two that do equally well, the
one that leaves fewer cells with the other inside. A file of one column has none, but looks as if it had when
that column holds decimal commas, so there the column that the program wants decides. Spaces separate cells
only where they fit more lines than any mark does, and set numbers apart.
"""

import re
from collections import Counter
from collections.abc import Sequence

from stlisp.data.csv_records import NO_SEPARATOR, SPACES
from stlisp.data.names import field_name
from stlisp.data.numerals import is_number
from stlisp.data.reading import Wanted
from stlisp.data.table import DataError, Origin, quoted

_DELIMITERS = "\t;|,"  # the comma loses a tie, since it also stands unquoted in names and numbers
_BY_NAME = {"tab": "\t", "\\t": "\t", "space": SPACES, "none": NO_SEPARATOR}
_QUOTED = re.compile(r'(?<![^\s,;|])(?:"[^"]*")+(?![^\s,;|])')
_SEPARATES = re.compile(r"[\t;|]|,(?! )")  # a comma before a space may be prose
_ONE_NUMBER_OR_TWO = re.compile(r"([^,\n]+), [^,\n]+(\n-?[0-9]+,[0-9]+)+")
_LINES_TO_SAMPLE = 200


def delimiter_of(origin: Origin, sample: str, wanted: Wanted) -> str:
    """Returns the delimiter that was named, or else the one that suits `sample`, the start of the text."""
    if (named := origin.reading.separator) is not None:
        return _named(origin, named)
    lines = _lines(_QUOTED.sub("text", sample))  # what is quoted separates nothing
    # Most rows of an unfinished table may lack a separator, so there the header has the first word.
    heading = _setting_apart(wanted.names, lines) if wanted.is_unfinished else ""
    alike = {delimiter: _lines_alike(lines, delimiter) for delimiter in heading or _DELIMITERS}
    most = max(alike.values())
    if (
        not heading
        and _lines_of_spaced_numbers(lines) > most
        and field_name(_lines(sample)[0]) not in wanted.names
    ):
        return SPACES
    if not most:
        return ","
    best, *rivals = [delimiter for delimiter, count in alike.items() if count == most]
    if rivals:
        best = min(best, *rivals, key=lambda delimiter: _untidy_cells(lines, delimiter))
    is_sole = wanted.is_all and len(wanted.names) == 1
    return NO_SEPARATOR if is_sole and _is_one_column(origin, _lines(sample), best, *wanted.names) else best


def _named(origin: Origin, name: str) -> str:
    separator = _BY_NAME.get(name, name)
    if len(separator) != 1 or separator in ("\r", "\n", origin.reading.quote or '"'):
        option = origin.reading.spelled("separator", name)
        raise DataError(f"{option} names no separator", "give one character, or tab, space or none")
    return separator


def _lines(sample: str) -> list[str]:
    """Returns the first lines that are not blank, without comments unless there is nothing else."""
    lines = list(filter(str.strip, sample.split("\n")))
    return ([line for line in lines if not line.startswith("# ")] or lines)[:_LINES_TO_SAMPLE]


def _setting_apart(names: frozenset[str], lines: Sequence[str]) -> str:
    """Returns the delimiters that make one of the names a cell of a line."""
    return "".join(
        delimiter
        for delimiter in _DELIMITERS
        if any(
            not names.isdisjoint(map(field_name, line.split(delimiter)))
            for line in lines
            if delimiter in line
        )
    )


def _lines_of_spaced_numbers(lines: Sequence[str]) -> int:
    """Counts the lines with the usual number of words, if that is several and most hold a number."""
    split = [line.split() for line in lines]
    width, count = next(iter(Counter(map(len, split)).most_common(1)), (0, 0))
    with_numbers = sum(len(words) == width and any(map(is_number, words)) for words in split)
    is_padded_csv = any(
        word[0] in _DELIMITERS or word[-1] in _DELIMITERS for words in split[-1:] for word in words
    )
    return count if width > 1 and 2 * with_numbers >= count and not is_padded_csv else 0


def _lines_alike(lines: Sequence[str], delimiter: str) -> int:
    return max(Counter(line.count(delimiter) for line in lines if delimiter in line).values(), default=0)


def _untidy_cells(lines: Sequence[str], delimiter: str) -> int:
    cells = (cell.strip() for line in lines for cell in line.split(delimiter))
    return sum(not is_number(cell) for cell in cells if _SEPARATES.search(cell))


def _is_one_column(origin: Origin, lines: Sequence[str], delimiter: str, wanted: str) -> bool:
    """Says whether the wanted name is the whole of the first line, and no cell of a longer line."""
    if (doubt := _ONE_NUMBER_OR_TWO.fullmatch("\n".join(lines))) and field_name(doubt[1]) == wanted:
        option = origin.reading.spelled("separator", ",")
        raise DataError(
            f"{origin.name} may have one column, {quoted(lines[0])}, with decimal commas, or two",
            f"for one, call the field {field_name(lines[0])}; for two, add {option}",
        )
    cells = (cell for line in lines if delimiter in line for cell in line.split(delimiter))
    return field_name(lines[0]) == wanted and wanted not in map(field_name, cells)
