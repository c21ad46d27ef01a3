"""The types and library functions that generated programs use, with each function's meaning in Python.

Programs and types are nested tuples of strings and literals. As values, lists, tuples and vectors are
tuples, an array is a list, and a constructor's value is its tag followed by its fields. Python then orders
them as stlisp does.
"""

import functools
import math
import operator

from stlisp.limits import LARGEST_INT, SMALLEST_INT

LONGEST = 300
VOID = ()

PRELUDE = """
(define-type Colour Red Green Blue)
(define-type Shape Dot (Line Float) (Named String Shape))
(define-type (Tree a) Leaf (Node (Tree a) a (Tree a)))
(define-record Car (colour Colour) (wheels Int) (load (List Float)))
(define-macro (swap! a b) (let ((v1 a)) (set! a b) (set! b v1)))
(define (double-and-one x) (+ x x 1))
(define (twice f x) (f (f x)))
"""

STRING = ("List", "Char")
VECTOR, MATRIX = ("Vector", "2"), ("Matrix", "2", "2")
LIST_A, LIST_B, ARRAY_A = ("List", "a"), ("List", "b"), ("Array", "a")
TREE_A = ("Tree", "a")
VARIANTS = {
    "Colour": {"Red": (), "Green": (), "Blue": ()},
    "Shape": {"Dot": (), "Line": ("Float",), "Named": (STRING, "Shape")},
    "Tree": {"Leaf": (), "Node": (TREE_A, "a", TREE_A)},
    "Option": {"None": (), "Some": ("a",)},
    "Car": {"Car": ("Colour", "Int", ("List", "Float"))},
    "Error": {
        "Bad-List-Element": (),
        "Too-Much-Time": (),
        "Division-By-Zero": (),
        "Inversion-Of-Singular-Matrix": (),
        "Integer-Overflow": (),
        "Too-Much-Memory": (),
        "Failure": (STRING,),
    },
}
TAGS = {name: tag for variants in VARIANTS.values() for tag, name in enumerate(variants)}


class RaisedError(Exception):
    """An stlisp error on its way up. Its argument is the error's value."""


class UnsuitableError(Exception):
    """The program runs too long, or makes a value that is too large or not finite."""


def fail(name):
    raise RaisedError((TAGS[name],))


def number(value):
    if isinstance(value, int) and not SMALLEST_INT <= value <= LARGEST_INT:
        fail("Integer-Overflow")
    if not math.isfinite(value):
        raise UnsuitableError
    return value


def arithmetic(operation):
    return lambda *values: functools.reduce(lambda a, b: number(operation(a, b)), values)


def dividing(operation):
    return lambda a, b: number(operation(a, b)) if b else fail("Division-By-Zero")


def short(items):
    if len(items) > LONGEST:
        raise UnsuitableError
    return tuple(items)


def item(index, items):
    return items[index] if 0 <= index < len(items) else fail("Bad-List-Element")


def store(index, value, array):
    item(index, array)
    array[index] = value
    return VOID


add = arithmetic(operator.add)

# In these types a and b are any types, n is a number and o has no function in it.
FUNCTIONS = [
    ("+", ("n", "n"), "n", add),
    ("-", ("n", "n"), "n", arithmetic(operator.sub)),
    ("*", ("n", "n"), "n", arithmetic(operator.mul)),
    ("+", ("n", "n", "n"), "n", add),
    ("sum", (("List", "Int"),), "Int", lambda xs: add(0, *xs)),
    ("negate", ("n",), "n", lambda x: number(-x)),
    ("abs", ("n",), "n", lambda x: number(abs(x))),
    ("min", ("Int", "Int"), "Int", min),
    ("max", ("Int", "Int"), "Int", max),
    ("double-and-one", ("n",), "n", lambda x: add(x, x, 1)),
    ("/", ("Float", "Float"), "Float", dividing(operator.truediv)),
    ("div", ("Int", "Int"), "Int", dividing(operator.floordiv)),
    ("mod", ("Int", "Int"), "Int", dividing(operator.mod)),
    ("int->float", ("Int",), "Float", float),
    ("odd?", ("Int",), "Bool", lambda n: n % 2 == 1),
    ("not", ("Bool",), "Bool", operator.not_),
    ("=", ("o", "o"), "Bool", operator.eq),
    ("!=", ("o", "o"), "Bool", operator.ne),
    ("<", ("o", "o"), "Bool", operator.lt),
    ("<=", ("o", "o"), "Bool", operator.le),
    (">", ("o", "o"), "Bool", operator.gt),
    (">=", ("o", "o"), "Bool", operator.ge),
    ("show", ("Int",), STRING, lambda n: tuple(str(n))),
    ("twice", (("->", "a", "a"), "a"), "a", lambda f, x: f(f(x))),
    ("car", (LIST_A,), "a", functools.partial(item, 0)),
    ("nth", ("Int", LIST_A), "a", item),
    ("cdr", (LIST_A,), LIST_A, lambda xs: xs[1:]),
    ("cons", ("a", LIST_A), LIST_A, lambda x, xs: short((x, *xs))),
    ("append", (LIST_A, "a"), LIST_A, lambda xs, x: short((*xs, x))),
    ("concat", (LIST_A, LIST_A), LIST_A, lambda xs, ys: short(xs + ys)),
    ("reverse", (LIST_A,), LIST_A, lambda xs: xs[::-1]),
    ("take", ("Int", LIST_A), LIST_A, lambda n, xs: xs[: max(n, 0)]),
    ("drop", ("Int", LIST_A), LIST_A, lambda n, xs: xs[max(n, 0) :]),
    ("length", (LIST_A,), "Int", len),
    ("empty?", (LIST_A,), "Bool", operator.not_),
    ("sort", (("List", "o"),), ("List", "o"), lambda xs: tuple(sorted(xs))),
    ("zip", (LIST_A, LIST_B), ("List", ("Tuple", "a", "b")), lambda xs, ys: tuple(zip(xs, ys, strict=False))),
    ("map", (("->", "a", "b"), LIST_A), LIST_B, lambda f, xs: tuple(map(f, xs))),
    ("filter", (("->", "a", "Bool"), LIST_A), LIST_A, lambda p, xs: tuple(filter(p, xs))),
    ("fold", (("->", "b", "a", "b"), "b", LIST_A), "b", lambda f, start, xs: functools.reduce(f, xs, start)),
    ("any?", (("->", "a", "Bool"), LIST_A), "Bool", lambda p, xs: any(map(p, xs))),
    ("all?", (("->", "a", "Bool"), LIST_A), "Bool", lambda p, xs: all(map(p, xs))),
    ("count", (("->", "a", "Bool"), LIST_A), "Int", lambda p, xs: sum(map(p, xs))),
    ("zip-with", (("->", "a", "n", "b"), LIST_A, ("List", "n")), LIST_B, lambda *parts: tuple(map(*parts))),
    (
        "index-of",
        ("o", ("List", "o")),
        ("Option", "Int"),
        lambda x, xs: (1, xs.index(x)) if x in xs else (0,),
    ),
    ("array-ref", ("Int", ARRAY_A), "a", item),
    ("array-set!", ("Int", "a", ARRAY_A), "Void", store),
    ("vector-add", (VECTOR, VECTOR), VECTOR, lambda u, v: tuple(map(add, u, v))),
    ("scalar-vec-mult", ("Float", VECTOR), VECTOR, lambda k, v: tuple(number(k * x) for x in v)),
    ("matrix-transpose", (MATRIX,), MATRIX, lambda m: tuple(zip(*m, strict=True))),
    ("vector->list", (VECTOR,), ("List", "Float"), tuple),
    (".colour", ("Car",), "Colour", operator.itemgetter(1)),
    (".wheels", ("Car",), "Int", operator.itemgetter(2)),
    (".load", ("Car",), ("List", "Float"), operator.itemgetter(3)),
]


def head(term):
    return term if isinstance(term, str) else term[0]


def fill(term, bindings):
    """`term` with its variables replaced."""
    return bindings.get(term, term) if isinstance(term, str) else tuple(fill(part, bindings) for part in term)


def variants_of(term):
    """Each constructor of the type, with the types of its fields."""
    bindings = {} if isinstance(term, str) else {"a": term[1]}
    return {name: fill(fields, bindings) for name, fields in VARIANTS[head(term)].items()}
