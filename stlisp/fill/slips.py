"""Looks for the one example that keeps a likely function from fitting the rest."""

from dataclasses import replace
from typing import NamedTuple

from stlisp.fill.learning import Attempt, Task, attempt, varied_examples
from stlisp.search.progress import Silent

FEWEST_EXAMPLES, FOLDS = 4, 4
LIKELY = 0.5


class Slip(NamedTuple):
    row: int
    expected: str


def slip(task: Task, found: Attempt) -> Slip | None:
    """Searches again without each part of the examples in turn, the one with the misses first."""
    if len(task.examples) < FEWEST_EXAMPLES:
        return None
    rows = varied_examples(task)
    budget = {
        name: type(value)(value / FOLDS) or value if name != "seed" else value
        for name, value in task.options.items()
    }
    parts = [list(found.misses)] * (len(found.misses) == 1) + [rows[start::FOLDS] for start in range(FOLDS)]
    for part in parts:
        other = attempt(replace(task, options=budget), [row for row in rows if row not in part], Silent())
        if other.confidence >= LIKELY and len(other.misses) == 1:
            [(row, expected)] = other.misses.items()
            return None if expected is None else Slip(row, expected)
    return None
