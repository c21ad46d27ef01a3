"""Makes random numbers by scrambling a counter. That is an `Int` in a global, so a search undoes its use."""

import math

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline
from stlisp.machine.memory import store
from stlisp.machine.state import RANDOM_SLOT, Machine
from stlisp.machine.words import mix, shift_right

_STRIDE = 0x278DDE6E5FD29F05  # 2^62 over the golden ratio, made odd
_COUNTER_MASK = (1 << 62) - 1
_FRACTION_BITS = 53


@inline
def _scrambled(number: int) -> int:
    """Mixes a number into 62 random bits."""
    return shift_right(mix(mix(mix(_STRIDE, number), 0), 0), 2)


@inline
def _draw(m: Machine) -> int:
    counter = (m.heap[RANDOM_SLOT] + _STRIDE) & _COUNTER_MASK
    store(m, RANDOM_SLOT, counter)
    return _scrambled(0 if counter == _STRIDE else counter)  # seed 0's first counter would scramble to 0


@inline
def _uniform(m: Machine) -> float:
    return (_draw(m) >> (62 - _FRACTION_BITS)) / (1 << _FRACTION_BITS)


@primitive("set-random-seed!", "(seed Int) -> Void", effect=True)
def set_seed(m: Machine, seed: int) -> None:
    """Starts the random numbers again. A program begins with seed 0, so each run gives the same ones.

    (do (set-random-seed! 7) (let ((x (random))) (set-random-seed! 7) (= x (random)))) => true
    """
    store(m, RANDOM_SLOT, _scrambled(seed) ^ _scrambled(0))


@primitive("random", "-> Float", hot=True, effect=True)
def random(m: Machine) -> float:
    """A number from 0 up to, but without, 1.

    (< (random) 1) => true
    """
    return _uniform(m)


@primitive("random-normal", "-> Float", hot=True, effect=True)
def random_normal(m: Machine) -> float:
    """A number from the normal distribution with mean 0 and standard deviation 1.

    (< (abs (random-normal)) 9) => true
    """
    return math.sqrt(-2.0 * math.log(1.0 - _uniform(m))) * math.cos(2.0 * math.pi * _uniform(m))


@primitive("%random-between", "(from Int) (below Int) -> Int", hot=True, effect=True)
def random_between(m: Machine, first: int, below: int) -> int:
    """A draw from the last, incomplete run of `count` numbers would favour the small ones."""
    count = below - first
    while True:
        drawn, largest = _draw(m), _COUNTER_MASK
        if count > largest:
            drawn, largest = drawn << 1 | _draw(m) & 1, largest << 1 | 1
        if drawn - drawn % count <= largest - count + 1:
            return first + drawn % count
