"""The search for a formula with a vector or matrix result: a sparse sum of small terms of linear algebra.

Three banks take turns to grow a little, and whenever one has grown by half again a pursuit looks in it for
the sum. The course depends on nothing but the seed, so a saved search is the number of its turns, and is
restored by taking them again.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest

import numpy as np

from stlisp.search.problem import Raises
from stlisp.search.regression.bench import Bench
from stlisp.search.regression.calm import calmly
from stlisp.search.regression.formula import Formula, fitted, joined, make, nodes
from stlisp.search.regression.forward_selection import Pursuit, Sum
from stlisp.search.regression.linear import EVERYTHING, PRODUCTS, SOLUTIONS, LinearBank
from stlisp.search.regression.numerals import NUMERAL_NAMES, Scribe
from stlisp.search.regression.operators import ADD, FITTED, INPUT, MULTIPLY, Floats, Indexes
from stlisp.search.regression.pareto import OPENING, Front, Member, most_constants
from stlisp.search.regression.sample import Sample, relative
from stlisp.search.regression.snapping import shortened, snapped
from stlisp.search.regression.toolbox import (
    Toolbox,
    has_constants,
    numeric_blocks,
    refuse_gaps,
    shuffled,
    tolerance_of,
)
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum
from stlisp.types.terms import FLOAT, VECTOR, is_a, is_tensor

BANK_ITEMS, BANK_ROWS = 128, (6, 64)  # the sample that terms are told apart and chosen on
MAIN_ITEMS, MAIN_ROWS = 4096, (64, 4096)  # the one that coefficients are fitted on
BANK_CELLS = 10_000_000
FIRST_SIZE, GROWTH, TURN_CELLS = 60, 1.6, 300_000
STEP_TERMS = 45_000
MOST_TERMS = 12

_VECTOR_NAMES = ("vector-add", "vector-subtract", "scalar-vec-mult")
_MATRIX_NAMES = ("matrix-add", "matrix-subtract", "scalar-mat-mult")


class Rows:
    """The first of `order` that hold so many items, within `bounds` on their number."""

    def __init__(self, run: Run, order: Indexes, items: int, bounds: tuple[int, int]) -> None:
        results = [np.ravel(run.harness.rows[row].result) for row in order[: bounds[1]].tolist()]
        counts = np.array(list(map(len, results)))
        end = max(bounds[0], int(np.searchsorted(np.cumsum(counts), items)) + 1)
        self.numbers, self.target = order[: min(end, len(results))], np.concatenate(results[:end])
        sizes = np.array([np.abs(result).max(initial=0.0) for result in results[:end]])
        self.weights = np.repeat(
            np.ones(len(sizes)) if run.problem.data else relative(sizes, 1e-6), counts[:end]
        )


class ArraySearch:
    stage = OPENING

    def __init__(self, run: Run, order: Indexes) -> None:
        self._run, evolve = run, run.problem.form
        self._bank_rows = Rows(run, order, BANK_ITEMS, BANK_ROWS)
        self._rows = Rows(run, order, MAIN_ITEMS, MAIN_ROWS)
        self._bench = Bench(run.harness, self._rows.numbers)
        is_vector = is_a(evolve.result, VECTOR)
        self._names = _VECTOR_NAMES if is_vector else _MATRIX_NAMES
        allowed = numeric_blocks(run.problem, [*self._names, *NUMERAL_NAMES], [])
        self._scribe = Scribe(evolve, frozenset(allowed.values()))
        self._front: Front[None] = Front(run, self._sample([]))
        self._turns, self._taken = self._search(), 0

    def step(self) -> bool:
        run, goal = self._run, self._run.evaluations + STEP_TERMS
        with calmly():
            for tried in self._turns:
                self._taken += 1
                run.count(min(max(tried, 1), run.allowance))
                self._front.bind_knee()
                is_over = run.solved or self._front.is_exact
                if is_over or run.evaluations >= goal or run.stop or not run.allowance:
                    run.record()
                    return not is_over
        return False

    def save(self) -> Arrays:
        return {"counts": np.array([self._taken])}

    def load(self, state: Arrays) -> None:
        [self._taken] = counts_in(state, 1)
        with calmly():
            require(len(list(islice(self._turns, self._taken))) == self._taken)

    def _search(self) -> Iterator[int]:
        for counts in zip_longest(*map(self._search_bank, (PRODUCTS, SOLUTIONS, EVERYTHING))):
            yield from (count for count in counts if count is not None)

    def _search_bank(self, costs: Mapping[str, int]) -> Iterator[int]:
        """Gives the number of terms tried in each turn."""
        linear = LinearBank(self._run, self._bank_rows.numbers, costs)
        bank, width, wanted, pursued = linear.bank, max(linear.widest, BANK_ITEMS), 0, FIRST_SIZE / GROWTH
        is_last = False
        while not is_last:
            before, wanted = bank.tried, min(int(pursued * GROWTH), wanted + 1 + TURN_CELLS // width)
            bank.grow(wanted)
            is_last = bank.is_complete or wanted * width >= BANK_CELLS
            if wanted == int(pursued * GROWTH) or is_last:
                pursued = wanted
                self._pursue(linear)
            yield bank.tried - before

    def _pursue(self, linear: LinearBank) -> None:
        """A dear term may hide behind cheap ones, so a second try starts with those already in the sum."""
        terms = linear.terms(self._run.problem.form.result)
        pursuit = Pursuit(self._bank_rows.target, self._bank_rows.weights, [])
        found = pursuit.search([terms], MOST_TERMS)
        if not found[-1].is_exact:
            cheapest = terms.up_to(min(MOST_TERMS, len(self._bank_rows.target) // 4)).each()
            found += pursuit.search([terms], 2 * MOST_TERMS, cheapest, keeps_start=True)[-1:]
        for each in found[-1:] if found[-1].is_exact else found:
            if each.terms and each.loss < 2 * self._front.to_beat(each.cost):
                self._offer(each, [term.spelled() for term in each.terms])

    def _sample(self, columns: Sequence[Floats]) -> Sample:
        rows, calls = self._rows, Toolbox(self._run.harness).calls(self._rows.numbers)
        inputs = np.reshape(columns, (-1, len(rows.target)))
        return Sample(inputs, rows.target, rows.weights, calls, tolerance_of(self._run.problem))

    def _offer(self, found: Sum, terms: Sequence[Datum]) -> None:
        """The coefficients are fitted and snapped as those of a scalar formula whose inputs are the terms."""
        evolve = self._run.problem.form
        sample = self._sample([self._bench.apply(evolve.block(t), (evolve.result,), [])[0] for t in terms])
        inputs = (Formula(INPUT, number=number) for number in range(len(terms)))
        parts = [make(MULTIPLY, fitted(c), each) for c, each in zip(found.coefficients, inputs, strict=True)]
        formula, loss = sample.fit(joined(ADD, parts))
        if loss >= self._front.to_beat(found.cost):
            return
        constants = [
            node for node in nodes(shortened(sample, *snapped(sample, formula, loss))) if node.is_constant
        ]
        if sum(node.op == FITTED for node in constants) <= most_constants(len(self._rows.numbers)):
            body = self._spelled([(node.value, term) for node, term in zip(constants, terms, strict=True)])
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


def usable_rows(run: Run) -> Indexes:
    """Those to fit whose numbers are all finite, shuffled. In data, any other is an error."""
    harness, evolve = run.harness, run.problem.form
    is_usable = np.array(
        [not isinstance(r.result, Raises) and np.isfinite(r.result).all() for r in harness.rows]
    )
    refuse_gaps(harness, "the result", is_usable | harness.scoring.rows["raises"])
    for index, argument in enumerate(evolve.arguments):
        if argument.type == FLOAT or is_tensor(argument.type):
            is_finite = np.array([np.isfinite(row.arguments[index]).all() for row in harness.rows])
            refuse_gaps(harness, argument.name, is_finite)
            is_usable &= is_finite
    return shuffled(run, is_usable)
