"""Turns branches and patterns into CASE, AND and OR, and decides now those that need no argument."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from stlisp.export.sql import nodes
from stlisp.export.sql.scopes import Scopes
from stlisp.export.sql.values import Known, LibraryCall, Sql, Value, parts_of
from stlisp.machine.values import Data
from stlisp.types.terms import BOOL, INT, OPTION, Applied, Type, arguments_of, is_a
from stlisp.types.tree import Destructure, Equals, Items, Local, Pattern

Later = Callable[[], Value]
_TRUE, _FALSE = Known(BOOL, True), Known(BOOL, False)


class Choices:
    def __init__(self, scopes: Scopes, call: LibraryCall) -> None:
        self._scopes, self._call = scopes, call

    def first(self, type_: Type, arms: Sequence[tuple[Later, Later]], otherwise: Later) -> Value:
        """Gives the result of the first arm whose test holds."""
        scopes, reached = self._scopes, []
        for condition, result in arms:
            if not isinstance(test := scopes.within(condition), Known):
                reached.append((scopes.sql(test), scopes.within(result)))
            elif test.value:
                otherwise = result
                break
        if not reached:
            return otherwise()
        chosen = scopes.within(otherwise)
        for test, then in reversed(reached):
            chosen = self._either(type_, test, then, chosen)
        return chosen

    def _either(self, type_: Type, test: Sql, then: Value, otherwise: Value) -> Sql:
        yes, no = self._scopes.sql(then), self._scopes.sql(otherwise)
        may_fail = test.may_fail or yes.may_fail or no.may_fail
        match [
            each.value if isinstance(each, Known) and type_ == BOOL else None for each in (then, otherwise)
        ]:
            case [True, False]:
                node = test.node
            case [False, True]:
                node = nodes.negated(test.node)
            case [True, _] if not may_fail:  # AND and OR may run both operands, in either order
                node = nodes.connected(exp.Or, test.node, no.node)
            case [_, False] if not may_fail:
                node = nodes.connected(exp.And, test.node, yes.node)
            case [False, _] if not may_fail:
                node = nodes.connected(exp.And, nodes.negated(test.node), no.node)
            case [_, True] if not may_fail:
                node = nodes.connected(exp.Or, nodes.negated(test.node), yes.node)
            case _:
                node = nodes.case(test.node, yes.node, no.node)
        return Sql(type_, node, may_fail)

    def fits(self, pattern: Pattern, value: Value) -> Value:
        if isinstance(pattern, Equals):
            return self._call("=", BOOL, value, Known(value.type, pattern.value))
        if not isinstance(pattern, Destructure | Items):
            return _TRUE
        return self._both(
            partial(self._has_shape, pattern, value), lambda: self._all_fit(self._pieces(pattern, value))
        )

    def _both(self, first: Later, second: Later) -> Value:
        return self.first(BOOL, [(first, second)], lambda: _FALSE)

    def _all_fit(self, pairs: Sequence[tuple[Pattern, Value]]) -> Value:
        return (
            self._both(partial(self.fits, *pairs[0]), partial(self._all_fit, pairs[1:])) if pairs else _TRUE
        )

    def _has_shape(self, pattern: Destructure | Items, value: Value) -> Value:
        if isinstance(pattern, Items):
            length, wanted = self._call("length", INT, value), Known(INT, len(pattern.first))
            return self._call("=" if pattern.rest is None else ">=", BOOL, length, wanted)
        if pattern.variant is None or len(pattern.variant.owner.variants) == 1:
            return _TRUE
        if isinstance(value, Known):
            return Known(BOOL, value.value.variant is pattern.variant)
        if is_a(value.type, OPTION):
            return self._call("some?" if pattern.parts else "none?", BOOL, value)
        return self._call("=", BOOL, value, Known(value.type, Data(pattern.variant)))

    def _pieces(self, pattern: Destructure | Items, value: Value) -> list[tuple[Pattern, Value]]:
        """Pairs the parts of a pattern with those of a value that has its shape."""
        if isinstance(pattern, Items):
            [item], size = arguments_of(value.type), len(pattern.first)
            nth = "nth" if isinstance(value, Known) else "%item"
            pairs = [
                (each, self._call(nth, item, Known(INT, at), value)) for at, each in enumerate(pattern.first)
            ]
            if pattern.rest:
                pairs.append((pattern.rest, self._call("drop", value.type, Known(INT, size), value)))
            return pairs
        parts: Sequence[Value]
        if isinstance(value, Known) and isinstance(value.value, Data) and isinstance(value.type, Applied):
            parts = list(map(Known, value.value.variant.fields_at(value.type), value.value.fields))
        elif is_a(value.type, OPTION):
            parts = [replace(value, type=arguments_of(value.type)[0])]
        else:
            parts = parts_of(value) if pattern.parts else []
        return list(zip(pattern.parts, parts, strict=False))

    def bound(self, pattern: Pattern, value: Value) -> Iterator[tuple[Local, Value]]:
        """Gives the variables of a pattern that fits."""
        if isinstance(pattern, Local):
            yield pattern, self._scopes.share(value, pattern.name)
        elif isinstance(pattern, Destructure | Items):
            for piece in self._pieces(pattern, value):
                yield from self.bound(*piece)
