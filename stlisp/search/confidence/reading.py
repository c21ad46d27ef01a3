"""Reads a fit: its length under the prior, and how it behaves on probes (Ellis and Gulwani 2017)."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, compress, islice
from random import Random
from typing import NamedTuple

import numpy as np

from stlisp.diagnostics import Error
from stlisp.machine.values import Value
from stlisp.search.confidence.probes import Prober
from stlisp.search.confidence.sampling import Inputs as Inputs
from stlisp.search.confidence.sampling import sampled
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.running import LARGEST_RESULT, results_on
from stlisp.search.evaluate.values import size_within
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.expressions import expressions, head, items, replaced
from stlisp.search.grammar.prior import Length
from stlisp.search.grammar.prior.properties import atoms
from stlisp.search.problem import Raises
from stlisp.syntax.datum import Char, Datum, Literal
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.open_types import holds_function

PROBES, ATTEMPTS_PER_PROBE = 24, 3
INPUTS_READ, DRAWS_PER_INPUT = 32, 8
ROWS_READ, LARGE_ROWS_READ = 48, 3
LARGEST_ROW = 5_000  # in items
LITERALS_MUTATED = 6
ROWS_AT_ONCE = 2048
DIGITS = 6  # to which floats are compared


class Failed:
    """Stands as the answer of a program that raised an error."""


class Answer(NamedTuple):
    value: Value
    key: Hashable  # equal for two answers that differ by no more than rounding


FAILED = Answer(Failed, Failed)


class Reading(NamedTuple):
    length: Length
    unused_arguments: int
    unused_variables: int
    ignores_blocks: bool  # whether `:also` has more than literals, and the fit uses none of those
    inversions: int
    wildcards: int
    cases: int  # the number of its tests
    answers: list[Answer]  # on the probes
    behaviour: tuple[Hashable, ...]  # the keys of those


def key_of(value: Value) -> Hashable:
    """Makes a value hashable, and rounds its floats."""
    if isinstance(value, float):
        return f"{value + 0.0:.{DIGITS}g}"
    if isinstance(value, int | str):
        return value
    if isinstance(value, np.ndarray):  # where rounding error is in proportion to the largest item
        largest = float(np.abs(value).max(initial=0)) or 1.0
        return key_of([largest, *(round(each / largest, DIGITS) for each in value.ravel().tolist())])
    if isinstance(value, list | tuple):
        return tuple(map(key_of, value))
    return tuple(map(key_of, atoms(value, LARGEST_RESULT)))


def _neighbours(value: object) -> list[bool | int | float | str]:
    if isinstance(value, Char):
        return [Char("§")]
    if isinstance(value, str):
        return [f"{value}§"]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return []
    step = 1 if isinstance(value, int) else abs(value) / 50 or 0.1
    return [value - step, value + step]


def _rows_to_read(harness: Harness) -> list[int]:
    """Spreads a sample over the examples of a generic signature's main instance, and skips huge ones."""
    examples, instance = harness.problem.examples, harness.problem.main_instance
    numbers = [number for number, row in enumerate(examples) if row.instance == instance]
    numbers = numbers[::-1][:: 1 + len(numbers) // (ROWS_READ + 1)][::-1]  # the last may be a correction
    is_small = [size_within(harness.runtime, harness.words_of(row), LARGEST_ROW) for row in numbers]
    return list(compress(numbers, is_small)) or numbers[:LARGE_ROWS_READ]


class Reader:
    """Reads fits, on a sample of the examples and on probes like those."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._harness, problem = verifier, verifier.harness, verifier.problem
        numbers = _rows_to_read(verifier.harness)
        self.rows = [problem.examples[number] for number in numbers]
        *self.types, self.result = problem.types_of(self.rows[0])
        self._function = self._harness.addresses[self._harness.scoring.rows["instance"][numbers[0]]]
        self._prior = self._harness.prior
        self.may_fail = any(isinstance(row.result, Raises) for row in problem.examples)

    @cached_property
    def inputs(self) -> list[Inputs]:
        """Gives a sample of the inputs that the function is meant for."""
        return self.given_probes(INPUTS_READ)

    @cached_property
    def probes(self) -> list[Inputs]:
        """Gives `inputs`, and after them made-up ones if they are few."""
        return [*self.inputs, *self.made_up_probes(PROBES - len(self.inputs))]

    def given_probes(self, count: int) -> list[Inputs]:
        """Picks at most so many of the problem's inputs that no example has, and skips huge ones."""
        problem = self._verifier.problem
        if not problem.inputs or any(map(holds_function, self.types)):  # those are on the session's machine
            return []
        drawn = sampled(self.types, problem.inputs, Random(problem.settings.seed))
        tried = islice(drawn, DRAWS_PER_INPUT * count)
        return self._new((each for each in tried if len(atoms(each, LARGEST_ROW)) < LARGEST_ROW), count)

    def made_up_probes(self, count: int) -> list[Inputs]:
        """Makes at most so many inputs that no example has. The seed decides them."""
        if count <= 0:
            return []
        inputs = [row.arguments for row in self.rows]
        prober = Prober(self.types, inputs, Random(self._verifier.problem.settings.seed))
        return self._new(
            (prober.probe(is_bold=at % 2 == 1) for at in range(ATTEMPTS_PER_PROBE * count)), count
        )

    def _new(self, probes: Iterable[Inputs], count: int) -> list[Inputs]:
        known, found = {key_of(row.arguments) for row in self.rows}, dict[Hashable, Inputs]()
        for probe in probes:
            if (key := key_of(probe)) not in known:
                found[key] = probe
            if len(found) == count:
                break
        return list(found.values())

    def read(self, body: Datum) -> Reading:
        code, form = self._verifier.load(body), self._verifier.problem.form
        written = Counter(flat(part) for part in within(body) if not items(part))
        handed = {head(each.datum) or each.text for each in form.also if not isinstance(each.datum, Literal)}
        derivation = self._prior.derivation(code.body, code.parameters)
        length, answers = self._prior.length(derivation.steps), self.answers(body, self.probes)
        return Reading(
            length=length.without(self._sketch_length) if form.sketch else length,
            unused_arguments=0 if self._verifier.problem.has_spare_arguments else derivation.unused_arguments,
            unused_variables=derivation.unused_variables,
            ignores_blocks=bool(handed) and handed.isdisjoint(written),
            inversions=derivation.inversions,
            wildcards=written["_"],
            cases=sum(step.token == "if" for step in derivation.steps),
            answers=answers,
            behaviour=tuple([each.key for each in answers]),
        )

    def answers(self, body: Datum, inputs: Sequence[Inputs]) -> list[Answer]:
        values = self.results(body, inputs)
        return [FAILED if value is Failed else Answer(value, key_of(value)) for value in values]

    def results(self, body: Datum, inputs: Sequence[Inputs]) -> list[Value]:
        """Runs a body on any number of inputs, and gives `Failed` where it raises an error."""
        self._verifier.load(body)
        batches = (inputs[start : start + ROWS_AT_ONCE] for start in range(0, len(inputs), ROWS_AT_ONCE))
        run = partial(results_on, self._verifier, self._function, self.types, self.result, failed=Failed)
        return list(chain.from_iterable(map(run, batches)))

    def mutants(self, body: Datum) -> Iterator[tuple[Datum, int]]:
        """Changes each literal a little, and gives the change that spoils fewest rows, with their number."""
        sketch = self._verifier.problem.form.sketch
        fixed = {flat(part) for _, part in expressions(sketch.datum)} if sketch else set()
        parts = ((path, part) for path, part in expressions(body) if flat(part) not in fixed)
        literals = [(path, part.value) for path, part in parts if isinstance(part, Literal)]
        inputs = [row.arguments for row in self.rows]
        before = self.answers(body, inputs) if literals else []
        for path, literal in literals[:LITERALS_MUTATED]:
            tried = []
            for value in _neighbours(literal):
                try:
                    after = self.answers(mutant := replaced(body, path, Literal(value)), inputs)
                except Error:  # the number is out of range
                    continue
                tried.append((mutant, sum(a.key != b.key for a, b in zip(after, before, strict=True))))
                if not tried[-1][1]:
                    break
            if tried:
                yield min(tried, key=lambda pair: pair[1])

    @cached_property
    def _sketch_length(self) -> Length:
        form = self._verifier.problem.form
        assert form.sketch is not None
        return self._prior.length(self._prior.derivation(form.sketch.expression, form.arguments).steps)
