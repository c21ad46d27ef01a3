"""python benchmarks/synthesis/corpus.py [FILE ...]: checks the tasks of benchmarks/corpus.

As a module, it reads those tasks and draws their rows.
"""

import random
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from task import Case, Source, Task, rows_text

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Datum, Form, Symbol
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read
from stlisp.types.evolve import Evolve

FOLDER = Path(__file__).parent.parent / "corpus"
FITTING, DEVELOPMENT, SEALED = PARTS = "fitting", "development", "sealed"
DRAWS = 160
STEPS = 100_000_000
TEST_ROWS = 100
FEWEST_INPUTS = 10
COMMONEST_RESULT = 0.7  # the largest share of the rows that one result may have


@dataclass(frozen=True)
class Entry:
    """A task of the corpus, as it is written."""

    topic: str
    name: str
    family: str
    parameters: tuple[tuple[str, str], ...]  # names and types
    result: str
    body: str
    inputs: str
    also: str
    prelude: str  # the definitions that the signature and `also` need

    @property
    def part(self) -> str:
        tenth = zlib.crc32(self.family.encode()) % 10
        return SEALED if tenth % 5 == 0 else DEVELOPMENT if tenth == 1 else FITTING

    @property
    def header(self) -> str:
        parameters = " ".join(f"({name} {type_})" for name, type_ in self.parameters)
        return f"({self.name} {parameters}) -> {self.result}"

    def posed(self, examples: list[Case], options: str = "") -> tuple[Session, Evolve]:
        """Checks an `evolve` of this task in a new session, without running it."""
        session, blocks = Session(), "" if ":using" in options else f":also ({self.also})"
        session.execute(as_source(self.prelude, self.topic))
        text = f"(evolve {self.header} :examples {rows_text(examples)} {blocks} {options})"
        [form] = session.check(as_source(text, self.name))
        return session, form

    def task(self, rows: list[Case], examples: int) -> Task:
        """A task with few distinct inputs keeps a third of them for the test."""
        examples = min(examples, len(rows) * 2 // 3)
        types, test = [type_ for _, type_ in self.parameters], rows[examples:][-TEST_ROWS:]
        name = f"{self.topic}/{self.name}"
        return Task(name, types, self.result, rows[:examples], test, self.prelude, self.also)


def _names(datum: Datum) -> Iterator[str]:
    if isinstance(datum, Symbol):
        yield datum.name
    elif isinstance(datum, Form | Brackets):
        for item in datum.items:
            yield from _names(item)


def _prelude(needs: Iterable[Datum], definitions: dict[str, Form]) -> str:
    needed: set[str] = set()
    pending = [name for datum in needs for name in _names(datum)]
    while pending:
        if (name := pending.pop()) in definitions and name not in needed:
            needed.add(name)
            pending.extend(_names(definitions[name]))
    return "".join(f"{flat(form)}\n" for name, form in definitions.items() if name in needed)


def entries(path: Path) -> list[Entry]:
    forms = read(load(path))
    definitions = {next(_names(form.items[1])): form for form in forms if flat(form).startswith("(define")}
    found = []
    for form in (form for form in forms if flat(form.items[0]) == "task"):
        _, header, _, result, _, _, family, _, inputs, _, also, body = form.items
        name, *parameters = header.items
        typed = tuple((flat(each.items[0]), flat(each.items[1])) for each in parameters)
        prelude = _prelude([*(each.items[1] for each in parameters), result, also], definitions)
        texts = flat(result), flat(body), flat(inputs), flat(also)[1:-1]
        found.append(Entry(path.stem, name.name, family.value, typed, *texts, prelude))
    return found


def functions(path: Path) -> list[str]:
    """Names the functions that a file defines."""
    headers = (form.items[1] for form in read(load(path)) if flat(form.items[0]) == "define")
    return [flat(header.items[0]) for header in headers if isinstance(header, Form)]


def topics() -> list[Path]:
    return [path for path in sorted(FOLDER.glob("*.stl")) if path.stem != "common"]


def session_of(path: Path) -> Session:
    session = Session()
    session.execute(load(path))
    return session


def draw(session: Session, entry: Entry, row: str, count: int = DRAWS) -> list[Any]:
    """Gives the values of an expression of the task's arguments, on random ones."""
    seeding = f"(set-random-seed! {zlib.crc32(entry.name.encode())})"
    text = f"{seeding} (with-steps {STEPS} (repeatedly {count} (lambda () (let {entry.inputs} {row}))))"
    return session.execute(as_source(text, entry.name)).value()


def _shown_row(entry: Entry) -> str:
    """Gives an expression for the texts of the task's arguments and of its result."""
    names = [name for name, _ in entry.parameters]
    shown = [f"(library.show (the {type_} {name}))" for name, type_ in entry.parameters]
    return f"[{' '.join(shown)} (library.show ({entry.name} {' '.join(names)}))]"


def _cases(shown: list[list[str]]) -> list[Case]:
    distinct = {tuple(inputs): result for *inputs, result in shown}
    return [([*map(Source, inputs)], Source(result)) for inputs, result in distinct.items()]


def rows(session: Session, entry: Entry, count: int = DRAWS) -> list[Case]:
    """Draws rows with distinct inputs."""
    return _cases(draw(session, entry, _shown_row(entry), count))


def _chosen_inputs(path: Path) -> dict[str, list[Form]]:
    """Gives the arguments that were chosen for a topic's tasks, by the name of the task."""
    forms = [form for file in (FOLDER / "chosen").glob(path.name) for form in read(load(file))]
    return {form.items[1].name: list(form.items[2:]) for form in forms}


def _chosen_rows(session: Session, entry: Entry, inputs: list[Form]) -> list[Case]:
    parameters = " ".join(f"({name} {type_})" for name, type_ in entry.parameters)
    function = f"(lambda ({parameters}) {_shown_row(entry)})"
    calls = " ".join(f"({function} {' '.join(map(flat, each.items))})" for each in inputs)
    return _cases(session.execute(as_source(f"(with-steps {STEPS} [{calls}])", entry.name)).value())


@cache
def drawn(part: str) -> list[tuple[Entry, list[Case]]]:
    found = []
    for path in topics():
        session = session_of(path)
        found += [(entry, rows(session, entry)) for entry in entries(path) if entry.part == part]
    return found


def tasks(part: str, examples: int) -> list[Task]:
    return [entry.task(rows, examples) for entry, rows in drawn(part)]


@cache
def chosen(part: str) -> list[tuple[Entry, list[Case], list[Case]]]:
    """Gives each task that has chosen rows, those rows, and its drawn test rows with other inputs."""
    found = []
    for path in topics():
        session, inputs = session_of(path), _chosen_inputs(path)
        for entry in (each for each in entries(path) if each.part == part and each.name in inputs):
            examples = _chosen_rows(session, entry, inputs[entry.name])
            test = [row for row in rows(session, entry) if row not in examples]
            found.append((entry, examples, test[-TEST_ROWS:]))
    return found


def chosen_tasks(part: str) -> list[Task]:
    return [replace(entry.task(test, 0), train=examples) for entry, examples, test in chosen(part)]


def on_topic(topic: str, part: str, examples: int) -> list[Task]:
    """Gives the tasks of the files whose names start with this word."""
    return [each for each in tasks(part, examples) if each.name.startswith(f"{topic}-")]


def shuffled(part: str, examples: int) -> list[Task]:
    """Deals each task's results out among its inputs anew, so that no function is meant."""
    found = []
    for entry, rows in drawn(part):
        inputs, results = zip(*rows, strict=True)
        dealt = random.Random(entry.name).sample(results, len(results))
        found.append(entry.task(list(zip(inputs, dealt, strict=True)), examples))
    return found


def _fault(session: Session, entry: Entry, inputs: list[Form]) -> str | None:
    try:
        Session().check(as_source(f"{entry.prelude}(define {entry.header} {entry.body})", entry.name))
        results = [result for _, result in rows(session, entry)]
        if inputs and len(_chosen_rows(session, entry, inputs)) < len(inputs):
            return "a row is chosen twice"
    except Error as error:
        return str(error)
    if len(results) < FEWEST_INPUTS:
        return f"only {len(results)} distinct inputs are drawn"
    result, count = Counter(results).most_common(1)[0]
    if count > COMMONEST_RESULT * len(results):
        return f"{count} of {len(results)} rows give {result.text}"
    return None


def faults(path: Path) -> list[str]:
    session, inputs = session_of(path), _chosen_inputs(path)
    found = dict.fromkeys(inputs, "rows are chosen for it, but it is not a task") | {
        entry.name: _fault(session, entry, inputs.get(entry.name, [])) for entry in entries(path)
    }
    return [f"{name}: {fault}" for name, fault in found.items() if fault]


if __name__ == "__main__":
    found = []
    for topic in [*map(Path, sys.argv[1:])] or topics():
        print(f"{topic.name}: {len(entries(topic))} tasks", *(each := faults(topic)), sep="\n")
        found += each
    sys.exit(bool(found))
