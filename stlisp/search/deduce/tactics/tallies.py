"""Totals, by example, the entries and tests of a bank whose rows are the items of the examples' lists."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.information import SAFE_MARGIN
from stlisp.search.deduce.specs import Exact, Numeric, Series, Spec
from stlisp.search.deduce.tactics.tests import Tests, numbers_of
from stlisp.search.deduce.terms import Term, term_of
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.context import Leaf
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.syntax.datum import Literal
from stlisp.syntax.printer import flat
from stlisp.types.terms import BOOL, FLOAT, INT

TICKS_PER_VALUE = 100
TICKS_PER_PAIR, MOST_PAIRS = 12, 1_000_000  # of a test and a value
PRODUCTS_PER_TICK = 100  # in a product of matrices
FITS_WRITTEN = 6  # of each form, since one of several thresholds may be round
ADDENDS_FILTERED = 8
LARGEST_ADDEND, LARGEST_WEIGHT = 2**28, 2**16  # weighted totals of smaller ints are exact as floats

_EXTREMES: dict[str, np.ufunc] = {"maximum": np.maximum, "minimum": np.minimum}


class Traversal(NamedTuple):
    """Writes a lambda over one list, or over two together."""

    write: Writer
    variables: Sequence[Leaf]
    lists: Sequence[Term]

    def mapped(self, body: Term) -> Term:
        if len(self.lists) == 1 and flat(body.datum) == flat(self.variables[0].datum):
            return self.lists[0]
        return self._call("map" if len(self.lists) == 1 else "zip-with", body)

    def chosen(self, test: Term, body: Term) -> Term:
        """Maps over the items of a single list that pass the test."""
        return self._replace(lists=[self._call("filter", test)]).mapped(body)

    def quantified(self, name: str, test: Term) -> Term:
        """Writes `count`, `any?` or `all?`."""
        if len(self.lists) == 1:
            return self._call(name, test)
        sought = Term(Literal(name != "all?"), 0)
        found = self.write.call("occurrences" if name == "count" else "contains?", sought, self.mapped(test))
        return self.write.negated(found) if name == "all?" else found

    def _call(self, name: str, body: Term) -> Term:
        return self.write.call(name, self.write.function(self.variables, body), *self.lists)


class Tally:
    """`sizes` says how many of the bank's rows each row of the spec has."""

    def __init__(
        self, bank: Bank, over: Traversal, spec: Numeric, sizes: Sequence[int], goal: Goal[Spec]
    ) -> None:
        self._bank, self._over, self._call, self._spec = bank, over, over.write.call, spec
        self._effort = goal.effort
        self._bound = goal.bound - USUAL_COST - sum(each.cost for each in over.lists)
        self._sizes = np.array(sizes)
        self._membership = np.repeat(np.eye(len(sizes)), sizes, axis=0)  # by item and example
        self._tests = Tests(over.write, bank, goal.effort // (1 if spec.type == BOOL else 3), self._bound)
        self._sound = np.flatnonzero(~self._tests.failing.any(axis=1))
        self._truths, self._costs = self._tests.truths[self._sound], self._tests.costs[self._sound]

    def fits(self) -> Iterator[Term]:
        spec, is_single = self._spec, len(self._over.lists) == 1
        yield from self._counts() if spec.type != FLOAT else ()
        if spec.type == BOOL:
            return
        entries = self._bank.entries(spec.type, self._effort, self._bound, self._effort // TICKS_PER_VALUE)
        values = numbers_of(self._bank, entries, spec.type)
        is_sound = (np.abs(values) < LARGEST_ADDEND).all(axis=1)
        entries, values = entries[is_sound], values[is_sound]
        yield from self._summaries(entries, values)
        yield from self._filtered(entries[:ADDENDS_FILTERED], values[:ADDENDS_FILTERED]) if is_single else ()
        is_whole = isinstance(spec, Exact) and spec.type == INT
        if is_whole and len(entries) and max(map(abs, spec.values)) < LARGEST_ADDEND:
            # Random weights for the examples make all the totals of a lambda one number.
            weights = np.random.default_rng(0).integers(1, LARGEST_WEIGHT, len(spec)).astype(np.float64)
            by_item, wanted = self._membership @ weights, float(spec.bounds[0] @ weights)
            yield from self._conditional_sums(entries, values * by_item, wanted)
            yield from self._under_two_tests(entries[0], values[0], by_item, wanted) if is_single else ()

    def _right(self, totals: Series) -> list[int]:
        """Gives the first few lines that meet the spec."""
        is_right = self._spec.holds(totals, self._bank.grammar.tolerance).all(axis=1)
        return [int(line) for line in np.flatnonzero(is_right)[:FITS_WRITTEN]]

    def _test(self, line: int) -> Term:
        return self._tests.term(int(self._sound[line]))

    def _counts(self) -> Iterator[Term]:
        counts = self._truths.astype(np.float32) @ self._membership.astype(np.float32)
        truths = {"any?": counts > 0, "all?": counts == self._sizes}
        for name, totals in ({"count": counts} if self._spec.type == INT else truths).items():
            yield from (self._over.quantified(name, self._test(line)) for line in self._right(totals))

    def _totals(self, sums: Series, counts: Series) -> dict[str, Series]:
        return {"sum": sums, "mean": sums / counts} if self._spec.type == FLOAT else {"sum": sums}

    def _summaries(self, entries: Numbers, values: Series) -> Iterator[Term]:
        totals = self._totals(values @ self._membership, self._sizes)
        starts = np.cumsum(self._sizes) - self._sizes
        if self._sizes.all():
            totals |= {name: extreme.reduceat(values, starts, axis=1) for name, extreme in _EXTREMES.items()}
        for name in totals:
            for entry in entries[self._right(totals[name])[:2]]:
                yield self._call(name, self._over.mapped(term_of(self._bank, entry)))

    def _filtered(self, entries: Numbers, values: Series) -> Iterator[Term]:
        """Totals a cheap entry over the items that pass any one of the tests."""
        truths = self._truths.astype(np.float64)
        counts = truths @ self._membership
        self._bank.meter.spend(truths.size * len(entries) // PRODUCTS_PER_TICK)
        for entry, own in zip(entries.tolist(), values, strict=True):
            for name, totals in self._totals(truths @ (self._membership * own[:, None]), counts).items():
                for line in self._right(totals):
                    yield self._call(name, self._over.chosen(self._test(line), term_of(self._bank, entry)))

    def _conditional_sums(self, entries: Numbers, weighted: Series, wanted: float) -> Iterator[Term]:
        """Sums `(if test a b)`. Under each test, the total of a meets what b leaves of the result."""
        pairs = min(self._effort // TICKS_PER_PAIR, MOST_PAIRS)
        weighted = weighted[: 2 * math.isqrt(pairs)]
        truths, width = self._truths[: pairs // len(weighted)], len(weighted)
        chosen = (truths.astype(np.float64) @ weighted.T).astype(np.int64)  # by test and entry
        needed = chosen + (wanted - weighted.sum(axis=1)).astype(np.int64)
        salts = np.random.default_rng(0).integers(1 << 62, size=(len(truths), 1))  # keep the tests apart
        _, thens, otherwises = np.intersect1d(chosen + salts, needed + salts, return_indices=True)
        self._bank.meter.spend(TICKS_PER_PAIR * chosen.size // 2)
        test, then, otherwise = thens // width, thens % width, otherwises % width
        costs = self._costs[test] + self._bank.costs(entries[then]) + self._bank.costs(entries[otherwise])
        for index in np.argsort(costs, kind="stable")[:FITS_WRITTEN]:
            condition = self._test(test[index])
            a, b = (term_of(self._bank, entries[each[index]]) for each in (then, otherwise))
            if weighted[otherwise[index]].any() or len(self._over.lists) > 1:
                yield self._call("sum", self._over.mapped(self._call("if", condition, a, b)))
            else:
                yield self._call("sum", self._over.chosen(condition, a))

    def _under_two_tests(self, entry: int, values: Series, by_item: Series, wanted: float) -> Iterator[Term]:
        """Counts, or sums one entry. It tries no more pairs of tests than the examples can tell apart."""
        safe = 2 ** min(self._spec.evidence - SAFE_MARGIN, MOST_PAIRS.bit_length())
        most = math.isqrt(int(min(safe, PRODUCTS_PER_TICK * self._effort // len(values))))
        truths = self._truths[:most].astype(np.float64)
        self._bank.meter.spend(truths.size * len(truths) // PRODUCTS_PER_TICK)
        for is_count, weights in (True, by_item), (False, by_item * values):
            both, alone = (truths * weights) @ truths.T, truths @ weights
            for name, totals in ("and", both), ("or", alone[:, None] + alone - both):
                pairs = np.argwhere(np.triu(totals == wanted, 1))
                for pair in pairs[np.argsort(self._costs[pairs].sum(axis=1), kind="stable")[:1]].tolist():
                    test = self._call(name, *map(self._test, pair))
                    chosen = self._over.chosen(test, term_of(self._bank, entry))
                    yield self._over.quantified("count", test) if is_count else self._call("sum", chosen)
