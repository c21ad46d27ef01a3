"""The generational loop of STEPS, and its three ways to control depth (section 4).

    gp      Crossover only. A child that is too deep gives way to a copy of its parent.
    basic   Any operator, with the same cut-off. The child is then mutated until unique, with no cut-off.
    depth   No cut-off. A parent that is too deep loses a condition, one that is too shallow gains one, and
            any other takes any operator. Children are made unique.

The paper leaves some things open. Here a tournament has four entrants, operators are equally likely, there
is no elitism, and a parent that cannot take its operator takes a functional mutation: one that grows only a
leaf, if the parent is too deep.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, PROGRAM_SIZE
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.state import attach
from stlisp.search.arrays import Records, copy_array, record
from stlisp.search.chance import below
from stlisp.search.evaluate.scoring import Score
from stlisp.search.gp.population import slicing, slot_of
from stlisp.search.gp.steps import operators
from stlisp.search.gp.steps.fitness import Marking, assess
from stlisp.search.gp.steps.operators import Tools, random_tree, source_depth, source_size, vary
from stlisp.search.gp.trees import Tree, digest_of, is_tree, subtree_end

CONTROLS = ("depth", "basic", "gp")
DEPTH, BASIC, GP = range(len(CONTROLS))

TOURNAMENT = 4
TRIES = 200  # to make a tree that is new
PURPOSE = "the STEPS search"

MEMBER = record(
    miss=np.float64, loss=np.float64, start=np.int64, nodes=np.int64, size=np.int64, depth=np.int64
)
STATE = record(
    generation=np.int64,
    born=np.int64,
    used=np.int64,  # of the children's pool
    is_crowded=np.bool_,  # whether the first generation had to repeat a tree
    best_miss=np.float64,
    best_loss=np.float64,
    best_size=np.int64,
    best_nodes=np.int64,
)


class Plan(NamedTuple):
    control: int
    min_depth: int
    max_depth: int
    miss_parsimony: float
    loss_parsimony: float
    starts: Tree  # one after another


class Generation(NamedTuple):
    members: Records
    pool: Tree


class Island(NamedTuple):
    state: Records
    parents: Generation
    children: Generation
    digests: NDArray[np.int64]  # an empty hash table, for the children
    best: Tree


@slicing
def _tree(generation: Generation, member: Any) -> Tree:
    return generation.pool[member["start"] : member["start"] + member["nodes"]]


@inline
def _standing(plan: Plan, member: Any) -> tuple[float, float]:
    size = member["size"]
    return member["miss"] + plan.miss_parsimony * size, member["loss"] + plan.loss_parsimony * size


@kernel
def _select(tools: Tools, plan: Plan, members: Records) -> int:
    winner = below(tools.random, len(members))
    for _ in range(TOURNAMENT - 1):
        rival = below(tools.random, len(members))
        winner = rival if _standing(plan, members[rival]) < _standing(plan, members[winner]) else winner
    return winner


@inline
def _is_taken(island: Island, tree: Tree) -> bool:
    return bool(island.digests[slot_of(island.digests, digest_of(tree))] != 0)


@kernel
def _founder(tools: Tools, plan: Plan, island: Island, child: Tree) -> int:
    """A tree from `:start`, or a random one: within the greatest depth and new, if one can be found."""
    used = island.state[0]["used"]
    if used < len(plan.starts):
        size = subtree_end(tools.tables, plan.starts, used) - used
        copy_array(plan.starts[used : used + size], child)
        return int(size)
    for tries in range(TRIES * TRIES):
        size = random_tree(tools, child)
        if size and (tries > 2 * TRIES or source_depth(tools, child[:size]) <= plan.max_depth):
            is_new = not _is_taken(island, child[:size])
            if is_new or tries > TRIES:
                island.state[0]["is_crowded"] |= not is_new
                return size
    return 0


@inline
def _operator(tools: Tools, plan: Plan, depth: int) -> int:
    if plan.control == GP:
        return operators.CROSSOVER
    if plan.control == DEPTH and depth > plan.max_depth:
        return operators.DROP_CONJUNCTION + below(tools.random, 2)
    if plan.control == DEPTH and depth < plan.min_depth:
        return operators.ADD_CONJUNCTION + below(tools.random, 2)
    return below(tools.random, operators.OPERATORS)


@kernel
def _offspring(tools: Tools, plan: Plan, parents: Generation, child: Tree) -> int:
    member = parents.members[_select(tools, plan, parents.members)]
    parent, donor = (
        _tree(parents, member),
        _tree(parents, parents.members[_select(tools, plan, parents.members)]),
    )
    size = 0
    for _ in range(operators.TRIES):
        size = size or vary(tools, _operator(tools, plan, member["depth"]), parent, donor, child)
    if not size and plan.control != GP:
        operator = operators.PRUNE if member["depth"] > plan.max_depth else operators.MUTATE_FUNCTION
        size = vary(tools, operator, parent, donor, child)
    if size and (plan.control == DEPTH or source_depth(tools, child[:size]) <= plan.max_depth):
        return size
    copy_array(parent, child)
    return len(parent)


@kernel
def _make_unique(tools: Tools, island: Island, child: Tree, size: int, spare: Tree) -> int:
    for _ in range(TRIES):
        if not _is_taken(island, child[:size]):
            break
        changed = vary(tools, below(tools.random, operators.MUTATIONS), child[:size], child[:0], spare)
        copy_array(spare[:changed], child)
        size = changed or size
    return size


@inline
def _note(island: Island, tree: Tree) -> None:
    island.digests[slot_of(island.digests, digest_of(tree))] = digest_of(tree)


@kernel
def _admit(tools: Tools, island: Island, tree: Tree, score: Score) -> None:
    state = island.state[0]
    member = island.children.members[state["born"]]
    member["miss"], member["loss"] = score
    member["start"], member["nodes"] = state["used"], len(tree)
    member["size"], member["depth"] = source_size(tools, tree), source_depth(tools, tree)
    state["born"], state["used"] = state["born"] + 1, state["used"] + len(tree)
    _note(island, tree)
    best = state["best_miss"], state["best_loss"], state["best_size"]
    if (score.miss, score.loss, member["size"]) < best or not state["best_nodes"]:
        state["best_miss"], state["best_loss"] = score
        state["best_size"], state["best_nodes"] = member["size"], len(tree)
        copy_array(tree, island.best)


@entry(PURPOSE)
def breed(address: int, tools: Tools, marking: Marking, plan: Plan, island: Island, allowance: int) -> int:
    """Adds children until the generation, its pool or the allowance is used up, and gives their number.

    It gives -1 if no first tree can be made.
    """
    m, state, children = attach(address), island.state[0], island.children
    mark(m, CANDIDATE_WORDS)
    for member in children.members[: state["born"]]:
        _note(island, _tree(children, member))
    for count in range(allowance):
        room = children.pool[state["used"] :]
        if state["born"] == len(children.members) or len(room) < 2 * PROGRAM_SIZE:
            return count
        child, spare = room[:PROGRAM_SIZE], room[PROGRAM_SIZE : 2 * PROGRAM_SIZE]
        size = (
            _offspring(tools, plan, island.parents, child)
            if state["generation"]
            else _founder(tools, plan, island, child)
        )
        if not size:
            return -1
        if state["generation"] and plan.control != GP:
            size = _make_unique(tools, island, child, size, spare)
        score = assess(m, tools, marking, child[:size])
        if m.state.stop:
            return count
        _admit(tools, island, child[:size], score)
    return allowance


@kernel
def _are_trees(tools: Tools, generation: Generation, count: int) -> bool:
    for member in generation.members[:count]:
        is_within = member["start"] >= 0 and 0 < member["nodes"] <= PROGRAM_SIZE
        if not (is_within and is_tree(tools.tables, tools.walk, _tree(generation, member))):
            return False
    return True


@entry(PURPOSE)
def is_sound(tools: Tools, island: Island) -> bool:
    """Whether a saved island is safe to go on from."""
    state, children, size = island.state[0], island.children, len(island.parents.members)
    has_room = (
        0 <= state["born"] < size and 0 <= state["used"] <= len(children.pool) and state["generation"] >= 0
    )
    best = island.best[: state["best_nodes"]]
    return bool(
        has_room
        and min(len(children.pool), len(island.parents.pool)) >= 2 * PROGRAM_SIZE
        and _are_trees(tools, children, state["born"])
        and _are_trees(tools, island.parents, size if state["generation"] else 0)
        and (not len(best) or is_tree(tools.tables, tools.walk, best))
    )
