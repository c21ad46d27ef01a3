"""What formulas are made of: leaves, and the primitives on floats that run over whole columns."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.grammar.costs import LEAF_COST

Indexes: TypeAlias = NDArray[np.int64]


class Operator(NamedTuple):
    """Adds `cost` to a formula's complexity. Each unit more also halves its chance in a draw."""

    name: str
    arity: int
    cost: int


OPERATORS = (
    Operator("+", 2, 1),
    Operator("-", 2, 1),
    Operator("*", 2, 1),
    Operator("/", 2, 1),
    Operator("square", 1, 1),  # `*`, with its operand on both sides
    Operator("sqrt", 1, 2),
    Operator("exp", 1, 2),
    Operator("log", 1, 2),
    Operator("sin", 1, 2),
    Operator("cos", 1, 2),
    Operator("pow", 2, 3),
    Operator("abs", 1, 3),
    Operator("tanh", 1, 3),
    Operator("atan", 1, 4),
    Operator("asin", 1, 4),
    Operator("tan", 1, 4),
    Operator("min", 2, 4),
    Operator("max", 2, 4),
)
ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARE, SQRT, EXP, LOG, SIN, COS, POW, ABS = range(12)
SCALE_FREE = (SQUARE, SQRT, LOG, ABS)  # a factor inside one of these can be taken outside
FIRST_CALLED = len(OPERATORS)  # the user's blocks follow, and run on the machine
MOST_OPERANDS = 8

INPUT = -1
FITTED = -2  # a constant that least squares may move
FIXED = -3
OPERAND = -4  # in a pattern: one of the trees that it is applied to
ESTIMATE = -5  # in a pattern: a number that is worked out when it is applied
NOTHING = -6

FITTED_COST = LEAF_COST + 1


def primitive_of(operator: Operator) -> str:
    return "*" if operator.name == "square" else operator.name
