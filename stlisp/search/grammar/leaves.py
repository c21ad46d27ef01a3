"""Gives the smallest expressions of a type, which stand in wherever any will do."""

from collections.abc import Iterable, Iterator

from stlisp.syntax.datum import Brackets, Datum, Literal, Symbol
from stlisp.types.terms import BOOL, FLOAT, INT, LIST, STRING, Applied, Type
from stlisp.types.tree import Local

_CONSTANTS: dict[Type, tuple[bool | int | float, ...]] = {INT: (0, 1), FLOAT: (0.0, 1.0), BOOL: (True, False)}


def leaves(variables: Iterable[Local], wanted: Type | None) -> Iterator[Datum]:
    """Yields the variables and the small constants of a type."""
    yield from (Symbol(variable.name) for variable in variables if variable.type == wanted)
    if wanted is not None:
        yield from map(Literal, _CONSTANTS.get(wanted, ()))
    if isinstance(wanted, Applied) and wanted.constructor is LIST:
        yield Literal("") if wanted == STRING else Brackets(())
