"""Works back through a sketch that is a `map` or a `filter` of a known list, with a hole for the body."""

from collections.abc import Iterator

from stlisp.search.auto.goals import Goal, Term
from stlisp.search.auto.outlines import Outline
from stlisp.search.auto.rules.lists import verdicts
from stlisp.search.auto.solver import Task
from stlisp.search.auto.values import as_lists, is_error
from stlisp.search.measure import head, items
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import substitute


def through_sketch(task: Task, sketch: Outline) -> Iterator[Term]:
    block, name = sketch.block, task.solver.vocabulary.palette.name
    if len(block.holes) != 1 or any(map(is_error, task.goal.values)):
        return
    [hole], [bound], parts = block.holes, block.bound, items(block.datum)
    if block.datum is hole.symbol:
        yield from filter(None, [task.solver.solve(task.context, task.goal, task.effort, task.bound)])
    if (
        head(block.datum) not in (name("map"), name("filter"))
        or head(parts[1]) != "lambda"
        or len(bound) != 1
    ):
        return
    column, wanted = task.write.run(Term(parts[2], 0), task.context), as_lists(task.goal.values)
    if (
        items(parts[1])[2:] != (hole.symbol,)
        or any(map(is_error, column))
        or bound[0].name in task.context.names
    ):
        return
    lists = as_lists(column)
    results = wanted if head(block.datum) == name("map") else verdicts(lists, wanted)
    if results and list(map(len, results)) == list(map(len, lists)):
        rows = [row for row, each in enumerate(lists) for _ in each]
        [variable] = task.variables(
            (substitute(bound[0].type, {}), [item for each in lists for item in each], "")
        )
        context = task.context.inside(rows, variable._replace(datum=Symbol(bound[0].name)))
        goal = Goal(substitute(hole.type, {}), tuple([result for each in results for result in each]))
        if body := task.solve_in(context, goal, 1, 0):
            yield Term(sketch.body([body.datum]), body.cost, body.doubt)
