"""A run-time error names the input of the call that failed."""

import pytest

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source


def learned(header, body, row):
    return f"(evolve {header} :examples [{row}] :sketch {body} :using (0) :strategy random :evaluations 1)"


SECOND = "(define (second-word (s String)) (nth 1 (words s)))"
COUNT_DOWN = "(let loop ((i n)) (if (< i 3) (div ? i) (loop (- i 3))))"


@pytest.mark.parametrize(
    ("text", "call"),
    [
        (f'{SECOND} (map second-word ["a b" "lone" "c d"])', '(second-word "lone")'),
        (f'{SECOND} (define (run rows) (map second-word rows)) (run ["x"])', '(second-word "x")'),
        ("(define (f (a Int) (b Float)) (div 1 a)) (f 0 2.5)", "(f 0 2.5)"),
        ('(define (f xs) (nth 1 xs)) (map f [["a" "b"] ["c"]])', '(f ["c"])'),
        ("(define (f xs) (+ (car xs) (f (cdr xs)))) (f [1.5])", "(f [])"),
        ('(define (f x (n Int)) (div 1 n)) (define (g x) (inc (f x 0))) (g "a")', "(f ? 0)"),
        (
            '(define (f x n k) (if (= n 0) (div 1 n) (k))) (f "a" 1 (lambda () (f 7 0 (lambda () 1))))',
            "(f ? 0 ",
        ),
        ("(define (f (xs (List Int))) (nth -1 xs)) (f (range 0 9999))", " ...)"),
        (learned("(f (n Int)) -> Int", COUNT_DOWN, "(1 => 0)") + "(map f [4 9])", "(f 9)"),
        (
            "(define (g (n Int)) (div 0 n))"
            + learned("(f (n Int)) -> Int", "(* ? (g (- n 5)))", "(1 => 0)")
            + "(f 5)",
            "(f 5)",
        ),
    ],
)
def test_the_input_is_named(text, call):
    with pytest.raises(Error) as caught:
        Session().execute(as_source(text, "test.stl"))
    assert call in str(caught.value).partition("the call was ")[2]


def test_arguments_that_a_loop_has_half_replaced_are_not_shown():
    text = '(define (f (s String) (n Int)) -> Int (f (concat s "a") (div 1 n))) (f "" 0)'
    with pytest.raises(Error) as caught:
        Session().execute(as_source(text, "test.stl"))
    assert "Division-By-Zero" in str(caught.value) and "the call was" not in str(caught.value)
