"""Reads saved formulas back, and checks every number in them, since kernels trust those."""

import numpy as np

from stlisp.search.regression.formula import Formula, decode, encode, nodes, unpacked
from stlisp.search.regression.interpreter import LONGEST, NODE, Tree
from stlisp.search.regression.operators import FITTED, FIXED, INPUT
from stlisp.search.regression.vocabulary import Vocabulary
from stlisp.search.saved_state import array_in, require
from stlisp.search.strategy import Arrays


def formulas_in(state: Arrays, name: str, vocabulary: Vocabulary) -> list[Formula]:
    rows = array_in(state, name, np.int64, [None, LONGEST * NODE.itemsize // 8]).view(NODE)
    return [checked(row, vocabulary) for row in rows]


def checked(row: Tree, vocabulary: Vocabulary) -> Formula:
    require(0 < row[-1]["length"] <= len(row))
    tree = unpacked(row)
    arities = dict(enumerate(each.arity for each in vocabulary.operators)) | dict.fromkeys(
        (INPUT, FITTED, FIXED), 0
    )
    require(all(arities.get(op) == arity for op, arity in tree[["op", "arity"]].tolist()))
    heights = np.cumsum(1 - tree["arity"])
    require(heights.min() >= 1 and heights[-1] == 1)
    formula = decode(tree)
    require(np.array_equal(encode(formula)["length"], tree["length"]))
    require(all(0 <= node.number < len(vocabulary.inputs) for node in nodes(formula) if node.op == INPUT))
    require(all(vocabulary.allows_node(node) or node.op == vocabulary.sketch for node in nodes(formula)))
    return formula
