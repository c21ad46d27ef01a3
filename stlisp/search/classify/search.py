"""Seeks the decision list of least description length, by large neighbourhood search (Shaw, 1998).

A move destroys part of the present list, repairs it by covering the mistakes with clauses from a beam search,
and prunes. Moves differ at random in how much they mind new mistakes and which conditions they may use, and a
slightly worse list is sometimes kept, so the search gets out of what one greedy pass would settle for. Counts
over lists and X-of-N conditions are too many to hold, so moves add those that their mistakes call for.

The whole search is an iterator. It gives each list that it has scored, and None as a mere pause.
"""

import math
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.decision_list import (
    REQUIRED_ROW,
    RULE_WEIGHT,
    Clause,
    Conjunction,
    DecisionList,
    TrainingSet,
    changed,
    shortened,
)
from stlisp.search.classify.pool import CUTS_OF_A_COUNT, Pool
from stlisp.search.classify.x_of_n import LARGEST_N, XOfNSearch
from stlisp.search.predicates.bits import as_bits, as_truths
from stlisp.search.predicates.conditions import (
    Comparison,
    Count,
    QuantityScale,
    XOfN,
    neighbours,
    numeric_comparisons,
)

Work: TypeAlias = Generator[DecisionList | None, None, DecisionList]

MOST_CONDITIONS = 96
PATIENCE = 300  # moves without a better list
PATIENCE_WHEN_EXACT = 5  # times the square of the size: a short exact rule is seldom bettered
MOVES_PER_X_OF_N = 4
RESTART_CHANCE, REGROWTH_CHANCE = 0.15, 0.4
OPENING_MOVES = 12  # each starts afresh
TEMPERATURE = 2.0  # bits
CAUTIONS = (1.0, 1.0, 2.0, 4.0, 1000.0, 1000.0)  # what a new mistake weighs, against one that is mended
BARRED_SHARES = (0.0, 0.0, 0.1, 0.4)
LEAST_REWARD = 2.0


class Move(NamedTuple):
    """Says how one move grows clauses."""

    reward: float
    caution: float
    barred_share: float
    is_plain: bool


class ListSearch:
    def __init__(
        self, pool: Pool, training: TrainingSet, random: np.random.Generator, best: DecisionList
    ) -> None:
        self._pool, self._training, self._random = pool, training, random
        self._most = min(MOST_CONDITIONS, max(6, training.count // 2))
        self._x_of_n_searches: dict[int, XOfNSearch] = {}
        self.best = self._present = best
        self._least = training.total_length(best)
        self._moves = self._last_gain = 0

    def run(self, most_moves: float) -> Iterator[DecisionList | None]:
        """Goes on until it has made so many moves in all, or has long found nothing better."""
        while self._pool.conditions and (moves := self._moves) < min(
            most_moves, self._last_gain + self._patience()
        ):
            if moves % MOVES_PER_X_OF_N == MOVES_PER_X_OF_N - 1:
                yield from self._add_x_of_n()
            move = self._drawn_move(moves)
            rule = yield from self._repaired(self._destroyed(self._present, move, moves), move)
            rule = yield from self._pruned(rule)
            self._moves, length = moves + 1, self._training.total_length(rule)
            if length < self._least - 1e-6:
                self.best = rule = yield from self._refined(rule)
                self._least = length = self._training.total_length(rule)
                self._last_gain = self._moves
            if length <= self._training.total_length(self._present) + self._random.exponential(TEMPERATURE):
                self._present = rule

    def _patience(self) -> int:
        if self._training.wrong(self.best):
            return PATIENCE
        return min(PATIENCE, PATIENCE_WHEN_EXACT * self.best.size**2)

    def _pick(self, count: int) -> int:
        return int(self._random.integers(count))

    def _drawn_move(self, number: int) -> Move:
        """Draws a move. It values a mistake at what one costs a list somewhat better than the best so far."""
        training, optimism = self._training, 1 + 2 * self._random.random()
        mistakes = int(training.weight(training.wrong(self.best)) / optimism)
        fewer, more = (training.mistakes_length(mistakes + extra, training.total) for extra in (0, 1))
        reward = REQUIRED_ROW if training.required else max(more - fewer, LEAST_REWARD)
        if not number:
            return Move(reward, 1, 0.0, False)
        caution, barred_share = (each[self._pick(len(each))] for each in (CAUTIONS, BARRED_SHARES))
        return Move(reward, caution, barred_share, self._pick(2) == 0)

    def _destroyed(self, rule: DecisionList, move: Move, number: int) -> DecisionList:
        draw = self._random.random()
        if not number:
            return rule
        if not rule.clauses or draw < (1 if number <= OPENING_MOVES else RESTART_CHANCE):
            return DecisionList((), self._pick(len(self._training.members)))
        for _ in range(min(len(rule.clauses), 1 + self._pick(3))):
            place = self._pick(len(rule.clauses))
            clause, rule = rule.clauses[place], rule.edited(place, place + 1)
        if draw > 1 - REGROWTH_CHANCE:
            stem = tuple(each for each in clause.conditions if self._random.random() < 0.5)
            if regrown := self._clause(rule, place, clause.label, move, stem):
                return rule.edited(place, place, regrown)
        return rule

    def _repaired(self, rule: DecisionList, move: Move) -> Work:
        """Adds clauses for each class, at the end or further up, until it has found none twice in a row."""
        failures = dict.fromkeys(self._random.permutation(len(self._training.members)).tolist(), 0)
        while failures and rule.size < self._most:
            for label in list(failures):
                end = len(rule.clauses)
                place = (end, self._pick(max(1, end)), 0)[failures[label] + (label == rule.default)]
                clause = self._clause(rule, place, label, move)
                if clause and (grown := rule.edited(place, place, clause)).size <= self._most:
                    rule, failures[label] = grown, 0
                else:
                    failures[label] += 1
                    if failures[label] == 2 or not end:
                        del failures[label]
                yield rule if clause else None
        return rule

    def _clause(
        self, rule: DecisionList, place: int, label: int, move: Move, stem: Conjunction = ()
    ) -> Clause | None:
        """Finds the best clause to put at this place, of those that begin with the stem."""
        training, pool = self._training, self._pool
        reaching, wrong = training.reaching(rule.clauses[:place]), training.wrong(rule)
        reaching &= Clause(stem, label).bits
        pos, neg = (reaching & wrong & training.members[label], reaching & ~wrong & ~training.members[label])
        if not pos:
            return None
        if training.is_weighted:
            kept, weight = self._resampled(pos)
            pos, neg, move = pos & kept, neg & kept, move._replace(reward=move.reward * weight)
        if pool.children:
            self._add_counts(pos, neg, move)
        least, penalty = RULE_WEIGHT * training.clause_length, move.reward * move.caution
        conditions = pool.conjunction(pos, neg, move.reward, penalty, self._code_lengths(pool, move), least)
        return Clause(stem + conditions, label) if conditions else None

    def _resampled(self, pos: int) -> tuple[int, float]:
        """Draws rows that stand for one weight each, since the beam only counts. It is that of a positive."""
        weights = self._training.weights
        shares = np.cumsum(weights * as_truths(pos, len(weights)))
        weight = float(weights[np.searchsorted(shares, shares[-1] * self._random.random())])
        return as_bits(weight * self._random.random(len(weights)) < weights), weight

    def _code_lengths(self, pool: Pool, move: Move) -> NDArray[np.float64]:
        code_lengths = RULE_WEIGHT * pool.code_lengths
        if move.barred_share:
            code_lengths[self._random.random(len(code_lengths))[pool.groups] < move.barred_share] = math.inf
        if move.is_plain and pool is self._pool:
            code_lengths[~pool.is_plain] = math.inf
        return code_lengths

    def _add_counts(self, pos: int, neg: int, move: Move) -> None:
        """Adds counts of one list's items that positives have and negatives lack, or the other way round."""
        children = self._pool.children
        items = children[min(self._pick(len(children)), self._pick(len(children)))]
        code_lengths, reward = self._code_lengths(items, move), move.reward
        for payoff in ((pos, neg, reward, reward * move.caution), (neg, pos, reward, reward)):
            if conditions := items.conjunction(*payoff, code_lengths, 0.0):
                self._pool.add_count(Count(items.domain, conditions), CUTS_OF_A_COUNT)

    def _add_x_of_n(self) -> Iterator[None]:
        training = self._training
        label = self._pick(len(training.members)) if len(training.members) > 2 else 0
        if label not in self._x_of_n_searches:
            pos, neg = training.members[label], training.rows ^ training.members[label]
            self._x_of_n_searches[label] = XOfNSearch(self._pool, pos, neg, self._random)
        if conditions := (yield from self._x_of_n_searches[label].attempt()):
            self._pool.add(numeric_comparisons(QuantityScale(XOfN(self._pool.domain, conditions)), LARGEST_N))

    def _descended(self, rule: DecisionList, changes: Callable[[Conjunction], Iterator[Conjunction]]) -> Work:
        """Makes the best change to each clause in turn, or drops it, until nothing is better."""
        length, before = self._training.total_length, None
        while rule != before:
            before = rule
            for place in reversed(range(len(rule.clauses))):
                clause = rule.clauses[place]
                others = (
                    rule.edited(place, place + 1, Clause(new, clause.label))
                    for new in changes(clause.conditions)
                )
                rule = min([rule, rule.edited(place, place + 1), *others], key=length)
            defaults = (DecisionList(rule.clauses, label) for label in range(len(self._training.members)))
            rule = min([rule, *defaults], key=length)
            yield rule
        return rule

    def _pruned(self, rule: DecisionList) -> Work:
        return self._descended(rule, shortened)

    def _refined(self, rule: DecisionList) -> Work:
        """Tries the thresholds near those in use, since the pool has only some of each feature's."""
        rule = yield from self._descended(rule, _shifted)
        for clause in rule.clauses:
            self._pool.add(clause.conditions)
        return (yield from self._pruned(rule))


def _shifted(conditions: Conjunction) -> Iterator[Conjunction]:
    """Moves a threshold, perhaps to do the work of another test of its number: `x > 2, x != 3` is `x > 3`."""
    yield from changed(conditions, neighbours)
    scales = [each.scale if isinstance(each, Comparison) else each for each in conditions]
    for index, scale in enumerate(scales):
        if scales.count(scale) > 1 and conditions[index].operator == "=":
            yield from changed((*conditions[:index], *conditions[index + 1 :]), neighbours)
