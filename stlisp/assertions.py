"""Runs `for-all`, as QuickCheck does (Claessen and Hughes 2000), and words the failure of a check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Diagnostic, Error, Stage
from stlisp.limits import FOR_ALL_STEPS
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Pinned, Value
from stlisp.search.generate.generator import Generator
from stlisp.search.generate.literals import literals_in
from stlisp.search.generate.shapes import obstacle
from stlisp.search.generate.shrinking import shrunk
from stlisp.syntax.printer import flat
from stlisp.types.program_text import source_of
from stlisp.types.show import function_parts
from stlisp.types.special import items_of
from stlisp.types.terms import Applied
from stlisp.types.tree import Function

CALL_WIDTH, VALUE_WIDTH = 70, 1_000


def refutation(texts: Sequence[str], wanted: bool) -> str:
    """Words a failed check. `texts` are the function and the values of the call that decided it, if any."""
    if not texts:
        return "assertion failed"
    name, *values = texts
    where = ""
    if len(" ".join(texts)) > CALL_WIDTH:
        from stlisp.search.driver.shortfall import contrasted

        compared = values[-2:] if len(values) > 1 and values[-1] != values[-2] else []
        values = [each if len(each) <= CALL_WIDTH else f"{each[:CALL_WIDTH]} ..." for each in values]
        if compared:
            values[-2], values[-1], where = contrasted(compared[0], compared[1], 0.0)
        values = [f"\n    {each}" for each in values]
    call = f"({' '.join([name, *values])})".replace(" \n", "\n")
    return f"assertion failed: {call if wanted else f'(not {call})'}{where}"


def unmet(described: Function) -> str:
    """Words the `Failure` of a `for-all` that had to hold, as `assert` does outside a test."""
    return f"assertion failed: {flat(source_of(described))}"


def inputs_of(described: Function, count: int, seed: int) -> Iterator[Value]:
    """Gives the rows that a `for-all` tries."""
    row, _ = function_parts(described.scheme.type)
    source, code = source_of(described), described.code()
    assert isinstance(row, Applied) and code is not None
    if why := obstacle(row):
        raise Error.at(Stage.RUN, f"values cannot be generated, since {why}", items_of(source)[1].span)
    return islice(Generator(Random(seed), literals_in(source, code)).rows(row.arguments), count)


class ForAll:
    """Tries one `for-all`. `described` has its form and its code, and `check` is that code as a value."""

    def __init__(
        self,
        compiler: Compiler,
        described: Function,
        check: Pinned,
        explain: Callable[[UncaughtError], Error],
    ) -> None:
        self._compiler, self._described, self._check, self._explain = compiler, described, check, explain
        row, _ = function_parts(described.scheme.type)
        assert isinstance(row, Applied)
        self._type, self._variables = row, items_of(source_of(described))[1]
        self._failure: Diagnostic | None = None  # the latest, since a check may not fail twice
        self._is_too_slow = False

    def counterexample(self, count: int, seed: int) -> Diagnostic | None:
        """Gives the failure of a simplest input that has one, or None if so many inputs pass."""
        found = next(filter(self._fails, inputs_of(self._described, count, seed)), None)
        if found is None or self._failure is None:
            return None
        values = shrunk(self._type, found, self._first_failing)
        named = zip(self._described.argument_names, self._type.arguments, values, strict=True)
        show, encode = self._compiler.show, self._compiler.runtime.encode
        label = ", ".join(
            f"{name} = {show(kind, encode(kind, each), VALUE_WIDTH)}" for name, kind, each in named
        )
        return replace(
            self._failure, related=((self._variables.span, f"for {label}"), *self._failure.related)
        )

    def _first_failing(self, tries: list[Value]) -> list[bool]:
        """Shrinking ends at a try that runs out of steps, since each like it would take as long."""
        first = next((each for each in tries if not self._is_too_slow and self._fails(each)), None)
        return [each is first for each in tries]

    def _fails(self, row: Value) -> bool:
        runtime = self._compiler.runtime
        try:
            word = runtime.encode(self._type, row)
            runtime.call(self._check.word, [word], FOR_ALL_STEPS)
        except UncaughtError as uncaught:
            self._is_too_slow = uncaught.error.variant.name in ("Too-Much-Time", "Too-Much-Memory")
            (self._failure,) = self._explain(uncaught).diagnostics
        else:
            return False
        return True
