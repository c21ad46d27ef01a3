"""Declares the commands for help, files and the session itself."""

import os
import time
from dataclasses import replace
from pathlib import Path

from stlisp.diagnostics import Error, Stage
from stlisp.export import check_target
from stlisp.recursion import deep_recursion
from stlisp.repl.commands.table import COMMANDS, ArgumentKind, command
from stlisp.repl.state import Repl
from stlisp.syntax.reader import load
from stlisp.types.hints import counted

_KEYS = {
    "Enter": "Runs the text if its forms are complete, and otherwise starts a new line",
    "Alt-Enter": "Always starts a new line",
    "Tab": "Completes a name; in the margin, indents the line",
    "Up, Ctrl-R": "Recalls and searches earlier input",
    "Ctrl-C": "Clears the input, or stops what is running",
    "Ctrl-D": "Leaves",
}


def path_in(argument: str) -> Path:
    """Reads a path as it is typed or dragged in, with or without quotes."""
    is_quoted = len(argument) > 1 and argument[0] == argument[-1] and argument[0] in "\"'"
    return Path(os.path.expanduser(argument[1:-1] if is_quoted else argument))


@command(":help", "[NAME]", ArgumentKind.NAME)
def _help(repl: Repl, name: str) -> None:
    """Lists the commands and keys, or explains a name"""
    if name:
        COMMANDS[":doc"].run(repl, name)
        return
    repl.screen.show_table({found.usage: found.doc for _, found in sorted(COMMANDS.items())})
    repl.screen.show_table(_KEYS)
    repl.screen.say("\nA ? in a form tells what type is needed there, and what would fit.")


@command(":load", "FILE", ArgumentKind.PATH)
def _load(repl: Repl, argument: str) -> None:
    """Runs a file, and keeps its definitions"""
    path = path_in(argument).absolute()
    source, session = load(path_in(argument)), repl.session
    environment, before = session.environment, session.environment.snapshot()
    if path == repl.loaded:
        environment.restore(replace(before, modules={}))  # so that its imports are read again
    repl.loaded = path
    try:
        with repl.answers.remarking():
            for _ in session.run(source, repl.loader.await_machine):
                pass
    finally:
        modules = before.modules | environment.snapshot().modules
        environment.restore(replace(environment.snapshot(), modules=modules))
    repl.screen.remark(f"loaded {counted(len(environment.defined), 'definition')} from {source.name}")


@command(":reload")
def _reload(repl: Repl, _: str) -> None:
    """Loads the last file again, with the files that it imports"""
    if repl.loaded is None:
        raise Error.at(Stage.USAGE, "no file has been loaded", hint="use :load FILE")
    _load(repl, f'"{repl.loaded}"')


@command(":save", "FILE", ArgumentKind.PATH)
def _save(repl: Repl, argument: str) -> None:
    """Writes the definitions so far as a program, with each evolve pinned"""
    from stlisp.repl.saving import save

    path, session = path_in(argument), repl.session
    if not session.environment.namespace.definitions():
        raise Error.at(Stage.USAGE, "nothing has been defined, so there is nothing to save")
    repl.loader.await_machine()
    with deep_recursion(), session.reporting():
        backup = save(session, path, repl.screen.remark)
    if backup:
        repl.screen.remark(f"what {path} held is in {backup}")
    repl.screen.remark(f"saved {path}")


@command(":export", "TARGET [NAME ...]", ArgumentKind.NAME)
def _export(repl: Repl, argument: str) -> None:
    """Shows definitions, or all of them, as python, duckdb or postgres"""
    from stlisp.export.selection import named  # which loads Numba, and the first prompt must not wait

    target, *names = argument.split()
    check_target(target)
    definitions = [named(repl.session.environment, name) for name in names]
    repl.loader.await_machine()
    repl.screen.write(repl.session.export(target, definitions))


@command(":time", "FORMS", ArgumentKind.CODE)
def _time(repl: Repl, forms: str) -> None:
    """Runs forms, and tells how long that took"""
    repl.loader.await_machine()
    began = time.perf_counter()
    repl.run(repl.source(forms))
    seconds = time.perf_counter() - began
    repl.screen.remark(f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms")


@command(":quit")
def _quit(repl: Repl, _: str) -> None:
    """Leaves"""
    repl.has_quit = True
