"""Fills a scheme's holes with entries of banks, one hole at a time, and runs the programs as they grow.

Each hole has a bank, grown on sample values of the variables that it sees. A program with open holes is run
until it reaches one, as in the live evaluation of Lubin, Collins, Omar and Chugh's Smyth (2020). It is
dropped if a row refutes it, and the rows that it already gets right pay towards its cost. The hole that the
smallest row reaches first is filled next.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.information import doubt
from stlisp.search.deduce.schemes import RecursionScheme
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate import queries
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.compiled_grammar import MOST_OTHER_LEAVES
from stlisp.search.enumerate.context import HIDDEN, Context, Leaf
from stlisp.search.enumerate.layout import ENTRY, FIRST_LEAF, MOST_OPERANDS, NONE, Numbers
from stlisp.search.enumerate.sizing import STEPS_PER_ITEM
from stlisp.search.evaluate.values import Column, Frozen, all_parts, extent_of, is_error
from stlisp.search.grammar.anatomy import is_recursive
from stlisp.search.grammar.costs import BITS_PER_COST, USUAL_COST
from stlisp.search.kernels.arrays import Records
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import Type, is_function, substitute
from stlisp.types.tree import Local

POINTS = 32
UNVISITED_COST = 3  # of a part of a recursive value, which programs mostly only recur on
ROWS_POOLED = 24
POOLED, POOLED_RESULTS = 0.5, 0.85  # the share of samples from the rows; the rest are values of entries
TICKS_PER_PROGRAM = 80
SMALL_ROWS = 12  # those that a program with open holes is run on
LEAST_STEPS = 100
FITS_WRITTEN = 8

Pool = dict[Type, list[Frozen]]
Table = tuple[Records, Numbers]  # entries, and their children


class Choices(NamedTuple):
    """Holds a hole's candidates, cheapest first."""

    bank: Bank
    entries: Numbers


def _pool(typed_values: Sequence[tuple[Type, Frozen]]) -> Pool:
    pool: Pool = {}
    for typed in typed_values:
        for type_, value in all_parts(*typed) if not is_error(typed[1]) else ():
            pool.setdefault(type_, []).append(value)
    return pool


def fillings(scheme: RecursionScheme, rows: Sequence[int], goal: Goal[Exact]) -> Iterator[Term]:
    """`goal` is that of the whole body, and `rows` are its rows' numbers in the problem."""
    if scheme.cost + USUAL_COST * len(scheme.block.holes) < goal.bound:
        yield from _Filler(goal, scheme, rows).terms()


class _Filler:
    def __init__(self, goal: Goal[Exact], scheme: RecursionScheme, rows: Sequence[int]) -> None:
        self._goal, self._scheme = goal, scheme
        self._grammar, self._meter = goal.bank.grammar, goal.bank.meter
        self._chance = np.random.default_rng(self._meter.run.random_state(goal.effort))
        self._rows, leaves = np.array(rows, np.int32), goal.context.leaves
        self._pools = {row: _pool([(x.type, x.values[row]) for x in leaves]) for row in goal.bank.sample}
        self._results = _pool([(goal.spec.type, value) for value in goal.spec.values[:ROWS_POOLED]])
        columns = [*((leaf.type, leaf.values) for leaf in leaves), (goal.spec.type, goal.spec.values)]
        self._extents = [sum(extent_of(t, values[row]) for t, values in columns) for row in range(len(rows))]
        self._smallest = sorted(range(len(rows)), key=self._extents.__getitem__)

    def terms(self) -> Iterator[Term]:
        choices = list(map(self._choices, range(len(self._scheme.block.holes))))
        if all(len(entries) for _, entries in choices):
            offsets = np.cumsum([0, *(bank.store.census["entries"][0] for bank, _ in choices)]).tolist()
            programs, costs = self._programs(choices, offsets)
            for program, cost in zip(
                (programs[:FITS_WRITTEN] - offsets[:-1]).tolist(), costs.tolist(), strict=False
            ):
                entries = tuple([(bank, entry) for (bank, _), entry in zip(choices, program, strict=True)])
                body = self._scheme.body([bank.datum(entry) for bank, entry in entries])
                yield Term(body, cost, doubt(cost, self._goal.spec.evidence), entries=entries)

    def _programs(self, choices: list[Choices], offsets: list[int]) -> tuple[Numbers, NDArray[np.int64]]:
        """Finds the programs that are right on every row, the cheapest first, and their costs."""
        goal, table, open_holes = self._goal, self._joint_table(choices, offsets), list(range(len(choices)))
        programs = np.array([open_holes], np.int32) + offsets[-1]
        costs = np.array([self._scheme.cost + len(choices)])
        worth = goal.spec.evidence / len(goal.spec) / BITS_PER_COST  # of a row that is right
        while True:
            outcomes = self._run(table, programs, self._smallest[:SMALL_ROWS])
            scores = costs - np.round(worth * outcomes["right"]).astype(np.int64)
            kept = np.flatnonzero((outcomes["right"] != NONE) & (costs < goal.bound))
            kept = kept[np.argsort(scores[kept], kind="stable")]
            programs, costs, scores = programs[kept], costs[kept], scores[kept]
            if not open_holes or not len(kept):
                break
            reached = int(outcomes["hole"][kept[0]])
            hole = reached if reached in open_holes else open_holes[0]
            open_holes.remove(hole)
            bank, entries = choices[hole]
            own = bank.costs(entries) - 1
            old, new = _cheapest_pairs(scores - scores[0], own, goal.effort // TICKS_PER_PROGRAM)
            programs, costs = programs[old], costs[old] + own[new]
            programs[:, hole] = entries[new] + offsets[hole]
        order = np.argsort(costs, kind="stable")
        kept = order[self._run(table, programs[order], self._smallest)["right"] == len(self._rows)]
        return programs[kept], costs[kept]

    def _run(self, table: Table, programs: Numbers, rows: list[int]) -> Records:
        """A program that the effort does not reach counts as refuted."""
        grammar, scoring = self._grammar, self._grammar.harness.scoring
        head = np.array([grammar.language.glue.frame, grammar.sketches[self._scheme.block]], np.int32)
        if self._scheme.subject is not None:
            limit = LEAST_STEPS + STEPS_PER_ITEM * self._extents[rows[-1]]
            scoring = scoring._replace(step_limit=min(scoring.step_limit, limit))
        allowed = programs[: self._meter.run.allowance]
        batch = queries.Programs(grammar.language.templates, *table, head, allowed, grammar.candidate)
        trial = queries.Trial(scoring, self._rows[rows], self._goal.effort)
        outcomes = np.zeros(len(programs), queries.OUTCOME)
        outcomes["right"] = NONE
        done, ticks = queries.try_programs(grammar.runtime.address, batch, grammar.scratch, trial, outcomes)
        self._meter.spend(ticks, done)
        return outcomes

    def _choices(self, hole: int) -> Choices:
        """A hole that sees no more than constants needs little."""
        goal, block = self._goal, self._scheme.block
        context = self._context(block.bound[hole])
        has_leaves = any(leaf.cost for leaf in context.leaves)
        effort = goal.effort // (max(2, len(block.holes)) if has_leaves else 32)
        with goal.solver.whole_bank(goal, context, effort) as bank:
            type_ = substitute(block.holes[hole].type, {})
            return Choices(bank, bank.entries(type_, effort, goal.bound - self._scheme.cost))

    def _variables(self, bound: Sequence[Local]) -> list[Local]:
        """Keeps the innermost of the variables that can be given sample values."""
        types = {local: substitute(local.type, {}) for local in {each.name: each for each in bound}.values()}
        usable = [each for each, t in types.items() if t in self._grammar.numbers and not is_function(t)]
        return usable[-MOST_OTHER_LEAVES:]

    def _context(self, bound: Sequence[Local]) -> Context:
        scheme, whole, sample = self._scheme, self._goal.context, self._goal.bank.sample
        variables, hidden = self._variables(bound), {local.name for local in bound}
        if scheme.subject is not None and scheme.hides_subject:
            hidden.add(whole.names[scheme.subject])
        rows = [sample[point % len(sample)] for point in range(POINTS if variables else len(sample))]
        named = zip(whole.names, whole.select(rows).leaves, strict=True)
        arguments = [leaf._replace(cost=HIDDEN) if name in hidden else leaf for name, leaf in named]
        leaves = (*arguments, *(self._leaf(local, rows) for local in variables))
        return Context(leaves, self._grammar.costs_with_if)

    def _leaf(self, local: Local, rows: Sequence[int]) -> Leaf:
        scheme, type_ = self._scheme, substitute(local.type, {})
        datum, values = scheme.calls.get(local.name, Symbol(local.name)), self._samples(local, rows)
        if any(map(is_error, values)):
            return Leaf(datum, type_, HIDDEN, (0,) * len(rows))
        is_part = is_recursive(type_) and type_ == self._goal.context.leaves[scheme.subject or 0].type
        cost = UNVISITED_COST if is_part and local.name not in scheme.results else 1
        return Leaf(datum, type_, cost, values)

    def _samples(self, local: Local, rows: Sequence[int]) -> Column:
        """Draws mostly parts of the arguments, or of the results if the variable holds such values.

        The first is that of the smallest row, so that all the variables are at their base case at once.
        """
        type_, is_result, values = substitute(local.type, {}), local.name in self._scheme.results, []
        for row, drawn in zip(rows, self._goal.bank.draw(type_, len(rows)), strict=True):
            pool = (self._results if is_result else self._pools[row]).get(type_) or self._results.get(type_)
            pool = pool or next((each[type_] for each in self._pools.values() if type_ in each), None)
            if pool and (
                is_error(drawn) or self._chance.random() < (POOLED_RESULTS if is_result else POOLED)
            ):
                values.append(pool[self._chance.integers(len(pool))])
            else:
                values.append(drawn)
        base = self._goal.spec if is_result else self._goal.context.leaves[self._scheme.subject or 0]
        if base.type == type_:
            values[0] = base.values[self._smallest[0]]
        sound = [value for value in values if not is_error(value)] or values
        return tuple(sound[at % len(sound)] if is_error(value) else value for at, value in enumerate(values))

    def _joint_table(self, choices: Sequence[Choices], offsets: Sequence[int]) -> Table:
        """Joins the entries of all the banks, and then one for each hole that is still open."""
        tables, children = [], []
        for (bank, _), offset, bound in zip(choices, offsets, self._scheme.block.bound, strict=False):
            count = bank.store.census["entries"][0]
            tables.append(table := bank.store.entries[:count].copy())
            for leaf, local in enumerate(self._variables(bound), self._grammar.language.arguments):
                table["template"][table["origin"] == FIRST_LEAF - leaf] = self._grammar.bound_leaves[local]
            children.append(bank.store.children[:count] + offset)
        tables.append(open_holes := np.zeros(len(choices), ENTRY))
        open_holes["template"] = self._grammar.open_holes[: len(choices)]
        children.append(np.zeros((len(choices), MOST_OPERANDS), np.int32))
        return np.concatenate(tables), np.concatenate(children)


def _cheapest_pairs(
    first: NDArray[np.int64], second: NDArray[np.int64], most: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Gives the indexes of at most `most` pairs from two sorted lists of costs, by their sums."""
    olds, news = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    levels = [(cost, np.flatnonzero(first == cost)) for cost in np.unique(first).tolist()]
    for total in range(int(first.max(initial=0) + second.max(initial=0)) + 1):
        for cost, old in levels:
            begin, end = np.searchsorted(second, [total - cost, total - cost + 1])
            if most > 0 and end > begin:
                which_old, which_new = np.divmod(np.arange(min(most, len(old) * (end - begin))), end - begin)
                olds.append(old[which_old])
                news.append(begin + which_new)
                most -= len(which_old)
    return np.concatenate(olds), np.concatenate(news)
