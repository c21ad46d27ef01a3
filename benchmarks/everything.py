"""Times every feature through each interface, at a usual size and at ten times that.

python benchmarks/everything.py [--only TEXT]

The figures are CPU seconds in this process, with the machine already loaded. Without --only it goes on to
the library and the collector (benchmarks/language) and to start-up (benchmarks/startup.py).
"""

import argparse
import contextlib
import gc
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import startup

import stlisp
from stlisp import cli
from stlisp.repl.shell import Shell
from stlisp.types.options import STRATEGIES

HERE = Path(__file__).resolve().parent
SCALE = 10
SUSPECT_GROWTH = 16  # ten times the work, with room for a logarithm and for the caches
SMALLEST_JUDGED_SECONDS = 0.1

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
    "file": on_a_file(),
    "REPL": at_once,
    "Python": lambda text: stlisp.Session().eval(text),
}
TYPING = RUNNING | {"REPL": line_by_line}
TOOLS = {"check": on_a_file("check"), "fmt": on_a_file("fmt")}
LEARN = {"learn": lambda path: command("learn", path, "--target", "late", "--evaluations", "500")}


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
        yield {"weight": weight, "items": items, "carrier": carrier, "late": weight > 25 and carrier != "air"}


def table(count: int, suffix: str = "csv") -> str:
    if suffix == "csv":
        lines = ["weight,items,carrier,late", *(",".join(map(str, row.values())) for row in orders(count))]
    else:
        lines = list(map(json.dumps, orders(count)))
    Path(f"orders.{suffix}").write_text("\n".join(lines))
    return f"orders.{suffix}"


def loading(suffix: str, count: int) -> str:
    return f"""
    (define-type Carrier Road Rail Air)
    (define-record Order (weight Float) (items Int) (carrier Carrier) (late Bool))
    (length (the (List Order) (read-data "{table(count, suffix)}")))"""


def chain(count: int) -> str:
    return f"(define (f0 x) x)\n{each('(define (f{next} x) (f{i} (+ x {i})))', count)}\n(f{count} 0)"


def variants(count: int) -> str:
    return f"""
    (define-type Token {each("(Token{i} Int)", count)})
    (define (weight token) (match token {each("((Token{i} n) (+ n {i}))", count)}))
    (weight (Token0 1))"""


def setting_up(rows: int) -> str:
    """The answer is among the first programs tried."""
    examples = f"(tabulate (lambda (i) (tuple [(mod i 7) i 3] (mod i 7))) {rows})"
    return f"(evolve (f (xs (List Int))) -> Int :examples {examples})"


def searching(strategy: str, evaluations: int) -> str:
    """The target is noise, so that no search ends early."""
    return f"""
    (define cases (tabulate (lambda (x) (tuple x (random-int 0 1000))) 20))
    (evolve (f (x Int)) -> Int
      :minimize (map (lambda (case) (abs (- (f (fst case)) (snd case)))) cases)
      :using (+ - * div 1 2) :strategy {strategy} :evaluations {evaluations})"""


WORKLOADS = [
    Workload("Reading: items of a list", 20_000, lambda n: f"(sum [{each('{i}', n, ' ')}])", RUNNING | TOOLS),
    Workload("Reading: lines of a string", 20_000, lambda n: f'(length "{each("line {i}", n)}")'),
    Workload("Checking: lines of a program", 1_000, startup.program, RUNNING | TOOLS),
    Workload("Checking: constructors and arms", 100, variants),
    Workload(
        "Checking: macro uses", 300, lambda n: "(define-macro (twice x) (+ x x))\n" + each("(twice {i})", n)
    ),
    Workload("Compiling: a chain of functions", 300, chain, TYPING),
    Workload("Compiling: variables", 300, lambda n: each("(define x{i} [{i}])", n), TYPING),
    Workload(
        "Compiling: bindings of a let",
        300,
        lambda n: f"(let ((x0 0) {each('(x{next} (+ x{i} 1))', n)}) x{n})",
    ),
    Workload("Redefining a function", 100, lambda n: each("(define (f) {i}) (f)", n), {"REPL": line_by_line}),
    Workload("Printing: items of a list", 100_000, lambda n: f"(print (map int->float (range 0 {n})))"),
    Workload("Printing: lines", 100_000, lambda n: f'(for (i (range 0 {n})) (print "line" i))'),
    Workload("Saving functions", 100, lambda n: f'{chain(n)} (save "saved.stl" f{n})'),
    Workload("Loading: rows of CSV", 10_000, partial(loading, "csv")),
    Workload("Loading: rows of JSON Lines", 10_000, partial(loading, "jsonl")),
    Workload("Learning: rows", 2_000, table, LEARN),
    Workload("Setting up an evolve: rows", 100, setting_up),
    *(Workload(f"Searching: evaluations of {name}", 20_000, partial(searching, name)) for name in STRATEGIES),
]


def seconds(interface: Interface, text: str) -> float:
    gc.collect()
    with (
        open("output", "w") as output,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        began = time.process_time()
        interface(text)
        return time.process_time() - began


def report(workload: Workload) -> None:
    for name, interface in workload.interfaces.items():
        sizes = (workload.size // SCALE, workload.size, workload.size * SCALE)
        _warming, usual, large = (seconds(interface, workload.text(size)) for size in sizes)
        is_suspect = large > max(usual * SUSPECT_GROWTH, SMALLEST_JUDGED_SECONDS)
        growth = f"{large / usual:.1f}{' (too steep)' * is_suspect}"
        print(
            f"| {workload.name} | {workload.size:,} | {name} | {usual:.3f} | {large:.3f} | {growth} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", metavar="TEXT", help="the features whose name has this text")
    only = parser.parse_args().only
    print("| Feature | Size | Through | Seconds | At ten times | Growth |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for workload in WORKLOADS:
            if only.lower() in workload.name.lower():
                report(workload)
    if not only:
        for script, *arguments in (["language", "library", "memory"], ["startup.py"]):
            print(flush=True)
            subprocess.run([sys.executable, HERE / script, *arguments], check=True)


if __name__ == "__main__":
    main()
