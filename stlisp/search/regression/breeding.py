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
from stlisp.search.arrays import copy_array
from stlisp.search.chance import RandomState, below, uniform
from stlisp.search.grammar.costs import LEAF_COST
from stlisp.search.regression.columns import PURPOSE
from stlisp.search.regression.drafts import (
    apply_pattern,
    copy_subtree,
    neutral_for,
    push_constant,
    push_nodes,
)
from stlisp.search.regression.fitting import (
    FIRST_CONSTANT,
    Effort,
    Fit,
    assess,
    correlate,
    descend,
    linearise,
)
from stlisp.search.regression.interpreter import Sheet, Tree, start_of
from stlisp.search.regression.operators import FITTED, FITTED_COST, FIXED, Floats, Indexes
from stlisp.search.regression.variation import (
    ADD_TO,
    LOOSEN,
    Site,
    Stock,
    Studio,
    aim,
    draw,
    nominate,
    one_in,
)

LONGEST_MEMBER = 64
COSTS = 88
RIVALS = 3  # members of one cost
ARRIVALS = 12

GRAFT_SHARE = 0.55
PATTERNS_TRIED = 3
WALK_ON = 0.55
ROUNDS = 12
HOPELESS = 4  # times the least loss at no greater cost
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
    strips: bool  # whether to take the first arrival apart, since a close fit often hides an exact one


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
    if one_in(random, 2) or island.losses[cost, rival] == math.inf:
        cost, rival = _best_up_to(island, cost)
    if island.losses[cost, rival] == math.inf:
        cost, rival = _best_up_to(island, island.ceiling)
    row = island.members[cost, rival]
    return copy_array(row[LONGEST_MEMBER - _length(row) :], out)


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
    copy_array(tree, island.members[cost, worst][LONGEST_MEMBER - len(tree) :])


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
def _rear(
    sheet: Sheet, fit: Fit, studio: Studio, laws: Laws, island: Island, child: Tree
) -> tuple[int, float]:
    """Simplifies, fits and perhaps admits a child. Gives its size and its loss."""
    while True:
        loss = assess(sheet, fit, child) if 0 < len(child) <= LONGEST_MEMBER else math.inf
        if loss == math.inf:
            return 0, loss
        count = linearise(sheet, fit, child, -1)
        correlate(fit, count)
        if not _neutralise(fit, child, count):
            break
        child = child[
            : push_nodes(studio.desk.numbers, child, 0, studio.draft[: copy_array(child, studio.draft)])
        ]
    cost = _cost(laws, child)
    if cost > island.ceiling:
        return 0, math.inf
    bar = HOPELESS * island.losses[_best_up_to(island, cost)]
    loss = descend(sheet, fit, child, Effort(ROUNDS, LEAST_GAIN, bar), loss, count)
    _admit(island, child, cost, max(loss, fit.floor))
    return len(child), loss


@inline
def _swap(laws: Laws, random: RandomState, site: Site, child: Tree) -> int:
    """The node becomes another operator, if the one drawn takes as many operands."""
    op, arity = laws.swaps[below(random, len(laws.swaps))]
    count = copy_array(site.tree[: site.node + 1], child)
    child[site.node]["op"] = op
    return count if arity == site.tree[site.node]["arity"] else 0


@inline
def _hoist(random: RandomState, site: Site, child: Tree) -> int:
    """One of the node's operands takes its place."""
    tree, root = site.tree, site.node - 1
    for _ in range(below(random, tree[site.node]["arity"])):
        root -= tree[root]["length"]
    count = copy_array(tree[: start_of(tree, site.node)], child)
    return count + copy_subtree(tree, root, child[count:])


@inline
def _flatten(sheet: Sheet, fit: Fit, studio: Studio, site: Site, child: Tree) -> int:
    """A constant that is added or multiplied goes, and any other node becomes a constant."""
    count, neutral = copy_array(site.tree[: start_of(site.tree, site.node)], child), neutral_for(*site)
    if site.tree[site.node]["op"] == FITTED and neutral >= 0:
        return push_constant(child, count, FIXED, neutral)
    return push_constant(child, count, FITTED, aim(sheet, fit, studio.lens, site, ADD_TO)[1])


@kernel
def _graft(studio: Studio, site: Site, term_size: int, pattern: int, child: Tree) -> int:
    """The pattern takes the node and, if it has two operands, the term in `studio.source`."""
    if pattern < 0 or (studio.desk.patterns.arities[pattern] > 1) != (term_size > 0):
        return 0
    count = copy_array(site.tree[: site.node + 1], child)
    count += copy_array(studio.source[:term_size], child[count:])
    return apply_pattern(studio.desk, child, count, pattern)


@kernel
def _alter(
    sheet: Sheet,
    fit: Fit,
    studio: Studio,
    stock: Stock,
    laws: Laws,
    random: RandomState,
    site: Site,
    child: Tree,
) -> int:
    """A change without a term. Like those above, it writes the child up to the node, or gives 0."""
    is_operator = site.tree[site.node]["arity"] > 0
    if laws.has_constants and one_in(random, 4):
        return _graft(studio, site, 0, draw(stock, random, LOOSEN), child)
    if is_operator and one_in(random, 6):
        return _swap(laws, random, site, child)
    if is_operator and (one_in(random, 2) or not laws.has_constants):
        return _hoist(random, site, child)
    return _flatten(sheet, fit, studio, site, child) if laws.has_constants else 0


@inline
def _choose_site(laws: Laws, random: RandomState, parent: Tree, is_graft: bool) -> Site:
    is_at_root = is_graft and not laws.has_sketch and one_in(random, 5)
    return Site(parent, len(parent) - 1 if is_at_root else below(random, len(parent) - laws.has_sketch))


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
    random, child, is_graft = island.random, nursery.child, uniform(island.random) < GRAFT_SHARE
    site = _choose_site(laws, random, nursery.parent[:size], is_graft)
    kind = term_size = best_size = 0
    if is_graft:
        donor = nursery.favourite[: _select(island, nursery.favourite)] if one_in(random, 4) else site.tree
        kind, term_size = nominate(
            sheet, fit, studio, stock, random, site, donor[: len(donor) - laws.has_sketch]
        )
    tries, least = PATTERNS_TRIED if is_graft else 1, math.inf
    for _ in range(tries):
        if is_graft:
            count = _graft(studio, site, term_size, draw(stock, random, kind), child)
        else:
            count = _alter(sheet, fit, studio, stock, laws, random, site, child)
        count = push_nodes(studio.desk.numbers, child, count, site.tree[site.node + 1 :]) if count else 0
        count, loss = _rear(sheet, fit, studio, laws, island, child[:count])
        if loss < least:
            least, best_size = loss, copy_array(child[:count], nursery.favourite)
    return copy_array(nursery.favourite[:best_size], nursery.parent), tries


@kernel
def _strip(
    sheet: Sheet, fit: Fit, studio: Studio, laws: Laws, island: Island, nursery: Nursery, size: int
) -> int:
    """Replaces the parent by the best of its prunings. Gives that one's size, or 0."""
    least, best_size, child = math.inf, 0, nursery.child
    for attempt in range(2 * (size - 1)):
        site = Site(nursery.parent[:size], attempt // 2)
        if attempt % 2 and not site.tree[site.node]["arity"]:
            continue
        count = (
            _hoist(island.random, site, child) if attempt % 2 else _flatten(sheet, fit, studio, site, child)
        )
        count = push_nodes(studio.desk.numbers, child, count, site.tree[site.node + 1 :])
        count, loss = _rear(sheet, fit, studio, laws, island, child[: count if count < size else 0])
        if loss < least:
            least, best_size = loss, copy_array(child[:count], nursery.favourite)
    return copy_array(nursery.favourite[:best_size], nursery.parent)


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
    first, done = island.arrivals[0], 0
    size = copy_array(first[LONGEST_MEMBER - _length(first) :], nursery.parent) if island.strips else 0
    while size and not stop[0]:
        size = _strip(sheet, fit, studio, laws, island, nursery, size)
    for row in island.arrivals:
        _rear(sheet, fit, studio, laws, island, row[LONGEST_MEMBER - _length(row) :])
        row[LONGEST_MEMBER - 1]["length"] = 0
    while done < allowance and not stop[0]:
        if not size or uniform(island.random) > WALK_ON:
            size = _select(island, nursery.parent)
        if not size:
            return allowance  # nothing has arrived that is finite on these rows
        size, tries = _step(sheet, fit, studio, stock, laws, island, nursery, size)
        done += tries
    return min(done, allowance)
