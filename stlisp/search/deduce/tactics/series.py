"""Takes the results for 1, 2, 3 and so on as partial sums or products. Their differences give the terms."""

from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np

from stlisp.machine.values import float_word
from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.inverses.affine import SMALL
from stlisp.search.deduce.rules import Attempts, tactic
from stlisp.search.deduce.specs import Exact, Numeric, Series, between, widened
from stlisp.search.deduce.terms import Elsewhere, Term, hole
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.context import Context, Leaf
from stlisp.search.grammar.costs import LEAF_COST
from stlisp.types.terms import FLOAT, INT

FEWEST_TERMS = 5


@tactic("range", (INT, FLOAT))
def series(goal: Goal[Exact]) -> Attempts:
    leaves = [each for each in goal.context.leaves if each.cost]
    if not goal.is_first or [each.type for each in leaves] != [INT]:
        return
    row_of = {count: row for row, count in enumerate(leaves[0].values)}
    counts = list(takewhile(row_of.__contains__, range(1, len(row_of) + 1)))
    rows = [row_of[count] for count in counts]
    low, high = (each[rows].astype(np.float64) for each in widened(goal.spec, goal.bank.grammar.tolerance))
    if len(counts) < FEWEST_TERMS or np.abs([low, high]).max() >= SMALL:
        return
    write, [index] = goal.write, goal.variables((INT, counts, "i k"))
    context = goal.context.inside(rows, index).only(1)
    if goal.spec.type == FLOAT:
        real = write.call("int->float", Term(index.datum, 0)).datum
        context = context.extended(Leaf(real, FLOAT, LEAF_COST, tuple(map(float_word, map(float, counts)))))
    indexes = write.call("range", 1, write.call("inc", Term(leaves[0].datum, LEAF_COST)))
    for total, (least, most) in _terms(low, high):
        if spec := between(goal.spec.type, least, most):
            for body in _bodies(write, index, context, spec):
                yield write.call(total, write.call("map", write.function([index], body), indexes))


def _bodies(write: Writer, index: Leaf, context: Context, terms: Numeric) -> Iterator[Term]:
    """Terms that rise and fall by turns have one formula for the odd places and one for the even."""
    yield hole(Elsewhere(context, terms))
    rises = np.diff(terms.bounds[0]) > 0
    if len(terms) >= 2 * FEWEST_TERMS and (rises[1:] != rises[:-1]).all():
        halves = (list(range(first, len(terms), 2)) for first in (0, 1))
        branches = (Elsewhere(context.select(rows), terms.select(rows)) for rows in halves)
        yield write.call("if", write.call("odd?", Term(index.datum, LEAF_COST)), *branches)


def _terms(low: Series, high: Series) -> Iterator[tuple[str, tuple[Series, Series]]]:
    """Bounds the terms of a sum, and of a product if it stays positive."""

    def steps(undo: Callable[[Series, Series], Series], identity: int) -> tuple[Series, Series]:
        return undo(low, np.r_[identity, high[:-1]]), undo(high, np.r_[identity, low[:-1]])

    yield "sum", steps(np.subtract, 0)
    if low.min() > 0:
        yield "product", steps(np.divide, 1)
