"""Charts a search's score, size and depth against its evaluations."""

from pathlib import Path

from stlisp.progress.charts import Series, axis_line, finite, is_logarithmic, line_chart
from stlisp.progress.images import image_file
from stlisp.search.progress import Progress

_ROWS = 4
_MEASURES = ("score", "size", "depth")


def _curves(progress: Progress, measure: str) -> dict[str, Series]:
    """Gives the best program's curve and, where there was a population, its mean's."""
    best = [(point.evaluations, getattr(point, measure)) for point in progress.history]
    if progress.best:
        best.append((progress.evaluations, getattr(progress.best, measure)))
    means = [(point.evaluations, getattr(point, f"mean_{measure}", None)) for point in progress.history]
    curves = {"best program": best, "population mean": [(x, y) for x, y in means if y is not None]}
    return {name: finite(series) for name, series in curves.items() if finite(series)}


def plot_text(progress: Progress, width: int) -> str:
    lines: list[str] = []
    for measure in _MEASURES:
        if series := _curves(progress, measure).get("best program"):
            lines += [f"{measure} of the best program", *line_chart(series, width, _ROWS)]
            first, last = f"{series[0][0]:,}", f"{series[-1][0]:,} evaluations"
    if not lines:
        return "the search found no program"
    return "\n".join([*lines, axis_line(first, last, width)])


def save_plot(progress: Progress, path: Path | str) -> None:
    with image_file(path, inches=(7, 7)) as figure:
        figure.suptitle(f"evolve {progress.name}", parse_math=False)
        charts = figure.subplots(len(_MEASURES), sharex=True)
        for chart, measure in zip(charts, _MEASURES, strict=True):
            curves = _curves(progress, measure)
            for name, series in curves.items():
                chart.step(*zip(*series, strict=True), where="post", label=name)
            if is_logarithmic([y for series in curves.values() for _, y in series]):
                chart.set_yscale("log")
            if len(curves) > 1:
                chart.legend()
            chart.set_ylabel(measure)
        charts[-1].set_xlabel("evaluations")
