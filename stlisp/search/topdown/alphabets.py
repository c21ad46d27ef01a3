"""Finds the characters of a text, or the texts of a list, that a program is apt to treat as constructors."""

from collections import Counter
from itertools import islice

from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.constants import ITEMS_READ, ROWS_READ, is_separator
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Char, Literal
from stlisp.types.terms import CHAR, STRING

MOST_SYMBOLS = 4  # with an arm of their own
USUAL = 1 / 4  # the share of the rows that have a symbol


def alphabet(problem: Problem, subject: int) -> list[Literal]:
    """Gives the items that the user's code names, or all but one of very few, or the usual signs."""
    type_ = problem.form.arguments[subject].type
    if not is_list(type_) or item_type(type_) not in (CHAR, STRING):
        return []
    kind, rows = Char if type_ == STRING else str, [*islice(problem.examples or problem.data, ROWS_READ)]
    counts = Counter(item for row in rows for item in dict.fromkeys(row.arguments[subject][:ITEMS_READ]))
    named = [each for each in problem.oracle.literals if type(each) is kind] if problem.oracle else []
    signs = [each for each in sorted(counts) if is_separator(each) and counts[each] >= USUAL * len(rows)]
    is_closed = len(counts) <= MOST_SYMBOLS + 1
    symbols = named or (
        sorted(counts, key=lambda each: (each not in signs, each))[:-1] if is_closed else signs
    )
    return [Literal(kind(each)) for each in symbols[:MOST_SYMBOLS]]
