"""The trials of a run of the benchmark: their file, their summary, and how they differ from another run's."""

import json
import statistics
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from trial import FITS, NOT_FOUND, RIGHT, VERDICTS, Trial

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
    """The time is the median over the trials that bound a function."""
    counts = Counter(trial.verdict for trial in results.values())
    shown = ", ".join(f"{counts[each]} {each}" for each in VERDICTS if counts[each] or each != FITS)
    seconds = median_seconds(trial for trial in results.values() if trial.verdict != NOT_FOUND)
    return f"{len(results)} runs: {shown}; median {seconds:.2f} s"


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
