"""Draws random numbers in kernels by SplitMix64 (Steele, Lea and Flood 2014), whose state is one word."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import inline

RandomState: TypeAlias = NDArray[np.uint64]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_HALF_WORD = np.uint64(32)
_BEYOND_MANTISSA = np.uint64(11)


@inline
def bits(state: RandomState) -> np.uint64:
    state[0] += _GAMMA
    word: np.uint64 = state[0]
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MULTIPLIER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MULTIPLIER
    return word ^ (word >> np.uint64(31))


@inline
def below(state: RandomState, count: int) -> int:
    """Draws a number from 0 to `count` - 1, for a count of up to 32 bits."""
    return int(np.int64(((bits(state) >> _HALF_WORD) * np.uint64(count)) >> _HALF_WORD))


@inline
def one_of(state: RandomState, count: int) -> int:
    """Draws as `below` does, except that a count of 1 uses up no number."""
    drawn = below(state, count)
    state[0] -= _GAMMA * np.uint64(count == 1)
    return drawn


@inline
def uniform(state: RandomState) -> float:
    """Draws a float that is at least 0 and less than 1."""
    return float(np.int64(bits(state) >> _BEYOND_MANTISSA)) * 2.0**-53
