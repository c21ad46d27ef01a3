"""Finds the table among the records of a CSV file or a sheet. The rest is skipped, with a note.

A CSV file's cells are packed into their columns a batch of rows at a time, so that few exist as objects at
once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import countOf

from stlisp.data.csv_records import Cells, Numbered
from stlisp.data.headers import cannot_be_data, extent, find_header, is_comment, is_units
from stlisp.data.names import field_name
from stlisp.data.numerals import is_number
from stlisp.data.reading import Wanted
from stlisp.data.table import SEPARATOR, Column, DataError, Origin, Packed, Table
from stlisp.data.totals import without_totals
from stlisp.data.units import unit_in
from stlisp.types.hints import counted

_BATCH = 200


def csv_table(origin: Origin, records: Iterator[Numbered], wanted: Wanted) -> Table:
    if skipped := set(origin.reading.skip):
        records = (record for record in records if record[0] not in skipped)
    top = _top(origin, records)
    filled = [record for record in top if extent(record[1])]
    if not filled:
        raise DataError(f"{origin.name} is empty")
    header, last = find_header(origin, filled, wanted)
    first = last + 1 if ":header" in origin.found else last
    origin.skip((row for row, _ in filled if row < first), "above the table")
    below = [record for record in filled if record[0] > last]
    units: Cells = []
    if last and below and len(below[0][1]) == len(header) and is_units(below[0][1], below[1:]):
        last, units = below[0]
        origin.skip([last], "the columns' units")
    body = _Body(origin, header, below, wanted)
    rows, columns = _transposed(
        origin, body.rows(chain((each for each in top if each[0] > last), records)), len(header)
    )
    origin.places = [
        at for at, title in enumerate(header) if title.strip() or any(map(str.strip, columns[at]))
    ]
    titled = [(header[place].strip() or str(place + 1), columns[place]) for place in origin.places]
    table = Table.of(Column(origin, "", rows, rows), titled)
    for name, place in zip(table.columns, origin.places if units else (), strict=False):
        unit = units[place].strip()
        if (unit := unit_in(unit) if unit[:1] in "([" else unit).strip("-"):  # or the title's stands
            table.columns[name] = replace(table.columns[name], unit=unit)
    if body.echoes and _is_header_again(header, columns, len(body.echoes)):
        origin.skip(sorted(body.echoes), "the header again")
        table = table.take([index for index, row in enumerate(rows) if row not in body.echoes])
    return without_totals(table)


def _top(origin: Origin, records: Iterator[Numbered]) -> list[Numbered]:
    """Takes the records up to a batch of rows below any comments, and below the header if that is named."""
    top, count = [], 0
    for row, cells in records:
        top.append((row, cells))
        count += row > (origin.reading.header or 0) and extent(cells) > 0 and not is_comment(cells)
        if count == _BATCH:
            break
    return top


class _Body:
    """Picks out the rows from the records below the header, and gives each as many cells as that has."""

    def __init__(self, origin: Origin, header: Cells, sample: Sequence[Numbered], wanted: Wanted) -> None:
        self._origin, self._header, self._sample, self._wanted = origin, header, sample, wanted
        self._width = extent(header)
        self._has_header = 0 not in (origin.reading.header, origin.found.get(":header"))
        self._may_end_early = wanted.is_unfinished and field_name(header[self._width - 1]) in wanted.names
        self.echoes: set[int] = set()  # the rows that equal the header

    def rows(self, records: Iterator[Numbered]) -> Iterator[Numbered]:
        header, width = self._header, len(self._header)
        held: list[Numbered] = []  # a blank record and the prose after it, which are notes if no row follows
        for record in records:
            cells = record[1]
            is_plain = len(cells) == width and cells[0].lstrip()[:1] not in ("", "#") and cells != header
            if is_plain and not held:
                yield record
            elif not extent(cells) or (held and self._is_prose(cells)):
                held.append(record)
            else:
                yield from self._checked([*held, record])
                held = []
        notes = [row for row, cells in held if extent(cells)]
        self._origin.skip(notes, "notes below the table")
        yield from self._checked(() if notes else held)

    def _checked(self, records: Iterable[Numbered]) -> Iterator[Numbered]:
        return ((row, self._fitted(row, cells)) for row, cells in records if self._is_row(row, cells))

    def _is_prose(self, cells: Cells) -> bool:
        """Says whether a record is one text that is too short for a row, or a lone phrase in a wide table."""
        text, *others = [cell.strip() for cell in cells if cell.strip()]
        is_phrase = " " in text and self._width > 2
        return not others and not is_number(text) and (is_phrase or not self._fits(cells))

    def _is_row(self, row: int, cells: Cells) -> bool:
        if cells == self._header and self._has_header:
            self.echoes.add(row)
        elif not extent(cells):
            return self._is_row_of_gaps(row, cells)
        elif cells[0].lstrip().startswith("#") and self._is_comment(cells):
            self._origin.skip([row], "comments")
            return False
        return True

    def _is_row_of_gaps(self, row: int, cells: Cells) -> bool:
        """Says whether a blank record is a row of missing values, as it is in a table of one column."""
        has_every_cell = len(cells) >= self._width
        if self._width == 1 or (has_every_cell and self._wanted.may_be_empty):
            return True
        self._origin.skip([row] * has_every_cell, "every cell is empty")
        return False

    def _is_comment(self, cells: Cells) -> bool:
        if not self._fits(cells):
            return is_comment(cells) or len(cells) == 1 or self._origin.separator == " "
        return is_comment(cells) and cannot_be_data(cells, self._sample)

    def _fits(self, cells: Cells) -> bool:
        """Says whether the cells are as many as the header's, apart from empty ones at the end."""
        return len(cells) >= self._width and extent(cells) <= len(self._header)

    def _fitted(self, row: int, cells: Cells) -> Cells:
        count = len(self._header)
        if not (self._may_end_early and len(cells) == self._width - 1) and not self._fits(cells):
            norm = "the header has" if self._has_header else "most rows have"
            cause = f"it has {counted(len(cells), 'cell')}, but {norm} {self._width}"
            hint = f"if it is not data, add {self._origin.skipping(row)}"
            quoting = "put double quotes around a cell that holds the separator; " * (len(cells) > count)
            raise self._origin.error(row, cause, quoting + hint)
        return (cells + [""] * count)[:count]


def _transposed(
    origin: Origin, records: Iterable[Numbered], width: int
) -> tuple[list[int], Sequence[Sequence[str]]]:
    """Returns the rows' numbers and the columns. A sheet's are not packed, since their cells have types."""
    rows: list[int] = []
    pieces: list[list[str]] = [[] for _ in range(width)]
    while batch := list(islice(records, _BATCH)):
        rows += [row for row, _ in batch]
        for column, cells in zip(pieces, zip(*[cells for _, cells in batch], strict=True), strict=True):
            column += [SEPARATOR.join(cells)] if origin.separator else cells
    return rows, [
        Packed(SEPARATOR.join(column), len(rows)) for column in pieces
    ] if origin.separator else pieces


def _is_header_again(header: Cells, columns: Sequence[Sequence[str]], echoes: int) -> bool:
    """Says whether rows that equal the header repeat it, as in joined files, rather than being data."""
    words = [(title, cells) for title, cells in zip(header, columns, strict=True) if not is_number(title)]
    return len(header) > 1 and any(title and countOf(cells, title) == echoes for title, cells in words)
