"""Tells what a type is made of, as the searches need to know it."""

from stlisp.machine.tables import variants_of
from stlisp.types.terms import (
    LIST,
    TUPLE,
    VOID,
    Applied,
    Type,
    is_a,
    is_dimension,
    is_function,
    parts,
)


def is_list(type_: Type) -> bool:
    return is_a(type_, LIST)


def is_nested(type_: Type) -> bool:
    """Says whether the type is a list of lists."""
    return is_list(type_) and is_list(item_type(type_))


def is_tuple(type_: Type) -> bool:
    return is_a(type_, TUPLE)


def item_type(type_: Type) -> Type:
    """Returns the type of the items of a list, an array, a set or an option, or that of a map's keys."""
    assert isinstance(type_, Applied)
    return type_.arguments[0]


def types_inside(*types: Type) -> list[Type]:
    """Returns the types of values, with those of their items and fields."""
    found: dict[Type, None] = {}
    pending = list(reversed(types))
    while pending:
        for part in parts(pending.pop()):
            if part not in found and isinstance(part, Applied):
                pending += [field for variant in variants_of(part) for field in variant.fields_at(part)]
            found[part] = None
    return [type_ for type_ in found if not (is_dimension(type_) or is_function(type_) or type_ == VOID)]


def is_recursive(type_: Type) -> bool:
    fields = [
        part for each in variants_of(type_) if isinstance(type_, Applied) for part in each.fields_at(type_)
    ]
    return type_ in types_inside(*fields)
