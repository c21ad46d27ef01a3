"""The tactic for a value that sums up a list: a count, a sum, a mean, an extreme or a truth.

The rows do not say what each item adds. So a bank is grown with a row for each item, and each of its entries
and tests is totalled by example, all at once. The lambda then costs only what its body does.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from stlisp.search.deduce.goal import Goal, ListEntry
from stlisp.search.deduce.rules import Attempts, tactic
from stlisp.search.deduce.specs import Exact, Interval, Numeric, Residue
from stlisp.search.deduce.tactics.tallies import Tally, Traversal
from stlisp.search.deduce.terms import LambdaExamples, Term
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.types.terms import BOOL, FLOAT, INT

SOURCES_READ, SOURCES_TRIED = 16, 4  # of each type, and in all
REPEATED_TYPE_COST = 4
CHEAPEST_TOTAL = 10  # without its lists; enumeration reaches any that costs less
DEAREST_PARTNER = 6
MOST_ITEMS, USUAL_LENGTH, ENOUGH_BITS = 400, 5, 44  # for the choice of rows
RETRIES, FITS_RUN = 3, 6
_REARRANGEMENTS = ("reverse", "sort", "map", "filter", None)  # a lambda does as well on their operands


@tactic("map", (INT, FLOAT, BOOL), Exact, Interval, Residue)
def total(goal: Goal[Numeric]) -> Attempts:
    """Goes over two lists of one length, single lists, and items with their neighbours or places."""
    entries, singles = _cheapest_of_each_type(goal)
    cheap = list(goal.sources(entries[goal.bank.costs(entries) <= DEAREST_PARTNER]))
    leaves = [source for source in cheap if source.cost <= USUAL_COST]
    pairs = [pair for pair in combinations(leaves, 2) if _lengths(pair[0]) == _lengths(pair[1])]
    alone = [(source,) for source in goal.sources(singles)]
    partners = [(other, leaf) for leaf in leaves[:1] for other in cheap if _is_partner(other, leaf)]
    for sources in (*pairs[:1], *alone[:1], *partners[:2], *alone[1:]):
        if goal.bound > CHEAPEST_TOTAL + sum(source.cost for source in sources):
            yield partial(_over, sources)


def _lengths(source: ListEntry) -> list[int]:
    return list(map(len, source.lists))


def _is_partner(other: ListEntry, source: ListEntry) -> bool:
    """Says whether `other` has the next item, or the place, of each item of `source`."""
    nexts, places = zip(*((items[1:], tuple(range(len(items)))) for items in source.lists), strict=True)
    return tuple(other.lists) in (nexts, places)


def _cheapest_of_each_type(goal: Goal[Numeric]) -> tuple[Numbers, list[int]]:
    """Gives all of those; and a few of varied types and lengths, which do more than rearrange another."""
    bank, (entries, lengths) = goal.bank, goal.lists
    wanted, types = goal.spec.select(bank.sample).values, bank.store.entries["type"][entries]
    read = sorted(at for each in np.unique(types) for at in np.flatnonzero(types == each)[:SOURCES_READ])
    ranked: dict[tuple[int, bytes], tuple[int, int]] = {}
    for entry, kind, row in zip(entries[read].tolist(), types[read].tolist(), lengths[read], strict=True):
        of_empty_lists = {value for value, length in zip(wanted, row, strict=True) if not length}
        is_possible = len(of_empty_lists) <= 1 and len(set(row.tolist())) + row.max() > 4
        if is_possible and bank.head(entry) not in _REARRANGEMENTS:
            repeats = sum(other == kind for other, _ in ranked)
            ranked.setdefault((kind, row.tobytes()), (bank.cost(entry) + REPEATED_TYPE_COST * repeats, entry))
    return entries[read], [entry for _, entry in sorted(ranked.values())[:SOURCES_TRIED]]


def _over(sources: Sequence[ListEntry], goal: Goal[Numeric]) -> Iterator[Term]:
    """Works on some rows, and takes in those on which its cheapest answers fail."""
    lengths = _lengths(sources[0])
    rows = _first_rows(goal, lengths)
    for _ in range(RETRIES if any(lengths[row] for row in rows) else 0):
        failures = set()
        for term in _fits(goal, sources, sorted(rows))[:FITS_RUN]:
            if not (wrong := goal.wrong_rows(term)):
                yield term
                break
            failures.add(min(wrong, key=lengths.__getitem__))
        if failures <= rows:
            return
        rows |= failures


def _fits(goal: Goal[Numeric], sources: Sequence[ListEntry], rows: list[int]) -> list[Term]:
    calls = [items if row in rows else () for row, items in enumerate(sources[0].lists)]
    function = LambdaExamples([each.items for each in sources], sources[0].items.type, calls)
    (context, _), variables = goal.body_of(function)
    traversal = Traversal(goal.write, variables, [each.term for each in sources])
    with goal.solver.whole_bank(goal, context, goal.effort) as bank:
        tally = Tally(bank, traversal, goal.spec.select(rows), [len(calls[row]) for row in rows], goal)
        return sorted((term for term in tally.fits() if term.cost < goal.bound), key=lambda term: term.cost)


def _first_rows(goal: Goal[Numeric], lengths: Sequence[int]) -> set[int]:
    rows, items = list[int](), 0
    others = sorted(range(len(lengths)), key=lambda row: abs(lengths[row] - USUAL_LENGTH))
    for row in dict.fromkeys([*goal.bank.sample, *others]):
        if rows and goal.spec.select(rows).evidence >= ENOUGH_BITS:
            break
        if items + lengths[row] <= MOST_ITEMS:
            rows.append(row)
            items += lengths[row]
    return set(rows)
