"""The table in a CSV file as a spreadsheet saves it: under any title, and above any totals.

A row's number is the one that a spreadsheet shows. The cells are packed into their columns a batch of rows at
a time, so that few exist as objects at once.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice
from operator import countOf
from typing import TypeAlias

from stlisp.data.names import field_name
from stlisp.data.numerals import decimal_mark_of, floats, is_number
from stlisp.data.table import SEPARATOR, Column, DataError, Origin, Packed, Table, told_apart
from stlisp.limits import LONGEST_LIST
from stlisp.types.hints import counted

Cells: TypeAlias = list[str]
Numbered: TypeAlias = tuple[int, Cells]

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_YEAR = re.compile(r"\s*(19|20)[0-9][0-9]\s*")
_BATCH = 200
_AFTER_THE_END = "\r"  # a blank line, unless an open quote takes it in; the text's own line ends are all \n


def csv_table(origin: Origin, lines: Iterable[str], wanted: Sequence[str]) -> Table:
    """The names of `wanted` columns settle which row is the header, if that is in doubt."""
    records = _records(origin, lines)
    top = list(islice(records, _BATCH))
    if not top:
        raise DataError(f"{origin.name} is empty")
    (_, header), *below = top[_header_index(top, wanted) :]
    rows, columns = _transposed(origin, header, chain(below, records))
    named = [
        (field_name(title.strip() or str(number)), cells)
        for number, (title, cells) in enumerate(zip(header, columns, strict=True), 1)
        if title.strip() or cells.joined.strip()
    ]
    by_name = {name: Column(origin, name, cells, rows) for name, cells in told_apart(named)}
    origin.decimal_mark = decimal_mark_of(by_name.values())
    table = Table(Column(origin, "", rows, rows), by_name)
    return table.take(range(len(rows) - 1)) if _ends_in_totals(table) else table


def _records(origin: Origin, lines: Iterable[str]) -> Iterator[Numbered]:
    """Those that are not blank."""
    csv.field_size_limit(LONGEST_LIST)
    # Fixed-width exports pad with nul, and files that were joined each keep their byte-order mark.
    tidied = (line.replace("\0", " ").removeprefix("\ufeff") for line in lines)
    reader = csv.reader(chain(tidied, [_AFTER_THE_END]), delimiter=origin.delimiter, skipinitialspace=True)
    row = 0
    try:
        for row, cells in enumerate(reader, 1):
            if cells and cells[-1].endswith(_AFTER_THE_END):
                raise origin.error(row, "a quotation mark opens a cell and is never closed")
            if any(map(str.strip, cells)):
                yield row, cells
    except csv.Error as error:
        raise origin.error(row + 1, str(error)) from None


def _extent(cells: Cells) -> int:
    """How many there are, without the empty ones at the end."""
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index].strip()), 0)


def _header_index(records: Sequence[Numbered], wanted: Sequence[str]) -> int:
    """A title, notes or names of groups above the header do not span the table, or leave most of it blank."""
    extents = Counter(_extent(cells) for _, cells in records)
    width = max(extents, key=lambda extent: (extents[extent], extent))
    for index, (_, cells) in enumerate(records):
        filled = sum(bool(cell.strip()) for cell in cells)
        if 2 * filled > width and (_extent(cells) >= width or filled == width - 1 > 2):
            names_none = set(map(field_name, cells)).isdisjoint(wanted)
            is_data = index and names_none and _is_data_under(records[index - 1], records[index])
            return index - 1 if is_data else index
    return 0


def _is_data_under(above: Numbered, below: Numbered) -> bool:
    """A header may have gaps too, but then it is the row of names that comes straight before the numbers."""
    (row, names), (next_row, cells) = above, below
    numbers = sum(is_number(cell) and not _YEAR.fullmatch(cell) for cell in cells)
    has_numbers = numbers > 0 if _extent(names) > 1 else numbers == _extent(cells)
    return has_numbers and next_row == row + 1 and not any(map(is_number, names))


def _transposed(origin: Origin, header: Cells, records: Iterator[Numbered]) -> tuple[list[int], list[Packed]]:
    """The rows' numbers, and the columns."""
    rows: list[int] = []
    echoes: set[int] = set()  # the rows that equal the header
    pieces: list[list[str]] = [[] for _ in header]
    while batch := list(islice(records, _BATCH)):
        rows += [row for row, _ in batch]
        echoes.update([row for row, cells in batch if cells == header])
        whole = [
            cells if len(cells) == len(header) else _fitted(origin, header, row, cells)
            for row, cells in batch
        ]
        for column, cells in zip(pieces, zip(*whole, strict=True), strict=True):
            column.append(SEPARATOR.join(cells))
    columns = [Packed(SEPARATOR.join(column), len(rows)) for column in pieces]
    if not echoes or not _is_header_again(header, columns, len(echoes)):
        return rows, columns
    is_data = [row not in echoes for row in rows]
    rows = list(compress(rows, is_data))
    return rows, [Packed(SEPARATOR.join(compress(column, is_data)), len(rows)) for column in columns]


def _is_header_again(header: Cells, columns: Sequence[Packed], echoes: int) -> bool:
    """Files that were joined repeat it. But a row of data may equal it too, if its names are also values."""
    words = [(title, cells) for title, cells in zip(header, columns, strict=True) if not is_number(title)]
    return len(header) > 1 and any(title and countOf(cells, title) == echoes for title, cells in words)


def _fitted(origin: Origin, header: Cells, row: int, cells: Cells) -> Cells:
    """As many as the header has, if they differ only in empty cells at the end that no column needs."""
    if len(cells) < _extent(header) or _extent(cells) > len(header):
        cause = f"it has {counted(len(cells), 'cell')}, but the header has {_extent(header)}"
        hint = "put double quotes around a cell that holds the separator" if len(cells) > len(header) else ""
        raise origin.error(row, cause, hint)
    return (cells + [""] * len(header))[: len(header)]


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row says that it is a total, and holds the sum of a column."""
    columns = table.columns.values()
    last_cells = (column.joined.rpartition(SEPARATOR)[2] for column in columns)
    return len(table) > 2 and any(map(_TOTAL.fullmatch, last_cells)) and any(map(_ends_in_its_sum, columns))


def _ends_in_its_sum(column: Column) -> bool:
    with suppress(DataError):
        *numbers, last = floats(column)
        return bool(last) and math.isclose(sum(numbers), last, rel_tol=1e-3)
    return False
