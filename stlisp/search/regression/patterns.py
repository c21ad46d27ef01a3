"""The patterns from which formulas are built, as far as a problem's grammar allows them.

`a` and `b` are a pattern's operands. In a graft, `a` is a node of the parent and `b` a new feature, and each
graft of one kind changes `a` in the same way to first order; `tree_builder.ESTIMATES` names the other words.
"""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from stlisp.search.grammar.costs import LEAF_COST, relative_chance
from stlisp.search.regression.formula import Formula, encode, fitted, fixed, make, nodes
from stlisp.search.regression.formula_grammar import FormulaGrammar, read_formula
from stlisp.search.regression.operators import (
    ESTIMATE,
    INPUT,
    MULTIPLY,
    OPERAND,
    OPERATORS,
    SCALE_FREE,
    Indexes,
)
from stlisp.search.regression.tree_builder import ESTIMATES, Patterns
from stlisp.search.regression.variation import ADD_TO, KINDS, LOOSEN, LOWER, MULTIPLY_BY, RAISE, REPLACE, WRAP
from stlisp.syntax.datum import Datum, Literal, Symbol
from stlisp.syntax.reader import read_text

DRAWS = 512

# Features of the bank beyond the operators themselves, by cost.
_EXTRA_BUILDERS = {
    2: "(/ 1 a) (+ a 1.0) (- 1.0 a)",
    3: "(exp (* -1.0 a))",
    4: "(sin (* 2.0 a)) (cos (* 2.0 a)) (sin (* 0.5 a)) (cos (* 0.5 a))",
}
_FITTED = {
    ADD_TO: "(+ a (* slope b)) (+ a (* slope b)) (+ a (+ (* slope b) (* -1 slope mean)))",
    MULTIPLY_BY: """
        (* a (* slope (+ b (- (/ 1 slope) mean))))
        (* a (* slope (+ b (- (/ 1 slope) mean))))
        (/ a (* (* -1 slope) (- b (+ (/ 1 slope) mean))))
        (/ a (* (* -1 slope) (- b (+ (/ 1 slope) mean))))
        (* a (* (exp (* slope b)) (exp (* -1 slope mean))))
        (* a (sqrt (+ (* 2 slope b) (- 1 (* 2 slope mean)))))
        (/ a (sqrt (- (+ 1 (* 2 slope mean)) (* 2 slope b))))
        (* a (/ b mean)) (* a (* slope b)) (* mean (/ a b))""",
    REPLACE: "(+ (* slope b) (- level (* slope mean))) (* slope b) (* (/ level mean) b) b",
    RAISE: """(* a (/ b mean)) (* a (/ b mean)) (* a (/ b mean)) (* a (/ (square b) (square mean)))
        (* a (sqrt (/ b mean))) (* a (pow (/ b mean) slope))""",
    LOWER: """(* mean (/ a b)) (* mean (/ a b)) (* mean (/ a b)) (* (square mean) (/ a (square b)))
        (/ a (sqrt (/ b mean))) (* a (pow (/ b mean) slope))""",
    WRAP: "(+ a shift) (- a centre) (square (- a centre)) (/ 1 a) (/ 1 (+ a shift)) (pow a number)",
    LOOSEN: "(+ a 0.0) (+ a 0.0) (* a 1.0) (* a 1.0) (+ (* a 1.0) 0.0) (pow a 1.0)",
}
_BARE = {
    ADD_TO: "(+ a b) (- a b) (- b a)",
    MULTIPLY_BY: "(* a b) (/ a b) (/ b a)",
    REPLACE: "b",
    RAISE: "(* a b)",
    LOWER: "(/ a b)",
}
_INSIDES = "(* rate a) (* rate a) (- (* rate a) (* rate centre))"  # of a function that has a scale of its own
_WRAP_CHANCE = 8  # of each of the patterns above, where an operator of cost c has 2 ** (4 - c)


class FeatureBuilder(NamedTuple):
    """Makes a feature of the bank from `arity` others."""

    pattern: Formula
    arity: int
    cost: int


def operand(number: int) -> Formula:
    return Formula(OPERAND, number=number)


def _word(datum: Datum) -> Formula | None:
    """Reads a leaf of a pattern. A whole number stays as it is, and one with a point may be fitted."""
    if isinstance(datum, Literal):
        return (fixed if isinstance(datum.value, int) else fitted)(float(datum.value))
    if not isinstance(datum, Symbol):
        return None
    name = datum.name
    return Formula(ESTIMATE, number=ESTIMATES.index(name)) if name in ESTIMATES else operand("ab".index(name))


@cache
def read_patterns(text: str) -> list[Formula]:
    return [read_formula(datum, OPERATORS, _word) for datum in read_text(text, "<patterns>")]


def is_allowed(pattern: Formula, grammar: FormulaGrammar) -> bool:
    """Says whether the grammar has the pattern's operators. A part without operands is one constant."""
    if all(node.op != OPERAND for node in nodes(pattern)):
        return grammar.has_constants
    return grammar.allows_node(pattern) and all(is_allowed(part, grammar) for part in pattern.operands)


def _allowed(text: str, grammar: FormulaGrammar) -> list[Formula]:
    return [pattern for pattern in read_patterns(text) if is_allowed(pattern, grammar)]


def _call(grammar: FormulaGrammar, op: int) -> Formula:
    return make(op, *map(operand, range(grammar.operators[op].arity)))


def input_leaves(grammar: FormulaGrammar) -> list[Formula]:
    return [Formula(INPUT, number=number) for number in range(len(grammar.inputs))]


def builders(
    grammar: FormulaGrammar, leaves: Iterable[Formula], ops: Container[int], has_extras: bool
) -> list[FeatureBuilder]:
    """Lists the builders in the order in which a bank should try them, since it may stop within a cost."""
    allowed = [(op, grammar.operators[op]) for op in grammar.ops if op in ops]
    found = [FeatureBuilder(_call(grammar, op), operator.arity, operator.cost) for op, operator in allowed]
    for cost, text in _EXTRA_BUILDERS.items() if has_extras else ():
        found += [FeatureBuilder(pattern, 1, cost) for pattern in _allowed(text, grammar)]
    found.sort(key=lambda builder: (builder.arity > 1, builder.arity > 1 and builder.pattern.op != MULTIPLY))
    return [*(FeatureBuilder(leaf, 0, LEAF_COST) for leaf in leaves), *found]


def _drawn(grammar: FormulaGrammar, kind: int) -> Iterator[tuple[Formula, int]]:
    """Yields the patterns of a kind with their arities, each as often as it should be drawn."""
    texts = _FITTED if grammar.has_constants else _BARE
    for pattern in _allowed(texts.get(kind, ""), grammar):
        yield from [(pattern, 1)] * _WRAP_CHANCE if kind in (WRAP, LOOSEN) else [(pattern, 2)]
    for op in grammar.ops if kind == WRAP else ():
        operator, calls = grammar.operators[op], [_call(grammar, op)]
        if operator.arity == 1 and op not in SCALE_FREE:
            calls += [make(op, inner) for inner in _allowed(_INSIDES, grammar)]
        chance = int(4 * relative_chance(operator.cost, 0.5)) // (1 + (len(calls) > 1)) or 1
        yield from [(call, operator.arity) for call in calls] * chance


def compiled(grammar: FormulaGrammar, bank: Iterable[FeatureBuilder]) -> tuple[Patterns, Indexes]:
    """Encodes the bank's builders and all other patterns for kernels, with a table of draws for each kind."""
    every = [(builder.pattern, builder.arity) for builder in bank]
    draws = np.full((KINDS, DRAWS), -1)
    for kind in range(KINDS):
        drawn = list(_drawn(grammar, kind))
        numbers = {each: len(every) + index for index, each in enumerate(dict.fromkeys(drawn))}
        every += numbers
        draws[kind] = [numbers[drawn[slot * len(drawn) // DRAWS]] for slot in range(DRAWS)] if drawn else -1
    trees = [encode(pattern) for pattern, _ in every]
    starts = np.cumsum([0, *map(len, trees)])
    return Patterns(np.concatenate(trees), starts, np.array([arity for _, arity in every], np.int64)), draws
