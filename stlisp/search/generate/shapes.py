"""Takes values apart and puts them together, so that generators and the shrinker know only two shapes.

A collection is any number of items of one type: a list, a text, an array, a set or a map. A product is fixed
fields: a tuple, a vector, a matrix, or the fields of one constructor. All else is an atom.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.machine.values import Data, Value, hashable, sort_key
from stlisp.search.grammar.anatomy import types_inside
from stlisp.types.open_types import holds_function
from stlisp.types.show import show_type
from stlisp.types.terms import ARRAY, FLOAT, LIST, STRING, TUPLE, Applied, Dimension, Type, is_a, is_tensor

TYPES_REMEMBERED = 256


class Product(NamedTuple):
    fields: tuple[Type, ...]
    make: Callable[[tuple[Value, ...]], Value]


@lru_cache(TYPES_REMEMBERED)
def item_of(type_: Type) -> Type | None:
    """Gives the type of a collection's items, which for a map are pairs, and None for any other type."""
    if isinstance(type_, Applied) and (is_a(type_, LIST, ARRAY) or is_set(type_) or is_map(type_)):
        return TUPLE(*type_.arguments) if is_map(type_) else type_.arguments[0]
    return None


def collected(type_: Type, items: Sequence[Value]) -> Value:
    if is_a(type_, LIST, ARRAY):
        return "".join(items) if type_ == STRING else list(items)
    if is_set(type_):
        return frozenset(map(hashable, items))
    return {hashable(key): each for key, each in sorted(items, key=lambda pair: sort_key(pair[0]))}


def items_in(type_: Type, collection: Value) -> list[Value]:
    """Lists a collection's items, in an order that is the same on every run."""
    if is_a(type_, LIST, ARRAY):
        return list(collection)
    return sorted(dict(collection).items() if is_map(type_) else collection, key=sort_key)


@lru_cache(TYPES_REMEMBERED)
def products_of(type_: Type) -> list[Product]:
    """Gives the ways to make a value from fields: none for a collection or an atom."""
    if not isinstance(type_, Applied):
        return []
    if type_.constructor is TUPLE:
        return [Product(type_.arguments, tuple)]
    if is_tensor(type_):
        shape = [each.size for each in type_.arguments if isinstance(each, Dimension)]
        return [Product((FLOAT,) * math.prod(shape), lambda numbers: np.reshape(numbers, shape))]
    return [Product(each.fields_at(type_), partial(Data, each)) for each in variants_of(type_)]


def fields_in(type_: Type, value: Value) -> tuple[Product, tuple[Value, ...]]:
    """Gives the product that made a value, and its fields."""
    if isinstance(value, Data):
        return products_of(type_)[value.variant.tag], value.fields
    return products_of(type_)[0], tuple(np.ravel(value).tolist() if is_tensor(type_) else value)


def parts_in(type_: Type, value: Value) -> Iterator[tuple[Type, Value]]:
    """Yields a value and all its parts, with their types, the outermost first."""
    found = [(type_, value)]
    for type_, value in found:
        yield type_, value
        if item := item_of(type_):
            found += ((item, each) for each in items_in(type_, value))
        elif products_of(type_):
            product, fields = fields_in(type_, value)
            found += zip(product.fields, fields, strict=True)


@lru_cache(TYPES_REMEMBERED)
def least_depths(type_: Type) -> dict[Type, float]:
    """Gives the depth of the shallowest value of each product in a type. It is infinite if there is none."""
    depths = {each: math.inf for each in types_inside(type_) if products_of(each)}
    while True:
        lower = {each: min(depth_of(product, depths) for product in products_of(each)) for each in depths}
        if lower == depths:
            return depths
        depths = lower


def depth_of(product: Product, depths: dict[Type, float]) -> float:
    return 1 + max((depths.get(field, 0) for field in product.fields), default=0)


def obstacle(type_: Type) -> str | None:
    """Says why values of a type cannot be made up, if they cannot."""
    if holds_function(type_):
        return f"{show_type(type_)} is or holds a function"
    endless = [each for each, depth in least_depths(type_).items() if depth == math.inf]
    return f"{show_type(endless[-1])} has no finite value" if endless else None
