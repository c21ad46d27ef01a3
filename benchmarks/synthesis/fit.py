"""python benchmarks/synthesis/fit.py: fits the prior and the judge to the corpus, and writes their files.

The judge learns from searches under a prior that has not seen the task's family, as a user's task is unseen.
Those searches stop when the judge that is shipped now is sure. They take about an hour of processor time.
"""

import argparse
import json
import random
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.resources import as_file, files
from itertools import product, starmap
from typing import Any

import corpus
import fit_judge
import fit_prior
import numpy as np
from corpus import Entry
from joblib import Parallel, delayed
from searches import MANY_ROWS, Exercise, Result, exercise, searched
from task import Case, Source

from stlisp.search.confidence import judge
from stlisp.search.grammar import prior

Column = tuple[str, list[Source]]  # a type, and values of it

FOLDS = 4
WIDENED = 0.1  # the share of the exercises that get needless arguments
INPUTS, STRAYS = (0, 0, 0, 0, 5, 20, 100, 100), (0, 0, 0, 0, 1, 3)  # how many an exercise may get
# Each task gets one kind of exercise from each line: its number of examples, and what narrows the search.
KINDS = (
    [(count, "") for count in (1, 2, 2, 3, 3, 3, 4, 5, 5, 6, 6, 10, 20, 80)],
    [*product((1, 2, 4), ("using", "sketch")), *[None] * 14],
)


def _fold(family: str) -> int:
    return zlib.crc32(family.encode()) // 10 % FOLDS


def _exercises() -> Iterator[Exercise]:
    tasks = corpus.drawn(corpus.FITTING)
    columns = [
        (type_, [inputs[place] for inputs, _ in rows])
        for entry, rows in tasks
        for place, (_, type_) in enumerate(entry.parameters)
        if type_ in ("Int", "Float", "Bool", "String")
    ]
    for task in tasks:
        chance = random.Random(task[0].topic + task[0].name)
        kinds = [*map(chance.choice, KINDS), *[(MANY_ROWS, "")] * task[0].topic.startswith("algorithm")]
        for count, kind in filter(None, kinds):
            extra = chance.sample(columns, chance.choice([1, 1, 2, 4]) * (chance.random() < WIDENED))
            yield _with_inputs(
                exercise(*_widened(*task, extra, chance), count, chance, kind), columns, chance
            )
    yield from starmap(Exercise, corpus.chosen(corpus.FITTING))


def _with_inputs(bare: Exercise, columns: list[Column], chance: random.Random) -> Exercise:
    """Gives some of the test rows as inputs, and at times strays: rows with a value from another task."""
    inputs = [arguments for arguments, _ in bare.test[: chance.choice(INPUTS)]]
    for stray in map(list, inputs[: chance.choice(STRAYS)]):
        place, (_, wanted) = chance.choice(list(enumerate(bare.entry.parameters)))
        if alike := [values for type_, values in columns if type_ == wanted]:
            stray[place] = chance.choice(chance.choice(alike))
            inputs.append(stray)
    return bare._replace(inputs=inputs)


def _widened(
    entry: Entry, rows: list[Case], extra: list[Column], chance: random.Random
) -> tuple[Entry, list[Case]]:
    """Adds arguments that the function has no use for, as the other columns of a table are."""
    parameters = *entry.parameters, *((f"other-{place}", type_) for place, (type_, _) in enumerate(extra))
    wide = [([*inputs, *(chance.choice(values) for _, values in extra)], result) for inputs, result in rows]
    return replace(entry, parameters=parameters), wide


def _under(model: prior.Model, weights: dict, work: Callable[[Any], Any], item: Any) -> Any:
    """Does work with these models in place of the files'."""
    prior.fitted, judge.fitted = lambda: model, lambda: weights
    return work(item)


def _write(package: str, name: str, write: Callable[[Any], object]) -> None:
    with as_file(files(package).joinpath(name)) as path:
        write(path)
        print(f"wrote {path}, {path.stat().st_size:,} bytes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", type=int, default=-1, help="how many processes search; by default, one a core"
    )
    parallel = Parallel(parser.parse_args().jobs, verbose=1)
    seen = [each for task in corpus.drawn(corpus.FITTING) for each in fit_prior.observations(*task)]
    whole, weights = fit_prior.fit(seen), judge.fitted()
    models = [fit_prior.fit([each for each in seen if _fold(each.family) != fold]) for fold in range(FOLDS)]

    def each_of(work: Callable[[Any], Any], items: list[Exercise] | list[Result]) -> list[Any]:
        entries = ((each.exercise if isinstance(each, Result) else each).entry for each in items)
        pairs = zip((models[_fold(each.family)] for each in entries), items, strict=True)
        return parallel(delayed(_under)(model, weights, work, item) for model, item in pairs)

    results = list(filter(None, each_of(searched, list(_exercises()))))
    mixed = [each for each in results if len({fit.is_right for fit in each.fits}) == 2]
    weights = {"surprisal": fit_judge.surprisal(each_of(fit_judge.choice, mixed))}
    weights["confidence"] = fit_judge.confidence(each_of(fit_judge.verdict, results))
    print(f"{len(results):,} searches found {sum(len(each.fits) for each in results):,} fits")
    _write(prior.__name__, "prior.npz", lambda path: np.savez_compressed(path, **whole.arrays()))
    _write(
        judge.__package__, "weights.json", lambda path: path.write_text(json.dumps(weights, indent=1) + "\n")
    )


if __name__ == "__main__":
    main()
