"""Defines what a hosted primitive, which is one that Python runs, is given and may touch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TextIO

from stlisp.diagnostics import Span
from stlisp.types.terms import Type


@dataclass
class World:
    """Holds what a program can reach outside itself. A search has none."""

    output: TextIO | None = None  # None is `sys.stdout`, whatever that is at the time
    arguments: Sequence[str] = ()


class Host(Protocol):
    """Declares as much of the runtime as a hosted primitive needs."""

    world: World | None


@dataclass(frozen=True)
class Site:
    """Describes one call of a hosted primitive in the code, with the types that it has there.

    The function takes the runtime, the site, and the arguments: decoded, unless it asks for `raw` words.
    """

    name: str
    function: Callable[..., Any] | None  # None in a search, for one that has an effect
    effect: bool
    raw: bool
    argument_types: tuple[Type, ...]
    result_type: Type
    span: Span
