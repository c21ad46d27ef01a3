"""Says how sure a formula is: its noise, its constants' errors, its rivals and its error on new rows."""

import math
from collections.abc import Sequence

import numpy as np

from stlisp.search.kernels.arrays import Floats
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.progress import Appraisal, Candidate, Estimate
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.description import Describer
from stlisp.search.regression.formula import Formula, decode, encode, fitted, mapped, nodes
from stlisp.search.regression.model_selection import BRISK, ModelSelection
from stlisp.search.regression.noise import NoiseKind
from stlisp.search.regression.operators import FITTED, FIXED, POW
from stlisp.search.regression.pareto import FrontMember
from stlisp.search.regression.snapping import shortened

UNDECIDED_BITS = math.log2(20)  # the rows cannot tell formulas apart at odds of less than 20 to 1
FOLDS, FEWEST_ROWS = 10, 2
MOST_CHOICES, CHOICE_BITS = 8, 60.0  # of the formulas that a fold chooses among
SINGULAR = 1e-9


def appraise(selection: ModelSelection, dataset: Dataset, candidate: Candidate) -> list[Appraisal]:
    """Returns the appraisal of the candidate's one result, or none unless it is on the front."""
    members, describer = selection.front.members, selection.describer
    member = next((each for each in members if each.candidate is candidate), None)
    if member is None:
        return []
    with numpy_settings():
        noise, is_exact = member.noise, member.noise.kind is NoiseKind.EXACT
        close = [each for each in members[:MOST_CHOICES] if each.bits < member.bits + CHOICE_BITS]
        misses = np.abs(describer.sample.target - describer.sample.values(member.formula))
        sizes = np.abs(describer.sample.target) if noise.kind is NoiseKind.RELATIVE else 1.0
        is_kept, shares = noise.weights > 0, describer.model.given**2
        spread = np.hypot.reduce(misses * noise.weights) / np.hypot.reduce(sizes * noise.weights)
        if len(misses) >= FEWEST_ROWS and not is_exact:
            misses = _cross_validated(describer, close if member is members[0] else [member])
        written = shortened(describer, describer.describe(member.formula)).formula
        appraisal = Appraisal(
            noise=noise.kind.name.lower(),
            noise_size=float(spread),
            outliers=sorted(dataset.shuffled[noise.outliers].tolist()),
            estimates=[] if is_exact else _estimates(describer, member, nodes(written)),
            rivals=[] if is_exact else _rivals(member, members),
            error=float(np.average(misses**2, weights=shares)),
            error_without_outliers=float(np.average(misses**2, weights=shares * is_kept)),
            units=dataset.grammar.dimensions.summary(written),
        )
    return [appraisal]


def _rivals(member: FrontMember, members: Sequence[FrontMember]) -> list[Candidate]:
    """Lists those that describe the rows about as briefly, and differ by more than their constants."""
    shapes: dict[Formula, Candidate] = {}
    for each in member, *(each for each in members if each.bits < member.bits + UNDECIDED_BITS):
        shapes.setdefault(
            mapped(each.formula, lambda leaf: fitted(0) if leaf.is_constant else leaf), each.candidate
        )
    return list(shapes.values())[1:]


def _estimates(describer: Describer, member: FrontMember, written: Sequence[Formula]) -> list[Estimate]:
    """Returns the constants with their errors. A snapped one is fitted again, if the rows settle it."""
    weights, tree = member.noise.weights, encode(member.formula)
    for index, node in enumerate(written):
        is_exponent = index + 1 < len(written) and written[index + 1].op == POW
        if node.op == FIXED and node.value not in (0, -1) and not is_exponent:
            before = np.isfinite(_errors(describer, decode(tree), weights)).sum()
            tree[index]["op"] = FITTED
            if np.isfinite(_errors(describer, decode(tree), weights)).sum() <= before:
                tree[index]["op"] = FIXED
    formula, noise, _ = describer.fit(decode(tree), weights)
    pairs = [
        (old.value, new.value) for old, new in zip(written, nodes(formula), strict=True) if new.op == FITTED
    ]
    errors = _errors(describer, formula, noise.weights).tolist()
    return [
        Estimate(*pair, error)
        for pair, error in zip(pairs, errors, strict=False)
        if pair[0] and 0 < error < math.inf
    ]


def _errors(describer: Describer, formula: Formula, weights: Floats) -> Floats:
    """Returns the fitted constants' standard errors, infinite for any that the rows do not settle."""
    lengths, correlations = describer.sample.information(formula, weights)
    inflations = np.linalg.inv(correlations + SINGULAR**1.5 * np.eye(len(lengths))).diagonal()
    rows = np.count_nonzero(weights)
    errors = np.sqrt(inflations * rows / np.maximum(rows - len(lengths), 0)) / lengths
    return np.where(inflations * SINGULAR < 1, errors, np.inf)


def _cross_validated(describer: Describer, choices: Sequence[FrontMember]) -> Floats:
    """Returns each row's miss when a formula is chosen, and its constants fitted, without that row's fold."""
    sample = describer.sample
    misses, folds = np.zeros(len(sample)), np.arange(len(sample)) % FOLDS
    surcharges = [each.bits - describer.describe(each.formula).bits for each in choices]  # for their poles
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds != fold)
        part = describer.of_rows(rows)
        fits = (part.fit(each.formula, each.noise.weights[rows], BRISK) for each in choices)
        chosen = min(zip(fits, surcharges, strict=True), key=lambda pair: pair[0].bits + pair[1])[0]
        misses[folds == fold] = (sample.target - sample.values(chosen.formula))[folds == fold]
    return np.where(np.isnan(misses), np.inf, misses)
