"""Adds what `learn` prints and plots when the target is a number. Its imports wait until then."""

from collections.abc import Iterator
from pathlib import Path

from stlisp.diagnostics import Error, Stage
from stlisp.extras import require
from stlisp.learn.options import Options
from stlisp.learn.task import Task
from stlisp.search.driver.search import Search
from stlisp.syntax.datum import Datum


def check_options(options: Options, task: Task) -> None:
    """Checks `--notation` and `--plot` before the search, so that a missing package does not waste it."""
    for name, given, package in (
        ("--notation", options.notation, "sympy"),
        ("--plot", options.plot, "matplotlib"),
    ):
        if given and not task.is_formula:
            raise Error.at(Stage.USAGE, f"{name} is for formulas, but {task.target} is a class")
        if given:
            require(package, package, name)


def described(search: Search, target: str, body: Datum, notation: str | None) -> Iterator[str]:
    from stlisp.progress.front import front_table
    from stlisp.progress.notation import formula_text

    yield ""
    for each in dict.fromkeys((None, notation)):
        try:
            yield f"{target} = {formula_text(search.problem.form, body, each)}"
        except Error as error:  # the program is worth printing all the same
            yield error.diagnostics[0].message
            break
    yield from ("", "the best formula of each size, by mean squared error; --size N takes another")
    yield from front_table(search).splitlines()


def plot(search: Search, path: Path) -> None:
    from stlisp.progress.fit import save_fit

    save_fit(search, path)
