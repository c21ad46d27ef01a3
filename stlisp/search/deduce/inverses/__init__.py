"""The inverses of the library's functions. Importing a module declares its own."""

# ruff: noqa: F401
from stlisp.search.deduce.inverses import (
    affine,
    arithmetic,
    concatenation,
    containers,
    higher_order,
    numerals,
    positions,
    text,
)
