"""Finds the numbers in the arguments, and the likeliest ways from them to a target."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations

from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.arithmetic import LARGEST, Inverter, combined
from stlisp.search.transform.numerals import Target
from stlisp.search.transform.operations import STRINGS, Column
from stlisp.search.transform.parts import items_of
from stlisp.search.transform.pool import Node, Pool, Rows, cheapest
from stlisp.syntax.datum import Char
from stlisp.types.terms import FLOAT, INT, LIST, STRING

TEXTS_READ, TEXTS_PARSED, LISTS_COUNTED, ITEMS_READ = 200, 6, 3, 4
NUMBERS_KEPT, NUMBERS_PAIRED, FITS_KEPT = 12, 4, 4
INEXACT = 4 * BIT  # for a formula that needs rounding, which lets many more fit
BENEFIT = 8 * BIT  # by which a formula may cost more than the evidence of one row, and twice that of several

_TOTALS = "(sum ?)", "(product ?)", "(mean ?)", "(maximum ?)", "(minimum ?)"
_WHOLE, _NUMERAL = re.compile(r"\s*[+-]?[0-9]+\s*"), re.compile(r"\W*[0-9][0-9.,' eE+-]*\W*")
_CONTINENTAL = re.compile(r"[0-9],([0-9]{1,2}|[0-9]{4,})\b|\b0,[0-9]|[0-9]\.[0-9]{3}\b")


def _marks(text: Node) -> list[Char]:
    """Lists the decimal marks that a text may have."""
    return [Char("."), *[Char(",")] * any(_CONTINENTAL.search(each) for each in text.values if each)]


class Numbers:
    """`of_dates` has the fields of dates and their differences."""

    def __init__(self, pool: Pool, of_dates: Iterable[Node]) -> None:
        self._pool, self._ends = pool, set[Node]()
        self._parse_texts()
        lists = self._lists()
        distinct: dict[Column, Node] = {}
        for number in cheapest([*pool.of(INT), *pool.of(FLOAT)]):
            if all(abs(value or 0) < LARGEST for value in number.values):
                distinct.setdefault(number.values, number)
        found = list(distinct.values())
        total = [each for each in found if None not in each.values]
        self._leading = (total or found)[:NUMBERS_PAIRED]
        self.of_dates = list(dict.fromkeys(of_dates))
        self.read = list(dict.fromkeys([*total[:NUMBERS_KEPT], *found[: NUMBERS_KEPT // 2], *self.of_dates]))
        self._computed = list(dict.fromkeys([*self._totals(lists), *self._combinations()]))
        pool.spend(len(self.read) + len(self._computed))

    def fits(self, target: Target, rows: Rows, known: Sequence[Node] = ()) -> list[Node]:
        """Returns the cheapest numbers that meet the target on these rows, and that it has evidence for.

        The `known` numbers meet other targets, and so this one may be the other end of a range.
        """
        budget, costs = (
            target.evidence * BIT + (BENEFIT if len(rows) == 1 else 2 * BENEFIT),
            dict[Node, int](),
        )
        for fit, paid in self._attempts(target, rows):
            cost = fit.cost + (handicap := self.handicap(fit, target, rows))
            if cost + 2 * handicap - paid <= budget and target.is_met_by(fit.on(rows)):
                costs[fit] = cost
        ends = [fit for each in known for fit in Inverter(self._pool, each, rows, target).shifted()]
        self._ends.update(each for each in ends if each not in known)
        return [*sorted(costs, key=costs.__getitem__)[:FITS_KEPT], *ends]

    def handicap(self, fit: Node, target: Target, rows: Rows) -> int:
        if fit in self._ends:
            return -INEXACT  # since the step tells most of its offset
        return INEXACT * (fit not in self.read and fit.on(rows) != target.values)

    def _attempts(self, target: Target, rows: Rows) -> Iterator[tuple[Node, int]]:
        """Gives each formula with the part of its cost that the target need not pay for."""
        sources = [
            each
            for each in (*self.read, *self._computed * (len(rows) > 1 or rows == self._pool.rows))
            if None not in each.on(rows)
        ]
        self._pool.spend(len(sources))
        for rank, source in enumerate(sources):
            inverter = Inverter(self._pool, source, rows, target)
            known = source.cost - round(BIT * math.log2(1 + rank))
            yield from ((fit, known) for fit in inverter.fits(is_thorough=source in self.read))
        for first, second in permutations([each for each in self._leading if each in sources], 2):
            rest = target._replace(values=tuple(map(operator.sub, target.values, second.on(rows))))
            for scaled in Inverter(self._pool, first, rows, rest).scaled():
                yield combined(self._pool, "+", scaled, second), first.cost + second.cost

    def _parse_texts(self) -> None:
        pool, parsed = self._pool, 0
        for text in cheapest(pool.of(STRING), TEXTS_READ):
            values = list(filter(None, text.values))
            wholes = sum(map(bool, map(_WHOLE.fullmatch, values)))
            if 2 * wholes > len(values):
                pool.make("(unwrap (parse-int ?))", INT, text)
                if wholes < len(text.values) and None not in text.values:
                    pool.make("(unwrap-or $ (parse-int ?))", INT, 0, text)
            is_new = wholes < len(values) or text in pool.arguments
            if is_new and parsed < TEXTS_PARSED and any(map(_NUMERAL.fullmatch, values)):
                parsed += 1
                for mark in _marks(text):
                    pool.make("(unwrap (parse-number $ ?))", FLOAT, mark, text)

    def _lists(self) -> list[Node]:
        """Makes the lists of the numbers in the arguments, and their items."""
        pool, found = self._pool, []
        for text in pool.arguments_of(STRING):
            if any(re.search("[0-9]", each) and not _WHOLE.fullmatch(each) for each in text.values):
                found += [pool.make("(numbers-in $ ?)", LIST(FLOAT), mark, text) for mark in _marks(text)]
        return [each for each in found if items_of(pool, each, ITEMS_READ)]

    def _totals(self, lists: list[Node]) -> Iterator[Node]:
        pool = self._pool
        for whole in (*cheapest(pool.of(STRINGS), LISTS_COUNTED), *pool.arguments_of(STRING)):
            yield pool.make("(length ?)", INT, whole)
        for numbers in (each for each in lists if each.longest > 1):
            yield from (pool.make(template, FLOAT, numbers) for template in _TOTALS)
            yield pool.make("(from-base $ (map round ?))", INT, 60, numbers)

    def _combinations(self) -> Iterator[Node]:
        for first, second in combinations(self._leading, 2):
            yield from (combined(self._pool, name, first, second) for name in "+*-/")
            yield from (combined(self._pool, name, second, first) for name in "-/")
