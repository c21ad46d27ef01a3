"""The first stage of the default search: rounds of enumeration and deduction, each of greater effort.

A round works on some of the problem's rows, and the verifier runs whatever it finds on all of them. A row
that refutes a proposal joins the others, and the round starts again. Between rounds, only those rows and the
memory of what failed are kept. The rounds end as soon as the judge is sure of a fit.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from stlisp.diagnostics import Error
from stlisp.search.deduce import inverses, tactics  # noqa: F401
from stlisp.search.deduce.effort import EVEN_SHARE, GROWTH
from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.rows import WorkingRows
from stlisp.search.deduce.rules import RULES
from stlisp.search.deduce.schemes import loops, structural
from stlisp.search.deduce.schemes.filling import fillings
from stlisp.search.deduce.schemes.programs import Rows
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.sketches import through_sketch
from stlisp.search.deduce.solver import Solver
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.deduce.variants import edits
from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.meter import HaltedError, Meter
from stlisp.search.evaluate.idioms import Polisher, folded
from stlisp.search.grammar.costs import COST_PER_NODE
from stlisp.search.grammar.expressions import measure
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.progress import TOP_DOWN_STAGE, TRANSFORMING_STAGES, Candidate
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, counts_in, require
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import CHAR, INT, STRING

FIRST_EFFORT = 400_000
ROUNDS = 6
ROUNDS_IF_UNSURE, ROUNDS_IF_DOUBTFUL = 2, 4  # once a fit may be bound, and while none may
ROUNDS_IF_TRANSFORMED = 1
SLACK = 3  # by which a rival may cost more than the cheapest fit, while the search is not sure
FITS_VARIED, VARIANTS = 3, 12  # of the cheapest fit in the first round; a dearer fit gets fewer
MOST_SUBJECTS, MOST_ARGUMENTS = 4, 5  # that a scheme may go over, and that a recursion may have
SCHEME_ROUNDS = 2  # after these, a recursion is left to the top-down search
TOP_DOWN_EFFORTS = 8, 6, 8, 16, 16, 16  # after each round, as multiples of its own
TEXT_SHARE = 1 / 3  # of those, if the result is a text, which is seldom made by a recursion
FEW_ROWS = 8  # with fewer, that search waits a round, since a long program would seldom be believed
RESTARTS = 12
NEAR_MISSES = 24
TICKS_PER_NEAR_MISS = 100

_STAGES = "enumeration", "deduction", TOP_DOWN_STAGE


if TYPE_CHECKING:
    from stlisp.search.topdown.search import Search


class RefutedError(Exception):
    """A proposal failed on rows that the round did not have."""


def fits(candidate: Candidate, run: Run) -> bool:
    """Says whether the candidate holds on every row that was to be fitted."""
    return not candidate.wrong and (bool(run.problem.examples) or candidate.loss == 0)


def _until_unrefuted(attempt: Callable[[], None]) -> None:
    for _ in range(RESTARTS):
        with suppress(RefutedError):
            attempt()
            return


class Deduction:
    def __init__(self, run: Run, primitives: PrimitiveSet) -> None:
        self._run, self._primitives, self._polisher = run, primitives, Polisher(primitives)
        self.rows, sketch = WorkingRows(run), run.problem.form.sketch
        self._schemes = (
            [RecursionScheme(sketch, 0)] if sketch else self._drafted(structural.usual, loops.usual)
        )
        blocks = [scheme.block for scheme in self._schemes]
        grammar = CompiledGrammar(run.harness, primitives, self.rows.instance, blocks)
        self.meter = Meter(run, grammar.runtime)
        self._solver = Solver(grammar, self.meter, RULES)
        self.rounds, self._last_round = 0, ROUNDS if self.rows.numbers else 0
        self._bound = sys.maxsize  # the cost of the cheapest fit
        self.near_misses: list[Datum] = []  # of the last round
        self._fits: dict[str, Candidate] = {}  # of this round, by the texts of their terms
        self._failed: set[str] = set()

    @property
    def stage(self) -> str:
        return "deduction" if self.rounds else "enumeration"

    @property
    def effort(self) -> int:
        return int(FIRST_EFFORT * GROWTH**self.rounds)

    @property
    def is_over(self) -> bool:
        return self.rounds >= self._last_round

    @property
    def can_go_on(self) -> bool:
        return bool(self.rows.numbers) and self.rounds < ROUNDS

    def step(self) -> bool:
        """Runs one round. If it is halted, the next step runs the same round again."""
        self._fits, self._failed = {}, set()
        self._heed_other_fit()
        with suppress(HaltedError), np.errstate(all="ignore"):  # the rules' sums overflow, and they check
            _until_unrefuted(self._attempt)
            if self._wants_top_down:
                _until_unrefuted(self.search_top_down)
            self.rounds += 1
            if self._run.solved:
                self._last_round = self._rounds_wanted()
        return not self.is_over

    def search_top_down(self) -> None:
        """Looks for a recursion or a loop. That work is not metered, or evolution would be given as much."""
        if search := self._top_down:
            share = TEXT_SHARE if self._run.problem.form.result == STRING else 1
            effort = TOP_DOWN_EFFORTS[self.rounds] * self.effort * share
            for body in search.fits(self.rows.described(), int(effort)):
                term = Term(body, int(COST_PER_NODE * measure(body).size))
                if self.propose(term, TOP_DOWN_STAGE):
                    self._bound = min(self._bound, term.cost)

    def propose(self, term: Term, stage: str = "deduction") -> bool:
        """Says whether the verifier accepts the term. Raises RefutedError if new rows refute it."""
        text = flat(term.datum)
        if text not in self._fits and text not in self._failed:
            candidate = self._scored(term.datum, "enumeration" if term.is_enumerated else stage)
            if candidate and fits(candidate, self._run):
                self._fits[text] = candidate
            else:
                self._failed.add(text)
            self.meter.spend(0, 1)
            if candidate and text in self._failed and self.rows.take_in_failures():
                raise RefutedError
        return text in self._fits

    def note_near_misses(self, bodies: list[Datum]) -> None:
        """Keeps seeds for evolution, and proposes the nearest for the user to see if nothing fits."""
        self.near_misses = bodies
        if bodies and not self._run.solved:
            self._scored(bodies[0], "enumeration")
            self.meter.spend(0, 1)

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

    def _drafted(
        self, *drafters: Callable[[PrimitiveSet, int], Iterator[RecursionScheme]]
    ) -> list[RecursionScheme]:
        form = self._run.problem.form
        subjects = range(
            min(len(form.arguments), MOST_SUBJECTS) * (self._primitives.is_default and not form.sketch)
        )
        return [
            each for subject in subjects for draft in drafters for each in draft(self._primitives, subject)
        ]

    @cached_property
    def _top_down(self) -> "Search | None":
        from stlisp.search.topdown.search import Search

        form = self._run.problem.form
        is_free = self._primitives.is_default and not form.sketch and len(form.arguments) <= MOST_ARGUMENTS
        with suppress(Error):  # as when a later definition has taken the name of one of the types
            return Search(self._run, self._primitives, self.rows.instance) if is_free else None
        return None

    def _heed_other_fit(self) -> None:
        """Looks only for what may be smaller than a fit that another stage has."""
        fit = self._run.archive.best
        if fit and self._run.solved and fit.stage not in _STAGES:
            self._bound = min(self._bound, int(COST_PER_NODE * fit.size) + 2)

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
        self._solver.slack = slack = SLACK * (self._run.solved and not self._is_content)
        self._solver.attempt(context, goal, sample, self.effort, self._bound + 2 * slack, self._body)

    @property
    def _wants_top_down(self) -> bool:
        is_few = len(self.rows.numbers) < FEW_ROWS
        is_structural = any(scheme.is_structural for scheme in self._schemes)
        if self.rounds + is_structural <= is_few:
            return False
        return not (self._run.may_bind if is_few else self._is_content)

    @property
    def _is_content(self) -> bool:
        """Says whether the best fit is sure, and unless its stage ruled out cheaper ones, plain too."""
        run, best, is_sure = self._run, self._run.archive.best, self._run.is_sure
        if not (best and is_sure and run.problem.is_judged):
            return is_sure
        return best.stage in ("enumeration", TOP_DOWN_STAGE) or run.judge.is_plain(best)

    def _rounds_wanted(self) -> int:
        """Allows more rounds in search of a likelier fit, the less sure the best one is."""
        run = self._run
        if self._is_content and run.archive.best and run.archive.best.stage in _STAGES:
            return 0
        is_transformed = run.archive.best is not None and run.archive.best.stage in TRANSFORMING_STAGES
        if is_transformed:  # whose own rivals are nearer than any that more rounds would find
            return ROUNDS_IF_TRANSFORMED + (not run.may_bind)
        return ROUNDS_IF_UNSURE if run.may_bind else ROUNDS_IF_DOUBTFUL

    def _taken(self, goal: Goal[Exact], terms: Iterable[Term]) -> dict[str, Term]:
        """Gives the terms that fit, by their texts, and lowers the goal's bound to each."""
        found: dict[str, Term] = {}
        for term in terms:
            if term.cost < goal.bound and self.propose(term):
                found[flat(term.datum)], self._bound = term, min(self._bound, term.cost)
                slack = 0 if self._is_content else SLACK + self._solver.slack
                goal.bound = min(goal.bound, term.cost + slack)
        return found

    def _body(self, goal: Goal[Exact]) -> Term | None:
        found = self._taken(goal, self._proposals(goal))
        if not found:
            self._note_near_misses(goal)
            return None
        if self._run.problem.form.sketch is None:
            found |= {flat(each.datum): each for each in self._enumerated_past(goal)}
        cheapest = sorted(found.values(), key=lambda each: each.cost)
        for rank, term in enumerate(cheapest[: FITS_VARIED * self._run.problem.is_judged]):
            self._vary(term, VARIANTS * (1 + bool(self.rounds)) // (1 + rank))
        return cheapest[0]

    def _enumerated_past(self, goal: Goal[Exact]) -> Iterator[Term]:
        """Grows the bank past the cheapest fit, for runners-up and for a plainer form of a deduced fit."""
        wider = replace(goal, bound=self._bound + SLACK)
        goal.bank.entries(goal.spec.type, wider.effort, wider.bound)
        if (entry := self._solver.enumerated(wider)) and self.propose(entry):
            yield entry

    def _vary(self, term: Term, most: int) -> None:
        """Proposes variants of a fit, and goes on from each one that is likelier."""
        surprisal = self._run.judge.surprisal
        for edit in edits(term)[:most]:
            if (datum := edit.applied(term.datum)) and self.propose(variant := term._replace(datum=datum)):
                term = min(term, variant, key=lambda each: surprisal(self._fits[flat(each.datum)]))

    def _proposals(self, goal: Goal[Exact]) -> Iterator[Term]:
        solver, sketch, rows = self._solver, self._run.problem.form.sketch, Rows(goal, self.rows.numbers)
        if sketch is not None:
            yield from solver.pursued(goal, partial(through_sketch, sketch), goal.effort)
            yield from fillings(self._schemes[0], rows, goal)
            return
        # Structural recursion is the usual way over a recursive type, so only enumeration goes before it.
        schemes = self._schemes if self.rounds < SCHEME_ROUNDS else []
        filling = {scheme: partial(fillings, scheme, rows) for scheme in schemes}
        first = [filling.pop(scheme) for scheme in schemes if scheme.is_structural]
        yield from filter(None, [solver.enumerated(goal)] if first else [])
        for tactic in first:
            yield from solver.pursued(goal, tactic, int(EVEN_SHARE * goal.effort))
        yield from solver.proposals(goal, lambda _: iter(filling.values()))

    def _note_near_misses(self, goal: Goal[Exact]) -> None:
        entries = goal.bank.entries(goal.spec.type, most=goal.effort // TICKS_PER_NEAR_MISS)
        right = goal.spec.met_on_sample(goal.bank, entries).sum(axis=1)
        nearest = entries[np.argsort(-right, kind="stable")[:NEAR_MISSES]]
        self.note_near_misses(list(map(goal.bank.datum, nearest)))
