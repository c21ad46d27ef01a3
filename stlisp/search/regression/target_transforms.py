"""Transforms of a target under which a formula for it becomes a sum.

A transform divides the target by a product of powers of the inputs, or not, and applies an invertible
function, such as the reciprocal or the square. Its rows are weighted so that, to first order, errors count as
they would in the target itself.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.formula import Formula, fixed, joined, make
from stlisp.search.regression.formula_grammar import FormulaGrammar
from stlisp.search.regression.forward_selection import solve
from stlisp.search.regression.operators import INPUT, MULTIPLY, POW
from stlisp.search.regression.patterns import is_allowed, read_patterns
from stlisp.search.regression.sample import Sample

USABLE_SHARE = 0.8  # of the rows, on which a transform must be defined
MOST_POWERS = 12
STEADY = 0.1  # how near an exponent must stay to a multiple of a half

# The pattern that undoes each transform, the transform itself, and the derivative of the pattern there.
# A root is taken first where the target must not be negative.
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
COMMON_TRANSFORMS, BREEDING_TRANSFORMS, DIVIDED_TRANSFORMS = 3, 4, 5  # the first ones


class Transform(NamedTuple):
    target: Floats
    weights: Floats
    pattern: Formula  # from a formula for this target, one for the real one


def usable(target: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    """Takes the weight off rows where a transform is undefined, and caps it. Returns None if many are."""
    is_defined = np.isfinite(target) & np.isfinite(weights * target) & (weights != 0)
    if is_defined.mean() < USABLE_SHARE:
        return None
    weights = np.minimum(np.abs(weights), 10 * np.quantile(np.abs(weights[is_defined]), 0.9))
    return np.where(is_defined, target, 0.0), np.where(is_defined, weights, 0.0)


def transforms(
    grammar: FormulaGrammar, sample: Sample, multiplier: Formula | None, count: int | None
) -> Iterator[Transform]:
    """Yields those of the first `count` transforms that are defined on the sample and allowed."""
    outer = multiplier or fixed(1.0)
    values = sample.values(outer)
    sign = 1.0 if np.median(sample.target / values) >= 0 else -1.0
    divided = sign * sample.target / values
    factors = [each for each in (fixed(sign), outer) if each != fixed(1.0)]
    for text, (forward, derivative) in list(_TRANSFORMS.items())[:count]:
        [pattern] = read_patterns(text)
        seen = usable(forward(divided), sample.weights * values * derivative(divided))
        if seen and is_allowed(pattern, grammar):
            yield Transform(*seen, joined(MULTIPLY, [*factors, pattern]))


def multipliers(sample: Sample) -> list[Formula]:
    """Returns likely factors: the product of inputs whose exponents are steady, and of all at their means."""
    numbers = np.flatnonzero(np.all(sample.inputs != 0, axis=1))[:MOST_POWERS]
    exponents = _exponents(sample, sample.inputs[numbers])
    if exponents is None:
        return []
    means = exponents.mean(axis=1)
    halves = np.round(2 * means) / 2
    is_steady = np.hypot(exponents.std(axis=1), means - halves) < STEADY
    found = []
    for choice in halves * is_steady, np.round(means):
        pairs = zip(numbers.tolist(), choice.tolist(), strict=True)
        if powers := [make(POW, Formula(INPUT, number=n), fixed(e)) for n, e in pairs if e]:
            found.append(joined(MULTIPLY, powers))
    return list(dict.fromkeys(found))


def _exponents(sample: Sample, inputs: Floats) -> Floats | None:
    """Estimates the slope of log target against log input, by input and row, from a quadratic fit."""
    sizes, count, pairs = np.abs(sample.target), len(inputs), np.triu_indices(len(inputs))
    seen = usable(np.log(sizes), sample.weights * np.minimum(sizes, np.median(sizes)))
    if not seen or not count or len(sample) < 3 * len(pairs[0]):
        return None
    (target, weights), logs = seen, np.log(np.abs(inputs))
    logs -= logs.mean(axis=1, keepdims=True)
    columns = np.vstack([np.ones(len(sample)), logs, logs[pairs[0]] * logs[pairs[1]]])
    found, curvature = solve(columns * weights, target * weights).coefficients, np.zeros((count, count))
    curvature[pairs] = found[1 + count :]
    exponents: Floats = found[1 : 1 + count, None] + (curvature + curvature.T) @ logs
    return exponents
