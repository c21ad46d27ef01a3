"""Finds the numbers in a function's arguments, and the blocks that work on numbers.

A record gives those of its fields. An `Int` is converted, a `Bool` or a category gives 1.0 or 0.0, and an
`Option` gives both its value and whether it has one, so that a fit can choose what a missing value counts as.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from stlisp.machine.tables import is_date
from stlisp.machine.values import is_word
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.unparse import filled
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.types.blocks import Block
from stlisp.types.evolve import Evolve
from stlisp.types.instances import match
from stlisp.types.namespace import Member
from stlisp.types.terms import BOOL, FLOAT, INT, OPTION, TUPLE, VECTOR, Applied, Dimension, Type, is_tensor

Part: TypeAlias = tuple[Datum, Type]

MOST_CATEGORIES = 40
MOST_COMPONENTS = 8
DEEPEST_RECORD = 3


def parts_of(evolve: Evolve) -> list[Part]:
    """Returns the floats, vectors and matrices that the arguments hold or stand for."""
    return [(datum, type_) for datum, type_ in _all_parts(evolve) if not is_date(type_)]


def dates_of(evolve: Evolve) -> list[Datum]:
    return [datum for datum, type_ in _all_parts(evolve) if is_date(type_)]


def _all_parts(evolve: Evolve) -> list[Part]:
    return [part for each in evolve.arguments for part in _parts(evolve, Symbol(each.name), each.type, 0)]


def float_count(type_: Type) -> int:
    """Counts the floats of a tuple or record that has nothing else, or of a vector of fixed size. Else 0."""
    match type_:
        case Applied(constructor, (Dimension(size),)) if constructor is VECTOR:
            return size
        case Applied(constructor, fields) if constructor is TUPLE or len(constructor.variants) == 1:
            fields = fields if constructor is TUPLE else constructor.variants[0].fields_at(type_)
            return len(fields) * all(field == FLOAT for field in fields)
    return 0


def _parts(evolve: Evolve, datum: Datum, type_: Type, depth: int) -> Iterator[Part]:
    if type_ == FLOAT or is_tensor(type_) or is_date(type_):
        yield datum, type_
    elif type_ == INT:
        yield CallWriter(evolve.scope).call("int->float", datum), FLOAT
    elif type_ == BOOL:
        yield _indicator(datum)
    elif isinstance(type_, Applied) and type_.constructor is OPTION:
        yield from _optional_parts(evolve, datum, type_.arguments[0])
    elif is_word(type_):
        yield from _indicators(evolve, datum, _categories(evolve, type_))
    elif isinstance(type_, Applied) and len(type_.constructor.variants) == 1 and depth < DEEPEST_RECORD:
        [variant] = type_.constructor.variants
        for index, field in enumerate(variant.fields_at(type_) if variant.field_names else ()):
            reader = evolve.scope.name_for(Member(variant, index))
            yield from _parts(evolve, form(reader, datum), field, depth + 1)


def _optional_parts(evolve: Evolve, datum: Datum, item: Type) -> Iterator[Part]:
    none, some = (evolve.scope.name_for(Member(variant)) for variant in OPTION.variants)
    if item in (FLOAT, INT):
        default = Literal(0.0 if item == FLOAT else 0)
        yield from _parts(evolve, CallWriter(evolve.scope).call("unwrap-or", default, datum), item, 0)
    present = [form(some, category) for category in _categories(evolve, item)]
    yield from _indicators(evolve, datum, [Symbol(none), *present])


def _categories(evolve: Evolve, type_: Type) -> list[Datum]:
    if type_ == BOOL:
        return [Literal(False), Literal(True)]
    variants = type_.constructor.variants if isinstance(type_, Applied) and is_word(type_) else []
    return [Symbol(evolve.scope.name_for(Member(variant))) for variant in variants[:MOST_CATEGORIES]]


def _indicators(evolve: Evolve, datum: Datum, values: Sequence[Datum]) -> Iterator[Part]:
    """Yields an indicator for each value. Of two values, one says as much as both."""
    for value in values[len(values) == 2 :]:
        yield _indicator(CallWriter(evolve.scope).call("=", datum, value))


def _indicator(test: Datum) -> Part:
    return form("if", test, Literal(1.0), Literal(0.0)), FLOAT


def components(evolve: Evolve, parts: Sequence[Part]) -> Iterator[Datum]:
    """Yields the items of the short vectors whose size is fixed."""
    for datum, type_ in parts:
        match type_:
            case Applied(constructor, (Dimension(size),)) if (
                constructor is VECTOR and size <= MOST_COMPONENTS
            ):
                yield from (
                    CallWriter(evolve.scope).call("vector-ref", Literal(i), datum) for i in range(size)
                )


def _may_be(block: Block, type_: Type, wanted: Type) -> bool:
    return match(type_, wanted, block.parameters, {})


def is_scalar_block(block: Block) -> bool:
    """Says whether the block makes a float of floats."""
    types = (block.result, *block.inner_types)
    return not any(block.bound) and all(_may_be(block, type_, FLOAT) for type_ in types)


def readings(block: Block, evolve: Evolve) -> list[Datum]:
    """Applies a block whose one hole takes no number, such as a field, to each argument that fits."""
    if len(block.holes) != 1 or any(block.bound) or _is_number(block, block.inner_types[0]):
        return []
    fitting = [each for each in evolve.arguments if _may_be(block, block.inner_types[0], each.type)]
    return [filled(block, [Symbol(each.name)]) for each in fitting]


def _is_number(block: Block, type_: Type) -> bool:
    return is_tensor(type_) or _may_be(block, type_, FLOAT)


def is_numeric(block: Block, evolve: Evolve) -> bool:
    """Says whether the search for formulas can make use of the block."""
    takes_numbers = not any(block.bound) and all(_is_number(block, type_) for type_ in block.inner_types)
    return _is_number(block, block.result) and (takes_numbers or bool(readings(block, evolve)))
