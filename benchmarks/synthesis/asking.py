"""python benchmarks/synthesis/asking.py [PART]: the rows that tasks need, with questions and without.

A task starts from two rows, with all its rows as `:inputs`, and is corrected by one row at a time until the
likeliest fit is right on them all. That row is the one that `:ask` names, or else one at random.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import corpus
from corpus import Entry
from filling import DRAWS, INPUTS, MOST_ROWS, is_of_text
from task import Case

from stlisp.diagnostics import Error
from stlisp.search.confidence.questions import question
from stlisp.search.driver.correction import corrected
from stlisp.search.driver.search import Search
from stlisp.search.progress import Silent

FIRST_ROWS, ROWS_SHOWN = 2, (2, 3, 5, MOST_ROWS)
EVALUATIONS = 200_000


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


def _tasks(part: str, are_texts: bool) -> Iterator[tuple[Entry, list[Case]]]:
    for path in corpus.topics():
        entries = [each for each in corpus.entries(path) if each.part == part]
        entries = list(filter(is_of_text, entries)) if are_texts else entries
        session = entries and corpus.session_of(path)
        for entry in entries:
            yield entry, corpus.rows(session, entry, DRAWS if are_texts else corpus.DRAWS)[:INPUTS]


def _summary(trials: list[list[int]]) -> str:
    needed = [FIRST_ROWS + len(each) - 1 for each in trials if each and not each[-1]]
    shares = (sum(each <= rows for each in needed) / len(trials) for rows in ROWS_SHOWN)
    steps = [pair for each in trials for pair in pairwise(each)]
    doubled = f"{sum(new >= 2 * old for old, new in steps)} of {len(steps)}"
    return " | ".join([*(f"{share:.1%}" for share in shares), doubled])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=corpus.PARTS, default=corpus.DEVELOPMENT)
    parser.add_argument("--texts", action="store_true", help=f"only tasks of text, with {INPUTS:,} inputs")
    options = parser.parse_args()
    asked, drawn = [], []
    for task in _tasks(options.part, options.texts):
        asked.append(counts := wrong_rows(*task, asks=True))
        drawn.append(wrong_rows(*task, asks=False) if counts and counts[0] else counts)
    within = " | ".join(f"Right within {rows}" for rows in ROWS_SHOWN)
    print(f"| {len(asked)} tasks | {within} | Corrections that doubled the wrong rows |")
    print("|---" + "|--:" * (len(ROWS_SHOWN) + 1) + "|")
    print(f"| Questions | {_summary(asked)} |\n| Random rows | {_summary(drawn)} |")


if __name__ == "__main__":
    main()
