"""Splits rows that have no one explanation into cases, by a decision list over tests of their shapes."""

from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from stlisp.search.transform.explaining import Explainer
from stlisp.search.transform.guards import guards
from stlisp.search.transform.operations import IF, Column, Operation
from stlisp.search.transform.pool import Derivation, Node, Pool, Rows, derived, node_of, union
from stlisp.types.terms import STRING, Type

SPLITS_TRIED, SPLITS_PURSUED, SPLITS_KEPT = 48, 4, 3
NUMBERS_TESTED, TESTS_KEPT = 3, 6


def _chosen(tests: Column, thens: Column, otherwises: Column) -> Column:
    rows = zip(tests, thens, otherwises, strict=True)
    return tuple([None if test is None else then if test else otherwise for test, then, otherwise in rows])


class Cases:
    def __init__(
        self, pool: Pool, explainer: Explainer, type_: Type, delimiters: Sequence[str], most_work: int
    ) -> None:
        self._most_work = pool.work + most_work
        self._pool, self._explainer, self._delimiters = pool, explainer, delimiters
        self._if = Operation(IF, (), type_, pool.operation.cost(IF, type_), _chosen)
        self._explained: dict[Rows, Node | None] = {}
        self._solved: dict[tuple[Rows, int], Node | None] = {}
        self._failed: list[set[int]] = []

    def solve(self, rows: Rows, cases: int) -> Node | None:
        """Returns the cheapest explanations of the rows that have at most so many cases."""
        if (rows, cases) not in self._solved:
            whole = self.explain(rows)
            found = list(whole.derivations) if whole else []
            if cases > 1 and len(rows) > 1:
                found += sorted(self._splits(rows, cases, whole), key=lambda each: each.cost)[:SPLITS_KEPT]
            self._solved[rows, cases] = node_of(found) if found else None
        return self._solved[rows, cases]

    def explain(self, rows: Rows) -> Node | None:
        """Skips rows of which some already had no explanation."""
        if rows not in self._explained:
            is_hopeless = any(each.issubset(rows) for each in self._failed)
            self._explained[rows] = found = None if is_hopeless else self._explainer.explain(rows)
            self._failed += [set(rows)] * (not found and not is_hopeless and len(rows) > 3)
        return self._explained[rows]

    def all_but_one(self) -> Node | None:
        """Explains all the rows but one, which may be mistyped, if they have no explanation together."""
        rows = self._pool.rows
        others = (rows[:place] + rows[place + 1 :] for place in range(len(rows)))
        found = [] if self.explain(rows) else list(filter(None, map(self.explain, others)))
        return min(found, key=lambda each: each.cost, default=None)

    def _splits(self, rows: Rows, cases: int, whole: Node | None) -> Iterator[Derivation]:
        """Pursues the sides of tests that explain their rows at the least cost for each.

        Any one row has an explanation, so such a side comes first only if no other can.
        """
        sides = self._sides(rows, whole, 1 + (len(rows) > 2)) or (
            [] if whole else self._sides(rows, whole, 1)[:1]
        )
        for _, test, passes, first, side, others in sides[:SPLITS_PURSUED]:
            if second := self.solve(others, cases - 1):
                if len(others) <= len(side):
                    second = self._like(first, others, second)
                else:
                    first = self._like(second, side, first)
                yield derived(self._if, test, *((first, second) if passes else (second, first)))

    def _sides(
        self, rows: Rows, whole: Node | None, fewest: int
    ) -> list[tuple[float, Node, bool, Node, Rows, Rows]]:
        sides = []
        for passing, test in self._partitions(rows):
            if self._pool.work > self._most_work:
                break
            if whole and test.cost + self._if.cost >= whole.cost:
                break
            failing = tuple(row for row in rows if row not in passing)
            for side, others in ((passing, failing), (failing, passing)):
                if len(side) >= fewest and (found := self.explain(side)):
                    sides.append(
                        ((found.cost + test.cost) / len(side), test, side is passing, found, side, others)
                    )
        return sorted(sides, key=lambda each: each[0])

    def _like(self, model: Node, rows: Rows, found: Node) -> Node:
        """Explains the rows again with the pieces of a larger case, since cases tend to differ little."""
        known: Container[Node] = set(model.lineage())
        again = self._explainer.explain(rows, known) if self.explain(rows) and found.type == STRING else None
        return again if again and again.cost < found.cost else found

    def _partitions(self, rows: Rows) -> list[tuple[Rows, Node]]:
        """Groups the tests by the rows that pass them, the cheapest first."""
        groups: dict[Rows, list[Node]] = {}
        for test in self._tests:
            truths = test.on(rows)
            if None not in truths and any(truths) and not all(truths):
                passing = tuple(row for row in rows if test.values[row])
                if passing in groups or len(groups) < SPLITS_TRIED:
                    groups.setdefault(passing, []).append(test)
        return [(passing, union(tests[:TESTS_KEPT])) for passing, tests in groups.items()]

    @cached_property
    def _tests(self) -> list[Node]:
        dates, numbers = self._explainer.dates, self._explainer.numbers
        tested = numbers.of_dates if dates.are_plain else numbers.read[:NUMBERS_TESTED]
        compared = dates.read if dates.are_plain else numbers.read
        return guards(self._pool, self._delimiters, tested, compared[:NUMBERS_TESTED])
