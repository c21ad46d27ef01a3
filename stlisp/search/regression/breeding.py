"""The genetic programming loop for formulas, all in compiled code.

An island keeps the few best trees of each cost, much as MAP-Elites does (Mouret and Clune 2015). Breeding is
a short random walk from one of them: each step grafts, prunes or changes a node, drops the constants that
others make redundant, and fits the rest. The walk may go on from a child that was not kept, which is how it
crosses valleys.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.grammar.costs import LEAF_COST
from stlisp.search.kernels.arrays import Floats, copy_array
from stlisp.search.kernels.chance import RandomState, below, uniform
from stlisp.search.regression.columns import PURPOSE
from stlisp.search.regression.fitting import (
    FIRST_CONSTANT,
    Fit,
    StoppingRule,
    fill_gram,
    levenberg_marquardt,
    linearise,
    loss_of,
)
from stlisp.search.regression.interpreter import Postfix, Tape, start_of
from stlisp.search.regression.operators import FITTED, FITTED_COST, FIXED, Indexes
from stlisp.search.regression.tree_builder import (
    apply_pattern,
    copy_subtree,
    neutral_for,
    push_constant,
    push_nodes,
)
from stlisp.search.regression.variation import (
    ADD_TO,
    LOOSEN,
    GraftBuffers,
    GraftTables,
    MutationSite,
    choose_graft,
    draw,
    one_in,
    set_projection,
)

LONGEST_MEMBER = 64
COSTS = 88
ELITES = 3  # members of one cost
IMMIGRANTS = 12

GRAFT_SHARE = 0.55
PATTERNS_TRIED = 3
WALK_ON = 0.55
ROUNDS = 12
HOPELESS = 4  # times the least loss at no greater cost
LEAST_GAIN = 0.01
PARALLEL = 1 - 1e-11  # the cosine between the derivatives by two constants, of which one is redundant
SAME_LOSS = 1e-3


class FormulaIsland(NamedTuple):
    """Holds each tree at the end of a row, so that the last node gives the length, or 0 for none."""

    members: Postfix  # by cost and elite
    losses: Floats
    is_new: NDArray[np.bool_]
    immigrants: Postfix  # trees to fit and admit before any breeding
    random: RandomState
    ceiling: int  # on cost
    prunes: bool  # whether to take the first immigrant apart, since a close fit often hides an exact one


class Constraints(NamedTuple):
    costs: Indexes  # by operator
    swaps: Indexes  # operators that may be drawn, and their arities
    most_constants: int
    has_constants: bool
    is_scaled: bool  # whether fits solve for a scale and an offset
    has_sketch: bool  # then the root must stay


class Worker(NamedTuple):
    """Holds all that breeding needs besides the island."""

    tape: Tape
    fit: Fit
    buffers: GraftBuffers
    tables: GraftTables
    constraints: Constraints
    parent: Postfix
    child: Postfix
    best_child: Postfix  # of one step


@inline
def _length(row: Postfix) -> int:
    return int(row[LONGEST_MEMBER - 1]["length"])


@inline
def _cost(constraints: Constraints, tree: Postfix) -> int:
    """Returns the tree's cost, or one past every ceiling if it breaks a constraint."""
    total = constants = 0
    for node in tree:
        constants += node["op"] == FITTED
        total += constraints.costs[node["op"]] if node["op"] >= 0 else LEAF_COST
    if constants > constraints.most_constants or len(tree) > LONGEST_MEMBER:
        return COSTS
    return total + constants * (FITTED_COST - LEAF_COST)


@inline
def _best_up_to(island: FormulaIsland, cost: int) -> tuple[int, int]:
    best = 0, 0
    for each in range(cost + 1):
        for elite in range(ELITES):
            if island.losses[each, elite] < island.losses[best]:
                best = each, elite
    return best


@kernel
def _select(island: FormulaIsland, out: Postfix) -> int:
    """Copies a parent to `out`: mostly a member that beats all cheaper ones."""
    random = island.random
    cost, elite = below(random, island.ceiling + 1), below(random, ELITES)
    if one_in(random, 2) or island.losses[cost, elite] == math.inf:
        cost, elite = _best_up_to(island, cost)
    if island.losses[cost, elite] == math.inf:
        cost, elite = _best_up_to(island, island.ceiling)
    row = island.members[cost, elite]
    return copy_array(row[LONGEST_MEMBER - _length(row) :], out)


@inline
def _admit(island: FormulaIsland, tree: Postfix, cost: int, loss: float) -> None:
    """Puts the tree in place of the worst of its cost, unless its loss shows it to be a member rewritten."""
    worst = 0
    for elite in range(ELITES):
        worst = elite if island.losses[cost, elite] > island.losses[cost, worst] else worst
    if loss >= island.losses[cost, worst]:
        return
    for each in range(cost + 1):
        for elite in range(ELITES):
            if abs(island.losses[each, elite] - loss) <= SAME_LOSS * loss:
                return
    island.losses[cost, worst], island.is_new[cost, worst] = loss, True
    copy_array(tree, island.members[cost, worst][LONGEST_MEMBER - len(tree) :])


@kernel
def _neutralise(fit: Fit, tree: Postfix, count: int) -> bool:
    """Finds a constant that does only what another does, and hands its part over to that one."""
    for one in range(count - 1, FIRST_CONSTANT - 1, -1):
        for other in range(one):
            if abs(fit.gram[one, other]) < PARALLEL:
                continue
            neutral, value = neutral_for(tree, fit.nodes[one]), fit.values[one]
            if neutral < 0 or (other >= FIRST_CONSTANT and neutral != neutral_for(tree, fit.nodes[other])):
                continue
            if other >= FIRST_CONSTANT:
                ratio, kept = fit.gram[one, other] * fit.lengths[one] / fit.lengths[other], fit.values[other]
                power = np.rint(2 * ratio * value / kept) / 2
                tree[fit.nodes[other]]["value"] = kept * value**power if neutral else kept + ratio * value
            push_constant(tree, fit.nodes[one], FIXED, neutral)
            return True
    return False


@kernel
def _evaluate(worker: Worker, island: FormulaIsland, child: Postfix) -> tuple[int, float]:
    """Simplifies, fits and perhaps admits a child. Returns its size and its loss."""
    tape, fit, builder, draft = worker.tape, worker.fit, worker.buffers.builder, worker.buffers.draft
    while True:
        loss = loss_of(tape, fit, child) if 0 < len(child) <= LONGEST_MEMBER else math.inf
        if loss == math.inf:
            return 0, loss
        count = linearise(tape, fit, child, -1)
        fill_gram(fit, count)
        if not _neutralise(fit, child, count):
            break
        child = child[: push_nodes(builder.numbers, child, 0, draft[: copy_array(child, draft)])]
    cost = _cost(worker.constraints, child)
    if cost > island.ceiling:
        return 0, math.inf
    cutoff = HOPELESS * island.losses[_best_up_to(island, cost)]
    loss = levenberg_marquardt(tape, fit, child, StoppingRule(ROUNDS, LEAST_GAIN, cutoff), loss, count)
    _admit(island, child, cost, max(loss, fit.floor))
    return len(child), loss


@inline
def _swap(constraints: Constraints, random: RandomState, site: MutationSite, child: Postfix) -> int:
    """Changes the node to a random operator, if the one drawn takes as many operands."""
    op, arity = constraints.swaps[below(random, len(constraints.swaps))]
    count = copy_array(site.tree[: site.node + 1], child)
    child[site.node]["op"] = op
    return count if arity == site.tree[site.node]["arity"] else 0


@inline
def _hoist(random: RandomState, site: MutationSite, child: Postfix) -> int:
    """Replaces the node with one of its operands."""
    tree, root = site.tree, site.node - 1
    for _ in range(below(random, tree[site.node]["arity"])):
        root -= tree[root]["length"]
    count = copy_array(tree[: start_of(tree, site.node)], child)
    return count + copy_subtree(tree, root, child[count:])


@inline
def _flatten(worker: Worker, site: MutationSite, child: Postfix) -> int:
    """Removes a constant that is added or multiplied, or makes any other node a constant."""
    count, neutral = copy_array(site.tree[: start_of(site.tree, site.node)], child), neutral_for(*site)
    if site.tree[site.node]["op"] == FITTED and neutral >= 0:
        return push_constant(child, count, FIXED, neutral)
    _, level = set_projection(worker.tape, worker.fit, worker.buffers.projection, site, ADD_TO)
    return push_constant(child, count, FITTED, level)


@kernel
def _graft(buffers: GraftBuffers, site: MutationSite, feature_size: int, pattern: int, child: Postfix) -> int:
    """Applies the pattern to the node and, if it has two operands, to the feature in `buffers.source`."""
    if pattern < 0 or (buffers.builder.patterns.arities[pattern] > 1) != (feature_size > 0):
        return 0
    count = copy_array(site.tree[: site.node + 1], child)
    count += copy_array(buffers.source[:feature_size], child[count:])
    return apply_pattern(buffers.builder, child, count, pattern)


@kernel
def _alter(worker: Worker, random: RandomState, site: MutationSite, child: Postfix) -> int:
    """Mutates the node without a new feature. Writes the child up to that node, and returns its size or 0."""
    constraints, is_operator = worker.constraints, site.tree[site.node]["arity"] > 0
    if constraints.has_constants and one_in(random, 4):
        return _graft(worker.buffers, site, 0, draw(worker.tables, random, LOOSEN), child)
    if is_operator and one_in(random, 6):
        return _swap(constraints, random, site, child)
    if is_operator and (one_in(random, 2) or not constraints.has_constants):
        return _hoist(random, site, child)
    return _flatten(worker, site, child) if constraints.has_constants else 0


@inline
def _choose_site(
    constraints: Constraints, random: RandomState, parent: Postfix, is_graft: bool
) -> MutationSite:
    is_at_root = is_graft and not constraints.has_sketch and one_in(random, 5)
    return MutationSite(
        parent, len(parent) - 1 if is_at_root else below(random, len(parent) - constraints.has_sketch)
    )


@kernel
def _step(worker: Worker, island: FormulaIsland, size: int) -> tuple[int, int]:
    """Replaces the parent by its best child. Returns that one's size, or 0, and how many were tried."""
    tape, fit, buffers, tables, constraints, parent, child, best_child = worker
    random, is_graft = island.random, uniform(island.random) < GRAFT_SHARE
    site = _choose_site(constraints, random, parent[:size], is_graft)
    kind = feature_size = best_size = 0
    if is_graft:
        donor = best_child[: _select(island, best_child)] if one_in(random, 4) else site.tree
        donor = donor[: len(donor) - constraints.has_sketch]
        kind, feature_size = choose_graft(tape, fit, buffers, tables, random, site, donor)
    tries, least = PATTERNS_TRIED if is_graft else 1, math.inf
    for _ in range(tries):
        if is_graft:
            count = _graft(buffers, site, feature_size, draw(tables, random, kind), child)
        else:
            count = _alter(worker, random, site, child)
        count = push_nodes(buffers.builder.numbers, child, count, site.tree[site.node + 1 :]) if count else 0
        count, loss = _evaluate(worker, island, child[:count])
        if loss < least:
            least, best_size = loss, copy_array(child[:count], best_child)
    return copy_array(best_child[:best_size], parent), tries


@kernel
def _prune(worker: Worker, island: FormulaIsland, size: int) -> int:
    """Replaces the parent by the best of its prunings. Returns that one's size, or 0."""
    least, best_size, child = math.inf, 0, worker.child
    for attempt in range(2 * (size - 1)):
        site = MutationSite(worker.parent[:size], attempt // 2)
        if attempt % 2 and not site.tree[site.node]["arity"]:
            continue
        count = _hoist(island.random, site, child) if attempt % 2 else _flatten(worker, site, child)
        count = push_nodes(worker.buffers.builder.numbers, child, count, site.tree[site.node + 1 :])
        count, loss = _evaluate(worker, island, child[: count if count < size else 0])
        if loss < least:
            least, best_size = loss, copy_array(child[:count], worker.best_child)
    return copy_array(worker.best_child[:best_size], worker.parent)


@entry(PURPOSE)
def breed(worker: Worker, island: FormulaIsland, allowance: int, stop: Indexes) -> int:
    """Breeds the island, and returns the number of children tried: `allowance`, unless it is stopped."""
    first, done = island.immigrants[0], 0
    size = copy_array(first[LONGEST_MEMBER - _length(first) :], worker.parent) if island.prunes else 0
    while size and not stop[0]:
        size = _prune(worker, island, size)
    for row in island.immigrants:
        _evaluate(worker, island, row[LONGEST_MEMBER - _length(row) :])
        row[LONGEST_MEMBER - 1]["length"] = 0
    while done < allowance and not stop[0]:
        if not size or uniform(island.random) > WALK_ON:
            size = _select(island, worker.parent)
        if not size:
            return allowance  # no immigrant is finite on these rows
        size, tries = _step(worker, island, size)
        done += tries
    return min(done, allowance)
