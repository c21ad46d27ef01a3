"""Library functions beside Python and NumPy, on seeded mixtures of ordinary values and edge cases.

A case is a letter for the type of each argument, a form over `a`, `b` and `c`, and Python's version.
"""

import bisect
import itertools
import math
import operator
import random
import re
import statistics
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from stlisp.limits import LARGEST_INT, SMALLEST_INT

TRIALS = 150
INTS = [0, 1, -1, 2, -2, 3, 7, -7, 10, 62, 63, 64, -64, 2**31, -(2**31), 2**53 + 1, (2**31 - 1) ** 2 - 1]
INTS += [LARGEST_INT, LARGEST_INT - 1, SMALLEST_INT, SMALLEST_INT + 1]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -3.5, 0.1, 1e22, 1e-7, 1e16, 5e-324, 2.0**62, -(2.0**62)]
FLOATS += [sys.float_info.max, math.inf, -math.inf, math.nan]
PIECES = [
    "a",
    "b",
    "ab",
    "Z",
    " ",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\u2003",
    "é",
    "ß",
    "Σ",
    "İ",
    "ǆ",
    "😀",
    "\0",
    "7",
]
NUMERALS = ["-", "+", "0", "1", "42", ".", "e", "E5", " ", "٣", "x", "\0", "inf", "NaN", str(2**62), "9" * 18]


def some(chance, pool, most):
    return chance.choices(pool, k=chance.randint(0, most))


DOMAINS = {
    "I": ("Int", lambda chance: chance.choice(INTS)),
    "N": ("Int", lambda chance: chance.randint(-2, 7)),
    "F": ("Float", lambda chance: chance.choice([*FLOATS, chance.gauss(0, 9), chance.random()])),
    "L": ("(List Int)", lambda chance: some(chance, range(-1, 3), 6)),
    "M": ("(List Int)", lambda chance: some(chance, [*range(30), *INTS], 150)),
    "K": ("(List Int)", lambda chance: some(chance, range(-chance.choice([9, 999, 10**9]), 9), 200)),
    "G": ("(List Float)", lambda chance: some(chance, FLOATS, 40)),
    "S": ("String", lambda chance: "".join(some(chance, PIECES, 7))),
    "P": ("String", lambda chance: "".join(some(chance, "ab!", 3))),
    "Q": ("String", lambda chance: "".join(some(chance, "aab!c", 20))),
    "D": ("String", lambda chance: "".join(some(chance, NUMERALS, 3))),
    "W": ("(List String)", lambda chance: ["".join(some(chance, "ab", 3)) for _ in some(chance, "x", 40)]),
}


def whole(number):
    if not SMALLEST_INT <= number <= LARGEST_INT:
        raise OverflowError
    return number


def rounding(function):
    return lambda x: whole(function(x)) if math.isfinite(x) else "Integer-Overflow"


def parsed(convert, text):
    try:
        return [convert(text)]
    except (ValueError, OverflowError):
        return []


def at(i, xs):
    return xs[i if i >= 0 else len(xs)]


def nan_last(x):
    return (1, 0) if math.isnan(x) else (0, x)


def option(value):
    return [] if value in (-1, None) else [value]


NUMBERS = [
    *[("II", f"({name} a b)", lambda a, b, f=f: whole(f(a, b))) for name, f in {
        "+": operator.add, "-": operator.sub, "*": operator.mul, "div": operator.floordiv,
        "mod": operator.mod, "min": min, "max": max, "gcd": math.gcd, "lcm": math.lcm,
        "bit-and": operator.and_, "bit-or": operator.or_, "bit-xor": operator.xor,
        "quotient": lambda a, b: math.trunc(Fraction(a, b)),
        "remainder": lambda a, b: a - b * math.trunc(Fraction(a, b)),
        "bit-shift-left": lambda a, b: a << min(b, 99) if b >= 0 else a >> -b,
        "bit-shift-right": lambda a, b: a >> b if b >= 0 else a << min(-b, 99),
    }.items()],
    *[(types, f"({name} a b)", f) for types in ("II", "FF", "LL", "SS") for name, f in {
        "=": operator.eq, "!=": operator.ne, "<": operator.lt,
        "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    }.items()],
    *[("F", f"({name} a)", rounding(f)) for name, f in {
        "floor": math.floor, "ceiling": math.ceil, "round": round, "float->int": int,
    }.items()],
    ("I", "(abs a)", lambda a: whole(abs(a))),
    ("I", "(tuple (odd? a) (even? a) (sign a))", lambda a: (a % 2 == 1, a % 2 == 0, (a > 0) - (a < 0))),
    ("I", "(tuple (bit-count a) (bit-not a) (int->float a))", lambda a: (a.bit_count(), ~a, float(a))),
    ("I", "(isqrt a)", lambda a: math.isqrt(a) if a >= 0 else "Failure"),
    ("I", "(tuple (show a) (digits a))", lambda a: (str(a), [*map(int, str(abs(a)))])),
    ("NI", "(format-int (* a 6) b)", lambda a, b: np.base_repr(b, a * 6).lower() if 0 < a < 7 else "Failure"),
    ("II", "(from-base a (to-base a b))", lambda a, b: whole(abs(b)) if a > 1 else "Failure"),
    ("IN", "(expt a b)", lambda a, b: whole(a**b) if b >= 0 else "Failure"),
    ("IN", "(binomial a b)", lambda a, b: whole(math.comb(a, b)) if 0 <= b <= a else 0),
    ("N", "(factorial (* a 3))", lambda a: whole(math.factorial(max(a * 3, 0)))),
    ("III", "(clamp a b c)", lambda a, b, c: min(max(c, a), b)),
    ("F", "[(finite? a) (positive? a) (negative? a)]", lambda a: [math.isfinite(a), a > 0, a < 0]),
    ("FF", "(close? 0.25 a b)", lambda a, b: math.isclose(a, b, rel_tol=0.25, abs_tol=0.25)),
    ("F", "[(radians a) (degrees a)]", lambda a: [math.radians(a), math.degrees(a)]),
    ("N", "(linspace -1 2 a)", lambda a: np.linspace(-1, 2, max(a, 0)).tolist()),
    ("L", "(round-to 9 (variance (map int->float a)))", lambda a: round(float(np.var(a)), 9) if a else 1 / 0),
    ("N", "(binomial 66 (+ a 23))", lambda a: whole(math.comb(66, a + 23))),
    ("I", "(char->int (int->char a))", lambda a: a if 0 <= a <= sys.maxunicode else "Failure"),
    ("FF", "(/ a b)", operator.truediv),
    ("FF", "(float-mod a b)", operator.mod),
    ("NF", "(format-float a b)", lambda a, b: f"{b:.{max(a, 0)}f}" if math.isfinite(b) else f"{b:+}.0"),
    ("M", "(sum a)", lambda a: [0, *map(whole, itertools.accumulate(a))][-1]),
    ("L", "(median (map int->float a))", lambda a: float(statistics.median(a)) if a else a[0]),
]  # fmt: skip

LISTS = [
    ("IL", "(nth a b)", at),
    ("IL", "(split-at a b)", lambda a, b: (b[: max(a, 0)], b[max(a, 0) :])),
    ("IL", "(take-last a b)", lambda a, b: b[-a:] if a > 0 else []),
    ("IL", "(drop-last a b)", lambda a, b: b[:-a] if a > 0 else b),
    ("IIL", "(slice a b c)", lambda a, b, c: c[max(a, 0) : max(b, 0)]),
    ("IL", "(set-nth a 9 b)", lambda a, b: [*b[:a], 9 + 0 * at(a, b), *b[a + 1 :]]),
    ("IL", "(insert-at a 9 b)", lambda a, b: [*b[: max(a, 0)], 9, *b[max(a, 0) :]]),
    ("IL", "(remove-at a b)", lambda a, b: [x for i, x in enumerate(b) if i != a]),
    ("IL", "(rotate a b)", lambda a, b: [b[(i + a) % len(b)] for i in range(len(b))]),
    ("IL", "(take-nth a b)", lambda a, b: b[::a] if a > 0 else []),
    ("IL", "(chunks a b)", lambda a, b: [b[i : i + a] for i in range(0, len(b), a)] if a > 0 else []),
    ("IL", "(windows a b)", lambda a, b: [b[i : i + a] for i in range(len(b) - a + 1)] if a > 0 else []),
    ("NNN", "(range-by a b c)", lambda a, b, c: [*range(b, c, a)] if a else []),
    ("NL", "(cycle a b)", operator.mul),
    ("LL", "(zip a b)", lambda a, b: [*zip(a, b, strict=False)]),
    ("LL", "(interleave a b)", lambda a, b: [x for pair in zip(a, b, strict=False) for x in pair]),
    ("L", "(interpose 9 a)", lambda a: [y for x in a for y in (9, x)][1:]),
    ("W", "(transpose (take 3 a))", lambda a: [*map("".join, zip(*a[:3], strict=False))]),
    ("NL", "(combinations a b)", lambda a, b: [*map(list, itertools.combinations(b, a))] if a >= 0 else []),
    ("L", "(permutations (take 4 a))", lambda a: [*map(list, itertools.permutations(a[:4]))]),
    ("L", "(reductions - a)", lambda a: [*itertools.accumulate(a, operator.sub)]),
    ("L", "(take-while odd? a)", lambda a: [*itertools.takewhile(lambda x: x % 2, a)]),
    ("L", "(runs a)", lambda a: [[*run] for _, run in itertools.groupby(a)]),
    ("M", "(reverse a)", lambda a: a[::-1]),
    ("M", "(distinct a)", lambda a: [*dict.fromkeys(a)]),
    ("LL", "(sort (list-difference a b))", lambda a, b: sorted((Counter(a) - Counter(b)).elements())),
    ("M", "(sort a)", sorted),
    ("K", "(sort a)", sorted),
    ("K", "(sort-by (lambda (x) (div x 3)) a)", lambda a: sorted(a, key=lambda x: x // 3)),
    ("L", "(tuple (sorted? a) (dedupe a))", lambda a: (a == sorted(a), [x for x, _ in itertools.groupby(a)])),
    ("NL", "(delete a b)", lambda a, b: [x for x in b if x != a]),
    ("NL", "(option->list (last-index-of a b))", lambda a, b: [i for i, x in enumerate(b) if x == a][-1:]),
    ("NM", "(tuple (contains? a b) (occurrences a b))", lambda a, b: (a in b, b.count(a))),
    ("IL", "(option->list (nth-option a b))", lambda a, b: b[a : a + 1] if a >= 0 else []),
    ("L", "(tuple (prefixes a) (butlast a))", lambda a: ([a[: i + 1] for i in range(len(a))], a[:-1])),
    ("LL", "(cartesian-product a b)", lambda a, b: [*itertools.product(a, b)]),
    ("N", "(tuple (tabulate inc a) (iterate a inc 1))", lambda a: ([*range(1, a + 1)],) * 2),
    ("L", "(partition odd? a)", lambda a: ([x for x in a if x % 2], [x for x in a if x % 2 == 0])),
    ("L", "(reduce - a)", lambda a: a[0] - sum(a[1:])),
    ("W", "(sort a)", sorted),
    ("G", "(sort a)", lambda a: sorted(a, key=nan_last)),
    ("G", "(flatten (sort (chunks 1 a)))", lambda a: sorted(a, key=nan_last)),
    ("W", "(sort-by length a)", lambda a: sorted(a, key=len)),
    ("M", "(sort-with (lambda (x y) (< (mod x 5) (mod y 5))) a)", lambda a: sorted(a, key=lambda x: x % 5)),
    (
        "W",
        "[(min-by length a) (max-by length a)]",
        lambda a: [min(a, key=len), max(a, key=len)] if a else a[0],
    ),
    ("NM", "(bisect a (sort b))", lambda a, b: bisect.bisect_left(sorted(b), a)),
    ("PW", "(option->list (index-of a b))", lambda a, b: [b.index(a)] if a in b else []),
    (
        "FG",
        "(tuple (contains? a b) (occurrences a b))",
        lambda a, b: (any(found := [nan_last(x) == nan_last(a) for x in b]), sum(found)),
    ),
]

STRINGS = [
    ("S", "(words a)", str.split),
    ("S", "(lines a)", str.splitlines),
    ("S", "[(trim a) (trim-left a) (trim-right a)]", lambda a: [a.strip(), a.lstrip(), a.rstrip()]),
    ("S", "[(string-upcase a) (string-downcase a)]", lambda a: [a.upper(), a.lower()]),
    ("S", "(blank? a)", lambda a: not a.strip()),
    ("S", "(cdr (capitalize a))", lambda a: a[1:].lower()),
    ("W", "[(unlines a) (unwords a)]", lambda a: ["".join(line + "\n" for line in a), " ".join(a)]),
    ("PQ", "[(starts-with? a b) (ends-with? a b)]", lambda a, b: [b.startswith(a), b.endswith(a)]),
    ("SW", "(join a b)", str.join),
    ("PQ", "(split a b)", lambda a, b: b.split(a) if a else [*b]),
    ("PPQ", "(replace a b c)", lambda a, b, c: c.replace(a, b) if a else b.join(c)),
    ("PQ", "(option->list (search a b))", lambda a, b: option(b.find(a))),
    ("PQ", "(option->list (search (chunks 1 a) (chunks 1 b)))", lambda a, b: option(b.find(a))),
    ("PQ", "[(remove-prefix a b) (remove-suffix a b)]", lambda a, b: [b.removeprefix(a), b.removesuffix(a)]),
    ("NP", r"[(pad-left a #\0 b) (pad-right a #\0 b)]", lambda a, b: [b.rjust(a, "0"), b.ljust(a, "0")]),
    ("D", "(option->list (parse-int a))", lambda a: parsed(lambda text: whole(int(text)), a)),
    ("I", "(option->list (parse-int (show a)))", lambda a: [a]),
    ("D", "(option->list (parse-float a))", lambda a: parsed(float, a)),
    ("F", "(option->list (parse-float (show a)))", lambda a: [a]),
]

ERRORS = {
    ZeroDivisionError: "Division-By-Zero",
    IndexError: "Bad-List-Element",
    OverflowError: "Integer-Overflow",
}


def trials(bench, letters, form):
    parameters = " ".join(
        f"({name} {DOMAINS[letter][0]})" for name, letter in zip("abc", letters, strict=False)
    )
    function, chance = bench.function(f"(lambda ({parameters}) {form})"), random.Random(form)
    for _ in range(TRIALS):
        arguments = [DOMAINS[letter][1](chance) for letter in letters]
        yield arguments, function(*arguments)


@pytest.mark.parametrize(
    ("letters", "form", "oracle"),
    [pytest.param(*case, id=" ".join(case[:2])) for case in NUMBERS + LISTS + STRINGS],
)
def test_agrees_with_python(bench, letters, form, oracle):
    for arguments, found in trials(bench, letters, form):
        try:
            wanted = oracle(*arguments)
        except tuple(ERRORS) as error:
            wanted = ERRORS[type(error)]
        assert repr(found) == repr(wanted), arguments


FLOAT_FUNCTIONS = """sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh
    abs pow atan2 hypot min max"""
NUMPY_NAMES = {"pow": "power", "min": "minimum", "max": "maximum"}


@pytest.mark.parametrize(
    "name",
    FLOAT_FUNCTIONS.split(),
)
def test_float_function_agrees_with_numpy(bench, name):
    oracle = getattr(np, NUMPY_NAMES.get(name) or re.sub("^a(?!bs)", "arc", name))
    for arguments, found in trials(bench, "F" * oracle.nin, f"({name} {' '.join('ab'[: oracle.nin])})"):
        with np.errstate(all="ignore"):
            assert found == pytest.approx(oracle(*arguments), rel=1e-14, abs=0, nan_ok=True), arguments


EVERY_CHAR = "".join(map(chr, range(0x1F000)))  # no letter beyond these has a case


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("alphabetic", str.isalpha),
        ("numeric", str.isdecimal),
        ("whitespace", str.isspace),
        ("upper-case", str.isupper),
        ("lower-case", str.islower),
    ],
)
def test_character_classes_are_unicodes(bench, name, oracle):
    passing = bench.function(f"(lambda (s) (filter char-{name}? s))")
    assert passing(EVERY_CHAR) == "".join(filter(oracle, EVERY_CHAR))


@pytest.mark.parametrize(("name", "oracle"), [("upcase", str.upper), ("downcase", str.lower)])
def test_cases_are_unicodes(bench, name, oracle):
    by_char = bench.function(f"(lambda (s) (map char-{name} s))")
    by_string = bench.function(f"(lambda (s) (flat-map string-{name} (chunks 1 s)))")
    assert by_char(EVERY_CHAR) == "".join(oracle(c) if len(oracle(c)) == 1 else c for c in EVERY_CHAR)
    assert by_string(EVERY_CHAR) == "".join(map(oracle, EVERY_CHAR))
