"""What one problem's formulas may be made of, and how they are written as source and read from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from stlisp.search.grammar.costs import LEAF_COST, choice_length
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.unparse import filled
from stlisp.search.regression.dimensions import Dimensions
from stlisp.search.regression.formula import Formula, fitted, fixed, joined, make, nodes
from stlisp.search.regression.numerals import NumeralWriter
from stlisp.search.regression.operators import (
    ADD,
    CHOICE,
    CHOOSE,
    DIVIDE,
    FIRST_CALLED,
    FITTED,
    FITTED_COST,
    INPUT,
    MIN,
    MULTIPLY,
    OPERATORS,
    POW,
    SQRT,
    SQUARE,
    SUBTRACT,
    Operator,
)
from stlisp.syntax.datum import Datum, Literal, form
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block

CALLED_COST, CALLED_BITS = 1, 2.0  # the user's own functions are there to be used
INPUT_BITS = 1.0  # to say that a leaf is an input, before saying which
# Laws seldom nest functions, have a high exponent or an input for one, or add unlike powers with no factor.
ODDITY_BITS, HIGHEST_POWER = 4.0, 4
BRACKET_BITS = 2.0  # for a sum that is a factor, or is raised to a power
# On few rows, one curve passes for another if it is shifted, or if its scale happens to be 1.
SHIFT_BITS, UNSCALED_BITS = 3.0, 3.0
STRUCTURE_WEIGHT = 1.25  # on all those bits, since the best of many formulas fits well by chance


def read_formula(datum: Datum, ops: Sequence[Operator], leaf: Callable[[Datum], Formula | None]) -> Formula:
    """Parses calls of `ops`, asking `leaf` first about every part. Raises `KeyError` for anything else."""
    if found := leaf(datum):
        return found
    op = {operator.name: op for op, operator in enumerate(ops)}[head(datum) or ""]
    operands = [read_formula(operand, ops, leaf) for operand in items(datum)[1:]]
    if op == SUBTRACT and len(operands) == 1:
        return make(MULTIPLY, fixed(-1.0), *operands)
    return joined(op, operands) if ops[op].arity == 2 else make(op, *operands)


@dataclass(frozen=True, eq=False)
class FormulaGrammar:
    writer: NumeralWriter
    inputs: Sequence[Datum]
    called: Sequence[Block]  # operator `FIRST_CALLED` and those after it; the sketch is the last
    has_constants: bool
    dimensions: Dimensions

    @cached_property
    def operators(self) -> list[Operator]:
        names = [head(block.datum) if block.function else None for block in self.called]
        own = [
            Operator(name or "?", len(b.holes), CALLED_COST, CALLED_BITS)
            for name, b in zip(names, self.called, strict=True)
        ]
        return [*OPERATORS, CHOICE, *own]

    @cached_property
    def sketch(self) -> int | None:
        return len(self.operators) - 1 if self.writer.evolve.sketch else None

    @cached_property
    def ops(self) -> list[int]:
        """Lists the operators that may stand anywhere."""
        names = self.writer.names | ({"square"} if "*" in self.writer.names else set())
        every = enumerate(self.operators)
        return [op for op, each in every if (op >= FIRST_CALLED or each.name in names) and op != self.sketch]

    @property
    def is_scaled(self) -> bool:
        """Says whether any formula may be multiplied by one constant and added to another."""
        return self.has_constants and self.sketch is None and {ADD, MULTIPLY} <= set(self.ops)

    @cached_property
    def has_choices(self) -> bool:
        """Says whether a formula may be in pieces on each side of a threshold."""
        evolve = self.writer.evolve
        needed = "if", "cond", self.writer.name(">")
        return evolve.using is None and set(map(flat, evolve.without)).isdisjoint(needed)

    def allows(self, formula: Formula) -> bool:
        *inner, root = nodes(formula)
        if self.sketch is not None and root.op != self.sketch:
            return False
        return all(map(self.allows_node, inner if self.sketch is not None else [*inner, root]))

    def allows_node(self, node: Formula) -> bool:
        if node.op == CHOOSE:
            return self.has_choices
        return node.op in self.ops if node.operands else self.has_constants or not node.is_constant

    def cost(self, formula: Formula) -> int:
        leaves = {FITTED: FITTED_COST}
        return sum(
            self.operators[node.op].cost if node.operands else leaves.get(node.op, LEAF_COST)
            for node in nodes(formula)
        )

    def structure_bits(self, formula: Formula) -> float:
        """Returns the bits that name the operators, the inputs and the constants' units."""
        bits = self._measured(formula, False)[0] + self._placing_bits(formula)
        return STRUCTURE_WEIGHT * bits + self.dimensions.bits(formula)

    def _placing_bits(self, formula: Formula) -> float:
        """Returns the further bits of a single curve that is shifted, or has no scale."""
        terms = _parts(formula, (ADD, SUBTRACT))
        varying = [_parts(term, (MULTIPLY, DIVIDE)) for term in terms if not term.is_constant]
        if len(varying) != 1 or not self.is_scaled:
            return 0.0
        factors = [each for each in varying[0] if not each.is_constant]
        is_curved = any(each.operands for each in factors) or len(set(factors)) < len(factors)
        is_unscaled = len(factors) == len(varying[0]) and any(node.op == FITTED for node in nodes(formula))
        return is_curved * (SHIFT_BITS * (len(terms) > 1) + UNSCALED_BITS * is_unscaled)

    def _measured(self, formula: Formula, is_nested: bool) -> tuple[float, float]:
        """Returns those bits, and the degree in the inputs: NaN if a constant can make it anything."""
        op = formula.op
        if not formula.operands:
            return (self._input_bits, 1.0) if op == INPUT else (0.0, math.nan)
        is_function = SQUARE < op < MIN
        bits, degrees = zip(
            *[self._measured(each, is_nested or is_function) for each in formula.operands], strict=True
        )
        first, last = degrees[0], degrees[-1]
        is_odd = (is_function and is_nested) + (op == POW and not formula.operands[1].is_constant)
        if op == POW:
            degree = first * formula.operands[1].value
            is_odd += abs(formula.operands[1].value) > HIGHEST_POWER
        elif op <= SUBTRACT:
            degree, is_odd = last if math.isnan(first) else first, abs(first - last) > 0
        else:
            degree = (first + last, first - last, 2 * first, first / 2)[op - MULTIPLY] if op <= SQRT else 0.0
        brackets = (
            sum(each.op in (ADD, SUBTRACT) for each in formula.operands)
            if op in (MULTIPLY, SQUARE, SQRT, POW)
            else 0
        )
        return self.operators[op].bits + ODDITY_BITS * is_odd + BRACKET_BITS * brackets + sum(bits), degree

    @cached_property
    def _input_bits(self) -> float:
        return INPUT_BITS + choice_length(len(self.inputs))

    def parse(self, body: Datum) -> Formula | None:
        inputs = {flat(datum): number for number, datum in enumerate(self.inputs)}

        def leaf(datum: Datum) -> Formula | None:
            if isinstance(datum, Literal) and self.has_constants:
                return fitted(float(datum.value))
            return Formula(INPUT, number=inputs[flat(datum)]) if flat(datum) in inputs else None

        try:
            return read_formula(body, self.operators, leaf)
        except KeyError:
            return None

    def unparse(self, formula: Formula) -> Datum:
        op = formula.op
        if formula.is_constant:
            return self.writer.numeral(formula.value)
        if op == INPUT:
            return self.inputs[formula.number]
        if op == MULTIPLY and formula.operands[0] == fixed(-1.0) and "-" in self.writer.names:
            return self.writer.call("-", self.unparse(formula.operands[1]))
        last = formula.operands[-1]
        if op in (ADD, SUBTRACT) and last.value < 0 and {"+", "-"} <= self.writer.names:
            return self.unparse(
                make(ADD + SUBTRACT - op, formula.operands[0], last._replace(value=-last.value))
            )
        operands = [self.unparse(operand) for operand in formula.operands]
        if op == CHOOSE:
            test = self.writer.call(">", *operands[:2])
            return _conditional(test, operands[2], operands[3], is_chain=last.op == CHOOSE)
        if op >= FIRST_CALLED:
            return filled(self.called[op - FIRST_CALLED], operands)
        if op == SQUARE and "square" not in self.writer.names:
            op, operands = MULTIPLY, operands * 2
        return self.writer.call(OPERATORS[op].name, *self._flattened(op, operands))

    def _flattened(self, op: int, operands: list[Datum]) -> list[Datum]:
        """Splices a nested sum or product. Calls fold from the left, so `(+ (+ a b) c)` is `(+ a b c)`."""
        name, first = self.writer.name(OPERATORS[op].name), operands[0]
        if op < DIVIDE and head(first) == name and len(items(first)) > 2:
            return [*items(first)[1:], *operands[1:]]
        return operands


def _parts(formula: Formula, ops: tuple[int, int]) -> list[Formula]:
    """Lists the terms of a sum, or the factors above and below the line of a product."""
    return (
        [part for each in formula.operands for part in _parts(each, ops)] if formula.op in ops else [formula]
    )


def _conditional(test: Datum, then: Datum, otherwise: Datum, is_chain: bool) -> Datum:
    """Writes an `if`, or a `cond` if another choice follows."""
    if not is_chain:
        return form("if", test, then, otherwise)
    rest = items(otherwise)[1:]
    clauses = rest if head(otherwise) == "cond" else [form(*rest[:2]), form("else", rest[2])]
    return form("cond", form(test, then), *clauses)
