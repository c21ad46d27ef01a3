"""Maps a function over many rows, which cross a column at a time and are looped over in the machine."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stlisp.compiler.tracing import LONGEST_ARGUMENT
from stlisp.data.convert import record_variant
from stlisp.data.names import python_names
from stlisp.data.table import listed
from stlisp.machine.bulk import decode_all, encode_all
from stlisp.machine.values import Pinned, Value
from stlisp.machine.words import Word
from stlisp.python import frames
from stlisp.python.calling import Code, Header, checked
from stlisp.python.classes import Layout
from stlisp.python.core import Core
from stlisp.python.errors import Failure, described, wrong_value
from stlisp.python.from_python import items_of
from stlisp.recursion import call_within_limit
from stlisp.syntax.reader import read_text
from stlisp.types.checker import Checker
from stlisp.types.finish import finish
from stlisp.types.hints import counted
from stlisp.types.show import function_parts
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    TUPLE,
    VECTOR,
    Applied,
    Scheme,
    Type,
    substitute,
)
from stlisp.types.tree import Function, Lambda

_LOOP = """
(lambda (f count reached defaults {columns})
  (map (lambda (row)
         (array-set! 0 row reached)
         (if (empty? defaults) (f {cells}) (try (f {cells}) (_ (car defaults)))))
       (range 0 count)))
"""


def columns_of(rows: Any, header: Header, term: Type) -> list[Any]:
    """Splits rows into a column for each argument. The values are not checked yet."""
    names = header.argument_names
    if not names:
        raise wrong_value(f"{header.name} takes no arguments, so it has no rows to map over")
    if frames.is_frame(rows):
        return frame_columns(rows, header, function_parts(term))[0]
    if len(names) == 1:
        return [_listed_rows(rows, header)]
    return split(rows, header, names)


def frame_columns(frame: Any, header: Header, types: Sequence[Type]) -> tuple[list[Any], list[Any]]:
    """Finds each argument's column and the labels left over. A sole record's fields may be the columns."""
    names, record, series = header.argument_names, record_variant(types[0]), frames.columns(frame)
    is_spread = len(names) == 1 and record and not frames.matching(names[0], series)
    wanted = record.field_names or () if record and is_spread else names
    labels = [label_of(series, name, header) for name in wanted]
    left = [label for label in series if label not in labels]
    return [frame] if is_spread else [series[label] for label in labels], left


def example_columns(
    frame: Any, header: Header, types: Sequence[Type], target: Hashable, weights: str | None = None
) -> list[Any]:
    """Finds each argument's column, and then the result's: `target`, or if that is None the one left over."""
    series = frames.columns(frame)
    columns, left = frame_columns(frame, header, types)
    if weights is not None:
        left = [label for label in left if label not in frames.matching(weights, series)]
    if target is not None:
        left = [label for label in left if label == label_of(series, str(target), header)]
    if len(left) != 1:
        message = f"the data frame has {len(left) or 'no'} columns that could be the result"
        raise wrong_value(message, f"name one with target=: {listed(list(map(str, left)))}" if left else "")
    return [*columns, series[left[0]]]


def label_of(labels: Collection[Hashable], name: str, header: Header) -> Any:
    found = frames.matching(name, labels)
    if len(found) != 1:
        message = (
            f"{header.name} needs one column named {name}, but the data frame has {len(found) or 'none'}"
        )
        raise wrong_value(message, f"its columns are {listed(list(map(str, labels)))}")
    return found[0]


def split(rows: Any, header: Header, names: Sequence[str]) -> list[Any]:
    """Turns rows that each have a value for every name into columns."""
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),):
        return list(rows.T)
    rows = items_of(_listed_rows(rows, header)) or ()
    for number, row in enumerate(rows):
        if len(items_of(row) or ()) != len(names):
            shape = f"{counted(len(names), 'value')}, ({', '.join(names)})"
            raise wrong_value(f"a row for {header.name} has {shape}, but row {number} is {described(row)}")
    return list(zip(*rows, strict=True)) or [[] for _ in names]


def _listed_rows(rows: Any, header: Header) -> Any:
    if frames.is_series(rows):
        return rows
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping | str):
        raise wrong_value(
            f"the rows for {header.name} must be a list, an array or a data frame, not {described(rows)}"
        )
    return rows if isinstance(rows, list | np.ndarray) else call_within_limit(list, rows)


def converted_columns(
    core: Core, header: Header, types: Sequence[Type], columns: Sequence[Any]
) -> list[list[Value]]:
    """Converts a column for each argument, and then any column of results."""
    roles = [*map(header.role, range(len(header.argument_names))), f"the result of {header.name}"]
    each = zip(columns, types, roles, (*header.argument_names, "result"), strict=False)
    return [converted(core, *column) for column in each]


def converted(core: Core, column: object, term: Type, role: str, name: str) -> list[Value]:
    values: list[Value] = checked(
        core.marshaller.from_python.sequence(LIST(term)), column, f"in each row, {role}", name, term
    )
    return values


def map_columns(
    core: Core, header: Header, term: Applied, code: Code, columns: list[Any], defaults: list[Any], rows: Any
) -> Any:
    """Runs the loop, and gives the results in the kind of container that `rows` is.

    `defaults` holds the result for a row that fails, or is empty if such a row is an error.
    """
    *taken, result = term.arguments
    runtime, loop = core.compiler.runtime, _loop(core, len(columns))
    values = [
        converted(core, column, part, header.role(index), header.argument_names[index])
        for index, (column, part) in enumerate(zip(columns, taken, strict=True))
    ]
    fallback = [
        checked(core.marshaller.from_python[result], each, "default", "default", result) for each in defaults
    ]
    lists = zip([result, *taken], [fallback, *values], strict=True)
    words = [runtime.add_slice(encode_all(runtime.codecs, part, each)) for part, each in lists]
    reached = Pinned(runtime, runtime.encode(ARRAY(INT), [0]))
    try:
        with core.reporting():
            results = runtime.call(loop, [code.word, len(values[0]), reached.word, *words])
    except Failure as failure:
        row = runtime.items(reached.word)[0]
        hint = f"{_place(core, header, taken, values, row)}; with default=, such a row gives that value"
        located = Failure(failure.text, failure.kind, replace(failure.diagnostics[0], hint=hint, call=""))
        located.row = row
        raise located from None
    except Exception as error:  # from a Python function that it calls
        error.add_note(_place(core, header, taken, values, runtime.items(reached.word)[0]))
        raise
    return _like(rows, core, header, result, decode_all(runtime.codecs, result, runtime.view(results)))


def _place(core: Core, header: Header, types: list[Type], columns: list[list[Value]], row: int) -> str:
    inputs = []
    for name, term, column in zip(header.argument_names, types, columns, strict=True):
        word = core.compiler.runtime.encode(term, column[row])
        inputs.append(f"{name} = {core.compiler.show(term, word, LONGEST_ARGUMENT)}")
    return f"this is in row {row}, where {', '.join(inputs)}"


def _loop(core: Core, arity: int) -> Word:
    """Compiles the loop for an arity, once: no type changes its code, and it closes over nothing."""
    if arity not in core.loops:
        columns = [f"column-{number}" for number in range(arity)]
        cells = [f"(nth row {column})" for column in columns]
        (datum,) = read_text(_LOOP.format(columns=" ".join(columns), cells=" ".join(cells)), "<map>")
        checker = Checker(core.environment.library.namespace, datum, [])
        loop = checker.infer(datum)
        finish(checker)
        assert isinstance(loop, Lambda)
        term = core.compiler.settled(substitute(loop.type, {}))
        names = tuple(parameter.name for parameter in loop.parameters)
        core.loops[arity] = core.compiler.function(
            Function("map", Scheme((), term), names, loop, in_library=True)
        )
    return core.loops[arity]


def _like(rows: Any, core: Core, header: Header, result: Type, values: list[Value]) -> Any:
    to_python, record = core.marshaller.to_python, record_variant(result)
    if frames.is_frame(rows) or frames.is_series(rows):
        library = frames.library_of(rows)
        if record and isinstance(result, Applied):
            cells = to_python[TUPLE(*record.fields_at(result))]
            labels = core.classes.columns.get(Layout.of(record.owner)) or python_names(
                record.field_names or ()
            )
            made = frames.frame_of(labels, [cells(data.fields) for data in values], library)
        else:
            made = frames.series_of(
                python_names([header.name])[0], to_python.sequence(result)(values), library
            )
        return frames.indexed_like(made, rows)
    is_array = isinstance(result, Applied) and result.constructor in (VECTOR, MATRIX)
    if isinstance(rows, np.ndarray) and (is_array or result in _DTYPES):
        return np.array(values, _DTYPES.get(result, float))
    return to_python.sequence(result)(values)


_DTYPES: dict[Type, type] = {INT: int, FLOAT: float, BOOL: bool}
