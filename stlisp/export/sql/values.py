"""Says what an expression is while it is translated, and which types SQL can hold.

A text or a character is text, an enumeration is its constructor's name, an `Option` is a value or NULL, and a
list is an array. Tuples, records and functions exist only during the translation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeAlias

from sqlglot import exp

from stlisp.diagnostics import NOWHERE, Span
from stlisp.machine.tables import is_date, variants_of
from stlisp.machine.values import Data
from stlisp.types.show import show_type
from stlisp.types.terms import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LIST,
    OPTION,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Dimension,
    Parameter,
    Type,
    arguments_of,
    is_a,
    resolve,
)
from stlisp.types.tree import Expression, Local

Bindings: TypeAlias = dict[Parameter, Type]
_SCALARS: dict[Type, str] = {
    INT: "BIGINT",
    FLOAT: "DOUBLE",
    BOOL: "BOOLEAN",
    VOID: "BOOLEAN",
    CHAR: "TEXT",
    STRING: "TEXT",
}


class RefusedError(Exception):
    """Something has no faithful translation. Without a `reason`, it is the function that the user called."""

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.span: Span = NOWHERE


@dataclass(frozen=True)
class Sql:
    type: Type
    node: exp.Expr
    may_fail: bool = False  # overflow apart


@dataclass(frozen=True)
class Known:
    """Holds a constant, as the machine decodes it."""

    type: Type
    value: Any


@dataclass(frozen=True)
class Parts:
    """Holds a tuple, a record, a vector or a written list of those, part by part."""

    type: Type
    items: Sequence["Value"]


@dataclass(frozen=True)
class Closure:
    """Holds a function. With its `code`, `bindings` and `captured` values, the machine can make it too."""

    type: Type
    apply: Callable[[Sequence["Value"]], "Value"]
    code: Expression
    bindings: Bindings
    captured: dict[Local, "Value"]


Value: TypeAlias = Sql | Known | Parts | Closure


class LibraryCall(Protocol):
    def __call__(self, name: str, result: Type, *arguments: Value) -> Value: ...


def grounded(type_: Type, bindings: Bindings) -> Type:
    """Gives the type with no variable in it. One that nothing has fixed is an `Int`."""
    type_ = resolve(type_)
    if isinstance(type_, Applied):
        return Applied(type_.constructor, tuple(grounded(each, bindings) for each in type_.arguments))
    if isinstance(type_, Dimension):
        return type_
    return bindings.get(type_, INT) if isinstance(type_, Parameter) else INT


def matched(generic: Sequence[Type], actual: Sequence[Type]) -> Bindings:
    """Finds what the parameters of some types stand for in their instances."""
    found: Bindings = {}
    for written, given in zip(map(resolve, generic), actual, strict=False):
        if isinstance(written, Parameter):
            found[written] = given
        elif isinstance(written, Applied) and isinstance(given, Applied):
            found |= matched(written.arguments, given.arguments)
    return found


def is_enumeration(type_: Type) -> bool:
    variants = variants_of(type_)
    return bool(variants) and not any(each.fields for each in variants)


def kind_of(type_: Type) -> str:
    """Names a type without its arguments. The user's types cannot pass for the library's."""
    if not isinstance(type_, Applied):
        return "Dimension"
    if is_enumeration(type_):
        return "Enumeration"
    if type_.constructor.variants and not type_.constructor.in_library:
        return "Record"
    return "String" if type_ == STRING else type_.constructor.name


def part_types(type_: Type) -> dict[str, Type] | None:
    """Gives the parts of a tuple, a vector or a record by their names, which may be numbers from 1."""
    if is_a(type_, TUPLE):
        types = arguments_of(type_)
    elif is_a(type_, VECTOR) and isinstance(size := arguments_of(type_)[0], Dimension):
        types = (FLOAT,) * size.size
    elif isinstance(type_, Applied) and kind_of(type_) == "Record" and len(variants_of(type_)) == 1:
        [variant] = variants_of(type_)
        types = variant.fields_at(type_)
        if variant.field_names:
            return dict(zip(variant.field_names, types, strict=True))
    else:
        return None
    return {str(number): each for number, each in enumerate(types, 1)}


def parts_of(value: Value) -> Sequence[Value]:
    if isinstance(value, Parts):
        return value.items
    if isinstance(value, Known) and is_a(value.type, LIST):
        return [Known(arguments_of(value.type)[0], item) for item in value.value]
    if not isinstance(value, Known) or (types := part_types(value.type)) is None:
        raise no_type(value.type)
    items = value.value.fields if isinstance(value.value, Data) else value.value
    return [Known(type_, item) for type_, item in zip(types.values(), items, strict=True)]


def _type_name(type_: Type) -> str | None:
    if type_ in _SCALARS:
        return _SCALARS[type_]
    if is_date(type_) or is_enumeration(type_):
        return "TIMESTAMP" if is_date(type_) else "TEXT"
    if not is_a(type_, OPTION, LIST) or (inner := _type_name(item := arguments_of(type_)[0])) is None:
        return None
    if is_a(type_, OPTION):
        return None if is_a(item, OPTION) else inner
    return None if inner.endswith("]") else f"{inner}[]"  # PostgreSQL has no arrays of unlike lengths


def has_sql_type(type_: Type) -> bool:
    return _type_name(type_) is not None


def sql_type(type_: Type) -> exp.DataType:
    if (name := _type_name(type_)) is None:
        raise no_type(type_)
    return _parsed(name).copy()


@cache
def _parsed(name: str) -> exp.DataType:
    return exp.DataType.build(name)


def no_type(type_: Type) -> RefusedError:
    return RefusedError(f"SQL has no type for {show_type(type_)}")
