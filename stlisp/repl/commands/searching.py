"""Declares the commands that go on from the last `evolve`."""

import math
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage
from stlisp.repl.commands.general import path_in
from stlisp.repl.commands.table import COMMANDS, ArgumentKind, command
from stlisp.repl.state import Repl
from stlisp.syntax.datum import Brackets, Literal
from stlisp.syntax.reader import read

if TYPE_CHECKING:
    from stlisp.search.driver.search import Learned, Search


def last_search(repl: Repl) -> "Search":
    with repl.session.reporting():
        search = repl.session.latest_search()
    if search is None:
        raise Error.at(Stage.USAGE, "nothing has been evolved yet", hint=":doc evolve shows how")
    return search


def bind(repl: Repl, learned: "Learned") -> None:
    answers = repl.answers
    with answers.remarking():
        answers.show_outcome(repl.session.adopt(learned))


@command(":more", "[SECONDS]")
def _more(repl: Repl, argument: str) -> None:
    """Goes on with the last search"""
    seconds, search = _seconds(repl, argument), last_search(repl)
    with repl.session.reporting():
        bind(repl, search.more(seconds, repl.session.observer))


def _seconds(repl: Repl, argument: str) -> float | None:
    match read(repl.source(argument)):
        case []:
            return None
        case [Literal(int(number) | float(number))] if number is not True and 0 < number < math.inf:
            return number
    raise COMMANDS[":more"].misused()


@command(":keep")
def _keep(repl: Repl, _: str) -> None:
    """Binds the best program of the last search, even if it fell short"""
    bind(repl, last_search(repl).keep())


def _search_of_examples(repl: Repl) -> "Search":
    if not (search := last_search(repl)).problem.rests_on_examples:
        raise Error.at(Stage.USAGE, "the last evolve did not learn from :examples alone")
    return search


@command(":example", "(ARG ... => RESULT) ...", ArgumentKind.CODE)
def _example(repl: Repl, argument: str) -> None:
    """Adds rows to the last evolve, or mends rows of it, and learns its function again"""
    from stlisp.search.driver.correction import corrected
    from stlisp.search.driver.search import Search
    from stlisp.search.problem.from_form import further_rows
    from stlisp.types.evolve import check_further_rows

    session, old = repl.session, _search_of_examples(repl)
    if not (written := read(repl.source(argument))):
        raise COMMANDS[":example"].misused()
    with session.reporting(), repl.answers.remarking():
        rows = check_further_rows(old.problem.form, Brackets(tuple(written), written[0].span))
        previous = old.kept.body if old.kept else old.problem.previous
        problem = corrected(*further_rows(old.problem, rows, session.compiler), previous, rows.places)
        session.last_search = Search(problem, session.compiler)
        learned = session.last_search.learn(session.observer)
    bind(repl, learned)


@command(":ask")
def _ask(repl: Repl, _: str) -> None:
    """Asks for the example that would settle most about the last evolve"""
    repl.screen.say(_search_of_examples(repl).question())


@command(":plot", "[IMAGE]", ArgumentKind.PATH)
def _plot(repl: Repl, argument: str) -> None:
    """Charts the last search's score, size and depth, here or in a file"""
    from stlisp.progress.plot import plot_text, save_plot

    progress = last_search(repl).progress()
    if argument:
        save_plot(progress, path_in(argument))
        repl.screen.remark(f"saved {path_in(argument)}")
    else:
        repl.screen.say(plot_text(progress, repl.screen.width - 1))
