"""Implements equality and order, at any type without a function in it."""

from stlisp.machine.declaration import GENERAL, WORD, primitive
from stlisp.machine.operations import Shape
from stlisp.machine.ordering import float_precedes, order
from stlisp.machine.primitives.retyping import retype
from stlisp.machine.shapes import same
from stlisp.machine.state import Machine
from stlisp.machine.words import Word

TEST = "(a t) (b t) -> Bool :where ((Ord t))"


@primitive("=", TEST)
def equal(m: Machine, a: Word, b: Word) -> bool:
    """Whether two values are the same, part for part.

    (= [1 2] [1 2]) => true
    """
    return same(m, a, b)


@equal.at(WORD, hot=True)
def equal_words(a: int, b: int) -> bool:
    return a == b


@equal.at("Float", hot=True)
def equal_floats(a: float, b: float) -> bool:
    return a == b


# As `=` compares the items of lists: NaN is the same as itself.
retype(equal, "%same?", TEST).versions = {kind: equal.versions[kind] for kind in (GENERAL, WORD)}


@primitive("!=", TEST)
def unequal(m: Machine, a: Word, b: Word) -> bool:
    """Whether two values differ.

    (!= "a" "b") => true
    """
    return not same(m, a, b)


@unequal.at(WORD, hot=True)
def unequal_words(a: int, b: int) -> bool:
    return a != b


@unequal.at("Float", hot=True)
def unequal_floats(a: float, b: float) -> bool:
    return a != b


@primitive("<", TEST)
def less(m: Machine, a: Word, b: Word, shape: Shape) -> bool:
    """Whether `a` comes before `b`. Lists and tuples are ordered as in a dictionary.

    (< "ant" "bee") => true
    """
    return order(m, shape, a, b) < 0


@less.at(WORD, hot=True)
def less_words(a: int, b: int) -> bool:
    return a < b


@less.at("Float", hot=True)
def less_floats(a: float, b: float) -> bool:
    return a < b


# The order of `sort`, in which NaN follows every other number.
precedes = retype(less, "%before?", TEST)
precedes.versions = dict(less.versions)


@precedes.at("Float", hot=True)
def precedes_floats(a: float, b: float) -> bool:
    return float_precedes(a, b)


@primitive("<=", TEST)
def at_most(m: Machine, a: Word, b: Word, shape: Shape) -> bool:
    """Whether `a` comes before `b`, or equals it.

    (<= 2 2) => true
    """
    return order(m, shape, a, b) <= 0


@at_most.at(WORD, hot=True)
def at_most_words(a: int, b: int) -> bool:
    return a <= b


@at_most.at("Float", hot=True)
def at_most_floats(a: float, b: float) -> bool:
    return a <= b


@primitive(">", TEST)
def greater(m: Machine, a: Word, b: Word, shape: Shape) -> bool:
    """Whether `a` comes after `b`.

    (> 2.5 1) => true
    """
    return order(m, shape, a, b) > 0


@greater.at(WORD, hot=True)
def greater_words(a: int, b: int) -> bool:
    return a > b


@greater.at("Float", hot=True)
def greater_floats(a: float, b: float) -> bool:
    return a > b


@primitive(">=", TEST)
def at_least(m: Machine, a: Word, b: Word, shape: Shape) -> bool:
    """Whether `a` comes after `b`, or equals it.

    (>= [1] [1 0]) => false
    """
    return order(m, shape, a, b) >= 0


@at_least.at(WORD, hot=True)
def at_least_words(a: int, b: int) -> bool:
    return a >= b


@at_least.at("Float", hot=True)
def at_least_floats(a: float, b: float) -> bool:
    return a >= b


@primitive("compare", "(a t) (b t) -> Int :where ((Ord t))")
def compare(m: Machine, a: Word, b: Word, shape: Shape) -> int:
    """-1, 0 or 1, as `a` sorts before `b`, with it or after it. NaN sorts after every other number.

    (compare "b" "a") => 1
    """
    return order(m, shape, a, b)


@primitive("not", "(test Bool) -> Bool", hot=True)
def not_(test: bool) -> bool:
    """The opposite.

    (not true) => false
    """
    return not test
