"""Reports how well a program predicts, beside the best guess that ignores the row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import eq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import display_width

MOST_CLASSES_SHOWN = 20
FAILED = "(error)"


class Outcomes(NamedTuple):
    """Holds the wanted and the predicted results of some rows. Classes are text, and numbers are floats."""

    title: str
    wanted: Sequence[str | float]
    got: Sequence[str | float]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (
            " " * (width - display_width(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)
        )
        yield "  ".join([first + " " * (widths[0] - display_width(first)), *cells])


def _percent(right: int, count: int) -> str:
    """Writes a percentage, which is 100% only if all are right."""
    return f"{min(100 * right / count, 100 if right == count else 99.9):.1f}%"


def of_classes(sets: Sequence[Outcomes]) -> Iterator[str]:
    [(majority, _)] = Counter(sets[0].wanted).most_common(1)
    lines = [["", "rows", "accuracy", f"baseline (always {majority})"]]
    for title, wanted, got in sets:
        right = sum(map(eq, wanted, got))
        shares = (_percent(count, len(wanted)) for count in (right, wanted.count(majority)))
        lines.append([title, f"{len(wanted):,}", *shares])
    yield from _table(lines)
    yield from _confusion(sets[-1])


def _confusion(outcomes: Outcomes) -> Iterator[str]:
    pairs = Counter(zip(map(str, outcomes.wanted), map(str, outcomes.got), strict=True))
    classes = sorted({label for pair in pairs for label in pair})
    if len(classes) <= MOST_CLASSES_SHOWN:
        yield from ("", f"confusion matrix of the {outcomes.title} rows")
        lines = [
            [actual, *(f"{pairs[actual, got]:,}" for got in classes)]
            for actual in classes
            if actual != FAILED
        ]
        yield from _table([["actual \\ predicted", *classes], *lines])


def of_numbers(sets: Sequence[Outcomes]) -> Iterator[str]:
    lines = [["", "rows", "RMSE", "baseline (the mean)", "R^2"]]
    with np.errstate(all="ignore"):
        mean = np.mean(np.array(sets[0].wanted, float))
        for title, wanted, got in sets:
            values = np.array(wanted, float)
            error, baseline, spread = (
                _rms(values - each) for each in (np.array(got, float), mean, values.mean())
            )
            lines.append(
                [
                    title,
                    f"{len(values):,}",
                    f"{error:.4g}",
                    f"{baseline:.4g}",
                    f"{1 - (error / spread) ** 2:.4f}",
                ]
            )
    return _table(lines)


def _rms(differences: NDArray[np.float64]) -> np.float64:
    return np.float64(np.hypot.reduce(differences, initial=0.0) / np.sqrt(len(differences)))
