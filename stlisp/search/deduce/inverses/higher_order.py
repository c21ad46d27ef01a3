"""The inverses of the functions that take a function: each deduces examples for the lambda.

This is the deduction of Feser, Chaudhuri and Dillig's λ² (2015), over the lists that the bank has.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import accumulate, combinations, groupby, islice

from stlisp.search.deduce.goal import Goal, ListEntry
from stlisp.search.deduce.information import STRUCTURE_BITS
from stlisp.search.deduce.inverses.positions import SOURCES_READ, containing
from stlisp.search.deduce.rules import Attempts, Proposals, inverse_in_bank, tactic
from stlisp.search.deduce.running import values_of
from stlisp.search.deduce.specs import ANYTHING, Exact, Spec
from stlisp.search.deduce.terms import Argument, Conditional, Elsewhere, LambdaExamples, Term, hole
from stlisp.search.enumerate.queries import SUBSEQUENCE
from stlisp.search.evaluate.values import Items, from_lists, is_error
from stlisp.search.grammar.anatomy import is_list, is_nested, item_type
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.syntax.datum import form
from stlisp.types.terms import BOOL, FLOAT, INT, LIST

SOURCES_TRIED = 3
LONGEST_ALIGNED = 200  # a diff takes quadratic time
ENOUGH_REPEATS = 24  # to take it that an item alone decides its result
DEEPEST_PREIMAGE, PREIMAGES_TRIED = 3, 2


def _making_items(goal: Goal[Exact], *parameters: Argument) -> LambdaExamples:
    return LambdaExamples(parameters, item_type(goal.spec.type), goal.spec.lists)


def _lengths(lists: Sequence[Items]) -> list[int]:
    return list(map(len, lists))


def _as_long(goal: Goal[Exact]) -> Iterator[ListEntry]:
    (entries, lengths), wanted = goal.lists, _lengths(goal.spec.lists)
    alike = entries[(lengths == [wanted[row] for row in goal.bank.sample]).all(axis=1)]
    return (source for source in goal.sources(alike[:SOURCES_READ]) if _lengths(source.lists) == wanted)


@inverse_in_bank("map", is_list)
def mapped(goal: Goal[Exact]) -> Proposals:
    """Each item comes from the one at its place in a list, and perhaps from the place or another list too."""
    (entries, lengths), wanted = goal.lists, _lengths(goal.spec.lists)
    sampled = [wanted[row] for row in goal.bank.sample]
    options = [(each, _making_items(goal, each.items)) for each in _as_long(goal)]
    likeliest = sorted(options, key=lambda pair: pair[0].cost - min(pair[1].repeats, 4))
    for source, function in likeliest[:SOURCES_TRIED]:
        yield function, source.term
    if all(function.repeats <= ENOUGH_REPEATS for _, function in options):
        yield from _with_history(goal, options[0][0]) if options else ()
        longer = goal.sources(entries[(lengths >= sampled).all(axis=1)][:SOURCES_READ])
        pairs = sorted(combinations(longer, 2), key=lambda pair: pair[1].cost)
        zipped = ((a, b) for a, b in pairs if list(map(min, _lengths(a.lists), _lengths(b.lists))) == wanted)
        for pair in islice(zipped, 2):
            function = _making_items(goal, *(each.items for each in pair))
            yield goal.write.call("zip-with", function, *(each.term for each in pair))


def _with_history(goal: Goal[Exact], source: ListEntry) -> Iterator[Term]:
    """Each item also depends on its place, or on the item made before it."""
    wanted, type_, term = goal.spec.lists, item_type(goal.spec.type), source.term
    places = Argument(INT, [range(len(items)) for items in wanted], "i j k")
    yield goal.write.call("map-indexed", _making_items(goal, places, source.items), term)
    if type_ == source.items.type and all(a[:1] == b[:1] for a, b in zip(wanted, source.lists, strict=True)):
        parameters = Argument(type_, wanted, "acc"), Argument(type_, [items[1:] for items in source.lists])
        step = LambdaExamples(parameters, type_, [items[1:] for items in wanted])
        yield goal.write.call("reductions", step, term)


@inverse_in_bank("map", is_nested)
def lifted(goal: Goal[Exact]) -> Proposals:
    """The other inverses take the items apart, and `map` goes over a number in each, or all that is left."""
    if not any(goal.spec.lists) or any(source.cost <= 2 * USUAL_COST for source in _as_long(goal)):
        return  # a lambda over that list can take them apart as well
    items, ends = _making_items(goal), list(accumulate(_lengths(goal.spec.lists)))
    found = sorted(_preimages(goal, items.spec, DEEPEST_PREIMAGE), key=lambda each: each[0].cost)
    numbers = [(body, part) for body, part in found if part.type in (INT, FLOAT)]
    whole = [(body, part) for body, part in found if len(body.holes) == 1 and is_list(part.type)]
    for body, part in (*numbers[:1], *whole[:PREIMAGES_TRIED]):
        [variable] = goal.variables((part.type, part.values, "i j k" * (part.type == INT)))
        context = goal.context.inside(items.rows, variable)
        requests = (each.request for each in body.holes if isinstance(each.request, Spec))
        parts = [Term(variable.datum, 1) if r is part else hole(Elsewhere(context, r)) for r in requests]
        lists = from_lists(part.values[start:end] for start, end in zip([0, *ends], ends, strict=False))
        yield goal.write.function([variable], body.filled(parts)), Exact(LIST(part.type), lists)


def _preimages(goal: Goal[Exact], spec: Exact, depth: int) -> Iterator[tuple[Term, Exact]]:
    """Gives terms for the spec that need no bank, each with an exact hole that could be a variable."""
    for term in goal.solver.inverted(spec) if depth else ():
        for index, (_, part) in enumerate(term.holes):
            if isinstance(part, Exact) and part.constant is None:
                yield term, part
                others = [hole(each.request) for each in term.holes[:index]]
                saves = is_list(part.type) and term.bits < spec.bits
                for inner, deeper in _preimages(goal, part, depth - 1) if saves else ():
                    yield term.filled([*others, inner]), deeper


def verdicts(lists: Sequence[Items], wanted: Sequence[Items]) -> list[list[int]] | None:
    """Says which items to keep, matching from the left, so as to leave those wanted."""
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


@inverse_in_bank("filter", is_list)
def filtered(goal: Goal[Exact]) -> Proposals:
    """The test is of each item, or of what a `map` made the item from."""
    call = goal.write.call
    for source in containing(goal, SUBSEQUENCE):
        if (kept := verdicts(source.lists, goal.spec.lists)) is None:
            continue
        yield source.examples(BOOL, kept), source.term
        for function, inner in goal.under_map(source):
            yield call("map", function, call("filter", inner.examples(BOOL, kept), inner.term))


@tactic("flat-map", is_list)
def expanded(goal: Goal[Exact]) -> Attempts:
    """Each item of a list gives a piece of the result. Where the pieces end is guessed in a few ways."""
    (entries, lengths), wanted = goal.lists, goal.spec.lists
    sizes = [len(wanted[row]) for row in goal.bank.sample]
    is_shorter = (lengths.sum(axis=1) < sum(sizes)) & (lengths.max(axis=1, initial=0) > 1)
    plausible = entries[is_shorter & ((lengths > 0) >= list(map(bool, sizes))).all(axis=1)]
    for source in goal.sources(plausible[:SOURCES_TRIED]):
        guesses = _widths(source, wanted, source.items.type == item_type(goal.spec.type))
        for widths in islice((each for each in guesses if list(map(sum, each)) == _lengths(wanted)), 1):
            pieces = [
                from_lists(items[end - width : end] for width, end in zip(row, accumulate(row), strict=True))
                for items, row in zip(wanted, widths, strict=True)
            ]
            yield goal.write.call("flat-map", source.examples(goal.spec.type, pieces), source.term)


def _widths(source: ListEntry, wanted: Sequence[Items], has_same_items: bool) -> Iterator[list[list[int]]]:
    """They are all alike; or each item's size and a constant; or reach to the next item; or follow a diff."""
    count, total, type_ = sum(_lengths(source.lists)), sum(_lengths(wanted)), source.items.type
    yield [[total // count] * len(items) for items in source.lists]
    if type_ == INT or is_list(type_):
        own = [[max(x, 0) if type_ == INT else len(x or ()) for x in items] for items in source.lists]
        extra = (total - sum(map(sum, own))) // count
        yield [[max(0, size + extra) for size in row] for row in own]
    for guess in (_up_to_next, _aligned) if has_same_items else ():
        widths = [guess(items, whole) for items, whole in zip(source.lists, wanted, strict=True)]
        if source.examples(INT, widths).repeats:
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


@inverse_in_bank("iterate", is_list)
def iterated(goal: Goal[Exact]) -> Proposals:
    """Each item comes from the one before, for so many items or while a test holds."""
    wanted, type_ = goal.spec.lists, item_type(goal.spec.type)
    first = Exact(type_, tuple([items[0] if items else ANYTHING for items in wanted]))
    step = LambdaExamples([Argument(type_, wanted)], type_, [items[1:] for items in wanted])
    yield Exact(INT, tuple(_lengths(wanted))), step, hole(first)
    test = Conditional(partial(_going_on, goal), STRUCTURE_BITS * len(wanted))
    yield goal.write.call("iterate-while", test, step, hole(first))


def _going_on(goal: Goal[Exact], step: Term, first: Term) -> LambdaExamples | None:
    """Asks for a test that holds of each item, and not of the one that would come next."""
    wanted, type_, grammar = goal.spec.lists, item_type(goal.spec.type), goal.bank.grammar
    starts = values_of(first.datum, goal.context, grammar)
    lasts = [(items or [start])[-1] for items, start in zip(wanted, starts, strict=True)]
    [last] = goal.variables((type_, lasts, ""))
    if any(map(is_error, last.values)):
        return None
    following = values_of(form(step.datum, last.datum), goal.context.extended(last), grammar)
    rows = zip(wanted, starts, following, strict=True)
    seen = [(*items, after if items else start) for items, start, after in rows]
    if any(is_error(items[-1]) for items in seen):
        return None
    return LambdaExamples([Argument(type_, seen)], BOOL, [[1] * len(items) + [0] for items in wanted])
