"""Symbolic regression: the search for formulas that give floats, vectors or matrices from rows of numbers.

A feature is a small formula that may become a term of a sum. `bank` enumerates features, and
`forward_selection` picks a few. For a float, `scalars` runs `sparse_regression` and then genetic programming
(`island_model`, `breeding`, `variation`), over columns (`interpreter`) and with fitted constants (`fitting`).
`model_selection` simplifies what they find. `several` does so for each float of a tuple. For a vector or
matrix, `tensors` needs only sparse sums.

Both keep a Pareto front of error against size, and bind the formula that describes the results in the fewest
bits (`description`, `noise`). Importing this module loads no kernel.
"""

from typing import TYPE_CHECKING

import numpy as np

from stlisp.limits import FORMULA_RESULTS
from stlisp.search.grammar.numeric_inputs import dates_of, float_count, is_numeric, is_scalar_block, parts_of
from stlisp.search.problem import Problem, Raises
from stlisp.search.regression.constants import rough_constants
from stlisp.search.strategy import Stateless, Strategy
from stlisp.types.evolve import Evolve
from stlisp.types.options import STRATEGIES
from stlisp.types.terms import FLOAT, is_tensor

if TYPE_CHECKING:
    from stlisp.search.run import Run


def suits(problem: Problem) -> bool:
    """Says whether there are rows to fit, numbers to fit them from, and no block that would be ignored."""
    form = problem.form
    if (
        form.fitness
        or form.locals
        or all(isinstance(row.result, Raises) for row in problem.data or problem.examples)
    ):
        return False
    if form.using is not None and not all(is_numeric(block, form) for block in form.using):
        return False
    has_numbers = bool(parts_of(form) or (problem.data and dates_of(form)))
    if form.result == FLOAT:
        return has_numbers and (form.sketch is None or is_scalar_block(form.sketch))
    has_parts = has_numbers and 0 < float_count(form.result) <= FORMULA_RESULTS
    return form.sketch is None and (_is_linear_algebra(form) or has_parts)


def _is_linear_algebra(form: Evolve) -> bool:
    return is_tensor(form.result) and any(is_tensor(type_) for _, type_ in parts_of(form))


def takes_every_row(problem: Problem) -> bool:
    """Says whether formulas for floats will be sought, which are cross-validated on all the rows."""
    is_default = problem.settings.strategy == STRATEGIES[0]
    return is_default and suits(problem) and not _is_linear_algebra(problem.form)


def could_snap(run: "Run") -> bool:
    """Says whether another stage has solved the problem with a constant that looks fitted."""
    return run.solved and run.archive.best is not None and rough_constants(run.archive.best.body) > 0


class _Nothing(Stateless):
    """Stands in for the search where no row has only finite numbers."""

    stage = "formulas"

    def step(self) -> bool:
        return False


def start(run: "Run") -> Strategy:
    with np.errstate(all="ignore"):
        if run.problem.form.result == FLOAT:
            from stlisp.search.regression.dataset import Dataset
            from stlisp.search.regression.scalars import ScalarSearch

            dataset = Dataset(run)
            return ScalarSearch(run, dataset, run) if len(dataset.shuffled) else _Nothing()
        if not _is_linear_algebra(run.problem.form):
            from stlisp.search.regression.several import SeveralSearch, datasets

            found = datasets(run)
            return SeveralSearch(run, found) if all(len(each.shuffled) for each in found) else _Nothing()
        from stlisp.search.regression.tensors import TensorSearch, usable_rows

        rows = usable_rows(run)
        return (
            TensorSearch(run, rows) if len(rows) and np.size(run.harness.rows[rows[0]].result) else _Nothing()
        )
