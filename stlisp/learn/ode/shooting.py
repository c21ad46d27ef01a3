"""Fits a system's constants by multiple shooting (Bock, 1981), and measures its description length.

The series is cut into pieces, each simulated from a starting state of its own, so that neither chaos nor a
poor first guess loses the path. Gauss-Newton steps fit those states together with the constants.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stlisp.learn.ode.series import Series
from stlisp.learn.ode.simulation import simulated, values
from stlisp.learn.ode.terms import Function, Term
from stlisp.search.kernels.arrays import Floats

LEAST_NOISE = 1e-4  # in spreads, since the simulation itself is hardly more exact
LEAST_SIZE = 0.02  # in spreads, of a value whose noise is in proportion to it
MOST_TRIALS = 25
CONVERGED = 0.05  # the bits that a step must gain
RIDGE = 1e-11


class System(NamedTuple):
    terms: tuple[Term, ...]
    constants: Floats
    path: Floats  # the simulated state on each row
    length: float = math.inf

    @property
    def shifted(self) -> list[int]:
        """Numbers the terms that have a second constant."""
        return [index for index, term in enumerate(self.terms) if term.function == Function.SATURATION]

    @property
    def parameters(self) -> Floats:
        return np.append(self.constants, [self.terms[index].shift for index in self.shifted])

    def with_parameters(self, parameters: Floats) -> "System":
        terms = list(self.terms)
        for index, shift in zip(self.shifted, parameters[len(terms) :].tolist(), strict=True):
            terms[index] = terms[index]._replace(shift=shift)
        return System(tuple(terms), parameters[: len(terms)], self.path)


class Linearisation(NamedTuple):
    """Holds normal equations, from which the starting states have been eliminated."""

    gram: Floats  # of the sensitivities, and last of the residuals
    own: Floats  # by piece: the Gram matrix of its starting state
    starts: Floats  # by piece: how that state answers each column of `gram`


def solved(gram: Floats, wanted: Floats) -> Floats:
    """Solves normal equations, or a stack of them, whatever the scales of their columns."""
    norms = np.sqrt(np.abs(np.diagonal(gram, axis1=-2, axis2=-1)))[..., None]
    norms[norms == 0] = 1
    scaled = gram / norms / np.swapaxes(norms, -1, -2) + RIDGE * np.eye(gram.shape[-1])
    solution: Floats = np.linalg.solve(scaled, wanted / norms) / norms
    return solution


class Shooting:
    def __init__(self, series: Series, rows_per_piece: int) -> None:
        self.series, self.starts = series, series.pieces(rows_per_piece)
        beside = np.pad(np.abs(series.states), ((1, 1), (0, 0)), "reflect")
        # A value's size is taken from its neighbours, or its own noise would bias its weight.
        sizes = np.hypot((beside[:-2] + beside[2:]) / 2, LEAST_SIZE * series.spreads)
        self._shapes = np.array([np.ones_like(sizes), sizes / np.exp(np.log(sizes).mean(axis=0))])

    def fit(self, system: System, keeps_constants: bool = False) -> System:
        path, sensitivities = self.run(system)
        if (misfit := self._misfit(path)) == math.inf:
            return system._replace(length=math.inf)
        system, reach = system._replace(path=path), 1.0
        linear = self.linearised(path, sensitivities)
        for _ in range(MOST_TRIALS):
            step = solved(linear.gram[:-1, :-1], linear.gram[:-1, -1:])[:, 0] * (not keeps_constants)
            moved = system.path.copy()
            moved[self.starts] += reach * (linear.starts[..., -1] - linear.starts[..., :-1] @ step)
            trial = system.with_parameters(system.parameters + reach * step)._replace(path=moved)
            path, sensitivities = self.run(trial)
            if (gain := misfit - self._misfit(path)) > 0:
                system, misfit, reach = trial._replace(path=path), misfit - gain, min(1.0, 3 * reach)
                linear = self.linearised(path, sensitivities)
            else:
                reach /= 3
            if abs(gain) < CONVERGED:
                break
        length = misfit + self._code_length(system, linear)
        return system._replace(length=length if math.isfinite(length) else math.inf)

    def run(self, system: System, others: Sequence[Term] = ()) -> tuple[Floats, Floats]:
        """Returns the path, and its sensitivities to the starting state, parameters and other terms."""
        slopes = [system.terms[each]._replace(function=Function.SATURATION_SLOPE) for each in system.shifted]
        terms = [*system.terms, *slopes, *others]
        result = simulated(terms, system.constants, self.series, self.starts, system.path)
        path, sensitivities = result[:, 0].copy(), np.nan_to_num(result[:, 1:], posinf=0, neginf=0)
        first = path.shape[1] + len(system.terms)
        sensitivities[:, first : first + len(slopes)] *= system.constants[system.shifted, None]
        return path, sensitivities

    def linearised(self, path: Floats, sensitivities: Floats) -> Linearisation:
        variables, residuals = path.shape[1], self.series.states - path
        columns = np.concatenate([sensitivities, residuals[:, None]], axis=1) / self.noise(path)[:, None]
        shared = np.add.reduceat(columns[:, :variables] @ columns.mT, np.flatnonzero(self.starts))
        own, shared = shared[..., :variables], shared[..., variables:]
        starts = solved(own, shared)
        gram = np.tensordot(columns[:, variables:], columns[:, variables:], ((0, 2), (0, 2)))
        gram -= np.tensordot(shared, starts, ((0, 1), (0, 1)))
        return Linearisation(np.nan_to_num(gram), own, starts)

    def noise(self, path: Floats) -> Floats:
        """Returns each value's standard error: the same for all of a variable's, or in proportion to each."""
        errors = np.sqrt((((self.series.states - path) / self._shapes) ** 2).mean(axis=1))
        least = np.hypot(errors.min(axis=0), LEAST_NOISE * self.series.spreads)
        noise: Floats = least * np.where(errors[0] <= errors[1], *self._shapes)
        return noise

    def _misfit(self, path: Floats) -> float:
        """Returns the bits for the rows, given the path."""
        bits = float(np.log2(self.noise(path) / self.series.spreads).sum())
        return bits if bits < math.inf else math.inf

    def _code_length(self, system: System, linear: Linearisation) -> float:
        """Counts the bits for the terms, and for each number at the precision that the rows demand of it.

        A typical constant would let its term move a variable by its spread as fast as the series does.
        """
        series, terms = self.series, system.terms
        sizes = np.sqrt(np.nanmean(values(terms, series) ** 2, axis=0))
        typical = series.spreads[[term.equation for term in terms]] / series.time_per_change / sizes
        typical = np.append(typical, [series.spreads[terms[index].argument] for index in system.shifted])
        precision = sum(
            np.linalg.slogdet(np.eye(len(scales)) + gram * np.outer(scales, scales))[1].sum()
            for gram, scales in ((linear.gram[:-1, :-1], typical), (linear.own, series.spreads))
        )
        nats = precision / 2 + np.log(2 + 2 * (system.parameters / typical) ** 2).sum()
        return float(nats / math.log(2)) + sum(term.code_length(len(series.spreads)) for term in terms)
