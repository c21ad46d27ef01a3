"""Holds the fillings of one scheme as numbered nodes, and runs programs that are made of them.

A program is a node for each hole. A node is an entry of a bank, or an open hole.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.information import doubt
from stlisp.search.deduce.schemes.choices import Offer, Sampler
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate import queries
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.layout import ENTRY, FIRST_LEAF, MOST_OPERANDS, Numbers
from stlisp.search.enumerate.sizing import STEPS_PER_ITEM
from stlisp.search.grammar.costs import BITS_PER_COST
from stlisp.search.kernels.arrays import Records
from stlisp.syntax.datum import Datum
from stlisp.types.terms import Type
from stlisp.types.tree import Local

Verdicts: TypeAlias = NDArray[np.int8]  # by program and row
Costs: TypeAlias = NDArray[np.int64]

LEAST_ROWS, SMALL_ROWS = 5, 12
LEAST_STEPS = 100
LEAST_WORTH = 4  # of a row, in bits: with less, no truth that is right would pay for a single call
TICKS_PER_PROGRAM = 80


class Rows:
    """The rows of the goal for the whole body, whose numbers in the problem are given."""

    def __init__(self, goal: Goal[Exact], numbers: Sequence[int]) -> None:
        self.numbers, self._spec = np.array(numbers, np.int32), goal.spec
        self.extents = goal.context.extents(goal.spec.type, goal.spec.values)
        self.smallest = np.argsort(self.extents, kind="stable")

    @cached_property
    def small(self) -> NDArray[np.intp]:
        """Gives the rows that programs meet first: the least few, which may be trivial, and a spread."""
        spread = self.smallest[LEAST_ROWS : max(SMALL_ROWS, 2 * len(self.smallest) // 3)]
        places = np.linspace(0, len(spread) - 1, min(len(spread), SMALL_ROWS - LEAST_ROWS)).round()
        return np.concatenate([self.smallest[:LEAST_ROWS], spread[places.astype(np.intp)]])

    @cached_property
    def worth(self) -> NDArray[np.float64]:
        """Says in units of cost how much it tells that a row is right."""
        bits = self._spec.surprises(range(len(self._spec)))
        return bits * max(self._spec.evidence, LEAST_WORTH * len(bits)) / (bits.sum() or 1) / BITS_PER_COST


class Programs:
    def __init__(self, goal: Goal[Exact], scheme: RecursionScheme, rows: Rows) -> None:
        self.goal, self.scheme, self.rows, self._grammar = goal, scheme, rows, goal.bank.grammar
        self._offers: dict[tuple[tuple[Local, ...], Type], Numbers] = {}
        self._sampler = Sampler(goal, scheme, int(rows.smallest[0]))
        self.size = 0
        self._nodes, self.children = np.zeros(0, ENTRY), np.zeros((0, MOST_OPERANDS), np.int32)
        self._banks: list[tuple[int, Bank]] = []  # each with the node of its first entry
        self.open = self._added(len(scheme.block.holes))
        self._nodes["template"][self.open] = self._grammar.open_holes[: len(self.open)]

    def offered(self, bound: tuple[Local, ...], type_: Type, effort: int) -> Numbers:
        """Gives the nodes that a hole with these variables may hold. Like holes share a bank."""
        if (bound, type_) not in self._offers:
            self._offers[bound, type_] = self._take_in(self._sampler.offer(bound, type_, effort))
        return self._offers[bound, type_]

    def _take_in(self, offer: Offer) -> Numbers:
        """Makes a node of each entry of a bank, and gives those that are on offer."""
        store, grammar = offer.bank.store, self._grammar
        first, count = self.size, int(store.census["entries"][0])
        new = self._added(count)
        self._banks.append((first, offer.bank))
        self._nodes[new], self.children[new] = store.entries[:count], store.children[:count] + first
        for leaf, local in enumerate(offer.variables, grammar.language.arguments):
            nodes = new[self._nodes["origin"][new] == FIRST_LEAF - leaf]
            self._nodes["template"][nodes] = grammar.bound_leaves[local]
        return offer.entries + first

    def costs(self, entries: Numbers) -> Costs:
        return self._nodes["cost"][entries].astype(np.int64)

    def run(self, programs: Numbers, rows: NDArray[np.intp], effort: int) -> Verdicts:
        """Runs each program until a row refutes it. A row that is not run counts as wrong."""
        grammar, scoring, meter = self._grammar, self._grammar.harness.scoring, self.goal.bank.meter
        head = np.array([grammar.language.glue.frame, grammar.sketches[self.scheme.block]], np.int32)
        if self.scheme.subject is not None:
            limit = LEAST_STEPS + STEPS_PER_ITEM * self.rows.extents[rows].max()
            scoring = scoring._replace(step_limit=min(scoring.step_limit, int(limit)))
        allowed, table = programs[: meter.run.allowance], (self._nodes, self.children)
        batch = queries.Programs(grammar.language.templates, *table, head, allowed, grammar.candidate)
        trial = queries.Trial(scoring, self.rows.numbers[rows], effort)
        verdicts = np.zeros((len(programs), len(rows)), np.int8)
        done, ticks = queries.try_programs(grammar.runtime.address, batch, grammar.scratch, trial, verdicts)
        meter.spend(ticks, done)
        return verdicts

    def term(self, program: Numbers, cost: int) -> Term:
        entries: list[tuple[Bank, int]] = []

        def written(node: int) -> Datum:
            first, bank = next(each for each in reversed(self._banks) if each[0] <= node)
            entries.append((bank, node - first))
            return bank.datum(node - first)

        body = self.scheme.body(list(map(written, program.tolist())))
        return Term(body, cost, doubt(cost, self.goal.spec.evidence), entries=tuple(entries))

    def _added(self, count: int) -> Numbers:
        first, self.size = self.size, self.size + count
        if self.size > len(self._nodes):
            self._nodes, self.children = (
                _grown(each, first, self.size) for each in (self._nodes, self.children)
            )
        self._nodes[first : self.size] = 0
        return np.arange(first, self.size, dtype=np.int32)


def _grown(array: Records, used: int, least: int) -> Records:
    larger = np.zeros((2 * least, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def cheapest_pairs(first: Costs, second: Costs, most: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Gives the indexes of at most `most` pairs from two sorted lists of costs, by their sums."""
    olds, news = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    levels = [(cost, np.flatnonzero(first == cost)) for cost in np.unique(first).tolist()]
    for total in range(int(first.max(initial=0) + second.max(initial=0)) + 1):
        for cost, old in levels if most > 0 else ():
            begin, end = np.searchsorted(second, [total - cost, total - cost + 1])
            if most > 0 and end > begin:
                which_old, which_new = np.divmod(np.arange(min(most, len(old) * (end - begin))), end - begin)
                olds.append(old[which_old])
                news.append(begin + which_new)
                most -= len(which_old)
    return np.concatenate(olds), np.concatenate(news)
