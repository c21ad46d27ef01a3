"""Drafts structural recursions: a `match` whose arms see the results for the smaller parts.

Every call is on a part of one argument, and leaves any other that is taken apart no larger. So all terminate.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product, repeat
from typing import NamedTuple, TypeAlias

from stlisp.machine.tables import variants_of
from stlisp.search.deduce.schemes.drafting import UNLIKELY_COST, Draft, conditionals, declared, names_of
from stlisp.search.deduce.schemes.scheme import END, START, RecursionScheme, Role
from stlisp.search.enumerate.context import HIDDEN
from stlisp.search.grammar.anatomy import is_list, is_recursive, is_tuple, item_type, types_inside
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.unparse import substituted
from stlisp.syntax.datum import Brackets, Datum, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.types.namespace import Member
from stlisp.types.show import type_datum
from stlisp.types.terms import BOOL, INT, LIST, TUPLE, Applied, Type, is_a, is_function
from stlisp.types.tree import Local

MOST_CHANGED = 2  # of the other arguments, for each call to have holes for them all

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
        is_known = draft.costs.get(subject, HIDDEN) != HIDDEN and not pattern.fields
        arms.append(form(pattern.datum, draft.hole(Role(hidden=subject)) if is_known else body(pattern)))
    draft.taken = outer
    return form("match", subject, *arms)


def by_item(draft: Draft, item: str, body: Callable[[], Datum]) -> Datum:
    """Writes an arm for each constructor of the subject's items, or for each symbol of its alphabet."""
    if 1 < len(variants_of(type_ := item_type(draft.subject.type))) <= MOST_ARMS:
        return match(draft, item, type_, lambda _: body())
    return form("match", item, *(form(each, body()) for each in draft.alphabet), form("_", body()))


def has_kinds_of_item(draft: Draft) -> bool:
    type_ = draft.subject.type
    return is_list(type_) and (bool(draft.alphabet) or 1 < len(variants_of(item_type(type_))) <= MOST_ARMS)


class _Recursion:
    """Writes the arms of a recursion over one argument. `call` writes the call on a part of its type."""

    def __init__(self, draft: Draft, call: Callable[[str], Datum] | None = None) -> None:
        self._draft, self._type = draft, draft.subject.type
        self._calls = {self._type: call or (lambda part: draft.call({draft.subject.name: part}))}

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


def general(primitives: PrimitiveSet, subject: int) -> Iterator[RecursionScheme]:
    """Drafts the recursions whose holes may get cases, and may see the whole of what is taken apart."""
    arguments, result = primitives.problem.form.arguments, primitives.problem.form.result
    if not _is_inductive(type_ := arguments[subject].type):
        return
    writers: list[Callable[[Draft], Datum]] = [_plain, partial(_accumulating, INT)]
    if type_ == result and not is_list(type_):
        writers.append(_rewriting)
    if is_list(type_):
        writers += [partial(_accumulating, BOOL), _two_at_a_time, _skipping]
    if has_kinds_of_item(Draft(primitives, subject)):
        writers += [partial(_accumulating, each, is_split=True) for each in (INT, BOOL)]
    if is_a(result, TUPLE) and isinstance(result, Applied) and len(result.arguments) == 2:
        writers.append(_pairing)
    others = [each for each in arguments if each is not arguments[subject] and not is_function(each.type)]
    if 0 < len(others) <= MOST_CHANGED and (len(others) > 1 or not is_list(type_)):
        writers.append(partial(_changing_each_call, others))
    for place, other in enumerate(arguments):
        if place > subject and _is_inductive(other.type):
            writers.append(partial(_together, other))
        if place != subject and not is_function(other.type):
            writers.append(partial(_changing, other))
    for write in writers:
        draft = Draft(primitives, subject)
        draft.costs[draft.subject.name] = 1 + (write is _plain)
        body = write(draft)
        draft.taken |= symbol_names(body)
        yield from draft.finished(body, [*conditionals(primitives), *_nested_patterns(draft)])


def _plain(draft: Draft) -> Datum:
    return match(draft, draft.subject.name, draft.subject.type, _Recursion(draft).arm)


def _rewriting(draft: Draft) -> Datum:
    """Offers each arm its own constructor over the results, which is all that most arms of a rewrite give."""
    own, recursion = draft.subject, _Recursion(draft)

    def arm(pattern: Pattern) -> Datum:
        if not (calls := recursion.results(pattern)):
            return draft.hole(Role(is_slight=True, reads=frozenset([own.name])))
        parts = [each for each, type_ in pattern.fields if type_ in (own.type, LIST(own.type))]
        same, results = f"rebuilt-{len(draft.results)}", dict(zip(parts, calls.values(), strict=True))
        rebuilt = substituted(
            pattern.datum, {x: results[x.name] for x in symbols(pattern.datum) if x.name in results}
        )
        return draft.with_calls(calls | {same: rebuilt}, draft.next_value(same))

    return match(draft, own.name, own.type, arm)


def _changing(other: Local, draft: Draft) -> Datum:
    """Gives each arm a hole for another argument's next value. Its calls may pass that, or the old one."""
    own, passed = draft.subject, draft.variable(other.type, f"next-{other.name}")
    changed = _Recursion(draft, lambda part: draft.call({own.name: part, other.name: passed}))

    def arm(pattern: Pattern) -> Datum:
        calls = changed.results(pattern)
        calls |= {f"plain-{name}": call for name, call in _Recursion(draft).results(pattern).items()}
        body = draft.with_calls(calls, Symbol("?"), is_lazy=True)
        return form("let", form(form(passed, draft.next_value(other.name))), body) if calls else body

    draft.costs[passed] = USUAL_COST
    return match(draft, own.name, own.type, arm)


def _changing_each_call(others: Sequence[Local], draft: Draft) -> Datum:
    """Gives each call holes of its own for the other arguments, as when bounds narrow down a search tree."""
    own = draft.subject

    def arm(pattern: Pattern) -> Datum:
        holes: list[Datum] = []

        def call(part: str) -> Datum:
            passed = {each.name: draft.variable(each.type, f"{part}-{each.name}") for each in others}
            holes.extend(form(new, draft.next_value(old)) for old, new in passed.items())
            draft.costs |= dict.fromkeys(passed.values(), HIDDEN)
            return draft.call({own.name: part, **passed})

        body = draft.with_calls(_Recursion(draft, call).results(pattern), Symbol("?"), is_lazy=True)
        return reduce(lambda inner, hole: form("let", form(hole), inner), reversed(holes), body)

    return match(draft, own.name, own.type, arm)


def _pairing(draft: Draft) -> Datum:
    """Makes each half of a pair from the halves of the parts' results."""
    recursion, draft.costs[draft.subject.name] = _Recursion(draft), HIDDEN

    def arm(pattern: Pattern) -> Datum:
        calls = recursion.results(pattern)
        halves = {
            f"{half}-of-{part}": form(draft.primitives.name(half), calls[f"{part}-result"])
            for part, half in product(pattern.parts(draft.subject.type), ("fst", "snd"))
        }
        holes = (Symbol("?") if calls else draft.hole(START) for _ in range(2))
        return draft.with_calls(calls | halves, form("tuple", *holes))

    return match(draft, draft.subject.name, draft.subject.type, arm)


def _accumulating(type_: Type, draft: Draft, is_split: bool = False) -> Datum:
    """Writes a local function with a value that is passed down, such as a depth or a machine's state."""
    own = draft.subject
    walk, state, passed = (draft.variable(type_, wish) for wish in ("walk", "state", "next"))
    recursion = _Recursion(draft, lambda part: form(walk, part, passed))

    def step(pattern: Pattern) -> Datum:
        body = recursion.arm(pattern)
        has_calls = not isinstance(body, Symbol)
        return form("let", form(form(passed, draft.next_value(state))), body) if has_calls else body

    def arm(pattern: Pattern) -> Datum:
        if not (is_split and pattern.fields):
            return step(pattern)
        return by_item(draft, pattern.fields[0][0], partial(step, pattern))

    draft.costs |= {own.name: UNLIKELY_COST, passed: USUAL_COST}
    start = form(form(own.name, own.name), form(state, form("the", type_datum(type_), draft.hole(START))))
    body = match(draft, own.name, own.type, arm)
    return form("let", walk, start, form("the", type_datum(draft.evolve.result), body))


def _skipping(draft: Draft) -> Datum:
    """Goes on past some more of a list's items."""
    drop = draft.primitives.name("drop")
    recursion = _Recursion(draft, lambda part: draft.call({draft.subject.name: form(drop, skipped, part)}))
    skipped = draft.variable(INT, "skipped")

    def arm(pattern: Pattern) -> Datum:
        body = recursion.arm(pattern)
        return form("let", form(form(skipped, form("the", "Int", "?"))), body) if pattern.fields else body

    return match(draft, draft.subject.name, draft.subject.type, arm)


def _two_at_a_time(draft: Draft) -> Datum:
    own, type_, cons = draft.subject.name, draft.subject.type, draft.primitives.name("cons")
    first, second = (draft.variable(item_type(type_)) for _ in range(2))
    rest = draft.variable(type_, "rest")
    calls = {"after-one": draft.call({own: form(cons, second, rest)}), "after-two": draft.call({own: rest})}
    longer = form(
        form(cons, first, form(cons, second, rest)), draft.with_calls(calls, Symbol("?"), is_lazy=True)
    )
    shorter = (form(Brackets(each), draft.hole(END._replace(hidden=own))) for each in ((), (Symbol(first),)))
    return form("match", own, *shorter, longer)


def _together(other: Local, draft: Draft) -> Datum:
    """Takes two arguments apart. If they are of one type, only like constructors get an arm of their own."""
    own, outer, arms, ends = draft.subject, set(draft.taken), [], dict[tuple[int, int], Datum]()
    places = list(product(_places(own.type), _places(other.type)))
    for pair in places:
        draft.taken = set(outer)
        first, second = _pattern(draft, own.type, pair[0]), _pattern(draft, other.type, pair[1])
        if not first.fields and len(_places(own.type)) == 2:
            ends[0, pair[0]] = form("tuple", first.datum, "_")
        elif not second.fields and len(_places(other.type)) == 2:
            ends[1, pair[1]] = form("tuple", "_", second.datum)
        elif own.type != other.type or pair[0] == pair[1]:
            calls = _paired_calls(draft, other, first.parts(own.type), second.parts(other.type))
            body = draft.with_calls(calls, Symbol("?"), is_lazy=True)
            arms.append(form(form("tuple", first.datum, second.datum), body))
    draft.taken = outer
    rest = [form("_", "?")] * (own.type == other.type and not ends)
    return form(
        "match", form("tuple", own.name, other.name), *(form(p, "?") for p in ends.values()), *arms, *rest
    )


def _paired_calls(draft: Draft, other: Local, firsts: list[str], seconds: list[str]) -> dict[str, Datum]:
    own = draft.subject.name
    pairs = list(product(firsts, seconds))
    if len(pairs) <= 2:
        pairs += [*product(firsts, [other.name]), *product([own], seconds)]
    return {f"{a}-{b}-result": draft.call({own: a, other.name: b}) for a, b in pairs}


def _nested_patterns(draft: Draft) -> Iterator[Datum]:
    """Writes the cases that look inside one value of the subject's type, or inside two alike."""
    type_, outer = draft.subject.type, set(draft.taken)
    type_ = item_type(type_) if is_list(type_) else type_
    for place in _places(type_) if 1 < len(variants_of(type_)) <= MOST_ARMS else ():
        draft.taken = set(outer)
        first, second = (_pattern(draft, type_, place) for _ in range(2))
        one, two, three = (form("the", type_datum(type_), "?") for _ in range(3))
        if first.fields:
            yield form("match", one, form(first.datum, "?"), form("_", "?"))
            both = form("tuple", first.datum, second.datum)
            yield form("match", form("tuple", two, three), form(both, "?"), form("_", "?"))
