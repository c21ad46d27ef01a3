"""What stlisp knows of pandas, which it imports only if the caller has."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from importlib import import_module
from typing import Any

from stlisp.data.names import field_name
from stlisp.types.terms import FLOAT, Type


def is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_series(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def matching(name: str, labels: Iterable[Hashable]) -> list[Any]:
    """The labels that stand for a field or an argument, as those of a data file would."""
    labels, wanted = list(labels), field_name(name)
    exact = [label for label in labels if label == name]
    return exact or [label for label in labels if field_name(str(label)) == wanted]


def cells(series: Any, wanted: Type | None = None) -> list[Any]:
    """A missing cell is None, except among floats. One makes pandas keep whole numbers as floats."""
    if wanted == FLOAT or not series.hasnans:
        return list(series.tolist())
    present = series.convert_dtypes() if series.dtype.kind == "f" and wanted is not None else series
    return list(present.astype(object).where(series.notna(), None).tolist())


def frame_of(rows: Sequence[Sequence[object]], labels: Sequence[Hashable] | None, index: Any = None) -> Any:
    return import_module("pandas").DataFrame(rows, columns=labels and list(labels), index=index)


def series_of(values: Sequence[object], name: str, index: Any) -> Any:
    return import_module("pandas").Series(values, name=name, index=index)
