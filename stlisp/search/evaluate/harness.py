"""Puts a problem on a private machine, with its rows encoded, its score compiled, and room for a candidate.

The candidate has an address for each instance of its signature that needs code of its own. Rows, the fitness
expression and recursive calls all go to those addresses, so writing code there is all that it takes to try
a candidate. The rows lie below the machine's mark, where they never move.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from stlisp import limits
from stlisp.compiler.compiler import Compiler
from stlisp.compiler.emitter import Links
from stlisp.machine.bulk import encode_all
from stlisp.search.evaluate.reach import definitions_reached, functions_in_rows
from stlisp.search.evaluate.scoring import EXACT_IN_A_FLOAT, ROW, Fitness, Scoring
from stlisp.search.grammar.grammar import Grammar, grammar_for
from stlisp.search.grammar.numeric_inputs import float_count
from stlisp.search.grammar.prior import Prior
from stlisp.search.grammar.unparse import is_made_by
from stlisp.search.kernels.arrays import Records
from stlisp.search.problem import Problem, Raises, Row, weights_of
from stlisp.syntax.datum import Datum, Literal, form
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve, is_whole_score
from stlisp.types.terms import (
    ERROR,
    FLOAT,
    LIST,
    Applied,
    Kind,
    Parameter,
    Type,
    is_tensor,
    substitute,
)
from stlisp.types.tree import Variable

CODE_ROOM = 32 * limits.PROGRAM_SIZE
CALLS_IN_A_SCORE = 100
VALUE_WIDTH = 60  # in messages

_NO_FITNESS = Fitness(0, 0, 1.0, False, False, 0)


class StoppedError(Exception):
    """The harness's machine was told to stop."""


def is_fitted_by_squares(result: Type) -> bool:
    """Says whether the result is a float, a vector or a matrix, which `:data` scores by squared error."""
    return result == FLOAT or is_tensor(result)


def _refused(evolve: Evolve, datum: Datum) -> set[str]:
    """Returns the blocks of `:without` that are in the datum."""
    return set(map(flat, evolve.without)).intersection(map(flat, within(datum))) if evolve.without else set()


class Harness:
    """Owns the verifier's machine. A strategy compiles what it needs here, and runs on an image of it."""

    def __init__(self, problem: Problem, compiler: Compiler) -> None:
        self.problem = problem
        variables = [each for each in definitions_reached(problem.form) if isinstance(each, Variable)]
        self.compiler = compiler.extract(variables, functions_in_rows(problem))
        self.runtime = self.compiler.runtime
        self.links: Links = {problem.form.function: self._address}
        self.instances: list[dict[Parameter, Type]] = []  # each gives only the parameters that change code
        self.addresses: list[int] = []
        self.rows = [*problem.examples, *problem.data, *problem.holdout]
        self.scoring = self._scoring()
        self.runtime.state.mark = self.runtime.state.top

    @cached_property
    def grammar(self) -> Grammar:
        return grammar_for(self.problem)

    @cached_property
    def prior(self) -> Prior:
        return Prior(self.problem)

    def words_of(self, row: int) -> list[int]:
        """Returns a row's arguments and then its result, as the machine holds them."""
        return [*self.scoring.arguments[row].tolist(), int(self.scoring.rows["result"][row])]

    def admits(self, body: Datum) -> bool:
        """Says whether the body keeps to `:using`, `:without` and `:sketch`."""
        evolve = self.problem.form
        if evolve.using is not None:
            return self.grammar.parse(body) is not None
        if evolve.sketch is not None:
            return is_made_by(evolve.sketch, body) and not _refused(evolve, body) - _refused(
                evolve, evolve.sketch.datum
            )
        return not _refused(evolve, body)

    def refuse_if_stopped(self) -> None:
        """Raises if the machine was stopped, for then what it gave means nothing. Call it after any run."""
        self.runtime.raise_pending()
        if self.runtime.state.stop:
            raise StoppedError

    def limited(self, body: Datum) -> Datum:
        """Returns the body under the step limit."""
        return form("with-steps", Literal(self.problem.step_limit), body)

    def framed(self, body: Datum) -> Datum:
        """Returns the body as it is scored.

        A row's call has a step limit, but a call in a score needs one.
        """
        return self.limited(body) if self.problem.form.fitness else body

    def _instance(self, types: Mapping[Parameter, Type]) -> int:
        instance = {
            parameter: self.compiler.settled(type_)
            for parameter, type_ in types.items()
            if parameter.kind is not Kind.ANY
        }
        if instance not in self.instances:
            self.instances.append(instance)
            self.addresses.append(self.runtime.reserve_code(CODE_ROOM))
        return self.instances.index(instance)

    def address_at(self, instance: Mapping[Parameter, Type]) -> int:
        return self.addresses[self._instance(instance)]

    def _address(self, types: tuple[Type, ...]) -> int:
        return self.address_at(dict(zip(self.problem.form.function.scheme.parameters, types, strict=True)))

    def scoring_of(
        self, function: int, types: Sequence[Type], examples: Sequence[Row], steps: int
    ) -> Scoring:
        """Encodes examples for any function on this machine. `types` end with that of its result."""
        arguments, rows = self._encoded(examples, types)
        rows["floats"], functions, end = 0, np.array([function], np.int64), len(rows)
        return Scoring(arguments, rows, end, end, functions, steps, self.scoring.tolerance, _NO_FITNESS)

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Afterwards, whatever was put on the heap is dropped, so nothing may be compiled meanwhile."""
        state, base = self.runtime.state, self.runtime.state.top
        try:
            yield
        finally:
            state.top = state.mark = state.protected = base

    @contextmanager
    def drawing(self, draws: range) -> Iterator[None]:
        """Meanwhile, the score is its mean over these draws."""
        usual = self.scoring
        self.scoring = usual._replace(
            fitness=usual.fitness._replace(draws=len(draws), first_draw=draws.start)
        )
        try:
            yield
        finally:
            self.scoring = usual

    def _scoring(self) -> Scoring:
        problem = self.problem
        arguments = np.zeros((len(self.rows), len(problem.form.arguments)), np.int64)
        rows = np.zeros(len(self.rows), ROW)
        groups: dict[tuple[int, bool], list[int]] = {}
        for index, row in enumerate(self.rows):
            groups.setdefault((row.instance, isinstance(row.result, Raises)), []).append(index)
        for indexes in groups.values():
            alike = [self.rows[index] for index in indexes]
            arguments[indexes], rows[indexes] = self._encoded(alike, problem.types_of(alike[0]))
            rows["instance"][indexes] = self._instance(problem.instances[alike[0].instance])
        rows["floats"][: len(problem.examples)] = 0
        rows["weight"] = np.r_[np.ones(len(problem.examples)), problem.weights, weights_of(problem.holdout)]
        fitness = self._fitness()
        ends = len(problem.examples), len(problem.examples) + len(problem.data)
        functions = np.array(self.addresses, np.int64)
        tolerance = float(problem.settings.tolerance)
        return Scoring(arguments, rows, *ends, functions, problem.step_limit, tolerance, fitness)

    def _encoded(self, alike: Sequence[Row], signature: Sequence[Type]) -> tuple[Records, Records]:
        """Returns the arguments and the wanted results of rows that have the same types."""
        *types, result = signature
        arguments = np.zeros((len(alike), len(types)), np.int64)
        columns = zip(*(row.arguments for row in alike), strict=True)
        for index, (type_, column) in enumerate(zip(types, columns, strict=True)):
            arguments[:, index] = encode_all(self.runtime.codecs, type_, column)
        rows = np.zeros(len(alike), ROW)
        results = [row.result for row in alike]
        if isinstance(results[0], Raises):
            rows["raises"], result, results = True, ERROR, [each.error for each in results]
        elif count := float_count(result):
            rows["floats"] = count
        elif is_fitted_by_squares(result):
            rows["floats"] = max(1, np.size(results[0]))
        rows["result"] = encode_all(self.runtime.codecs, result, results)
        rows["shape"] = self.compiler.shape(result)
        return arguments, rows

    def _fitness(self) -> Fitness:
        evolve = self.problem.form
        if evolve.fitness is None:
            return _NO_FITNESS
        function = self.compiler.expression(evolve.fitness, links=self.links)
        steps = min(max(limits.FITNESS_STEPS, CALLS_IN_A_SCORE * self.problem.step_limit), limits.LARGEST_INT)
        type_ = substitute(evolve.fitness.type, {})
        is_list = isinstance(type_, Applied) and type_.constructor is LIST
        is_whole, goal = is_whole_score(evolve.fitness), self.problem.settings.goal
        origin = int(goal) if is_whole and goal and EXACT_IN_A_FLOAT <= abs(goal) <= limits.LARGEST_INT else 0
        sign, draws = -1.0 if evolve.maximize else 1.0, self.problem.draws
        return Fitness(function, steps, sign, is_list, not is_whole, origin, len(draws), draws.start)


def call_text(harness: Harness, row: int) -> str:
    """Writes a row's call for a message, as in `(f 1 [2 3])`."""
    *types, _ = harness.problem.types_of(harness.rows[row])
    words = harness.scoring.arguments[row].tolist()
    arguments = [harness.compiler.show(*pair, VALUE_WIDTH) for pair in zip(types, words, strict=True)]
    return f"({' '.join([harness.problem.form.function.name, *arguments])})"
