"""Holds a file's cells by column, each with the row that it came from.

A cell is text, or a `Number` where the format says so; JSON adds booleans, null, arrays and objects. Nested
values are columns too: the fields of a column of objects are a table, and the items of a column of arrays are
a column.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, repeat
from typing import Any, TypeAlias, TypeVar

from stlisp.data.names import exact_field_name, field_name
from stlisp.data.nesting import first_line_too_deep
from stlisp.data.reading import Reading
from stlisp.data.units import unit_in, without_unit
from stlisp.diagnostics import NOWHERE, Error, Span, Stage
from stlisp.syntax.printer import literal_text
from stlisp.types.hints import suggest

Cell: TypeAlias = Any
T = TypeVar("T")


class Number(str):
    """Holds the digits of a cell that its file says is a number. Its point always marks decimals."""

    __slots__ = ()


MISSING = frozenset({"", "?", ".", "..", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL"})
SEPARATOR = "\r"  # no cell of a CSV file holds one, since all line ends are read as \n

_WORDS: dict[Cell, str] = {None: "", True: "true", False: "false"}
_PLAIN_DECIMALS = re.compile(rf"(?:-?+[0-9]++(?:[.,][0-9]++)?+{SEPARATOR})++")
_LONGEST_QUOTE = 40
_MOST_LISTED = 12


class DataError(Exception):
    """Says what is wrong with a file, and where."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message, self.hint = message, hint

    @property
    def with_hint(self) -> str:
        return "; ".join(filter(None, (self.message, self.hint)))

    def blaming(self, span: Span = NOWHERE) -> Error:
        return Error.at(Stage.RUN, self.message, span, self.hint)


class CellError(Exception):
    """Says what is wrong with a cell, in words that follow its text, and a hint."""


class RepeatedKeyError(ValueError):
    """Says which key of a JSON object has two values."""


def _object(pairs: list[tuple[str, Cell]]) -> dict[str, Cell]:
    made = dict(pairs)
    if len(made) < len(pairs):
        for name, value in pairs:
            if made[name] != value:
                raise RepeatedKeyError(f"an object gives the key {quoted(name)} two different values")
    return made


JSON = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=Number,
    parse_float=Number,
    parse_constant=lambda name: None if name == "NaN" else Number(name),
)


def quoted(cell: Cell) -> str:
    if isinstance(cell, list | dict):
        return "an array" if isinstance(cell, list) else "an object"
    if not isinstance(cell, str):
        return json.dumps(cell)
    return literal_text(cell if len(cell) <= _LONGEST_QUOTE else cell[:_LONGEST_QUOTE] + "...")


def listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MOST_LISTED} more" if len(every) > _MOST_LISTED else ""
    return ", ".join(every[:_MOST_LISTED]) + more


class Packed(Sequence[Cell]):
    """Keeps texts as one string, in a tenth of the memory. Only indexing keeps them unpacked."""

    def __init__(self, joined: str, count: int) -> None:
        self.joined, self._count = joined, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self.joined.split(SEPARATOR) if self._count else ())

    def __getitem__(self, index: int | slice) -> Cell:
        return self._unpacked[index]

    @cached_property
    def _unpacked(self) -> list[str]:
        return list(self)


@dataclass
class Origin:
    """Describes a file, and gathers notes on it. A copy for nested values shares the collections."""

    name: str
    reading: Reading
    is_json: bool = False  # whether texts are exact and values nest, as in JSON and Parquet
    separator: str = ""
    places: Sequence[int] = ()  # of the table's columns among the cells of a record
    found: dict[str, Any] = field(default_factory=dict)  # the options that the file itself settled
    decimal_marks: dict[str, str] = field(default_factory=dict)  # by column, once its cells have shown one
    remarks: list[str] = field(default_factory=list)
    _skipped: dict[str, list[int]] = field(default_factory=dict)

    @property
    def quote(self) -> str:
        return '"' if self.reading.quote is None else self.reading.quote

    def error(self, row: int, cause: str, hint: str = "", column: str = "") -> DataError:
        place = f"{self.name}, row {row}" + (f", column {column}" if column else "")
        return DataError(f"{place}: {cause}", hint)

    def skip(self, rows: Iterable[int], reason: str) -> None:
        for row in rows:
            self._skipped.setdefault(reason, []).append(row)

    def skipping(self, row: int) -> str:
        """Spells the option that leaves out this row as well as those that are left out already."""
        return self.reading.spelled("skip", *self.reading.skip, row)

    @property
    def notes(self) -> list[str]:
        return self.remarks + [
            f"skipped row{'s' * (len(rows) > 1)} {listed(map(str, rows))} of {self.name}: {reason}"
            for reason, rows in self._skipped.items()
        ]


@dataclass(frozen=True)
class Column:
    origin: Origin
    name: str
    cells: Sequence[Cell]
    rows: Sequence[int]
    unit: str = ""  # from its title or from a row of units, and perhaps no unit at all

    def error(self, index: int, cause: str, hint: str = "") -> DataError:
        return self.origin.error(self.rows[index], cause, hint, self.name)

    def unlike(self, index: int, wanted: str) -> DataError:
        cell = self.cells[index]
        if cell is None or (isinstance(cell, str) and cell.strip() in self.marks):
            hint = "fill it in, or give it an Option type, which reads a missing value as None"
            return self.error(index, f"the value is missing, but it must be {wanted}", hint)
        return self.error(index, f"{quoted(cell)} is not {wanted}")

    def take(self, indexes: Sequence[int]) -> "Column":
        if len(indexes) == len(self.cells):
            return self
        cells = list(map(list(self.cells).__getitem__, indexes))
        kept = Packed(SEPARATOR.join(cells), len(cells)) if isinstance(self.cells, Packed) else cells
        return replace(self, cells=kept, rows=list(map(self.rows.__getitem__, indexes)))

    @cached_property
    def kinds(self) -> set[type]:
        return {str} if isinstance(self.cells, Packed) else set(map(type, self.cells))

    @property
    def is_flat(self) -> bool:
        """Says whether every cell is a text or a number."""
        return self.kinds <= {str, Number}

    @cached_property
    def named_marks(self) -> frozenset[str]:
        """Returns the texts that `:missing` names. A number among them may be written in any way."""
        named = {text.strip() for text in self.origin.reading.missing} - {""}
        numbers = set(map(_plain_number, named)) - {None}
        texts = {cell for cell in self.cells if isinstance(cell, str)} if numbers else ()
        return frozenset({*named, *(text.strip() for text in texts if _plain_number(text) in numbers)})

    @property
    def marks(self) -> frozenset[str]:
        """Returns the texts that stand for no value among numbers."""
        return MISSING | self.named_marks

    def as_missing(self, text: str) -> str:
        """Spells the option that makes this text stand for no value too."""
        return self.origin.reading.spelled("missing", *self.origin.reading.missing, text.strip())

    @cached_property
    def texts(self) -> Sequence[str]:
        if self.is_flat:
            return self.cells
        for index, cell in enumerate(self.cells):
            if isinstance(cell, list | dict):
                raise self.unlike(index, "a single value")
        return [cell if isinstance(cell, str) else _WORDS[cell] for cell in self.cells]

    @cached_property
    def joined(self) -> str:
        return self.cells.joined if isinstance(self.cells, Packed) else SEPARATOR.join(self.texts)

    @cached_property
    def is_plain(self) -> bool:
        """Says whether every cell is a plain decimal, in one pass that makes no object for each cell."""
        return self.is_flat and bool(_PLAIN_DECIMALS.fullmatch(self.joined + SEPARATOR))

    def first(self, count: int) -> Sequence[str]:
        """Returns the texts at the top, without unpacking the rest."""
        is_packed = isinstance(self.cells, Packed) and self.cells
        return (self.joined.split(SEPARATOR, count) if is_packed else self.texts)[:count]

    @cached_property
    def distinct(self) -> list[str]:
        """Returns the distinct texts, in the order in which they first come."""
        return list(dict.fromkeys(self.texts))

    def each(self, read: Callable[[str], T]) -> list[T]:
        """Reads each distinct text once."""

        @cache
        def value(text: str) -> T:
            try:
                return read(text)
            except CellError as error:
                index, (wanted, *hint) = self.texts.index(text), error.args
                if text.strip() in self.marks:
                    raise self.unlike(index, wanted) from None
                raise self.error(index, f"{quoted(text)} is not {wanted}", *hint) from None

        return list(map(value, self.texts))

    def present(self, missing: frozenset[str] | None = None) -> Sequence[int]:
        """Returns the indexes of the cells that have a value."""
        missing = self.marks if missing is None else missing
        if self.is_plain and missing <= MISSING:
            return range(len(self.cells))
        if self.is_flat and missing.isdisjoint(map(str.strip, self.distinct)):
            return range(len(self.cells))
        return [
            index
            for index, cell in enumerate(self.cells)
            if cell is not None and not (isinstance(cell, str) and cell.strip() in missing)
        ]

    def nested(self, kind: type, wanted: str) -> Sequence[Cell]:
        """Returns the cells, which must be all arrays or all objects. A CSV file writes them as JSON."""
        cells = self.as_json()
        for index, cell in enumerate(cells):
            if not isinstance(cell, kind):
                raise self.unlike(index, wanted)
        return cells

    def as_json(self) -> Sequence[Cell]:
        """Returns the cells, and for a CSV file's cell that is JSON, its value."""
        return self.cells if self.origin.is_json else list(map(self.json_at, range(len(self.cells))))

    def json_at(self, index: int) -> Cell:
        cell = self.cells[index]
        try:
            return cell if self.origin.is_json or first_line_too_deep(cell) else JSON.decode(cell)
        except RepeatedKeyError as error:
            raise self.error(index, str(error)) from None
        except ValueError:
            return cell

    def inner(self, name: str, cells: Sequence[Cell], rows: Sequence[int]) -> "Column":
        return Column(replace(self.origin, is_json=True), self.path_to(name), cells, rows)

    def path_to(self, name: str) -> str:
        return ".".join(filter(None, (self.name, name)))

    def items(self) -> tuple["Column", list[int]]:
        """Returns the items of all the arrays, and how many each has."""
        arrays = self.nested(list, "an array, such as [1, 2]")
        counts = list(map(len, arrays))
        rows = list(chain.from_iterable(map(repeat, self.rows, counts)))
        return self.inner("", list(chain.from_iterable(arrays)), rows), counts

    def fields(self) -> "Table":
        """Makes a table of the objects. Two spellings of a key are one column, unless an object has both."""
        objects = self.nested(dict, 'an object, such as {"x": 1}')
        spellings: dict[str, list[str]] = {}
        for written in dict.fromkeys(chain.from_iterable(objects)):
            spellings.setdefault(field_name(written), []).append(written)
        titled: list[tuple[str, Sequence[Cell]]] = []
        for keys in map(sorted, spellings.values()):
            columns = [list(map(dict.get, objects, repeat(written))) for written in keys]
            titled += zip(
                keys, columns if self.origin.reading.keeps_case else _coalesced(columns), strict=False
            )
        return Table.of(self.inner("", objects, self.rows), titled)


def _plain_number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return None


def _coalesced(columns: list[list[Cell]]) -> list[list[Cell]]:
    if len(columns) == 1:
        return columns
    given = [[cell for cell in cells if cell is not None] for cells in zip(*columns, strict=True)]
    return columns if max(map(len, given)) > 1 else [[cells[0] if cells else None for cells in given]]


def _told_apart(names: Sequence[str]) -> list[str]:
    """Numbers all the names that recur, so that none is taken for another: `a, a` gives `a-1, a-2`."""
    counts = Counter(names)
    numbers: Counter[str] = Counter()

    def numbered(name: str) -> str:
        numbers[name] += 1
        return numbered(name) if f"{name}-{numbers[name]}" in counts else f"{name}-{numbers[name]}"

    return [name if counts[name] == 1 else numbered(name) for name in names]


@dataclass(frozen=True)
class Table:
    whole: Column  # one cell for each record
    columns: dict[str, Column]  # by `field_name`, or by `exact_field_name` if only case tells two apart
    aliases: dict[str, str]  # `m-1` and `m-2` for the columns `M` and `m`, and `arm` for `arm (m)`

    @classmethod
    def of(cls, whole: Column, titled: Sequence[tuple[str, Sequence[Cell]]]) -> "Table":
        """Names the columns after their titles."""
        folded = [field_name(title) for title, _ in titled]
        exact = [exact_field_name(title) for title, _ in titled]
        sharers, spellings = (
            Counter(folded),
            Counter(name for name, _ in set(zip(folded, exact, strict=True))),
        )
        columns, aliases = {}, {}
        for (title, cells), shared, cased, numbered in zip(
            titled, folded, exact, _told_apart(folded), strict=True
        ):
            name = aliases[numbered] = cased if spellings[shared] == sharers[shared] > 1 else numbered
            columns[name] = replace(whole, name=whole.path_to(name), cells=cells, unit=unit_in(title))
        bare = [without_unit(name, column.unit) for name, column in columns.items()]
        claims = Counter(bare)
        short = {each: name for each, name in zip(bare, columns, strict=True) if claims[each] == 1}
        return cls(whole, columns, short | aliases)

    def __len__(self) -> int:
        return len(self.whole.rows)

    def take(self, indexes: Sequence[int]) -> "Table":
        columns = {name: column.take(indexes) for name, column in self.columns.items()}
        return Table(self.whole.take(indexes), columns, self.aliases)

    def units(self, names: Iterable[str]) -> dict[str, str]:
        """Returns the unit of each of these columns that has one."""
        columns = ((name, self.columns.get(self.name_of(name))) for name in names)
        return {name: column.unit for name, column in columns if column and column.unit}

    def name_of(self, written: str) -> str:
        """Returns the name of the column that a field, an argument or an option means, if there is one."""
        exact, folded = exact_field_name(written), field_name(written)
        return exact if exact in self.columns else self.aliases.get(folded, folded)

    def column(self, written: str, optional: bool = False) -> Column:
        """Finds a column by name. JSON may leave out the key of an `optional` one in every object."""
        name, whole = self.name_of(written), self.whole
        if name in self.columns:
            return self.columns[name]
        if whole.origin.is_json and (optional or not len(self)):
            return whole.inner(name, [None] * len(self), whole.rows)
        hint = suggest(name, self.columns) or f"its columns are {listed(self.columns) or 'none'}"
        if not whole.origin.is_json and not suggest(name, self.columns):
            spelled = whole.origin.reading.spelled
            hint += (
                f"; {spelled('header', 2)} takes the names from row 2, and {spelled('header', 0)} from none"
            )
        raise DataError(f"{whole.origin.name} has no column {whole.path_to(name)}", hint)
