"""Which stage of the default search runs when, and when the search has done enough.

A specialist (the learner of classes, or of formulas) has a problem that suits it first, or alone. Rounds of
deduction follow. From the third, evolution runs beside each for about as long, on another core if there is one;
it counts as if it had run after the round, and not at all if the round found a fit. Then evolution goes on alone.
"""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from stlisp.search import numeric, rules
from stlisp.search.auto.palette import Palette
from stlisp.search.defaults import is_recursive, types_inside
from stlisp.search.executor import cores
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays, Strategy
from stlisp.types.terms import ARRAY, VOID, Applied

if TYPE_CHECKING:
    from stlisp.search.auto.deduction import Deduction
    from stlisp.search.auto.evolution import Evolution

ROUNDS_BEFORE_EVOLUTION = 3
ROUNDS_FOR_A_DOUBT = 3  # a fit that may be chance is not the end before these, nor before one more
TICKS_PER_SPECIALIST_STEP = 1_500_000
LEAST_SHRINKING = 2_000_000  # ticks of evolution after its first fit, or a quarter as many as before it
LARGE_COST = 24  # a doubtful fit of this cost gets a round more
COST_PER_NODE = 2.5
BITS_PER_NODE = 3
SPARE_NODES = 12
NOT_YET = -1


class Portfolio:
    def __init__(self, run: Run) -> None:
        self._run, problem = run, run.problem
        self._kind = rules if rules.suits(problem) else numeric if numeric.suits(problem) else None
        self._specialist_is_over = self._kind is None
        self._round_of_fit = self._ticks_at_fit = NOT_YET
        self._is_concluded = False
        self._side = ThreadPoolExecutor(1, "stlisp-evolution")

    def step(self) -> bool:
        if self._is_concluded:  # asked for more
            self._evolve_alone()
            return not self._evolution.is_exhausted
        if self._specialist_leads():
            self._specialist_is_over = not self._specialist.step()
            if not self._specialist_is_over or not self._specialist_suffices():
                return True
        elif self._deduces():
            self._round()
        else:
            self._evolve_alone()
        self._is_concluded = (
            self._kind is not None
            and self._specialist_is_over
            and self._specialist_suffices()
            or self._has_enough()
        )
        if (
            self._is_concluded
            and "_deduction" in vars(self)
            and self._run.solved
            and not self._run.problem.data
        ):
            self._deduction.weigh_rivals()
        return not self._is_concluded

    def save(self) -> Arrays:
        standing = self._specialist_is_over, self._round_of_fit, self._ticks_at_fit, self._is_concluded
        stages = {
            name: vars(self)[f"_{name}"]
            for name in ("specialist", "deduction", "evolution")
            if f"_{name}" in vars(self)
        }
        saved = {
            f"{name}.{key}": array for name, stage in stages.items() for key, array in stage.save().items()
        }
        return {"standing": np.array(standing, np.int64), **saved}

    def load(self, state: Arrays) -> None:
        try:
            is_over, self._round_of_fit, self._ticks_at_fit, is_concluded = map(int, state["standing"])
            self._specialist_is_over, self._is_concluded = (
                bool(is_over) or self._kind is None,
                bool(is_concluded),
            )
            possible = {
                "specialist": self._kind is not None,
                "deduction": self._can_deduce,
                "evolution": True,
            }
            for name in filter(possible.__getitem__, possible):
                if own := {
                    key.removeprefix(f"{name}."): array
                    for key, array in state.items()
                    if key.startswith(f"{name}.")
                }:
                    getattr(self, f"_{name}").load(own)
        except (KeyError, TypeError) as fault:
            raise ValueError("the arrays do not fit this search") from fault

    @cached_property
    def _palette(self) -> Palette:
        return Palette.of(self._run.problem)

    @cached_property
    def _specialist(self) -> Strategy:
        assert self._kind is not None
        strategy: Strategy = self._kind.start(self._run)
        return strategy

    @cached_property
    def _deduction(self) -> "Deduction":
        deduction: Deduction = import_module("stlisp.search.auto.deduction").Deduction(
            self._run, self._palette
        )
        return deduction

    @cached_property
    def _evolution(self) -> "Evolution":
        from stlisp.search.auto.evolution import Evolution

        is_open = self._can_deduce and self._palette.is_default and not self._run.problem.form.fitness
        largest = SPARE_NODES + int(self._deduction.evidence / BITS_PER_NODE) if is_open else None
        return Evolution(self._run, self._palette, largest)

    @cached_property
    def _can_deduce(self) -> bool:
        """It needs rows with arguments, and blocks without side effects."""
        problem, evolve = self._run.problem, self._run.problem.form
        if (
            evolve.locals
            or evolve.result == VOID
            or not (evolve.arguments and (problem.examples or problem.data))
        ):
            return False
        blocks = [*(evolve.using or evolve.also), *filter(None, [evolve.sketch])]
        is_mutable = any(
            isinstance(t, Applied) and t.constructor is ARRAY
            for t in types_inside(*(a.type for a in evolve.arguments))
        )
        return not is_mutable and all(VOID not in (block.result, *block.inner_types) for block in blocks)

    @cached_property
    def _is_specialists_own(self) -> bool:
        """Data to fit, or examples that only describe things. Otherwise the answer may be a function of more."""
        problem, evolve = self._run.problem, self._run.problem.form
        if problem.data or self._kind is not rules:
            return bool(problem.data)
        types = types_inside(*(argument.type for argument in evolve.arguments))
        is_described = len(evolve.arguments) == 1 or all(
            isinstance(a.type, Applied) and a.type.constructor.variants for a in evolve.arguments
        )
        return is_described and not evolve.also and not any(map(is_recursive, types))

    def _specialist_leads(self) -> bool:
        if self._specialist_is_over:
            return False
        if self._is_specialists_own or not self._can_deduce:
            return self._kind is rules or not self._run.problem.examples
        return (
            self._kind is rules and self._deduction.rounds >= ROUNDS_BEFORE_EVOLUTION and not self._run.solved
        )

    def _specialist_suffices(self) -> bool:
        """More search of noisy data would only fit the noise, unless the rule is hardly more than a constant."""
        run = self._run
        if run.solved:
            return (
                self._is_specialists_own
                or self._kind is numeric
                and run.best is not None
                and run.best.stage not in ("enumeration", "deduction")
            )
        return (
            bool(run.problem.data) and not run.problem.examples and run.best is not None and run.best.size > 1
        )

    def _deduces(self) -> bool:
        if not self._can_deduce or self._deduction.is_over:
            return False
        is_large = self._deduction.bound >= LARGE_COST
        last = max(self._round_of_fit + 1, ROUNDS_FOR_A_DOUBT + is_large)
        return self._round_of_fit == NOT_YET or self._deduction.rounds < last

    def _has_enough(self) -> bool:
        run = self._run
        if "_evolution" in vars(self) and self._evolution.is_exhausted and not self._deduces():
            return True
        if not run.solved or run.best is None:
            return False
        if run.problem.settings.goal is not None:
            return True
        if self._round_of_fit == NOT_YET:
            self._round_of_fit = self._deduction.rounds if self._can_deduce else 0
        if self._deduces():
            self._deduction.bound = min(self._deduction.bound, int(COST_PER_NODE * run.best.size) + 2)
            return False
        if run.best.stage not in ("evolution", "start"):
            return True
        if self._ticks_at_fit == NOT_YET:
            self._ticks_at_fit = self._evolution.ticks
        return self._evolution.ticks > self._ticks_at_fit + max(LEAST_SHRINKING, self._ticks_at_fit // 4)

    def _round(self) -> None:
        run, deduction = self._run, self._deduction
        if deduction.rounds < ROUNDS_BEFORE_EVOLUTION or run.solved:
            deduction.round()
        else:
            self._evolution.sow(deduction.near_misses)
            self._round_with_evolution(self._evolution.ticks + deduction.meter.ticks)
        self._give_specialist(deduction.effort // 4)

    def _round_with_evolution(self, until: int) -> None:
        run, evolution, settings = self._run, self._evolution, self._run.problem.settings
        others, cancelled = (settings.workers or cores()) - 1, threading.Event()
        if not others or settings.evaluations or settings.generations:
            self._deduction.round()
            if not run.solved:
                self._evolve(run, until, others + 1, cancelled)
        else:
            before, twin = evolution.save(), copy.copy(run)
            twin.evaluations = 0
            beside = self._side.submit(self._evolve, twin, until, others, cancelled)
            rounds = self._deduction.rounds
            try:
                self._deduction.round()
            finally:
                if run.solved or self._deduction.rounds == rounds:
                    cancelled.set()
                has_fit = not beside.result()
            if run.solved or (cancelled.is_set() and not has_fit):
                evolution.load(before)
            else:
                run.evaluations += twin.evaluations
        evolution.report()

    def _evolve(self, run: Run, until: int, together: int, cancelled: threading.Event) -> bool:
        """False if it has a find that cannot wait."""
        evolution = self._evolution
        while (
            evolution.ticks < until
            and not (cancelled.is_set() or run.stop or evolution.is_exhausted)
            and run.allowance
        ):
            if not evolution.epoch(run, together):
                return False
        return True

    def _evolve_alone(self) -> None:
        run, evolution = self._run, self._evolution
        run.stage, before = "evolution", evolution.ticks
        evolution.epoch(run, len(evolution.islands) + 8)
        evolution.report()
        self._give_specialist(evolution.ticks - before)

    def _give_specialist(self, ticks: int) -> None:
        """The search for formulas takes turns with the others, once the first round has failed."""
        run = self._run
        for _ in range(1 + ticks // TICKS_PER_SPECIALIST_STEP if self._kind is numeric else 0):
            if not (self._specialist_is_over or run.solved or run.stop or run.is_spent):
                self._specialist_is_over = not self._specialist.step()
