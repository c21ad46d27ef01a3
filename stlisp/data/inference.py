"""Types for the columns of a file: numbers, truth values, enumerations, lists and records.

A type must read every file that it will be used on, so a column comes as its parts in all of them. The first
part is the one to learn from, and it alone decides whether the column is left out.
"""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from stlisp.data import numerals
from stlisp.data.names import field_name, key, spelling
from stlisp.data.schema import Enumeration, Generic, Inferred, Record
from stlisp.data.table import SEPARATOR, Column, DataError, Table, listed, quoted

Parts: TypeAlias = Sequence[Column]

MOST_CATEGORIES = 200
UNIQUE_SHARE = 0.9  # a column of text with this share of distinct values names its rows
MANY_VALUES = 20
MOST_NUMBERED_CLASSES = 12
FEWEST_TO_JUDGE = 5
MOST_MARKERS = 2  # such as `-` or `unknown`, among many numbers
STRAY_SHARE = 0.05  # up to this share of text among numbers is a mistake, not a category

_IDENTIFIER = re.compile(r"(.*-)?(id|uuid)|index|idx|row|no|nr|column-[1#]|unnamed:-0")
_QUANTITY = re.compile(r"\s*-?[0-9][0-9.,]*\s*°?[^\W\d_]{0,4}\s*")
_DATE = re.compile(
    r"""\s*( \d{4}[-./]\d\d?[-./]\d\d? | \d\d?/\d\d?/\d\d | \d\d?[-./ ](\d\d?|[^\W\d_]+)[-./ ]\d{4}
           | [^\W\d_]+\.?[ ]\d\d?,[ ]\d{4} )
        ([ T,]+\d\d?:.*)? \s*""",
    re.VERBOSE,
)
_PADDED = re.compile(r"\s*0[0-9]")
_TRUE_AND_FALSE, _YES_AND_NO = {"true", "false"}, {"yes", "no"}


class LeftOutError(Exception):
    """Why a column is of no use."""


@dataclass
class Inference:
    """`ignored` and `kept` hold paths, such as `cars.roof`, as `field_name` gives them."""

    ignored: Collection[str] = ()
    kept: Collection[str] = ()
    all_floats: bool = False  # whether whole numbers in the rows are `Float`
    keeps_text: bool = False  # whether text that differs in every row is of use
    notes: list[str] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # every path
    _enumerations: list[Enumeration] = field(default_factory=list)

    def record(self, name: str, tables: Sequence[Table], without: str = "") -> Record:
        """Its fields are in the order of their names, so the order of the columns changes nothing."""
        fields = {}
        for each, column in sorted(tables[0].columns.items()):
            self.seen.add(field_name(column.name))
            if each != without and field_name(column.name) not in self.ignored:
                having = [table for table in tables if table.whole.name or each in table.columns]
                try:
                    fields[each] = self._field([table.column(each, optional=True) for table in having])
                except LeftOutError as reason:
                    self.notes.append(f"left out column {column.name}: {reason}")
        return Record(name, fields)

    def _field(self, parts: Parts) -> Inferred:
        present = [part.take(part.present()) for part in parts]
        if not present[0].cells:
            raise LeftOutError("it has no values")
        inferred = self._of_values(present)
        if all(len(some.cells) == len(part.cells) for some, part in zip(present, parts, strict=True)):
            return inferred
        return Generic("Option", inferred)

    def _of_values(self, parts: Parts) -> Inferred:
        first = parts[0]
        name = first.name.rpartition(".")[2]
        if dict in first.kinds:
            return self.record(name, [part.fields() for part in parts])
        if list in first.kinds:
            items = self._field([part.items()[0] for part in parts])
            if isinstance(items, Record):
                items.hint = _singular(name)
            return Generic("List", items)
        is_numeric = _is_numeric(first)
        if field_name(first.name) not in self.kept and (why := self._why_useless(first, is_numeric)):
            raise LeftOutError(f"{why} (--keep {shlex.quote(first.name)} keeps it)")
        if not is_numeric:
            return self._of_text(name, parts)
        wants_floats = self.all_floats and "." not in first.name
        return "Float" if wants_floats or not all(map(numerals.are_written_whole, parts)) else "Int"

    def _why_useless(self, column: Column, is_numeric: bool) -> str:
        if not (is_numeric or self.keeps_text) and _are_dates(column):
            return "it holds dates, which a rule can compare only as numbers, such as an age in days"
        identifies = self._numbers_rows if is_numeric else self._names_rows
        return "it only identifies a row" if identifies(column) else ""

    def _names_rows(self, column: Column) -> bool:
        is_varied = _is_unique(column) or len(column.distinct) > max(MANY_VALUES, len(column.cells) / 2)
        return is_varied and not self.keeps_text and not _are_quantities(column)

    def _numbers_rows(self, column: Column) -> bool:
        """A formula may well be of 1, 2, 3 and so on, so for one only the column's name can tell."""
        name, first = column.name.rpartition(".")[2], column.joined.partition(SEPARATOR)[0].strip()
        is_named_so = _IDENTIFIER.fullmatch(name)
        may_count = name.endswith("id") or (first.removesuffix(".0") in ("0", "1") and not self.all_floats)
        if not (is_named_so or may_count) or not _is_unique(column) or _strays(column):
            return False
        numbers = numerals.floats(column)
        counts_rows = all(number == numbers[0] + index for index, number in enumerate(numbers))
        return all(map(float.is_integer, numbers)) if is_named_so else counts_rows

    def _of_text(self, name: str, parts: Parts) -> Inferred:
        first = parts[0]
        if _are_quantities(first):
            index = first.texts.index(_strays(first)[0])
            hint = f"move the unit from the cells to the column's name, or --ignore {shlex.quote(first.name)}"
            raise first.error(index, f"{quoted(first.cells[index])} is a number with a unit", hint)
        texts = {text for part in parts for text in part.distinct}
        if len(texts) <= MOST_CATEGORIES and _are_truths(set(map(key, texts))):
            return "Bool"
        if self.keeps_text and _is_unique(first):
            return "String"
        made = self.enumeration(name, parts)
        if made is None:
            return "String"
        alike = next((other for other in self._enumerations if other.absorbs(made)), None)
        self._enumerations += [] if alike else [made]
        return alike or made

    def enumeration(self, name: str, parts: Parts) -> Enumeration | None:
        """None if there are too many texts, or if names cannot tell them apart."""
        if len(parts[0].distinct) > 4 * MOST_CATEGORIES:
            return None
        texts: dict[str, str] = {}
        for part in parts:
            known = len(texts)
            for text, _ in Counter(part.texts).most_common():
                if spelling(texts.setdefault(key(text), text.strip())) != spelling(text):
                    return None
            if known and len(texts) > known:
                new = listed(map(quoted, list(texts.values())[known:]))
                self.notes.append(
                    f"column {part.name} of {part.origin.name} has what training did not: {new}"
                )
        made = Enumeration([name], texts)
        return made if len(texts) <= MOST_CATEGORIES and made.can_be_named() else None

    def result(self, name: str, parts: Parts, is_class: bool | None) -> Inferred:
        """A whole number is a class if it has few values, unless `is_class` says."""
        first = parts[0]
        if first.kinds & {list, dict}:
            self.keeps_text = True
            try:
                return self._field(parts)
            except LeftOutError as reason:
                raise DataError(f"column {name} of {first.origin.name} cannot be learned: {reason}") from None
        is_numeric = _is_numeric(first)
        if is_class is False or (is_numeric and not (is_class or _are_classes(first))):
            self.all_floats = True
            return "Float"
        if all(set(map(key, part.distinct)) <= _TRUE_AND_FALSE for part in parts):
            return "Bool"
        if is_numeric and _are_classes(first) and not _are_labels(first):
            return "Int"
        self.keeps_text = _is_unique(first) and not is_class
        return (None if self.keeps_text else self.enumeration(name, parts)) or "String"


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<=..[^su])s$", "", name)


def _is_unique(column: Column) -> bool:
    return len(column.cells) >= FEWEST_TO_JUDGE and len(column.distinct) >= UNIQUE_SHARE * len(column.cells)


def _strays(column: Column) -> list[str]:
    """The distinct texts that are not numbers."""
    if column.is_plain:
        return []
    return [text for text in column.distinct if not numerals.is_number(text)]


def _is_numeric(column: Column) -> bool:
    """A few cells that are not numbers are mistakes, which the conversion will point out."""
    strays, count = set(_strays(column)), len(column.cells)
    if not column.is_plain and _are_named_amounts(column):
        return False
    if not strays or count < FEWEST_TO_JUDGE:
        return not strays
    numbers = [text for text in column.texts if text not in strays]
    are_measurements = len(set(numbers)) > MANY_VALUES and (
        len(strays) <= MOST_MARKERS or any("." in text for text in numbers)
    )
    return count - len(numbers) <= max(1, count * (0.5 if are_measurements else STRAY_SHARE))


def _are_named_amounts(column: Column) -> bool:
    """A few amounts on no one scale, such as `5%` and `none`, or `$5` and `€5`, are categories."""
    if len(column.distinct) > MANY_VALUES or not any(map(numerals.has_unit, column.distinct)):
        return False
    try:
        numerals.floats(column)
    except DataError:
        return True
    return False


def _are_quantities(column: Column) -> bool:
    texts = column.distinct
    if len(texts) <= MANY_VALUES or not all(map(_QUANTITY.fullmatch, texts)):
        return False
    return len({re.sub(r"[-0-9.,\s]", "", text) for text in texts} - {""}) == 1


def _are_dates(column: Column) -> bool:
    """A few that recur are categories, like any text."""
    return len(column.distinct) > MANY_VALUES and all(map(_DATE.fullmatch, column.distinct))


def _are_truths(keys: set[str]) -> bool:
    """Initials count only beside a whole word: `y` and `n` alone may stand for anything."""
    return any(
        keys & words and keys <= words | {word[0] for word in words}
        for words in (_TRUE_AND_FALSE, _YES_AND_NO)
    )


def _are_labels(column: Column) -> bool:
    """Whether numbers would lose something if they were printed as numbers: `007`, `$5` or `10%`."""
    return any(numerals.has_unit(text) or _PADDED.match(text) for text in column.distinct)


def _are_classes(column: Column) -> bool:
    """Whether a few numbers recur, and are whole or labels."""
    numbers = set(numerals.floats(column))
    most = min(MOST_NUMBERED_CLASSES, max(2, len(column.cells) // 3))
    return len(numbers) <= most and (all(map(float.is_integer, numbers)) or _are_labels(column))
