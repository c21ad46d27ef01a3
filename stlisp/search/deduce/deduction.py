"""The first stage of the default search: rounds of enumeration and deduction, each of greater effort.

A round works on some of the problem's rows, and the verifier runs whatever it finds on all of them. A row
that refutes a proposal joins the others, and the round starts again. Between rounds, only those rows and the
memory of what failed are kept.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from stlisp.diagnostics import Error
from stlisp.search.deduce import inverses, tactics  # noqa: F401
from stlisp.search.deduce.disambiguation import Disambiguator
from stlisp.search.deduce.effort import EVEN_SHARE, GROWTH
from stlisp.search.deduce.filling import fillings
from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.information import SAFE_MARGIN
from stlisp.search.deduce.rows import WorkingRows
from stlisp.search.deduce.rules import RULES
from stlisp.search.deduce.schemes import schemes
from stlisp.search.deduce.sketches import through_sketch
from stlisp.search.deduce.solver import Solver
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.meter import HaltedError, Meter
from stlisp.search.evaluate.idioms import Polisher, folded
from stlisp.search.grammar.costs import COST_PER_NODE
from stlisp.search.grammar.expressions import measure
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, counts_in, require
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import CHAR, INT, STRING

FIRST_EFFORT = 400_000
ROUNDS, ROUNDS_FOR_SOME_DOUBT = 6, 2
GRAVE_DOUBT = 20  # in bits; such a fit is more often wrong than right
CONVINCING_ROWS = 20
BRIEF_EFFORT = 1_600_000
RESTARTS = 12
NEAR_MISSES = 24
TICKS_PER_NEAR_MISS = 100


class RefutedError(Exception):
    """A proposal failed on rows that the round did not have."""


def fits(candidate: Candidate, run: Run) -> bool:
    """Says whether the candidate holds on every row that was to be fitted."""
    return not candidate.wrong and (bool(run.problem.examples) or candidate.loss == 0)


class Deduction:
    def __init__(self, run: Run, primitives: PrimitiveSet) -> None:
        self._run, self._primitives, self._polisher = run, primitives, Polisher(primitives)
        self.rows, self._schemes = WorkingRows(run), schemes(primitives)
        blocks = [scheme.block for scheme in self._schemes]
        grammar = CompiledGrammar(run.harness, primitives, self.rows.instance, blocks)
        self.meter = Meter(run, grammar.runtime)
        self._solver = Solver(grammar, self.meter, RULES)
        self.rounds, self._last_round = 0, ROUNDS if self.rows.numbers else 0
        self._bound = sys.maxsize  # the cost of the cheapest fit
        self._doubt, self._is_enumerated = 0, False  # of that fit
        self.near_misses: list[Datum] = []  # of the last round
        self._verified: dict[str, bool] = {}

    @property
    def stage(self) -> str:
        return "deduction" if self.rounds else "enumeration"

    @property
    def effort(self) -> int:
        return int(FIRST_EFFORT * GROWTH**self.rounds)

    @property
    def is_over(self) -> bool:
        return self.rounds >= self._last_round

    def step(self) -> bool:
        """Runs one round. If it is halted, the next step runs the same round again."""
        self._verified = {}
        self._heed_other_fit()
        with suppress(HaltedError), np.errstate(all="ignore"):  # the rules' sums overflow, and they check
            for _ in range(RESTARTS):
                with suppress(RefutedError):
                    self._attempt()
                    break
            self.rounds += 1
        return not self.is_over

    def propose(self, term: Term) -> bool:
        """Says whether the verifier accepts the term. Raises RefutedError if new rows refute it."""
        text = flat(term.datum)
        if text not in self._verified:
            candidate = self._scored(term.datum, "enumeration" if term.is_enumerated else "deduction")
            self._verified[text] = candidate is not None and fits(candidate, self._run)
            if self._verified[text] and term.cost < self._bound:
                is_tested = self.rows.unseen >= CONVINCING_ROWS  # by the rows that only the verifier saw
                self._bound, self._doubt = term.cost, 0 if is_tested else math.ceil(term.doubt)
                self._is_enumerated = term.is_enumerated
                self._note_doubt()
            self.meter.spend(0, 1)
            if candidate and not self._verified[text] and self.rows.take_in_failures():
                raise RefutedError
        return self._verified[text]

    def note_near_misses(self, bodies: list[Datum]) -> None:
        """Keeps seeds for evolution, and proposes the nearest for the user to see if nothing fits."""
        self.near_misses = bodies
        if bodies and not self._run.solved:
            self._scored(bodies[0], "enumeration")
            self.meter.spend(0, 1)

    def disambiguate(self) -> None:
        """Looks among the programs about as cheap as the best for a smaller one, and for one that differs."""
        run, rows, numbers = self._run, self._run.harness.rows, self.rows.numbers
        if not numbers or not run.archive.best:
            return
        alike = [row for row in numbers if rows[row].instance == rows[numbers[0]].instance]
        types = run.problem.types_of(rows[numbers[0]])
        disambiguator = Disambiguator(self._solver, *self.rows.posed(alike), types)
        with suppress(HaltedError):
            for rival in disambiguator.rivals(self._bound) if run.archive.best.stage == "enumeration" else ():
                self._scored(rival, "enumeration")
            disambiguator.note_disagreement()

    def save(self) -> Arrays:
        failures = [(key, *tried) for key, tried in self._solver.failures.items()]
        return {
            "counts": np.array([self.rounds, self._bound, self._last_round, self.meter.ticks], np.int64),
            "rows": np.array(self.rows.numbers, np.int64),
            "failures": np.array(failures, np.int64).reshape(-1, 3),
        }

    def load(self, state: Arrays) -> None:
        rounds, self._bound, last_round, self.meter.ticks = counts_in(state, 4)
        require(rounds <= ROUNDS)
        self.rounds, self._last_round = rounds, min(last_round, self._last_round)
        self.rows.load(array_in(state, "rows", np.int64, [None]).tolist())
        failures = array_in(state, "failures", np.int64, [None, 3]).tolist()
        self._solver.failures = {key: (effort, bound) for key, effort, bound in failures}

    def _heed_other_fit(self) -> None:
        """Leaves only a round more if another stage has a fit, in which to look for one that is smaller."""
        fit = self._run.archive.best
        if fit and self._run.solved and fit.stage not in ("enumeration", "deduction"):
            self._bound = min(self._bound, int(COST_PER_NODE * fit.size) + 2)
            self._last_round = min(self._last_round, max(self.rounds + 1, ROUNDS_FOR_SOME_DOUBT))

    def _note_doubt(self) -> None:
        """Warns the user for as long as the cheapest fit is gravely doubted."""
        name = self._run.problem.form.function.name
        note = f"{name} is long for what its rows show, so it may fit them by chance: try it on others"
        self._run.archive.remark("doubt", note if self._doubt >= GRAVE_DOUBT else None)

    def _scored(self, body: Datum, stage: str) -> Candidate | None:
        """Proposes a body. Returns None if the options forbid it, or if a `[]` in it has no known type."""
        run, has_sketch = self._run, self._run.problem.form.sketch is not None
        if self._primitives.is_default and not has_sketch:
            body = self._polisher.polish(folded(run.harness, body, (INT, CHAR, STRING)))
        is_too_deep = measure(body).depth > (run.problem.settings.max_depth or sys.maxsize)
        if is_too_deep or not run.harness.admits(body):
            return None
        with suppress(Error):
            shared = body if has_sketch else self._polisher.with_shared_part(body)
            is_sound = shared is not body and fits(run.verifier.score(shared, stage), run)
            return run.propose(shared if is_sound else body, stage)
        return None

    def _attempt(self) -> None:
        context, goal = self.rows.posed(self.rows.numbers)
        sample = self._solver.sample(context, goal)
        if term := self._solver.attempt(context, goal, sample, self.effort, self._bound, self._body):
            self._last_round = min(self._last_round, self._rounds_for(term))

    def _rounds_for(self, fit: Term) -> int:
        """Allows more rounds in search of a cheaper fit, the likelier this one is to be chance."""
        if fit.is_enumerated or not self._doubt:
            return 0
        return ROUNDS_FOR_SOME_DOUBT + (self._doubt > SAFE_MARGIN) + (self._doubt >= GRAVE_DOUBT)

    def _body(self, goal: Goal[Exact]) -> Term | None:
        best = None
        for term in self._proposals(goal):
            if term.cost < goal.bound and self.propose(term := self._solver.doubted(goal, term)):
                best, goal.bound = term, term.cost
        return best

    def _proposals(self, goal: Goal[Exact]) -> Iterator[Term]:
        solver, sketch, bound = self._solver, self._run.problem.form.sketch, goal.bound
        if sketch is not None:
            yield from solver.pursued(goal, partial(through_sketch, sketch), goal.effort)
            yield from fillings(self._schemes[0], self.rows.numbers, goal)
            return
        # Structural recursion is the usual way over a recursive type, so only enumeration goes before it.
        filling = {scheme: partial(fillings, scheme, self.rows.numbers) for scheme in self._schemes}
        structural = [filling.pop(scheme) for scheme in self._schemes if scheme.is_structural]
        yield from filter(None, [solver.enumerated(goal)] if structural else [])
        for tactic in structural:
            yield from solver.pursued(goal, tactic, int(EVEN_SHARE * goal.effort))
        yield from solver.proposals(goal, lambda _: iter(filling.values()))
        if goal.bound == bound:
            self._note_near_misses(goal)
        elif self.effort <= BRIEF_EFFORT and not self._is_enumerated:
            # A little more enumeration may find a shorter form of what the rules made.
            yield from filter(None, [solver.enumerated(replace(goal, effort=GROWTH * goal.effort))])

    def _note_near_misses(self, goal: Goal[Exact]) -> None:
        entries = goal.bank.entries(goal.spec.type, most=goal.effort // TICKS_PER_NEAR_MISS)
        right = goal.spec.met_on_sample(goal.bank, entries).sum(axis=1)
        nearest = entries[np.argsort(-right, kind="stable")[:NEAR_MISSES]]
        self.note_near_misses(list(map(goal.bank.datum, nearest)))
