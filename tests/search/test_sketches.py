"""Holes that call the functions which their sketch binds."""

import pytest

from stlisp.syntax.reader import read_text

EVOLVE = "(evolve (f (k Int) (xs (List Int))) -> Int :examples [(2 [1 3] => 6) (5 [2] => 10) (1 [4 4] => 8)]"


def test_a_known_function_is_a_block_and_may_use_earlier_bindings(lab):
    sketch = "(do (define m (+ k 0)) (define (scaled x) (mod (* x m) 1000)) ?)"
    rows = "[(2 [1 3] => 8) (5 [2] => 10) (7 [100 90] => 1330) (3 [] => 0)]"
    lab(f"(evolve (f (k Int) (xs (List Int))) -> Int :examples {rows} :using (sum map) :sketch {sketch})")
    assert lab.body("f") == sketch.replace("?", "(sum (map scaled xs))")


@pytest.mark.parametrize(
    ("own", "last", "is_made"),
    [
        ("(+ x k)", "(g (g k))", True),
        ("x", "(sum (map g xs))", True),
        ("(g x)", "k", False),
        ("x", "((lambda (y) y) k)", False),
    ],
)
def test_a_learned_function_is_called_or_passed_but_not_from_its_own_body(lab, own, last, is_made):
    sketch = "(do (define (g (x Int)) -> Int {}) {})"
    grammar = lab.prepare(f"{EVOLVE} :using (+ sum map) :sketch {sketch.format('?', '?')})").harness.grammar
    assert (grammar.parse(*read_text(sketch.format(own, last))) is not None) == is_made


def test_a_learned_function_takes_its_type_from_its_calls(lab):
    rows = "[(2 5 => -21) (3 1 => 8) (7 4 => 33) (0 6 => -36)]"
    sketch = "(let ((g (lambda (x) ?))) (- (g a) (g ?)))"
    lab(f"(evolve (f (a Int) (b Int)) -> Int :examples {rows} :using (*) :sketch {sketch} :confidence 0)")
    assert lab.body("f") == "(let ((g (lambda (x) (* x x)))) (- (g a) (g b)))"
