"""Finds the literals in the code under test, which a generator favours."""

import math
from itertools import islice

from stlisp.machine.values import Value
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.references import reachable
from stlisp.types.tree import Expression

LONGEST_LITERAL, MOST_LITERALS = 16, 32


def literals_in(source: Datum, expression: Expression) -> list[Value]:
    """Gives the numbers, characters and short texts in an expression, and in the user's code that it runs."""
    reached = (each for each in reachable(expression, into_library=False) if not each.in_library)
    sources = [source, *filter(None, (each.source for each in reached))]
    written = (part for each in sources for part in within(each) if isinstance(part, Literal))
    distinct = {flat(part): part.value for part in written}
    return list(islice(filter(_is_plain, distinct.values()), MOST_LITERALS))


def _is_plain(literal: Value) -> bool:
    if isinstance(literal, str):
        return 0 < len(literal) <= LONGEST_LITERAL
    return not isinstance(literal, bool) and math.isfinite(literal)
