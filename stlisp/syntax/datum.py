"""What the reader makes and the printer takes: programs as nested data."""

from dataclasses import dataclass
from typing import TypeAlias

from stlisp.diagnostics import NOWHERE, Span


class Char(str):
    """One code point, told apart from a string of length one."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Symbol:
    """A name. Options such as `:seed`, arrows, fields and `?` are symbols too."""

    name: str
    span: Span = NOWHERE


@dataclass(slots=True, eq=False)
class Literal:
    value: bool | int | float | Char | str
    span: Span = NOWHERE


@dataclass(slots=True, eq=False)
class Form:
    """Items in parentheses."""

    items: tuple["Datum", ...]
    span: Span = NOWHERE


@dataclass(slots=True, eq=False)
class Brackets:
    """Items in square brackets."""

    items: tuple["Datum", ...]
    span: Span = NOWHERE


Datum: TypeAlias = Symbol | Literal | Form | Brackets


def form(*items: Datum | str) -> Form:
    """A generated form, in which a Python string stands for a symbol."""
    return Form(tuple(Symbol(item) if isinstance(item, str) else item for item in items))
