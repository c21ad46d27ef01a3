"""The inverses of the functions that go by a position in a list: they take a part of it, or find an item."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.search.deduce.goal import TICKS_PER_SCAN, Goal, ListEntry
from stlisp.search.deduce.inverses.concatenation import places_of
from stlisp.search.deduce.rules import Proposals, any_type, inverse_in_bank
from stlisp.search.deduce.specs import Exact, Spec, between, one_of
from stlisp.search.deduce.terms import LambdaExamples
from stlisp.search.enumerate.queries import INFIX, PREFIX, SUFFIX
from stlisp.search.evaluate.values import Frozen, Items, parts_of
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.types.terms import BOOL, INT, LIST, OPTION, Type, is_a

SOURCES_READ = 8


def containing(goal: Goal[Exact], relation: int) -> Iterator[ListEntry]:
    """Finds lists that hold the goal's: the cheapest, and the one that has least else for its cost."""
    bank, spec = goal.bank, goal.spec
    lists = bank.variable(goal.entries(spec.type, TICKS_PER_SCAN))
    entries = bank.related(lists, spec.values, relation, False)
    surplus = (bank.words(entries) & LONGEST_LIST).sum(axis=1) - sum(len(spec.lists[r]) for r in bank.sample)
    entries, surplus = entries[surplus > 0], surplus[surplus > 0]
    tightest = np.argsort(bank.costs(entries) + 3 * np.log2(1 + surplus), kind="stable")
    return goal.sources(dict.fromkeys([*entries[:1], *entries[tightest[:1]], *entries[1:2]]))


def _count(counts: Sequence[int], lists: Sequence[Items]) -> Spec | None:
    """A count that reaches the end of its list may as well be any greater one."""
    least = np.array(counts, np.float64)
    return between(INT, least, np.where(least < list(map(len, lists)), least, np.inf))


def _until(source: ListEntry, places: Sequence[int], verdict: bool) -> LambdaExamples:
    """Asks for a test that first has this verdict at these places, which may be the ends of the lists."""
    pairs = zip(places, source.lists, strict=True)
    verdicts = [[int(not verdict)] * place + [int(verdict)] * (place < len(items)) for place, items in pairs]
    return source.examples(BOOL, verdicts)


def _end(goal: Goal[Exact], relation: int, name: str, from_back: str) -> Proposals:
    """The end of a list is cut off by a count from the front, by one from the back, or by a test."""
    kept, call = list(map(len, goal.spec.lists)), goal.write.call
    for source in islice(containing(goal, relation), 2):
        pairs = zip(goal.spec.lists, source.lists, strict=True)
        if any(next(places_of(part, items, relation), None) is None for part, items in pairs):
            continue
        cut, term = [len(items) - count for items, count in zip(source.lists, kept, strict=True)], source.term
        front, back = (kept, cut) if relation == PREFIX else (cut, kept)
        if (count := _count(back, source.lists)) and (found := goal.look_up(count)):
            yield call(from_back, found, term)
        yield _count(front, source.lists), term
        yield call(f"{name}-while", _until(source, front, False), term)


@inverse_in_bank("take", is_list)
def prefix(goal: Goal[Exact]) -> Proposals:
    return _end(goal, PREFIX, "take", "drop-last")


@inverse_in_bank("drop", is_list)
def suffix(goal: Goal[Exact]) -> Proposals:
    return _end(goal, SUFFIX, "drop", "take-last")


def _placed(
    sources: Iterable[ListEntry], wanted: Sequence[Frozen], view: Callable[[Items], Sequence[Frozen]] = tuple
) -> Iterator[tuple[ListEntry, list[int]]]:
    """Finds the first source that has what each row wants, at places that vary. None lies past the end."""
    for source in sources:
        rows = list(zip(wanted, map(view, source.lists), strict=True))
        if all(value is None or value in among for value, among in rows):
            places = [len(among) if value is None else among.index(value) for value, among in rows]
            if len(set(places)) > 1:
                yield source, places
                return


@inverse_in_bank("nth", any_type)
def item(goal: Goal[Exact]) -> Proposals:
    wanted = goal.spec.values
    for source, _ in _placed(goal.sources(goal.cheapest(LIST(goal.spec.type), SOURCES_READ)), wanted):
        pairs = zip(wanted, source.lists, strict=True)
        yield one_of(INT, ([*places_of((value,), items, INFIX)] for value, items in pairs)), source.term


def _is_option(type_: Type) -> bool:
    return is_a(type_, OPTION)


@inverse_in_bank("find", any_type)
def found(goal: Goal[Exact]) -> Proposals:
    """The result is the first item that passes a test, a part of that item, or its position."""
    (type_, wanted), call = (goal.spec.type, goal.spec.values), goal.write.call
    if is_optional := _is_option(type_):
        wanted = tuple([next((part for _, part in parts_of(type_, each)), None) for each in wanted])
        type_ = item_type(type_)
    options = []
    for source, places in _placed(goal.sources(goal.cheapest(LIST(type_), SOURCES_READ)), wanted):
        options.append(call("find", _until(source, places, True), source.term))
        for function, inner in goal.under_map(source):
            options.append(
                call("option-map", function, call("find", _until(inner, places, True), inner.term))
            )
    lists = goal.sources(goal.lists[0][:SOURCES_READ] if type_ == INT else ())
    for source, places in _placed(lists, wanted, lambda items: range(len(items))):
        options.append(call("find-index", _until(source, places, True), source.term))
    return (each if is_optional else call("unwrap", each) for each in options)
