"""stlisp leaves the process that it runs in as it was, and tells it all that it would tell a terminal."""

import functools
import subprocess
import sys
import threading

import pytest

import stlisp

SMALL = {"strategy": "montana", "population": 50, "evaluations": 500}
USE_EVERYTHING = """
import csv, gc, logging, os, random, signal, sys, threading, warnings
import numba, numpy as np, sklearn.base, threadpoolctl

def state():
    return {
        "limits": (sys.getrecursionlimit(), csv.field_size_limit(), sys.get_int_max_str_digits()),
        "threads": (threading.stack_size(), sys.getswitchinterval(), threadpoolctl.threadpool_info()),
        "signals": [signal.getsignal(each) for each in signal.valid_signals()],
        "warnings": (list(warnings.filters), warnings.showwarning),
        "floats": np.geterr(),
        "logging": (list(logging.root.handlers), logging.root.level, logging.getLogger("stlisp").handlers[:]),
        "collector": (gc.isenabled(), gc.get_threshold()),
        "chance": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "surroundings": (dict(os.environ), os.getcwd(), sys.stdout, sys.stderr, sys.excepthook),
    }

np.seterr(all="raise")
before = state()
import stlisp.sklearn
session = stlisp.Session()
session.eval('(write-file "t.csv" "a\\\\n1\\\\n")')
session.eval('(define-record R (a Int)) (the (List R) (read-data "t.csv"))')
X = np.arange(1.0, 41).reshape(20, 2)
stlisp.sklearn.Regressor(evaluations=500, n_jobs=2).fit(X, np.sin(X[:, 0])).predict(X)
stlisp.sklearn.Classifier(evaluations=50).fit(X, X[:, 0] > 9).predict(X)
print([name for name, value in state().items() if value != before[name]])
"""


@functools.cache
def factorial(n: int) -> int:
    return 1 if n == 0 else n * factorial(n - 1)


def grow(x: int) -> int: ...


def frames_left(used=0):
    try:
        return frames_left(used + 1)
    except RecursionError:
        return used


def test_the_settings_of_the_process_are_untouched(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", USE_EVERYTHING], cwd=tmp_path, text=True) == "[]\n"


def test_runaway_recursion_in_a_users_function_reaches_the_caller():
    session, before = stlisp.Session(), frames_left()
    session["factorial"] = factorial
    for use in (
        lambda: session.evolve(grow, examples=[(-1, 7)], using=[factorial], **SMALL),
        lambda: session.evolve(grow, minimize=lambda candidate: factorial(-1), using="+", **SMALL),
        lambda: session.eval("(factorial -1)"),
        lambda: session["factorial"].map([1, -1]),
        lambda: session["inc"].map(factorial(n) for n in [-1]),
    ):
        with pytest.raises(RecursionError):
            use()
    assert frames_left() == before


def test_other_threads_keep_their_limit_while_stlisp_runs():
    seen = []

    class Output:
        def write(self, _text):
            thread = threading.Thread(target=lambda: seen.append((sys.getrecursionlimit(), frames_left())))
            thread.start()
            thread.join()

    stlisp.Session(output=Output()).eval("(print 1)")
    assert seen[0][1] < seen[0][0] == sys.getrecursionlimit()


def test_a_search_has_room_for_a_deep_definition():
    session = stlisp.Session()
    session.eval(f"(define (far (x Int)) (+ x {' 1' * 2000}))")
    assert session.evolve(grow, examples=[(1, 2001)], using="far", **SMALL)(2) == 2002


def test_doubts_are_logged_where_python_shows_them(caplog):
    def f(xs: list[int]) -> int: ...

    stlisp.evolve(f, examples=[([1, 2, 7], 7)], using="last maximum", confidence=0)
    assert [each.levelname for each in caplog.records if "do not settle" in each.message] == ["WARNING"]


def test_what_a_redefinition_leaves_alone_is_logged(caplog):
    session = stlisp.Session()
    session.eval("(define (g) 1) (define (f) (+ 1 (g)))")
    session.eval('(define (g) "one")')
    assert "f keeps" in caplog.text
