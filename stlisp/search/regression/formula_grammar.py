"""What one problem's formulas may be made of, and how they are written as source and read from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from stlisp.search.grammar.costs import LEAF_COST
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.unparse import filled
from stlisp.search.regression.formula import Formula, fitted, fixed, joined, make, nodes
from stlisp.search.regression.numerals import NumeralWriter
from stlisp.search.regression.operators import (
    ADD,
    DIVIDE,
    FIRST_CALLED,
    FITTED,
    FITTED_COST,
    INPUT,
    MULTIPLY,
    OPERATORS,
    SQUARE,
    SUBTRACT,
    Operator,
)
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block

CALLED_COST = 1  # the user's own functions are there to be used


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

    @cached_property
    def operators(self) -> list[Operator]:
        names = [head(block.datum) if block.function else None for block in self.called]
        own = [
            Operator(name or "?", len(b.holes), CALLED_COST)
            for name, b in zip(names, self.called, strict=True)
        ]
        return [*OPERATORS, *own]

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

    def allows(self, formula: Formula) -> bool:
        *inner, root = nodes(formula)
        if self.sketch is not None and root.op != self.sketch:
            return False
        return all(map(self.allows_node, inner if self.sketch is not None else [*inner, root]))

    def allows_node(self, node: Formula) -> bool:
        return node.op in self.ops if node.operands else self.has_constants or not node.is_constant

    def cost(self, formula: Formula) -> int:
        leaves = {FITTED: FITTED_COST}
        return sum(
            self.operators[node.op].cost if node.operands else leaves.get(node.op, LEAF_COST)
            for node in nodes(formula)
        )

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
