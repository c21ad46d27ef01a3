"""One run of `evolve` on a task, in a session of its own, and the test of what it learned."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from task import Task, rows_text, text

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source

WARM_UP = """
(evolve (a (xs (List Int))) -> (List Int) :examples [([1 2] => [8 15]) ([5 -3 4] => [36 -20 29])] :seconds 1)
(evolve (b (n Int)) -> Int :minimize (b 1) :evaluations 100)
(evolve (d (s String)) -> String :examples [("a b" => "B-1") ("cd e" => "E-2") ("f gh" => "GH-1")] :seconds 1)
(evolve (g (n Int)) -> Int :like (lambda (n) (fold (lambda (a k) (inc (* a k))) 0 (range 0 n))) :seconds 1)
(evolve (e (a Int)) -> Bool :data [(1 => true) (2 => false) (5 => false) (9 => true)] :evaluations 100)
(evolve (c (x Float)) -> Float :data [(1.0 => 2.0) (2.0 => 7.0) (3.0 => 1.0) (5.0 => 0.0)] :seconds 1)
"""
_NAMES = {"Int": "n m k j l", "Float": "x y z", "String": "s t u"}


# A task without test rows can only be said to fit.
RIGHT, WRONG, FITS, NOT_FOUND = "right", "bound but wrong", "fits", "not found"
WITHHELD = {RIGHT: "withheld but right", WRONG: "withheld and wrong", FITS: "withheld"}  # as too doubtful
VERDICTS = RIGHT, WRONG, FITS, *WITHHELD.values(), NOT_FOUND


class Trial(NamedTuple):
    verdict: str
    seconds: float
    cpu_seconds: float
    stage: str = ""
    source: str = ""
    confidence: float | None = None


def _parameters(types: list[str]) -> str:
    names: list[str] = []
    for type_ in types:
        wishes = _NAMES.get(type_, "xs ys zs" if type_.startswith("(List") else "a b c").split()
        names.append(next(name for name in (*wishes, f"arg{len(names)}") if name not in names))
    return " ".join(f"({name} {type_})" for name, type_ in zip(names, types, strict=True))


def program(task: Task, options: str) -> str:
    header = f"(learned {_parameters(list(task.arguments))}) -> {task.result}"
    given = f":examples {rows_text(task.train)} :also ({task.constants}) :tolerance {task.tolerance}"
    return f"{task.prelude}(evolve {header} {given} {options})"


def _value(session: Session, source: str) -> Any:
    return session.execute(as_source(source, "<benchmark>")).value()


def _passes(session: Session, task: Task) -> bool:
    same = f"close? {task.tolerance}" if task.result == "Float" else "="
    checks = (
        f"({same} (learned {' '.join(map(text, inputs))}) {text(result)})" for inputs, result in task.test
    )
    try:
        return all(_value(session, f"(with-steps 100000000 [{' '.join(checks)}])"))
    except Error:
        return False


def warm_up() -> None:
    """Compiles or loads every stage's kernels, which is not to be timed."""
    for line in WARM_UP.splitlines():
        with suppress(Error):  # so few examples may bind nothing
            Session().execute(as_source(line, "<warm-up>"))


def trial(task: Task, options: str) -> Trial:
    """The time is that of the whole form: reading and checking it, setting up, searching and simplifying."""
    source, began, cpu_began = (
        as_source(program(task, options), task.name),
        time.perf_counter(),
        time.process_time(),
    )
    session = Session()
    try:
        is_bound = session.execute(source) is None
    except Error:
        is_bound = False
    seconds = time.perf_counter() - began, time.process_time() - cpu_began
    if not is_bound:
        best = session.last_search and session.last_search.progress().best
        if not best or best.wrong:
            return Trial(NOT_FOUND, *seconds)
        session.adopt(session.last_search.keep())
    [*_, report], definition = session.reports.values(), " ".join(_value(session, "(source learned)").split())
    verdict = FITS if not task.test else RIGHT if _passes(session, task) else WRONG
    confidence = vars(report).get("confidence")  # which a release that it is compared with may lack
    return Trial(verdict if is_bound else WITHHELD[verdict], *seconds, report.stage, definition, confidence)
