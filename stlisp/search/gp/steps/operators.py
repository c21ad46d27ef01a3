"""The six mutations and three crossovers of STEPS (sections 2.2.2 to 2.2.4), over the trees of `trees`.

A node is a whole block, so no operator can cut a selector. `trees` keeps every child well typed and its
variables in scope, and `vary` refuses one with a quantifier whose variable is not used. An operator gives the
child's length, or 0 if it made none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import PROGRAM_DEPTH, PROGRAM_SIZE
from stlisp.machine.jit import inline, kernel
from stlisp.search.arrays import Records, copy_array, record
from stlisp.search.chance import RandomState, below
from stlisp.search.gp.island import Parameters
from stlisp.search.gp.trees import (
    Place,
    Tree,
    Walk,
    cross,
    fitting_size,
    graft,
    grow,
    mutate,
    place_of,
    root_of,
    subtree_end,
)
from stlisp.search.grammar.tables import Tables
from stlisp.types.possibilities import GROW

# What a production is. A TERMINAL is a leaf, or a selector with siblings.
BOOLEAN, TERMINAL, QUANTIFIER, AND, OR, NOT, IF = (1 << bit for bit in range(7))

(
    ADD_CONJUNCTION,
    ADD_DISJUNCTION,
    DROP_CONJUNCTION,
    DROP_DISJUNCTION,
    MUTATE_TERMINAL,
    MUTATE_FUNCTION,
    CROSSOVER,
    AND_CROSSOVER,
    OR_CROSSOVER,
    PRUNE,  # a functional mutation that grows only a leaf
) = range(10)
MUTATIONS, OPERATORS = CROSSOVER, PRUNE

TRIES = 10  # of one operator, at different places

TRAIT = record(
    roles=np.int64,
    height=np.int64,
    size=np.int64,
    label=np.int64,
    body=np.int64,
    first_sibling=np.int64,
    siblings=np.int64,
)


class Traits(NamedTuple):
    """A node has the `height` and `size` of its source, an IF its `label`, and a QUANTIFIER its `body`."""

    nodes: Records  # by production
    hole_levels: NDArray[np.int64]  # how deep each hole of the tables lies in its block's source
    siblings: Tree
    conjunction: int  # a production, or -1
    disjunction: int


class Tools(NamedTuple):
    tables: Tables
    traits: Traits
    walk: Walk
    stack: NDArray[np.int64]
    random: RandomState
    parameters: Parameters


@kernel
def source_depth(tools: Tools, tree: Tree) -> int:
    top = 0
    for index in range(len(tree) - 1, -1, -1):
        node = tools.tables.nodes[tree[index]]
        depth = tools.traits.nodes[tree[index]]["height"]
        for hole in range(node["first_hole"], node["first_hole"] + node["arity"]):
            top -= 1
            depth = max(depth, tools.traits.hole_levels[hole] - 1 + tools.stack[top])
        tools.stack[top] = depth
        top += 1
    return int(tools.stack[0])


@inline
def source_size(tools: Tools, tree: Tree) -> int:
    size = 0
    for node in tree:
        size += tools.traits.nodes[node]["size"]
    return size


@kernel
def _binder_of(tools: Tools, tree: Tree, point: int) -> int:
    """Which of the variables in scope there the leaf is, counting from the outermost."""
    place = place_of(tools.tables, tools.walk, tree, point)
    index, left = place.variables, tools.tables.nodes[tree[point]]["variable"] + 1
    while left:
        index -= 1
        left -= tools.walk.variables[index] == place.type
    return index


@kernel
def _uses_its_variable(tools: Tools, tree: Tree, quantifier: int) -> bool:
    body = quantifier + 1
    for _ in range(tools.traits.nodes[tree[quantifier]]["body"]):
        body = subtree_end(tools.tables, tree, body)
    own = place_of(tools.tables, tools.walk, tree, body).variables - 1
    for point in range(body, subtree_end(tools.tables, tree, body)):
        if tools.tables.nodes[tree[point]]["variable"] >= 0 and _binder_of(tools, tree, point) == own:
            return True
    return False


@kernel
def _consistent(tools: Tools, child: Tree, size: int) -> int:
    """The size, or 0 if a quantified variable is unused."""
    for point in range(size):
        if tools.traits.nodes[child[point]]["roles"] & QUANTIFIER and not _uses_its_variable(
            tools, child, point
        ):
            return 0
    return size


@kernel
def _draw(tools: Tools, tree: Tree, role: int) -> int:
    """A random node that has the role, or -1."""
    chosen, seen = -1, 0
    for point in range(len(tree)):
        if tools.traits.nodes[tree[point]]["roles"] & role:
            seen += 1
            chosen = point if below(tools.random, seen) == 0 else chosen
    return chosen


@inline
def _grow(tools: Tools, place: Place, depth: int, out: Tree) -> int:
    return grow(tools.tables, tools.walk, tools.random, place, depth, GROW, PROGRAM_DEPTH, out)


@inline
def random_tree(tools: Tools, child: Tree) -> int:
    depth = 1 + below(tools.random, tools.parameters.initial_depth)
    return _consistent(tools, child, _grow(tools, root_of(tools.tables), depth, child))


@kernel
def _mutate_terminal(tools: Tools, parent: Tree, child: Tree) -> int:
    point = _draw(tools, parent, TERMINAL)
    trait = tools.traits.nodes[parent[point]]
    copy_array(parent, child)
    if trait["siblings"] > 1:
        child[point] = tools.traits.siblings[trait["first_sibling"] + below(tools.random, trait["siblings"])]
    else:
        _grow(tools, place_of(tools.tables, tools.walk, parent, point), 1, child[point:])
    return len(parent) if child[point] != parent[point] else 0


@kernel
def _connect(tools: Tools, connective: int, parent: Tree, donor: Tree, child: Tree) -> int:
    """A condition becomes the connective of itself and another: the donor's or, without one, a new one."""
    tables, point = tools.tables, _draw(tools, parent, BOOLEAN)
    if point < 0 or connective < 0 or len(parent) + len(donor) + 2 > PROGRAM_SIZE:
        return 0
    outer = place_of(tables, tools.walk, parent, point)
    place = Place(outer.type, outer.depth + 1, outer.context, outer.variables)
    first = fitting_size(tables, tools.walk, parent[point:], place, PROGRAM_DEPTH)
    child[point] = connective
    copy_array(parent[point : point + first], child[point + 1 :])
    out = child[point + 1 + first :]
    if len(donor):
        source = _draw(tools, donor, BOOLEAN)
        second = fitting_size(tables, tools.walk, donor[source:], place, PROGRAM_DEPTH) if source >= 0 else 0
        copy_array(donor[source : source + second], out)
    else:
        second = _grow(tools, place, 1 + below(tools.random, tools.parameters.mutation_depth), out)
    return graft(tables, parent, point, 1 + first + second, child) if first and second else 0


@kernel
def _drop(tools: Tools, role: int, parent: Tree, child: Tree) -> int:
    """A connective gives way to its first argument."""
    point = _draw(tools, parent, role)
    if point < 0:
        return 0
    end = subtree_end(tools.tables, parent, point + 1)
    copy_array(parent[point + 1 : end], child[point:])
    return graft(tools.tables, parent, point, end - point - 1, child)


@inline
def _apply(tools: Tools, operator: int, parent: Tree, donor: Tree, child: Tree) -> int:
    tables, walk, random, traits = tools.tables, tools.walk, tools.random, tools.traits
    if operator == MUTATE_TERMINAL:
        return _mutate_terminal(tools, parent, child)
    if operator in (MUTATE_FUNCTION, PRUNE):
        depth = 1 + below(random, tools.parameters.mutation_depth if operator == MUTATE_FUNCTION else 1)
        return mutate(tables, walk, random, parent, depth, PROGRAM_DEPTH, child)
    if operator == CROSSOVER:
        return cross(tables, walk, random, parent, donor, PROGRAM_DEPTH, child)
    if operator in (DROP_CONJUNCTION, DROP_DISJUNCTION):
        return _drop(tools, AND if operator == DROP_CONJUNCTION else OR, parent, child)
    connective = traits.conjunction if operator in (ADD_CONJUNCTION, AND_CROSSOVER) else traits.disjunction
    return _connect(tools, connective, parent, donor[: len(donor) * (operator >= MUTATIONS)], child)


@kernel
def vary(tools: Tools, operator: int, parent: Tree, donor: Tree, child: Tree) -> int:
    for _ in range(TRIES):
        size = _consistent(tools, child, _apply(tools, operator, parent, donor, child))
        if size:
            return size
    return 0
