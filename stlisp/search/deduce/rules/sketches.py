"""Works back through a sketch that is a `map` or a `filter` of a known list, with a hole for the body."""

from collections.abc import Iterator

from stlisp.search.deduce.rules.lists import verdicts
from stlisp.search.deduce.rules.sources import Body
from stlisp.search.deduce.schemes import Outline
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Term
from stlisp.search.enumerate.values import as_lists, is_error
from stlisp.search.grammar.expressions import head, items
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.terms import substitute


def through_sketch(task: Task, sketch: Outline) -> Iterator[Term]:
    block, name = sketch.block, task.solver.vocabulary.primitives.name
    if len(block.holes) != 1 or any(map(is_error, task.goal.values)):
        return
    [hole], [bound] = block.holes, block.bound
    if block.datum is hole.symbol:
        yield from filter(None, [task.solver.solve(task.context, task.goal, task.effort, task.bound)])
    elif head(block.datum) in (name("map"), name("filter")) and len(bound) == 1:
        _, function, source = items(block.datum)
        is_body = head(function) == "lambda" and items(function)[2:] == (hole.symbol,)
        if is_body and bound[0].name not in task.context.names:
            yield from _lambda_body(task, sketch, source, is_map=head(block.datum) == name("map"))


def _lambda_body(task: Task, sketch: Outline, source: Datum, is_map: bool) -> Iterator[Term]:
    [hole], [[item]] = sketch.block.holes, sketch.block.bound
    column, wanted = task.write.run(Term(source, 0), task.context), as_lists(task.goal.values)
    if any(map(is_error, column)):
        return
    lists = as_lists(column)
    results = wanted if is_map else verdicts(lists, wanted)
    if results and list(map(len, results)) == list(map(len, lists)):
        body = Body([(substitute(item.type, {}), lists, "")], substitute(hole.type, {}), results)
        context, goal, [variable] = body.posed(task)
        named = context.with_leaves([*context.leaves[:-1], variable._replace(datum=Symbol(item.name))])
        if term := task.solve_in(named, goal, 1, 0):
            yield Term(sketch.body([term.datum]), term.cost, term.doubt)
