"""Reads saved formulas back, and checks every number in them, since kernels trust those."""

import numpy as np

from stlisp.search.regression.formula import Formula, decode, encode, nodes, unpacked
from stlisp.search.regression.formula_grammar import FormulaGrammar
from stlisp.search.regression.interpreter import LONGEST, NODE, Postfix
from stlisp.search.regression.operators import FITTED, FIXED, INPUT
from stlisp.search.saved_state import array_in, require
from stlisp.search.strategy import Arrays


def formulas_in(state: Arrays, name: str, grammar: FormulaGrammar) -> list[Formula]:
    rows = array_in(state, name, NODE, [None, LONGEST])
    return [checked(row, grammar) for row in rows]


def checked(row: Postfix, grammar: FormulaGrammar) -> Formula:
    require(0 < row[-1]["length"] <= len(row))
    tree = unpacked(row)
    arities = {INPUT: 0, FITTED: 0, FIXED: 0} | {op: each.arity for op, each in enumerate(grammar.operators)}
    require(all(arities.get(op) == arity for op, arity in tree[["op", "arity"]].tolist()))
    heights = np.cumsum(1 - tree["arity"])
    require(heights.min() >= 1 and heights[-1] == 1)
    formula = decode(tree)
    require(np.array_equal(encode(formula)["length"], tree["length"]))
    require(all(0 <= node.number < len(grammar.inputs) for node in nodes(formula) if node.op == INPUT))
    require(all(grammar.allows_node(node) or node.op == grammar.sketch for node in nodes(formula)))
    return formula
