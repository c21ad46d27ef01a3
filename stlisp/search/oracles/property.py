"""Tests programs against a property: `:ensures`.

Deduction needs results, so for each small input the simplest values that can be made of its parts are put to
the property. If the property says that an argument is `(encode RESULT)`, results are drawn and encoded
instead, since few inputs drawn at random would have any.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, islice
from typing import NamedTuple

from stlisp.compiler.compiler import Compiler
from stlisp.machine.values import Value, hashable
from stlisp.search.confidence.probes import domain_size
from stlisp.search.confidence.sampling import Inputs
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.generate.shapes import obstacle, parts_in
from stlisp.search.generate.simplest import simplest
from stlisp.search.oracles.cases import Case, size_of
from stlisp.search.oracles.tester import FIRST_ROWS, Lesson, Tester, applied
from stlisp.search.problem import Problem, Row
from stlisp.syntax.datum import Char
from stlisp.syntax.reader import read_text
from stlisp.types import tree
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.terms import BOOL, CHAR, FLOAT, FUNCTION, INT, LIST, STRING, TUPLE, Type, substitute
from stlisp.types.tree import Expression, FunctionReference, Local, Variable

POOL, SMALL_SIZES = 96, (2, 3, 3, 4, 4)
TRIES = (
    48,
    336,
    1_200,
)  # the batches of results for one input, which end with the first that has a right one
MOST_MISSES = 24  # inputs for which none of those is right, before it makes do with the rows that it has
FEWEST_SOLE = 8  # rows with one right result that do without the others
SAMPLE_SIZES = (0, 1, 2, 3, 5, 8, 12, 20)  # of the results that show whether an input is in range
PARTS_FAVOURED, CONSTANTS_TRIED = 64, 8

_SCORE = """({library}map
  (lambda (row) (match row (({library}tuple {0} _) (try (if (holds {0} (f {0})) 0 1) (_ 1)))))
  rows)"""
_LITERAL_TYPES: dict[type, Type] = {int: INT, float: FLOAT, Char: CHAR, str: STRING}


class _Encoder(NamedTuple):
    place: int  # of the argument that it makes
    body: Expression
    parameters: list[Local]  # the other arguments, and then the result


def _encoder(expression: Expression) -> _Encoder | None:
    """Finds the EXPR of a property `(= ARG EXPR)`, if that has the result in it and not ARG."""
    code: Expression | None = expression
    if isinstance(expression, FunctionReference) and not (expression.instance or expression.function.links):
        code = expression.function.code()
    match code:
        case tree.Lambda(
            parameters=[*arguments, result],
            body=tree.Call(function=FunctionReference(function=test), arguments=[first, second]),
        ) if test.in_library and test.name == "=":
            for own, other in (first, second), (second, first):
                named = [each.local for each in tree.walk(other) if isinstance(each, tree.LocalReference)]
                made = own.local if isinstance(own, tree.LocalReference) else result
                if made in arguments and made not in named and result in named:
                    others = [each for each in arguments if each is not made]
                    return _Encoder(arguments.index(made), other, [*others, result])
    return None


class Property(Tester):
    option, noun = ":ensures", "property"

    def __init__(self, problem: Problem, compiler: Compiler, expression: Expression) -> None:
        super().__init__(problem, compiler, expression)
        arguments, result, function = self._parameters, Local("result", self._result), problem.form.function
        self._holds = self._compiled(applied(expression, BOOL, [*arguments, result]), *arguments, result)
        instance = tuple(problem.instances[0][each] for each in function.scheme.parameters)
        self._itself = FunctionReference(
            FUNCTION(*self._types, self._result), expression.span, function, instance
        )
        call = applied(self._itself, self._result, arguments)
        self._passes = self._compiled(applied(expression, BOOL, [*arguments, call]), *arguments)
        self._has_results = not obstacle(self._result)
        self._encoder = _encoder(expression) if self._has_results else None
        if self._encoder:
            place, body, parameters = self._encoder
            self._encode = self._compiled(body, *parameters)
            self._drawn_types = [*self._types[:place], *self._types[place + 1 :], self._result]

    def results(self, inputs: Sequence[Inputs]) -> list[Value | None]:
        found = (self._accepted(each) for each in inputs)
        return [each[0] if len(each) == 1 else None for each in found]

    def score(self, inputs: Sequence[Inputs], compiler: Compiler) -> Expression:
        """Makes a score for the compiler's machine, with a case of 0 or 1 for each of these inputs."""
        names, span = [each.name for each in self._parameters], self._expression.span
        rows = Variable("inputs", LIST(TUPLE(*self._types, INT)))  # the number makes a sole argument a tuple
        word = compiler.runtime.encode(rows.type, [(*each, 0) for each in inputs])
        compiler.runtime.heap_words[compiler.slot(rows)] = word
        values = {
            "rows": tree.VariableReference(rows.type, span, rows),
            "holds": self._expression,
            "f": self._itself,
        }
        bindings = {Local(name, substitute(value.type, {})): value for name, value in values.items()}
        [text] = read_text(_SCORE.format(" ".join(names), library=LIBRARY_PREFIX), "<property>")
        body = self._problem.form.scope.expression(text, list(bindings))
        return tree.Let(LIST(INT), span, list(bindings.items()), body)

    def _verdicts_on(self, pairs: Sequence[tuple[Inputs, Value]]) -> list[bool | None]:
        rows = [(*inputs, result) for inputs, result in pairs]
        return self._run(self._holds, [*self._types, self._result], BOOL, rows)

    def _made(self, drawn: Sequence[Inputs]) -> list[Case]:
        if self._encoder is None:
            return super()._made(drawn)
        place = self._encoder.place
        pairs = zip(drawn, self._run(self._encode, self._drawn_types, self._types[place], drawn), strict=True)
        return [
            Case(each, (*each[:place], made, *each[place:-1]), each[-1])
            for each, made in pairs
            if made is not None
        ]

    @cached_property
    def _samples(self) -> list[Value]:
        sizes = SAMPLE_SIZES if self._has_results else ()
        return [
            *(simplest(self._result, 2) if sizes else ()),
            *(self._supply.generator.row([self._result], size)[0] for size in sizes),
        ]

    def _in_range(self, cases: Sequence[Case]) -> list[Case]:
        """An input tells nothing if the property is true for all the samples, or raises for all."""
        silent: dict[int, bool | None] = dict.fromkeys(range(len(cases)) if self._samples else ())
        for number, sample in enumerate(self._samples):
            verdicts = zip(
                silent, self._verdicts_on([(cases[at].inputs, sample) for at in silent]), strict=True
            )
            silent = {
                at: new for at, new in verdicts if new is not False and (not number or new is silent[at])
            }
        return [case._replace(tells=False) if at in silent else case for at, case in enumerate(cases)]

    def _scoring(self, cases: Sequence[Case]) -> Scoring:
        rows, steps = [Row(case.inputs, True) for case in cases], self._steps + self._allowed(cases)
        return self._harness.scoring_of(self._passes, [*self._types, BOOL], rows, steps)

    def _denied(self, rows: Sequence[Row]) -> list[bool]:
        return [each is False for each in self._verdicts_on([(row.arguments, row.result) for row in rows])]

    def _fault(self, case: Case) -> str:
        is_met = self._lesson(case).results
        return "" if is_met else f", and no result that was tried has the property there\n{self._advice}"

    def _accepted(self, inputs: Inputs) -> list[Value]:
        """Gives the simplest results that the property accepts for an input."""
        if not self._has_results:
            return []
        literals = [(_LITERAL_TYPES[type(each)], each) for each in self.literals]
        near = [(INT, each + step) for kind, each in literals if kind == INT for step in (1, -1)]
        own = islice(parts_in(TUPLE(*self._types), inputs), 1, PARTS_FAVOURED)
        results = simplest(
            self._result, sum(TRIES), chain(own, literals, near if self._result == INT else ())
        )
        for count in TRIES:
            tries = list(islice(results, count))
            if accepted := list(compress(tries, self._verdicts_on([(inputs, each) for each in tries]))):
                return accepted
        return []

    def _lesson(self, case: Case) -> Lesson:
        if case.result is not None:  # the encoder may give the same for a simpler one
            others = self._accepted(case.inputs) if self._is_ambiguous else ()
            return Lesson(case.inputs, [*others, case.result] if self._is_ambiguous else [case.result])
        lesson = Lesson(case.inputs, self._accepted(case.inputs))
        if not lesson.results and case.tells and domain_size(self._result) <= sum(TRIES):
            raise self._error(f"no result has the property for {self.call_text(case.inputs)}", self._advice)
        return lesson

    @property
    def _advice(self) -> str:
        return f"if that input is out of range, make the property true there, or give {self._inputs_option}"

    @cached_property
    def _pool(self) -> list[Case]:
        can_draw = not any(map(obstacle, self._drawn_types))
        return self._supply.small(POOL, SMALL_SIZES) if can_draw else []

    @cached_property
    def _is_ambiguous(self) -> bool:
        """Says whether the encoder gives the same for different results."""
        return len({hashable(case.inputs) for case in self._pool}) < len(self._pool)

    def _first_lessons(self) -> list[Lesson]:
        lessons = list(self._small_lessons())
        if not lessons:
            self._refuse_vacuous()
        known = [each for each in lessons if each.results]
        sole = [each for each in known if len(each.results) == 1]
        self._refuse_constant(min(known, key=lambda each: len(each.results)).results if known else ())
        is_enough = len({hashable(each.results[0]) for each in sole}) >= FEWEST_SOLE
        chosen = (sole if is_enough else known if len(known) >= FEWEST_SOLE else lessons)[:FIRST_ROWS]
        return sorted(chosen, key=lambda each: size_of(each.inputs))

    def _small_lessons(self) -> Iterator[Lesson]:
        """The user's inputs may be too large to find results for, so generated ones follow them."""
        given = [] if self._encoder else self._given[: MOST_MISSES // 2]
        sole = misses = 0
        for number, case in enumerate(chain(given, self._pool)):
            if case.tells:
                is_vital = number < len(given) or not self._problem.inputs
                lesson = self._lesson(case._replace(tells=is_vital))
                if lesson.results or is_vital:
                    yield lesson
                sole, misses = sole + (len(lesson.results) == 1), misses + (not lesson.results)
            if sole == FIRST_ROWS or misses == MOST_MISSES:
                return

    def _refuse_vacuous(self) -> None:
        self._refuse_constant(self._samples)
        inputs = self._some_input()
        types, values = [*self._types, self._result], (*inputs, *self._samples[:1])
        outcome = self._outcome(self._holds, types, values, BOOL, self._steps)
        message = f"the property rejects no result that was tried: for {self.call_text(inputs)} it {outcome}"
        raise self._error(message, f"give the inputs that it is meant for as {self._inputs_option}")

    def _refuse_constant(self, results: Sequence[Value]) -> None:
        for result in filter(self._always_holds, results[:CONSTANTS_TRIED]):
            message = f"the constant {self._shown(self._result, result)} has the property on every input"
            raise self._error(message, "say more in the property, or add examples")

    def _always_holds(self, result: Value) -> bool:
        has_held = False
        for batch in self._each_batch():
            verdicts = self._verdicts_on([(case.inputs, result) for case in batch])
            if False in verdicts or None in compress(verdicts, (case.tells for case in batch)):
                return False
            has_held |= True in verdicts
        return has_held and all(hashable(row.result) == hashable(result) for row in self._problem.examples)
