"""Expressions with their costs and their holes. A hole says what is asked of the part that goes there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from stlisp.search.deduce.specs import Exact, Spec
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.context import Context
from stlisp.search.evaluate.values import Column, Frozen
from stlisp.search.grammar.costs import BITS_PER_COST
from stlisp.search.grammar.unparse import substituted
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.terms import Type

ByCall: TypeAlias = Sequence[Sequence[Frozen]]  # for each row, a value for each call of a lambda


class Argument(NamedTuple):
    type: Type
    values: ByCall  # those beyond the lambda's last call are ignored
    names: str = ""  # the ones to prefer, if not those that suit its type


@dataclass(frozen=True, eq=False)
class LambdaExamples:
    """Asks for a function, by examples."""

    parameters: Sequence[Argument]
    type: Type
    results: ByCall

    def flattened(self, values: ByCall) -> Column:
        pairs = zip(values, self.results, strict=True)
        return tuple([value for own, results in pairs for value in own[: len(results)]])

    @cached_property
    def rows(self) -> list[int]:
        """Gives the row in which each call is made."""
        return [row for row, results in enumerate(self.results) for _ in results]

    @cached_property
    def spec(self) -> Exact:
        return Exact(self.type, self.flattened(self.results))

    @property
    def bits(self) -> float:
        return self.spec.bits

    @cached_property
    def is_possible(self) -> bool:
        """Says whether there are calls, and equal arguments within a row have equal results."""
        return bool(self.rows) and self._repeats(self.rows) is not None

    @cached_property
    def repeats(self) -> int:
        """Counts the calls that repeat another, if the parameters alone decide every result."""
        return self._repeats() or 0

    def _repeats(self, *keys: Sequence[Frozen]) -> int | None:
        arguments = list(zip(*keys, *(self.flattened(each.values) for each in self.parameters), strict=True))
        distinct = len(set(arguments))
        is_function = len(set(zip(arguments, self.spec.values, strict=True))) == distinct
        return len(arguments) - distinct if is_function else None


class Elsewhere(NamedTuple):
    """Asks for an expression over other leaves, such as an arm of a `match`."""

    context: Context
    spec: Spec

    @property
    def bits(self) -> float:
        return self.spec.bits


class Conditional(NamedTuple):
    """Asks for what can be said only when the other holes are filled. It is given their terms, in order."""

    request: Callable[..., Spec | LambdaExamples | None]
    bits: float = 0.0


Request: TypeAlias = Spec | LambdaExamples | Elsewhere | Conditional


class Hole(NamedTuple):
    symbol: Symbol
    request: Request


class Term(NamedTuple):
    """`cost` leaves out the holes. `doubt` is the evidence that some part lacks to rule out a chance fit."""

    datum: Datum
    cost: int
    doubt: float = 0.0
    holes: tuple[Hole, ...] = ()
    is_enumerated: bool = False
    entries: tuple[tuple[Bank, int], ...] = ()  # the parts that are from banks
    runners_up: tuple[tuple[Datum, Datum], ...] = ()  # parts, each with a dearer term for its spec

    @property
    def bits(self) -> float:
        """Returns the length of a description of the term, and of all that its holes ask for."""
        return BITS_PER_COST * self.cost + sum(hole.request.bits for hole in self.holes)

    def filled(self, parts: Sequence["Term"]) -> "Term":
        """Puts the parts in the first holes. Their own holes come after the rest."""
        pairs = zip(self.holes, parts, strict=False)
        datum = substituted(self.datum, {hole.symbol: part.datum for hole, part in pairs})
        return combined(datum, 0, [self._replace(holes=self.holes[len(parts) :]), *parts])


def combined(datum: Datum, cost: int, parts: Sequence[Term]) -> Term:
    """Gives `datum` the holes and the doubts of its parts, and their costs beside its own."""
    doubt = max((part.doubt for part in parts), default=0.0)
    holes = tuple([hole for part in parts for hole in part.holes])
    entries = tuple([entry for part in parts for entry in part.entries])
    runners_up = tuple([pair for part in parts for pair in part.runners_up])
    return Term(datum, cost + sum(part.cost for part in parts), doubt, holes, False, entries, runners_up)


def hole(request: Request) -> Term:
    symbol = Symbol("?")
    return Term(symbol, 0, holes=(Hole(symbol, request),))


def term_of(bank: Bank, entry: int) -> Term:
    cost = int(bank.prices(np.array([entry]))[0])
    return Term(bank.datum(entry), cost, is_enumerated=True, entries=((bank, entry),))
