"""Times an stlisp expression and a Python function by turns, so that both meet the same load."""

import io
import random
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from string import ascii_lowercase
from typing import Any
from unittest import mock

from stlisp.machine.native import tiering
from stlisp.session import Result, Session
from stlisp.syntax.reader import as_source
from stlisp.types.steps import Evaluate
from stlisp.types.tree import Variable

ROUNDS = 3
ROUND_SECONDS = 0.05  # long enough to take in collections
SECONDS_TO_HEAT = 0.5


class Bench:
    def __init__(self, definitions: str = "") -> None:
        self.session = Session(output=io.StringIO())
        self.run(definitions)

    def run(self, text: str) -> Result | None:
        return self.session.execute(as_source(text, "benchmark"))

    def value(self, expression: str) -> Any:
        result = self.run(expression)
        assert result is not None
        return result.value()

    def assign(self, name: str, value: Any) -> None:
        variable, compiler = self.session.environment.lookup(name), self.session.compiler
        assert isinstance(variable, Variable)
        compiler.runtime.heap_words[compiler.slot(variable)] = compiler.runtime.encode(variable.type, value)

    def compiled(self, expression: str) -> Callable[[], int]:
        (step,) = self.session.check(as_source(expression, "benchmark"))
        assert isinstance(step, Evaluate)
        function = self.session.compiler.expression(step.expression)
        return lambda: self.session.compiler.runtime.call(function)


def seconds(work: Callable[[], object], least: float = ROUND_SECONDS) -> float:
    """The CPU time of one call, from as many as fill a round."""
    calls, began = 0, time.process_time()
    while (spent := time.process_time() - began) < least:
        work()
        calls += 1
    return spent / calls


def race(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    """The middle round of each."""
    mine, peer = zip(*[(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)], strict=True)
    return statistics.median(mine), statistics.median(peer)


def in_the_loop() -> AbstractContextManager[object]:
    """Meanwhile, nothing becomes native."""
    return mock.patch.object(tiering, "MODE", "never")


def heat(work: Callable[[], object]) -> None:
    """Runs the work until whatever is hot in it has become native."""
    for _ in range(ROUNDS):
        seconds(work, SECONDS_TO_HEAT)
        if tiering.BACKGROUND.latest:
            tiering.BACKGROUND.latest.result()
    seconds(work)


def prose(word_count: int) -> str:
    """Lines of made-up words, of which a few are common and most are rare, as in a book."""
    chance = random.Random(word_count)
    vocabulary = [
        "".join(chance.choices(ascii_lowercase, k=chance.randint(2, 9))) for _ in range(word_count // 10)
    ]
    words = chance.choices(vocabulary, [1 / rank for rank, _ in enumerate(vocabulary, 1)], k=word_count)
    return "".join(" ".join(words[at : at + 10]).capitalize() + ".\n" for at in range(0, word_count, 10))
