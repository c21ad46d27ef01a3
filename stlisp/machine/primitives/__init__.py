"""Declares the primitives, a file per family. Only what needs the machine, or is hot in searches, is here.

A docstring ends with an example, `FORM => VALUE`, which a test runs. A name that starts with `%` checks
nothing, and only the library can see it.
"""

from stlisp.machine.declaration import PRIMITIVES
from stlisp.machine.primitives import (
    arrays,
    chance,
    characters,
    comparisons,
    floats,
    inverses,
    lists,
    matrices,
    numbers,
    regexes,
    searching,
    sorting,
    tables,
    text,
    world,
)

__all__ = [
    "PRIMITIVES",
    "arrays",
    "chance",
    "characters",
    "comparisons",
    "floats",
    "inverses",
    "lists",
    "matrices",
    "numbers",
    "regexes",
    "searching",
    "sorting",
    "tables",
    "text",
    "world",
]
