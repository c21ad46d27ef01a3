"""Has the ways to run a workload. Each takes the workload's input, which is a program unless it says so."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import stlisp
from stlisp import cli
from stlisp.repl.shell import Shell

Interface = Callable[[Any], object]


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


class Workload(NamedTuple):
    name: str
    size: int
    input: Callable[[int], Any]  # is not timed, and may write files
    interfaces: dict[str, Interface] = RUNNING


def each(template: str, count: int, separator: str = "\n") -> str:
    return separator.join(template.format(i=i, next=i + 1) for i in range(count))
