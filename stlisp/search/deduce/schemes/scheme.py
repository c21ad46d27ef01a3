"""A recursion scheme, and the source that it has once it is filled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stlisp.search.grammar.expressions import (
    evaluations,
    head,
    items,
    operands,
    places_of,
    replaced,
    replacing,
)
from stlisp.search.grammar.unparse import filled
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block


@dataclass(frozen=True, eq=False)
class RecursionScheme:
    """A user's `:sketch` is a scheme with no subject."""

    block: Block
    cost: int
    subject: int | None = None  # the argument that it goes over
    costs: Mapping[str, int] = field(default_factory=dict)  # of the variables that do not cost 1 in a hole
    results: frozenset[str] = frozenset()  # the variables that hold what the steps so far have made
    calls: Mapping[str, Datum] = field(default_factory=dict)  # what some of those stand for

    @property
    def is_structural(self) -> bool:
        return head(self.block.datum) == "match"

    def body(self, fillings: Sequence[Datum]) -> Datum:
        body = filled(self.block, fillings)
        return body if self.subject is None else self._tidied(body)

    def _tidied(self, datum: Datum) -> Datum:
        """Keeps only the `let`s that save work: fillings have the calls, and not the variables for them."""
        for path, operand in operands(datum):
            datum = replaced(datum, path, self._tidied(operand))
        if head(datum) == "the" and (flat(items(datum)[1]) in ("Int", "Bool") or head(items(datum)[-1])):
            return items(datum)[-1]
        if head(datum) != "let" or isinstance(items(datum)[1], Symbol):
            return datum
        _, bindings, body = items(datum)
        kept: list[Datum] = []
        for name, value in map(items, items(bindings)):
            if call := self.calls.get(flat(name)):
                body = replacing(name, call, body)
                if evaluations(call, body) > 1:
                    kept.append(form(name, call))
                    body = replacing(call, name, body)
            elif items(value) and (evaluations(name, body) > 1 or len(places_of(name, body)) > 1):
                kept.append(form(name, value))
            else:
                body = replacing(name, value, body)
        return form("let", Form(tuple(kept)), body) if kept else body
