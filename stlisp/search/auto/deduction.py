"""The first stage of the default search: rounds of enumeration and deduction, each of greater effort.

A round works on some of the problem's rows, and the judge runs whatever it finds on all of them. A row that
refutes a proposal joins the others, and the round starts again. Between rounds, only those rows and the memory
of what failed are kept.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from stlisp.diagnostics import Error
from stlisp.machine.words import FIRST_ERROR, LENGTH_BITS, SLICE_TAG
from stlisp.search.auto.filling import Filler
from stlisp.search.auto.goals import SAFE_MARGIN, Context, Goal, Leaf, Term
from stlisp.search.auto.meter import HaltedError, Meter
from stlisp.search.auto.outlines import outlines
from stlisp.search.auto.palette import Palette
from stlisp.search.auto.polish import Polisher
from stlisp.search.auto.rivals import Contest
from stlisp.search.auto.rules import RULES
from stlisp.search.auto.rules.sketches import through_sketch
from stlisp.search.auto.solver import GROWTH, MOST_ROWS, Solver, Task
from stlisp.search.auto.values import Frozen, evidence, freeze, size_of
from stlisp.search.auto.vocabulary import Vocabulary
from stlisp.search.measure import measure
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.printer import flat

FIRST_EFFORT = 400_000
ROUNDS, ROUNDS_FOR_SOME_DOUBT, ROUNDS_FOR_GRAVE_DOUBT = 6, 2, 3
COST_PER_NODE = 2.5
BRIEF_EFFORT = 1_600_000
ROWS_READ = 400
LEAST_ROWS = 24
ITEMS_IN_ALL_ROWS = 2_500
ROWS_ADDED = 8
RESTARTS = 12
NEAR_MISSES = 24
TICKS_PER_NEAR_MISS = 100


class RefutedError(Exception):
    """A proposal failed on rows that the round did not have."""


def fits(candidate: Candidate, run: Run) -> bool:
    """Whether it holds on every row that was to be fitted."""
    return not candidate.wrong and (bool(run.problem.examples) or candidate.loss == 0)


class Deduction:
    def __init__(self, run: Run, palette: Palette) -> None:
        self._run, self._palette, self._polisher = run, palette, Polisher(palette)
        scoring = run.workshop.scoring
        instances = scoring.rows["instance"][: scoring.examples_end or scoring.data_end]
        instance = Counter(instances.tolist()).most_common(1)[0][0]
        self._usable = instances == instance
        self.outlines = outlines(palette)
        vocabulary = Vocabulary(run.workshop, palette, instance, [outline.block for outline in self.outlines])
        self.meter = Meter(run, vocabulary.runtime)
        self.solver = Solver(vocabulary, self.meter, RULES)
        self._frozen: dict[int, list[Frozen]] = {}
        self.rows = self._first_rows()
        self.rounds = 0
        self.bound = sys.maxsize  # the cost of the cheapest fit
        self.last_round = ROUNDS
        self.near_misses: list[Datum] = []  # of the last round
        self._judged: dict[str, bool] = {}

    @property
    def effort(self) -> int:
        return int(FIRST_EFFORT * GROWTH**self.rounds)

    @property
    def is_over(self) -> bool:
        return self.rounds >= self.last_round

    @property
    def evidence(self) -> float:
        """In bits, of all the rows."""
        return evidence(self.posed()[1].values) * int(self._usable.sum()) / len(self.rows)

    def must_beat(self, fit: Candidate) -> None:
        """Another stage's fit leaves only a round more, to look for one that is smaller."""
        self.bound = min(self.bound, int(COST_PER_NODE * fit.size) + 2)
        self.last_round = min(self.last_round, max(self.rounds + 1, ROUNDS_FOR_SOME_DOUBT))

    def weigh_rivals(self) -> None:
        """Looks among the programs about as cheap as the best for a smaller one, and for one that differs."""
        with suppress(HaltedError):
            rows = self._run.workshop.rows
            alike = [
                index
                for index, row in enumerate(self.rows)
                if rows[row].instance == rows[self.rows[0]].instance
            ]
            context, goal = self.posed()
            types = self._run.problem.types_of(rows[self.rows[0]])
            contest = Contest(self.solver, context.select(alike), goal.select(alike), types)
            if self._run.best and self._run.best.stage == "enumeration":
                for term in contest.rivals(self.bound):
                    self._scored(term.datum, "enumeration")
            contest.note_disagreement()

    def round(self) -> None:
        self._run.stage = "deduction" if self.rounds else "enumeration"
        with suppress(HaltedError):
            for _ in range(RESTARTS):
                with suppress(RefutedError):
                    self._attempt()
                    break
            self.rounds += 1

    def save(self) -> Arrays:
        failures = [(key, *tried) for key, tried in self.solver.failures.items()]
        return {
            "standing": np.array([self.rounds, self.bound, self.last_round, self.meter.ticks], np.int64),
            "rows": np.array(self.rows, np.int64),
            "failures": np.array(failures, np.int64).reshape(-1, 3),
        }

    def load(self, state: Arrays) -> None:
        rounds, self.bound, last_round, self.meter.ticks = map(int, state["standing"])
        rows = [int(row) for row in state["rows"]]
        if not (
            0 <= rounds <= ROUNDS
            and rows
            and all(0 <= row < len(self._usable) and self._usable[row] for row in rows)
        ):
            raise ValueError("the rows or the round of the deduction are out of range")
        self.rounds, self.last_round, self.rows = rounds, min(last_round, ROUNDS), rows
        self.solver.failures = {
            int(key): (int(effort), int(bound)) for key, effort, bound in state["failures"]
        }

    def posed(self) -> tuple[Context, Goal]:
        evolve = self._run.problem.form
        *inputs, wanted = zip(*map(self._row, self.rows), strict=True)
        leaves = (
            Leaf(Symbol(each.name), each.type, 1, values)
            for each, values in zip(evolve.arguments, inputs, strict=True)
        )
        return Context(tuple(leaves)), Goal(evolve.result, wanted)

    def propose(self, body: Datum, stage: str) -> bool:
        """Whether it fits. Raises RefutedError if it fails on rows that are new."""
        text, run = flat(body), self._run
        if text not in self._judged:
            candidate = self._scored(body, stage)
            self._judged[text] = candidate is not None and fits(candidate, run)
            failed = (
                np.flatnonzero((run.judge.errors[: len(self._usable)] > 0) & self._usable)
                if candidate
                else ()
            )
            new = [row for row in map(int, failed[:ROWS_READ]) if row not in self.rows[:LEAST_ROWS]][
                :ROWS_ADDED
            ]
            self.meter.spend(0, 1)
            if new and not self._judged[text]:
                self.rows = list(dict.fromkeys([*new, *self.rows]))[:MOST_ROWS]
                raise RefutedError
        return self._judged[text]

    def _scored(self, body: Datum, stage: str) -> Candidate | None:
        """None if the options forbid the body, or if it is ill typed, as a list that nothing gives a type can be."""
        run, evolve = self._run, self._run.problem.form
        if self._palette.is_default and evolve.sketch is None:
            body = self._polisher.polish(body)
        if not run.workshop.admits(body) or measure(body).depth > (
            run.problem.settings.max_depth or sys.maxsize
        ):
            return None
        with suppress(Error):
            shared = self._polisher.with_shared_part(body) if evolve.sketch is None else body
            if shared is not body and fits(run.judge.score(shared, stage), run):
                body = shared
            return run.propose(body, stage)
        return None

    def _attempt(self) -> None:
        context, goal = self.posed()
        sample, kind = self.solver.sample(context, goal), partial(_WholeTask, self)
        if term := self.solver.attempt(context, goal, sample, self.effort, self.bound, kind):
            self.last_round = 0 if term.is_enumerated else min(self.last_round, self._rounds_for(term.doubt))

    def _rounds_for(self, doubt: float) -> int:
        """The likelier a fit is to be chance, the longer a cheaper one is looked for."""
        if doubt <= SAFE_MARGIN:
            return ROUNDS_FOR_SOME_DOUBT if doubt else 0
        return max(self.rounds + 2, ROUNDS_FOR_GRAVE_DOUBT)

    def _row(self, row: int) -> list[Frozen]:
        """Its arguments and then its result."""
        if row not in self._frozen:
            runtime, scoring = self._run.workshop.runtime, self._run.workshop.scoring
            values = [
                freeze(runtime, word)
                for word in (*scoring.arguments[row].tolist(), int(scoring.rows["result"][row]))
            ]
            if scoring.rows["raises"][row]:
                tag = values[-1][0] if isinstance(values[-1], tuple) else values[-1]
                values[-1] = SLICE_TAG | (FIRST_ERROR + tag) << LENGTH_BITS
            self._frozen[row] = values
        return self._frozen[row]

    def _first_rows(self) -> list[int]:
        """In a random order, as many as are quick to work with."""
        chance = np.random.default_rng(self._run.random_state())
        read = chance.permutation(np.flatnonzero(self._usable))[:ROWS_READ].tolist()
        sizes = {row: sum(map(size_of, self._row(row))) for row in read}
        usual, rows, room = sorted(sizes.values())[len(read) // 2], list[int](), ITEMS_IN_ALL_ROWS
        for row in sorted(read, key=lambda each: sizes[each] > 2 * usual):
            if len(rows) < MOST_ROWS and (len(rows) < LEAST_ROWS or sizes[row] <= room):
                rows.append(row)
                room -= sizes[row]
        return rows


class _WholeTask(Task):
    """The body itself: it has the outlines as well as the rules, and the judge has the last word."""

    def __init__(self, deduction: Deduction, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deduction, self._is_fitted = deduction, False
        self._has_sketch = self.solver.vocabulary.problem.form.sketch is not None

    def accepts(self, term: Term) -> bool:
        if is_fit := self._deduction.propose(
            term.datum, "enumeration" if term.is_enumerated else "deduction"
        ):
            self._deduction.bound, self._is_fitted = term.cost, True
        return is_fit

    def enumerated(self, stops_if_refuted: bool) -> Term | None:
        return None if self._has_sketch else super().enumerated(stops_if_refuted)

    def proposals(self, only_constants: bool) -> Iterator[Term]:
        if not self._has_sketch:
            if not only_constants:
                self._note_near_misses()
            yield from super().proposals(only_constants)
        elif not only_constants:
            yield from through_sketch(self, self._deduction.outlines[0])
        for outline in () if only_constants else self._deduction.outlines:
            if outline.cost + len(outline.block.holes) < self.bound:
                yield from Filler(self, outline, self._deduction.rows).fill()
        if self._is_fitted and not (only_constants or self._has_sketch) and self.effort <= BRIEF_EFFORT:
            self.effort *= GROWTH  # what rules put together, a little more enumeration may find shorter
            yield from filter(None, [self.enumerated(False)])

    def _note_near_misses(self) -> None:
        bank, run = self.bank, self.solver.meter.run
        entries = bank.entries(self.goal.type, most=self.effort // TICKS_PER_NEAR_MISS)
        right = bank.sample_agreement(entries, self.goal).sum(axis=1)
        best = entries[np.argsort(-right, kind="stable")[:NEAR_MISSES]].tolist()
        self._deduction.near_misses = [bank.term(entry).datum for entry in best]
        for body in self._deduction.near_misses[: not run.solved]:
            with suppress(Error):
                run.propose(body, "enumeration")
            self.solver.meter.spend(0, 1)
