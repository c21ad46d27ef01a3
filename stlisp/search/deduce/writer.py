"""Puts terms together, and keeps count of their cost."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from stlisp.limits import LARGEST_INT
from stlisp.machine.values import word_float
from stlisp.machine.words import FIRST_ERROR, LENGTH_BITS, START_MASK
from stlisp.search.enumerate.bottom_up import LAMBDA_COST
from stlisp.search.enumerate.context import Context, Goal, Leaf, Term
from stlisp.search.enumerate.operations import Vocabulary
from stlisp.search.enumerate.queries import run_rows
from stlisp.search.enumerate.values import (
    Column,
    Frozen,
    all_parts,
    freeze,
    is_error,
    parts_of,
    size_of,
    text_of,
    thaw,
    variant_of,
)
from stlisp.search.grammar.anatomy import is_list, is_tuple
from stlisp.search.grammar.defaults import USUAL_COST
from stlisp.search.grammar.expressions import expressions, items
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.namespace import Member
from stlisp.types.terms import BOOL, CHAR, ERROR, FLOAT, INT, STRING, Type
from stlisp.types.tree import Local

LITERAL_COST = 3
DEAREST_LITERAL = 7
LONE_LITERAL_COST = 6  # added for a value that only one row has, which is a piece of a table
LARGEST_LITERAL = 200

_LITERALS: dict[Type, Callable[[Frozen], bool | int | float | str]] = {
    INT: int,
    FLOAT: word_float,
    BOOL: bool,
    CHAR: lambda code: Char(chr(code)),
    STRING: text_of,
}


def combined(datum: Datum, cost: int, parts: Sequence[Term]) -> Term:
    return Term(
        datum, cost + sum(part.cost for part in parts), max((part.doubt for part in parts), default=0.0)
    )


class Writer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._primitives = vocabulary, vocabulary.primitives
        self._constants = {
            flat(block.datum): cost for block, cost in self._primitives.costs.items() if not block.holes
        }
        self._refused = set(map(flat, vocabulary.problem.form.without))

    def has(self, *names: str) -> bool:
        return all(map(self._primitives.cost_of, names))

    def may_use(self, *names: str) -> bool:
        """Whether these may be used although they are no blocks by themselves."""
        return all(map(self._primitives.allows, names))

    def call(self, name: str, *operands: Term) -> Term:
        """Of a library function that is a block."""
        datum = form(self._primitives.name(name), *(operand.datum for operand in operands))
        return combined(datum, self._primitives.cost_of(name) or USUAL_COST, operands)

    def name(self, name: str) -> Term:
        """Of a library function that is a block, as a value."""
        return Term(Symbol(self._primitives.name(name)), self._primitives.cost_of(name) or USUAL_COST)

    def negated(self, test: Term) -> Term:
        """It costs little, because most tests have an opposite."""
        return self.call("not", test)._replace(cost=test.cost + 1)

    def function(self, variables: Sequence[Leaf], body: Term) -> Term:
        """It costs less if it only passes its variables on, as then it is a function's name."""
        parameters = tuple(each.datum for each in variables)
        is_named = list(map(flat, items(body.datum)[1:])) == list(map(flat, parameters))
        cost = -len(variables) if is_named else LAMBDA_COST
        return combined(form("lambda", Form(parameters), body.datum), cost, [body])

    def listed(self, terms: Sequence[Term]) -> Term:
        return combined(Brackets(tuple(term.datum for term in terms)), LITERAL_COST, terms)

    def number(self, value: float) -> Term | None:
        if isinstance(value, int) and abs(value) > LARGEST_INT:
            return None
        digits = len(repr(value).strip("-0.").replace(".", ""))
        return self._constant(Literal(value), min(LITERAL_COST + max(0, digits - 1), DEAREST_LITERAL))

    def literal(self, term: Type, value: Frozen, rows: int) -> Term | None:
        """A value that so many rows have, if a program may write it."""
        if is_error(value):
            variant = ERROR.constructor.variants[(value >> LENGTH_BITS & START_MASK) - FIRST_ERROR]
            return None if variant.fields else self._constant(form("raise", variant.name), LITERAL_COST)
        if term in (INT, FLOAT):
            written = self.number(value if term == INT else word_float(value))
        elif size_of(value) > LARGEST_LITERAL or not (datum := self.datum(term, value)):
            return None
        else:
            written = self._constant(datum, min(LITERAL_COST + size_of(value) // 4, DEAREST_LITERAL))
        if written and rows == 1 and flat(written.datum) not in self._constants:
            return written._replace(cost=written.cost + LONE_LITERAL_COST)
        return written

    def run(self, term: Term, context: Context) -> Column:
        """A term's values on the rows of a context."""
        harness, evolve = self._vocabulary.harness, self._vocabulary.problem.form
        leaves = [leaf for leaf in context.leaves if isinstance(leaf.datum, Symbol)]
        inner = [Local(flat(leaf.datum), leaf.type) for leaf in leaves[len(evolve.arguments) :]]
        expression = evolve.scope.block(term.datum, None, inner).expression
        code = harness.compiler.expression(expression, [*evolve.arguments, *inner], self._vocabulary.instance)
        return self.run_code(code, Context(tuple(leaves)))

    def wrong_rows(self, term: Term, context: Context, goal: Goal) -> list[int]:
        pairs = enumerate(zip(self.run(term, context), goal.values, strict=True))
        different = ((row, got, wanted) for row, (got, wanted) in pairs if got != wanted)
        return [
            row for row, got, wanted in different if is_error(got) or not self.is_same(goal.type, got, wanted)
        ]

    def run_code(self, function: int, context: Context) -> Column:
        """What a function of the leaves gives on the verifier's machine, which is then as it was."""
        harness = self._vocabulary.harness
        runtime, base = harness.runtime, harness.runtime.state.top
        inputs = np.array(
            [[thaw(runtime, value) for value in leaf.values] for leaf in context.leaves], np.int64
        ).T.copy()
        results = np.zeros(len(inputs), np.int64)
        run_rows(runtime.address, function, inputs, harness.problem.step_limit, results)
        values = tuple([freeze(runtime, word) for word in results.tolist()])
        runtime.state.top = runtime.state.mark = runtime.state.protected = base
        return values

    def is_same(self, term: Type, a: Frozen, b: Frozen) -> bool:
        """Floats may differ within the tolerance."""
        pairs = all_parts(term, a), all_parts(term, b)
        tolerance = self._vocabulary.problem.settings.tolerance
        return len(pairs[0]) == len(pairs[1]) and all(
            math.isclose(word_float(x), word_float(y), rel_tol=tolerance, abs_tol=tolerance)
            if kind == other == FLOAT
            else x == y
            or bool(
                parts_of(kind, x) and variant_of(kind, x) == variant_of(other, y) and size_of(x) == size_of(y)
            )
            for (kind, x), (other, y) in zip(*pairs, strict=True)
        )

    def _constant(self, datum: Datum, cost: int) -> Term | None:
        text = flat(datum)
        if text in self._constants:
            return Term(datum, min(cost, self._constants[text]))
        is_refused = (
            any(flat(part) in self._refused for _, part in expressions(datum)) if self._refused else False
        )
        return Term(datum, cost) if self._primitives.is_default and not is_refused else None

    def datum(self, term: Type, value: Frozen) -> Datum | None:
        """None for a value that has no literal, such as a function or one of a type variable."""
        if term in _LITERALS:
            return Literal(_LITERALS[term](value))
        variant, parts = variant_of(term, value), parts_of(term, value)
        inside = [datum for part in parts if (datum := self.datum(*part))]
        if len(inside) < len(parts) or not (variant or is_list(term) or is_tuple(term)):
            return None
        if is_list(term):
            return Brackets(tuple(inside))
        name = self._vocabulary.problem.form.scope.name_for(Member(variant)) if variant else "tuple"
        return form(name, *inside) if inside else Symbol(name)
