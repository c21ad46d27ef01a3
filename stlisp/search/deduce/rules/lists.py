"""Rules that make a list from another, by deducing examples for the lambda and solving those."""

import math
import re
from collections.abc import Iterator, Sequence, Sized
from difflib import SequenceMatcher
from itertools import accumulate, groupby

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.search.deduce.rules.sequences import TICKS_PER_SCAN
from stlisp.search.deduce.rules.sources import Body, Source, candidates, lengths_wanted, sources, under_map
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Goal, Term
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import SUBSEQUENCE
from stlisp.search.enumerate.values import Items, as_lists, from_lists, text_of
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.types.terms import BOOL, FLOAT, INT, LIST, STRING

SOURCES_READ = 8
SOURCES_TRIED = 3
LONGEST_ALIGNED = 200  # a diff takes quadratic time
ENOUGH_REPEATS = 24  # to take it that an item alone decides

_FIRST_NUMBER = re.compile(r"-?\d{1,15}")


def _same_lengths(lists: Sequence[Sized], others: Sequence[Sized]) -> bool:
    return list(map(len, lists)) == list(map(len, others))


def mapped(task: Task) -> Iterator[Term]:
    """Each item comes from the one at its place in a list, and perhaps from that place or another list."""
    wanted, result = as_lists(task.goal.values), item_type(task.goal.type)
    entries, lengths = candidates(task)
    alike = entries[(lengths == lengths_wanted(task)).all(axis=1)][:SOURCES_READ]
    found = [source for source in sources(task, alike) if _same_lengths(source.lists, wanted)]
    bodies = {source.entry: Body([(source.item, source.lists, "")], result, wanted) for source in found}
    found.sort(key=lambda source: source.cost - min(bodies[source.entry].repeats() or 0, 4))
    for rank, source in enumerate(found[:SOURCES_TRIED]):
        if function := bodies[source.entry].solve(task, 1 / (2 << 2 * rank), 2 + source.cost):
            yield task.write.call("map", function, task.bank.term(source.entry))
    if any((body.repeats() or 0) > ENOUGH_REPEATS for body in bodies.values()):
        return
    if found:
        yield from _with_history(task, min(found, key=lambda source: source.cost))
    yield from _zipped(task, entries[(lengths >= lengths_wanted(task)).all(axis=1)][:SOURCES_READ])


def _with_history(task: Task, source: Source) -> Iterator[Term]:
    """Each item also depends on its place, or on the item made before it."""
    wanted, result, write = as_lists(task.goal.values), item_type(task.goal.type), task.write
    item, term = (source.item, source.lists, ""), task.bank.term(source.entry)
    places = (INT, [range(len(items)) for items in wanted], "i j k")
    if write.has("map-indexed") and (
        function := Body([places, item], result, wanted).solve(task, 1 / 4, 5 + source.cost)
    ):
        yield write.call("map-indexed", function, term)
    if (
        write.has("reductions")
        and result == source.item
        and all(a[:1] == b[:1] for a, b in zip(wanted, source.lists, strict=True))
    ):
        later = (source.item, [items[1:] for items in source.lists], "")
        body = Body([(result, wanted, "acc"), later], result, [items[1:] for items in wanted])
        if function := body.solve(task, 1 / 4, 4 + source.cost):
            yield write.call("reductions", function, term)


def _zipped(task: Task, entries: Numbers) -> Iterator[Term]:
    """Of the cheapest pairs of lists of which the shorter is as long as the goal."""
    wanted = as_lists(task.goal.values)
    found = list(sources(task, entries)) if task.write.has("zip-with") else []
    pairs = [
        (first, second)
        for index, second in enumerate(found)
        for first in found[:index]
        if all(
            min(len(a), len(b)) == len(c) for a, b, c in zip(first.lists, second.lists, wanted, strict=True)
        )
    ]
    for rank, pair in enumerate(pairs[:2]):
        cost = sum(source.cost for source in pair)
        body = Body([(source.item, source.lists, "") for source in pair], item_type(task.goal.type), wanted)
        if function := body.solve(task, 1 / (2 << 2 * rank) / (1 if cost <= 4 else 4), 3 + cost):
            yield task.write.call("zip-with", function, *(task.bank.term(source.entry) for source in pair))


def rescaled(task: Task) -> Iterator[Term]:
    """In each row, the floats of a list are shifted and then divided. By how much are two goals."""
    write, wanted = task.write, as_lists(task.goal.values)
    for source in sources(
        task, task.bank.variable(task.bank.entries(task.goal.type, 0, most=SOURCES_READ))[:1]
    ):
        rows = [row for row, items in enumerate(wanted) if len(set(items)) > 1]
        scales = (
            [_scale(source.lists[row], wanted[row]) for row in rows]
            if _same_lengths(source.lists, wanted)
            else []
        )
        if not scales or not np.isfinite(scales).all():
            return
        origins, units = (
            Goal(FLOAT, tuple(each.view(np.int64).tolist())) for each in np.array(scales).T.copy()
        )
        origin = task.solve_on(rows, origins, 1 / 4, 10 + source.cost)
        if origin and (unit := task.solve_on(rows, units, 1 / 4, 9 + source.cost + origin.cost)):
            [item] = task.variables((FLOAT, (), ""))
            body = write.call("/", write.call("-", Term(item.datum, 1), origin), unit)
            yield write.call("map", write.function([item], body), task.bank.term(source.entry))


def _scale(items: Items, results: Items) -> tuple[float, float]:
    """The origin and the unit in which the items are the results, or NaNs."""
    given, made = np.array([items, results], np.int64).view(np.float64)
    low, high = made.argmin(), made.argmax()
    unit = (given[high] - given[low]) / (made[high] - made[low])
    origin = given[np.abs(made).argmin()] - unit * made[np.abs(made).argmin()]
    return (origin, unit) if np.allclose((given - origin) / unit, made) else (math.nan, math.nan)


def keyed(task: Task) -> Iterator[Term]:
    """Each text is made from the first number in it, and those numbers are a goal of their own."""
    wanted = as_lists(task.goal.values)
    matches = [[_FIRST_NUMBER.search(text_of(text)) for text in texts] for texts in wanted]
    keys = [[int(match[0]) for match in row if match] for row in matches]
    if not _same_lengths(keys, wanted):
        return
    function = Body([(INT, keys, "i j k")], STRING, wanted).solve(task, 1 / 2, 3)
    if function and (source := task.solve(LIST(INT), from_lists(keys), 1, 2 + function.cost)):
        yield task.write.call("map", function, source)


def supersets(task: Task, relation: int) -> Numbers:
    """Lists that hold the goal: the cheapest, then the one that has least else for its cost, then others."""
    bank = task.bank
    entries = bank.variable(task.entries(task.goal.type, 1, most=task.effort // TICKS_PER_SCAN))
    entries = bank.related(entries, task.goal.values, relation, False)
    surplus = (bank.words(entries) & LONGEST_LIST).sum(axis=1) - lengths_wanted(task).sum()
    entries, surplus = entries[surplus > 0], surplus[surplus > 0]
    tightest = np.argsort(bank.costs(entries) + 3 * np.log2(1 + surplus), kind="stable")
    return np.array(
        list(dict.fromkeys([*entries[:1], *entries[tightest[:1]], *entries[1:SOURCES_TRIED]])), np.int32
    )


def verdicts(lists: Sequence[Items], wanted: Sequence[Items]) -> list[list[int]] | None:
    """Which items to keep, matching from the left, so as to leave those wanted."""
    found = []
    for items, chosen in zip(lists, wanted, strict=True):
        kept, count = [], 0
        for item in items:
            kept.append(int(chosen[count : count + 1] == (item,)))
            count += kept[-1]
        if count < len(chosen):
            return None
        found.append(kept)
    return found


def filtered(task: Task) -> Iterator[Term]:
    """The items of a list that pass a test; or if the list is a `map`, what it makes of those that pass."""
    bank, write = task.bank, task.write
    for rank, source in enumerate(sources(task, supersets(task, SUBSEQUENCE))):
        kept, share = verdicts(source.lists, as_lists(task.goal.values)), 1 / (2 << rank)
        if kept is None:
            continue
        if test := Body([(source.item, source.lists, "")], BOOL, kept).solve(task, share, 2 + source.cost):
            yield write.call("filter", test, bank.term(source.entry))
        for function, inner in under_map(task, source):
            if test := Body([(inner.item, inner.lists, "")], BOOL, kept).solve(task, share, 2 + source.cost):
                yield write.call("map", function, write.call("filter", test, bank.term(inner.entry)))
        if source.cost <= 2 and write.has("map", "nth", "indices"):
            yield from _filtered_by_place(task, source, kept, share / 2)


def _filtered_by_place(task: Task, source: Source, kept: list[list[int]], share: float) -> Iterator[Term]:
    write, term = task.write, task.bank.term(source.entry)
    places = (INT, [range(len(items)) for items in source.lists], "i j k")
    context, goal, (place, item) = Body([places, (source.item, source.lists, "")], BOOL, kept).posed(task)
    picked = write.call("nth", Term(place.datum, 1), term)
    if test := task.solve_in(
        context.with_leaves([*context.leaves[:-1], item._replace(datum=picked.datum)]), goal, share, 16
    ):
        chosen = write.call("filter", write.function([place], test), write.call("indices", term))
        yield write.call("map", write.function([place], picked), chosen)


def expanded(task: Task) -> Iterator[Term]:
    """Each item of a list gives a piece of the goal. Where the pieces end is guessed in a few ways."""
    wanted, (entries, lengths), rank = as_lists(task.goal.values), candidates(task), 0
    sizes = lengths_wanted(task)
    is_shorter = (lengths.sum(axis=1) < sizes.sum()) & (lengths.max(axis=1, initial=0) > 1)
    plausible = entries[is_shorter & ((lengths > 0) >= (sizes > 0)).all(axis=1)]
    for source in sources(task, plausible[:SOURCES_READ]):
        for widths in _widths(source, wanted, source.item == item_type(task.goal.type)):
            if list(map(sum, widths)) == list(map(len, wanted)):
                cut = [
                    from_lists(
                        items[end - width : end] for width, end in zip(row, accumulate(row), strict=True)
                    )
                    for items, row in zip(wanted, widths, strict=True)
                ]
                body = Body([(source.item, source.lists, "")], task.goal.type, cut)
                if function := body.solve(task, 1 / (2 << 2 * rank), 4 + source.cost):
                    yield task.write.call("flat-map", function, task.bank.term(source.entry))
                rank += 1
                break


def _widths(source: Source, wanted: Sequence[Items], has_same_items: bool) -> Iterator[list[list[int]]]:
    """All alike; or each item's own size and a constant; or up to where the next item shows; or as a diff."""
    count, total = sum(map(len, source.lists)), sum(map(len, wanted))
    yield [[total // count] * len(items) for items in source.lists]
    if source.item == INT or is_list(source.item):
        own = [
            [max(item, 0) if source.item == INT else len(item or ()) for item in items]
            for items in source.lists
        ]
        extra = (total - sum(map(sum, own))) // count
        yield [[max(0, size + extra) for size in row] for row in own]
    for guess in (_up_to_next, _aligned) if has_same_items else ():
        widths = [guess(items, whole) for items, whole in zip(source.lists, wanted, strict=True)]
        if Body([(source.item, source.lists, "")], INT, widths).repeats():
            yield widths


def _up_to_next(items: Items, whole: Items) -> list[int]:
    """Equal neighbours share their stretch equally."""
    runs, widths, start = [(item, len(list(run))) for item, run in groupby(items)], [], 0
    for index, (_, count) in enumerate(runs):
        later = (place for place in range(start + 1, len(whole)) if whole[place] == runs[index + 1][0])
        end = next(later, start) if index + 1 < len(runs) else len(whole)
        widths += [(end - start) // count] * count
        start = end
    return widths


def _aligned(items: Items, whole: Items) -> list[int]:
    """Changed items share what stands in their place, and what is put in goes with the next item."""
    widths = [0] * (len(items) + 1)
    if len(items) <= LONGEST_ALIGNED:
        for _, first, end, start, stop in SequenceMatcher(None, items, whole, autojunk=False).get_opcodes():
            for place in range(first, max(end, first + 1)):
                widths[place] += (stop - start) // max(end - first, 1)
    return widths[:-1]
