"""Types for the columns of a file: numbers, truth values, enumerations, lists and records.

A type must read every file that it will be used on, so a column comes as its parts in all of them. The first
part is the one to learn from, and it alone decides whether the column is left out.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from stlisp.data import numerals
from stlisp.data.names import field_name, key, spelling
from stlisp.data.schema import Enumeration, Generic, Inferred, Record
from stlisp.data.table import Column, Table, listed, quoted

Parts: TypeAlias = Sequence[Column]

MOST_CATEGORIES = 200
UNIQUE_SHARE = 0.9  # a column of text with this share of distinct values names its rows
FEWEST_TO_JUDGE = 5
STRAY_SHARE = 0.05  # up to this share of text among numbers is a mistake, not a category

_IDENTIFIER = re.compile(r"(.*-)?(id|uuid|guid)|index|idx|row|no|nr|column-1|column-#|unnamed:-0")
_CAMEL_ID = re.compile(r"[a-z]{4,}id")
_QUANTITY = re.compile(r"[$€£¥]\s*[-0-9][0-9.,]*|\(?[-0-9][0-9.,]*\s*(%|[$€£¥]|[^\W\d_]{1,4}|\))")
_TRUTHS = ({"true", "false"}, {"yes", "no"})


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
                try:
                    fields[each] = self._field([table.column(each, optional=True) for table in tables])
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
        if isinstance(first.cells[0], dict):
            return self.record(name, [part.fields() for part in parts])
        if isinstance(first.cells[0], list):
            items = self._field([part.items()[0] for part in parts])
            if isinstance(items, Record):
                items.hint = _singular(name)
            return Generic("List", items)
        if field_name(first.name) not in self.kept and self._identifies(first):
            raise LeftOutError(f"it only identifies a row (--keep {first.name} keeps it)")
        if number := _number_type(parts):
            return "Float" if self.all_floats and "." not in first.name else number
        return self._of_text(name, parts)

    def _identifies(self, column: Column) -> bool:
        count = len(column.cells)
        if count < FEWEST_TO_JUDGE or _distinct_share(column) < UNIQUE_SHARE:
            return False
        if _share_of_numbers(column) < 1 - max(STRAY_SHARE, 1 / count):
            return not self.keeps_text and not _are_quantities(column)
        if not all(text.strip().isdecimal() for text in column.texts) or len(column.distinct) < count:
            return False
        name, numbers = column.name.rpartition(".")[2], numerals.floats(column)
        counts_rows = (
            numbers[0] <= 1 and max(numbers) - numbers[0] == count - 1 and numbers == sorted(numbers)
        )
        is_named_so = _IDENTIFIER.fullmatch(name) or (_CAMEL_ID.fullmatch(name) and not self.all_floats)
        return bool(is_named_so) or (counts_rows and not self.all_floats)

    def _of_text(self, name: str, parts: Parts) -> Inferred:
        if _are_quantities(parts[0]):
            hint = f"keep the unit in the column's name and out of its cells, or --ignore {parts[0].name}"
            raise parts[0].error(0, f"{quoted(parts[0].cells[0])} is a number with a unit", hint)
        texts = {text for part in parts for text in part.distinct}
        if len(texts) <= MOST_CATEGORIES and any(set(map(key, texts)) <= words for words in _TRUTHS):
            return "Bool"
        if self.keeps_text and _distinct_share(parts[0]) >= UNIQUE_SHARE:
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
        if isinstance(first.cells[0], list | dict):
            self.keeps_text = True
            return self._field(parts)
        if is_class is False or (_number_type(parts) and not (is_class or _are_few_and_whole(first))):
            self.all_floats = True
            return "Float"
        if all(part.kinds == {bool} or set(map(key, part.distinct)) <= _TRUTHS[0] for part in parts):
            return "Bool"
        if _number_type(parts) and all(map(_are_few_and_whole, parts[:1])):
            return "Int"
        is_free_text = len(first.cells) >= FEWEST_TO_JUDGE and _distinct_share(first) >= UNIQUE_SHARE
        self.keeps_text = is_free_text and not is_class
        return (None if self.keeps_text else self.enumeration(name, parts)) or "String"


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<=..[^su])s$", "", name)


def _distinct_share(column: Column) -> float:
    """Of the first rows only, if those already repeat themselves."""
    head = column.texts[:1000] if len(column.cells) > 1000 else column.texts
    share = len(set(head)) / len(head)
    return share if share < UNIQUE_SHARE else len(set(column.texts)) / len(column.cells)


def _strays(column: Column) -> set[str]:
    """The texts that are not numbers."""
    if numerals.plain_floats(column):
        return set()
    return {text for text in column.distinct if not numerals.marks_that_fit(text)}


def _share_of_numbers(column: Column) -> float:
    strays = _strays(column)
    return 1 - (sum(map(strays.__contains__, column.texts)) / len(column.cells) if strays else 0)


def _number_type(parts: Parts) -> str | None:
    """A few cells that are not numbers are left for the conversion to refuse."""
    count = len(parts[0].cells)
    if _share_of_numbers(parts[0]) < 1 - (max(STRAY_SHARE, 1 / count) if count >= FEWEST_TO_JUDGE else 0):
        return None
    return "Int" if all(map(numerals.are_written_whole, parts)) else "Float"


def _are_quantities(column: Column) -> bool:
    texts = column.distinct
    has_units = all(_QUANTITY.fullmatch(text.strip()) or numerals.marks_that_fit(text) for text in texts)
    return has_units and len(texts) > 20 and len({re.sub(r"[-0-9.,\s]", "", text) for text in texts}) <= 2


def _are_few_and_whole(column: Column) -> bool:
    numbers = set(numerals.floats(column))
    return all(map(float.is_integer, numbers)) and len(numbers) <= min(12, max(2, len(column.cells) // 3))
