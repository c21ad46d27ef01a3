"""Names the recursive calls that one run of a body would otherwise make twice."""

from collections.abc import Iterator

from stlisp.search.grammar.expressions import evaluations, head, items, operands, replaced, replacing
from stlisp.search.grammar.naming import unused
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.macros import symbol_names

RESULT_NAMES = "result", "other"


def with_binding(pattern: Datum, value: Datum, body: Datum) -> Datum:
    """Joins the body's own `let`, if it is one."""
    later, inside = (items(items(body)[1]), items(body)[2]) if head(body) == "let" else ((), body)
    return form("let", form(form(pattern, value), *later), inside)


def with_calls_shared(body: Datum, callee: str, taken: set[str]) -> Datum:
    """Binds each as far out as it is sure to be made, for further out it might never end."""
    if call := next((each for each in _sure_calls(body, callee) if evaluations(each, body) > 1), None):
        name = unused(RESULT_NAMES, taken | symbol_names(body))
        inside = with_calls_shared(replacing(call, Symbol(name), body), callee, taken | {name})
        return with_binding(Symbol(name), call, inside)
    taken = taken | symbol_names(body)
    for path, operand in operands(body):
        body = replaced(body, path, with_calls_shared(operand, callee, taken))
    return body


def _sure_calls(body: Datum, callee: str) -> Iterator[Datum]:
    """Gives the calls that every run makes, on no variable of the body's own. A lambda counts as run."""
    name, inside = head(body), [each for _, each in operands(body)]
    if name == callee:
        yield body
    own = symbol_names(items(body)[1]) if name == "lambda" else set()
    if name == "let":
        own = {each for binding in items(items(body)[1]) for each in symbol_names(items(binding)[0])}
    for operand in inside[:1] if name in ("if", "match", "and", "or") else inside:
        yield from (each for each in _sure_calls(operand, callee) if own.isdisjoint(symbol_names(each)))
