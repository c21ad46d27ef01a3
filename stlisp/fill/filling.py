"""Decides which results of a learned function to write, and which rows to ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from stlisp.data.formula_guard import is_formula
from stlisp.fill.learning import Attempt, Task
from stlisp.search.confidence.columns import places_read
from stlisp.search.confidence.patterns import Indexes, patterns, shape_of
from stlisp.search.confidence.reading import Failed
from stlisp.search.confidence.review import MOST_QUESTIONS
from stlisp.types.terms import STRING

_FORMULA_MARKS = frozenset("=+-@")


@dataclass(frozen=True)
class Filling:
    """Accounts for each empty row of a task."""

    cells: dict[int, str]  # the results that are to be written
    doubtful: Indexes
    failing: Indexes
    blank: Indexes  # the rows with nothing to fill them from
    questions: dict[int, str | None]  # the rows that would settle most, each with the function's result


def sources(task: Task, found: Attempt) -> list[int]:
    """Returns the places of the columns that the function reads."""
    return places_read(found.search.problem, [found.best.body])


def _with_inputs(task: Task, found: Attempt, empty: Indexes) -> Indexes:
    """Leaves out the empty rows whose sources are empty too, unless an example is like that."""
    has_input = np.zeros(len(task.columns), bool)
    for place in sources(task, found) or range(len(task.names)):
        has_input |= np.fromiter(map(bool, task.columns.column(place)), bool, len(has_input))
    return empty[has_input[empty]] if has_input[list(task.examples)].all() else empty


def fill(task: Task, found: Attempt, can_hold: Callable[[str], bool] = lambda text: True) -> Filling:
    """`can_hold` says whether the file has a way to write a text."""
    repeats = task.repeats()
    empty = np.setdiff1d(task.empty_rows, np.fromiter(repeats, np.intp), assume_unique=True)
    rows = _with_inputs(task, found, empty)
    review = found.search.review(inputs := task.columns.take(rows))
    results = review.results
    fails = np.fromiter((each is Failed for each in results), bool, len(rows))
    trusted = list(dict.fromkeys(compress(results, ~review.doubtful)))
    refused = strange_formulas(trusted, list(task.examples.values()))
    refused |= set() if can_hold("".join(trusted)) else {text for text in trusted if not can_hold(text)}
    is_refused = np.fromiter(map(refused.__contains__, results), bool, len(rows))
    if found.slip:
        others = zip(results, found.search.results(found.slip.program, inputs), strict=True)
        is_refused |= np.fromiter((other not in (own, Failed) for own, other in others), bool, len(rows))
    is_refused &= ~review.doubtful
    is_written = ~review.doubtful & ~is_refused
    asked = [*review.questions, *np.flatnonzero(is_refused)[:1]][:MOST_QUESTIONS]
    return Filling(
        cells=repeats | dict(zip(rows[is_written].tolist(), compress(results, is_written), strict=True)),
        doubtful=rows[~is_written & ~fails],
        failing=rows[fails],
        blank=np.setdiff1d(empty, rows, assume_unique=True),
        questions={int(rows[index]): None if fails[index] else results[index] for index in asked},
    )


def strange_formulas(results: list[str], examples: list[str]) -> set[str]:
    """Finds the results that a spreadsheet would run, but for those with the sign and kinds of an example.

    So among phone numbers such as `+1 (555) 0143`, `+44 20` passes, but not `+SUM(1)`.
    """
    known = {(sign, kinds) for _, sign, kinds in _formulas(examples)}
    return {
        text
        for text, sign, kinds in _formulas(results)
        if not any(sign == its_sign and kinds <= its_kinds for its_sign, its_kinds in known)
    }


def _formulas(texts: list[str]) -> list[tuple[str, str, frozenset[str]]]:
    """Gives the texts that are formulas, each with its first sign and the kinds of its characters."""
    found = [text for text in texts if text.lstrip()[:1] in _FORMULA_MARKS and is_formula(text)]
    shapes, of_text = patterns(STRING, found)
    kinds = [frozenset(shape_of(each).lower()) for each in shapes]
    return [
        (text, text.lstrip()[0], kinds[group]) for text, group in zip(found, of_text.tolist(), strict=True)
    ]
