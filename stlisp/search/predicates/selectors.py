"""Derives a type's selectors: blocks with a hole, each of which takes one part out of a value, as `(.age ?)`
does. They follow STEPS (Kennedy and Giraud-Carrier, 1999).

A selector with a pattern may find nothing, as when it asks for a field of one constructor or for the first
item of a list. Its `surcharge`, in bits, says how much less likely it is to matter than a plain field.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stlisp.limits import LONGEST_LIST
from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import items, rebuilt
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.types.namespace import Member
from stlisp.types.scope import Scope
from stlisp.types.terms import FLOAT, INT, OPTION, STRING, TUPLE, VECTOR, Applied, Type, Variant

HOLE, PART = "?", "_1"  # a pattern binds PART

LONGEST_FIXED_LIST = 100
LONGEST_LIST_TO_PAIR = 12
ARITHMETIC_SURCHARGE = 6.0
_PLACES = ("first", "second")


@dataclass(frozen=True)
class Selector:
    block: Datum
    pattern: Datum | None = None
    surcharge: float = 0.0
    by_order: bool = False  # whether it goes by the places of a list's items
    makes_pairs: bool = False
    operator: str = ""  # of a block that does arithmetic on two numbers


def filled(datum: Datum, names: Mapping[str, Iterator[Datum]]) -> Datum:
    """Replaces each symbol that is among `names` by the next of its replacements."""
    if isinstance(datum, Symbol) and datum.name in names:
        return next(names[datum.name])
    return rebuilt(datum, tuple(filled(item, names) for item in items(datum))) if items(datum) else datum


class SelectorWriter:
    """Writes selectors in names that mean the right thing where the `evolve` stands."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._call = scope, CallWriter(scope).call

    def of_type(self, type_: Type) -> Iterator[Selector]:
        if not isinstance(type_, Applied):
            return
        owner = type_.constructor
        if owner is TUPLE:
            yield from self._of_tuple(len(type_.arguments))
        elif type_ == STRING:
            yield from (Selector(self._call(name, HOLE), surcharge=3) for name in ("length", "words"))
        elif owner is VECTOR:
            yield Selector(self._call("vector->list", HOLE))
        elif is_set(type_) or is_map(type_):
            yield Selector(self._call(f"{owner.name.lower()}->list", HOLE))
        for variant in variants_of(type_):
            yield from self._of_variant(variant)

    def _of_tuple(self, count: int) -> Iterator[Selector]:
        if count == 2:
            return (Selector(self._call(name, HOLE)) for name in ("fst", "snd"))
        patterns = (_one_part("tuple", index, count) for index in range(count))
        return (Selector(form("let", form(form(pattern, HOLE)), PART)) for pattern in patterns)

    def _of_variant(self, variant: Variant) -> Iterator[Selector]:
        count = len(variant.fields)
        if variant.field_names is not None:
            for index in range(count):
                yield Selector(form(self._scope.name_for(Member(variant, index)), HOLE))
            return
        name = self._scope.name_for(Member(variant))
        for index in range(count):
            yield Selector(Symbol(HOLE), _one_part(name, index, count))
        if count and variant.owner is not OPTION and len(variant.owner.variants) > 1:
            arms = form(form(name, *["_"] * count), Literal(True)), form("_", Literal(False))
            yield Selector(form("match", HOLE, *arms))

    def of_list(self, item: Type, shortest: int, longest: int) -> Iterator[Selector]:
        """Gives the selectors of a list whose lengths in the data run from `shortest` to `longest`."""
        yield Selector(self._call("length", HOLE), surcharge=1)
        if item in (INT, FLOAT):
            yield Selector(self._call("sum", HOLE), surcharge=2)
        for variant in variants_of(item):
            assert isinstance(item, Applied)
            for index, part in enumerate(variant.fields_at(item) if variant.field_names else ()):
                if part in (INT, FLOAT):
                    field = self._scope.name_for(Member(variant, index))
                    yield Selector(self._call("sum", self._call("map", field, HOLE)), surcharge=4)
        yield from self._by_place(shortest, longest)
        for name, most in ("windows", LONGEST_LIST), ("combinations", LONGEST_LIST_TO_PAIR):
            if 2 <= longest <= most:
                yield Selector(
                    self._call(name, Literal(2), HOLE), surcharge=6, by_order=True, makes_pairs=True
                )

    def of_two_numbers(self) -> Iterator[Selector]:
        blocks = {operator: self._call(operator, HOLE, HOLE) for operator in "+*-"}
        for operator, block in *blocks.items(), ("-", self._call("abs", blocks["-"])):
            yield Selector(block, surcharge=ARITHMETIC_SURCHARGE, operator=operator)

    def of_pair(self) -> Iterator[Selector]:
        """Gives the selectors of an item of `(windows 2 xs)` or `(combinations 2 xs)`."""
        return (Selector(self._call(name, HOLE)) for name in _PLACES)

    def _by_place(self, shortest: int, longest: int) -> Iterator[Selector]:
        if shortest == longest <= LONGEST_FIXED_LIST:
            for index in range(longest):
                yield Selector(self._call("nth", Literal(index), HOLE), by_order=True)
            return
        first = form("cons", PART, "_")
        yield Selector(Symbol(HOLE), first, surcharge=4, by_order=True)
        yield Selector(self._call("reverse", HOLE), first, surcharge=4, by_order=True)
        yield Selector(Symbol(HOLE), form("cons", "_", first), surcharge=5, by_order=True)


def _one_part(constructor: str, index: int, count: int) -> Datum:
    return form(constructor, *(PART if place == index else "_" for place in range(count)))
