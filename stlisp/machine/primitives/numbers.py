"""Implements arithmetic, and the operations on the bits of an `Int`."""

import math

from stlisp.limits import INT_BITS
from stlisp.machine.declaration import primitive
from stlisp.machine.hints import rarely
from stlisp.machine.jit import inline
from stlisp.machine.state import DIVISION_BY_ZERO, INTEGER_OVERFLOW, Machine, fail
from stlisp.machine.words import count_ones, product_overflows

TWO_NUMBERS = "(a t) (b t) -> t :where ((Num t))"
TWO_INTS = "(a Int) (b Int) -> Int"


@inline
def in_range(number: int) -> int:
    if rarely(number << 1 >> 1 != number):
        fail(INTEGER_OVERFLOW)
    return number


@primitive("+", TWO_NUMBERS, hot=True, variadic=True)
def add(a: int, b: int) -> int:
    """The sum.

    (+ 1 2 3) => 6
    """
    return in_range(a + b)


@add.at("Float")
def add_floats(a: float, b: float) -> float:
    return a + b


@primitive("-", TWO_NUMBERS, hot=True, variadic=True)
def subtract(a: int, b: int) -> int:
    """The difference.

    (- 10 1 2) => 7
    """
    return in_range(a - b)


@subtract.at("Float")
def subtract_floats(a: float, b: float) -> float:
    return a - b


@primitive("*", TWO_NUMBERS, hot=True, variadic=True)
def multiply(a: int, b: int) -> int:
    """The product.

    (* 1.5 4) => 6.0
    """
    if rarely(product_overflows(a, b)):
        fail(INTEGER_OVERFLOW)
    return in_range(a * b)


@multiply.at("Float")
def multiply_floats(a: float, b: float) -> float:
    return a * b


@primitive("/", "(a Float) (b Float) -> Float", hot=True, variadic=True)
def divide(a: float, b: float) -> float:
    """The quotient. Raises `Division-By-Zero`.

    (/ 1 4) => 0.25
    """
    if rarely(b == 0.0):
        fail(DIVISION_BY_ZERO)
    return a / b


@primitive("negate", "(a t) -> t :where ((Num t))", hot=True)
def negate(a: int) -> int:
    """The same as `(- a)`.

    (negate 3) => -3
    """
    return in_range(-a)


@negate.at("Float")
def negate_float(a: float) -> float:
    return -a


@primitive("min", TWO_NUMBERS, hot=True, variadic=True)
def smaller(a: int, b: int) -> int:
    """The smallest. It is NaN if any is.

    (min 3 1 2) => 1
    """
    return min(a, b)


@smaller.at("Float")
def smaller_float(a: float, b: float) -> float:
    return b if b < a or b != b else a


@primitive("max", TWO_NUMBERS, hot=True, variadic=True)
def larger(a: int, b: int) -> int:
    """The largest. It is NaN if any is.

    (max 0.5 2) => 2.0
    """
    return max(a, b)


@larger.at("Float")
def larger_float(a: float, b: float) -> float:
    return b if b > a or b != b else a


@primitive("abs", "(a t) -> t :where ((Num t))", hot=True)
def absolute(a: int) -> int:
    """The number without its sign.

    (abs -4) => 4
    """
    return in_range(abs(a))


@absolute.at("Float")
def absolute_float(a: float) -> float:
    return abs(a)


@primitive("div", TWO_INTS, hot=True)
def div(a: int, b: int) -> int:
    """The quotient, rounded down. Raises `Division-By-Zero`.

    (div -7 2) => -4
    """
    if rarely(b == 0):
        fail(DIVISION_BY_ZERO)
    return in_range(a // b)


@primitive("mod", TWO_INTS, hot=True)
def mod(a: int, b: int) -> int:
    """What `div` leaves over, which has the sign of `b`.

    (mod -7 2) => 1
    """
    if rarely(b == 0):
        fail(DIVISION_BY_ZERO)
    return a % b


@primitive("odd?", "(n Int) -> Bool", hot=True)
def is_odd(n: int) -> bool:
    """Whether 2 does not divide it.

    (odd? -3) => true
    """
    return n & 1 == 1


@primitive("even?", "(n Int) -> Bool", hot=True)
def is_even(n: int) -> bool:
    """Whether 2 divides it.

    (even? 0) => true
    """
    return n & 1 == 0


@primitive("gcd", TWO_INTS)
def gcd(a: int, b: int) -> int:
    """The greatest common divisor.

    (gcd 12 -18) => 6
    """
    return in_range(math.gcd(a, b))


@primitive("binomial", "(n Int) (k Int) -> Int", apart="binomial coefficients")
def binomial(m: Machine, n: int, k: int) -> int:
    """How many ways there are to choose `k` things of `n`.

    (binomial 5 2) => 10
    """
    ways, divisor = int(0 <= k <= n), 1  # the quotient is whole, but dividing is slow, and so is put off
    for taken in range(1, min(k, n - k) + 1 if ways else 0):
        factor, lower = n - taken + 1, taken
        if product_overflows(ways, factor):
            ways, divisor = ways // divisor, 1
        if product_overflows(ways, factor):
            shared = math.gcd(ways, taken)
            ways, factor, lower = ways // shared, factor // (taken // shared), 1
        if rarely(product_overflows(ways, factor)):
            fail(INTEGER_OVERFLOW)
        ways, divisor = ways * factor, divisor * lower
    return in_range(ways // divisor)


@primitive("bit-and", TWO_INTS, variadic=True)
def bit_and(a: int, b: int) -> int:
    """The bits that are set in all.

    (bit-and 12 10) => 8
    """
    return a & b


@primitive("bit-or", TWO_INTS, variadic=True)
def bit_or(a: int, b: int) -> int:
    """The bits that are set in any.

    (bit-or 12 10) => 14
    """
    return a | b


@primitive("bit-xor", TWO_INTS, variadic=True)
def bit_xor(a: int, b: int) -> int:
    """The bits that are set in one and not the other.

    (bit-xor 12 10) => 6
    """
    return a ^ b


@primitive("bit-shift-left", "(n Int) (places Int) -> Int")
def shift_left(n: int, places: int) -> int:
    """`n` times 2 to the power `places`, rounded down.

    (bit-shift-left 1 10) => 1024
    """
    distance = min(abs(places), INT_BITS)
    if places < 0:
        return n >> distance
    if rarely(n << distance >> distance != n):
        fail(INTEGER_OVERFLOW)
    return in_range(n << distance)


@primitive("bit-count", "(n Int) -> Int")
def bit_count(n: int) -> int:
    """How many bits are set in the absolute value.

    (bit-count 13) => 3
    """
    return count_ones(abs(n))
