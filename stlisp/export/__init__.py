"""Writes definitions in another language. `selection` chooses them, and each target's package writes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage

if TYPE_CHECKING:
    from stlisp.export.selection import Selection

# Each module has a function `write(selection, target) -> str`, and is imported only when it is used.
TARGETS = {"python": "stlisp.export.python", "duckdb": "stlisp.export.sql", "postgres": "stlisp.export.sql"}


def check_target(target: str) -> None:
    if not isinstance(target, str) or target not in TARGETS:
        raise Error.at(Stage.USAGE, f"cannot export to {target}", hint=f"choose from {', '.join(TARGETS)}")


def write(selection: "Selection", target: str) -> str:
    check_target(target)
    text: str = import_module(TARGETS[target]).write(selection, target)
    return text
