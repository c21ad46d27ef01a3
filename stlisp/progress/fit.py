"""Charts the bound formula's predictions against the rows' results, and its residuals."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stlisp.diagnostics import Error, Stage
from stlisp.progress.charts import axis_line, scatter_chart
from stlisp.progress.images import image_file
from stlisp.progress.notation import formula_or_source
from stlisp.progress.wording import quantity
from stlisp.search.evaluate.harness import is_fitted_by_squares
from stlisp.search.kernels.arrays import Floats
from stlisp.search.problem import Raises
from stlisp.search.regression.tensor_evaluator import TensorEvaluator

if TYPE_CHECKING:
    from stlisp.search.driver.search import Search

MOST_ROWS = 4000  # of each kind, evenly spread
TITLE_WIDTH = 90
CHART_ROWS = 8


class Points(NamedTuple):
    """Holds the observed and predicted numbers. A vector or a matrix gives a point for each item."""

    observed: Floats
    predicted: Floats

    @property
    def residuals(self) -> Floats:
        return self.observed - self.predicted


def _points(search: "Search") -> dict[str, Points]:
    harness, evolve = search.harness, search.problem.form
    if search.kept is None or not harness.rows or not is_fitted_by_squares(evolve.result) or evolve.locals:
        raise Error.at(Stage.USAGE, "the last evolve has not fitted a formula to rows of numbers")
    block, end, found = evolve.block(search.kept.body), harness.scoring.data_end, {}
    for name, every in ("fitted", range(end)), ("held out", range(end, len(harness.rows))):
        rows = [
            row
            for row in every[:: 1 + len(every) // MOST_ROWS]
            if not isinstance(harness.rows[row].result, Raises)
        ]
        if rows:
            observed = np.concatenate([np.ravel(harness.rows[row].result) for row in rows])
            predicted = TensorEvaluator(harness, np.array(rows)).apply(block, (evolve.result,), [])[0]
            is_finite = np.isfinite(observed) & np.isfinite(predicted)
            found[name] = Points(observed[is_finite], predicted[is_finite])
    return found


def fit_text(search: "Search", width: int) -> str:
    every = Points(*map(np.concatenate, zip(*_points(search).values(), strict=True)))
    if not len(every.observed):
        return "there is no row with finite numbers to plot"
    lines = []
    for title, heights in ("observed", every.observed), ("residual", every.residuals):
        chart = scatter_chart(
            list(zip(every.predicted.tolist(), heights.tolist(), strict=True)), width, CHART_ROWS
        )
        lines += [f"{title} against predicted", *chart]
    low, high = (quantity(float(end(every.predicted))) for end in (np.min, np.max))
    return "\n".join([*lines, axis_line(low, high, width)])


def save_fit(search: "Search", path: Path | str) -> None:
    points = _points(search)
    assert search.kept is not None
    title = f"{search.problem.form.function.name} = {formula_or_source(search.problem, search.kept.body)}"
    with image_file(path, inches=(10, 4.5)) as figure:
        figure.suptitle(
            title if len(title) <= TITLE_WIDTH else title[: TITLE_WIDTH - 3] + "...", parse_math=False
        )
        fit, residuals = figure.subplots(1, 2, sharex=True)
        for name, each in points.items():
            fit.scatter(each.predicted, each.observed, s=8, alpha=0.6, label=name)
            residuals.scatter(each.predicted, each.residuals, s=8, alpha=0.6)
        middle = float(np.mean(fit.get_xlim()))
        fit.axline((middle, middle), slope=1, color="grey", linewidth=0.8)
        residuals.axhline(0, color="grey", linewidth=0.8)
        fit.set(xlabel="predicted", ylabel="observed")
        residuals.set(xlabel="predicted", ylabel="observed - predicted")
        fit.legend()
