"""Says how the values of each type are held in Python, and which of Python's own operations suit them.

A `String` is a `str`, and any other list a `list`. An option is its value or `None`, unless the value may be
`None` itself; then it is wrapped in `Some`. A type variable is taken to stand for a well-behaved type, and a
function gets a copy for each use at which that would be wrong.
"""

from collections.abc import Iterator
from functools import lru_cache

from stlisp.machine.tables import is_date, is_map, variants_of
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    ERROR,
    FLOAT,
    INT,
    LIST,
    OPTION,
    STRING,
    TUPLE,
    VOID,
    Applied,
    Kind,
    Parameter,
    Type,
    TypeConstructor,
    is_a,
    is_tensor,
)

_TYPES_REMEMBERED = 4096


def is_nullable(type_: Type) -> bool:
    return is_a(type_, OPTION) or type_ == VOID


def is_number(type_: Type) -> bool:
    return type_ in (INT, FLOAT) or (isinstance(type_, Parameter) and type_.kind is Kind.NUM)


def may_be_nan(type_: Type) -> bool:
    return is_number(type_) and type_ != INT


def is_scalar(type_: Type) -> bool:
    return type_ in (INT, FLOAT, BOOL, CHAR, STRING) or is_date(type_)


def is_enumeration(owner: TypeConstructor) -> bool:
    return all(not variant.fields and variant.field_names is None for variant in owner.variants)


def has_classes(type_: Type) -> bool:
    """Tells whether the type's constructors become classes, or an enumeration's members."""
    return bool(variants_of(type_)) and not is_a(type_, OPTION) and type_ != ERROR


@lru_cache(_TYPES_REMEMBERED)
def contents(type_: Type) -> frozenset[Type]:
    """Gives the types of a value and of all its parts."""
    seen, pending = set[Type](), [type_]
    while pending:
        if (part := pending.pop()) not in seen:
            seen.add(part)
            pending += _parts(part)
    return frozenset(seen)


def _parts(type_: Type) -> Iterator[Type]:
    if isinstance(type_, Applied) and not is_tensor(type_):
        yield from type_.arguments
        yield from (part for variant in variants_of(type_) for part in variant.fields_at(type_))


def is_equatable(type_: Type) -> bool:
    """Tells whether `==` compares two values as stlisp does."""
    return not any(part in (FLOAT, ERROR) or is_tensor(part) for part in contents(type_))


def is_hashable(type_: Type) -> bool:
    unhashable = (is_map(part) or (is_a(part, LIST, ARRAY) and part != STRING) for part in contents(type_))
    return is_equatable(type_) and not any(unhashable)


def is_sortable(type_: Type) -> bool:
    """Tells whether `<` orders two values as stlisp does."""
    return is_equatable(type_) and all(
        is_scalar(part) or isinstance(part, Parameter) or is_a(part, LIST, ARRAY, TUPLE)
        for part in contents(type_)
    )
