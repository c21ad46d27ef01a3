"""Learns a column from some of its cells.

The search gets a few varied examples, and then those of the rest that its fit gets wrong, as in
counterexample-guided synthesis. So a column that is nearly full takes no longer than one that is empty.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stlisp.background import in_background
from stlisp.diagnostics import Error, Source
from stlisp.search.confidence.columns import Columns
from stlisp.search.confidence.patterns import Indexes, grouped, patterns
from stlisp.search.driver.search import Search
from stlisp.search.progress import Candidate, Observer, Progress, Silent
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Form, Literal, form
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.rows import Rows
from stlisp.types.terms import STRING

FIRST_EXAMPLES, COUNTEREXAMPLES, MOST_SEARCHES = 24, 8, 4
INPUTS = 2_000  # the empty rows that a search sees


@dataclass(frozen=True)
class Task:
    """Holds a table of texts. Rows are counted from 0."""

    target: str
    names: Sequence[str]  # of the other columns
    columns: Columns
    examples: Mapping[int, str]  # the target's cells that are known
    options: Mapping[str, int | float]  # of `evolve`

    @property
    def empty_rows(self) -> Indexes:
        is_empty = np.ones(len(self.columns), bool)
        is_empty[list(self.examples)] = False
        return np.flatnonzero(is_empty)

    def contradiction(self) -> tuple[int, int] | None:
        """Returns the rows of two examples that have the same inputs and different results."""
        firsts: dict[tuple[str, ...], int] = {}
        for row, inputs in zip(self.examples, self.columns.take(np.array([*self.examples])), strict=True):
            if self.examples[first := firsts.setdefault(inputs, row)] != self.examples[row]:
                return first, row
        return None

    def header(self, places: Sequence[int]) -> list[Form | str]:
        """Writes the signature of a function of these columns."""
        return [
            form(f"fill-{self.target}", *(form(self.names[at], "String") for at in places)),
            "->",
            "String",
        ]


class Attempt(NamedTuple):
    """Holds a search that is over, and the examples that its best program gets wrong."""

    search: Search
    best: Candidate
    misses: dict[int, str | None]  # by row, what it gives instead; None if it fails
    confidence: float  # 0 if it does not fit the examples that it was given


class _Unremarking(Silent):
    """Shows a search's progress, but not its notes, which speak of an `evolve` that the user never wrote."""

    def __init__(self, shown: Observer) -> None:
        self._shown = shown

    def update(self, progress: Progress) -> None:
        self._shown.update(progress)

    def finish(self, progress: Progress) -> None:
        self._shown.finish(progress)


def learn(task: Task, observer: Observer) -> Attempt:
    rows = varied_examples(task)
    for _ in range(MOST_SEARCHES):
        found = attempt(task, rows, observer)
        if found.best.wrong or not found.misses:
            break
        rows += _varied(task, list(found.misses), COUNTEREXAMPLES)
    return found


def varied_examples(task: Task) -> list[int]:
    return _varied(task, list(task.examples), FIRST_EXAMPLES)


def _varied(task: Task, rows: list[int], count: int) -> list[int]:
    """Takes an example of each pattern before a second of any, and those of common patterns first."""
    if len(rows) <= count:
        return rows
    taken, results = task.columns.take(np.array(rows)), [task.examples[row] for row in rows]
    columns = (results, *map(taken.column, range(len(task.names))))
    worth = np.zeros(len(rows))
    groups = [patterns(STRING, column).of for column in columns]
    groups.append(grouped(results).of)
    unmet = [np.log1p(np.bincount(each)) / np.log1p(each.max() + 1) for each in groups if each.any()]
    groups, chosen = [each for each in groups if each.any()], list[int]()
    for _ in range(count):
        worth[:] = sum(weights[each] for weights, each in zip(unmet, groups, strict=True))
        worth[chosen] = -1
        chosen.append(best := int(worth.argmax()))
        for weights, each in zip(unmet, groups, strict=True):
            weights[each[best]] /= count
    return [rows[index] for index in sorted(chosen)]


def prepared(task: Task, rows: Sequence[int]) -> Search:
    """Sets up a search for a function that fits the examples in these rows."""
    session, blank = Session(), Literal("")
    row = form(*[blank] * len(task.names), "=>", blank)
    options = [item for name, value in task.options.items() for item in (f":{name}", Literal(value))]
    evolve = form("evolve", *task.header(range(len(task.names))), ":examples", Brackets((row,)), *options)
    [step] = session.check(Source("<fill>", flat(evolve)))
    assert isinstance(step, Evolve)
    empty = task.empty_rows
    sample = np.sort(np.random.default_rng(0).permutation(empty)[:INPUTS])
    given = list(task.columns.take(np.array([*rows, *sample], np.intp)))
    examples = [(*inputs, task.examples[row]) for row, inputs in zip(rows, given, strict=False)]
    inputs = list(filter(any, given[len(rows) :]))
    in_background(session.warm_up).result()
    return Search(replace(step, examples=Rows(given=examples), inputs=Rows(given=inputs)), session.compiler)


def attempt(task: Task, rows: Sequence[int], observer: Observer) -> Attempt:
    search = prepared(task, rows)
    search.restart_clock()
    try:
        search.run(_Unremarking(observer))
    except Error:  # a doubtful fit still serves, since each of its results is judged
        if not search.progress().best:
            raise
    if search.was_interrupted:
        raise KeyboardInterrupt
    return concluded(task, search)


def concluded(task: Task, search: Search) -> Attempt:
    best = search.set_up().archive.best
    assert best is not None
    results = search.results(best, task.columns.take(np.array(list(task.examples))))
    misses = {
        row: result if isinstance(result, str) else None
        for (row, wanted), result in zip(task.examples.items(), results, strict=True)
        if result != wanted
    }
    return Attempt(search, best, misses, search.progress().confidence or 0.0)
