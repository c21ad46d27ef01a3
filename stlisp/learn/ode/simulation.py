"""Integrates a system by the classical Runge-Kutta method, together with its forward sensitivities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.learn.ode.series import Series
from stlisp.learn.ode.terms import HIGHEST_DEGREE, Function, Term
from stlisp.machine.jit import entry, inline, kernel
from stlisp.search.kernels.arrays import Floats, Records, record
from stlisp.search.predicates.bits import Truths

PURPOSE = "the simulator"
NUDGE = 1e-7  # of a variable's spread, for the Jacobian

_TERM = record(
    constant=np.float64,
    shift=np.float64,
    equation=np.int32,
    function=np.int32,
    argument=np.int32,
    degree=np.int32,
)


class _System(NamedTuple):
    terms: Records
    factors: NDArray[np.int32]
    nudges: Floats
    jacobian: Floats


def _compiled(terms: Sequence[Term], constants: Floats, series: Series) -> _System:
    """A term without a constant adds nothing to the rates, but still gets its sensitivity."""
    records, factors = np.zeros(len(terms), _TERM), np.zeros((len(terms), HIGHEST_DEGREE), np.int32)
    records["constant"][: len(constants)] = constants
    for name in "shift", "equation", "function", "argument":
        records[name] = [getattr(term, name) for term in terms]
    records["degree"] = [len(term.factors) for term in terms]
    for row, term in zip(factors, terms, strict=True):
        row[: len(term.factors)] = term.factors
    return _System(records, factors, NUDGE * series.spreads, np.zeros((len(series.spreads),) * 2))


def values(terms: Sequence[Term], series: Series) -> Floats:
    """Returns each term's value on each row."""
    out = np.empty((len(series.times), len(terms)))
    _evaluate(_compiled(terms, np.zeros(0), series), series.states, out)
    return out


def simulated(
    terms: Sequence[Term], constants: Floats, series: Series, starts: Truths, path: Floats
) -> Floats:
    """Simulates from each row that `starts` marks, and from the state that `path` has there.

    Each row of the result holds the state, its derivatives by the starting state, and those by each constant.
    """
    rows, variables = path.shape
    out = np.zeros((rows, 1 + variables + len(terms), variables))
    out[starts, 0], out[starts, 1 : 1 + variables] = path[starts], np.eye(variables)
    stages = np.empty((3, *out.shape[1:]))
    _integrate(_compiled(terms, constants, series), series.times, series.steps, starts, stages, out)
    return out


@inline
def _value(system: _System, index: int, state: Floats) -> float:
    term, product = system.terms[index], 1.0
    for place in range(term["degree"]):
        product *= state[system.factors[index, place]]
    function, argument = term["function"], state[term["argument"]]
    if function == Function.NONE:
        return product
    if function == Function.SIN:
        return product * math.sin(argument)
    if function == Function.COS:
        return product * math.cos(argument)
    if function == Function.LOG:
        return product * math.log(argument)
    if function == Function.SQRT:
        return product * math.sqrt(max(argument, 0.0))
    divisor: float = term["shift"] + argument
    return product / divisor if function == Function.SATURATION else -product / divisor**2


@entry(PURPOSE)
def _evaluate(system: _System, states: Floats, out: Floats) -> None:
    for row in range(len(out)):
        for index in range(out.shape[1]):
            out[row, index] = _value(system, index, states[row])


@kernel
def _slopes(system: _System, point: Floats, out: Floats) -> None:
    state, jacobian, variables = point[0], system.jacobian, point.shape[1]
    out[:], jacobian[:] = 0.0, 0.0
    for index in range(len(system.terms)):
        equation, constant = system.terms[index]["equation"], system.terms[index]["constant"]
        out[1 + variables + index, equation] = value = _value(system, index, state)
        if constant:
            out[0, equation] += constant * value
            for variable in range(variables):
                before, nudge = state[variable], system.nudges[variable]
                state[variable] += nudge
                jacobian[equation, variable] += constant * (_value(system, index, state) - value) / nudge
                state[variable] = before
    for row in range(1, len(point)):
        for equation in range(variables):
            for variable in range(variables):
                out[row, equation] += jacobian[equation, variable] * point[row, variable]


@inline
def _add(out: Floats, start: Floats, slopes: Floats, time: float) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = start[row, column] + time * slopes[row, column]


@entry(PURPOSE)
def _integrate(
    system: _System, times: Floats, steps: NDArray[np.int64], starts: Truths, stages: Floats, out: Floats
) -> None:
    before, probe, slopes = stages[0], stages[1], stages[2]
    for row in range(1, len(out)):
        if starts[row]:
            continue
        point, step = out[row], (times[row] - times[row - 1]) / steps[row]
        _add(point, out[row - 1], point, 0.0)
        for _ in range(steps[row]):
            _add(before, point, point, 0.0)
            _add(probe, point, point, 0.0)
            for weight, reach in (1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0):
                _slopes(system, probe, slopes)
                _add(point, point, slopes, weight * step)
                _add(probe, before, slopes, reach * step)
