"""Kernels outside the loop. Only a new process has yet to link them."""

import subprocess
import sys

import numpy as np

STEPS_TWICE = """
import sys
from stlisp.session import Session
from stlisp.syntax.reader import as_source

session = Session()
for form in sys.argv[1:]:
    work, runtime = session.execute(as_source(f"(lambda () {form})", "test")), session.compiler.runtime
    print([(runtime.call(work.pinned.word), runtime.state.steps)[1] for _ in range(2)])
"""
FORMS = [
    "(sort (chunks 2 (chunks 2 (range-by -1 99 0))))",
    "(matrix-inverse (matrix [1 0 0] [0 1e-9 0] [0 0 1]))",
    "(union (list->set (range 0 99)) (list->set (range 9 200)))",
    '(split "a" (cycle 99 "ba"))',
]


def test_a_first_call_costs_the_steps_of_any_other():
    done = subprocess.run(
        [sys.executable, "-c", STEPS_TWICE, *FORMS], capture_output=True, text=True, check=True
    )
    first, second = np.transpose([line.strip("[]").split(", ") for line in done.stdout.splitlines()]).tolist()
    assert (len(first), first) == (len(FORMS), second)


def test_a_candidate_can_hand_a_large_matrix_over(bench):
    bench.run("""
      (define big (the (Matrix 40 40) (scalar-mat-mult 4 (identity-matrix))))
      (evolve (f (a (Matrix 40 40))) -> Float
        :examples [(big => 10.0) ((zero-matrix) => (raise Inversion-Of-Singular-Matrix))]
        :using (trace matrix-inverse) :strategy random :evaluations 200 :step-limit 100000)""")
    assert bench.value("(source f)").endswith("(trace (matrix-inverse a)))")
