"""Searches under several objectives, by NSGA-II (Deb, Pratap, Agarwal and Meyarivan 2002).

Parents and children are sorted into Pareto fronts, and within a front the least crowded come first. The
examples are constraints, so a tree that misses them by less dominates. Of trees with the same objectives only
the smallest counts, which keeps the population varied and small. Under noise, all meet fresh draws each time.
"""

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Error, Stage
from stlisp.search.archive import dominance, knee, pareto_front
from stlisp.search.evaluate.scoring import Errors
from stlisp.search.gp.batches import Batch, batch_of, joined
from stlisp.search.gp.island import split_trees
from stlisp.search.gp.space import TreeSpace
from stlisp.search.grammar.tables import NODE
from stlisp.search.progress import Candidate, Census
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in
from stlisp.search.strategy import Arrays

POPULATION = 200
LARGEST_POPULATION = 5_000  # since every tree is compared with every other
LARGEST_FRONT = 50  # of those that are proposed
DRAWS = 8


def _crowding(points: Errors) -> Errors:
    """Returns the size of the box between each point's neighbours, which is infinite at the ends."""
    distances = np.zeros(len(points))
    for values in points.T:
        order = np.argsort(values, kind="stable")
        halves = values[order] / 2  # whose differences cannot overflow
        distances[order[1:-1]] += (halves[2:] - halves[:-2]) / (halves[-1] - halves[0] or 1)
        distances[order[[0, -1]]] = np.inf
    return distances


def ranking(standings: Errors, sizes: NDArray[np.int64]) -> tuple[NDArray[np.intp], int]:
    """Orders trees, best first, and counts the first front. A standing is a miss and then the objectives."""
    by_size = np.argsort(sizes, kind="stable")
    sound = by_size[np.isfinite(standings[by_size]).all(axis=1)]
    distinct = sound[np.sort(np.unique(standings[sound], axis=0, return_index=True)[1])]
    misses, points = standings[distinct, 0], standings[distinct, 1:]
    beats = (misses[:, None] < misses) | ((misses[:, None] == misses) & dominance(points))
    beaten, fronts = beats.sum(axis=0), []
    while len(front := np.flatnonzero(beaten == 0)):
        fronts.append(distinct[front[np.argsort(-_crowding(points[front]), kind="stable")]])
        beaten -= beats[front].sum(axis=0)
        beaten[front] = -1
    rest = by_size[~np.isin(by_size, distinct)]
    return np.concatenate([*fronts, rest]), len(fronts[0]) if fronts else 1


class NSGA:
    stage = "evolution"

    def __init__(self, run: Run) -> None:
        self._run, self._space = run, TreeSpace(run)
        self._size = run.problem.settings.population or POPULATION
        if self._size > LARGEST_POPULATION:
            message = f"with several objectives, :population can be at most {LARGEST_POPULATION:,}"
            raise Error.at(Stage.USAGE, message, run.problem.form.place(":population"))
        self._members = batch_of([], [])  # best first
        self._standings = np.zeros((0, 1 + run.problem.form.objectives))
        self._verified: dict[bytes, Candidate] = {}

    def step(self) -> bool:
        """Breeds one generation, or what the budget leaves of it."""
        run, trees, standings = self._run, self._children(), self._standings
        if run.verifier.is_noisy:
            trees, standings = joined(self._members, trees), standings[:0]
        cost = DRAWS if run.verifier.is_noisy else 1
        new = self._assessed(trees.chosen(np.arange(min(len(trees.sizes), -(run.allowance // -cost)))))
        run.count(min(cost * len(new), run.allowance))
        if run.verifier.is_noisy and len(new) < len(self._members.sizes):
            return True
        trees = trees.chosen(np.arange(len(new)))
        trees, standings = joined(self._members, trees) if len(standings) else trees, np.r_[standings, new]
        if len(standings):
            self._select(trees, standings)
        return True

    def save(self) -> Arrays:
        return {"nodes": self._members.nodes(), "standings": self._standings, "random": self._space.random}

    def load(self, state: Arrays) -> None:
        trees = split_trees(self._space.grammar.tables, array_in(state, "nodes", NODE, [None]))
        self._standings = array_in(state, "standings", np.float64, [len(trees), self._standings.shape[1]])
        self._space.random = array_in(state, "random", np.uint64, [1]).copy()
        self._members = batch_of(trees, [len(tree) for tree in trees])

    def _children(self) -> Batch:
        """Takes parents by tournaments of two. Half of the children are mutants, and half are crosses."""
        run, space, count = self._run, self._space, len(self._members.sizes)
        if not count:
            starts = space.grammar.parse_all(run.problem.form.start)
            return joined(batch_of(starts, [len(tree) for tree in starts]), space.grow(self._size))
        chance, half = np.random.default_rng(run.random_state(run.generations)), (self._size + 1) // 2
        first, second, third = map(
            self._members.chosen, chance.integers(count, size=(2, 3, half)).min(axis=0)
        )
        return joined(space.mutate(first), space.cross(second, third))

    def _assessed(self, trees: Batch) -> Errors:
        run, examples = self._run, len(self._run.problem.examples)
        first = run.first_draw(run.generations, 1)
        errors = self._space.errors(trees, range(first, first + DRAWS * run.verifier.is_noisy))
        return np.column_stack([np.count_nonzero(errors[:, :examples], axis=1), errors[:, examples:]])

    def _select(self, trees: Batch, standings: Errors) -> None:
        run, (order, front) = self._run, ranking(standings, trees.sizes)
        kept = order[: self._size]
        self._members, self._standings = trees.chosen(kept), standings[kept]
        self._propose(min(front, len(kept), LARGEST_FRONT))
        run.reach_generation(run.generations + 1)
        misses, losses = self._standings[:, 0], self._standings[:, 1:].sum(axis=1)
        census = Census(misses, losses, self._members.sizes, self._space.depths(self._members))
        run.record(float(census.sizes.mean()), float(census.depths.mean()))
        run.survey(lambda: census)

    def _propose(self, count: int) -> None:
        """Leaves the first members in the archive, and only those, since a front changes all the time."""
        run, known = self._run, self._verified
        self._verified = {
            tree.tobytes(): known.get(tree.tobytes())
            or run.verifier.score(self._space.grammar.datum(tree), self.stage)
            for tree in map(self._members.tree, range(count))
        }
        found = [
            *self._verified.values(),
            *(each for each in run.archive.candidates if each.stage != self.stage),
        ]
        run.archive.reset(found, knee(pareto_front(found)) or found[0])
