"""Makes the simplest programs for a problem: the result of a budget too small to find anything better."""

import math
import operator
from collections.abc import Iterator

import numpy as np

from stlisp.machine.values import is_word
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.leaves import leaves
from stlisp.search.grammar.unparse import Unparser
from stlisp.search.problem import Raises
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.reader import read_text
from stlisp.types.productions import Production
from stlisp.types.terms import FLOAT

STAGE = "baseline"


def baselines(harness: Harness) -> Iterator[Datum]:
    """Yields simple bodies that keep to the blocks and the sketch, the likeliest to score well first."""
    form = harness.problem.form
    yield from filter(harness.admits, [*_best_constant(harness), *leaves(form.arguments, form.result)])
    yield from _shallowest(harness.grammar)


def _best_constant(harness: Harness) -> list[Datum]:
    """Returns the mean of the data's results, or the commonest class."""
    problem, scoring = harness.problem, harness.scoring
    fitted = scoring.rows[scoring.examples_end : scoring.data_end]
    words = fitted["result"][~fitted["raises"]]
    weights = fitted["weight"][~fitted["raises"]]
    if len(words) and problem.form.result == FLOAT:
        results = (row.result for row in problem.data if not isinstance(row.result, Raises))
        mean = sum(map(operator.mul, results, (weights / weights.sum()).tolist()))
        return [Literal(float(mean))] if math.isfinite(mean) else []
    if len(words) and is_word(problem.form.result):
        classes, labels = np.unique(words, return_inverse=True)
        commonest = int(classes[np.bincount(labels, weights).argmax()])
        return read_text(harness.compiler.show(problem.form.result, commonest), "<baseline>")
    return []


def _shallowest(grammar: Grammar) -> list[Datum]:
    """Returns a body of the least depth that the blocks allow without a bound variable, if there is one."""
    trees: dict[int, list[Production]] = {}  # by type
    while grammar.root not in trees:
        new = {
            each.result: [each, *(node for operand in each.operands for node in trees[operand.type])]
            for each in reversed(grammar.productions)
            if each.block and each.result not in trees and all(part.type in trees for part in each.operands)
        }
        if not new:
            return []
        trees |= new
    return [Unparser(trees[grammar.root], grammar.types).unparse()]
