"""What everything.py times: programs that can be written at any size, and the ways to run them."""

import json
import random
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import startup

import stlisp
from stlisp import cli
from stlisp.repl.shell import Shell
from stlisp.types.options import STRATEGIES

Interface = Callable[[str], object]


def command(*arguments: str) -> None:
    if cli.run(arguments) != 0:
        raise RuntimeError(f"stlisp {' '.join(arguments)} failed")


def on_a_file(*arguments: str) -> Interface:
    def run(text: str) -> None:
        Path("program.stl").write_text(text)
        command(*arguments, "program.stl")

    return run


def at_once(text: str) -> None:
    in_the_repl([text])


def line_by_line(text: str) -> None:
    in_the_repl(text.splitlines())


def in_the_repl(entries: list[str]) -> None:
    shell = Shell()
    if not all(map(shell.submit, entries)):
        raise RuntimeError("the REPL reported an error")


RUNNING: dict[str, Interface] = {
    "Command": on_a_file(),
    "REPL": at_once,
    "Python": lambda text: stlisp.Session().eval(text),
}
TYPING = RUNNING | {"REPL": line_by_line}
INTERFACES = list(RUNNING)
CHECK, FORMAT = {"Command": on_a_file("check")}, {"Command": on_a_file("fmt")}
TEST, SAVE = {"Command": on_a_file("test")}, {"REPL": lambda text: in_the_repl([text, ":save saved.stl"])}
FOR_ALL = "(assert (for-all ((xs (List Int))) (= (reverse (reverse xs)) xs)))"


def learn(*options: str) -> dict[str, Interface]:
    return {"Command": lambda path: command("learn", path, *options, "--evaluations", "2000")}


def from_python(use: Callable[[Callable[..., object], int], object]) -> dict[str, Interface]:
    """`use` gets a function that reverses a list, and the size."""

    def run(size: str) -> None:
        session = stlisp.Session()
        session.eval("(define (mirror (xs (List Int))) (reverse xs))")
        use(session["mirror"], int(size))

    return {"Python": run}


class Workload(NamedTuple):
    name: str
    size: int
    text: Callable[[int], str]  # may write files
    interfaces: dict[str, Interface] = RUNNING


def each(template: str, count: int, separator: str = "\n") -> str:
    return separator.join(template.format(i=i, next=i + 1) for i in range(count))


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


def examples(rows: int) -> str:
    """The answer is among the first programs tried."""
    made = f"(tabulate (lambda (i) (tuple [(mod i 7) i 3] (mod i 7))) {rows})"
    return f"(evolve (f (xs (List Int))) -> Int :examples {made})"


def searching(strategy: str, evaluations: int) -> str:
    """The target is noise, so that no search ends early."""
    return f"""
    (define cases (tabulate (lambda (x) (tuple x (random-int 0 1000))) 20))
    (evolve (f (x Int)) -> Int
      :minimize (map (lambda (case) (abs (- (f (fst case)) (snd case)))) cases)
      :using (+ - * div 1 2) :strategy {strategy} :evaluations {evaluations})"""


def fitting(rows: int) -> str:
    return f"""
    (define-type Carrier Road Rail Air)
    (evolve (f (weight Float) (carrier Carrier)) -> Bool
      :data "{table(rows)}" :target "late" :evaluations 2000)"""


def pinned(text: str) -> str:
    Path("pinned.stl").write_text(text)
    subprocess.run([*startup.STLISP, "pin", "pinned.stl"], check=True, capture_output=True)
    return Path("pinned.stl").read_text()


def evolves(count: int) -> str:
    """Each has its body already, so that no search is timed. Pinning scores it, and adds a digest."""
    rows = "[(1 => {i}) (2 => {next}) (3 => 0)]"
    return each(f"(evolve (f{{i}} (x Int)) -> Int :data {rows} :learned (+ x {{i}} -1))", count)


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
    Workload("`learn`: rows, for a class", 2_000, table, learn("--target", "late")),
    Workload("`learn`: rows, for a number", 2_000, table, learn("--target", "price")),
    Workload("`evolve`: rows of `:data`", 2_000, fitting),
    Workload("`evolve`: rows of `:examples`", 1_000, examples),
    Workload("`pin`: forms", 10, evolves, {"Command": on_a_file("pin")}),
    Workload("Pinned forms", 10, lambda n: pinned(evolves(n))),
    Workload("Pinned: rows of `:data`", 10_000, lambda n: pinned(fitting(n))),
    Workload("Pinned: rows of `:examples`", 1_000, lambda n: pinned(examples(n))),
    Workload("Pinned: loading forms, and `:save`", 10, lambda n: pinned(evolves(n)), SAVE),
    Workload("`test`: tests", 100, lambda n: each('(test "{i}" (= (+ {i} 1) {next}))', n), TEST),
    Workload("`for-all`: forms of 1,000 lists each", 1, lambda n: each(FOR_ALL, n)),
    *(
        Workload(f"Searching: evaluations of `{name}`", 20_000, partial(searching, name))
        for name in STRATEGIES
    ),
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
