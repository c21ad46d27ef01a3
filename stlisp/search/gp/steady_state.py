"""Montana's search loop, all in compiled code: make a tree, drop it if it is known, splice, score, rank.

The first trees are those of `:start`, and then ramped half-and-half: slots cycle through the depths from 2,
by grow and by full, and a slot that is impossible or gives a duplicate passes to the next. Once the
population is full, each tree is a mutation or a crossover. Random search stays in the first phase, and
remembers digests in place of a population.

The loop can stop after any tree and go on later, so its course does not depend on the length of an epoch.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, PROGRAM_SIZE
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline
from stlisp.machine.state import Machine, attach
from stlisp.search.arrays import Records, copy_array, record
from stlisp.search.chance import RandomState, uniform
from stlisp.search.evaluate.fingerprints import Probes, probe
from stlisp.search.evaluate.scoring import Errors, Score, Scoring, score
from stlisp.search.evaluate.templates import Stencils, install
from stlisp.search.gp import population as ranks
from stlisp.search.gp import trees
from stlisp.search.gp.population import Population, Selection
from stlisp.search.gp.trees import Tree, Walk
from stlisp.search.grammar.tables import Tables

SEEDING, BREEDING, EXHAUSTED = range(3)
CROSSOVER_SHARE = 0.3  # the paper gives none
PATIENCE = 20_000  # this many attempts in a row that give nothing new end a phase
SAMPLED_MEMBERS = 256

STATE = record(
    phase=np.int64,
    started=np.int64,  # trees of `:start` that have been used
    slot=np.int64,
    failures=np.int64,
    remembered=np.int64,  # digests, in random search
    best_size=np.int64,
    best_miss=np.float64,
    best_loss=np.float64,
)


KNOWN = record(digest=np.int64, loss=np.float64)


class Plan(NamedTuple):
    breeds: bool
    initial_depth: int
    mutation_depth: int
    max_depth: int
    parent_scalar: float
    miss_per_node: float
    loss_per_node: float
    goal: float  # the loss at which a tree that misses no example ends the epoch
    starts: Tree  # one after another
    start_ends: NDArray[np.int64]  # after a 0
    probes: Probes


class Island(NamedTuple):
    state: Records
    random: RandomState
    best: Tree
    known: Records  # losses by the digest of a function's results on the probes
    population: Population


@inline
def _seed(tables: Tables, walk: Walk, plan: Plan, island: Island, child: Tree) -> int:
    state = island.state[0]
    if state["started"] < len(plan.start_ends) - 1:
        start = plan.starts[plan.start_ends[state["started"]] : plan.start_ends[state["started"] + 1]]
        state["started"] += 1
        copy_array(start, child)
        return len(start)
    ramp, method = divmod(state["slot"], trees.METHODS)
    state["slot"] += 1
    depth = 2 + ramp % (plan.initial_depth - 1) if plan.initial_depth > 1 else 1
    return trees.grow(
        tables, walk, island.random, trees.root_of(tables), depth, method, plan.max_depth, child
    )


@inline
def _breed(tables: Tables, walk: Walk, plan: Plan, island: Island, chances: Selection, child: Tree) -> int:
    random = island.random
    parent = ranks.select(island.population, chances, random)
    if uniform(random) >= CROSSOVER_SHARE:
        return trees.mutate(tables, walk, random, parent, plan.mutation_depth, plan.max_depth, child)
    donor = ranks.select(island.population, chances, random)
    return trees.cross(tables, walk, random, parent, donor, plan.max_depth, child)


@inline
def _score(m: Machine, scoring: Scoring, errors: Errors, plan: Plan, island: Island) -> Score:
    """A function that has been simulated before gets the same loss, unless that could make it the best.

    A failure is not passed on, because another form of the function may be defined where this one is not.
    """
    digest = probe(m, scoring, plan.probes) if len(plan.probes.arguments) else 0
    known = island.known[digest & (len(island.known) - 1)]
    if digest and known["digest"] == digest and known["loss"] > island.state[0]["best_loss"]:
        return Score(0.0, known["loss"])
    result = score(m, scoring, errors)
    if digest and result.loss < math.inf and not m.state.stop:
        known["digest"], known["loss"] = digest, result.loss
    return result


@inline
def _remember(island: Island, digest: int) -> None:
    """When the set is half full it is emptied, so that a long search stays at a steady size."""
    digests, state = island.population.digests, island.state[0]
    if 2 * state["remembered"] >= len(digests):
        digests.fill(0)
        state["remembered"] = 0
    digests[ranks.slot_of(digests, digest)] = digest
    state["remembered"] += 1


@inline
def _is_best(island: Island, tree: Tree, result: Score) -> bool:
    """Keeps it if so."""
    state = island.state[0]
    standing = state["best_miss"], state["best_loss"], state["best_size"]
    if (result.miss, result.loss, len(tree)) >= standing:
        return False
    state["best_miss"], state["best_loss"], state["best_size"] = result.miss, result.loss, len(tree)
    copy_array(tree, island.best)
    return True


@inline
def _move_on(plan: Plan, island: Island) -> None:
    """Ends a phase that has filled the population, or has run out of new trees."""
    state, population = island.state[0], island.population
    count = ranks.head_count(population)
    if state["failures"] >= PATIENCE or (state["phase"] == SEEDING and count == ranks.capacity(population)):
        state["phase"] = state["phase"] + 1 if plan.breeds and count else EXHAUSTED
        state["failures"] = 0
        ranks.settle(population)


@entry("the search")
def advance(
    address: int,
    tables: Tables,
    walk: Walk,
    stencils: Stencils,
    scoring: Scoring,
    errors: Errors,
    plan: Plan,
    island: Island,
    allowance: int,
) -> tuple[int, bool]:
    """The evaluations done, and whether it paused because the pool of trees is full."""
    m, state, population = attach(address), island.state[0], island.population
    mark(m, CANDIDATE_WORDS)
    chances, done = ranks.selection(0, plan.parent_scalar), 0
    while done < allowance and state["phase"] != EXHAUSTED and not m.state.stop:
        child = ranks.nursery(population)
        if len(child) < PROGRAM_SIZE:
            return done, True
        if chances.ranks != population.census[0]["members"]:
            chances = ranks.selection(population.census[0]["members"], plan.parent_scalar)
        if state["phase"] == SEEDING:
            child = child[: _seed(tables, walk, plan, island, child)]
        else:
            child = child[: _breed(tables, walk, plan, island, chances, child)]
        digest = trees.digest_of(child)
        is_new = len(child) > 0 and not population.digests[ranks.slot_of(population.digests, digest)]
        if not (is_new and install(m, stencils, scoring, child)):
            state["failures"] += 1
            _move_on(plan, island)
            continue
        result = _score(m, scoring, errors, plan, island)
        if m.state.stop:
            break
        done, state["failures"] = done + 1, 0
        if _enrol(plan, island, child, digest, result):
            break
    return done, False


@inline
def _enrol(plan: Plan, island: Island, child: Tree, digest: int, result: Score) -> bool:
    """Whether the child is the best so far and meets the goal."""
    size, is_best = len(child), _is_best(island, child, result)
    if plan.breeds:
        taxed = Score(result.miss + plan.miss_per_node * size, result.loss + plan.loss_per_node * size)
        ranks.admit(island.population, size, digest, taxed)
        _move_on(plan, island)
    else:
        _remember(island, digest)
    return is_best and result.miss == 0 and result.loss <= plan.goal


@entry("the search")
def compact(population: Population, pool: Tree) -> None:
    ranks.compact(population, pool)


@entry("the search")
def restore(tables: Tables, walk: Walk, island: Island) -> bool:
    """Whether every tree of a saved island is one. Enters the members' digests, which are not saved."""
    population, census = island.population, island.population.census[0]
    for group in (population.members[: census["members"]], population.brood[: census["brood"]]):
        for member in group:
            tree = ranks.tree_of(population, member)
            member["digest"] = digest = trees.digest_of(tree)
            slot = ranks.slot_of(population.digests, digest)
            if (
                len(tree) != member["size"]
                or not trees.is_tree(tables, walk, tree)
                or population.digests[slot]
            ):
                return False
            population.digests[slot] = digest
    size = island.state[0]["best_size"]
    return bool(size == 0 or trees.is_tree(tables, walk, island.best[:size]))


@entry("the search")
def mean_shape(tables: Tables, walk: Walk, population: Population) -> tuple[float, float]:
    """The members' size and depth, from an even sample."""
    count = population.census[0]["members"]
    sample = population.members[: count : 1 + count // SAMPLED_MEMBERS]
    size = depth = 0
    for member in sample:
        size += member["size"]
        depth += trees.depth_of(tables, walk, ranks.tree_of(population, member))
    return size / len(sample), depth / len(sample)
