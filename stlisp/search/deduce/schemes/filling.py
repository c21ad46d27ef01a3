"""Fills a scheme's holes one at a time, and runs the programs as they grow.

A program with open holes is run until it reaches one, as in the live evaluation of Lubin, Collins, Omar and
Chugh's Smyth (2020). It is dropped if a row refutes it, and the rows that it already gets right pay towards
its cost. The hole that the smallest row reaches first is filled next.
"""

from collections.abc import Iterator

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.schemes.programs import (
    TICKS_PER_PROGRAM,
    Costs,
    Programs,
    Rows,
    Verdicts,
    cheapest_pairs,
)
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT, WRONG
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.types.terms import substitute

MOST_PROGRAMS, FITS_WRITTEN = 2_000_000, 8


def fillings(scheme: RecursionScheme, rows: Rows, goal: Goal[Exact]) -> Iterator[Term]:
    """Writes the cheapest of the programs that are right on every row. `goal` is that of the whole body."""
    if scheme.cost + USUAL_COST * len(scheme.block.holes) >= goal.bound:
        return
    table = Programs(goal, scheme, rows)
    programs, costs, verdicts = _filled(table)
    sound = np.flatnonzero((verdicts == RIGHT).all(axis=1))
    sound = sound[np.argsort(costs[sound], kind="stable")]
    verdicts = table.run(programs[sound], rows.smallest, goal.effort)
    for each in sound[(verdicts == RIGHT).all(axis=1)][:FITS_WRITTEN].tolist():
        yield table.term(programs[each], int(costs[each]))


def _choices(table: Programs) -> Iterator[Numbers]:
    """Gives the nodes for each hole, the cheapest first."""
    block = table.scheme.block
    for hole, bound in zip(block.holes, block.bound, strict=True):
        nodes = table.offered(bound, substitute(hole.type, {}), table.goal.effort // max(2, len(block.holes)))
        yield nodes[np.argsort(table.costs(nodes), kind="stable")]


def _filled(table: Programs) -> tuple[Numbers, Costs, Verdicts]:
    """Gives whole programs that no small row refutes, with their costs and their verdicts on those rows."""
    goal, rows, choices = table.goal, table.rows.small, list(_choices(table))
    programs, costs = table.open[None], np.array([table.scheme.cost + len(choices)])
    most, open_holes = min(goal.effort // TICKS_PER_PROGRAM, MOST_PROGRAMS), list(range(len(choices)))
    while True:
        verdicts = table.run(programs, rows, goal.effort)
        kept = np.flatnonzero((verdicts != WRONG).all(axis=1) & (costs < goal.bound))
        scores = costs[kept] - np.round((verdicts[kept] == RIGHT) @ table.rows.worth[rows]).astype(np.int64)
        order = np.argsort(scores, kind="stable")
        kept, scores = kept[order], scores[order]
        programs, costs, verdicts = programs[kept], costs[kept], verdicts[kept]
        if not open_holes or not len(kept):
            return programs, costs, verdicts
        reached = (verdicts[0][verdicts[0] >= FIRST_OPEN] - FIRST_OPEN).tolist()
        hole = next(each for each in (*reached, *open_holes) if each in open_holes)
        open_holes.remove(hole)
        prices = table.costs(choices[hole])
        old, new = cheapest_pairs(scores - scores[0], prices - prices[:1].sum(), most)
        programs, costs = programs[old], costs[old] + prices[new] - 1
        programs[:, hole] = choices[hole][new]
