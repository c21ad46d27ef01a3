"""The search for a formula with a vector or matrix result: a sparse sum of features of linear algebra.

Three banks take turns to grow a little, and whenever one has grown by half again, forward selection looks in
it for the sum. The course depends on nothing but the seed, so a saved search is the number of its turns, and
is restored by taking them again.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest

import numpy as np

from stlisp.search.grammar.costs import PRIOR_BITS_PER_COST
from stlisp.search.kernels.arrays import Floats
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.problem import Raises
from stlisp.search.regression.blocks import (
    CompiledBlocks,
    has_constants,
    numeric_blocks,
    refuse_gaps,
    shuffled,
    tolerance_of,
)
from stlisp.search.regression.description import Describer
from stlisp.search.regression.formula import Formula, fitted, joined, make, nodes
from stlisp.search.regression.forward_selection import ForwardSelection, SparseFit
from stlisp.search.regression.noise import NoiseModel
from stlisp.search.regression.numerals import NUMERAL_NAMES, NumeralWriter
from stlisp.search.regression.operators import ADD, FITTED, INPUT, MULTIPLY, Indexes
from stlisp.search.regression.pareto import REGRESSION, FrontMember, ParetoFront, most_constants
from stlisp.search.regression.sample import Sample, relative
from stlisp.search.regression.snapping import shortened, snapped
from stlisp.search.regression.tensor_bank import EVERYTHING, PRODUCTS, SOLUTIONS, TensorBank
from stlisp.search.regression.tensor_evaluator import TensorEvaluator
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays
from stlisp.syntax.datum import Datum
from stlisp.types.terms import FLOAT, VECTOR, is_a, is_tensor

BANK_ITEMS, BANK_ROWS = 128, (6, 64)  # the sample that features are told apart and chosen on
MAIN_ITEMS, MAIN_ROWS = 4096, (64, 4096)  # the one that coefficients are fitted on
BANK_CELLS = 10_000_000
FIRST_SIZE, GROWTH, TURN_CELLS = 60, 1.6, 300_000
STEP_FEATURES = 45_000
MOST_TERMS = 12

_VECTOR_NAMES = ("vector-add", "vector-subtract", "scalar-vec-mult")
_MATRIX_NAMES = ("matrix-add", "matrix-subtract", "scalar-mat-mult")


class TensorRows:
    """Takes the first rows of `order` that hold so many items in all, within `bounds` on their number."""

    def __init__(self, run: Run, order: Indexes, items: int, bounds: tuple[int, int]) -> None:
        results = [np.ravel(run.harness.rows[row].result) for row in order[: bounds[1]].tolist()]
        counts = np.array(list(map(len, results)))
        end = max(bounds[0], int(np.searchsorted(np.cumsum(counts), items)) + 1)
        self.numbers, self.target = order[: min(end, len(results))], np.concatenate(results[:end])
        sizes = np.array([np.abs(result).max(initial=0.0) for result in results[:end]])
        given = np.sqrt(run.harness.scoring.rows["weight"][self.numbers])
        self.weights = np.repeat(given if run.problem.data else relative(sizes, 1e-6), counts[:end])


class TensorSearch:
    stage = REGRESSION

    def __init__(self, run: Run, order: Indexes) -> None:
        self._run, evolve = run, run.problem.form
        self._bank_rows = TensorRows(run, order, BANK_ITEMS, BANK_ROWS)
        self._rows = TensorRows(run, order, MAIN_ITEMS, MAIN_ROWS)
        self._evaluator = TensorEvaluator(run.harness, self._rows.numbers)
        is_vector = is_a(evolve.result, VECTOR)
        self._names = _VECTOR_NAMES if is_vector else _MATRIX_NAMES
        allowed = numeric_blocks(run.problem, [*self._names, *NUMERAL_NAMES], [])
        self._writer = NumeralWriter(evolve, frozenset(allowed.values()))
        self._model = NoiseModel(self._rows.target, self._rows.weights, tolerance_of(run.problem), False)
        self._front = ParetoFront(run, self._model)
        self._turns, self._taken = self._search(), 0

    def step(self) -> bool:
        run, goal = self._run, self._run.evaluations + STEP_FEATURES
        with numpy_settings():
            for tried in self._turns:
                self._taken += 1
                run.count(min(max(tried, 1), run.allowance))
                self._front.bind_best()
                is_over = run.solved or self._front.is_exact
                if is_over or run.evaluations >= goal or run.stop or not run.allowance:
                    run.record()
                    return not is_over
        return False

    def save(self) -> Arrays:
        return {"counts": np.array([self._taken])}

    def load(self, state: Arrays) -> None:
        [self._taken] = counts_in(state, 1)
        with numpy_settings():
            require(len(list(islice(self._turns, self._taken))) == self._taken)

    def _search(self) -> Iterator[int]:
        for counts in zip_longest(*map(self._search_bank, (PRODUCTS, SOLUTIONS, EVERYTHING))):
            yield from (count for count in counts if count is not None)

    def _search_bank(self, costs: Mapping[str, int]) -> Iterator[int]:
        """Grows and searches one bank, and yields the number of features tried in each turn."""
        tensors = TensorBank(self._run, self._bank_rows.numbers, costs)
        bank, width, wanted, searched = tensors.bank, max(tensors.widest, BANK_ITEMS), 0, FIRST_SIZE / GROWTH
        is_last = False
        while not is_last:
            before, wanted = bank.tried, min(int(searched * GROWTH), wanted + 1 + TURN_CELLS // width)
            bank.grow(wanted)
            is_last = bank.is_complete or wanted * width >= BANK_CELLS
            if wanted == int(searched * GROWTH) or is_last:
                searched = wanted
                self._select(tensors)
            yield bank.tried - before

    def _select(self, tensors: TensorBank) -> None:
        """Selects sums. A dear feature may hide behind cheap ones, so a second try starts with those."""
        features = tensors.features(self._run.problem.form.result)
        selection = ForwardSelection(self._bank_rows.target, self._bank_rows.weights, [])
        found = selection.search([features], MOST_TERMS)
        if not found[-1].is_exact:
            cheapest = features.up_to(min(MOST_TERMS, len(self._bank_rows.target) // 4)).each()
            found += selection.search([features], 2 * MOST_TERMS, cheapest, keeps_start=True)[-1:]
        for each in found[-1:] if found[-1].is_exact else found:
            cheaper = (member.loss for member in self._front.members if member.cost <= each.cost)
            if each.features and each.loss < 2 * min(cheaper, default=math.inf):
                self._offer(each, [feature.expression() for feature in each.features])

    def _sample(self, columns: Sequence[Floats]) -> Sample:
        rows, calls = self._rows, CompiledBlocks(self._run.harness).calls(self._rows.numbers)
        inputs = np.reshape(columns, (-1, len(rows.target)))
        return Sample(inputs, rows.target, rows.weights, calls)

    def _offer(self, found: SparseFit, features: Sequence[Datum]) -> None:
        """Fits and snaps the coefficients, as for a scalar formula of the features, and offers the sum."""
        evolve = self._run.problem.form
        sample = self._sample(
            [self._evaluator.apply(evolve.block(t), (evolve.result,), [])[0] for t in features]
        )
        inputs = (Formula(INPUT, number=number) for number in range(len(features)))
        parts = [make(MULTIPLY, fitted(c), each) for c, each in zip(found.coefficients, inputs, strict=True)]
        describer = Describer(sample, self._model, lambda _: PRIOR_BITS_PER_COST * found.cost)
        formula, loss = sample.fit(joined(ADD, parts))
        if describer.noise(formula).bits >= self._front.to_beat(found.cost):
            return
        described = shortened(describer, snapped(describer, describer.describe(formula)))
        constants = [node for node in nodes(described.formula) if node.is_constant]
        if sum(node.op == FITTED for node in constants) <= most_constants(len(self._rows.numbers)):
            body = self._unparse(
                [(node.value, feature) for node, feature in zip(constants, features, strict=True)]
            )
            if body and (candidate := self._front.verified(body)):
                self._front.add(FrontMember(described, found.cost, loss, candidate))

    def _unparse(self, features: list[tuple[float, Datum]]) -> Datum | None:
        """Writes the sum as source, or returns None if that takes a block which is not allowed."""
        (add, subtract, multiply), writer, body = self._names, self._writer, None
        for coefficient, feature in sorted(features, key=lambda each: each[0] < 0):
            join = subtract if coefficient < 0 and body and subtract in writer.names else add
            coefficient = -coefficient if join == subtract else coefficient
            if coefficient != 1:
                if multiply not in writer.names or not has_constants(self._run.problem):
                    return None
                feature = writer.call(multiply, writer.numeral(coefficient), feature)
            if body and join not in writer.names:
                return None
            body = writer.call(join, body, feature) if body else feature
        return body


def usable_rows(run: Run) -> Indexes:
    """Shuffles the rows to fit whose numbers are all finite. In data, any other row is an error."""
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
