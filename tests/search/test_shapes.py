"""Each rule of deduction is given random programs of its shape, hidden, and must be right on unseen inputs.

In a shape, `{2-9}` is a random whole number, `{0.5-4}` a float of two decimals, and `{a|b}` one of its
choices.
"""

import random
import re

import pytest

from stlisp.search.deduce import inverses, tactics  # noqa: F401
from stlisp.search.deduce.rules import RULES

EXAMPLES, UNSEEN = 14, 40
PRELUDE = """
(define-type Shape (Square Int) (Box Int Int) Dot)
(define-type Move (Up Int) (Down Int) Rest)
(define-type (Tree t) Leaf (Node (Tree t) t (Tree t)))
(define-type Rose (Rose Int (List Rose)))
(define (some f low high) (tabulate (lambda (_) (f)) (random-int low high)))
(define (number) (random-int 0 100))
(define counter 0)
(define (counted) (set! counter (inc counter)) counter)
(define (real) (round-to 3 (* 90 (random))))
(define (word) (some (lambda () (int->char (random-int 97 123))) 2 8))
(define (tree depth)
  (if (< (random-int 0 5) (- 4 depth)) Leaf (Node (tree (dec depth)) (number) (tree (dec depth)))))
(define (rose depth) (Rose (number) (some (lambda () (rose (dec depth))) 0 (inc depth))))
"""
INPUTS = {
    "n": ("Int", "(random-int 0 (expt 10 (random-int 2 6)))"),
    "i": ("Int", "(counted)"),
    "m": ("Int", "(random-int 0 500)"),
    "k": ("Int", "(random-int 1 25)"),
    "x": ("Float", "(real)"),
    "y": ("Float", "(real)"),
    "xs": ("(List Int)", "(some number 3 9)"),
    "ys": ("(List Int)", "(some number 3 9)"),
    "fs": ("(List Float)", "(some real 1 5)"),
    "s": ("String", "(unwords (some word 1 5))"),
    "w": ("String", "(word)"),
    "note": ("String", '(concat (unwords (some word 1 4)) " [" (word) " " (word) "] " (word) " < " (word))'),
    "time": ("String", '(concat (show (random-int 0 40)) ":" (show (random-int 10 60)))'),
    "ps": ("(List (Tuple Char Int))", '(some (lambda () (tuple (nth (random-int 0 3) "abc") (number))) 2 7)'),
    "shape": (
        "Shape",
        "(nth (random-int 0 4) [(Square (number)) (Box (number) (number)) (Box 2 (number)) Dot])",
    ),
    "moves": (
        "(List Move)",
        "(some (lambda () (nth (random-int 0 3) [(Up (number)) (Down (number)) Rest])) 0 5)",
    ),
    "t": ("(Tree Int)", "(tree (random-int 0 5))"),
    "r": ("Rose", "(rose (random-int 0 3))"),
}

SHAPES = {
    "affine": ("n k", "Int", "(+ (* {6-40} n) (* {6-40} k) {11-99})"),
    "mixed_radix": ("m", "Int", "(+ (* {70-90} (div m 60)) (* {21-25} (div (mod m 60) 15)) (mod m 15))"),
    "series": ("i", "Int", "(sum (map (lambda (v) ({sum|maximum} (digits (* v v)))) (range 1 (inc i))))"),
    "congruent": ("n", "Int", "(mod (+ (* {3|7} n) {1-9}) 10)"),
    "addition": ("xs", "Int", "(+ (* (car xs) (last xs)) (square ({sum|maximum} (cdr xs))))"),
    "subtraction": ("xs", "Int", "(- (sum (map square xs)) (* (car xs) ({last|second} xs)))"),
    "whole_product": ("xs", "Int", "(* (- (maximum xs) (minimum xs)) (+ (sum xs) ({last|car} xs)))"),
    "product": ("x y", "Float", "(* (sqrt (+ x y)) ({log|sin} (* x y)))"),
    "ratio": (
        "fs",
        "(List Float)",
        "(map (lambda (v) (/ (- v (minimum fs)) (+ (maximum fs) (mean fs)))) fs)",
    ),
    "offset": ("n", "Int", "(+ (mod n {7|11|13}) 1)"),
    "quotient": ("n", "Int", "(div (* {13|37|85} n) {60|100})"),
    "remainder": ("n", "Int", "(mod (div n {60|25|36}) {12|24})"),
    "at_least": ("x", "Float", "(max 0.0 (- (* {1.1-2} x) {30-50}))"),
    "at_most": ("k", "Int", "(min {100|120|150} (+ (* {7-9} k) {11-19}))"),
    "root": ("x", "Float", "(sqrt (+ (* {1.1-9} x) {11-99}))"),
    "shown": ("n", "String", "(show (+ (* {6-40} n) {11-99}))"),
    "formatted": ("x", "String", "(format-float {2|3} (/ x {1.1-4}))"),
    "to_decimals": ("x", "Float", "(round-to 2 (* {1.1-4} x))"),
    "nearest": ("x", "Int", "(round (* {21-99} x))"),
    "floor": ("x", "Int", "(floor (* {21-99} x))"),
    "ceiling": ("x", "Int", "(ceiling (* {21-99} x))"),
    "whole": ("n", "Float", "(int->float (div n {7|60}))"),
    "code": ("k", "Char", "(int->char (+ k {64|96}))"),
    "affix": ("s", "String", '(concat "{Our letter|A parcel} went to " (capitalize s) "{!|.}")'),
    "anchor": ("s", "String", '(concat (show (length s)) "{ of |: }" (string-upcase s))'),
    "piece": (
        "s w",
        "String",
        "(concat (string-upcase (last (words s))) (reverse (take {2|3} w)) (car (words s)))",
    ),
    "listed": ("xs", "(List Int)", "[(maximum xs) (* {6-40} (length xs)) (sum xs)]"),
    "backwards": ("k", "(List Int)", "(reverse (iterate k (lambda (v) (+ (* 2 v) {6-40})) 1))"),
    "chunked": ("xs", "(List (List Int))", "(chunks {2|3} (map (lambda (v) (* {6-40} v)) xs))"),
    "prefix": ("s", "String", "(take {6|7|9} (string-upcase s))"),
    "suffix": ("s", "String", "(drop {6|7} (reverse s))"),
    "item": ("note k", "Char", "(nth (div (+ k {6|7}) 3) note)"),
    "found": ("xs", "(Option Int)", "(find (lambda (v) (zero? (mod v {3|5}))) xs)"),
    "mapped": ("xs", "(List Int)", "(map-indexed (lambda (i v) (+ (* {6-40} v) i)) xs)"),
    "lifted": ("k", "(List String)", '(map (lambda (v) (concat "#" (show v))) (range k (* {2|3} k)))'),
    "filtered": ("xs", "(List Int)", "(filter (lambda (v) (positive? (mod v {3|7}))) (sort xs))"),
    "expanded": ("xs", "(List Int)", "(flat-map (lambda (v) [v (* {6-40} v)]) xs)"),
    "iterated": ("n", "(List Int)", "(iterate-while positive? (lambda (v) (div v {6|7})) n)"),
    "joined": ("xs", "String", '(join "{; |/}" (map (lambda (v) (show (* {6-40} v))) xs))'),
    "padded_left": ("n", "String", "(pad-left {6|7} #\\0 (show n))"),
    "padded_right": ("w", "String", "(pad-right {6|7} #\\. (string-upcase w))"),
    "delimited": ("note", "String", '(car (split "]" (last (split "[" note))))'),
    "replaced": ("note", "String", '(replace "[" "{(|<<}" (replace "<" "&lt;" note))'),
    "constructed": ("n", "(Tuple Int Int)", "(tuple (div n {60|36}) (+ n {11-99}))"),
    "array": ("xs", "(Array Int)", "(list->array (map (lambda (v) (+ (* {6-40} v) {11-99})) xs))"),
    "members": ("xs", "(Set Int)", "(list->set (map (lambda (v) (* {6-40} v)) xs))"),
    "entries": (
        "ps",
        "(Map Char Int)",
        "(map-vals (lambda (g) ({sum|maximum} (map snd g))) (group-by fst ps))",
    ),
    "fields": (
        "time",
        "Int",
        '(fold (lambda (a p) (+ (* {60|24} a) (unwrap (parse-int p)))) 0 (split ":" time))',
    ),
    "match": ("shape", "Int", "(match shape ((Square a) (square a)) ((Box a b) (* a b)) (Dot {0|1}))"),
    "bounded_rows_first": ("xs", "Int", "(max 0 (- (* (car xs) (last xs)) (* (second xs) (maximum xs))))"),
    "decision_list": ("xs", "Int", "(if (even? (length xs)) ({sum|maximum} xs) (* {6-40} (car xs)))"),
    "total": ("xs", "Int", "(sum (map (lambda (v) (if (even? v) (div v 2) ({square|inc} v))) xs))"),
}

# No rule names any of these. They are found by rules that compose, or by filling a scheme.
COMPOSITES = {
    "tabulated": ("k", "(List Int)", "(tabulate (lambda (i) (+ (* {6-40} i i) {11-99})) k)"),
    "last-item": ("xs", "(List Int)", "(append (sort xs) (* {6-40} (sum xs)))"),
    "first-item": ("xs", "(List Int)", "(cons (* {6-40} (sum xs)) (sort xs))"),
    "middle": ("note", "String", "(take {6|7} (drop {9|11} note))"),
    "cases-in-a-map": ("xs", "(List Int)", "(map (lambda (v) (if (< v {20|30}) 0 (+ (* 7 v) {11-99}))) xs)"),
    "rounded-in-text": (
        "fs",
        "String",
        '(join ", " (map (lambda (v) (show (round-to 1 (/ (+ v 3) 7)))) fs))',
    ),
    "place-of-a-line": ("n", "String", '(concat (pad-left 2 #\\0 (show (mod (div n {60|30}) 60))) "m")'),
    "rounded-floor": ("x", "Int", "(max 0 (round (- (* {11-19} x) {400|500})))"),
    "rounded-mean": ("fs", "String", "(format-float 2 (mean (map (lambda (v) (sqrt (inc v))) fs)))"),
    "residue-of-a-total": ("s", "Char", "(int->char (+ (mod (sum (map char->int s)) {6|7}) 65))"),
    "groups-from-the-end": (
        "n",
        "String",
        '(join "_" (reverse (map reverse (chunks 2 (reverse (show n))))))',
    ),
    "fold": ("xs", "Int", "(fold (lambda (a v) (- (* {2|3} a) v)) 1 xs)"),
    "fold-by-cases": (
        "moves",
        "Int",
        "(fold (lambda (a m) (match m ((Up v) (+ a v)) ((Down v) (- a v)) (Rest 0))) 0 moves)",
    ),
    "two-running-values": (
        "k",
        "Int",
        "(let loop ((i k) (a {0|2}) (b 1)) (if (<= i 0) a (loop (dec i) b (+ a b))))",
    ),
    "steps": ("n", "Int", "(if (<= n 0) 0 (inc (wanted (div n {2|3}))))"),
    "tree": ("t", "Int", "(match t (Leaf 0) ((Node a v b) (+ v ({max|+} (wanted a) (wanted b)))))"),
    "rose": ("r", "(List Int)", "(match r ((Rose v more) (cons v (flatten (map wanted more)))))"),
}


def drawn(shape, chance):
    def choice(match):
        if "|" in match[1]:
            return chance.choice(match[1].split("|"))
        low, high = match[1].split("-")
        return (
            f"{chance.uniform(float(low), float(high)):.2f}"
            if "." in low
            else str(chance.randint(int(low), int(high)))
        )

    return re.sub(r"\{(.*?)\}", choice, shape)


def task(name, seed):
    """The text that defines the hidden function and its rows, and the start of an `evolve` for it."""
    arguments, result, shape = (SHAPES | COMPOSITES)[name]
    chance, names = random.Random(f"{name} {seed}"), arguments.split()
    header = f"{' '.join(f'({each} {INPUTS[each][0]})' for each in names)}) -> {result}"
    bindings = " ".join(f"({each} {INPUTS[each][1]})" for each in names)
    row = f"(let ({bindings}) (tuple {arguments} (wanted {arguments})))"
    return f"""{PRELUDE} (define (wanted {header} {drawn(shape, chance)})
        (set-random-seed! {chance.randrange(10**6)})
        (define rows (tabulate (lambda (_) {row}) {EXAMPLES + UNSEEN}))
        (evolve (f {header} :examples (take {EXAMPLES} rows)"""


def mistakes(name):
    arguments, result, _ = (SHAPES | COMPOSITES)[name]
    same = {"Float": "(close? 1e-6 a b)", "(List Float)": "(close? 1e-6 (sum a) (sum b))"}.get(
        result, "(= a b)"
    )
    check = f"(match row ((tuple {arguments} a) (try (let ((b (f {arguments}))) {same}) (_ false))))"
    return f"(count (lambda (row) (not {check})) rows)"


def test_every_rule_has_a_shape():
    assert sorted(rule.name for rule in RULES) == sorted(SHAPES)


@pytest.mark.parametrize("name", SHAPES | COMPOSITES)
@pytest.mark.slow
def test_a_hidden_program_is_found(lab, name):
    lab(f"{task(name, 0)} :evaluations 4000000 :workers 1)")
    assert lab(mistakes(name)) == 0, lab.body("f")
