"""Recursions and loops that need the general schemes, each learned from rows without their inner calls."""

import random

import pytest

from stlisp.search.deduce.deduction import Deduction
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.printer import flat

PRELUDE = """(define-type Tree Leaf (Node Tree Int Tree))
(define-type Expr X (Num Int) (Add Expr Expr))
(define-type Forest Bare (Grove Plant Forest))
(define-type Plant (Stem Int Forest))"""


def tree(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return "Leaf"
    return f"(Node {tree(chance, depth - 1)} {chance.randint(1, 9)} {tree(chance, depth - 1)})"


def expression(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return chance.choice(["X", "(Num 0)", f"(Num {chance.randint(1, 9)})"])
    return f"(Add {expression(chance, depth - 1)} {expression(chance, depth - 1)})"


def forest(chance, depth=3):
    if not depth or chance.random() < 0.25:
        return "Bare"
    return f"(Grove (Stem {chance.randint(1, 30)} {forest(chance, depth - 1)}) {forest(chance, depth - 1)})"


def numbers(chance):
    return f"[{' '.join(str(chance.randint(-9, 20)) for _ in range(chance.randint(0, 6)))}]"


def small(chance):
    return str(chance.randint(1, 9))


INSERTION = """(match t (Leaf (Node Leaf x Leaf))
  ((Node l v r) (cond ((< x v) (Node (wanted x l) v r)) ((> x v) (Node l v (wanted x r))) (else t))))"""
TASKS = {
    "a test chooses the branch": ("(x Int) (t Tree)", "Tree", INSERTION, small, tree),
    "two lists together": (
        "(xs (List Int)) (ys (List Int))",
        "(List Int)",
        """(cond ((empty? xs) ys) ((empty? ys) xs)
             ((<= (car xs) (car ys)) (cons (car xs) (wanted (cdr xs) ys)))
             (else (cons (car ys) (wanted xs (cdr ys)))))""",
        numbers,
        numbers,
    ),
    "another argument changes": (
        "(n Int) (t Tree)",
        "Tree",
        "(match t (Leaf Leaf) ((Node l v r) (Node (wanted (+ n v) l) (+ n v) (wanted (+ n v) r))))",
        small,
        tree,
    ),
    "a rewrite of the results": (
        "(e Expr)",
        "Expr",
        "(match e ((Add a b) (if (= (wanted b) (Num 0)) (wanted a) (Add (wanted a) (wanted b)))) (_ e))",
        expression,
    ),
    "types that lead to each other": (
        "(trees Forest)",
        "Int",
        "(match trees (Bare 0) ((Grove (Stem n inner) rest) (+ n (wanted inner) (wanted rest))))",
        forest,
    ),
    "two running values": (
        "(xs (List Int))",
        "(Tuple Int Int)",
        "(tuple (inc (sum xs)) (sum (scan + 1 xs)))",
        numbers,
    ),
    "a step for each symbol": (
        "(s String)",
        "Int",
        r"(fold (lambda (n c) (match c (#\+ (inc n)) (#\* (* 2 n)) (_ (dec n)))) 1 s)",
        lambda chance: '"' + "".join(chance.choices("++**-", k=chance.randint(0, 7))) + '"',
    ),
    "a pair from the parts' pairs": (
        "(xs (List Int))",
        "(Tuple Int Int)",
        "(match xs ([] (tuple 0 0)) ((cons x r) (let ((p (wanted r))) (tuple (+ x (snd p)) (fst p)))))",
        numbers,
    ),
    "the best of all runs": (
        "(xs (List Int))",
        "Int",
        "(maximum (map product (flat-map prefixes (suffixes xs))))",
        lambda chance: f"(cons {small(chance)} {numbers(chance)})",
    ),
    "steps over floats": (
        "(a Float) (n Int)",
        "Float",
        "(if (zero? n) 0.0 (sqrt (+ a (wanted a (dec n)))))",
        lambda chance: f"{chance.uniform(1, 9):.1f}",
        small,
    ),
}


def rows(makers, count, seed):
    chance = random.Random(seed)
    return [" ".join(make(chance) for make in makers) for _ in range(count)]


def posed(header, result, body, makers, options=""):
    examples = " ".join(f"({row} => (wanted {row}))" for row in rows(makers, 24, 0))
    return f"""{PRELUDE} (define (wanted {header}) -> {result} {body})
        (evolve (f {header}) -> {result} :examples [{examples}] {options})"""


def wrong_rows(lab, result, makers):
    same = "close? 1e-9" if result == "Float" else "="
    return [row for row in rows(makers, 30, 1) if not lab(f"({same} (f {row}) (wanted {row}))")]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_general_scheme_gives_the_algorithm(lab, task):
    header, result, body, *makers = task
    run = lab.prepare(posed(header, result, body, makers))
    deduction = Deduction(run, PrimitiveSet(run.problem, run.harness.prior))
    while not run.solved and deduction.rounds < 2:
        deduction.rounds += 1
        deduction.repair()
    lab(f"(define (f {header}) -> {result} {flat(run.archive.best.body)})")
    assert wrong_rows(lab, result, makers) == []


def test_a_loop_that_may_not_end_keeps_its_limit_on_steps(lab):
    start = "(with-steps 100000000 (let loop ((n n)) (if (even? n) (loop (div n 2)) (* 1 n))))"
    examples = "[(12 => 3) (40 => 5) (7 => 7) (96 => 3) (18 => 9) (176 => 11)]"
    lab(f"(evolve (f (n Int)) -> Int :examples {examples} :start ({start}) :evaluations 50 :confidence 0)")
    assert lab.body("f") == "(with-steps 100000000 (let loop ((n n)) (if (even? n) (loop (div n 2)) n)))"


def test_a_loop_of_two_variables_is_simplified(lab):
    start = "(let loop ((k n) (total 0)) (if (zero? k) (+ 0 total) (loop (dec k) (+ total k))))"
    examples = "[(3 => 6) (4 => 10) (9 => 45)]"
    lab(f"(evolve (f (n Int)) -> Int :examples {examples} :start ({start}) :evaluations 50 :confidence 0)")
    assert lab.body("f") == start.replace("(+ 0 total)", "total")
