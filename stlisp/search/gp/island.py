"""What the islands of every kind of genetic programming have in common.

An island is a dict of plain arrays, so it can go to another thread, machine or file. Each island of typed
trees has a `state` record, a `random` state, the `seeds` to begin with, one after another, and its `best`
tree. Each algorithm adds the arrays of its population, and names them all in a tuple for its kernels.
"""

import math
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stlisp.diagnostics import Error, Stage
from stlisp.limits import PROGRAM_DEPTH
from stlisp.machine.jit import entry, inline
from stlisp.machine.native.tiering import EVOLUTION_FORESIGHT
from stlisp.machine.runtime import Image, Runtime
from stlisp.search.evaluate.fingerprints import Probes
from stlisp.search.evaluate.scoring import Score, Scoring
from stlisp.search.evaluate.templates import GrammarTemplates
from stlisp.search.gp.trees import Walk, depth_of, is_tree, new_walk, subtree_end
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.tables import NODE, Tables, Tree
from stlisp.search.kernels.arrays import Records, copy_array, record
from stlisp.search.kernels.chance import RandomState
from stlisp.search.kernels.clock import clock
from stlisp.search.progress import Census
from stlisp.search.run import Run
from stlisp.search.saved_state import arrays_like, require, require_below
from stlisp.search.strategy import Advance, Arrays, Stop

INITIAL_DEPTH = 6
ROOM_TO_GROW = 2  # the default greatest depth is this much more than the initial one
NO_PROBES = Probes(np.zeros((0, 0), np.int64))


@dataclass(frozen=True, eq=False)
class IslandContext:
    """Gives each worker a private machine, made from `image`. Kernels that call no block need none.

    `new_worker` takes that machine's address and the stop. It is a partial of a function, so that it pickles.
    """

    image: Image | None
    new_worker: Callable[[int, Stop], Advance]

    def open(self, stop: Stop) -> Advance:
        if self.image is None:
            return self.new_worker(0, stop)
        runtime = Runtime.from_image(self.image)
        runtime.native.foresight = EVOLUTION_FORESIGHT
        stop.guard(runtime)
        worker = self.new_worker(runtime.address, stop)

        def advance(island: Arrays, allowance: int) -> int:
            began, done = clock(), worker(island, allowance)
            runtime.raise_pending()
            runtime.native.note_candidates(done, clock() - began)
            return done

        return advance


class Parameters(NamedTuple):
    initial_depth: int
    mutation_depth: int
    max_depth: int
    miss_per_node: float  # the parsimony pressure, with the next
    loss_per_node: float
    goal: float  # the loss at which a new best that misses no example ends the epoch


class Setup(NamedTuple):
    """Holds what kernels need to make and score the trees of one problem."""

    tables: Tables
    templates: GrammarTemplates
    scoring: Scoring
    probes: Probes
    parameters: Parameters


def depth_limits(run: Run, grammar: Grammar) -> tuple[int, int]:
    """Returns the initial and the greatest depth of trees, in which a sketch is one more node."""
    settings, evolve = run.problem.settings, run.problem.form
    sketch = int(evolve.sketch is not None)
    least = grammar.least_depth - sketch
    for name, given in (":max-depth", settings.max_depth), (":initial-depth", settings.initial_depth):
        if given is not None and given < least:
            message = f"{name} is {given}, but the shallowest program of these blocks has depth {least}"
            raise Error.at(Stage.USAGE, message, evolve.place(name))
    initial = settings.initial_depth or max(INITIAL_DEPTH, least)
    most = min((settings.max_depth or initial + ROOM_TO_GROW) + sketch, PROGRAM_DEPTH)
    return min(initial + sketch, most), most


def parameters_for(run: Run, initial_depth: int, max_depth: int, usual_mutation_depth: int) -> Parameters:
    mutation_depth, goal = run.problem.settings.mutation_depth or usual_mutation_depth, run.goal_loss
    if goal is None:
        goal = -math.inf if run.problem.form.fitness else 0.0
    return Parameters(initial_depth, mutation_depth, max_depth, *run.parsimony, float(goal))


def state_record(**own: type) -> np.dtype[Any]:
    """Returns the type of an island's state: the fields that all islands have, and these."""
    return record(
        seeded=np.int64,  # nodes of `seeds` that have been used
        failures=np.int64,  # attempts in a row that gave no new tree
        best_length=np.int64,  # 0 until a tree has been scored
        best_size=np.int64,  # which breaks ties; most algorithms take it to be the length
        best_miss=np.float64,
        best_loss=np.float64,
        **own,
    )


def new_island(state_type: np.dtype[Any], random: RandomState, seeds: Iterable[Tree], room: int) -> Arrays:
    """Returns the arrays that all islands have, for trees of up to `room` nodes."""
    state = np.zeros(1, state_type)
    state["best_miss"], state["best_loss"], state["best_size"] = math.inf, math.inf, np.iinfo(np.int64).max
    fitting = join_trees(seed for seed in seeds if len(seed) <= room)
    return {"state": state, "random": random, "seeds": fitting, "best": np.zeros(room, NODE)}


def best_of(island: Arrays) -> list[int]:
    """Returns the nodes of the island's best tree, or none if it has scored none."""
    return list(island["best"][: island["state"]["best_length"][0]].tolist())


@inline
def next_seed(tables: Tables, state: Any, seeds: Tree, child: Tree) -> int:
    """Copies the next unused seed, of which there must be one, to `child`, and returns its length."""
    length = copy_array(seeds[state["seeded"] : subtree_end(tables, seeds, state["seeded"])], child)
    state["seeded"] += length
    return length


@inline
def keep_if_best(state: Any, best: Tree, tree: Tree, size: int, score: Score) -> bool:
    """Copies the tree to `best` if it scores better, or as well at a smaller size. Says whether it did."""
    if (score.miss, score.loss, size) >= (state["best_miss"], state["best_loss"], state["best_size"]):
        return False
    state["best_miss"], state["best_loss"], state["best_size"] = score.miss, score.loss, size
    state["best_length"] = copy_array(tree, best)
    return True


@inline
def with_parsimony(parameters: Parameters, miss: float, loss: float, size: int) -> Score:
    return Score(miss + parameters.miss_per_node * size, loss + parameters.loss_per_node * size)


@inline
def meets_goal(parameters: Parameters, score: Score) -> bool:
    return score.miss == 0 and score.loss <= parameters.goal


def census_of(parameters: Parameters, members: Records, depths: NDArray[np.int64]) -> Census:
    """Describes members whose scores are kept `with_parsimony`."""
    sizes = members["size"]
    misses, losses = parameters.miss_per_node * sizes, parameters.loss_per_node * sizes
    return Census(members["miss"] - misses, members["loss"] - losses, sizes, depths)


def depths_of(tables: Tables, pool: Tree, starts: ArrayLike, lengths: ArrayLike) -> NDArray[np.int64]:
    """Returns the depth of the tree in each of these stretches of a pool."""
    depths = np.array(lengths, np.int64)
    _measure_depths(tables, new_walk(tables), pool, np.array(starts, np.int64), depths)
    return depths


@entry("the search")
def _measure_depths(
    tables: Tables, walk: Walk, pool: Tree, starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> None:
    """Puts each tree's depth in place of its length."""
    for index in range(len(starts)):
        lengths[index] = depth_of(tables, walk, pool[starts[index] : starts[index] + lengths[index]])


def join_trees(trees: Iterable[Tree]) -> Tree:
    return np.concatenate([np.zeros(0, NODE), *trees])


def split_trees(tables: Tables, nodes: Tree) -> list[Tree]:
    """Undoes `join_trees` for saved nodes, which must be trees of this grammar."""
    require_below(nodes, len(tables.nodes))
    open_holes = np.cumsum(tables.nodes["arity"][nodes] - 1)
    ends = np.flatnonzero(open_holes < np.minimum.accumulate(np.r_[0, open_holes])[:-1]) + 1
    *found, rest = np.split(nodes, ends)
    require(not len(rest))
    require_trees(tables, nodes, np.r_[0, ends][:-1], np.diff(ends, prepend=0))
    return found


def load_island(tables: Tables, saved: Arrays, fresh: Arrays, pools: Container[str] = ()) -> Arrays:
    """Returns a copy of a saved island, which must be laid out as `fresh` is. `pools` may have any length.

    It checks the seeds and the best tree, and leaves the population to the caller.
    """
    island = arrays_like(saved, fresh, [name for name in fresh if name == "seeds" or name in pools])
    state, lengths = island["state"][0], [0, *map(len, split_trees(tables, island["seeds"]))]
    require(state["seeded"] in np.cumsum(lengths) and max(lengths) <= len(island["best"]))
    if state["best_length"]:
        require_trees(tables, island["best"], [0], [state["best_length"]])
    return island


def require_trees(tables: Tables, pool: Tree, starts: ArrayLike, lengths: ArrayLike) -> None:
    """Requires that each of these stretches of a saved pool is a tree of this grammar."""
    require(
        _are_trees(tables, new_walk(tables), pool, np.array(starts, np.int64), np.array(lengths, np.int64))
    )


@entry("the search")
def _are_trees(
    tables: Tables, walk: Walk, pool: Tree, starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> bool:
    for index in range(len(starts)):
        start, length = starts[index], lengths[index]
        is_within = start >= 0 and 0 < length <= len(pool) - start
        if not (is_within and is_tree(tables, walk, pool[start : start + length])):
            return False
    return True
