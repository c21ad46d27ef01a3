"""The first moves of a search for a formula: linear problems whose solutions are often the answer.

The target is seen through several views. Each divides it by a product of powers of the inputs, or not, and
applies an invertible function, such as the reciprocal or the square; rows are weighted so that errors count
as they would in the target itself. In each view a pursuit looks for a short sum of small terms. The logarithm's
view makes products of powers, and multiplying through by a denominator makes ratios of polynomials.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.numeric.catalogue import Catalogue
from stlisp.search.numeric.formula import Formula, applied, fitted, fixed, joined, make
from stlisp.search.numeric.operators import ADD, DIVIDE, EXP, MULTIPLY, POW, SQUARE, Floats
from stlisp.search.numeric.patterns import is_allowed, read_patterns
from stlisp.search.numeric.pursuit import JOINING_COST, Pursuit, Sum, Term, Terms, essential, solve
from stlisp.search.numeric.sample import Sample
from stlisp.search.numeric.vocabulary import Vocabulary

MOST_TERMS = 12
MOST_FACTORS = 4
ROWS_A_TERM = 10
MANY_ROWS = 100
MOST_DENSE = 100  # monomials that are fitted all at once
CLEARLY_WHOLE = 0.06  # how near an exponent must be to a multiple of a half
USABLE_SHARE = 0.8  # of the rows, on which a view must be defined

# The pattern that undoes each view, the view itself, and the derivative of the pattern there.
_Function = Callable[[Floats], Floats]
_TRANSFORMS: dict[str, tuple[_Function, _Function]] = {
    "a": (lambda y: y, np.ones_like),
    "(/ 1 a)": (np.reciprocal, np.square),
    "(sqrt a)": (lambda y: np.sqrt(y) ** 4, np.reciprocal),
    "(/ 1 (sqrt a))": (lambda y: np.sqrt(y) ** -4, lambda y: y**3),
    "(square a)": (np.sqrt, np.sqrt),
    "(log a)": (np.exp, lambda y: np.exp(-y)),
    "(asin a)": (lambda y: np.sin(np.where(np.abs(y) < np.pi / 2, y, np.nan)), lambda y: 1 / np.cos(y)),
    "(atan a)": (lambda y: np.tan(np.where(np.abs(y) < np.pi / 2, y, np.nan)), lambda y: np.cos(y) ** 2),
}
COMMON_VIEWS = 3  # the first ones


class View(NamedTuple):
    target: Floats
    weights: Floats
    pattern: Formula  # from a formula for this target, one for the real one


class Multiplier(NamedTuple):
    formula: Formula
    values: Floats


def _usable(target: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    """Rows where a view is not defined get no weight, and no row gets most of it."""
    is_defined = np.isfinite(target) & np.isfinite(weights * target) & (weights != 0)
    if is_defined.mean() < USABLE_SHARE:
        return None
    weights = np.minimum(np.abs(weights), 10 * np.quantile(np.abs(weights[is_defined]), 0.9))
    return np.where(is_defined, target, 0.0), np.where(is_defined, weights, 0.0)


def _power(base: Formula, values: Floats, exponent: float, is_rounded: bool) -> Formula:
    if np.all(values < 0):
        base = make(MULTIPLY, fixed(-1.0), base)
    elif not np.all(values > 0):
        return make(POW, base, fixed(round(exponent)))
    return make(POW, base, fixed(round(2 * exponent) / 2) if is_rounded else fitted(exponent))


class Openings:
    """Each method gives formulas whose constants are near their best values."""

    def __init__(self, vocabulary: Vocabulary, sample: Sample) -> None:
        self.vocabulary, self.sample = vocabulary, sample
        self.catalogue = Catalogue(vocabulary, sample)
        self._ones = np.ones(len(sample))
        self._polynomials = Catalogue(vocabulary, sample, [MULTIPLY])
        self._monomials = Catalogue(vocabulary, sample, [MULTIPLY, DIVIDE, SQUARE])

    def views(self, multiplier: Multiplier | None = None, count: int | None = None) -> Iterator[View]:
        target, weights = self.sample.target, self.sample.weights
        outer, values = multiplier or (fixed(1.0), self._ones)
        sign = 1.0 if np.median(target / values) >= 0 else -1.0
        for text, (transform, derivative) in list(_TRANSFORMS.items())[:count]:
            [pattern], seen = read_patterns(text), sign * target / values
            usable = _usable(transform(seen), weights * values * derivative(seen))
            if usable and is_allowed(pattern, self.vocabulary):
                yield View(*usable, joined(MULTIPLY, [fixed(sign), outer, pattern]))

    def linear(self) -> Iterator[Formula]:
        """A sum of the inputs, each that helps, and the sums on the way to it."""
        inputs = self._polynomials.terms(len(self.vocabulary.inputs)).up_to(len(self.vocabulary.inputs))
        for view in self.views(count=1):
            yield from self._sums(view, self._polynomials, inputs, len(inputs))

    def sums(self, views: Sequence[View], terms: Terms) -> Iterator[Formula]:
        for view in views:
            yield from self._sums(view, self.catalogue, terms, MOST_TERMS)

    def monomial_sums(self, views: Sequence[View], size: int) -> Iterator[Formula]:
        terms = self._monomials.terms(size)
        for view in views:
            yield from self._sums(view, self._monomials, terms, MOST_TERMS)

    def _sums(self, view: View, catalogue: Catalogue, terms: Terms, most: int) -> Iterator[Formula]:
        found = Pursuit(view.target, view.weights, [self._ones]).search([terms], most)
        for each in _worth_offering(found, len(self.sample)):
            yield applied(view.pattern, _weighted(catalogue, each.terms, each.coefficients))

    def _dense(self, most: int) -> list[Term]:
        """All monomials up to the highest degree at which there are at most so many."""
        terms = self._polynomials.terms(MOST_DENSE + 1).each()
        too_dear = terms[most].cost if len(terms) > most else np.inf
        return [term for term in terms if term.cost < too_dear]

    def polynomials(self, views: Sequence[View]) -> Iterator[Formula]:
        """Powers are too alike to be picked one at a time, so this starts with all and drops those not needed."""
        terms = self._dense(min(MOST_DENSE, len(self.sample) // 2))
        for view in views:
            for degree in sorted({term.cost for term in terms}):
                found = Pursuit(view.target, view.weights, [self._ones])
                low = [term for term in terms if term.cost <= degree]
                if found.is_exact(low) or len(low) == len(terms):
                    best = found.sum_of(low)
                    if len(best.terms) <= MOST_TERMS * (1 + best.is_exact):
                        yield applied(
                            view.pattern, _weighted(self._polynomials, best.terms, best.coefficients)
                        )
                    break

    def ratios(self) -> Iterator[Formula]:
        """If y = P / Q then P - y Q = 0, which is linear in both, once one coefficient of Q is set to 1."""
        terms = self._dense(min(MOST_DENSE, len(self.sample) // 3))
        for degree in sorted({term.cost for term in terms})[:4]:
            low = [term for term in terms if term.cost <= degree]
            above = np.array([self._ones, *(term.column for term in low)])
            columns = np.vstack([above, -self.sample.target * above]) * self.sample.weights
            spread = np.diag(solve(columns, self._ones).inverse)
            pivot = len(above) + int(np.argmax(spread[len(above) :]))
            costs = [JOINING_COST, *(term.cost + JOINING_COST for term in low)] * 2
            kept = [index for index in range(len(columns)) if index != pivot]
            for _ in range(2):
                solution = solve(columns[kept], -columns[pivot])
                kept = [
                    kept[index] for index in essential(solution, [costs[i] for i in kept], len(self.sample))
                ]
            coefficients = np.zeros(len(columns))
            coefficients[pivot], coefficients[kept] = 1.0, solve(columns[kept], -columns[pivot]).coefficients
            if len(kept) <= MOST_TERMS:
                yield make(
                    DIVIDE, *(_weighted(self._polynomials, low, half) for half in np.split(coefficients, 2))
                )

    def products(self, sources: Sequence[Terms], is_relative: bool) -> tuple[list[Formula], list[Multiplier]]:
        """Of powers of the inputs and of a few terms, times an exponential; and powers that stand out."""
        sizes = np.abs(self.sample.target)
        usable = _usable(np.log(sizes), self._ones if is_relative else self.sample.weights * sizes)
        if usable is None:
            return [], []
        logarithms = sources[0]
        inputs = [term for term in logarithms.up_to(len(self.vocabulary.inputs)).each() if term.cost == 1]
        inputs = inputs[: min(MOST_TERMS, len(self.sample) // 2)]
        pursuit = Pursuit(*usable, [self._ones, *(term.column for term in inputs)])
        found = pursuit.search(sources, MOST_FACTORS)
        formulas = [
            self._product(each, inputs, is_rounded)
            for each in _worth_offering(found, len(self.sample))
            for is_rounded in (True, False)
        ]
        ends = [(found[0], 1.0), (found[0], CLEARLY_WHOLE), (found[-1], CLEARLY_WHOLE)]
        return formulas, [self._multiplier(inputs, each.coefficients[1:], slack) for each, slack in ends]

    def _product(self, found: Sum, inputs: list[Term], is_rounded: bool) -> Formula:
        sign = np.sign(np.median(self.sample.target)) or 1.0
        factors = [fitted(sign * np.exp(found.coefficients[0]))]
        for term, exponent in zip([*inputs, *found.terms], found.coefficients[1:].tolist(), strict=True):
            base = self.catalogue.formula(term)
            if term.source.are_logarithms:
                is_clear = abs(exponent - round(2 * exponent) / 2) < CLEARLY_WHOLE / 4
                factors.append(_power(base, term.values, exponent, is_rounded or is_clear))
            else:
                factors.append(make(EXP, make(MULTIPLY, fitted(exponent), base)))
        return joined(MULTIPLY, factors)

    def _multiplier(self, inputs: list[Term], exponents: Floats, slack: float) -> Multiplier:
        factors, values = [fixed(1.0)], self._ones
        for term, exponent in zip(inputs, exponents.tolist(), strict=False):
            nearest = round(2 * exponent) / 2 if slack < 1 and np.all(term.values > 0) else round(exponent)
            if nearest and abs(exponent - nearest) < slack:
                factors.append(make(POW, self.catalogue.formula(term), fixed(nearest)))
                values = values * term.values**nearest
        return Multiplier(joined(MULTIPLY, factors), values)


def _worth_offering(found: list[Sum], rows: int) -> list[Sum]:
    """On few rows, a long sum that is not exact has mostly been fitted to chance."""
    if found[-1].is_exact:
        return found[-1:]
    short = [each for each in found if len(each.terms) * ROWS_A_TERM <= rows]
    return (
        [each for each in short[:-1] if len(each.terms) <= 2] + short[-1:]
        if rows < MANY_ROWS
        else short or found[-1:]
    )


def _weighted(catalogue: Catalogue, terms: Sequence[Term], coefficients: Floats) -> Formula:
    """The first coefficient is a constant term."""
    offset, *factors = coefficients.tolist()
    pairs = zip(factors, terms, strict=True)
    return joined(
        ADD, [*(make(MULTIPLY, fitted(c), catalogue.formula(term)) for c, term in pairs if c), fitted(offset)]
    )
