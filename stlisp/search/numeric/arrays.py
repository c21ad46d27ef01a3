"""The search for a formula with a vector or matrix result: a sparse sum of small terms of linear algebra.

The bank grows a little each step, and whenever it has grown by half again a pursuit looks for the sum. Two
banks take turns: one holds little but products, and so reaches far; the other holds everything. The course
depends on nothing but the seed, so a saved search is the number of its steps, and is restored by taking them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np

from stlisp.search.numeric.formula import Formula, fitted, joined, make, nodes
from stlisp.search.numeric.front import OPENING, Front, Member
from stlisp.search.numeric.inputs import is_array
from stlisp.search.numeric.linear import EVERYTHING, PRODUCTS, Bench, LinearBank
from stlisp.search.numeric.numerals import NUMERAL_NAMES, Scribe
from stlisp.search.numeric.operators import ADD, INPUT, MULTIPLY, Floats, Indexes
from stlisp.search.numeric.pursuit import Pursuit, Sum
from stlisp.search.numeric.sample import Sample, relative
from stlisp.search.numeric.saving import counts_in, require
from stlisp.search.numeric.snapping import shortened, snapped
from stlisp.search.numeric.toolbox import Toolbox, has_constants, numeric_blocks, refuse_gaps, shuffled
from stlisp.search.problem import Raises
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum
from stlisp.types.terms import FLOAT, VECTOR, Applied

BANK_ITEMS, BANK_ROWS = 128, (6, 64)  # the sample that terms are told apart and chosen on
MAIN_ITEMS, MAIN_ROWS = 4096, (64, 4096)  # the one that coefficients are fitted on
BANK_CELLS = 12_000_000
FIRST_SIZE, GROWTH, STEP_CELLS = 60, 1.6, 300_000
MOST_TERMS = 12

_VECTOR_NAMES = ("vector-add", "vector-subtract", "scalar-vec-mult")
_MATRIX_NAMES = ("matrix-add", "matrix-subtract", "scalar-mat-mult")


class Rows:
    """The first of `order` that hold so many items, within `bounds` on their number."""

    def __init__(self, run: Run, order: Indexes, items: int, bounds: tuple[int, int]) -> None:
        results = [np.ravel(run.workshop.rows[row].result) for row in order[: bounds[1]].tolist()]
        counts = np.array(list(map(len, results)))
        end = max(bounds[0], int(np.searchsorted(np.cumsum(counts), items)) + 1)
        self.numbers, self.target = order[: min(end, len(results))], np.concatenate(results[:end])
        sizes = np.array([np.abs(result).max(initial=0.0) for result in results[:end]])
        self.weights = np.repeat(
            np.ones(len(sizes)) if run.problem.data else relative(sizes, 1e-6), counts[:end]
        )


class ArraySearch:
    def __init__(self, run: Run, order: Indexes) -> None:
        self._run, evolve = run, run.problem.form
        self._bank_rows, self._rows = (
            Rows(run, order, BANK_ITEMS, BANK_ROWS),
            Rows(run, order, MAIN_ITEMS, MAIN_ROWS),
        )
        self._bench = Bench(run.workshop, self._rows.numbers)
        is_vector = isinstance(evolve.result, Applied) and evolve.result.constructor is VECTOR
        self._names = _VECTOR_NAMES if is_vector else _MATRIX_NAMES
        allowed = numeric_blocks(run.problem, [*self._names, *NUMERAL_NAMES], [])
        self._scribe = Scribe(evolve, frozenset(allowed.values()))
        self._front: Front[None] = Front(run, self._sample([]))
        self._steps, self._taken = self._search(), 0

    def step(self) -> bool:
        run = self._run
        run.stage = OPENING
        tried = self._take_step()
        run.evaluations += min(max(tried or 0, 1), run.allowance)
        self._front.bind_knee()
        run.record()
        return tried is not None and not (run.solved or self._front.is_exact)

    def save(self) -> Arrays:
        return {"counts": np.array([self._taken])}

    def load(self, state: Arrays) -> None:
        for _ in range(*counts_in(state, 1)):
            require(self._take_step() is not None)

    def _take_step(self) -> int | None:
        self._taken += 1
        with np.errstate(all="ignore"):
            return next(self._steps, None)

    def _search(self) -> Iterator[int]:
        for counts in zip_longest(self._search_bank(PRODUCTS), self._search_bank(EVERYTHING)):
            yield from (count for count in counts if count is not None)

    def _search_bank(self, costs: Mapping[str, int]) -> Iterator[int]:
        """Gives the number of terms tried in each step."""
        linear = LinearBank(self._run, self._bank_rows.numbers, costs)
        bank, width, wanted, pursued = linear.bank, max(linear.widest, BANK_ITEMS), 0, FIRST_SIZE / GROWTH
        is_last = False
        while not is_last:
            before, wanted = bank.tried, min(int(pursued * GROWTH), wanted + 1 + STEP_CELLS // width)
            bank.grow(wanted)
            is_last = bank.is_complete or wanted * width >= BANK_CELLS
            if wanted == int(pursued * GROWTH) or is_last:
                pursued = wanted
                self._pursue(linear)
            yield bank.tried - before

    def _pursue(self, linear: LinearBank) -> None:
        rows = self._bank_rows
        terms = linear.terms(self._run.problem.form.result)
        pursuit = Pursuit(rows.target, rows.weights, [])
        found = pursuit.search([terms], MOST_TERMS)
        for each in found[-1:] if found[-1].is_exact else found:
            if each.terms and each.loss < 2 * self._front.to_beat(each.cost):
                self._offer(each, [term.spelled() for term in each.terms])

    def _sample(self, columns: Sequence[Floats]) -> Sample:
        problem, rows = self._run.problem, self._rows
        inputs, calls = (
            np.reshape(columns, (-1, len(rows.target))),
            Toolbox(self._run.workshop).calls(rows.numbers),
        )
        return Sample(
            inputs, rows.target, rows.weights, calls, 0.0 if problem.data else problem.settings.tolerance
        )

    def _offer(self, found: Sum, terms: Sequence[Datum]) -> None:
        """The coefficients are fitted and snapped as those of a scalar formula whose inputs are the terms."""
        evolve = self._run.problem.form
        sample = self._sample(
            [self._bench.apply(evolve.block(term), (evolve.result,), [])[0] for term in terms]
        )
        parts = [
            make(MULTIPLY, fitted(c), Formula(INPUT, number=n)) for n, c in enumerate(found.coefficients)
        ]
        formula, loss = sample.fit(joined(ADD, parts))
        if loss < self._front.to_beat(found.cost):
            formula = shortened(sample, *snapped(sample, formula, loss))
            body = self._spelled(list(zip(_constants(formula), terms, strict=True)))
            if body and (candidate := self._front.judged(body)):
                self._front.add(Member(None, found.cost, loss, candidate))

    def _spelled(self, terms: list[tuple[float, Datum]]) -> Datum | None:
        """None if that takes a block which is not allowed."""
        (add, subtract, multiply), scribe, body = self._names, self._scribe, None
        for coefficient, term in sorted(terms, key=lambda each: each[0] < 0):
            join = subtract if coefficient < 0 and body and subtract in scribe.names else add
            coefficient = -coefficient if join == subtract else coefficient
            if coefficient != 1:
                if multiply not in scribe.names or not has_constants(self._run.problem):
                    return None
                term = scribe.call(multiply, scribe.numeral(coefficient), term)
            if body and join not in scribe.names:
                return None
            body = scribe.call(join, body, term) if body else term
        return body


def _constants(formula: Formula) -> list[float]:
    return [node.value for node in nodes(formula) if node.is_constant]


def usable_rows(run: Run) -> Indexes:
    """Those to fit whose numbers are all finite, shuffled. In data, any other is an error."""
    workshop, evolve = run.workshop, run.problem.form
    is_usable = np.array(
        [not isinstance(r.result, Raises) and np.isfinite(r.result).all() for r in workshop.rows]
    )
    refuse_gaps(workshop, "the result", is_usable | workshop.scoring.rows["raises"])
    for index, argument in enumerate(evolve.arguments):
        if argument.type == FLOAT or is_array(argument.type):
            is_finite = np.array([np.isfinite(row.arguments[index]).all() for row in workshop.rows])
            refuse_gaps(workshop, argument.name, is_finite)
            is_usable &= is_finite
    return shuffled(run, is_usable)
