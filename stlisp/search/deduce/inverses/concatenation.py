"""The inverses of the functions that put a list or a text together from parts, one after another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.machine.words import LENGTH_BITS
from stlisp.search.deduce.goal import TICKS_PER_SCAN, Goal, most_gainful
from stlisp.search.deduce.rules import Proposals, inverse, inverse_in_bank
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Term
from stlisp.search.enumerate.layout import Words
from stlisp.search.enumerate.queries import INFIX, PREFIX, SUFFIX
from stlisp.search.evaluate.values import Frozen, Items, as_lists, from_lists, from_text, text_of
from stlisp.search.grammar.anatomy import is_list, is_nested, item_type
from stlisp.search.predicates.scales import TOKEN
from stlisp.types.terms import STRING

Parts = tuple[Term | Exact, ...]

PIECES_TRIED = 2
LONGEST_LITERAL_LIST = 5
ANCHOR_WINDOW = 400  # the characters of a text among which an anchor is looked for
ANCHORED_LETTERS = 4  # a run of letters and digits alone must be this long to count as fixed text


def _around(
    spec: Exact, piece: Term | Exact, parts: Sequence[Items], places: Sequence[int]
) -> Iterator[Parts]:
    """Leaves holes for what comes before and after a piece, which each row has at its place."""
    rows = list(zip(spec.lists, parts, places, strict=True))
    before = from_lists(items[:place] for items, _, place in rows)
    after = from_lists(items[place + len(part) :] for items, part, place in rows)
    front, back = ([Exact(spec.type, each)] * any(each) for each in (before, after))
    if front or back:
        yield *front, piece, *back


def _around_constant(spec: Exact, fixed: Items, places: Sequence[int]) -> Proposals:
    return _around(spec, Exact(spec.type, (fixed,) * len(spec)), [fixed] * len(spec), places)


def shared_start(lists: Iterable[Sequence[Frozen]]) -> int:
    """Counts the items that all the lists start with."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False)))


def places_of(part: Items, items: Items, relation: int) -> Iterator[int]:
    room = len(items) - len(part)
    places = range(room * (relation == SUFFIX), room * (relation != PREFIX) + 1) if room >= 0 else ()
    return (place for place in places if items[place : place + len(part)] == part)


@inverse("concat", is_list)
def affix(spec: Exact) -> Proposals:
    """What every row starts or ends with is a constant. In a text, it may stop short at a word's edge."""
    lists = spec.lists
    for step in (1, -1):
        shared = lists[0][::step][: shared_start(items[::step] for items in lists)]
        tidy = _whole_tokens(shared, lists, step) if shared and spec.type == STRING else shared
        for fixed in filter(None, dict.fromkeys([tidy, shared])):
            places = [0 if step > 0 else len(items) - len(fixed) for items in lists]
            yield from _around_constant(spec, fixed[::step], places)
        if shared:
            return


def _whole_tokens(shared: Items, lists: Sequence[Items], step: int) -> Items:
    """Leaves off a last token that goes on in some row, unless that is all there is."""
    edges = (text_of(items[::step][len(shared) - 1 : len(shared) + 1]) for items in lists)
    if not any(len(edge) == 2 and edge.isalnum() for edge in edges):
        return shared
    return shared[: -len(TOKEN.findall(text_of(shared))[-1])] or shared


@inverse("concat", STRING)
def anchor(spec: Exact) -> Proposals:
    """A run of tokens that every row has parts what is before it from what is after it."""
    texts = spec.texts
    has_affix = not all(texts) or any(len({text[end] for text in texts}) == 1 for end in (0, -1))
    if not has_affix and (fixed := _longest_anchor(texts)):
        first, last = (tuple(find(text, fixed) for text in texts) for find in (str.find, str.rfind))
        for places in dict.fromkeys([first, last]):
            yield from _around_constant(spec, from_text(fixed), places)


def _longest_anchor(texts: Sequence[str]) -> str:
    tokens, best = TOKEN.findall(min(texts, key=len)[:ANCHOR_WINDOW]), ""
    for first in range(len(tokens)):
        end = first
        while end < len(tokens) and all("".join(tokens[first : end + 1]) in text for text in texts):
            end += 1
        run = "".join(tokens[first:end])
        if len(run) > len(best) and (len(run) >= ANCHORED_LETTERS or not run.isalnum()):
            best = run
    return best


@inverse_in_bank("concat", is_list)
def piece(goal: Goal[Exact]) -> Proposals:
    """An entry starts or ends every row, or else lies inside it."""
    bank, spec, placed = goal.bank, goal.spec, set[int]()
    inside = bank.related(bank.variable(goal.entries(spec.type, TICKS_PER_SCAN)), spec.values, INFIX, True)
    for relation in (PREFIX, SUFFIX, INFIX):
        parts = bank.related(inside, spec.values, relation, True)
        sizes, costs = bank.words(parts) & LONGEST_LIST, bank.costs(parts)
        rests = _without(bank.sampled(spec.values), sizes, relation)
        for entry in bank.meeting(parts, spec.type, rests, PIECES_TRIED) if relation != INFIX else ():
            for operands in _beside(goal, entry, relation):
                yield tuple(goal.look_up(each) if isinstance(each, Exact) else each for each in operands)
        covered = sizes.sum(axis=1)
        is_telling = ((sizes > 0).mean(axis=1) > 0.5) & (2 * covered > costs + 6)
        best = parts[most_gainful(is_telling * covered / costs**1.5, PIECES_TRIED)].tolist()
        for entry in best if relation != INFIX or not placed else ():
            yield from _beside(goal, entry, relation)
        placed.update(best)


def _without(whole: Words, sizes: Words, relation: int) -> Words:
    """Gives the slices that are left when so many items are taken from the front, or from the back."""
    rests = whole - sizes + (sizes << LENGTH_BITS if relation == PREFIX else 0)
    return np.where(rests & LONGEST_LIST, rests, 0)


def _beside(goal: Goal[Exact], entry: int, relation: int) -> Iterator[Parts]:
    for source in goal.sources([entry]):
        pairs = zip(source.lists, goal.spec.lists, strict=True)
        places = [next(places_of(part, items, relation), -1) for part, items in pairs]
        if min(places) >= 0:
            yield from _around(goal.spec, goal.term(entry), source.lists, places)


@inverse_in_bank("", is_list)
def listed(goal: Goal[Exact]) -> Proposals:
    """A short list of a fixed length is made item by item."""
    if len(set(map(len, lists := goal.spec.lists))) == 1 and 0 < len(lists[0]) <= LONGEST_LITERAL_LIST:
        columns = zip(*lists, strict=True)
        yield goal.write.listed(*(Exact(item_type(goal.spec.type), column) for column in columns))


@inverse("reverse", is_list)
def backwards(spec: Exact) -> Proposals:
    yield (Exact(spec.type, from_lists(items[::-1] for items in spec.lists)),)


@inverse("chunks", is_nested)
def chunked(spec: Exact) -> Proposals:
    rows = list(map(as_lists, spec.lists))
    sizes = {len(chunk) for chunks in rows for chunk in chunks[:-1]}
    if len(sizes) == 1 and all(0 < len(chunk) <= max(sizes) for chunk in chain(*rows)):
        yield max(sizes), Exact(item_type(spec.type), from_lists([*chain(*chunks)] for chunks in rows))
