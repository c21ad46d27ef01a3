"""What it costs to use stlisp from Python: the import, one call, many rows, and a call back.

python benchmarks/python_calls.py
"""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import stlisp

IMPORT = "import time; began = time.perf_counter(); import stlisp; print(time.perf_counter() - began)"
PROGRAM = """
(evolve (sum-of-odds (xs (List Int))) -> Int :using (sum filter odd?) :examples [([1 2 3] => 4) ([8] => 0)])
(evolve (energy (mass Float) (speed Float)) -> Float
  :using (* 0.5) :examples [(2 3 => 9) (4 1 => 2) (1 4 => 8)])
(define (twice xs) (concat xs xs))
(define (area (box Box)) (* (.width box) (.height box)))
"""


@dataclass
class Box:
    width: float
    height: float


def increment(x: int) -> int:
    return x + 1


def microseconds(work: Callable[[], object], calls: int, items: int = 1) -> float:
    """Processor time for each item, in the best of several rounds."""
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=calls, repeat=7)) / calls / items * 1e6


def main() -> None:
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
    print(f"`import stlisp`: {min(imports) * 1e3:.1f} ms\n\n| Call | Microseconds |\n|---|---|")
    session = stlisp.Session()
    session["Box"], session["increment"] = Box, increment
    session.eval(PROGRAM)
    calls = {"energy": (2.0, 3.0), "sum-of-odds": ([1, 2, 3],), "twice": ([1, 2],), "area": (Box(1.0, 2.0),)}
    for name, arguments in calls.items():
        function = session[name]
        cost = microseconds(lambda f=function, given=arguments: f(*given), 5_000)
        print(f"| `{name}({', '.join(map(repr, arguments))})` | {cost:.1f} |")
    for rows in 100_000, 1_000_000:
        array = np.random.default_rng(0).random((rows, 2))
        for name, table in ("energy", array), ("area", pd.DataFrame(array, columns=["width", "height"])):
            cost = microseconds(lambda f=session[name], given=table: f.map(given), 1, rows)
            print(f"| `{name}.map`, for each of {rows:,} rows of a `{type(table).__name__}` | {cost:.2f} |")
    cost = microseconds(lambda: session.eval("(length (map increment (range 0 10000)))"), 1, 10_000)
    print(f"| From stlisp back into Python | {cost:.1f} |")


if __name__ == "__main__":
    main()
