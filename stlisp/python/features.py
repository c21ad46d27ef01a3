"""Turns each column of an estimator's table into an argument of its program.

Nothing is filled in outside the program. A column that had gaps when it was fitted lets the program ask about
them, and a gap in any other is an error. Estimators' pickles name these classes.
"""

import numbers
import warnings
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from stlisp.data.names import constructor_name
from stlisp.python import frames
from stlisp.python.names import distinct_names
from stlisp.syntax.datum import Datum, Literal, Symbol, form

Column: TypeAlias = Any  # a series, or an array of one dimension

_MISSING, _OTHER = "Missing", "Other"


@dataclass(frozen=True)
class Numeric:
    """This argument is a `Float`, or with `has_gaps` an `(Option Float)`."""

    position: int
    name: str
    has_gaps: bool
    median: float | None = None  # stlisp 0.2 fitted its programs with this in place of a gap

    @property
    def type(self) -> Datum:
        return form("Option", "Float") if self.has_gaps else Symbol("Float")

    def arguments(self, column: Column) -> NDArray[Any]:
        values = _numbers(self.name, column)
        is_gap = np.isnan(values)
        if self.has_gaps:
            return np.where(is_gap, np.array(None), values)
        if self.median is not None and is_gap.any():
            message = f"this estimator was fitted by stlisp 0.2, so gaps in {self.name} stand for its median"
            warnings.warn(message, stacklevel=2)
            return np.where(is_gap, self.median, values)
        _refuse_gaps(self.name, is_gap)
        return values

    def reader(self, column: Column) -> Datum | None:
        """Writes a block that gives the number, or the median for a gap. A column without gaps needs none."""
        values = _numbers(self.name, column)
        if not self.has_gaps or np.isnan(values).all():
            return None
        return form("library.unwrap-or", Literal(float(np.nanmedian(values))), self.name)


@dataclass(frozen=True)
class Categorical:
    """This argument is an enumeration. A gap's label is None, and `other` takes all unknown labels."""

    position: int
    name: str
    has_gaps: bool
    type_name: str
    constructors: dict[Hashable, str]
    other: str
    label_type: type = str  # of all the column's labels, which `narrowed` may forget

    @property
    def type(self) -> Datum:
        return Symbol(self.type_name)

    @property
    def definition(self) -> Datum:
        return form("define-type", self.type_name, *self.constructors.values(), self.other)

    def arguments(self, column: Column) -> NDArray[Any]:
        labels = _labels(column)
        if not self.has_gaps:
            _refuse_gaps(self.name, np.array([label is None for label in labels]))
        return np.array([self.constructors.get(label, self.other) for label in labels], object)

    def narrowed(self, symbols: Collection[str]) -> "Categorical":
        """Forgets the labels whose constructors are not among the symbols."""
        constructors = {
            label: name
            for label, name in self.constructors.items()
            if name in symbols or f"{self.type_name}.{name}" in symbols
        }
        return replace(self, constructors=constructors)


Feature: TypeAlias = Numeric | Categorical


def features_of(columns: Sequence[Column], names: Sequence[str], type_names: Iterable[str]) -> list[Feature]:
    """Gives each column a feature under its name. Their enumerations avoid the `type_names` in use."""
    titles = distinct_names([constructor_name(name, "Type") or "Type" for name in names], type_names)
    return [
        _categorical(position, name, title, column)
        if _is_categorical(name, column)
        else Numeric(position, name, bool(np.isnan(_numbers(name, column)).any()))
        for position, (name, title, column) in enumerate(zip(names, titles, columns, strict=True))
    ]


def constructor_names(type_name: str, labels: Iterable[object]) -> list[str]:
    return distinct_names(constructor_name(str(label), type_name) or type_name for label in labels)


def _categorical(position: int, name: str, type_name: str, column: Column) -> Categorical:
    present = dict.fromkeys(_labels(column))
    labels = sorted((label for label in present if label is not None), key=str)
    gap = [None] * (None in present)
    *names, other = constructor_names(type_name, [*labels, *[_MISSING] * len(gap), _OTHER])
    constructors = dict(zip(labels + gap, names, strict=True))
    return Categorical(position, name, bool(gap), type_name, constructors, other, common_type(labels))


def common_type(labels: Iterable[object]) -> type:
    """Gives `bool`, `int` or `float` if every label is of that type, and otherwise `str`."""
    kinds = {type(each.item() if isinstance(each, np.generic) else each) for each in labels}
    return kinds.pop() if kinds in ({bool}, {int}, {float}) else str


def _is_categorical(name: str, column: Column) -> bool:
    """A column of objects that are all numbers, such as a database's decimals, is one of numbers."""
    if isinstance(column, np.ndarray) or (dtype := frames.dtype_of(column)).is_numeric():
        return False
    if dtype.is_temporal():
        raise TypeError(f"column {name} holds times: drop it, or make it a number, such as of days")
    if dtype.is_nested():
        raise TypeError(f"column {name} holds lists or structs: drop it, or make a column of each part")
    kinds = {type(label) for label in _labels(column) if label is not None}
    are_numbers = bool not in kinds and all(issubclass(kind, numbers.Number) for kind in kinds)
    return not (are_numbers and dtype in (nw.Object, nw.Unknown))


def _labels(column: Column) -> list[Any]:
    cells = column.tolist() if isinstance(column, np.ndarray) else frames.cells(column)
    return [None if isinstance(cell, float) and cell != cell else cell for cell in cells]


def _numbers(name: str, column: Column) -> NDArray[np.float64]:
    if not isinstance(column, np.ndarray):
        column = frames.floats(column) if frames.dtype_of(column).is_numeric() else _labels(column)
    try:
        values = np.asarray(column, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name} must hold numbers: {error}") from None
    if np.isinf(values).any():
        raise ValueError(f"column {name} holds infinity, in row {np.isinf(values).argmax()}")
    return values


def _refuse_gaps(name: str, is_gap: NDArray[np.bool_]) -> None:
    if is_gap.any():
        raise ValueError(
            f"column {name} has a gap (NaN or null) in row {is_gap.argmax()}, but had none when this was "
            "fitted, so the program has no answer for one; fill it first, as with SimpleImputer"
        )
