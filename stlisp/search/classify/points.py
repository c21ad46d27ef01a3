"""Defines scores of points, and writes them as source.

A score gives each class a sum of terms, and the class with most points wins. Points are natural logarithms of
odds against one class, which has none. A term is a weight times a condition, or times a number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple, TypeAlias

import numpy as np

from stlisp.search.classify.decision_list import Conjunction, truth_of
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import head, items
from stlisp.search.kernels.arrays import Floats
from stlisp.search.predicates.bits import as_truths
from stlisp.search.predicates.columns import Words
from stlisp.search.predicates.conditions import JOINING_LENGTH, code_length_of
from stlisp.search.predicates.features import Feature
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.syntax.datum import Brackets, Datum, Literal, form
from stlisp.types.terms import INT

BOUNDS = {"min": np.minimum, "max": np.maximum}
POINTS = "points"
INTERACTION_LENGTH = 4.0  # most columns act by themselves


@dataclass(frozen=True)
class Indicator:
    """Is 1 where all the conditions hold, and otherwise 0."""

    conditions: Conjunction

    @cached_property
    def code_length(self) -> float:
        return code_length_of(self.conditions) + INTERACTION_LENGTH * (len(self.conditions) - 1)

    @cached_property
    def bits(self) -> int:
        return reduce(and_, (condition.bits for condition in self.conditions))

    def values(self, rows: Words) -> Floats:
        return as_truths(self.bits, len(self.conditions[0].domain))[rows].astype(np.float64)


@dataclass(frozen=True)
class Amount:
    """Is a number, perhaps capped by `min` or floored by `max`. `typical` stands in where there is none."""

    feature: Feature
    typical: float
    bound: tuple[str, float] | None = None
    surcharge: float = 0.0

    @property
    def code_length(self) -> float:
        return self.feature.code_length + JOINING_LENGTH + self.surcharge

    def values(self, rows: Words) -> Floats:
        values = np.where(self.feature.present[rows], self.feature.values[rows], float(self.typical))
        return BOUNDS[self.bound[0]](values, self.bound[1]) if self.bound else values


Term: TypeAlias = Indicator | Amount


class Sum(NamedTuple):
    constant: float
    addends: list[tuple[float, Term]]


Score: TypeAlias = Sequence[Sum | None]  # by class; the one that the others are measured against has no sum


class ScoreWriter:
    def __init__(self, conditions: ConditionWriter, calls: CallWriter) -> None:
        self._conditions, self._calls, self._call = conditions, calls, calls.call

    def body(self, score: Score, labels: Sequence[Datum]) -> Datum:
        sums = list(map(self._sum, score))
        if len(labels) > 2:
            pairs = (form("tuple", *pair) for pair in zip(sums, labels, strict=True))
            return self._call("snd", self._call("max-by", self._calls.name("fst"), Brackets(tuple(pairs))))
        base = score.index(None)
        choice: Datum = self._call(">", POINTS, Literal(0))
        if not truth_of(labels[1 - base]):
            choice = form("if", choice, labels[1 - base], labels[base])
        return form("let", form(form(POINTS, sums[1 - base])), choice)

    def _sum(self, total: Sum | None) -> Datum:
        if total is None:
            return Literal(0.0)
        return self._calls.joined(
            "+", Literal(total.constant), *(self._addend(*each) for each in total.addends)
        )

    def _addend(self, weight: float, term: Term) -> Datum:
        if isinstance(term, Amount):
            return self._number(term) if weight == 1 else self._call("*", Literal(weight), self._number(term))
        test = self._calls.joined("and", *self._conditions.connected("and", term.conditions))
        return form("if", test, Literal(weight), Literal(0))

    def _number(self, amount: Amount) -> Datum:
        feature, number = amount.feature, amount.feature.datum
        if len(feature.guards) == 1 and head(feature.guards[0].pattern) in ("Some", "Option.Some"):
            number = self._call("unwrap-or", Literal(amount.typical), feature.guards[0].subject)
        else:
            number = self._conditions.guarded(feature, number, amount.typical)
        if amount.bound:
            number = self._call(amount.bound[0], number, Literal(amount.bound[1]))
        return self._call("int->float", number) if feature.type == INT else number


def points_in(body: Datum) -> list[tuple[Datum, Datum]]:
    """Reads back the points and the class of each sum in a body that `ScoreWriter` wrote."""
    if head(body) != "let":
        return [(items(pair)[1], items(pair)[2]) for pair in items(items(items(body)[1])[2])]
    _, bindings, choice = items(body)
    winner, base = items(choice)[2:] if head(choice) == "if" else (Literal(True), Literal(False))
    return [(items(items(bindings)[0])[1], winner), (Literal(0.0), base)]
