"""The order in which the openings are played: the cheapest first, so that an easy formula costs little."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from stlisp.search.regression.formula import Formula
from stlisp.search.regression.operators import DIVIDE, MULTIPLY, SQUARE
from stlisp.search.regression.sparse_regression import Ground, Openings
from stlisp.search.regression.table import Table
from stlisp.search.regression.target_transforms import BREEDING_VIEWS, COMMON_VIEWS, View, multipliers

FEW_ROWS, SOME_ROWS, MANY_ROWS = 96, 320, 1024
SMALL_BANK, MIDDLE_BANK, LARGE_BANK = 1500, 6000, 30_000  # terms, on few rows
SHORT_SUM = 5
MOST_PROFILED_INPUTS = 3


class Repertoire:
    """`moves` gives the formulas of each step. By its end, `grounds` has one of few rows and one of many."""

    def __init__(self, table: Table) -> None:
        self._table, self._ops = table, table.vocabulary.ops
        self._largest = (
            MIDDLE_BANK if table.vocabulary.called else LARGE_BANK
        )  # calls are slower than columns
        self._quick, self._thorough = (self._openings(rows) for rows in (FEW_ROWS, MANY_ROWS))
        self._catalogue = self._quick.catalogue(self._quick.inputs, self._ops)
        self._views = list(self._quick.views())
        self._multipliers: list[Formula] = []
        self.grounds: list[Ground] = []
        self.moves = map(list, self._moves())

    def other_views(self) -> list[View]:
        """On few rows, after the moves: those but the plain one that are worth breeding in."""
        multiplied = (
            view for each in self._multipliers[:1] for view in self._quick.views(each, COMMON_VIEWS)
        )
        return (
            [*list(self._quick.views(count=BREEDING_VIEWS))[1:], *multiplied]
            if self._table.vocabulary.is_scaled
            else []
        )

    def review(self, compounds: Sequence[Formula]) -> tuple[Ground, list[Formula]]:
        """Some of the openings again, with parts that have proved useful as further inputs."""
        quick = self._quick
        ground = quick.ground(quick.catalogue([*quick.inputs, *compounds], self._ops), MIDDLE_BANK)
        views = [*self._views[:1], *(view for each in self._multipliers for view in quick.views(each, 2))]
        sums = quick.sums(views, ground.plain, SHORT_SUM)
        return ground, [*quick.products(ground, True), *quick.profiles(ground, compounds), *sums]

    def _openings(self, rows: int) -> Openings:
        return Openings(self._table.vocabulary, self._table.sample(rows))

    def _moves(self) -> Iterator[Iterable[Formula]]:
        quick, views, common = self._quick, self._views, self._views[:COMMON_VIEWS]
        small = quick.ground(self._catalogue, SMALL_BANK)
        yield chain(self._thorough.linear(), quick.products(small, True), quick.sums(views[:1], small.plain))
        yield chain(quick.sums(views[1:], small.plain, SHORT_SUM), quick.pairs(views[:1], small.plain))
        monomials = quick.catalogue(quick.inputs, [MULTIPLY, DIVIDE, SQUARE], has_extras=False).terms(
            MIDDLE_BANK
        )
        yield quick.sums(common, monomials)
        dense = self._openings(SOME_ROWS)
        yield chain(dense.polynomials(dense.views(count=COMMON_VIEWS)), dense.ratios())
        self._catalogue.grow(self._largest)
        yield ()  # so that no step is long
        self.grounds.append(large := quick.ground(self._catalogue, self._largest))
        yield ()
        yield chain(quick.products(large, True), quick.products(large, False))
        self._multipliers = multipliers(dense.sample)
        for multiplier in self._multipliers:
            divided = list(quick.views(multiplier, COMMON_VIEWS))
            banks = large.plain.up_to(MIDDLE_BANK), monomials
            sums = (quick.sums(divided, terms, SHORT_SUM) for terms in banks)
            yield chain(*sums, dense.polynomials(dense.views(multiplier, COMMON_VIEWS)))
        profiled = quick.inputs if len(quick.inputs) <= MOST_PROFILED_INPUTS else []
        yield chain(quick.sums(common, large.plain, SHORT_SUM), quick.profiles(large, profiled))
        yield self._on_many_rows()

    def _on_many_rows(self) -> list[Formula]:
        thorough = self._thorough
        if len(thorough.sample) == len(self._quick.sample):
            self.grounds.append(self.grounds[0])
            return []
        size = self._largest * FEW_ROWS // (2 * len(thorough.sample))
        self.grounds.append(tall := thorough.ground(thorough.catalogue(thorough.inputs, self._ops), size))
        return [*thorough.sums(thorough.views(count=1), tall.plain), *thorough.products(tall, False)]
