"""Evaluates a formula over columns, and differentiates it in reverse mode.

A tree is a flat postfix array, so a subtree is the `length` nodes that end at its root. A tape holds the
values at every node of the tree that it last ran, and runs again only the subtrees that differ: while
constants are fitted, the parts without any are computed once.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.kernels.arrays import Floats, Records, record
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
    Indexes,
)

Postfix: TypeAlias = Records

# `number` says which input, operand or estimate a leaf is.
NODE = record(op=np.int16, arity=np.int16, length=np.int16, number=np.int16, value=np.float64)

LONGEST = 160  # nodes in a tree
SPARE = LONGEST  # the rows of a tape's cells: one for each node, this one, and then the inputs
FIRST_INPUT = SPARE + 1
BLOCK_ROWS = 512  # so that the columns in use stay in the processor's caches
INPUTS_TRACKED = 63  # as the bits of a word; a later one is copied in at each use
CACHE_LINE = 64  # bytes
NUDGE = 1e-7  # for derivatives by differences, as a share of an operand's size


class Tape(NamedTuple):
    cells: Floats
    adjoints: Floats  # by node: the derivative of the weighted result
    cached: Postfix
    operands: Indexes
    needs_adjoint: Indexes  # by node
    calls: Calls


def aligned(rows: int, width: int) -> Floats:
    """Returns zeros that start on a cache line, since a vector load across two lines costs double."""
    spare = np.zeros(rows * width + CACHE_LINE)
    first = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[first : first + rows * width].reshape(rows, width)


def new_tape(inputs: Floats, calls: Calls) -> Tape:
    """Makes a tape for `inputs`, which has a row for each input."""
    width = inputs.shape[1]
    cells = aligned(FIRST_INPUT + len(inputs), width)
    cells[FIRST_INPUT:] = inputs
    cached = np.zeros(LONGEST + 1, NODE)
    cached["op"] = NOTHING
    operands, needs_adjoint = np.zeros(MOST_OPERANDS, np.int64), np.zeros(LONGEST, np.int64)
    return Tape(cells, aligned(SPARE + 1, width), cached, operands, needs_adjoint, calls)


@inline
def place(tree: Postfix, index: int) -> int:
    """Returns the row of the cells that holds this node's values."""
    return int(FIRST_INPUT + tree[index]["number"] if tree[index]["op"] == INPUT else index)


@inline
def start_of(tree: Postfix, index: int) -> int:
    return int(index + 1 - tree[index]["length"])


@inline
def _find_operands(tree: Postfix, index: int, operands: Indexes) -> None:
    child = index - 1
    for position in range(len(operands) - 1, -1, -1):
        operands[position] = place(tree, child)
        child -= tree[child]["length"]


@inline
def _is_cached(cached: Postfix, tree: Postfix, index: int) -> bool:
    old, new = cached[index], tree[index]
    return bool((old["op"] == new["op"]) & (old["number"] == new["number"]) & (old["value"] == new["value"]))


@kernel
def run(tape: Tape, tree: Postfix) -> int:
    """Evaluates the tree, and returns the row of the cells that holds the result."""
    last_changed = -1
    for index in range(len(tree)):
        node = tree[index]
        if last_changed < start_of(tree, index) and _is_cached(tape.cached, tree, index):
            continue
        last_changed, tape.cached[index] = index, node
        if node["op"] >= 0:
            operands = tape.operands[: node["arity"]]
            _find_operands(tree, index, operands)
            compute(tape.calls, node["op"], tape.cells, operands, tape.cells[index])
        elif node["op"] != INPUT:
            _fill(tape.cells[index], node["value"])
    tape.cached[len(tree)]["op"] = NOTHING  # what an earlier tree built on these nodes is out of date
    return place(tree, len(tree) - 1)


@inline
def _fill(column: Floats, value: float) -> None:
    for row in range(len(column)):
        column[row] = value


@kernel
def _by_differences(tape: Tape, op: int, index: int, operands: Indexes, position: int, out: Floats) -> None:
    """Passes a node's adjoint to one operand by finite differences, which suit any operator."""
    cells, original = tape.cells, operands[position]
    nudge = NUDGE * (math.sqrt(dot(cells[original], cells[original]) / len(out)) or 1.0)
    for row in range(len(out)):
        cells[SPARE, row] = cells[original, row] + nudge
    operands[position] = SPARE
    compute(tape.calls, op, cells, operands, out)
    operands[position] = original
    for row in range(len(out)):
        out[row] = (out[row] - cells[index, row]) * tape.adjoints[index, row] * (1.0 / nudge)


@inline
def _pass_down(tape: Tape, op: int, index: int, operands: Indexes, position: int, out: Floats) -> None:
    """Passes a node's adjoint to one operand, by the chain rule."""
    cells, adjoint = tape.cells, tape.adjoints[index]
    if op <= SUBTRACT:
        scale(adjoint, -1.0 if op == SUBTRACT and position else 1.0, out)
    elif op in (MULTIPLY, SQUARE, EXP):
        other = index if op == EXP else operands[len(operands) - 1 - position]
        multiply(adjoint, cells[other], 2.0 if op == SQUARE else 1.0, out)
    elif op == DIVIDE:
        if position:
            multiply(adjoint, cells[index], -1.0, cells[SPARE])
        run_primitive(DIVIDE, cells[SPARE] if position else adjoint, cells[operands[1]], out)
    else:
        _by_differences(tape, op, index, operands, position, out)


@kernel
def differentiate(tape: Tape, tree: Postfix, weights: Floats, factor: float, focus: int) -> None:
    """Differentiates `factor * weights * result` by the fitted constants and node `focus`, after `run`."""
    last_wanted = -1
    for index in range(len(tree)):
        if tree[index]["op"] == FITTED or index == focus:
            last_wanted = index
        tape.needs_adjoint[index] = last_wanted >= start_of(tree, index)
    scale(weights, factor, tape.adjoints[len(tree) - 1])
    for index in range(len(tree) - 1, 0, -1):
        if tape.needs_adjoint[index]:
            operands, child = tape.operands[: tree[index]["arity"]], index - 1
            _find_operands(tree, index, operands)
            for position in range(len(operands) - 1, -1, -1):
                if tape.needs_adjoint[child]:
                    _pass_down(tape, tree[index]["op"], index, operands, position, tape.adjoints[child])
                child -= tree[child]["length"]


@inline
def _load_block(tape: Tape, tree: Postfix, inputs: Floats, first: int) -> None:
    """Copies in the inputs that the tree uses, and forgets what was computed from the last ones."""
    width, loaded = tape.cells.shape[1], 0
    for index in range(len(tree)):
        op, number = tree[index]["op"], tree[index]["number"]
        if op == INPUT or op >= FIRST_CALLED:
            tape.cached[index]["op"] = NOTHING
        bit = 1 << number if number < INPUTS_TRACKED else 0
        if op == INPUT and not loaded & bit:
            loaded |= bit
            scale(inputs[number, first : first + width], 1.0, tape.cells[FIRST_INPUT + number])
    for row in range(width):
        tape.calls.rows[row] = first + row


@inline
def _squared_error(
    tape: Tape, tree: Postfix, inputs: Floats, target: Floats, rows: tuple[int, int], limit: float
) -> float:
    width, total, misses = tape.cells.shape[1], 0.0, tape.cells[SPARE]
    for wanted in range(rows[0], rows[1], width):
        first = min(wanted, rows[1] - width)  # the last block overlaps the one before
        _load_block(tape, tree, inputs, first)
        run_primitive(SUBTRACT, tape.cells[run(tape, tree)], target[first : first + width], misses)
        total += dot(misses[wanted - first :], misses[wanted - first :])
        if not total <= limit:
            return math.inf
    return total


@entry(PURPOSE)
def squared_errors(
    tape: Tape, trees: Postfix, inputs: Floats, target: Floats, rows: tuple[int, int], errors: Floats
) -> None:
    """Sums the squared errors of packed trees over a range of rows, a block at a time.

    `errors` comes with a limit for each tree. One that passes its limit is dropped there, as infinite.
    """
    for index in range(len(trees)):
        tree = trees[index, start_of(trees[index], trees.shape[1] - 1) :]
        errors[index] = _squared_error(tape, tree, inputs, target, rows, errors[index])
