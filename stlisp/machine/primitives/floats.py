"""Implements functions of floats, which follow IEEE: outside its domain, one gives NaN or an infinity."""

import math

import numpy as np

from stlisp.limits import SMALLEST_INT
from stlisp.machine.declaration import primitive
from stlisp.machine.hints import rarely
from stlisp.machine.jit import inline
from stlisp.machine.state import DIVISION_BY_ZERO, INTEGER_OVERFLOW, fail

ONE_FLOAT = "(x Float) -> Float"
ROUNDING = "(x Float) -> Int"

_INT_BOUND = -float(SMALLEST_INT)


@inline
def _whole(x: float) -> int:
    if rarely(not -_INT_BOUND <= x < _INT_BOUND):
        fail(INTEGER_OVERFLOW)
    return int(x)


@primitive("int->float", "(n Int) -> Float", hot=True)
def to_float(n: int) -> float:
    """The nearest `Float`.

    (int->float 3) => 3.0
    """
    return float(n)


@primitive("float->int", ROUNDING)
def to_int(x: float) -> int:
    """Rounds towards zero. Raises `Integer-Overflow` if no `Int` is near, as do the other roundings.

    (float->int -2.7) => -2
    """
    return _whole(x)


@primitive("floor", ROUNDING)
def floor(x: float) -> int:
    """Rounds down.

    (floor -2.5) => -3
    """
    return _whole(np.floor(x))


@primitive("ceiling", ROUNDING)
def ceiling(x: float) -> int:
    """Rounds up.

    (ceiling 2.1) => 3
    """
    return _whole(np.ceil(x))


@primitive("round", ROUNDING)
def round_(x: float) -> int:
    """Rounds to the nearest `Int`, and a half to the even one.

    (round 2.5) => 2
    """
    return _whole(np.rint(x))


@primitive("sqrt", ONE_FLOAT, hot=True)
def sqrt(x: float) -> float:
    """The square root.

    (sqrt 9) => 3.0
    """
    return math.sqrt(x)


@primitive("exp", ONE_FLOAT)
def exp(x: float) -> float:
    """e to the power `x`.

    (exp 0) => 1.0
    """
    return math.exp(x)


@primitive("log", ONE_FLOAT)
def log(x: float) -> float:
    """The natural logarithm.

    (log 1) => 0.0
    """
    return math.log(x)


@primitive("log2", ONE_FLOAT)
def log2(x: float) -> float:
    """The logarithm to base 2.

    (log2 8) => 3.0
    """
    return math.log2(x)


@primitive("log10", ONE_FLOAT)
def log10(x: float) -> float:
    """The logarithm to base 10.

    (log10 1000) => 3.0
    """
    return math.log10(x)


@primitive("sin", ONE_FLOAT)
def sin(x: float) -> float:
    """The sine of an angle in radians.

    (sin (/ pi 2)) => 1.0
    """
    return math.sin(x)


@primitive("cos", ONE_FLOAT)
def cos(x: float) -> float:
    """The cosine of an angle in radians.

    (cos pi) => -1.0
    """
    return math.cos(x)


@primitive("tan", ONE_FLOAT)
def tan(x: float) -> float:
    """The tangent of an angle in radians.

    (tan 0) => 0.0
    """
    return math.tan(x)


@primitive("asin", ONE_FLOAT)
def asin(x: float) -> float:
    """The angle whose sine is `x`.

    (asin 1) => 1.5707963267948966
    """
    return math.asin(x)


@primitive("acos", ONE_FLOAT)
def acos(x: float) -> float:
    """The angle whose cosine is `x`.

    (acos 1) => 0.0
    """
    return math.acos(x)


@primitive("atan", ONE_FLOAT)
def atan(x: float) -> float:
    """The angle whose tangent is `x`.

    (atan 1) => 0.7853981633974483
    """
    return math.atan(x)


@primitive("sinh", ONE_FLOAT)
def sinh(x: float) -> float:
    """The hyperbolic sine.

    (sinh 0) => 0.0
    """
    return math.sinh(x)


@primitive("cosh", ONE_FLOAT)
def cosh(x: float) -> float:
    """The hyperbolic cosine.

    (cosh 0) => 1.0
    """
    return math.cosh(x)


@primitive("tanh", ONE_FLOAT)
def tanh(x: float) -> float:
    """The hyperbolic tangent.

    (tanh 100) => 1.0
    """
    return math.tanh(x)


@primitive("pow", "(base Float) (exponent Float) -> Float")
def pow_(base: float, exponent: float) -> float:
    """`base` to the power `exponent`. For an `Int`, use `expt`.

    (pow 4 0.5) => 2.0
    """
    return math.pow(base, exponent)


@primitive("atan2", "(y Float) (x Float) -> Float")
def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), between -pi and pi.

    (atan2 0 -1) => 3.141592653589793
    """
    return math.atan2(y, x)


@primitive("hypot", "(x Float) (y Float) -> Float")
def hypot(x: float, y: float) -> float:
    """The distance of the point (x, y) from the origin.

    (hypot 3 4) => 5.0
    """
    return math.hypot(x, y)


@primitive("float-mod", "(a Float) (b Float) -> Float")
def float_mod(a: float, b: float) -> float:
    """What is left of `a` after whole multiples of `b`, with the sign of `b`. Raises `Division-By-Zero`.

    (float-mod -0.5 2) => 1.5
    """
    if rarely(b == 0.0):
        fail(DIVISION_BY_ZERO)
    return a % b
