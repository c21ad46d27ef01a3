"""Runs passes of growing effort, each from an empty pool, and proposes what they find.

A pass works on a few rows of different shapes. Rows that refute its programs join those, and it starts again.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from stlisp.search.confidence.judge import FEWEST_FOR_A_SLIP
from stlisp.search.confidence.texts import shape
from stlisp.search.enumerate.meter import HaltedError
from stlisp.search.grammar.expressions import measure
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.progress import TRANSFORMING_STAGES
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays
from stlisp.search.transform.cases import Cases
from stlisp.search.transform.explaining import Explainer
from stlisp.search.transform.operations import Operations
from stlisp.search.transform.parts import Parts
from stlisp.search.transform.pool import Node, Pool
from stlisp.search.transform.ranking import Ranker
from stlisp.search.transform.tables import look_up
from stlisp.search.transform.writing import Writer
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.printer import flat


class Pass(NamedTuple):
    applications: int  # of operations, in enumerating parts
    is_eager: bool = True  # whether it tries cases, and every reading of a text as a date or a number


STAGE, RIVAL = TRANSFORMING_STAGES
PASSES = Pass(2000, is_eager=False), Pass(6000), Pass(30_000)
ROWS_READ, FIRST_ROWS, ROWS_ADDED, RESTARTS = 400, 10, 3, 3
LONGEST_TEXT = 500
RIVALS, MOST_CASES, WORK_ON_CASES = 5, 6, 4
USUAL_BITS, BITS_PER_ROW = 140, 8  # a longer program does little but list the rows
LEAST_CONFIDENCE = 0.04


class Transformer:
    stage = STAGE

    def __init__(self, run: Run) -> None:
        self._run, self._form, self._examples = run, run.problem.form, run.problem.examples
        self._operations = Operations(run.verifier)
        self._writer = Writer(self._operations, self._form)
        self.passes = 0
        run.archive.mark_simplified(STAGE, RIVAL)  # an edit could make a table answer for any key

    def step(self) -> bool:
        """Runs one pass. If it is halted, the next step runs the same pass again."""
        rows = self._first_rows()
        with suppress(HaltedError):
            for _ in range(RESTARTS + 1 if rows else 0):
                if not (refuting := self._attempt(rows, PASSES[self.passes])):
                    break
                rows += refuting
            self.passes += 1
        return self.passes < len(PASSES)

    def save(self) -> Arrays:
        return {"counts": np.array([self.passes], np.int64)}

    def load(self, state: Arrays) -> None:
        [self.passes] = counts_in(state, 1)
        require(self.passes <= len(PASSES))

    def _spend(self, evaluations: int) -> None:
        self._run.count(min(evaluations, self._run.allowance))
        if self._run.stop or not self._run.allowance:
            raise HaltedError

    def _texts(self, number: int) -> list[str]:
        row = self._examples[number]
        return [each for each in (*row.arguments, row.result) if isinstance(each, str)]

    def _is_short(self, number: int) -> bool:
        return all(len(each) <= LONGEST_TEXT for each in self._texts(number))

    def _first_rows(self) -> list[int]:
        """Takes a row of each shape in turn."""
        by_shape: dict[object, list[int]] = {}
        for number in filter(self._is_short, range(len(self._examples))[:ROWS_READ]):
            by_shape.setdefault(tuple(map(shape, self._texts(number))), []).append(number)
        dealt = [each for each in chain.from_iterable(zip_longest(*by_shape.values())) if each is not None]
        return sorted(dealt[:FIRST_ROWS])

    def _attempt(self, numbers: list[int], effort: Pass) -> list[int]:
        """Returns some other rows that refute what it found, if nothing that it found fits."""
        form, rows = self._form, [self._examples[number] for number in numbers]
        columns = zip(*(row.arguments for row in rows), strict=True)
        arguments = [(each.type, column) for each, column in zip(form.arguments, columns, strict=True)]
        pool = Pool(self._operations, arguments, tuple(row.result for row in rows), self._spend)
        given = [each.datum.value for each in form.also if isinstance(each.datum, Literal)]
        quorum = max(1, len(rows) // 4) if effort.is_eager else len(rows)
        parts = Parts(pool, [str(each) for each in given if isinstance(each, str)], quorum)
        parts.grow(effort.applications)
        explainer = Explainer(pool, form.result, effort.is_eager)
        cases = Cases(pool, explainer, form.result, parts.delimiters, WORK_ON_CASES * effort.applications)
        found = cases.solve(pool.rows, min(MOST_CASES, (len(rows) + 1) // 2 + 1) if effort.is_eager else 1)
        is_short = found is not None and found.cost <= BIT * (USUAL_BITS + BITS_PER_ROW * len(rows))
        refuting = self._propose(self._bodies(found, RIVALS), numbers) if found and is_short else []
        if effort.is_eager and not refuting and not self._run.is_sure:
            self._look_up(pool, needs_closure=self.passes < len(PASSES) - 1 or self._run.solved)
            if len(self._examples) >= FEWEST_FOR_A_SLIP and (near := cases.all_but_one()):
                self._propose(self._bodies(near, 1), numbers)
        return refuting

    def _look_up(self, pool: Pool, needs_closure: bool) -> None:
        if found := look_up(pool, self._run.problem, needs_closure):
            self._propose([(self._writer.table(*found), STAGE)], [], is_wary=False)

    def _bodies(self, node: Node, most: int) -> Iterator[tuple[Datum, str]]:
        """Gives each body with its stage. Any that costs no more than the best is a first choice too."""
        reader = self._run.judge.reader
        ranker = Ranker(reader.probes or [self._examples[0].arguments], are_given=bool(reader.inputs))
        for term in (terms := ranker.best(node, most)):
            yield self._writer.body(term), STAGE if term.cost <= terms[0].cost else RIVAL

    def _is_coincidence(self, body: Datum) -> bool:
        """Says whether a body fits with hardly a chance of being meant. It would cut other stages short."""
        fit = self._run.verifier.score(body, STAGE)
        return not fit.wrong and self._run.judge.confidence(fit, [fit]) < LEAST_CONFIDENCE

    def _propose(
        self, bodies: Iterable[tuple[Datum, str]], numbers: list[int], is_wary: bool = True
    ) -> list[int]:
        """Returns some rows besides these that refute the bodies, unless one fits."""
        run, refuting, has_fit = self._run, list[int](), False
        known, deepest = {flat(each.body) for each in run.archive.fits}, run.problem.settings.max_depth
        for body, stage in bodies:
            if measure(body).depth > (deepest or sys.maxsize) or not run.harness.admits(body):
                continue
            self._spend(1)
            if is_wary and flat(body) not in known and not has_fit and self._is_coincidence(body):
                return []
            if flat(body) in known or not run.propose(body, stage if has_fit else STAGE).wrong:
                has_fit = True
            elif not refuting:
                failed = (
                    each for each in np.flatnonzero(run.verifier.errors).tolist() if each not in numbers
                )
                refuting = list(filter(self._is_short, failed))[:ROWS_ADDED]
        return [] if has_fit else refuting
