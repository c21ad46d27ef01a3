"""What a type is made of, as the searches need to know it."""

from stlisp.machine.tables import is_map, is_set
from stlisp.types.terms import (
    LIST,
    MATRIX,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Type,
    TypeConstructor,
    Variant,
    is_dimension,
    is_function,
    parts,
)


def is_a(term: Type, *constructors: TypeConstructor) -> bool:
    return isinstance(term, Applied) and term.constructor in constructors


def is_list(term: Type) -> bool:
    return is_a(term, LIST)


def is_tuple(term: Type) -> bool:
    return is_a(term, TUPLE)


def is_tensor(term: Type) -> bool:
    """Whether it is a vector or a matrix."""
    return is_a(term, VECTOR, MATRIX)


def item_type(term: Type) -> Type:
    """Of a list, an array, a set or an option; of a map, the key's."""
    assert isinstance(term, Applied)
    return term.arguments[0]


def variants_of(term: Type) -> list[Variant]:
    """The constructors that a program may use."""
    if not isinstance(term, Applied) or is_set(term) or is_map(term):
        return []
    return term.constructor.variants


def types_inside(*terms: Type) -> list[Type]:
    """The types of values, with those of their items and fields."""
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
