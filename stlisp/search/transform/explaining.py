"""Explains the results of some rows in one way, with no cases."""

import re
from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from functools import cached_property

from stlisp.search.grammar.prior.derivation import ROOT
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform import date_moves, date_writing, numerals
from stlisp.search.transform.arithmetic import LARGEST, as_float, as_int, to_decimals
from stlisp.search.transform.concatenation import Concatenator, Piece
from stlisp.search.transform.dates import Dates
from stlisp.search.transform.numbers import Numbers
from stlisp.search.transform.numerals import Target
from stlisp.search.transform.operations import STRINGS, Column
from stlisp.search.transform.pool import Derivation, Node, Pool, Rows, cheapest, derived, node_of, union
from stlisp.search.transform.witnesses import padded
from stlisp.types.terms import FLOAT, INT, STRING, Type

MOST_PARTS, LISTS_SHARED, MOST_DECIMALS, EXACT = 1500, 2, 4, 1e-9
LONE_CONSTANT = 20 * BIT  # for a number that serves one row, and so may only record it

_NUMERAL, _RANK = re.compile(r"[0-9]+(?:[.,][0-9]+)*"), re.compile(r"[0-9](st|nd|rd|th)\b")


def _pieces(text: Node) -> Iterator[Piece]:
    """Gives a text, and the text as an item of each of a few lists, from which other pieces may be too."""
    yield Piece(text.values, text.cost, text)
    items = [each for each in text.derivations if each.operands and _is_item(each)]
    for derivation in sorted(items, key=lambda each: each.cost)[:LISTS_SHARED]:
        yield Piece(text.values, derivation.cost, node_of([derivation], text.values), derivation.operands[0])


def _is_item(derivation: Derivation) -> bool:
    return derivation.operands[0].type == STRINGS and not derivation.operation.template.startswith("(join")


class Explainer:
    """With `is_eager`, it looks for dates and numbers even where nothing suggests them."""

    def __init__(self, pool: Pool, type_: Type, is_eager: bool) -> None:
        self._pool, self._type, self._is_eager = pool, type_, is_eager
        self.dates = Dates(pool, is_eager)
        self._inverted, self._written = set[Rows](), set[Node]()

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self._pool, self.dates.numbers(list(date_moves.UNITS)))

    def explain(self, rows: Rows, known: Container[Node] = ()) -> Node | None:
        if self._type != STRING:
            found = list(self._values(tuple(self._pool.results[row] for row in rows), rows))
            return union(found) if found else None
        if rows not in self._inverted:
            self._inverted.add(rows)
            self._write_dates(self.dates.read)
            if self.dates.read and (rows == self._pool.rows or not self._concatenator.cover(rows)):
                self._write_dates(self._moved(rows))
            if self._needs_numbers(rows):
                self._write_numbers(rows)
        return self._concatenator.cover(rows, known)

    @cached_property
    def _concatenator(self) -> Concatenator:
        concatenator = Concatenator(self._pool)
        for node in cheapest(self._pool.of(STRING)):
            if len(concatenator) < MOST_PARTS and concatenator.has_use_for(node.values):
                for piece in _pieces(node):
                    concatenator.offer(piece)
        return concatenator

    def _moved(self, rows: Rows) -> list[Node]:
        pool = self._pool
        counts = [each for each in self.numbers.read if each.type == INT] if len(pool.arguments) > 1 else []
        return date_moves.moved(pool, self.dates.read, counts, rows)

    def _write_dates(self, dates: Sequence[Node]) -> None:
        for date in (each for each in dates if each not in self._written):
            self._written.add(date)
            for field in date_writing.fields_of(self._pool, date):
                self._concatenator.offer(Piece(field.values, field.cost, None, date, field.directive))

    def _needs_numbers(self, rows: Rows) -> bool:
        if all(map(self._copies_numerals, rows)) and not (self._is_eager and rows == self._pool.rows):
            return False
        return not (self.dates.are_plain and self._concatenator.cover(rows))

    def _copies_numerals(self, row: int) -> bool:
        """Says whether each numeral of a result is in a text of the row, or else is in every result."""
        pool = self._pool
        texts = " ".join(each.values[row] for each in pool.arguments_of(STRING))
        new = set(_NUMERAL.findall(pool.results[row])) - set(_NUMERAL.findall(texts))
        return all(len(pool.rows) > 2 and all(each in result for result in pool.results) for each in new)

    def _write_numbers(self, rows: Rows) -> None:
        pool, rounded = self._pool, dict[Node, None]()
        for target in numerals.targets([pool.results[row] for row in rows]):
            for number in self.numbers.fits(target, rows, list(rounded)):
                rounded |= {
                    each: None for each in number.lineage() if "(round-" in each.best.operation.template
                }
                for numeral in self._numerals(number, target, self.numbers.handicap(number, target, rows)):
                    for node in (numeral, *padded(pool, numeral)):
                        self._concatenator.offer(Piece(node.values, node.cost, node, number))

    def _numerals(self, number: Node, target: Target, handicap: int) -> Iterator[Node]:
        """Writes a number by each of the target's patterns, of which the first stays the cheapest."""
        pool, cost = self._pool, 0
        if number.type == INT and any(map(_RANK.search, pool.results)):
            yield pool.make("(format-ordinal ?)", STRING, number)
        for pattern in target.patterns:
            if pattern == "0" and number.type == INT:
                operation = pool.operation("(show ?)", STRING)
            else:
                operation = pool.operation("(format-number $ ?)", STRING, pattern)
            derivation = derived(operation, number)
            cost = max(derivation.cost + handicap, cost + BIT)
            yield node_of([derivation._replace(cost=cost)], operation.apply(number.values))

    def _values(self, wanted: Column, rows: Rows) -> Iterator[Node]:
        """Gives the numbers or the dates that are the results."""
        pool = self._pool
        if isinstance(wanted[0], datetime):
            yield from (each for each in (*self.dates.read, *self._moved(rows)) if each.on(rows) == wanted)
        elif all(abs(each) < LARGEST for each in wanted):
            if len(set(wanted)) == 1:
                best = pool.constant(wanted[0], ROOT).best
                yield node_of([best._replace(cost=best.cost + LONE_CONSTANT * (len(rows) == 1))])
            exact = self.numbers.fits(Target(wanted, EXACT), rows)
            yield from ((as_int if self._type == INT else as_float)(pool, each) for each in exact)
            yield from (
                () if exact else (each for each in self._rounded(wanted, rows) if each.on(rows) == wanted)
            )

    def _rounded(self, wanted: Column, rows: Rows) -> Iterator[Node]:
        places = (each for each in range(MOST_DECIMALS + 1) if all(round(y, each) == y for y in wanted))
        if (decimals := next(places, None)) is not None:
            for number in self.numbers.fits(Target(wanted, 10**-decimals / 2), rows):
                if number.type == FLOAT:
                    yield (
                        as_int(self._pool, number)
                        if self._type == INT
                        else to_decimals(self._pool, number, decimals)
                    )
