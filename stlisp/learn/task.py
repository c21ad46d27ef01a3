"""Prepares what there is to learn from files: the labelled rows, their types, and the program's frame.

Programs are built as data and then printed, so no text from a file is ever pasted into source.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import eq
from typing import Any

import numpy as np

from stlisp.data.convert import named_values, records
from stlisp.data.files import read_table
from stlisp.data.inference import NAME_OR_GAP, SchemaInference, gap_marks, holds_words, marks_written
from stlisp.data.names import field_name
from stlisp.data.reading import Interface, Reading, Wanted
from stlisp.data.rows import weights_in
from stlisp.data.schema import Enumeration, Generic, Schema
from stlisp.data.table import Column, DataError, Table, listed, quoted
from stlisp.diagnostics import Error, Stage
from stlisp.learn.options import Options
from stlisp.machine.values import Data, Value
from stlisp.search.grammar.expressions import head, items
from stlisp.syntax.datum import Brackets, Datum, Literal, Symbol, form
from stlisp.syntax.macros import symbols, within
from stlisp.syntax.printer import flat, literal_text
from stlisp.types.hints import counted, suggest
from stlisp.types.options import READING_OPTIONS
from stlisp.types.rows import weights_for
from stlisp.types.terms import Applied, Type

ARGUMENT = "row"
COMPLETE_SHARE = 0.9  # with more gaps than this leaves, a formula must say what a gap means


class Task:
    """Holds a table to learn from, perhaps a second to test on, and the types inferred for them."""

    def __init__(self, options: Options, type_names: Collection[str]) -> None:
        self._given, self._has_errors = options.reading, options.sigma is not None
        weights = options.sigma if self._has_errors else options.weights
        wanted = Wanted(frozenset(map(field_name, filter(None, (options.target, weights)))))
        reading = Reading.of(Interface.COMMAND, self._given)
        tables = [read_table(options.data, wanted, reading)]
        self._origin = tables[0].whole.origin
        if options.test:
            tables.append(read_table(options.test, wanted, replace(reading, skip=())))
            tables[1].whole.origin.decimal_marks = self._origin.decimal_marks
        self.target = tables[0].name_of(options.target)
        self.name = f"predict-{self.target}"
        ignored, kept = ({*map(tables[0].name_of, names)} for names in (options.ignore, options.keep))
        self._weights = None if weights is None else tables[0].column(weights).name
        if self._weights == self.target:
            raise Error.at(Stage.USAGE, f"column {self.target} is both the target and the weights")
        inference = SchemaInference(ignored | {*filter(None, [self._weights])}, kept)
        self.notes = inference.notes
        self.notes += [note for table in tables for note in table.whole.origin.notes]
        self.tables = list(map(self._labelled, tables))
        labels = [table.column(self.target) for table in self.tables]
        is_class = None if options.kind is None else options.kind == "class"
        self.result = inference.result(self.target, labels, is_class)
        self.is_formula = inference.all_floats
        self.row = inference.record("row", self.tables, without=self.target)
        _refuse_unknown(ignored | kept, inference.seen)
        if not self.row.fields:
            message = f"{options.data} has no column to learn {self.target} from"
            raise DataError(message, "\n".join(self.notes))
        if self.is_formula:
            self._leave_out_gaps()
        self._schema = Schema([self.row, self.result], type_names)

    def _labelled(self, table: Table) -> Table:
        column = table.column(self.target)
        _refuse_doubtful_gap(column)
        labelled = column.present(gap_marks(column))
        if not labelled:
            which = f" with a value for {self.target}" if len(table) else ""
            raise DataError(f"{table.whole.origin.name} has no rows{which}")
        table = self._only(table, labelled, [self.target])
        counting = [row for row, weight in enumerate(self.weights(table)) if weight]
        if not counting:
            raise DataError(f"every weight in {table.whole.origin.name} is zero")
        if count := len(table) - len(counting):
            self.notes.append(
                f"left out {counted(count, 'row')} of {table.whole.origin.name} with a weight of 0"
            )
        return table.take(counting) if count else table

    def weights(self, table: Table) -> Sequence[float]:
        """Returns the weight of each row. A file to test on need not have the column."""
        if self._weights not in table.columns:
            return [1.0] * len(table)
        numbers = weights_in(table, self._weights, self._has_errors)
        return weights_for(numbers) if self._has_errors else numbers

    def _leave_out_gaps(self) -> None:
        """Drops the rows that lack a number, if they are few, since a formula bends badly to explain them."""
        names = [name for name, each in self.row.fields.items() if each == Generic("Option", "Float")]
        complete = [_complete_rows(table, names) for table in self.tables]
        if all(complete) and len(complete[0]) >= COMPLETE_SHARE * len(self.tables[0]):
            self.tables = [self._only(*each, names) for each in zip(self.tables, complete, strict=True)]
            self.row.fields |= dict.fromkeys(names, "Float")

    def _only(self, table: Table, rows: Sequence[int], lacking: Sequence[str]) -> Table:
        """Keeps these rows, with a note of the others and of any text that was taken for no value."""
        if count := len(table) - len(rows):
            marks = sorted({mark for name in lacking for mark in marks_written(table.column(name))})
            written = f", written {listed(map(quoted, marks))}" if marks else ""
            which = f"{counted(count, 'row')} of {table.whole.origin.name}"
            self.notes.append(f"left out {which} with no {' or no '.join(lacking)}{written}")
        return table.take(rows)

    def typed(self, table: Table, row: Type, result: Type) -> tuple[Sequence[Value], Sequence[Value]]:
        """Returns a table's records, and their results."""
        assert isinstance(row, Applied)
        return records(table, row), named_values(table, self.target, result)

    def refuse_one_result(self, results: Collection[Value]) -> None:
        first = next(iter(results))
        is_same = np.array_equal if isinstance(first, np.ndarray) else eq
        if all(is_same(each, first) for each in results):
            column = self.tables[0].column(self.target)
            cause = f"{self.target} is {quoted(column.cells[0])} in every row of {column.origin.name}"
            raise DataError(f"{cause}, so there is nothing to learn")

    @cached_property
    def labels(self) -> dict[str, str]:
        """Returns the file's own spelling of each constructor of the result."""
        return self._schema.constructors(self.result) if isinstance(self.result, Enumeration) else {}

    def spelled(self, result: Value | Datum) -> str | None:
        """Returns a class as the file spells it, given its value or its constant. Other results give None."""
        if isinstance(result, Literal):
            result = result.value
        if isinstance(result, Data | Symbol):
            name = result.variant.name if isinstance(result, Data) else result.name.rpartition(".")[2]
            return self.labels.get(name)
        return (
            literal_text(result) if isinstance(result, int) else result if isinstance(result, str) else None
        )

    def types(self) -> Iterator[Datum]:
        return self._schema.definitions([self.result, self.row])

    def header(self) -> list[Datum | str]:
        written = self._schema.written
        return [form(self.name, form(ARGUMENT, written(self.row))), "->", written(self.result)]

    def definition(self, name: str, result: Datum | str, body: Datum) -> Datum:
        """Defines another function of a row."""
        return form("define", form(name, form(ARGUMENT, self._schema.written(self.row))), "->", result, body)

    def narrow_to(self, body: Datum) -> None:
        """Keeps only the fields that the body names, so a new file needs only those columns.

        `m` stays beside `M`, so that a file with only the one is never taken for a file with the other.
        """
        names = [symbol.name for symbol in symbols(body)]
        fields = {field_name(name.rpartition(".")[2]) for name in names if "." in name}
        if names.count(ARGUMENT) == sum(map(_takes_a_field, within(body))):
            self.row.fields = {
                name: each for name, each in self.row.fields.items() if field_name(name) in fields
            }

    def application(self, name: str) -> Iterator[Datum]:
        """Writes the loop that prints a function's result for each row of each file on the command line."""
        prediction: Datum = form(name, ARGUMENT)
        if self.labels and name == self.name:
            arms = (form(name, Literal(text)) for name, text in self.labels.items())
            prediction = form("match", prediction, *arms)
        each_row = form("for", form(ARGUMENT, self.reading()), form("print", prediction))
        yield form("for", form("path", form("args")), each_row)

    def reading(self) -> Datum:
        """Writes the rows of the file that is named `path`."""
        options = (item for name, value in self._carried().items() for item in (name, _written(name, value)))
        return form("the", form("List", self._schema.written(self.row)), form("read-data", "path", *options))

    def _carried(self) -> dict[str, Any]:
        """Returns the options that make the program read a later file as this one was read.

        Rows that are skipped by number belong to one file, and would be data in the next.
        """
        options = self._origin.found | self._given | {":decimal": self._decimal_marks(), ":skip": []}
        return {name: options[name] for name in READING_OPTIONS if options.get(name, []) != []}

    def _decimal_marks(self) -> list[str]:
        """Lists the marks that were given, and those that the used columns showed: one, if all agree."""
        given = self._origin.reading.decimal
        shown = self._origin.decimal_marks
        used = {path: shown[path] for path in sorted(shown) if path.partition(".")[0] in self.row.fields}
        marks = set(used.values())
        return [*given, *(marks if len(marks) == 1 else map("=".join, used.items()))]


def _written(option: str, value: Any) -> Datum:
    if isinstance(value, list):
        return Literal(value[0]) if len(value) == 1 else Brackets(tuple(map(Literal, value)))
    return Symbol(value) if READING_OPTIONS[option].choices else Literal(value)


def _refuse_doubtful_gap(target: Column) -> None:
    """Refuses a target in which `NA` may be a class, since a row with no result is left out."""
    reading = target.origin.reading
    if reading.takes_words_as_written or target.origin.is_json or NAME_OR_GAP in target.named_marks:
        return
    if (
        NAME_OR_GAP in target.joined
        and NAME_OR_GAP in map(str.strip, target.distinct)
        and holds_words(target)
    ):
        index = [text.strip() for text in target.texts].index(NAME_OR_GAP)
        as_gap, as_class = (reading.spelled("missing", *reading.missing, mark) for mark in (NAME_OR_GAP, ""))
        hint = f"add {as_gap} to leave such rows out, or {as_class} if it is a class"
        raise target.error(index, f"{quoted(NAME_OR_GAP)} may be a class or stand for no value", hint)


def _complete_rows(table: Table, names: Sequence[str]) -> list[int]:
    return sorted(set(range(len(table))).intersection(*(table.column(name).present() for name in names)))


def _takes_a_field(datum: Datum) -> bool:
    return "." in (head(datum) or "") and flat(items(datum)[-1]) == ARGUMENT


def _refuse_unknown(named: set[str], known: set[str]) -> None:
    for name in sorted(named - known):
        raise Error.at(Stage.USAGE, f"there is no column {name}", hint=suggest(name, known))
