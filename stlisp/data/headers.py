"""Recognises what stands at the top of a table: a title or comments, a header, and a row of units."""

import re
from collections import Counter
from collections.abc import Sequence

from stlisp.data.csv_records import Cells, Numbered
from stlisp.data.names import field_name
from stlisp.data.numerals import is_number
from stlisp.data.reading import Wanted
from stlisp.data.table import MISSING, DataError, Origin

_YEAR = re.compile(r"\s*(19|20)[0-9][0-9]\s*")
_COMMENT = re.compile(r"\s*#(?:[#\s]|$)")
_UNIT = re.compile(r"(?:1/|[^-+<>~#.0-9]).*")
_BRACKETED = re.compile(r"[(\[].+[)\]]")
_DIGIT = re.compile(r"[0-9]")
_LONGEST_SYMBOL = 3  # a longer word, such as `none`, may stand in a row of data
_BLANKS = MISSING | {"-"}


def extent(cells: Cells) -> int:
    """Counts the cells, without the empty ones at the end."""
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index].strip()), 0)


def names_in(cells: Cells) -> set[str]:
    return {field_name(cell.strip() or str(number)) for number, cell in enumerate(cells, 1)}


def is_comment(cells: Cells) -> bool:
    """Says whether a record starts as a comment does. `#1` and `#N/A` do not."""
    return bool(_COMMENT.match(cells[0]))


def find_header(origin: Origin, top: Sequence[Numbered], wanted: Wanted) -> tuple[Cells, int]:
    """Returns the columns' titles, and the last row that is not data. `top` is the first filled records."""
    named = origin.reading.header
    if named is None:
        return _likely_header(origin, top, wanted)
    if named == 0:
        return _numbered(_without_comments(top)), 0
    for row, cells in top:
        if row == named:
            return _uncommented(origin, cells), row
    option = origin.reading.spelled("header", named)
    raise DataError(f"{origin.name} has nothing in row {named}, which {option} names")


def _without_comments(top: Sequence[Numbered]) -> Sequence[Numbered]:
    return [record for record in top if not is_comment(record[1])] or top


def _numbered(records: Sequence[Numbered]) -> Cells:
    """Makes the titles 1, 2, 3 and so on, for a table that has none."""
    [(width, _)] = Counter(len(cells) for _, cells in records).most_common(1)
    filled = max(extent(cells) for _, cells in records if len(cells) == width)
    return [str(number) if number <= filled else "" for number in range(1, width + 1)]


def _uncommented(origin: Origin, cells: Cells) -> Cells:
    """Strips the `#` from a header, which NumPy and gnuplot write as a comment."""
    if not is_comment(cells):
        return cells
    first = cells[0].lstrip("# \t")
    return [first, *cells[1:]] if first else cells[1:] if origin.separator == " " else cells


def _likely_header(origin: Origin, top: Sequence[Numbered], wanted: Wanted) -> tuple[Cells, int]:
    records = _without_comments(top)
    index = _first_to_span(records, wanted)
    row, cells = records[index]
    has_wanted = not wanted.names.isdisjoint(names_in(cells))
    if not has_wanted and (other := _naming_wanted(origin, top, row, wanted)):
        return other
    if not _is_like_data(cells, records[index + 1 :]):
        return cells, row
    titles = _numbered(records[index:])
    if has_wanted and not wanted.names <= names_in(titles):
        return cells, row
    if has_wanted or _counts(cells):
        spelled = origin.reading.spelled
        hint = (
            f"add {spelled('header', row)} if it names the columns, or {spelled('header', 0)} if it is data"
        )
        raise origin.error(row, "this may be the header or a row of data", hint)
    origin.found[":header"] = 0
    origin.remarks.append(f"{origin.name} has no header, so its columns are column-1, column-2 and so on")
    first = next(row for row, each in records if len(each) == len(cells) and any(map(is_number, each)))
    return titles, min(first, row) - 1


def _first_to_span(records: Sequence[Numbered], wanted: Wanted) -> int:
    """Finds the first record that spans the table, as titles, notes and names of groups do not."""
    extents = Counter(extent(cells) for _, cells in records)
    width = max(extents, key=lambda each: (extents[each], each))
    for index, (_, cells) in enumerate(records):
        filled = sum(bool(cell.strip()) for cell in cells)
        if 2 * filled > width and (extent(cells) >= width or filled == width - 1 > 2):
            names_none = wanted.names.isdisjoint(map(field_name, cells))
            is_data = index and names_none and _is_data_under(records[index - 1], records[index])
            return index - 1 if is_data else index
    return 0


def _is_data_under(above: Numbered, below: Numbered) -> bool:
    """Says whether `below` has numbers straight under a row of names, which is then a header with gaps."""
    (row, names), (next_row, cells) = above, below
    numbers = sum(is_number(cell) and not _YEAR.fullmatch(cell) for cell in cells)
    return numbers > 0 and extent(names) > 1 and next_row == row + 1 and not any(map(is_number, names))


def _naming_wanted(
    origin: Origin, top: Sequence[Numbered], likely: int, wanted: Wanted
) -> tuple[Cells, int] | None:
    """Finds a row of wanted names that is above the likely header, or is set off by a blank row."""
    filled = {row for row, _ in top}
    names = wanted.names - names_in([""] * max(len(cells) for _, cells in top))  # `column-1` is only a place
    for row, cells in reversed(top):
        is_set_off = row - 1 not in filled and not any(map(is_number, cells))
        if row < likely or is_set_off or wanted.is_unfinished:
            for titles in (_uncommented(origin, cells), cells):
                below = next((each for later, each in top if later > row and not is_comment(each)), titles)
                if extent(below) <= len(titles) and not names.isdisjoint(map(field_name, titles)):
                    return titles, row
    return None


def _columns_of_numbers(records: Sequence[Numbered], width: int) -> list[int]:
    """Returns the places at which nearly all the records that have a value have a number."""
    columns = zip(*(cells for _, cells in records if len(cells) == width), strict=True)
    filled = ([cell for cell in column if cell.strip() not in _BLANKS] for column in columns)
    return [
        place for place, cells in enumerate(filled) if cells and sum(map(is_number, cells)) > 0.8 * len(cells)
    ]


def _is_like_data(cells: Cells, below: Sequence[Numbered]) -> bool:
    """Says whether a record has numbers wherever the rows below it do."""
    if not any(map(is_number, cells)):
        return False
    places = _columns_of_numbers(below, len(cells)) if below else range(len(cells))
    values = [cells[place] for place in places if cells[place].strip() not in MISSING]
    return bool(values) and all(map(is_number, values))


def _counts(cells: Cells) -> bool:
    """Says whether the cells are 0, 1, 2 and so on, as pandas names columns that have no names."""
    return len(cells) > 1 and [cell.strip() for cell in cells] == list(map(str, range(len(cells))))


def cannot_be_data(cells: Cells, records: Sequence[Numbered]) -> bool:
    """Says whether a record has text where the others have numbers."""
    places = _columns_of_numbers(_without_comments(records), len(cells))
    return any(cells[place].strip() not in MISSING and not is_number(cells[place]) for place in places)


def is_units(cells: Cells, below: Sequence[Numbered]) -> bool:
    """Says whether the row under the header has words over the numbers, and no value in any other column."""
    words = {place: cell.strip() for place, cell in enumerate(cells) if cell.strip() not in _BLANKS}
    if not words or any(is_number(word) or not _UNIT.fullmatch(word) for word in words.values()):
        return False
    rows = [each for _, each in below if len(each) == len(cells)]
    over_numbers = words.keys() & _columns_of_numbers(below, len(cells))
    over_dates = {
        place
        for place, word in words.items()
        if not _DIGIT.search(word) and all(_DIGIT.match(row[place]) for row in rows)
    }
    recurs = any(row[place].strip() == word for row in rows for place, word in words.items())
    units = {words[place] for place in over_numbers}
    are_symbols = all(len(unit) <= _LONGEST_SYMBOL for unit in units) and (len(words) > 1 or "" in cells)
    is_plainly_so = len(units) > 1 or are_symbols or all(map(_BRACKETED.fullmatch, units))
    return bool(units) and is_plainly_so and not recurs and words.keys() <= over_numbers | over_dates
