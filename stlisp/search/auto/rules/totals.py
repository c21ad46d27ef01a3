"""The rule for a number or a truth that sums up a list: `count`, `sum` or `mean` of a `map`, `any?`, `all?`.

The examples do not say what each item adds. So a bank is grown with a row for each item, and each entry and
test in it is totalled by example, all at once. The lambda then costs only what its body does.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LONGEST_LIST
from stlisp.search.auto.bank import Bank
from stlisp.search.auto.goals import Leaf, Term
from stlisp.search.auto.layout import MOST_COST, Numbers
from stlisp.search.auto.rules.arithmetic import SMALL, numbers
from stlisp.search.auto.rules.sources import Body, Source, candidates, sources
from stlisp.search.auto.rules.tests import Tests, numbers_of, whole_bank
from stlisp.search.auto.solver import LEAST_EFFORT, Task
from stlisp.search.auto.values import as_lists, evidence, is_error, is_list
from stlisp.types.terms import BOOL, FLOAT, INT

Matrix = NDArray[np.float64]

SOURCES_READ, SOURCES_TRIED = 16, 5
SPARE_EQUATIONS = 4
PIECES_READ = 100
MOST_ITEMS = 400
ENOUGH_BITS = 44
FITS_RUN = 6
RETRIES = 3
TICKS_PER_VALUE = 100
TICKS_PER_PAIR = 12  # of a test and a value
_REARRANGEMENTS = (
    "reverse",
    "sort",
    "map",
    "filter",
    "list",
    None,
)  # a lambda does as well on what these are given


def summarised(task: Task) -> Iterator[Term]:
    for rank, source in enumerate(sources(task, _likeliest(task))):
        effort = task.effort // (2 + 3 * rank) // (4 if is_list(task.goal.type) else 1)
        if effort < LEAST_EFFORT:
            return
        if task.goal.type == INT:
            yield from _by_items_own_worth(task, source)
        yield from _over(task, source, effort)


def _likeliest(task: Task) -> Numbers:
    """Cheap lists of varied types and lengths, other than those that only rearrange another."""
    bank, (entries, lengths) = task.bank, candidates(task, 1 / 16)
    wanted, types = bank.sampled(task.goal.values), bank.store.entries["type"]
    read = np.sort(
        np.concatenate(
            [
                np.zeros(0, int),
                *(
                    np.flatnonzero(types[entries] == each)[:SOURCES_READ]
                    for each in np.unique(types[entries])
                ),
            ]
        )
    )
    ranked: dict[tuple[int, bytes], tuple[int, int]] = {}
    for entry, row in zip(entries[read].tolist(), lengths[read], strict=True):
        key = int(types[entry]), row.tobytes()
        is_possible = len(set(wanted[row == 0].tolist())) <= 1 and len(set(row.tolist())) + row.max() > 4
        if is_possible and bank.head(entry) not in _REARRANGEMENTS and key not in ranked:
            ranked[key] = bank.cost(entry) + 4 * sum(other == key[0] for other, _ in ranked), entry
    return np.array([entry for _, entry in sorted(ranked.values())[:SOURCES_TRIED]], np.int32)


def _by_items_own_worth(task: Task, source: Source) -> Iterator[Term]:
    """With more examples than distinct items, what each item adds is the solution of a linear system."""
    items = list(dict.fromkeys(item for items in source.lists for item in items))
    if not 1 < len(items) <= len(source.lists) - SPARE_EQUATIONS or not task.write.has("sum", "count"):
        return
    counts = np.array([[tally[item] for item in items] for tally in map(Counter, source.lists)], np.float64)
    wanted = numbers(task, task.goal.values)
    worths = np.round(np.linalg.lstsq(counts, wanted, rcond=None)[0])
    if (counts @ worths == wanted).all():
        worth = dict(zip(items, map(int, worths), strict=True))
        is_count, term = set(worth.values()) <= {0, 1}, task.bank.term(source.entry)
        body = Body(
            [(source.item, source.lists, "")],
            BOOL if is_count else INT,
            [[worth[item] for item in items] for items in source.lists],
        )
        if function := body.solve(task, 1 / 2, 3 + source.cost):
            yield (
                task.write.call("count", function, term)
                if is_count
                else task.write.call("sum", task.write.call("map", function, term))
            )


def _over(task: Task, source: Source, effort: int) -> Iterator[Term]:
    """Works on some rows, and takes in those on which its answers fail."""
    rows = _first_rows(task, source)
    for _ in range(RETRIES):
        lists = [items if row in rows else () for row, items in enumerate(source.lists)]
        context, _goal, variables = Body([(source.item, lists, "")], source.item, lists).posed(task)
        if not any(lists):
            return
        with whole_bank(task, context, effort) as bank:
            kind = _Pieces if is_list(task.goal.type) else _Totals
            fits = sorted(
                kind(task, bank, source, sorted(rows), variables, effort).fits(),
                key=lambda term: term.cost,
            )
        failures = []
        for term in (term for term in fits[:FITS_RUN] if term.cost < task.bound):
            if not (wrong := _wrong_rows(task, term)):
                yield term
                return
            failures.append(min(wrong, key=lambda row: len(source.lists[row])))
        if not set(failures) - rows:
            return
        rows.update(failures)


def _first_rows(task: Task, source: Source) -> set[int]:
    rows, items = list[int](), 0
    others = sorted(range(len(source.lists)), key=lambda row: abs(len(source.lists[row]) - 5))
    for row in dict.fromkeys([*task.bank.sample, *others]):
        if (
            items + len(source.lists[row]) <= MOST_ITEMS
            and evidence(task.goal.select(rows).values) < ENOUGH_BITS
        ):
            rows.append(row)
            items += len(source.lists[row])
    return set(rows)


def _wrong_rows(task: Task, term: Term) -> list[int]:
    pairs = enumerate(zip(task.write.run(term, task.context), task.goal.values, strict=True))
    return [
        row
        for row, pair in pairs
        if pair[0] != pair[1] and (is_error(pair[0]) or not task.write.is_same(task.goal.type, *pair))
    ]


def _matches(task: Task, got: Matrix, wanted: Matrix) -> NDArray[np.bool_]:
    tolerance = task.solver.vocabulary.problem.settings.tolerance * (task.goal.type == FLOAT)
    return np.abs(got - wanted) <= tolerance * np.where(wanted, np.abs(wanted), 1)


class _Items:
    """A bank whose rows are the items of a source in some of the task's rows."""

    def __init__(
        self, task: Task, bank: Bank, source: Source, rows: list[int], variables: list[Leaf], effort: int
    ) -> None:
        self._task, self._bank, self._variables, self._effort = task, bank, variables, effort
        self._source, self._write, self._goal = (
            task.bank.term(source.entry),
            task.write,
            task.goal.select(rows),
        )
        self._sizes = np.array([len(source.lists[row]) for row in rows])
        self._membership = np.repeat(np.eye(len(rows)), self._sizes, axis=0)  # by item and example

    def _function(self, body: Term) -> Term:
        return self._write.function(self._variables, body)


class _Pieces(_Items):
    def fits(self) -> Iterator[Term]:
        """An entry whose lists have the right lengths in all, and then the right items."""
        bank, wanted = self._bank, as_lists(self._goal.values)
        entries = bank.entries(self._goal.type, self._effort, MOST_COST, self._effort // TICKS_PER_VALUE)
        lengths = (bank.words(entries) & LONGEST_LIST)[:, np.argsort(bank.sample)] @ self._membership
        for entry in entries[(lengths == list(map(len, wanted))).all(axis=1)][:PIECES_READ].tolist():
            pieces = bank.column(entry)
            if (
                self._write.has("flat-map")
                and not any(map(is_error, pieces))
                and [*chain(*as_lists(pieces))] == [*chain(*wanted)]
            ):
                yield self._write.call("flat-map", self._function(bank.term(entry)), self._source)


class _Totals(_Items):
    def __init__(
        self, task: Task, bank: Bank, source: Source, rows: list[int], variables: list[Leaf], effort: int
    ) -> None:
        super().__init__(task, bank, source, rows, variables, effort)
        self._wanted = numbers(task, self._goal.values).astype(np.float64)
        self._tests = Tests(task.write, bank, effort // (1 if task.goal.type == BOOL else 3))
        usable = np.flatnonzero(~self._tests.failing.any(axis=1))
        self._usable = usable[np.argsort(self._tests.costs[usable], kind="stable")]

    def fits(self) -> Iterator[Term]:
        term, truths = self._task.goal.type, self._tests.truths[self._usable]
        counts = truths.astype(np.float32) @ self._membership.astype(np.float32)
        totals = (
            {"any?": counts > 0, "all?": counts == self._sizes}
            if term == BOOL
            else {"count": counts}
            if term == INT
            else {}
        )
        for name in filter(self._write.has, totals):
            for index in self._usable[(totals[name] == self._wanted).all(axis=1)][:FITS_RUN].tolist():
                yield self._write.call(name, self._function(self._test(index)), self._source)
        if term != BOOL and self._write.has("sum"):
            entries = self._bank.entries(term, self._effort, MOST_COST, self._effort // TICKS_PER_VALUE)
            values = numbers_of(self._bank, entries, term)
            is_sound = (np.abs(values) < SMALL >> 12).all(axis=1)
            yield from self._sums(entries[is_sound].tolist(), values[is_sound])
            yield from (
                self._conditional_sums(entries[is_sound].tolist(), values[is_sound])
                if term == INT and self._write.has("if")
                else ()
            )

    def _sums(self, entries: list[int], values: Matrix) -> Iterator[Term]:
        sums = values @ self._membership
        totals = (
            {"sum": sums, "mean": sums / self._sizes}
            if self._task.goal.type == FLOAT and self._sizes.all()
            else {"sum": sums}
        )
        for name in filter(self._write.has, totals):
            for index in np.flatnonzero(_matches(self._task, totals[name], self._wanted).all(axis=1))[
                :2
            ].tolist():
                yield self._write.call(name, self._mapped(self._bank.term(entries[index]), self._source))

    def _conditional_sums(self, entries: list[int], values: Matrix) -> Iterator[Term]:
        """Of `(if test a b)`. Random weights for the examples make each total one number, so a and b meet."""
        pairs = self._effort // TICKS_PER_PAIR
        values = values[: 2 * int(pairs**0.5)]
        tests = self._usable[: pairs // max(1, len(values))]
        weights = np.random.default_rng(0).integers(1, 1 << 16, len(self._wanted)).astype(np.float64)
        weighted = values * (self._membership @ weights)
        chosen = (self._tests.truths[tests].astype(np.float64) @ weighted.T).astype(
            np.int64
        )  # by test and entry
        needed = chosen + (self._wanted @ weights - weighted.sum(axis=1)).astype(np.int64)
        salts = np.random.default_rng(1).integers(1 << 62, size=(len(tests), 1))
        _, thens, otherwises = np.intersect1d(chosen + salts, needed + salts, return_indices=True)
        self._bank.meter.spend(6 * chosen.size)
        test, then, otherwise = *np.divmod(thens, max(1, len(values))), otherwises % max(1, len(values))
        costs = self._bank.costs(np.array(entries, np.int32))
        for index in np.argsort(
            self._tests.costs[tests[test]] + costs[then] + costs[otherwise], kind="stable"
        )[:FITS_RUN]:
            condition, a = self._test(int(tests[test[index]])), self._bank.term(entries[then[index]])
            if values[otherwise[index]].any():
                body = self._write.call("if", condition, a, self._bank.term(entries[otherwise[index]]))
                yield self._write.call("sum", self._mapped(body, self._source))
            else:
                yield self._write.call(
                    "sum",
                    self._mapped(a, self._write.call("filter", self._function(condition), self._source)),
                )

    def _mapped(self, body: Term, source: Term) -> Term:
        is_identity = body.datum is self._variables[0].datum
        return source if is_identity else self._write.call("map", self._function(body), source)

    def _test(self, index: int) -> Term:
        test = self._tests.term(index)
        return self._write.negated(test) if self._tests.is_negated(index) else test
