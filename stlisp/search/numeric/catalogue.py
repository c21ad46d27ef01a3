"""The bank of small terms with float values, on one sample of rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from stlisp.search.numeric.bank import Bank, Rule, built
from stlisp.search.numeric.columns import apply
from stlisp.search.numeric.formula import Formula, applied
from stlisp.search.numeric.operators import ADD, INPUT, MULTIPLY, OPERAND, Floats
from stlisp.search.numeric.patterns import shapes
from stlisp.search.numeric.pursuit import Term, Terms, distinct
from stlisp.search.numeric.sample import Sample
from stlisp.search.numeric.vocabulary import Vocabulary


class Catalogue:
    """Of these operators, or of all. `plain` and `logarithms` hold what the last `grow` left."""

    def __init__(self, vocabulary: Vocabulary, sample: Sample, ops: Iterable[int] | None = None) -> None:
        self.sample, self._has_constants = sample, vocabulary.has_constants
        self._shapes = shapes(vocabulary, ops)
        rules = [
            Rule((0,) * each.arity, 0, each.cost, each.pattern.op in (ADD, MULTIPLY) and each.arity == 2)
            for each in self._shapes
        ]
        self.bank = Bank(rules, [len(sample)], self._compute)

    def terms(self, size: int) -> Terms:
        self.bank.grow(size)
        self._found = self.bank.terms(0)
        return distinct(*self._found, is_centred=True)

    def logarithms(self, size: int) -> Terms:
        """Of the cheapest terms, after `terms`."""
        values, recipes, costs = self._found
        return distinct(values, recipes, costs, is_centred=True, logarithms=True)

    def formula(self, term: Term) -> Formula:
        return built(
            term.recipe, self.bank.rules, lambda rule, parts: applied(self._shapes[rule].pattern, *parts)
        )

    def _compute(self, rule: int, operands: Sequence[Floats]) -> Floats:
        """A term that is the same in every row is of no use where constants are fitted."""
        values = self._values(self._shapes[rule].pattern, operands)
        if self._has_constants and operands:
            is_flat = np.abs(values[:, :8] - values[:, -1:]).max(axis=1) <= 1e-12 * np.abs(values[:, -1])
            doubtful = values[is_flat]
            is_flat[is_flat] = np.ptp(doubtful, axis=1) <= 1e-12 * np.abs(doubtful[:, 0])
            values[is_flat] = np.nan
        return values

    def _values(self, pattern: Formula, operands: Sequence[Floats]) -> Floats:
        if pattern.op == INPUT:
            return self.sample.inputs[pattern.number : pattern.number + 1]
        if pattern.op == OPERAND:
            return operands[pattern.number]
        if pattern.is_constant:
            return np.full_like(operands[0], pattern.value)
        cells = np.array([self._values(part, operands).ravel() for part in pattern.operands])
        out = np.empty_like(operands[0])
        apply(self.sample.calls, pattern.op, cells, np.arange(len(cells)), out.ravel())
        return out
