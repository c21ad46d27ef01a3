"""Reads a file as the rows of an `evolve`, or as records for `read-data`, by matching columns to names."""

import gc
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stlisp.data.convert import (
    is_option,
    named_values,
    record_variant,
    records,
    refuse_shared_columns,
    values,
)
from stlisp.data.files import read_table
from stlisp.data.names import field_name
from stlisp.data.reading import Reading, Wanted
from stlisp.data.table import DataError, Table, listed
from stlisp.diagnostics import Span
from stlisp.machine.values import Data, Value
from stlisp.notices import remark
from stlisp.recursion import deep_recursion
from stlisp.types.show import show_type
from stlisp.types.terms import FLOAT, Applied, Type
from stlisp.types.tree import Local


@contextmanager
def loading() -> Iterator[None]:
    """Rests Python's collector, which would walk millions of cells again and again, and free none."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with deep_recursion():
            yield
    finally:
        if was_collecting:
            gc.enable()


def read_records(path: Path, type_: Type, reading: Reading) -> Sequence[Data]:
    if not isinstance(type_, Applied) or not (variant := record_variant(type_)):
        hint = "say which, as in (the (List Car) (read-data path))"
        raise DataError(f"a file is read as a list of records, but {show_type(type_)} is not a record", hint)
    names = frozenset(map(field_name, _field_names(type_)))
    wanted = Wanted(names, is_all=True, may_be_empty=all(map(is_option, variant.fields_at(type_))))
    with loading():
        return records(_noted(read_table(path, wanted, reading)), type_)


def _noted(table: Table) -> Table:
    """Tells standard error what was skipped, since a program has no report."""
    for note in table.whole.origin.notes:
        remark(f"note: {note}")
    return table


def read_rows(
    path: Path,
    arguments: Sequence[Local],
    result: Type,
    target: str | None,
    weights: str | None,
    reading: Reading,
    span: Span,
) -> tuple[list[tuple[Value, ...]], Sequence[float]]:
    """Returns each row's arguments and then its result, and the column of weights if one is named.

    Raises an `Error` that blames `span`.
    """
    names = [name for each in arguments for name in (each.name, *_field_names(each.type))]
    wanted = Wanted(frozenset(map(field_name, [*names, *filter(None, (target, weights))])))
    try:
        with loading():
            table = _noted(read_table(path, wanted, reading))
            in_column = [] if weights is None else weights_in(table, weights)
            return _rows_of(table, arguments, result, target, weights), in_column
    except DataError as error:
        raise error.blaming(span) from None


def weights_in(table: Table, name: str) -> Sequence[float]:
    """Reads a column of weights, none of which may be missing, negative or infinite."""
    column = table.column(name)
    for index in sorted(set(range(len(table))).difference(column.present()))[:1]:
        raise column.error(index, "the weight is missing", "write 0 to leave the row out")
    weights: Sequence[float] = values(column, FLOAT)
    for index, weight in enumerate(weights):
        if not 0 <= weight < math.inf:
            raise column.unlike(index, "a weight, which is a finite number, zero or more")
    return weights


def _rows_of(
    table: Table, arguments: Sequence[Local], result: Type, target: str | None, weights: str | None
) -> list[tuple[Value, ...]]:
    columns: list[Sequence[Value]]
    if spread := _spread_record(table, arguments):
        names, columns = _field_names(spread), [records(table, spread)]
    else:
        names = tuple(argument.name for argument in arguments)
        refuse_shared_columns(table, names)
        columns = [named_values(table, argument.name, argument.type) for argument in arguments]
    inputs = set(map(table.name_of, [*names, *filter(None, [weights])]))
    columns.append(named_values(table, _target(table, inputs, target), result))
    return list(zip(*columns, strict=True))


def _field_names(type_: Type) -> Sequence[str]:
    variant = record_variant(type_)
    return variant.field_names or () if variant else ()


def _spread_record(table: Table, arguments: Sequence[Local]) -> Applied | None:
    """Returns the type of a sole record argument, unless the file has it in a column of its own."""
    if len(arguments) != 1 or not (variant := record_variant(type_ := arguments[0].type)):
        return None
    assert isinstance(type_, Applied)
    fields = zip(variant.field_names or (), variant.fields, strict=True)
    has_fields = all(table.name_of(name) in table.columns or is_option(part) for name, part in fields)
    return type_ if has_fields or table.name_of(arguments[0].name) not in table.columns else None


def _target(table: Table, inputs: set[str], target: str | None) -> str:
    file, left = table.whole.origin.name, [name for name in table.columns if name not in inputs]
    if target is not None:
        if table.name_of(target) in inputs:
            raise DataError(f"column {table.name_of(target)} of {file} is both an input and the result")
        return target
    if not left:
        raise DataError(f"{file} has no column left for the result: all are inputs")
    if len(left) > 1:
        message = f"{file} has more than one column that could be the result: {listed(left)}"
        raise DataError(message, f"name one, as in {table.whole.origin.reading.spelled('target', left[-1])}")
    return left[0]
