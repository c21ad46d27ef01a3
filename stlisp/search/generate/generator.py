"""Draws values of any type that has no `obstacle`, by size, as QuickCheck does (Claessen and Hughes 2000).

Each draw first picks a style, as in swarm testing (Groce and others 2012): a range of numbers, an alphabet,
whether atoms repeat, and whether they ascend, as in a sorted list or a search tree. The literals of the code
under test are favoured, as a fuzzer's dictionary is. Numbers stay far from overflow, and floats are finite.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import chain, count, repeat
from random import Random
from string import ascii_letters, ascii_lowercase, digits, punctuation

from stlisp.limits import LARGEST_INT
from stlisp.machine.tables import is_date
from stlisp.machine.values import Value
from stlisp.search.generate.shapes import (
    TYPES_REMEMBERED,
    Product,
    collected,
    depth_of,
    fields_in,
    item_of,
    items_in,
    least_depths,
    parts_in,
    products_of,
)
from stlisp.search.generate.simplest import FIRST_DATE, simplest
from stlisp.search.grammar.anatomy import is_recursive, types_inside
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, STRING, TUPLE, Type, is_a

EDGE_CASES, USUAL_SIZE = 12, 24
LARGE_SIZE, LARGE_EVERY = 100, 50  # the size that one draw in so many may reach
LEAST_INNER_SIZE = 4  # of a word in a list of words, however long the list is
LEAST_SPAN, POWERS = 3, (0, 1, 1, 2, 3)  # numbers range over that span and one of these powers of the size
SIGNED, ASCENDING = 0.5, 0.25  # the shares of draws with such numbers
ECHOES, LITERALS = (0.0, 0.1, 0.4), (0.0, 0.2, 0.7)  # a style takes one of each as its chance for an atom
FRACTIONS = (1, 2, 8, 1024)  # powers of two, so that the order of a sum makes no difference to it
GRAFTED = 0.3  # the chance that crossing two trees stops at a node
DAYS_AROUND = 15_000
ALPHABETS = (
    "ab",
    "abc ",
    ascii_lowercase + " " * 5,
    ascii_letters + " " * 10,
    digits,
    f"{ascii_letters}{digits}{punctuation}{' ' * 10}\né",
)


@lru_cache(TYPES_REMEMBERED)
def _grows(type_: Type) -> bool:
    """Says whether a value of the type may hold a tree, and so must share its size with its siblings."""
    return any(map(is_recursive, types_inside(type_)))


@lru_cache(TYPES_REMEMBERED)
def _choices(type_: Type) -> tuple[list[Product], list[Product]]:
    """Gives the products that end a tree soonest, and those that make it grow."""
    products, depths = products_of(type_), least_depths(type_)
    growing = [each for each in products if any(map(_grows, each.fields))]
    ending = [each for each in products if each not in growing]
    return ending or [min(products, key=lambda each: depth_of(each, depths))], growing


class Generator:
    """`literals` are numbers and texts. The same state of `chance` gives the same values."""

    def __init__(self, chance: Random, literals: Iterable[Value] = ()) -> None:
        self._chance, literals = chance, list(literals)
        texts = [each for each in literals if isinstance(each, str)]
        numbers = [each for each in literals if not isinstance(each, str) and abs(each) < LARGEST_INT >> 8]
        self._literals: dict[Type, Sequence[Value]] = {
            INT: [each for each in numbers if isinstance(each, int)],
            FLOAT: list(map(float, numbers)),
            STRING: texts,
        }
        self._signs = "".join(dict.fromkeys("".join(texts)))

    def rows(self, types: Sequence[Type], start: int = 0) -> Iterator[tuple[Value, ...]]:
        """Yields a value of each type, without end: the edge cases, and then random ones that grow.

        With `start`, it goes on as if it had yielded so many already.
        """
        limits = (min(2 + at // 8, USUAL_SIZE if at % LARGE_EVERY else LARGE_SIZE) for at in count(start))
        sizes = (self._chance.randint(1, limit) for limit in limits)
        edges = () if start else simplest(TUPLE(*types), EDGE_CASES)
        return chain(edges, (self.row(types, size) for size in sizes))

    def row(self, types: Sequence[Type], size: int, is_full: bool = False) -> tuple[Value, ...]:
        """Draws values of at most about `size` items each. A full row has that many, or an `Int` as large."""
        chance, self._is_full, self._seen = self._chance, is_full, dict[Type, list[Value]]()
        self._span = size if is_full else LEAST_SPAN + min(size, USUAL_SIZE) ** chance.choice(POWERS)
        self._low = -self._span if chance.random() < SIGNED else chance.randrange(2)
        self._echoes, self._literal_share = chance.choice(ECHOES), chance.choice(LITERALS)
        self._alphabet, self._fraction = self._some_alphabet(), chance.choice(FRACTIONS)
        row = tuple(size if is_full and each == INT else self._value(each, size) for each in types)
        return tuple(map(_ascending, types, row)) if chance.random() < ASCENDING else row

    def crossed(self, type_: Type, first: Value, second: Value) -> Value:
        """Puts the second value, or a part of it, into the first, as a fuzzer splices two inputs."""
        chance = self._chance
        if item_of(type_):
            own, other = items_in(type_, first), items_in(type_, second)
            cut, end = chance.randint(0, len(own)), chance.choice((len(other), chance.randint(0, len(other))))
            return collected(type_, own[:cut] + other[:end] + own[cut + chance.choice((0, 0, 1)) :])
        if not products_of(type_):
            return second
        product, fields = fields_in(type_, first)
        if not fields or (_grows(type_) and not is_a(type_, TUPLE) and chance.random() < GRAFTED):
            return second
        place = chance.randrange(len(fields))
        donors = [part for kind, part in parts_in(type_, second) if kind == product.fields[place]]
        new = self.crossed(product.fields[place], fields[place], chance.choice(donors or [fields[place]]))
        return product.make((*fields[:place], new, *fields[place + 1 :]))

    def _some_alphabet(self) -> str:
        chance, signs = self._chance, self._signs
        usual = chance.choice(ALPHABETS)
        if not (signs and self._literal_share):
            return usual
        own = "".join(chance.sample(signs, chance.randint(min(2, len(signs)), len(signs))))
        return own if chance.random() < self._literal_share else own + "".join(chance.sample(usual, 2))

    def _value(self, type_: Type, size: int) -> Value:
        if type_ in (INT, FLOAT, CHAR, STRING):
            chance, seen = self._chance, self._seen.setdefault(type_, [])
            if seen and chance.random() < self._echoes:
                return chance.choice(seen)
            seen.append(self._atom(type_, size))
            return seen[-1]
        if item := item_of(type_):
            return self._collection(type_, item, size)
        if products_of(type_):
            return self._product(type_, size)
        if is_date(type_):
            days, seconds = self._chance.randint(-DAYS_AROUND, DAYS_AROUND), self._chance.randrange(86_400)
            return FIRST_DATE + timedelta(days, seconds * (self._low < 0))
        return self._chance.random() < 0.5 if type_ == BOOL else None

    def _atom(self, type_: Type, size: int) -> Value:
        chance, literals = self._chance, self._literals.get(type_)
        is_literal = literals and not self._is_full and chance.random() < self._literal_share
        literal = chance.choice(literals) if literals and is_literal else None
        if type_ == CHAR:
            return chance.choice(self._alphabet)
        if type_ == STRING:
            text = "".join(chance.choices(self._alphabet, k=self._length(size)))
            if literal is None:
                return text
            cut = chance.randint(0, len(text))
            return chance.choice((literal, literal + text, text + literal, text[:cut] + literal + text[cut:]))
        if literal is not None:  # a boundary or a divisor, as like as not
            return literal * chance.choice((1, chance.randint(1, 9))) + chance.choice((0, 0, 0, 1, -1))
        if type_ == INT:
            return self._low + int(chance.random() * (self._span + 1 - self._low))
        return chance.randint(self._low * self._fraction, self._span * self._fraction) / self._fraction

    def _length(self, size: int) -> int:
        return size if self._is_full else self._chance.randint(size // 3, size)

    def _collection(self, type_: Type, item: Type, size: int) -> Value:
        length = self._length(min(size, LEAST_INNER_SIZE) if _grows(item) else size)
        inner = (size - 1) // max(length, 1)
        inner = inner if _grows(item) else max(inner, min(size, LEAST_INNER_SIZE))
        return collected(type_, [self._value(item, inner) for _ in range(length)])

    def _product(self, type_: Type, size: int) -> Value:
        chance = self._chance
        if not _grows(type_):
            product = chance.choice(products_of(type_))
            return product.make(tuple([self._value(each, size) for each in product.fields]))
        ending, growing = _choices(type_)
        goes_on = size > 0 and (self._is_full or chance.random() * (size + 2) > 1)
        product = chance.choice(growing if goes_on else ending)
        left, branches, fields = max(size - 1, 0), sum(map(_grows, product.fields)), []
        for field in product.fields:
            share = LEAST_INNER_SIZE
            if _grows(field):
                share = chance.randint(0, left) if (branches := branches - 1) else left
                left -= share
            fields.append(self._value(field, share))
        return product.make(tuple(fields))


def _ascending(type_: Type, value: Value) -> Value:
    """Sorts a value's numbers, in the order in which they are written."""
    numbers: dict[Type, list[Value]] = {INT: [], FLOAT: []}
    _with_numbers(type_, value, lambda kind, number: numbers[kind].append(number))
    in_order = {kind: iter(sorted(each)) for kind, each in numbers.items()}
    return _with_numbers(type_, value, lambda kind, _: next(in_order[kind]))


def _with_numbers(type_: Type, value: Value, change: Callable[[Type, Value], Value]) -> Value:
    if type_ in (INT, FLOAT):
        return change(type_, value)
    if isinstance(value, list) and (item := item_of(type_)):
        return [_with_numbers(item, each, change) for each in value]
    if not products_of(type_):
        return value
    product, fields = fields_in(type_, value)
    return product.make(tuple(map(_with_numbers, product.fields, fields, repeat(change))))
