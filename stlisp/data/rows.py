"""Reads a file as the rows of an `evolve`, or as records for `read-data`, by matching columns to names."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stlisp.data.convert import (
    is_option,
    missing_marks,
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
from stlisp.types.rows import allowed_weights, is_weight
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


class File(NamedTuple):
    path: Path
    reading: Reading
    span: Span  # which its errors blame


class FileRows(NamedTuple):
    rows: list[tuple[Value, ...]]  # each has the arguments and then the result
    numbers: Sequence[int]  # of those rows in the file
    weights: Sequence[float] | None  # if a column of them is named
    inputs: list[tuple[Value, ...]]  # the arguments of the rows that have no result
    units: dict[str, str]  # by the names that columns are read under
    target: str


@contextmanager
def _opened(file: File, arguments: Sequence[Local], *others: str | None) -> Iterator[Table]:
    names = [name for each in arguments for name in (each.name, *_field_names(each.type))]
    wanted = Wanted(frozenset(map(field_name, [*names, *filter(None, others)])))
    try:
        with loading():
            table = read_table(file.path, wanted, file.reading)
            try:
                yield table
            finally:
                _noted(table)
    except DataError as error:
        raise error.blaming(file.span) from None


def weights_in(table: Table, name: str, are_errors: bool = False) -> Sequence[float]:
    """Reads a column of weights, or of known errors, none of which may be missing, negative or infinite."""
    column, noun = table.column(name), "known error" if are_errors else "weight"
    for index in sorted(set(range(len(table))).difference(column.present()))[:1]:
        raise column.error(
            index, f"the {noun} is missing", "" if are_errors else "write 0 to leave the row out"
        )
    numbers: Sequence[float] = values(column, FLOAT)
    for index, number in enumerate(numbers):
        if not is_weight(number, are_errors):
            raise column.unlike(index, f"a {noun}, which is {allowed_weights(are_errors)}")
    return numbers


def read_rows(
    file: File,
    arguments: Sequence[Local],
    result: Type,
    target: str | None,
    weights: str | None,
    has_inputs: bool,
    are_errors: bool = False,
) -> FileRows:
    """With `has_inputs`, a row may lack its result. An `Option` never does, since it reads a gap as None."""
    with _opened(file, arguments, target, weights) as table:
        in_column = None if weights is None else weights_in(table, weights, are_errors)
        taken = [*(name for name, _ in _wanted(table, arguments)), *filter(None, [weights])]
        target = _target(table, set(map(table.name_of, taken)), target)
        gaps, inputs = _gaps(table, target, result) if has_inputs else set(), []
        if gaps:
            inputs, table = _inputs(table.take(sorted(gaps)), arguments), _without(table, gaps)
        rows = zip(*_columns(table, arguments), named_values(table, target, result), strict=True)
        return FileRows(
            list(rows), table.whole.rows, in_column, inputs, table.units([*taken, target]), target
        )


def read_inputs(file: File, arguments: Sequence[Local]) -> list[tuple[Value, ...]]:
    with _opened(file, arguments) as table:
        return _inputs(table, arguments)


def _inputs(table: Table, arguments: Sequence[Local]) -> list[tuple[Value, ...]]:
    """Skips the rows that lack an argument, since the function cannot be called on those."""
    gaps = set[int]().union(*(_gaps(table, *each) for each in _wanted(table, arguments)))
    table.whole.origin.skip((table.whole.rows[index] for index in sorted(gaps)), "an argument is missing")
    return list(zip(*_columns(_without(table, gaps), arguments), strict=True))


def _gaps(table: Table, name: str, type_: Type) -> set[int]:
    """Finds the cells of a column that have no value, if its type needs one."""
    if is_option(type_):
        return set()
    column = table.column(name)
    present = column.present(missing_marks(column, type_))
    return set(range(len(table))).difference(present) if len(present) < len(table) else set()


def _without(table: Table, gaps: set[int]) -> Table:
    return table.take([index for index in range(len(table)) if index not in gaps]) if gaps else table


def _wanted(table: Table, arguments: Sequence[Local]) -> list[tuple[str, Type]]:
    """Gives the name and the type of each column that the arguments take. Raises if one is not there."""
    if (spread := _spread_record(table, arguments)) and (variant := record_variant(spread)):
        wanted = list(zip(_field_names(spread), variant.fields_at(spread), strict=True))
    else:
        wanted = [(argument.name, argument.type) for argument in arguments]
    refuse_shared_columns(table, [name for name, _ in wanted])
    for name, type_ in wanted:
        table.column(name, is_option(type_))
    return wanted


def _columns(table: Table, arguments: Sequence[Local]) -> list[Sequence[Value]]:
    if spread := _spread_record(table, arguments):
        return [records(table, spread)]
    return [named_values(table, argument.name, argument.type) for argument in arguments]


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
