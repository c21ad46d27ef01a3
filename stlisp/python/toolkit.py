"""Gives Python whole populations of typed trees, so that a user can write a search of their own in NumPy."""

import numbers
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stlisp.diagnostics import Error, Source, Stage
from stlisp.limits import POPULATION, PROGRAM_DEPTH, PROGRAM_SIZE
from stlisp.python import evolving
from stlisp.python.core import Core
from stlisp.python.errors import described, wrong_value
from stlisp.python.functions import Function
from stlisp.python.session import Session
from stlisp.recursion import deep_recursion
from stlisp.search.driver import noise
from stlisp.search.evaluate.blame import try_out_score
from stlisp.search.evaluate.harness import Harness
from stlisp.search.gp.batches import Batch, batch_of, joined
from stlisp.search.gp.space import TreeSpace
from stlisp.search.problem.from_form import problem_from
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.needs import searched_with
from stlisp.types.options import READING_OPTIONS
from stlisp.types.references import named_in

_OPTIONS = [
    *("examples", "data", "target", "tolerance", "minimize", "maximize"),
    *("using", "also", "without", "locals", "sketch"),
    *("seed", "step_limit", "initial_depth", "mutation_depth", "max_depth"),
    *(option.field for option in READING_OPTIONS.values()),
]
MOST_DRAWS = 10_000


class Space:
    """Holds the programs that have a stub's signature and are made of some blocks, and their score.

    The options are those of `evolve` that say what to learn and from what, with the depths and the seed.
    Source text in them may name the definitions of `session`. Threads take turns at a space.
    """

    def __init__(
        self, stub: Callable[..., Any], /, *, session: Session | None = None, **options: Any
    ) -> None:
        for keyword in options.keys() - _OPTIONS:
            raise wrong_value(f"a Space has no option {keyword}", f"its options are {', '.join(_OPTIONS)}")
        if not isinstance(session, Session | None):
            raise wrong_value(f"session takes a Session, not {described(session)}")
        self._core, self._scorings = (session or Session())._core, 0
        with self._working() as core, evolving.checked_form(core, stub, options) as form:
            problem = problem_from(form, core.compiler, takes_every_row=lambda _: True)
            self._run = Run(Harness(problem, core.compiler))
            noise.Detector(self._run).discovers_noise()
            try_out_score(self._run.verifier)
            self._trees = TreeSpace(self._run)
            core.liveness.hold(self, form.function, named_in(searched_with(form)))

    def random(self, count: int) -> "Population":
        """Makes trees by ramped half-and-half, up to the initial depth."""
        with self._working():
            return Population(self, self._trees.grow(_count("count", count, 0, POPULATION)))

    def parse(self, bodies: str | Iterable[str]) -> "Population":
        """Makes the trees of bodies that are written with the space's blocks."""
        form, trees = self._run.problem.form, []
        with self._working():
            for text in evolving.listed_items(bodies):
                if not isinstance(text, str):
                    raise wrong_value(f"parse takes source text, not {described(text)}")
                for written in read(Source("<body>", text)):
                    form.scope.body(form.with_locals(body := form.scope.to_private(written)))
                    if not (found := self._trees.grammar.parse_all([body])):
                        hint = f"a tree has at most {PROGRAM_SIZE:,} blocks, and a depth of {PROGRAM_DEPTH}"
                        message = "the blocks of this space do not make this"
                        raise Error.at(Stage.USAGE, message, written.span, hint)
                    trees += found
        return Population(self, batch_of(trees, [len(tree) for tree in trees]))

    def mutate(self, parents: "Population") -> "Population":
        """Gives each tree with a random subtree grown anew."""
        with self._working():
            return Population(self, self._trees.mutate(self._own(parents)))

    def cross(self, parents: "Population", donors: "Population") -> "Population":
        """Gives each parent with a random subtree replaced by one of its donor's, of the same type."""
        first, second = self._own(parents), self._own(donors)
        if len(parents) != len(donors):
            raise wrong_value(
                f"each of {len(parents):,} parents needs a donor, but there are {len(donors):,}"
            )
        with self._working():
            return Population(self, self._trees.cross(first, second))

    def errors(self, trees: "Population", draws: int = 1) -> NDArray[np.float64]:
        """Gives a row for each tree and a column for each case. Smaller is better, and a failure is `inf`.

        A score that draws random numbers gets fresh ones in each call, the same for every tree.
        """
        batch, count = self._own(trees), _count("draws", draws, 1, MOST_DRAWS)
        with self._working():
            self._scorings += 1
            first = self._run.first_draw(noise.TRAINING, self._scorings)
            return self._trees.errors(batch, range(first, first + count))

    @contextmanager
    def _working(self) -> Iterator[Core]:
        with self._core.lock, self._core.reporting(), deep_recursion():
            yield self._core

    def _own(self, trees: object) -> Batch:
        if not isinstance(trees, Population):
            raise wrong_value(f"expected a Population, not {described(trees)}")
        if trees.space is not self:
            raise wrong_value("these trees are of another space", "to move one, parse its source")
        return trees._batch

    def __reduce__(self) -> tuple[object, ...]:
        raise wrong_value("a space and its trees cannot be pickled", "keep their sources, and parse those")


class Population:
    """Holds trees of one space, and never changes. It is indexed as a NumPy array is, and `+` joins two."""

    def __init__(self, space: Space, batch: Batch) -> None:
        self.space, self._batch = space, batch

    def __len__(self) -> int:
        return len(self._batch.sizes)

    def __getitem__(self, index: ArrayLike | slice) -> "Population":
        chosen = np.arange(len(self))[index]  # type: ignore[index]
        return Population(self.space, self._batch.chosen(np.ravel(chosen)))

    def __add__(self, others: "Population") -> "Population":
        return Population(self.space, joined(self._batch, self.space._own(others)))

    def __repr__(self) -> str:
        return f"<population of {len(self):,}>"

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Gives the number of blocks in each tree."""
        return self._batch.sizes.copy()

    @property
    def depths(self) -> NDArray[np.int64]:
        return self.space._trees.depths(self._batch)

    def source(self, index: int) -> str:
        """Gives a tree as a body, which `Space.parse` and the `start` of `evolve` take."""
        space = self.space
        with space._working():
            body = self._body(index)
            return flat(space._run.problem.form.scope.to_public(body))

    def function(self, index: int) -> Function:
        """Gives a tree as a function of the space's session, and binds no name."""
        space, verifier = self.space, self.space._run.verifier
        with space._working() as core:
            verifier.stop.guard(verifier.harness.runtime)  # an exception in a score has stopped it
            candidate = verifier.score(self._body(index), "")
            return Function(core, verifier.problem.form.scope.again(verifier.standalone(candidate)).function)

    def _body(self, index: int) -> Datum:
        return self.space._trees.grammar.datum(self._batch.tree(operator.index(index)))


def _count(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise wrong_value(f"{name} must be a whole number from {least} to {most:,}, not {described(value)}")
    return int(value)
