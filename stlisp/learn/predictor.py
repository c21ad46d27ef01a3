"""Runs the printed program in a session of its own, so that the scores are those of what the user gets."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

from stlisp.data.table import Table
from stlisp.diagnostics import Source
from stlisp.learn.scores import FAILED, Outcomes
from stlisp.learn.task import Task
from stlisp.machine.bulk import encode_all
from stlisp.machine.values import Data, Value
from stlisp.machine.words import Word
from stlisp.session import Session
from stlisp.syntax.printer import literal_text
from stlisp.types.show import function_parts
from stlisp.types.terms import Type

_ATTEMPTS = """
(define (attempts rows)
  (let ((answers (map (lambda (row) (try [({} row)] (_ []))) rows)))
    (tuple (map length answers) (flatten answers))))
"""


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
        """Returns the table's results, and the program's."""
        runtime = self._compiler.runtime
        records, results = self._task.typed(table, self._row, self._result)
        has_answers, answers = runtime.items(runtime.call(self._attempts, [self._words(self._row, records)]))
        succeeded = runtime.items(has_answers)
        got, failed = iter(self._all_shown(answers)), math.nan if self._task.is_formula else FAILED
        wanted = self._all_shown(self._words(self._result, results))
        return wanted, [next(got) if each else failed for each in succeeded]

    def _words(self, type_: Type, values: Sequence[Value]) -> Word:
        runtime = self._compiler.runtime
        return runtime.add_slice(encode_all(runtime.codecs, type_, values))

    def _all_shown(self, results: Word) -> list[str | float]:
        """Shows a list that is in the machine. All are decoded first, since showing may move them."""
        runtime = self._compiler.runtime
        words, decode = runtime.items(results), runtime.codecs[self._result].decode
        values = {word: decode(word) for word in set(words)}
        shown = {word: self._shown(value) for word, value in values.items()}
        return list(map(shown.__getitem__, words))

    def _shown(self, value: Value) -> str | float:
        if isinstance(value, float | str):
            return value
        if isinstance(value, int):
            return literal_text(value)
        if isinstance(value, Data) and self._labels:
            return self._labels[value.variant.name]
        return self._compiler.show(self._result, self._compiler.runtime.encode(self._result, value))
