"""Checks the forms that take any number of values: lists, tuples, vectors, matrices and printing."""

from stlisp.diagnostics import Error, Stage
from stlisp.syntax.datum import Brackets, Form
from stlisp.syntax.printer import flat
from stlisp.types.calls import check_arguments, library_call
from stlisp.types.checker import Checker, special
from stlisp.types.forms.control import Alike
from stlisp.types.hints import counted
from stlisp.types.mismatch import Expected
from stlisp.types.special import chained, items_of
from stlisp.types.terms import FLOAT, LIST, MATRIX, STRING, TUPLE, VECTOR, VOID, Dimension, Kind
from stlisp.types.tree import Build, Constant, Expression


@special("(list item ...)", operands=1, is_value=True)
def _list(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A list of items of one type. Also written `[item ...]`."""
    (item,) = checker.parts_expected(LIST, 1, expected)
    alike = Alike(Expected(item, "an item of this list", expected.origin, expected.reason), "item")
    items = [alike.saw(checker.check(datum, alike.expected)) for datum in form.items[1:]]
    checker.expect(LIST(item), expected, form.span)
    return Build(expected.type, form.span, items)


@special("(tuple part more ...)", operands=2, is_value=True)
def _tuple(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A fixed number of values of any types."""
    data = form.items[1:]
    types = checker.parts_expected(TUPLE, len(data), expected)
    parts = check_arguments(checker, "tuple", data, types)
    checker.expect(TUPLE(*types), expected, form.span)
    return Build(expected.type, form.span, parts)


@special("(vector number ...)", operands=2, is_value=True)
def _vector(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A vector of floats, whose length is part of its type."""
    items = [checker.check(datum, Expected(FLOAT, "an item of a vector")) for datum in form.items[1:]]
    checker.expect(VECTOR(Dimension(len(items))), expected, form.span)
    return Build(expected.type, form.span, items)


@special("(matrix [number ...] ...)")
def _matrix(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A matrix of floats, row by row, whose dimensions are part of its type."""
    rows = form.items[1:]
    width = len(items_of(rows[0])) if rows else 0
    for row in rows:
        if isinstance(row, Brackets) and len(row.items) != width:
            message = f"this row has {counted(len(row.items), 'item')}, but the first has {width}"
            raise Error.at(Stage.TYPE, message, row.span)
    wanted = Expected(FLOAT, "an item of a matrix")
    items = [checker.check(datum, wanted) for row in rows for datum in items_of(row)]
    checker.expect(MATRIX(Dimension(len(rows)), Dimension(width)), expected, form.span)
    return Build(expected.type, form.span, items)


def _output(checker: Checker, form: Form, expected: Expected, separator: str, end: str) -> Expression:
    head, data = form.items[0], chained(form)
    span = form.span
    pieces: list[Expression] = []
    for value in check_arguments(checker, flat(head), data, [checker.fresh(Kind.ORD) for _ in data]):
        if pieces and separator:
            pieces.append(Constant(STRING, span, separator))
        pieces.append(library_call(checker, "%text", span, value))
    if end or not pieces:
        pieces.append(Constant(STRING, span, end))
    text = pieces[0]
    for piece in pieces[1:]:
        text = library_call(checker, "concat", span, text, piece)
    checker.expect(VOID, expected, span)
    return library_call(checker, "%write", span, text)


@special("(print value ...)", operands=1, is_value=True)
def _print(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Writes values with spaces between them, and a newline. A String appears without quotes. Void."""
    return _output(checker, form, expected, " ", "\n")


@special("(write value ...)", operands=1, is_value=True)
def _write(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Writes values, and adds nothing. A String appears without quotes. Void."""
    return _output(checker, form, expected, "", "")
