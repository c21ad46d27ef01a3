"""Learns algorithms from a reference (:like) or a property (:ensures), and tries each on 10,000 new inputs.

python benchmarks/synthesis/references.py [--only TEXT] [--seconds 10] [--seed 0]

The new inputs are drawn here, by recipes that share nothing with the search's generators, and
the learned function is compared with a Python function. "Growth" is the k for which it takes about n^k steps.
"""

import argparse
import time
from bisect import bisect_left
from calendar import isleap
from collections.abc import Callable
from itertools import groupby
from random import Random
from typing import Any, NamedTuple

from task import Made, text
from trial import warm_up

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source

FRESH_INPUTS, AT_ONCE = 10_000, 1_000

TREE = "(define-type Tree Leaf (Node Tree Int Tree))"
EXPR = "(define-type Expr (Num Int) X (Add Expr Expr) (Mul Expr Expr))"
RUNS = """(define (encode (s String)) -> (List (Tuple Int Char))
  (map (lambda (run) (tuple (length run) (car run))) (runs s)))"""


class Task(NamedTuple):
    name: str
    prelude: str
    header: str
    option: str
    draw: Callable[[Random], tuple[Any, ...]]
    meant: Callable[..., Any]


def numbers(chance: Random) -> list[int]:
    span = chance.choice((5, 50, 1000))
    return [chance.randint(-span, span) for _ in range(chance.randint(0, 30))]


def inserted(x: int, tree: Made) -> Made:
    if not tree.fields:
        return Made("Node", (tree, x, tree))
    left, value, right = tree.fields
    return Made(
        "Node", (inserted(x, left) if x < value else left, value, inserted(x, right) if x > value else right)
    )


def key_and_tree(chance: Random) -> tuple[int, Made]:
    keys, tree = numbers(chance), Made("Leaf", ())
    for key in keys:
        tree = inserted(key, tree)
    return chance.choice([*keys, *numbers(chance), 0]), tree


def keys_of(tree: Made) -> list[int]:
    return [*keys_of(tree.fields[0]), tree.fields[1], *keys_of(tree.fields[2])] if tree.fields else []


def expression(chance: Random, depth: int = 4) -> Made:
    if not depth or chance.random() < 0.25:
        return chance.choice((Made("X", ()), Made("Num", (0,)), Made("Num", (chance.randint(-20, 20),))))
    return Made(chance.choice(("Add", "Mul")), (expression(chance, depth - 1), expression(chance, depth - 1)))


def without_zeros(term: Made) -> Made:
    if len(term.fields) < 2:
        return term
    first, second = map(without_zeros, term.fields)
    if term.name == "Add" and Made("Num", (0,)) in (first, second):
        return second if first == Made("Num", (0,)) else first
    return Made(term.name, (first, second))


def brackets(chance: Random) -> tuple[str]:
    made = ""
    for _ in range(chance.randint(0, 15)):
        cut = chance.randint(0, len(made))
        made = made[:cut] + chance.choices(("()", "x", "(", ")", ")("), (20, 4, 1, 1, 1))[0] + made[cut:]
    return (made,)


def is_balanced(s: str) -> bool:
    depths = [s[:end].count("(") - s[:end].count(")") for end in range(len(s) + 1)]
    return min(depths) == depths[-1] == 0


def best_run(xs: list[int]) -> int:
    return max(sum(xs[start:end]) for end in range(len(xs) + 1) for start in range(end + 1))


def coins(cents: int) -> int:
    return cents // 25 + cents % 25 // 10 + cents % 25 % 10 // 5 + cents % 5


def run_lengths(chance: Random) -> tuple[list[tuple[int, Made]]]:
    letters = "".join(chance.choice("abcxyz") * chance.randint(1, 12) for _ in range(chance.randint(0, 10)))
    return ([(len(list(run)), Made(f"#\\{letter}", ())) for letter, run in groupby(letters)],)


TASKS = [
    Task(
        "search-tree insertion",
        f"""{TREE} (define (reference (x Int) (t Tree)) -> Tree
          (match t (Leaf (Node Leaf x Leaf))
            ((Node l v r)
              (cond ((< x v) (Node (reference x l) v r)) ((> x v) (Node l v (reference x r))) (else t)))))""",
        "(x Int) (t Tree)) -> Tree",
        ":like reference",
        key_and_tree,
        inserted,
    ),
    Task(
        "search-tree look-up",
        f"""{TREE} (define (reference (x Int) (t Tree)) -> Bool
          (match t (Leaf false) ((Node l v r) (or (= x v) (reference x (if (< x v) l r))))))""",
        "(x Int) (t Tree)) -> Bool",
        ":like reference",
        key_and_tree,
        lambda x, tree: x in keys_of(tree),
    ),
    Task(
        "sorted insertion",
        """(define (reference (x Int) (xs (List Int))) -> (List Int)
          (if (or (empty? xs) (<= x (car xs))) (cons x xs) (cons (car xs) (reference x (cdr xs)))))""",
        "(x Int) (xs (List Int))) -> (List Int)",
        ":like reference",
        lambda chance: (chance.randint(-60, 60), sorted(numbers(chance))),
        lambda x, xs: [*xs[: bisect_left(xs, x)], x, *xs[bisect_left(xs, x) :]],
    ),
    Task(
        "merge",
        """(define (reference (xs (List Int)) (ys (List Int))) -> (List Int)
          (cond ((empty? xs) ys) ((empty? ys) xs)
            ((<= (car xs) (car ys)) (cons (car xs) (reference (cdr xs) ys)))
            (else (cons (car ys) (reference xs (cdr ys))))))""",
        "(xs (List Int)) (ys (List Int))) -> (List Int)",
        ":like reference",
        lambda chance: (sorted(numbers(chance)), sorted(numbers(chance))),
        lambda xs, ys: sorted(xs + ys),
    ),
    Task(
        "removing + 0",
        f"""{EXPR} (define (reference (e Expr)) -> Expr
          (match e
            ((Add a b) (let ((a (reference a)) (b (reference b)))
              (cond ((= a (Num 0)) b) ((= b (Num 0)) a) (else (Add a b)))))
            ((Mul a b) (Mul (reference a) (reference b)))
            (_ e)))""",
        "(e Expr)) -> Expr",
        ":like reference",
        lambda chance: (expression(chance),),
        without_zeros,
    ),
    Task(
        "balanced brackets",
        r"""(define (open-after (depth Int) (s String)) -> Int
          (cond ((or (< depth 0) (empty? s)) depth)
            (else (open-after (+ depth (match (car s) (#\( 1) (#\) -1) (_ 0))) (cdr s)))))
        (define (reference (s String)) -> Bool (= 0 (open-after 0 s)))""",
        "(s String)) -> Bool",
        ":like reference",
        brackets,
        is_balanced,
    ),
    Task(
        "largest sum of a run",
        """(define (best-from (here Int) (best Int) (xs (List Int))) -> Int
          (if (empty? xs) best
            (let ((here (max 0 (+ here (car xs))))) (best-from here (max best here) (cdr xs)))))
        (define (reference (xs (List Int))) -> Int (best-from 0 0 xs))""",
        "(xs (List Int))) -> Int",
        ":like reference",
        lambda chance: (numbers(chance),),
        best_run,
    ),
    Task(
        "primes",
        """(define (no-factor-from? (d Int) (n Int)) -> Bool
          (or (> (* d d) n) (and (!= 0 (mod n d)) (no-factor-from? (inc d) n))))
        (define (reference (n Int)) -> Bool (and (>= n 2) (no-factor-from? 2 n)))""",
        "(n Int)) -> Bool",
        ":like reference",
        lambda chance: (chance.randint(-10, chance.choice((200, 20_000))),),
        lambda n: n > 1 and all(n % d for d in range(2, min(n, 142))),
    ),
    Task(
        "leap years",
        """(define (reference (year Int)) -> Bool
          (cond ((= 0 (mod year 400)) true) ((= 0 (mod year 100)) false) (else (= 0 (mod year 4)))))""",
        "(year Int)) -> Bool",
        ":like reference",
        lambda chance: (chance.randint(1, 10_000),),
        isleap,
    ),
    Task(
        "greedy change",
        """(define (coins-from (coins (List Int)) (cents Int)) -> Int
          (cond ((= cents 0) 0) ((> (car coins) cents) (coins-from (cdr coins) cents))
            (else (inc (coins-from coins (- cents (car coins)))))))
        (define (reference (cents Int)) -> Int (coins-from [25 10 5 1] cents))""",
        "(cents Int)) -> Int",
        ":like reference",
        lambda chance: (chance.randint(0, 10_000),),
        coins,
    ),
    Task(
        "largest sum of a run, from a cubic reference",
        """(define (reference (xs (List Int))) -> Int
          (maximum (flat-map
            (lambda (end) (map (lambda (start) (sum (drop start (take end xs)))) (range 0 (inc end))))
            (range 0 (inc (length xs))))))""",
        "(xs (List Int))) -> Int",
        ":like reference",
        lambda chance: (numbers(chance),),
        best_run,
    ),
    Task(
        "sorting, by a property",
        "",
        "(xs (List Int))) -> (List Int)",
        ":ensures (lambda (xs ys) (and (sorted? ys) (= (frequencies xs) (frequencies ys))))",
        lambda chance: (numbers(chance),),
        sorted,
    ),
    Task(
        "run-length decoder, by a property",
        RUNS,
        "(code (List (Tuple Int Char)))) -> String",
        ":ensures (lambda (code s) (= (encode s) code))",
        run_lengths,
        lambda code: "".join(letter.name[-1] * count for count, letter in code),
    ),
]


def value_of(session: Session, source: str) -> Any:
    result = session.execute(as_source(source, "<benchmark>"))
    return result and result.value()


def wrong_results(session: Session, task: Task) -> int:
    chance, wrong = Random(task.name), 0
    for _ in range(FRESH_INPUTS // AT_ONCE):
        rows = [task.draw(chance) for _ in range(AT_ONCE)]
        names = " ".join(f"x{place}" for place in range(len(rows[0])))
        check = f"(try (with-steps 10000000 (!= (learned {names}) y)) (_ true))"
        table = text([(*row, task.meant(*row)) for row in rows])
        wrong += value_of(session, f"(count (lambda (row) (match row ((tuple {names} y) {check}))) {table})")
    return wrong


def attempt(task: Task, options: str) -> bool:
    session = Session()
    value_of(session, task.prelude)
    began = time.process_time()
    try:
        value_of(session, f"(evolve (learned {task.header} {task.option} {options})")
    except Error as error:
        seconds, why = time.process_time() - began, error.diagnostics[0].message
        print(f"| {task.name} | not found | {seconds:.1f} | | | {why} |", flush=True)
        return False
    seconds, wrong, best = time.process_time() - began, wrong_results(session, task), session.last_search.kept
    source = " ".join(value_of(session, "(source learned)").split()).partition(task.header)[2][:-1].strip()
    verdict, growth = (
        f"wrong on {wrong:,}" if wrong else "right",
        best.growth if ":like" in task.option else "",
    )
    print(
        f"| {task.name} | {verdict} | {seconds:.1f} | {best.passed:,} | {growth} | `{source}` |", flush=True
    )
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", metavar="TEXT", help="the tasks whose name has this text")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warm_up()
    print(
        "| Task | On 10,000 new inputs | CPU seconds | Passed | Growth | Program |\n|---|---|---|---|---|---|"
    )
    tasks = [task for task in TASKS if options.only in task.name]
    right = [attempt(task, f":seconds {options.seconds} :seed {options.seed}") for task in tasks]
    print(f"\n{sum(right)} of {len(tasks)} right")


if __name__ == "__main__":
    main()
