"""The order in which the openings are played: the cheapest first, so that an easy formula costs little."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from stlisp.search.numeric.formula import Formula, fixed
from stlisp.search.numeric.openings import COMMON_VIEWS, Multiplier, Openings
from stlisp.search.numeric.pursuit import Terms
from stlisp.search.numeric.sample import Sample
from stlisp.search.numeric.table import Table

FEW_ROWS, SOME_ROWS, MANY_ROWS = 96, 320, 1024
BANK_CELLS = 3_000_000
SMALL_BANK, MIDDLE_BANK = 1500, 6000
MOST_MULTIPLIERS = 3


class Ground(NamedTuple):
    """A sample, with the largest bank that it has room for."""

    sample: Sample
    plain: Terms
    logarithms: Terms


def _ground(openings: Openings, cells: int) -> Ground:
    size = cells // max(len(openings.sample), FEW_ROWS)
    return Ground(openings.sample, openings.catalogue.terms(size), openings.catalogue.logarithms(size))


class Repertoire:
    """`moves` gives the formulas of each step. By its end, `grounds` has one of few rows and one of many."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._cells = BANK_CELLS // (
            4 if table.vocabulary.called else 1
        )  # the machine is slower than columns
        self._quick, self._thorough = (self._openings(rows) for rows in (FEW_ROWS, MANY_ROWS))
        self._views = list(self._quick.views())
        self._multipliers: list[Multiplier] = []
        self.grounds: list[Ground] = []
        self.moves = map(list, chain(self._small(), self._large(), self._many_rows()))

    def _openings(self, rows: int) -> Openings:
        return Openings(self._table.vocabulary, self._table.sample(rows))

    def _products(self, ground: Ground, is_relative: bool) -> list[Formula]:
        formulas, multipliers = self._quick.products([ground.logarithms, ground.plain], is_relative)
        self._multipliers += multipliers
        return formulas

    def _small(self) -> Iterator[Iterator[Formula]]:
        quick, views = self._quick, self._views
        small = _ground(quick, SMALL_BANK * FEW_ROWS)
        yield chain(self._thorough.linear(), self._products(small, True), quick.sums(views[:1], small.plain))
        yield chain(quick.sums(views[1:], small.plain), quick.polynomials(views[:1]))
        yield quick.monomial_sums(views[:COMMON_VIEWS], MIDDLE_BANK)
        dense = self._openings(SOME_ROWS)
        yield chain(dense.ratios(), dense.polynomials(list(dense.views(count=COMMON_VIEWS))))

    def _large(self) -> Iterator[Iterator[Formula]]:
        quick = self._quick
        self.grounds.append(large := _ground(quick, self._cells))
        yield iter(())
        yield chain(self._products(large, True), self._products(large, False))
        distinct = {each.formula: each for each in reversed(self._multipliers) if each.formula != fixed(1.0)}
        for multiplier in list(distinct.values())[:MOST_MULTIPLIERS]:
            views = list(quick.views(multiplier, COMMON_VIEWS))
            yield chain(
                quick.sums(views, large.plain.up_to(MIDDLE_BANK)), quick.monomial_sums(views, MIDDLE_BANK)
            )
        yield quick.sums(self._views[:COMMON_VIEWS], large.plain)

    def _many_rows(self) -> Iterator[Iterator[Formula]]:
        thorough = self._thorough
        if len(thorough.sample) == len(self._quick.sample):
            self.grounds.append(self.grounds[0])
            return
        self.grounds.append(tall := _ground(thorough, self._cells // 2))
        products, _ = thorough.products([tall.logarithms, tall.plain], False)
        yield chain(thorough.sums(list(thorough.views(count=1)), tall.plain), products)
