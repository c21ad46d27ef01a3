"""Writes the `evolve` form for a Python function's type hints and keyword options, and runs it."""

import functools
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from stlisp.data.convert import is_option
from stlisp.diagnostics import Source
from stlisp.limits import LARGEST_INT
from stlisp.python import bulk, frames
from stlisp.python.calling import Header, checked
from stlisp.python.core import Core
from stlisp.python.declaring import declare
from stlisp.python.defining import name_for
from stlisp.python.errors import described, wrong_value
from stlisp.python.foreign import ForeignValue
from stlisp.python.functions import Function, type_of_function
from stlisp.python.hints import Hints
from stlisp.python.inference import Inference, closed
from stlisp.python.names import lisp_name, symbol
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import pretty
from stlisp.syntax.reader import read
from stlisp.types import tree
from stlisp.types.evolve import Evolve, python_title
from stlisp.types.hints import suggest
from stlisp.types.option_values import ITEMS
from stlisp.types.options import OBJECTIVES, OPTIONS, PINNING, Option, Takes
from stlisp.types.rows import input_type
from stlisp.types.scope import Scope
from stlisp.types.show import function_parts
from stlisp.types.terms import FLOAT, INT, LIST, STRING, TUPLE, Parameter, Type
from stlisp.types.unify import instantiate

_BY_KEYWORD = {option.field: option for name, option in OPTIONS.items() if name not in PINNING}
_PLAIN_TYPES = {Takes.WHOLE: INT, Takes.NUMBER: FLOAT, Takes.TEXT: STRING, Takes.CHOICE: STRING}


def evolve(core: Core, stub: Callable[..., Any], options: Mapping[str, Any]) -> tree.Function:
    """Learns a function with the stub's name and type hints. An option that is None is not given."""
    return evolve_form(core, _header(core, stub), options)


def _header(core: Core, stub: Callable[..., Any]) -> list[Datum]:
    if not callable(stub) or not hasattr(stub, "__name__"):
        raise wrong_value(f"evolve takes a function with type hints, not {described(stub)}")
    hints = Hints(core.own_types)
    header = hints.header(symbol(lisp_name(stub.__name__)), stub)
    declare(core, hints.declarations)
    return header


def evolve_form(core: Core, header: list[Datum], options: Mapping[str, Any]) -> tree.Function:
    """Runs an `evolve` form, given the header that comes before its options."""
    options = dict(options)
    callback = options.pop("callback", None)
    if not (callback is None or callable(callback)):
        raise wrong_value(f"callback takes a function, not {described(callback)}")
    with _written(core, header, options) as (name, source):
        try:
            core.search_callback = callback
            core.execute(source)
        finally:
            core.search_callback = None
    return core.environment.function(name)


@contextmanager
def checked_form(core: Core, stub: Callable[..., Any], options: Mapping[str, Any]) -> Iterator[Evolve]:
    """Checks an `evolve` form that is not to run, and so defines nothing. Its rows last for the block."""
    with _written(core, _header(core, stub), options) as (_, source):
        before = core.environment.snapshot()
        steps = core.environment.check(source)
        core.environment.restore(before)
        yield next(step for step in steps if isinstance(step, Evolve))


@contextmanager
def _written(core: Core, header: list[Datum], options: Mapping[str, Any]) -> Iterator[tuple[str, Source]]:
    """Gives the function's name, and the text of the form."""
    for keyword in options.keys() - _BY_KEYWORD.keys():
        raise wrong_value(f"evolve has no option {keyword}", suggest(keyword, [*_BY_KEYWORD, "callback"]))
    writer = _Writer(core, header, options)
    written: list[Datum] = []
    for keyword, value in writer.with_gaps_as_inputs(options).items():
        if value is not None:
            written += Symbol(_BY_KEYWORD[keyword].name), writer.value(_BY_KEYWORD[keyword], value)
    try:
        name = writer.header.name
        yield name, Source(python_title(name), pretty(form("evolve", *header, *written)))
    finally:
        for foreign in writer.foreign_values:
            foreign.value = None  # the search has its own copy, and the session would keep this for ever


def listed_items(value: Any) -> Iterable[Any]:
    """An option that takes a list also takes one item by itself."""
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _cases(score: Callable[[Any], Any], candidate: Any) -> Any:
    """Calls a user's score, and makes a single number a list of one case."""
    scores = score(candidate)
    return [scores] if isinstance(scores, numbers.Real) else scores


class _Joined(NamedTuple):
    parts: Sequence[Any]  # each is rows as `Function.map` takes them


class _Writer:
    def __init__(self, core: Core, header: list[Datum], options: Mapping[str, Any]) -> None:
        self._core, self._target, self._goal = core, options.get("target"), options.get("goal")
        self._data_rows, weights = options.get("data"), options.get("weights", options.get("sigma"))
        self._weights_column = weights if isinstance(weights, str) else None
        function = Scope(form("evolve", *header), core.environment.namespace, []).function
        self._scheme = function.scheme
        self.header = Header(function.name, function.argument_names)
        self.foreign_values: list[ForeignValue] = []

    def with_gaps_as_inputs(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Moves to the inputs the rows of a frame of examples that lack a result, if its type needs one."""
        frame, result = options.get("examples"), function_parts(self._scheme.type)[-1]
        if not frames.is_frame(frame) or is_option(result) or isinstance(result, Parameter):
            return options
        examples, gaps = frames.split_at_gaps(frame, self._frame_columns(frame)[-1])
        if not len(gaps) or any(options.get(name[1:]) is not None for name in OBJECTIVES):
            return {**options, "examples": examples}
        if isinstance(inputs := options.get("inputs"), str | os.PathLike):
            raise wrong_value("some examples have no result, and such rows cannot join the inputs of a file")
        return {
            **options,
            "examples": examples,
            "inputs": _Joined([gaps] if inputs is None else [gaps, inputs]),
        }

    def value(self, option: Option, value: Any) -> Datum:
        if option.takes in (Takes.ROWS, Takes.INPUTS) and isinstance(value, str | os.PathLike):
            return Literal(os.fspath(value))
        if option.takes is Takes.ROWS:
            return self._rows(value)
        if option.takes is Takes.INPUTS:
            return self._inputs(value.parts if isinstance(value, _Joined) else [value])
        if option.takes is Takes.WEIGHTS:
            return self._weights(value)
        if option.takes is Takes.SCORE and callable(value):
            return self._score(value)
        if option.takes is Takes.FUNCTION and not isinstance(value, str):
            return self._oracle(option, value)
        if option.takes in (Takes.BLOCKS, Takes.BODIES, Takes.TYPES):
            return Form(tuple(datum for item in listed_items(value) for datum in self._data(option, item)))
        if option.name == ":units" and isinstance(value, Mapping):
            value = [f"{name}={unit}" for name, unit in value.items()]
        if option.takes in ITEMS:
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            return Brackets(
                tuple(self.value(replace(option, takes=ITEMS[option.takes]), item) for item in items)
            )
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        term = _PLAIN_TYPES.get(option.takes, STRING)
        if option.name == ":goal" and isinstance(value, numbers.Integral) and abs(int(value)) <= LARGEST_INT:
            term = INT  # a float might round it
        value = checked(self._core.marshaller.from_python[term], value, option.field, option.field, term)
        if option.takes in (Takes.SCORE, Takes.BODY, Takes.FUNCTION):
            return _one_expression(option, value)
        return symbol(value) if option.takes is Takes.CHOICE else Literal(value)

    def _data(self, option: Option, item: Any) -> list[Datum]:
        """Writes one item of a list of blocks, bodies or types. A text is read as stlisp source."""
        if isinstance(item, str):
            return read(Source(f"<{option.field}>", item))
        if option.takes is Takes.TYPES:
            hints = Hints(self._core.own_types)
            datum = hints.datum(item, "a local variable")
            declare(self._core, hints.declarations)
            return [datum]
        if callable(item):
            return [name_for(self._core, item)]
        if not isinstance(item, numbers.Real):
            raise wrong_value(
                f"{option.field} takes source text, numbers and functions, not {described(item)}"
            )
        number = int(item) if isinstance(item, numbers.Integral) else float(item)
        return [Literal(item if isinstance(item, bool) else number)]

    def _weights(self, weights: Any) -> Datum:
        if isinstance(weights, str):
            if not frames.is_frame(self._data_rows):
                return Literal(weights)
            series = frames.columns(self._data_rows)
            weights = series[bulk.label_of(series, weights, self.header)]
        if not isinstance(weights, Iterable):
            raise wrong_value(
                f"weights takes a number for each row, or a column's name, not {described(weights)}"
            )
        return self._register(LIST(FLOAT), bulk.converted(self._core, weights, FLOAT, "a weight", "weights"))

    def _score(self, score: Callable[[Any], Any]) -> Datum:
        if isinstance(score, Function):
            return form(name_for(self._core, score), self.header.name)
        if objectives := Hints(self._core.own_types).tuple_returned_by(score):
            call = form(self._core.register_function("score", score, 1), self.header.name)
            return form("the", form("Tuple", *["Float"] * objectives), call)
        cases = functools.partial(_cases, score)
        cases.__wrapped__ = score  # type: ignore[attr-defined]  # its text is the score's
        call = form(self._core.register_function("score", cases, 1), self.header.name)
        is_whole = isinstance(self._goal, numbers.Integral) and 2**53 <= abs(int(self._goal)) <= LARGEST_INT
        return form("the", form("List", "Int" if is_whole else "Float"), call)  # floats would round near it

    def _oracle(self, option: Option, function: Any) -> Datum:
        from stlisp.python.oracles import oracle

        if isinstance(function, Function):
            return name_for(self._core, function)
        if not callable(function):
            raise wrong_value(f"{option.field} takes a function or source text, not {described(function)}")
        count = len(self.header.argument_names) + (option.name == ":ensures")
        role = "property" if option.name == ":ensures" else "reference"
        return oracle(self._core, role, function, (f"x{place + 1}" for place in range(count)))

    def _rows(self, rows: Any) -> Datum:
        names = (*self.header.argument_names, "result")
        columns = self._frame_columns(rows) if frames.is_frame(rows) else bulk.split(rows, self.header, names)
        if self._scheme.parameters and not frames.is_frame(rows):
            cells = list(zip(*columns, strict=True))
            if len({self._types([[cell] for cell in row]) for row in cells}) > 1:
                return Brackets(tuple(map(self._written_row, cells)))
        types = self._types(columns)
        return self._register(LIST(TUPLE(*types)), list(zip(*self._converted(types, columns), strict=True)))

    def _inputs(self, parts: Sequence[Any]) -> Datum:
        inputs: list[Any] = []
        for rows in parts:
            columns = bulk.columns_of(rows, self.header, self._scheme.type)
            types = self._types(columns)
            values = self._converted(types, columns)
            inputs += values[0] if len(types) == 1 else zip(*values, strict=True)
        return self._register(LIST(input_type(types)), inputs)

    def _written_row(self, row: tuple[Any, ...]) -> Form:
        """Writes a row out, since only written rows can each use a generic signature at their own types."""
        columns = [[cell] for cell in row]
        types = self._types(columns)
        cells = zip(types, self._converted(types, columns), strict=True)
        *arguments, result = [self._register(term, value) for term, (value,) in cells]
        return form(*arguments, "=>", result)

    def _types(self, columns: list[Any]) -> tuple[Type, ...]:
        types = function_parts(instantiate(self._scheme)[0])[: len(columns)]
        Inference(self._core, type_of_function).solve([LIST(part) for part in types], columns)
        return tuple(closed(part) for part in types)

    def _converted(self, types: tuple[Type, ...], columns: list[Any]) -> list[list[Any]]:
        return bulk.converted_columns(self._core, self.header, types, columns)

    def _frame_columns(self, frame: Any) -> list[Any]:
        types = function_parts(self._scheme.type)
        return bulk.example_columns(frame, self.header, types, self._target, self._weights_column)

    def _register(self, term: Type, value: object) -> Datum:
        self.foreign_values.append(ForeignValue(term, value))
        return self._core.register_value("rows", self.foreign_values[-1])


def _one_expression(option: Option, text: str) -> Datum:
    data = read(Source(f"<{option.field}>", text))
    if len(data) != 1:
        raise wrong_value(f"{option.field} must be one expression, but this text has {len(data)}")
    return data[0]
