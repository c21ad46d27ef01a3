"""Works back through a user's sketch that is a `map` or a `filter` of a known list."""

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.inverses.higher_order import verdicts
from stlisp.search.deduce.rules import Attempts
from stlisp.search.deduce.running import values_of
from stlisp.search.deduce.specs import Exact
from stlisp.search.deduce.terms import Argument, Elsewhere, Hole, LambdaExamples, Term
from stlisp.search.evaluate.values import as_lists, is_error
from stlisp.search.grammar.expressions import head, items
from stlisp.syntax.datum import Symbol
from stlisp.types.blocks import Block
from stlisp.types.terms import substitute


def through_sketch(sketch: Block, goal: Goal[Exact]) -> Attempts:
    if len(sketch.holes) == 1 and not goal.spec.raises and (request := _request(sketch, goal)):
        yield Term(sketch.datum, 0, holes=(Hole(sketch.holes[0].symbol, request),))


def _request(sketch: Block, goal: Goal[Exact]) -> Elsewhere | None:
    [hole], [bound], name = sketch.holes, sketch.bound, goal.bank.grammar.primitives.name
    if sketch.datum is hole.symbol:
        return Elsewhere(goal.context.extended(), goal.spec)
    if head(sketch.datum) not in (name("map"), name("filter")) or len(bound) != 1:
        return None
    (_, function, source), [item] = items(sketch.datum), bound
    if head(function) != "lambda" or items(function)[2:] != (hole.symbol,) or item.name in goal.context.names:
        return None
    if any(map(is_error, column := values_of(source, goal.context, goal.bank.grammar))):
        return None
    lists, result = as_lists(column), substitute(hole.type, {})
    results = goal.spec.lists if head(sketch.datum) == name("map") else verdicts(lists, goal.spec.lists)
    if not results or list(map(len, results)) != list(map(len, lists)):
        return None
    examples = LambdaExamples([Argument(substitute(item.type, {}), lists)], result, results)
    (context, spec), [variable] = goal.body_of(examples)
    named = variable._replace(datum=Symbol(item.name))
    return Elsewhere(context.with_leaves([*context.leaves[:-1], named]), spec)
