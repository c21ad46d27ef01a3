"""Runs the search on tasks of the corpus, and labels every fit that it finds as right or wrong."""

import random
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from corpus import TEST_ROWS, Entry
from task import Case, Source, inputs_text

from stlisp.diagnostics import Error
from stlisp.search.driver.search import Search
from stlisp.search.grammar.expressions import expressions, head, items, operands, replaced
from stlisp.search.progress import Silent
from stlisp.search.run import Run
from stlisp.session import Session
from stlisp.syntax.datum import Literal, Symbol
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.evolve import Evolve

EVALUATIONS = 400_000
MANY_ROWS, MORE_EFFORT = 20, 4  # so many examples can vouch for a long program, so they get more evaluations
DISTRACTORS = "+ - * 0 1 2 if = < max length reverse concat car cdr map filter sum take not"


class Exercise(NamedTuple):
    entry: Entry
    examples: list[Case]
    test: list[Case]
    options: str = ""
    inputs: Sequence[Sequence[Source]] = ()

    def posed(self, rows: list[Case], options: str = "") -> tuple[Session, Evolve]:
        inputs = f":inputs {inputs_text(self.inputs)}" * bool(self.inputs)
        return self.entry.posed(rows, f"{self.options} {inputs} {options}")

    def run(self, rows: list[Case]) -> Run:
        """Sets up a search of these rows, which has not begun."""
        session, form = self.posed(rows)
        return Search(form, session.compiler).set_up()


class Fit(NamedTuple):
    body: str
    stage: str
    is_right: bool


class Result(NamedTuple):
    exercise: Exercise
    fits: list[Fit]  # in the order in which they were found


def _using(entry: Entry, chance: random.Random) -> str:
    """Names the blocks of the task's own program, among a few others."""
    [body] = read_text(entry.body)
    parts = [part for _, part in expressions(body)]
    names = [flat(part) if isinstance(part, Literal) else head(part) for part in parts]
    passed = [flat(each) for part in parts for each in items(part)[1:] if flat(each).endswith("?")]
    blocks = [*names, *passed, *chance.sample(DISTRACTORS.split(), chance.randint(0, 8))]
    return f":using ({' '.join(dict.fromkeys(each for each in blocks if each not in (None, 'lambda')))})"


def _sketch(entry: Entry, chance: random.Random) -> str:
    """Puts holes for one or two parts of the task's own program."""
    [body] = read_text(entry.body)
    for _ in range(chance.randint(1, 2)):
        inner = [path for path, part in expressions(body) if path and head(part) != "lambda"]
        large = [path for path, part in expressions(body) if path in inner and operands(part)]
        body = replaced(body, chance.choice(large or inner or [()]), Symbol("?"))
    return f":sketch {flat(body)}"


def exercise(entry: Entry, rows: list[Case], count: int, chance: random.Random, kind: str = "") -> Exercise:
    """Draws so many examples, or half the rows if they are few. `kind` may be "using" or "sketch"."""
    rows, count = chance.sample(rows, len(rows)), min(count, len(rows) * 2 // 3)
    options = {"using": _using, "sketch": _sketch}[kind](entry, chance) if kind else ""
    return Exercise(entry, rows[:count], rows[count:][:TEST_ROWS], options)


def search_of(exercise: Exercise, evaluations: int = EVALUATIONS) -> Run | None:
    """Gives None if nothing fits, or if the options make no sense, as when `:using` names `let`."""
    try:
        session, form = exercise.posed(exercise.examples, f":evaluations {evaluations} :workers 1")
    except Error:
        return None
    search = Search(form, session.compiler)
    with suppress(Error):
        search.run(Silent())
    run = search.set_up()
    return run if run.archive.fits else None


def searched(exercise: Exercise) -> Result | None:
    effort = MORE_EFFORT if len(exercise.examples) >= MANY_ROWS else 1
    if not (run := search_of(exercise, effort * EVALUATIONS)):
        return None
    tester, distinct = (
        exercise._replace(inputs=()).run(exercise.test).verifier,
        {flat(each.body): each for each in run.archive.fits},
    )
    fits = [Fit(text, fit.stage, not tester.score(fit.body, "").wrong) for text, fit in distinct.items()]
    return Result(exercise, fits)
