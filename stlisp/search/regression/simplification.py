"""Simplifies a fitted formula: puts it in normal form, drops its idle parts, and snaps its constants."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from stlisp.search.grammar.literals import rounded, roundest
from stlisp.search.regression.algebra import Algebra, constant
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.description import Describer, Description
from stlisp.search.regression.formula import Formula, fitted, fixed, make, mapped, nodes, pinned, variants
from stlisp.search.regression.operators import (
    ADD,
    CHOOSE,
    DIVIDE,
    FIRST_CALLED,
    MAX,
    MIN,
    MULTIPLY,
    POW,
    SUBTRACT,
)
from stlisp.search.regression.sample import Sample
from stlisp.search.regression.snapping import snapped

MOST_SUBTREES = 3
LONGEST_SUBTREE = 13
REWRITING_BITS = 3.0  # that the residuals may gain, since the normal form can fix or merge constants


class FormulaSimplifier:
    def __init__(self, dataset: Dataset, describer: Describer) -> None:
        self._grammar, self._describer = dataset.grammar, describer
        positive = set(np.flatnonzero(np.all(dataset.inputs > 0, axis=1)).tolist())
        self._algebras = [Algebra(positive, POW in dataset.grammar.ops, expands) for expands in (False, True)]

    def normal(self, formula: Formula, thoroughly: bool = False) -> Formula:
        """Returns the cheapest normal form, unless the formula is clearly cheaper, or alone allowed."""
        formula = folded(formula, self._describer.sample) if self._grammar.has_constants else formula
        forms = []
        for algebra in self._algebras[: 1 + thoroughly]:
            with suppress(ArithmeticError):
                forms.append(algebra.normal(formula))
        allows, cost = self._grammar.allows, self._grammar.cost
        return min(
            [*forms, formula],
            key=lambda each: (not allows(each), cost(each) + (each is formula), _divisions(each)),
        )

    def normalised(self, described: Description, thoroughly: bool = False) -> Description:
        """Returns the normal form, refitted unless that goes astray, or the formula if both fit worse."""
        formula = self.normal(described.formula, thoroughly)
        if formula == described.formula:
            return described
        limit = described.noise.bits + REWRITING_BITS
        if (normal := self._describer.fit(formula, described.noise.weights)).noise.bits > limit:
            normal = self._describer.describe(formula)
        return normal if normal.noise.bits <= limit else described

    def snapped(self, described: Description) -> Description:
        for _ in range(2):  # the normal form of the result may have new constants
            moved = snapped(self._describer, described)
            if moved is described:
                break
            described = self.normalised(moved, thoroughly=True)
        return described

    def subtrees(self, formulas: Iterable[Formula]) -> list[Formula]:
        """Returns the subtrees that the formulas most often add or apply functions to, unscaled."""
        found: defaultdict[Formula, list[Formula]] = defaultdict(list)
        holders = (node for each in formulas for node in nodes(each) if node.op not in (MULTIPLY, DIVIDE))
        parts = (part for node in holders for part in node.operands)
        for part, count in Counter(part for part in parts if 1 < len(nodes(part)) <= LONGEST_SUBTREE).items():
            with suppress(ArithmeticError):
                monic = self._algebras[0].monic(part)
                if monic.op in (ADD, SUBTRACT, MULTIPLY, DIVIDE) and self._grammar.allows(monic):
                    rough = mapped(monic, lambda leaf: leaf._replace(value=rounded(leaf.value, 1)))
                    found[rough] += [monic] * count
        ranked = sorted(found.values(), key=lambda alike: -len(alike) * len(nodes(alike[0])) ** 0.5)
        return [alike[-1] for alike in ranked[:MOST_SUBTREES]]

    def prunings(self, formula: Formula) -> Iterator[Formula]:
        """Yields the formula with each part in turn left out, or set to a constant."""

        def changes(node: Formula) -> Iterator[Formula]:
            if node.op in (ADD, SUBTRACT):
                first, last = node.operands
                yield from (first, last if node.op == ADD else make(MULTIPLY, fixed(-1.0), last))
            if not node.is_constant and node.op not in (ADD, SUBTRACT):
                yield fitted(float(np.mean(self._describer.sample.values(node))))
            if node.op > DIVIDE:
                yield from node.operands[-2:] if node.op in (MIN, MAX, CHOOSE) else node.operands[:1]

        return variants(formula, changes)

    def expansions(self, formula: Formula) -> Iterator[Formula]:
        """Yields the cheaper forms that come of multiplying one sum out, so that a factor cancels."""

        def changes(node: Formula) -> Iterator[Formula]:
            for side, part in enumerate(node.operands if node.op in (MULTIPLY, DIVIDE) else ()):
                if part.op in (ADD, SUBTRACT) and (node.op, side) != (DIVIDE, 1):
                    yield make(
                        part.op, *(make(node.op, each, node.operands[1 - side]) for each in part.operands)
                    )

        cost = self._grammar.cost
        return (each for each in map(self.normal, variants(formula, changes)) if cost(each) < cost(formula))

    def with_best_thresholds(self, formula: Formula) -> Formula:
        """Moves each threshold, which has no derivative, to the roundest number where it fits best."""
        sample, given = self._describer.sample, self._describer.model.given
        for index in [index for index, node in enumerate(nodes(formula)) if node.op == CHOOSE]:
            subject, threshold, *pieces = nodes(formula)[index].operands
            if not threshold.is_constant:
                continue
            place, values = index - 1 - sum(len(nodes(each)) for each in pieces), sample.values(subject)
            order = np.argsort(values, kind="stable")
            above, below = (sample.values(pinned(formula, place, end)) for end in (-math.inf, math.inf))
            gains = given * (np.abs(sample.target - above) - np.abs(sample.target - below))
            gains = np.cumsum(np.nan_to_num(gains[order], posinf=0, neginf=0))[:-1]
            if (gaps := np.flatnonzero(np.diff(values[order]) > 0)).size:
                low, high = values[order][gaps[np.argmax(gains[gaps])] :][:2]
                formula = pinned(formula, place, roundest(low, math.nextafter(high, -math.inf)))
        return formula


def folded(formula: Formula, sample: Sample) -> Formula:
    """Works out each call of constants alone. The user's blocks may read the row, so they stay."""
    formula = formula._replace(operands=tuple(folded(each, sample) for each in formula.operands))
    is_constant = 0 <= formula.op < FIRST_CALLED and all(each.is_constant for each in formula.operands)
    return constant(sample.values(formula)[0]) if is_constant else formula


def _divisions(formula: Formula) -> int:
    return sum(node.op == DIVIDE for node in nodes(formula))
