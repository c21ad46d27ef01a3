"""The rules that read constants, formats and groups from the rows. Each case is the body to be found."""

import numpy as np
import pytest

from stlisp.search import transform
from stlisp.search.deduce.inverses import affine

NUMBERS = "[7 583 61 1439 905 0 3725 40210 86 12004]"
FLOATS = "[0.1234 17.5 2.71828 130.049 64.3071 9.99951 41.02]"
SCORES = """[[71 40 65 90] [64 12] [88 99 63 65 70] [] [55 66 101] [30 80 80 62 7 75] [67] [59 61 95 68]
             [82 73 20 91 77 69] [64 64 65]]"""
PHRASES = """["a < b" "Main Street [north side] 4" "x<y<z [no] Street 12" "[one] Old Street" "it [is a] <"]"""
NOTED = PHRASES.replace('"a < b" ', "")
PAIRS = """(map (lambda (s) (zip (words s) (map (lambda (k) (mod (* k (length s)) 97)) [34 19 71 30 52])))
             ["a b a" "c" "b b cd a b" "cd a cd" "a a" "e b e e" "b cd e b a" "e a b" "e cd a"])"""
OPTIONS = "[[] [(Some 3) None] [None (Some 20) (Some 9)] [(Some 14)] [None] [(Some 5) (Some 31) None]]"


@pytest.fixture(autouse=True)
def without_transformation(monkeypatch):
    monkeypatch.setattr(transform, "suits", lambda problem: False)


@pytest.mark.parametrize(
    ("argument", "result", "inputs", "body"),
    [
        ("(n Int)", "String", NUMBERS, '(concat "#" (pad-left 4 #\\0 (show n)))'),
        ("(s String)", "String", PHRASES, "(pad-left (length s) #\\* (take-last 4 s))"),
        ("(n Int)", "String", NUMBERS, "(format-int 16 n)"),
        ("(n Int)", "String", NUMBERS, '(reverse (join "_" (chunks 2 (reverse (show n)))))'),
        ("(n Int)", "Int", NUMBERS, "(mod (div n 60) 24)"),
        ("(n Int)", "Int", NUMBERS, "(div (* 85 n) 100)"),
        (
            "(n Int)",
            "Int",
            "(map (lambda (k) (mod (* k k 37) 401)) (range 0 24))",
            "(+ (* 90 (div n 30)) (* 25 (div (mod n 30) 7)) (* 4 (mod (mod n 30) 7)))",
        ),
        ("(x Float)", "String", FLOATS, '(concat (format-float 2 (/ x 2.54)) " in")'),
        ("(x Float)", "Float", FLOATS, "(round-to 2 (* 1.175 x))"),
        ("(x Float)", "Int", FLOATS, "(round (* 37.0 x))"),
        ("(xs (List Int))", "Int", SCORES, "(count (lambda (x) (>= x 65)) xs)"),
        ("(xs (List Int))", "Int", SCORES, "(sum (filter (lambda (x) (>= x 65)) xs))"),
        ("(xs (List Int))", "(Option Int)", SCORES, "(find (lambda (x) (>= x 80)) xs)"),
        ("(s String)", "String", PHRASES, '(replace "Street" "St." (replace "<" "&lt;" s))'),
        ("(s String)", "String", NOTED, '(car (split "]" (last (split "[" s))))'),
        ("(a (Array Int))", "Int", f"(map list->array {SCORES})", "(sum (filter odd? (array->list a)))"),
        (
            "(a (Array Int))",
            "(Array Int)",
            f"(map list->array {SCORES})",
            "(list->array (map (lambda (x) (+ (* 7 x) 12)) (array->list a)))",
        ),
        ("(xs (List Int))", "(Set Int)", SCORES, "(list->set (filter (lambda (x) (< x 65)) xs))"),
        (
            "(xs (List (Tuple String Int)))",
            "(Map String Int)",
            PAIRS,
            "(map-vals (lambda (group) (sum (map snd group))) (group-by fst xs))",
        ),
        (
            "(xs (List Float))",
            "(List Float)",
            "[[1.0 2.0 6.0] [4.5 1.0 9.0 2.0] [10.0 30.0] [7.0 3.0 2.5 8.0 1.5]]",
            "(map (lambda (x) (/ (- x (minimum xs)) (- (maximum xs) (minimum xs)))) xs)",
        ),
        ("(x Float)", "Float", FLOATS, "(max (- (* 0.2 x) 1.5) 0.0)"),
        (
            "(s String)",
            "Int",
            f'(concat {PHRASES} ["Street 1" "the longest of all the roads" "a Street" "Mall"])',
            '(if (includes? "Street" s) 70 (length s))',
        ),
        (
            "(xs (List (Tuple String Int)))",
            "(Option Int)",
            PAIRS,
            '(option-map snd (find (lambda (p) (= (fst p) "b")) xs))',
        ),
        ("(xs (List (Option Int)))", "Int", OPTIONS, "(sum (map (lambda (o) (unwrap-or 0 o)) xs))"),
    ],
)
@pytest.mark.slow
def test_it_finds(lab, argument, result, inputs, body):
    lab(f"""(define (wanted {argument}) {body})
            (evolve (f {argument}) -> {result} :examples (map (lambda (v) (tuple v (wanted v))) {inputs})
              :evaluations 1000000)""")
    assert lab.body("f") == body


def test_it_finds_an_alternating_series(lab):
    lab("""(define (term i) (if (odd? i) (/ 1.0 (int->float i)) (- (/ 3.0 (int->float (* i i))) 1.0)))
           (define (wanted n) (sum (map term (range 1 (inc n)))))
           (evolve (f (n Int)) -> Float :examples (map (lambda (n) (tuple n (wanted n))) (range 1 13))
             :evaluations 1000000)""")
    assert lab("(close? 1e-9 (f 101) (wanted 101))")


def test_a_weight_too_small_for_a_reciprocal_is_only_rounded():
    with np.errstate(all="ignore"):
        assert list(affine._roundings(np.array([5e-324]), 1)) == [((5e-324,), 1)]
