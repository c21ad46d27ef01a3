"""python benchmarks/simulators [PART ...]: eight simulators beside Numba, and searches over them.

Each figure comes from a new process, and is CPU time with that of the compiler's processes. Only the public
interface is used, so the same command measures a release, and with STLISP_NATIVE=never the loop alone.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from twins import TWINS

import stlisp

PARTS = ("alone", "searches")
SEEDS = (1, 2)
EVALUATIONS = 40_000
SEARCHES = {
    "acrobot": ("(f (sine1 Float) (sine2 Float) (w1 Float) (w2 Float)) -> Float", "+ - * 0.5 2.0"),
    "job_shop": ("(f (duration Int) (work Int) (stages Int)) -> Int", "+ - * min max 1 2"),
    "traffic": ("(f (gap Float) (speed Float) (closing Float)) -> Float", "+ - * min max 0.5 2.0"),
    "truck": ("(f (x Float) (y Float) (angle Float) (bend Float)) -> Float", "+ - * 0.5 2.0"),
    "eviction": ("(f (age Int) (uses Int)) -> Int", "+ - * min max 1 2"),
    # Nothing has been tuned to these three.
    "orbit": ("(f (height Float) (outward Float) (along Float)) -> Float", "+ - * 0.5 2.0"),
    "lifts": ("(f (distance Int) (busy Int)) -> Int", "+ - * min max 1 2"),
    "pursuit": ("(f (gap Float) (own Float) (other Float)) -> Float", "+ - * min max 0.5 2.0"),
}
SECONDS_TO_WARM_UP = 3


def loaded(name: str) -> stlisp.Session:
    session = stlisp.Session()
    session.eval(Path(__file__).with_name(f"{name}.stl").read_text(encoding="utf-8"))
    return session


def seconds(work: Callable[[], object], least: float = 0.1) -> float:
    calls, began = 0, time.process_time()
    while (spent := time.process_time() - began) < least:
        work()
        calls += 1
    return spent / calls


def alone(name: str) -> tuple[float, float]:
    """Gives the time of one simulation, and of its twin's: the middle of five rounds, taken by turns."""
    ours, twin = loaded(name).eval("(lambda () (score by-hand))"), TWINS[name]
    assert math.isclose(ours(), twin())
    seconds(ours, SECONDS_TO_WARM_UP)
    mine, peer = zip(*[(seconds(ours), seconds(twin)) for _ in range(5)], strict=True)
    return statistics.median(mine), statistics.median(peer)


def search(name: str, seed: int) -> float:
    """Gives the time of a whole search. A tiny one before it loads the kernels."""
    session, (header, blocks) = loaded(name), SEARCHES[name]
    options = f":maximize (score f) :using ({blocks}) :strategy montana :workers 1 :seed {seed}"
    for evaluations in 10, EVALUATIONS:
        began = sum(os.times()[:4])
        session.eval(f"(evolve {header} {options} :evaluations {evaluations})")
    return sum(os.times()[:4]) - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in SEARCHES if "alone" in parts else ():
            ours, theirs = pool.apply(alone, (name,))
            print(f"{name}: {ours * 1e6:.1f} us, Numba {theirs * 1e6:.1f} us, {ours / theirs:.2f}x slower")
        for name in SEARCHES if "searches" in parts else ():
            spent = sum(pool.apply(search, (name, seed)) for seed in SEEDS)
            print(f"{name}: {EVALUATIONS * len(SEEDS) / spent:,.0f} evaluations a second", flush=True)


if __name__ == "__main__":
    main()
