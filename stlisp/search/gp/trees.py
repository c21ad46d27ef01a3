"""Typed generation, mutation and crossover (Montana 1994, section 2.1).

A tree is a flat prefix array of production numbers. Every tree that these kernels make is well typed, has
its variables in scope, and keeps to the limits on depth and size; where they cannot make one they give the
size 0. A subtree's free variables are numbered from the innermost binder of each type, so crossover attaches
them to the binders at their new place, if there are enough.

All walks go in prefix order with a stack of pending holes. Because that order is depth first, one stack of
types can hold the variables in scope: a pending hole remembers only how high that stack was.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import PROGRAM_DEPTH, PROGRAM_SIZE
from stlisp.machine.hints import choose, keep_scalar
from stlisp.machine.jit import inline, kernel
from stlisp.machine.words import mix
from stlisp.search.grammar.tables import Tables, Tree
from stlisp.search.kernels.arrays import Records, copy_array, record, unsigned
from stlisp.search.kernels.chance import RandomState, below, one_of, uniform
from stlisp.types.possibilities import FULL, GROW

METHODS = 2
_PENDING = record(hole=np.int64, end=np.int64, depth=np.int64, context=np.int64, variables=np.int64)


class Walk(NamedTuple):
    """Holds the stacks for a walk over a tree. One serves every call on a thread."""

    pending: Records
    variables: NDArray[np.int32]
    found: NDArray[np.int32]  # what a scan picks out of a tree


class Place(NamedTuple):
    """Says where a subtree goes. The root has depth 1."""

    type: int
    depth: int
    context: int
    variables: int  # how many of the walk's are in scope


def new_walk(tables: Tables) -> Walk:
    variables = int((tables.holes["bound_end"] - tables.holes["first_bound"]).max())
    levels = PROGRAM_DEPTH + 1
    pending = np.zeros(levels + 1, _PENDING)
    return Walk(pending, np.zeros(levels * variables, np.int32), np.zeros(PROGRAM_SIZE + 1, np.int32))


@inline
def root_of(tables: Tables) -> Place:
    return Place(tables.root, 1, 0, 0)


@inline
def _push(walk: Walk, top: int, first: int, count: int, depth: int, place: Place) -> int:
    """Pushes `count` holes in a row. With none, the entry does not count: that is quicker than a branch."""
    entry = walk.pending[unsigned(top)]
    entry["hole"], entry["end"], entry["depth"] = first, first + count, depth
    entry["context"], entry["variables"] = place.context, place.variables
    return top + (count > 0)


@inline
def _begin(walk: Walk, place: Place) -> int:
    return _push(walk, 0, place.type, 1, place.depth, place)


@inline
def _descend(tables: Tables, walk: Walk, top: int, node: int, place: Place) -> int:
    block = tables.nodes[unsigned(node)]
    return _push(walk, top, block["first_hole"], block["arity"], place.depth + 1, place)


@inline
def _bind(tables: Tables, walk: Walk, hole: Any, variables: int) -> int:
    """Brings the hole's variables into scope, above that many others, and returns their new number."""
    for index in range(hole["first_bound"], hole["bound_end"]):
        keep_scalar()
        walk.variables[variables] = tables.bound[index]
        variables += 1
    return variables


@inline
def _enter(tables: Tables, walk: Walk, top: int) -> tuple[Place, int]:
    """Brings the next hole's variables into scope, and returns its place and the stack's new height."""
    entry = walk.pending[unsigned(top - 1)]
    number, end = entry["hole"], entry["end"]
    hole, entry["hole"] = tables.holes[unsigned(number)], number + 1
    variables = _bind(tables, walk, hole, entry["variables"])
    place = Place(hole["type"], entry["depth"], entry["context"] | hole["context"], variables)
    return place, top - (number + 1 == end)


@inline
def _in_scope(tables: Tables, walk: Walk, node: int, place: Place) -> bool:
    wanted: int = tables.nodes[unsigned(node)]["variable"]
    if wanted < 0:
        return True
    count = 0
    for index in range(place.variables):
        keep_scalar()
        count += walk.variables[index] == place.type
    return count > wanted


@inline
def _allows(tables: Tables, place: Place, method: int, column: int, depth: int) -> bool:
    return bool(tables.depths[unsigned(place.context * METHODS + method), unsigned(column)] >> depth & 1)


@inline
def _draw(tables: Tables, walk: Walk, random: RandomState, place: Place, depth: int, method: int) -> int:
    """Draws a production that can head a tree of this depth here. There must be one."""
    kind = tables.types[unsigned(place.type)]
    first = choose((method == FULL) & (depth > 1), kind["first_branching"], kind["first_family"])
    end = choose(depth == 1, kind["first_branching"], kind["family_end"])
    while True:
        family = tables.families[unsigned(first + below(random, end - first))]
        if (
            _allows(tables, place, method, family["column"], depth)
            and _in_scope(tables, walk, family["first"], place)
            and (family["weight"] >= 1 or uniform(random) < family["weight"])
        ):
            break
    while True:
        node: int = family["first"] + one_of(random, family["count"])
        if _allows(tables, place, method, node, depth):
            return node


@kernel
def grow(
    tables: Tables,
    walk: Walk,
    random: RandomState,
    start: Place,
    depth: int,
    method: int,
    max_depth: int,
    out: Tree,
) -> int:
    """Writes a random subtree of `depth` for the place `start`, and returns its size."""
    if not _allows(tables, start, method, tables.types[start.type]["column"], depth):
        return 0
    size, top = 0, _begin(walk, start)
    while top:
        place, top = _enter(tables, walk, top)
        if place.depth > max_depth or size == len(out):
            return 0
        out[unsigned(size)] = node = _draw(
            tables, walk, random, place, depth + start.depth - place.depth, method
        )
        size, top = size + 1, _descend(tables, walk, top, node, place)
    return size


@kernel
def place_of(tables: Tables, walk: Walk, tree: Tree, point: int) -> Place:
    """Returns the place of the node at `point`, and leaves the variables in scope there in `walk`.

    Going back from the point, a node is above it if it has more holes than the whole subtrees between them.
    """
    subtrees = above = context = variables = 0
    for index in range(point - 1, -1, -1):
        keep_scalar()
        node = tables.nodes[unsigned(tree[unsigned(index)])]
        walk.found[unsigned(above)] = node["first_hole"] + subtrees
        is_above = node["arity"] > subtrees
        above, subtrees = above + is_above, choose(is_above, 0, subtrees + 1 - node["arity"])
    for level in range(above if len(tables.bound) else 0, 0, -1):
        hole = tables.holes[walk.found[level - 1]]
        context, variables = context | hole["context"], _bind(tables, walk, hole, variables)
    wanted: Any = np.int64(tables.nodes[tree[point]]["result"])
    return Place(wanted, above + 1, context, variables)


@kernel
def fitting_size(tables: Tables, walk: Walk, tree: Tree, start: Place, max_depth: int) -> int:
    """Returns the size of the first subtree of `tree`, or 0 if at `start` it is too deep or out of scope."""
    size, top = 0, _begin(walk, start)
    while top:
        place, top = _enter(tables, walk, top)
        node = tree[unsigned(size)]
        if place.depth > max_depth or not _in_scope(tables, walk, node, place):
            return 0
        size, top = size + 1, _descend(tables, walk, top, node, place)
    return size


@kernel
def is_tree(tables: Tables, walk: Walk, nodes: Tree) -> bool:
    """Says whether numbers from outside, as in a checkpoint, are a tree that the other kernels can take."""
    top = _begin(walk, root_of(tables))
    for node in nodes:
        if top == 0 or not 0 <= node < len(tables.nodes):
            return False
        place, top = _enter(tables, walk, top)
        fits = tables.nodes[node]["result"] == place.type and _in_scope(tables, walk, node, place)
        if not fits or place.depth > PROGRAM_DEPTH:
            return False
        top = _descend(tables, walk, top, node, place)
    return top == 0 and len(nodes) <= PROGRAM_SIZE


@kernel
def depth_of(tables: Tables, walk: Walk, tree: Tree) -> int:
    place, top, deepest = root_of(tables), 0, 1
    for index in range(len(tree) - 1):
        place, top = _enter(tables, walk, _descend(tables, walk, top, tree[index], place))
        deepest = max(deepest, place.depth)
    return deepest


@inline
def subtree_end(tables: Tables, tree: Tree, point: int) -> int:
    open_holes = 1
    while open_holes:
        open_holes += tables.nodes[unsigned(tree[unsigned(point)])]["arity"] - 1
        point += 1
    return point


@inline
def digest_of(tree: Tree) -> int:
    """Returns a hash of the tree that is never 0."""
    digest = len(tree)
    for node in tree:
        keep_scalar()
        digest = mix(digest, node)
    return digest or 1


@inline
def graft(tables: Tables, parent: Tree, point: int, size: int, child: Tree) -> int:
    """Completes a child that holds, from `point`, the `size` nodes that replace the parent's subtree."""
    end = subtree_end(tables, parent, point)
    total = point + size + len(parent) - end
    if size == 0 or total > min(len(child), PROGRAM_SIZE):
        return 0
    copy_array(parent[:point], child)
    copy_array(parent[end:], child[point + size :])
    return total


@kernel
def mutate(
    tables: Tables, walk: Walk, random: RandomState, parent: Tree, depth: int, max_depth: int, child: Tree
) -> int:
    """Regrows the subtree at a random node, to at most `depth`, or as deep as there is room for."""
    point = below(random, len(parent))
    place = place_of(tables, walk, parent, point)
    depth = max(0, min(depth, max_depth - place.depth + 1))
    size = grow(tables, walk, random, place, depth, GROW, max_depth, child[point:])
    return graft(tables, parent, point, size, child)


@inline
def _draw_point(tables: Tables, walk: Walk, random: RandomState, tree: Tree, wanted: int) -> int:
    """Draws a node of the wanted type, or returns -1 if the tree has none."""
    count = 0
    for point, node in enumerate(tree):
        keep_scalar()
        walk.found[unsigned(count)] = point
        count += tables.nodes[unsigned(node)]["result"] == wanted
    return walk.found[below(random, count)] if count else -1


@kernel
def cross(
    tables: Tables, walk: Walk, random: RandomState, parent: Tree, donor: Tree, max_depth: int, child: Tree
) -> int:
    """Replaces the subtree at a random node with one of the same type from `donor`."""
    point = below(random, len(parent))
    source = _draw_point(tables, walk, random, donor, tables.nodes[parent[point]]["result"])
    if source < 0:
        return 0
    size = fitting_size(tables, walk, donor[source:], place_of(tables, walk, parent, point), max_depth)
    if point + size > len(child):
        return 0
    copy_array(donor[source : source + size], child[point:])
    return graft(tables, parent, point, size, child)
