"""Reads and makes the data frames and series of pandas, Polars, PyArrow and others, through Narwhals."""

from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from stlisp.data.names import field_name
from stlisp.python.classes import attributes, constructor_of
from stlisp.python.errors import wrong_value
from stlisp.types.terms import FLOAT, Type


def is_frame(value: object) -> bool:
    return nw.dependencies.is_into_dataframe(value)


def is_series(value: object) -> bool:
    return nw.dependencies.is_into_series(value)


def is_row(value: object) -> bool:
    """pandas gives a frame's row as a series, which the columns' labels index."""
    return nw.dependencies.is_pandas_like_series(value)


def _wrapped(data: Any) -> Any:
    try:
        return nw.from_native(data, allow_series=True)
    except DuplicateError:
        raise wrong_value("two columns of this data frame have the same name") from None


def library_of(data: Any) -> str:
    """Names the library of a frame or a series, such as "polars"."""
    return str(_wrapped(data).implementation.value)


def columns(frame: Any) -> dict[Hashable, Any]:
    """Maps each label of a frame to its series."""
    return {series.name: series.to_native() for series in _wrapped(frame).iter_columns()}


def matching(name: str, labels: Iterable[Hashable]) -> list[Any]:
    """Finds the labels that stand for a field or an argument, as those of a data file would."""
    labels, wanted = list(labels), field_name(name)
    exact = [label for label in labels if label == name]
    return exact or [label for label in labels if field_name(str(label)) == wanted]


def dtype_of(series: Any) -> nw.dtypes.DType:
    dtype: nw.dtypes.DType = _wrapped(series).dtype
    return dtype


def floats(series: Any) -> NDArray[np.float64]:
    """Gives a numeric series as an array, with NaN for each missing cell."""
    return np.asarray(_wrapped(series).cast(nw.Float64).to_numpy(), np.float64)


def cells(series: Any, wanted: Type | None = None) -> list[Any]:
    """Lists the values of a series. A missing one is None, unless it is pandas' NaN and floats are wanted."""
    column = _wrapped(series)
    values: list[Any] = column.to_list()
    if not column.null_count():
        return values
    values = [
        None if is_missing and not (wanted == FLOAT and isinstance(value, float)) else value
        for value, is_missing in zip(values, column.is_null().to_list(), strict=True)
    ]
    # One gap makes pandas keep whole numbers as floats.
    may_be_whole = wanted not in (None, FLOAT) and is_row(series) and column.dtype.is_float()
    if may_be_whole and all(value is None or value.is_integer() for value in values):
        return [value if value is None else int(value) for value in values]
    return values


def split_at_gaps(frame: Any, series: Any) -> tuple[Any, Any]:
    """Gives the rows of a frame in which one of its series has a value, and the others."""
    rows, is_missing = _wrapped(frame), _wrapped(series).is_null()
    return rows.filter(~is_missing).to_native(), rows.filter(is_missing).to_native()


def frame_of(labels: Sequence[Hashable], rows: Sequence[Sequence[object]], library: str) -> Any:
    series: dict[Any, Any] = {
        label: _wrapped(series_of(label, [row[at] for row in rows], library))
        for at, label in enumerate(labels)
    }
    return nw.from_dict(series).to_native()


def series_of(name: Any, values: Sequence[object], library: str) -> Any:
    """Makes a series. Only pandas holds Python's own objects, so the others get names and structs."""
    backend: Any = nw.Implementation(library)
    if backend.is_pandas_like():
        return nw.new_series(name, values, backend=backend).to_native()
    try:
        if len({kind for kind in set(map(type, values)) if attributes(kind)}) > 1:
            raise TypeError(values)
        return nw.new_series(name, [_plain(value) for value in values], backend=backend).to_native()
    except (TypeError, ValueError):
        raise wrong_value(f"{library} has no type for the column {name}", "pass the rows as a list") from None


def indexed_like(results: Any, rows: Any) -> Any:
    """Gives a new frame or series the index of the rows that it came from, if they have one."""
    if (index := nw.maybe_get_index(_wrapped(rows))) is not None:
        results.index = index
    return results


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return constructor_of(value)
    if (names := attributes(type(value))) is not None:
        if names[:1] == ("_0",) or not names:  # a struct would not tell which constructor it is
            raise TypeError(value)
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
