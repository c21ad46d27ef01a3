"""Chooses the terms that a score may be made of, from a pool's conditions and the numbers behind them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from stlisp.search.classify.beam import overlaps
from stlisp.search.classify.points import BOUNDS, Amount, Indicator, Term
from stlisp.search.classify.pool import Pool
from stlisp.search.grammar.costs import choice_length
from stlisp.search.grammar.literals import roundest
from stlisp.search.kernels.arrays import Floats
from stlisp.search.predicates.conditions import Comparison, QuantityScale
from stlisp.search.predicates.features import Feature
from stlisp.types.terms import BOOL, FLOAT, INT

# A threshold is the roundest number between two neighbouring quantiles.
QUANTILES = 0.01, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99
LARGEST_NUMBER = 1e100  # so that a sum of squares is finite
KIND_LENGTH = 2.0  # of saying that a number is compared or bounded, and not just scaled


def terms_of(pool: Pool, members: Sequence[int]) -> Iterator[Term]:
    """Gives first the terms whose conditions say most of the classes, for when there is no room for all."""
    seen: set[Feature] = set()
    for index in np.argsort(-_chi_squares(pool, members), kind="stable").tolist():
        condition = pool.conditions[2 * index]
        if not isinstance(condition, Comparison):
            continue
        feature = condition.scale.quantity
        is_number = isinstance(feature, Feature) and feature.type in (INT, FLOAT)
        if isinstance(feature, Feature) and is_number and feature not in seen:
            seen.add(feature)
            yield from _of_number(feature, condition.scale)
        if not is_number or condition.operator == "=":
            is_false = isinstance(feature, Feature) and feature.type == BOOL and condition.point == 0
            yield Indicator((condition.opposite if condition.negated != is_false else condition,))


def _chi_squares(pool: Pool, members: Sequence[int]) -> Floats:
    """Returns Pearson's statistic for the classes and each condition, without its opposite."""
    counts = np.empty((len(pool.bits), len(members)), np.int64)
    overlaps(pool.bits, pool.as_words(members), counts)
    expected = np.outer(counts.sum(axis=1), [each.bit_count() for each in members]) / len(pool.domain)
    return np.asarray(((counts - expected) ** 2 / expected).reshape(-1, 2 * len(members)).sum(axis=1))


def _of_number(feature: Feature, scale: QuantityScale) -> Iterator[Term]:
    points, below = scale.points, np.cumsum(scale.counts)
    quantiles = points[np.searchsorted(below, np.multiply(QUANTILES, below[-1]))].tolist()
    cuts = [roundest(low, high, feature.type == INT) for low, high in pairwise(quantiles)]
    places = dict(zip((np.searchsorted(points, cuts, "right") - 1).tolist(), cuts, strict=True))
    places = {
        place: cut for place, cut in ({0: points[0].item()} | places).items() if 0 <= place < len(points) - 1
    }
    surcharge = KIND_LENGTH + choice_length(len(places))
    for place, cut in places.items():
        yield Indicator((Comparison(scale.code_length + surcharge, ">", False, scale, place, cut),))
    if len(points) > 2 and not scale.has_nan and np.abs(points).max() < LARGEST_NUMBER:
        typical = cuts[len(cuts) // 2]
        yield Amount(feature, typical)
        inner = [cut for place, cut in places.items() if place]
        yield from (Amount(feature, typical, (name, cut), surcharge) for name in BOUNDS for cut in inner)
