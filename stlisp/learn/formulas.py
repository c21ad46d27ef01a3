"""Adds what `learn` prints and plots when the target is a number. Its imports wait until then."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stlisp.data.table import listed
from stlisp.data.units import without_unit
from stlisp.diagnostics import Error, Stage
from stlisp.extras import require
from stlisp.learn.options import Options
from stlisp.learn.task import Task
from stlisp.search.driver.search import Search
from stlisp.search.problem import RESULT
from stlisp.syntax.datum import Datum


def check_options(options: Options, task: Task) -> None:
    """Checks the options for formulas before the search, so that a missing package does not waste it."""
    for name, given, package in (
        ("--sigma", options.sigma is not None, None),
        ("--units", options.units, None),
        ("--notation", options.notation, "sympy"),
        ("--plot", options.plot, "matplotlib"),
    ):
        if given and not task.is_formula:
            raise Error.at(Stage.USAGE, f"{name} is for formulas, but {task.target} is a class")
        if given and package:
            require(package, package, name)


def described(
    search: Search, task: Task, body: Datum, notation: str | None, is_held_out: Sequence[bool]
) -> Iterator[str]:
    from stlisp.progress.front import appraisal_lines, front_table
    from stlisp.progress.notation import formula_text

    problem = search.problem
    target = without_unit(task.target, problem.units.get(RESULT, ""))
    yield ""
    for each in dict.fromkeys((None, notation)):
        try:
            yield f"{target} = {formula_text(problem.form, body, each, problem.units)}"
        except Error as error:  # the program is worth printing all the same
            yield error.diagnostics[0].message
            break
    yield from appraisal_lines(search)
    if outliers := sorted({row for each in search.appraisals for row in each.outliers}):
        fitted = [
            row for row, is_out in zip(task.tables[0].whole.rows, is_held_out, strict=True) if not is_out
        ]
        yield f"outliers: row{'s' * (len(outliers) > 1)} {listed(str(fitted[index]) for index in outliers)}"
    yield from ("", "the best formula of each size, by mean squared error; --size N takes another")
    yield from front_table(search).splitlines()


def plot(search: Search, path: Path) -> None:
    from stlisp.progress.fit import save_fit

    save_fit(search, path)
