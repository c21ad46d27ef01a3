"""Writes calls and literals as terms, at the costs that the primitive set gives them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from stlisp.limits import LARGEST_INT
from stlisp.machine.values import word_float
from stlisp.machine.words import FIRST_ERROR, LENGTH_BITS, START_MASK
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Request, Term, combined, hole
from stlisp.search.enumerate.bottom_up import LAMBDA_COST
from stlisp.search.enumerate.context import Leaf
from stlisp.search.evaluate.values import Frozen, is_error, parts_of, size_of, text_of, variant_of
from stlisp.search.grammar.anatomy import is_list, is_tuple
from stlisp.search.grammar.costs import FORBIDDEN, LITERAL_COST, USUAL_COST, literal_cost, number_cost
from stlisp.search.grammar.expressions import expressions, items
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.namespace import Member
from stlisp.types.terms import BOOL, CHAR, ERROR, FLOAT, INT, STRING, Type, Variant

Operand: TypeAlias = Term | Request | int | float | str  # a request becomes a hole, and a constant a literal

LARGEST_LITERAL = 200

_UNWRITABLE = Term(Symbol("?"), FORBIDDEN)
_LITERALS: dict[Type, Callable[[Frozen], bool | int | float | str]] = {
    INT: int,
    FLOAT: word_float,
    BOOL: bool,
    CHAR: lambda code: Char(chr(code)),
    STRING: text_of,
}


class Writer:
    """What the options rule out is written all the same, at a cost that no bound admits."""

    def __init__(self, primitives: PrimitiveSet) -> None:
        self._primitives, self._scope = primitives, primitives.problem.form.scope
        self._constants = {
            flat(each.datum): cost for each, cost in primitives.costs.items() if not each.holes
        }
        self._refused = set(map(flat, primitives.problem.form.without))

    def cost(self, name: str) -> int:
        """A default search may call a function that is no block by itself, such as `unwrap`."""
        return self._primitives.cost_of(name) or (USUAL_COST if self._primitives.allows(name) else FORBIDDEN)

    def term(self, operand: Operand) -> Term:
        if isinstance(operand, Term):
            return operand
        if isinstance(operand, str):
            return self._constant(Literal(operand), literal_cost(1 + len(operand)))
        if isinstance(operand, int | float):
            is_writable = isinstance(operand, float) or abs(operand) <= LARGEST_INT
            return self._constant(Literal(operand), number_cost(operand)) if is_writable else _UNWRITABLE
        if isinstance(operand, Exact) and len(operand) > 1 and operand.constant is not None:
            literal = self.literal(operand.type, operand.constant)
            return literal if literal.cost < FORBIDDEN else hole(operand)
        return hole(operand)

    def call(self, name: str, *operands: Operand) -> Term:
        parts = list(map(self.term, operands))
        if name == "concat" and len(parts) > 2:  # a block takes two operands
            return self.call(name, self.call(name, *parts[:-1]), parts[-1])
        datum = self._primitives.writer.call(name, *(part.datum for part in parts))
        return combined(datum, self.cost(name), parts)

    def construction(self, variant: Variant | None, *fields: Operand) -> Term:
        """Writes a use of a constructor, or without one a tuple."""
        name, parts = self.constructor(variant), list(map(self.term, fields))
        datum = form(name, *(part.datum for part in parts)) if parts else Symbol(name)
        return combined(datum, USUAL_COST if name in self._primitives.reserved else FORBIDDEN, parts)

    def constructor(self, variant: Variant | None) -> str:
        return self._scope.name_for(Member(variant)) if variant else "tuple"

    def copied(self, text: str) -> Term:
        """Writes a text that the rows' inputs show, which is less of a guess than any other constant."""
        literal = self.term(text)
        return literal._replace(cost=1) if literal.cost < FORBIDDEN else literal

    def negated(self, test: Term) -> Term:
        """Negates a test for less than the cost of `not`, because most tests have an opposite."""
        negation = self.call("not", test)
        return negation._replace(cost=negation.cost - USUAL_COST)

    def function(self, variables: Sequence[Leaf], body: Term) -> Term:
        """Writes a lambda. One that only passes its variables on costs what a function's name does."""
        parameters = tuple(each.datum for each in variables)
        is_named = list(map(flat, items(body.datum)[1:])) == list(map(flat, parameters))
        cost = -len(variables) if is_named else LAMBDA_COST
        return combined(form("lambda", Form(parameters), body.datum), cost, [body])

    def listed(self, *operands: Operand) -> Term:
        parts = list(map(self.term, operands))
        return combined(Brackets(tuple(part.datum for part in parts)), self.cost("list") + 1, parts)

    def literal(self, type_: Type, value: Frozen) -> Term:
        if is_error(value):
            variant = ERROR.constructor.variants[(value >> LENGTH_BITS & START_MASK) - FIRST_ERROR]
            raising = self._constant(form("raise", variant.name), LITERAL_COST)
            return _UNWRITABLE if variant.fields else raising
        if type_ in (INT, FLOAT):
            return self.term(_LITERALS[type_](value))
        datum = self.datum(type_, value) if size_of(value) <= LARGEST_LITERAL else None
        return self._constant(datum, literal_cost(size_of(value))) if datum else _UNWRITABLE

    def is_block(self, literal: Term) -> bool:
        return flat(literal.datum) in self._constants

    def datum(self, type_: Type, value: Frozen) -> Datum | None:
        """Returns None for a value that has no literal, such as a function or one of a type variable."""
        if type_ in _LITERALS:
            return Literal(_LITERALS[type_](value))
        variant, parts = variant_of(type_, value), parts_of(type_, value)
        inside = [datum for part in parts if (datum := self.datum(*part))]
        if len(inside) < len(parts) or not (variant or is_list(type_) or is_tuple(type_)):
            return None
        if is_list(type_):
            return Brackets(tuple(inside))
        name = self.constructor(variant)
        return form(name, *inside) if inside else Symbol(name)

    def _constant(self, datum: Datum, cost: int) -> Term:
        if (text := flat(datum)) in self._constants:
            return Term(datum, min(cost, self._constants[text]))
        is_refused = self._refused and any(flat(part) in self._refused for _, part in expressions(datum))
        return Term(datum, cost if self._primitives.is_default and not is_refused else FORBIDDEN)
