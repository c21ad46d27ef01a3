"""Programs aimed at the compiler's short cuts: shared registers, inlining, lifting and specialising."""

import pytest

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source


def shown(text, session=None):
    return (session or Session()).execute(as_source(text, "test")).show()


CASES = {
    "an operand is read before a later one assigns it": ("(let ((x 1)) (+ x (do (set! x 10) x)))", "11"),
    "a function value is read before its arguments run": (
        "(let ((f negate)) (f (do (set! f (lambda (n) (* n 100))) 2)))",
        "-2",
    ),
    "an assignment that fails leaves the old value": (
        "(let ((x 1)) (try (set! x (+ (car [5]) (car []))) (_ (do))) x)",
        "1",
    ),
    "a tail call swaps its arguments": (
        "(define (f n a b) (if (= n 0) [a b] (f (- n 1) b a))) (f 3 1 2)",
        "[2 1]",
    ),
    "a tail call keeps a parameter that a local function still reads": (
        "(define (f n total) (let ((g (lambda () n))) (if (= n 0) total (f (- n 1) (+ total (g)))))) (f 4 0)",
        "10",
    ),
    "each pass of a tail loop has its own box": (
        """(define (f n fs) (set! n n) (if (= n 0) fs (f (- n 1) (cons (lambda () n) fs))))
           (match (f 2 []) ([a b] [(a) (b)]) (_ []))""",
        "[1 2]",
    ),
    "each pass of a for loop has its own variable": (
        "(let ((fs [])) (for (i (range 0 2)) (set! fs (cons (lambda () i) fs))) ((car (cdr fs))))",
        "0",
    ),
    "assigning a loop's variable does not move the loop": (
        "(let ((n 0)) (for (i (range 0 3)) (set! i 10) (set! n (+ n 1))) n)",
        "3",
    ),
    "a function is inlined inside itself": (
        "(map (lambda (row) (fold (lambda (n x) (+ n (fold + x row))) 0 (map negate row))) [[1 2] [3]])",
        "[3 0]",
    ),
    "an inlined lambda assigns the list that is being mapped": (
        "(let ((xs [1 2])) (concat (map (lambda (x) (set! xs [0]) (set! x (* x 2)) x) xs) xs))",
        "[2 4 0]",
    ),
    "a call takes the same steps whether or not it is inlined": (
        """(define (cost work) (count (lambda (n) (try (with-steps n (work) false) (_ true))) (range 0 99)))
           (define (costs p) (cost (lambda () (assert (any? p [2 4 5])))))
           (= [(costs odd?) (costs (lambda (x) (> x 4)))]
              [(cost (lambda () (assert (any? odd? [2 4 5]))))
               (cost (lambda () (assert (any? (lambda (x) (> x 4)) [2 4 5]))))])""",
        "true",
    ),
    "closures share a variable": (
        "(let ((n 0) (bump (lambda () (set! n (+ n 1)))) (read (lambda () n))) (bump) (bump) (read))",
        "2",
    ),
    "a local function is specialised for each use": (
        "(let ((twice (lambda (x) (+ x x)))) (tuple (twice 2) ((lambda () (twice 0.25)))))",
        "(tuple 4 0.5)",
    ),
    "a whole number in generic code takes the type of its use": (
        "(define (next x) (+ x 1)) (tuple (next 1) (next 0.5))",
        "(tuple 2 1.5)",
    ),
    "a run-time dimension reaches a generic function through a closure": (
        """(define (zeros) -> (Vector n) (locals ((Vector n)) get-var-1))
           (define (text k) (with-dim (d k) ((lambda () (show (the (Vector d) (zeros)))))))
           [(text 1) (text 2)]""",
        '["(vector 0.0)" "(vector 0.0 0.0)"]',
    ),
    "mutual tail calls use no stack": (
        "(define (a n) (if (= n 0) 0 (b (- n 1)))) (define (b n) (a n)) (a 40000000)",
        "0",
    ),
    "tail calls through a function value use no stack": (
        "(define (via f x) (f x)) (define (a n) (if (= n 0) 0 (via a (- n 1)))) (a 20000000)",
        "0",
    ),
    "literals that need all their bits": (
        "[2147483647 2147483648 -2147483649 (+ 0 4611686018427387903) (+ 0 -4611686018427387904)]",
        "[2147483647 2147483648 -2147483649 4611686018427387903 -4611686018427387904]",
    ),
    "lists that grow from one list stay apart": (
        "(let ((xs (append (cons 1 []) 2))) [(append xs 3) (append xs 4) (cons 5 xs) (cons 6 xs)])",
        "[[1 2 3] [1 2 4] [5 1 2] [6 1 2]]",
    ),
    "a try inside a step limit cannot buy more": (
        "(try (with-steps 50 (while true (try (while true (do)) (_ (do)))) 0) (Too-Much-Time 1))",
        "1",
    ),
    "a step limit is exact": (
        "[(with-steps 5 (dotimes 5 (do)) 1) (try (with-steps 5 (dotimes 6 (do)) 1) (Too-Much-Time 0))]",
        "[1 0]",
    ),
    "catching an error lifts the step limit that it left": (
        "(do (try (with-steps 5 (raise Too-Much-Time)) (_ (do))) (dotimes 100 (do)) 1)",
        "1",
    ),
}


@pytest.mark.parametrize("title", CASES)
def test_program(title):
    text, expected = CASES[title]
    assert shown(text) == expected


def test_code_is_compiled_again_once_an_open_type_is_settled():
    session = Session()
    assert shown("(define xs []) (define (text) (show xs)) (text)", session) == '"[]"'
    assert shown("(set! xs [0.5]) (text)", session) == '"[0.5]"'


def test_a_trace_names_the_users_calls_innermost_first():
    with pytest.raises(Error) as raised:
        shown("(define (outer xs) (inner xs))\n(define (inner xs) (+ 1 (car xs)))\n(outer [])")
    (diagnostic,) = raised.value.diagnostics
    assert [(span.text, name) for span, name in diagnostic.calls] == [
        ("(car xs)", "inner"),
        ("(inner xs)", "outer"),
        ("(outer [])", ""),
    ]


def test_a_variable_cannot_be_reached_before_its_definition():
    with pytest.raises(Error, match="`late` is used before its definition has run"):
        shown("(define (peek) late) (print (peek)) (define late 1)")


def test_a_stored_closure_calls_what_a_later_evolve_learns():
    text = """(define stored [(lambda (x) (twice x))])
              (evolve (twice (n Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+) :evaluations 1000)
              ((car stored) 21)"""
    assert shown(text) == "42"
