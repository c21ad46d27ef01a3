"""python benchmarks/synthesis/asking.py [PART]: the rows that tasks need, with questions and without.

A task starts from two rows, and gets one at a time until the likeliest fit is right. With questions, the
task's own program answers the one that `evolve` shows. If `evolve` is sure and shows none, or the program
raises an error on it, a random row takes its place.
"""

import argparse
import statistics

import corpus
from corpus import Entry
from searches import Exercise, search_of
from task import Case, Source

from stlisp.diagnostics import Error
from stlisp.search.driver.doubt import inputs_to_ask
from stlisp.session import Session
from stlisp.syntax.reader import as_source

FIRST_ROWS, MOST_ROWS = 2, 10
EVALUATIONS = 100_000


def _answered(entry: Entry, inputs: list[str]) -> Case | None:
    definition = f"{entry.prelude}(define {entry.header} {entry.body})"
    call = f"(library.show (with-steps 100000 ({entry.name} {' '.join(inputs)})))"
    try:
        return [*map(Source, inputs)], Source(
            Session().execute(as_source(definition + call, entry.name)).value()
        )
    except Error:
        return None


def rows_needed(entry: Entry, rows: list[Case], asks: bool) -> int | None:
    """Gives None if so many rows are not enough, or if nothing fits them."""
    examples, test = rows[:FIRST_ROWS], rows[MOST_ROWS:] or rows
    tester = Exercise(entry, examples, test).run(test).verifier
    while len(examples) <= min(MOST_ROWS, len(rows) - 1):
        if not (run := search_of(Exercise(entry, examples, test), EVALUATIONS)):
            break
        if not tester.score(run.archive.best.body, "").wrong:
            return len(examples)
        inputs = inputs_to_ask(run, run.archive.best) if asks and not run.is_sure else None
        examples = [*examples, (inputs and _answered(entry, inputs)) or rows[len(examples)]]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=corpus.PARTS, default=corpus.DEVELOPMENT)
    counts = []
    for entry, rows in corpus.drawn(parser.parse_args().part):
        random = rows_needed(entry, rows, asks=False)
        counts.append((random, random if random == FIRST_ROWS else rows_needed(entry, rows, asks=True)))
    harder = [pair for pair in counts if pair[0] != FIRST_ROWS and any(pair)]
    print(f"{len(counts)} tasks, of which {len(harder)} are right only after more than {FIRST_ROWS} rows")
    for name, own in zip(("random rows", "questions"), zip(*harder, strict=True), strict=True):
        mean = statistics.mean(count or MOST_ROWS + 1 for count in own)
        print(f"{name}: {sum(map(bool, own))} right; {mean:.2f} rows, counting a miss as {MOST_ROWS + 1}")


if __name__ == "__main__":
    main()
