"""Reads a series, finds its equations, and writes them under a report that says how well they simulate it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stlisp.data.convert import ISO_DATE, named_values, read_date
from stlisp.data.inference import ANY_DATE
from stlisp.data.rows import loading
from stlisp.data.schema import Generic
from stlisp.data.table import DataError, Table, listed, quoted
from stlisp.data.units import milliseconds_in, read_unit, whole_unit
from stlisp.diagnostics import Source
from stlisp.learn import formulas, scores
from stlisp.learn.ode import program
from stlisp.learn.ode.selection import SystemSearch, shape_of
from stlisp.learn.ode.series import FEWEST_ROWS, Series
from stlisp.learn.ode.shooting import Shooting, System, solved
from stlisp.learn.ode.terms import Term
from stlisp.learn.ode.units import SeriesUnits
from stlisp.learn.options import Options
from stlisp.learn.task import Task
from stlisp.progress.front import unit_lines
from stlisp.progress.notation import formula_text
from stlisp.search.grammar.literals import rounded, rounded_together
from stlisp.search.kernels.arrays import Floats
from stlisp.search.kernels.clock import clock
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.problem import RESULT
from stlisp.search.problem.from_form import DEFAULT_SECONDS
from stlisp.search.problem.units import as_read, units_of
from stlisp.session import Session
from stlisp.syntax.datum import Datum, Literal, form
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.terms import FLOAT

MOST_VARIABLES = 8
SIZES = 1e-30, 1e30  # of a column's range, so that the squares of products stay finite
ROUNDING, MOST_ROUNDING = 2.0, 0.02  # how far a constant may move: in standard errors, and as a share
CLOSE_RIVAL, MOST_RIVALS = 5.0, 3  # bits
PATTERN = 0.5  # the correlation of neighbouring errors that no noise of measuring would have

_OPTIONAL = Generic("Option", "Float")


class _Times(NamedTuple):
    values: Floats
    unit: str
    date_unit: float | None  # the milliseconds in that unit, if the file has dates


def learn(options: Options) -> tuple[list[str], list[Datum]]:
    """Returns the report and the program."""
    session = Session()
    with loading(), numpy_settings():
        task = Task(replace(options, kind="number"), session.environment.namespace.type_names())
        formulas.check_options(options, task)
        variables = _variables(task)
        names = list(variables)
        evolve = _rate_of(names, session)
        texts = units_of(evolve, options.units, task.tables[0].units([*names, task.target]), task.target)
        times = _times(task, texts.get(RESULT, ""))
        texts = {name: text for name, text in texts.items() if name != RESULT}
        units = SeriesUnits(texts | ({task.target: times.unit} if times.unit else {}), names, task.target)
        series = _series(task, times.values, np.column_stack([*variables.values()]))
    with numpy_settings():
        search = _searched(series, units, options.search.get("seconds", DEFAULT_SECONDS), task.notes)
        system, errors = _rounded(search.shooting, search.best)
        writer = _Writer(evolve, names, units)
        report = [*task.notes, "", *writer.equations(system, options.notation), ""]
        report += [*writer.constants(system, errors), *unit_lines(as_read(units.texts)), ""] * bool(
            errors.size
        )
        report += [*_fit(search.shooting, system, units.labels), *writer.rivals(search)]
    task.row.fields = {task.target: "Date" if times.date_unit else "Float"} | dict.fromkeys(names, _OPTIONAL)
    simulation = program.definitions(system, names, rounded(series.step, 1))
    application = program.application(task.target, names, task.reading(), times.date_unit)
    return report, [*task.types(), program.state_type(names), *simulation, *application]


def _rate_of(names: Sequence[str], session: Session) -> Evolve:
    """Checks the signature of a rate, in whose scope the equations are written."""
    header = form("rate", form(program.STATE, "State")), "->", "Float"
    forms = program.state_type(names), form("evolve", *header, ":data", Literal("-"))
    [step] = session.check(Source("<learn>", "\n".join(map(flat, forms))))
    assert isinstance(step, Evolve)
    return step


def _variables(task: Task) -> dict[str, Floats]:
    """Returns the columns of numbers that change, in the file's order."""
    [table], variables, firsts = task.tables, {}, dict[bytes, str]()
    for name in filter(task.row.fields.__contains__, table.columns):
        if task.row.fields[name] == _OPTIONAL:
            hint = f"remove those rows, or add --ignore {name}"
            raise DataError(f"column {name} has no value in more than a tenth of the rows", hint)
        if task.row.fields[name] != "Float":
            task.notes.append(f"left out column {name}: it holds no numbers")
        elif not np.ptp(values := _numbers(table, name)):
            task.notes.append(f"left out column {name}: it never changes")
        elif (first := firsts.setdefault(values.tobytes(), name)) != name:
            task.notes.append(f"left out column {name}: it repeats {first}")
        else:
            variables[name] = values
    if not variables:
        raise DataError(
            f"{table.whole.origin.name} has no column of numbers that change", "\n".join(task.notes)
        )
    if len(variables) > MOST_VARIABLES:
        message = f"--ode takes at most {MOST_VARIABLES} variables, but there are {len(variables):,}"
        raise DataError(message, "leave the others out with --ignore")
    return variables


def _numbers(table: Table, name: str) -> Floats:
    values = np.array(named_values(table, name, FLOAT), np.float64)
    if (spread := np.ptp(values)) and not SIZES[0] < spread < SIZES[1]:
        raise DataError(f"column {name} has a range of {spread:g}", "give it in another unit")
    return values


def _times(task: Task, unit: str) -> _Times:
    """Reads the times. Dates count from the earliest, in this unit or the largest that loses nothing."""
    [table], name = task.tables, task.target
    column = table.column(name)
    if not ANY_DATE.fullmatch(column.texts[0]):
        return _Times(_numbers(table, name), unit, None)
    if not ISO_DATE.fullmatch(column.texts[0].strip()):
        raise column.error(0, "--ode takes dates only in the form 2024-01-31", "or give times as numbers")
    moments = np.array(column.each(read_date), "datetime64[us]")
    elapsed = (moments - moments.min()) / np.timedelta64(1, "ms")
    unit = unit if read_unit(unit) else whole_unit(elapsed)
    if not (size := milliseconds_in(unit)):
        raise DataError(f"column {name} holds dates, but {quoted(unit)} is no unit of time")
    task.notes.append(
        f"read column {name} as dates: rates are per {unit} (--units {name}=UNIT gives another)"
    )
    return _Times(elapsed / size, unit, size)


def _series(task: Task, times: Floats, states: Floats) -> Series:
    """Reads the rows as runs, or sorts them if they are of one run that is out of order."""
    name, runs = task.target, np.split(times, np.flatnonzero(np.diff(times) < 0) + 1)
    if all(map(_has_enough, runs)):
        if len(runs) > 1:
            task.notes.append(f"read {len(runs):,} runs: each row at which {name} goes back starts one")
    elif _has_enough(times) and len(np.unique(times)) == len(times):
        times, states = np.sort(times), states[np.argsort(times)]
    else:
        message = f"--ode needs at least {FEWEST_ROWS} different values of {name} in each run"
        raise DataError(message, f"a row at which {name} goes back starts a run; sort the rows of each")
    kept = Series(times, states).thinned()
    if not _has_enough(times[kept]):
        raise DataError(f"too many rows have the same {name}", "give their means instead")
    if len(times[kept]) < len(times):
        task.notes.append(f"used {len(times[kept]):,} of the {len(times):,} rows")
    return Series(times[kept], states[kept])


def _has_enough(times: Floats) -> bool:
    return len(np.unique(times)) >= FEWEST_ROWS


def _searched(series: Series, units: SeriesUnits, seconds: float, notes: list[str]) -> SystemSearch:
    search, deadline = SystemSearch(series, units.allows), clock() + seconds
    if any(clock() > deadline for _ in search.run()):
        notes.append("the clock ended this search; more --seconds may give better equations")
    return search


def _rounded(shooting: Shooting, system: System) -> tuple[System, Floats]:
    """Returns the system with round constants, and the standard errors of its parameters."""
    gram = shooting.linearised(*shooting.run(system)).gram[:-1, :-1]
    covariance = solved(gram, np.eye(len(gram)))
    parameters = rounded_together(system.parameters, covariance, ROUNDING, MOST_ROUNDING)
    return system.with_parameters(np.array(parameters)), np.sqrt(covariance.diagonal())


def _fit(shooting: Shooting, system: System, names: Sequence[str]) -> Iterator[str]:
    """Reports the errors of the printed equations, with only the starting states fitted."""
    series, pieces = shooting.series, int(shooting.starts.sum())
    errors = series.states - shooting.fit(system, keeps_constants=True).path
    sizes = np.sqrt((errors**2).mean(axis=0))
    how = "from one starting state" if pieces == 1 else f"in {pieces:,} pieces, each from a state of its own"
    yield f"simulated over {len(errors):,} rows, {how}"
    lines = [
        [name, f"{size:.4g}", f"{spread:.4g}", f"{1 - (size / spread) ** 2:z.4f}"]
        for name, size, spread in zip(names, sizes, series.spreads, strict=True)
    ]
    yield from scores.table([["", "RMSE", "baseline (the mean)", "R^2"], *lines])
    correlations = (errors[1:] * errors[:-1]).mean(axis=0) / (sizes**2 + (1e-3 * series.spreads) ** 2)
    if patterned := [name for name, each in zip(names, correlations, strict=True) if each > PATTERN]:
        yield f"the errors in {listed(patterned)} follow a pattern, so the equations lack something"


class _Writer:
    def __init__(self, evolve: Evolve, names: Sequence[str], units: SeriesUnits) -> None:
        self._evolve, self._names, self._units = evolve, names, units

    def _text(self, body: Datum, notation: str | None = None) -> str:
        return formula_text(self._evolve, body, notation, self._units.texts)

    def equations(self, system: System, notation: str | None) -> Iterator[str]:
        for each in dict.fromkeys((None, notation)):
            yield from (self._equation(system, equation, each) for equation in range(len(self._names)))

    def _equation(self, system: System, equation: int, notation: str | None = None) -> str:
        rate = program.rate(system, equation, self._names)
        variable = program.product(Term(equation, (equation,)), 1.0, self._names)
        return f"{self._text(variable)}' = {self._text(rate, notation)}"

    def constants(self, system: System, errors: Floats) -> Iterator[str]:
        terms, units = system.terms, list(self._units.of_parameters(system))
        lines = [["rate of", "term", "constant", "standard error", "unit" * any(units)]]
        places = [*range(len(terms)), *system.shifted]
        for number in sorted(range(len(places)), key=lambda number: terms[places[number]]):
            term = terms[places[number]]
            text = (
                self._text(program.product(term, 1.0, self._names))
                if number < len(terms)
                else "in its divisor"
            )
            figures = f"{system.parameters[number]:g}", f"{errors[number]:.2g}"
            lines.append([self._units.labels[term.equation], text, *figures, units[number]])
        return scores.table(lines)

    def rivals(self, search: SystemSearch) -> Iterator[str]:
        best = search.best
        close = [
            each
            for shape, each in search.rivals.items()
            if each.length < best.length + CLOSE_RIVAL and not shape >= shape_of(best.terms)
        ]
        if close:
            yield from ("", "the rows can hardly tell these from the equations above")
        for rival in sorted(close, key=lambda each: each.length)[:MOST_RIVALS]:
            differing = sorted({term.equation for term in shape_of(rival.terms) ^ shape_of(best.terms)})
            system, _ = _rounded(search.shooting, rival)
            yield "or " + ", with ".join(self._equation(system, each) for each in differing)
