"""Lists in a bank that a goal may be made from, and the rows of a lambda that goes over their items."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.limits import LONGEST_LIST
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Context, Goal, Leaf, Term
from stlisp.search.enumerate.layout import Numbers, Words
from stlisp.search.enumerate.values import Column, Frozen, Items, as_lists, is_error
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.terms import Type

OTHER_TYPES_SHARE = 1 / 8
TICKS_PER_SOURCE = 200


class Source(NamedTuple):
    entry: int
    item: Type
    cost: int
    lists: list[Items]


def candidates(task: Task, share: float = OTHER_TYPES_SHARE) -> tuple[Numbers, Words]:
    """Lists of every type, the cheapest first, with their lengths on the sample."""
    bank, most = task.bank, task.effort // TICKS_PER_SOURCE
    types = filter(is_list, task.solver.vocabulary.types)
    found = [bank.variable(task.entries(term, share, most)) for term in types]
    entries = np.concatenate([np.zeros(0, np.int32), *found])
    entries = entries[np.argsort(bank.costs(entries), kind="stable")]
    return entries, bank.words(entries) & LONGEST_LIST


def lengths_wanted(task: Task) -> Words:
    return task.bank.sampled(task.goal.values) & LONGEST_LIST


def sources(task: Task, entries: Numbers) -> Iterator[Source]:
    """Those that fail on no row."""
    bank = task.bank
    for entry in entries.tolist():
        if not any(map(is_error, column := bank.column(entry))):
            term = task.solver.vocabulary.types[bank.store.entries["type"][entry]]
            yield Source(entry, item_type(term), bank.cost(entry), as_lists(column))


def under_map(task: Task, source: Source) -> Iterator[tuple[Term, Source]]:
    """If it is a `map`: the function, and the list that it goes over."""
    if task.bank.head(source.entry) == task.solver.vocabulary.primitives.name("map"):
        function, under = task.bank.operands(source.entry)
        yield from ((task.bank.term(function), inner) for inner in sources(task, np.array([under])))


class Body(NamedTuple):
    """For each row of the task, what each parameter and the body are at each call of a lambda."""

    parameters: Sequence[tuple[Type, Sequence[Sequence[Frozen]], str]]  # the last part is a wish for a name
    type: Type
    results: Sequence[Sequence[Frozen]]

    def posed(self, task: Task) -> tuple[Context, Goal, list[Leaf]]:
        rows = [row for row, results in enumerate(self.results) for _ in results]
        variables = task.variables(
            *((term, self._by_call(lists), wish) for term, lists, wish in self.parameters)
        )
        goal = Goal(self.type, self._by_call(self.results))
        return task.context.inside(rows, *variables), goal, variables

    def _by_call(self, lists: Sequence[Sequence[Frozen]]) -> Column:
        pairs = zip(lists, self.results, strict=True)
        return tuple([value for values, results in pairs for value in values[: len(results)]])

    def repeats(self) -> int | None:
        """How often the parameters come again, always with the same result; None if not always."""
        seen: dict[tuple[Frozen, ...], Frozen] = {}
        calls = 0
        for results, *lists in zip(self.results, *(lists for _, lists, _ in self.parameters), strict=True):
            for result, *key in zip(results, *lists, strict=False):
                calls += 1
                if seen.setdefault(tuple(key), result) != result:
                    return None
        return calls - len(seen)

    def solve(self, task: Task, share: float, spent: int) -> Term | None:
        """The lambda. If the rows suggest that it needs only its parameters, that is tried first."""
        context, goal, variables = self.posed(task)
        body = None
        if (self.repeats() or 0) * 3 > len(goal.values):
            body = task.solve_in(context.only(len(variables)), goal, share, spent + 1)
            share /= 2
        body = body or task.solve_in(context, goal, share, spent + 1)
        used = {symbol.name for symbol in symbols(body.datum)} if body else set()
        if len(variables) > 1 and not all(flat(variable.datum) in used for variable in variables):
            return None  # a plain `map` is the way to write it
        return body and task.write.function(variables, body)
