"""Puts texts into the empty cells of a CSV file, and leaves every other byte as it was."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from stlisp.data.csv_records import SPACES, record_pattern
from stlisp.data.files import line_end_in, read_csv
from stlisp.data.names import field_name
from stlisp.data.reading import Reading, Wanted
from stlisp.data.table import DataError
from stlisp.files import encoding_of

_CELLS_TO_SAMPLE = 200


class CsvFile:
    """Holds a file's text, its table, and the one column of it that is to be written."""

    def __init__(self, path: Path, target: str, reading: Reading) -> None:
        wanted = Wanted(frozenset([field_name(target)]), is_unfinished=True)
        self.table, content = read_csv(path, wanted, reading)
        self._origin = origin = self.table.whole.origin
        if origin.separator == SPACES:
            cause = f"{path} seems to have spaces between its cells, and so has no way to leave one empty"
            raise DataError(cause, f"name its separator, as in {reading.spelled('separator', ',')}")
        self.target = self.table.column(target)
        self.encoding = encoding_of(content, reading.encoding or "utf-8")
        self._text = content.decode(self.encoding)  # with any byte-order mark
        if self._text.encode(self.encoding) != content:
            raise DataError(f"{path} would change if it were written as {self.encoding}", "save it as UTF-8")
        place = origin.places[list(self.table.columns).index(self.target.name)]
        self._record = record_pattern(origin, place, line_end_in(self._text))
        self._needs_quotes = re.compile(rf"[\r\n{re.escape(origin.separator + origin.quote)}]|^\s|\s$").search

    def can_hold(self, text: str) -> bool:
        """Says whether the file's encoding and quoting have a way to write a text."""
        try:
            text.encode(self.encoding)
        except UnicodeError:
            return False
        return bool(self._origin.quote) or not self._needs_quotes(text)

    def with_cells(self, cells: Mapping[int, str]) -> bytes:
        """Returns the file with these texts in its empty cells. The keys are the rows' numbers."""
        text, quote, separator = self._text, self._origin.quote, self._origin.separator
        quotes_all, written, done = self._quotes_all(), io.StringIO(newline=""), 0
        for row, record in self._records():
            if cell := cells.get(row):
                old = record["cell"]
                if old and old.strip().strip(quote).strip():
                    raise self._origin.error(row, "the quotation marks leave it unclear where the cell is")
                if quotes_all or self._needs_quotes(cell) or (quote and old and old.strip()):
                    cell = quote + cell.replace(quote, quote * 2) + quote
                start, end = record.span("cell") if old is not None else [record.start("end")] * 2
                written.write(text[done:start] + (separator + cell if old is None else cell))
                done = end
        written.write(text[done:])
        return written.getvalue().encode(self.encoding)

    def _records(self) -> Iterator[tuple[int, re.Match[str]]]:
        return enumerate(self._record.finditer(self._text.replace("\0", " ")), 1)

    def _quotes_all(self) -> bool:
        """Says whether the column's first cells are all quoted, and some of them without need."""
        rows = set(self.target.rows[:_CELLS_TO_SAMPLE])
        records = islice(self._records(), max(rows, default=0))
        cells = [record["cell"] for row, record in records if row in rows and record["cell"]]
        return self._are_quoted(cells) and not all(self._needs_quotes(cell[1:-1]) for cell in cells)

    def _are_quoted(self, cells: Iterable[str]) -> bool:
        return all(cell[0] == self._origin.quote == cell[-1] for cell in cells)
