"""Node-rows a second on arithmetic: the same random trees over the same rows, by stlisp and by Operon.

stlisp works in double precision and also sums the squared errors; Operon works in single precision. Each tree
differs from the one before, and no value is reused between them. Times are CPU times, and the best of a few.
"""

import time
from itertools import compress

import numpy as np

from stlisp.search.regression.columns import Calls
from stlisp.search.regression.formula import Formula, fitted, make, packed
from stlisp.search.regression.interpreter import BLOCK_ROWS, new_tape, squared_errors
from stlisp.search.regression.operators import DIVIDE, INPUT, OPERATORS

INPUTS, LEAVES = 5, 25
TREES = {1_000: 2000, 100_000: 40}  # by rows


def random_formula(random: np.random.Generator, leaves: int) -> Formula:
    """No operator has constants alone, which stlisp would compute once for all the blocks."""
    if leaves == 1:
        return Formula(INPUT, number=int(random.integers(INPUTS)))
    left = int(random.integers(1, leaves))
    is_constant = leaves - left == 1 and random.random() < 0.4
    right = fitted(round(random.uniform(1, 2), 3)) if is_constant else random_formula(random, leaves - left)
    return make(int(random.integers(DIVIDE + 1)), random_formula(random, left), right)


def infix(formula: Formula) -> str:
    if formula.operands:
        return "(" + f" {OPERATORS[formula.op].name} ".join(map(infix, formula.operands)) + ")"
    return f"X{formula.number + 1}" if formula.op == INPUT else str(formula.value)


def least_time(work, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def rates(rows: int, repeats: int) -> tuple[float, float]:
    import pyoperon  # the other parts can run without it

    random = np.random.default_rng(0)
    inputs, target = random.uniform(1, 5, (INPUTS, rows)), np.zeros(rows)
    unused = np.zeros((0, 0), np.int64)
    tape = new_tape(
        inputs[:, :BLOCK_ROWS], Calls(0, unused, unused, np.zeros(0, np.int64), np.arange(BLOCK_ROWS), 0)
    )

    def errors(trees: np.ndarray) -> np.ndarray:
        found = np.full(len(trees), np.inf)
        squared_errors(tape, trees, inputs, target, (0, rows), found)
        return found

    drawn = [random_formula(random, LEAVES) for _ in range(TREES[rows])]
    formulas = list(compress(drawn, errors(packed(drawn)) < np.inf))  # stlisp would drop the others early
    ours, dataset = packed(formulas), pyoperon.Dataset(np.asfortranarray(inputs.T))
    hashes = {variable.Name: variable.Hash for variable in dataset.Variables}
    theirs = [pyoperon.InfixParser.Parse(infix(formula), hashes) for formula in formulas]
    out, span = np.empty(len(theirs) * rows, np.float32), pyoperon.Range(0, rows)
    our_time = least_time(lambda: errors(ours), repeats)
    their_time = least_time(lambda: pyoperon.EvaluateTrees(theirs, dataset, span, out, 1), repeats)
    node_rows = len(formulas) * (2 * LEAVES - 1) * rows
    return node_rows / our_time, node_rows / their_time


def main(repeats: int) -> None:
    for rows in TREES:
        ours, theirs = rates(rows, repeats)
        billions = f"stlisp {ours / 1e9:.1f}, Operon {theirs / 1e9:.1f} billion node-rows a second"
        print(f"{rows:7,} rows: {billions}: {ours / theirs:.1f}x")
