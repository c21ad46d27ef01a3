"""Fits the floats in a body to a score, which evolution can only build from the few constants that it has.

A shape is a body whose floats are variables, so it is compiled once. The first shapes are the sketch with a
constant in each hole, or else low polynomials in the arguments. Later ones are evolution's best program. The
optimiser is the (1+1)-CMA-ES of Igel, Suttorp and Hansen (2006), which needs only to compare two scores.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations_with_replacement

import numpy as np

from stlisp.diagnostics import Error
from stlisp.machine.values import float_word
from stlisp.search.archive import rank
from stlisp.search.enumerate.meter import HaltedError
from stlisp.search.evaluate.idioms import folded
from stlisp.search.grammar.expressions import Path, expressions, measure, replaced
from stlisp.search.grammar.literals import shortest
from stlisp.search.grammar.naming import unused
from stlisp.search.grammar.numeric_inputs import parts_of
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.unparse import filled
from stlisp.search.kernels.arrays import Floats
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum, Literal, Symbol
from stlisp.syntax.macros import symbol_names
from stlisp.types import tree
from stlisp.types.terms import FLOAT
from stlisp.types.tree import Variable

STAGE = "tuning"
MOST_CONSTANTS = 12
HIGHEST_DEGREE = 2
FIRST_DUE, GROWTH = 2_000_000, 3  # in evolution's ticks
TRIALS, PATIENCE = 600, 60  # for each constant: in all, and without a gain
LEAST_GAIN = 1e-7
NEGLIGIBLE = 1e-4  # the share of the loss that shorter constants may cost
FIRST_STEP, USUAL_SUCCESS, SUCCESS_MEMORY = 0.5, 2 / 11, 1 / 12
MOST_DIGITS = 12
FAR = 1e12  # steps grow without end where the score is flat

Standing = tuple[float, float]  # the miss and the loss
Objective = Callable[[Floats], Standing]


class ConstantOptimizer:
    stage = STAGE

    def __init__(self, run: Run, primitives: PrimitiveSet, ticks_evolved: Callable[[], int]) -> None:
        self._ticks_evolved = ticks_evolved
        self._run, self._joined, self._evolve = run, primitives.writer.joined, run.problem.form
        self._variables = [Variable("constant", FLOAT) for _ in range(MOST_CONSTANTS)]
        self._slots = list(map(run.harness.compiler.slot, self._variables))
        self._initial_shapes = list(self._first_shapes())
        self._turns, self._due = 0, FIRST_DUE

    @property
    def is_due(self) -> bool:
        return self._turns < len(self._initial_shapes) or self._ticks_evolved() >= self._due

    def step(self) -> bool:
        """Fits one shape. It is never over, since evolution may yet find another."""
        if self._turns < len(self._initial_shapes):
            self._tune(self._initial_shapes[self._turns])
        else:
            self._due = GROWTH * self._ticks_evolved()
            evolved = (each for each in self._run.archive.candidates if each.stage != STAGE)
            if best := min(evolved, key=rank, default=None):
                self._tune(self._scaled(folded(self._run.harness, best.body, [FLOAT])))
        self._turns += 1
        return True

    def save(self) -> Arrays:
        return {"counts": np.array([self._turns, self._due], np.int64)}

    def load(self, state: Arrays) -> None:
        self._turns, self._due = counts_in(state, 2)

    def _first_shapes(self) -> Iterator[Datum]:
        evolve = self._evolve
        yield from evolve.start
        if evolve.sketch is not None:
            yield filled(evolve.sketch, [Literal(1.0)] * len(evolve.sketch.holes))
        elif evolve.result == FLOAT:
            inputs, terms = [datum for datum, type_ in parts_of(evolve) if type_ == FLOAT], list[Datum]()
            for degree in range(HIGHEST_DEGREE + 1 if inputs else 1):
                products = combinations_with_replacement(inputs, degree)
                terms = [*(self._joined("*", Literal(0.0), *each) for each in products), *terms]
                yield self._joined("+", *terms)

    def _scaled(self, body: Datum) -> Datum:
        if self._evolve.result != FLOAT or self._evolve.sketch is not None:
            return body
        return self._joined("+", self._joined("*", Literal(1.0), body), Literal(0.0))

    def _tune(self, shape: Datum) -> None:
        """Optimises the shape's floats and proposes the best, even if the work is cut short."""
        run, places = self._run, self._places(shape)
        if not 0 < len(places) <= MOST_CONSTANTS or not self._install(shape, list(places)):
            return
        best, chance = (
            np.array(list(places.values())),
            np.random.default_rng(run.random_state(self._turns, 4)),
        )
        with suppress(HaltedError):
            for point, standing in one_plus_one_cma_es(self._standing, best, chance):
                best = point
                if self._reaches_goal(standing):
                    break
            best = self._shortened(best, standing)
        for path, value in zip(places, best.tolist(), strict=True):
            shape = replaced(shape, path, Literal(value + 0.0))
        run.propose(shape, STAGE)

    def _places(self, shape: Datum) -> dict[Path, float]:
        """Returns the shape's floats by their paths, but for those that the sketch itself has."""
        sketch = self._evolve.sketch
        fixed = (
            {path for path, part in expressions(sketch.datum) if isinstance(part, Literal)}
            if sketch
            else set()
        )
        literals = ((path, part.value) for path, part in expressions(shape) if isinstance(part, Literal))
        return {path: value for path, value in literals if isinstance(value, float) and path not in fixed}

    def _install(self, shape: Datum, paths: list[Path]) -> bool:
        """Compiles the shape with variables at `paths`. Returns False if it is forbidden or ill typed."""
        evolve, harness = self._evolve, self._run.harness
        if not harness.admits(shape) or measure(shape).depth > (
            self._run.problem.settings.max_depth or math.inf
        ):
            return False
        taken = symbol_names(shape)
        names = [tree.Local(unused((f"constant-{index}",), taken), FLOAT) for index in range(len(paths))]
        for path, local in zip(paths, names, strict=True):
            shape = replaced(shape, path, Symbol(local.name))
        try:
            body = evolve.scope.block(
                evolve.with_locals(harness.framed(shape)), evolve.result, names
            ).expression
        except Error:
            return False
        values = (tree.VariableReference(FLOAT, evolve.span, each) for each in self._variables)
        bound = tree.Let(evolve.result, evolve.span, list(zip(names, values, strict=False)), body)
        self._run.verifier.install(bound, evolve.arguments)
        return True

    def _standing(self, constants: Floats) -> Standing:
        run = self._run
        if run.stop or not run.allowance:
            raise HaltedError
        for slot, value in zip(self._slots, constants.tolist(), strict=False):
            run.harness.runtime.heap_words[slot] = float_word(value)
        miss, loss, _ = run.verifier.assess()
        run.count(1)
        return miss, loss

    def _reaches_goal(self, standing: Standing) -> bool:
        goal = self._run.goal_loss
        return goal is not None and standing <= (0.0, goal)

    def _shortened(self, constants: Floats, standing: Standing) -> Floats:
        """Rounds the constants to as few digits of the largest as score all but as well."""
        miss, loss = standing

        def is_good(short: list[float]) -> bool:
            new = self._standing(np.array(short))
            if self._reaches_goal(standing):
                return self._reaches_goal(new)
            return new <= (miss, loss + NEGLIGIBLE * abs(loss))

        return np.array(shortest(constants.tolist(), is_good, range(1, MOST_DIGITS), is_aligned=True))


def one_plus_one_cma_es(
    objective: Objective, point: Floats, chance: np.random.Generator
) -> Iterator[tuple[Floats, Standing]]:
    """Yields the start, and then each point that is no worse. Steps are drawn like those that succeeded."""
    size, best, last_gain = len(point), objective(point), 0
    shape, step, success = np.diag(np.where(point, np.abs(point), 1.0)), FIRST_STEP, USUAL_SUCCESS
    retained = math.sqrt(1 - 2 / (size**2 + 6))
    yield point, best
    for trial in range(TRIALS * size):
        draw = chance.standard_normal(size)
        direction = shape @ draw
        candidate = point + step * direction
        if trial - last_gain > PATIENCE * size or not np.abs(candidate).max() < FAR:
            return
        standing = objective(candidate)
        success += SUCCESS_MEMORY * ((standing <= best) - success)
        step *= math.exp((success - USUAL_SUCCESS) / (1 - USUAL_SUCCESS) / (1 + size / 2))
        if standing <= best:
            last_gain = trial if standing < (best[0], best[1] - LEAST_GAIN * abs(standing[1])) else last_gain
            stretch = math.sqrt(1 + (1 / retained**2 - 1) * (draw @ draw)) - 1
            shape = retained * (shape + stretch / (draw @ draw) * np.outer(direction, draw))
            point, best = candidate, standing
            yield point, best
