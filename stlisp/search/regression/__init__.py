"""The search for formulas: results that are floats, vectors or matrices, from rows of numbers.

A float comes from `scalars`: sparse sums of small terms (`openings`, `pursuit`, `bank`), and then islands of
genetic programming (`archipelago`, `breeding`, `variation`) over columns (`sheet`, `fitting`). What they find
is tidied by `shortlist`. A vector or matrix comes from `arrays`: the same pursuit, over a `linear` bank.

Both keep a front of error against size, and make its knee the result. Importing this module loads no kernel.
"""

from typing import TYPE_CHECKING

import numpy as np

from stlisp.search.problem import Problem, Raises
from stlisp.search.regression.constants import rough_constants
from stlisp.search.regression.inputs import is_numeric, is_scalar_block, parts_of
from stlisp.search.strategy import Arrays, Strategy
from stlisp.types.terms import FLOAT, is_tensor

if TYPE_CHECKING:
    from stlisp.search.run import Run


def suits(problem: Problem) -> bool:
    """Whether there are rows to fit, numbers to fit them from, and no block that the search would ignore."""
    form = problem.form
    if (
        form.fitness
        or form.locals
        or all(isinstance(row.result, Raises) for row in problem.data or problem.examples)
    ):
        return False
    if form.using is not None and not all(is_numeric(block, form) for block in form.using):
        return False
    given = [term for _, term in parts_of(form)]
    if form.result == FLOAT:
        return bool(given) and (form.sketch is None or is_scalar_block(form.sketch))
    return is_tensor(form.result) and any(map(is_tensor, given)) and form.sketch is None


def could_snap(run: "Run") -> bool:
    """Whether another stage has solved the problem with a constant that looks fitted."""
    return run.solved and run.archive.best is not None and rough_constants(run.archive.best.body) > 0


class _Nothing:
    """The search where no row has only finite numbers."""

    stage = "auto"

    def step(self) -> bool:
        return False

    def save(self) -> Arrays:
        return {}

    def load(self, state: Arrays) -> None:
        pass


def start(run: "Run") -> Strategy:
    with np.errstate(all="ignore"):
        if run.problem.form.result == FLOAT:
            from stlisp.search.regression.scalars import ScalarSearch
            from stlisp.search.regression.table import Table

            table = Table(run)
            return ScalarSearch(run, table) if len(table.shuffled) else _Nothing()
        from stlisp.search.regression.arrays import ArraySearch, usable_rows

        rows = usable_rows(run)
        return (
            ArraySearch(run, rows) if len(rows) and np.size(run.harness.rows[rows[0]].result) else _Nothing()
        )
