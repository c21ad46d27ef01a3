import io

import pytest

from stlisp.machine.runtime import UncaughtError
from stlisp.session import Session
from stlisp.syntax.reader import as_source


class Bench:
    """A session in which stlisp functions are called with Python values."""

    def __init__(self):
        self.session = Session(output=io.StringIO())

    def run(self, text):
        return self.session.execute(as_source(text, "test"))

    def value(self, text):
        return self.run(text).value()

    def function(self, text):
        """What the lambda gives, or the name of the error that it raises."""
        result, runtime = self.run(text), self.session.compiler.runtime
        *taken, given = result.type.arguments

        def call(*values):
            words = [runtime.encode(term, value) for term, value in zip(taken, values, strict=True)]
            try:
                return runtime.decode(given, runtime.call(result.pinned.word, words))
            except UncaughtError as uncaught:
                return uncaught.error.variant.name

        return call

    def failure(self, text):
        """The text of the `Failure` that an expression raises."""
        return self.value(f'(try (let ((_ {text})) "no failure") ((Failure why) why))')


@pytest.fixture(scope="module")
def bench():
    return Bench()
