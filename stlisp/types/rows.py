"""Checks the rows of `:examples`, `:data` and `:inputs`: written out, given by an expression, or in a file.

Each written row, and each expression, uses a generic signature at types of its own. Inputs use it as most
of the examples do.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import is_word
from stlisp.types.hints import counted
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.scope import Scope
from stlisp.types.show import show_type
from stlisp.types.terms import (
    ERROR,
    INT,
    LIST,
    STRING,
    TUPLE,
    VOID,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Type,
    Unknown,
    parts,
    substitute,
)
from stlisp.types.tree import Build, Expression
from stlisp.types.unify import WEAK, satisfies

USUAL_DIMENSION = 3


@dataclass(frozen=True)
class Batch:
    """A batch is an expression for a list of rows, each a tuple of the arguments and the result or error.

    An input has no result, and is no tuple if it has one argument.
    """

    expression: Expression
    instance: Mapping[Parameter, Type]
    raises: bool = False
    count: int = 1  # of written rows


@dataclass(frozen=True)
class Rows:
    batches: Sequence[Batch] = ()
    path: Expression | None = None
    places: Sequence[Span] = ()  # of written rows
    given: Sequence[tuple[object, ...]] = ()  # as Python values, by a caller that has them already
    weights: Sequence[float] | None = None  # of the rows that are `given`
    units: Mapping[str, str] = field(default_factory=dict)  # of the columns that those came from
    target: str | None = None  # the column that their results came from

    @property
    def expressions(self) -> list[Expression]:
        return [self.path] if self.path else [batch.expression for batch in self.batches]

    @property
    def commonest_instance(self) -> Mapping[Parameter, Type]:
        instances = [batch.instance for batch in self.batches for _ in range(batch.count)]
        return max((batch.instance for batch in self.batches), key=instances.count, default={})


def check_rows(scope: Scope, datum: Datum, option: str) -> Rows:
    if isinstance(datum, Brackets) and (not datum.items or any(map(_looks_written, datum.items))):
        return written_rows(scope, datum, option)
    if isinstance(datum, Form) and any(map(_looks_written, (datum, *datum.items[:1]))):
        raise Error.at(
            Stage.SYNTAX, "rows go in square brackets", datum.span, f"write {option} [{_shape(scope)}]"
        )
    try:
        return Rows([_checked(scope, datum, f"the rows of {option}")])
    except Error as not_rows:
        try:
            path = scope.option(datum, STRING)
        except Error:
            raise not_rows from None
    if scope.parameters:
        message = "the rows of a file cannot say at which types they use a generic signature"
        raise Error.at(Stage.TYPE, message, datum.span, "give the arguments and the result their own types")
    refuse_incomparable(scope.result, datum.span)
    return Rows(path=path)


def check_inputs(scope: Scope, datum: Datum, instance: Mapping[Parameter, Type]) -> Rows:
    types = [substitute(argument.type, instance) for argument in scope.arguments]
    if not types:
        raise Error.at(
            Stage.TYPE, f"{scope.function.name} takes no arguments, so it has no inputs", datum.span
        )
    wanted = LIST(input_type(types))
    if isinstance(datum, Brackets):
        with suppress(Error):
            return Rows([Batch(scope.option(datum, wanted), instance)])
        inputs = [_input(scope, row, types) for row in datum.items]
        return Rows([Batch(Build(wanted, datum.span, inputs), instance)])
    with suppress(Error):
        return Rows(path=scope.option(datum, STRING))
    return Rows([Batch(scope.option(datum, wanted, "the rows of :inputs"), instance)])


def usual_instance(scope: Scope, examples: Rows | None) -> Mapping[Parameter, Type]:
    """Gives the types at which inputs use a generic signature."""
    if examples:
        return examples.commonest_instance
    return {
        each: Dimension(USUAL_DIMENSION) if each.kind is Kind.DIMENSION else INT for each in scope.parameters
    }


def input_type(arguments: Sequence[Type]) -> Type:
    return arguments[0] if len(arguments) == 1 else TUPLE(*arguments)


def _input(scope: Scope, row: Datum, types: Sequence[Type]) -> Expression:
    """Checks one written input. That of a function of one argument needs no parentheses."""
    names, cells = scope.function.argument_names, row.items if isinstance(row, Form) else (row,)
    hint = f"an input is ({' '.join(names)})"
    if any(map(_is_arrow, cells)):
        raise Error.at(Stage.SYNTAX, "an input has no result", row.span, f"{hint}; this goes in :examples")
    if len(types) == 1 and len(cells) > 1 and not _looks_written(row):
        cells = (row,)
    _check_arity(scope, len(cells), row.span, hint)
    checked = [
        scope.option(cell, type_, f"the argument {name} of {scope.function.name}")
        for cell, type_, name in zip(cells, types, names, strict=True)
    ]
    return checked[0] if len(checked) == 1 else Build(TUPLE(*types), row.span, checked)


def _check_arity(scope: Scope, count: int, span: Span, hint: str) -> None:
    if count != len(scope.arguments):
        takes = f"{scope.function.name} takes {counted(len(scope.arguments), 'argument')}"
        raise Error.at(Stage.TYPE, f"{takes}, but this row has {count}", span, hint)


def _is_arrow(datum: Datum) -> bool:
    return is_word(datum, "=>")


def _looks_written(datum: Datum) -> bool:
    """Tells whether the datum is a written row: it has an arrow, or it could not be a call."""
    if not isinstance(datum, Form):
        return False
    return (
        any(map(_is_arrow, datum.items)) or not datum.items or isinstance(datum.items[0], Literal | Brackets)
    )


def _shape(scope: Scope) -> str:
    return f"({' '.join([*(argument.name for argument in scope.arguments), '=> RESULT'])})"


def written_rows(scope: Scope, rows: Brackets, option: str) -> Rows:
    if not rows.items:
        raise Error.at(Stage.SYNTAX, f"{option} has no rows", rows.span, f"a row is {_shape(scope)}")
    batches = []
    checked = [_row(scope, row) for row in rows.items]
    for (instance, raises), run in groupby(checked, lambda row: (row.instance, row.raises)):
        tuples = [row.expression for row in run]
        batches.append(Batch(Build(LIST(tuples[0].type), rows.span, tuples), instance, raises, len(tuples)))
    return Rows(batches, places=[row.span for row in rows.items])


def _row(scope: Scope, row: Datum) -> Batch:
    """Checks one written row, as a batch whose expression is the row's tuple and not a list."""
    cells = row.items if isinstance(row, Form) else ()
    hint = f"a row is {_shape(scope)}"
    if len(cells) < 2 or not _is_arrow(cells[-2]):
        raise Error.at(Stage.SYNTAX, "this row needs => and then one result", row.span, hint)
    *arguments, _, result = cells
    _check_arity(scope, len(arguments), row.span, hint)
    match result:
        case Form(items=(Symbol(name="raise"), error)):
            result, raises = error, True
        case _:
            raises = False
    datum = Form((Symbol(LIBRARY_PREFIX + "tuple", row.span), *arguments, result), row.span)
    try:
        return _checked(scope, datum, "this row", listed=False, raises=raises)
    except Error:
        _blame_cell(scope, datum.items[1:], raises)
        raise


def _blame_cell(scope: Scope, cells: Sequence[Datum], raises: bool) -> None:
    """Raises the error of a row's first faulty cell. The row itself is checked as one expression."""
    roles = [*(f"the argument {name}" for name in scope.function.argument_names), "the result"]
    for cell, type_, role in zip(cells, _signature(scope, raises)[0].arguments, roles, strict=True):
        scope.option(cell, type_, f"{role} of {scope.function.name}")


def _signature(scope: Scope, raises: bool) -> tuple[Applied, dict[Parameter, Unknown]]:
    """Gives the type of a row, with a new unknown for each variable of the signature."""
    unknowns = {parameter: Unknown(parameter.kind, WEAK + 1) for parameter in scope.parameters}
    cells = (*(argument.type for argument in scope.arguments), ERROR if raises else scope.result)
    return TUPLE(*(substitute(cell, unknowns) for cell in cells)), unknowns


def _checked(scope: Scope, datum: Datum, why: str, listed: bool = True, raises: bool = False) -> Batch:
    row, unknowns = _signature(scope, raises)
    expression = scope.option(datum, LIST(row) if listed else row, why)
    for unknown in unknowns.values():
        for part in parts(unknown):
            if isinstance(part, Unknown):  # as in ([] => []), where any type will do
                part.solution = Dimension(1) if part.kind is Kind.DIMENSION else INT
    instance = {parameter: substitute(unknown, {}) for parameter, unknown in unknowns.items()}
    refuse_incomparable(substitute(scope.result, instance), datum.span)
    return Batch(expression, instance, raises)


def refuse_incomparable(result: Type, span: Span) -> None:
    if result == VOID or not satisfies(result, Kind.ORD):
        message = f"a result of type {show_type(result)} cannot be compared with a row's"
        raise Error.at(Stage.TYPE, message, span, "score the candidate with :minimize or :maximize")


def is_weight(number: float, is_error: bool) -> bool:
    return (number > 0 if is_error else number >= 0) and number < math.inf


def allowed_weights(are_errors: bool) -> str:
    return "a finite number above zero" if are_errors else "a finite number, zero or more"


def weights_for(errors: Sequence[float]) -> list[float]:
    """Weighs rows by the reciprocals of their variances."""
    least = min(errors, default=1.0)
    return [(least / error) ** 2 for error in errors]
