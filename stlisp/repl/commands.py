"""The commands for help, files and the session itself."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage
from stlisp.repl.table import COMMANDS, Takes, command
from stlisp.syntax.reader import load
from stlisp.types.hints import counted

if TYPE_CHECKING:
    from stlisp.repl.shell import Shell

_KEYS = {
    "Enter": "Runs the text if its forms are complete, and otherwise starts a new line",
    "Alt-Enter": "Always starts a new line",
    "Tab": "Completes a name; in the margin, indents the line",
    "Up, Ctrl-R": "Recalls and searches earlier input",
    "Ctrl-C": "Clears the input, or stops what is running",
    "Ctrl-D": "Leaves",
}


def path_in(argument: str) -> Path:
    """A path as it is typed or dragged in, with or without quotes."""
    is_quoted = len(argument) > 1 and argument[0] == argument[-1] and argument[0] in "\"'"
    return Path(os.path.expanduser(argument[1:-1] if is_quoted else argument))


@command(":help", "[NAME]", Takes.NAME)
def _help(shell: "Shell", name: str) -> None:
    """Lists the commands and keys, or explains a name"""
    if name:
        COMMANDS[":doc"].run(shell, name)
        return
    shell.screen.show_table({found.usage: found.doc for _, found in sorted(COMMANDS.items())})
    shell.screen.show_table(_KEYS)
    shell.screen.say("\nA ? in a form tells what type is needed there, and what would fit.")


@command(":load", "FILE", Takes.PATH)
def _load(shell: "Shell", argument: str) -> None:
    """Runs a file, and keeps its definitions"""
    path = path_in(argument).absolute()
    source, session = load(path_in(argument)), shell.session
    environment, before = session.environment, session.environment.snapshot()
    if path == shell.loaded:
        environment.restore(replace(before, modules={}))  # so that its imports are read again
    shell.loaded = path
    try:
        with shell.answers.remarking():
            for _ in session.run(source, shell.loader.await_machine):
                pass
    finally:
        modules = before.modules | environment.snapshot().modules
        environment.restore(replace(environment.snapshot(), modules=modules))
    shell.screen.remark(f"loaded {counted(len(environment.defined), 'definition')} from {source.name}")


@command(":reload")
def _reload(shell: "Shell", _: str) -> None:
    """Loads the last file again, with the files that it imports"""
    if shell.loaded is None:
        raise Error.at(Stage.USAGE, "no file has been loaded", hint="use :load FILE")
    _load(shell, f'"{shell.loaded}"')


@command(":save", "FILE", Takes.PATH)
def _save(shell: "Shell", argument: str) -> None:
    """Writes the definitions so far, learned ones too, as a program"""
    path, session = path_in(argument), shell.session
    if not session.environment.namespace.definitions():
        raise Error.at(Stage.USAGE, "nothing has been defined, so there is nothing to save")
    shell.loader.await_machine()
    with session.reporting():
        backup = session.save(path)
    if backup:
        shell.screen.remark(f"what {path} held is in {backup}")
    shell.screen.remark(f"saved {path}")


@command(":time", "FORMS", Takes.CODE)
def _time(shell: "Shell", forms: str) -> None:
    """Runs forms, and tells how long that took"""
    shell.loader.await_machine()
    began = time.perf_counter()
    shell.run(shell.source(forms))
    seconds = time.perf_counter() - began
    shell.screen.remark(f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms")


@command(":quit")
def _quit(shell: "Shell", _: str) -> None:
    """Leaves"""
    shell.has_quit = True
