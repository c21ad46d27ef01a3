"""The commands that go on from the last `evolve`."""

import math
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage
from stlisp.repl.commands import path_in
from stlisp.repl.table import COMMANDS, Takes, command
from stlisp.syntax.datum import Literal
from stlisp.syntax.reader import read

if TYPE_CHECKING:
    from stlisp.repl.shell import Shell
    from stlisp.search.driver import Learned, Search


def last_search(shell: "Shell") -> "Search":
    if shell.session.last_search is None:
        raise Error.at(Stage.USAGE, "nothing has been evolved yet", hint=":doc evolve shows how")
    return shell.session.last_search


def bind(shell: "Shell", learned: "Learned") -> None:
    answers = shell.answers
    with answers.remarking():
        answers.show_outcome(shell.session.adopt(learned))


@command(":more", "[SECONDS]")
def _more(shell: "Shell", argument: str) -> None:
    """Goes on with the last search"""
    seconds, search = _seconds(shell, argument), last_search(shell)
    with shell.session.reporting():
        bind(shell, search.more(seconds, shell.session.observer))


def _seconds(shell: "Shell", argument: str) -> float | None:
    match read(shell.source(argument)):
        case []:
            return None
        case [Literal(int(number) | float(number))] if number is not True and 0 < number < math.inf:
            return number
    raise COMMANDS[":more"].misused()


@command(":keep")
def _keep(shell: "Shell", _: str) -> None:
    """Binds the best program of the last search, even if it fell short"""
    bind(shell, last_search(shell).keep())


@command(":plot", "[IMAGE]", Takes.PATH)
def _plot(shell: "Shell", argument: str) -> None:
    """Charts the last search's score, size and depth, here or in a file"""
    from stlisp.progress.plot import plot_text, save_plot

    progress = last_search(shell).progress()
    if argument:
        save_plot(progress, path_in(argument))
        shell.screen.remark(f"saved {path_in(argument)}")
    else:
        shell.screen.say(plot_text(progress, shell.screen.width - 1))
