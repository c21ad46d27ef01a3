"""The table of rules that work back from a goal. They only propose: the verifier runs what they make."""

from collections.abc import Callable

from stlisp.machine.tables import is_map, is_set
from stlisp.search.deduce.rules import (
    arithmetic,
    conditions,
    containers,
    division,
    edits,
    growth,
    lists,
    loops,
    numerals,
    positions,
    sequences,
    structures,
    totals,
)
from stlisp.search.deduce.rules.structures import is_structure
from stlisp.search.deduce.solver import LEAST_EFFORT, Rule
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.types.terms import ARRAY, BOOL, CHAR, FLOAT, INT, LIST, OPTION, STRING, Type, is_a


def _is(*types: Type) -> Callable[[Type], bool]:
    return lambda term: term in types


def _anything(_: Type) -> bool:
    return True


def _is_optional(term: Type) -> bool:
    return is_a(term, OPTION)


def _has_totals(term: Type) -> bool:
    return term in (INT, FLOAT, BOOL)


GUESS = 3 * LEAST_EFFORT  # the least for a rule that applies on little evidence
LAST_RESORT = 30 * LEAST_EFFORT

# The surest come first: what they find bounds the others, and what they spend is taken from the others.
RULES = (
    Rule(positions.found, _is_optional),
    Rule(structures.constructed, is_structure),
    Rule(containers.from_array, lambda term: is_a(term, ARRAY), ("list->array",)),
    Rule(containers.from_set, is_set, ("list->set",)),
    Rule(containers.from_map, is_map, ("zipmap",)),
    Rule(numerals.formatted, _is(STRING), ("format-float",)),
    Rule(numerals.shown, _is(STRING), ("show",)),
    Rule(edits.delimited, _is(STRING), ("split",)),
    Rule(edits.replaced, _is(STRING), ("replace",)),
    Rule(edits.padded, _is(STRING)),
    Rule(sequences.affixes, is_list, ("concat",)),
    Rule(sequences.chunked, lambda term: is_list(term) and is_list(item_type(term)), ("chunks",)),
    Rule(lists.rescaled, _is(LIST(FLOAT)), ("map", "-", "/")),
    Rule(lists.mapped, is_list, ("map",)),
    Rule(lists.keyed, _is(LIST(STRING)), ("map",)),
    Rule(lists.filtered, is_list, ("filter",)),
    Rule(arithmetic.linear, _is(INT, FLOAT), ("+", "-", "*")),
    Rule(division.fraction, _is(INT), ("div", "+", "-", "*")),
    Rule(division.quotient, _is(INT), ("div",)),
    Rule(division.remainder, _is(INT), ("mod", "+", "-")),
    Rule(division.place, _is(INT), ("div", "mod")),
    Rule(numerals.rounded_int, _is(INT)),
    Rule(numerals.rounded_float, _is(FLOAT), ("round-to",)),
    Rule(arithmetic.meet, _is(INT, FLOAT)),
    Rule(arithmetic.from_int, _is(FLOAT), ("int->float",)),
    Rule(arithmetic.clamped, _is(INT, FLOAT), ("min", "max"), GUESS),
    Rule(growth.by_fields, _anything, ("split", "nth")),
    Rule(structures.matched, _anything),
    Rule(conditions.decided, _anything, ("if",), 2 * LEAST_EFFORT, takes_errors=True),
    Rule(sequences.joined, _is(STRING), ("join",)),
    Rule(sequences.anchor, _is(STRING), ("concat",)),
    Rule(sequences.pieces, is_list, ("concat",)),
    Rule(sequences.ends, is_list, ("cons", "append")),
    Rule(arithmetic.from_code, _is(CHAR), ("int->char",)),
    Rule(totals.summarised, _has_totals, ("map", "filter", "not"), GUESS),
    Rule(positions.sliced, is_list, ("take", "drop"), 2 * LEAST_EFFORT),
    Rule(positions.found, lambda term: not _is_optional(term), (), GUESS),
    Rule(lists.expanded, is_list, ("flat-map",), GUESS),
    Rule(arithmetic.root, _is(FLOAT), ("sqrt",), GUESS),
    Rule(loops.tabulated, is_list, ("tabulate",), GUESS),
    Rule(loops.iterated, is_list, ("iterate", "iterate-while", "append"), GUESS),
    Rule(totals.summarised, is_list, ("flat-map",), 3 * GUESS),
    Rule(sequences.backwards, is_list, ("reverse",), 3 * GUESS),
    Rule(growth.from_near_misses, _anything, (), LAST_RESORT),
)
