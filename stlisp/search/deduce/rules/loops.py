"""Rules for a list that is made from no other: each item comes from its place, or from the item before it."""

from collections.abc import Iterator

from stlisp.search.deduce.rules.sources import Body
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Goal, Term
from stlisp.search.enumerate.values import as_lists, is_error
from stlisp.search.grammar.anatomy import item_type
from stlisp.search.grammar.expressions import items as parts_of
from stlisp.types.terms import BOOL, INT


def _share(task: Task) -> float:
    """More where the arguments hold no list to go over."""
    has_lists = any(leaf.cost and tuple in map(type, leaf.values) for leaf in task.context.leaves)
    return 1 / 8 if has_lists else 1 / 2


def tabulated(task: Task) -> Iterator[Term]:
    wanted = as_lists(task.goal.values)
    if count := task.solve(INT, tuple(map(len, wanted)), _share(task), 9):
        body = Body(
            [(INT, [range(len(items)) for items in wanted], "i j k")], item_type(task.goal.type), wanted
        )
        if function := body.solve(task, _share(task), 5 + count.cost):
            yield task.write.call("tabulate", function, count)


def iterated(task: Task) -> Iterator[Term]:
    """For so many items, or while a test holds, or up to an item that ends it."""
    wanted, term = as_lists(task.goal.values), item_type(task.goal.type)
    share, write = _share(task), task.write
    rows = [row for row, items in enumerate(wanted) if items]
    first = task.solve_on(rows, Goal(term, tuple([wanted[row][0] for row in rows])), share / 2, 10)
    step = first and Body([(term, wanted, "")], term, [items[1:] for items in wanted]).solve(
        task, share, 7 + first.cost
    )
    if not first or not step:
        return
    spent = 6 + first.cost + step.cost
    if count := task.solve(INT, tuple(map(len, wanted)), share / 2, spent):
        yield write.call("iterate", count, step, first)
    beyond = _beyond(task, first, step)
    seen = [(*items, after) for items, after in zip(wanted, beyond, strict=True)]
    goes_on = Body([(term, seen, "")], BOOL, [[1] * len(items) + [0] for items in wanted])
    if not any(map(is_error, beyond)) and (test := goes_on.solve(task, share, spent)):
        yield write.call("iterate-while", test, step, first)
    if all(wanted) and (last := task.solve(term, tuple([items[-1] for items in wanted]), 0, spent + 6)):
        verdicts = [[1] * (len(items) - 1) + [0] for items in wanted]
        if test := Body([(term, wanted, "")], BOOL, verdicts).solve(task, share, spent + 3 + last.cost):
            yield write.call("append", write.call("iterate-while", test, step, first), last)


def _beyond(task: Task, first: Term, step: Term) -> list[object]:
    """For each row, the item that would come after its last."""
    wanted, (_, parameters, body) = as_lists(task.goal.values), parts_of(step.datum)
    starts = task.write.run(first, task.context)
    lasts = [(items or [start])[-1] for items, start in zip(wanted, starts, strict=True)]
    [variable] = task.variables((item_type(task.goal.type), lasts, ""))
    if any(map(is_error, variable.values)):
        return list(starts)
    following = task.write.run(
        Term(body, 0), task.context.extended(variable._replace(datum=parts_of(parameters)[0]))
    )
    return [after if items else start for items, start, after in zip(wanted, starts, following, strict=True)]
