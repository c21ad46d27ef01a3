"""Sets up the strategies that the default search draws on, and the conditions that its schedules test."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stlisp.search import classify, regression
from stlisp.search.grammar.defaults import given_types
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.portfolio.beside import Beside
from stlisp.search.portfolio.phases import Deferred
from stlisp.search.problem import Problem
from stlisp.search.progress import TRANSFORMING_STAGES
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in
from stlisp.search.strategy import Arrays
from stlisp.types.terms import FLOAT, VOID

if TYPE_CHECKING:
    from stlisp.search.deduce.deduction import Deduction
    from stlisp.search.gp.constant_optimization import ConstantOptimizer
    from stlisp.search.gp.lexicase.evolution import Evolution
    from stlisp.search.transform.strategy import Transformer

OPENING_ROUNDS = 3  # of deduction, before any other stage joins it
PASSES_FOR_RIVALS = 2
LEAST_SHRINKING = 2_000_000  # in ticks
BITS_PER_NODE = 3
SPARE_NODES = 12


def can_deduce(problem: Problem) -> bool:
    """Says whether the problem has what deduction needs: rows with arguments, and no side effects."""
    form = problem.form
    if form.locals or form.result == VOID or not (form.arguments and (problem.examples or problem.data)):
        return False
    blocks = [*(form.using or form.also), *filter(None, [form.sketch])]
    return all(VOID not in (block.result, *block.inner_types) for block in blocks)


def can_tune(problem: Problem) -> bool:
    """Says whether there is a score to fit floats to, and no `:using` to forbid new constants."""
    return problem.form.fitness is not None and problem.form.using is None and FLOAT in given_types(problem)


class Shrinking:
    """Lets evolution go on after its first fit, for a quarter as long as it took, to find a smaller one."""

    stage = "evolution"

    def __init__(self, evolution: Deferred["Evolution"]) -> None:
        self._evolution, ticks = evolution, evolution.strategy.ticks
        self._until = ticks + max(LEAST_SHRINKING, ticks // 4)

    def step(self) -> bool:
        return self._evolution.step() and self._evolution.strategy.ticks <= self._until

    def save(self) -> Arrays:
        return {"counts": np.array([self._until], np.int64)}

    def load(self, state: Arrays) -> None:
        [self._until] = counts_in(state, 1)


class Stages:
    """Holds one search's stages. Its public methods are the conditions of phases."""

    def __init__(self, run: Run) -> None:
        self._run, self.problem = run, run.problem
        self.can_deduce = can_deduce(run.problem)
        self.classification = Deferred("rules", lambda: classify.start(run))
        self.regression = Deferred("formulas", lambda: regression.start(run))
        self.transformation = Deferred("transformation", self._start_transformation)
        self.deduction = Deferred("deduction", self._start_deduction)
        self.evolution = Deferred("evolution", self._start_evolution)
        self.tuning = Deferred("tuning", self._start_tuning)
        self.shrinking = Deferred("shrinking", lambda: Shrinking(self.evolution))
        self.deduction_beside_evolution = Beside(run, self.deduction, self.evolution)

    def saved(self, *specialists: Deferred[Any]) -> list[Deferred[Any]]:
        """Returns the stages that may have a state, in the order in which they are loaded."""
        deduction, tuning = [self.deduction] * self.can_deduce, [self.tuning] * can_tune(self.problem)
        return [*specialists, self.transformation, *deduction, self.evolution, *tuning, self.shrinking]

    def unsolved(self) -> bool:
        """Says whether a fit is still wanted. A `:start` that meets the goal gets one step all the same."""
        run = self._run
        return not run.solved or (self.problem.settings.goal is not None and not run.evaluations)

    def deduction_opens(self, rounds: int = OPENING_ROUNDS) -> bool:
        return self.deduction_searches() and self.deduction.strategy.rounds < rounds

    def deduction_searches(self) -> bool:
        return self.unsolved() and self._has_rounds_left()

    def deduction_may_shorten(self) -> bool:
        return self._wants_smaller() and not self._is_transformed() and self._has_rounds_left()

    def evolution_searches(self) -> bool:
        return self.unsolved() and not self._is_exhausted()

    def evolution_may_shorten(self) -> bool:
        best = self._run.archive.best
        is_its_own = best is not None and best.stage in ("evolution", "start")
        return self._wants_smaller() and is_its_own and not self._is_exhausted()

    def transformation_searches(self, passes: int) -> bool:
        """Says whether one of its first few passes is due. Only the first two look for a surer fit."""
        run = self._run
        if self.transformation.strategy.passes >= passes:
            return False
        return not (run.is_sure if passes <= PASSES_FOR_RIVALS else run.may_bind)

    def _is_transformed(self) -> bool:
        best = self._run.archive.best
        return best is not None and best.stage in TRANSFORMING_STAGES and self._run.is_sure

    def tuning_is_due(self) -> bool:
        return self.tuning.strategy.is_due

    def classification_searches(self) -> bool:
        """Says whether to learn rules.

        Once begun that goes to its end, since the clock decides where steps end.
        """
        return self.classification.has_begun or not self._run.is_sure

    def regression_takes_turns(self) -> bool:
        run = self._run
        return not (self.regression.is_over or run.solved or run.stop or run.is_spent)

    def regression_may_snap(self) -> bool:
        """Says whether a fit to examples has a constant that looks fitted, which regression might round."""
        may_run = self.can_deduce and not self.problem.data and not self.regression.is_over
        return may_run and self._wants_smaller() and regression.could_snap(self._run)

    def deduction_may_settle(self) -> bool:
        """Says whether there is a fit in doubt, and a round that deduction has not yet had."""
        is_doubted = self._run.solved and not self._run.is_sure
        return is_doubted and self.can_deduce and self.deduction.strategy.can_go_on

    def solved(self) -> bool:
        return self._run.solved

    def explains_data(self) -> bool:
        """Says whether more search would only fit noise: the best is exact, or is more than a constant."""
        best, is_noisy = self._run.archive.best, bool(self.problem.data) and not self.problem.examples
        return self._run.is_sure or (is_noisy and best is not None and best.size > 1)

    def _wants_smaller(self) -> bool:
        """Says whether there is a fit to improve on. To reach a `:goal` is to have done enough."""
        return self._run.solved and self.problem.settings.goal is None

    def _has_rounds_left(self) -> bool:
        return self.can_deduce and not self.deduction.strategy.is_over

    def _is_exhausted(self) -> bool:
        return self.evolution.has_begun and self.evolution.strategy.is_exhausted

    def _ticks_evolved(self) -> int:
        return self.evolution.strategy.ticks if self.evolution.has_begun else 0

    @cached_property
    def _primitives(self) -> PrimitiveSet:
        return PrimitiveSet(self.problem, self._run.harness.prior)

    def _start_transformation(self) -> "Transformer":
        from stlisp.search.transform.strategy import Transformer

        return Transformer(self._run)

    def _start_deduction(self) -> "Deduction":
        from stlisp.search.deduce.deduction import Deduction

        return Deduction(self._run, self._primitives)

    def _start_tuning(self) -> "ConstantOptimizer":
        from stlisp.search.gp.constant_optimization import ConstantOptimizer

        return ConstantOptimizer(self._run, self._primitives, self._ticks_evolved)

    def _start_evolution(self) -> "Evolution":
        """Starts evolution.

        Among the default blocks, a tree may be only as large as the rows have evidence for.
        """
        from stlisp.search.gp.lexicase.evolution import Evolution

        is_open = self.can_deduce and self._primitives.is_default and not self.problem.form.fitness
        if not is_open or not self.deduction.strategy.rows.numbers:
            return Evolution(self._run, self._primitives)
        largest = SPARE_NODES + int(self.deduction.strategy.rows.evidence / BITS_PER_NODE)
        return Evolution(self._run, self._primitives, largest)
