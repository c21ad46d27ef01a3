"""Memory, interrupts and the sandbox."""

import contextlib
import gc
import io
import os
import resource
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.limits import HEAP_WORDS, LONGEST_LIST
from stlisp.machine import loop
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.state import HEAP_START
from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.terms import FLOAT, INT, LIST


def shown(text, session=None):
    return (session or Session()).execute(as_source(text, "test")).show()


def test_a_loop_that_allocates_stays_small():
    session = Session()
    text = "(let ((kept [])) (for (i (range 0 1000000)) (set! kept [(range i (+ i 3)) [i]])) kept)"
    assert shown(text, session) == "[[999999 1000000 1000001] [999999]]"
    assert not session.compiler.runtime.heap[HEAP_START + 1_500_000 : HEAP_START + 5_000_000].any()


def test_old_values_keep_the_newer_ones_that_they_are_given():
    text = """(define cells (make-array 5000 ""))
              (define left []) (define right [])
              (for (i (range 0 300000))
                (array-set! (mod (* i 7) 5000) (show i) cells)
                (set! left (cons [i] left))
                (set! right (append right (last (map (lambda (n) [n]) (range (- i 3) (+ i 1)))))))
              (tuple (= (sort (array->list cells)) (map show (range 295000 300000)))
                     (= (reverse left) right)
                     (= (flatten right) (range 0 300000)))"""
    assert shown(text) == "(tuple true true true)"


def test_old_values_that_die_are_collected_in_the_end():
    session = Session()
    shown("(define kept []) (dotimes 2000 (set! kept (range 0 20000)))", session)
    assert not session.compiler.runtime.heap[HEAP_START + 1_500_000 : HEAP_START + 5_000_000].any()


def test_values_from_python_are_collected_though_the_function_never_loops():
    session = Session()
    runtime = session.compiler.runtime
    length = session.compiler.function(session.environment.function("length"), [INT])
    for _ in range(1000):
        assert runtime.call(length, [runtime.encode(LIST(INT), [1] * 3000)]) == 3000
    assert runtime.state.top - HEAP_START < 1_000_000


def test_a_session_that_is_dropped_gives_its_memory_back():
    session = Session()
    shown("(sum (map (lambda (x) (* x x)) (filter odd? [1 2 3])))", session)
    shown(
        "(evolve (twice (n Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+) :evaluations 1000) 0",
        session,
    )
    machine = weakref.ref(session.compiler.runtime)
    del session
    gc.collect()
    assert machine() is None


def test_recursion_a_million_deep_survives_collections():
    text = """(define (total xs) (match xs ([] 0) ((cons x rest) (+ (car [x x]) (total rest)))))
              (total (range 0 1000000))"""
    assert shown(text) == "499999500000"


def test_values_a_million_deep_are_collected_and_compared():
    text = """(define-type Chain End (Link Chain Int))
              (define (chain last) (let ((c (Link End last))) (dotimes 1000000 (set! c (Link c 0))) c))
              (tuple (= (chain 1) (chain 1)) (= (chain 1) (chain 2)) (< (chain 1) (chain 2)))"""
    assert shown(text) == "(tuple true false true)"


def test_comparing_values_that_share_parts_obeys_the_step_limit():
    text = """(define-type Tree Leaf (Fork Tree Tree))
              (define (huge) (let ((t Leaf)) (dotimes 80 (set! t (Fork t t))) t))
              (try (with-steps 100000 (show (= (huge) (huge)))) (Too-Much-Time "stopped"))"""
    assert shown(text) == '"stopped"'


@pytest.mark.parametrize(
    "text",
    ["(define (f n) (+ 1 (f n))) (f 0)", "(let ((xs [1])) (while true (set! xs (concat xs xs))))"],
    ids=["stack", "list"],
)
def test_running_out_of_memory_is_an_error_that_the_session_survives(text):
    session = Session()
    with pytest.raises(Error, match="Too-Much-Memory"):
        shown(text, session)
    assert shown("(range 0 3)", session) == "[0 1 2]"


def test_the_longest_list_can_be_made_but_not_grown():
    session = Session()
    assert shown(f"(define xs (range 0 {LONGEST_LIST})) (last xs)", session) == str(LONGEST_LIST - 1)
    for text in "(cons 0 xs)", "(append xs 0)", "(concat xs [0])", f"(range 0 {LONGEST_LIST + 1})":
        with pytest.raises(Error, match="Too-Much-Memory"):
            shown(text, session)


def test_a_full_heap_is_an_error_and_can_be_emptied():
    session, count = Session(), HEAP_WORDS // 8
    shown(
        f"(define kept []) (define (add) (set! kept (cons (range 0 {count}) kept))) (dotimes 7 (add))",
        session,
    )
    with pytest.raises(Error, match="Too-Much-Memory"):
        shown("(add)", session)
    assert shown("(set! kept []) (add) (length kept)", session) == "1"


def live_words(session):
    runtime = session.compiler.runtime
    loop.tidy(runtime.address)
    return runtime.state.top - HEAP_START


def test_a_call_that_filled_the_heap_leaves_nothing_behind():
    session = Session()
    fill = f"(define (fill (xs (List (List Int)))) -> Int (+ 1 (fill (cons (range 0 {LONGEST_LIST}) xs))))"
    count = f"(length (range 0 {LONGEST_LIST}))"
    assert shown(f"{fill} (+ (try (fill []) (Too-Much-Memory 0)) {count})", session) == str(LONGEST_LIST)
    with pytest.raises(Error, match="Too-Much-Memory"):
        shown("(fill [])", session)
    assert shown(count, session) == str(LONGEST_LIST)


@pytest.mark.parametrize(
    "again",
    [
        "(range 0 10000)",
        "(map inc xs)",
        "(map step xs)",
        "(range 0 (+ 10000 (* 0 (total))))",
        '(repeat 10000 "a")',
    ],
)
def test_the_old_values_of_a_redefined_variable_are_freed(again):
    session = Session()
    shown(
        "(define xs (range 0 10000)) (define step (partial + 1)) (define (total) (sum xs)) (total)", session
    )
    for _ in range(7):
        shown(f"(define xs {again}) (total)", session)
    assert live_words(session) < 25_000


@pytest.mark.parametrize(
    ("holder", "use"),
    [
        ("(define (f) (sum xs))", "(f)"),
        ("(define f (lambda () (sum xs)))", "(f)"),
        ("(define fs [(lambda () 0)]) (set! fs [(lambda () (sum xs))])", "((car fs))"),
        ("(define f (lambda () 0)) (define (keep) (set! f (lambda () (sum xs)))) (keep)", "(f)"),
        ("(define-macro (m) (sum xs))", "(m)"),
    ],
)
def test_an_old_value_stays_while_anything_can_read_it(holder, use):
    session = Session()
    shown(f"(define xs [1 2 3]) {holder} 0", session)
    shown('(define xs "text") (define (keep) 0) 0', session)
    assert shown(use, session) == "6"


def test_a_function_that_python_holds_keeps_its_variables():
    session = stlisp.Session()
    closure = session.eval("(define xs [1 2]) (lambda () (sum xs))")
    session.eval("(define xs [3 4]) (define (total) (sum xs))")
    total = session["total"]
    session.eval("(define xs [5 6])")
    assert (closure(), total(), session["total"]()) == (3, 7, 11)


def test_a_nan_from_python_cannot_pass_for_a_reference():
    runtime = Runtime()
    disguised = np.array([0x7FF0_2000_0000_0005]).view(np.float64)
    canonical = runtime.encode(FLOAT, float("nan"))
    assert runtime.encode(FLOAT, float(disguised[0])) == canonical
    assert runtime.items(runtime.encode(LIST(FLOAT), disguised)) == [canonical]


def test_a_fork_neither_prints_nor_changes_the_session():
    output = io.StringIO()
    session = Session(output=output)
    shown("(define n 0) (define (bump) (set! n (+ n 1)) (print n) n) (bump)", session)
    fork = session.compiler.fork()
    assert fork.runtime.call(fork.function(session.environment.function("bump"))) == 2
    assert (shown("n", session), output.getvalue()) == ("1", "1\n")


def test_ctrl_c_stops_an_endless_loop():
    session = Session()
    session.warm_up()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        shown("(try (while true (do)) (_ (do)))", session)
    assert shown("(+ 1 2)", session) == "3"


ENDLESS = """
(define-type Tree Leaf (Fork Tree Tree))
(define-type Ring End (Link (Array Ring)))
(define (tree depth) (let ((t Leaf)) (dotimes depth (set! t (Fork t t))) t))
(define (ring) (let ((a (make-array 1 End))) (array-set! 0 (Link a) a) (Link a)))
(tuple (list->set [Leaf]) (sort [[2] [1]]))"""


@pytest.mark.parametrize(
    "form",
    [
        "(= (tree 60) (tree 60))",
        "(= (ring) (ring))",
        "(< (tree 60) (tree 60))",
        "(list->set [(tree 60)])",
        "(list->set [(ring)])",
        "(sort [(tree 60) (tree 60)])",
        "(occurrences (tree 16) (repeat 1000000 (tree 16)))",
        "(show (tree 60))",
    ],
)
def test_ctrl_c_stops_a_walk_over_a_huge_value(form):
    session = Session()
    shown(ENDLESS, session)
    work = session.execute(as_source(f"(lambda () {form})", "test"))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            with contextlib.suppress(UncaughtError):  # a quick machine may reach a limit first
                session.compiler.runtime.call(work.pinned.word)
    assert shown("(+ 1 2)", session) == "3"


def test_cyclic_values_that_never_differ_are_not_called_unequal():
    text = """(define-type Ring End (Link (Array Ring) Int))
              (define (ring) (let ((a (make-array 1 End))) (array-set! 0 (Link a 0) a) (Link a 0)))
              (try (show (= (ring) (ring))) (Too-Much-Time "endless"))"""
    assert shown(text) == '"endless"'


@pytest.mark.parametrize("gigabytes", [2, 4])
def test_a_search_runs_under_a_cap_on_addresses(gigabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (gigabytes << 30, gigabytes << 30))

    program = """(evolve (f (xs (List Int))) -> Int :examples [([1 2 3] => 4) ([7 8 10] => 7) ([5 -3] => 2)]
                   :workers 2)
                 (define (deep n) (+ 1 (deep n)))
                 (tuple (f [11 12 13]) (try (deep 0) (Too-Much-Memory -1)))"""
    command = [sys.executable, "-m", "stlisp", "-e", program]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[-1:] == ["(tuple 24 -1)"], done.stderr
