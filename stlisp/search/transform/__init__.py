"""Learns transformations of texts, numbers and dates, after Gulwani's Flash Fill (2011).

`parts`, `numbers` and `dates` fill a `pool` with what can be read from the arguments, and with what must be
done to that to give something in the results. `concatenation` covers the results with such pieces and with
constants, and `cases` splits rows that have no one cover. The pool is a version space: `ranking` draws its
likeliest programs of different behaviours, and `strategy` proposes them.
"""

from stlisp.machine.tables import is_date
from stlisp.search.problem import Problem, Raises
from stlisp.types.terms import FLOAT, INT, STRING, Type


def _is_cell(type_: Type) -> bool:
    return type_ in (STRING, INT, FLOAT) or is_date(type_)


def suits(problem: Problem) -> bool:
    """Says whether the examples make a cell from cells, not all of them numbers, with the default blocks."""
    form = problem.form
    types = [*(argument.type for argument in form.arguments), form.result]
    if not problem.has_only_examples or form.using is not None or form.sketch or form.locals:
        return False
    if not form.arguments or any(isinstance(row.result, Raises) for row in problem.examples):
        return False
    return all(map(_is_cell, types)) and not all(type_ in (INT, FLOAT) for type_ in types)
