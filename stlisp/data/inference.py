"""Infers types for the columns of a file: numbers, truth values, enumerations, lists and records.

A type must read every file that it will be used on, so a column comes as its parts in all of them. The first
part is the one to learn from, and it alone decides whether the column is left out.
"""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from stlisp.data import numerals
from stlisp.data.convert import ISO_DATE
from stlisp.data.names import key, spelling
from stlisp.data.schema import Enumeration, Generic, Inferred, Record
from stlisp.data.table import SEPARATOR, Column, DataError, Number, Table, listed, quoted
from stlisp.limits import FORMULA_RESULTS

Parts: TypeAlias = Sequence[Column]

MOST_CATEGORIES = 200
UNIQUE_SHARE = 0.9  # a column of text with this share of distinct values names its rows
MANY_VALUES = 20
MOST_NUMBERED_CLASSES = 12
FEWEST_CELLS = 5
MOST_MARKERS = 2  # such as `-` or `unknown`, among many numbers
NAME_OR_GAP = "NA"  # North America, Namibia or sodium
STRAY_SHARE = 0.05  # up to this share of text among numbers is a mistake, not a category

_IDENTIFIER = re.compile(r"(.*-)?(id|uuid)|index|idx|row|no|nr|column-[1#]|unnamed:-0|index-level-0")
_QUANTITY = re.compile(r"\s*-?[0-9][0-9.,]*\s*°?[^\W\d_]{0,4}\s*")
ANY_DATE = re.compile(
    r"""\s*( \d{4}[-./]\d\d?[-./]\d\d? | \d\d?/\d\d?/\d\d | \d\d?[-./ ](\d\d?|[^\W\d_]+)[-./ ]\d{4}
           | [^\W\d_]+\.?[ ]\d\d?,[ ]\d{4} )
        ([ T,]+\d\d?:.*)? \s*""",
    re.VERBOSE,
)
_PADDED = re.compile(r"\s*0[0-9]")
_PADDED_CELL = re.compile(rf"{SEPARATOR} *0[0-9]")
_TENTH_VERSION = re.compile(rf"\.[12]0 *(?:{SEPARATOR}|$)")
_VERSIONS = re.compile(rf"(?: *+[0-9]++(?:\.(?:0|[1-9][0-9]?+))?+ *+{SEPARATOR})++")
_BEYOND_A_FLOAT = re.compile(rf"{SEPARATOR} *+[0-9]{{16}}")
_TRUE_AND_FALSE, _YES_AND_NO = {"true", "false"}, {"yes", "no"}


class LeftOutError(Exception):
    """Says why a column is of no use."""


@dataclass
class SchemaInference:
    """Infers the columns' types. `ignored` and `kept` hold paths, such as `cars.roof`, by `path_key`."""

    ignored: Collection[str] = ()
    kept: Collection[str] = ()
    all_floats: bool = False  # whether whole numbers in the rows are `Float`
    keeps_text: bool = False  # whether text that differs in every row is of use
    notes: list[str] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # every path
    _enumerations: list[Enumeration] = field(default_factory=list)

    def record(self, name: str, tables: Sequence[Table], without: str = "") -> Record:
        """Infers a record. Its fields are sorted by name, so the order of the columns changes nothing."""
        fields = {}
        for each, column in sorted(tables[0].columns.items()):
            self.seen.add(path_key(column))
            if each != without and path_key(column) not in self.ignored:
                having = [table for table in tables if table.whole.name or each in table.columns]
                try:
                    fields[each] = self._field([table.column(each, optional=True) for table in having])
                except LeftOutError as reason:
                    self.notes.append(f"left out column {column.name}: {reason}")
        return Record(name, fields)

    def _field(self, parts: Parts) -> Inferred:
        present = [part.take(part.present(gap_marks(part))) for part in parts]
        if not present[0].cells:
            raise LeftOutError("it has no values")
        inferred = self._of_values(present)
        if all(len(some.cells) == len(part.cells) for some, part in zip(present, parts, strict=True)):
            return inferred
        if inferred != "String" and (written := marks_written(parts[0])):
            self.notes.append(f"read {listed(map(quoted, written))} in column {parts[0].name} as no value")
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
        if self.all_floats and all(all(map(ISO_DATE.fullmatch, part.distinct)) for part in parts):
            return "Date"
        is_numeric = _is_numeric(first)
        if path_key(first) not in self.kept and (why := self._why_useless(first, is_numeric)):
            raise LeftOutError(f"{why} (--keep {shlex.quote(first.name)} keeps it)")
        if not is_numeric:
            if _are_versions(first):
                option = first.origin.reading.spelled("decimal", f"{first.name}=.")
                self.notes.append(f"read column {first.name} as versions ({option} reads numbers)")
            return self._of_text(name, parts)
        self._note_merged(first, _numbers_written_twice(first))
        wants_floats = self.all_floats and "." not in first.name
        return "Float" if wants_floats or not all(map(numerals.are_written_whole, parts)) else "Int"

    def _note_merged(self, column: Column, groups: Iterable[Collection[str]]) -> None:
        merged = [" and ".join(map(quoted, sorted(texts))) for texts in groups if len(texts) > 1]
        if merged:
            self.notes.append(f"read as one value in column {column.name}: {listed(merged)}")

    def _why_useless(self, column: Column, is_numeric: bool) -> str:
        if not (is_numeric or self.keeps_text) and _are_dates(column):
            if self.all_floats:
                return "it holds dates, which a formula takes only in the form 2024-01-31"
            return "it holds dates, which a rule can compare only as numbers, such as an age in days"
        identifies = self._numbers_rows if is_numeric else self._names_rows
        if not identifies(column):
            return ""
        if _share_a_unit(column):
            return "its numbers are written with a unit, which belongs in the column's name"
        return "it only identifies a row"

    def _names_rows(self, column: Column) -> bool:
        is_varied = _is_unique(column) or len(column.distinct) > max(MANY_VALUES, len(column.cells) / 2)
        return is_varied and not self.keeps_text and not _are_quantities(column)

    def _numbers_rows(self, column: Column) -> bool:
        """Says whether numbers only identify rows. A formula may be of 1, 2, 3, so there the name decides."""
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
        """Infers an enumeration, or None if there are too many texts or names cannot tell them apart."""
        if len(parts[0].distinct) > 4 * MOST_CATEGORIES:
            return None
        keeps_case = parts[0].origin.reading.keeps_case
        texts: dict[str, str] = {}
        spellings: dict[str, set[str]] = {}
        for part in parts:
            known = len(texts)
            for text, _ in Counter(part.texts).most_common():
                spellings.setdefault(key(text, keeps_case), set()).add(text.strip())
                if spelling(texts.setdefault(key(text, keeps_case), text.strip())) != spelling(text):
                    return None
            if known and len(texts) > known:
                new = listed(map(quoted, list(texts.values())[known:]))
                self.notes.append(
                    f"column {part.name} of {part.origin.name} has what training did not: {new}"
                )
        made = Enumeration([name], texts, keeps_case)
        if len(texts) > MOST_CATEGORIES or not made.can_be_named():
            return None
        self._note_merged(parts[0], spellings.values())
        return made

    def result(self, name: str, parts: Parts, is_class: bool | None) -> Inferred:
        """Infers the target's type. Whole numbers are classes if they are few, unless `is_class` says."""
        first = parts[0]
        if first.kinds & {list, dict}:
            self.keeps_text = True
            try:
                nested = self._field(parts)
            except LeftOutError as reason:
                raise DataError(f"column {name} of {first.origin.name} cannot be learned: {reason}") from None
            is_numbers = nested == Generic("List", "Float") and not is_class
            sizes = {len(cell) for part in parts for cell in part.cells} if is_numbers else set()
            self.all_floats = len(sizes) == 1 and max(sizes) <= FORMULA_RESULTS
            self.keeps_text = not self.all_floats
            return Generic("Vector", *sizes) if self.all_floats else nested
        is_numeric = _is_numeric(first)
        if is_class is False or (is_numeric and not (is_class or _are_classes(first))):
            self.all_floats = True
            return "Float"
        if all(set(map(key, part.distinct)) <= _TRUE_AND_FALSE for part in parts):
            return "Bool"
        if is_numeric and _are_classes(first) and not _are_labels(first):
            self._note_merged(first, _numbers_written_twice(first))
            return "Int"
        self.keeps_text = _is_unique(first) and not is_class
        return (None if self.keeps_text else self.enumeration(name, parts)) or "String"


def path_key(column: Column) -> str:
    """Returns a column's path as `field_name` reads it from an option, in which a dot is a dash."""
    return column.name.replace(".", "-")


def gap_marks(column: Column) -> frozenset[str]:
    """Returns the texts that stand for no value in a column whose type is not known yet.

    Among words, a JSON text is itself, and `NA` is a word if gaps are marked in another way too.
    """
    marks = column.marks
    if column.kinds & {list, dict} or column.is_plain:
        return marks
    used = marks.intersection(map(str.strip, column.distinct))
    may_be_words = used - column.named_marks - {""}
    if not (column.origin.is_json or column.origin.reading.takes_words_as_written):
        may_be_words &= {NAME_OR_GAP} if len(used) > 1 else set()
    return marks - may_be_words if may_be_words and holds_words(column) else marks


def marks_written(column: Column) -> list[str]:
    """Returns the texts of a column, other than the empty one, that are read as no value."""
    texts = {cell.strip() for cell in column.cells if isinstance(cell, str)}
    return sorted((texts & gap_marks(column)) - {""})


def holds_words(column: Column) -> bool:
    """Says whether the cells that surely have a value are neither numbers nor truth values."""
    values = column.take(column.present())
    return not values.cells or not (_is_numeric(values) or _are_truths(set(map(key, values.distinct))))


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<=..[^su])s$", "", name)


def _is_unique(column: Column) -> bool:
    return len(column.cells) >= FEWEST_CELLS and len(column.distinct) >= UNIQUE_SHARE * len(column.cells)


def _strays(column: Column) -> list[str]:
    """Returns the distinct texts that are not numbers."""
    if column.is_plain:
        return []
    return [text for text in column.distinct if not numerals.is_number(text)]


def _is_numeric(column: Column) -> bool:
    """Says whether a column is of numbers. A few other cells are mistakes, which converting points out."""
    strays, count = set(_strays(column)), len(column.cells)
    if (not column.is_plain and _are_named_amounts(column)) or (not strays and _are_codes(column)):
        return False
    if not strays or count < FEWEST_CELLS:
        return not strays
    numbers = [text for text in column.texts if text not in strays]
    are_measurements = len(set(numbers)) > MANY_VALUES and (
        len(strays) <= MOST_MARKERS or any("." in text for text in numbers)
    )
    return count - len(numbers) <= max(1, count * (0.5 if are_measurements else STRAY_SHARE))


def _are_codes(column: Column) -> bool:
    """Says whether texts of digits would become one number: `1` and `01`, or `1.1` and `1.10`."""
    if _are_too_long(column):
        return True
    if str not in column.kinds:
        return False
    if _are_versions(column):
        return True
    if column.origin.is_json and Number not in column.kinds:
        return bool(_PADDED_CELL.search(SEPARATOR + column.joined) or _numbers_written_twice(column))
    if not _PADDED_CELL.search(SEPARATOR + column.joined):
        return False
    wholes = {text.strip() for text in column.distinct if text.strip().isdigit()}
    return len({text.lstrip("0") for text in wholes}) < len(wholes)


def _are_too_long(column: Column) -> bool:
    """Says whether whole numbers differ only in digits that a float has no room for."""
    if "." in column.joined or not _BEYOND_A_FLOAT.search(SEPARATOR + column.joined):
        return False
    wholes = {text.strip().lstrip("0") or "0" for text in column.distinct if text.strip().isdecimal()}
    return len(set(map(float, wholes))) < len(wholes)


def _are_versions(column: Column) -> bool:
    """Says whether what follows each point may count, and `1.10` or `1.20` stands beside `1.1` or `1.2`.

    A column whose decimal mark was named holds numbers.
    """
    joined = column.joined
    if numerals.mark_named(column) or not (
        _TENTH_VERSION.search(joined) and _VERSIONS.fullmatch(joined + SEPARATOR)
    ):
        return False
    texts = set(map(str.strip, column.distinct))
    return any(text[:-1] in texts for text in texts if _TENTH_VERSION.search(text))


def _numbers_written_twice(column: Column) -> list[set[str]]:
    """Groups the texts that are one number, if there are so few that they may be versions or grades."""
    if str not in column.kinds or len(set(column.first(10 * MANY_VALUES))) > MANY_VALUES or _strays(column):
        return []
    texts: dict[float, set[str]] = {}
    for text, number in dict(zip(column.texts, numerals.floats(column), strict=True)).items():
        texts.setdefault(number, set()).add(text.strip())
    return [group for group in texts.values() if len(group) > 1]


def _are_named_amounts(column: Column) -> bool:
    """Says whether a column has a few amounts on no one scale, such as `5%` and `none`, or `$5` and `€5`."""
    if len(column.distinct) > MANY_VALUES or not any(map(numerals.has_unit, column.distinct)):
        return False
    try:
        numerals.floats(column)
    except DataError:
        return True
    return False


def _are_quantities(column: Column) -> bool:
    return len(column.distinct) > MANY_VALUES and _share_a_unit(column)


def _share_a_unit(column: Column) -> bool:
    texts = column.distinct
    if not all(map(_QUANTITY.fullmatch, texts)):
        return False
    return len({re.sub(r"[-0-9.,\s]", "", text) for text in texts} - {""}) == 1


def _are_dates(column: Column) -> bool:
    """Says whether a column holds many dates. A few that recur are categories, like any text."""
    return len(column.distinct) > MANY_VALUES and all(map(ANY_DATE.fullmatch, column.distinct))


def _are_truths(keys: set[str]) -> bool:
    """Says whether texts are truth values. `y` and `n` count only beside a whole word, such as `yes`."""
    return any(
        keys & words and keys <= words | {word[0] for word in words}
        for words in (_TRUE_AND_FALSE, _YES_AND_NO)
    )


def _are_labels(column: Column) -> bool:
    """Says whether numbers would lose something if they were printed as numbers: `007`, `$5` or `10%`."""
    return any(numerals.has_unit(text) or _PADDED.match(text) for text in column.distinct)


def _are_classes(column: Column) -> bool:
    """Says whether a few numbers recur, and are whole or labels."""
    numbers = set(numerals.floats(column))
    most = min(MOST_NUMBERED_CLASSES, max(2, len(column.cells) // 3))
    return len(numbers) <= most and (all(map(float.is_integer, numbers)) or _are_labels(column))
