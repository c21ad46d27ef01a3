"""The generational loop of STEPS, and its three ways to control depth (section 4).

    gp      Crossover only. A child that is too deep gives way to a copy of its parent.
    basic   Any operator, with the same cut-off. The child is then mutated until unique, with no cut-off.
    depth   No cut-off. A parent that is too deep loses a condition, one that is too shallow gains one, and
            any other takes any operator. Children are made unique.

The paper leaves some things open. Here a tournament has four entrants, operators are equally likely, there
is no elitism, and a parent that cannot take its operator takes a functional mutation: one that grows only a
leaf, if the parent is too deep.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import PROGRAM_SIZE
from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.evaluate.scoring import Score
from stlisp.search.gp.island import keep_if_best, next_seed, state_record, with_parsimony
from stlisp.search.gp.population import slicing
from stlisp.search.gp.steps import operators
from stlisp.search.gp.steps.operators import PURPOSE, Breeder, random_tree, source_depth, source_size, vary
from stlisp.search.gp.trees import digest_of
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Records, copy_array, record, slot_of
from stlisp.search.kernels.chance import below

CONTROLS = ("depth", "basic", "gp")
DEPTH, BASIC, GP = range(len(CONTROLS))

TOURNAMENT = 4
TRIES = 200  # to make a tree that is new

MEMBER = record(
    miss=np.float64, loss=np.float64, start=np.int64, nodes=np.int64, size=np.int64, depth=np.int64
)
STATE = state_record(
    generation=np.int64,
    born=np.int64,
    evaluated=np.int64,  # of those
    used=np.int64,  # of the children's pool
    is_crowded=np.bool_,  # whether the first generation had to repeat a tree
)


class DepthControl(NamedTuple):
    kind: int  # an index into `CONTROLS`
    min_depth: int


class Generation(NamedTuple):
    members: Records
    pool: Tree


class StepsIsland(NamedTuple):
    state: Records
    seeds: Tree
    parents: Generation
    children: Generation
    digests: NDArray[np.int64]  # an empty hash table, for the children


@slicing
def _tree(generation: Generation, member: Any) -> Tree:
    return generation.pool[member["start"] : member["start"] + member["nodes"]]


@inline
def _standing(breeder: Breeder, member: Any) -> Score:
    return with_parsimony(breeder.parameters, member["miss"], member["loss"], member["size"])


@kernel
def _select(breeder: Breeder, members: Records) -> int:
    winner = below(breeder.random, len(members))
    for _ in range(TOURNAMENT - 1):
        entrant = below(breeder.random, len(members))
        winner = (
            entrant if _standing(breeder, members[entrant]) < _standing(breeder, members[winner]) else winner
        )
    return winner


@inline
def _is_taken(island: StepsIsland, tree: Tree) -> bool:
    return bool(island.digests[slot_of(island.digests, digest_of(tree))] != 0)


@kernel
def _initial_tree(breeder: Breeder, island: StepsIsland, child: Tree) -> int:
    """Makes a tree of `:start`, or else a random one, which is new and within the depth if possible."""
    if island.state[0]["seeded"] < len(island.seeds):
        return next_seed(breeder.tables, island.state[0], island.seeds, child)
    for tries in range(TRIES * TRIES):
        size = random_tree(breeder, child)
        if size and (
            tries > 2 * TRIES or source_depth(breeder, child[:size]) <= breeder.parameters.max_depth
        ):
            is_new = not _is_taken(island, child[:size])
            if is_new or tries > TRIES:
                island.state[0]["is_crowded"] |= not is_new
                return size
    return 0


@inline
def _operator(breeder: Breeder, control: DepthControl, depth: int) -> int:
    if control.kind == GP:
        return operators.CROSSOVER
    if control.kind == DEPTH and depth > breeder.parameters.max_depth:
        return operators.DROP_CONJUNCTION + below(breeder.random, 2)
    if control.kind == DEPTH and depth < control.min_depth:
        return operators.ADD_CONJUNCTION + below(breeder.random, 2)
    return below(breeder.random, operators.OPERATORS)


@kernel
def _offspring(breeder: Breeder, control: DepthControl, parents: Generation, child: Tree) -> int:
    member = parents.members[_select(breeder, parents.members)]
    parent, donor = _tree(parents, member), _tree(parents, parents.members[_select(breeder, parents.members)])
    size = 0
    for _ in range(operators.TRIES):
        size = size or vary(breeder, _operator(breeder, control, member["depth"]), parent, donor, child)
    if not size and control.kind != GP:
        operator = (
            operators.PRUNE if member["depth"] > breeder.parameters.max_depth else operators.MUTATE_FUNCTION
        )
        size = vary(breeder, operator, parent, donor, child)
    if size and (
        control.kind == DEPTH or source_depth(breeder, child[:size]) <= breeder.parameters.max_depth
    ):
        return size
    return copy_array(parent, child)


@kernel
def _make_unique(breeder: Breeder, island: StepsIsland, child: Tree, size: int, spare: Tree) -> int:
    for _ in range(TRIES):
        if not _is_taken(island, child[:size]):
            break
        changed = vary(breeder, below(breeder.random, operators.MUTATIONS), child[:size], child[:0], spare)
        copy_array(spare[:changed], child)
        size = changed or size
    return size


@inline
def _note(island: StepsIsland, tree: Tree) -> None:
    island.digests[slot_of(island.digests, digest_of(tree))] = digest_of(tree)


@kernel
def _admit(breeder: Breeder, island: StepsIsland, tree: Tree) -> None:
    state = island.state[0]
    member = island.children.members[state["born"]]
    member["miss"] = member["loss"] = math.nan
    member["start"], member["nodes"] = state["used"], len(tree)
    member["size"], member["depth"] = source_size(breeder, tree), source_depth(breeder, tree)
    state["born"], state["used"] = state["born"] + 1, state["used"] + len(tree)
    _note(island, tree)


@entry(PURPOSE)
def breed(
    breeder: Breeder, control: DepthControl, island: StepsIsland, end: int, stop: NDArray[np.int64]
) -> None:
    """Adds children, with NaN for a score, until there are `end` of them or their pool is full.

    It notes a failure in the state if no first tree can be made.
    """
    state, children = island.state[0], island.children
    for member in children.members[: state["born"]]:
        _note(island, _tree(children, member))
    while state["born"] < end and len(children.pool) - state["used"] >= 2 * PROGRAM_SIZE and not stop[0]:
        room = children.pool[state["used"] :]
        child, spare = room[:PROGRAM_SIZE], room[PROGRAM_SIZE : 2 * PROGRAM_SIZE]
        size = (
            _offspring(breeder, control, island.parents, child)
            if state["generation"]
            else _initial_tree(breeder, island, child)
        )
        if not size:
            state["failures"] += 1
            return
        if state["generation"] and control.kind != GP:
            size = _make_unique(breeder, island, child, size, spare)
        _admit(breeder, island, child[:size])


@entry(PURPOSE)
def take_scores(states: Records, best: Tree, children: Generation, end: int) -> int:
    """Keeps the best of the next children before `end`, up to one without a score. Returns their number."""
    state = states[0]
    first: int = state["evaluated"]
    for member in children.members[first:end]:
        if math.isnan(member["miss"]):
            break
        keep_if_best(
            state, best, _tree(children, member), member["size"], Score(member["miss"], member["loss"])
        )
        state["evaluated"] += 1
    return int(state["evaluated"] - first)
