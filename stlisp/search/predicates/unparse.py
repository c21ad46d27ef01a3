"""Writes conditions as source that a person might have written."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stlisp.machine.tables import variants_of
from stlisp.machine.values import is_word
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.calls import CallWriter, joined
from stlisp.search.predicates.conditions import Comparison, Condition, Count, QuantityScale, Relation, XOfN
from stlisp.search.predicates.features import Feature
from stlisp.syntax.datum import Brackets, Datum, Literal, Symbol, form
from stlisp.syntax.reader import read_text
from stlisp.types.terms import BOOL, INT, Type

_OPPOSITES = {"=": "!=", "<=": ">", ">": "<=", "<": ">="}
_MARGIN = 0.2  # the share of a gap in the data, at each end, that a threshold keeps clear of


class ConditionWriter:
    def __init__(self, harness: Harness) -> None:
        self._show = harness.compiler.show
        self._unhidden = harness.problem.form.scope.constant
        writer = CallWriter(harness.problem.form.scope)
        self._call, self._name = writer.call, writer.name

    def constant(self, type_: Type, word: int) -> Datum:
        [datum] = read_text(self._show(type_, word), "<constant>")
        return self._unhidden(datum)

    def condition(self, condition: Condition) -> Datum:
        if isinstance(condition, Relation):
            operator = _OPPOSITES[condition.operator] if condition.negated else condition.operator
            return self._call(operator, condition.left.datum, condition.right.datum)
        return self.guarded(condition.scale.feature, self._test(condition), condition.negated)

    def guarded(self, feature: Feature | XOfN, datum: Datum, otherwise: float) -> Datum:
        for subject, pattern in reversed(feature.guards if isinstance(feature, Feature) else ()):
            datum = form("match", subject, form(pattern, datum), form("_", Literal(otherwise)))
        return datum

    def connected(self, connective: str, conditions: Sequence[Condition]) -> list[Datum]:
        """Writes the operands of `and` or `or`. Three or more constants for one feature become a list."""
        groups: dict[object, list[Condition]] = {}
        for each in conditions:
            is_listed = _is_membership(each) and each.negated == (connective == "and")
            key = each.scale if is_listed and isinstance(each, Comparison) else each
            groups.setdefault(key, []).append(each)
        operands: list[Datum] = []
        for group in groups.values():
            tests = [each for each in group if isinstance(each, Comparison)]
            operands += [self._membership(tests)] if len(tests) > 2 else map(self.condition, group)
        return operands

    def _membership(self, tests: Sequence[Comparison]) -> Datum:
        constants = Brackets(tuple(map(self._point, sorted(tests, key=lambda test: test.point))))
        return self._signed(
            self._call("contains?", self._quantity(tests[0].scale), constants), tests[0].negated
        )

    def _signed(self, datum: Datum, negated: bool) -> Datum:
        return self._call("not", datum) if negated else datum

    def _test(self, test: Comparison) -> Datum:
        scale, quantity, value = test.scale, test.scale.quantity, test.scale.points[test.point]
        if isinstance(quantity, Feature) and quantity.type == BOOL:
            return self._signed(quantity.datum, test.negated == bool(value))
        if isinstance(quantity, Count) and value == 0:
            return self._quantified(quantity, (test.operator == ">") != test.negated)
        if test.negated and test.operator == "=" and _has_two_values(scale):
            return self._test(replace(test, negated=False, point=1 - test.point))
        operator = _OPPOSITES[test.operator] if test.negated and not scale.has_nan else test.operator
        comparison = self._call(operator, self._quantity(scale), self._point(test))
        return self._signed(comparison, test.negated and scale.has_nan)

    def _point(self, test: Comparison) -> Datum:
        scale, points = test.scale, test.scale.points
        if test.operator != "=":
            return Literal(scale.threshold(test.point, _MARGIN) if test.threshold is None else test.threshold)
        if not isinstance(feature := scale.quantity, Feature):
            return Literal(int(points[test.point]))
        place = np.argmax((scale.values == points[test.point]) & feature.present)
        return self.constant(feature.type, int(feature.words[place]))

    def _quantity(self, scale: QuantityScale) -> Datum:
        match scale.quantity:
            case Count() as count:
                return self._over("count", count, "and", count.conditions)
            case XOfN(conditions=conditions):
                truths = Brackets(tuple(map(self.condition, conditions)))
                return self._call("count", self._name("identity"), truths)
        return scale.quantity.datum

    def _quantified(self, count: Count, is_some: bool) -> Datum:
        first, *others = count.conditions
        is_sole = _is_membership(first) and not (others or first.negated)
        if is_sole and isinstance(first, Comparison) and first.scale.quantity is count.items.features[0]:
            return self._signed(self._call("contains?", self._point(first), count.lists.datum), not is_some)
        if is_some:
            return self._over("any?", count, "and", count.conditions)
        return self._over("all?", count, "or", [each.opposite for each in count.conditions])

    def _over(self, function: str, count: Count, connective: str, conditions: Sequence[Condition]) -> Datum:
        body = joined(connective, self.connected(connective, conditions))
        return self._call(
            function, form("lambda", form(Symbol(count.items.variable)), body), count.lists.datum
        )


def _has_two_values(scale: QuantityScale) -> bool:
    """Says whether to write `(= x b)` for `(!= x a)`: the type has two values, or is a flag of 0 and 1."""
    feature = scale.quantity
    if not isinstance(feature, Feature) or len(scale.points) != 2 or not is_word(feature.type):
        return False
    return len(variants_of(feature.type)) == 2 or (feature.type == INT and scale.points.tolist() == [0, 1])


def _is_membership(condition: Condition) -> bool:
    """Says whether a condition tests a feature that always has a value for equality with a constant."""
    if not isinstance(condition, Comparison) or condition.operator != "=":
        return False
    feature = condition.scale.quantity
    return isinstance(feature, Feature) and not feature.guards and feature.type != BOOL
