"""Tactics that change the context: they take the inputs apart, or leave some rows for later."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from stlisp.machine.tables import variants_of
from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.rules import Attempts, any_type, tactic
from stlisp.search.deduce.specs import Exact, Interval, Residue, Spec, exactly
from stlisp.search.deduce.terms import Elsewhere, Term, combined, hole
from stlisp.search.enumerate.context import HIDDEN, Leaf
from stlisp.search.evaluate.values import by_variant, from_text, is_error, parts_of, text_of
from stlisp.search.grammar.anatomy import is_recursive, is_tuple
from stlisp.search.grammar.costs import FORBIDDEN, USUAL_COST
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.terms import FLOAT, INT, STRING

DEAREST_SUBJECT = 6
SUBJECTS_READ, SUBJECTS_TRIED = 8, 3
MOST_FIELDS = 4

_SEPARATORS = re.compile(r"\W+")
_DIGITS = re.compile(r"-?[0-9]{1,17}")


@tactic("split", any_type, Exact, Interval, Residue)
def fields(goal: Goal[Spec]) -> Attempts:
    """A text that a separator parts into the same few fields in every row gives a leaf for each field."""
    leaves = goal.context.leaves
    if goal.is_first and all(isinstance(leaf.datum, Symbol) for leaf in leaves):
        texts = (leaf for leaf in leaves if leaf.type == STRING and leaf.cost == 1)
        if found := [field for leaf in texts for field in _fields(goal, leaf)][: 2 * MOST_FIELDS]:
            yield hole(Elsewhere(goal.context.extended(*found), goal.spec))._replace(cost=len(found) // 2)


def _fields(goal: Goal[Spec], leaf: Leaf) -> Iterator[Leaf]:
    """If a field is always a number, that is a leaf too."""
    texts, call = list(map(text_of, leaf.values)), goal.write.call
    for separator in dict.fromkeys(_SEPARATORS.findall(texts[0])):
        rows = [text.split(separator) for text in texts]
        if len(rows) > 2 and len(set(map(len, rows))) == 1 and len(rows[0]) <= MOST_FIELDS:
            for index, column in enumerate(zip(*rows, strict=True)):
                field = call("nth", index, call("split", separator, Term(leaf.datum, 0)))
                if field.cost < FORBIDDEN:
                    yield Leaf(field.datum, STRING, USUAL_COST, tuple(map(from_text, column)))
                number = call("unwrap", call("parse-int", field))
                if all(map(_DIGITS.fullmatch, column)) and number.cost < FORBIDDEN:
                    yield Leaf(number.datum, INT, USUAL_COST, tuple(map(int, column)))
            return


@tactic("", any_type, Exact, Interval, Residue)
def match(goal: Goal[Spec]) -> Attempts:
    """Takes apart a cheap tuple, or a cheap value that has several constructors among the rows."""
    return (_match(goal, entry) for entry in islice(_subjects(goal), SUBJECTS_TRIED))


def _subjects(goal: Goal[Spec]) -> Iterator[int]:
    """A tuple that was just built from its parts is not worth taking apart."""
    bank, bound, found = goal.bank, min(DEAREST_SUBJECT + 1, goal.bound - 5), list[int]()
    for type_ in bank.grammar.types:
        if is_tuple(type_) or len(variants_of(type_)) > 1:
            found += bank.variable(bank.entries(type_, goal.effort // 8, bound))[:SUBJECTS_READ].tolist()
    for entry in sorted(found, key=bank.cost):
        type_, values = bank.type_of(entry), bank.column(entry)
        is_sound = not any(map(is_error, values)) and bank.head(entry) != "tuple"
        if is_sound and (is_tuple(type_) or len(by_variant(type_, values)) > 1):
            yield entry


def _match(goal: Goal[Spec], entry: int) -> Term:
    subject, type_, values = goal.term(entry), goal.bank.type_of(entry), goal.bank.column(entry)
    hidden = "" if is_recursive(type_) else flat(subject.datum)
    leaves = (x._replace(cost=HIDDEN) if flat(x.datum) == hidden else x for x in goal.context.leaves)
    outer, groups = goal.context.with_leaves(leaves), by_variant(type_, values)
    arms, bodies = list[Datum](), list[Term]()
    for variant, rows in groups.items():
        columns = zip(*(parts_of(type_, values[row]) for row in rows), strict=True)
        variables = goal.variables(*((column[0][0], [part for _, part in column], "") for column in columns))
        bodies.append(hole(Elsewhere(outer.select(rows).extended(*variables), goal.spec.select(rows))))
        name = goal.write.constructor(variant)
        pattern = form(name, *(each.datum for each in variables)) if variables else name
        arms.append(form(pattern, bodies[-1].datum))
    if len(groups) < len(variants_of(type_)):  # nothing says what to give, so the program says that
        arms.append(form("_", form("raise", form("Failure", Literal("no example had this constructor")))))
    return combined(form("match", subject.datum, *arms), goal.write.cost("match") + 1, [subject, *bodies])


@tactic("", (INT, FLOAT), Interval)
def bounded_rows_first(goal: Goal[Interval]) -> Attempts:
    """Rows that are open at one end say little and hide the others from most inverses, so they only check."""
    low, high = goal.spec.bounds
    rows = np.flatnonzero(low == high).tolist()
    if len(rows) > len(low) // 4:
        pinned = exactly(goal.spec.type, low[rows])
        term = goal.solver.fill(goal, Elsewhere(goal.context.select(rows), pinned), goal.effort, goal.bound)
        if term and not goal.wrong_rows(term):
            yield term
