"""Rules for a value that sums up a list: a count, a sum, an extreme, a truth or the pieces of a lambda.

The examples do not say what each item adds. So a bank is grown with a row for each item, and each entry and
test in it is totalled by example, all at once. The lambda then costs only what its body does.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from stlisp.search.deduce.rules.arithmetic import Series, numbers
from stlisp.search.deduce.rules.sources import Body, Source, candidates, sources
from stlisp.search.deduce.rules.tallies import FITS_RUN, Pieces, Sums, Walk
from stlisp.search.deduce.rules.tests import whole_bank
from stlisp.search.deduce.solver import LEAST_EFFORT, Task
from stlisp.search.enumerate.context import SAFE_MARGIN, Term
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.values import choice_bits, evidence
from stlisp.search.grammar.anatomy import is_list
from stlisp.types.terms import BOOL, CHAR, INT

SOURCES_READ, SOURCES_TRIED = 16, 5  # of each type, and in all
REPEATED_TYPE_COST = 4
DEAREST_PARTNER = 6
SPARE_EQUATIONS = 4
MOST_ITEMS = 400
USUAL_LENGTH = 5
ENOUGH_BITS = 44
RETRIES = 3
MOST_SETS = 2_000
_REARRANGEMENTS = ("reverse", "sort", "map", "filter", None)  # a lambda does as well on their operands


def summarised(task: Task) -> Iterator[Term]:
    """Over two lists of one length, over single lists, and over items with their neighbours or places."""
    entries, singles = _cheapest_of_each_type(task)
    cheap = (
        list(sources(task, entries[task.bank.costs(entries) <= DEAREST_PARTNER]))
        if task.write.has("zip-with")
        else []
    )
    leaves = [source for source in cheap if source.cost <= 2]
    pairs = [pair for pair in combinations(leaves, 2) if _lengths(pair[0]) == _lengths(pair[1])]
    alone = [(source,) for source in sources(task, singles)]
    partners = [(other, leaf) for leaf in leaves[:1] for other in cheap if _is_partner(other, leaf)]
    walks: list[Sequence[Source]] = [*pairs[:1], *alone[:1], *partners[:2], *alone[1:]]
    for rank, walked in enumerate(walks):
        effort = task.effort // (2 + 3 * rank) // (4 if is_list(task.goal.type) else 1)
        if effort < LEAST_EFFORT:
            return
        if task.goal.type == INT and len(walked) == 1:
            yield from _by_items_own_worth(task, walked[0])
        yield from _over(task, walked, effort)


def _lengths(source: Source) -> list[int]:
    return list(map(len, source.lists))


def _is_partner(other: Source, source: Source) -> bool:
    """Whether it has the next item, or the place, of each item of `source`."""
    nexts, places = zip(*((items[1:], tuple(range(len(items)))) for items in source.lists), strict=True)
    return tuple(other.lists) in (nexts, places)


def _cheapest_of_each_type(task: Task) -> tuple[Numbers, Numbers]:
    """All of those; and a few of varied types and lengths, which do more than rearrange another."""
    bank, (entries, lengths) = task.bank, candidates(task, 1 / 16)
    wanted, types = bank.sampled(task.goal.values), bank.store.entries["type"][entries]
    read = sorted(
        index for each in np.unique(types) for index in np.flatnonzero(types == each)[:SOURCES_READ]
    )
    ranked: dict[tuple[int, bytes], tuple[int, int]] = {}
    for entry, kind, row in zip(entries[read].tolist(), types[read].tolist(), lengths[read], strict=True):
        is_possible = len(set(wanted[row == 0].tolist())) <= 1 and len(set(row.tolist())) + row.max() > 4
        if is_possible and bank.head(entry) not in _REARRANGEMENTS:
            repeats = sum(other == kind for other, _ in ranked)
            ranked.setdefault((kind, row.tobytes()), (bank.cost(entry) + REPEATED_TYPE_COST * repeats, entry))
    return entries[read], np.array([entry for _, entry in sorted(ranked.values())[:SOURCES_TRIED]], np.int32)


def _by_items_own_worth(task: Task, source: Source) -> Iterator[Term]:
    """What each distinct item adds is the solution of a linear system, with an equation for each example."""
    items, write = [item for item, _ in Counter(chain(*source.lists)).most_common()], task.write
    is_settled = len(items) <= len(source.lists) - SPARE_EQUATIONS
    if len(items) < 2 or not (is_settled or source.item == CHAR) or not write.has("sum", "count"):
        return
    counts = np.array([[tally[item] for item in items] for tally in map(Counter, source.lists)], np.int64)
    wanted = numbers(task, task.goal.values)
    worths = (
        np.linalg.lstsq(counts, wanted, rcond=None)[0].round()
        if is_settled
        else _fewest(task, counts, wanted)
    )
    if worths is None or (counts @ worths != wanted).any():
        return
    worth = dict(zip(items, map(int, worths), strict=True))
    is_count, results = (
        set(worth.values()) <= {0, 1},
        [[worth[item] for item in each] for each in source.lists],
    )
    body = Body([(source.item, source.lists, "")], BOOL if is_count else INT, results)
    if function := body.solve(task, 1 / 2, 3 + source.cost):
        total = write.call("count" if is_count else "map", function, task.bank.term(source.entry))
        yield total if is_count else write.call("sum", total)


def _fewest(task: Task, counts: Series, wanted: Series) -> Series | None:
    """The smallest set of columns that adds up to `wanted`, if so small a one is unlikely to by chance."""
    left, chosen, room = wanted[None], np.zeros((1, counts.shape[1]), np.int8), counts.sum(axis=1)
    for index, column in enumerate(counts.T):
        left, chosen, room = np.vstack([left, left - column]), np.vstack([chosen, chosen]), room - column
        chosen[len(chosen) // 2 :, index] = 1
        kept = np.flatnonzero(((left >= 0) & (left <= room)).all(axis=1))
        kept = kept[np.argsort(chosen[kept].sum(axis=1), kind="stable")[:MOST_SETS]]
        left, chosen = left[kept], chosen[kept]
        task.solver.meter.spend(left.size)
        if not len(kept):
            return None
    size = int(chosen[0].sum())
    return (
        chosen[0] if choice_bits([size, counts.shape[1] - size]) < task.evidence - SAFE_MARGIN / 2 else None
    )


def _over(task: Task, walked: Sequence[Source], effort: int) -> Iterator[Term]:
    """Works on some rows, and takes in those on which its cheapest answers fail."""
    lengths = _lengths(walked[0])
    rows = _first_rows(task, lengths)
    for _ in range(RETRIES if any(lengths[row] for row in rows) else 0):
        failures = set()
        for term in _fits(task, walked, sorted(rows), effort)[:FITS_RUN]:
            if not (wrong := task.write.wrong_rows(term, task.context, task.goal)):
                yield term
                break
            failures.add(min(wrong, key=lengths.__getitem__))
        if failures <= rows:
            return
        rows |= failures


def _fits(task: Task, walked: Sequence[Source], rows: list[int], effort: int) -> list[Term]:
    """The cheapest first."""
    calls = [items if row in rows else () for row, items in enumerate(walked[0].lists)]
    context, _, variables = Body(
        [(each.item, each.lists, "") for each in walked], walked[0].item, calls
    ).posed(task)
    walk = Walk(task.write, variables, [task.bank.term(each.entry) for each in walked])
    with whole_bank(task, context, effort) as bank:
        kind = Pieces if is_list(task.goal.type) else Sums
        found = kind(bank, walk, task.goal.select(rows), [len(calls[row]) for row in rows], effort).fits()
        return sorted((term for term in found if term.cost < task.bound), key=lambda term: term.cost)


def _first_rows(task: Task, lengths: Sequence[int]) -> set[int]:
    rows, items = list[int](), 0
    others = sorted(range(len(lengths)), key=lambda row: abs(lengths[row] - USUAL_LENGTH))
    for row in dict.fromkeys([*task.bank.sample, *others]):
        if evidence(task.goal.select(rows).values) >= ENOUGH_BITS:
            break
        if items + lengths[row] <= MOST_ITEMS:
            rows.append(row)
            items += lengths[row]
    return set(rows)
