"""Recursion schemes: whole bodies with holes, made for a signature from the sketches in `schemes.stl`.

A user's `:sketch` is the only scheme of its problem.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files

from stlisp.diagnostics import Error
from stlisp.machine.tables import variants_of
from stlisp.search.grammar.anatomy import is_list, is_recursive, item_type
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.expressions import expressions, head, items, rebuilt
from stlisp.search.grammar.naming import name_for, unused
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.unparse import filled
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.blocks import Block, check_block
from stlisp.types.namespace import Member
from stlisp.types.show import type_datum
from stlisp.types.terms import LIST, STRING, Applied, Type

MOST_SUBJECTS = 3
RESULT_MARK = "result-"  # starts the name of a variable that stands for a recursive call
_ACCUMULATORS = "acc", "a", "b"  # the variables of `schemes.stl` that hold values like the result
_COUNTERS = "loop", "left"


@dataclass(frozen=True, eq=False)
class RecursionScheme:
    block: Block
    cost: int
    subject: int | None = None  # the argument that it goes over
    hides_subject: bool = False
    results: frozenset[str] = frozenset()  # the variables that hold values like the result
    calls: Mapping[str, Datum] = field(default_factory=dict)  # what each marked variable stands for

    @property
    def is_structural(self) -> bool:
        return head(self.block.datum) == "match"

    def body(self, fillings: Sequence[Datum]) -> Datum:
        """Fills the holes. The fillings have calls for the marked variables, so the `let` of those goes."""
        datum = _without_lets(self.block.datum) if self.calls else self.block.datum
        return filled(replace(self.block, datum=datum), fillings)


def _without_lets(datum: Datum) -> Datum:
    if head(datum) == "let":
        return items(datum)[-1]
    return rebuilt(datum, tuple(map(_without_lets, items(datum)))) if items(datum) else datum


@cache
def _file() -> list[Datum]:
    return list(read_text(files(__package__).joinpath("schemes.stl").read_text("utf-8"), "schemes.stl"))


def _declared(kind: str, type_: Type) -> list[tuple[Datum, ...]]:
    names = {type_.constructor.name, "String" * (type_ == STRING)} if isinstance(type_, Applied) else set()
    return [items(each)[2:] for each in _file() if head(each) == kind and flat(items(each)[1]) in names]


def schemes(primitives: PrimitiveSet) -> list[RecursionScheme]:
    evolve = primitives.problem.form
    if evolve.sketch is not None:
        return [RecursionScheme(evolve.sketch, 0)]
    subjects = range(min(len(evolve.arguments), MOST_SUBJECTS) * primitives.is_default)
    return [scheme for subject in subjects for scheme in _Drafter(primitives, subject).schemes()]


class _Drafter:
    """Writes the schemes that go over one argument."""

    def __init__(self, primitives: PrimitiveSet, subject: int) -> None:
        self._primitives, self._evolve, self._index = primitives, primitives.problem.form, subject
        self._subject = self._evolve.arguments[subject]
        self._taken = set(primitives.reserved)

    def schemes(self) -> Iterator[RecursionScheme]:
        type_ = self._subject.type
        if is_recursive(type_) and len(variants_of(type_)) <= MOST_ARMS:
            for combiner in [*_declared("combine", self._evolve.result), None]:
                yield from self._structural(combiner)
        is_loop = is_list(type_) or len(self._evolve.arguments) == 1
        for [sketch] in _declared("scheme", type_) if is_loop else ():
            for is_split in dict.fromkeys([False, "??" in map(flat, symbols(sketch))]):
                yield from self._instance(sketch, is_split)

    def _instance(self, sketch: Datum, is_split: bool) -> Iterator[RecursionScheme]:
        names, type_ = [each.name for each in symbols(sketch)], self._subject.type
        own = {name: self._variable(type_, name) for name in (*_ACCUMULATORS, *_COUNTERS) if name in names}
        step: Datum = form("if", "?", "?", "?") if is_split else Symbol("?")
        if is_list(type_):
            own["item"] = self._variable(item_type(type_))
            if is_split and 1 < len(variants_of(item_type(type_))) <= MOST_ARMS:
                step = self._match(own["item"], item_type(type_), lambda _: Symbol("?"))
        parts = {"??": step, "subject": Symbol(self._subject.name), "result": type_datum(self._evolve.result)}
        parts |= {name: Symbol(new) for name, new in own.items()}
        results = frozenset(own[name] for name in _ACCUMULATORS if name in own)
        if is_split or "sum" not in names:  # the tactic for totals finds a plain sum sooner
            yield from self._scheme(self._written(sketch, parts), "recur" not in names, results, {})

    def _structural(self, combiner: Sequence[Datum] | None) -> Iterator[RecursionScheme]:
        type_, calls = self._subject.type, dict[str, Datum]()

        def arm(fields: list[tuple[str, Type]]) -> Datum:
            results = {name: self._results_for(name, t) for name, t in fields if t in (type_, LIST(type_))}
            shape = [each == type_ for name, each in fields if name in results]
            if combiner and shape in (shapes := [[True], [True, True], [False]]):
                parts = dict(zip(["one", "two"] if shape[0] else ["many"], results.values(), strict=False))
                return self._written(combiner[shapes.index(shape)], parts)
            calls.update(marked := {RESULT_MARK + name: call for name, call in results.items()})
            bindings = Form(tuple(form(*pair) for pair in marked.items()))
            return form("let", bindings, "?") if marked else Symbol("?")

        body = self._match(self._subject.name, type_, arm)
        return self._scheme(body, True, frozenset(calls), calls)

    def _scheme(
        self, body: Datum, hides_subject: bool, results: frozenset[str], calls: Mapping[str, Datum]
    ) -> Iterator[RecursionScheme]:
        """Gives nothing if the body is ill typed for this signature, or uses what the options refuse."""
        evolve, self._taken = self._evolve, set(self._primitives.reserved)
        names = {each.name for each in symbols(body)}
        may_recur = evolve.function.name not in evolve.function.argument_names
        with suppress(Error):
            if all(map(self._primitives.allows, names)) and (may_recur or evolve.scope.own_name not in names):
                block = check_block(evolve.scope, body, (), evolve.result)
                # One choice brings all of a scheme's calls, so each costs less than it would alone.
                shown = _without_lets(body) if calls else body
                cost = USUAL_COST + sum(bool(items(part)) for _, part in expressions(shown))
                yield RecursionScheme(block, cost, self._index, hides_subject, results, calls)

    def _variable(self, type_: Type, *wishes: str) -> str:
        name = unused(wishes, self._taken) if wishes else name_for(type_, self._taken)
        self._taken.add(name)
        return name

    def _written(self, sketch: Datum, parts: Mapping[str, Datum]) -> Datum:
        if isinstance(sketch, Symbol):
            return parts.get(sketch.name) or Symbol(self._primitives.name(sketch.name))
        inside = tuple(self._written(each, parts) for each in items(sketch))
        if head(sketch) == "recur":
            return self._call(inside[1])
        return rebuilt(sketch, inside) if inside else sketch

    def _match(self, subject: str, type_: Type, body: Callable[[list[tuple[str, Type]]], Datum]) -> Datum:
        assert isinstance(type_, Applied)
        arms, outer = [], set(self._taken)
        for variant in variants_of(type_):
            types, self._taken = variant.fields_at(type_), set(outer)
            wishes: dict[Type, tuple[str, ...]] = {
                type_: ("left", "right") if types.count(type_) == 2 else ("inner",),
                LIST(type_): ("children",),
            }
            fields = [(self._variable(each, *wishes.get(each, ())), each) for each in types]
            name = self._evolve.scope.name_for(Member(variant))
            arms.append(form(form(name, *(each for each, _ in fields)) if fields else name, body(fields)))
        return form("match", subject, *arms)

    def _call(self, part: Datum) -> Datum:
        arguments = (part if each is self._subject else each.name for each in self._evolve.arguments)
        return form(self._evolve.scope.own_name, *arguments)

    def _results_for(self, field: str, type_: Type) -> Datum:
        """Writes the recursive call on a part, or those on a list of parts."""
        if type_ == self._subject.type:
            return self._call(Symbol(field))
        child = self._variable(self._subject.type, "child")
        function = form("lambda", form(child), self._call(Symbol(child)))
        return form(self._primitives.name("map"), function, field)
