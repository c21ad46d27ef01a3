"""The genetic programming loop for formulas, all in compiled code.

An island keeps the few best trees of each cost. Breeding is a short random walk from one of them: each step
grafts, prunes or changes a node, drops the constants that others make redundant, and fits the rest. The walk
may go on from a child that was not kept, which is how it crosses valleys.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.chance import RandomState, below, uniform
from stlisp.search.numeric.columns import PURPOSE
from stlisp.search.numeric.drafts import (
    apply_pattern,
    copy_nodes,
    neutral_for,
    push_constant,
    push_nodes,
)
from stlisp.search.numeric.fitting import FIRST_CONSTANT, Effort, Fit, assess, correlate, descend, linearise
from stlisp.search.numeric.operators import FITTED, FITTED_COST, FIXED, LEAF_COST, Floats, Indexes
from stlisp.search.numeric.sheet import Sheet, Tree, start_of
from stlisp.search.numeric.variation import ADD_TO, Stock, Studio, aim, draw, nominate

LONGEST_MEMBER = 64
COSTS = 88
RIVALS = 3  # members of one cost
ARRIVALS = 12

GRAFT_SHARE = 0.55
PATTERNS_TRIED = 3
WALK_ON = 0.55
ROUNDS = 12
LEAST_GAIN = 0.01
PARALLEL = 1 - 1e-11  # the cosine between the derivatives by two constants, of which one is redundant
SAME_LOSS = 1e-3


class Island(NamedTuple):
    """Trees are stored at the end of their rows, so the last node gives the length: 0 for none."""

    members: Tree  # by cost and rival
    losses: Floats
    is_new: NDArray[np.bool_]
    arrivals: Tree  # trees to fit and admit before any breeding
    random: RandomState
    ceiling: int  # on cost


class Laws(NamedTuple):
    costs: Indexes  # by operator
    swaps: Indexes  # operators that may be drawn, and their arities
    most_constants: int
    has_constants: bool
    has_sketch: bool  # then the root must stay


class Nursery(NamedTuple):
    parent: Tree
    child: Tree
    favourite: Tree  # the best child of one step


@inline
def _length(row: Tree) -> int:
    return int(row[LONGEST_MEMBER - 1]["length"])


@inline
def _cost(laws: Laws, tree: Tree) -> int:
    """Past every ceiling if the tree breaks a law."""
    total = constants = 0
    for node in tree:
        constants += node["op"] == FITTED
        total += laws.costs[node["op"]] if node["op"] >= 0 else LEAF_COST
    if constants > laws.most_constants or len(tree) > LONGEST_MEMBER:
        return COSTS
    return total + constants * (FITTED_COST - LEAF_COST)


@inline
def _best_up_to(island: Island, cost: int) -> tuple[int, int]:
    best = 0, 0
    for each in range(cost + 1):
        for rival in range(RIVALS):
            if island.losses[each, rival] < island.losses[best]:
                best = each, rival
    return best


@kernel
def _select(island: Island, out: Tree) -> int:
    """Mostly a member that no cheaper one beats; those that stay unbeaten for longest are drawn most."""
    random = island.random
    cost, rival = below(random, island.ceiling + 1), below(random, RIVALS)
    if below(random, 2) or island.losses[cost, rival] == math.inf:
        cost, rival = _best_up_to(island, cost)
    if island.losses[cost, rival] == math.inf:
        cost, rival = _best_up_to(island, island.ceiling)
    row = island.members[cost, rival]
    return copy_nodes(row[LONGEST_MEMBER - _length(row) :], out)


@inline
def _admit(island: Island, tree: Tree, cost: int, loss: float) -> None:
    """In place of the worst of its cost, unless its loss shows that it is a member in disguise."""
    worst = 0
    for rival in range(RIVALS):
        worst = rival if island.losses[cost, rival] > island.losses[cost, worst] else worst
    if loss >= island.losses[cost, worst]:
        return
    for each in range(cost + 1):
        for rival in range(RIVALS):
            if abs(island.losses[each, rival] - loss) <= SAME_LOSS * loss:
                return
    island.losses[cost, worst], island.is_new[cost, worst] = loss, True
    copy_nodes(tree, island.members[cost, worst][LONGEST_MEMBER - len(tree) :])


@kernel
def _neutralise(fit: Fit, tree: Tree, count: int) -> bool:
    """Finds a constant that does only what another does, and hands its part over to that one."""
    for one in range(count - 1, FIRST_CONSTANT - 1, -1):
        for other in range(one):
            if abs(fit.gram[one, other]) < PARALLEL:
                continue
            neutral, value = neutral_for(tree, fit.nodes[one]), fit.values[one]
            if neutral < 0 or (other >= FIRST_CONSTANT and neutral != neutral_for(tree, fit.nodes[other])):
                continue
            if other >= FIRST_CONSTANT:
                ratio, heir = fit.gram[one, other] * fit.lengths[one] / fit.lengths[other], fit.values[other]
                power = np.rint(2 * ratio * value / heir) / 2
                tree[fit.nodes[other]]["value"] = heir * value**power if neutral else heir + ratio * value
            push_constant(tree, fit.nodes[one], FIXED, neutral)
            return True
    return False


@kernel
def _raise(
    sheet: Sheet, fit: Fit, studio: Studio, laws: Laws, island: Island, child: Tree, size: int
) -> tuple[int, float]:
    """Simplifies, fits and perhaps admits a child. Gives its size and its loss."""
    count, loss = 0, math.inf
    while True:
        loss = assess(sheet, fit, child[:size]) if 0 < size <= LONGEST_MEMBER else math.inf
        if loss == math.inf:
            return size, loss
        count = linearise(sheet, fit, child[:size], -1)
        correlate(fit, count)
        if not _neutralise(fit, child[:size], count):
            break
        size = push_nodes(
            studio.desk.numbers, child, 0, studio.draft[: copy_nodes(child[:size], studio.draft)]
        )
    cost = _cost(laws, child[:size])
    if cost > island.ceiling:
        return size, math.inf
    bar = 4 * island.losses[_best_up_to(island, cost)]
    loss = descend(sheet, fit, child[:size], Effort(ROUNDS, LEAST_GAIN, bar), loss, count)
    _admit(island, child[:size], cost, max(loss, fit.floor))
    return size, loss


@kernel
def _alter(
    sheet: Sheet,
    fit: Fit,
    studio: Studio,
    laws: Laws,
    random: RandomState,
    tree: Tree,
    node: int,
    child: Tree,
) -> int:
    """A change that needs no term: the node becomes a constant, a part of itself, or another operator."""
    numbers, choice, arity = studio.desk.numbers, below(random, 8), tree[node]["arity"]
    count = copy_nodes(tree[: start_of(tree, node)], child)
    if choice == 0 and arity:
        count = copy_nodes(tree[: node + 1], child)
        swap = laws.swaps[below(random, len(laws.swaps))]
        child[node]["op"] = swap[0] if swap[1] == arity else tree[node]["op"]
    elif tree[node]["op"] == FITTED and neutral_for(tree, node) >= 0:
        count = push_constant(child, count, FIXED, neutral_for(tree, node))
    elif arity and (choice < 4 or not laws.has_constants):
        root = node - 1
        for _ in range(below(random, arity)):
            root -= tree[root]["length"]
        count += copy_nodes(tree[start_of(tree, root) : root + 1], child[count:])
    elif laws.has_constants:
        count = push_constant(child, count, FITTED, aim(sheet, fit, studio.lens, tree, node, ADD_TO)[1])
    else:
        return 0
    return push_nodes(numbers, child, count, tree[node + 1 :])


@inline
def _graft(studio: Studio, tree: Tree, node: int, term_size: int, pattern: int, child: Tree) -> int:
    if pattern < 0 or not term_size:
        return 0
    count = copy_nodes(tree[: node + 1], child)
    count += copy_nodes(studio.source[:term_size], child[count:])
    count = apply_pattern(studio.desk, child, count, pattern)
    return push_nodes(studio.desk.numbers, child, count, tree[node + 1 :])


@kernel
def _step(
    sheet: Sheet,
    fit: Fit,
    studio: Studio,
    stock: Stock,
    laws: Laws,
    island: Island,
    nursery: Nursery,
    size: int,
) -> tuple[int, int]:
    """Replaces the parent by its best child. Gives that one's size, or 0, and how many were tried."""
    random, parent, child = island.random, nursery.parent[:size], nursery.child
    node = below(random, size - laws.has_sketch)
    is_graft = uniform(random) < GRAFT_SHARE
    kind = term_size = best_size = 0
    if is_graft:
        node = size - 1 if below(random, 5) == 0 and not laws.has_sketch else node
        donor = parent if below(random, 4) else nursery.favourite[: _select(island, nursery.favourite)]
        kind, term_size = nominate(
            sheet, fit, studio, stock, random, parent, node, donor[: len(donor) - laws.has_sketch]
        )
    tries, least = PATTERNS_TRIED if is_graft else 1, math.inf
    for _ in range(tries):
        if is_graft:
            count = _graft(studio, parent, node, term_size, draw(stock, random, kind), child)
        else:
            count = _alter(sheet, fit, studio, laws, random, parent, node, child)
        count, loss = _raise(sheet, fit, studio, laws, island, child, count)
        if loss < least:
            least, best_size = loss, copy_nodes(child[:count], nursery.favourite)
    return copy_nodes(nursery.favourite[:best_size], nursery.parent), tries


@entry(PURPOSE)
def breed(
    sheet: Sheet,
    fit: Fit,
    studio: Studio,
    stock: Stock,
    laws: Laws,
    island: Island,
    nursery: Nursery,
    allowance: int,
    stop: Indexes,
) -> int:
    """Gives the number of children tried: `allowance`, unless it is stopped."""
    done = size = 0
    for row in island.arrivals:
        count = copy_nodes(row[LONGEST_MEMBER - _length(row) :], nursery.child)
        _raise(sheet, fit, studio, laws, island, nursery.child, count)
        row[LONGEST_MEMBER - 1]["length"] = 0
    while done < allowance and not stop[0]:
        if not size or uniform(island.random) > WALK_ON:
            size = _select(island, nursery.parent)
        if not size:
            return allowance  # nothing has arrived that is finite on these rows
        size, tries = _step(sheet, fit, studio, stock, laws, island, nursery, size)
        done += tries
    return min(done, allowance)
