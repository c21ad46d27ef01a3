"""The search for several floats, as a tuple, a record or a short vector: a formula for each, in turns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stlisp.machine.values import Data
from stlisp.search.archive import Archive
from stlisp.search.grammar.expressions import measure
from stlisp.search.grammar.numeric_inputs import float_count
from stlisp.search.problem import Raises, Row
from stlisp.search.progress import Appraisal, Candidate
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.pareto import BREEDING, REGRESSION
from stlisp.search.regression.scalars import ScalarSearch
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in
from stlisp.search.strategy import Arrays, nested, part_of
from stlisp.syntax.datum import Datum, Literal, form
from stlisp.types.evolve import Evolve
from stlisp.types.namespace import Member
from stlisp.types.terms import TUPLE, VECTOR, Applied


def _whole(evolve: Evolve, parts: Sequence[Datum]) -> Datum:
    """Writes the result that has these floats."""
    assert isinstance(evolve.result, Applied)
    owner = evolve.result.constructor
    if owner in (TUPLE, VECTOR):
        return form(evolve.scope.library_name(owner.name.lower()), *parts)
    return form(evolve.scope.name_for(Member(owner.variants[0])), *parts)


def _floats(row: Row, count: int) -> Sequence[float]:
    if isinstance(row.result, Raises):
        return [np.nan] * count
    floats: Sequence[float] = row.result.fields if isinstance(row.result, Data) else row.result
    return floats


class _PartLedger:
    """Keeps the formulas for one of the floats. Each is verified with zeros for the others."""

    solved = False

    def __init__(self, run: Run, index: int, count: int) -> None:
        self.problem, self.archive = run.problem, Archive(None)
        self._verifier, self._index, self._count = run.verifier, index, count

    def propose(self, body: Datum, stage: str) -> Candidate:
        parts = [body if index == self._index else Literal(0.0) for index in range(self._count)]
        scored = self._verifier.score(_whole(self.problem.form, parts), stage)
        candidate = replace(scored, body=body, size=measure(body).size, wrong=0, miss=0.0)
        self.archive.add(candidate)
        return candidate


class SeveralSearch:
    def __init__(self, run: Run, datasets: Sequence[Dataset]) -> None:
        self._run, count = run, len(datasets)
        self._ledgers = [_PartLedger(run, index, count) for index in range(count)]
        self._searches = [ScalarSearch(run, *each) for each in zip(datasets, self._ledgers, strict=True)]
        self._turns = list(range(count))  # the searches that go on, the next one first
        self._parts: list[Candidate] = []
        self._whole: Candidate | None = None
        self.stage = REGRESSION
        run.archive.mark_simplified(REGRESSION, BREEDING)
        run.archive.appraise = self._appraise

    def step(self) -> bool:
        turn, *others = self._turns or range(len(self._searches))
        goes_on = self._searches[turn].step()
        if not self._run.stop:  # or the step may have been cut short, and must be taken again
            self._turns = [*others, *[turn] * goes_on]
        self.stage = self._searches[turn].stage
        self._bind()
        return bool(self._turns) and not (self._run.solved and self._run.problem.settings.goal is not None)

    def _bind(self) -> None:
        """Proposes the best formulas together, in place of those before."""
        run, parts = self._run, [ledger.archive.best for ledger in self._ledgers]
        if None in parts or parts == self._parts:
            return
        chosen, rival = list(filter(None, parts)), run.archive.best
        whole = run.propose(_whole(run.problem.form, [each.body for each in chosen]), self.stage)
        if self._whole:
            run.archive.discard(self._whole)
        if rival is self._whole and not run.solved:
            run.archive.prefer(whole)
        self._parts, self._whole = chosen, whole

    def _appraise(self, candidate: Candidate) -> list[Appraisal]:
        pairs = zip(self._ledgers, self._parts, strict=True) if candidate is self._whole else ()
        return [each._replace(rivals=[]) for ledger, part in pairs for each in ledger.archive.appraise(part)]

    def save(self) -> Arrays:
        waiting = [1 + self._turns.index(n) if n in self._turns else 0 for n in range(len(self._searches))]
        states = {f"part-{number}": search.save() for number, search in enumerate(self._searches)}
        return {"counts": np.array(waiting, np.int64), **nested(states)}

    def load(self, state: Arrays) -> None:
        waiting = counts_in(state, len(self._searches))
        self._turns = [number for place, number in sorted((p, n) for n, p in enumerate(waiting)) if place]
        for number, search in enumerate(self._searches):
            search.load(part_of(state, f"part-{number}"))


def datasets(run: Run) -> list[Dataset]:
    count = float_count(run.problem.form.result)
    return [
        Dataset(run, target)
        for target in np.array([_floats(row, count) for row in run.harness.rows]).T.copy()
    ]
