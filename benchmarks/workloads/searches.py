"""Lists searches from examples, references, properties and scores, and the toolkit of `Space`."""

import random
from collections.abc import Callable
from functools import partial

import numpy as np
from workloads.interfaces import RUNNING, Interface, Workload

import stlisp
from stlisp.types.options import STRATEGIES

ARITHMETIC = "+ - * 1"
CASES = "(define cases (tabulate (lambda (x) (tuple x (random-int 0 1000))) 20))"
MISSES = "(map (lambda (case) (abs (- (f (fst case)) (snd case)))) cases)"


def with_python(program: Callable[[int], str], search: Callable[[int], object]) -> dict[str, Interface]:
    """The input is the size. From Python, `search` does the same with Python's own functions."""
    runs = {name: lambda size, run=run: run(program(size)) for name, run in RUNNING.items()}
    return runs | {"Python": search}


def of_a_list(xs: list[int]) -> int: ...
def list_to_list(xs: list[int]) -> list[int]: ...
def of_a_number(x: int) -> int: ...


def examples(rows: int) -> str:
    """The answer is among the first programs tried."""
    made = f"(tabulate (lambda (i) (tuple [(mod i 7) i 3] (mod i 7))) {rows})"
    return f"(evolve (f (xs (List Int))) -> Int :examples {made})"


def long_examples(items: int) -> str:
    return f"""
    (define (row _)
      (let ((xs (tabulate (lambda (_) (random-int -50 50)) {items}))) (tuple xs (count even? xs))))
    (evolve (f (xs (List Int))) -> Int :examples (tabulate row 6) :confidence 0)"""


def lists(count: int) -> str:
    return f"(tabulate (lambda (i) (tabulate (lambda (_) (random-int -20 20)) (inc (mod i 9)))) {count})"


def python_lists(count: int) -> list[list[int]]:
    chance = random.Random(0)
    return [[chance.randrange(-20, 20) for _ in range(1 + i % 9)] for i in range(count)]


LIKE = with_python(
    lambda n: (
        f"""
    (define (spread (xs (List Int))) (let ((ys (sort xs))) (- (last ys) (car ys))))
    (evolve (f (xs (List Int))) -> Int :like spread :inputs {lists(n)})"""
    ),
    lambda n: stlisp.evolve(of_a_list, like=lambda xs: max(xs) - min(xs), inputs=python_lists(n)),
)
ENSURES = with_python(
    lambda n: (
        f"""
    (evolve (f (xs (List Int))) -> (List Int) :inputs {lists(n)}
      :ensures (lambda (xs ys) (and (sorted? (reverse ys)) (= (sort xs) (sort ys)))))"""
    ),
    lambda n: stlisp.evolve(
        list_to_list,
        ensures=lambda xs, ys: ys[::-1] == sorted(ys) == sorted(xs),
        inputs=python_lists(n),
    ),
)


def generated(fields: int) -> str:
    return f"""
    (define-record Wide {" ".join(f"(field{at} Int)" for at in range(fields))})
    (evolve (f (w Wide)) -> Int
      :like (lambda ((w Wide)) (if (> (.field0 w) (.field1 w)) (.field0 w) (.field1 w))))"""


def searching(options: str, evaluations: int) -> str:
    """The target is noise, so that no search ends early."""
    return f"""
    {CASES}
    (evolve (f (x Int)) -> Int
      :minimize {MISSES}
      :using (+ - * div 1 2) {options} :evaluations {evaluations})"""


def scored(score: str, evaluations: int) -> str:
    return f"(evolve (f (x Int)) -> Int :minimize {score} :using ({ARITHMETIC}) :evaluations {evaluations})"


def python_noise(evaluations: int) -> None:
    chance = random.Random(0)

    def miss(f: Callable[[int], int]) -> int:
        return abs(f(x := chance.randrange(-9, 9)) - 7 * x * x - chance.randrange(9))

    stlisp.evolve(of_a_number, minimize=miss, using=ARITHMETIC, evaluations=evaluations)


def python_front(evaluations: int) -> None:
    def misses(f: Callable[[int], int]) -> tuple[float, float]:
        return abs(f(3) - 1000), abs(f(4))

    assert stlisp.evolve(of_a_number, minimize=misses, using=ARITHMETIC, evaluations=evaluations).front


def watched(generations: int) -> None:
    def f(x: int) -> int: ...

    (session := stlisp.Session()).eval(CASES)
    options = {"using": "+ - * div 1 2", "strategy": "montana", "population": 200}
    session.evolve(f, minimize=MISSES, evaluations=200 * generations, callback=lambda line: None, **options)


NOISY = with_python(
    partial(scored, "(let ((x (random-int -9 9))) (abs (- (f x) (* 7 x x) (random-int 0 9))))"), python_noise
)
FRONT = with_python(partial(scored, "(tuple (abs (- (f 3) 1000)) (abs (f 4)))"), python_front)
LOGGED = with_python(
    lambda n: searching(':strategy montana :population 200 :log "run.csv"', 200 * n), watched
)


def noise(rows: int) -> list[tuple[int, int]]:
    return list(enumerate(np.random.default_rng(0).integers(1000, size=rows).tolist()))


def breeding(count: int) -> None:
    """Runs ten generations of a genetic algorithm."""
    space, chance = stlisp.Space(of_a_number, data=noise(20), using=ARITHMETIC), np.random.default_rng(0)
    trees = space.random(count)
    for _ in range(10):
        losses, entrants = space.errors(trees).sum(axis=1), chance.integers(count, size=(count, 3))
        parents = trees[entrants[np.arange(count), losses[entrants].argmin(axis=1)]]
        trees = space.mutate(space.cross(parents, parents[::-1]))


def converting(count: int) -> None:
    space = stlisp.Space(of_a_number, data=noise(20), using=ARITHMETIC)
    trees = space.random(count)
    space.parse(list(map(trees.source, range(count))))
    for index in range(count):
        trees.function(index)(1)


WORKLOADS = [
    Workload("`:examples`, with the confidence: rows", 1_000, examples),
    Workload("`:examples`, with the confidence: items in each", 30, long_examples),
    Workload("`:like`: inputs", 2_000, int, LIKE),
    Workload("`:like`, on generated inputs: fields of a record", 3, generated),
    Workload("`:ensures`: inputs", 2_000, int, ENSURES),
    *(
        Workload(f"`{name}`: evaluations", 20_000, partial(searching, f":strategy {name}"))
        for name in STRATEGIES
    ),
    Workload("A noisy score: evaluations", 5_000, int, NOISY),
    Workload("A Pareto front: evaluations", 5_000, int, FRONT),
    Workload("`:log` or a callback: generations of 200", 20, int, LOGGED),
    Workload("`Space`: trees, for ten generations", 2_000, int, {"Python": breeding}),
    Workload("`Space`: trees to source, back, and to functions", 50, int, {"Python": converting}),
]

SIGNATURES = {
    "`Int Int -> Int`": "(evolve (f (a Int) (b Int)) -> Int :examples [(1 2 => 4) (5 7 => 3)] {})",
    "`(List Int) -> Int`": "(evolve (f (xs (List Int))) -> Int :examples [([1 2] => 4) ([] => 3)] {})",
    "`(List t) -> t`": "(evolve (f (xs (List t))) -> t :examples [([1 2] => 2) ([5 7 3] => 5)] {})",
    "`String -> String`": '(evolve (f (s String)) -> String :examples [("ab" => "b") ("c d" => "D")] {})',
    "`(List Float) -> Float`": "(evolve (f (xs (List Float))) -> Float :examples [([1] => 4) ([] => 3)] {})",
}
BLOCKS = {
    "The default": "",
    "`:strategy montana`": ":strategy montana",
    "`:using` ten blocks": ":using (+ - * if < car cdr map length 1)",
}
