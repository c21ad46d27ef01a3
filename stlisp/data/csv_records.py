"""Splits a CSV file's text into records of cells, by RFC 4180.

A line without quotes is split, and the `csv` module reads one whose quotes are regular. The rest is read a
cell at a time, since that module either refuses or rewrites `"Odd" Job`, and limits the length of a cell by a
setting of the whole process.
"""

import csv
import re
from collections.abc import Iterator
from typing import TypeAlias

from stlisp.data.table import DataError, Origin

Cells: TypeAlias = list[str]
Numbered: TypeAlias = tuple[int, Cells]  # with the row's number as a spreadsheet shows it

SPACES = " "  # as a separator, any run of spaces and tabs
NO_SEPARATOR = "\0"  # the text holds none


def csv_records(origin: Origin, text: str) -> Iterator[Numbered]:
    """Gives the records of a text whose lines all end in a line feed. A blank line is one empty cell."""
    separator, quoting = origin.separator, _Quoting(origin, text)
    quote, padded = quoting.quote, separator + " "
    is_padded = padded in text
    start = row = 0
    while (end := text.find("\n", start)) >= 0:
        line, row = text[start:end], row + 1
        if quote and quote in line:
            cells, end = quoting.record(row, line, start)
        elif separator == SPACES:
            cells = line.split() or [""]
        else:
            cells = (line.replace(padded, separator) if is_padded else line).split(separator)
        yield row, cells
        start = end + 1


def record_pattern(origin: Origin, place: int, line_end: str) -> re.Pattern[str]:
    """Matches a record as its file has it, with groups for the `cell` at this place and for its `end`."""
    mark, padding = re.escape(origin.separator), _padding(origin.separator)
    quoted = rf"{_quoted(origin.quote)}(?={padding}(?:[{mark}\r\n]|\Z))|" if origin.quote else ""
    text = rf"(?>{quoted}[^{mark}\r\n]*+)"
    cell = padding + text + padding
    wanted = rf"(?:{cell}{mark}){{{place}}}{padding}(?P<cell>{text}){padding}"
    return re.compile(rf"\ufeff?+(?:{wanted}|{cell})(?:{mark}{cell})*+(?P<end>{line_end}|\Z)")


def _padding(separator: str) -> str:
    return " *+" if separator == "\t" else "[ \t]*+"


def _quoted(mark: str) -> str:
    quote = re.escape(mark)
    return rf"{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"


class _Quoting:
    def __init__(self, origin: Origin, text: str) -> None:
        self._origin, self._text, separator = origin, text, origin.separator
        self.quote = origin.quote
        if len(self.quote) > 1 or self.quote.isspace() or self.quote == separator:
            option = origin.reading.spelled("quote", self.quote)
            raise DataError(f"{option} names no quotation mark", "give one character, or an empty text")
        mark = " \t" if separator == SPACES else re.escape(separator)
        padding, quoted = _padding(separator), _quoted(self.quote or '"')
        ending = rf"(?:{padding}(?=\n)|[{mark}]|{padding}[{mark}])"
        self._cell = re.compile(rf"{padding}(?:({quoted}){ending}|([^{mark}\n]*+){ending})")
        self._is_regular = separator not in (SPACES, NO_SEPARATOR)
        self._pending: list[str] = []  # the one line that the reader may take
        self._reader = csv.reader(
            iter(self._pending.pop, None),
            delimiter=separator if self._is_regular else ",",
            quotechar=self.quote or None,
            skipinitialspace=True,
            strict=True,
        )

    def record(self, row: int, line: str, start: int) -> tuple[Cells, int]:
        """Returns the cells from the line at this offset, and the offset of the line feed after them."""
        if self._is_regular:
            self._pending.append(line)
            try:
                return next(self._reader), start + len(line)
            except (csv.Error, IndexError):  # the second means that a cell goes on in the next line
                pass
        return self._cell_by_cell(row, start)

    def _cell_by_cell(self, row: int, start: int) -> tuple[Cells, int]:
        cells, text, separator = [], self._text, self._origin.separator
        while found := self._cell.match(text, start):
            enclosed, bare = found.groups()
            cells.append(self._bare(row, bare) if enclosed is None else self._enclosed(row, enclosed[1:-1]))
            start = found.end()
            if text[start] == "\n" and (separator == SPACES or not found[0].endswith(separator)):
                break
        return cells, start

    def _bare(self, row: int, cell: str) -> str:
        """Checks an unquoted cell. Quotes that close within it, as in `"Odd" Job`, are part of its text."""
        if cell.startswith(self.quote) and cell.count(self.quote) == 1:
            cause = "a quotation mark opens a cell and is never closed at the end of one"
            raise self._origin.error(row, cause, f"close it, or if it is text, add {self._naming('')}")
        return cell

    def _enclosed(self, row: int, cell: str) -> str:
        """Unescapes a quoted cell. In a file of tabs, it refuses a stray mark that has swallowed rows."""
        if (
            self._origin.separator == "\t"
            and "\t" in cell
            and "\n" in cell
            and self._origin.reading.quote is None
        ):
            quoted, unquoted = self._naming(self.quote), self._naming("")
            hint = f"add {quoted} if that is one cell, or {unquoted} if the marks are text"
            raise self._origin.error(row, "quotation marks enclose what look like several rows", hint)
        return cell.replace(self.quote * 2, self.quote)

    def _naming(self, quote: str) -> str:
        return self._origin.reading.spelled("quote", quote)
