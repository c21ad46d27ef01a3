"""`evolve` as its users meet it."""

import _thread
import gc
import re
import threading
import weakref

import pytest

from stlisp.diagnostics import Error
from stlisp.search.driver import garbage
from stlisp.search.progress import Silent
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text

MONTANA = ":strategy montana :population 500"
QUADRATIC = "(evolve (f (x Int)) -> Int :using (+ * 1) :examples [(1 => 3) (2 => 7) (3 => 13) (5 => 31)]"
HOPELESS = "(evolve (f (x Int)) -> Int :using (+ *) :examples [(0 => 1) (2 => 4) (3 => 9)]"
NOISE = """
(define (noise n) (mod (* n 7919) 1009))
(evolve (f (x Int)) -> Int :using (+ * - 1 noise)
  :minimize (map (lambda (x) (abs (- (f x) (* 1000003 (noise (noise (+ x 77))))))) (range 0 20))"""


def learn(lab, text, options=":evaluations 20000"):
    lab(f"{text} {MONTANA} {options})")
    return lab.body("f")


def test_a_learned_function_is_an_ordinary_one(lab):
    learn(lab, QUADRATIC)
    assert lab("(map f [10 20])") == [111, 421]
    assert lab("(tuple (.score (report f)) (.size (report f)) (.stage (report f)))") == (0.0, 7, "montana")
    lab(lab("(source f)").replace("(f ", "(g "))
    assert lab("(g 10)") == 111


def test_random_search_finds_a_small_program(lab):
    lab(f"{QUADRATIC} :strategy random :initial-depth 4 :evaluations 20000)")
    assert lab("(tuple (f 10) (.stage (report f)))") == (111, "random")


def test_one_seed_gives_one_result(lab):
    first, again, other = (learn(lab, NOISE, f":evaluations 3000 :seed {seed}") for seed in (1, 1, -2))
    assert first == again != other
    assert lab("(tuple (.evaluations (report f)) (.seed (report f)))") == (3000, -2)


def test_generations_are_counted_after_the_first_population(lab):
    learn(lab, NOISE, ":generations 3")
    assert lab("(tuple (.generations (report f)) (.evaluations (report f)))") == (3, 2000)


def test_a_run_that_the_clock_ends_says_what_repeats_it(lab):
    text = "(evolve (f (x Int)) -> Int :using (+ * 1) :max-depth 6 :minimize (abs (f 3))"
    while not (
        lab.notes and lab.notes[-1].endswith("repeats it")
    ):  # on a busy machine the clock may cut the simplifier too
        timed = learn(lab, text, ":seconds 0.5")
    evaluations = lab("(.evaluations (report f))")
    assert learn(lab, text, re.search(r":evaluations \d+", lab.notes[-1])[0]) == timed
    assert lab("(.evaluations (report f))") == evaluations


def test_rows_use_a_generic_signature_at_several_types_and_may_raise(lab):
    rows = '[([1 5 2] => 5) ("ab" => #\\b) ([2.5 0.5] => 2.5) ([] => (raise Bad-List-Element))]'
    learn(lab, f"(evolve (f (xs (List t))) -> t :where ((Ord t)) :using (car sort reverse) :examples {rows}")
    assert lab.body("f") == "(car (reverse (sort xs)))"
    assert lab('(f ["x" "z" "y"])') == "z"


def test_rows_and_numbers_may_be_expressions(lab):
    rows = "(map (lambda (x) (tuple x (* x x))) (range 0 9))"
    body = learn(lab, f"(evolve (f (x Int)) -> Int :using (+ *) :examples {rows}", ":evaluations (* 10 100)")
    assert body == "(* x x)"


@pytest.mark.parametrize(
    ("rows", "tolerance", "fits"),
    [
        ("(1e9 => 1000000100)", "", True),
        ("(1e-9 => 2e-9)", "", False),
        ("(1e-9 => 0)", "", True),
        ("(100 => 101)", "", False),
        ("(100 => 101)", ":tolerance 0.02", True),
        ("(+nan.0 => +nan.0) (+inf.0 => +inf.0)", "", True),
        ("(1 => +inf.0)", "", False),
    ],
)
def test_floats_match_within_the_tolerance(lab, rows, tolerance, fits):
    run = lab.prepare(f"(evolve (f (x Float)) -> Float :using () :examples [{rows}] {tolerance})")
    assert run.verifier.score(read_text("x")[0], "test").wrong == (not fits)


def test_errors_are_graded_by_how_far_off_they_are(lab):
    run = lab.prepare(
        '(evolve (f) -> (List (Option String)) :using ([]) :examples [(=> [(Some "abc") None])])'
    )
    bodies = ['[(Some "abc") None]', '[(Some "bc") None]', '[(Some "x") None]', "(car [])"]
    misses = [run.verifier.score(read_text(body)[0], "test").miss for body in bodies]
    assert 0 == misses[0] < misses[1] < misses[2] < misses[3]


def test_data_is_fitted_and_some_is_held_out(lab):
    rows = "(map (lambda (x) (tuple x (+ (* x x) (* 0.5 (pow -1 x))))) (map int->float (range 0 80)))"
    assert learn(lab, f"(evolve (f (x Float)) -> Float :using (+ * -) :data {rows}") == "(* x x)"
    assert lab("(show (tuple (.score (report f)) (.holdout-score (report f))))") == "(tuple 0.25 (Some 0.25))"
    problem = lab.session.last_search.problem
    assert (len(problem.data), len(problem.holdout)) == (60, 20)


def test_data_that_is_not_floats_scores_the_share_wrong(lab):
    rows = "[(1 => true) (2 => false) (3 => true) (3 => false)]"
    assert learn(lab, f"(evolve (f (x Int)) -> Bool :using (odd? not) :data {rows}") == "(odd? x)"
    assert lab("(show (tuple (.score (report f)) (.holdout-score (report f))))") == "(tuple 0.25 None)"


def test_examples_come_before_the_score(lab):
    learn(
        lab, "(evolve (f (x Int)) -> Int :using (+ 1) :examples [(0 => 2)] :maximize (min 12 (f 5)) :goal 12"
    )
    assert lab("(tuple (f 0) (>= (f 5) 12))") == (2, True)


def test_a_sketch_is_kept_and_its_holes_see_its_variables(lab):
    text = "(evolve (f (xs (List Int))) -> (List Int) :examples [([1 2 5] => [1 4 25])] :using (+ *)"
    assert learn(lab, f"{text} :sketch (reverse (reverse (map (lambda (x) ?) xs)))") == (
        "(reverse (reverse (map (lambda (x) (* x x)) xs)))"
    )


def test_variables_are_named_so_as_not_to_capture(lab):
    text = "(evolve (f (x Int) (xs (List Int))) -> (List Int) :examples [(3 [1 5] => [-2 2])]"
    assert learn(lab, f"{text} :using (map -)") == "(map (lambda (y) (- y x)) xs)"
    assert learn(lab, f"{text} :using (- (map (lambda (x) ?) ?))") == "(map (lambda (x2) (- x2 x)) xs)"


def test_a_function_fills_a_hole_by_name(lab):
    text = (
        "(evolve (f (xs (List Int))) -> Int :examples [([1 2 3] => 4) ([8 5] => 5)] :using (sum filter odd?)"
    )
    assert learn(lab, text) == "(sum (filter odd? xs))"


def test_the_name_is_a_recursive_call(lab):
    rows = "[([] => 0) ([4] => 4) ([1 2 3] => 6) ([5 5 9 1] => 20)]"
    blocks = ":using (f + car cdr) :sketch (if (empty? xs) 0 ?)"
    learn(lab, f"(evolve (f (xs (List Int))) -> Int :examples {rows} {blocks}")
    assert lab("(f (range 0 5000))") == sum(range(5000))


def test_a_candidate_leaves_no_trace(lab, tmp_path):
    path = tmp_path / "written"
    lab(f"""
        (define calls 0)
        (define seen (make-array 1 0))
        (define (noisy x)
          (print "noise") (write-file "{path}" "x")
          (set! calls (+ calls 1)) (array-set! 0 x seen) (+ x calls))""")
    assert learn(lab, "(evolve (f (x Int)) -> Int :using (noisy) :examples [(1 => 4) (7 => 10)]") == (
        "(noisy (noisy x))"
    )
    assert (lab("(tuple calls (array-ref 0 seen))"), lab.output.getvalue(), path.exists()) == (
        (0, 0),
        "",
        False,
    )


def test_candidates_that_fail_loop_or_eat_memory_only_score_badly(lab):
    lab("""(define (forever x) (forever x))
           (define (deep x) (+ 1 (deep x)))
           (define (hoard x) (length (fold (lambda (all _) (concat all all)) [x] (range 0 60))))""")
    text = (
        "(evolve (f (x Int)) -> Int :using (forever deep hoard div *) :examples [(3 => 27) (0 => 0) (2 => 8)]"
    )
    learn(lab, text)
    assert lab("(f 5)") == 125


def test_the_step_limit_stays_in_the_source_only_if_it_counted(lab):
    lab("(define (count-down n) (if (= n 0) 0 (count-down (- n 1))))")
    text = "(evolve (f (n Int)) -> Int :using (count-down) :step-limit 50 :examples"
    assert learn(lab, f"{text} [(5 => 0) (-1 => (raise Too-Much-Time))]") == "(with-steps 50 (count-down n))"
    assert learn(lab, f"{text} [(5 => 0)]") == "(count-down n)"


def test_a_shortfall_binds_nothing_and_shows_the_best_program(lab):
    with pytest.raises(Error) as raised:
        learn(lab, HOPELESS, ":evaluations 2000")
    assert "no program for f that fits the examples was found in 2,000 evaluations" in str(raised.value)
    assert re.search(
        r"fails 1 of 3 examples.*:start \(\(\* x x\)\).*\(f 0\) gives 0, not 1", str(raised.value), re.S
    )
    with pytest.raises(Error, match="type error"):
        lab("(f 1)")
    assert flat(lab.session.last_search.keep().definition) == "(define (f (x Int)) -> Int (* x x))"


def test_a_goal_is_a_requirement(lab):
    with pytest.raises(Error, match=r"(?s)reaches the goal -1 .*the best one scores 0"):
        learn(lab, "(evolve (f (x Int)) -> Int :using (-) :minimize (abs (f 1)) :goal -1", ":evaluations 100")


def test_a_program_without_a_finite_score_is_not_bound(lab):
    with pytest.raises(Error, match="no program for f with a finite score"):
        learn(lab, "(evolve (f (x Float)) -> Float :using (+) :minimize (f +nan.0)", ":evaluations 100")


def test_start_is_in_the_first_population_and_is_simplified(lab):
    assert learn(lab, QUADRATIC, ":start ((+ (* x x) (* 1 x) 1)) :evaluations 1") == "(+ (* x x) x 1)"
    learn(lab, QUADRATIC, ":start ((+ (* x x) x)) :initial-depth 1 :mutation-depth 2 :evaluations 300")
    assert lab("(f 10)") == 111


@pytest.mark.parametrize(
    ("start", "rows", "simplified"),
    [
        ("(cond ((< x 0) 7) (true x) (else 9))", "(-1 => 7) (4 => 4) (2 => 2)", "(if (< x 0) 7 x)"),
        (
            "(cond ((< x 0) 7) ((= x 3) 8) (true x) (else 9))",
            "(-1 => 7) (3 => 8) (4 => 4) (2 => 2)",
            "(cond ((< x 0) 7) ((= x 3) 8) (else x))",
        ),
    ],
)
def test_a_cond_ends_at_the_first_clause_that_always_holds(lab, start, rows, simplified):
    lab(f"(evolve (f (x Int)) -> Int :examples [{rows}] :start ({start}) :strategy montana :evaluations 1)")
    assert lab.body("f") == simplified


def test_a_start_that_is_too_deep_to_breed_from_is_still_scored(lab):
    start = "(+ " * 60 + "x" + " x)" * 60
    text = f"(evolve (f (x Int)) -> Int :examples [(1 => 61)] :using (+) :start (x {start}) :strategy montana"
    run = lab.prepare(f"{text})")
    assert list(map(len, run.harness.grammar.parse_all(run.problem.form.start))) == [1]
    lab(f"{text} :evaluations 1)")
    assert lab("(f 2)") == 122


def test_more_goes_on_from_where_the_budget_ended(lab):
    with pytest.raises(Error, match="in 3 evaluations"):
        learn(lab, QUADRATIC, ":evaluations 3")
    learned = lab.session.last_search.more(60, Silent())
    assert learned.report.score == 0
    assert learned.report.evaluations > 3


@pytest.mark.parametrize("strategy", ["montana", "random"])
def test_a_space_smaller_than_the_population_ends_by_itself(lab, strategy):
    with pytest.raises(Error, match="in 5 evaluations, and the search has no more"):
        lab(f"{HOPELESS.replace('(+ *)', '(+)')} :strategy {strategy} :max-depth 3 :generations 1000)")


def test_a_depth_too_small_for_any_program_is_refused(lab):
    with pytest.raises(Error, match="the shallowest program of these blocks has depth 3"):
        learn(
            lab, "(evolve (f (s String)) -> Bool :using (length odd?) :examples [([] => false)] :max-depth 2"
        )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "[([1] => 2) ([] => 0) ([1] => 3)]",
            r"examples 1 and 3 contradict each other: \(f \[1\]\) cannot be both 2 and 3",
        ),
        ("[([] => 0) ([] => (raise Bad-List-Element))]", r"both 0 and \(raise Bad-List-Element\)"),
        ("(map (lambda (n) (tuple [] n)) [1 1 2])", "examples 1 and 3"),
        ("(filter (lambda (_) false) [(tuple [] 1)])", ":examples has no rows"),
    ],
)
def test_impossible_rows_are_refused_at_once(lab, rows, message):
    with pytest.raises(Error, match=message):
        learn(lab, f"(evolve (f (xs (List Int))) -> Int :using (sum) :examples {rows}")


def test_a_computed_option_is_checked_too(lab):
    with pytest.raises(Error, match=":evaluations must be at least 1, but this is -1"):
        learn(lab, QUADRATIC, ":evaluations (- 1 2)")


def test_ctrl_c_keeps_the_best_program_and_the_session(lab):
    def interrupt_once_there_is_a_program(progress):
        if progress.best is not None:
            lab.update = lambda _: None
            threading.Thread(target=_thread.interrupt_main).start()

    lab.update = interrupt_once_there_is_a_program
    with pytest.raises(Error, match=r"(?s)before the search was interrupted.*:start"):
        learn(lab, HOPELESS, ":seconds 600")
    lab.update = interrupt_once_there_is_a_program
    learn(lab, NOISE, ":seconds 600")
    assert lab("(.evaluations (report f))") > 0


def test_start_brings_its_own_blocks_to_the_default_ones(lab):
    start = "(let ((s (sum xs))) (cond ((> s 99) 0) (else (+ s 41 (length [s s])))))"
    run = lab.prepare(f"(evolve (f (xs (List Int))) -> Int :examples [([1] => 5)] :start ({start}))")
    grammar = run.harness.grammar
    assert run.verifier.score(grammar.datum(grammar.parse(read_text(start)[0])), "test").size == 15


def test_a_score_may_use_the_candidate_at_a_size_known_only_at_run_time(lab):
    score = "(with-dim (m 3) (abs (- 56 (square (norm (f (the (Vector m) (list->vector [1 2 3]))))))))"
    text = f"(evolve (f (v (Vector n))) -> (Vector n) :using (vector-add zero-vector) :minimize {score}"
    assert learn(lab, text, ":goal 1e-9 :evaluations 500") == "(vector-add v v)"


def test_without_leaves_a_default_block_out(lab):
    text = (
        "(evolve (f (x Int)) -> Int :examples [(2 => 4) (3 => 9) (-5 => 25)] :without (square expt) :also (7)"
    )
    grammar = lab.prepare(f"{text})").harness.grammar
    assert [grammar.parse(body) is not None for body in read_text("(square x) (* x x) 7")] == [
        False,
        True,
        True,
    ]


def test_a_simulation_that_starts_at_rest_tells_its_candidates_apart(lab):
    lab("""(define (drift f)
             (let ((x (vector 0 0)) (wanted x) (push (vector 1 2)) (a (matrix [0.5 0.1] [0 0.3])) (total 0.0))
               (dotimes 200
                 (set! x (f a push x))
                 (set! wanted (vector-add (mat-vec-mult a wanted) push))
                 (set! total (+ total (norm (vector-subtract x wanted)))))
               total))""")
    header = "(evolve (f (a (Matrix n n)) (push (Vector n)) (x (Vector n))) -> (Vector n)"
    learn(lab, f"{header} :minimize (drift f) :goal 1e-9 :using (vector-add mat-vec-mult matrix-transpose)")
    assert lab("(vector->list (f (matrix [2]) (vector 1) (vector 10)))") == [21]


def test_a_search_frees_the_one_before_it(lab, monkeypatch):
    monkeypatch.setattr(garbage, "SECONDS_WORTH_COLLECTING", 0)
    evolve = "(evolve (f (xs (List Int))) -> Int :examples [([1 2] => 3) ([4 5 6] => 15)] :evaluations 9000)"
    gc.disable()
    try:
        lab(evolve)
        first = weakref.ref(lab.session.last_search.harness)
        lab(evolve)
        assert first() is None
    finally:
        gc.enable()
