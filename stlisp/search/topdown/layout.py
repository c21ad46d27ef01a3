"""The arrays in which a grammar and a partial program live, as the kernels see them.

A variable is known by its level: its place in the scope, counted from the outermost. A program is stored as
its choices in prefix order. Code lengths are in sixteenths of a bit.
"""

from typing import NamedTuple

import numpy as np

from stlisp.search.enumerate.layout import Numbers
from stlisp.search.kernels.arrays import Records, record

PURPOSE = "the search for recursions"  # what a user is told is being compiled

NONE = OPEN = -1
MOST_NODES, MOST_IN_SCOPE, MOST_HOLES = 96, 48, 32  # of a program
NODE_ROOM = 3 * MOST_NODES  # a tree also holds the parts that it has replaced

# The kinds of production. Production 0 is that of every variable.
VARIABLE, CALL, CONSTRUCTION, RECURSION, MATCH, FRAME = range(6)
# The symbols that the kernels know. The first two are for a `match` with all its arms, and with one.
FIXED_SYMBOLS = "match", "case", "same constructor", "variable"
MATCH_SYMBOL, CASE_SYMBOL, SAME_CONSTRUCTOR, VARIABLE_SYMBOL = range(4)
# How an operand stands to its parent. From LAZY on, it may never be evaluated. Such operands come last.
STRICT, TEST, BODY, LAZY, LAMBDA, BRANCH, ARM, OTHERWISE = range(8)
# The roles of variables. A PART is smaller than what was matched, and of its type.
LOOP, ARGUMENT, STATE, ITEM, ACCUMULATOR, VALUE, FIELD, PART = range(8)
# The types that come before those of values: that of a whole program, and that of what suits any hole.
PROGRAM, ANY = range(2)

PRODUCTION = record(
    kind=np.int32,
    symbol=np.int32,
    template=np.int32,
    operands=np.int32,  # the first of them
    arity=np.int32,
    strict=np.int32,  # how many operands are always evaluated
    reserve=np.int32,  # of them all
    subject=np.int32,  # the type that a match takes apart
    variant=np.int32,  # that a construction makes
    recursion=np.int32,  # of a frame: the production that calls it
    free_types=(np.int32, 2),  # of operands, by which it differs from its symbol's other productions
)
OPERAND = record(
    type=np.int32,  # ANY for that of the parent
    edge=np.int32,
    wrapper=np.int32,  # the template of a lambda around it
    binds=np.int32,
    bind_end=np.int32,
    variant=np.int32,
    shape=np.int32,  # of an arm's pattern
    reserve=np.int32,  # the code length that is set aside for it while it is open
)
BIND = record(type=np.int32, role=np.int32, position=np.int32, whole=np.int32)
FAMILY = record(first=np.int32, end=np.int32)  # the productions of one symbol and one type
TYPE = record(
    sort=np.int32,
    families=np.int32,
    family_end=np.int32,
    matches=np.int32,
    match_end=np.int32,
    affinity=np.float64,  # how apt an operand is to have it, even with no such variable in scope
)

BINDING = record(
    outer=np.int32,
    type=np.int32,
    role=np.int32,
    is_component=np.int32,
    position=np.int32,  # in its pattern or its parameters
    origin=np.int32,  # the parameter that it is, or is a part of
    binder=np.int32,  # the level of the first variable that was bound with it
    digest=np.int64,  # of the whole scope
)
NODE = record(
    production=np.int32,
    variable=np.int32,  # the level of what it reads, matches or calls
    symbol=np.int32,
    bits=np.int32,  # NONE until they are wanted
    parent=np.int32,
    index=np.int32,
    operand=np.int32,
    children=np.int32,
    type=np.int32,
    # The rest is its context, which is worked out when its turn comes.
    scope=np.int32,
    scope_size=np.int32,
    frame=np.int32,
    place=np.int32,  # the parent's symbol and the index
    outer_place=np.int32,
    sibling=np.int32,  # the symbol of the operand before it
    sibling_variable=np.int32,
    branch=np.int32,  # the nearest lazy operand around it, with its test
    variant=np.int32,  # of the nearest arm
    slot=np.int32,  # its field in the nearest construction
    parameter=np.int32,  # that it goes to, in the nearest recursive call
    depth=np.int32,  # since the branch began
    conditions=np.int32,
    calls=np.int32,  # the recursive ones so far
    flags=np.int32,
    # These have a bit for each level.
    tested=np.int64,  # read before the branch began
    used=np.int64,
    passed=np.int64,  # read in a recursive call
    matched=np.int64,
)
IS_TAIL, IN_TEST, IN_LAMBDA, FOLLOWS_CHANGE, IS_LAST = (1 << bit for bit in range(5))

TOPS = record(nodes=np.int32, bindings=np.int32)
CHOICE = record(
    production=np.int32,
    variable=np.int16,
    bits=np.int16,
    key=np.int16,  # its bits and its operands' reserves
)


class Tables(NamedTuple):
    productions: Records
    operands: Records
    binds: Records
    families: Records
    types: Records
    result: int


class Tree(NamedTuple):
    """Holds a partial program, whose root is node 0. Nodes and bindings are taken and freed as stacks."""

    nodes: Records
    bindings: Records
    tops: Records
    levels: Numbers  # the bindings of the scope that was last listed
    pending: Numbers


def new_tree() -> Tree:
    nodes, bindings = np.zeros(NODE_ROOM, NODE), np.zeros(NODE_ROOM * MOST_IN_SCOPE, BINDING)
    levels, pending = np.zeros(MOST_IN_SCOPE, np.int32), np.zeros(2 * NODE_ROOM, np.int32)
    return Tree(nodes, bindings, np.zeros(1, TOPS), levels, pending)
