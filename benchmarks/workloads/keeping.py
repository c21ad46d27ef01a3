"""Lists the ways to keep what was learned: pinning, exporting and testing."""

import subprocess
from pathlib import Path

import startup
from workloads import tables
from workloads.interfaces import Interface, Workload, command, each, in_the_repl, on_a_file
from workloads.searches import examples

import stlisp
from stlisp.sklearn import Classifier

TARGETS = {"Python": "python", "DuckDB": "duckdb", "PostgreSQL": "postgres"}
SAVE = {"REPL": lambda text: in_the_repl([text, ":save saved.stl"])}
FOR_ALL = "(assert (for-all ((xs (List Int))) (= (reverse (reverse xs)) xs)))"
FUNCTIONS = """\
(define (fee{i} (kilos Float) (zone Int))
  (if (and (> zone {i}) (> kilos 2)) (+ 9.5 (* 1.2 kilos)) (sqrt kilos)))
(define (tag{i} (line String)) (concat (string-upcase (take 2 (text-after "/" line))) "-{i}"))"""
BAND = '((and (< kilos {next}.5) (starts-with? "{i}" code)) (+ {i}.25 (* kilos 0.{next})))'


def pinned(text: str) -> str:
    Path("pinned.stl").write_text(text)
    subprocess.run([*startup.STLISP, "pin", "pinned.stl"], check=True, capture_output=True)
    return Path("pinned.stl").read_text()


def evolves(count: int) -> str:
    """Each has its body already, so that no search is timed. Pinning scores it, and adds a digest."""
    rows = "[(1 => {i}) (2 => {next}) (3 => 0)]"
    return each(f"(evolve (f{{i}} (x Int)) -> Int :data {rows} :learned (+ x {{i}} -1))", count)


def rule(rows: int) -> str:
    return tables.applicants(rows).form(f':data "{tables.PATH}" :evaluations 20')


def many_functions(count: int) -> str:
    uses = each('(if (= (tag{i} line) "") (fee{i} kilos 1) 0.0)', count // 2)
    return f"{each(FUNCTIONS, count // 2)}\n(define (f (line String) (kilos Float)) (+ 0.0 {uses}))"


def one_function(branches: int) -> str:
    return f"(define (f (kilos Float) (code String)) (cond {each(BAND, branches)} (else 0.0)))"


def exporting(target: str) -> dict[str, Interface]:
    def by_command(text: str) -> None:
        Path("program.stl").write_text(text)
        command("export", "program.stl", "--to", target, "f")

    def by_method(text: str) -> None:
        session = stlisp.Session()
        session.eval(text)
        session["f"].export(target)

    return {
        "Command": by_command,
        "REPL": lambda text: in_the_repl([text, f":export {target} f"]),
        "Python": by_method,
    }


def classifier(columns: int) -> Classifier:
    frame, types, _ = tables.applicants(1_000, columns)
    return Classifier(evaluations=tables.RULES).fit(frame[[*types]], frame[tables.TARGET])


def shrinking(items: int) -> str:
    return f"(for-all ((xs (List (List Int)))) (< (sum (map length xs)) {items}))"


WORKLOADS = [
    Workload("`pin`: forms", 10, evolves, {"Command": on_a_file("pin")}),
    Workload("Pinned forms", 10, lambda n: pinned(evolves(n))),
    Workload("Pinned: rows of `:data`", 10_000, lambda n: pinned(rule(n))),
    Workload("Pinned: rows of `:examples`", 1_000, lambda n: pinned(examples(n))),
    Workload("Pinned: loading forms, and `:save`", 10, lambda n: pinned(evolves(n)), SAVE),
    *(
        Workload(f"Export to {name}: {what}", 20, program, exporting(target))
        for name, target in TARGETS.items()
        for what, program in (("functions", many_functions), ("branches of one function", one_function))
    ),
    Workload(
        "Export of a rule to all three: columns of its table",
        5,
        classifier,
        {"Estimator": lambda model: [*map(model.export, TARGETS.values())]},
    ),
    Workload(
        "`test`: tests",
        100,
        lambda n: each('(test "{i}" (= (+ {i} 1) {next}))', n),
        {"Command": on_a_file("test")},
    ),
    Workload("`for-all`: forms of 1,000 lists each", 1, lambda n: each(FOR_ALL, n)),
    Workload("`for-all`: items left after shrinking", 4, shrinking),
]
