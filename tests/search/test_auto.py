"""The default strategy, through `evolve` itself. Each task is solved by a different part of it."""

import random

import pytest

from stlisp.diagnostics import Error

BUDGET = ":evaluations 1500000"
TREE = "(define-type (Tree t) Leaf (Node (Tree t) t (Tree t)))"
TREES = """(define (grow n) (if (< n 1) Leaf (Node (grow (- n 2)) (mod (* n 7) 11) (grow (div n 3)))))
           (define trees (map grow [0 1 2 3 4 5 6 7 9 10]))
           (define (height t) (match t (Leaf 0) ((Node l _ r) (inc (max (height l) (height r))))))
           (define (written t)
             (match t (Leaf "o") ((Node l _ r) (concat "(" (written l) " " (written r) ")"))))
           (define (walk t) (match t (Leaf []) ((Node l x r) (cons x (concat (walk l) (walk r))))))"""
LISTS = """[[3 -1 4] [] [15 9 -2 6] [5 3] [8 -9 7 12 3] [2] [38 4 -6 21 64] [-3 -3 8 32] [7 9 50 2 8 -8]
            [41 9 7 16]]"""
SENTENCES = """["the quick fox" "a lazy old dog" "jumps" "over every fence in town" "we sing"
                "birds fly north" "one two three" "under a green stone" "hello there" "it rains again"]"""


def learn(lab, signature, inputs, reference, options=""):
    """Learns `f` from what the lambda `reference` gives for `inputs`."""
    examples = f"(map (lambda (input) (tuple input ({reference} input))) {inputs})"
    lab(f"(evolve (f {signature} :examples {examples} {BUDGET} {options})")
    return lab.body("f")


@pytest.mark.parametrize(
    ("signature", "inputs", "reference", "body"),
    [
        ("(xs (List Int))) -> Int", LISTS, "(lambda (v) (sum (filter odd? v)))", "(sum (filter odd? xs))"),
        (
            "(xs (List Int))) -> (List Int)",
            LISTS,
            "(lambda (v) (map (lambda (n) (if (< n 0) 0 (+ (* 7 n) 12))) v))",
            "(map (lambda (x) (if (positive? x) (+ (* 7 x) 12) 0)) xs)",
        ),
        (
            "(xs (List Int))) -> Int",
            LISTS,
            "(lambda (v) (sum (map (lambda (n) (if (even? n) (div n 2) (square n))) v)))",
            "(sum (map (lambda (x) (if (even? x) (div x 2) (* x x))) xs))",
        ),
        (
            "(s String)) -> String",
            SENTENCES,
            '(lambda (t) (concat "<" (show (length t)) ": " (string-upcase t) ">"))',
            '(concat "<" (show (length s)) ": " (string-upcase s) ">")',
        ),
        (
            "(s String)) -> (Tuple Int String)",
            SENTENCES,
            "(lambda (t) (tuple (length (words t)) (last (words t))))",
            "(tuple (length (words s)) (last (words s)))",
        ),
        (
            "(n Int)) -> String",
            "(range-by 7 0 280)",
            '(lambda (n) (cond ((< n 100) "low") ((< n 200) "middle") (else "high")))',
            '(cond ((< n 100) "low") ((< n 200) "middle") (else "high"))',
        ),
        (
            "(x Float)) -> Float",
            "[0.5 2.0 -3.25 7.0]",
            "(lambda (x) (- (* 2.54 x) 7.5))",
            "(- (* 2.54 x) 7.5)",
        ),
    ],
)
def test_it_finds_the_program_that_a_person_would_write(lab, signature, inputs, reference, body):
    assert learn(lab, signature, inputs, reference) == body


@pytest.mark.parametrize(
    ("signature", "inputs", "reference", "unseen"),
    [
        (
            "(t (Tree Int))) -> Int",
            "trees",
            "height",
            "(grow 25)",
        ),
        ("(t (Tree Int))) -> String", "trees", "written", "(grow 25)"),
        (
            "(t (Tree a))) -> (List a)",
            "trees",
            "walk",
            "(grow 25)",
        ),
        (
            "(n Int)) -> (List Int)",
            "[1 5 20 100 700 64 33 2000 9]",
            "(lambda (n) (iterate-while positive? (lambda (x) (div x 3)) n))",
            "123456",
        ),
        (
            "(s String)) -> Int",
            '["1:20" "14:05" "0:59" "33:00" "7:41" "59:13"]',
            '(lambda (s) (fold (lambda (t w) (+ (* 60 t) (unwrap (parse-int w)))) 0 (split ":" s)))',
            '"120:07"',
        ),
    ],
)
def test_what_it_finds_holds_on_an_unseen_input(lab, signature, inputs, reference, unseen):
    lab(TREE + TREES)
    learn(lab, signature, inputs, reference)
    assert lab(f"(= (f {unseen}) ({reference} {unseen}))")


def test_a_repeated_part_is_named(lab):
    codes = '["a20-1-15" "9 b9-12-3" "7.x-11-30" "2001q-7-4" "6:4-10-21"]'
    parts = '(concat (nth 2 p) "/" (nth 1 p) " of " (nth 0 p))'
    body = learn(lab, "(s String)) -> String", codes, f'(lambda (s) (let ((p (split "-" s))) {parts}))')
    assert body.startswith('(let ((parts (split "-" s)))')


def test_each_constructor_gets_an_arm(lab):
    lab("(define-type Shape (Square Int) (Box Int Int) Dot)")
    lab(f"""(evolve (f (s Shape)) -> Int {BUDGET}
              :examples [((Square 3) => 9) ((Square 7) => 49) ((Square 12) => 144) (Dot => 0)
                         ((Box 2 5) => 10) ((Box 7 3) => 21) ((Box 4 11) => 44)])""")
    assert lab.body("f") == "(match s ((Square x) (* x x)) ((Box x y) (* x y)) (Dot 0))"
    assert lab("(.stage (report f))") == "deduction"


def test_rows_that_raise_are_fitted(lab):
    lab(f"""(evolve (f (n Int)) -> Int {BUDGET}
              :examples [(-1 => (raise Bad-List-Element)) (-7 => (raise Bad-List-Element))
                         (0 => 0) (4 => 12) (9 => 27) (20 => 60) (11 => 33)])""")
    assert lab("(tuple (f 100) (try (f -30) (Bad-List-Element -1)))") == (300, -1)


@pytest.mark.parametrize(
    ("options", "body"),
    [
        (":without (sum if -)", "(fold + 0 (filter odd? xs))"),
        (":using (sum remove even?)", "(sum (remove even? xs))"),
        (":also ((< (length xs) 3) (= ? 0))", "(sum (filter odd? xs))"),
        (":without (odd? filter)", "(sum (remove even? xs))"),
        (
            ":sketch (fold (lambda (total n) (+ total ?)) 0 xs)",
            "(fold (lambda (total n) (+ total (if (even? n) 0 n))) 0 xs)",
        ),
        (":start ((sum (reverse (filter odd? (reverse xs)))))", "(sum (filter odd? xs))"),
        (
            ":using (if car odd? 0) :sketch (if (empty? xs) ? (+ ? (f (cdr xs))))",
            "(if (empty? xs) 0 (+ (if (odd? (car xs)) (car xs) 0) (f (cdr xs))))",
        ),
    ],
)
def test_the_options_on_blocks_are_kept_to(lab, options, body):
    found = learn(lab, "(xs (List Int))) -> Int", LISTS, "(lambda (v) (sum (filter odd? v)))", options)
    assert lab("(f [101 2 -7 40 13])") == 107
    assert found == body


def test_a_sketch_of_a_map_is_worked_back_through(lab):
    reference = "(lambda (v) (map (lambda (n) (if (< n 0) 0 (+ (* 7 n) 12))) v))"
    body = learn(
        lab, "(xs (List Int))) -> (List Int)", LISTS, reference, ":sketch (map (lambda (item) ?) xs)"
    )
    assert body.startswith("(map (lambda (item) (if ")


def test_a_block_of_the_user_s_is_used(lab):
    lab('(define (shout s) (concat (string-upcase s) "!"))')
    reference = "(lambda (s) (map shout (words s)))"
    assert (
        learn(lab, "(s String)) -> (List String)", SENTENCES, reference, ":also (shout)")
        == "(map shout (words s))"
    )


def test_the_greatest_depth_is_kept_to(lab):
    with pytest.raises(Error, match="no program"):
        lab("""(evolve (f (xs (List Int))) -> Int :examples [([1 2 3] => 3) ([4 5 6 7] => 6)]
                 :using (car cdr) :max-depth 3 :evaluations 1000)""")


def test_shadowed_functions_are_still_the_library_s(lab):
    lab("(define (reverse xs) xs)")
    examples = "[([2 9 4] => [4 9 2]) ([1 7 0 3] => [3 0 7 1])]"
    lab(f"(evolve (f (sort (List Int))) -> (List Int) :examples {examples} {BUDGET})")
    assert lab.body("f") == "(library.reverse sort)"


def test_evolution_alone_serves_for_a_score_and_side_effects(lab):
    lab("""(evolve (last-of (xs (List t))) -> t :goal 0 :evaluations 200000
             :minimize (map (lambda (n) (try (abs (- n (last-of (range 0 (+ n 1))))) (_ 20))) [0 1 4 7])
             :locals ((List t)) :using (car cdr execute-two dotimes length))""")
    assert lab('(tuple (last-of "typed") (.stage (report last-of)))') == ("d", "evolution")


def test_too_few_examples_get_the_input_that_would_settle_them(lab):
    examples = "[([1 2 7] => 7) ([4 9] => 9) ([0 3 5 8] => 8)]"
    lab(f"(evolve (f (xs (List Int))) -> Int :examples {examples} {BUDGET} :confidence 0)")
    [note] = lab.notes
    assert note.startswith("the examples do not settle f: add one for ([")
    assert "(last xs) " in note and "(maximum xs) " in note and "fits them too" in note


def test_enough_examples_get_no_note(lab):
    learn(lab, "(xs (List Int))) -> Int", LISTS, "sum")
    assert lab.notes == []


def test_one_example_gives_a_function_of_it(lab):
    lab(f'(evolve (f (s String)) -> String :examples [("hello" => "olleh")] {BUDGET})')
    assert lab.body("f") == "(reverse s)"


def test_contradictory_examples_are_refused(lab):
    with pytest.raises(Error, match="contradict"):
        lab("(evolve (f (n Int)) -> Int :examples [(1 => 2) (3 => 4) (1 => 3)])")


def test_an_impossible_task_is_not_answered_with_a_table(lab):
    chance = random.Random(0)
    rows = " ".join(f"({n} => {chance.randrange(10**6)})" for n in range(12))
    with pytest.raises(Error, match="no program for f that fits the examples"):
        lab(f"(evolve (f (n Int)) -> Int :examples [{rows}] :evaluations 100000)")


def test_a_hundred_thousand_examples_with_a_rare_case(lab):
    learn(lab, "(n Int)) -> Int", "(range -3 100000)", "(lambda (n) (* 3 (abs n)))")
    assert lab("(tuple (f -1000) (f 1000000))") == (3000, 3000000)


def test_an_example_too_large_to_work_back_from_is_only_verified(lab):
    assert learn(lab, "(xs (List Int))) -> Int", f"(cons (range 0 50000) {LISTS})", "sum") == "(sum xs)"


def test_the_least_budget_binds_something_for_data(lab):
    lab("(evolve (f (xs (List Int))) -> Int :data [([1] => 3) ([2 5] => 1) ([4] => 3)] :evaluations 1)")
    assert lab.body("f") == "3"


def test_exact_data_over_lists_is_not_left_to_the_learner_of_classes(lab):
    data = f"(map (lambda (v) (tuple v (count odd? v))) {LISTS})"
    lab(f"(evolve (f (xs (List Int))) -> Int :data {data} {BUDGET})")
    assert lab.body("f") == "(count odd? xs)"


def test_rows_of_several_types_give_a_generic_program_with_a_plain_list(lab):
    examples = '[(1 2 => 2) (5 3 => 5) ("a" "b" => "b")]'
    lab(f"(evolve (f (a t) (b t)) -> t :where ((Ord t)) :examples {examples} {BUDGET})")
    assert lab.body("f") in ("(maximum [a b])", "(maximum [b a])")


def test_evolution_keeps_its_text_constants_after_the_verifier_has_run(lab):
    lab("""(evolve (f) -> String :using ("ab" "cd" concat) :start ("ab") :evaluations 2000
             :examples [(=> "cdabcd")])""")
    assert lab("(f)") == "cdabcd"


@pytest.mark.parametrize(
    "rest",
    [
        "(x Float) (y Float)) -> Float :data [(1.0 2.0 => 2.0) (2.0 1.0 => 7.0)] :using (+ *)",
        "(x t)) -> (Tuple t t) :data [(1 => (tuple 1 1))]",
    ],
)
def test_the_least_budget_binds_something_where_no_constant_has_the_result_s_type(lab, rest):
    lab(f"(evolve (f {rest} :evaluations 1)")
    assert lab("(.evaluations (report f))") == 1


@pytest.mark.parametrize(
    ("wanted", "options"),
    [("(+ (* 2.5 x x) 1.3)", ""), ("(* 7.3 (exp (* -0.41 x)))", ":sketch (* ? (exp (* ? x)))")],
)
def test_floats_are_fitted_to_a_score(lab, wanted, options):
    lab(f"""(evolve (f (x Float)) -> Float :goal 1e-9 :evaluations 20000 {options}
              :minimize (map (lambda (x) (square (- (f x) {wanted}))) (linspace 0 3 12)))""")
    assert lab.body("f") == wanted


def test_tuning_goes_on_from_a_checkpoint_as_if_never_stopped(lab, tmp_path):
    def learned(evaluations, file):
        lab(f"""(evolve (f (x Float)) -> Float :evaluations {evaluations}
                  :checkpoint "{(tmp_path / file).as_posix()}"
                  :minimize (map (lambda (x) (square (- (f x) (* 3.7 (sin x))))) (linspace 0 3 8)))""")
        return lab("(tuple (source f) (.score (report f)))")

    assert learned(400, "cut") != learned(3000, "cut") == learned(3000, "whole")
