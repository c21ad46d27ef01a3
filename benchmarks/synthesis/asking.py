"""python benchmarks/synthesis/asking.py [PART]: the rows that tasks need, with questions and without.

A task starts from two rows, with all its rows as `:inputs`, and is corrected by one row at a time until the
likeliest fit is right on them all. That row is the one that `:ask` names, or else one at random.
"""

import argparse
import statistics
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import corpus
from corpus import Entry
from task import Case

from stlisp.diagnostics import Error
from stlisp.search.confidence.questions import question
from stlisp.search.driver.correction import corrected
from stlisp.search.driver.search import Search
from stlisp.search.progress import Silent

FIRST_ROWS, MOST_ROWS = 2, 8
EVALUATIONS = 100_000


def wrong_rows(entry: Entry, cases: list[Case], asks: bool) -> list[int]:
    """Counts the wrong rows after each search, up to the first that is right or finds no fit."""
    session, form = entry.posed(cases, f":evaluations {EVALUATIONS} :workers 1")
    tester, counts = Search(form, session.compiler).set_up(), []
    rows, inputs = tester.problem.examples, [row.arguments for row in tester.problem.examples]
    problem = replace(tester.problem, examples=rows[:FIRST_ROWS], places=[None] * FIRST_ROWS, inputs=inputs)
    while len(problem.examples) <= MOST_ROWS:
        search = Search(problem, session.compiler)
        with suppress(Error):
            search.learn(Silent())
        run = search.set_up()
        if not run.archive.fits:
            break
        counts.append(tester.verifier.score(run.archive.best.body, "").wrong)
        if not counts[-1]:
            break
        asked = question(run.judge, run.archive.best, run.archive.fits) if asks else None
        row = rows[inputs.index(asked.inputs) if asked else len(problem.examples)]
        problem = corrected(problem, [row], search.kept.body if search.kept else problem.previous)
    return counts


def _summary(trials: list[list[int]]) -> str:
    needed = [FIRST_ROWS + len(each) - 1 if each[-1] == 0 else MOST_ROWS + 1 for each in trials]
    steps = [pair for each in trials for pair in pairwise(each)]
    return (
        f"{sum(each[-1] == 0 for each in trials)} right, after {statistics.mean(needed):.2f} rows if a miss "
        f"counts as {MOST_ROWS + 1}; {sum(b >= 2 * a for a, b in steps)} of {len(steps)} corrections doubled "
        "the wrong rows"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=corpus.PARTS, default=corpus.DEVELOPMENT)
    parser.add_argument("--texts", action="store_true", help="only the tasks whose result is a text")
    options = parser.parse_args()
    tasks = [task for task in corpus.drawn(options.part) if task[0].result == "String" or not options.texts]
    asked = [(task, wrong_rows(*task, asks=True)) for task in tasks]
    harder = [(task, counts) for task, counts in asked if counts and counts[0]]
    at_once = sum(counts == [0] for _, counts in asked)
    print(
        f"{len(tasks)} tasks: from {FIRST_ROWS} rows, {at_once} are right and {len(harder)} wrong. Of those:"
    )
    print("questions:", _summary([counts for _, counts in harder]))
    print("random rows:", _summary([wrong_rows(*task, asks=False) for task, _ in harder]))


if __name__ == "__main__":
    main()
