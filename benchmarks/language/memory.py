"""The collector's pause at two sizes, and the size of a process that allocates without end."""

import resource
import sys
import time

from timing import Bench, seconds

from stlisp.machine import loop

CHURN = """
(define recent (empty-map))
(define turn 0)
(define (churn)
  (dotimes 200000
    (set! turn (+ turn 1))
    (set! recent (assoc (mod turn 5000) (words (concat "turn number " (show turn))) recent))))
"""
READINGS = 4


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def pause(pairs: int) -> float:
    bench = Bench(f"(define live (enumerate (range 0 {pairs})))")
    return seconds(lambda: loop.tidy(bench.session.compiler.runtime.address))


def report(duration: float) -> None:
    bench = Bench(CHURN)
    churn, began = bench.compiled("(churn)"), time.monotonic()
    for reading in range(1, READINGS + 1):
        while time.monotonic() - began < duration * reading / READINGS:
            churn()
        turns, spent = bench.value("turn"), time.monotonic() - began
        print(f"after {spent:3.0f} s and {turns:,} turns, the peak is {peak_megabytes():.1f} MB")
    pause(1)  # loads the collector
    for pairs in (300_000, 3_000_000):
        print(f"collecting {3 * pairs:,} live words takes {pause(pairs) * 1e3:.1f} ms")
