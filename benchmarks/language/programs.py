"""Whole programs: three small ones, and the three plain examples. Each must give what its twin gives."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from timing import Bench, heat, in_the_loop, prose, race

EXAMPLES = Path(__file__).parents[2] / "examples"

SMALL_PROGRAMS = """
(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))

(define (longest-collatz below)
  (let ((longest 0))
    (for (start (range 1 below))
      (let ((n start) (steps 0))
        (while (> n 1)
          (set! n (if (odd? n) (+ (* n 3) 1) (div n 2)))
          (set! steps (+ steps 1)))
        (set! longest (max longest steps))))
    longest))

(define (quicksort xs)
  (match xs
    ([] [])
    ((cons pivot others)
      (concat (quicksort (filter (lambda (x) (< x pivot)) others))
              [pivot]
              (quicksort (filter (lambda (x) (>= x pivot)) others))))))

(define (scrambled n) (map (lambda (i) (mod (* i 7919) n)) (range 0 n)))
"""

GROW = """
(define (grow depth)
  (cond ((= depth 0) (Add (Variable "x") (Number 0.25)))
        ((odd? depth) (Multiply (grow (- depth 1)) (grow (- depth 1))))
        (else (Add (grow (- depth 1)) (Multiply (Number -1) (grow (- depth 1)))))))
(define large (grow 13))
"""

Expr = tuple[Any, ...]  # tuples and `if` are quicker in CPython than classes and `match`


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def longest_collatz(below: int) -> int:
    longest = 0
    for n in range(1, below):
        steps = 0
        while n > 1:
            n = n * 3 + 1 if n % 2 else n // 2
            steps += 1
        longest = max(longest, steps)
    return longest


def quicksort(xs: list[int]) -> list[int]:
    if not xs:
        return []
    pivot, *others = xs
    return [
        *quicksort([x for x in others if x < pivot]),
        pivot,
        *quicksort([x for x in others if x >= pivot]),
    ]


def commonest(n: int, text: str) -> list[tuple[str, int]]:
    counts = Counter(re.findall(r"[^\W\d_]+", text.lower()))
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:n]


def grow(depth: int) -> Expr:
    if depth == 0:
        return "+", ("variable", "x"), ("number", 0.25)
    if depth % 2:
        return "*", grow(depth - 1), grow(depth - 1)
    return "+", grow(depth - 1), ("*", ("number", -1.0), grow(depth - 1))


def evaluate(expr: Expr, values: dict[str, float]) -> float:
    kind = expr[0]
    if kind == "number":
        return expr[1]
    if kind == "variable":
        return values[expr[1]]
    if kind == "+":
        return evaluate(expr[1], values) + evaluate(expr[2], values)
    return evaluate(expr[1], values) * evaluate(expr[2], values)


def primes_below(limit: int) -> list[int]:
    crossed_out, primes = [False] * limit, []
    for n in range(2, limit):
        if not crossed_out[n]:
            primes.append(n)
            for multiple in range(n * n, limit, n):
                crossed_out[multiple] = True
    return primes


def example(name: str, more: str = "") -> Bench:
    return Bench((EXAMPLES / f"{name}.stl").read_text(encoding="utf-8") + more)


def cases() -> Iterator[tuple[str, Bench, str, Callable[[], object]]]:
    small = Bench(SMALL_PROGRAMS)
    yield "recursive calls", small, "(fib 30)", lambda: fib(30)
    yield "loops", small, "(longest-collatz 20000)", lambda: longest_collatz(20_000)
    yield (
        "list code",
        small,
        "(quicksort (scrambled 100000))",
        lambda: quicksort([i * 7919 % 100_000 for i in range(100_000)]),
    )
    counter, book = example("word-frequencies", '(define book "")'), prose(500_000)
    counter.assign("book", book)
    yield "word frequencies", counter, "(commonest 10 book)", lambda: commonest(10, book)
    large, point = grow(13), {"x": 2.0, "y": 0.5}
    yield (
        "expressions",
        example("expressions", GROW),
        "(evaluate large point)",
        lambda: evaluate(large, point),
    )
    yield "prime sieve", example("primes"), "(primes-below 2000000)", lambda: primes_below(2_000_000)


def report() -> None:
    print(f"\n{'program':<18} {'CPython ms':>11} {'loop ms':>9} {'speed':>7} {'native ms':>10} {'speed':>7}")
    for name, bench, expression, twin in cases():
        work = bench.compiled(expression)
        with in_the_loop():
            assert bench.value(expression) == twin(), name
            loop, _ = race(work, twin)
        heat(work)
        assert bench.value(expression) == twin(), name
        native, theirs = race(work, twin)
        speeds = f"{loop * 1e3:>9.2f} {theirs / loop:>6.1f}x {native * 1e3:>10.2f} {theirs / native:>6.1f}x"
        print(f"{name:<18} {theirs * 1e3:>11.2f} {speeds}")
