"""Whole bodies with holes, for the loops and recursions whose steps the examples do not show.

They follow from the signature: structural recursion over a recursive argument, a fold over a list, a loop
that counts. Where the result type has a usual way to combine two values, there is also an outline with that
built in, whose holes are smaller. A `:sketch` is the only outline of its problem.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stlisp.machine.tables import variants_of
from stlisp.search.enumerate.values import Frozen, all_parts, variant_of
from stlisp.search.grammar.anatomy import is_list, is_recursive, item_type
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.expressions import head, items, rebuilt
from stlisp.search.grammar.naming import name_for, unused
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.unparse import filled, substituted
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.reader import read_text
from stlisp.types.blocks import Block, check_block
from stlisp.types.namespace import Member
from stlisp.types.terms import BOOL, FLOAT, INT, LIST, STRING, Applied, Type, Variant

_FOR_LOOPS = ("if", "<=", "inc", "dec", "cons", "append")
RESULT_MARK = "result-"  # starts the name of a variable that stands for a recursive call


class Combiner(NamedTuple):
    """The usual way to make a result from a hole and the results of the parts."""

    outer: str  # takes the hole
    inner: str  # joins the parts' results
    gathering: str  # does that for a list of them, which is `_`
    surrounds: bool = False  # whether there is a hole on each side of each part


_SUM, _LONGEST = Combiner("+", "+", "(sum _)"), Combiner("+", "max", "(fold max 0 _)")
_JOINED = Combiner("concat", "concat", "(flatten _)")
_COMBINERS: dict[Type, list[Combiner]] = {
    INT: [_SUM, _LONGEST],
    FLOAT: [_SUM],
    BOOL: [Combiner("or", "or", "(contains? true _)"), Combiner("and", "and", "(all? identity _)")],
    STRING: [_JOINED, Combiner("concat", "concat", "(join ? _)", surrounds=True)],
}


@dataclass(frozen=True, eq=False)
class Outline:
    """`variants` gives the constructor in argument `subject` without which a hole never runs."""

    block: Block
    cost: int
    subject: int | None = None  # the argument that it goes over
    hides_subject: bool = True
    variants: Sequence[Variant | None] = ()
    calls: Mapping[str, Datum] = field(default_factory=dict)  # what each marked variable stands for
    results: frozenset[str] = frozenset()  # the variables that hold values like the result
    share: float = 1 / 2
    # The constants of a loop's base case, which the smallest row takes; then a hole that suits a few rows.
    first: Sequence[int] = ()

    def body(self, fillings: Sequence[Datum]) -> Datum:
        """The marked variables are written out as calls in the fillings, so their `let` goes."""
        datum = _without_lets(self.block.datum) if self.calls else self.block.datum
        return filled(replace(self.block, datum=datum), fillings)

    def holes_run(self, term: Type, value: Frozen) -> set[int]:
        """On a row whose subject is this."""
        present = {variant_of(*part) for part in all_parts(term, value)} if self.variants else set()
        holes = range(len(self.block.holes))
        return {hole for hole in holes if not self.variants or self.variants[hole] in (None, *present)}


def _without_lets(datum: Datum) -> Datum:
    if head(datum) == "let":
        return items(datum)[-1]
    return rebuilt(datum, tuple(map(_without_lets, items(datum)))) if items(datum) else datum


def outlines(primitives: PrimitiveSet) -> list[Outline]:
    evolve = primitives.problem.form
    if evolve.sketch is not None:
        return [Outline(evolve.sketch, 0, share=1)]
    if not primitives.is_default:
        return []
    return [
        outline
        for index in range(min(len(evolve.arguments), 3))
        for outline in _Drafter(primitives, index).outlines()
    ]


class _Drafter:
    """The outlines that go over one argument."""

    def __init__(self, primitives: PrimitiveSet, subject: int) -> None:
        self._primitives, self._evolve, self._index = primitives, primitives.problem.form, subject
        self._subject, self._result = self._evolve.arguments[subject], self._evolve.result
        self._taken = set(primitives.reserved)

    def outlines(self) -> Iterator[Outline]:
        term, primitives, function = self._subject.type, self._primitives, self._evolve.function
        own_name = self._evolve.scope.own_name
        may_recur = primitives.allows(own_name) and function.name not in function.argument_names
        if is_recursive(term):
            if len(variants_of(term)) <= MOST_ARMS and may_recur and primitives.allows("match"):
                yield from map(self._recursion, [*self._combiners(), None])
        elif is_list(term):
            if primitives.cost_of("fold") and primitives.cost_of("map"):
                yield from self._folds()
        elif term == INT and len(self._evolve.arguments) == 1 and all(map(primitives.cost_of, _FOR_LOOPS)):
            if self._result in (INT, FLOAT) and primitives.allows("let"):
                yield self._recurrence()
            if self._result == INT and may_recur:
                yield self._steps_counted()
            if is_list(self._result) and may_recur:
                yield from self._unfolds()

    def _combiners(self) -> list[Combiner]:
        usual = _COMBINERS.get(self._result, [_JOINED] if is_list(self._result) else [])
        return [
            each
            for each in usual
            if self._primitives.cost_of(each.outer) and self._primitives.cost_of(each.inner)
        ]

    def _variable(self, term: Type, *wishes: str) -> str:
        name = unused(wishes, self._taken) if wishes else name_for(term, self._taken)
        self._taken.add(name)
        return name

    def _checked(self, datum: Datum) -> Block:
        self._taken = set(self._primitives.reserved)
        return check_block(self._evolve.scope, datum, (), self._result)

    def _match(self, subject: str, term: Type, body: Callable[[list[tuple[str, Type]]], Datum]) -> Datum:
        assert isinstance(term, Applied)
        arms, outer = [], set(self._taken)
        for variant in variants_of(term):
            types, self._taken = variant.fields_at(term), set(outer)
            wishes: dict[Type, tuple[str, ...]] = {
                term: ("left", "right") if types.count(term) == 2 else ("inner",),
                LIST(term): ("children",),
            }
            fields = [(self._variable(each, *wishes.get(each, ())), each) for each in types]
            name = self._evolve.scope.name_for(Member(variant))
            arms.append(form(form(name, *(each for each, _ in fields)) if fields else name, body(fields)))
        return form("match", subject, *arms)

    def _call(self, part: str) -> Datum:
        names = [part if each is self._subject else each.name for each in self._evolve.arguments]
        return form(self._evolve.scope.own_name, *names)

    def _recursion(self, combiner: Combiner | None) -> Outline:
        term, calls, holes = self._subject.type, dict[str, Datum](), list[int]()  # by arm

        def body(fields: list[tuple[str, Type]]) -> Datum:
            own = {name: self._calls_on(name, each) for name, each in fields if each in (term, LIST(term))}
            arm: Datum = Symbol("?")
            if combiner and own:
                gathered = (
                    own[name] if each == term else self._gathered(combiner, own[name])
                    for name, each in fields
                    if name in own
                )
                arm = self._combined(combiner, list(gathered))
            elif own:
                calls.update(marked := {RESULT_MARK + name: call for name, call in own.items()})
                arm = form("let", Form(tuple(form(*pair) for pair in marked.items())), "?")
            holes.append(sum(symbol.name == "?" for symbol in symbols(arm)))
            return arm

        block = self._checked(self._match(self._subject.name, term, body))
        variants = [each for each, count in zip(variants_of(term), holes, strict=True) for _ in range(count)]
        return Outline(
            block, 4 if combiner else 3, self._index, variants=variants, calls=calls, results=frozenset(calls)
        )

    def _calls_on(self, field: str, term: Type) -> Datum:
        """The recursive call on a part, or those on a list of parts."""
        if term == self._subject.type:
            return self._call(field)
        child = self._variable(self._subject.type, "child")
        return form(self._primitives.name("map"), form("lambda", form(child), self._call(child)), field)

    def _gathered(self, combiner: Combiner, results: Datum) -> Datum:
        [pattern] = read_text(combiner.gathering, "<outlines>")
        names = (each for each in symbols(pattern) if each.name != "?")
        return substituted(
            pattern,
            {
                each: results if each.name == "_" else Symbol(self._primitives.name(each.name))
                for each in names
            },
        )

    def _combined(self, combiner: Combiner, results: list[Datum]) -> Datum:
        outer, inner = self._primitives.name(combiner.outer), self._primitives.name(combiner.inner)
        if combiner.surrounds:
            return form(outer, "?", *(part for each in results for part in (each, "?")))
        if outer == inner:
            return form(outer, results[0], "?", *results[1:])
        return form(outer, "?", form(inner, *results) if len(results) > 1 else results[0])

    def _folds(self) -> Iterator[Outline]:
        term, name, subject = item_type(self._subject.type), self._primitives.name, self._subject.name
        by_cases = 1 < len(variants_of(term)) <= MOST_ARMS and self._primitives.allows("match")
        variants: list[Variant | None] = [*variants_of(term)] if by_cases else [None]

        def step(item: str) -> Datum:
            return self._match(item, term, lambda _: Symbol("?")) if by_cases else Symbol("?")

        share = 1 / 2 if by_cases else 1 / 8
        if by_cases and self._result in (INT, FLOAT) and self._primitives.cost_of("sum"):
            item = self._variable(term)
            total = form(name("sum"), form(name("map"), form("lambda", form(item), step(item)), subject))
            yield Outline(self._checked(total), 6, self._index, variants=variants, share=share)
        total_name, item = self._variable(self._result, "acc"), self._variable(term)
        fold = form(name("fold"), form("lambda", form(total_name, item), step(item)), "?", subject)
        yield Outline(
            self._checked(fold),
            5,
            self._index,
            variants=[*variants, None],
            results=frozenset([total_name]),
            share=share,
        )

    def _recurrence(self) -> Outline:
        """A value that follows from the two before it."""
        name, count = self._primitives.name, self._subject.name
        loop, left, a, b = (self._variable(INT, wish) for wish in ("loop", "left", "a", "b"))
        again = form(loop, form(name("dec"), left), b, "?")
        starts = form(form(left, count), form(a, "?"), form(b, "?"))
        recurrence = form("let", loop, starts, form("if", form(name("<="), left, Literal(0)), a, again))
        block = self._checked(recurrence)
        for start in block.holes[:-1]:  # the first two values do not depend on the loop's variables
            start.scope = list(block.ambient)
        block = replace(block, bound=((), (), block.bound[-1]))
        return Outline(block, 12, self._index, results=frozenset([a, b]), share=1 / 4)

    def _steps_counted(self) -> Outline:
        """How many steps lead down to a bound. A step of two cases is found from rows that need only one."""
        again = form(self._evolve.scope.own_name, form("if", "?", "?", "?"))
        is_done = form(self._primitives.name("<="), self._subject.name, "?")
        loop = form("if", is_done, "?", form(self._primitives.name("inc"), again))
        return Outline(
            self._checked(loop), 11, self._index, hides_subject=False, share=1 / 4, first=(0, 1, 3)
        )

    def _unfolds(self) -> Iterator[Outline]:
        """An item from the number, and the other items from a smaller number."""
        name = self._primitives.name
        for grow, order in ("cons", 1), ("append", -1):
            operands = ("?", form(self._evolve.scope.own_name, "?"))[::order]
            loop = form(
                "if",
                form(name("<="), self._subject.name, Literal(0)),
                Brackets(()),
                form(name(grow), *operands),
            )
            yield Outline(self._checked(loop), 12, self._index, hides_subject=False, share=1 / 8)
