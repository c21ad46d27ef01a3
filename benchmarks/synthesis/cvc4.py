"""python benchmarks/synthesis/cvc4.py FILE: Debian's cvc4 on a suite of text tasks, as a peer.

It gets the grammar of SyGuS-Comp's track for strings, with each task's own constants.
"""

import argparse
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median

import published
from task import Case, Task
from trial import FITS, NOT_FOUND, RIGHT, WRONG

from stlisp.syntax.reader import read_text

RULES = {
    "String": "(str.++ S S) (str.replace S S S) (str.at S I) (str.from_int I) (ite B S S) (str.substr S I I)",
    "Int": "(+ I I) (- I I) (str.len S) (str.to_int S) (ite B I I) (str.indexof S S I)",
    "Bool": "true false (= I I) (str.prefixof S S) (str.suffixof S S) (str.contains S S)",
}
TYPES = {str: "String", int: "Int", bool: "Bool"}


def literal(value: str | int | bool) -> str:
    if isinstance(value, str):
        escaped = (each if " " <= each <= "~" and each != "\\" else f"\\u{{{ord(each):x}}}" for each in value)
        return '"' + "".join(escaped).replace('"', '""') + '"'
    return str(value).lower() if value >= 0 else f"(- {-value})"


def _equation(case: Case) -> str:
    arguments, result = case
    return f"(= (f {' '.join(map(literal, arguments))}) {literal(result)})"


def problem(task: Task) -> str:
    leaves = [(f"x{place}", type_) for place, type_ in enumerate(task.arguments)]
    parameters = " ".join(f"({name} {type_})" for name, type_ in leaves)
    leaves += [(literal(each.value), TYPES[type(each.value)]) for each in read_text(task.constants)]
    types = sorted(RULES, key=lambda each: each != task.result)
    symbols = " ".join(f"({each[0]} {each})" for each in types)
    rules = (f"({t[0]} {t} ({' '.join(leaf for leaf, own in leaves if own == t)} {RULES[t]}))" for t in types)
    constraints = " ".join(f"(constraint {_equation(case)})" for case in task.train)
    function = f"(synth-fun f ({parameters}) {task.result} ({symbols}) ({' '.join(rules)}))"
    return f"(set-logic SLIA) {function} {constraints} (check-synth)"


def _cvc4(language: str, text: str, seconds: float) -> str:
    command = ["cvc4", f"--lang={language}", "--strings-exp"]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=seconds, check=True
    ).stdout


def verdict(task: Task, seconds: float) -> tuple[str, float]:
    began = time.perf_counter()
    try:
        _, found, definition = _cvc4("sygus2", problem(task), seconds).partition("(define-fun")
    except subprocess.TimeoutExpired:
        found = ""
    spent = time.perf_counter() - began
    if not (found and task.test):
        return FITS if found else NOT_FOUND, spent
    checks = " ".join(f"(assert {_equation(case)})" for case in task.test)
    answer = _cvc4("smt2", f"(set-logic SLIA) {found}{definition} {checks} (check-sat)", 60)
    return RIGHT if answer.strip() == "sat" else WRONG, spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, metavar="FILE")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    runs = [verdict(task, options.seconds) for task in published.json_lines(options.suite)]
    counts = ", ".join(f"{count} {name}" for name, count in Counter(name for name, _ in runs).most_common())
    print(
        f"{len(runs)} runs: {counts}; median {median(s for name, s in runs if name in (RIGHT, FITS)):.2f} s"
    )
