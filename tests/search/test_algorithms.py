"""Recursions and loops that need the top-down search, each learned from rows without their inner calls."""

import random

import pytest

from stlisp.search.deduce.deduction import Deduction
from stlisp.search.enumerate.meter import HaltedError
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.topdown import search
from stlisp.syntax.printer import flat

PRELUDE = """(define-type Tree Leaf (Node Tree Int Tree))
(define-type Expr X (Num Int) (Add Expr Expr))
(define-type Forest Bare (Grove Plant Forest))
(define-type Plant (Stem Int Forest))
(define-record Job (start Int) (end Int))"""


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
        lambda chance: f"(sort {numbers(chance)})",
        lambda chance: f"(sort {numbers(chance)})",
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
    "a choice between two calls": (
        "(room Int) (xs (List Int))",
        "Int",
        "(match xs ([] (if (zero? room) 1 0)) ((cons x r) (+ (wanted (- room x) r) (wanted room r))))",
        small,
        lambda chance: f"[{' '.join(str(chance.randint(1, 4)) for _ in range(chance.randint(0, 6)))}]",
    ),
    "the fields of a record": (
        "(free Int) (jobs (List Job))",
        "Int",
        """(match jobs ([] 0)
             ((cons j r) (if (< (.start j) free) (wanted free r) (inc (wanted (.end j) r)))))""",
        small,
        lambda chance: (
            f"[{' '.join(f'(Job {small(chance)} {small(chance)})' for _ in range(chance.randint(0, 5)))}]"
        ),
    ),
    "names that the search would choose": (
        "(loop Int) (rest (List Int)) (f Int)",
        "(List Int)",
        "(match rest ([] []) ((cons x r) (cons (+ x loop) (wanted f r loop))))",
        small,
        numbers,
        small,
    ),
    "a function as an argument": (
        "(g (-> Int Int)) (x Int) (n Int)",
        "Int",
        "(if (<= n 0) x (wanted g (+ n (g x)) (dec n)))",
        lambda chance: chance.choice(["inc", "negate", "(lambda (y) (* 2 y))"]),
        small,
        small,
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


def searched(lab, text):
    """Runs the top-down search alone, with the effort of the first three rounds at most."""
    run = lab.prepare(text)
    deduction = Deduction(run, PrimitiveSet(run.problem, run.harness.prior))
    while not run.solved and deduction.rounds < 2:
        deduction.rounds += 1
        deduction.search_top_down()
    return run


def learn(lab, header, result, body, *makers, options=""):
    run = searched(lab, posed(header, result, body, makers, options))
    assert [flat(each.body) for each in run.archive.candidates if each.wrong] == []
    source = flat(run.problem.form.scope.to_public(run.archive.best.body))
    lab(f"(define (f {header}) -> {result} {source})")
    return source


@pytest.fixture(autouse=True)
def brief_rivalry(monkeypatch):
    monkeypatch.setattr(search, "THOROUGH_RIVALRY", 0)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_algorithm_is_learned_and_all_that_is_written_fits(lab, task):
    _, result, _, *makers = task
    learn(lab, *task)
    assert wrong_rows(lab, result, makers) == []


def test_a_program_reads_as_if_written_by_hand(lab):
    assert learn(lab, *TASKS["types that lead to each other"]) == (
        "(match trees (Bare 0) ((Grove (Stem x f2) inner) (+ x (f f2) (f inner))))"
    )


def test_a_call_that_is_needed_twice_is_made_once(lab):
    body = "(match xs ([] [[]]) ((cons x r) (concat (wanted r) (map (partial cons x) (wanted r)))))"
    source = learn(
        lab, "(xs (List Int))", "(List (List Int))", body, lambda chance: f"(take 4 {numbers(chance)})"
    )
    assert source.count("(f ") == 1


def test_a_generic_signature_gets_a_generic_program(lab):
    body = "(match xs ((cons a (cons b r)) (cons b (cons a (wanted r)))) (_ xs))"
    learn(lab, "(xs (List t))", "(List t)", body, numbers)
    assert lab('(f "abcde")') == "badce"


def test_a_count_down_ends_on_a_negative_number(lab):
    body = "(if (zero? n) a (wanted b (+ a b) (dec n)))"
    assert "with-steps" not in learn(lab, "(a Int) (b Int) (n Int)", "Int", body, small, small, small)
    assert lab("(f 3 4 -1)") == 3


def test_a_tail_call_on_nothing_smaller_gets_a_limit_on_steps(lab):
    body = "(if (> a b) a (wanted (* 2 a) (inc b)))"
    source = learn(lab, "(a Int) (b Int)", "Int", body, small, lambda chance: str(chance.randint(0, 90)))
    assert source.startswith("(with-steps 100000000 (let loop ")


def test_an_error_of_a_users_function_is_not_taken_for_a_hole(lab):
    lab('(define (checked (n Int)) -> Int (if (> n 5) (raise (Failure "?")) (raise (Failure "too small"))))')
    task = TASKS["types that lead to each other"]
    learn(lab, *task, options=":also (checked)")
    assert wrong_rows(lab, "Int", task[3:]) == []


def test_what_is_barred_is_not_used(lab):
    source = learn(lab, *TASKS["a step for each symbol"], options=":without (match let)")
    assert "(match " not in source
    assert "(let " not in source


def test_a_budget_of_evaluations_is_kept(lab):
    header, result, body, *makers = TASKS["a pair from the parts' pairs"]
    run = lab.prepare(posed(header, result, body, makers, ":evaluations 500"))
    with pytest.raises(HaltedError):
        Deduction(run, PrimitiveSet(run.problem, run.harness.prior)).search_top_down()
    assert run.evaluations == 500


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
