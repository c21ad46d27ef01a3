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

from stlisp.limits import CANDIDATE_WORDS, PROGRAM_SIZE
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline
from stlisp.machine.state import Machine, attach
from stlisp.search.evaluate.fingerprints import probe
from stlisp.search.evaluate.scoring import Errors, Score, score
from stlisp.search.evaluate.templates import install
from stlisp.search.gp import population as ranks
from stlisp.search.gp import trees
from stlisp.search.gp.island import (
    Parameters,
    Setup,
    keep_if_best,
    meets_goal,
    next_seed,
    state_record,
    with_parsimony,
)
from stlisp.search.gp.population import Population, Selection
from stlisp.search.gp.trees import Walk
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Records, record, slot_of
from stlisp.search.kernels.chance import RandomState, uniform

SEEDING, BREEDING, EXHAUSTED = range(3)
CROSSOVER_SHARE = 0.3  # the paper gives none
PATIENCE = 20_000  # this many attempts in a row that give nothing new end a phase

STATE = state_record(phase=np.int64, slot=np.int64, remembered=np.int64)  # random search remembers digests
KNOWN = record(digest=np.int64, loss=np.float64)


class SteadyStateIsland(NamedTuple):
    state: Records
    random: RandomState
    seeds: Tree
    best: Tree
    known: Records  # losses by the digest of a function's results on the probes
    population: Population
    parent_scalar: float
    breeds: bool  # it does not in random search


@inline
def _seed(setup: Setup, walk: Walk, island: SteadyStateIsland, child: Tree) -> int:
    tables, parameters, state = setup.tables, setup.parameters, island.state[0]
    if state["seeded"] < len(island.seeds):
        return next_seed(tables, state, island.seeds, child)
    ramp, method = divmod(state["slot"], trees.METHODS)
    state["slot"] += 1
    depth = 2 + ramp % (parameters.initial_depth - 1) if parameters.initial_depth > 1 else 1
    return trees.grow(
        tables, walk, island.random, trees.root_of(tables), depth, method, parameters.max_depth, child
    )


@inline
def _breed(setup: Setup, walk: Walk, island: SteadyStateIsland, chances: Selection, child: Tree) -> int:
    tables, parameters, random = setup.tables, setup.parameters, island.random
    parent = ranks.select(island.population, chances, random)
    if uniform(random) >= CROSSOVER_SHARE:
        return trees.mutate(
            tables, walk, random, parent, parameters.mutation_depth, parameters.max_depth, child
        )
    donor = ranks.select(island.population, chances, random)
    return trees.cross(tables, walk, random, parent, donor, parameters.max_depth, child)


@inline
def _score(m: Machine, setup: Setup, errors: Errors, island: SteadyStateIsland) -> Score:
    """Scores the installed tree. One that behaves like an earlier one takes its loss, unless it is the best.

    A failure is not passed on, because another form of the function may be defined where this one is not.
    """
    digest = probe(m, setup.scoring, setup.probes) if len(setup.probes.arguments) else 0
    known = island.known[digest & (len(island.known) - 1)]
    if digest and known["digest"] == digest and known["loss"] > island.state[0]["best_loss"]:
        return Score(0.0, known["loss"])
    result = score(m, setup.scoring, errors)
    if digest and result.loss < math.inf and not m.state.stop:
        known["digest"], known["loss"] = digest, result.loss
    return result


@inline
def _remember(island: SteadyStateIsland, digest: int) -> None:
    """Notes a digest for random search. The set is emptied when half full, so it stays at a steady size."""
    digests, state = island.population.digests, island.state[0]
    if 2 * state["remembered"] >= len(digests):
        digests.fill(0)
        state["remembered"] = 0
    digests[slot_of(digests, digest)] = digest
    state["remembered"] += 1


@inline
def _update_phase(island: SteadyStateIsland) -> None:
    """Ends a phase that has filled the population, or has run out of new trees."""
    state, population = island.state[0], island.population
    count = ranks.total_count(population)
    if state["failures"] >= PATIENCE or (state["phase"] == SEEDING and count == ranks.capacity(population)):
        state["phase"] = state["phase"] + 1 if island.breeds and count else EXHAUSTED
        state["failures"] = 0
        ranks.merge_offspring(population)


@entry("the search")
def advance(
    address: int, setup: Setup, walk: Walk, errors: Errors, island: SteadyStateIsland, allowance: int
) -> tuple[int, bool]:
    """Returns the evaluations done, and whether it paused because the pool of trees is full."""
    m, state, population = attach(address), island.state[0], island.population
    mark(m, CANDIDATE_WORDS)
    chances, done = ranks.selection(0, island.parent_scalar), 0
    while done < allowance and state["phase"] != EXHAUSTED and not m.state.stop:
        child = ranks.free_space(population)
        if len(child) < PROGRAM_SIZE:
            return done, True
        if chances.ranks != population.counts[0]["members"]:
            chances = ranks.selection(population.counts[0]["members"], island.parent_scalar)
        if state["phase"] == SEEDING:
            child = child[: _seed(setup, walk, island, child)]
        else:
            child = child[: _breed(setup, walk, island, chances, child)]
        digest = trees.digest_of(child)
        is_new = len(child) > 0 and not population.digests[slot_of(population.digests, digest)]
        if not (is_new and install(m, setup.templates, setup.scoring, child)):
            state["failures"] += 1
            _update_phase(island)
            continue
        result = _score(m, setup, errors, island)
        if m.state.stop:
            break
        done, state["failures"] = done + 1, 0
        if _record(setup.parameters, island, child, digest, result):
            break
    return done, False


@inline
def _record(
    parameters: Parameters, island: SteadyStateIsland, child: Tree, digest: int, result: Score
) -> bool:
    """Adds a scored child to the island, and says whether it is a new best that meets the goal."""
    size = len(child)
    is_best = keep_if_best(island.state[0], island.best, child, size, result)
    if island.breeds:
        ranks.admit(
            island.population, size, digest, with_parsimony(parameters, result.miss, result.loss, size)
        )
        _update_phase(island)
    else:
        _remember(island, digest)
    return is_best and meets_goal(parameters, result)


@entry("the search")
def compact(population: Population, pool: Tree) -> None:
    ranks.compact(population, pool)


@entry("the search")
def restore_digests(population: Population) -> bool:
    """Enters the digests of a loaded population, which are not saved. Says whether they are all different."""
    counts = population.counts[0]
    for group in (population.members[: counts["members"]], population.offspring[: counts["offspring"]]):
        for member in group:
            member["digest"] = digest = trees.digest_of(ranks.tree_of(population, member))
            slot = slot_of(population.digests, digest)
            if population.digests[slot]:
                return False
            population.digests[slot] = digest
    return True
