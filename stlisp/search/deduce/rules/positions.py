"""Rules that go by a position in a list: a slice of it, or the first item that passes a test."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from stlisp.search.deduce.rules.lists import supersets
from stlisp.search.deduce.rules.sequences import place_of
from stlisp.search.deduce.rules.sources import Body, Source, candidates, sources, under_map
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Goal, Term
from stlisp.search.enumerate.queries import INFIX, PREFIX, SUFFIX
from stlisp.search.enumerate.values import Frozen, Items, as_lists, parts_of
from stlisp.search.grammar.anatomy import item_type
from stlisp.types.terms import BOOL, INT, LIST, OPTION, Type, is_a

SOURCES_READ, SOURCES_TRIED = 8, 2


def sliced(task: Task) -> Iterator[Term]:
    """The start, the end or a middle part of a list: so many items, or as far as a test holds."""
    wanted = as_lists(task.goal.values)
    for relation in (PREFIX, SUFFIX, INFIX):
        for rank, source in enumerate(islice(sources(task, supersets(task, relation)), SOURCES_TRIED)):
            found = [
                place_of(part, items, relation) for part, items in zip(wanted, source.lists, strict=True)
            ]
            places, share = [place for place in found if place is not None], 1 / (4 << 2 * rank)
            if len(places) == len(found):
                yield from (
                    _middle(task, source, places, share)
                    if relation == INFIX
                    else _end(task, source, relation, share)
                )


def _end(task: Task, source: Source, relation: int, share: float) -> Iterator[Term]:
    """Counted from the front, or by a number that is at hand from the back."""
    write, term, kept = task.write, task.bank.term(source.entry), tuple(map(len, as_lists(task.goal.values)))
    others = tuple([len(items) - count for items, count in zip(source.lists, kept, strict=True)])
    name, passing, from_back, last = (
        ("take", kept, "drop-last", others) if relation == PREFIX else ("drop", others, "take-last", kept)
    )
    if write.has(from_back) and (count := task.solve(INT, last, 0, 5 + source.cost)):
        yield write.call(from_back, count, term)
    if count := task.solve(INT, passing, share, 3 + source.cost):
        yield write.call(name, count, term)
    if write.has(f"{name}-while") and (
        test := _turning_at(source, passing, False).solve(task, share, 4 + source.cost)
    ):
        yield write.call(f"{name}-while", test, term)


def _middle(task: Task, source: Source, places: Sequence[int], share: float) -> Iterator[Term]:
    write, counts = task.write, tuple(map(len, as_lists(task.goal.values)))
    rows = [row for row, count in enumerate(counts) if count]
    if any(places) and (count := task.solve(INT, counts, share, 7 + source.cost)):
        starts = Goal(INT, tuple(places)).select(rows)
        if start := task.solve_on(rows, starts, share, 6 + source.cost + count.cost):
            yield write.call("take", count, write.call("drop", start, task.bank.term(source.entry)))


def _turning_at(source: Source, places: Sequence[int], verdict: bool) -> Body:
    """A test that first has this verdict at these places, which may be the ends of the lists."""
    verdicts = [
        [int(not verdict)] * place + [int(verdict)] * (place < len(items))
        for place, items in zip(places, source.lists, strict=True)
    ]
    return Body([(source.item, source.lists, "")], BOOL, verdicts)


def found(task: Task) -> Iterator[Term]:
    """The first item that passes a test, a part of it, or its position. `None` is for no such item."""
    (term, values), write = task.goal, task.write
    if not write.may_use("find", "find-index", "option-map", "unwrap"):
        return
    if is_a(term, OPTION):
        wanted = [next((part for _, part in parts_of(term, each)), None) for each in values]
        yield from _options(task, item_type(term), wanted, 1 / 2)
    else:
        yield from (write.call("unwrap", each) for each in _options(task, term, values, 1 / 4))


def _options(task: Task, term: Type, wanted: Sequence[Frozen], share: float) -> Iterator[Term]:
    bank, write = task.bank, task.write
    lists = sources(task, bank.variable(task.entries(LIST(term), 0))[:SOURCES_READ])
    for source, places in islice(_placed(lists, wanted, lambda items: items), 1):
        if test := _turning_at(source, places, True).solve(task, share, 5 + source.cost):
            yield write.call("find", test, bank.term(source.entry))
        for function, inner in under_map(task, source):
            if test := _turning_at(inner, places, True).solve(task, share, 5 + source.cost):
                yield write.call("option-map", function, write.call("find", test, bank.term(inner.entry)))
    lists = sources(task, candidates(task)[0][: SOURCES_READ if term == INT else 0])
    for source, places in islice(_placed(lists, wanted, lambda items: range(len(items))), 1):
        if test := _turning_at(source, places, True).solve(task, share / 2, 5 + source.cost):
            yield write.call("find-index", test, bank.term(source.entry))


def _placed(
    lists: Iterable[Source], wanted: Sequence[Frozen], view: Callable[[Items], Sequence[Frozen]]
) -> Iterator[tuple[Source, list[int]]]:
    """Those whose view has what each row wants, and not always at one position. `None` is past the end."""
    for source in lists:
        rows = list(zip(wanted, map(view, source.lists), strict=True))
        if all(value is None or value in among for value, among in rows):
            places = [len(among) if value is None else among.index(value) for value, among in rows]
            if len(set(places)) > 1:
                yield source, places
