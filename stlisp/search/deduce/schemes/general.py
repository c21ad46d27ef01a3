"""Searches the general schemes: fills each, and then repairs the programs that are nearest to fitting.

This is best-first search over large neighbourhoods. A program's score is its description length: its cost,
less what the rows that it gets right would have taken to list.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.schemes import filling
from stlisp.search.deduce.schemes.programs import (
    Programs,
    Rows,
)
from stlisp.search.deduce.schemes.repair import Repairer, State
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate.queries import RIGHT

FILLING_SHARE, REPAIR_SHARE, STEP_SHARE = 1 / 2, 1 / 2, 1 / 48  # of the effort
USUAL_EFFORT = 8_000_000  # beyond this, steps grow in number as fast as in size
PLAIN_PRICES = 3, 30  # of a key, in choosing plain programs to start from
RETRIES = 2


def algorithms(schemes: Sequence[RecursionScheme], rows: Rows, goal: Goal[Exact]) -> Iterator[Term]:
    """The caller lowers the goal's bound to each term that it takes."""
    share, starts = replace(goal, effort=int(goal.effort * FILLING_SHARE / len(schemes))), list[State]()
    step = int(min(math.sqrt(goal.effort * USUAL_EFFORT), goal.effort) * STEP_SHARE)
    for scheme in schemes:
        if filling.may_fit(scheme, goal):
            choices = filling.choices_for(table := Programs(share, scheme, rows))
            filled = filling.fill(table, choices)
            yield from filling.fits(table, filled)
            repairer = Repairer(table, choices, step)
            plain = filling.plainest(table, choices)
            for found, price in ((filled, 1), *((plain, each) for each in PLAIN_PRICES)):
                gains = (found.verdicts == RIGHT) @ rows.worth[rows.small]
                best = np.argsort(price * found.keys - gains, kind="stable")[:1]
                starts += repairer.states(found.programs[best], found.costs[best])
    yield from _repaired(sorted(starts), goal)


def _repaired(starts: list[State], goal: Goal[Exact]) -> Iterator[Term]:
    """Chance makes some programs look good, so those that no step has touched take turns with the best."""
    meter, touched, seen = goal.bank.meter, list[State](), set()
    deadline = meter.ticks + int(goal.effort * REPAIR_SHARE)
    for queue in cycle([starts, touched]):
        if meter.ticks > deadline or not (starts or touched):
            return
        if not queue or (state := heapq.heappop(queue)).cost >= goal.bound:
            continue
        if (key := (state.repairer, state.cost, state.tries, state.is_right.tobytes())) in seen:
            continue
        seen.add(key)
        if state.tries < RETRIES:
            heapq.heappush(touched, state.for_later)
        for better in state.repairer.successors(state, goal.bound):
            if better.is_right.all():
                yield better.repairer.table.term(better.program, better.cost)
            else:
                heapq.heappush(touched, better)
