"""The first moves of a search for a formula: linear problems whose solutions are often the answer.

In each view of the target, a pursuit looks for a short sum of small terms. The logarithm makes products of
powers, and multiplying through by a denominator makes ratios of polynomials.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.regression.catalogue import Catalogue
from stlisp.search.regression.fitting import Effort
from stlisp.search.regression.formula import Formula, applied, fitted, fixed, joined, make
from stlisp.search.regression.forward_selection import (
    JOINING_COST,
    Pursuit,
    Sum,
    Term,
    Terms,
    essential,
    solve,
)
from stlisp.search.regression.operators import ADD, DIVIDE, EXP, MULTIPLY, POW, SCALE_FREE, Floats
from stlisp.search.regression.patterns import Shape, input_leaves, shapes
from stlisp.search.regression.sample import Sample
from stlisp.search.regression.target_transforms import View, usable, views
from stlisp.search.regression.vocabulary import Vocabulary

MOST_TERMS = 12
MOST_FACTORS = 4
PAIRED_TERMS = 500
RIVALS = 12
RATES = np.geomspace(0.2, 20, 18)  # of an argument whose size is 1
PROFILES = 1200
BRIEF = Effort(rounds=12, least_gain=1e-2, bar=np.inf)
ROWS_A_TERM = 10
MANY_ROWS = 100
MOST_DENSE = 100  # monomials that are fitted all at once
CLEARLY_WHOLE = 0.015  # how near an exponent must be to a multiple of a half
HIGHEST_RATIO = 4  # in degree
BEST_PROFILES = 3


class Ground(NamedTuple):
    """A sample and a bank of terms on it."""

    sample: Sample
    shapes: Sequence[Shape]
    plain: Terms
    logarithms: Terms


def _power(base: Formula, values: Floats, exponent: float, is_rounded: bool) -> Formula:
    if np.all(values < 0):
        base = make(MULTIPLY, fixed(-1.0), base)
    elif not np.all(values > 0):
        return make(POW, base, fixed(round(exponent)))
    return make(POW, base, fixed(round(2 * exponent) / 2) if is_rounded else fitted(exponent))


class Openings:
    """Each method gives formulas whose constants are near their best values."""

    def __init__(self, vocabulary: Vocabulary, sample: Sample) -> None:
        self.vocabulary, self.sample, self._ones = vocabulary, sample, np.ones(len(sample))
        self.inputs = input_leaves(vocabulary)
        self._polynomials = self.catalogue(self.inputs, [MULTIPLY], has_extras=False)

    def catalogue(self, leaves: Sequence[Formula], ops: Container[int], has_extras: bool = True) -> Catalogue:
        return Catalogue(
            shapes(self.vocabulary, leaves, ops, has_extras), self.sample, self.vocabulary.has_constants
        )

    def ground(self, catalogue: Catalogue, size: int) -> Ground:
        return Ground(self.sample, catalogue.shapes, *catalogue.terms_and_logarithms(size))

    def views(self, multiplier: Formula | None = None, count: int | None = None) -> Iterator[View]:
        return views(self.vocabulary, self.sample, multiplier, count)

    def linear(self) -> Iterator[Formula]:
        """A sum of the inputs, each that helps, and the sums on the way to it."""
        inputs = self._polynomials.terms(len(self.inputs)).up_to(len(self.inputs))
        return self.sums(self.views(count=1), inputs, len(inputs))

    def sums(self, views: Iterable[View], terms: Terms, most: int = MOST_TERMS) -> Iterator[Formula]:
        for view in views:
            found = self._pursuit(view).search([terms], most)
            yield from (_in_view(view, each) for each in _worth_offering(found, len(self.sample)))

    def pairs(self, views: Iterable[View], terms: Terms) -> Iterator[Formula]:
        for view in views:
            pursuit = self._pursuit(view)
            found = pursuit.search([terms], MOST_FACTORS, pursuit.best_pair(terms.up_to(PAIRED_TERMS)))
            yield _in_view(view, found[-1] if found[-1].is_exact else found[0])

    def _by_degree(self, most: int) -> list[list[Term]]:
        """The monomials up to each degree, as long as there are at most so many."""
        terms = self._polynomials.terms(MOST_DENSE + 1).up_to(min(most, MOST_DENSE) + 1).each()
        lists = ([term for term in terms if term.cost <= cost] for cost in sorted({t.cost for t in terms}))
        return [each for each in lists if len(each) <= min(most, MOST_DENSE)]

    def polynomials(self, views: Iterable[View]) -> Iterator[Formula]:
        """Powers are too alike to pick one at a time, so this starts with all and drops those not needed."""
        by_degree = self._by_degree(len(self.sample) // 2)
        for view in views if by_degree else ():
            pursuit, terms = self._pursuit(view), by_degree[-1]
            found = pursuit.sum_of(
                next(filter(pursuit.is_exact, by_degree)) if pursuit.is_exact(terms) else terms
            )
            if len(found.terms) <= (2 * MOST_TERMS if found.is_exact else MOST_TERMS):
                yield _in_view(view, found)

    def _pursuit(self, view: View) -> Pursuit:
        return Pursuit(view.target, view.weights, [self._ones])

    def ratios(self) -> Iterator[Formula]:
        for terms in self._by_degree(len(self.sample) // 3)[:HIGHEST_RATIO]:
            coefficients = self._ratio(terms)
            if np.count_nonzero(coefficients) <= MOST_TERMS + 1:
                yield make(DIVIDE, *(_weighted(terms, half) for half in np.split(coefficients, 2)))

    def _ratio(self, terms: list[Term]) -> Floats:
        """If y = P / Q then P - y Q = 0, which is linear in both, once one coefficient of Q is set to 1."""
        above = np.array([self._ones, *(term.column for term in terms)])
        columns = np.vstack([above, -self.sample.target * above]) * self.sample.weights
        dependence = np.diag(solve(columns, self._ones).inverse)
        pivot = len(above) + int(np.argmax(dependence[len(above) :]))
        costs = JOINING_COST + np.array([0, *(term.cost for term in terms)] * 2)
        kept = np.delete(np.arange(len(columns)), pivot)
        for _ in range(2):
            kept = kept[
                essential(solve(columns[kept], -columns[pivot]), costs[kept].tolist(), len(self.sample))
            ]
        coefficients = np.zeros(len(columns))
        coefficients[pivot], coefficients[kept] = 1.0, solve(columns[kept], -columns[pivot]).coefficients
        return coefficients

    def products(self, ground: Ground, is_relative: bool) -> list[Formula]:
        """Of powers of the inputs and of a few terms, times an exponential."""
        if not (prepared := self._logarithmic(ground, is_relative)):
            return []
        pursuit, inputs = prepared
        found = pursuit.search([ground.logarithms, ground.plain], MOST_FACTORS)
        found = _worth_offering(found, len(self.sample))
        return [self._product(each, inputs, is_rounded) for each in found for is_rounded in (True, False)]

    def profiles(self, ground: Ground, arguments: Iterable[Formula]) -> list[Formula]:
        """Powers of the inputs times a function of one argument, whose scale is tried at many values."""
        if not (prepared := self._logarithmic(ground, True)) or not self.vocabulary.is_scaled:
            return []
        (pursuit, inputs), found = prepared, []
        operators = enumerate(self.vocabulary.operators)
        functions = [op for op, operator in operators if operator.arity == 1 and op not in SCALE_FREE]
        for argument in arguments:
            size = np.sqrt(np.mean(self.sample.values(argument) ** 2))
            leaves = [make(MULTIPLY, fitted(rate / size), argument) for rate in RATES]
            _, logarithms = self.catalogue(leaves, functions).terms_and_logarithms(PROFILES)
            for each in pursuit.rivals(logarithms, RIVALS):
                found += [self._product(each, inputs, is_rounded) for is_rounded in (True, False)]
        fits = sorted((self.sample.fit(formula, BRIEF) for formula in found), key=lambda fit: fit[1])
        return [formula for formula, _ in fits[:BEST_PROFILES]]

    def _logarithmic(self, ground: Ground, is_relative: bool) -> tuple[Pursuit, list[Term]] | None:
        """A pursuit of the target's logarithm, in which those of some inputs are given."""
        sizes = np.abs(self.sample.target)
        seen = usable(np.log(sizes), self._ones if is_relative else self.sample.weights * sizes)
        cheapest = ground.logarithms.up_to(min(MOST_TERMS, len(self.sample) // 2)).each()
        inputs = [term for term in cheapest if term.cost == 1 and term.number < len(self.inputs)]
        return seen and (Pursuit(*seen, [self._ones, *(term.column for term in inputs)]), inputs)

    def _product(self, found: Sum, inputs: list[Term], is_rounded: bool) -> Formula:
        sign = np.sign(np.median(self.sample.target)) or 1.0
        factors = [fitted(sign * np.exp(found.coefficients[0]))]
        for term, exponent in zip([*inputs, *found.terms], found.coefficients[1:].tolist(), strict=True):
            base = term.spelled()
            if term.source.are_logarithms:
                is_clear = abs(exponent - round(2 * exponent) / 2) < CLEARLY_WHOLE
                factors.append(_power(base, term.values, exponent, is_rounded or is_clear))
            else:
                factors.append(make(EXP, make(MULTIPLY, fitted(exponent), base)))
        return joined(MULTIPLY, factors)


def _worth_offering(found: list[Sum], rows: int) -> list[Sum]:
    """On few rows, a long sum that is not exact has mostly been fitted to chance."""
    if found[-1].is_exact:
        return found[-1:]
    short = [each for each in found if len(each.terms) * ROWS_A_TERM <= rows]
    if rows < MANY_ROWS:
        return [each for each in short[:-1] if len(each.terms) <= 2] + short[-1:]
    return short


def _in_view(view: View, found: Sum) -> Formula:
    return applied(view.pattern, _weighted(found.terms, found.coefficients))


def _weighted(terms: Sequence[Term], coefficients: Floats) -> Formula:
    """The first coefficient is a constant term."""
    offset, *factors = coefficients.tolist()
    pairs = zip(factors, terms, strict=True)
    return joined(
        ADD, [*(make(MULTIPLY, fitted(c), term.spelled()) for c, term in pairs if c), fitted(offset)]
    )
