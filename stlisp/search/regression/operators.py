"""What formulas are made of: leaves, and the primitives on floats that run over whole columns."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.grammar.costs import LEAF_COST

Indexes: TypeAlias = NDArray[np.int64]


class Operator(NamedTuple):
    """Adds `cost` to a formula's size in the search, where each unit more halves its chance in a draw.

    It adds `bits` to a description. Those follow how often laws have it, and how readily it bends to noise.
    """

    name: str
    arity: int
    cost: int
    bits: float


OPERATORS = (
    Operator("+", 2, 1, 2.0),
    Operator("-", 2, 1, 2.0),
    Operator("*", 2, 1, 1.0),
    Operator("/", 2, 1, 1.5),
    Operator("square", 1, 1, 3.0),  # `*`, with its operand on both sides
    Operator("sqrt", 1, 2, 4.0),
    Operator("exp", 1, 2, 4.0),
    Operator("log", 1, 2, 5.0),
    Operator("sin", 1, 2, 8.0),
    Operator("cos", 1, 2, 8.0),
    Operator("pow", 2, 3, 1.0),
    Operator("abs", 1, 3, 8.0),
    Operator("tanh", 1, 3, 9.0),
    Operator("atan", 1, 4, 11.0),
    Operator("asin", 1, 4, 11.0),
    Operator("tan", 1, 4, 11.0),
    Operator("min", 2, 4, 6.0),
    Operator("max", 2, 4, 6.0),
)
ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARE, SQRT, EXP, LOG, SIN, COS, POW, ABS = range(12)
SCALE_FREE = (SQUARE, SQRT, LOG, ABS)  # a factor inside one of these can be taken outside
MIN, MAX, CHOOSE = range(len(OPERATORS) - 2, len(OPERATORS) + 1)
CHOICE = Operator("(if (> ? ?) ? ?)", 4, 4, 12.0)  # its bits place the threshold among the rows too
FIRST_CALLED = CHOOSE + 1  # the user's blocks follow, and run on the machine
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
