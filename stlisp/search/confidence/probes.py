"""Makes probes: new inputs of the examples' own shape, on which fits are compared and questions are asked.

A value is drawn from those that the examples have at the same place, such as "the second field of the items
of the first argument". What holds of all n of them holds of a new one with Laplace's chance, (n+1) / (n+2).
Some parts of a bold probe go further: wider numbers, other words, deeper trees.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from random import Random

from stlisp.limits import LARGEST_INT
from stlisp.machine.tables import is_date, is_map, is_set, variants_of
from stlisp.machine.values import Data, Value
from stlisp.search.confidence.texts import text_like
from stlisp.search.generate.generator import Generator
from stlisp.search.generate.shapes import obstacle
from stlisp.search.grammar.anatomy import is_list, is_recursive, is_tuple, item_type, types_inside
from stlisp.search.grammar.constants import parts_inside
from stlisp.types.terms import ARRAY, BOOL, CHAR, FLOAT, INT, STRING, Applied, Type, Variant, is_a

LONGEST_LIST, MOST_REDRAWN = 12, 24  # in items, and in arguments
VALUES_READ = 200  # at one place
MOST_PARTS = 400  # of one probe; past this, lists are empty and trees end
KEPT, COPIED = 0.25, 0.2  # the chance that an argument is an example's own, and that a number is
BOLD_PARTS, BLANK = 0.5, 0.15  # the share of a bold probe's parts that are bold, and of those that are empty
GROWING_PARTS = 16  # past this many, a bold tree grows no deeper than the examples do
UNSEEN_SIZE = 2  # of a set or a map that the type's generator makes, where the examples have none

_DEFAULTS: dict[Type, list[Value]] = {
    INT: [0, 9],
    FLOAT: [0.5, 9.5],
    CHAR: ["a", "z"],
    STRING: ["red", "blue"],
}


class UndrawableError(Exception):
    """The type has no values that can be made up, and the examples have none at this place."""


def _parts(values: Iterable[tuple[Type, Value]]) -> list[tuple[Type, Value]]:
    """Lists some typed values, and their first parts at every level."""
    found = list(values)
    for type_, value in found:
        if isinstance(type_, Applied) and len(found) < MOST_PARTS:
            found += (
                [(CHAR, each) for each in value[:MOST_PARTS]]
                if type_ == STRING
                else parts_inside(type_, value)
            )
    return found


class Prober:
    def __init__(self, types: Sequence[Type], rows: Sequence[Sequence[Value]], chance: Random) -> None:
        self._types, self._rows, self._chance = types, rows, chance
        self._columns = list(zip(*rows, strict=True))
        self._parts_left, self._boldness = 0, 0.0
        self._echoes = [self._echo(place) for place in range(len(types))]
        lists = [place for place, type_ in enumerate(types) if is_list(type_)]
        is_even = all(len({len(row[place]) for place in lists}) == 1 for row in rows)
        self._parallel = lists if is_even and len(lists) > 1 else []

    def probe(self, is_bold: bool) -> tuple[Value, ...]:
        chance, base = self._chance, self._chance.choice(self._rows)
        self._parts_left, self._boldness, row = MOST_PARTS, BOLD_PARTS * is_bold, list(base)
        places = range(len(row)) if len(row) <= MOST_REDRAWN else chance.sample(range(len(row)), MOST_REDRAWN)
        for place in places:
            if len(row) == 1 or chance.random() >= KEPT:
                with suppress(UndrawableError):
                    row[place] = self._like(self._types[place], self._columns[place])
        if self._parallel and self._persists(len(self._rows)):
            shortest = min(len(row[place]) for place in self._parallel)
            row = [value[:shortest] if at in self._parallel else value for at, value in enumerate(row)]
        for place, share in enumerate(self._echoes):
            if chance.random() < share and (found := self._elsewhere(row, place)):
                row[place] = chance.choice(found)
        numbers = [place for place, type_ in enumerate(self._types) if type_ in (INT, FLOAT)]
        first, second = chance.choices(numbers, k=2) if is_bold and numbers else (0, 0)
        if first != second and self._types[first] == self._types[second]:
            row[first], row[second] = row[second], row[first if chance.random() > BLANK else second]
        return tuple(row)

    @cached_property
    def _trees(self) -> dict[Type, list[Value]]:
        """Gathers the examples' values of recursive types, at every depth."""
        pairs = (pair for row in self._rows for pair in _parts(zip(self._types, row, strict=True)))
        found: dict[Type, list[Value]] = {
            each: [] for each in types_inside(*self._types) if is_recursive(each)
        }
        for type_, value in pairs if found else ():
            found.get(type_, []).append(value)
        return found

    def _elsewhere(self, row: Sequence[Value], place: int) -> list[Value]:
        """Lists the values of an argument's type that are in the other arguments."""
        others = (pair for at, pair in enumerate(zip(self._types, row, strict=True)) if at != place)
        return [value for type_, value in _parts(others) if type_ == self._types[place]]

    def _echo(self, place: int) -> float:
        """Gives the share of the rows in which an argument is found in another, as a key is in a table."""
        if self._types[place] not in (INT, FLOAT, CHAR, STRING) or len(self._types) > MOST_REDRAWN:
            return 0.0
        return sum(row[place] in self._elsewhere(row, place) for row in self._rows) / (len(self._rows) + 1)

    def _persists(self, count: int) -> bool:
        return self._chance.random() < (count + 1) / (count + 2)

    def _like(self, type_: Type, seen: Sequence[Value]) -> Value:
        self._parts_left -= 1
        seen = seen[:VALUES_READ] or _DEFAULTS.get(type_, ())
        is_bold, is_inner = self._chance.random() < self._boldness, type_ not in self._types
        if is_bold and is_list(type_) and (is_inner or type_ != STRING) and self._chance.random() < BLANK:
            return "" if type_ == STRING else []
        if is_bold and self._parts_left > MOST_PARTS - GROWING_PARTS:
            seen = self._trees.get(type_, seen)[:VALUES_READ]
        if type_ in (INT, FLOAT):
            return self._number(seen, type_ == INT, is_bold)
        if type_ == BOOL:
            return self._chance.random() < 0.5
        if type_ == STRING:
            return text_like(seen, self._chance, self._boldness)
        if isinstance(type_, Applied) and variants_of(type_):
            return self._constructed(type_, seen)
        if isinstance(type_, Applied) and is_tuple(type_):
            return tuple(
                self._like(part, [each[at] for each in seen]) for at, part in enumerate(type_.arguments)
            )
        if is_list(type_) or is_a(type_, ARRAY):
            return self._list(item_type(type_), seen)
        if not seen:
            if obstacle(type_):
                raise UndrawableError
            return Generator(self._chance).row([type_], UNSEEN_SIZE)[0]
        if is_date(type_):
            start, end = min(seen), self._chance.choice(seen)
            return end - timedelta(days=self._chance.randint(0, (end - start).days))
        if is_set(type_) or is_map(type_):
            return self._table(
                [dict.fromkeys(each) if is_set(type_) else each for each in seen], is_set(type_)
            )
        return self._chance.choice(seen)

    def _number(self, seen: Sequence[float], is_whole: bool, is_bold: bool) -> float:
        """Draws between two neighbours among the numbers or a little beyond them, to as many decimals."""
        chance, points = self._chance, sorted({each for each in seen if abs(each) < LARGEST_INT // 4})
        if not points or chance.random() < COPIED * (not is_bold):
            return chance.choice(seen)
        spread = points[-1] - points[0]
        margin = max(spread, min(abs(points[-1]), 100) / 2, 3) if is_bold else max(spread / len(points), 1)
        ends = [points[0] - margin, *points, points[-1] + margin]
        if points[0] >= 0:  # a negative count or price is no question that a person could answer
            ends[0] = max(ends[0], min(points[0], 1) if is_whole else points[0] / 2)
        gap = chance.choice((0, len(points)) if is_bold else range(len(points) + 1))
        value = chance.uniform(ends[gap], ends[gap + 1])
        if is_whole:
            step = next(each for each in (1000, 100, 10, 5, 1) if not math.gcd(*map(int, points)) % each)
            return step * round(value / step) if any(points) and self._persists(len(points)) else round(value)
        decimals = next((count for count in range(6) if all(round(x, count) == x for x in points)), None)
        return float(f"{value:.3g}") if decimals is None else round(value, decimals)

    def _list(self, type_: Type, seen: Sequence[Sequence[Value]]) -> list[Value]:
        chance, lengths = self._chance, [len(each) for each in seen] or [0]
        count = chance.choice(lengths)
        if len(set(lengths)) > 1 or not self._persists(2 * len(seen)):
            count = max(count + chance.choice((-1, 0, 1, 2)), min(*lengths, 1))
            count = min(count, LONGEST_LIST) * (self._parts_left > 0)
        pool = [item for each in seen for item in each[:VALUES_READ]]
        made = [self._like(type_, pool) for _ in range(min(count, MOST_PARTS) if pool else 0)]
        if is_list(type_) and type_ != STRING and all(len(set(map(len, each))) <= 1 for each in seen):
            return [item[: min(map(len, made))] for item in made]
        if type_ in (INT, FLOAT, STRING) and all(list(each) == sorted(each) for each in seen):
            return sorted(made) if self._persists(sum(len(each) > 2 for each in seen)) else made
        if len(made) > 2 and chance.random() < COPIED:
            made[chance.randrange(len(made))] = chance.choice(made)
        return made

    def _table(self, seen: Sequence[dict[Value, Value]], keys_only: bool) -> Value:
        entries = sorted((entry for each in seen for entry in each.items()), key=repr)
        drawn = dict(self._chance.sample(entries, min(len(self._chance.choice(seen)), LONGEST_LIST)))
        return frozenset(drawn) if keys_only else drawn

    def _constructed(self, type_: Applied, seen: Sequence[Data]) -> Data:
        """A constructor that no example has is drawn too, unless it would make a tree grow for ever."""

        def recurs(variant: Variant) -> bool:
            return type_ in types_inside(*variant.fields_at(type_))

        variants, may_grow = variants_of(type_), bool(seen) and self._parts_left > 0
        if not may_grow and is_recursive(type_):
            variants = [each for each in variants if not recurs(each)] or variants
        if self._parts_left < -MOST_PARTS:
            raise UndrawableError
        weights = [1 + 3 * sum(each.variant is variant for each in seen) for variant in variants]
        [variant] = self._chance.choices(variants, weights)
        alike = [each.fields for each in seen if each.variant is variant]
        others = [pair for each in seen for pair in parts_inside(type_, each)] if not alike else []
        fields = (
            self._like(
                part, [each[at] for each in alike] or [value for kind, value in others if kind == part]
            )
            for at, part in enumerate(variant.fields_at(type_))
        )
        return Data(variant, tuple(fields))


def domain_size(type_: Type) -> float:
    """Counts the values of a type, which for most is infinity."""
    if type_ == BOOL:
        return 2
    if not isinstance(type_, Applied) or is_recursive(type_):
        return math.inf
    if is_tuple(type_):
        return math.prod(map(domain_size, type_.arguments))
    return sum(math.prod(map(domain_size, each.fields_at(type_))) for each in variants_of(type_)) or math.inf
