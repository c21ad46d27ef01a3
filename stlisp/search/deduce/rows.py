"""The rows that deduction works on: as many as are quick to handle, and those that refuted it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stlisp.search.deduce.solver import MOST_ROWS
from stlisp.search.deduce.specs import Exact
from stlisp.search.enumerate.context import Context, Leaf
from stlisp.search.evaluate.values import Frozen, freeze, frozen_error, size_within
from stlisp.search.run import Run
from stlisp.search.saved_state import require
from stlisp.search.topdown.evidence import Evidence
from stlisp.syntax.datum import Symbol

ROWS_READ = 400
LEAST_ROWS = 24
ROWS_ADDED = 8
LARGEST_ROW = 10_000  # in items, as are the next two
USUAL_ITEMS = 2_500
MOST_ITEMS = 30_000


class WorkingRows:
    """The rows are examples, or without those data, all at one instance of a generic signature."""

    def __init__(self, run: Run) -> None:
        self._run, scoring = run, run.harness.scoring
        instances = scoring.rows["instance"][: scoring.examples_end or scoring.data_end]
        self.instance: int = Counter(instances.tolist()).most_common(1)[0][0]
        self._is_of_instance = instances == self.instance
        self._frozen: dict[int, list[Frozen]] = {}
        self.numbers = self._first()

    @property
    def evidence(self) -> float:
        """Estimates the bits of evidence in these rows and the others like them."""
        return self.posed(self.numbers)[1].evidence * int(self._is_of_instance.sum()) / len(self.numbers)

    def posed(self, numbers: Sequence[int]) -> tuple[Context, Exact]:
        evolve = self._run.problem.form
        *inputs, wanted = zip(*map(self._values, numbers), strict=True)
        arguments = zip(evolve.arguments, inputs, strict=True)
        leaves = tuple(Leaf(Symbol(local.name), local.type, 1, values) for local, values in arguments)
        return Context(leaves), Exact(evolve.result, wanted)

    def described(self) -> Evidence:
        context, spec = self.posed(self.numbers)
        surprises = np.asarray(spec.surprises(range(len(spec))), np.float64)
        return Evidence(self.numbers, context.extents(spec.type, spec.values), spec.values, surprises)

    def take_in_failures(self) -> bool:
        """Puts first some rows on which the verifier's last program failed. False if they all were early."""
        is_wrong = self._run.verifier.errors[: len(self._is_of_instance)] > 0
        failed = np.flatnonzero(is_wrong & self._is_of_instance)[: LEAST_ROWS + ROWS_ADDED].tolist()
        others = [row for row in failed if row not in self.numbers[:LEAST_ROWS]]
        new = [row for row in others if self._size(row)][:ROWS_ADDED]
        self.numbers = list(dict.fromkeys([*new, *self.numbers]))[:MOST_ROWS]
        return bool(new)

    def load(self, numbers: list[int]) -> None:
        usable = np.flatnonzero(self._is_of_instance)
        require(bool(numbers) == bool(self.numbers) and np.isin(numbers, usable).all())
        require(all(map(self._size, numbers)))
        self.numbers = numbers

    def _size(self, row: int) -> int:
        """Counts a row's items, or returns 0 if it is too large to use."""
        return size_within(self._run.harness.runtime, self._run.harness.words_of(row), LARGEST_ROW)

    def _values(self, row: int) -> list[Frozen]:
        """Returns a row's arguments and then its result."""
        if row not in self._frozen:
            harness = self._run.harness
            self._frozen[row] = values = [freeze(harness.runtime, word) for word in harness.words_of(row)]
            if harness.scoring.rows["raises"][row]:
                values[-1] = frozen_error(values[-1])
        return self._frozen[row]

    def _first(self) -> list[int]:
        """Chooses the first rows in a random order, but leaves out the largest first."""
        chance, sizes = np.random.default_rng(self._run.random_state()), dict[int, int]()
        for row in chance.permutation(np.flatnonzero(self._is_of_instance))[:ROWS_READ].tolist():
            if sum(sizes.values()) < 2 * MOST_ITEMS and (size := self._size(row)):
                sizes[row] = size
        usual, rows, items = float(np.median([0, *sizes.values()])), list[int](), 0
        for row in sorted(sizes, key=lambda each: sizes[each] > 2 * usual):
            room = MOST_ITEMS if len(rows) < LEAST_ROWS else USUAL_ITEMS
            if len(rows) < MOST_ROWS and items + sizes[row] <= room:
                rows.append(row)
                items += sizes[row]
        return rows
