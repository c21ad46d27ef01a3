"""Keeps track of the variables and holes of a scheme while it is written, and then checks it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files

from stlisp.diagnostics import Error
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.enumerate.context import HIDDEN
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.expressions import expressions, head, items, rebuilt
from stlisp.search.grammar.naming import name_for, unused
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.blocks import check_block
from stlisp.types.terms import STRING, Applied, Type

UNLIKELY_COST = 3  # of a variable that programs mostly only go over
DEAREST_OUTLINE, MOST_HOLES = 8, 32


@cache
def _file() -> list[Datum]:
    return list(read_text(files(__package__).joinpath("schemes.stl").read_text("utf-8"), "schemes.stl"))


def declared(kind: str, *names: str) -> list[tuple[Datum, ...]]:
    """Gives the rest of each form of `schemes.stl` that is of this kind, and for one of these."""
    return [items(each)[2:] for each in _file() if head(each) == kind and flat(items(each)[1]) in names]


def names_of(type_: Type) -> list[str]:
    return [type_.constructor.name, *["String"] * (type_ == STRING)] if isinstance(type_, Applied) else []


class Draft:
    def __init__(self, primitives: PrimitiveSet, subject: int) -> None:
        self.primitives, self.evolve, self._index = primitives, primitives.problem.form, subject
        self.subject = self.evolve.arguments[subject]
        self.taken = set(primitives.reserved)
        self.costs = {self.subject.name: HIDDEN}
        self.results: set[str] = set()
        self._calls: dict[str, Datum] = {}

    def variable(self, type_: Type, *wishes: str) -> str:
        name = unused(wishes, self.taken) if wishes else name_for(type_, self.taken)
        self.taken.add(name)
        return name

    def call(self, part: Datum | str) -> Datum:
        """Writes a recursive call, with this in place of the subject."""
        arguments = (part if each is self.subject else each.name for each in self.evolve.arguments)
        return form(self.evolve.scope.own_name, *arguments)

    def with_calls(self, calls: Mapping[str, Datum], body: Datum) -> Datum:
        """Lets the holes of the body see the results of some calls, which are keyed by names for them."""
        known = {flat(call): name for name, call in self._calls.items()}  # from other arms
        taken = {*self.taken, *self._calls}
        named = {known.get(flat(call)) or unused((name,), taken): call for name, call in calls.items()}
        self._calls |= named
        self.results |= set(named)
        return form("let", form(*(form(*each) for each in named.items())), body) if calls else body

    def written(self, sketch: Datum, parts: Mapping[str, Datum]) -> Datum:
        """Translates a part of `schemes.stl`."""
        if isinstance(sketch, Symbol):
            return parts.get(sketch.name) or Symbol(self.primitives.name(sketch.name))
        inside = tuple(self.written(each, parts) for each in items(sketch))
        if head(sketch) == "recur":
            return self.call(inside[1])
        return rebuilt(sketch, inside) if inside else sketch

    def finished(self, body: Datum) -> Iterator[RecursionScheme]:
        """Gives nothing if the body is ill typed for this signature, or uses what the options refuse."""
        evolve, names, allows = self.evolve, symbol_names(body), self.primitives.allows
        may_recur = evolve.function.name not in evolve.function.argument_names
        if sum(flat(each) == "?" for each in symbols(body)) > MOST_HOLES:
            return
        if not all(map(allows, names)) or (evolve.scope.own_name in names and not may_recur):
            return
        with suppress(Error):
            block = check_block(evolve.scope, body, (), evolve.result)
            scheme = RecursionScheme(block, 0, self._index, self.costs, frozenset(self.results), self._calls)
            outline = scheme.body([each.symbol for each in block.holes])
            calls = sum(bool(items(part)) and head(part) != "the" for _, part in expressions(outline))
            # One choice brings all of a scheme's calls, so each costs less than it would alone.
            yield replace(scheme, cost=USUAL_COST + min(calls, DEAREST_OUTLINE))
