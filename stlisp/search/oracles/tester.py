"""Tries programs on inputs that the search has not seen, on a machine of its own.

The inputs are the user's, or else generated. Once a counterexample has been taken from generated inputs,
new ones are drawn, so a winner has passed inputs that had no part in finding it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress, count
from typing import NamedTuple

from stlisp import limits
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error, Stage
from stlisp.machine.bulk import encode_all
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Value, hashable
from stlisp.search.confidence.sampling import Inputs
from stlisp.search.evaluate.harness import VALUE_WIDTH, Harness
from stlisp.search.evaluate.running import outcomes_on
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.generate.literals import literals_in
from stlisp.search.generate.shapes import obstacle
from stlisp.search.generate.shrinking import shrunk
from stlisp.search.oracles.cases import Case, Supply, size_of
from stlisp.search.problem import Problem, Raises, Row
from stlisp.search.problem.from_form import step_limit_for
from stlisp.search.progress import Candidate
from stlisp.search.strategy import Stop
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import ERROR, TUPLE, Type
from stlisp.types.tree import Call, Expression, Local, LocalReference

FIRST_ROWS = 32
FIRST_GIVEN, GIVEN_AT_ONCE = 32, 2_048  # in the batches of the user's inputs
MOST_STEPS, LEAST_STEPS = 200_000, 2_000  # for the reference or the property on a generated input
SOONER = 0.97  # the share of those steps that is left after a cut-off
RUN_AT_ONCE = 64
LENIENCE = 20  # a program under test has so many times the steps that the search would give it
ERROR_WIDTH = 300


class Lesson(NamedTuple):
    """Holds the results that are known to be right for an input. Only a property has none, or several."""

    inputs: Inputs
    results: Sequence[Value]


class Verdict(NamedTuple):
    tried: int
    failures: list[Case]  # of the first batch that has any
    growth: int


def applied(function: Expression, result: Type, arguments: Iterable[Expression | Local]) -> Call:
    span = function.span
    operands = [
        LocalReference(each.type, span, each) if isinstance(each, Local) else each for each in arguments
    ]
    return Call(result, span, function, operands)


class Tester(ABC):
    """Holds what is common to a reference and a property. `expression` is that function."""

    option: str
    spare_counterexamples = 0  # that join the rows beside a shrunk one
    noun: str

    def __init__(self, problem: Problem, compiler: Compiler, expression: Expression) -> None:
        self._problem, self._expression = problem, expression
        *self._types, self._result = problem.types_of(Row((), None))
        self._drawn_types: Sequence[Type] = self._types
        self._parameters = [Local(f"x{place}", each) for place, each in enumerate(self._types)]
        if not problem.inputs and (why := next(filter(None, map(obstacle, self._types)), None)):
            message = f"inputs for {problem.form.function.name} cannot be generated, since {why}"
            raise self._error(message, f"give them as {self._inputs_option}")
        self._verifier = Verifier(Harness(replace(problem, examples=[]), compiler))
        self._harness = self._verifier.harness
        self._candidate = self._harness.address_at(problem.instances[0])
        steps = (limits.DEFAULT_STEP_LIMIT, MOST_STEPS) if problem.inputs else (MOST_STEPS, LEAST_STEPS)
        self._steps, self._least_steps = (max(each, problem.settings.step_limit or 0) for each in steps)
        self._batches: list[list[Case]] = [[]]  # the first holds the counterexamples so far
        self._encoded: dict[int, Scoring] = {}  # by the number of the batch
        self._verdicts: dict[str, Verdict] = {}

    @abstractmethod
    def results(self, inputs: Sequence[Inputs]) -> list[Value | None]:
        """Gives the one right result for each input, or None."""

    @abstractmethod
    def _in_range(self, cases: Sequence[Case]) -> list[Case]:
        """Leaves out the cases that are out of range, and completes the others."""

    @abstractmethod
    def _scoring(self, cases: Sequence[Case]) -> Scoring:
        """Encodes cases as rows, on which a right program has no error."""

    @abstractmethod
    def _first_lessons(self) -> list[Lesson]: ...

    @abstractmethod
    def _lesson(self, case: Case) -> Lesson: ...

    @abstractmethod
    def _denied(self, rows: Sequence[Row]) -> list[bool]:
        """Says of each example whether it is at odds with the specification."""

    @abstractmethod
    def _fault(self, case: Case) -> str:
        """Words what is wrong with a result, to follow it."""

    def _growth(self) -> int:
        """Rates how fast the loaded program's steps grow with its inputs, where that matters."""
        return 0

    def _made(self, drawn: Sequence[Inputs]) -> list[Case]:
        return self._in_range([Case(each, each) for each in drawn])

    @cached_property
    def literals(self) -> list[Value]:
        """Gives the numbers, characters and short texts in the user's code that the specification runs."""
        return literals_in(self._problem.form.options[self.option], self._expression)

    def obey(self, stop: Stop) -> None:
        self._verifier.stop = stop
        stop.guard(self._harness.runtime)

    @cached_property
    def lessons(self) -> list[Lesson]:
        """Gives what there is to learn from so far: some small inputs, and then each counterexample."""
        examples = [row for row in self._examples if not isinstance(row.result, Raises)]
        for row in compress(examples, self._denied(examples) if examples else ()):
            example = f"{self.call_text(row.arguments)} => {self._shown(self._result, row.result)}"
            raise self._error(f"the example {example} is at odds with the {self.noun}", "mend one of them")
        return self._first_lessons()

    def examined(self, candidate: Candidate, growth_limit: float) -> Candidate:
        tried, failures, growth = self._verdict(candidate.body)
        if failures:
            share = len(failures) / tried
            return replace(candidate, wrong=1, miss=share, score=share, is_refuted=True)
        candidate = replace(candidate, passed=tried, growth=growth)
        return replace(candidate, wrong=1, miss=1.0) if growth >= growth_limit else candidate

    def learn_from(self, bodies: Sequence[Datum]) -> bool:
        """Adds a counterexample for each of these programs to the lessons. Says whether any is new."""
        known = {hashable(lesson.inputs) for lesson in self.lessons}
        cases = [*chain.from_iterable(map(self._larger, bodies[:1])), *map(self._counterexample, bodies)]
        found = {hashable(case.inputs): case for case in cases if case}
        new = [case for key, case in found.items() if key not in known]
        self.lessons.extend([self._lesson(case) for case in new])
        if new and not self._problem.inputs:
            self._batches, self._encoded, self._verdicts = [self._batches[0] + new], {}, {}
        return bool(new)

    def complaint(self, body: Datum) -> str | None:
        """Words a counterexample to a program, if it has one."""
        if (case := self._counterexample(body)) is None:
            return None
        steps = self._allowed([case])
        outcome = self._outcome(self._candidate, self._types, case.inputs, self._result, steps)
        return f"{self.call_text(case.inputs)} {outcome}{self._fault(case)}"

    def call_text(self, inputs: Inputs) -> str:
        return f"({' '.join([self._problem.form.function.name, *map(self._shown, self._types, inputs)])})"

    def _error(self, message: str, hint: str) -> Error:
        return Error.at(Stage.RUN, message, self._problem.form.place(self.option), hint)

    @property
    def _inputs_option(self) -> str:
        return "inputs=[...]" if self._problem.form.is_from_python else ":inputs"

    @property
    def _examples(self) -> list[Row]:
        """Gives those of the user's examples that have the types of the inputs."""
        return [row for row in self._problem.examples if not row.instance]

    @cached_property
    def _supply(self) -> Supply:
        examples = [row.arguments for row in self._examples if self._drawn_types is self._types]
        return Supply(self._drawn_types, self._made, self.literals, examples, self._problem.settings.seed)

    @cached_property
    def _given(self) -> list[Case]:
        """Gives the user's inputs that are in range, the smallest first."""
        return self._in_range([Case(each, each) for each in sorted(self._problem.inputs, key=size_of)])

    def _some_input(self) -> Inputs:
        return next(iter(self._problem.inputs or self._supply.generator.rows(self._types)))

    def _compiled(self, body: Expression, *parameters: Local) -> int:
        return self._harness.compiler.expression(body, parameters, links=self._harness.links)

    def _run(self, function: int, types: Sequence[Type], result: Type, rows: Sequence[Inputs]) -> list[Value]:
        """Gives None where the function raises an error or is cut off, which makes the next cut sooner."""
        results: list[Value] = []
        for start in range(0, len(rows), RUN_AT_ONCE):
            some = rows[start : start + RUN_AT_ONCE]
            found, cut = outcomes_on(self._harness, function, types, result, some, self._steps)
            self._steps = max(self._least_steps, int(self._steps * SOONER**cut))
            results += found
        return results

    def _allowed(self, cases: Sequence[Case]) -> int:
        """Gives the step limit of a program under test."""
        inputs, problem = [case.inputs for case in cases], self._problem
        rows = [Row(case.inputs, case.result) for case in cases if case.result is not None]
        return problem.settings.step_limit or LENIENCE * step_limit_for(problem.form, rows, inputs)

    def _shown(self, type_: Type, value: Value, width: int = VALUE_WIDTH) -> str:
        [word] = encode_all(self._harness.runtime.codecs, type_, [value])
        return self._harness.compiler.show(type_, int(word), width)

    def _outcome(self, function: int, types: Sequence[Type], values: Inputs, result: Type, steps: int) -> str:
        sandbox = self._harness.compiler.fork()
        runtime = sandbox.runtime
        try:
            word = runtime.call(function, list(map(runtime.encode, types, values)), steps)
        except UncaughtError as uncaught:
            return f"raises {self._shown(ERROR, uncaught.error, ERROR_WIDTH)}"
        return f"gives {sandbox.show(result, word, VALUE_WIDTH)}"

    def _each_batch(self) -> Iterator[list[Case]]:
        if self._problem.inputs:
            given = self._given
            yield given[:FIRST_GIVEN]
            yield from (
                given[at : at + GIVEN_AT_ONCE] for at in range(FIRST_GIVEN, len(given), GIVEN_AT_ONCE)
            )
            return
        for number in count():
            if number == len(self._batches):
                if (batch := self._supply.batch(self._batches)) is None:
                    return
                self._batches.append(batch)
            yield self._batches[number]

    def _failures(self, cases: Sequence[Case], scoring: Scoring) -> list[Case]:
        """Runs the loaded program. It may raise an error on a case that tells nothing."""
        errors = zip(cases, self._verifier.errors_on(scoring), strict=True)
        return [case for case, error in errors if error and (case.tells or error < math.inf)]

    def _verdict(self, body: Datum) -> Verdict:
        if (text := flat(body)) not in self._verdicts:
            tried, failures = 0, list[Case]()
            for size, failures in self._failures_by_batch(body):
                tried += size
                if failures:
                    break
            self._verdicts[text] = Verdict(tried, failures, 0 if failures else self._growth())
        return self._verdicts[text]

    def _failures_by_batch(self, body: Datum) -> Iterator[tuple[int, list[Case]]]:
        self._verifier.load(body)
        for number, batch in enumerate(self._each_batch()):
            if batch and number not in self._encoded:
                self._encoded[number] = self._scoring(batch)
            yield len(batch), self._failures(batch, self._encoded[number]) if batch else []

    def _counterexample(self, body: Datum) -> Case | None:
        """The user's inputs are not shrunk, since a simpler one may be one that the function is not for."""
        if not (failures := self._verdict(body).failures):
            return None
        self._verifier.load(body)
        smallest = min(failures, key=lambda case: size_of(case.drawn))
        if self._problem.inputs:
            return smallest
        return next(
            iter(self._made([shrunk(TUPLE(*self._drawn_types), smallest.drawn, self._fail)])), smallest
        )

    def _larger(self, body: Datum) -> list[Case]:
        """Gives failures of middling size. A shrunk one says so little that a program can just list it."""
        batches = self._failures_by_batch(body) if self.spare_counterexamples else ()
        failures = sorted((case for _, own in batches for case in own), key=lambda case: size_of(case.drawn))
        return failures[len(failures) // 4 :][: self.spare_counterexamples]

    def _fail(self, tries: list[Inputs]) -> list[bool]:
        cases = self._made(tries)
        with self._harness.scratch():
            failed = {id(case.drawn) for case in self._failures(cases, self._scoring(cases))} if cases else ()
        return [id(each) in failed for each in tries]
