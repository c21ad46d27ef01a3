"""Equality and order, at any type without a function in it."""

from stlisp.machine import shapes
from stlisp.machine.declaration import WORD, primitive
from stlisp.machine.jit import kernel
from stlisp.machine.memory import affordable, charge
from stlisp.machine.operations import Shape
from stlisp.machine.state import Machine
from stlisp.machine.words import Word

TEST = "(a t) (b t) -> Bool :where ((Ord t))"


@kernel
def order(m: Machine, shape: Shape, a: Word, b: Word) -> int:
    result, work = shapes.compare(m, shape, a, b, affordable(m))
    charge(m, work)
    return result


@primitive("=", TEST)
def equal(m: Machine, a: Word, b: Word) -> bool:
    """Whether two values are the same, part for part."""
    same, work = shapes.equal(m, a, b, affordable(m))
    charge(m, work)
    return same


@equal.at(WORD, hot=True)
def equal_words(a: int, b: int) -> bool:
    return a == b


@equal.at("Float", hot=True)
def equal_floats(a: float, b: float) -> bool:
    return a == b


@primitive("<", TEST)
def less(m: Machine, a: Word, b: Word, shape: Shape) -> bool:
    """Whether `a` comes before `b`."""
    return order(m, shape, a, b) < 0


@less.at(WORD, hot=True)
def less_words(a: int, b: int) -> bool:
    return a < b


@less.at("Float", hot=True)
def less_floats(a: float, b: float) -> bool:
    return a < b


@primitive("not", "(test Bool) -> Bool", hot=True)
def not_(test: bool) -> bool:
    """The opposite."""
    return not test
