"""The inverses of constructors, and of the functions that make an array, a set or a map from lists.

A set or a map has no order. Its items get that of a list in the bank that holds them all.
"""

from collections.abc import Iterator, Sequence

from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.search.deduce.goal import Goal, ListEntry
from stlisp.search.deduce.rules import Proposals, inverse, inverse_in_bank
from stlisp.search.deduce.running import values_of
from stlisp.search.deduce.specs import ANYTHING, Exact
from stlisp.search.deduce.terms import Argument, LambdaExamples, Term
from stlisp.search.evaluate.values import Column, Frozen, Items, as_lists, by_variant, from_lists, parts_of
from stlisp.search.grammar.anatomy import is_tuple, item_type
from stlisp.types.terms import ARRAY, BOOL, LIST, Applied, Type, Variant, is_a

TICKS_PER_SOURCE, MOST_SOURCES = 4_000, 1_000
ORDERS_TRIED = 2


def _has_fields(type_: Type) -> bool:
    return is_tuple(type_) or any(variant.fields for variant in variants_of(type_))


@inverse_in_bank("", _has_fields)
def constructed(goal: Goal[Exact]) -> Proposals:
    """Each field is a hole. Between two constructors, a test chooses."""
    groups = by_variant(goal.spec.type, goal.spec.values)
    if len(groups) <= 2:
        first, *second = (_construction(goal, variant, rows) for variant, rows in groups.items())
        chosen = set(next(iter(groups.values())))
        test = Exact(BOOL, tuple([int(row in chosen) for row in range(len(goal.spec))]))
        yield goal.write.call("if", test, first, *second) if second else first


def _construction(goal: Goal[Exact], variant: Variant | None, rows: list[int]) -> Term:
    spec = goal.spec
    parts = {row: parts_of(spec.type, spec.values[row]) for row in rows}
    fields = (
        Exact(type_, tuple([parts[row][index][1] if row in parts else ANYTHING for row in range(len(spec))]))
        for index, (type_, _) in enumerate(parts[rows[0]])
    )
    return goal.write.construction(variant, *fields)


@inverse("list->array", lambda type_: is_a(type_, ARRAY))
def array(spec: Exact) -> Proposals:
    yield (Exact(LIST(item_type(spec.type)), spec.values),)


@inverse_in_bank("list->set", is_set)
def members(goal: Goal[Exact]) -> Proposals:
    items = _listed(goal, "set->list")
    for order in _orders(items, _holding(goal, items)):
        yield (Exact(LIST(item_type(goal.spec.type)), order),)


@inverse_in_bank("zipmap", is_map)
def entries(goal: Goal[Exact]) -> Proposals:
    assert isinstance(goal.spec.type, Applied)
    (key, value), maps = goal.spec.type.arguments, list(map(dict[Frozen, Frozen], _listed(goal, "map->list")))
    keys = [tuple(each) for each in maps]
    holding = _holding(goal, keys)
    for source in holding[:ORDERS_TRIED]:
        yield from _by_groups(goal, source, maps, value)
    for order in _orders(keys, holding):
        values = from_lists([*map(each.get, row)] for each, row in zip(maps, as_lists(order), strict=True))
        yield Exact(LIST(key), order), Exact(LIST(value), values)


def _by_groups(
    goal: Goal[Exact], keys: ListEntry, maps: Sequence[dict[Frozen, Frozen]], value: Type
) -> Iterator[Term]:
    """Where a `map` over some list gives the keys, each value comes from the items that have its key."""
    if any(set(row) != set(each) for row, each in zip(keys.lists, maps, strict=True)):
        return
    for function, source in goal.under_map(keys):
        groups = [
            [tuple([item for item, own in zip(items, row, strict=True) if own == key]) for key in each]
            for each, items, row in zip(maps, source.lists, keys.lists, strict=True)
        ]
        group = Argument(LIST(source.items.type), groups, "group")
        summary = LambdaExamples([group], value, [list(each.values()) for each in maps])
        yield goal.write.call("map-vals", summary, goal.write.call("group-by", function, source.term))


def _listed(goal: Goal[Exact], function: str) -> list[Items]:
    """Applies a function of the library to the goal's values."""
    [variable] = goal.variables((goal.spec.type, goal.spec.values, ""))
    call = goal.write.call(function, Term(variable.datum, 0))
    return as_lists(values_of(call.datum, goal.context.extended(variable), goal.bank.grammar))


def _holding(goal: Goal[Exact], items: Sequence[Items]) -> list[ListEntry]:
    """Finds the cheapest lists that have all the items."""
    lists = goal.bank.variable(goal.entries(LIST(item_type(goal.spec.type)), TICKS_PER_SOURCE))[:MOST_SOURCES]
    return [each for each in goal.sources(lists) if all(map(set.issubset, map(set, items), each.lists))]


def _orders(items: Sequence[Items], holding: Sequence[ListEntry]) -> list[Column]:
    """Puts the items as they come in those lists, and then in their own order."""
    pairs = (zip(map(set, items), source.lists, strict=True) for source in holding)
    orders = (from_lists([each for each in row if each in own] for own, row in rows) for rows in pairs)
    return [*list(dict.fromkeys(orders))[:ORDERS_TRIED], from_lists(items)]
