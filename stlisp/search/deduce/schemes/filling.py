"""Fills a scheme's holes one at a time, and runs the programs as they grow.

A program with open holes is run until it reaches one, as in the live evaluation of Lubin, Collins, Omar and
Chugh's Smyth (2020). It is dropped if a row refutes it, and the rows that it already gets right pay towards
its cost. The hole that the smallest row reaches first is filled next. Where holes may get cases later, the
likeliest programs are kept whatever refutes them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.schemes.programs import (
    TICKS_PER_PROGRAM,
    Choices,
    Costs,
    Programs,
    Rows,
    Verdicts,
    cheapest_pairs,
    cheapest_tuples,
)
from stlisp.search.deduce.schemes.scheme import START, STEP, RecursionScheme, Role
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT, WRONG
from stlisp.search.grammar.costs import LEAF_COST, USUAL_COST
from stlisp.types.terms import Type, substitute
from stlisp.types.tree import Local

MOST_PROGRAMS, FITS_WRITTEN = 2_000_000, 8
UNREAD_RESULTS, UNREAD_PARTS = 3, 2  # added to the key of a filling that ignores all such variables
STEEPNESS, SLIGHT_SHARE = 2, 8  # a slight hole's keys are this much steeper, and its effort this much less
GENERAL_BANKS_SHARE = 4  # a general scheme has many holes, so its effort goes further on their products
TOLERATED_SHARE = 1 / 8  # of the programs, which are run on every small row
EARLY_SHARE = 4  # before a general scheme's last hole, this much fewer programs are run
PLAINEST = 200
PRICE_OF_WRONG = 1 / 2  # as a share of what the row is worth


class Filled(NamedTuple):
    """Holds whole programs, the most promising first, with their verdicts on the small rows."""

    programs: Numbers
    costs: Costs
    keys: Costs
    verdicts: Verdicts


def fillings(scheme: RecursionScheme, rows: Rows, goal: Goal[Exact]) -> Iterator[Term]:
    """`goal` is that of the whole body."""
    if may_fit(scheme, goal):
        table = Programs(goal, scheme, rows)
        yield from fits(table, fill(table, choices_for(table)))


def may_fit(scheme: RecursionScheme, goal: Goal[Exact]) -> bool:
    return scheme.cost + USUAL_COST * len(scheme.block.holes) < goal.bound


def choices_for(table: Programs) -> list[Choices]:
    scheme, block = table.scheme, table.scheme.block
    roles = [scheme.roles.get(hole.symbol, STEP) for hole in block.holes]
    effort = table.goal.effort // max(2, sum(not each.is_slight for each in roles))
    effort //= GENERAL_BANKS_SHARE if scheme.cases else 1
    holes = zip(block.holes, block.bound, roles, strict=True)
    return [_choices(table, substitute(hole.type, {}), bound, role, effort) for hole, bound, role in holes]


def _choices(table: Programs, type_: Type, bound: tuple[Local, ...], role: Role, effort: int) -> Choices:
    offer, nodes = table.offered(bound, role.hidden, type_, effort // (SLIGHT_SHARE if role.is_slight else 1))
    keys, names = table.costs(nodes), frozenset(each.name for each in offer.variables)
    if not table.scheme.cases:
        return Choices.ordered(nodes, keys)
    if role == START:  # which is a constant as often as an argument
        return Choices.ordered(nodes, STEEPNESS * np.maximum(keys, USUAL_COST))
    wanted = names & table.scheme.results if role.reads is None else role.reads
    is_idle = ~offer.reads(wanted)[offer.entries] & bool(wanted)
    if role.is_slight and role.reads is None:
        return Choices.ordered(nodes[~is_idle], STEEPNESS * keys[~is_idle])
    if role.reads is None and (parts := names - table.scheme.results):
        keys += UNREAD_PARTS * ~offer.reads(parts)[offer.entries] * (1 + (keys == LEAF_COST) * ~is_idle)
    return Choices.ordered(nodes, keys + UNREAD_RESULTS * is_idle)


def fill(table: Programs, choices: list[Choices]) -> Filled:
    goal, rows, open_holes = table.goal, table.rows.small, list(range(len(choices)))
    programs, costs, keys = (
        table.open[None],
        np.array([table.scheme.cost + len(choices)]),
        np.zeros(1, np.int64),
    )
    most, worth = min(goal.effort // TICKS_PER_PROGRAM, MOST_PROGRAMS), table.rows.worth[rows]
    tolerated = int(most * TOLERATED_SHARE) * bool(table.scheme.cases)
    while True:
        lenient = table.run(programs[:tolerated], rows, goal.effort, len(rows))
        verdicts = np.concatenate([lenient, table.run(programs[tolerated:], rows, goal.effort)])
        is_wrong = verdicts == WRONG
        is_kept = np.r_[(lenient != WRONG).any(axis=1), ~is_wrong[tolerated:].any(axis=1)]
        kept = np.flatnonzero(is_kept & (costs < goal.bound))
        gains = ((verdicts[kept] == RIGHT) - PRICE_OF_WRONG * is_wrong[kept]) @ worth
        scores = keys[kept] - np.round(gains).astype(np.int64)
        order = np.argsort(scores, kind="stable")
        kept, scores = kept[order], scores[order]
        programs, costs, keys, verdicts = programs[kept], costs[kept], keys[kept], verdicts[kept]
        if not open_holes or not len(kept):
            return Filled(programs, costs, keys, verdicts)
        reached = (verdicts[0][verdicts[0] >= FIRST_OPEN] - FIRST_OPEN).tolist()
        hole = next(each for each in (*reached, *open_holes) if each in open_holes)
        open_holes.remove(hole)
        old, new = cheapest_pairs(
            scores - scores[0], choices[hole].keys, most // (EARLY_SHARE if open_holes and tolerated else 1)
        )
        programs, nodes = programs[old], choices[hole].nodes[new]
        programs[:, hole], costs = nodes, costs[old] + table.costs(nodes) - 1
        keys = keys[old] + choices[hole].keys[new]


def plainest(table: Programs, choices: list[Choices]) -> Filled:
    """Gives the likeliest programs whatever the rows say, since what lacks a case may be wrong on most."""
    (programs, keys), rows = cheapest_tuples(choices, PLAINEST), table.rows.small
    verdicts = table.run(programs, rows, table.goal.effort, len(rows))
    return Filled(programs, table.scheme.cost + table.costs(programs).sum(axis=1), keys, verdicts)


def fits(table: Programs, filled: Filled) -> Iterator[Term]:
    """Writes the cheapest of the programs that are right on every row."""
    sound = np.flatnonzero((filled.verdicts == RIGHT).all(axis=1))
    sound = sound[np.argsort(filled.costs[sound], kind="stable")]
    verdicts = table.run(filled.programs[sound], table.rows.smallest, table.goal.effort)
    for each in sound[(verdicts == RIGHT).all(axis=1)][:FITS_WRITTEN].tolist():
        yield table.term(filled.programs[each], int(filled.costs[each]))
