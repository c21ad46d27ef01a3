"""Runs the printed program in a session of its own, so that the scores are those of what the user gets."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

from stlisp.data.rows import rows_of
from stlisp.data.table import Table
from stlisp.diagnostics import Source
from stlisp.learn.scores import FAILED, Outcomes
from stlisp.learn.task import ARGUMENT, Task
from stlisp.machine.values import Data, Value
from stlisp.session import Session
from stlisp.syntax.printer import literal_text
from stlisp.types.show import function_parts
from stlisp.types.terms import LIST, OPTION
from stlisp.types.tree import Local

_ATTEMPTS = "(define (attempts rows) (map (lambda (row) (try (Option.Some ({} row)) (_ Option.None))) rows))"


class Predictor:
    def __init__(self, task: Task, program: str) -> None:
        self._task, self._labels, session = task, task.labels, Session()
        session.execute(Source("<learned>", f"{program}\n{_ATTEMPTS.format(task.name)}"))
        self._row, self._result = function_parts(session.environment.function(task.name).scheme.type)
        self._compiler = session.compiler
        self._attempts = session.compiler.function(session.environment.function("attempts"))

    def outcomes(self, is_held_out: Sequence[bool]) -> Iterator[Outcomes]:
        learned_from, *tests = self._task.tables
        wanted, got = self._run(learned_from)
        for title, side in ("training", False), ("held-out", True):
            if side in is_held_out:
                chosen = [each == side for each in is_held_out]
                yield Outcomes(title, list(compress(wanted, chosen)), list(compress(got, chosen)))
        for table in tests:
            yield Outcomes("test", *self._run(table))

    def _run(self, table: Table) -> tuple[list[str | float], list[str | float]]:
        """The table's results, and the program's."""
        rows = rows_of(table, [Local(ARGUMENT, self._row)], self._result, self._task.target)
        runtime = self._compiler.runtime
        records = runtime.encode(LIST(self._row), [record for record, _ in rows])
        answers = runtime.decode(LIST(OPTION(self._result)), runtime.call(self._attempts, [records]))
        failed = math.nan if self._task.is_formula else FAILED
        got = [self._shown(answer.fields[0]) if answer.fields else failed for answer in answers]
        return [self._shown(result) for _, result in rows], got

    def _shown(self, value: Value) -> str | float:
        if isinstance(value, float | str):
            return value
        if isinstance(value, int):
            return literal_text(value)
        if isinstance(value, Data) and self._labels:
            return self._labels[value.variant.name]
        return self._compiler.show(self._result, self._compiler.runtime.encode(self._result, value))
