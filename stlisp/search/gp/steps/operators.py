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
from stlisp.search.gp.island import Parameters
from stlisp.search.gp.trees import (
    Place,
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
from stlisp.search.grammar.tables import Tables, Tree
from stlisp.search.kernels.arrays import Records, copy_array, record
from stlisp.search.kernels.chance import RandomState, below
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

PURPOSE = "the STEPS search"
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


class NodeTraits(NamedTuple):
    """A node has the `height` and `size` of its source, an IF its `label`, and a QUANTIFIER its `body`."""

    nodes: Records  # by production
    hole_levels: NDArray[np.int64]  # how deep each hole of the tables lies in its block's source
    siblings: Tree
    conjunction: int  # a production, or -1
    disjunction: int


class Breeder(NamedTuple):
    tables: Tables
    traits: NodeTraits
    walk: Walk
    stack: NDArray[np.int64]
    random: RandomState
    parameters: Parameters


@kernel
def source_depth(breeder: Breeder, tree: Tree) -> int:
    top = 0
    for index in range(len(tree) - 1, -1, -1):
        node = breeder.tables.nodes[tree[index]]
        depth = breeder.traits.nodes[tree[index]]["height"]
        for hole in range(node["first_hole"], node["first_hole"] + node["arity"]):
            top -= 1
            depth = max(depth, breeder.traits.hole_levels[hole] - 1 + breeder.stack[top])
        breeder.stack[top] = depth
        top += 1
    return int(breeder.stack[0])


@inline
def source_size(breeder: Breeder, tree: Tree) -> int:
    size = 0
    for node in tree:
        size += breeder.traits.nodes[node]["size"]
    return size


@kernel
def _binder_of(breeder: Breeder, tree: Tree, point: int) -> int:
    """Returns which of the variables in scope the leaf at `point` is, counting from the outermost."""
    place = place_of(breeder.tables, breeder.walk, tree, point)
    index, left = place.variables, breeder.tables.nodes[tree[point]]["variable"] + 1
    while left:
        index -= 1
        left -= breeder.walk.variables[index] == place.type
    return index


@kernel
def _uses_its_variable(breeder: Breeder, tree: Tree, quantifier: int) -> bool:
    body = quantifier + 1
    for _ in range(breeder.traits.nodes[tree[quantifier]]["body"]):
        body = subtree_end(breeder.tables, tree, body)
    own = place_of(breeder.tables, breeder.walk, tree, body).variables - 1
    for point in range(body, subtree_end(breeder.tables, tree, body)):
        if breeder.tables.nodes[tree[point]]["variable"] >= 0 and _binder_of(breeder, tree, point) == own:
            return True
    return False


@kernel
def _consistent(breeder: Breeder, child: Tree, size: int) -> int:
    """Returns `size`, or 0 if a quantified variable is unused."""
    for point in range(size):
        if breeder.traits.nodes[child[point]]["roles"] & QUANTIFIER and not _uses_its_variable(
            breeder, child, point
        ):
            return 0
    return size


@kernel
def _draw(breeder: Breeder, tree: Tree, role: int) -> int:
    """Draws a node that has the role, or returns -1 if the tree has none."""
    chosen, seen = -1, 0
    for point in range(len(tree)):
        if breeder.traits.nodes[tree[point]]["roles"] & role:
            seen += 1
            chosen = point if below(breeder.random, seen) == 0 else chosen
    return chosen


@inline
def _grow(breeder: Breeder, place: Place, depth: int, out: Tree) -> int:
    return grow(breeder.tables, breeder.walk, breeder.random, place, depth, GROW, PROGRAM_DEPTH, out)


@inline
def random_tree(breeder: Breeder, child: Tree) -> int:
    depth = 1 + below(breeder.random, breeder.parameters.initial_depth)
    return _consistent(breeder, child, _grow(breeder, root_of(breeder.tables), depth, child))


@kernel
def _mutate_terminal(breeder: Breeder, parent: Tree, child: Tree) -> int:
    point = _draw(breeder, parent, TERMINAL)
    trait = breeder.traits.nodes[parent[point]]
    copy_array(parent, child)
    if trait["siblings"] > 1:
        child[point] = breeder.traits.siblings[
            trait["first_sibling"] + below(breeder.random, trait["siblings"])
        ]
    else:
        _grow(breeder, place_of(breeder.tables, breeder.walk, parent, point), 1, child[point:])
    return len(parent) if child[point] != parent[point] else 0


@kernel
def _connect(breeder: Breeder, connective: int, parent: Tree, donor: Tree, child: Tree) -> int:
    """Joins a condition to another with the connective: to one of the donor's, or else to a new one."""
    tables, point = breeder.tables, _draw(breeder, parent, BOOLEAN)
    if point < 0 or connective < 0 or len(parent) + len(donor) + 2 > PROGRAM_SIZE:
        return 0
    outer = place_of(tables, breeder.walk, parent, point)
    place = Place(outer.type, outer.depth + 1, outer.context, outer.variables)
    first = fitting_size(tables, breeder.walk, parent[point:], place, PROGRAM_DEPTH)
    child[point] = connective
    copy_array(parent[point : point + first], child[point + 1 :])
    out = child[point + 1 + first :]
    if len(donor):
        source = _draw(breeder, donor, BOOLEAN)
        second = (
            fitting_size(tables, breeder.walk, donor[source:], place, PROGRAM_DEPTH) if source >= 0 else 0
        )
        copy_array(donor[source : source + second], out)
    else:
        second = _grow(breeder, place, 1 + below(breeder.random, breeder.parameters.mutation_depth), out)
    return graft(tables, parent, point, 1 + first + second, child) if first and second else 0


@kernel
def _drop(breeder: Breeder, role: int, parent: Tree, child: Tree) -> int:
    """Replaces a connective with its first argument."""
    point = _draw(breeder, parent, role)
    if point < 0:
        return 0
    end = subtree_end(breeder.tables, parent, point + 1)
    copy_array(parent[point + 1 : end], child[point:])
    return graft(breeder.tables, parent, point, end - point - 1, child)


@inline
def _apply(breeder: Breeder, operator: int, parent: Tree, donor: Tree, child: Tree) -> int:
    tables, walk, random, traits = breeder.tables, breeder.walk, breeder.random, breeder.traits
    if operator == MUTATE_TERMINAL:
        return _mutate_terminal(breeder, parent, child)
    if operator in (MUTATE_FUNCTION, PRUNE):
        depth = 1 + below(random, breeder.parameters.mutation_depth if operator == MUTATE_FUNCTION else 1)
        return mutate(tables, walk, random, parent, depth, PROGRAM_DEPTH, child)
    if operator == CROSSOVER:
        return cross(tables, walk, random, parent, donor, PROGRAM_DEPTH, child)
    if operator in (DROP_CONJUNCTION, DROP_DISJUNCTION):
        return _drop(breeder, AND if operator == DROP_CONJUNCTION else OR, parent, child)
    connective = traits.conjunction if operator in (ADD_CONJUNCTION, AND_CROSSOVER) else traits.disjunction
    return _connect(breeder, connective, parent, donor[: len(donor) * (operator >= MUTATIONS)], child)


@kernel
def vary(breeder: Breeder, operator: int, parent: Tree, donor: Tree, child: Tree) -> int:
    for _ in range(TRIES):
        size = _consistent(breeder, child, _apply(breeder, operator, parent, donor, child))
        if size:
            return size
    return 0
