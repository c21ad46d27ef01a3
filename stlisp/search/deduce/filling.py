"""Fills an outline's holes with entries of banks, the cheapest combinations first, and runs each whole.

Each hole has a bank, grown on sample values of the variables that it sees. Holes are filled one at a time,
and a combination goes on only if it is right on the rows that run no other hole.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.arrays import Records
from stlisp.search.deduce.schemes import Outline
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate import queries
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.context import HIDDEN, Context, Leaf, Term, doubt
from stlisp.search.enumerate.layout import FIRST_LEAF, Numbers
from stlisp.search.enumerate.operations import MOST_OTHER_LEAVES
from stlisp.search.enumerate.sizing import STEPS_PER_ITEM
from stlisp.search.enumerate.values import Column, Frozen, all_parts, extent_of, is_error
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import Type, is_function, substitute
from stlisp.types.tree import Local

POINTS = 32
UNVISITED_COST = 3  # of a part of a recursive value, which programs mostly only recur on
ROWS_POOLED = 24
POOLED, POOLED_RESULTS = 0.5, 0.85  # the share of samples from the rows; the rest are values of entries
TICKS_PER_PROGRAM = 80
SMALL_ROWS = 6
TINY_ROW = 4  # one with fewer items tells too little to be run first
LIKELIEST = 3
LEAST_STEPS = 100

Pool = dict[Type, list[Frozen]]
Table = tuple[Records, Numbers]  # entries, and their children


class Choices(NamedTuple):
    """A hole's candidates, cheapest first."""

    bank: Bank
    entries: Numbers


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
        # A loop that counts its steps takes as long as its result, whatever its input.
        inputs = () if outline.first else task.context.leaves
        columns = [*((leaf.type, leaf.values) for leaf in inputs), task.goal]
        self._extents = [
            sum(extent_of(term, values[row]) for term, values in columns) for row in range(len(rows))
        ]
        self._smallest = sorted(range(len(rows)), key=self._extents.__getitem__)
        self._order = sorted(self._smallest, key=lambda row: self._extents[row] < TINY_ROW)

    def fill(self) -> Iterator[Term]:
        choices = [self._choices(hole) for hole in range(len(self._outline.block.holes))]
        if not all(len(entries) for _, entries in choices):
            return
        offsets = np.cumsum([0, *(bank.store.census["entries"][0] for bank, _ in choices[:-1])]).tolist()
        fillings, costs = self._combinations(choices, offsets)
        for filling, cost in zip((fillings[:2] - offsets).tolist(), costs.tolist(), strict=False):
            parts = [bank.term(entry).datum for (bank, _), entry in zip(choices, filling, strict=True)]
            yield Term(self._outline.body(parts), cost, doubt(cost, self._task.evidence))

    def _combinations(self, choices: list[Choices], offsets: list[int]) -> tuple[Numbers, NDArray[np.int64]]:
        """Those that are right, and their costs. A hole has its first choice until its turn comes."""
        table, first = self._joint_table(choices, offsets), len(self._outline.first)
        fillings = np.array([[entries[0] for _, entries in choices]], np.int32) + np.array(offsets, np.int32)
        costs = np.array([self._outline.cost + len(choices)])
        for stage, (hole, rows) in enumerate(self._stages(), 1):
            bank, entries = choices[hole]
            own = bank.costs(entries) - 1
            old, new = _cheapest_pairs(costs, own, self._effort // TICKS_PER_PROGRAM, self._task.bound)
            fillings, costs = fillings[old], costs[old] + own[new]
            fillings[:, hole] = entries[new] + offsets[hole]
            tested = self._smallest[:1] if stage == first - 1 else rows
            kept = (
                self._likeliest(table, fillings) if stage == first else self._right(table, fillings, tested)
            )
            fillings, costs = fillings[kept], costs[kept]
        return fillings, costs

    def _stages(self) -> Iterator[tuple[int, list[int]]]:
        """Each hole in turn, with the rows that can then first be run."""
        outline, subject = self._outline, self._task.context.leaves[self._outline.subject or 0]
        waiting = {row: outline.holes_run(subject.type, subject.values[row]) for row in self._order}
        left = set(range(len(outline.block.holes)))
        while left:
            nearest = left.intersection(outline.first) or min(
                filter(None, waiting.values()), key=len, default=left
            )
            hole = min(nearest, key=lambda each: (len(outline.block.bound[each]), each))
            left.remove(hole)
            yield hole, [row for row, holes in waiting.items() if holes == {hole}]
            waiting = {row: holes - {hole} for row, holes in waiting.items() if holes != {hole}}

    def _choices(self, hole: int) -> Choices:
        """A hole that sees no more than constants needs little."""
        task, block = self._task, self._outline.block
        context = self._context(block.bound[hole], hole in self._outline.first[:-1])
        has_leaves = any(leaf.cost for leaf in context.leaves)
        effort = self._effort // (max(2, len(block.holes)) if has_leaves else 32)
        with task.solver.bank(context, range(len(context.leaves[0].values)), 0, effort) as bank:
            term = substitute(block.holes[hole].type, {})
            return Choices(bank, bank.entries(term, effort, task.bound - self._outline.cost))

    def _variables(self, bound: Sequence[Local]) -> list[Local]:
        """The innermost of those that can be given sample values."""
        types = {local: substitute(local.type, {}) for local in {each.name: each for each in bound}.values()}
        usable = [
            local
            for local, term in types.items()
            if term in self._vocabulary.numbers and not is_function(term)
        ]
        return usable[-MOST_OTHER_LEAVES:]

    def _context(self, bound: Sequence[Local], is_base_case: bool) -> Context:
        outline, whole, sample = self._outline, self._task.context, self._task.bank.sample
        variables, hidden = self._variables(bound), {local.name for local in bound}
        if outline.subject is not None and (outline.hides_subject or is_base_case):
            hidden.add(whole.names[outline.subject])
        rows = [sample[point % len(sample)] for point in range(POINTS if variables else len(sample))]
        named = zip(whole.names, whole.select(rows).leaves, strict=True)
        arguments = [leaf._replace(cost=HIDDEN) if name in hidden else leaf for name, leaf in named]
        leaves = (*arguments, *(self._leaf(local, rows) for local in variables))
        return Context(leaves, self._vocabulary.costs_with_if)

    def _leaf(self, local: Local, rows: Sequence[int]) -> Leaf:
        outline, term = self._outline, substitute(local.type, {})
        datum, values = outline.calls.get(local.name, Symbol(local.name)), self._samples(local, rows)
        if any(map(is_error, values)):
            return Leaf(datum, term, HIDDEN, (0,) * len(rows))
        is_part = bool(outline.variants) and term == self._task.context.leaves[outline.subject or 0].type
        return Leaf(
            datum, term, UNVISITED_COST if is_part and local.name not in outline.results else 1, values
        )

    def _samples(self, local: Local, rows: Sequence[int]) -> Column:
        """Mostly parts of the arguments, or of the results if the variable holds such values.

        The first is that of the smallest row, so that all the variables are at their base case at once.
        """
        term, is_result, values = substitute(local.type, {}), local.name in self._outline.results, []
        for row, drawn in zip(rows, self._task.bank.draw(term, len(rows)), strict=True):
            pool = (self._results if is_result else self._pools[row]).get(term) or self._results.get(term)
            pool = pool or next((each[term] for each in self._pools.values() if term in each), None)
            if pool and (
                is_error(drawn) or self._chance.random() < (POOLED_RESULTS if is_result else POOLED)
            ):
                values.append(pool[self._chance.integers(len(pool))])
            else:
                values.append(drawn)
        base = self._task.goal if is_result else self._task.context.leaves[self._outline.subject or 0]
        if base.type == term:
            values[0] = base.values[self._smallest[0]]
        sound = [value for value in values if not is_error(value)] or values
        return tuple(
            sound[point % len(sound)] if is_error(value) else value for point, value in enumerate(values)
        )

    def _joint_table(self, choices: Sequence[Choices], offsets: Sequence[int]) -> Table:
        """The entries of all the banks, with each variable now one that the outline binds."""
        tables, children = [], []
        for (bank, _), offset, bound in zip(choices, offsets, self._outline.block.bound, strict=False):
            count = bank.store.census["entries"][0]
            tables.append(table := bank.store.entries[:count].copy())
            for leaf, local in enumerate(self._variables(bound), self._vocabulary.language.arguments):
                table["template"][table["origin"] == FIRST_LEAF - leaf] = self._vocabulary.bound_leaves[local]
            children.append(bank.store.children[:count] + offset)
        return np.concatenate(tables), np.concatenate(children)

    def _right(self, table: Table, fillings: Numbers, rows: list[int]) -> NDArray[np.intp]:
        """Those that are right on these rows. The small rows come first, under a low step limit."""
        kept = np.arange(len(fillings))
        for some in filter(None, (rows[:SMALL_ROWS], rows[SMALL_ROWS:])):
            kept = kept[self._passed(table, fillings[kept], some, 0) == len(some)]
        return kept

    def _likeliest(self, table: Table, fillings: Numbers) -> NDArray[np.intp]:
        """The few that are right on most of the small rows."""
        passed = self._passed(table, fillings, self._smallest[: SMALL_ROWS + 2], SMALL_ROWS - 2)
        best = np.argsort(-passed, kind="stable")[:LIKELIEST]
        return np.sort(best[passed[best] > 2])

    def _passed(self, table: Table, fillings: Numbers, rows: list[int], mistakes: int) -> Numbers:
        """How many rows each is right on; 0 for those that the effort did not reach."""
        vocabulary, meter = self._vocabulary, self._task.solver.meter
        head = np.array([vocabulary.language.glue.frame, vocabulary.outlines[self._outline.block]], np.int32)
        scoring, limit = vocabulary.harness.scoring, STEPS_PER_ITEM * max(self._extents[row] for row in rows)
        if self._outline.subject is not None:
            scoring = scoring._replace(step_limit=min(scoring.step_limit, LEAST_STEPS + limit))
        trial = queries.Trial(scoring, self._rows[rows], mistakes, 2 * self._effort)
        programs = queries.Programs(
            vocabulary.language.templates, *table, head, fillings[: meter.run.allowance], vocabulary.candidate
        )
        passed = np.zeros(len(fillings), np.int32)
        done, ticks = queries.try_programs(
            vocabulary.runtime.address, programs, vocabulary.desk, trial, passed
        )
        meter.spend(ticks, done)
        return passed


def _cheapest_pairs(
    first: NDArray[np.int64], second: NDArray[np.int64], most: int, bound: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The indexes of at most so many pairs from two sorted lists of costs, by their sum, up to `bound`."""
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
