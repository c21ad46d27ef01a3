"""Lists what the holes of a scheme may hold: the entries of banks, grown on samples of their variables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.specs import Exact
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.compiled_grammar import MOST_OTHER_LEAVES
from stlisp.search.enumerate.context import HIDDEN, Context, Leaf
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.values import Column, Frozen, all_parts, is_error
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import Type, is_function, substitute
from stlisp.types.tree import Local

POINTS = 32
ROWS_POOLED = 24
POOLED, POOLED_RESULTS = 0.5, 0.85  # the share of samples from the rows; the rest are values of entries
CONSTANTS_SHARE = 16  # a hole that sees no more than constants gets this much less effort

Pool = dict[Type, list[Frozen]]


class Offer(NamedTuple):
    """Holds a closed bank, the variables among its leaves, and its entries of one type."""

    bank: Bank
    variables: list[Local]
    entries: Numbers


def _pool(typed_values: Sequence[tuple[Type, Frozen]]) -> Pool:
    pool: Pool = {}
    for typed in typed_values:
        for type_, value in all_parts(*typed) if not is_error(typed[1]) else ():
            pool.setdefault(type_, []).append(value)
    return pool


class Sampler:
    def __init__(self, goal: Goal[Exact], scheme: RecursionScheme, smallest: int) -> None:
        self._goal, self._scheme, self._smallest, self._grammar = goal, scheme, smallest, goal.bank.grammar
        self._chance = np.random.default_rng(goal.bank.meter.run.random_state(goal.effort))
        leaves = goal.context.leaves
        self._pools = {row: _pool([(x.type, x.values[row]) for x in leaves]) for row in goal.bank.sample}
        self._results = _pool([(goal.spec.type, value) for value in goal.spec.values[:ROWS_POOLED]])

    def offer(self, bound: Sequence[Local], type_: Type, effort: int) -> Offer:
        """Grows a bank over the variables that are bound at a hole."""
        goal, variables = self._goal, self._variables(bound)
        context = self._context(bound, variables)
        effort //= 1 if any(leaf.cost for leaf in context.leaves) else CONSTANTS_SHARE
        with goal.solver.whole_bank(goal, context, effort) as bank:
            entries = bank.entries(type_, effort, goal.bound - self._scheme.cost)
        return Offer(bank, variables, entries)

    def _variables(self, bound: Sequence[Local]) -> list[Local]:
        """Keeps the innermost of the variables that can be given sample values."""
        types = {local: substitute(local.type, {}) for local in {each.name: each for each in bound}.values()}
        usable = [each for each, t in types.items() if t in self._grammar.numbers and not is_function(t)]
        return usable[-MOST_OTHER_LEAVES:]

    def _context(self, bound: Sequence[Local], variables: Sequence[Local]) -> Context:
        whole, sample = self._goal.context, self._goal.bank.sample
        costs = {**self._scheme.costs, **{local.name: HIDDEN for local in bound}}
        rows = [sample[point % len(sample)] for point in range(POINTS if variables else len(sample))]
        named = zip(whole.names, whole.select(rows).leaves, strict=True)
        arguments = [leaf._replace(cost=costs.get(name, leaf.cost)) for name, leaf in named]
        leaves = (*arguments, *(self._leaf(local, rows) for local in variables))
        return Context(leaves, self._grammar.costs_with_if)

    def _leaf(self, local: Local, rows: Sequence[int]) -> Leaf:
        scheme, type_ = self._scheme, substitute(local.type, {})
        datum, values = scheme.calls.get(local.name, Symbol(local.name)), self._samples(local, rows)
        if any(map(is_error, values)):
            return Leaf(datum, type_, HIDDEN, (0,) * len(rows))
        return Leaf(datum, type_, scheme.costs.get(local.name, 1), values)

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
            values[0] = base.values[self._smallest]
        sound = [value for value in values if not is_error(value)] or values
        return tuple(sound[at % len(sound)] if is_error(value) else value for at, value in enumerate(values))
