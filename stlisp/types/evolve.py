"""The checked `evolve` form."""

from collections.abc import Mapping
from dataclasses import dataclass

from stlisp.diagnostics import Span
from stlisp.syntax.datum import Datum, Form
from stlisp.types.definitions import Function
from stlisp.types.terms import Parameter, Type
from stlisp.types.tree import Expression, Hole, Local


@dataclass(frozen=True, eq=False)
class Block:
    """An expression with holes, checked once. It is generic in `parameters`."""

    datum: Datum
    expression: Expression
    holes: tuple[Hole, ...]
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True, eq=False)
class Evolve:
    """The step that learns `function`."""

    function: Function
    source: Form
    arguments: tuple[Local, ...]
    result: Type
    locals: tuple[Local, ...]
    using: tuple[Block, ...] | None
    also: tuple[Block, ...]
    without: tuple[Datum, ...]
    sketch: Block | None
    start: tuple[Datum, ...]
    fitness: Expression | None
    maximize: bool
    places: Mapping[str, Span]  # of each option's value, by the option's name

    def block(self, datum: Datum) -> Block:
        """The block that `datum` stands for in `:using`. A function's name becomes a call with holes."""
        raise NotImplementedError
