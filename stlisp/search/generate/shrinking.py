"""Shrinks a counterexample: takes the first simpler value that still fails, until there is none."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from stlisp.machine.values import Value
from stlisp.search.generate.shapes import collected, fields_in, item_of, items_in, parts_in, products_of
from stlisp.search.generate.simplest import FIRST_DATE, LETTERS
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, Type

MOST_TRIES, TRIES_AT_ONCE = 2_000, 16
PLAIN_LETTERS = LETTERS[:3]


def shrunk(type_: Type, value: Value, failing: Callable[[list[Value]], Sequence[bool]]) -> Value:
    """`failing` says of each of several values whether it is a counterexample too."""
    pending = simpler(type_, value)
    for _ in range(MOST_TRIES // TRIES_AT_ONCE):
        if not (tries := list(islice(pending, TRIES_AT_ONCE))):
            break
        if True in (verdicts := failing(tries)):
            value = tries[verdicts.index(True)]
            pending = simpler(type_, value)
    return value


def simpler(type_: Type, value: Value) -> Iterator[Value]:
    """Yields values that are one edit simpler, the boldest edits first. No chain of them is endless."""
    if item := item_of(type_):
        items = items_in(type_, value)
        yield from (collected(type_, each) for each in _shorter(items))
        yield from (collected(type_, each) for each in _each_simpler([item] * len(items), items))
    elif products_of(type_):
        product, fields = fields_in(type_, value)
        for other in products_of(type_):
            if not other.fields and (fields or products_of(type_).index(other) < value.variant.tag):
                yield other.make(())
        yield from (part for kind, part in islice(parts_in(type_, value), 1, None) if kind == type_)
        yield from map(product.make, _each_simpler(product.fields, fields))
    else:
        yield from _simpler_atoms(type_, value)


def _shorter(items: list[Value]) -> Iterator[list[Value]]:
    width = len(items)
    while width:
        yield from (items[:start] + items[start + width :] for start in range(0, len(items), width))
        width //= 2


def _each_simpler(types: Sequence[Type], values: Sequence[Value]) -> Iterator[tuple[Value, ...]]:
    for place, (type_, value) in enumerate(zip(types, values, strict=True)):
        yield from ((*values[:place], each, *values[place + 1 :]) for each in simpler(type_, value))


def _simpler_atoms(type_: Type, value: Value) -> Iterator[Value]:
    if type_ == INT:
        yield from _nearer_zero(value)
    elif type_ == FLOAT and math.isfinite(value):
        whole = math.trunc(value)
        nearer = _nearer_zero(whole) if whole == value else (whole, round(value, 1))
        yield from (float(each) for each in nearer if each != value)
    elif type_ == CHAR:
        yield from PLAIN_LETTERS.partition(value)[0]
    elif type_ == BOOL and value:
        yield False
    elif isinstance(value, datetime):
        since = value - FIRST_DATE
        days = [since.days] if since.seconds else _nearer_zero(since.days)
        yield from (FIRST_DATE + timedelta(each) for each in days)


def _nearer_zero(number: int) -> Iterator[int]:
    gap = abs(number)
    while gap:
        yield number - gap if number > 0 else number + gap
        gap //= 2
    if number < 0:
        yield -number
