"""Moves fitted constants to numbers that mean something, where that shortens the description."""

import math

from stlisp.search.grammar.literals import shortest
from stlisp.search.regression.constants import nearby
from stlisp.search.regression.description import Describer, Description
from stlisp.search.regression.formula import Formula, fitted, nodes, pinned, replaced
from stlisp.search.regression.operators import FITTED

UNNOTICED_BITS = 0.1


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
    """Rounds the fitted constants to as few digits as fit all but as well."""
    formula, noise, _ = described
    values = [node.value for node in nodes(formula) if node.op == FITTED]

    def with_values(short: list[float]) -> Formula:
        return replaced(formula, {fitted(old): fitted(new) for old, new in zip(values, short, strict=True)})

    def is_good(short: list[float]) -> bool:
        return abs(describer.noise(with_values(short)).bits - noise.bits) <= UNNOTICED_BITS

    return describer.describe(with_values(shortest(values, is_good))) if values else described
