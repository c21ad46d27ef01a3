"""Dimensional analysis: units as the types of numbers.

A formula is sound if it adds and compares only like units, gives functions such as `exp` only pure numbers,
and has the result's unit. A constant may have any unit, as that of gravity has, so every formula can be made
sound: at worst a factor of 1.0 joins it, to carry a unit. Each of those lengthens its description.

By Buckingham's theorem (1914), a law with no such constant is a product of powers of the inputs, times a
function of products that have no dimension. The search tries those first.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from stlisp.data.units import Factor, read_unit, unit_text
from stlisp.search.grammar.expressions import head, items
from stlisp.search.kernels.arrays import Floats
from stlisp.search.problem import RESULT, Problem
from stlisp.search.problem.units import as_read
from stlisp.search.progress import Units
from stlisp.search.regression.bank import mixture
from stlisp.search.regression.formula import Formula, fixed, joined, make, nodes
from stlisp.search.regression.operators import (
    ABS,
    ADD,
    CHOOSE,
    DIVIDE,
    FIRST_CALLED,
    INPUT,
    MAX,
    MIN,
    MULTIPLY,
    POW,
    SQRT,
    SQUARE,
    SUBTRACT,
)
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat

UNIT_BITS = 4.0  # of a constant that has a unit
CARRIER_BITS = 12.0  # of a factor that is there only for its unit, since it is 1.0 by chance
SAME = 1e-9
MOST_INPUTS, MOST_FACTORS = 10, 5  # that products are made of, and that one has
MOST_GROUPS, MOST_SCALES = 8, 3
_ALIKE = ADD, SUBTRACT, MIN, MAX, CHOOSE  # whose last two operands have the unit of the whole
_EXPONENTS = {SQUARE: 2.0, SQRT: 0.5, ABS: 1.0}


class _Analysis(NamedTuple):
    """Holds the unit that a formula has most cheaply, its bits in that unit, and its bits in any other."""

    unit: Floats
    kept: float
    moved: float


def _name_read(datum: Datum) -> str | None:
    """Names the argument or field that an input is, perhaps converted or unwrapped."""
    if (called := head(datum)) is None:
        return flat(datum)
    if called.endswith(("int->float", "unwrap-or")):
        return _name_read(items(datum)[-1])
    return called.rpartition(".")[2] if "." in called else None


class Dimensions:
    """Holds each unit as the exponents of factors such as `km`. One that is not known suits any place."""

    def __init__(self, problem: Problem, inputs: Sequence[Datum]) -> None:
        names = [*(_name_read(problem.form.scope.to_public(datum)) for datum in inputs), RESULT]
        self._texts = {name: problem.units[name] for name in names if name in problem.units and name}
        read = {name: unit.powers for name, text in self._texts.items() if (unit := read_unit(text))}
        self._factors = sorted({factor for powers in read.values() for factor in powers})
        self._pure, self._any = np.zeros(len(self._factors)), np.full(len(self._factors), np.nan)
        vectors = {name: np.array([read[name].get(each, 0) for each in self._factors]) for name in read}
        *units, self._result = [vectors.get(name or "") for name in names]
        self._inputs = [self._pure if head(d) == "if" else u for d, u in zip(inputs, units, strict=True)]
        self._dimensions = _dimensions_of(self._factors)
        sizes = np.log([factor.size for factor in self._factors])
        self._key = self._dimensions @ mixture(self._dimensions.shape[1]) + sizes
        self._analysis = lru_cache(1024)(self._analysed)

    def bits(self, formula: Formula) -> float:
        return self._bits_in(formula, self._result) if self._factors else 0.0

    def sound(self, formula: Formula) -> tuple[Formula, list[tuple[float, Floats]]]:
        """Returns the formula with the factors of 1.0 that it needs, and each constant with its unit."""
        constants: list[tuple[float, Floats]] = []

        def assigned(node: Formula, unit: Floats) -> Formula:
            if node.is_constant:
                constants.append((node.value, unit))
                return node
            own = self._analysis(node)
            bits, units = self._cheapest(node, unit)
            if bits > own.kept + CARRIER_BITS:
                return make(MULTIPLY, assigned(fixed(1.0), unit - own.unit), assigned(node, own.unit))
            return node._replace(operands=tuple(map(assigned, node.operands, units)))

        if not self._factors:
            return formula, []
        return assigned(
            formula, self._analysis(formula).unit if self._result is None else self._result
        ), constants

    def summary(self, formula: Formula) -> Units:
        """Says how the units were read, and those of the constants if all that they meet are known."""
        used = [self._result, *(self._inputs[node.number] for node in nodes(formula) if node.op == INPUT)]
        is_known = all(each is not None for each in used) and all(n.op < FIRST_CALLED for n in nodes(formula))
        constants = self.sound(formula)[1] if is_known else []
        measured = [(c, self._text(unit)) for c, unit in constants if c and not self._is_pure(unit)]
        return as_read(self._texts)._replace(of_constants=measured)

    def _text(self, unit: Floats) -> str:
        return unit_text(dict(zip(self._factors, unit.tolist(), strict=True)))

    def _is_pure(self, unit: Floats) -> bool:
        return bool(abs(unit @ self._key) < SAME)

    def _bits_in(self, formula: Formula, unit: Floats | None) -> float:
        own = self._analysis(formula)
        return own.kept if unit is None or self._is_pure(unit - own.unit) else own.moved

    def _analysed(self, formula: Formula) -> _Analysis:
        if formula.is_constant:
            return _Analysis(self._pure, 0.0, UNIT_BITS * bool(formula.value))
        choices = ((self._cheapest(formula, unit)[0], unit) for unit in self._plain_units(formula))
        kept, unit = min(choices, key=lambda choice: choice[0])
        return _Analysis(unit, kept, min(self._cheapest(formula, self._any)[0], kept + CARRIER_BITS))

    def _plain_units(self, formula: Formula) -> list[Floats]:
        """Lists the units that a formula has if its operands keep theirs, or if one of two alike does."""
        op, units = formula.op, [self._analysis(each).unit for each in formula.operands]
        if op == INPUT and (unit := self._inputs[formula.number]) is not None:
            return [unit]
        if op in (MULTIPLY, DIVIDE):
            return [units[0] + units[1] if op == MULTIPLY else units[0] - units[1]]
        if exponent := _exponent(formula):
            return [units[0] * exponent]
        return units[-2:] if op in _ALIKE else [self._pure]

    def _cheapest(self, formula: Formula, unit: Floats) -> tuple[float, Sequence[Floats]]:
        """Returns the fewest bits in which the operands give this unit, and their own units then."""
        ways = ((sum(map(self._bits_in, formula.operands, way)), way) for way in self._ways(formula, unit))
        bits, way = min(ways, key=lambda each: each[0], default=(np.inf, ()))
        is_odd_power = (2 * _exponent(formula)) % 1 and not self._is_pure(unit)
        return bits + UNIT_BITS * bool(is_odd_power), way

    def _ways(self, formula: Formula, unit: Floats) -> Iterator[Sequence[Floats]]:
        op, own = formula.op, [self._analysis(each).unit for each in formula.operands]
        if op == INPUT:
            known = self._inputs[formula.number]
            yield from [()] * (known is None or self._is_pure(unit - known))
        elif op in (MULTIPLY, DIVIDE):
            sign = 1 if op == MULTIPLY else -1
            is_negation = (op, formula.operands[0]) == (MULTIPLY, fixed(-1))
            yield from [(unit - sign * own[1], own[1])] * (not is_negation)
            yield own[0], sign * (unit - own[0])
        elif exponent := _exponent(formula):
            yield (unit / exponent, *own[1:])
        elif op == CHOOSE:
            yield from ((tested, tested, unit, unit) for tested in own[:2])
        elif op in _ALIKE:
            yield unit, unit
        elif op >= FIRST_CALLED:  # nothing is known of the user's functions
            yield own
        elif self._is_pure(unit):
            yield [self._pure] * len(own)

    def groups(self) -> list[Formula]:
        """Lists the simplest products of the inputs that have no dimension."""
        found = (_product(powers, min(map(abs, powers.values()))) for powers in self._circuits(None))
        return list(islice(found, MOST_GROUPS))

    def scales(self) -> list[Formula]:
        """Lists the simplest products of the inputs that have the result's dimension."""
        if self._result is None or not np.abs(self._result @ self._dimensions).max(initial=0) > SAME:
            return []
        return [_product(powers, 1.0) for powers in islice(self._circuits(self._result), MOST_SCALES)]

    def _circuits(self, result: Floats | None) -> Iterator[dict[int, float]]:
        """Yields exponents that give the dimension of `result`, or none, by inputs of which none is idle."""
        known = [(n, unit @ self._dimensions) for n, unit in enumerate(self._inputs) if unit is not None]
        last = [] if result is None else [-result @ self._dimensions]
        for count in range(1, MOST_FACTORS + 1) if self._factors else ():
            for chosen in combinations(known[:MOST_INPUTS], count):
                rows = np.array([*(row for _, row in chosen), *last])
                sizes, vectors = np.linalg.eigh(rows @ rows.T)
                if np.sum(sizes < SAME) == 1 and np.abs(null := vectors[:, 0]).min() > SAME**0.5:
                    powers = null / (null[-1] if last else np.sign(null[0]))
                    yield dict(zip([number for number, _ in chosen], powers.tolist(), strict=False))


def _dimensions_of(factors: Sequence[Factor]) -> Floats:
    """Returns a row for each factor, with a column for each of length, time and so on."""
    names = sorted({name for factor in factors for name, _ in factor.dimensions})
    rows = [[dict(factor.dimensions).get(name, 0.0) for name in names] for factor in factors]
    return np.array(rows).reshape(len(factors), len(names))


def _exponent(formula: Formula) -> float:
    """Returns the constant power to which a formula raises its first operand, or 0."""
    return formula.operands[1].value if formula.op == POW else _EXPONENTS.get(formula.op, 0.0)


def _product(powers: dict[int, float], divisor: float) -> Formula:
    factors = []
    for number, power in powers.items():
        base = Formula(INPUT, number=number)
        exponent = float(Fraction(power / divisor).limit_denominator(100))
        factors.append(base if exponent == 1 else make(POW, base, fixed(exponent)))
    return joined(MULTIPLY, factors)
