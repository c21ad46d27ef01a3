"""Chooses names for the variables that a learned program binds."""

from collections.abc import Container
from itertools import chain, count

from stlisp.types.terms import (
    BOOL,
    CHAR,
    FUNCTION,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    Applied,
    Type,
)

_BY_TYPE = {BOOL: ("b", "p", "q"), CHAR: ("c", "ch", "d"), STRING: ("s", "w", "text")}
_BY_CONSTRUCTOR = {
    LIST: ("xs", "ys", "zs"),
    TUPLE: ("p", "q", "r"),
    FUNCTION: ("f", "g", "h"),
    VECTOR: ("v", "u", "w"),
    MATRIX: ("m", "a", "b"),
}


def name_for(type_: Type, taken: Container[str]) -> str:
    """Returns what a person might call a variable of this type."""
    names: tuple[str, ...] = ("x", "y", "z")
    if isinstance(type_, Applied):
        initial = type_.constructor.name[0].lower()
        if type_.constructor.variants and initial.isalpha() and not initial.isupper():
            names = (initial,)
        names = _BY_TYPE.get(type_) or _BY_CONSTRUCTOR.get(type_.constructor, names)
    return unused(names, taken)


def unused(names: tuple[str, ...], taken: Container[str]) -> str:
    """Returns the first of `names` that is not taken, or else the first with a number after it."""
    numbered = (f"{names[0]}{number}" for number in count(2))
    return next(name for name in chain(names, numbered) if name not in taken)
