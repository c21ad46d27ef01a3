"""A body as a tree of expressions: its parts, size and depth.

A call is one node above its arguments, as in the papers. Patterns, parameters and types are not nodes, and
a leaf has depth 1.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol

Path: TypeAlias = tuple[int, ...]  # an index into the items of each enclosing form


class Measures(NamedTuple):
    size: int
    depth: int
    literals: int


def head(datum: Datum) -> str | None:
    """The name at the front of a form."""
    if isinstance(datum, Form) and datum.items and isinstance(datum.items[0], Symbol):
        return datum.items[0].name
    return None


def items(datum: Datum) -> tuple[Datum, ...]:
    return datum.items if isinstance(datum, Form | Brackets) else ()


def operands(datum: Datum) -> list[tuple[Path, Datum]]:
    """The expressions directly inside `datum`, each with its path from there."""
    return [(path, at(datum, path)) for path in _operand_paths(datum)]


def _operand_paths(datum: Datum) -> list[Path]:
    inside = items(datum)

    def within(path: Path, first: int) -> list[Path]:
        return [(*path, index) for index in range(first, len(items(at(datum, path))))]

    match head(datum):
        case None:
            return within((), 0)
        case "lambda" | "the" | "locals" | "set!":
            return within((), 2)
        case "let":
            bindings = 2 if isinstance(inside[1], Symbol) else 1
            return [(*binding, 1) for binding in within((bindings,), 0)] + within((), bindings + 1)
        case "for" | "with-dim":
            return [(1, 1), *within((), 2)]
        case "match" | "try":
            return [(1,), *(path for arm in range(2, len(inside)) for path in within((arm,), 1))]
        case "cond":
            clauses = enumerate(inside[1:], 1)
            return [
                path for index, clause in clauses for path in within((index,), int(head(clause) == "else"))
            ]
    return within((), 1)


def expressions(datum: Datum, path: Path = ()) -> Iterator[tuple[Path, Datum]]:
    """`datum` and every expression inside it, outermost first."""
    yield path, datum
    for step, operand in operands(datum):
        yield from expressions(operand, path + step)


def at(datum: Datum, path: Path) -> Datum:
    for index in path:
        datum = items(datum)[index]
    return datum


def rebuilt(datum: Datum, inside: tuple[Datum, ...]) -> Datum:
    """A form or brackets like `datum`, with other items."""
    return Brackets(inside) if isinstance(datum, Brackets) else Form(inside)


def replaced(datum: Datum, path: Path, new: Datum) -> Datum:
    if not path:
        return new
    inside, index = items(datum), path[0]
    return rebuilt(datum, (*inside[:index], replaced(inside[index], path[1:], new), *inside[index + 1 :]))


def measure(datum: Datum) -> Measures:
    below = [measure(operand) for _, operand in operands(datum)]
    if head(datum) == "the":
        return below[0]
    return Measures(
        1 + sum(part.size for part in below),
        1 + max((part.depth for part in below), default=0),
        isinstance(datum, Literal) + sum(part.literals for part in below),
    )
