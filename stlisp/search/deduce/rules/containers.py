"""Rules for an array, a set or a map: it is made from lists, which are goals of their own.

A set or a map has no order. Its items get that of a list in the bank that holds them all.
"""

from collections.abc import Iterator, Sequence

from stlisp.search.deduce.rules.sources import Body, Source, sources, under_map
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Term
from stlisp.search.enumerate.values import Column, Frozen, Items, as_lists, from_lists
from stlisp.search.grammar.anatomy import item_type
from stlisp.types.terms import LIST, Applied, Type

TICKS_PER_SOURCE, MOST_SOURCES = 4_000, 1_000
ORDERS_TRIED = 2


def from_array(task: Task) -> Iterator[Term]:
    if items := task.solve(LIST(item_type(task.goal.type)), task.goal.values, 1, 2):
        yield task.write.call("list->array", items)


def from_set(task: Task) -> Iterator[Term]:
    members = _listed(task, "set->list")
    for rank, order in enumerate(_orders(members, _holding(task, members))):
        if items := task.solve(LIST(item_type(task.goal.type)), order, 1 / (2 << rank), 3):
            yield task.write.call("list->set", items)


def from_map(task: Task) -> Iterator[Term]:
    assert isinstance(task.goal.type, Applied)
    (key, value), maps = task.goal.type.arguments, list(map(dict[Frozen, Frozen], _listed(task, "map->list")))
    members = [tuple(each) for each in maps]
    holding = _holding(task, members)
    for source in holding[:ORDERS_TRIED] if task.write.has("group-by", "map-vals") else ():
        yield from _by_groups(task, source, maps, value)
    for rank, order in enumerate(_orders(members, holding)):
        values = from_lists(
            [each[item] for item in row] for each, row in zip(maps, as_lists(order), strict=True)
        )
        keys = task.solve(LIST(key), order, 1 / (4 << rank), 6)
        if keys and (items := task.solve(LIST(value), values, 1 / (1 << rank), 4 + keys.cost)):
            yield task.write.call("zipmap", keys, items)


def _by_groups(task: Task, keys: Source, maps: Sequence[dict[Frozen, Frozen]], value: Type) -> Iterator[Term]:
    """Where a `map` over some list gives the keys, each value comes from the items that have its key."""
    bank, write = task.bank, task.write
    if any(set(row) != set(each) for row, each in zip(keys.lists, maps, strict=True)):
        return
    for function, source in under_map(task, keys):
        groups = [
            [tuple([item for item, own in zip(items, row, strict=True) if own == key]) for key in each]
            for each, items, row in zip(maps, source.lists, keys.lists, strict=True)
        ]
        body = Body([(LIST(source.item), groups, "group")], value, [list(each.values()) for each in maps])
        if summary := body.solve(task, 1 / 2, 6 + keys.cost):
            yield write.call("map-vals", summary, write.call("group-by", function, bank.term(source.entry)))


def _listed(task: Task, function: str) -> list[Items]:
    """What a function of the library makes of the goal's values."""
    [variable] = task.variables((*task.goal, ""))
    call = task.write.call(function, Term(variable.datum, 0))
    return as_lists(task.write.run(call, task.context.extended(variable)))


def _holding(task: Task, members: Sequence[Items]) -> list[Source]:
    """The cheapest lists that have all the members."""
    entries = task.entries(
        LIST(item_type(task.goal.type)), 1 / 2, min(task.effort // TICKS_PER_SOURCE, MOST_SOURCES)
    )
    found = sources(task, task.bank.variable(entries))
    return [each for each in found if all(map(set.issubset, map(set, members), each.lists))]


def _orders(members: Sequence[Items], holding: Sequence[Source]) -> list[Column]:
    """The members as they come in those lists, and then in their own order."""
    orders = (
        from_lists(
            [item for item in items if item in own]
            for own, items in zip(map(set, members), source.lists, strict=True)
        )
        for source in holding
    )
    return [*list(dict.fromkeys(orders))[:ORDERS_TRIED], from_lists(members)]
