"""Building trees in kernels.

A draft is a stack of postfix trees in one array, and each function takes and returns the number of nodes in
it. Constants are folded and neutral ones dropped as nodes are pushed. A pattern, such as `(+ a (* slope b))`,
takes its operands off the stack and pushes what it makes of them.
"""

from typing import NamedTuple

import numpy as np

from stlisp.machine.jit import inline, kernel
from stlisp.search.kernels.arrays import Floats, copy_array
from stlisp.search.regression.columns import run_primitive
from stlisp.search.regression.interpreter import LONGEST, Postfix, start_of
from stlisp.search.regression.operators import (
    ADD,
    CHOOSE,
    DIVIDE,
    ESTIMATE,
    FITTED,
    FIXED,
    MULTIPLY,
    OPERAND,
    SUBTRACT,
    Indexes,
)

ROOM = 16 * LONGEST  # for trees that turn out too long

# What a pattern may name: the slope and mean of a `BestFeature`, and the level of the node it is grafted on.
# The rest are random: a factor and a shift to suit the first operand, a value among its own, and a number.
ESTIMATES = ("slope", "mean", "level", "rate", "shift", "centre", "number")
SLOPE, MEAN, LEVEL, RATE, SHIFT, CENTRE, NUMBER = range(len(ESTIMATES))


class Patterns(NamedTuple):
    nodes: Postfix
    starts: Indexes  # of each pattern's nodes, and then their end
    arities: Indexes


class TreeBuilder(NamedTuple):
    patterns: Patterns
    estimates: Floats
    aside: Postfix  # a pattern's operands, while it is applied
    numbers: Floats  # two, for folding


@inline
def is_constant(tree: Postfix, index: int) -> bool:
    return bool((tree[index]["op"] == FITTED) | (tree[index]["op"] == FIXED))


@inline
def copy_subtree(tree: Postfix, root: int, target: Postfix) -> int:
    return copy_array(tree[start_of(tree, root) : root + 1], target)


@inline
def push_constant(draft: Postfix, count: int, op: int, value: float) -> int:
    node = draft[count]
    node["op"], node["arity"], node["length"], node["number"], node["value"] = op, 0, 1, 0, value
    return count + 1


@inline
def _is_neutral(draft: Postfix, index: int, op: int) -> bool:
    return bool((draft[index]["op"] == FIXED) & (draft[index]["value"] == (op >= MULTIPLY)))


@kernel
def push_operator(numbers: Floats, draft: Postfix, count: int, op: int, arity: int) -> int:
    first, last = count, count - 1
    for _ in range(arity):
        first = start_of(draft, first - 1)
    if op < CHOOSE and count - first == arity and is_constant(draft, first) & is_constant(draft, last):
        numbers[0], numbers[1] = draft[first]["value"], draft[last]["value"]
        run_primitive(int(np.int64(op)), numbers[:1], numbers[1:], numbers[:1])
        kind = FIXED if draft[first]["op"] == draft[last]["op"] == FIXED else FITTED
        return push_constant(draft, first, kind, numbers[0])
    if op <= DIVIDE and _is_neutral(draft, last, op):
        return last
    if op in (ADD, MULTIPLY) and start_of(draft, last) == first + 1 and _is_neutral(draft, first, op):
        return first + copy_array(draft[first + 1 : count], draft[first:])
    push_constant(draft, count, op, 0.0)
    draft[count]["arity"], draft[count]["length"] = arity, count - first + 1
    return count + 1


@kernel
def push_nodes(numbers: Floats, draft: Postfix, count: int, nodes: Postfix) -> int:
    """Pushes any run of postfix nodes. Its operators may take trees that are on the stack already."""
    for index in range(len(nodes)):
        if nodes[index]["op"] >= 0:
            count = push_operator(numbers, draft, count, nodes[index]["op"], nodes[index]["arity"])
        else:
            draft[count] = nodes[index]
            count += 1
    return count


@kernel
def apply_pattern(builder: TreeBuilder, draft: Postfix, count: int, pattern: int) -> int:
    patterns, end = builder.patterns, count
    arity = patterns.arities[pattern]
    for _ in range(arity):
        count = start_of(draft, count - 1)
    size = copy_array(draft[count:end], builder.aside)
    for index in range(patterns.starts[pattern], patterns.starts[pattern + 1]):
        node = patterns.nodes[index]
        if node["op"] == OPERAND:
            root = size - 1
            for _ in range(arity - 1 - node["number"]):
                root -= builder.aside[root]["length"]
            count += copy_subtree(builder.aside, root, draft[count:])
        elif node["op"] == ESTIMATE:
            count = push_constant(draft, count, FITTED, builder.estimates[node["number"]])
        else:
            count = push_nodes(builder.numbers, draft, count, patterns.nodes[index : index + 1])
    return count


@inline
def neutral_for(tree: Postfix, index: int) -> float:
    """Returns the value at which this constant does nothing in the operator above it, or -1 if none does."""
    parent = index + 1
    while parent < len(tree) and start_of(tree, parent) > index:
        parent += 1
    if parent == len(tree) or tree[parent]["op"] > DIVIDE:
        return -1.0
    return 0.0 if tree[parent]["op"] <= SUBTRACT else 1.0
