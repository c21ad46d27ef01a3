"""A saved or pickled function is the function as it is now, and saving loses nothing."""

import os
import pickle
from pathlib import Path

import pytest

import stlisp
from stlisp import cli

TREE = "(define-type Tree (Leaf Float) (Node Tree Tree))"
COUNTER = "(define (counter) (let ((n 0)) (lambda () (set! n (+ n 1)) n)))"
ASSIGNABLE = "(define g (the (-> Int Int) inc)) (define (f) (g 10))"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def session_after(*texts):
    session = stlisp.Session()
    for text in texts:
        session.eval(text)
    return session


def loaded(path):
    session = session_after("(set-random-seed! 99)")
    session.load(path)
    return session["f"]


@pytest.mark.parametrize(
    "texts",
    [
        ["(define b (random)) (define c (* 2 b)) (define (f) [b c])"],
        ['(define n "A count." 1) (define m (inc n)) (set! n 5) (define (f) [n m])'],
        ["(define n 0) (define (next) (set! n (inc n)) n) (define id (next)) (define (f) [id (next)])"],
        ['(define text (read-file "in.txt")) (define (f) text)'],
        ["(define a (make-array 2 0)) (define b a) (define (f) (array-update! 0 inc a) (array->list b)) (f)"],
        [
            "(define a (make-array 2 (make-array 1 0)))",
            "(define (f) (array-update! 0 inc (array-ref 0 a)) (show a))",
        ],
        [
            "(define a (make-array 1 0)) (define b (list->array [a (make-array 1 7)]))",
            "(define (f) (array-update! 0 inc a) (show b))",
        ],
        [
            '(define x (tuple (random) -0.0 +inf.0 "\\"\\n" #\\space (Some [true])'
            " (list->set [1 2]) (vector 1 2)"
            '  (zipmap ["a"] [(matrix [1] [2])]) (the (Matrix 0 2) (zero-matrix))'
            ' (Failure "x") (the (List Int) [])))',
            "(define (f) (show x))",
        ],
        [
            "(define-type T (A Float) None) (define x (tuple (A (random)) T.None (the"
            " (Option Int) Option.None)))",
            "(define (f) (match x ((tuple (A y) _ _) y) (_ 0.0)))",
            "(define-type T B) (define (tuple a) a)",
        ],
        ["(define xs []) (define (clear) (set! xs [])) (clear) (define (f) (length (cons 1 xs)))"],
        [ASSIGNABLE, "(set! g (lambda (x) (* x x)))"],
        [ASSIGNABLE, "(set! g negate)"],
        [ASSIGNABLE, "(set! g (compose length (compose (partial concat (show (random))) show)))"],
        [
            "(define g (the (-> Int Int) inc)) (dotimes 50 (set! g (compose g g)))",
            "(define n (random-int 1 9)) (define (f) (if (> n 0) n (g 1)))",
        ],
        ["(define g (partial + (random))) (define (f) (g 1))"],
        ["(define (always x) (lambda (_) x)) (define g (always [(random)])) (define (f) (g 1))"],
        [ASSIGNABLE, "(define (h x) (* 3 x)) (set! g h)", "(define (h x) 1.5)"],
        [ASSIGNABLE, "(define (adder n) (lambda (x) (+ x n))) (set! g (adder (random-int 0 1000)))"],
        [
            ASSIGNABLE,
            "(let ((old g) (k 2)) (set! g (lambda (x) (let loop ((i x)) (if (> i 20) (old i)"
            " (loop (* k i)))))))",
        ],
        [ASSIGNABLE, "(do (let () (define (down n) (if (< n 0) n (down (- n 3)))) (set! g down)))"],
        [ASSIGNABLE, "(define-macro (twice e) (let ((x e)) (+ x x))) (set! g (lambda (x) (twice (inc x))))"],
        [
            "(define sign (the (-> Int Int) inc)) (set! sign (lambda (x) (if (> x 0) (sign"
            " (- x 3)) x))) (define (f) (sign 5))"
        ],
        ["(define g (the (-> Int (Option Int)) (lambda (x) None))) (set! g Some) (define (f) (show (g 1)))"],
        [COUNTER, "(define tick (counter)) (define tock tick) (tick) (define (f) [(tick) (tock)])"],
        [
            "(define n 0) (define (add k m) (set! n (+ n k m)) n) (define g (partial add 2))"
            " (define (f) (g 1)) (f)"
        ],
    ],
)
def test_a_copy_behaves_as_the_function_does_now(texts):
    Path("in.txt").write_text("then")
    function = session_after(*texts)["f"]
    function.save("f.stl")
    pickled = pickle.dumps(function)
    Path("in.txt").write_text("now")
    copies = [loaded("f.stl"), pickle.loads(pickled), pickle.loads(pickle.dumps(pickle.loads(pickled)))]
    for _ in range(2):
        assert [copy() for copy in copies] == [function()] * 3, Path("f.stl").read_text()


@pytest.mark.parametrize(
    ("grown", "count", "most_characters"), [("(Node t t)", 60, 10_000), ("(Node t (Leaf 1))", 500, 100_000)]
)
def test_shared_and_deep_values_stay_small_and_readable(grown, count, most_characters):
    session = session_after(
        f"{TREE} (define tree (fold (lambda (t _) {grown}) (Leaf (random)) (range 0 {count})))",
        "(define (left t n) (match t ((Leaf x) (+ x n)) ((Node a _) (left a (inc n)))))"
        " (define (f) (left tree 0))",
    )
    session["f"].save("f.stl")
    assert loaded("f.stl")() == session["f"]() and Path("f.stl").stat().st_size < most_characters


def test_a_definition_that_gives_the_same_value_is_kept_and_nothing_else_leaks():
    Path("private.txt").write_text("secret")
    session_after(
        '(define xs (range 0 1000)) (define text (read-file "private.txt")) (define n (length text))',
        '(define (f) (nth n xs)) (save "f.stl" f)',
    )
    assert (
        Path("f.stl").read_text() == "(define xs (range 0 1000))\n\n(define n 6)\n\n(define (f) (nth n xs))\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        f"{ASSIGNABLE} (let ((h (lambda (x) x))) (set! g (lambda (x) (h x))))",
        "(define g (let ((n 0)) [(lambda () (set! n 1) 0) (lambda () n)])) (define (f) (length g))",
        "(define-type L End (L (Array L))) (define g (make-array 1 End)) (array-set! 0"
        " (L g) g) (define (f) g)",
    ],
)
def test_a_value_without_source_is_refused_by_name(text):
    function = session_after(text)["f"]
    for attempt in (lambda: function.save("f.stl")), (lambda: pickle.dumps(function)):
        with pytest.raises(stlisp.Error, match=r"g holds .*, so it cannot be saved or pickled"):
            attempt()
    assert not os.listdir()


def save(text, name="f"):
    assert cli.run(["-e", f'{text} (save "lib.stl" {name})']) == 0


def backups():
    return {path.name: path.read_text() for path in Path().glob("*.bak*")}


def test_what_save_did_not_write_is_backed_up_once(capsys):
    by_hand = "(define (f) 0)\n"
    Path("lib.stl").write_text(by_hand)
    Path("lib.stl.bak").write_text("older")
    for number in 1, 2, 3:
        save(f"(define (f) {number})")
    assert capsys.readouterr().err.count("what lib.stl held is in lib.stl.bak1") == 1
    assert backups() == {"lib.stl.bak": "older", "lib.stl.bak1": by_hand}
    Path("lib.stl").write_text(edited := Path("lib.stl").read_text() + "; a remark")
    save("(define (f) 4)")
    save("(define (g) 5)", "g")
    assert (backups()["lib.stl.bak2"], backups()["lib.stl.bak3"]) == (edited, "(define (f) 4)\n")


def test_a_program_that_saves_over_its_import_runs_again_and_again(capsys):
    Path("lib.stl").write_text(library := "; mine\n(define runs 0) (define (other) 7) (define (f) 0)")
    for _ in range(3):
        save(
            '(import "lib.stl") (set! runs (inc runs)) (define k 2) (define (f) (* k runs))'
            " (print (other) (f))"
        )
    assert capsys.readouterr().out == "7 2\n7 4\n7 6\n"
    assert backups() == {"lib.stl.bak": library} and Path("lib.stl").read_text().count("(define") == 4
