"""A normal form for formulas: a sum of multiples of products of powers.

Going there and back merges like terms and factors, cancels, and leaves one constant where there were several.
A constant that is notable comes back fixed, and any other fitted. The rules may use that an input is positive
in every row, and may round differently, so the result is only a proposal, to be fitted and scored afresh.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import combinations
from typing import TypeAlias

from stlisp.search.regression.constants import notable
from stlisp.search.regression.formula import Formula, fitted, fixed, joined, make
from stlisp.search.regression.operators import (
    ABS,
    ADD,
    COS,
    DIVIDE,
    EXP,
    INPUT,
    LOG,
    MULTIPLY,
    POW,
    SIN,
    SQRT,
    SQUARE,
    SUBTRACT,
)

Product: TypeAlias = tuple[tuple[Formula, float], ...]  # bases and exponents, in order
Sum: TypeAlias = dict[Product, float]

CANCELLED = 1e-13
ALIKE = 1e-9
MOST_EXPANDED = 24  # terms


def constant(value: float) -> Formula:
    if not value:
        return fixed(0.0)
    known = notable(value)
    return fixed(math.copysign(known.value, value)) if known else fitted(value)


def _order(factor: tuple[Formula, float]) -> tuple[bool, int, Formula]:
    """Orders factors: inputs, then calls, then sums."""
    return factor[0].op in (ADD, SUBTRACT), max(factor[0].op, INPUT), factor[0]


def _product(factors: Iterable[tuple[Formula, float]]) -> Product:
    exponents: defaultdict[Formula, float] = defaultdict(float)
    for base, exponent in factors:
        exponents[base] += exponent
    return tuple(sorted((factor for factor in exponents.items() if abs(factor[1]) > CANCELLED), key=_order))


def _total(terms: Iterable[tuple[Product, float]]) -> Sum:
    total: Sum = {}
    for product, coefficient in terms:
        total[product] = total.get(product, 0.0) + coefficient
        if abs(total[product]) <= CANCELLED * abs(coefficient):
            del total[product]
    return total


def _scaled(terms: Sum, factor: float) -> Sum:
    return _total((product, factor * coefficient) for product, coefficient in terms.items())


def _pivot(terms: Sum) -> float:
    """Returns the coefficient to divide by: the commonest, or else 1, or else the constant term."""

    if len(terms) == 1:
        return next(iter(terms.values()))

    def commonness(term: tuple[Product, float]) -> tuple[int, bool, bool, bool]:
        alike = sum(math.isclose(abs(term[1]), abs(other), rel_tol=ALIKE) for other in terms.values())
        return alike, abs(term[1]) == 1, not term[0], term[1] > 0

    return max(sorted(terms.items()), key=commonness)[1]


def _common(terms: Sum) -> Product:
    """Returns the factors that every term has."""
    first, *others = map(dict, terms)
    shared = {base: [each.get(base, 0.0) for each in (first, *others)] for base in first}
    return _product(
        (base, min(found, key=abs)) for base, found in shared.items() if min(found) * max(found) > 0
    )


def _without(terms: Sum, factors: Product) -> Sum:
    inverse = [(base, -exponent) for base, exponent in factors]
    return {_product([*product, *inverse]): coefficient for product, coefficient in terms.items()}


class Algebra:
    """Normalises formulas. `expands` multiplies sums out. Without `has_pow`, whole powers become products."""

    def __init__(self, positive_inputs: Container[int], has_pow: bool, expands: bool) -> None:
        self._positive_inputs, self._has_pow, self._expands = positive_inputs, has_pow, expands

    def normal(self, formula: Formula) -> Formula:
        """Returns the normal form. Raises `ArithmeticError` if a constant has no finite value."""
        return self._from_sum(self._to_sum(formula))

    def monic(self, formula: Formula) -> Formula:
        """Returns the normal form without a constant term or factor: `2 x + 2 y + 5` gives `x + y`."""
        terms = {product: coefficient for product, coefficient in self._to_sum(formula).items() if product}
        return self._from_sum(_scaled(terms, 1 / _pivot(terms)) if terms else terms)

    def _to_sum(self, formula: Formula) -> Sum:
        op, operands = formula.op, [self._to_sum(operand) for operand in formula.operands]
        if formula.is_constant:
            return _total([((), formula.value)])
        if op in (ADD, SUBTRACT):
            return _total([*operands[0].items(), *_scaled(operands[1], 1 if op == ADD else -1).items()])
        if op in (MULTIPLY, DIVIDE):
            return self._times(operands[0], operands[1] if op == MULTIPLY else self._power(operands[1], -1))
        if op == SQUARE and self._expands:
            return self._times(operands[0], operands[0])
        if op in (SQUARE, SQRT):
            return self._power(operands[0], 2 if op == SQUARE else 0.5)
        if op == POW and not any(operands[1]):
            return self._power(operands[0], operands[1].get((), 0.0))
        if op in (EXP, LOG):
            return self._exponential(operands[0]) if op == EXP else self._logarithm(operands[0])
        if op in (SIN, COS):
            return self._wave(operands[0], quarters=int(op == COS))
        return {((formula._replace(operands=tuple(map(self._from_sum, operands))), 1.0),): 1.0}

    def _times(self, a: Sum, b: Sum) -> Sum:
        if any(a) and any(b) and not (self._expands and len(a) * len(b) <= MOST_EXPANDED):
            a, b = self._power(a, 1), self._power(b, 1)
        return _total(
            term for p, c in a.items() for q, d in b.items() for term in self._term([*p, *q], c * d)
        )

    def _term(self, factors: list[tuple[Formula, float]], coefficient: float) -> list[tuple[Product, float]]:
        """Multiplies the factors. Exponentials join into one, and a sum that is left alone opens."""
        growths = [(base.operands[0], exponent) for base, exponent in factors if base.op == EXP]
        if len(growths) > 1 or any(exponent != 1 for _, exponent in growths):
            rate = _total(term for part, e in growths for term in _scaled(self._to_sum(part), e).items())
            [(growth, factor)] = self._exponential(rate).items()
            factors = [*(each for each in factors if each[0].op != EXP), *growth]
            coefficient *= factor
        product = _product(factors)
        if len(product) == 1 and product[0][1] == 1 and product[0][0].op in (ADD, SUBTRACT, MULTIPLY, DIVIDE):
            return list(_scaled(self._to_sum(product[0][0]), coefficient).items())
        return [(product, coefficient)]

    def _power(self, terms: Sum, exponent: float) -> Sum:
        """Raises a sum to a power, which gives a single term."""
        if not terms:
            return _total([((), 0.0**exponent)])
        if exponent == 1 and len(terms) == 1:
            return terms
        is_whole, common = exponent == round(exponent), _common(terms)
        if not is_whole and not all(self._is_positive(base) for base, _ in common):
            common = ()
        if self._expands and is_whole and exponent < 0:  # so that no fraction is left inside a denominator
            lowest = sorted(
                (factor for product in terms for factor in product if factor[1] < 0), reverse=True
            )
            common = _product((dict(common) | dict(lowest)).items())
        is_mixed = min(terms.values()) < 0 < max(terms.values())
        pivot = _pivot(terms) if is_whole and not is_mixed else abs(_pivot(terms))
        rest = _scaled(_without(terms, common), 1 / pivot)
        factors = [(base, own * exponent) for base, own in common]
        if any(rest) or rest.get((), 0.0) < 0:
            factors.append((self._from_sum(rest), exponent))
        return {_product(factors): pivot**exponent}

    def _is_positive(self, base: Formula) -> bool:
        return base.op in (EXP, ABS) or (base.op == INPUT and base.number in self._positive_inputs)

    def _exponential(self, terms: Sum) -> Sum:
        factors, rest = [], {}
        for product, coefficient in terms.items():
            if len(product) == 1 and product[0][0].op == LOG and product[0][1] == 1 and self._has_pow:
                factors.append((product[0][0].operands[0], coefficient))
            elif product:
                rest[product] = coefficient
        factors += [(make(EXP, self._from_sum(rest)), 1.0)] if rest else []
        return {_product(factors): math.exp(terms.get((), 0.0))}

    def _logarithm(self, terms: Sum) -> Sum:
        if not any(terms):
            raise ArithmeticError
        pivot = abs(_pivot(terms))
        inside = self._from_sum(_scaled(terms, 1 / pivot))
        main = self._to_sum(inside.operands[0]) if inside.op == EXP else {((make(LOG, inside), 1.0),): 1.0}
        return _total([*main.items(), ((), math.log(pivot))])

    def _wave(self, terms: Sum, quarters: int) -> Sum:
        """Returns the sine, so many quarter turns on, with a rising angle and a phase of under an eighth."""
        sign = math.copysign(1.0, next((value for product, value in sorted(terms.items()) if product), 1.0))
        phase = sign * (terms.get((), 0.0) + quarters * math.pi / 2)
        turns = round(phase / (math.pi / 2))
        left = phase - turns * math.pi / 2
        if not any(terms):
            return _total([((), math.sin(phase))])
        angle = _total({**_scaled(terms, sign), (): left if abs(left) > CANCELLED else 0.0}.items())
        wave = make(COS if turns % 2 else SIN, self._from_sum(angle))
        return {((wave, 1.0),): sign if turns % 4 < 2 else -sign}

    def _from_sum(self, terms: Sum) -> Formula:
        if not all(map(math.isfinite, terms.values())):
            raise ArithmeticError
        terms = terms if self._expands else self._with_squares(terms)
        if len(terms) < 2:
            return self._from_term(*next(iter(terms.items()), ((), 0.0)))
        shared = tuple(factor for factor in _common(terms) if all(factor in product for product in terms))
        pivot = abs(_pivot(terms))
        is_even = all(math.isclose(abs(each), pivot, rel_tol=ALIKE) for each in terms.values())
        if shared or (is_even and sum(map(bool, terms)) > 1 and not math.isclose(pivot, 1, rel_tol=ALIKE)):
            rest = self._from_sum(_scaled(_without(terms, shared), 1 / pivot))
            return self._from_term(_product([*shared, (rest, 1.0)]), pivot)
        (product, coefficient), *others = sorted(terms.items(), key=_place_in_sum)
        formula = self._from_term(product, coefficient)
        for product, coefficient in others:
            formula = make(
                ADD if coefficient > 0 else SUBTRACT, formula, self._from_term(product, abs(coefficient))
            )
        return formula

    def _with_squares(self, terms: Sum) -> Sum:
        """Rewrites each `k a^2 + 2 k a b + k b^2`, with either sign, as `k (a + b)^2`."""
        squares = [product for product in terms if all(exponent % 2 == 0 for _, exponent in product)]
        for one, other in combinations(squares, 2):
            a, b = (tuple((base, exponent / 2) for base, exponent in each) for each in (one, other))
            cross, factor = _product([*a, *b]), terms[one]
            sizes = abs(terms.get(cross, 0.0)) / 2, math.copysign(1, factor) * terms[other]
            if all(math.isclose(size, abs(factor), rel_tol=ALIKE) for size in sizes):
                root = self._from_sum({a: 1.0, b: math.copysign(1.0, terms[cross] * factor)})
                rest = [term for term in terms.items() if term[0] not in (one, other, cross)]
                return self._with_squares(_total([*rest, (((root, 2.0),), factor)]))
        return terms

    def _from_term(self, product: Product, coefficient: float) -> Formula:
        if not product:
            return constant(coefficient)
        turnable = next(
            (base for base, exponent in product if base.op == SUBTRACT and exponent % 2 == 1), None
        )
        if coefficient < 0 and turnable:
            turned = self._from_sum(_scaled(self._to_sum(turnable), -1))
            product = _product((turned if b is turnable else b, e) for b, e in product)
            coefficient = -coefficient
        above, below = self._powers(product)
        known = notable(coefficient)
        if known and (known.power < 0 or (known.numerator == 1 and not known.power and coefficient > 0)):
            top = 1.0 if known.is_root else known.numerator
            below = [constant(top / known.value)] * (known.value != 1) + below
            coefficient = math.copysign(top, coefficient)
        if coefficient == -1 and above:
            return make(MULTIPLY, fixed(-1.0), _ratio(above, below))
        return _ratio([constant(coefficient)] * (coefficient != 1 or not above) + above, below)

    def _powers(self, product: Product) -> tuple[list[Formula], list[Formula]]:
        """Returns the factors above and below the line. Bases with exponents of one size share a power."""
        above: list[Formula] = []
        below: list[Formula] = []
        for size in dict.fromkeys(abs(exponent) for _, exponent in product):
            ups, downs = ([base for base, e in product if e == sign * size] for sign in (1, -1))
            if size == 1:
                above, below = above + ups, below + downs
            elif ups:
                above.append(self._raised(_ratio(ups, downs), size))
            else:
                below.append(self._raised(joined(MULTIPLY, downs), size))
        return above, below

    def _raised(self, base: Formula, exponent: float) -> Formula:
        if exponent in (2, 0.5):
            return make(SQUARE if exponent == 2 else SQRT, base)
        if not self._has_pow and exponent == round(exponent) and exponent <= MOST_EXPANDED:
            return joined(MULTIPLY, [base] * round(exponent))
        return make(POW, base, constant(exponent))


def _place_in_sum(term: tuple[Product, float]) -> tuple[bool, bool, float, Product]:
    """Orders terms: the added before the subtracted, high degrees first and the constant last."""
    product, coefficient = term
    return coefficient < 0, not product, -sum(exponent for _, exponent in product), product


def _ratio(above: list[Formula], below: list[Formula]) -> Formula:
    top = joined(MULTIPLY, above)
    return make(DIVIDE, top, joined(MULTIPLY, below)) if below else top
