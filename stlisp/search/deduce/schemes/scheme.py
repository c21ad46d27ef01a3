"""A recursion scheme, and the source that it has once it is filled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stlisp.search.grammar.expressions import Path, expressions, head, items, operands, replaced
from stlisp.search.grammar.unparse import filled
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block


class Role(NamedTuple):
    """Says what a hole is likely to hold."""

    is_slight: bool = False  # whether that is seldom more than one call
    reads: frozenset[str] | None = None  # it reads one of these; by default, of the results that it sees
    hidden: str = ""  # a variable whose value is known there, so that it is plainer to write that


STEP, START, END = Role(), Role(True, frozenset()), Role(True)


@dataclass(frozen=True, eq=False)
class RecursionScheme:
    """A user's `:sketch` is a scheme with no subject."""

    block: Block
    cost: int
    subject: int | None = None  # the argument that it goes over
    costs: Mapping[str, int] = field(default_factory=dict)  # of the variables that do not cost 1 in a hole
    results: frozenset[str] = frozenset()  # the variables that hold what the steps so far have made
    calls: Mapping[str, Datum] = field(default_factory=dict)  # what some of those stand for
    roles: Mapping[Datum, Role] = field(default_factory=dict)  # of the holes that are not plain steps
    cases: tuple[Block, ...] = ()  # the ways to give a hole a case: their last two holes are its branches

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
        if head(datum) == "match":
            return _without_needless_arms(datum)
        if head(datum) != "let" or isinstance(items(datum)[1], Symbol):
            return datum
        _, bindings, body = items(datum)
        kept: list[Datum] = []
        for name, value in map(items, items(bindings)):
            if call := self.calls.get(flat(name)):
                body = _replacing(name, call, body)
                if _evaluations(call, body) > 1:
                    kept.append(form(name, call))
                    body = _replacing(call, name, body)
            elif items(value) and (_evaluations(name, body) > 1 or len(_places(name, body)) > 1):
                kept.append(form(name, value))
            else:
                body = _replacing(name, value, body)
        return form("let", Form(tuple(kept)), body) if kept else body


def _without_needless_arms(match: Datum) -> Datum:
    """Drops the arms for literals that do as the last one does, which is for any other value."""
    _, subject, *arms, last = items(match)
    if not all(isinstance(items(arm)[0], Literal) for arm in arms) or flat(items(last)[0]) != "_":
        return match
    kept = [arm for arm in arms if flat(items(arm)[1]) != flat(items(last)[1])]
    return form("match", subject, *kept, last) if kept else items(last)[1]


def _places(part: Datum, body: Datum) -> list[Path]:
    return [path for path, each in expressions(body) if flat(each) == flat(part)]


def _replacing(old: Datum, new: Datum, body: Datum) -> Datum:
    for path in _places(old, body):
        body = replaced(body, path, new)
    return body


def _evaluations(part: Datum, body: Datum) -> int:
    """Counts how often one run of the body may evaluate the part. Within a lambda, that counts as twice."""
    if flat(body) == flat(part):
        return 1
    counts = [_evaluations(part, each) for _, each in operands(body)]
    if head(body) in ("if", "match"):
        return counts[0] + max(counts[1:])
    return sum(counts) * (2 if head(body) == "lambda" else 1)
