"""Defines the terms that a rate may be a sum of."""

import math
from collections.abc import Iterator
from enum import IntEnum
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats

HIGHEST_DEGREE = 3
FEW_VARIABLES = 4  # with more, terms have one factor less
SHIFTS = 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0  # the first guesses at k in x/(k + x), in means of x
ANGLES = 0.5, 1000.0  # the ranges over which a sine is neither a straight line nor noise
TERM_LENGTH, FACTOR_LENGTH, FUNCTION_LENGTH = 2.0, 1.0, 6.0


class Function(IntEnum):
    NONE = 0
    SIN = 1
    COS = 2
    LOG = 3
    SQRT = 4
    SATURATION = 5  # 1/(k + x)
    SATURATION_SLOPE = 6  # the derivative of that by k


class Term(NamedTuple):
    """Stands for a product of variables, perhaps times a function of one more, in the rate of a variable."""

    equation: int
    factors: tuple[int, ...]
    function: Function = Function.NONE
    argument: int = 0
    shift: float = 0.0

    def code_length(self, variables: int) -> float:
        """Counts the bits that name the term, without its constants."""
        has_function = self.function != Function.NONE
        names = (len(self.factors) + has_function) * (FACTOR_LENGTH + math.log2(variables))
        return TERM_LENGTH + names + FUNCTION_LENGTH * has_function


def terms_for(equation: int, states: Floats) -> Iterator[Term]:
    variables = range(states.shape[1])
    is_small = len(variables) <= FEW_VARIABLES
    for degree in range(HIGHEST_DEGREE + is_small):
        yield from (Term(equation, each) for each in combinations_with_replacement(variables, degree))
    for index, values in enumerate(states.T):
        if ANGLES[0] < np.ptp(values) < ANGLES[1]:
            yield from (Term(equation, (), function, index) for function in (Function.SIN, Function.COS))
        if values.min() > 0:
            yield Term(equation, (), Function.SQRT, index)
            yield from (Term(equation, factors, Function.LOG, index) for factors in ((), (index,)))
        if -values.min() < SHIFTS[0] * values.mean() and values.mean() > 0:
            for others in [(), *((other,) for other in variables if is_small and other != index)]:
                for shift in SHIFTS:
                    yield Term(equation, (index, *others), Function.SATURATION, index, shift * values.mean())
