"""Reads, evolves, and prints the program under a comment that says how good it is.

The scores come from running the printed program in a session of its own, so they are of what the user gets.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

from stlisp.background import in_background
from stlisp.data.rows import loading, rows_of
from stlisp.data.table import DataError, Table
from stlisp.diagnostics import Error, Source, Stage
from stlisp.learn import formulas, scores
from stlisp.learn.options import Options
from stlisp.learn.scores import FAILED, Outcomes
from stlisp.learn.task import ARGUMENT, Task
from stlisp.machine.bulk import encode_all
from stlisp.machine.values import Data, Value
from stlisp.progress import display
from stlisp.search.driver import Search
from stlisp.search.progress import Candidate
from stlisp.session import Session
from stlisp.syntax.datum import Datum, Literal, form
from stlisp.syntax.printer import literal_text, pretty
from stlisp.types.evolve import Evolve
from stlisp.types.rows import Rows
from stlisp.types.show import function_parts
from stlisp.types.terms import LIST, OPTION
from stlisp.types.tree import Local


def learn(options: Options) -> None:
    try:
        search, text, report = _learned(options)
    except DataError as error:
        raise error.blaming() from None
    print("".join(f"; {line}".rstrip() + "\n" for line in report), text, sep="\n", flush=True)
    if not sys.stdout.isatty():
        print(*report, sep="\n", file=sys.stderr)
    if options.plot:
        from stlisp.search.numeric.plots import save_fit

        save_fit(search, options.plot)


def _learned(options: Options) -> tuple[Search, str, list[str]]:
    session = Session()
    with loading():
        task = Task(options, session.environment.namespace.type_names())
        if task.result != "Float" and (options.notation or options.plot):
            raise Error.at(
                Stage.USAGE, f"--notation and --plot are for formulas, but {task.target} is a class"
            )
        formulas.check_extras(options)
        step = _evolve_step(session, task, options)
        rows, *_ = (rows_of(table, step.arguments, step.result, task.target) for table in task.tables)
        task.refuse_one_result([result for _, result in rows])
        in_background(session.warm_up).result()
        search = Search(replace(step, data=Rows(given=rows)), session.compiler)
    learned = search.run(display())
    if options.size is not None:
        learned = search.keep(_of_size(search, options.size))
    task.narrow_to(learned.body)
    text = _text([*task.types(), form("define", *task.header(), learned.body), *task.application()])
    held = {id(row.arguments[0]) for row in search.problem.holdout}
    with loading():
        sets = list(_outcomes(task, text, [id(record) in held for record, _ in rows]))
    report = [
        f"Learned from {options.data}. To apply it to a file: stlisp THIS-FILE.stl DATA",
        *task.notes,
        "",
    ]
    if task.result == "Float":
        report += [
            *scores.of_numbers(sets),
            "",
            *formulas.described(search, task.target, learned.body, options.notation),
        ]
    else:
        report += scores.of_classes(sets)
    return search, text, list(map(_visible, report))


def _visible(line: str) -> str:
    """So that no text can end a comment or move the cursor."""
    return "".join(char if char.isprintable() else literal_text(char)[1:-1] for char in line)


def _text(forms: Iterable[Datum]) -> str:
    blocks = [pretty(datum) for datum in forms]
    return "".join(
        ("\n" if block.startswith(("(define ", "(for ")) else "") + block + "\n" for block in blocks
    ).strip()


def _evolve_step(session: Session, task: Task, options: Options) -> Evolve:
    settings = [item for name, value in options.search.items() for item in (f":{name}", Literal(value))]
    evolve = form("evolve", *task.header(), ":data", Literal(str(options.data)), *settings)
    [step] = session.check(Source("<learn>", _text([*task.types(), evolve])))
    assert isinstance(step, Evolve)
    return step


def _of_size(search: Search, size: int) -> Candidate:
    front = search.front()
    fitting = [candidate for candidate in front if candidate.size <= size]
    if not fitting:
        raise Error.at(Stage.USAGE, f"--size is {size}, but the smallest program has size {front[0].size}")
    return fitting[-1]


def _outcomes(task: Task, program: str, is_held: Sequence[bool]) -> Iterator[Outcomes]:
    predictor = _Predictor(task, program)
    wanted, got = predictor.run(task.tables[0])
    for title, side in ("training", False), ("held-out", True):
        if side in is_held:
            chosen = [each == side for each in is_held]
            yield Outcomes(title, list(compress(wanted, chosen)), list(compress(got, chosen)))
    for table in task.tables[1:]:
        yield Outcomes("test", *predictor.run(table))


class _Predictor:
    def __init__(self, task: Task, program: str) -> None:
        self._task, self._session, self._labels = task, Session(), task.labels
        attempt = form(
            "try", form("library.Option.Some", form(task.name, ARGUMENT)), form("_", "library.Option.None")
        )
        every = form(
            "define", form("every", "rows"), form("map", form("lambda", form(ARGUMENT), attempt), "rows")
        )
        self._session.execute(Source("<learned>", f"{program}\n{pretty(every)}"))
        self._row, self._result = function_parts(self._session.environment.function(task.name).scheme.type)

    def run(self, table: Table) -> tuple[list[str | float], list[str | float]]:
        """The table's results, and the program's."""
        rows = rows_of(table, [Local(ARGUMENT, self._row)], self._result, self._task.target)
        compiler = self._session.compiler
        function, runtime = compiler.function(self._session.environment.function("every")), compiler.runtime
        answers = runtime.call(
            function,
            [runtime.add_slice(encode_all(runtime.codecs, self._row, [record for record, _ in rows]))],
        )
        failed = math.nan if self._task.result == "Float" else FAILED
        options = runtime.decode(LIST(OPTION(self._result)), answers)
        got = [self._shown(option.fields[0]) if option.fields else failed for option in options]
        return [self._shown(result) for _, result in rows], got

    def _shown(self, value: Value) -> str | float:
        if isinstance(value, float | str):
            return value
        if isinstance(value, Data) and self._labels:
            return self._labels[value.variant.name]
        compiler = self._session.compiler
        return compiler.show(self._result, compiler.runtime.encode(self._result, value))
