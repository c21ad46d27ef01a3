"""Montana's search loop, all in compiled code: make a batch of new trees, score them, and rank them.

The first trees are those of `:start`, and then ramped half-and-half: slots cycle through the depths from 2,
by grow and by full, and a slot that is impossible or gives a duplicate passes to the next. Once the
population is full, each tree is a mutation or a crossover. Random search stays in the first phase, and
remembers digests in place of a population.

The loop can stop after any tree and go on later, so its course does not depend on the length of an epoch. It
stops with a batch made. Scores that others fill in meanwhile save it the work, and change nothing else.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, PROGRAM_SIZE
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.state import Machine, attach
from stlisp.search.evaluate.fingerprints import probe
from stlisp.search.evaluate.scoring import Errors, Score
from stlisp.search.evaluate.templates import install
from stlisp.search.gp import population as ranks
from stlisp.search.gp import trees
from stlisp.search.gp.batches import score_tree
from stlisp.search.gp.island import Setup, keep_if_best, meets_goal, next_seed, state_record, with_parsimony
from stlisp.search.gp.population import Population, Selection
from stlisp.search.gp.trees import Walk
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Records, record, slot_of
from stlisp.search.kernels.chance import RandomState, uniform

SEEDING, BREEDING, EXHAUSTED = range(3)
CROSSOVER_SHARE = 0.3  # the paper gives none
PATIENCE = 20_000  # this many attempts in a row that give nothing new end a batch

STATE = state_record(
    phase=np.int64,
    slot=np.int64,
    remembered=np.int64,  # digests, in random search
    is_made=np.bool_,  # whether the batch of offspring is complete
    evaluated=np.int64,  # of that batch
)
KNOWN = record(digest=np.int64, loss=np.float64)


class SteadyStateIsland(NamedTuple):
    state: Records
    random: RandomState
    seeds: Tree
    best: Tree
    known: Records  # losses by the digest of a function's results on the probes
    behaviours: NDArray[np.int64]  # that digest for each of the offspring, or 0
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
def _note_new(island: SteadyStateIsland) -> None:
    """Counts a digest of random search. The set is emptied when half full, so it stays at a steady size."""
    digests, state = island.population.digests, island.state[0]
    if 2 * state["remembered"] >= len(digests):
        digests.fill(0)
        state["remembered"] = 0
    state["remembered"] += 1


@kernel
def _make_batch(m: Machine, setup: Setup, walk: Walk, island: SteadyStateIsland) -> bool:
    """Adds new trees to the offspring. Returns False if a stop or a full pool leaves the batch incomplete."""
    state, population, counts = island.state[0], island.population, island.population.counts[0]
    chances, wanted = ranks.selection(counts["members"], island.parent_scalar), len(population.offspring)
    if island.breeds and state["phase"] == SEEDING:
        wanted = min(wanted, ranks.capacity(population) - counts["members"])
    while counts["offspring"] < wanted and state["failures"] < PATIENCE:
        child = ranks.free_space(population)
        if len(child) < PROGRAM_SIZE or m.state.stop:
            return False
        if state["phase"] == SEEDING:
            child = child[: _seed(setup, walk, island, child)]
        else:
            child = child[: _breed(setup, walk, island, chances, child)]
        digest = trees.digest_of(child)
        state["failures"] += 1
        if len(child) and not population.digests[slot_of(population.digests, digest)]:
            if not island.breeds:
                _note_new(island)
            ranks.add_offspring(population, len(child), digest)
            state["failures"] = 0
    for number in range(counts["offspring"] if len(setup.probes.arguments) else 0):
        fits = install(
            m, setup.templates, setup.scoring, ranks.tree_of(population, population.offspring[number])
        )
        island.behaviours[number] = probe(m, setup.scoring, setup.probes) if fits else 0
    return not m.state.stop


@inline
def _end_batch(island: SteadyStateIsland) -> None:
    """Ranks the offspring. A phase ends when it has filled the population, or has run out of new trees."""
    state, population, counts = island.state[0], island.population, island.population.counts[0]
    is_barren = counts["offspring"] == 0
    state["is_made"], state["evaluated"], state["failures"] = False, 0, 0
    if island.breeds:
        ranks.merge_offspring(population)
    else:
        counts["offspring"] = counts["pool"] = 0
    if is_barren or (state["phase"] == SEEDING and 0 < counts["members"] == ranks.capacity(population)):
        state["phase"] = state["phase"] + 1 if counts["members"] else EXHAUSTED


@inline
def _evaluate(m: Machine, setup: Setup, errors: Errors, island: SteadyStateIsland) -> bool:
    """Scores the next of the offspring, and says whether it is a new best that meets the goal.

    One that behaves like an earlier one takes its loss, unless it is the best. A failure is not passed on,
    because another form of the function may be defined where this one is not. After a stop, only one that
    has a score already is counted.
    """
    state = island.state[0]
    child, behaviour = island.population.offspring[state["evaluated"]], island.behaviours[state["evaluated"]]
    tree, known = ranks.tree_of(island.population, child), island.known[behaviour & (len(island.known) - 1)]
    if behaviour and known["digest"] == behaviour and known["loss"] > state["best_loss"]:
        result = Score(0.0, known["loss"])
    elif not math.isnan(child["miss"]):
        result = Score(child["miss"], child["loss"])
    else:
        result = Score(math.nan, math.nan) if m.state.stop else score_tree(m, setup, errors, tree)
        if m.state.stop:
            return False
    if behaviour and result.loss < math.inf:
        known["digest"], known["loss"] = behaviour, result.loss
    child["miss"], child["loss"] = with_parsimony(setup.parameters, result.miss, result.loss, len(tree))
    state["evaluated"] += 1
    return keep_if_best(state, island.best, tree, len(tree), result) and meets_goal(setup.parameters, result)


@entry("the search")
def advance(
    address: int, setup: Setup, walk: Walk, errors: Errors, island: SteadyStateIsland, allowance: int
) -> tuple[int, bool]:
    """Returns the evaluations done, and whether it paused because the pool of trees is full."""
    m, state, done = attach(address), island.state[0], 0
    mark(m, CANDIDATE_WORDS)
    while state["phase"] != EXHAUSTED:
        if not (state["is_made"] or _make_batch(m, setup, walk, island)):
            return done, not m.state.stop
        state["is_made"], before = True, state["evaluated"]
        if before == island.population.counts[0]["offspring"]:
            _end_batch(island)
            continue
        if done == allowance:
            break
        is_solved = _evaluate(m, setup, errors, island)
        done += state["evaluated"] - before
        if is_solved or state["evaluated"] == before:
            break
    return done, False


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
