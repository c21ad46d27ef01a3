"""Moves fitted constants to numbers that mean something, where that shortens the description."""

import math

from stlisp.search.grammar.literals import shortest
from stlisp.search.regression.constants import nearby
from stlisp.search.regression.description import Describer, Description
from stlisp.search.regression.formula import Formula, fitted, nodes, pinned, replaced
from stlisp.search.regression.operators import FITTED

UNNOTICED_BITS, NEAR_BITS = 0.1, 3.0  # that residuals may gain; the second is about two standard errors


def snapped(describer: Describer, described: Description) -> Description:
    """Fixes each constant in turn at the notable number that saves most bits, if any, and refits the rest."""
    for index in [index for index, node in enumerate(nodes(described.formula)) if node.op == FITTED]:
        formula, noise, _ = described
        value = nodes(formula)[index].value
        moved = (pinned(formula, index, math.copysign(known.value, value)) for known in nearby(value))
        tried = [describer.fit(each, noise.weights) for each in moved]
        described = min([*tried, described], key=lambda each: each.bits)
    return described


def shortened(describer: Describer, described: Description) -> Description:
    """Rounds the fitted constants to as few digits as fit all but as well, or as shorten the description."""
    formula, noise, _ = described
    values = [node.value for node in nodes(formula) if node.op == FITTED]

    def with_values(short: list[float]) -> Formula:
        return replaced(formula, {fitted(old): fitted(new) for old, new in zip(values, short, strict=True)})

    def is_good(short: list[float]) -> bool:
        own = describer.noise(with_values(short))
        if abs(own.bits - noise.bits) <= UNNOTICED_BITS:
            return True
        is_near = own.kind is noise.kind and own.bits < noise.bits + NEAR_BITS
        return is_near and describer.describe(with_values(short), own).bits < described.bits

    return describer.describe(with_values(shortest(values, is_good))) if values else described
