"""Verifies a program, whichever search found it: its source is checked, compiled and scored."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine import instructions
from stlisp.machine.calls import call, mark, roll_back, undo_writes
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.jit import entry
from stlisp.machine.shapes import hash_into
from stlisp.machine.state import FIRST_ERROR_STATUS, FOREVER, RAISED, RETURNED, TOO_MUCH_TIME, attach
from stlisp.machine.words import Word
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.scoring import (
    EXACT_IN_A_FLOAT,
    LOW_BITS,
    Errors,
    Scoring,
    error_of,
    run_row,
    score,
    score_rows,
    whole_total,
)
from stlisp.search.grammar.expressions import measure
from stlisp.search.kernels.clock import clock
from stlisp.search.progress import Candidate
from stlisp.search.strategy import Stop
from stlisp.syntax.datum import Datum
from stlisp.types.evolve import is_whole_score
from stlisp.types.tree import Expression, Lambda, Local

# The unit of `Verifier.work` is the compilation of one node.
WORK_PER_PROGRAM = 10
STEPS_PER_WORK = 2_000
ROWS_PER_WORK = 200
DRAWS_PER_WORK = 16
DRAWS_COMPARED = 8


class Outcome(NamedTuple):
    """Tells what a row's call did. The word is good until the machine next runs."""

    row: int
    raised: bool
    word: Word


@entry("the search")
def _assess(address: int, scoring: Scoring, errors: Errors) -> tuple[float, float, float]:
    m = attach(address)
    mark(m, CANDIDATE_WORDS)
    miss, loss = score(m, scoring, errors)
    return miss, loss, score_rows(m, scoring, scoring.data_end, len(scoring.rows), errors)


@entry("the search")
def _whole_total(address: int, scoring: Scoring) -> tuple[int, int]:
    """Returns the high and low parts of the whole score of a candidate that is known to return."""
    m, parts = attach(address), (0, 0)
    mark(m, CANDIDATE_WORDS)
    if call(m, scoring.fitness.function, 0, scoring.fitness.step_limit) == RETURNED:
        parts = whole_total(m, scoring.fitness)
    roll_back(m)
    return parts


@entry("the search")
def _run(address: int, scoring: Scoring, row: int, keeps_result: bool) -> tuple[int, Word]:
    m = attach(address)
    mark(m, CANDIDATE_WORDS)
    status = run_row(m, scoring, row)
    if keeps_result:
        undo_writes(m)
    else:
        roll_back(m)
    return status, m.state.result


@entry("the search")
def _contradiction(
    address: int, scoring: Scoring, types: NDArray[np.int64], table: NDArray[np.int64]
) -> tuple[int, int]:
    """Finds two examples with equal arguments and different results. `table` is an empty hash table."""
    m = attach(address)
    for row in range(scoring.examples_end):
        digest = types[row] + 1
        for argument in scoring.arguments[row]:
            digest = hash_into(m, digest, argument, FOREVER)[0]
        slot = digest % len(table)
        while table[slot, 1] and table[slot, 0] != digest:
            slot = (slot + 1) % len(table)
        if not table[slot, 1]:
            table[slot, 0], table[slot, 1] = digest, row + 1
        wanted, first = scoring.rows[row], table[slot, 1] - 1
        if error_of(m, scoring, first, RAISED if wanted["raises"] else RETURNED, wanted["result"]):
            return first, row
    return -1, -1


class Verifier:
    """Scores source. It has a stop of its own, because it must still score a search's last proposals."""

    def __init__(self, harness: Harness) -> None:
        self.harness, self.problem = harness, harness.problem
        self.work = 0  # a count that follows its time, and is the same on every run
        self.scored, self.seconds = 0, 0.0  # programs so far, and the time that they took
        self.errors = np.zeros(len(harness.rows))  # by row, of the program scored last
        self._objectives: tuple[float, ...] = ()  # likewise
        self.is_noisy = False  # whether the score is known to vary from run to run
        self._loaded: tuple[Datum, Lambda] | None = None
        self.stop = Stop()
        self.stop.guard(harness.runtime)

    def score(self, body: Datum, stage: str) -> Candidate:
        """Raises an `Error` if the body is ill typed."""
        began, measures = clock(), measure(body)
        self.work += WORK_PER_PROGRAM + measures.size
        miss, loss, holdout = self._assess(self.harness.framed(body))
        self.scored, self.seconds = self.scored + 1, self.seconds + clock() - began
        problem = self.problem
        wrong = int(np.count_nonzero(self.errors[: len(problem.examples)]))
        has_objective = problem.form.fitness or problem.data
        shown = self.shown(loss) if has_objective else wrong / max(1, len(problem.examples))
        self.work += len(self.errors) // ROWS_PER_WORK
        self.work += self.harness.runtime.state.steps // STEPS_PER_WORK
        held_out = holdout if problem.holdout else None
        candidate = Candidate(
            body, stage, *measures, wrong, miss, loss, shown, held_out, objectives=self._objectives
        )
        if problem.oracle is None or wrong or loss:
            return candidate
        return problem.oracle.examined(candidate, problem.growth_limit)

    def shown(self, loss: float) -> float:
        """Returns the score as the user reads it."""
        score = 0 - loss if self.problem.form.maximize else loss
        origin = self.harness.scoring.fitness.origin
        return int(score) + origin if origin and math.isfinite(loss) else score

    def losses(self, body: Datum, first_draw: int, count: int) -> NDArray[np.float64]:
        """Returns the loss of a framed body on each of so many draws. A failure stands for the rest."""
        self.load(body)
        harness, losses = self.harness, np.full(count, math.inf)
        for draw in range(count):
            with harness.drawing(range(first_draw + draw, first_draw + draw + 1)):
                losses[draw] = _assess(harness.runtime.address, harness.scoring, self.errors)[1]
            harness.refuse_if_stopped()
            if losses[draw] == math.inf:
                break
        self.work += count // DRAWS_PER_WORK
        return losses

    def errors_on(self, scoring: Scoring) -> list[float]:
        """Gives the error on each of some other examples."""
        errors = np.zeros(len(scoring.rows))
        _assess(self.harness.runtime.address, scoring, errors)
        self.harness.refuse_if_stopped()
        return list(errors.tolist())

    def loss_of(self, body: Datum) -> float:
        """Makes it the harness's candidate, without counting that as work."""
        return self._assess(self.harness.framed(body))[1]

    def failures(self, candidate: Candidate) -> Iterator[Outcome]:
        """Yields the outcomes of the rows that the candidate gets wrong."""
        self._assess(self.harness.framed(candidate.body))
        return map(self._outcome, np.flatnonzero(self.errors).tolist())

    def standalone(self, candidate: Candidate) -> Datum:
        """Returns the body to define. It keeps the step limit only if that had a part in its score."""
        body = candidate.body
        if self._depends_on_limit(candidate):
            body = self.harness.limited(body)
        return self.problem.form.with_locals(body)

    def contradiction(self) -> tuple[int, int] | None:
        """Returns the numbers of two examples that no function could both fit."""
        examples = self.problem.examples
        scoring = self.harness.scoring._replace(tolerance=2 * self.harness.scoring.tolerance)
        types = np.array([row.instance for row in examples], np.int64)
        table = np.zeros((2 * len(examples), 2), np.int64)
        rows = _contradiction(self.harness.runtime.address, scoring, types, table)
        return rows if rows[0] >= 0 else None

    def _depends_on_limit(self, candidate: Candidate) -> bool:
        if self.is_noisy:
            bodies = *[self.harness.framed(candidate.body)] * 2, candidate.body
            limited, again, bare = (self.losses(body, 0, DRAWS_COMPARED).tolist() for body in bodies)
            if limited == again != bare:  # Python's draws cannot be repeated, and so tell nothing
                return True
        elif self._assess(candidate.body)[1] != candidate.loss:
            return True
        raising = np.flatnonzero(np.isinf(self.errors) | self.harness.scoring.rows["raises"])
        outcomes = (self._outcome(row, keeps_result=False) for row in raising.tolist())
        return any(each.raised and each.word + FIRST_ERROR_STATUS == TOO_MUCH_TIME for each in outcomes)

    def _outcome(self, row: int, keeps_result: bool = True) -> Outcome:
        status, word = _run(self.harness.runtime.address, self.harness.scoring, row, keeps_result)
        self.harness.refuse_if_stopped()
        return Outcome(row, status == RAISED, word)

    def _assess(self, body: Datum) -> tuple[float, float, float]:
        self.load(body)
        return self.assess()

    def load(self, body: Datum) -> Lambda:
        """Checks a body, and makes it the harness's candidate unless it already is."""
        if self._loaded is None or self._loaded[0] is not body:
            evolve = self.problem.form
            code = evolve.scope.body(evolve.with_locals(body))
            self.install(code.body, code.parameters)
            self._loaded = body, code
        return self._loaded[1]

    def install(self, body: Expression, parameters: Sequence[Local]) -> None:
        """Makes a checked body the harness's candidate."""
        harness, self._loaded = self.harness, None
        for instance, address in zip(harness.instances, harness.addresses, strict=True):
            start = harness.compiler.expression(body, parameters, instance, harness.links)
            harness.runtime.code[address : address + instructions.jump.width] = (
                OPCODES[instructions.jump],
                start,
            )

    def assess(self) -> tuple[float, float, float]:
        """Returns the candidate's miss, loss and loss on the rows held out.

        A large whole loss is an `int`.
        """
        address, scoring, rows = self.harness.runtime.address, self.harness.scoring, len(self.errors)
        objectives, draws = self.problem.form.objectives, max(1, scoring.fitness.draws)
        errors = np.zeros(rows + objectives * draws)
        miss, loss, holdout = _assess(address, scoring, errors)
        self.errors[:] = errors[:rows]
        if objectives:
            means = errors[rows:].reshape(draws, objectives).mean(axis=0).tolist()
            self._objectives = tuple(means if loss < math.inf else [math.inf] * objectives)
        is_exact = is_whole_score(self.problem.form.fitness) and not scoring.fitness.draws
        if is_exact and EXACT_IN_A_FLOAT <= abs(loss) < math.inf:
            high, low = _whole_total(address, scoring)
            loss = int(scoring.fitness.sign) * ((high << LOW_BITS) + low)
        self.harness.refuse_if_stopped()
        return miss, loss, holdout
