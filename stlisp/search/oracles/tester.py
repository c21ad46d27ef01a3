"""Tries programs on inputs that the search has not seen, on a machine of its own.

The inputs are the user's, or else generated. They come in batches, the smallest first, so a wrong program
costs little. Once a counterexample has been taken from generated inputs, new ones are drawn.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from random import Random
from typing import NamedTuple

from stlisp import limits
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error, Stage
from stlisp.machine.bulk import encode_all
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Value, hashable
from stlisp.search.confidence.probes import Prober
from stlisp.search.confidence.sampling import Inputs
from stlisp.search.evaluate.harness import VALUE_WIDTH, Harness
from stlisp.search.evaluate.running import outcomes_on
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.generate.generator import Generator
from stlisp.search.generate.shapes import obstacle
from stlisp.search.generate.shrinking import shrunk
from stlisp.search.grammar.prior.properties import atoms
from stlisp.search.problem import Problem, Raises, Row
from stlisp.search.problem.from_form import step_limit_for
from stlisp.search.progress import Candidate
from stlisp.search.strategy import Stop
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.references import reachable
from stlisp.types.terms import ERROR, TUPLE, Type
from stlisp.types.tree import Call, Expression, Local, LocalReference

FIRST_ROWS = 24
BATCHES = (32, 224, 1_744)  # of generated inputs
DRAWS_PER_INPUT = 10  # at most, since some are out of range, and some have come before
GIVEN_AT_ONCE = 2_048
MOST_STEPS, LEAST_STEPS = 200_000, 2_000  # for the reference or the property on a generated input
SOONER, RUN_AT_ONCE = (
    0.97,
    64,
)  # the share of those steps that is left after a cut-off, and the rows between looks
LENIENCE = 20  # a program under test has so many times the steps that the search would give it
LONGEST_LITERAL, MOST_LITERALS = 16, 32
ERROR_WIDTH = 300
LIKE_EXAMPLES = 0.25  # the share of generated inputs that are probes, where the user gave examples


class Case(NamedTuple):
    """Holds an input that is in range. `drawn` is what it was made from, and what shrinking works on."""

    drawn: Inputs
    inputs: Inputs
    result: Value = None  # one that is right, if any is known
    tells: bool = True  # False if every result seems to be right


class Lesson(NamedTuple):
    """Holds the results that are known to be right for an input. Only a property has none, or several."""

    inputs: Inputs
    results: Sequence[Value]


class Verdict(NamedTuple):
    passed: int
    failures: list[Case]
    tried: int


def size_of(value: Value) -> int:
    return sum(1 + (atom.bit_length() // 4 if isinstance(atom, int) else 0) for atom in atoms(value, 10_000))


def applied(function: Expression, result: Type, arguments: Iterable[Expression | Local]) -> Call:
    span = function.span
    operands = [
        LocalReference(each.type, span, each) if isinstance(each, Local) else each for each in arguments
    ]
    return Call(result, span, function, operands)


class Tester(ABC):
    """Holds what is common to a reference and a property. `expression` is that function."""

    option: str
    noun: str

    def __init__(self, problem: Problem, compiler: Compiler, expression: Expression) -> None:
        self._problem, self._expression = problem, expression
        *self._types, self._result = problem.types_of(Row((), None))
        self._drawn_types: Sequence[Type] = self._types
        self._parameters = [Local(f"x{place}", each) for place, each in enumerate(self._types)]
        if not problem.inputs and (why := next(filter(None, map(obstacle, self._types)), None)):
            message = f"inputs for {problem.form.function.name} cannot be generated, since {why}"
            raise self.error(message, f"give them as {self._inputs_option}")
        self._verifier = Verifier(Harness(replace(problem, examples=[]), compiler))
        self._harness = self._verifier.harness
        self._candidate = self._harness.address_at(problem.instances[0])
        steps = (limits.DEFAULT_STEP_LIMIT, MOST_STEPS) if problem.inputs else (MOST_STEPS, LEAST_STEPS)
        self._steps, self._least_steps = (max(each, problem.settings.step_limit or 0) for each in steps)
        self._chance = Random(problem.settings.seed)
        self._generator = Generator(self._chance, self.literals)
        self._counterexamples: list[Case] = []
        self._renew()

    @abstractmethod
    def results(self, inputs: Sequence[Inputs]) -> list[Value | None]:
        """Gives the one right result for each input, or None."""

    @abstractmethod
    def _in_range(self, cases: Sequence[Case]) -> list[Case]:
        """Leaves out the cases that are out of range, and completes the others."""

    @abstractmethod
    def _failing(self, cases: Sequence[Case]) -> list[bool]:
        """Says of each case whether the loaded program fails it."""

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
        reached = (each for each in reachable(self._expression, into_library=False) if not each.in_library)
        sources = [self._problem.form.options[self.option], *filter(None, (each.source for each in reached))]
        found = {
            flat(part): part.value for each in sources for part in within(each) if isinstance(part, Literal)
        }
        return list(islice(filter(_is_telling, found.values()), MOST_LITERALS))

    def obey(self, stop: Stop) -> None:
        self._verifier.stop = stop
        stop.guard(self._harness.runtime)

    @cached_property
    def lessons(self) -> list[Lesson]:
        """Gives what there is to learn from so far: some small inputs, and then each counterexample."""
        examples = [
            row for row in self._problem.examples if not (row.instance or isinstance(row.result, Raises))
        ]
        for row in compress(examples, self._denied(examples)):
            example = f"{self.call_text(row.arguments)} => {self._shown(self._result, row.result)}"
            raise self.error(f"the example {example} is at odds with the {self.noun}", "mend one of them")
        return self._first_lessons()

    def examined(self, candidate: Candidate, growth_limit: float) -> Candidate:
        verdict = self._verdict(candidate.body)
        if verdict.failures:
            share = len(verdict.failures) / verdict.tried
            return replace(candidate, wrong=1, miss=share / len(BATCHES), score=share, is_refuted=True)
        self._verifier.load(candidate.body)
        candidate = replace(candidate, passed=verdict.passed, growth=self._growth())
        return replace(candidate, wrong=1, miss=1.0) if candidate.growth >= growth_limit else candidate

    def learn_from(self, bodies: Sequence[Datum]) -> bool:
        """Adds a counterexample for each of these programs to the lessons. Says whether any is new."""
        known = {hashable(lesson.inputs) for lesson in self.lessons}
        found = {hashable(case.inputs): case for case in map(self._counterexample, bodies) if case}
        new = [case for key, case in found.items() if key not in known]
        self.lessons.extend([self._lesson(case) for case in new])
        if new and not self._problem.inputs:
            self._counterexamples += new
            self._renew()
        return bool(new)

    def complaint(self, body: Datum) -> str | None:
        """Words a counterexample to a program, if it has one."""
        if (case := self._counterexample(body)) is None:
            return None
        outcome = self._outcome(
            self._candidate, self._types, case.inputs, self._result, self._allowed([case])
        )
        return f"{self.call_text(case.inputs)} {outcome}{self._fault(case)}"

    def call_text(self, inputs: Inputs) -> str:
        return f"({' '.join([self._problem.form.function.name, *map(self._shown, self._types, inputs)])})"

    def error(self, message: str, hint: str) -> Error:
        return Error.at(Stage.RUN, message, self._problem.form.place(self.option), hint)

    @property
    def _inputs_option(self) -> str:
        return "inputs=[...]" if self._problem.form.is_from_python else ":inputs"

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

    def _small_cases(self, count: int, sizes: Sequence[int], edge_cases: int) -> list[Case]:
        """Generates small cases, which are distinct."""
        types, generator = self._drawn_types, self._generator
        edges = list(islice(generator.rows(types), edge_cases))
        drawn = (generator.row(types, self._chance.choice(sizes)) for _ in range(DRAWS_PER_INPUT * count))
        seen: set[Value] = set()
        return self._gathered(iter(edges), edge_cases, seen) + self._gathered(drawn, count, seen)

    @cached_property
    def _given(self) -> list[Case]:
        """Gives the user's inputs that are in range, the smallest first."""
        ordered = [Case(each, each) for each in sorted(self._problem.inputs, key=size_of)]
        batches = (ordered[start : start + GIVEN_AT_ONCE] for start in range(0, len(ordered), GIVEN_AT_ONCE))
        return [case for batch in batches for case in self._in_range(batch)]

    def _gathered(self, drawn: Iterator[Inputs], count: int, seen: set[Value]) -> list[Case]:
        """Makes cases until so many of them tell something, or it has tried long enough."""
        cases, lacking = list[Case](), count
        for _ in range(DRAWS_PER_INPUT):
            new = {key: each for each in islice(drawn, count) if (key := hashable(each)) not in seen}
            if not new:
                break
            for case in self._made(list(new.values())):
                if lacking:
                    cases.append(case)
                    lacking -= case.tells
            seen.update(new)
            if not (lacking and cases):
                break
        return cases

    def _fresh(self) -> Iterator[Inputs]:
        """Mixes in inputs like the examples', which show what a generator cannot guess, such as a format."""
        examples = [row.arguments for row in self._problem.examples if not row.instance]
        has_probes = examples and self._drawn_types is self._types
        prober = Prober(self._types, examples, self._chance) if has_probes else None
        for row in self._generator.rows(self._drawn_types):
            yield row
            if prober and self._chance.random() < LIKE_EXAMPLES:
                yield prober.probe(is_bold=self._chance.random() < 0.5)

    def _renew(self) -> None:
        """Makes the next tests use inputs that have not been drawn yet, after the counterexamples so far."""
        self._batches, self._verdicts = [list(self._counterexamples)], dict[str, Verdict]()
        self._drawn, self._seen = self._fresh(), {hashable(case.drawn) for case in self._counterexamples}

    def _each_batch(self) -> Iterator[list[Case]]:
        if self._problem.inputs:
            given, first = self._given, BATCHES[0]
            yield given[:first]
            yield from (given[at : at + GIVEN_AT_ONCE] for at in range(first, len(given), GIVEN_AT_ONCE))
            return
        yield self._batches[0]
        for number, count in enumerate(BATCHES, 1):
            if number == len(self._batches):
                self._batches.append(self._gathered(self._drawn, count, self._seen))
            yield self._batches[number]

    def _verdict(self, body: Datum) -> Verdict:
        if (text := flat(body)) not in self._verdicts:
            self._verifier.load(body)
            tried, failures = 0, list[Case]()
            for batch in filter(None, self._each_batch()):
                tried += len(batch)
                if failures := list(compress(batch, self._failing(batch))):
                    break
            self._verdicts[text] = Verdict(tried - len(failures), failures, tried)
        return self._verdicts[text]

    def _counterexample(self, body: Datum) -> Case | None:
        """The user's inputs are not shrunk, since a simpler one may be one that the function is not for."""
        if not (failures := self._verdict(body).failures):
            return None
        self._verifier.load(body)
        smallest = min(failures, key=lambda case: size_of(case.drawn))
        if self._problem.inputs:
            return smallest

        def failing(tries: list[Inputs]) -> list[bool]:
            cases = self._made(tries)
            failed = {id(case.drawn) for case in compress(cases, self._failing(cases) if cases else ())}
            return [id(each) in failed for each in tries]

        return next(iter(self._made([shrunk(TUPLE(*self._drawn_types), smallest.drawn, failing)])), smallest)


def _is_telling(literal: Value) -> bool:
    if isinstance(literal, str):
        return 0 < len(literal) <= LONGEST_LITERAL
    return not isinstance(literal, bool) and math.isfinite(literal) and literal not in (0, 1)
