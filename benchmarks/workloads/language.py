"""Lists programs of the language itself that can be written at any size."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import startup
from workloads.interfaces import RUNNING, Interface, Workload, each, line_by_line, on_a_file

import stlisp

TYPING = RUNNING | {"REPL": line_by_line}
CHECK, FORMAT = {"Command": on_a_file("check")}, {"Command": on_a_file("fmt")}


def from_python(use: Callable[[Callable[..., object], int], object]) -> dict[str, Interface]:
    """`use` gets a function that reverses a list, and the size."""

    def run(size: str) -> None:
        session = stlisp.Session()
        session.eval("(define (mirror (xs (List Int))) (reverse xs))")
        use(session["mirror"], int(size))

    return {"Python": run}


def orders(count: int) -> Iterator[dict[str, object]]:
    chance = random.Random(0)
    for _ in range(count):
        weight, items = round(chance.uniform(0, 40), 2), chance.randint(1, 9)
        carrier = chance.choice(["road", "rail", "air"])
        late, price = weight > 25 and carrier != "air", round(2.5 * weight + items, 2)
        yield {"weight": weight, "items": items, "carrier": carrier, "late": late, "price": price}


def table(count: int, suffix: str = "csv") -> str:
    if suffix == "csv":
        lines = [
            "weight,items,carrier,late,price",
            *(",".join(map(str, row.values())) for row in orders(count)),
        ]
    else:
        lines = list(map(json.dumps, orders(count)))
    Path(f"orders.{suffix}").write_text("\n".join(lines))
    return f"orders.{suffix}"


def loading(suffix: str, count: int) -> str:
    return f"""
    (define-type Carrier Road Rail Air)
    (define-record Order (weight Float) (items Int) (carrier Carrier) (late Bool) (price Float))
    (length (the (List Order) (read-data "{table(count, suffix)}")))"""


def chain(count: int) -> str:
    return f"(define (f0 x) x)\n{each('(define (f{next} x) (f{i} (+ x {i})))', count)}\n(f{count} 0)"


def variants(count: int) -> str:
    return f"""
    (define-type Token {each("(Token{i} Int)", count)})
    (define (weight token) (match token {each("((Token{i} n) (+ n {i}))", count)}))
    (weight (Token0 1))"""


def using_library(expression: str, n: int) -> str:
    return f"""
    (define n {n})
    (define ints (tabulate (lambda (i) (mod (* i 7919) n)) n))
    (print {expression})"""


def churning(turns: int) -> str:
    """The live values grow with the garbage, so that a collector that copied them all would be quadratic."""
    return f"""
    (define kept [])
    (for (i (range 0 {turns})) (set! kept (append kept (tuple i (take 2 (range i (+ i 40)))))))
    (length kept)"""


LIBRARY = {
    "lists": "(length (flatten (transpose (chunks 10 (concat (reverse ints) (rotate 5 ints))))))",
    "functions over lists": "(fold + 0 (zip-with max (map square (filter odd? ints)) ints))",
    "sorting and searching": "(index-of -1 (distinct (sort-by negate (sort ints))))",
    "strings": '(length (split "AB" (string-upcase (unwords (words (join " " (repeat n "abc de")))))))',
    "showing and parsing": "(sum (keep parse-int (map show ints)))",
    "numbers": "(sum (map (lambda (x) (+ (gcd x 360) (isqrt x) (round (sin (int->float x))))) ints))",
    "sets and maps": "(+ (set-size (union (list->set ints) (list->set (map inc ints))))"
    " (map-size (frequencies ints)))",
    "arrays": "(let ((a (make-array n 0)))"
    " (for (i ints) (array-set! i (inc (array-ref i a)) a)) (array-ref 0 a))",
    "linear algebra": "(let ((a (matrix [0 1 0] [0 0 1] [1 0 0])))"
    " (trace (fold (lambda (b _) (mat-mat-mult a (matrix-inverse b))) a ints)))",
    "random numbers": "(length (shuffle (map (lambda (_) (random-normal)) ints)))",
    "files": '(do (write-file "lines" (unlines (map show ints))) (length (lines (read-file "lines"))))',
}

WORKLOADS = [
    Workload("Reading: items of a list", 20_000, lambda n: f"(sum [{each('{i}', n, ' ')}])"),
    Workload("Reading: lines of a string", 20_000, lambda n: f'(length "{each("line {i}", n)}")'),
    Workload("`fmt`: lines of a program", 1_000, startup.program, FORMAT),
    Workload("`check`: lines of a program", 1_000, startup.program, CHECK),
    Workload("Checking and running them", 1_000, startup.program),
    Workload("Checking: constructors and arms", 100, variants),
    Workload(
        "Checking: macro uses", 300, lambda n: "(define-macro (twice x) (+ x x))\n" + each("(twice {i})", n)
    ),
    Workload("Compiling: a chain of functions", 300, chain, TYPING),
    Workload("Compiling: variables", 300, lambda n: each("(define x{i} [{i}])", n), TYPING),
    Workload(
        "Compiling: bindings of a `let`",
        300,
        lambda n: f"(let ((x0 0) {each('(x{next} (+ x{i} 1))', n)}) x{n})",
    ),
    Workload("Redefining a function", 100, lambda n: each("(define (f) {i}) (f)", n), {"REPL": line_by_line}),
    Workload("Calls from Python", 10_000, str, from_python(lambda f, n: [f([i]) for i in range(n)])),
    Workload("Items of a list from Python", 100_000, str, from_python(lambda f, n: f(list(range(n))))),
    Workload("Printing: items of a list", 100_000, lambda n: f"(print (map int->float (range 0 {n})))"),
    Workload("Printing: lines", 100_000, lambda n: f'(for (i (range 0 {n})) (print "line" i))'),
    Workload("Saving functions", 100, lambda n: f'{chain(n)} (save "saved.stl" f{n})'),
    *(Workload(f"Library: {name}", 100_000, partial(using_library, text)) for name, text in LIBRARY.items()),
    Workload("The collector: live values", 100_000, churning),
    Workload("Loading: rows of CSV", 10_000, partial(loading, "csv")),
    Workload("Loading: rows of JSON Lines", 10_000, partial(loading, "jsonl")),
]
