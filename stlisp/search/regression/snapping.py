"""Moving fitted constants to numbers that mean something, or that are short, where the fit is no worse.

"No worse" is a test of significance: a snap may cost no more deviance than chance often would.
"""

import math

from stlisp.search.grammar.literals import shortest
from stlisp.search.regression.constants import Notable, nearby
from stlisp.search.regression.formula import Formula, decode, encode, fitted, mapped, nodes
from stlisp.search.regression.operators import FITTED, FIXED
from stlisp.search.regression.sample import UNFITTED, Sample

SNAPPING_DEVIANCE = 6.0  # chance alone costs more one time in seventy
ROUNDING_DEVIANCE = 0.1


def is_no_worse(sample: Sample, new: float, old: float) -> bool:
    return new <= max(sample.exact, old * math.exp(SNAPPING_DEVIANCE / len(sample)))


def snapped(sample: Sample, formula: Formula, loss: float) -> tuple[Formula, float]:
    """Fixes each constant in turn at the simplest notable number that will do, and refits the rest."""
    for index in [index for index, node in enumerate(nodes(formula)) if node.op == FITTED]:
        value = nodes(formula)[index].value
        for known in nearby(value):
            moved, new_loss = _pinned(sample, formula, index, math.copysign(known.value, value))
            if is_no_worse(sample, new_loss, loss) and _is_determined(sample, known, moved, new_loss, index):
                formula, loss = moved, new_loss
                break
    return formula, loss


def _is_determined(sample: Sample, known: Notable, formula: Formula, loss: float, index: int) -> bool:
    """Says whether the rows settle the constant, for otherwise pi or a root would suit it only by chance."""
    if known.is_rational and known.denominator <= 2:
        return True
    aside = (nodes(formula)[index].value * (1 + side * 4 * known.reach) for side in (1, -1))
    return not any(is_no_worse(sample, _pinned(sample, formula, index, value)[1], loss) for value in aside)


def _pinned(sample: Sample, formula: Formula, index: int, value: float) -> tuple[Formula, float]:
    tree = encode(formula)
    tree[index]["op"], tree[index]["value"] = FIXED, value
    return sample.fit(decode(tree))


def shortened(sample: Sample, formula: Formula, loss: float) -> Formula:
    """Rounds the fitted constants to as few digits as fit all but as well."""
    limit = max(sample.floor, loss * math.exp(ROUNDING_DEVIANCE / len(sample)))
    values = [node.value for node in nodes(formula) if node.op == FITTED]

    def with_values(short: list[float]) -> Formula:
        new = dict(zip(values, short, strict=True))
        return mapped(formula, lambda leaf: fitted(new[leaf.value]) if leaf.op == FITTED else leaf)

    return with_values(shortest(values, lambda short: sample.fit(with_values(short), UNFITTED)[1] <= limit))
