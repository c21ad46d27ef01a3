"""Finds the constants that recur in a problem's rows.

A value is worth a block if many results hold it although their arguments do not, if many arguments hold it
although their results do not, if it separates the words of many texts, or if it is the result of a base case.
So is one that is written in the reference or the property.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from stlisp.machine.values import Data, Value
from stlisp.search.grammar.anatomy import is_recursive
from stlisp.search.problem import Problem, Raises, Row
from stlisp.syntax.datum import Char, Literal
from stlisp.types.terms import INT, LIST, STRING, TUPLE, Applied, Type

ROWS_READ = 100
CELLS_READ = 20_000  # which is fewer rows of a very wide table
ITEMS_READ = 200  # of each value
LONGEST_TEXT = 40
MOST_OF_A_KIND = 4

_SEPARATORS = re.compile(r"\W+|_")

Atom = tuple[type, Value]  # with its class, because 1, 1.0 and True are equal


def recurring_constants(problem: Problem) -> list[Literal]:
    every = [*problem.examples, *problem.data]
    cells = len(every) * len(problem.form.arguments)
    rows = every[:: 1 + max(len(every) // ROWS_READ, cells // CELLS_READ)]
    given: Counter[Atom] = Counter()
    made: Counter[Atom] = Counter()
    added: Counter[Atom] = Counter()
    for row in rows:
        inputs, outputs = _atoms_of(problem, row)
        given.update(list(inputs))
        made.update(list(outputs))
        added.update([atom for atom in outputs if atom not in inputs])
    support = Counter(
        {atom: count for atom, count in added.items() if 5 * count >= len(rows) or atom[0] is str}
    )
    for atom, count in given.items():
        kind, value = atom
        if count >= len(rows) * (
            0.3 if is_separator(value) or (made and not made[atom] and kind is str) else 0.8
        ):
            support[atom] = max(support[atom], count * (2 if is_separator(value) else 1))
    support.update({(type(row.result), row.result): len(rows) for row in rows if _is_base_case(problem, row)})
    written = problem.oracle.literals if problem.oracle else ()
    return list(map(Literal, [*written, *_commonest(support, 2 if problem.form.arguments else 1)]))


def _is_base_case(problem: Problem, row: Row) -> bool:
    """Says whether a number or a text is the result for a recursive type's constructor that has no fields."""
    arguments = zip(problem.form.arguments, row.arguments, strict=True)
    is_bare = any(
        isinstance(value, Data) and not value.fields and is_recursive(each.type) for each, value in arguments
    )
    return is_bare and problem.form.result in (INT, STRING) and not isinstance(row.result, Raises)


def is_separator(value: Value) -> bool:
    return isinstance(value, str) and _SEPARATORS.fullmatch(value) is not None


def _commonest(support: Counter[Atom], least: int) -> Iterator[Value]:
    for kind in int, float, Char, str:
        ranked = (value for (each, value), count in support.most_common() if each is kind and count >= least)
        yield from islice(ranked, MOST_OF_A_KIND)


def _atoms_of(problem: Problem, row: Row) -> tuple[dict[Atom, None], dict[Atom, None]]:
    """Returns the atoms of a row's arguments and those of its result, in order."""
    evolve = problem.form
    inputs = [
        atom
        for argument, value in zip(evolve.arguments, row.arguments, strict=True)
        for atom in islice(_atoms(argument.type, value), ITEMS_READ)
    ]
    return dict.fromkeys(inputs), dict.fromkeys(islice(_atoms(evolve.result, row.result), ITEMS_READ))


def _atoms(type_: Type, value: Value) -> Iterator[Atom]:
    """Yields a value's atoms. A value of a type variable has none, because a program cannot write one."""
    pending = [(type_, value)]
    while pending:
        type_, value = pending.pop()
        if not isinstance(type_, Applied):
            continue
        if isinstance(value, str):
            yield from _in_text(value) if type_ == STRING else [(Char, Char(value))]
        elif type(value) in (int, float) and math.isfinite(value):
            yield type(value), value
        else:
            pending += reversed(list(parts_inside(type_, value)))


def parts_inside(type_: Applied, value: Value) -> Iterable[tuple[Type, Value]]:
    """Gives a value's fields or its first items, with their types."""
    if isinstance(value, Data):
        return zip(value.variant.fields_at(type_), value.fields, strict=True)
    if type_.constructor is TUPLE and isinstance(value, tuple):
        return zip(type_.arguments, value, strict=True)
    if type_.constructor is LIST and isinstance(value, list):
        return ((type_.arguments[0], each) for each in value[:ITEMS_READ])
    return ()


def _in_text(text: str) -> Iterator[Atom]:
    if 0 < len(text) <= LONGEST_TEXT:
        yield str, text
    text = text[:ITEMS_READ]
    yield from ((str, separator) for separator in _SEPARATORS.findall(text) if len(separator) <= 3)
    yield from ((Char, Char(letter)) for letter in dict.fromkeys(text))
