"""Defines datums, the nested data that the reader makes of a program and the printer takes."""

from dataclasses import dataclass
from typing import TypeAlias

from stlisp.diagnostics import NOWHERE, Span


class Char(str):
    """A character is one code point, told apart from a string of length one."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Symbol:
    """A symbol is a name. Options such as `:seed`, arrows, fields and `?` are symbols too."""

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
    """Makes a generated form, in which a Python string stands for a symbol."""
    return Form(tuple(Symbol(item) if isinstance(item, str) else item for item in items))
