"""Formulas as Python sees them: nested, immutable and hashable. Kernels see the same nodes as a flat tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stlisp.search.regression.interpreter import LONGEST, NODE, Postfix
from stlisp.search.regression.operators import FITTED, FIXED, OPERAND


class Formula(NamedTuple):
    op: int
    operands: tuple["Formula", ...] = ()
    number: int = 0  # which input, operand or estimate
    value: float = 0.0

    @property
    def is_constant(self) -> bool:
        return self.op in (FITTED, FIXED)


def make(op: int, *operands: Formula) -> Formula:
    return Formula(op, operands)


def fitted(value: float) -> Formula:
    return Formula(FITTED, value=float(value))


def fixed(value: float) -> Formula:
    return Formula(FIXED, value=float(value))


def joined(op: int, parts: Sequence[Formula]) -> Formula:
    """Folds from the left: `joined(ADD, [a, b, c])` is `(a + b) + c`."""
    return parts[0] if len(parts) == 1 else make(op, joined(op, parts[:-1]), parts[-1])


def nodes(formula: Formula) -> list[Formula]:
    """Lists the formula's nodes in postfix order."""
    found, pending = [], [formula]
    while pending:
        found.append(pending.pop())
        pending += found[-1].operands
    return found[::-1]


def encode(formula: Formula) -> Postfix:
    return _encoded(formula).copy()


@lru_cache(16)  # one formula is often run several times over
def _encoded(formula: Formula) -> Postfix:
    rows, lengths = [], [0]
    for node in nodes(formula):
        length = 1 + sum([lengths.pop() for _ in node.operands])
        lengths.append(length)
        rows.append((node.op, len(node.operands), length, node.number, node.value))
    return np.array(rows, NODE)


def decode(tree: Postfix) -> Formula:
    stack: list[Formula] = []
    for op, arity, _, number, value in tree.tolist():
        operands = tuple(stack[len(stack) - arity :])
        stack[len(stack) - arity :] = [Formula(op, operands, number, value)]
    return stack[-1]


def pinned(formula: Formula, index: int, value: float) -> Formula:
    """Fixes the constant that is at this place in postfix order."""
    tree = encode(formula)
    tree[index]["op"], tree[index]["value"] = FIXED, value
    return decode(tree)


def packed(formulas: Sequence[Formula], width: int = LONGEST) -> Postfix:
    """Encodes each formula at the end of a row, so that the last node gives the length."""
    rows = np.zeros((len(formulas), width), NODE)
    for row, tree in zip(rows, map(encode, formulas), strict=True):
        row[-len(tree) :] = tree
    return rows


def unpacked(row: Postfix) -> Postfix:
    return row[len(row) - row[-1]["length"] :]


def mapped(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """Applies `change` to each leaf."""
    if not formula.operands:
        return change(formula)
    return Formula(formula.op, tuple([mapped(operand, change) for operand in formula.operands]))


def replaced(formula: Formula, leaves: Mapping[Formula, Formula]) -> Formula:
    return mapped(formula, lambda leaf: leaves.get(leaf, leaf))


def applied(pattern: Formula, *operands: Formula) -> Formula:
    return mapped(pattern, lambda leaf: operands[leaf.number] if leaf.op == OPERAND else leaf)


def variants(formula: Formula, changes: Callable[[Formula], Iterator[Formula]]) -> Iterator[Formula]:
    """Yields each formula that differs from this one by a change to one node, outermost first."""
    yield from changes(formula)
    operands = formula.operands
    for index, operand in enumerate(operands):
        for changed in variants(operand, changes):
            yield make(formula.op, *operands[:index], changed, *operands[index + 1 :])
