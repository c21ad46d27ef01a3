"""Fits a constant plus multiples of a few entries to numbers, intervals or residues."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.rules import inverse_in_bank
from stlisp.search.deduce.specs import Exact, Interval, Numeric, Residue, Series, widened
from stlisp.search.deduce.terms import Term
from stlisp.search.deduce.writer import Writer
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.literals import rounded, roundest
from stlisp.types.terms import FLOAT, INT

SMALL = 2**40  # ints below this are exact as floats, and so are their sums
SPARE_ROWS = 2  # a fit needs this many more distinct rows than it has constants
PARTNERS = 5  # the cheapest entries, each of which is tried beside all the others
FITS_WRITTEN = 3
MOST_DIGITS = 10
NOISE = 1e-9  # the share of a sum of squares that floating point may leave unexplained
MOST_MULTIPLES = 1_000


@inverse_in_bank("+", (INT, FLOAT), Exact, Interval)
def affine(goal: Goal[Numeric]) -> Iterator[Term]:
    """Fits one entry alone, beside each of the cheapest, and beside all the leaves."""
    entries, features, low, high = observations(goal, *widened(goal.spec, goal.bank.grammar.tolerance))
    leaves = np.flatnonzero(goal.bank.costs(entries) <= USUAL_COST).tolist()
    partners = ([index] for index in range(min(PARTNERS, len(entries))))
    for basis in [[], *partners, *([leaves] if len(leaves) > 1 else [])]:
        if min(len(set(goal.spec.values)), len(low)) > len(basis) + SPARE_ROWS:
            most = len(entries) // (1 + 3 * len(basis)) + PARTNERS
            for index in aligned(low, high, features[:most], features[basis])[:FITS_WRITTEN].tolist():
                yield from _fitted(goal, entries[[*basis, index]].tolist())


def observations(goal: Goal[Numeric], low: Series, high: Series) -> tuple[Series, Series, Series, Series]:
    """Gives the entries that vary, and their values and the bounds on those sampled rows that are bounded."""
    (entries, features), rows = goal.numbers, goal.bank.sample
    is_bounded = (np.abs(low[rows]) < SMALL) & (np.abs(high[rows]) < SMALL)
    is_usable = (goal.bank.store.entries["reads"][entries] != 0) & (np.abs(features).max(axis=1) < SMALL)
    features = features[is_usable][:, is_bounded]
    return entries[is_usable], features, low[rows][is_bounded], high[rows][is_bounded]


def aligned(low: Series, high: Series, features: Series, basis: Series) -> NDArray[np.intp]:
    """Finds the features that, with a constant and the basis, leave no more residue than the bounds allow."""
    middle, axes = (low + high) / 2, np.linalg.qr(np.vstack([np.ones(len(low)), basis]).T)[0]
    rest = middle - axes @ (middle @ axes)
    allowed = ((high - low) ** 2).sum() / 4 + NOISE * (rest @ rest) + NOISE**2 * (middle @ middle)
    if rest @ rest <= allowed:
        return np.arange(len(features))
    across = features - np.einsum("ek,rk->er", np.einsum("er,rk->ek", features, axes), axes)
    lengths = np.einsum("er,er->e", across, across)
    unexplained = rest @ rest - np.einsum("er,r->e", across, rest) ** 2 / lengths
    is_independent = lengths > NOISE**1.5 * np.einsum("er,er->e", features, features)
    return np.flatnonzero((unexplained <= allowed) & is_independent)


def _fitted(goal: Goal[Numeric], entries: list[int]) -> Iterator[Term]:
    """Rounds the least-squares weights to as few digits as leave room for a constant on every row."""
    low, high = widened(goal.spec, goal.bank.grammar.tolerance)
    features, is_whole = np.array(list(map(goal.numbers_of, entries))), goal.spec.type == INT
    if not (np.abs(features) < SMALL).all():
        return
    terms, is_bounded = list(map(goal.term, entries)), np.isfinite(high - low)
    middle, design = (low + high)[is_bounded] / 2, np.vstack([features, np.ones(len(low))]).T[is_bounded]
    fits = [np.linalg.lstsq(design[:, :end], middle)[0][: len(entries)] for end in (-1, None)]
    fits = [fit * (np.abs(fit) * np.abs(features).max(axis=1) > NOISE * np.abs(middle).max()) for fit in fits]
    fits = [fit for fit in fits if np.isfinite(fit).all()]  # a tiny feature may need an infinite weight
    precisions_left = 2  # one more digit may spare a constant
    for digits in [0] if is_whole else range(1, MOST_DIGITS):
        found: list[Term] = []
        for weights, divisor in dict.fromkeys(each for fit in fits for each in _roundings(fit, digits)):
            explained = np.array(weights) @ features / divisor
            least, most = float((low - explained).max()), float((high - explained).min())
            if least <= most and any(weights):
                width = float((high - low)[is_bounded].min())
                addends = list(zip(weights, terms, strict=True))
                found += _written(goal.write, addends, divisor, least, most, width)
        yield from found
        if not (precisions_left := precisions_left - bool(found)):
            return


def _roundings(fit: Series, digits: int) -> Iterator[tuple[tuple[float, ...], float]]:
    """Gives weights and a divisor. A single float weight may be shorter as its reciprocal."""
    yield tuple(rounded(each, digits) if digits else round(each) for each in fit.tolist()), 1
    if digits and len(fit) == 1 and np.isfinite(2 / fit[0]):  # which leaves room to round up
        yield (1.0,), rounded(1 / fit[0], digits)


def _written(
    write: Writer, addends: list[tuple[float, Term]], divisor: float, least: float, most: float, width: float
) -> Iterator[Term]:
    """Writes the sum with a constant between `least` and `most`, which a single term may also take first."""

    def scaled(addends: Sequence[tuple[float, Term]]) -> Term:
        total = weighted_sum(write, addends)
        return total if divisor == 1 else write.call("/", total, divisor)

    (weight, term), is_whole = addends[0], isinstance(addends[0][0], int)
    # Before a quotient is floored, these constants make it round up, or to the nearest.
    usual = (each for each in (0, int(width), int(width + 1) // 2) if is_whole and least <= each <= most)
    yield shifted(write, scaled(addends), next(usual, roundest(least, most, is_whole)))
    if len(addends) == 1 and weight != divisor:
        low, high = sorted(each * divisor / weight for each in (least, most))
        if low <= (inner := roundest(low, high, is_whole)) <= high and inner:
            yield scaled([(weight, shifted(write, term, inner))])


def weighted_sum(write: Writer, addends: Sequence[tuple[float, Term]]) -> Term:
    def times(weight: float, term: Term) -> Term:
        return term if weight == 1 else write.call("*", weight, term)

    first, *others = sorted((each for each in addends if each[0]), key=lambda each: each[0] < 0)
    total = times(*first)
    for weight, term in others:
        total = write.call("+" if weight > 0 else "-", total, times(abs(weight), term))
    return total


def shifted(write: Writer, term: Term, offset: float) -> Term:
    return write.call("+" if offset > 0 else "-", term, abs(offset)) if offset else term


@inverse_in_bank("+", INT, Residue)
def congruent(goal: Goal[Residue]) -> Iterator[Term]:
    """Fits a shift to any entry, and a multiple as well to one of the cheapest."""
    (low, high), modulus = goal.spec.bounds, goal.spec.modulus
    if (low != high).any() or len(set(goal.spec.values)) <= SPARE_ROWS:
        return
    entries, features, wanted, _ = observations(goal, low, high)
    multiples = np.arange(2, min(modulus, MOST_MULTIPLES))
    places = np.r_[np.arange(len(entries)), np.repeat(np.arange(min(PARTNERS, len(entries))), len(multiples))]
    weights = np.r_[np.ones(len(entries), np.int64), np.resize(multiples, len(places) - len(entries))]
    gaps = (wanted - weights[:, None] * features[places]) % modulus
    for index in np.flatnonzero((gaps == gaps[:, :1]).all(axis=1))[:FITS_WRITTEN] if len(wanted) else ():
        entry, weight, offset = int(entries[places[index]]), int(weights[index]), int(gaps[index, 0])
        if goal.spec.holds(weight * goal.numbers_of(entry) + offset, 0).all():
            multiple = weighted_sum(goal.write, [(weight, goal.term(entry))])
            yield shifted(goal.write, multiple, (offset + modulus // 2) % modulus - modulus // 2)
