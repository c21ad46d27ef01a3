"""Infers the types of Python values, for calls of generic functions and for `session[name] = value`.

All the values that stand where a type is unknown decide its outermost part together, so that `[1, 2.5]` has
floats and `["a", None]` options. Their parts are the evidence for the next round. Inference refuses no value:
where the evidence disagrees the first piece wins, and conversion then names the one that does not fit.
"""

import numbers
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, datetime
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from stlisp.limits import NESTING
from stlisp.machine.tables import is_map, is_set
from stlisp.python import frames
from stlisp.python.classes import attributes
from stlisp.python.converters import is_optional
from stlisp.python.core import Core
from stlisp.python.declaring import record_of_frame, type_of_class
from stlisp.python.errors import ConversionError, wrong_value
from stlisp.python.from_python import items_of, take_apart
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    TUPLE,
    VECTOR,
    Applied,
    Dimension,
    Kind,
    Type,
    TypeConstructor,
    Unknown,
    Variant,
    parts,
    resolve,
)
from stlisp.types.unify import WEAK, MismatchError, TypeTooLargeError, unify

_SCALARS = frozenset({int, float, bool, str, type(None), np.float64, np.int64, np.bool_, date, datetime})
_TYPE_KEY_DEPTH = 4

Evidence: TypeAlias = tuple[Type, list[Any]]  # values that have a type


class NoTypeKeyError(Exception):
    """A value is too deep, or of too general a class, to have a type key."""


def type_key(value: Any, sized: bool, depth: int = _TYPE_KEY_DEPTH) -> object:
    """Makes a cache key that two values share only if they have one type, and with `sized` one shape."""
    kind = type(value)
    if kind in _SCALARS:
        return kind
    if kind is list and depth:
        kinds = frozenset(map(type, value))
        items = (
            kinds if kinds <= _SCALARS else frozenset([type_key(item, sized, depth - 1) for item in value])
        )
        return (items, len(value)) if sized else items
    if kind is tuple and depth:
        return tuple, *[type_key(part, sized, depth - 1) for part in value]
    if kind is np.ndarray and value.dtype.kind in "fiub":
        return value.dtype.kind, value.shape
    raise NoTypeKeyError


def fresh(kind: Kind = Kind.ANY) -> Unknown:
    return Unknown(kind, WEAK + 1)


def is_open(term: Type) -> bool:
    return any(isinstance(part, Unknown) for part in parts(term))


def closed(term: Type) -> Type:
    """Puts `Int` for each unknown type, such as that of an empty list's items. Unknown dimensions stay."""
    term = resolve(term)
    if isinstance(term, Applied):
        return Applied(term.constructor, tuple(map(closed, term.arguments)))
    return INT if isinstance(term, Unknown) and term.kind is not Kind.DIMENSION else term


class Inference:
    """Solves types from values. `type_of_function` types a callable, and `row_name` names a frame's rows."""

    def __init__(
        self, core: Core, type_of_function: Callable[[Core, Any], Type | None], row_name: str = "Frame-Row"
    ) -> None:
        self._core, self._type_of_function, self._row_name = core, type_of_function, row_name
        self._visited: set[tuple[int, Type]] = set()  # data may hold itself

    def solve(self, terms: Iterable[Type], values: Iterable[object]) -> None:
        """Solves the unknowns in `terms` of which the values are evidence."""
        evidence: list[Evidence] = [(term, [value]) for term, value in zip(terms, values, strict=True)]
        for _ in range(NESTING):
            evidence = list(self._at_unknowns(evidence).items())
            for unknown, witnesses in evidence:
                _try_to_unify(unknown, self._guess(witnesses))
            evidence = [piece for piece in evidence if not isinstance(resolve(piece[0]), Unknown)]
            if not evidence:
                return
        raise wrong_value("a value holds itself, or is nested too deeply")

    def _at_unknowns(self, pending: list[Evidence]) -> dict[Type, list[Any]]:
        found: dict[Type, list[Any]] = defaultdict(list)
        reached = []
        for term, values in pending:
            term = resolve(term)
            if isinstance(term, Unknown):
                reached.append((term, values))
            elif isinstance(term, Applied) and values and is_open(term):
                pending += self._inside(term, list({id(value): value for value in values}.values()))
        for term, values in reached:  # meanwhile a function's type may have made two unknowns one
            found[resolve(term)] += values
        return found

    def _inside(self, term: Applied, values: list[Any]) -> Iterable[Evidence]:
        constructor, arguments = term.constructor, term.arguments
        if constructor in (LIST, ARRAY):
            return [(arguments[0], [item for value in values for item in self._items(arguments[0], value)])]
        if constructor is TUPLE:
            return _columns(arguments, [items_of(value) or () for value in values])
        if constructor is OPTION and is_optional(term):
            return [(arguments[0], [value for value in values if value is not None])]
        if is_set(term):
            return [(arguments[0], [each for value in values if isinstance(value, Set) for each in value])]
        if is_map(term):
            return _columns(arguments, [pair for m in values if isinstance(m, Mapping) for pair in m.items()])
        for value in values if constructor is FUNCTION else ():
            _try_to_unify(term, self._type_of_function(self._core, value))
        if constructor in (VECTOR, MATRIX):
            _measure(arguments, values[0])
        return self._fields(term, values) if constructor.variants else ()

    def _items(self, item: Type, value: Any) -> Sequence[Any]:
        if isinstance(value, str):
            _try_to_unify(item, CHAR)
        elif frames.is_frame(value) and isinstance(resolve(item), Unknown):
            columns = {label: self._column_type(label, each) for label, each in frames.columns(value).items()}
            _try_to_unify(
                item, record_of_frame(self._core, self._row_name, columns, frames.library_of(value))()
            )
        items = items_of(value) or ()
        samples = dict(zip(map(type, items), items, strict=True))
        return list(samples.values()) if samples.keys() <= _SCALARS else items

    def _column_type(self, label: object, column: Any) -> Type:
        dtype = frames.dtype_of(column)
        if dtype.is_float():
            return OPTION(FLOAT) if None in frames.cells(column, FLOAT) else FLOAT
        item = fresh()
        self.solve([LIST(item)], [column])
        is_foreign = dtype.is_temporal() or dtype.is_decimal()
        if is_foreign and not all(isinstance(cell, date | None) for cell in frames.cells(column)):
            raise wrong_value(f"stlisp has no type for the column {label}, which holds {dtype}")
        return closed(item)

    def _fields(self, term: Applied, values: list[Any]) -> Iterator[Evidence]:
        rows: dict[Variant, list[Sequence[Any]]] = defaultdict(list)
        for value in values:
            if (id(value), term) not in self._visited:
                self._visited.add((id(value), term))
                with suppress(ConversionError):
                    variant, fields = take_apart(term, value)
                    rows[variant].append(fields)
        for variant, alike in rows.items():
            yield from _columns(variant.fields_at(term), alike)

    def _guess(self, values: list[Any]) -> Type | None:
        samples = dict(zip(map(type, values), values, strict=True))
        if type(None) in samples:
            return _instance(OPTION)
        first, *others = [self._outermost(value) for value in (*values[:1], *samples.values())] or [None]
        return FLOAT if first == INT and FLOAT in others else first

    def _outermost(self, value: Any) -> Type | None:
        if isinstance(value, Enum) or attributes(type(value)) is not None:
            return _instance(type_of_class(self._core, type(value)))
        for kinds, term in _KINDS:
            if isinstance(value, kinds):
                return term
        if isinstance(value, date | np.datetime64):
            return _instance(self._core.type_named("library.Date"))
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim in (1, 2):
            return _instance(VECTOR if value.ndim == 1 else MATRIX)
        if isinstance(value, tuple) and value:
            return TUPLE(*[fresh() for _ in value])
        if isinstance(value, Set | Mapping):
            name = "library.Set" if isinstance(value, Set) else "library.Map"
            return _instance(self._core.type_named(name))
        if frames.is_frame(value) or items_of(value) is not None:
            return _instance(LIST)
        return self._type_of_function(self._core, value)


def _columns(types: Sequence[Type], rows: Sequence[Sequence[Any]]) -> list[Evidence]:
    return [(term, [row[index] for row in rows if index < len(row)]) for index, term in enumerate(types)]


def _measure(dimensions: Sequence[Type], array: Any) -> None:
    with suppress(ValueError):  # its rows differ in length
        for dimension, size in zip(dimensions, np.shape(array), strict=False):
            _try_to_unify(dimension, Dimension(size))


_KINDS: list[tuple[Any, Type]] = [
    (bool | np.bool_, BOOL),
    (numbers.Integral, INT),
    (numbers.Real, FLOAT),
    (str, STRING),
]


def _instance(owner: TypeConstructor | None) -> Applied | None:
    return owner(*[fresh(parameter.kind) for parameter in owner.parameters]) if owner else None


def _try_to_unify(term: Type, evidence: Type | None) -> None:
    if evidence is not None:
        with suppress(MismatchError, TypeTooLargeError):
            unify(term, evidence)
