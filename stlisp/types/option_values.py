"""Checks the values of options, and a call of `read-data` that has some."""

from collections.abc import Sequence

from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import is_keyword
from stlisp.types.base_checker import BaseChecker
from stlisp.types.calls import check_arguments, library_call
from stlisp.types.mismatch import Expected
from stlisp.types.options import READING_OPTIONS, Option, Takes, paired
from stlisp.types.terms import FLOAT, INT, LIST, STRING, TUPLE
from stlisp.types.tree import Build, Constant, Expression, Function

ITEMS = {Takes.WHOLES: Takes.WHOLE, Takes.TEXTS: Takes.TEXT}
VALUE_TYPES = {
    Takes.WHOLE: INT,
    Takes.NUMBER: FLOAT,
    Takes.TEXT: STRING,
    Takes.WHOLES: LIST(INT),
    Takes.TEXTS: LIST(STRING),
    Takes.WEIGHTS: LIST(FLOAT),
}


def as_written_in_full(option: Option, datum: Datum) -> Datum:
    """Gives an option's value as a list where it takes one, since a literal may stand for a list of one."""
    return Brackets((datum,), datum.span) if option.takes in ITEMS and isinstance(datum, Literal) else datum


def has_reading_options(function: Function, arguments: Sequence[Datum]) -> bool:
    is_read_data = function.builtin is not None and function.name == "read-data"
    return is_read_data and any(isinstance(datum, Symbol) and is_keyword(datum) for datum in arguments[1:2])


def check_read_data(checker: BaseChecker, form: Form, expected: Expected) -> Expression:
    span = form.span
    (path,) = check_arguments(checker, "read-data", form.items[1:2], [STRING])
    _, written = paired(form.items[2:], "read-data", READING_OPTIONS)
    names = Build(LIST(STRING), span, [Constant(STRING, span, name) for name in written])
    parts = [_value(checker, READING_OPTIONS[name], datum) for name, datum in written.items()]
    values = Build(TUPLE(*(part.type for part in parts)), span, parts)
    call = library_call(checker, "%read-data", span, path, names, values)
    checker.expect(call.type, expected, span)
    return call


def _value(checker: BaseChecker, option: Option, datum: Datum) -> Expression:
    if option.takes is Takes.CHOICE:
        return Constant(STRING, datum.span, option.choice(datum))
    if isinstance(datum, Literal):
        option.check(datum.value, datum.span)
    wanted = Expected(VALUE_TYPES[option.takes], f"the value of {option.name}")
    return checker.check(as_written_in_full(option, datum), wanted)
