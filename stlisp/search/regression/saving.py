"""Checks on a saved search, which may have been tampered with: kernels trust every number in a tree."""

from collections.abc import Sequence

import numpy as np

from stlisp.search.regression.formula import Formula, decode, encode, nodes, unpacked
from stlisp.search.regression.interpreter import LONGEST, NODE, Tree
from stlisp.search.regression.operators import FITTED, FIXED, INPUT
from stlisp.search.regression.vocabulary import Vocabulary
from stlisp.search.strategy import Arrays


def require(is_sound: object) -> None:
    if not is_sound:
        raise ValueError("the saved formulas do not fit this search")


def like(state: Arrays, name: str, dtype: object, shape: Sequence[int | None]) -> np.ndarray:
    """A copy of the named array. None in `shape` stands for any length."""
    require(name in state and state[name].dtype == dtype and state[name].ndim == len(shape))
    require(all(wanted in (None, found) for wanted, found in zip(shape, state[name].shape, strict=True)))
    return state[name].copy()


def counts_in(state: Arrays, count: int) -> list[int]:
    counts = like(state, "counts", np.int64, [count])
    require(np.all(counts >= 0))
    return list(counts.tolist())


def formulas_in(state: Arrays, name: str, vocabulary: Vocabulary) -> list[Formula]:
    rows = like(state, name, np.int64, [None, LONGEST * NODE.itemsize // 8]).view(NODE)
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
