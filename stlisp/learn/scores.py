"""Reports how well a program predicts, beside the best guess that ignores the row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import display_width

MOST_CLASSES_SHOWN = 20
FAILED = "(error)"

Shown: TypeAlias = str | float | NDArray[np.float64]


class Outcomes(NamedTuple):
    """Holds the wanted and the predicted results of some rows. Classes are text, and numbers are floats."""

    title: str
    wanted: Sequence[Shown]
    got: Sequence[Shown]
    weights: NDArray[np.float64]
    chances: Mapping[str, NDArray[np.float64]]  # of each class, if the program gives them


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (
            " " * (width - display_width(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)
        )
        yield "  ".join([first + " " * (widths[0] - display_width(first)), *cells])


def _percent(part: float, whole: float) -> str:
    """Writes a percentage, which is 100% only if the part is the whole."""
    return f"{min(100 * (part / whole), 100 if part == whole else 99.9):.1f}%" if whole else "-"


def _pairs(outcomes: Outcomes) -> dict[tuple[str, str], float]:
    """Returns the weight of the rows of each actual and predicted class."""
    pairs: dict[tuple[str, str], float] = defaultdict(float)
    for wanted, got, weight in zip(outcomes.wanted, outcomes.got, outcomes.weights.tolist(), strict=True):
        pairs[str(wanted), str(got)] += weight
    return pairs


def _totals(pairs: Mapping[tuple[str, str], float], side: int) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for pair, weight in pairs.items():
        totals[pair[side]] += weight
    return totals


def of_classes(sets: Sequence[Outcomes]) -> Iterator[str]:
    matrices = list(map(_pairs, sets))
    majority = max(totals := _totals(matrices[0], 0), key=totals.__getitem__)
    lines = [["", "rows", "accuracy", f"baseline (always {majority})", "AUC"]]
    for outcomes, pairs in zip(sets, matrices, strict=True):
        right = sum(weight for (wanted, got), weight in pairs.items() if wanted == got)
        shares = (_percent(part, sum(pairs.values())) for part in (right, _totals(pairs, 0)[majority]))
        lines.append([outcomes.title, f"{len(outcomes.wanted):,}", *shares, _auc(outcomes)])
    yield from table(lines)
    yield from _confusion(sets[-1].title, matrices[-1])


def _auc(outcomes: Outcomes) -> str:
    """Writes the area under the ROC curve, as the mean over the classes of each against the rest."""
    wanted, weights, areas = np.array(outcomes.wanted, object), outcomes.weights / outcomes.weights.max(), []
    for label, chances in outcomes.chances.items():
        ranks, is_member = np.unique(chances, return_inverse=True)[1], wanted == label
        pos, neg = (np.bincount(ranks, weights * side) for side in (is_member, ~is_member))
        if pos.any() and neg.any():
            areas.append((pos / pos.sum()) @ (np.cumsum(neg) - neg / 2) / neg.sum())
    return f"{np.mean(areas):.3f}" if areas else "-"


def _confusion(title: str, pairs: Mapping[tuple[str, str], float]) -> Iterator[str]:
    classes = sorted({label for pair in pairs for label in pair})
    if len(classes) <= MOST_CLASSES_SHOWN:
        yield from ("", f"confusion matrix of the {title} rows")
        lines = [["actual \\ predicted", *classes, "precision", "recall"]]
        totals = [_totals(pairs, side) for side in (1, 0)]
        for actual in filter(FAILED.__ne__, classes):
            counts = (f"{pairs.get((actual, got), 0):,.9g}" for got in classes)
            rates = (_percent(pairs.get((actual, actual), 0), each[actual]) for each in totals)
            lines.append([actual, *counts, *rates])
        yield from table(lines)


def of_numbers(sets: Sequence[Outcomes]) -> Iterator[str]:
    """Gives a table for the result, or one for each item of a vector."""
    if not isinstance(first := sets[0].wanted[0], np.ndarray):
        yield from _of_floats(sets, "")
        return
    for item in range(len(first)):
        parts = [
            s._replace(wanted=[*np.array(s.wanted)[:, item]], got=[*np.array(s.got)[:, item]]) for s in sets
        ]
        yield from _of_floats(parts, f"result {item + 1}")


def _of_floats(sets: Sequence[Outcomes], name: str) -> Iterator[str]:
    lines = [[name, "rows", "RMSE", "baseline (the mean)", "R^2"]]
    with np.errstate(all="ignore"):
        mean = _mean(np.array(sets[0].wanted, float), sets[0].weights)
        for title, wanted, got, weights, _ in sets:
            values = np.array(wanted, float)
            error, baseline, spread = (
                _rms(values - each, weights) for each in (np.array(got, float), mean, _mean(values, weights))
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
    return table(lines)


def _mean(values: NDArray[np.float64], weights: NDArray[np.float64]) -> np.float64:
    return np.float64(np.average(values, weights=weights / weights.max()))


def _rms(differences: NDArray[np.float64], weights: NDArray[np.float64]) -> np.float64:
    shares = weights / weights.max()
    return np.float64(np.hypot.reduce(differences * np.sqrt(shares / shares.sum()), initial=0.0))
