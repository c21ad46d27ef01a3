"""Learns a column from some of its cells.

The search gets a few varied examples, and then those of the rest that its fit gets wrong, as in
counterexample-guided synthesis. So a column that is nearly full takes no longer than one that is empty.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from stlisp.background import in_background
from stlisp.diagnostics import Error, Source
from stlisp.search.confidence.columns import Columns, places_read
from stlisp.search.confidence.judge import SURE
from stlisp.search.confidence.patterns import Indexes, grouped, patterns
from stlisp.search.confidence.suspicions import outline_of
from stlisp.search.driver.search import Search
from stlisp.search.problem.from_form import problem_from
from stlisp.search.progress import Candidate, Observer, Progress, Silent
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, form
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.rows import Rows
from stlisp.types.terms import STRING

FIRST_EXAMPLES, COUNTEREXAMPLES, MOST_SEARCHES = 24, 8, 4
INPUTS = 2_000  # the empty rows that a search sees

# By an example's row, this has what a program gives instead, or None if it fails.
Misses: TypeAlias = dict[int, str | None]


@dataclass(frozen=True)
class Task:
    """Holds a table of texts. Rows are counted from 0."""

    target: str
    names: Sequence[str]  # of the other columns
    columns: Columns
    examples: Mapping[int, str]  # the target's cells that are known
    options: Mapping[str, int | float]  # of `evolve`
    previous: Datum | None = None  # the last round's function, whose results are kept where they can be
    has_spare_columns: bool = False  # whether they are all that the table has, and not a choice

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

    def repeats(self) -> dict[int, str]:
        """Gives the empty rows that have all the inputs of an example, each with that example's cell."""
        given, rows = self.columns.take(np.array([*self.examples])), self.empty_rows
        for place in range(len(self.names)):
            is_known = set(given.column(place)).__contains__
            rows = rows[np.fromiter(map(is_known, self.columns.take(rows).column(place)), bool, len(rows))]
            if not len(rows):
                return {}
        cells = dict(zip(given, self.examples.values(), strict=True))
        pairs = zip(rows.tolist(), self.columns.take(rows), strict=True)
        return {row: cells[inputs] for row, inputs in pairs if inputs in cells}

    def header(self, places: Sequence[int]) -> list[Form | str]:
        """Writes the signature of a function of these columns."""
        return [
            form(f"fill-{self.target}", *(form(self.names[at], "String") for at in places)),
            "->",
            "String",
        ]


class Slip(NamedTuple):
    """Holds an example that may be mistyped, and the far likelier program that fits all the others."""

    row: int
    expected: str
    program: Candidate


class Attempt(NamedTuple):
    """Holds a search that is over, and the examples that its best program gets wrong."""

    search: Search
    best: Candidate
    misses: Misses
    slip: Slip | None


class _Unremarking(Silent):
    """Shows a search's progress, but not its notes, which speak of an `evolve` that the user never wrote."""

    def __init__(self, shown: Observer) -> None:
        self._shown = shown

    def update(self, progress: Progress) -> None:
        self._shown.update(progress)

    def finish(self, progress: Progress) -> None:
        self._shown.finish(progress)


def learn(task: Task, observer: Observer) -> Attempt:
    """Gives the search that misses fewest examples."""
    rows, attempts = _varied(task, list(task.examples), FIRST_EXAMPLES), list[Attempt]()
    for _ in range(MOST_SEARCHES):
        attempts.append(found := _attempt(task, rows, observer))
        if found.best.wrong or not found.misses:
            break
        rows += _varied(task, list(found.misses), COUNTEREXAMPLES)
    return min(attempts, key=lambda each: len(each.misses))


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


def _prepared(task: Task, rows: Sequence[int]) -> Search:
    """Sets up a search for a function that fits the examples in these rows."""
    session, blank = Session(), Literal("")
    row = form(*[blank] * len(task.names), "=>", blank)
    options = [item for name, value in task.options.items() for item in (f":{name}", Literal(value))]
    evolve = form("evolve", *task.header(range(len(task.names))), ":examples", Brackets((row,)), *options)
    [step] = session.check(Source("<fill>", flat(evolve)))
    assert isinstance(step, Evolve)
    sample = np.sort(np.random.default_rng(0).permutation(task.empty_rows)[:INPUTS])
    given = list(task.columns.take(np.array([*rows, *sample], np.intp)))
    examples = [(*inputs, task.examples[row]) for row, inputs in zip(rows, given, strict=False)]
    step = replace(step, examples=Rows(given=examples), inputs=Rows(given=[*filter(any, given[len(rows) :])]))
    in_background(session.warm_up).result()
    problem = problem_from(step, session.compiler)
    problem = replace(problem, previous=task.previous, has_spare_arguments=task.has_spare_columns)
    return Search(problem, session.compiler)


def _attempt(task: Task, rows: Sequence[int], observer: Observer) -> Attempt:
    search = _prepared(task, rows)
    search.restart_clock()
    try:
        search.learn(_Unremarking(observer))
    except Error:  # a doubtful fit still serves, since each of its results is judged
        if not search.progress().best:
            raise
    if search.was_interrupted:
        raise KeyboardInterrupt
    best, near = search.set_up().archive.best, search.near_fit()
    assert best is not None
    misses = _misses(task, search, best)
    is_sure = not best.wrong and (search.progress().confidence or 0) >= SURE
    likely = near or (best if is_sure and misses else None)
    return Attempt(search, best, misses, _slip(task, search, likely, has_fit=not misses) if likely else None)


def _slip(task: Task, search: Search, program: Candidate, has_fit: bool) -> Slip | None:
    """An example is no slip if the program fails on it, or if a fit explains it as a form of its own."""
    (row, expected), *others = _misses(task, search, program).items()
    if others or expected is None:
        return None
    taken, at = task.columns.take(np.array([*task.examples])), [*task.examples].index(row)
    for place in places_read(search.problem, [program.body]) if has_fit else ():
        keys, of_example = patterns(STRING, taken.column(place))
        outlines = grouped(map(outline_of, keys)).of[of_example]
        if np.count_nonzero(outlines == outlines[at]) == 1:
            return None
    return Slip(row, expected, program)


def _misses(task: Task, search: Search, program: Candidate) -> Misses:
    results = search.results(program, task.columns.take(np.array([*task.examples])))
    return {
        row: result if isinstance(result, str) else None
        for (row, wanted), result in zip(task.examples.items(), results, strict=True)
        if result != wanted
    }
