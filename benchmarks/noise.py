"""python benchmarks/noise.py: what a search finds under a noisy score, and under one fixed draw of it."""

import argparse
import time
from pathlib import Path

import numpy as np

import stlisp

POLE = (Path(__file__).parents[1] / "examples/pole.stl").read_text(encoding="utf-8").partition("(evolve")[0]
CURVE = """(define (three-points f)
  (sum (map (lambda (_) (let ((x (random-uniform -2 2)) (miss (- (f x) (* x x) x (* 0.3 (random-normal)))))
                          (* miss miss)))
            (range 0 3))))"""
EPISODES = 10_000


def curve(seed: int, start: str, blocks: str) -> tuple[bool, str]:
    """It is recovered if it is the same function, to rounding, also far outside the points that it met."""
    session, x = stlisp.Session(), np.linspace(-10, 10, 41)
    session.eval(f"""{CURVE} (evolve (f (x Float)) -> Float :minimize (do {start} (three-points f))
                             {blocks} :evaluations 100000 :workers 1 :seed {seed})""")
    return np.allclose(session["f"].map(x, default=np.nan), x * x + x, 1e-9, 1e-9), session["f"].source


def pole(seed: int, start: str, blocks: str) -> tuple[bool, str]:
    session, header = stlisp.Session(), "(f (x Float) (v Float) (angle Float) (spin Float)) -> Float"
    try:
        session.eval(f"""{POLE} (evolve {header} :maximize (do {start} (steps-balanced f)) :goal 500
                                {blocks} :evaluations 200000 :workers 1 :seed {seed})""")
    except stlisp.Shortfall:
        return False, "fell short"
    balanced = session.eval(f"(count (lambda (_) (= (steps-balanced f) 500)) (range 0 {EPISODES}))")
    return balanced >= 0.99 * EPISODES, f"{balanced / EPISODES:.2%} {session['f'].source}"


def main() -> None:
    tasks = {"curve": curve, "pole": pole}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--seeds", nargs=2, type=int, default=(200, 210), metavar=("FIRST", "END"))
    parser.add_argument("--options", default="", help="of evolve, such as :using (+ - *)")
    parser.add_argument("--fixed", action="store_true", help="seed the score, so that it is not noisy")
    options = parser.parse_args()
    for name in options.tasks:
        began, right = time.process_time(), 0
        for seed in range(*options.seeds):
            start = f"(set-random-seed! {seed})" * options.fixed
            is_right, found = tasks[name](seed, start, options.options)
            print(f"  seed {seed}: {' '.join(found.split())}", flush=True)
            right += is_right
        count, seconds = len(range(*options.seeds)), time.process_time() - began
        print(f"{name}: {right} of {count}, in {seconds / count:.1f} s of CPU each")


main()
