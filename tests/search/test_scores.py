"""What a search makes of its specification: exact goals, faults in scores, idle options and long values."""

import functools
import threading

import joblib
import pytest
import threadpoolctl

import stlisp
from stlisp.background import in_background
from stlisp.diagnostics import Error
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.parallel import executor
from stlisp.syntax.reader import as_source

BIG = 2**53
F = "(evolve (f (x Int)) -> Int"


@pytest.mark.parametrize("strategy", ["auto", "montana", "random", "steps"])
def test_a_goal_that_no_float_equals_is_met_exactly(lab, strategy):
    options = f":maximize (min (f 0) {BIG + 1}) :goal {BIG + 1} :strategy {strategy} :evaluations 3000"
    with pytest.raises(Error, match=rf"(?s)reaches the goal {BIG + 1} .* scores {BIG};"):
        lab(f"{F} :using ({BIG}) {options})")
    lab(f"{F} :using ({BIG} 1 +) {options})")
    assert lab("(f 0)") > BIG


@pytest.mark.parametrize(
    ("score", "goal"),
    [
        (f":minimize [{BIG + 1} (f 0) {-BIG}]", 0),
        (f":minimize (+ {BIG + 1} (f 0))", f"(* 2 {BIG // 2})"),
        (f":maximize [{BIG} (f 0)]", f"(+ {BIG} 1)"),
        (f":maximize (+ {BIG}.0 (int->float (f 0)))", BIG + 1),
        (f":minimize (cons (f 0) (repeat 8 {2**62 - 1}))", 1e19),
    ],
)
def test_a_score_that_misses_by_less_than_a_float_shows_falls_short(lab, score, goal):
    with pytest.raises(Error, match="reaches the goal"):
        lab(f"{F} :using (0) {score} :goal {goal} :strategy montana :evaluations 10)")


@pytest.mark.parametrize("score", ["(+ (f 0) 3)", lambda f: f(0) + 3])
def test_a_goal_from_python_is_exact(score):
    def f(x: int) -> int: ...

    with pytest.raises(Error, match=f"reaches the goal {BIG + 4}"):
        stlisp.evolve(f, using=[BIG], maximize=score, goal=BIG + 4, evaluations=10)


def test_simplifying_keeps_a_large_whole_score(lab):
    lab(f"{F} :using (+ 1 {BIG}) :start ((+ {BIG} 1)) :maximize (min (f 0) {BIG + 1}) :evaluations 1)")
    assert lab("(f 0)") == BIG + 1


def test_large_whole_examples_are_told_apart(lab):
    with pytest.raises(Error, match=f"gives {BIG}, not {BIG + 1}"):
        lab(f"{F} :using ({BIG}) :examples [(0 => {BIG + 1})] :start ({BIG}) :evaluations 9)")


HELPERS = """(define squares [1 4 9]) (define offset 0) (define (bump) (set! offset (- offset 1)) 0)
(define (gap g i) (abs (- (g i) (nth i squares))))"""


@pytest.mark.parametrize("strategy", ["auto", "montana"])
@pytest.mark.parametrize(
    ("score", "place"),
    [
        ("(map (lambda (i) (abs (- (f i) (nth i [1 4 9])))) (range 0 4))", "(nth i [1 4 9])"),
        ("(fold (lambda (sum i) (+ sum (gap f i))) 0 (range 0 4))", "(nth i squares)"),
        ("(count (lambda (i) (!= (f i) (div 6 (- 2 i)))) (range 0 4))", "(div 6 (- 2 i))"),
        ("(let ((s 0)) (for (i [0 3]) (set! s (+ s (div 9 (f i)) (nth i squares)))) s)", "(nth i squares)"),
        ("(let loop ((xs squares) (s 0)) (loop (cdr xs) (+ s (f (car xs)))))", "(car xs)"),
        ('(+ (f 1) (length (read-file "rows")))', '(read-file "rows")'),
    ],
)
def test_a_fault_of_the_score_is_reported_at_its_place(lab, strategy, score, place):
    with pytest.raises(Error, match="the score fails here whatever f does") as caught:
        lab(f"{HELPERS} {F} :minimize {score} :using (+ 1) :strategy {strategy} :seconds 600)")
    assert caught.value.diagnostics[0].span.text == place


@pytest.mark.parametrize(
    "score",
    [
        "(nth (- (f 1) 5) squares)",
        '(if (= (f 1) 5) 0 (raise (Failure "no")))',
        "(unwrap (index-of (f 1) [5]))",
        "(car (filter (lambda (i) (= (f i) 5)) squares))",
        "(car (flatten (map (lambda (i) (range 4 (f i))) [1])))",
        "(let ((i 3)) (when (= (f 1) 5) (set! i 0)) (nth i squares))",
        "(let ((i 3)) (try (let ((_ (div 1 (div (f 1) 5)))) (set! i 0)) (_ (do))) (nth i squares))",
        "(let ((i 7) (n 0)) (while (< n (f 1)) (set! n (+ n 1)) (set! i (- i 1))) (nth i squares))",
        "(let ((a (list->array [3]))) (array-set! 0 (- 7 (f 1)) a) (nth (array-ref 0 a) squares))",
        "(let ((_ (f 1))) (nth (+ 3 offset) squares))",
    ],
)
def test_a_score_that_fails_for_what_a_candidate_did_is_not_blamed(lab, score):
    lab(f"{HELPERS} {F} :minimize {score} :goal 9 :using (+ 1 5 bump) :strategy montana :evaluations 3000)")
    assert lab("(.score (report f))") <= 9


def test_a_score_that_no_candidate_got_through_says_where_it_ended(lab):
    with pytest.raises(Error, match=r"its score ends at test.stl:1:38 with Bad-List-Element"):
        lab(f"{F} :minimize (nth (f 7) [1]) :using (+) :evaluations 100)")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (":parent-scalar 0.9", ":parent-scalar is an option of :strategy montana, and auto would"),
        (":min-depth 2", ":strategy steps, and auto"),
        (":depth-control gp :strategy montana", ":strategy steps, and montana"),
        (":parent-scalar 0.9 :strategy steps", ":strategy montana, and steps"),
        (":strategy random :parsimony 1", ":strategy auto, montana or steps, and random"),
        (":strategy random :mutation-depth 2", ":strategy auto, montana or steps, and random"),
        (":strategy steps :depth-control basic :min-depth 2", ":depth-control depth, and basic"),
        (":tolerance 0.1", ":tolerance needs :data, :examples or :like"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(lab, options, complaint):
    with pytest.raises(Error, match=complaint):
        lab.session.check(as_source(f"{F} :minimize (f 1) {options})", "test.stl"))


@pytest.mark.parametrize(
    ("term", "given", "wanted", "shown"),
    [
        (
            "(List Int)",
            "(range 0 99)",
            "(set-nth 70 -1 (range 0 99))",
            r"69 70 71 .*, not \.\.\. .* 69 -1 71 ",
        ),
        ("(List Int)", "(range 0 99)", "(range 0 100)", r"97 98\], not \.\.\. .* 98 99\]; they first differ"),
        ("String", "(repeat 200 #\\a)", "(set-nth 150 #\\b (repeat 200 #\\a))", "aaba.* at character 152"),
        ("(List Float)", "(repeat 50 1.0)", "(append (repeat 49 1.00000001) 2.0)", r"1\.0\], not .* 2\.0\]"),
    ],
)
def test_a_failed_example_shows_where_long_values_differ(lab, term, given, wanted, shown):
    with pytest.raises(Error, match=shown):
        lab(f"(evolve (f (x {term})) -> {term} :examples [({given} => {wanted})] :using () :evaluations 9)")
    with pytest.raises(Error, match=r"cannot be both \.\.\. .*they first differ"):
        lab(f"(evolve (f (x Int)) -> {term} :examples [(1 => {given}) (1 => {wanted})])")


def test_overlapping_formula_searches_leave_the_threads_of_blas_as_they_were():
    def threads():
        return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}

    def search(has_entered, may_leave):
        with numpy_settings():
            has_entered.set()
            may_leave.wait()

    def limit_to(count):
        """On a thread that ends, and so does not keep control of the limit."""
        setter = threading.Thread(target=threadpoolctl.threadpool_limits, args=(count, "blas"))
        setter.start()
        setter.join()

    signals, searches, seen = [(threading.Event(), threading.Event()) for _ in range(2)], [], []
    before = max(threads())
    limit_to(3)
    for has_entered, may_leave in signals:
        searches.append(in_background(functools.partial(search, has_entered, may_leave)))
        has_entered.wait()
    for (_, may_leave), ended in zip(signals, searches, strict=True):
        may_leave.set()
        ended.result()
        seen.append(min(threads()))
    limit_to(before)
    assert seen == [1, 3]


def test_the_default_number_of_workers_is_what_the_process_may_use(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    assert executor.cores() == 1
    monkeypatch.setattr(joblib, "cpu_count", lambda: 5)
    assert executor.cores() == 5
