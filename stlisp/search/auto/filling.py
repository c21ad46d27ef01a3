"""Fills an outline's holes with entries of banks, the cheapest combinations first, and runs each whole.

Each hole has a bank, grown on sample values of the variables that it sees. Holes are filled one at a time,
and a combination goes on only if it is right on the rows that run no other hole.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.auto import queries
from stlisp.search.auto.bank import Bank
from stlisp.search.auto.goals import BITS_PER_COST, HIDDEN, Context, Leaf, Term
from stlisp.search.auto.layout import FIRST_LEAF, Numbers
from stlisp.search.auto.outlines import Outline
from stlisp.search.auto.solver import SAFE_MARGIN, Task
from stlisp.search.auto.values import Frozen, all_parts, is_error, size_of
from stlisp.search.auto.vocabulary import MOST_OTHER_LEAVES
from stlisp.search.tables import Records
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import Type, substitute
from stlisp.types.tree import Local

POINTS = 32
UNVISITED_COST = 3  # of a part of a recursive value, which programs mostly only recur on
ROWS_POOLED = 24
TICKS_PER_PROGRAM = 80
PROGRAMS_PER_CALL = 20_000

Pool = dict[Type, list[Frozen]]


class Choices(NamedTuple):
    """A hole's candidates, cheapest first. In the joint table, its bank's entries start at `offset`."""

    bank: Bank
    entries: Numbers
    offset: int


def _pool(typed_values: Sequence[tuple[Type, Frozen]]) -> Pool:
    pool: Pool = {}
    for typed in typed_values:
        for term, value in all_parts(*typed) if not is_error(typed[1]) else ():
            pool.setdefault(term, []).append(value)
    return pool


class Filler:
    """`task` is that of the whole body, and `rows` are its rows' numbers in the problem."""

    def __init__(self, task: Task, outline: Outline, rows: Sequence[int]) -> None:
        self._task, self._outline, self._vocabulary = task, outline, task.solver.vocabulary
        self._effort = int(task.effort * outline.share)
        self._chance = np.random.default_rng(task.solver.meter.run.random_state(task.effort))
        self._rows, sample = np.array(rows, np.int32), task.bank.sample
        self._pools = {
            row: _pool([(leaf.type, leaf.values[row]) for leaf in task.context.leaves]) for row in sample
        }
        self._results = _pool([(task.goal.type, value) for value in task.goal.values[:ROWS_POOLED]])

    def fill(self) -> Iterator[Term]:
        outline, choices = self._outline, self._choices()
        if not all(len(each.entries) for each in choices):
            return
        table = self._joint_table(choices)
        partial = np.array([[each.entries[0] + each.offset for each in choices]], np.int32)
        costs = np.array([outline.cost + len(choices)])
        for hole, rows in self._stages():
            own = choices[hole].bank.costs(choices[hole].entries) - 1
            old, new = _cheapest_pairs(costs, own, self._effort // TICKS_PER_PROGRAM, self._task.bound)
            partial, costs = partial[old], costs[old] + own[new]
            partial[:, hole] = choices[hole].entries[new] + choices[hole].offset
            fits = self._passed(table, partial, rows) == len(rows)
            partial, costs = partial[fits], costs[fits]
        for filling, cost in zip(partial[:2].tolist(), costs.tolist(), strict=False):
            terms = [
                each.bank.term(entry - each.offset) for each, entry in zip(choices, filling, strict=True)
            ]
            is_doubtful = cost * BITS_PER_COST + SAFE_MARGIN > self._task.evidence
            yield Term(outline.body([term.datum for term in terms]), cost, is_doubtful)

    def _stages(self) -> Iterator[tuple[int, Numbers]]:
        """Each hole in turn, with the rows that can then first be run, the smallest first."""
        outline, leaves = self._outline, self._task.context.leaves
        subject = leaves[outline.subject or 0]
        order = sorted(
            range(len(self._rows)),
            key=lambda row: (size_of(subject.values[row]) < 4, size_of(subject.values[row])),
        )
        waiting = {row: outline.holes_run(subject.type, subject.values[row]) for row in order}
        left = list(range(len(outline.block.holes)))
        while left:
            nearest = min((holes for holes in waiting.values() if holes), key=len, default=set(left))
            hole = min(nearest, key=lambda each: len(outline.block.bound[each]))
            left.remove(hole)
            ready = [row for row, holes in waiting.items() if holes <= {hole}]
            waiting = {row: holes - {hole} for row, holes in waiting.items() if row not in ready}
            yield hole, self._rows[ready]

    def _choices(self) -> list[Choices]:
        task, block, found, offset = self._task, self._outline.block, [], 0
        for hole, bound in zip(block.holes, block.bound, strict=True):
            context, term = self._context(bound), substitute(hole.type, {})
            effort = (
                self._effort // 2
                if bound or len(block.holes) == 1 or self._outline.subject is None
                else self._effort // 32
            )
            with task.solver.bank(context, range(len(context.leaves[0].values)), 0, effort) as bank:
                found.append(
                    Choices(bank, bank.entries(term, effort, task.bound - self._outline.cost), offset)
                )
            offset += int(bank.store.census["entries"][0])
        return found

    def _variables(self, bound: Sequence[Local]) -> list[Local]:
        visible = {local.name: local for local in bound}.values()
        return [local for local in visible if substitute(local.type, {}) in self._vocabulary.numbers][
            -MOST_OTHER_LEAVES:
        ]

    def _context(self, bound: Sequence[Local]) -> Context:
        outline, sample, variables = self._outline, self._task.bank.sample, self._variables(bound)
        rows = [sample[point % len(sample)] for point in range(POINTS if variables else len(sample))]
        hidden = {local.name for local in bound}
        arguments = (
            leaf._replace(cost=HIDDEN) if index == outline.subject or name in hidden else leaf
            for index, (leaf, name) in enumerate(
                zip(self._task.context.select(rows).leaves, self._task.context.names, strict=True)
            )
        )
        return Context(
            (*arguments, *(self._leaf(local, rows) for local in variables)), self._vocabulary.costs_with_if
        )

    def _leaf(self, local: Local, rows: Sequence[int]) -> Leaf:
        """Its values are parts of the results if it holds such values, and otherwise mostly of the arguments."""
        term, is_result = substitute(local.type, {}), local.name in self._outline.results
        is_part = (
            self._outline.subject is not None
            and term == self._task.context.leaves[self._outline.subject].type
        )
        values, cost = [], UNVISITED_COST if is_part and not is_result and self._outline.variants else 1
        for row, drawn in zip(rows, self._task.bank.draw(term, len(rows)), strict=True):
            pool = (self._results if is_result else self._pools[row]).get(term) or self._results.get(term)
            is_pooled = pool and (is_error(drawn) or self._chance.random() < (0.85 if is_result else 0.5))
            values.append(
                pool[self._chance.integers(len(pool))]
                if pool and is_pooled
                else 0
                if is_error(drawn) and not pool
                else drawn
            )
        return Leaf(self._outline.calls.get(local.name, Symbol(local.name)), term, cost, tuple(values))

    def _joint_table(self, choices: Sequence[Choices]) -> tuple[Records, Numbers]:
        """The entries of all the banks, with each variable now one that the outline binds."""
        tables, children = [], []
        for (bank, _, offset), bound in zip(choices, self._outline.block.bound, strict=True):
            count = bank.store.census["entries"][0]
            tables.append(table := bank.store.entries[:count].copy())
            for leaf, local in enumerate(self._variables(bound), self._vocabulary.language.arguments):
                table["template"][table["origin"] == FIRST_LEAF - leaf] = self._vocabulary.bound_leaves[local]
            children.append(bank.store.children[:count] + offset)
        return np.concatenate(tables), np.concatenate(children)

    def _passed(self, table: tuple[Records, Numbers], fillings: Numbers, rows: Numbers) -> Numbers:
        vocabulary, meter, passed = (
            self._vocabulary,
            self._task.solver.meter,
            np.zeros(len(fillings), np.int32),
        )
        head = np.array([vocabulary.language.glue.frame, vocabulary.outlines[self._outline.block]], np.int32)
        machine = vocabulary.runtime.address, vocabulary.language.templates, *table, vocabulary.desk, head
        for first in range(0, len(fillings) if len(rows) else 0, PROGRAMS_PER_CALL):
            batch = slice(first, first + min(PROGRAMS_PER_CALL, meter.run.allowance))
            done, ticks = queries.try_programs(
                *machine,
                fillings[batch],
                vocabulary.candidate,
                vocabulary.workshop.scoring,
                rows,
                0,
                passed[batch],
            )
            meter.spend(ticks, done)
        return passed


def _cheapest_pairs(
    first: NDArray[np.int64], second: NDArray[np.int64], most: int, bound: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The indexes of at most so many pairs from two sorted lists of costs, by their sum, which is below `bound`."""
    olds, news = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    levels = [(cost, np.flatnonzero(first == cost)) for cost in np.unique(first).tolist()]
    for total in range(min(bound, int(first.max(initial=0) + second.max(initial=0)) + 1)):
        for cost, old in levels:
            begin, end = np.searchsorted(second, [total - cost, total - cost + 1])
            if most > 0 and end > begin:
                which_old, which_new = np.divmod(np.arange(min(most, len(old) * (end - begin))), end - begin)
                olds.append(old[which_old])
                news.append(begin + which_new)
                most -= len(which_old)
    return np.concatenate(olds), np.concatenate(news)
