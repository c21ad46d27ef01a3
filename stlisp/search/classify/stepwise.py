"""Seeks the score of points of least description length, by stepwise selection.

A step screens every term by the score test, fits the few best, and drops the terms that no longer pay.
Conjunctions grow from the conditions in use, as products do in MARS (Friedman, 1991). Then each term in turn
is exchanged for the best that can take its place.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.decision_list import Conjunction, TrainingSet, changed, shortened
from stlisp.search.classify.logistic import BITS_PER_NAT, Fit, Regression
from stlisp.search.classify.points import Amount, Indicator, Score, Sum, Term
from stlisp.search.classify.pool import Pool
from stlisp.search.classify.terms import terms_of
from stlisp.search.grammar.costs import choice_length
from stlisp.search.grammar.literals import rounded_together
from stlisp.search.kernels.arrays import Floats
from stlisp.search.predicates.bits import as_truths
from stlisp.search.predicates.conditions import Comparison, Condition, neighbours

MOST_TERMS, MOST_TERMS_IN_ALL = 12, 30  # for one class, and for all
MOST_CLASSES = 12
MOST_ROWS = 12_000  # shared among the classes
MOST_CELLS = 1 << 22  # in the columns of the terms to screen
LONGEST_CONJUNCTION = 3
FITTED = 3  # of the terms that a step screens
PATIENCE = 2  # steps without a better score
MOST_SWEEPS = 2
CAUTIONS = 1.0, 3.0  # how many times the usual odds of a class a subgroup must have
TERM_WEIGHT = 0.5  # a term that barely pays its way still helps to rank new rows
FEW_FEATURES = 32  # the choice among more is paid for in full, or some would be taken by chance
ROUNDING = 0.3  # how many standard errors a weight may move to be round


class Model(NamedTuple):
    """Holds a score that is being fitted. Its weights are the constants, and then one for each term."""

    terms: tuple[Term, ...]
    fit: Fit


class _Offer(NamedTuple):
    """Holds terms with their columns, which are scaled for the prior."""

    terms: Sequence[Term]
    columns: NDArray[np.float32]
    code_lengths: Floats


class ScoreSearch:
    def __init__(self, training: TrainingSet, base: int, width: int, random: np.random.Generator) -> None:
        """`base` is the class that gets no points, and `width` is the number of features."""
        self._surcharge = (1 - TERM_WEIGHT) * math.log2(max(1, width / FEW_FEATURES))
        self._training, self._base = training, base
        truths = np.array([as_truths(each, training.count) for each in training.members])
        shares = np.minimum(
            1, MOST_ROWS / len(truths) / truths.sum(axis=1)
        )  # a rare class keeps all its rows
        self._rows = np.flatnonzero(random.random(training.count) < shares @ truths)
        self._wanted = truths * training.weights
        self._regression = Regression(self._wanted[:, self._rows] * (shares.max() / shares)[:, None])
        self._labels = np.delete(np.arange(len(truths)), base)
        ones = np.ones((len(self._labels), len(self._rows)))
        self.best = Model((), self._regression.fit(ones, self._labels, np.zeros(len(ones))))
        self._offers: list[_Offer] = []
        self._cuts: dict[object, list[Comparison]] = {}  # the round thresholds of each number

    def run(self, pool: Pool, conjunctions: Iterable[Conjunction]) -> Iterator[bool]:
        """Improves `best` by the pool's terms and these. Gives True for each step, and False for a pause."""
        terms: list[Term] = [Indicator(each) for each in (*conjunctions, *self._subgroups(pool))]
        for term in islice(terms_of(pool, self._training.members), MOST_CELLS // len(self._rows)):
            terms.append(term)
            yield False
        self._cuts = defaultdict(list)
        for condition in (term.conditions[0] for term in terms if isinstance(term, Indicator)):
            if isinstance(condition, Comparison) and condition.threshold is not None:
                self._cuts[condition.scale.quantity].append(condition)
        kinds = ([each for each in terms if isinstance(each, kind)] for kind in (Indicator, Amount))
        self._offers = list(map(self._offer, kinds))
        for _ in range(MOST_SWEEPS):
            before = self.best
            yield from self._grow()
            yield from self._exchange()
            if self.best is before:
                break

    def _subgroups(self, pool: Pool) -> Iterator[Conjunction]:
        """Gives conjunctions in which a class is commoner than elsewhere, even if it is still rare."""
        code_lengths = np.where(pool.is_plain, TERM_WEIGHT * pool.code_lengths, math.inf)
        for pos in self._training.members:
            neg = self._training.rows ^ pos
            for caution in CAUTIONS:
                penalty = caution * pos.bit_count() / neg.bit_count()
                if (
                    1
                    < len(found := pool.conjunction(pos, neg, 1, penalty, code_lengths, 0))
                    <= LONGEST_CONJUNCTION
                ):
                    yield found

    def _grow(self) -> Generator[bool, None, None]:
        model, stale = self.best, 0
        while stale <= PATIENCE and (grown := self._added(model, ())):
            model = self._pruned(grown) if self._cost(grown) < self._cost(model) else grown
            stale = 0 if self._keep(self._pruned(model)) else stale + 1
            yield True

    def _exchange(self) -> Generator[bool, None, None]:
        for term in self.best.terms:
            if term in self.best.terms:
                index = self.best.terms.index(term)
                label, rest = self.best.fit.labels[len(self._labels) + index], self._without(self.best, index)
                simpler = (self._with(rest, each, label) for each in self._simplified(term))
                if others := [*simpler, *filter(None, [self._added(rest, _shifted(term))])]:
                    self._keep(self._pruned(min(others, key=self._cost)))
                yield True

    def _simplified(self, term: Term) -> Iterator[Term]:
        """Gives a number without its bound, or an indicator with a condition less or a rounder threshold."""
        if isinstance(term, Amount):
            yield from [Amount(term.feature, term.typical)] if term.bound else ()
            return
        yield from map(Indicator, shortened(term.conditions))
        yield from map(Indicator, changed(term.conditions, self._rounder))

    def _rounder(self, condition: Condition) -> Iterator[Condition]:
        """Gives the two round thresholds that are nearest to one that the list's search has chosen."""
        if isinstance(condition, Comparison) and condition.operator != "=" and condition.threshold is None:
            cuts = self._cuts.get(condition.scale.quantity, [])
            for cut in sorted(cuts, key=lambda cut: abs(cut.point - condition.point))[:2]:
                yield cut if (condition.operator == ">") != condition.negated else cut.opposite

    def _keep(self, model: Model) -> bool:
        if is_better := self._cost(model) < self._cost(self.best) - 0.1:
            self.best = model
        return is_better

    def _code_length(self, terms: Sequence[Term]) -> float:
        """Counts the bits that name the terms and their classes, less those that their order would waste."""
        each = sum(term.code_length + choice_length(len(self._labels)) for term in terms)
        return each - BITS_PER_NAT * math.lgamma(1 + len(terms))

    def _cost(self, model: Model) -> float:
        return (
            model.fit.length
            + TERM_WEIGHT * self._code_length(model.terms)
            + self._surcharge * len(model.terms)
        )

    def _scaling(self, term: Term, values: Floats) -> tuple[float, float]:
        """Returns the centre and the unit of a term's column."""
        return float(values.mean()), (isinstance(term, Amount) and 2 * float(values.std())) or 1.0

    def _column(self, term: Term) -> Floats:
        values = term.values(self._rows)
        centre, unit = self._scaling(term, values)
        return (values - centre) / unit

    def _offer(self, terms: Sequence[Term]) -> _Offer:
        columns = np.empty((len(terms), len(self._rows)), np.float32)
        for column, term in zip(columns, terms, strict=True):
            column[:] = self._column(term) if isinstance(term, Amount) else term.values(self._rows)
        return _Offer(terms, columns, TERM_WEIGHT * np.array([term.code_length for term in terms]))

    def _added(self, model: Model, others: Iterable[Term]) -> Model | None:
        """Returns the model with the best further term, or None if it has no room."""
        fit, ranked = model.fit, []
        labels = [each for each in self._labels.tolist() if (fit.labels == each).sum() <= MOST_TERMS]
        offers = [*self._offers, self._offer([*others, *self._conjunctions(model)])]
        for label in labels if len(model.terms) < MOST_TERMS_IN_ALL else ():
            for terms, columns, code_lengths in offers:
                losses = code_lengths - self._regression.gains(fit, label, columns)
                best = np.argsort(losses, kind="stable")[:FITTED].tolist()
                ranked += [(losses[index], terms[index], label) for index in best]
        ranked.sort(key=lambda each: each[0])
        return min((self._with(model, *each[1:]) for each in ranked[:FITTED]), key=self._cost, default=None)

    def _conjunctions(self, model: Model) -> Iterator[Indicator]:
        """Gives, for each indicator in use and its opposite, the best condition to split its rows by."""
        used = [
            (term, label)
            for term, label in zip(model.terms, model.fit.labels[len(self._labels) :].tolist(), strict=True)
            if isinstance(term, Indicator) and len(term.conditions) < LONGEST_CONJUNCTION
        ]
        used += [
            (Indicator((term.conditions[0].opposite,)), label)
            for term, label in used
            if not term.conditions[1:]
        ]
        terms, columns, code_lengths = self._offers[0]
        if not used or not terms:
            return
        masks, labels = np.array([term.values(self._rows) for term, _ in used]), [label for _, label in used]
        residuals = masks * self._regression.residuals(model.fit.chances)[labels]
        variances = masks * self._regression.variances(model.fit.chances)[labels]
        slopes, inside = (columns @ each.astype(np.float32).T for each in (residuals, variances))
        shares = inside / (1 + variances.sum(axis=1))
        gains = (slopes - shares * residuals.sum(axis=1)) ** 2 / (1 + inside * (1 - shares))
        for (stem, _), index in zip(
            used, np.argmax(BITS_PER_NAT * gains.T / 2 - code_lengths, 1), strict=True
        ):
            if isinstance(split := terms[index], Indicator) and not split.conditions[1:]:
                [condition] = split.conditions
                yield from (Indicator((*stem.conditions, each)) for each in (condition, condition.opposite))

    def _with(self, model: Model, term: Term, label: int) -> Model:
        columns, labels, weights, *_ = model.fit
        start = np.vstack([columns, self._column(term)]), np.append(labels, label), np.append(weights, 0)
        return Model((*model.terms, term), self._regression.fit(*start))

    def _without(self, model: Model, index: int) -> Model:
        columns, labels, weights, covariance, *_ = model.fit
        place = len(self._labels) + index
        weights = weights - covariance[place] * weights[place] / covariance[place, place]
        start = np.delete(columns, place, axis=0), np.delete(labels, place), np.delete(weights, place)
        return Model((*model.terms[:index], *model.terms[index + 1 :]), self._regression.fit(*start))

    def _pruned(self, model: Model) -> Model:
        """Drops the term that Wald's test finds weakest, for as long as that is better."""
        while model.terms:
            gains = BITS_PER_NAT * model.fit.weights**2 / model.fit.covariance.diagonal() / 2
            prices = [TERM_WEIGHT * term.code_length for term in model.terms]
            shorter = self._without(model, int(np.argmin(gains[len(self._labels) :] - prices)))
            if self._cost(shorter) >= self._cost(model):
                break
            model = shorter
        return model

    def finished(self) -> tuple[Score, float]:
        """Returns the best score, fitted to all the rows and rounded, and its description length."""
        (terms, fit), first = self.best, len(self._labels)
        values = [term.values(np.arange(self._training.count)) for term in terms]
        scalings = [self._scaling(term, each[self._rows]) for term, each in zip(terms, values, strict=True)]
        centres, units = np.array([(0.0, 1.0)] * first + scalings).T
        columns = np.vstack([np.ones((first, self._training.count)), *values])
        fit = Regression(self._wanted).fit(
            (columns - centres[:, None]) / units[:, None], fit.labels, fit.weights
        )
        unscaled = np.diag(1 / units)
        unscaled[:first] -= (self._labels[:, None] == fit.labels) * centres / units
        weights = rounded_together(unscaled @ fit.weights, unscaled @ fit.covariance @ unscaled.T, ROUNDING)
        sums = {label: Sum(weights[index], []) for index, label in enumerate(self._labels.tolist())}
        for index in sorted(range(first, len(weights)), key=lambda index: -abs(fit.weights[index])):
            if weights[index]:
                sums[fit.labels[index]].addends.append((weights[index], terms[index - first]))
        return list(map(sums.get, range(first + 1))), fit.length + self._code_length(terms)


def _shifted(term: Term) -> Iterable[Term]:
    return map(Indicator, changed(term.conditions, neighbours)) if isinstance(term, Indicator) else ()
