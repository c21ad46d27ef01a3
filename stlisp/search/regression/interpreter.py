"""A formula's value at every node and row, and how its result changes with each node.

A tree is a flat postfix array, so a subtree is the `length` nodes that end at its root. A sheet remembers
the tree that it last ran, and runs again only the subtrees that differ: while constants are fitted, the
parts without any are computed once.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.arrays import Records, record
from stlisp.search.regression.columns import PURPOSE, Calls, compute, dot, multiply, run_primitive, scale
from stlisp.search.regression.operators import (
    DIVIDE,
    EXP,
    FIRST_CALLED,
    FITTED,
    INPUT,
    MOST_OPERANDS,
    MULTIPLY,
    NOTHING,
    SQUARE,
    SUBTRACT,
    Floats,
    Indexes,
)

Tree: TypeAlias = Records

# `number` says which input, operand or estimate a leaf is.
NODE = record(op=np.int16, arity=np.int16, length=np.int16, number=np.int16, value=np.float64)

LONGEST = 160  # nodes in a tree
SPARE = LONGEST  # the rows of a sheet's cells: one for each node, this one, and then the inputs
FIRST_INPUT = SPARE + 1
BLOCK_ROWS = 512  # so that the columns in use stay in the processor's caches
INPUTS_TRACKED = 63  # as the bits of a word; a later one is copied in at each use
CACHE_LINE = 64  # bytes
NUDGE = 1e-7  # for derivatives by differences, as a share of an operand's size


class Sheet(NamedTuple):
    cells: Floats
    slopes: Floats  # by node: the derivative of the weighted result
    held: Tree
    operands: Indexes
    sloped: Indexes  # by node: whether its slope is needed
    calls: Calls


def aligned(rows: int, width: int) -> Floats:
    """Zeros that start on a cache line, since a vector load across two lines costs double."""
    spare = np.zeros(rows * width + CACHE_LINE)
    first = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[first : first + rows * width].reshape(rows, width)


def new_sheet(inputs: Floats, calls: Calls) -> Sheet:
    """`inputs` has a row for each input."""
    width = inputs.shape[1]
    cells = aligned(FIRST_INPUT + len(inputs), width)
    cells[FIRST_INPUT:] = inputs
    held = np.zeros(LONGEST + 1, NODE)
    held["op"] = NOTHING
    operands, sloped = np.zeros(MOST_OPERANDS, np.int64), np.zeros(LONGEST, np.int64)
    return Sheet(cells, aligned(SPARE + 1, width), held, operands, sloped, calls)


@inline
def place(tree: Tree, index: int) -> int:
    """The row of the cells that holds this node's values."""
    return int(FIRST_INPUT + tree[index]["number"] if tree[index]["op"] == INPUT else index)


@inline
def start_of(tree: Tree, index: int) -> int:
    return int(index + 1 - tree[index]["length"])


@inline
def _find_operands(tree: Tree, index: int, operands: Indexes) -> None:
    child = index - 1
    for position in range(len(operands) - 1, -1, -1):
        operands[position] = place(tree, child)
        child -= tree[child]["length"]


@inline
def _is_held(held: Tree, tree: Tree, index: int) -> bool:
    old, new = held[index], tree[index]
    return bool((old["op"] == new["op"]) & (old["number"] == new["number"]) & (old["value"] == new["value"]))


@kernel
def run(sheet: Sheet, tree: Tree) -> int:
    """Gives the row of the cells that holds the result."""
    last_changed = -1
    for index in range(len(tree)):
        node = tree[index]
        if last_changed < start_of(tree, index) and _is_held(sheet.held, tree, index):
            continue
        last_changed, sheet.held[index] = index, node
        if node["op"] >= 0:
            operands = sheet.operands[: node["arity"]]
            _find_operands(tree, index, operands)
            compute(sheet.calls, node["op"], sheet.cells, operands, sheet.cells[index])
        elif node["op"] != INPUT:
            _fill(sheet.cells[index], node["value"])
    sheet.held[len(tree)]["op"] = NOTHING  # what an earlier tree built on these nodes is out of date
    return place(tree, len(tree) - 1)


@inline
def _fill(column: Floats, value: float) -> None:
    for row in range(len(column)):
        column[row] = value


@kernel
def _by_differences(sheet: Sheet, op: int, index: int, operands: Indexes, position: int, out: Floats) -> None:
    """The derivative of a node by one operand, for any operator."""
    cells, original = sheet.cells, operands[position]
    nudge = NUDGE * (math.sqrt(dot(cells[original], cells[original]) / len(out)) or 1.0)
    for row in range(len(out)):
        cells[SPARE, row] = cells[original, row] + nudge
    operands[position] = SPARE
    compute(sheet.calls, op, cells, operands, out)
    operands[position] = original
    for row in range(len(out)):
        out[row] = (out[row] - cells[index, row]) * sheet.slopes[index, row] * (1.0 / nudge)


@inline
def _pass_down(sheet: Sheet, op: int, index: int, operands: Indexes, position: int, out: Floats) -> None:
    """The chain rule, from a node to one operand."""
    cells, slope = sheet.cells, sheet.slopes[index]
    if op <= SUBTRACT:
        scale(slope, -1.0 if op == SUBTRACT and position else 1.0, out)
    elif op in (MULTIPLY, SQUARE, EXP):
        other = index if op == EXP else operands[len(operands) - 1 - position]
        multiply(slope, cells[other], 2.0 if op == SQUARE else 1.0, out)
    elif op == DIVIDE:
        if position:
            multiply(slope, cells[index], -1.0, cells[SPARE])
        run_primitive(DIVIDE, cells[SPARE] if position else slope, cells[operands[1]], out)
    else:
        _by_differences(sheet, op, index, operands, position, out)


@kernel
def differentiate(sheet: Sheet, tree: Tree, weights: Floats, factor: float, focus: int) -> None:
    """After `run`: the slopes of `factor * weights * result` at the fitted constants and at node `focus`."""
    last_wanted = -1
    for index in range(len(tree)):
        if tree[index]["op"] == FITTED or index == focus:
            last_wanted = index
        sheet.sloped[index] = last_wanted >= start_of(tree, index)
    scale(weights, factor, sheet.slopes[len(tree) - 1])
    for index in range(len(tree) - 1, 0, -1):
        if sheet.sloped[index]:
            operands, child = sheet.operands[: tree[index]["arity"]], index - 1
            _find_operands(tree, index, operands)
            for position in range(len(operands) - 1, -1, -1):
                if sheet.sloped[child]:
                    _pass_down(sheet, tree[index]["op"], index, operands, position, sheet.slopes[child])
                child -= tree[child]["length"]


@inline
def _load_block(sheet: Sheet, tree: Tree, inputs: Floats, first: int) -> None:
    """Copies in the inputs that the tree uses, and forgets what was computed from the last ones."""
    width, loaded = sheet.cells.shape[1], 0
    for index in range(len(tree)):
        op, number = tree[index]["op"], tree[index]["number"]
        if op == INPUT or op >= FIRST_CALLED:
            sheet.held[index]["op"] = NOTHING
        bit = 1 << number if number < INPUTS_TRACKED else 0
        if op == INPUT and not loaded & bit:
            loaded |= bit
            scale(inputs[number, first : first + width], 1.0, sheet.cells[FIRST_INPUT + number])
    for row in range(width):
        sheet.calls.rows[row] = first + row


@inline
def _squared_error(
    sheet: Sheet, tree: Tree, inputs: Floats, target: Floats, rows: tuple[int, int], limit: float
) -> float:
    width, total, misses = sheet.cells.shape[1], 0.0, sheet.cells[SPARE]
    for wanted in range(rows[0], rows[1], width):
        first = min(wanted, rows[1] - width)  # the last block overlaps the one before
        _load_block(sheet, tree, inputs, first)
        run_primitive(SUBTRACT, sheet.cells[run(sheet, tree)], target[first : first + width], misses)
        total += dot(misses[wanted - first :], misses[wanted - first :])
        if not total <= limit:
            return math.inf
    return total


@entry(PURPOSE)
def squared_errors(
    sheet: Sheet, trees: Tree, inputs: Floats, target: Floats, rows: tuple[int, int], errors: Floats
) -> None:
    """Of packed trees, summed over a range of rows a block at a time.

    `errors` comes with a limit for each tree. One that passes its limit is dropped there, as infinite.
    """
    for index in range(len(trees)):
        tree = trees[index, start_of(trees[index], trees.shape[1] - 1) :]
        errors[index] = _squared_error(sheet, tree, inputs, target, rows, errors[index])
