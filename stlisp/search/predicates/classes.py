"""Decides whether a problem is one of classification. Nothing here needs the machine."""

from stlisp.machine.values import is_word
from stlisp.search.problem import Problem, Raises
from stlisp.types.terms import CHAR, INT, OPTION, STRING, VOID, Applied

MOST_CLASSES = 50  # of numbers, characters or strings
ROWS_PER_CLASS = 3


def has_classes(problem: Problem, rows_per_class: int = ROWS_PER_CLASS) -> bool:
    """Says whether the results are of an enumeration, or are a few values that keep recurring."""
    evolve, rows = problem.form, [*problem.examples, *problem.data]
    if evolve.fitness or evolve.scope.parameters or any(isinstance(row.result, Raises) for row in rows):
        return False
    result = evolve.result
    if isinstance(result, Applied) and result.constructor is OPTION:
        result = result.arguments[0]
    if result in (INT, CHAR, STRING):
        return len({row.result for row in rows}) <= min(MOST_CLASSES, max(2, len(rows) // rows_per_class))
    return is_word(result) and result != VOID
