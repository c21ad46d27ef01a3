"""Makes the problem of a checked `evolve`: evaluates its options and rows, and holds some data out."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from stlisp import limits
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error, Span, Stage
from stlisp.machine.values import Data, Value, is_word
from stlisp.search.problem import Problem, Raises, Row, Settings
from stlisp.types.evolve import Evolve
from stlisp.types.options import OPTIONS, READING_OPTIONS
from stlisp.types.rows import Rows, allowed_weights, is_weight, usual_instance, weights_for
from stlisp.types.terms import FLOAT, Applied, Parameter, Type, substitute
from stlisp.types.tree import Expression, Local

if TYPE_CHECKING:
    from stlisp.data.rows import File

Evaluate: TypeAlias = Callable[[Expression], Value]

DEFAULT_SECONDS = 30.0
DEFAULT_HOLDOUT = 0.25
FEWEST_ROWS_TO_HOLD_OUT = 50

LEAST_STEPS = 1_000
STEPS_PER_ITEM = 64
STEPS_WITHOUT_ROWS = 10_000
INPUTS_MEASURED = 2_000
FLAT_DEPTH = 2  # a record of options
LARGEST_COUNT = 1_000  # an argument may be a number of passes, but a larger one is hardly meant so


def problem_from(
    form: Evolve, compiler: Compiler, takes_every_row: Callable[[Problem], bool] = lambda _: False
) -> Problem:
    return holding_out(whole_problem(form, compiler), takes_every_row)


def whole_problem(form: Evolve, compiler: Compiler) -> Problem:
    """Makes the problem with no rows held out."""
    values = _values(form, partial(_evaluated, compiler))
    reading = {name: values.pop(name) for name in READING_OPTIONS if name in values}
    weights = values.pop(_weighing(form), form.data.weights if form.data else None)
    settings = _settings(form, {OPTIONS[name].field: value for name, value in values.items()})
    instances = [usual_instance(form.scope, form.examples)] if form.inputs or form.oracle else []
    loader = _Loader(form, compiler, instances, settings.target, reading)
    examples, data = loader.rows(":examples", form.examples), loader.rows(":data", form.data, weights)
    inputs = [*examples.inputs, *loader.inputs(form.inputs)]
    if form.oracle and form.inputs and not inputs:
        raise Error.at(Stage.RUN, ":inputs has no rows", form.place(":inputs"))
    step_limit = settings.step_limit or step_limit_for(form, [*examples.rows, *data.rows], inputs)
    whole = Problem(
        form, settings, examples.rows, data.rows, [], instances, step_limit, inputs, places=examples.places
    )
    if settings.units or data.units:
        from stlisp.search.problem.units import units_of

        whole = replace(whole, units=units_of(form, settings.units, data.units, data.target))
    return whole


def holding_out(whole: Problem, takes_every_row: Callable[[Problem], bool]) -> Problem:
    """Only `:holdout` holds rows out of a problem whose search `takes_every_row`."""
    settings = whole.settings
    if settings.units and not takes_every_row(whole):
        message = ":units is for formulas, which the default strategy finds from numbers to floats"
        raise Error.at(Stage.USAGE, message, whole.form.place(":units"))
    if whole.units and takes_every_row(whole):
        from stlisp.data.units import read_unit

        list(map(read_unit, whole.units.values()))  # Pint takes a second to load, which no budget should pay
    if settings.holdout is None and takes_every_row(whole):
        return whole
    fitted, held_out = _split(list(whole.data), settings)
    return replace(whole, data=fitted, holdout=held_out)


def _weighing(form: Evolve) -> str:
    """Names the option that weighs the rows."""
    return ":sigma" if ":sigma" in form.options else ":weights"


def further_rows(problem: Problem, rows: Rows, compiler: Compiler) -> tuple[Problem, list[Row]]:
    """Evaluates more written rows. The problem that it gives has their instances too."""
    instances = list(problem.instances)
    loaded = _Loader(problem.form, compiler, instances).rows(":examples", rows)
    return replace(problem, instances=instances), loaded.rows


def _evaluated(compiler: Compiler, expression: Expression) -> Value:
    return compiler.runtime.decode(expression.type, compiler.evaluate(expression))


def beside(span: Span, path: str) -> Path:
    """Resolves a path relative to the program that names it."""
    program = span.source.path
    return program.parent / path if program else Path(path)


def _values(form: Evolve, evaluate: Evaluate) -> dict[str, Any]:
    values = {}
    for name, written in form.values.items():
        values[name] = written if isinstance(written, str) else evaluate(written)
        OPTIONS[name].check(values[name], form.place(name))
    return values


def _settings(form: Evolve, values: dict[str, Any]) -> Settings:
    if "goal" in values and float(values["goal"]) == values["goal"]:
        values["goal"] = float(values["goal"])
    for name in values.keys() & {"checkpoint", "log"}:
        values[name] = beside(form.span, values[name])
    if values.keys().isdisjoint(("seconds", "evaluations", "generations")):
        values["seconds"] = DEFAULT_SECONDS
    return Settings(**values)


class _Loaded(NamedTuple):
    rows: list[Row]
    places: Sequence[Span | str | None] = ()
    inputs: Sequence[tuple[Value, ...]] = ()  # the rows of a file that have no result
    weights: Sequence[float] | None = None  # from a file's column
    units: Mapping[str, str] = {}  # by the names that a file's columns are read under
    target: str | None = None


@dataclass
class _Loader:
    """Evaluates or reads rows, and adds the types at which they use the signature to `instances`."""

    form: Evolve
    compiler: Compiler
    instances: list[Mapping[Parameter, Type]]
    target: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def rows(self, option: str, rows: Rows | None, weights: str | Sequence[float] | None = None) -> _Loaded:
        if rows is None:
            return _Loaded([])
        span, column = self.form.place(option), weights if isinstance(weights, str) else None
        loaded = self._read(option, rows.path, column) if rows.path else self._evaluated(rows)
        if not loaded.rows:
            raise Error.at(Stage.RUN, f"{option} has no rows{' with a result' * bool(loaded.inputs)}", span)
        if (weights := loaded.weights or weights) is None:
            return loaded
        return loaded._replace(rows=_weighted(loaded.rows, weights, self.form), places=())

    def inputs(self, rows: Rows | None) -> Sequence[tuple[Value, ...]]:
        if rows is None:
            return ()
        if rows.path:
            from stlisp.data.rows import read_inputs

            declared = self.form.scope.declared_arguments
            arguments = [Local(each.name, substitute(each.type, self.instances[0])) for each in declared]
            return read_inputs(self._file(":inputs", rows.path), arguments)
        values = [row for batch in rows.batches for row in _evaluated(self.compiler, batch.expression)]
        return [*(zip(values) if len(self.form.arguments) == 1 else values), *rows.given]

    def _evaluated(self, rows: Rows) -> _Loaded:
        found = []
        for batch in rows.batches:
            found += self._made(_evaluated(self.compiler, batch.expression), batch.instance, batch.raises)
        found += self._made(rows.given, {}) if rows.given else []
        return _Loaded(found, rows.places or [None] * len(found), units=rows.units, target=rows.target)

    def _read(self, option: str, path: Expression, weights: str | None) -> _Loaded:
        from stlisp.data.rows import read_rows

        file, form, is_examples = self._file(option, path), self.form, option == ":examples"
        arguments, are_errors = form.scope.declared_arguments, ":sigma" in form.options
        read = read_rows(file, arguments, form.result, self.target, weights, is_examples, are_errors)
        places = [f"{file.path}, row {number}" for number in read.numbers] if is_examples else ()
        return _Loaded(self._made(read.rows, {}), places, read.inputs, read.weights, read.units, read.target)

    def _file(self, option: str, path: Expression) -> "File":
        from stlisp.data.reading import Interface, Reading
        from stlisp.data.rows import File

        span, written = self.form.place(option), _evaluated(self.compiler, path)
        found = Path(written) if written == "-" else beside(span, written)  # a dash is standard input
        interface = Interface.PYTHON if self.form.is_from_python else Interface.LISP
        return File(found, Reading.of(interface, self.reading), span)

    def _made(
        self, tuples: Iterable[tuple[Value, ...]], instance: Mapping[Parameter, Type], raises: bool = False
    ) -> list[Row]:
        if instance not in self.instances:
            self.instances.append(instance)
        number = self.instances.index(instance)
        return [Row(row[:-1], Raises(row[-1]) if raises else row[-1], number) for row in tuples]


def _weighted(rows: list[Row], weights: str | Sequence[float], form: Evolve) -> list[Row]:
    """Gives each row its weight, and leaves out those whose weight is zero."""
    option, are_errors = _weighing(form), ":sigma" in form.options
    span, noun = form.place(option), "known error" if are_errors else "weight"
    if isinstance(weights, str):
        hint = "give a list of numbers, one for each row"
        raise Error.at(Stage.USAGE, f"{option} names a column, but :data is not a file", span, hint)
    if len(weights) != len(rows):
        message = f"there must be a {noun} for each of the {len(rows):,} rows, but there are {len(weights):,}"
        raise Error.at(Stage.USAGE, message, span)
    for number, weight in enumerate(weights, 1):
        if not is_weight(weight, are_errors):
            message = f"a {noun} must be {allowed_weights(are_errors)}, but {noun} {number:,} is {weight}"
            raise Error.at(Stage.USAGE, message, span)
    if not any(weights):
        raise Error.at(Stage.USAGE, "every weight is zero, so there is no row to learn from", span)
    weights = weights_for(weights) if are_errors else weights
    return [row._replace(weight=weight) for row, weight in zip(rows, weights, strict=True) if weight]


def _split(data: list[Row], settings: Settings) -> tuple[list[Row], list[Row]]:
    """Returns the rows to fit, of which there is at least one, and those held out, each in their order."""
    share = settings.holdout
    if share is None:
        share = DEFAULT_HOLDOUT if len(data) >= FEWEST_ROWS_TO_HOLD_OUT else 0.0
    if not share or not data:
        return data, []
    count = min(max(1, round(share * len(data))), len(data) - 1)
    held = np.random.default_rng(settings.seed % 2**64).permutation(len(data)) < count
    return [data[index] for index in np.flatnonzero(~held)], [data[index] for index in np.flatnonzero(held)]


def step_limit_for(form: Evolve, rows: Sequence[Row], inputs: Sequence[tuple[Value, ...]] = ()) -> int:
    """Allows for some passes over the largest row, or for as many as an integer argument counts."""
    largest, given = 0, [*(row.arguments for row in rows), *inputs[:: 1 + len(inputs) // INPUTS_MEASURED]]
    for index, argument in enumerate(form.arguments):
        largest += _extent(argument.type, (each[index] for each in given)) if given else 0
    if rows and not is_word(form.result):
        largest += _extent(form.result, (row.result for row in rows))
    least = LEAST_STEPS if form.fitness is None else STEPS_WITHOUT_ROWS
    return min(least + STEPS_PER_ITEM * largest, limits.DEFAULT_STEP_LIMIT)


def _extent(type_: Type, column: Iterable[Value]) -> int:
    """Measures the largest value. No more are read after one that is as large as its type allows."""
    if is_word(type_):
        return max(map(_count, column))
    largest, most = 0, _most_items(type_)
    for value in column:
        if (largest := max(largest, _items(value))) >= most:
            break
    return largest


def _most_items(type_: Type, depth: int = 0) -> float:
    """Bounds what `_items` gives for a type: infinity for a list, or one that nests deeply or recurs."""
    if type_ == FLOAT or is_word(type_):
        return 0
    if not isinstance(type_, Applied) or not type_.constructor.variants or depth == FLAT_DEPTH:
        return math.inf
    fields = [variant.fields_at(type_) for variant in type_.constructor.variants]
    return max(sum(1 + _most_items(part, depth + 1) for part in parts) for parts in fields)


def _count(value: Value) -> int:
    return min(abs(value), LARGEST_COUNT) if type(value) is int else 0


def _items(value: Value) -> int:
    """Counts a value's parts, at every level."""
    count, pending = 0, [value]
    while pending:
        value = pending.pop()
        if isinstance(value, Data):
            value = value.fields
        if isinstance(value, list | tuple):
            count += len(value)
            pending += [part for part in value if not isinstance(part, int | float)]
        elif isinstance(value, str | np.ndarray):
            count += value.size if isinstance(value, np.ndarray) else len(value)
    return count
