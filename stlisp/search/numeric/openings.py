"""The first moves of a search for a formula: linear problems whose solutions are often the answer.

The target is seen through several views. Each divides it by a product of powers of the inputs, or not, and
applies an invertible function, such as the reciprocal or the square; rows are weighted so that errors count
as they would in the target itself. In each view a pursuit looks for a short sum of small terms. The
logarithm makes products of powers, and multiplying through by a denominator makes ratios of polynomials.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.numeric.catalogue import Catalogue
from stlisp.search.numeric.fitting import Effort
from stlisp.search.numeric.formula import Formula, applied, fitted, fixed, joined, make
from stlisp.search.numeric.operators import ADD, DIVIDE, EXP, MULTIPLY, POW, SCALE_FREE, Floats
from stlisp.search.numeric.patterns import Shape, input_leaves, is_allowed, read_patterns, shapes
from stlisp.search.numeric.pursuit import JOINING_COST, Pursuit, Sum, Term, Terms, essential, solve
from stlisp.search.numeric.sample import Sample
from stlisp.search.numeric.vocabulary import Vocabulary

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
STEADY, CLEARLY_WHOLE = 0.1, 0.015  # how near an exponent must be to a multiple of a half
USABLE_SHARE = 0.8  # of the rows, on which a view must be defined

# The pattern that undoes each view, the view itself, and the derivative of the pattern there.
_Function = Callable[[Floats], Floats]
_TRANSFORMS: dict[str, tuple[_Function, _Function]] = {
    "a": (lambda y: y, np.ones_like),
    "(/ 1 a)": (np.reciprocal, np.square),
    "(sqrt a)": (lambda y: np.sqrt(y) ** 4, np.reciprocal),
    "(exp a)": (np.log, lambda y: y),
    "(/ 1 (sqrt a))": (lambda y: np.sqrt(y) ** -4, lambda y: y**3),
    "(square a)": (np.sqrt, np.sqrt),
    "(log a)": (np.exp, lambda y: np.exp(-y)),
    "(asin a)": (lambda y: np.sin(np.where(np.abs(y) < np.pi / 2, y, np.nan)), lambda y: 1 / np.cos(y)),
    "(atan a)": (lambda y: np.tan(np.where(np.abs(y) < np.pi / 2, y, np.nan)), lambda y: np.cos(y) ** 2),
}
COMMON_VIEWS, BREEDING_VIEWS = 3, 4  # the first ones


class View(NamedTuple):
    target: Floats
    weights: Floats
    pattern: Formula  # from a formula for this target, one for the real one

    def formula(self, found: Sum) -> Formula:
        return applied(self.pattern, _weighted(found.terms, found.coefficients))


class Ground(NamedTuple):
    """A sample and a bank of terms on it."""

    sample: Sample
    shapes: Sequence[Shape]
    plain: Terms
    logarithms: Terms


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
        target, weights = self.sample.target, self.sample.weights
        outer = multiplier or fixed(1.0)
        values = self.sample.values(outer)
        sign = 1.0 if np.median(target / values) >= 0 else -1.0
        for text, (transform, derivative) in list(_TRANSFORMS.items())[:count]:
            [pattern], seen = read_patterns(text), sign * target / values
            usable = _usable(transform(seen), weights * values * derivative(seen))
            if usable and is_allowed(pattern, self.vocabulary):
                yield View(*usable, joined(MULTIPLY, [fixed(sign), outer, pattern]))

    def linear(self) -> Iterator[Formula]:
        """A sum of the inputs, each that helps, and the sums on the way to it."""
        inputs = self._polynomials.terms(len(self.inputs)).up_to(len(self.inputs))
        return self.sums(self.views(count=1), inputs, len(inputs))

    def sums(self, views: Iterable[View], terms: Terms, most: int = MOST_TERMS) -> Iterator[Formula]:
        for view in views:
            found = Pursuit(view.target, view.weights, [self._ones]).search([terms], most)
            yield from (view.formula(each) for each in _worth_offering(found, len(self.sample)))

    def pairs(self, views: Iterable[View], terms: Terms) -> Iterator[Formula]:
        for view in views:
            pursuit = Pursuit(view.target, view.weights, [self._ones])
            found = pursuit.search([terms], MOST_FACTORS, pursuit.best_pair(terms.up_to(PAIRED_TERMS)))
            yield view.formula(found[-1] if found[-1].is_exact else found[0])

    def _dense(self, most: int) -> list[Term]:
        """All monomials up to the highest degree at which there are at most so many."""
        terms = self._polynomials.terms(MOST_DENSE + 1).each()
        too_dear = terms[most].cost if len(terms) > most else np.inf
        return [term for term in terms if term.cost < too_dear]

    def polynomials(self, views: Iterable[View]) -> Iterator[Formula]:
        """Powers are too alike to pick one at a time, so this starts with all and drops those not needed."""
        terms = self._dense(min(MOST_DENSE, len(self.sample) // 2))
        by_degree = [
            [term for term in terms if term.cost <= cost] for cost in sorted({t.cost for t in terms})
        ]
        for view in views:
            pursuit = Pursuit(view.target, view.weights, [self._ones])
            low = next(filter(pursuit.is_exact, by_degree), terms) if pursuit.is_exact(terms) else terms
            found = pursuit.sum_of(low)
            if len(found.terms) <= (2 * MOST_TERMS if found.is_exact else MOST_TERMS):
                yield view.formula(found)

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
                yield make(DIVIDE, *(_weighted(low, half) for half in np.split(coefficients, 2)))

    def products(self, ground: Ground, is_relative: bool) -> list[Formula]:
        """Of powers of the inputs and of a few terms, times an exponential."""
        if not (prepared := self._logarithmic(ground, is_relative)):
            return []
        pursuit, inputs = prepared
        found = _worth_offering(
            pursuit.search([ground.logarithms, ground.plain], MOST_FACTORS), len(self.sample)
        )
        return [self._product(each, inputs, is_rounded) for each in found for is_rounded in (True, False)]

    def profiles(self, ground: Ground, arguments: Iterable[Formula]) -> list[Formula]:
        """Powers of the inputs times a function of one argument, whose scale is tried at many values."""
        if not (prepared := self._logarithmic(ground, True)) or not self.vocabulary.is_scaled:
            return []
        (pursuit, inputs), found = prepared, []
        functions = [
            op
            for op in self.vocabulary.ops
            if self.vocabulary.operators[op].arity == 1 and op not in SCALE_FREE
        ]
        for argument in arguments:
            size = np.sqrt(np.mean(self.sample.values(argument) ** 2))
            leaves = [make(MULTIPLY, fitted(rate / size), argument) for rate in RATES]
            _, logarithms = self.catalogue(leaves, functions).terms_and_logarithms(PROFILES)
            found += [self._product(each, inputs, False) for each in pursuit.rivals(logarithms, RIVALS)]
        fits = sorted((self.sample.fit(formula, BRIEF) for formula in found), key=lambda fit: fit[1])
        return [formula for formula, _ in fits[:3]]

    def _logarithmic(self, ground: Ground, is_relative: bool) -> tuple[Pursuit, list[Term]] | None:
        """A pursuit of the target's logarithm, in which those of some inputs are given."""
        sizes = np.abs(self.sample.target)
        usable = _usable(np.log(sizes), self._ones if is_relative else self.sample.weights * sizes)
        cheapest = ground.logarithms.up_to(min(MOST_TERMS, len(self.sample) // 2)).each()
        inputs = [term for term in cheapest if term.cost == 1 and term.number < len(self.inputs)]
        return usable and (Pursuit(*usable, [self._ones, *(term.column for term in inputs)]), inputs)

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

    def multipliers(self) -> list[Formula]:
        """Products of inputs that may be factors: those whose exponent is steady, and all at their mean.

        An input's exponent is the slope of the target's logarithm against its own, in a quadratic fit.
        """
        sample, sizes = self.sample, np.abs(self.sample.target)
        numbers = np.flatnonzero(np.all(sample.inputs != 0, axis=1))[:MOST_TERMS]
        usable = _usable(np.log(sizes), sample.weights * np.minimum(sizes, np.median(sizes)))
        pairs = np.triu_indices(len(numbers))
        if not usable or not len(numbers) or len(sample) < 3 * len(pairs[0]):
            return []
        logs = np.log(np.abs(sample.inputs[numbers]))
        logs -= logs.mean(axis=1, keepdims=True)
        columns = np.vstack([self._ones, logs, logs[pairs[0]] * logs[pairs[1]]])
        found, curvature = (
            solve(columns * usable[1], usable[0] * usable[1]).coefficients,
            np.zeros((len(numbers),) * 2),
        )
        curvature[pairs] = found[1 + len(numbers) :]
        means = found[1 : 1 + len(numbers)]
        unsteadiness = np.hypot(
            np.std((curvature + curvature.T) @ logs, axis=1), means - np.round(2 * means) / 2
        )
        choices = np.where(unsteadiness < STEADY, np.round(2 * means) / 2, 0.0), np.round(means)
        powers = (
            [make(POW, self.inputs[n], fixed(e)) for n, e in zip(numbers, each, strict=True) if e]
            for each in choices
        )
        return list(dict.fromkeys(joined(MULTIPLY, each) for each in powers if each))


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


def _weighted(terms: Sequence[Term], coefficients: Floats) -> Formula:
    """The first coefficient is a constant term."""
    offset, *factors = coefficients.tolist()
    pairs = zip(factors, terms, strict=True)
    return joined(
        ADD, [*(make(MULTIPLY, fitted(c), term.spelled()) for c, term in pairs if c), fitted(offset)]
    )
