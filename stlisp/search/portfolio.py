"""Which stage of the default search runs when, and when the search has done enough.

A specialist (the learner of classes, or that of formulas) has a problem that suits it first, or alone. Rounds
of deduction follow. After the first few, evolution runs beside each round, on another core if there is one.
It counts as if it had run after the round, and not at all if the round found a fit. Then it goes on alone, or
under a score of floats, in turns with the tuning of constants.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stlisp.machine.tables import variants_of
from stlisp.search import classify, regression
from stlisp.search.gp.constant_optimization import Tuning, can_tune
from stlisp.search.grammar.anatomy import is_list, is_recursive, types_inside
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.parallel.executor import cores
from stlisp.search.problem import Problem
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays, Strategy, nested, part_of
from stlisp.types.terms import VOID

if TYPE_CHECKING:
    from stlisp.search.deduce.deduction import Deduction
    from stlisp.search.gp.lexicase.evolution import Evolution

ROUNDS_BEFORE_OTHERS = 3
MOST_OPERANDS = 3  # more arguments than these are the columns of a table
TICKS_PER_SPECIALIST_STEP = 1_500_000
LEAST_SHRINKING = 2_000_000  # ticks of evolution after its first fit, or a quarter as many as before it
BITS_PER_NODE = 3
SPARE_NODES = 12
NOT_YET = -1
_STAGES = ("specialist", "deduction", "evolution", "tuning")
_DEDUCED = ("enumeration", "deduction")


def _can_deduce(problem: Problem) -> bool:
    """It needs rows with arguments, and blocks without side effects."""
    evolve = problem.form
    if (
        evolve.locals
        or evolve.result == VOID
        or not (evolve.arguments and (problem.examples or problem.data))
    ):
        return False
    blocks = [*(evolve.using or evolve.also), *filter(None, [evolve.sketch])]
    return all(VOID not in (block.result, *block.inner_types) for block in blocks)


def _describes_things(problem: Problem) -> bool:
    """Whether the arguments are a record or a row of attributes, and not the operands of a computation."""
    evolve = problem.form
    types = [argument.type for argument in evolve.arguments]
    is_description = len(types) == 1 or all(map(variants_of, types)) or len(types) > MOST_OPERANDS
    return is_description and not evolve.also and not _goes_over_something(problem)


def _goes_over_something(problem: Problem) -> bool:
    """Whether an argument is recursive, or is one of a few and a list of plain values, as a text is."""
    types = [argument.type for argument in problem.form.arguments]
    plain = [term for term in types if is_list(term) and not any(map(variants_of, types_inside(term)))]
    return any(map(is_recursive, types_inside(*types))) or (bool(plain) and len(types) <= MOST_OPERANDS)


class Portfolio:
    """Each stage is set up when it first runs."""

    stage = "auto"

    def __init__(self, run: Run) -> None:
        self._run, problem = run, run.problem
        self._kind = (
            classify if classify.suits(problem) else regression if regression.suits(problem) else None
        )
        self._can_deduce = _can_deduce(problem)
        self._can_tune = can_tune(problem)
        self._is_specialists = bool(problem.data) or (self._kind is classify and _describes_things(problem))
        # Such data may be of an exact function, which a round of deduction looks for before any specialist.
        self._may_be_exact = bool(problem.data) and self._can_deduce and _goes_over_something(problem)
        self._specialist_is_over = self._kind is None
        self._ticks_at_fit = NOT_YET
        self._is_concluded = False
        self._side = ThreadPoolExecutor(1, "stlisp-evolution")

    def step(self) -> bool:
        """Once it has concluded, a further step is one of evolution."""
        if not self._is_concluded and self._specialist_leads():
            self.stage = self._specialist.stage
            self._specialist_is_over = not self._specialist.step()
            self._is_concluded = self._specialist_is_over and self._specialist_suffices()
            return not self._is_concluded
        if not self._is_concluded and self._deduces():
            self.stage = self._deduction.stage
            self._round()
        elif self._can_tune and self._tuning.is_due(self._evolved):
            self.stage = self._tuning.stage
            self._tuning.step(self._evolved)
        else:
            self.stage = self._evolution.stage
            self._evolve_alone()
        if self._is_concluded:
            return not self._evolution.is_exhausted
        self._is_concluded = not (self._run.stop or self._run.is_spent) and self._has_enough()
        if self._is_concluded and self._run.solved and self._can_deduce and not self._run.problem.data:
            self._deduction.weigh_rivals()
        return not self._is_concluded

    def save(self) -> Arrays:
        standing = self._specialist_is_over, self._ticks_at_fit, self._is_concluded
        stages = {name: getattr(self, f"_{name}").save() for name in _STAGES if self._has_begun(name)}
        return {"standing": np.array(standing, np.int64), **nested(stages)}

    def load(self, state: Arrays) -> None:
        try:
            is_over, self._ticks_at_fit, is_concluded = map(int, state["standing"])
            self._specialist_is_over = bool(is_over) or self._kind is None
            self._is_concluded = bool(is_concluded)
            for name, is_possible in zip(
                _STAGES, (self._kind, self._can_deduce, True, self._can_tune), strict=True
            ):
                if is_possible and (own := part_of(state, name)):
                    getattr(self, f"_{name}").load(own)
        except (KeyError, TypeError) as fault:
            raise ValueError("the arrays do not fit this search") from fault

    def _has_begun(self, stage: str) -> bool:
        return f"_{stage}" in vars(self)

    @cached_property
    def _primitives(self) -> PrimitiveSet:
        return PrimitiveSet.of(self._run.problem)

    @cached_property
    def _specialist(self) -> Strategy:
        return (classify.start if self._kind is classify else regression.start)(self._run)

    @cached_property
    def _deduction(self) -> "Deduction":
        from stlisp.search.deduce.deduction import Deduction

        return Deduction(self._run, self._primitives)

    @cached_property
    def _evolution(self) -> "Evolution":
        from stlisp.search.gp.lexicase.evolution import Evolution

        is_open = self._can_deduce and self._primitives.is_default and not self._run.problem.form.fitness
        if not is_open or not self._deduction.rows.numbers:
            return Evolution(self._run, self._primitives)
        largest = SPARE_NODES + int(self._deduction.rows.evidence / BITS_PER_NODE)
        return Evolution(self._run, self._primitives, largest)

    @cached_property
    def _tuning(self) -> Tuning:
        return Tuning(self._run, self._primitives)

    @property
    def _evolved(self) -> int:
        return self._evolution.ticks if self._has_begun("evolution") else 0

    def _specialist_leads(self) -> bool:
        if self._specialist_is_over:
            return False
        if self._may_be_exact and (self._run.solved or (self._deduces() and not self._deduction.rounds)):
            return False
        if self._is_specialists or not self._can_deduce:
            return self._kind is classify or not self._run.problem.examples
        if self._kind is regression:
            return regression.could_snap(self._run)
        return self._deduction.rounds >= ROUNDS_BEFORE_OTHERS and not self._run.solved

    def _specialist_suffices(self) -> bool:
        """More search of noisy data would only fit the noise, unless the rule is no more than a constant."""
        run = self._run
        if run.solved:
            return self._is_specialists or self._kind is regression
        return (
            bool(run.problem.data)
            and not run.problem.examples
            and run.archive.best is not None
            and run.archive.best.size > 1
        )

    def _deduces(self) -> bool:
        return self._can_deduce and not self._deduction.is_over

    def _has_enough(self) -> bool:
        run = self._run
        if not run.solved or run.archive.best is None:
            return self._has_begun("evolution") and self._evolution.is_exhausted and not self._deduces()
        if run.problem.settings.goal is not None:
            return True
        if self._kind is regression and self._specialist_leads():
            return False
        if self._deduces() and run.archive.best.stage not in _DEDUCED:
            self._deduction.must_beat(run.archive.best)
        if self._deduces() or run.archive.best.stage not in ("evolution", "start"):
            return not self._deduces()
        if self._ticks_at_fit == NOT_YET:
            self._ticks_at_fit = self._evolution.ticks
        shrinking = max(LEAST_SHRINKING, self._ticks_at_fit // 4)
        return self._evolution.ticks > self._ticks_at_fit + shrinking or self._evolution.is_exhausted

    def _round(self) -> None:
        deduction = self._deduction
        if deduction.rounds < ROUNDS_BEFORE_OTHERS or self._run.solved:
            deduction.round()
        else:
            self._evolution.sow(deduction.near_misses)
            self._round_with_evolution(self._evolution.ticks + deduction.meter.ticks)
            self._evolution.report()
        self._give_specialist(deduction.effort)

    def _round_with_evolution(self, until: int) -> None:
        run, settings, cancelled = self._run, self._run.problem.settings, threading.Event()
        workers, rounds = settings.workers or cores(), self._deduction.rounds
        if workers == 1 or settings.evaluations or settings.generations:  # a count must run out in one order
            self._deduction.round()
            if not run.solved:
                _evolve(self._evolution, run, until, workers, cancelled)
            return
        evolution, tally, before = self._evolution.copy(), run.fork(), run.evaluations
        beside = self._side.submit(_evolve, evolution, tally, until, workers - 1, cancelled)
        try:
            self._deduction.round()
        finally:
            if run.solved or self._deduction.rounds == rounds:
                cancelled.set()
            has_fit = not beside.result()
        if not run.solved and (has_fit or not cancelled.is_set()):
            self._evolution = evolution
            run.count(tally.evaluations - before)

    def _evolve_alone(self) -> None:
        evolution, before = self._evolution, self._evolution.ticks
        evolution.epoch(self._run)
        evolution.report()
        self._give_specialist(evolution.ticks - before)

    def _give_specialist(self, ticks: int) -> None:
        """The search for formulas takes turns with the others."""
        run = self._run
        for _ in range(1 + ticks // TICKS_PER_SPECIALIST_STEP if self._kind is regression else 0):
            if not (self._specialist_is_over or run.solved or run.stop or run.is_spent):
                self._specialist_is_over = not self._specialist.step()


def _evolve(evolution: "Evolution", run: Run, until: int, together: int, cancelled: threading.Event) -> bool:
    """False if it has a find that cannot wait."""
    while (
        evolution.ticks < until
        and run.allowance
        and not (cancelled.is_set() or run.stop or evolution.is_exhausted)
    ):
        if not evolution.epoch(run, together):
            return False
    return True


def start(run: Run) -> Strategy:
    return Portfolio(run)
