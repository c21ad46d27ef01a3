"""Lists the values of a type, simplest first, as SmallCheck does (Runciman, Naylor and Lindblad 2008).

A value's cost is the sum of its atoms' costs, and 1 for each constructor and each inner collection. The first
few values are a type's edge cases. With some values favoured, it is a search for a result made of those.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import count, islice
from string import ascii_lowercase, ascii_uppercase, digits, punctuation

from stlisp.machine.tables import is_date
from stlisp.machine.values import Value, hashable
from stlisp.search.generate.shapes import collected, item_of, products_of
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, TUPLE, Type, is_a

LETTERS = f"ab {ascii_lowercase[2:]}{digits}{ascii_uppercase}{punctuation}"
FIRST_DATE = datetime(2000, 1, 1)
UNFAVOURED = 3  # the extra cost of an atom, where values of its type are favoured
BARREN_COSTS = 64  # after so many in a row without a new value, the type is taken to have no more


def _atoms(type_: Type, rank: int) -> Sequence[Value]:
    if type_ == INT:
        return [rank, -rank] if rank else [0]
    if type_ == FLOAT:
        return [float(rank), -float(rank), rank - 0.5] if rank else [0.0]
    if type_ == CHAR:
        return LETTERS[rank : rank + 1]
    if is_date(type_):
        return [FIRST_DATE + timedelta(days=rank)]
    return () if rank else (False, True) if type_ == BOOL else (None,)


class _Lister:
    def __init__(self, favoured: Mapping[Type, Sequence[Value]], most: int) -> None:
        self._favoured, self._most = favoured, most
        self._listed: dict[tuple[Type, int], list[Value]] = {}
        self._joined: dict[tuple[tuple[Type, ...], int], list[tuple[Value, ...]]] = {}
        self._runs: dict[tuple[Type, int], list[tuple[Value, ...]]] = {}

    def values(self, type_: Type, cost: int) -> list[Value]:
        if (type_, cost) not in self._listed:
            favoured = self._favoured.get(type_, ()) if cost == 1 else ()
            self._listed[type_, cost] = [*favoured, *islice(self._made(type_, cost), self._most)]
        return self._listed[type_, cost]

    def _made(self, type_: Type, cost: int) -> Iterator[Value]:
        if item := item_of(type_):
            yield from (collected(type_, items) for items in self._items(item, cost - 1))
        elif products := products_of(type_):
            own = not (is_a(type_, TUPLE) and products[0].fields)
            yield from (
                each.make(made) for each in products for made in self._fields(each.fields, cost - own)
            )
        elif (rank := cost - 1 - UNFAVOURED * (type_ in self._favoured)) >= 0:
            yield from _atoms(type_, rank)

    def _items(self, item: Type, cost: int) -> list[tuple[Value, ...]]:
        if (item, cost) not in self._runs:
            made = (
                (first, *rest)
                for own in range(1, cost + 1)
                for first in self.values(item, own)
                for rest in self._items(item, cost - own)
            )
            self._runs[item, cost] = list(islice(made, self._most)) if cost else [()]
        return self._runs[item, cost]

    def _fields(self, types: tuple[Type, ...], cost: int) -> list[tuple[Value, ...]]:
        if not types:
            return [] if cost else [()]
        if (types, cost) not in self._joined:
            made = (
                (first, *rest)
                for own in range(1 if len(types) > 1 else max(cost, 1), cost - len(types) + 2)
                for first in self.values(types[0], own)
                for rest in self._fields(types[1:], cost - own)
            )
            self._joined[types, cost] = list(islice(made, self._most))
        return self._joined[types, cost]


def simplest(type_: Type, most: int, favoured: Iterable[tuple[Type, Value]] = ()) -> Iterator[Value]:
    """Yields at most so many distinct values. A favoured one costs 1, however large it is."""
    distinct: dict[Type, dict[Value, Value]] = {}
    for kind, value in favoured:
        distinct.setdefault(kind, {}).setdefault(hashable(value), value)
    lister = _Lister({kind: list(values.values()) for kind, values in distinct.items()}, most)
    seen, fruitful = set[Value](), 0
    for cost in count(1):
        for value in lister.values(type_, cost):
            if (key := hashable(value)) not in seen:
                seen.add(key)
                fruitful = cost
                yield value
                if len(seen) == most:
                    return
        if cost - fruitful > BARREN_COSTS:
            return
