"""Exports the functions of the corpus, and draws their rows."""

import random

import corpus
from agreement import Case, disturbed

from stlisp.diagnostics import Error
from stlisp.export.sql.values import is_enumeration, part_types
from stlisp.machine.tables import is_date
from stlisp.types.show import function_parts
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, OPTION, STRING, TUPLE, is_a

MOST_FAILURES = 0.02  # of the rows: each that raises needs a query of its own
NULLS = 0.02


def _is_cell(type_):
    if is_a(type_, OPTION):
        return _is_cell(type_.arguments[0])
    return type_ in (INT, FLOAT, BOOL, CHAR, STRING) or is_date(type_) or is_enumeration(type_)


def kind_of(session, entry):
    """Sorts a task by its file and its types. A flat one takes cells or records of them, and gives a cell."""
    *taken, result = types = function_parts(session.environment.function(entry.name).scheme.type)
    fields = [field for each in taken for field in (part_types(each) or {"": each}).values()]
    is_flat = all(map(_is_cell, [*fields, result]))
    if is_flat and entry.topic in ("formulas", "rules"):
        return entry.topic
    return "text" if is_flat and STRING in types else "other"


def exported(session, entry, target):
    """Gives the SQL, or the error that refuses it."""
    try:
        return session.export(target, [session.environment.function(entry.name)])
    except Error as error:
        return error


def case_of(session, entry, count):
    """Half of the rows are the task's own. The rest are those disturbed, and a few with a NULL."""
    case, chance = Case(session, entry.name), random.Random(entry.name)
    names = " ".join(name for name, _ in entry.parameters)
    drawn = [row[:-1] for row in corpus.draw(session, entry, f"(tuple {names} 0)", count // 2)]
    for row in drawn:
        case.add(row)
    nulls = 0 if all(is_a(each, OPTION) for each in case.columns) else max(1, round(NULLS * count))
    for _ in range(20 * count):
        if len(case.rows) < count - nulls:
            case.add(
                disturbed(TUPLE(*case.taken), chance.choice(drawn), chance), max(2, MOST_FAILURES * count)
            )
    case.add_nulls(nulls)
    return case
