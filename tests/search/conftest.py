import io
from pathlib import Path

import pytest

from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.expressions import head
from stlisp.search.problem.from_form import problem_from
from stlisp.search.progress import Silent
from stlisp.search.run import Run
from stlisp.session import Session
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read, read_text

EXAMPLES = Path(__file__).parents[2] / "examples"


class Lab(Silent):
    """A session, with what it printed and the notes that its searches left."""

    def __init__(self):
        self.output, self.notes = io.StringIO(), []
        self.session = Session(output=self.output, observer=self)

    def note(self, text):
        self.notes.append(text)

    def __call__(self, text):
        result = self.session.execute(as_source(text, "test.stl"))
        return result and result.value()

    def body(self, name):
        return flat(read_text(self(f"(source {name})"))[0].items[-1])

    def prepare(self, text):
        """The run of the `evolve` that ends the text, before any search."""
        *definitions, evolve = read_text(text)
        self(" ".join(map(flat, definitions)))
        [step] = self.session.check(as_source(flat(evolve), "test.stl"))
        return Run(Harness(problem_from(step, self.session.compiler), self.session.compiler))

    def example(self, file, function):
        """The text of an example's definitions, and of its `evolve` for one function."""
        forms = read(load(EXAMPLES / file))
        evolve = next(form for form in forms if head(form) == "evolve" and head(form.items[1]) == function)
        return " ".join(flat(form) for form in forms if head(form).startswith("define")) + flat(evolve)


@pytest.fixture
def lab():
    return Lab()
