"""The table of rules that work back from a goal. They only propose: the judge runs what they make."""

from collections.abc import Callable

from stlisp.search.auto.rules import arithmetic, conditions, lists, loops, sequences, structures, totals
from stlisp.search.auto.rules.structures import is_structure
from stlisp.search.auto.solver import Rule
from stlisp.search.auto.values import is_list
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, LIST, STRING, Type


def _is(*types: Type) -> Callable[[Type], bool]:
    return lambda term: term in types


def _anything(_: Type) -> bool:
    return True


# The surest come first, because what they find bounds the others.
RULES = (
    Rule(structures.constructed, is_structure),
    Rule(sequences.shown, _is(STRING), ("show",)),
    Rule(sequences.affixes, is_list, ("concat",)),
    Rule(lists.mapped, is_list, ("map",)),
    Rule(lists.keyed, _is(LIST(STRING)), ("map",)),
    Rule(sequences.joined, _is(STRING), ("join",)),
    Rule(sequences.anchor, _is(STRING), ("concat",)),
    Rule(lists.filtered, is_list, ("filter",)),
    Rule(sequences.pieces, is_list, ("concat",)),
    Rule(lists.sliced, is_list, ("take", "drop")),
    Rule(lists.expanded, is_list, ("flat-map",)),
    Rule(sequences.ends, is_list, ("cons", "append")),
    Rule(arithmetic.linear, _is(INT, FLOAT), ("+", "-", "*")),
    Rule(arithmetic.quotient, _is(INT), ("div",)),
    Rule(arithmetic.remainder, _is(INT), ("mod", "+", "-")),
    Rule(arithmetic.meet, _is(INT, FLOAT)),
    Rule(totals.summarised, _is(INT, FLOAT, BOOL), ("map", "filter", "not")),
    Rule(arithmetic.from_int, _is(FLOAT), ("int->float",)),
    Rule(arithmetic.root, _is(FLOAT), ("sqrt",)),
    Rule(structures.matched, _anything),
    Rule(conditions.decided, _anything, ("if",)),
    Rule(arithmetic.from_code, _is(CHAR), ("int->char",)),
    Rule(loops.tabulated, is_list, ("tabulate",)),
    Rule(loops.iterated, is_list, ("iterate", "iterate-while", "append")),
    Rule(sequences.backwards, is_list, ("reverse",)),
)
