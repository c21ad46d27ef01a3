"""The arrays in which a bank of programs lives, as its kernels see them.

An entry is a program, with its value at each point of its scope. Scope 0 has the context's variables, and a
point for each row. A scope below it adds a lambda's variable, and has several points for each row, at which
that variable has sample values. An entry belongs to the scope of the innermost variable that it uses.
Entries of one scope, type and cost are made together, so they are a range: a bucket.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.templates import TemplateTable
from stlisp.search.kernels.arrays import Records, record
from stlisp.search.kernels.chance import RandomState

Numbers: TypeAlias = NDArray[np.int32]
Words: TypeAlias = NDArray[np.int64]

PURPOSE = "the default search"  # what a user is told is being compiled

NONE = -1
MOST_OPERANDS = 4
MOST_COST = 40
LARGEST_TREE = 4 * MOST_COST

# What an entry reads, as bits. The variable of a scope at depth d is `READS_CONTEXT << d`.
READS_CONTEXT = 1

# Where an entry comes from, unless from an operation. Leaf i of the context is `FIRST_LEAF - i`.
LAMBDA, VARIABLE, FIRST_LEAF = -1, -2, -3

OPERATION = record(
    template=np.int32,
    address=np.int32,  # of a function of the arguments and then the operands
    arity=np.int32,
    reads=np.int32,
    size=np.int32,  # of its source, without the holes
    commutes=np.bool_,
)
TYPE = record(
    first_operation=np.int32,
    operation_end=np.int32,
    list=np.int32,  # the type of a list of these
    body=np.int32,  # of a function type: its result and its parameters
    first_parameter=np.int32,
    second_parameter=np.int32,
    is_float=np.bool_,
)
SCOPE = record(parent=np.int32, type=np.int32, depth=np.int32)
LEAF = record(type=np.int32, cost=np.int32)
ENTRY = record(
    origin=np.int32,
    template=np.int32,
    values=np.int32,
    type=np.int32,
    scope=np.int16,
    cost=np.int8,
    arity=np.int8,
    reads=np.int8,
    size=np.int8,
    runners_up=np.int8,  # how many, and the newest of them
    runner_up=np.int32,
)
RUNNER_UP = record(  # a program that behaves as an entry does, and costs no less
    origin=np.int32,
    operands=(np.int32, MOST_OPERANDS),
    next=np.int32,
    cost=np.int8,
    arity=np.int8,
)
RANGE = record(first=np.int32, end=np.int32)  # of entries
PICK = record(entry=np.int32, first=np.int32, end=np.int32)  # an operand, and the range that it goes through
DEMAND = record(scope=np.int32, type=np.int32, cost=np.int32)
CENSUS = record(
    entries=np.int64,
    runners_up=np.int64,
    values=np.int64,
    code=np.int64,
    ticks=np.int64,  # work that follows the time, and is the same on every run
    evaluations=np.int64,
    most_code=np.int64,
    most_heap=np.int64,
    most_ticks=np.int64,
    most_evaluations=np.int64,
)


class Glue(NamedTuple):
    """The templates that are not blocks. Each of the last three is the first of a series."""

    frame: int
    bind: int  # gives the variables of depths 1 and 2 their values
    register: int
    variable: int  # by depth
    lambda_: int  # of depth 1; of depth 2; of both


class Language(NamedTuple):
    """Operations are sorted by their result type."""

    operations: Records
    operand_types: Numbers
    types: Records
    scopes: Records
    inner_scopes: Numbers  # by scope and the type of the variable added
    templates: TemplateTable
    glue: Glue
    arguments: int


class Store(NamedTuple):
    census: Records
    entries: Records
    children: Numbers
    runners_up: Records
    values: Words
    digests: Words  # a hash set of behaviours
    owners: Numbers  # the entry of each
    buckets: Records  # by scope, type and cost
    filled: Numbers  # by scope and type: the cost up to which the buckets are made
    least: Numbers  # by type: the cost of the cheapest entry that is no constant


class Setting(NamedTuple):
    """Holds the leaves, the rows and the limits that one bank is grown for."""

    leaves: Records
    inputs: Words  # by row and leaf
    costs: Numbers  # by operation
    points: int  # a multiple of the rows
    step_limit: int
    largest_value: int
    random: RandomState


class Scratch(NamedTuple):
    """Holds the arrays that kernels work in."""

    picks: Records  # by operand
    demands: Records  # a stack of the buckets that are wanted
    tree: Numbers
    pending: Numbers
    hashes: Words


def new_scratch(points: int) -> Scratch:
    picks, demands = np.zeros(MOST_OPERANDS, PICK), np.zeros(LARGEST_TREE, DEMAND)
    tree, pending = np.zeros(LARGEST_TREE * MOST_COST, np.int32), np.zeros(LARGEST_TREE, np.int32)
    return Scratch(picks, demands, tree, pending, np.zeros(points, np.int64))
