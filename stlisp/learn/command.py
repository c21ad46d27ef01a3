"""Reads, evolves, and prints the program under a comment that says how good it is."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from stlisp.background import in_background
from stlisp.data.rows import loading
from stlisp.data.table import DataError
from stlisp.diagnostics import NOWHERE, Error, Source, Stage
from stlisp.learn import classes, formulas, scores
from stlisp.learn.options import Options
from stlisp.learn.predictor import Predictor
from stlisp.learn.task import Task
from stlisp.notices import remark
from stlisp.progress import display
from stlisp.search.driver.search import Search
from stlisp.search.grammar.expressions import head
from stlisp.search.predicates.classes import has_classes
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Datum, Literal, form
from stlisp.syntax.printer import literal_text, pretty
from stlisp.types.evolve import Evolve
from stlisp.types.rows import Rows

MOST_ROWS = 200_000  # for the search: more would teach a short program nothing, and are only scored


def learn(options: Options) -> None:
    try:
        (_learn_function if options.ode is None else _learn_equations)(options)
    except DataError as error:
        raise error.blaming() from None


def _learn_function(options: Options) -> None:
    with loading():
        task, search, is_held_out = _prepared(options)
    body = _evolved(search, options.size)
    task.narrow_to(body)
    rule = form("define", *task.header(), body)
    program = _text([*task.types(), rule, *task.application(task.name)])
    chances = search.chances() if has_classes(search.problem) else None
    with loading():
        outcomes = list(Predictor(task, program, chances).outcomes(is_held_out))
    if chances and options.chance is not None:
        program = _text(classes.chance_program(task, rule, chances, options.chance))
    report = [*task.notes, ""]
    report += (scores.of_numbers if task.is_formula else scores.of_classes)(outcomes)
    report += classes.advice(outcomes[0]) if options.chance is None and not task.is_formula else ()
    report += formulas.described(search, task, body, options.notation, is_held_out) if task.is_formula else ()
    _print(options, report, program)
    if options.plot:
        formulas.plot(search, options.plot)


def _learn_equations(options: Options) -> None:
    from stlisp.learn.ode import command

    with _unplaced():
        report, forms = command.learn(options)
    _print(options, report, _text(forms))


def _prepared(options: Options) -> tuple[Task, Search, list[bool]]:
    """Sets up the search, and says which rows it holds out. A bad file fails here, and wastes no search."""
    session = Session()
    task = Task(options, session.environment.namespace.type_names())
    formulas.check_options(options, task)
    settings: list[Datum | str] = [
        item for name, value in options.search.items() for item in (f":{name}", Literal(value))
    ]
    settings += [":units", Brackets(tuple(map(Literal, options.units)))] if options.units else []
    evolve = form("evolve", *task.header(), ":data", Literal(str(options.data)), *settings)
    [step] = session.check(Source("<learn>", _text([*task.types(), evolve])))
    assert isinstance(step, Evolve)
    (records, results), *_ = (task.typed(table, step.arguments[0].type, step.result) for table in task.tables)
    task.refuse_one_result(results)
    is_drawn = _drawn(len(results), int(options.search.get("seed", 0)))
    rows = list(zip(compress(records, is_drawn), compress(results, is_drawn), strict=True))
    in_background(session.warm_up).result()
    weights = classes.weights(options, task, results)
    weights = weights and list(compress(weights, is_drawn))
    units = task.tables[0].units([*task.row.fields, task.target])
    data = Rows(given=rows, weights=weights, units=units, target=task.target)
    with _unplaced():
        search = Search(replace(step, data=data), session.compiler)
    classes.check_chance(options, task, search.problem)
    fitted = {id(row.arguments[0]) for row in search.problem.data}
    is_held_out = ~is_drawn
    is_held_out[is_drawn] = [id(record) not in fitted for record, _ in rows]
    return task, search, is_held_out.tolist()


@contextmanager
def _unplaced() -> Iterator[None]:
    """Takes the places off an error, since they are in an `evolve` that the user never wrote."""
    try:
        yield
    except Error as error:
        raise Error(*(replace(each, span=NOWHERE, related=()) for each in error.diagnostics)) from None


def _drawn(count: int, seed: int) -> NDArray[np.bool_]:
    """Draws the rows that go to the search, and returns them as a mask."""
    return np.random.default_rng(seed % 2**64).permutation(count) < MOST_ROWS


def _evolved(search: Search, size: int | None) -> Datum:
    search.restart_clock()
    with _unplaced():
        learned = search.run(display())
    if size is None:
        return learned.body
    front = search.front()
    fitting = [candidate for candidate in front if candidate.size <= size]
    if not fitting:
        raise Error.at(Stage.USAGE, f"--size is {size}, but the smallest program has size {front[0].size}")
    return search.keep(fitting[-1]).body


def _text(forms: Iterable[Datum]) -> str:
    """Prints the forms with the types together, and a blank line before each other form."""
    return "\n".join("\n" * (head(datum) in ("define", "for")) + pretty(datum) for datum in forms)


def _visible(line: str) -> str:
    """Escapes control characters, so that no text can end a comment or move the cursor."""
    return "".join(char if char.isprintable() else literal_text(char)[1:-1] for char in line)


def _print(options: Options, report: list[str], program: str) -> None:
    title = f"Learned from {options.data}. To apply it to a file: stlisp THIS-FILE.stl DATA"
    report = list(map(_visible, [title, *report]))
    print(*(f"; {line}".rstrip() for line in report), "", program, sep="\n", flush=True)
    if not sys.stdout.isatty():
        remark("\n".join(report))
