"""Seeks the system of least description length.

The weak form of the equations (Messenger and Bortz, 2021) gives a first system. Around a system's simulated
path, the effect of every other term is nearly linear, so a beam search can propose the best few sums for
one rate. They are fitted and simulated, and the best is the next system. Then the pieces are lengthened for
as long as that describes the rows better, since longer ones tell more systems apart.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from stlisp.learn.ode.series import Series
from stlisp.learn.ode.shooting import RIDGE, Shooting, System, solved
from stlisp.learn.ode.simulation import values
from stlisp.learn.ode.terms import Function, Term, terms_for
from stlisp.search.kernels.arrays import Floats

MOST_TERMS = 6  # in a rate
BEAM_WIDTH = 100
FITTED = 4  # of the sums that a beam search proposes
HOPELESS = 30.0  # the bits by which a sum may trail the best proposal
SHORTEST_PIECE, LENGTHENING = 4, 3
MOST_ROUNDS = 6
CLEAR_GAIN = 0.5  # bits


class SystemSearch:
    """`best` is always the result so far. `rivals` holds the other systems that were fitted to its pieces."""

    def __init__(self, series: Series, allows: Callable[[Term], bool]) -> None:
        self._series, self._lag = series, series.rows_per_change
        self._rows_per_piece = max(SHORTEST_PIECE, 2 * self._lag)
        self.shooting = Shooting(series, self._rows_per_piece)
        equations = range(series.states.shape[1])
        self._terms = [list(filter(allows, terms_for(each, series.states))) for each in equations]
        self.best = self.shooting.fit(System((), np.zeros(0), series.states))
        self.rivals: dict[frozenset[Term], System] = {}

    def run(self) -> Iterator[None]:
        """Pauses after each fit."""
        for has_functions in False, True:
            self._consider(self._by_weak_form(has_functions))
            yield
        yield from self._improve()
        while self._lengthen():
            yield from self._improve()

    def _consider(self, system: System) -> None:
        system = self.shooting.fit(system)
        known = self.rivals.setdefault(shape_of(system.terms), system)
        if system.length < known.length:
            self.rivals[shape_of(system.terms)] = system
        if system.length < self.best.length:
            self.best = system

    def _improve(self) -> Iterator[None]:
        for _ in range(MOST_ROUNDS):
            before = self.best.length
            for equation in range(len(self._terms)):
                for system in self._proposals(self.best, equation):
                    self._consider(system)
                    yield
            if self.best.length > before - CLEAR_GAIN:
                break

    def _lengthen(self) -> bool:
        """Takes the longest pieces that still gain, if any do."""
        before = self.shooting
        while self.shooting.starts.sum() > self._series.run_starts.sum():
            shooting = Shooting(self._series, LENGTHENING * self._rows_per_piece)
            if (system := shooting.fit(self.best)).length >= self.best.length:
                break
            self.shooting, self.best, self.rivals = shooting, system, {}
            self._rows_per_piece *= LENGTHENING
        return self.shooting is not before

    def _by_weak_form(self, has_functions: bool) -> System:
        """Regresses the changes in each variable on the terms' integrals, both under sliding windows."""
        series, width = self._series, max(3, self._lag)
        window = np.sin(np.linspace(0, math.pi, width + 2)[1:-1]) ** 2
        is_within = ~series.run_starts[1:, None]
        terms: list[Term] = []
        constants: list[float] = []
        for equation, every in enumerate(self._terms):
            offered = [term for term in every if has_functions or term.function == Function.NONE]
            heights = values(offered, series)
            areas = (heights[1:] + heights[:-1]) / 2 * np.diff(series.times)[:, None]
            columns = np.column_stack([areas, np.diff(series.states[:, equation])]) * is_within
            columns = np.apply_along_axis(np.convolve, 0, columns, window, "valid")
            gram = np.nan_to_num(columns.T @ columns, posinf=0, neginf=0)
            _, chosen = min(_best_subsets(gram, self._code_lengths(offered), 4 * len(columns) / width, ()))
            terms += [offered[index] for index in chosen]
            constants += solved(gram[np.ix_(chosen, chosen)], gram[chosen, -1:])[:, 0].tolist()
        return System(tuple(terms), np.array(constants), series.states)

    def _proposals(self, system: System, equation: int) -> Iterator[System]:
        """Gives systems with another sum for one rate. Their other constants make up for the change."""
        others = [term for term in self._terms[equation] if term not in system.terms]
        gram = self.shooting.linearised(*self.shooting.run(system, others)).gram
        count, first = len(system.terms), len(system.parameters)
        wanted = np.eye(len(gram))
        wanted[:count, -1] = system.constants  # what the present terms explain is to be explained afresh
        gram = wanted.T @ gram @ wanted
        terms = dict(enumerate(system.terms)) | dict(enumerate(others, first))
        fixed = [index for index in range(count) if terms[index].equation != equation]
        free = [index for index in terms if index not in fixed]
        left = (gram - gram[:, fixed] @ solved(gram[np.ix_(fixed, fixed)], gram[fixed]))[
            np.ix_([*free, -1], [*free, -1])
        ]
        lengths, present = self._code_lengths([terms[index] for index in free]), range(count - len(fixed))
        subsets = sorted(_best_subsets(left, lengths, system.path.size, present))
        for rank, (length, subset) in enumerate(subsets):
            own = [free[index] for index in subset]
            # A guess at the constant in a divisor is rough, so such a sum may be far better than it looks.
            is_rough = len(own) <= len(subsets[0][1]) and any(terms[index].shift for index in own)
            if subset != list(present) and (
                is_rough or (rank < FITTED and length < subsets[0][0] + HOPELESS)
            ):
                chosen = [*fixed, *own]
                constants = solved(gram[np.ix_(chosen, chosen)], gram[chosen, -1:])[:, 0]
                yield System(tuple(terms[index] for index in chosen), constants, system.path)

    def _code_lengths(self, terms: Sequence[Term]) -> Floats:
        """Guesses each term's bits, with those for its constants as in Schwarz's criterion."""
        rows, variables = self._series.states.shape
        each = math.log2(rows) / 2
        return np.array(
            [t.code_length(variables) + each * (1 + (t.function == Function.SATURATION)) for t in terms]
        )


def shape_of(terms: Sequence[Term]) -> frozenset[Term]:
    return frozenset(term._replace(shift=0.0) for term in terms)


def _best_subsets(
    gram: Floats, code_lengths: Floats, evidence: float, present: Sequence[int]
) -> Iterator[tuple[float, list[int]]]:
    """Gives the two best sets of columns of each size, with their description lengths.

    The last column is the one to explain, and `evidence` is the number of its independent values.
    """
    squares, total = gram.diagonal()[:-1], max(gram[-1, -1], np.finfo(float).tiny)
    yield evidence / 2 * math.log2(total), []
    beam: list[tuple[int, ...]] = [()]
    for size in range(1, min(MOST_TERMS, len(squares)) + 1):
        members = np.array(beam, np.intp).reshape(len(beam), -1)
        shared = gram[members]
        fitted = solved(gram[members[:, :, None], members[:, None]], shared)
        own = gram.diagonal() - (shared * fitted).sum(axis=1)
        slopes = gram[-1, :-1] - (shared[..., :-1] * fitted[..., -1:]).sum(axis=1)
        misfits = np.maximum(own[:, -1:] - slopes**2 / own[:, :-1], RIDGE * total)
        lengths = evidence / 2 * np.log2(misfits) + code_lengths + code_lengths[members].sum(1)[:, None]
        lengths[~(own[:, :-1] > 100 * RIDGE * squares) | np.isnan(lengths)] = math.inf
        found: dict[tuple[int, ...], float] = {}
        for place in np.argsort(lengths, axis=None, kind="stable")[: BEAM_WIDTH * size].tolist():
            parent, column = divmod(place, len(squares))
            if lengths[parent, column] < math.inf:
                found.setdefault(tuple(sorted((*beam[parent], column))), lengths[parent, column])
        yield from ((length, list(subset)) for subset, length in list(found.items())[:2])
        if not (beam := list(dict.fromkeys([*list(found)[:BEAM_WIDTH], *combinations(present, size)]))):
            return
