"""python benchmarks/synthesis/filling.py [PART]: `stlisp fill` on the corpus's tasks of text, with answers.

A task is a table of a few examples and 1,000 distinct inputs, or as many as it has. After each round, the
task's own program answers the first question. It ends at 8 examples, or when there is no question. With
--fit, it fits the chance that a result is right to the fitting part, and writes its file.
"""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import corpus
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from trial import warm_up

from stlisp.fill.filling import Filling, fill
from stlisp.fill.learning import Attempt, Task, learn
from stlisp.search.confidence import review
from stlisp.search.confidence.columns import Columns
from stlisp.search.confidence.patterns import patterns
from stlisp.search.confidence.suspicions import Findings, outline_of, suspicions
from stlisp.search.progress import Silent
from stlisp.syntax.printer import flat
from stlisp.types.terms import STRING

INPUTS, DRAWS, MOST_ROWS = 1_000, 1_300, 8
UNIFORM = 0.4  # the share of the exercises for fitting whose first examples are all alike
ROWS_FITTED, DECAY = 100, 30  # the rows of one round are far from independent, so the decay is strong
# Only evidence may raise a chance. The corpus has no stray rows, such as "see note 4", and few results whose
# numbers are cut at the wrong place, so it cannot show what the last three are worth.
LARGEST = {"bias": None, "confidence": None, "table repeats": None}
LARGEST |= {"new input signs": -2, "new input outline": -1, "new result width": -2}


class Sheet(NamedTuple):
    name: str
    rows: list[tuple[str, ...]]  # the last cell is the target's


class Round(NamedTuple):
    task: Task
    found: Attempt
    filling: Filling | None  # None if nothing fits


class Score(NamedTuple):
    inputs: int
    wrong: int  # of the function's results, written or not
    written: int
    written_wrong: int


def is_of_text(entry: corpus.Entry) -> bool:
    types = {entry.result, *(type_ for _, type_ in entry.parameters)}
    return not entry.also and (types == {"String"} or entry.topic.startswith("column-"))


def sheets(part: str) -> Iterator[Sheet]:
    for path in corpus.topics():
        entries = [each for each in corpus.entries(path) if each.part == part and is_of_text(each)]
        session = entries and corpus.session_of(path)
        for entry in entries:
            names = " ".join(name for name, _ in entry.parameters)
            drawn = corpus.draw(session, entry, f"(tuple {names} ({entry.name} {names}))", DRAWS)
            rows = {(cells := tuple(str(each).strip() for each in row))[:-1]: cells for row in drawn}
            yield Sheet(f"{entry.topic}/{entry.name}", [row for row in rows.values() if any(row[:-1])])


def widened(sheet: Sheet, others: list[Sheet], count: int) -> Sheet:
    """Adds columns from other tasks, which the function has no use for."""
    chance = random.Random(sheet.name)
    extra = [each.rows for each in chance.sample([each for each in others if each is not sheet], count)]
    return sheet._replace(rows=[(*(chance.choice(each)[0] for each in extra), *row) for row in sheet.rows])


def uniform_at_top(sheet: Sheet, count: int) -> Sheet:
    """Puts rows of one outline first, as in a file whose other forms come further down."""
    outlines = [tuple(map(outline_of, patterns(STRING, row[:-1]).keys)) for row in sheet.rows]
    top = [at for at, each in enumerate(outlines) if each == outlines[0]][:count]
    return sheet._replace(rows=[sheet.rows[at] for at in dict.fromkeys([*top, *range(len(outlines))])])


def rounds(sheet: Sheet, first: int, options: dict[str, float], is_wide: bool = False) -> Iterator[Round]:
    *columns, truth = zip(*sheet.rows[: first + INPUTS], strict=True)
    examples = dict([(row, cell) for row, cell in enumerate(truth) if cell][:first])
    names = [f"column-{place + 1}" for place in range(len(columns))]
    task = Task("target", names, Columns(columns, np.arange(len(truth))), examples, options, None, is_wide)
    while len(task.examples) <= MOST_ROWS:
        found = learn(task, Silent())
        yield (last := Round(task, found, None if found.misses else fill(task, found)))
        if not last.filling or (row := next(iter(last.filling.questions), None)) is None:
            break
        task = replace(task, examples={**task.examples, row: truth[row]}, previous=found.best.body)


def score(sheet: Sheet, played: Round) -> Score:
    task, found, filling = played
    inputs = len(task.empty_rows)
    if not filling:
        return Score(inputs, inputs, 0, 0)
    results = found.search.results(found.best, task.columns)
    wrong = sum(result != row[-1] for result, row in zip(results, sheet.rows, strict=False))
    written = [cell == sheet.rows[row][-1] for row, cell in filling.cells.items() if cell]
    return Score(inputs, wrong, len(written), written.count(False))


def report(scores: list[list[Score]], first: int) -> None:
    """A task that has ended counts in each later round as it stood."""
    print("| Examples | Tasks wholly right | Cells written | Right, of those | Tasks with a wrong cell |")
    print("|--:" * 5 + "|")
    for step in range(MOST_ROWS - first + 1):
        table = np.array([each[min(step, len(each) - 1)] for each in scores])
        (inputs, _, written, wrong), (_, inexact, _, spoilt) = table.sum(0), np.count_nonzero(table, 0)
        shares = f"{1 - inexact / len(table):.0%} | {written / inputs:.0%} | {1 - wrong / written:.2%}"
        print(f"| {first + step} | {shares} | {spoilt / len(table):.0%} |")
    pairs = [(old.wrong, new.wrong) for each in scores for old, new in pairwise(each)]
    doubled = sum(new > old and new >= 2 * old for old, new in pairs)
    print(f"{len(scores)} tasks; {doubled} of {len(pairs)} corrections doubled the wrong rows")


def labelled(sheet: Sheet, played: Round) -> tuple[Findings, np.ndarray]:
    """Gives what the review finds on the inputs, and which of the results are right."""
    run, rows = played.found.search.set_up(), played.task.empty_rows
    inputs = played.task.columns.take(rows)
    results, found, of_row = review.examine(
        run.problem, run.judge, played.found.best, run.archive.fits, inputs
    )
    is_right = np.ones(len(results), bool)
    is_wrong = [results[at] != sheet.rows[row][-1] for row, at in zip(rows, of_row, strict=True)]
    is_right[of_row[is_wrong]] = False
    return found, is_right


def fitted(observed: list[tuple[Findings, np.ndarray]]) -> dict[str, float]:
    tables, labels = [], []
    for found, is_right in observed:
        names, columns = zip(("bias", np.ones(len(is_right))), *suspicions(found), strict=True)
        rows = np.flatnonzero(~found.fails)[:ROWS_FITTED]
        tables.append(np.column_stack(np.broadcast_arrays(*columns))[rows])
        labels.append(is_right[rows])
    table, is_right = np.vstack(tables), np.concatenate(labels)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, decayed = table @ weights, np.append(0, weights[1:])
        value = np.logaddexp(0, np.where(is_right, -logits, logits)).sum() + DECAY * decayed @ decayed / 2
        return value, (expit(logits) - is_right) @ table + DECAY * decayed

    bounds = [(None, LARGEST.get(name, 0)) for name in names]
    weights = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds).x
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def exercises() -> Iterator[tuple[Sheet, int]]:
    """Gives each task of the fitting part with a number of first examples. Some get needless columns."""
    every = list(sheets(corpus.FITTING))
    for sheet in every:
        chance = random.Random(sheet.name)
        first, others = chance.choice([2, 3, 3, 5, 5, 5]), chance.choice([0, 0, 0, 0, 1, 3])
        yield widened(uniform_at_top(sheet, first * (chance.random() < UNIFORM)), every, others), first


def fit(options: dict[str, float]) -> None:
    played = ((sheet, each) for sheet, first in exercises() for each in rounds(sheet, first, options))
    weights = fitted(
        [labelled(sheet, each) for sheet, each in played if each.filling and len(each.task.empty_rows)]
    )
    files(review.__package__).joinpath(review.WEIGHTS).write_text(json.dumps(weights, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=corpus.PARTS, default=corpus.DEVELOPMENT)
    parser.add_argument("--rows", type=int, default=5, help="the examples of the first round")
    parser.add_argument("--others", type=int, default=0, help="add so many needless columns")
    parser.add_argument("--evaluations", type=int, help="the budget of a search, in place of 5 s")
    parser.add_argument("--show", action="store_true", help="print each task's rounds and its last program")
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    if given.show and given.part == corpus.SEALED:
        parser.error("the sealed tasks are not to be read")
    options = {"workers": 1} | ({"evaluations": given.evaluations} if given.evaluations else {"seconds": 5})
    warm_up()
    if given.fit:
        return fit(options)
    every, scores = list(sheets(given.part)), list[list[Score]]()
    for sheet in (widened(each, every, given.others) for each in every):
        played = list(rounds(sheet, given.rows, options, bool(given.others)))
        scores.append([score(sheet, each) for each in played])
        if given.show:
            print(sheet.name, *map(tuple, scores[-1]), flat(played[-1].found.best.body), flush=True)
    return report(scores, given.rows)


if __name__ == "__main__":
    main()
