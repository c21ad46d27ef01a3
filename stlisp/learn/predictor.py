"""Runs the printed program in a session of its own, so that the scores are those of what the user gets."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import cast

import numpy as np

from stlisp.data.table import Table
from stlisp.diagnostics import Source
from stlisp.learn.scores import FAILED, MOST_CLASSES_SHOWN, Outcomes, Shown
from stlisp.learn.task import Task
from stlisp.machine.bulk import encode_all
from stlisp.machine.values import Value
from stlisp.machine.words import Word
from stlisp.search.classify.chances import Chances
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, form
from stlisp.syntax.printer import flat
from stlisp.types.show import function_parts
from stlisp.types.terms import Type

_ATTEMPTS = """
(define (attempts rows)
  (let ((answers (map (lambda (row) (try [({name} row)] (_ []))) rows))
        (shares (map (lambda (row) (try (chances row) (_ (repeat {classes} 0.0)))) rows)))
    (tuple (map length answers) (flatten answers) (flatten shares))))
"""


class Predictor:
    def __init__(self, task: Task, program: str, chances: Chances | None) -> None:
        self._task, session = task, Session()
        is_ranked = chances is not None and len(chances.classes) <= MOST_CLASSES_SHOWN
        classes, _, of_all = chances if chances and is_ranked else ([], [], Brackets(()))
        self._classes = [task.spelled(each) or flat(each) for each in classes]
        ranking = flat(task.definition("chances", form("List", "Float"), of_all))
        attempts = _ATTEMPTS.format(name=task.name, classes=len(classes))
        session.execute(Source("<learned>", "\n".join([program, ranking, attempts])))
        self._row, self._result = function_parts(session.environment.function(task.name).scheme.type)
        self._compiler = session.compiler
        self._attempts = session.compiler.function(session.environment.function("attempts"))

    def outcomes(self, is_held_out: Sequence[bool]) -> Iterator[Outcomes]:
        learned_from, *tests = self._task.tables
        _, wanted, got, weights, chances = self._run("", learned_from)
        for title, side in ("training", False), ("held-out", True):
            if side in is_held_out:
                chosen = np.equal(is_held_out, side)
                results = list(compress(wanted, chosen)), list(compress(got, chosen))
                yield Outcomes(title, *results, weights[chosen], {k: v[chosen] for k, v in chances.items()})
        for table in tests:
            yield self._run("test", table)

    def _run(self, title: str, table: Table) -> Outcomes:
        runtime = self._compiler.runtime
        records, results = self._task.typed(table, self._row, self._result)
        attempts = runtime.call(self._attempts, [self._words(self._row, records)])
        has_answers, answers, shares = runtime.items(attempts)
        chances = np.array(runtime.items(shares), np.int64).view(np.float64).reshape(len(table), -1).T
        succeeded = runtime.items(has_answers)
        got = iter(self._all_shown(answers))
        wanted = self._all_shown(self._words(self._result, results))
        failed = np.full(np.shape(wanted[0]), np.nan) if self._task.is_formula else FAILED
        predicted = [next(got) if each else failed for each in succeeded]
        weights = np.array(self._task.weights(table), np.float64)
        return Outcomes(title, wanted, predicted, weights, dict(zip(self._classes, chances, strict=True)))

    def _words(self, type_: Type, values: Sequence[Value]) -> Word:
        runtime = self._compiler.runtime
        return runtime.add_slice(encode_all(runtime.codecs, type_, values))

    def _all_shown(self, results: Word) -> list[Shown]:
        """Shows a list that is in the machine. All are decoded first, since showing may move them."""
        runtime = self._compiler.runtime
        words, decode = runtime.items(results), runtime.codecs[self._result].decode
        values = {word: decode(word) for word in set(words)}
        shown = {word: self._shown(value) for word, value in values.items()}
        return list(map(shown.__getitem__, words))

    def _shown(self, value: Value) -> Shown:
        if isinstance(value, float) or self._task.is_formula:
            return cast(Shown, value)
        if (label := self._task.spelled(value)) is not None:
            return label
        return self._compiler.show(self._result, self._compiler.runtime.encode(self._result, value))
