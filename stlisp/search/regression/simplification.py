"""Simplifies a fitted formula: puts it in normal form, drops its idle parts, and snaps its constants."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from stlisp.search.grammar.literals import rounded
from stlisp.search.regression.algebra import Algebra
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.formula import Formula, fitted, mapped, nodes, variants
from stlisp.search.regression.operators import ADD, DIVIDE, MULTIPLY, POW, SUBTRACT
from stlisp.search.regression.sample import Sample
from stlisp.search.regression.snapping import is_no_worse, snapped

MOST_SUBTREES = 3
LONGEST_SUBTREE = 13


class FormulaSimplifier:
    def __init__(self, dataset: Dataset, sample: Sample) -> None:
        self._grammar, self._sample = dataset.grammar, sample
        positive = set(np.flatnonzero(np.all(dataset.inputs > 0, axis=1)).tolist())
        self._algebras = [Algebra(positive, POW in dataset.grammar.ops, expands) for expands in (False, True)]

    def normal(self, formula: Formula, thoroughly: bool = False) -> Formula:
        """Returns the cheapest normal form, unless the formula is clearly cheaper, or alone allowed."""
        forms = []
        for algebra in self._algebras[: 1 + thoroughly]:
            with suppress(ArithmeticError):
                forms.append(algebra.normal(formula))
        allows, cost = self._grammar.allows, self._grammar.cost
        return min([*forms, formula], key=lambda each: (not allows(each), cost(each) + (each is formula)))

    def normalised(self, formula: Formula, loss: float, thoroughly: bool = False) -> tuple[Formula, float]:
        """Refits the normal form, and returns it with its loss unless it fits worse."""
        normal, new_loss = self._sample.fit(self.normal(formula, thoroughly))
        return (normal, new_loss) if is_no_worse(self._sample, new_loss, loss) else (formula, loss)

    def snapped(self, formula: Formula, loss: float) -> tuple[Formula, float]:
        for _ in range(2):  # the normal form of the result may have new constants
            moved, loss = snapped(self._sample, formula, loss)
            if moved is formula:
                break
            formula, loss = self.normalised(moved, loss, thoroughly=True)
        return formula, loss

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
                yield from node.operands[: 1 + (node.op == ADD)]
            if not node.is_constant and node.op not in (ADD, SUBTRACT):
                yield fitted(float(np.mean(self._sample.values(node))))
            if node.op > DIVIDE:
                yield node.operands[0]

        return variants(formula, changes)
