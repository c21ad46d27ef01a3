"""Suites that are read from files. docs/design/auto.md gives their formats and where they are published."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from task import Case, Source, Task, text

INTS, STRINGS = "(List Int)", "(List String)"
SPACE, NEWLINE = "#\\space", "#\\newline"
_WORTH = {1: "aeilnorstu", 2: "dg", 3: "bcmp", 4: "fhvwy", 5: "k", 8: "jx", 10: "qz"}
_TILES = {letter: points for points, letters in _WORTH.items() for letter in letters}
SCRABBLE = f"[{' '.join(str(_TILES.get(chr(code).lower(), 0)) for code in range(128))}]"


def _chars(letters: str) -> str:
    return " ".join(f"#\\{letter}" for letter in letters)


# The argument types, the result type, and the suite's own constants, less its random ones.
PSB1 = {
    "checksum": (["String"], "String", f'"Check sum is " {SPACE} 64'),
    "collatz-numbers": (["Int"], "Int", "0 1"),
    "compare-string-lengths": (["String"] * 3, "Bool", ""),
    "count-odds": ([INTS], "Int", "0 1 2"),
    "digits": (["Int"], "String", NEWLINE),
    "double-letters": (["String"], "String", "#\\!"),
    "even-squares": (["Int"], "String", ""),
    "for-loop-index": (["Int"] * 3, "String", ""),
    "grade": (["Int"] * 5, "String", '"Student has a " " grade." "A" "B" "C" "D" "F"'),
    "last-index-of-zero": ([INTS], "Int", "0"),
    "median": (["Int"] * 3, "Int", ""),
    "mirror-image": ([INTS, INTS], "Bool", ""),
    "negative-to-zero": ([INTS], INTS, "0 []"),
    "number-io": (["Int", "Float"], "Float", ""),
    "pig-latin": (["String"], "String", f'"ay" {SPACE} {_chars("aeiou")} "aeiou"'),
    "replace-space-with-newline": (["String"], "(Tuple String Int)", f"{SPACE} {NEWLINE}"),
    "scrabble-score": (["String"], "Int", SCRABBLE),
    "small-or-large": (["Int"], "String", '"small" "large"'),
    "smallest": (["Int"] * 4, "Int", ""),
    "string-differences": (["String"] * 2, "String", f"{SPACE} {NEWLINE}"),
    "string-lengths-backwards": ([STRINGS], "String", ""),
    "sum-of-squares": (["Int"], "Int", "0 1"),
    "super-anagrams": (["String"] * 2, "Bool", ""),
    "syllables": (["String"], "String", f'"The number of syllables is " {_chars("aeiouy")} "aeiouy"'),
    "vector-average": (["(List Float)"], "Float", ""),
    "vectors-summed": ([INTS, INTS], INTS, "[]"),
    "wallis-pi": (["Int"], "Float", ""),
    "word-stats": (
        ["String"],
        "String",
        f'{_chars(".?!")} {SPACE} #\\tab {NEWLINE} [] "words of length " ": " "number of sentences: " '
        '"average sentence length: "',
    ),
    "x-word-lines": (["String", "Int"], "String", f"{SPACE} {NEWLINE}"),
}
ROUNDED = {"wallis-pi": 1e-5}  # its results are given to five decimals


def _case(record: dict[str, Any], result: str) -> Case:
    return record["in"], tuple(record["out"]) if result.startswith("(Tuple") else record["out"]


def everyday() -> list[Task]:
    tasks = []
    for path in sorted((Path(__file__).parent / "everyday").glob("*.json")):
        task = json.loads(path.read_text(encoding="utf-8"))
        train, test = ([_case(case, task["result"]) for case in task[part]] for part in ("train", "test"))
        tasks.append(Task(path.stem, task["arguments"], task["result"], train, test))
    return tasks


def psb1(folder: Path) -> list[Task]:
    tasks = []
    for name, (arguments, result, constants) in PSB1.items():
        files = (folder / name / f"{part}.jsonl" for part in ("train", "test"))
        lines = (file.read_text(encoding="utf-8").splitlines() for file in files)
        train, test = ([_case(json.loads(line), result) for line in part] for part in lines)
        tasks.append(Task(name, arguments, result, train, test, "", constants, ROUNDED.get(name, 1e-6)))
    return tasks


def _literal(record: dict[str, Any]) -> Any:
    if "stl" in record:
        return Source(record["stl"])
    return tuple(record["tuple"]) if "tuple" in record else record


def json_lines(path: Path) -> list[Task]:
    records = (json.loads(line, object_hook=_literal) for line in path.read_text("utf-8").splitlines())
    return [
        Task(
            *(record[key] for key in ("name", "args", "result", "train", "test")),
            prelude=record.get("prelude", ""),
            constants=record.get("constants", ""),
        )
        for record in records
    ]


def write_json_lines(tasks: list[Task], path: Path) -> None:
    """Writes tasks as a suite, for a release that lacks functions with which the corpus draws its rows."""

    def rows(cases: Sequence[Case]) -> list[Any]:
        return [[[{"stl": text(each)} for each in inputs], {"stl": text(result)}] for inputs, result in cases]

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for task in tasks:
            record = {
                "name": task.name,
                "args": task.arguments,
                "result": task.result,
                "prelude": task.prelude,
            }
            record |= {"constants": task.constants, "train": rows(task.train), "test": rows(task.test)}
            print(json.dumps(record), file=file)
