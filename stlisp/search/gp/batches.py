"""Makes, varies and scores whole populations of trees, for algorithms whose selection is written in NumPy."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, PROGRAM_SIZE
from stlisp.machine.calls import mark, roll_back
from stlisp.machine.jit import entry, inline
from stlisp.machine.state import Machine, attach
from stlisp.search.evaluate.scoring import Errors, Score, run_fitness, score, score_rows
from stlisp.search.evaluate.templates import install
from stlisp.search.gp import trees
from stlisp.search.gp.island import Parameters, Setup
from stlisp.search.gp.trees import Walk
from stlisp.search.grammar.tables import NODE, Tables, Tree
from stlisp.search.kernels.arrays import Floats, copy_array
from stlisp.search.kernels.chance import RandomState, below

GROWTH, MUTATION, CROSSOVER = range(3)
ATTEMPTS = 20  # at a child, after which its parent takes its place
ATTEMPTS_TO_GROW = 10_000

First = TypeVar("First")
Second = TypeVar("Second")


class Batch(NamedTuple):
    """Holds trees as stretches of one pool, so that choosing among them copies no nodes."""

    pool: Tree
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def tree(self, number: int) -> Tree:
        return self.pool[self.starts[number] : self.starts[number] + self.sizes[number]]

    def chosen(self, numbers: NDArray[np.intp]) -> "Batch":
        return Batch(self.pool, self.starts[numbers], self.sizes[numbers])

    def nodes(self) -> Tree:
        """Returns the trees one after another."""
        shifts = np.repeat(self.starts - (np.cumsum(self.sizes) - self.sizes), self.sizes)
        return np.asarray(self.pool[np.arange(len(shifts)) + shifts])


def batch_of(parts: Sequence[Tree], sizes: Sequence[int] | NDArray[np.int64]) -> Batch:
    """Makes a batch of the trees that lie one after another in these arrays."""
    lengths = np.array(sizes, np.int64)
    return Batch(np.concatenate([np.zeros(0, NODE), *parts]), np.cumsum(lengths) - lengths, lengths)


def joined(*batches: Batch) -> Batch:
    return batch_of([each.nodes() for each in batches], np.concatenate([each.sizes for each in batches]))


@inline
def _attempt(
    tables: Tables,
    parameters: Parameters,
    walk: Walk,
    random: RandomState,
    operator: int,
    parent: Tree,
    donor: Tree,
    child: Tree,
) -> int:
    most = parameters.max_depth
    if operator == MUTATION:
        return trees.mutate(tables, walk, random, parent, parameters.mutation_depth, most, child)
    if operator == CROSSOVER:
        return trees.cross(tables, walk, random, parent, donor, most, child)
    depth, method = 1 + below(random, parameters.initial_depth), below(random, trees.METHODS)
    return trees.grow(tables, walk, random, trees.root_of(tables), depth, method, most, child)


@entry("the search")
def breed(
    tables: Tables,
    parameters: Parameters,
    walk: Walk,
    random: RandomState,
    operator: int,
    parents: Batch,
    donors: Batch,
    pool: Tree,
    sizes: NDArray[np.int64],
) -> int:
    """Writes a child of each parent to the pool, until that is full. Returns how many it wrote.

    A child that could not be grown has the size 0.
    """
    used = 0
    for number in range(len(sizes)):
        if len(pool) - used < PROGRAM_SIZE:
            return number
        first, second, child = parents.starts[number], donors.starts[number], pool[used : used + PROGRAM_SIZE]
        parent = parents.pool[first : first + parents.sizes[number]]
        donor, size = donors.pool[second : second + donors.sizes[number]], 0
        for _ in range(ATTEMPTS_TO_GROW if operator == GROWTH else ATTEMPTS):
            size = _attempt(tables, parameters, walk, random, operator, parent, donor, child)
            if size:
                break
        sizes[number] = size if size else copy_array(parent, child)
        used += sizes[number]
    return len(sizes)


@inline
def score_tree(m: Machine, setup: Setup, errors: Errors, tree: Tree) -> Score:
    fits = install(m, setup.templates, setup.scoring, tree)
    return score(m, setup.scoring, errors) if fits else Score(math.inf, math.inf)


def over_a_batch(
    score_one: Callable[[Machine, First, Second, Tree], Score],
) -> Callable[[int, First, Second, Batch, Floats], int]:
    """Makes a kernel that puts each tree's miss and loss in a row, and counts those done before any stop."""

    @inline
    def score_each(address: int, first: First, second: Second, batch: Batch, scores: Floats) -> int:
        m = attach(address)
        mark(m, CANDIDATE_WORDS)
        for number, start in enumerate(batch.starts):
            result = score_one(m, first, second, batch.pool[start : start + batch.sizes[number]])
            if m.state.stop:
                return number
            scores[number, 0], scores[number, 1] = result
        return len(scores)

    return score_each


_score_trees = over_a_batch(score_tree)


@entry("the search")
def score_batch(address: int, setup: Setup, errors: Errors, batch: Batch, scores: Floats) -> int:
    return _score_trees(address, setup, errors, batch, scores)


@entry("the search")
def assess(address: int, setup: Setup, batch: Batch, errors: Errors, cases: NDArray[np.int64]) -> int:
    """Puts each tree's errors in a row: on the examples and the data, and then on the score's cases.

    The rows must begin as infinities. `cases` gets the number that the score gave, whether or not they fit.
    Returns how many trees were done before any stop.
    """
    m, scoring = attach(address), setup.scoring
    mark(m, CANDIDATE_WORDS)
    for number in range(len(cases)):
        start, row = batch.starts[number], errors[number]
        if install(m, setup.templates, scoring, batch.pool[start : start + batch.sizes[number]]):
            for case in range(scoring.data_end):
                score_rows(m, scoring, case, case + 1, row)
            if scoring.fitness.function:
                loss, cases[number] = run_fitness(m, scoring.fitness, row[scoring.data_end :])
                roll_back(m)
                if loss == math.inf:
                    row[scoring.data_end :] = math.inf
        if m.state.stop:
            return number
    return len(cases)
