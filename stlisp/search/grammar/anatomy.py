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


def is_list(term: Type) -> bool:
    return is_a(term, LIST)


def is_nested(type_: Type) -> bool:
    """Says whether the type is a list of lists."""
    return is_list(type_) and is_list(item_type(type_))


def is_tuple(term: Type) -> bool:
    return is_a(term, TUPLE)


def item_type(term: Type) -> Type:
    """Returns the type of the items of a list, an array, a set or an option, or that of a map's keys."""
    assert isinstance(term, Applied)
    return term.arguments[0]


def types_inside(*terms: Type) -> list[Type]:
    """Returns the types of values, with those of their items and fields."""
    found: dict[Type, None] = {}
    pending = list(reversed(terms))
    while pending:
        for part in parts(pending.pop()):
            if part not in found and isinstance(part, Applied):
                pending += [field for variant in variants_of(part) for field in variant.fields_at(part)]
            found[part] = None
    return [term for term in found if not (is_dimension(term) or is_function(term) or term == VOID)]


def is_recursive(term: Type) -> bool:
    fields = [
        part for each in variants_of(term) if isinstance(term, Applied) for part in each.fields_at(term)
    ]
    return term in types_inside(*fields)
