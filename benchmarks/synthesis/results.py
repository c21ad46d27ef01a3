"""The trials of a run of the benchmark: their file, their summary, and how they differ from another run's."""

import json
import statistics
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from trial import FITS, RIGHT, VERDICTS, WITHHELD, WRONG, Trial

SUCCESSES = RIGHT, FITS


class Key(NamedTuple):
    suite: str
    task: str
    seed: int


Results = dict[Key, Trial]


def append(path: Path, key: Key, trial: Trial) -> None:
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(key._asdict() | trial._asdict()), file=file)


def read(path: Path) -> Results:
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return {Key(*map(record.get, Key._fields)): Trial(*map(record.get, Trial._fields)) for record in records}


def median_seconds(trials: Iterable[Trial]) -> float:
    return statistics.median([trial.seconds for trial in trials] or [float("nan")])


def summary(results: Results) -> str:
    """The time is the median over the trials that succeeded."""
    counts = Counter(trial.verdict for trial in results.values())
    shown = ", ".join(f"{counts[each]} {each}" for each in VERDICTS if counts[each] or each in (RIGHT, WRONG))
    seconds = median_seconds(trial for trial in results.values() if trial.verdict in SUCCESSES)
    return f"{len(results)} runs: {shown}; median {seconds:.2f} s"


def calibration(results: Results) -> list[tuple[float, float, int]]:
    """Gives, for each tenth of the scale, the fits' mean confidence, their share right, and their number."""
    tenths: dict[int, list[Trial]] = {}
    for trial in results.values():
        if trial.confidence is not None and trial.verdict not in (FITS, WITHHELD[FITS]):
            tenths.setdefault(min(int(10 * trial.confidence), 9), []).append(trial)
    return [
        (
            statistics.mean(each.confidence for each in trials),
            statistics.mean(each.verdict in (RIGHT, WITHHELD[RIGHT]) for each in trials),
            len(trials),
        )
        for _, trials in sorted(tenths.items())
    ]


def plot_calibration(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure, points = Figure(figsize=(4.5, 4.5), layout="constrained"), calibration(results)
    axes = figure.subplots(subplot_kw={"xlabel": "Confidence", "ylabel": "Share that are right"})
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*list(zip(*points, strict=True))[:2], "o-")
    for confidence, share, count in points:
        axes.annotate(str(count), (confidence, share), (5, -12), textcoords="offset points")
        print(f"confidence {confidence:.2f}: {share:.0%} of {count} are right")
    figure.savefig(path)


def successes(results: Results) -> set[Key]:
    return {key for key, trial in results.items() if trial.verdict in SUCCESSES}


def comparison(results: Results, baseline: Results) -> str:
    """The times are medians over the trials in which both succeeded."""
    baseline = {key: baseline[key] for key in results if key in baseline}
    new, old = successes(results) & baseline.keys(), successes(baseline)
    after, before = (median_seconds(each[key] for key in new & old) for each in (results, baseline))
    lines = [
        f"baseline, {summary(baseline)}",
        f"time where both succeed: {after / before:.2f} of the baseline's",
    ]
    for label, keys in ("gained", new - old), ("lost", old - new):
        lines.append(f"{label}: {' '.join(key.task for key in sorted(keys)) or 'none'}")
    return "\n  ".join(lines)
