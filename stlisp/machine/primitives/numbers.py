"""Arithmetic."""

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline
from stlisp.machine.state import DIVISION_BY_ZERO, INTEGER_OVERFLOW, fail, rarely
from stlisp.machine.words import product_overflows

TWO_NUMBERS = "(a t) (b t) -> t :where ((Num t))"


@inline
def in_range(number: int) -> int:
    if rarely(number << 1 >> 1 != number):
        fail(INTEGER_OVERFLOW)
    return number


@primitive("+", TWO_NUMBERS, hot=True, variadic=True)
def add(a: int, b: int) -> int:
    """The sum."""
    return in_range(a + b)


@add.at("Float")
def add_floats(a: float, b: float) -> float:
    return a + b


@primitive("-", TWO_NUMBERS, hot=True, variadic=True)
def subtract(a: int, b: int) -> int:
    """The difference."""
    return in_range(a - b)


@subtract.at("Float")
def subtract_floats(a: float, b: float) -> float:
    return a - b


@primitive("*", TWO_NUMBERS, hot=True, variadic=True)
def multiply(a: int, b: int) -> int:
    """The product."""
    if rarely(product_overflows(a, b)):
        fail(INTEGER_OVERFLOW)
    return in_range(a * b)


@multiply.at("Float")
def multiply_floats(a: float, b: float) -> float:
    return a * b


@primitive("/", "(a Float) (b Float) -> Float", hot=True, variadic=True)
def divide(a: float, b: float) -> float:
    """The quotient. Raises `Division-By-Zero`."""
    if rarely(b == 0.0):
        fail(DIVISION_BY_ZERO)
    return a / b


@primitive("negate", "(a t) -> t :where ((Num t))", hot=True)
def negate(a: int) -> int:
    """The same as `(- a)`."""
    return in_range(-a)


@negate.at("Float")
def negate_float(a: float) -> float:
    return -a
