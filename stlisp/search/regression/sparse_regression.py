"""Sparse regression, as in FFX (McConaghy 2011): linear problems whose solutions are often the answer.

Under each transform of the target, forward selection looks for a short sum of features. The logarithm makes
products of powers, and multiplying through by a denominator makes ratios of polynomials.
"""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import product
from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.fitting import StoppingRule
from stlisp.search.regression.formula import Formula, applied, fitted, fixed, joined, make, replaced
from stlisp.search.regression.formula_grammar import FormulaGrammar
from stlisp.search.regression.forward_selection import (
    JOINING_COST,
    FeatureRef,
    FeatureSet,
    ForwardSelection,
    SparseFit,
    eliminate,
    solve,
)
from stlisp.search.regression.noise import typical_size
from stlisp.search.regression.operators import (
    ADD,
    COS,
    DIVIDE,
    EXP,
    LOG,
    MAX,
    MIN,
    MULTIPLY,
    POW,
    SCALE_FREE,
    SIN,
    SQRT,
    SQUARE,
    SUBTRACT,
    Indexes,
)
from stlisp.search.regression.patterns import FeatureBuilder, builders, input_leaves
from stlisp.search.regression.sample import Sample
from stlisp.search.regression.scalar_bank import ScalarBank
from stlisp.search.regression.target_transforms import STEADY, Transform, transforms, usable

MOST_TERMS = 12
MOST_FACTORS = 4
FACTOR_FUNCTIONS = SQUARE, SQRT, EXP, LOG, SIN, COS
PAIRED_FEATURES = 500
BEST_SINGLES = 12
PLAIN_COSTS, PLAIN_SINGLES = (1, 3), 2
RATES = np.geomspace(0.2, 20, 18)  # of an argument whose size is 1
FUNCTION_FEATURES, PLAIN_FUNCTIONS = 1200, 50
RESCALINGS, SLIGHT_FITS = 4, 6
SLIGHT = 0.01  # the spread of the target's logarithm about a product of powers
BRIEF = StoppingRule(rounds=12, least_gain=1e-2, cutoff=np.inf)
ROWS_A_TERM = 10
MANY_ROWS = 100
MOST_DENSE = 100  # monomials that are fitted all at once
CLEARLY_WHOLE = 0.015  # how near an exponent must be to a multiple of a half
HIGHEST_RATIO = 4  # in degree
BEST_FUNCTION_FITS = 3
SKETCH_STARTS = 64
HINGED_INPUTS, KNOTS = 16, np.linspace(0.08, 0.92, 13)  # as quantiles


class FeatureSpace(NamedTuple):
    """Holds a sample, and the features of a bank on it."""

    sample: Sample
    builders: Sequence[FeatureBuilder]
    plain: FeatureSet
    logarithms: FeatureSet


def graded_inputs(sample: Sample, most: int) -> Indexes:
    """Returns at most so many graded inputs, the most correlated first."""
    inputs = sample.inputs
    low, high = inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True)
    numbers = np.flatnonzero(sample.is_graded)
    shares = (inputs - low)[numbers] / (high - low)[numbers]
    squares = (sample.weights / sample.weights.max()) ** 2
    agreements = shares @ (squares * (sample.target - np.average(sample.target, weights=squares)))
    return numbers[np.argsort(-np.abs(agreements) / shares.std(axis=1), kind="stable")[:most]]


def _power(base: Formula, values: Floats, exponent: float, is_rounded: bool) -> Formula:
    if np.all(values < 0):
        base = make(MULTIPLY, fixed(-1.0), base)
    elif not np.all(values > 0):
        return make(POW, base, fixed(round(exponent)))
    return make(POW, base, fixed(round(2 * exponent) / 2) if is_rounded else fitted(exponent))


class SparseRegression:
    """Runs regressions on one sample. Each gives formulas whose constants are near their best values."""

    def __init__(self, grammar: FormulaGrammar, sample: Sample) -> None:
        self.grammar, self.sample, self._ones = grammar, sample, np.ones(len(sample))
        self.inputs = input_leaves(grammar)
        self._polynomials = self.bank(self.inputs, [MULTIPLY], has_extras=False)

    def bank(self, leaves: Sequence[Formula], ops: Container[int], has_extras: bool = True) -> ScalarBank:
        return ScalarBank(
            builders(self.grammar, leaves, ops, has_extras), self.sample, self.grammar.has_constants
        )

    def space(self, bank: ScalarBank, size: int) -> FeatureSpace:
        return FeatureSpace(self.sample, bank.builders, *bank.features_and_logarithms(size))

    def transforms(self, multiplier: Formula | None = None, count: int | None = None) -> Iterator[Transform]:
        return transforms(self.grammar, self.sample, multiplier, count)

    def linear(self) -> Iterator[Formula]:
        """Yields the sum of all the inputs that help, and the sums on the way to it."""
        inputs = self._polynomials.features(len(self.inputs)).up_to(len(self.inputs))
        return self.sums(self.transforms(count=1), inputs, len(inputs))

    def plainest(self, transforms: Iterable[Transform], features: FeatureSet) -> Iterator[Formula]:
        """Yields the best cheap features under each transform, since on few rows dearer ones hide them."""
        costs = features.dictionary.features["cost"]
        for transform, most in product(transforms, PLAIN_COSTS):
            cheapest = features.up_to(int(np.sum(costs <= most)))
            for each in self._selection(transform).best_singles(cheapest, PLAIN_SINGLES):
                yield _untransformed(transform, each)

    def hinges(self, others: FeatureSet) -> Iterator[Formula]:
        """Yields sums of terms that bend at a knot, as in MARS (Friedman 1991). Fitting moves the knots."""
        if not (self.grammar.is_scaled and {MIN, MAX, SUBTRACT} <= set(self.grammar.ops)):
            return
        leaves = []
        for number in graded_inputs(self.sample, HINGED_INPUTS).tolist():
            for knot in map(fitted, np.unique(np.quantile(self.sample.inputs[number], KNOTS))):
                x = self.inputs[number]
                leaves += [make(MAX, make(SUBTRACT, x, knot), fixed(0.0)), make(MIN, x, knot)]
        if leaves:
            hinges = self.bank([*self.inputs, *leaves], [], has_extras=False).features(
                len(self.inputs) + len(leaves)
            )
            for transform, sources in product(self.transforms(count=1), ([hinges], [hinges, others])):
                found = self._selection(transform).search(sources, MOST_TERMS)
                yield from (
                    _untransformed(transform, each) for each in _worth_offering(found, len(self.sample))
                )

    def sketched(self) -> list[Formula]:
        """Fits the sketch with a constant in every hole, from random starts at the scales of the rows."""
        grammar, sample, chance = self.grammar, self.sample, np.random.default_rng(0)
        if grammar.sketch is None or not grammar.has_constants:
            return []
        sizes = np.array([typical_size(np.abs(column)) for column in sample.inputs[:MOST_FACTORS]])
        shape = SKETCH_STARTS, grammar.operators[grammar.sketch].arity
        scales = [1.0, typical_size(np.abs(sample.target)), *sizes, *1 / sizes]
        starts = chance.choice(scales, shape) * chance.normal(0.7, 1.0, shape)
        return self._best_fits(make(grammar.sketch, *map(fitted, start)) for start in starts)

    def bare(self, features: FeatureSet) -> Iterator[Formula]:
        """Yields the feature of each cost that fits best as it is, where no sum can have coefficients."""
        if self.grammar.is_scaled or self.grammar.sketch is not None:
            return
        table, sample = features.table, self.sample
        losses = np.sum(((table.values - sample.target) * sample.weights) ** 2, axis=1)
        for cost in np.unique(table.costs):
            yield features.build(table.recipes[np.where(table.costs == cost, losses, np.inf).argmin()])

    def sums(
        self, transforms: Iterable[Transform], features: FeatureSet, most: int = MOST_TERMS
    ) -> Iterator[Formula]:
        for transform in transforms:
            found = self._selection(transform).search([features], most)
            yield from (_untransformed(transform, each) for each in _worth_offering(found, len(self.sample)))

    def pairs(self, transforms: Iterable[Transform], features: FeatureSet) -> Iterator[Formula]:
        for transform in transforms:
            selection = self._selection(transform)
            found = selection.search(
                [features], MOST_FACTORS, selection.best_pair(features.up_to(PAIRED_FEATURES))
            )
            yield _untransformed(transform, found[-1] if found[-1].is_exact else found[0])

    def separable_sums(self, size: int) -> Iterator[Formula]:
        """Yields sums of products whose factors each have one input, such as `sqrt(x)*sqrt(y)*cos(z)`.

        The bank of all features finds those too dear. A sum starts from the inputs themselves, since
        products that are nearly linear would otherwise take their place.
        """
        ops = [op for op in FACTOR_FUNCTIONS if op in self.grammar.ops]
        factors = [*self.inputs, *(make(op, each) for op in ops for each in self.inputs)]
        features = self.bank(factors, [MULTIPLY], has_extras=False).features(size)
        start = features.up_to(len(self.inputs)).each()
        for transform in self.transforms(count=1):
            found = self._selection(transform).search([features], MOST_TERMS // 2, start, keeps_start=True)
            yield from (_untransformed(transform, each) for each in _worth_offering(found, len(self.sample)))

    def _by_degree(self, most: int) -> list[list[FeatureRef]]:
        """Lists the monomials up to each degree, as long as there are at most `most`."""
        features = self._polynomials.features(MOST_DENSE + 1).up_to(min(most, MOST_DENSE) + 1).each()
        lists = (
            [feature for feature in features if feature.cost <= cost]
            for cost in sorted({t.cost for t in features})
        )
        return [each for each in lists if len(each) <= min(most, MOST_DENSE)]

    def polynomials(self, transforms: Iterable[Transform]) -> Iterator[Formula]:
        """Starts with all monomials and drops those not needed, since powers are too alike to pick singly."""
        by_degree = self._by_degree(len(self.sample) // 2)
        for transform in transforms if by_degree else ():
            selection, features = self._selection(transform), by_degree[-1]
            found = selection.sum_of(
                next(filter(selection.is_exact, by_degree)) if selection.is_exact(features) else features
            )
            if len(found.features) <= (2 * MOST_TERMS if found.is_exact else MOST_TERMS):
                yield _untransformed(transform, found)

    def _selection(self, transform: Transform) -> ForwardSelection:
        return ForwardSelection(transform.target, transform.weights, [self._ones])

    def ratios(self) -> Iterator[Formula]:
        for features in self._by_degree(len(self.sample) // 3)[:HIGHEST_RATIO]:
            coefficients = self._ratio(features)
            if np.count_nonzero(coefficients) <= MOST_TERMS + 1:
                yield make(DIVIDE, *(_weighted(features, half) for half in np.split(coefficients, 2)))

    def _ratio(self, features: list[FeatureRef]) -> Floats:
        """Fits y = P / Q as P - y Q = 0, which is linear in both once one coefficient of Q is set to 1."""
        above = np.array([self._ones, *(feature.column for feature in features)])
        columns = np.vstack([above, -self.sample.target * above]) * self.sample.weights
        dependence = np.diag(solve(columns, self._ones).inverse)
        pivot = len(above) + int(np.argmax(dependence[len(above) :]))
        costs = JOINING_COST + np.array([0, *(feature.cost for feature in features)] * 2)
        kept = np.delete(np.arange(len(columns)), pivot)
        for _ in range(2):
            kept = kept[
                eliminate(solve(columns[kept], -columns[pivot]), costs[kept].tolist(), len(self.sample))
            ]
        coefficients = np.zeros(len(columns))
        coefficients[pivot], coefficients[kept] = 1.0, solve(columns[kept], -columns[pivot]).coefficients
        return coefficients

    def products(self, space: FeatureSpace, is_relative: bool, subtrees: int = 0) -> list[Formula]:
        """Fits products of powers of the inputs and of a few features, times an exponential.

        So many `subtrees`, which follow the inputs in the space, have a power from the start as they do.
        """
        if not (prepared := self._logarithmic(space, is_relative, subtrees)):
            return []
        selection, inputs = prepared
        found = selection.search([space.logarithms, space.plain], MOST_FACTORS)
        found = _worth_offering(found, len(self.sample))
        return [self._product(each, inputs, is_rounded) for each in found for is_rounded in (True, False)]

    def function_fits(self, space: FeatureSpace, arguments: Iterable[Formula]) -> list[Formula]:
        """Fits powers of the inputs times a function of one argument, whose scale is tried at many values."""
        if not (prepared := self._logarithmic(space, True)) or not self.grammar.is_scaled:
            return []
        (selection, inputs), found = prepared, []
        if selection.spread() < SLIGHT:
            fits = (each for argument in arguments for each in self._slight_fits(selection, argument))
            return [
                self._product(each, inputs, True)
                for each in nsmallest(SLIGHT_FITS, fits, lambda each: each.score)
            ]
        for argument in arguments:
            _, logarithms = self._functions_of(argument, RATES, FUNCTION_FEATURES)
            for each in selection.best_singles(logarithms, BEST_SINGLES):
                found += [self._product(each, inputs, is_rounded) for is_rounded in (True, False)]
        return self._best_fits(found)

    def _functions_of(self, argument: Formula, sizes: Floats, count: int) -> tuple[list[Formula], FeatureSet]:
        """Returns the rates that give the argument these sizes, and the logarithms of its functions then."""
        operators = enumerate(self.grammar.operators)
        functions = [op for op, operator in operators if operator.arity == 1 and op not in SCALE_FREE]
        rates = list(map(fitted, sizes / np.sqrt(np.mean(self.sample.values(argument) ** 2))))
        bank = self.bank([make(MULTIPLY, rate, argument) for rate in rates], functions)
        return rates, bank.features_and_logarithms(count)[1]

    def _slight_fits(self, selection: ForwardSelection, argument: Formula) -> Iterator[SparseFit]:
        """Fits functions that are only slight corrections, which least squares could not bring to scale.

        Such a function moves the logarithm in proportion to its small argument, or to the square of that.
        So the exponent that fits at one rate gives a rate at which the exponent is nearer 1.
        """
        [rate], features = self._functions_of(argument, np.array([SLIGHT]), PLAIN_FUNCTIONS)
        for feature, order in product(features.up_to(PLAIN_FUNCTIONS).each(), (1, 2)):
            found, value = selection.fitted([feature]), rate.value
            for _ in range(RESCALINGS):
                value *= abs(found.coefficients[-1]) ** (1 / order)
                moved = replaced(feature.expression(), {rate: fitted(value), fitted(1.0): fixed(1.0)})
                _, logarithm = self.bank([moved], [], has_extras=False).features_and_logarithms(1)
                found = selection.fitted(logarithm.each())
                if not math.isclose(abs(found.coefficients[-1]), 1, rel_tol=STEADY):
                    break
            else:
                yield found

    def _best_fits(self, formulas: Iterable[Formula]) -> list[Formula]:
        fits = sorted((self.sample.fit(formula, BRIEF) for formula in formulas), key=lambda fit: fit[1])
        return [formula for formula, _ in fits[:BEST_FUNCTION_FITS]]

    def _logarithmic(
        self, space: FeatureSpace, is_relative: bool, subtrees: int = 0
    ) -> tuple[ForwardSelection, list[FeatureRef]] | None:
        """Prepares a selection for the target's logarithm, in which those of some inputs are given."""
        sizes, weights = np.abs(self.sample.target), self.sample.weights
        seen = usable(np.log(sizes), np.sign(weights) if is_relative else weights * sizes)
        cheapest = space.logarithms.up_to(min(MOST_TERMS, len(self.sample) // 2)).each()
        inputs = [each for each in cheapest if each.cost == 1 and each.number < len(self.inputs) + subtrees]
        return seen and (
            ForwardSelection(*seen, [self._ones, *(feature.column for feature in inputs)]),
            inputs,
        )

    def _product(self, found: SparseFit, inputs: list[FeatureRef], is_rounded: bool) -> Formula:
        """Undoes the logarithm. The constant factor makes up for the rounding of exponents."""
        (level, *exponents), factors = found.coefficients.tolist(), []
        for feature, exponent in zip([*inputs, *found.features], exponents, strict=True):
            base, half = feature.expression(), round(2 * exponent) / 2
            if feature.source.are_logarithms:
                power = _power(
                    base, feature.values, exponent, is_rounded or abs(exponent - half) < CLEARLY_WHOLE
                )
                base, written = power.operands
                level += (exponent - written.value) * float(np.mean(feature.column))
                factors += [base if written == fixed(1) else power] if written.value else []
            else:
                factors.append(make(EXP, make(MULTIPLY, fitted(exponent), base)))
        sign = np.sign(np.median(self.sample.target)) or 1.0
        return joined(MULTIPLY, [fitted(sign * np.exp(level)), *factors])


def _worth_offering(found: list[SparseFit], rows: int) -> list[SparseFit]:
    """Drops the sums that are long for the rows and not exact, since they have mostly fitted chance."""
    if found[-1].is_exact:
        return found[-1:]
    short = [each for each in found if len(each.features) * ROWS_A_TERM <= rows]
    if rows < MANY_ROWS:
        return [each for each in short[:-1] if len(each.features) <= 2] + short[-1:]
    return short


def _untransformed(transform: Transform, found: SparseFit) -> Formula:
    return applied(transform.pattern, _weighted(found.features, found.coefficients))


def _weighted(features: Sequence[FeatureRef], coefficients: Floats) -> Formula:
    """Builds the sum of the features times their coefficients, of which the first is a constant term."""
    offset, *factors = coefficients.tolist()
    pairs = zip(factors, features, strict=True)
    return joined(
        ADD, [*(make(MULTIPLY, fitted(c), feature.expression()) for c, feature in pairs if c), fitted(offset)]
    )
