"""Views a body as a tree of expressions, with parts, a size and a depth.

A call is one node above its arguments, as in the papers. Patterns, parameters and types are not nodes, and
a leaf has depth 1.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.syntax.printer import flat

Path: TypeAlias = tuple[int, ...]  # an index into the items of each enclosing form


class Measures(NamedTuple):
    size: int
    depth: int
    literals: int


def head(datum: Datum) -> str | None:
    """Returns the name at the front of a form."""
    if isinstance(datum, Form) and datum.items and isinstance(datum.items[0], Symbol):
        return datum.items[0].name
    return None


def items(datum: Datum) -> tuple[Datum, ...]:
    return datum.items if isinstance(datum, Form | Brackets) else ()


def operands(datum: Datum) -> list[tuple[Path, Datum]]:
    """Returns the expressions directly inside `datum`, each with its path from there."""
    inside = items(datum)
    if not inside:
        return []
    match head(datum):
        case None:
            return _within(datum, (), 0)
        case "lambda" | "the" | "locals" | "set!":
            return _within(datum, (), 2)
        case "let":
            place = 2 if isinstance(inside[1], Symbol) else 1
            values = [
                ((*path, 1), items(binding)[1]) for path, binding in _within(inside[place], (place,), 0)
            ]
            return values + _within(datum, (), place + 1)
        case "for" | "with-dim":
            return [((1, 1), items(inside[1])[1]), *_within(datum, (), 2)]
        case "match" | "try":
            arms = _within(datum, (), 2)
            return [((1,), inside[1]), *(step for path, arm in arms for step in _within(arm, path, 1))]
        case "cond":
            clauses = _within(datum, (), 1)
            return [step for path, each in clauses for step in _within(each, path, head(each) == "else")]
    return _within(datum, (), 1)


def _within(datum: Datum, path: Path, first: int) -> list[tuple[Path, Datum]]:
    """Returns the items from `first` on, of a datum that is at `path`."""
    return [((*path, index), item) for index, item in enumerate(items(datum)[first:], first)]


def expressions(datum: Datum, path: Path = ()) -> Iterator[tuple[Path, Datum]]:
    """Yields `datum` and every expression inside it, outermost first."""
    yield path, datum
    for step, operand in operands(datum):
        yield from expressions(operand, path + step)


def rebuilt(datum: Datum, inside: tuple[Datum, ...]) -> Datum:
    """Returns a form or brackets like `datum`, with other items."""
    return Brackets(inside) if isinstance(datum, Brackets) else Form(inside)


def replaced(datum: Datum, path: Path, new: Datum) -> Datum:
    if not path:
        return new
    inside, index = items(datum), path[0]
    return rebuilt(datum, (*inside[:index], replaced(inside[index], path[1:], new), *inside[index + 1 :]))


def places_of(part: Datum, body: Datum) -> list[Path]:
    return [path for path, each in expressions(body) if flat(each) == flat(part)]


def replacing(old: Datum, new: Datum, body: Datum) -> Datum:
    for path in places_of(old, body):
        body = replaced(body, path, new)
    return body


def evaluations(part: Datum, body: Datum) -> int:
    """Counts how often one run of the body may evaluate the part. Within a lambda, that counts as twice."""
    if flat(body) == flat(part):
        return 1
    counts = [evaluations(part, each) for _, each in operands(body)]
    if head(body) in ("if", "match"):
        return counts[0] + max(counts[1:])
    return sum(counts) * (2 if head(body) == "lambda" else 1)


def measure(datum: Datum) -> Measures:
    size, depth, literals = 0, 0, int(isinstance(datum, Literal))
    for _, operand in operands(datum):
        below = measure(operand)
        size, depth, literals = size + below.size, max(depth, below.depth), literals + below.literals
    own = head(datum) != "the"
    return Measures(size + own, depth + own, literals)
