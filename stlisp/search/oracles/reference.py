"""Tests programs against a `:like` reference. Where that raises or is cut off, an input is out of range."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from stlisp.compiler.compiler import Compiler
from stlisp.machine.values import Value, hashable
from stlisp.search.confidence.sampling import Inputs, in_turns
from stlisp.search.evaluate.running import STEPS_PER_TICK, ticks_on
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.generate.shapes import obstacle
from stlisp.search.oracles.cases import EDGE_CASES, Case, size_of
from stlisp.search.oracles.tester import FIRST_ROWS, Lesson, Tester, applied
from stlisp.search.problem import Problem, Row
from stlisp.types.tree import Expression

POOL, SMALL_SIZES = 400, (2, 3, 4, 5, 6, 7, 8)  # of the inputs that the first rows come from
FEW_RESULTS = 3  # with no more than these, a row says so little that there are twice as many
GROWTH_SIZES, GROWTH_ROWS, GROWTH_STEPS = (32, 256), 6, 1_000_000
STEEPEST = 3  # the growth of a program that runs out of those steps


class Reference(Tester):
    option, noun = ":like", "reference"
    spare_counterexamples = 3

    def __init__(self, problem: Problem, compiler: Compiler, expression: Expression) -> None:
        super().__init__(problem, compiler, expression)
        self._reference = self._compiled(
            applied(expression, self._result, self._parameters), *self._parameters
        )

    def results(self, inputs: Sequence[Inputs]) -> list[Value | None]:
        return self._run(self._reference, self._types, self._result, inputs)

    def _in_range(self, cases: Sequence[Case]) -> list[Case]:
        pairs = zip(cases, self.results([case.inputs for case in cases]), strict=True)
        return [Case(case.drawn, case.inputs, result) for case, result in pairs if result is not None]

    def _scoring(self, cases: Sequence[Case]) -> Scoring:
        rows = [Row(case.inputs, case.result) for case in cases]
        return self._harness.scoring_of(
            self._candidate, [*self._types, self._result], rows, self._allowed(cases)
        )

    def _lesson(self, case: Case) -> Lesson:
        return Lesson(case.inputs, [case.result])

    def _fault(self, case: Case) -> str:
        return f", but the reference gives {self._shown(self._result, case.result)}"

    def _denied(self, rows: Sequence[Row]) -> list[bool]:
        scoring = self._harness.scoring_of(self._reference, [*self._types, self._result], rows, self._steps)
        return [0 < error < math.inf for error in self._verifier.errors_on(scoring)]

    def _first_lessons(self) -> list[Lesson]:
        """Takes small inputs of as many kinds as it can, so that a rare result is among them."""
        is_given = bool(self._problem.inputs)
        pool = self._given[:POOL] if is_given else self._supply.small(POOL, SMALL_SIZES)
        if not pool or (not is_given and len({hashable(case.result) for case in pool}) == 1):
            pool += [case for batch in self._each_batch() for case in batch]
            self._refuse_constant(pool)
        kinds, is_terse = (
            self._supply.kinds(pool),
            len({hashable(case.result) for case in pool}) <= FEW_RESULTS,
        )
        varied = in_turns(in_turns(range(len(pool)), kinds), [kind[:2] for kind in kinds])
        chosen, count = (
            dict.fromkeys([*range(min(EDGE_CASES, len(pool))), *varied]),
            FIRST_ROWS * (1 + is_terse),
        )
        cases = sorted(
            (pool[index] for index in islice(chosen, count)), key=lambda case: size_of(case.inputs)
        )
        return list(map(self._lesson, cases))

    def _refuse_constant(self, cases: Sequence[Case]) -> None:
        hint = f"give the inputs that it is meant for as {self._inputs_option}"
        if not cases:
            inputs = self._some_input()
            outcome = self._outcome(self._reference, self._types, inputs, self._result, self._steps)
            message = f"the reference fails on every input tried: for {self.call_text(inputs)} it {outcome}"
            raise self._error(message, "" if self._problem.inputs else hint)
        if len({hashable(case.result) for case in cases}) == 1 and not self._problem.examples:
            constant = self._shown(self._result, cases[0].result)
            raise self._error(f"the reference gives {constant} on every input that was generated", hint)

    @cached_property
    def _large_inputs(self) -> list[list[Inputs]]:
        """Makes some inputs of about each size, since a program may be quick on a round number alone."""
        sizes = () if any(map(obstacle, self._types)) else GROWTH_SIZES
        return [
            [self._supply.generator.row(self._types, size + more, True) for more in range(GROWTH_ROWS)]
            for size in sizes
        ]

    def _growth(self) -> int:
        """Gives the whole k for which the loaded program's steps are nearest to n^k, for inputs of size n."""
        if not self._large_inputs:
            return 0
        small, large = (
            max(ticks_on(self._verifier, self._candidate, self._types, row, GROWTH_STEPS) for row in rows)
            for rows in self._large_inputs
        )
        if large >= GROWTH_STEPS // STEPS_PER_TICK:
            return STEEPEST
        return max(0, round(math.log(large / small, GROWTH_SIZES[1] / GROWTH_SIZES[0])))
