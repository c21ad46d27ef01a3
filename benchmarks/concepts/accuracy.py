"""Accuracy of `stlisp learn` with its defaults, beside scikit-learn's decision tree and random forest."""

import csv
import io
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from stlisp import cli
from stlisp.search.grammar.expressions import expressions, head, items, measure
from stlisp.syntax.datum import Datum
from stlisp.syntax.reader import read_text

Rows = list[dict[str, Any]]

SEEDS, FOLDS = 30, 4
COLUMNS = "{:<28}{:>8}{:>9}{:>12}{:>9}{:>8}{:>8}"
EXPERT = ("ind1", "inda", "logp", "lumo")

KNOWN_RULES = {
    (
        "tennis.csv",
        "play",
    ): """(if (or (= (.outlook r) Overcast) (and (= (.outlook r) Sunny) (= (.humidity r) Normal))
                                       (and (= (.outlook r) Rain) (= (.wind r) Weak))) Yes No)""",
    ("trains10.jsonl", "direction"): """(if (any? (lambda (c) (and (= (.length c) Short) (!= (.roof c) None)))
                                                  (.cars r)) East West)""",
    (
        "animals.jsonl",
        "class",
    ): """(cond ((.milk r) Mammal) ((.gills r) Fish) ((= (.covering r) Feathers) Bird)
                                         (else Reptile))""",
}


class Learned(NamedTuple):
    body: Datum
    wrong: int  # of the last set of rows in the report
    seconds: float  # of CPU time, for the whole command in this process


def learn(*arguments: object) -> Learned:
    output, began = io.StringIO(), time.process_time()
    with redirect_stdout(output), redirect_stderr(io.StringIO()) as errors:
        status = cli.run(["learn", *map(str, arguments)])
    seconds, text = time.process_time() - began, output.getvalue()
    if status:
        raise SystemExit(errors.getvalue())
    [definition] = (form for form in read_text(text) if head(form) == "define")
    lines = re.findall(r"^; \S+((?: +[\d,]+)+)(?: +\S+){2}$", text.partition("predicted")[2], re.MULTILINE)
    matrix = np.array([line.replace(",", "").split() for line in lines], int)
    return Learned(items(definition)[-1], int(matrix.sum() - matrix.trace()), seconds)


def conditions_in(body: Datum) -> int:
    """Each use of a field or a length counts, and each further constant that `contains?` compares it with."""
    parts = [part for _, part in expressions(body)]
    listed = sum(
        len(items(items(part)[-1])[1:])
        for part in parts
        if head(part) == "contains?" and not head(items(part)[-1])
    )
    lists = sum(head(part) in ("any?", "all?", "count") and bool(head(items(part)[-1])) for part in parts)
    return sum("." in (head(part) or "") for part in parts) + listed - lists


def rows_of(path: Path) -> Rows:
    with path.open() as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def features(value: Any, path: str = "") -> Counter[str]:
    """For scikit-learn: text is one-hot, and a list gives its length, and totals of its items' features."""
    found: Counter[str] = Counter()
    if isinstance(value, dict):
        for name, part in value.items():
            found.update(features(part, f"{path}.{name}"))
    elif isinstance(value, list):
        found[path] = len(value)
        for item in value:
            found.update(features(item, f"{path}[]"))
    elif isinstance(value, float):
        found[path] = value
    else:
        found[f"{path}={value}"] = 1
    return found


def peers_wrong(train: Rows, test: Rows, target: str) -> Iterator[int]:
    inputs = [
        [features({k: v for k, v in row.items() if k != target}) for row in rows] for rows in (train, test)
    ]
    encoder = DictVectorizer(sparse=False).fit(inputs[0])
    for model in DecisionTreeClassifier(random_state=0), RandomForestClassifier(random_state=0):
        model.fit(encoder.transform(inputs[0]), [row[target] for row in train])
        yield int((model.predict(encoder.transform(inputs[1])) != [row[target] for row in test]).sum())


def folded(rows: Rows, numbers: list[int] | None = None) -> list[tuple[Rows, Rows]]:
    numbers = numbers or (np.random.default_rng(0).permutation(len(rows)) % FOLDS).tolist()
    pairs = list(zip(numbers, rows, strict=True))
    return [
        ([row for number, row in pairs if number != fold], [row for number, row in pairs if number == fold])
        for fold in sorted(set(numbers))
    ]


def tasks(folder: Path) -> Iterator[tuple[str, str, str, list[tuple[Rows, Rows]]]]:
    """Each one's name, goal, target column, and splits into training and test rows."""
    trains = rows_of(folder / "trains_popper.jsonl")
    for target in "trains1", "trains3", "trains4":
        rows = [{"cars": row["cars"], target: row[target]} for row in trains]
        yield f"Popper's {target}", "99%", target, folded(rows)
    for number, goal in enumerate(("100%", "100%", "97%"), 1):
        train, test = (rows_of(folder / f"monks{number}_{part}.csv") for part in ("train", "test"))
        yield f"MONK's {number}", goal, "class", [(train, test)]
    for name, goal in ("tictactoe", "99%"), ("mushroom", "100%"), ("zoo", "-"):
        yield name, goal, "class", folded(rows_of(folder / f"{name}.csv"))
    molecules = rows_of(folder / "mutagenesis188.jsonl")
    for name, goal, extra in ("structure", "80%", ()), ("expert", "87%", EXPERT):
        rows = [{key: row[key] for key in ("atoms", "bonds", "active", *extra)} for row in molecules]
        yield f"Mutagenesis, {name}", goal, "active", folded(rows, [row["fold"] for row in molecules])


def scored(splits: list[tuple[Rows, Rows]], target: str, seconds: float) -> list[str]:
    results, peers = [], []
    for split in splits:
        with tempfile.TemporaryDirectory() as folder:
            train, test = Path(folder, "train.jsonl"), Path(folder, "test.jsonl")
            for path, rows in zip((train, test), split, strict=True):
                path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            results.append(learn(train, "--target", target, "--test", test, "--seconds", seconds))
        peers.append(list(peers_wrong(*split, target)))
    count = sum(len(test) for _, test in splits)
    ours, tree, forest = (
        f"{1 - wrong / count:.1%}" for wrong in (sum(r.wrong for r in results), *np.sum(peers, 0))
    )
    sizes = [conditions_in(result.body) for result in results]
    return [ours, f"{mean(sizes):.1f}, {max(sizes)}", f"{mean(r.seconds for r in results):.1f}", tree, forest]


def exact(path: Path, target: str, known: str, seconds: float) -> str:
    learn(path, "--target", target)  # loads the kernels, which is not to be timed
    runs = [learn(path, "--target", target, "--seed", seed, "--seconds", seconds) for seed in range(SEEDS)]
    times, size = [run.seconds for run in runs], max(measure(run.body).size for run in runs)
    return (
        f"{path.stem:<9} exact in {sum(not run.wrong for run in runs)} of {SEEDS}; "
        f"median {median(times):.2f} s, slowest {max(times):.2f} s of CPU; "
        f"largest size {size} (the known rule: {measure(read_text(known)[0]).size})"
    )


def main(data: Path, seconds: float, names: tuple[str, ...]) -> None:
    for (file, target), known in KNOWN_RULES.items():
        if file.startswith(names):
            print(exact(data / "steps" / file, target, known, seconds), flush=True)
    print("\nAccuracy on unseen rows; the mean and greatest number of conditions; mean CPU seconds")
    print(COLUMNS.format("", "goal", "stlisp", "conditions", "seconds", "tree", "forest"))
    for name, goal, target, splits in tasks(data / "concepts"):
        if name.startswith(names):
            print(COLUMNS.format(name, goal, *scored(splits, target, seconds)), flush=True)
