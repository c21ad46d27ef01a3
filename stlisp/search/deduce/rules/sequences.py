"""Rules for a list or a text that is made of several parts, one after another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, takewhile

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.machine.words import LENGTH_BITS
from stlisp.search.deduce.rules.growth import solve_parts
from stlisp.search.deduce.solver import Task
from stlisp.search.deduce.writer import LITERAL_COST
from stlisp.search.enumerate.context import Goal, Term, most_gainful
from stlisp.search.enumerate.layout import Words
from stlisp.search.enumerate.queries import INFIX, PREFIX, SUFFIX
from stlisp.search.enumerate.values import (
    TOKEN,
    Column,
    Frozen,
    Items,
    as_lists,
    from_lists,
    from_text,
    text_of,
)
from stlisp.search.grammar.anatomy import item_type
from stlisp.types.terms import LIST, STRING

TICKS_PER_SCAN = 12
PIECES_TRIED = 2
LONGEST_LITERAL_LIST = 5
LONGEST_ANCHOR = 40
ANCHORED_LETTERS = 4  # a run of letters and digits alone must be this long to count as fixed text

_SEPARATOR = re.compile(r"[\W_]+")


def _concatenated(task: Task, parts: Sequence[Term | Column], share: float) -> Iterator[Term]:
    """Solves the parts that are columns, the shortest first, and joins them all."""
    found = {index: part for index, part in enumerate(parts) if isinstance(part, Term)}
    open_parts = [index for index, part in enumerate(parts) if index not in found and any(part)]
    for left, index in enumerate(sorted(open_parts, key=lambda each: sum(map(len, as_lists(parts[each]))))):
        spent = sum(2 + each.cost for each in found.values()) + 3 * (len(open_parts) - left - 1)
        if not (term := task.solve(task.goal.type, parts[index], share, spent)):
            return
        found[index] = term
    yield reduce(partial(task.write.call, "concat"), (found[index] for index in sorted(found)))


def _around(task: Task, fixed: Items, places: Sequence[int], share: float) -> Iterator[Term]:
    """`fixed` stands in each row at its place."""
    lists = as_lists(task.goal.values)
    if literal := task.write.literal(task.goal.type, fixed, len(lists)):
        before = from_lists(items[:place] for items, place in zip(lists, places, strict=True))
        after = from_lists(items[place + len(fixed) :] for items, place in zip(lists, places, strict=True))
        yield from _concatenated(task, [before, literal, after], share)


def shared_start(lists: Iterable[Sequence[Frozen]]) -> int:
    """How many items they all start with."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False)))


def affixes(task: Task) -> Iterator[Term]:
    """What every row starts or ends with is a constant. In a text, it may stop short at a word's edge."""
    lists = as_lists(task.goal.values)
    for step in (1, -1):
        shared = lists[0][::step][: shared_start(items[::step] for items in lists)]
        tidy = _whole_tokens(shared, lists, step) if shared and task.goal.type == STRING else shared
        for rank, fixed in enumerate(filter(None, dict.fromkeys([tidy, shared]))):
            places = [0 if step > 0 else len(items) - len(fixed) for items in lists]
            yield from _around(task, fixed[::step], places, 1 / 4**rank)
        if shared:
            return


def _whole_tokens(shared: Items, lists: Sequence[Items], step: int) -> Items:
    """Without a last token that goes on in some row, unless that is all there is."""
    edges = (text_of(items[::step][len(shared) - 1 : len(shared) + 1]) for items in lists)
    if not any(len(edge) == 2 and edge.isalnum() for edge in edges):
        return shared
    return shared[: -len(TOKEN.findall(text_of(shared))[-1])] or shared


def anchor(task: Task) -> Iterator[Term]:
    """A piece of text that every row has parts what is before it from what is after it."""
    texts = list(map(text_of, task.goal.values))
    if not all(texts) or any(len({text[end] for text in texts}) == 1 for end in (0, -1)):
        return  # a fixed start or end goes first
    if fixed := _longest_anchor(texts):
        share = 1 if len({text.count(fixed) for text in texts}) == 1 else 1 / 4
        first, last = (tuple(find(text, fixed) for text in texts) for find in (str.find, str.rfind))
        for rank, places in enumerate(dict.fromkeys([first, last])):
            yield from _around(task, from_text(fixed), places, share / 4**rank)


def _longest_anchor(texts: Sequence[str]) -> str:
    """A run of whole tokens."""
    tokens, best = TOKEN.findall(min(texts, key=len)[: 10 * LONGEST_ANCHOR]), ""
    for first in range(len(tokens)):
        end = first
        while end < len(tokens) and all("".join(tokens[first : end + 1]) in text for text in texts):
            end += 1
        run = "".join(tokens[first:end])
        if len(run) > len(best) and (len(run) >= ANCHORED_LETTERS or not run.isalnum()):
            best = run
    return best


def pieces(task: Task) -> Iterator[Term]:
    """An entry that starts or ends every row, or lies inside it."""
    bank, goal = task.bank, task.goal
    entries = bank.variable(task.entries(goal.type, 1, most=task.effort // TICKS_PER_SCAN))
    inside, whole = bank.related(entries, goal.values, INFIX, True), bank.sampled(goal.values)
    total, placed = max(1, int((whole & LONGEST_LIST).sum())), set[int]()
    for relation in (PREFIX, SUFFIX, INFIX):
        parts = bank.related(inside, goal.values, relation, True)
        sizes = bank.words(parts) & LONGEST_LIST
        if relation != INFIX:
            for entry in bank.meeting(parts, goal.type, _without(whole, sizes, relation), PIECES_TRIED):
                yield from _beside(task, entry, relation, 0)
        covered, costs = sizes.sum(axis=1), bank.costs(parts)
        is_telling = ((sizes > 0).mean(axis=1) > 0.5) & (2 * covered > costs + 6)
        best = most_gainful(is_telling * covered / costs**1.5, PIECES_TRIED)
        for rank, index in enumerate(best):
            if parts[index] not in placed and (relation != INFIX or not placed):
                share = min(1 / 2, covered[index] / total + 1 / 8) / 4**rank / (2 if placed else 1)
                yield from _beside(task, int(parts[index]), relation, share)
        placed.update(parts[best].tolist())


def _without(whole: Words, sizes: Words, relation: int) -> Words:
    """The slices that are left when so many items are taken from the front, or from the back."""
    rests = whole - sizes + (sizes << LENGTH_BITS if relation == PREFIX else 0)
    return np.where(rests & LONGEST_LIST, rests, 0)


def _beside(task: Task, entry: int, relation: int, share: float) -> Iterator[Term]:
    before, after = [], []
    for items, part in zip(as_lists(task.goal.values), as_lists(task.bank.column(entry)), strict=True):
        place = place_of(part, items, relation) if isinstance(part, tuple) else None
        if place is None:
            return
        before.append(items[:place])
        after.append(items[place + len(part) :])
    if any(before) or any(after):
        yield from _concatenated(task, [from_lists(before), task.bank.term(entry), from_lists(after)], share)


def place_of(part: Items, items: Items, relation: int) -> int | None:
    room = len(items) - len(part)
    places = range(room * (relation == SUFFIX), room * (relation != PREFIX) + 1) if room >= 0 else ()
    return next((place for place in places if items[place : place + len(part)] == part), None)


def ends(task: Task) -> Iterator[Term]:
    """A list of a fixed length item by item; any other as its first or last item and the rest."""
    lists, term = as_lists(task.goal.values), item_type(task.goal.type)
    lengths = set(map(len, lists))
    if 0 in lengths:
        return
    if len(lengths) == 1 and max(lengths) <= LONGEST_LITERAL_LIST and task.write.may_use("list"):
        goals = [Goal(term, values) for values in zip(*lists, strict=True)]
        if items := solve_parts(
            task, range(len(lists)), goals, 1 if len(goals) == 1 else 1 / 2, LITERAL_COST
        ):
            yield task.write.listed(items)
        return
    for name, end, others in ("cons", 0, slice(1, None)), ("append", -1, slice(-1)):
        rest = task.solve(task.goal.type, from_lists(items[others] for items in lists), 1 / 12, 4)
        if rest and (item := task.solve(term, tuple([items[end] for items in lists]), 1 / 2, 3 + rest.cost)):
            yield task.write.call(name, *((item, rest) if end == 0 else (rest, item)))


def backwards(task: Task) -> Iterator[Term]:
    lists = from_lists(items[::-1] for items in as_lists(task.goal.values))
    if term := task.solve(task.goal.type, lists, 1 / 12, 2):
        yield task.write.call("reverse", term)


def chunked(task: Task) -> Iterator[Term]:
    """Lists of one length, but for a last one that may be shorter; or counted from the end, a first one."""
    write, rows = task.write, [as_lists(chunks) for chunks in as_lists(task.goal.values)]
    whole = from_lists([*chain(*chunks)] for chunks in rows)
    for step in (1, -1) if write.has("reverse", "map") else (1,):
        sizes = {len(chunk) for chunks in rows for chunk in chunks[::step][:-1]}
        if len(sizes) != 1 or not all(0 < len(chunk) <= max(sizes) for chunk in chain(*rows)):
            continue
        size = write.number(*sizes)
        if size and (term := task.solve(item_type(task.goal.type), whole, 1 / 2, 4 + size.cost)):
            chunks = write.call("chunks", size, term if step > 0 else write.call("reverse", term))
            yield (
                chunks
                if step > 0
                else write.call("reverse", write.call("map", write.name("reverse"), chunks))
            )
        return


def joined(task: Task) -> Iterator[Term]:
    """A text that is a list of texts with a separator between them."""
    texts = list(map(text_of, task.goal.values))
    for rank, separator in enumerate(_separators(texts)):
        if literal := task.write.literal(STRING, from_text(separator), len(texts)):
            for empty, share in ([], 1 / 8**rank), ([0], 1 / 8 ** (rank + 1)):
                lists = from_lists(
                    [*map(from_text, text.split(separator))] if text else empty for text in texts
                )
                if parts := task.solve(LIST(STRING), lists, share, 3 + literal.cost):
                    yield task.write.call("join", literal, parts)
                if parts or all(texts):
                    break


def _separators(texts: Sequence[str]) -> list[str]:
    """The likeliest first. Line ends part more than spaces do."""
    rows: Counter[str] = Counter()
    for text in texts:
        runs = [run for run in _SEPARATOR.findall(text) if len(run) <= 3]
        rows.update(list(dict.fromkeys([*runs, *(blank for blank in "\n " if blank in text)])))
    common = [
        each for each in rows if 10 * rows[each] >= 3 * len(texts) and len({t.count(each) for t in texts}) > 1
    ]
    return sorted(common, key=lambda each: (-rows[each] * (2 if each == "\n" else 1), -len(each)))[:2]
