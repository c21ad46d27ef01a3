"""Writes a term as a person would: with what its cases share written once, and a name for what recurs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from stlisp.machine.dates import iso_text
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import expressions, head, items, measure, replaced
from stlisp.search.grammar.naming import unused
from stlisp.search.transform.concatenation import shared_length
from stlisp.search.transform.operations import IF, STRINGS, Operations
from stlisp.search.transform.ranking import Term
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.terms import FLOAT, INT, LIST, STRING, Type

_NAMES: dict[Type, tuple[str, ...]] = {
    STRING: ("part",),
    STRINGS: ("parts",),
    INT: ("n",),
    FLOAT: ("x",),
    LIST(FLOAT): ("numbers",),
}


def _needed(term: Term) -> Iterator[Term]:
    """Gives the terms that are evaluated whatever the tests say."""
    yield term
    for operand in term.operands[: 1 if term.operation.template == IF else None]:
        yield from _needed(operand)


class Writer:
    def __init__(self, operations: Operations, evolve: Evolve) -> None:
        self._operations, self._arguments, self._calls = (
            operations,
            evolve.arguments,
            CallWriter(evolve.scope),
        )
        self._name = self._calls.name

    def body(self, term: Term) -> Datum:
        """Names the largest part that recurs, if every case needs it, so that it raises no new error."""
        body = self.write(term)
        counts = Counter(flat(part) for _, part in expressions(body))
        shared = [each for each in _needed(term) if each.operands and counts[flat(self.write(each))] > 1]
        if (
            not shared
            or measure(value := self.write(largest := max(shared, key=lambda each: each.cost))).size < 3
        ):
            return body
        name = Symbol(self._fresh(body, _NAMES.get(largest.operation.type, ("moment",))))
        for path in [path for path, part in expressions(body) if flat(part) == flat(value)]:
            body = replaced(body, path, name)
        return form("let", form(form(name, value)), body)

    def table(self, key: Term, table: Mapping[Any, Any]) -> Datum:
        subject, call = self.write(key), self._calls.call
        other = self._fresh(subject, ("other",))
        arms = (form(Literal(each), self._literal(result)) for each, result in sorted(table.items()))
        message = call("concat", Literal("no example has "), call("show", other))
        failure = form("raise", form(self._calls.scope.constant(Symbol("Failure")), message))
        return form("match", subject, *arms, form(other, failure))

    def _literal(self, value: Any) -> Datum:
        return (
            self._calls.call("date", Literal(iso_text(value)))
            if isinstance(value, datetime)
            else Literal(value)
        )

    def _fresh(self, body: Datum, names: tuple[str, ...]) -> str:
        return unused(names, symbol_names(body) | {each.name for each in self._arguments})

    def write(self, term: Term) -> Datum:
        if not term.operation.template:
            return Symbol(self._arguments[term.operation.literals[0]].name)
        operands = list(map(self.write, term.operands))
        if term.operation.template == IF:
            return self._conditional(*operands)
        return self._shortened(self._operations.written(term.operation, operands))

    def _shortened(self, datum: Datum) -> Datum:
        name, call = self._name, self._calls.call
        if head(datum) in (name("nth"), name("nth-wrapped")):
            _, index, parts = items(datum)
            for whole, part in (("words", "nth-word"), ("split", "nth-field")):
                if head(parts) == name(whole):
                    return call(part, index, *items(parts)[1:])
        if head(datum) == name("join") and flat(items(datum)[1]) == '" "':
            return call("unwords", items(datum)[2])
        if head(datum) == name("join") and flat(items(datum)[1]) == '""':
            parts = items(datum)[2]
            is_mapped = head(parts) == name("map")
            return call("flat-map", *items(parts)[1:]) if is_mapped else call("flatten", parts)
        return datum

    def _pieces(self, datum: Datum) -> Sequence[Datum]:
        return items(datum)[1:] if head(datum) == self._name("concat") else [datum]

    def _concatenated(self, pieces: Sequence[Datum]) -> Datum:
        return self._calls.joined("concat", *pieces) if pieces else Literal("")

    def _conditional(self, test: Datum, then: Datum, otherwise: Datum) -> Datum:
        first, second = self._pieces(then), self._pieces(otherwise)
        texts = [list(map(flat, each)) for each in (first, second)]
        front = shared_length(*texts)
        back = shared_length(*(each[front:][::-1] for each in texts))
        if texts[0] == texts[1]:
            return then
        if front or back:
            middles = (self._concatenated(each[front : len(each) - back]) for each in (first, second))
            return self._concatenated(
                [*first[:front], self._conditional(test, *middles), *first[len(first) - back :]]
            )
        if head(otherwise) == "if":
            _, other_test, other, last = items(otherwise)
            return form("cond", form(test, then), form(other_test, other), form("else", last))
        if head(otherwise) == "cond":
            return form("cond", form(test, then), *items(otherwise)[1:])
        return form("if", test, then, otherwise)
