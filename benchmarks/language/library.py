"""Each family of library functions beside CPython's way (NumPy's, for matrices), at two sizes."""

import bisect
import functools
import itertools
import math
import operator
import random
import re
import statistics
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import loops
import numpy as np
from timing import Bench, in_the_loop, prose, race

from stlisp.files import write_atomically

TOLERATED = 0.5


PYTHON = {
    **{
        name: value
        for module in (math, itertools, functools, bisect, statistics, loops)
        for name, value in vars(module).items()
        if not name.startswith("_")
    },
    **{
        each.__name__: each
        for each in (operator, random, re, Counter, deque, Path, Decimal, datetime, timedelta)
    },
    **{name: getattr(np.linalg, name) for name in ("inv", "solve", "det", "norm")},
    "np": np,
    "write_safely": write_atomically,
}


def inputs(n: int, folder: str) -> Iterator[tuple[str, str, Any]]:
    """Each variable's name, an stlisp expression of its type, and its value."""
    chance, text, side = np.random.default_rng(n), prose(n), math.isqrt(n)
    ints, others = chance.integers(n, size=(2, n)).tolist()
    floats, terms = chance.normal(size=n).tolist(), text.split()
    yield "n", "0", n
    yield "ints", "[0]", ints
    yield "others", "[0]", others
    yield "ascending", "[0]", sorted(ints)
    yield "floats", "[0.0]", floats
    yield "rows", "[[0]]", [ints[at : at + 10] for at in range(0, n, 10)]
    yield "text", '""', text
    yield (
        "greek",
        '""',
        text.lower().translate({ord("a") + i: ord("\N{GREEK SMALL LETTER ALPHA}") + i for i in range(17)}),
    )
    yield "terms", '[""]', terms
    yield "numerals", '[""]', list(map(str, ints))
    yield "decimals", '[""]', list(map(str, floats))
    yield "amounts", '[""]', [f"${abs(x) * 1e5:,.2f}" for x in floats]
    dates = [
        datetime(2000, 1, 1) + timedelta(seconds=second) for second in chance.integers(10**9, size=n).tolist()
    ]
    yield "dates", "[(make-date 1 1 1)]", dates
    yield "stamps", '[""]', [each.isoformat() for each in dates]
    yield "pairs", '[(tuple "" 0)]', list(zip(terms, ints, strict=True))
    yield "int-set", "(list->set [0])", set(ints)
    yield "other-set", "(list->set [0])", set(others)
    yield "counts", '(frequencies [""])', loops.tally(terms)
    yield "other-counts", '(frequencies [""])', loops.tally(terms[::2] + prose(n // 2).split())
    yield "same-ints", "[0]", [int(str(number)) for number in ints]
    yield "same-terms", '[""]', text.split()
    yield "same-set", "(list->set [0])", {int(str(number)) for number in ints}
    yield "cells", "(make-array 1 0)", list(ints)
    yield "last-seen", "0", 0
    yield "float-rows", "[[0.0]]", [floats[at : at + 10] for at in range(0, n, 10)]
    yield "long", f"(the (Vector {n}) (zero-vector))", np.array(floats)
    for name, size in ("small", 3), ("small-result", 3), ("large", side):
        yield name, f"(the (Matrix {size} {size}) (zero-matrix))", chance.normal(size=(size, size))
    write_atomically(Path(folder, str(n)), text)
    yield "path", '""', str(Path(folder, str(n)))


def racer(n: int, folder: str) -> Callable[[str, str], tuple[float, float]]:
    bench, names = Bench(), dict(PYTHON)
    for name, model, value in inputs(n, folder):
        bench.run(f"(define {name} {model})")
        bench.assign(name, value)
        names[name.replace("-", "_")] = value
    bench.run("(dotimes 1000 (set! n (length (range 0 n))))")  # touches the heap's pages for the first time
    return lambda form, python: race(bench.compiled(form), eval(f"lambda: ({python})", names))


def cases() -> Iterator[tuple[str, str, str]]:
    family = ""
    for line in Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            family = line.strip("[]")
        elif line.startswith("("):
            form, python = line.split(" | ")
            yield family, form, python


def report(size: int, only: str) -> None:
    np.seterr(over="ignore")  # the larger determinant is infinite
    speeds: dict[str, list[tuple[float, float]]] = defaultdict(list)
    print(f"\n{'speed over CPython':<68} {'µs':>8} {size:>8,} {10 * size:>8,} {'growth':>7}")
    with tempfile.TemporaryDirectory() as folder, in_the_loop():
        racers = racer(size, folder), racer(10 * size, folder)
        for family, form, python in cases():
            if re.search(only, f"{family} {form}"):
                (ours, theirs), (ours_large, theirs_large) = (each(form, python) for each in racers)
                usual, large, growth = theirs / ours, theirs_large / ours_large, ours_large / ours
                speeds[family].append((usual, large))
                remark = "  slow" if min(usual, large) < TOLERATED else ""
                print(
                    f"{form[:68]:<68} {ours * 1e6:>8.0f} {usual:>7.2f}x {large:>7.2f}x {growth:>7.1f}{remark}"
                )
    print(f"\n{'family':<24} {'cases':>5} {'median':>8} {'at 10x':>8} {'worst':>8}")
    for family, pairs in speeds.items():
        usual, large = map(statistics.median, zip(*pairs, strict=True))
        print(f"{family:<24} {len(pairs):>5} {usual:>7.1f}x {large:>7.1f}x {min(map(min, pairs)):>7.2f}x")
