"""Drafts structural recursions: a `match` whose arms see the results for the smaller parts.

Every call is on a part of one argument, so all terminate.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple, TypeAlias

from stlisp.machine.tables import variants_of
from stlisp.search.deduce.schemes.drafting import UNLIKELY_COST, Draft, declared, names_of
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.grammar.anatomy import is_list, is_recursive, is_tuple, item_type, types_inside
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Brackets, Datum, Symbol, form
from stlisp.types.namespace import Member
from stlisp.types.show import type_datum
from stlisp.types.terms import LIST, Applied, Type

Fields: TypeAlias = list[tuple[str, Type]]


class Pattern(NamedTuple):
    datum: Datum
    fields: Fields

    def parts(self, type_: Type) -> list[str]:
        return [name for name, each in self.fields if each == type_]


def _is_inductive(type_: Type) -> bool:
    return is_list(type_) or (is_recursive(type_) and len(variants_of(type_)) <= MOST_ARMS)


def _pattern(draft: Draft, type_: Type, place: int) -> Pattern:
    """Writes the pattern for one of a type's constructors, with new variables."""
    assert isinstance(type_, Applied)
    parts: Iterator[tuple[str, ...]]  # the names to wish for each smaller part
    if is_list(type_):
        if not place:
            return Pattern(Brackets(()), [])
        name, types = draft.primitives.name("cons"), [item_type(type_), type_]
        parts = iter([("rest", "others")])
    else:
        variant = variants_of(type_)[place]
        name, types = draft.evolve.scope.name_for(Member(variant)), list(variant.fields_at(type_))
        parts = iter([("left",), ("right",)]) if types.count(type_) == 2 else repeat(("inner",))
    inside = [
        _field(draft, each, *(next(parts) if each == type_ else ["children"] * (each == LIST(type_))))
        for each in types
    ]
    pattern = _joined(name, inside)
    draft.costs |= dict.fromkeys(pattern.parts(type_) * (not is_list(type_)), UNLIKELY_COST)
    return pattern


def _field(draft: Draft, type_: Type, *wishes: str) -> Pattern:
    if is_tuple(type_):
        assert isinstance(type_, Applied)
        return _joined("tuple", [_field(draft, each) for each in type_.arguments])
    name = draft.variable(type_, *wishes)
    return Pattern(Symbol(name), [(name, type_)])


def _joined(name: str, parts: Sequence[Pattern]) -> Pattern:
    datum = form(name, *(each.datum for each in parts)) if parts else Symbol(name)
    return Pattern(datum, [field for each in parts for field in each.fields])


def _places(type_: Type) -> range:
    return range(2 if is_list(type_) else len(variants_of(type_)))


def match(draft: Draft, subject: str, type_: Type, body: Callable[[Pattern], Datum]) -> Datum:
    arms, outer = [], set(draft.taken)
    for place in _places(type_):
        draft.taken = set(outer)
        pattern = _pattern(draft, type_, place)
        arms.append(form(pattern.datum, body(pattern)))
    draft.taken = outer
    return form("match", subject, *arms)


class _Recursion:
    """Writes the arms of a recursion over one argument."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._type = draft, draft.subject.type
        self._calls: dict[Type, Callable[[str], Datum]] = {self._type: draft.call}

    def results(self, pattern: Pattern) -> dict[str, Datum]:
        """Writes the calls on the parts, and on lists of parts."""
        draft, found = self._draft, {}
        for name, type_ in pattern.fields:
            if type_ in self._calls:
                found[f"{name}-result"] = self._calls[type_](name)
            elif is_list(type_) and item_type(type_) in self._calls:
                child = draft.variable(item_type(type_), "child")
                function = form("lambda", form(child), self._calls[item_type(type_)](child))
                found[f"{name}-results"] = form(draft.primitives.name("map"), function, name)
        return found

    def arm(self, pattern: Pattern) -> Datum:
        """A part of another type that leads back to this one gets a local function, in which none does."""
        draft, results = self._draft, self.results(pattern)
        body = draft.with_calls(results, Symbol("?"))
        for name, type_ in pattern.fields:
            leads_back = self._type in types_inside(type_) and 0 < len(variants_of(type_)) <= MOST_ARMS
            if leads_back and type_ != self._type and len(self._calls) == 1:
                result = draft.variable(type_, f"{name}-result")
                draft.results.add(result)
                body = form("let", form(form(result, self._walk(name, type_))), body)
        return body

    def _walk(self, start: str, type_: Type) -> Datum:
        draft = self._draft
        walk, part = draft.variable(type_, "walk"), draft.variable(type_)
        self._calls[type_], draft.costs[part] = (lambda inner: form(walk, inner)), UNLIKELY_COST
        body = form("the", type_datum(draft.evolve.result), match(draft, part, type_, self.arm))
        del self._calls[type_]
        return form("let", walk, form(form(part, start)), body)


def usual(primitives: PrimitiveSet, subject: int) -> Iterator[RecursionScheme]:
    """Drafts the catamorphisms of a user's type, first with the usual ways of combining results."""
    evolve = primitives.problem.form
    if _is_inductive(type_ := evolve.arguments[subject].type) and not is_list(type_):
        for combiner in [*declared("combine", *names_of(evolve.result)), ()]:
            yield from _combining(Draft(primitives, subject), combiner)


def _combining(draft: Draft, combiner: Sequence[Datum]) -> Iterator[RecursionScheme]:
    type_, recursion = draft.subject.type, _Recursion(draft)

    def arm(pattern: Pattern) -> Datum:
        shape = [each == type_ for _, each in pattern.fields if each in (type_, LIST(type_))]
        if combiner and shape in (shapes := [[True], [True, True], [False]]):
            names = ["one", "two"] if shape[0] else ["many"]
            parts = dict(zip(names, recursion.results(pattern).values(), strict=False))
            return draft.written(combiner[shapes.index(shape)], parts)
        return recursion.arm(pattern)

    return draft.finished(match(draft, draft.subject.name, type_, arm))
