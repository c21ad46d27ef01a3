"""Large-neighbourhood search for the decision list of least description length.

A move takes some clauses out of the present list, covers the mistakes with new clauses from a beam search,
and prunes. Moves differ at random in how much they mind new mistakes and which conditions they may use, and a
slightly worse list is sometimes kept, so the search gets out of what one greedy pass would settle for.
Conditions over lists, and tallies, are too many to hold, so moves add those that their mistakes call for.

The whole search is an iterator. It gives each list that it has scored, and None as a mere pause.
"""

import math
from collections.abc import Callable, Generator, Iterator
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.classify.decisions import REQUIRED_ROW, RULE_WEIGHT, Classes, Clause, Conjunction, Rule
from stlisp.search.classify.pool import CUTS_OF_A_COUNT, Pool
from stlisp.search.classify.tallies import MOST_TALLIED, Tallier
from stlisp.search.predicates.conditions import Count, Scale, Tally, neighbours, number_tests

Work: TypeAlias = Generator[Rule | None, None, Rule]

MOST_CONDITIONS = 96
PATIENCE = 300  # moves without a better list
PATIENCE_WHEN_EXACT = 5  # times the square of the size: a short exact rule is seldom bettered
MOVES_PER_TALLY = 4
RESTART_CHANCE, REGROWTH_CHANCE = 0.15, 0.4
OPENING_MOVES = 12  # each starts afresh
TEMPERATURE = 2.0  # bits
CAUTIONS = (1.0, 1.0, 2.0, 4.0, 1000.0, 1000.0)  # what a new mistake weighs, against one that is mended
BARRED_SHARES = (0.0, 0.0, 0.1, 0.4)
LEAST_REWARD = 2.0


class Style(NamedTuple):
    """How one move grows clauses."""

    reward: float
    caution: float
    barred_share: float
    is_plain: bool


class ListSearch:
    def __init__(self, pool: Pool, classes: Classes, random: np.random.Generator, best: Rule) -> None:
        self._pool, self._classes, self._random = pool, classes, random
        self._most = min(MOST_CONDITIONS, max(6, classes.count // 2))
        self._talliers: dict[int, Tallier] = {}
        self.best = best
        self._least = classes.length(best)

    def run(self, most_moves: float) -> Iterator[Rule | None]:
        present, moves, last_gain = self.best, 0, 0
        while self._pool.conditions and moves < min(most_moves, last_gain + self._patience()):
            if moves % MOVES_PER_TALLY == MOVES_PER_TALLY - 1:
                yield from self._add_tally()
            style = self._style(moves)
            rule = yield from self._grown(self._broken(present, style, moves), style)
            rule = yield from self._pruned(rule)
            moves, length = moves + 1, self._classes.length(rule)
            if length < self._least - 1e-6:
                self.best = rule = yield from self._sharpened(rule)
                self._least = length = self._classes.length(rule)
                last_gain = moves
            if length <= self._classes.length(present) + self._random.exponential(TEMPERATURE):
                present = rule

    def _patience(self) -> int:
        if self._classes.wrong(self.best):
            return PATIENCE
        return min(PATIENCE, PATIENCE_WHEN_EXACT * self.best.size**2)

    def _pick(self, count: int) -> int:
        return int(self._random.integers(count))

    def _style(self, move: int) -> Style:
        """A mistake is worth what it would cost in a rule that is somewhat better than the best so far."""
        classes, hope = self._classes, 1 + 2 * self._random.random()
        mistakes = int(classes.wrong(self.best).bit_count() / hope)
        fewer, more = (classes.mistake_bits(mistakes + extra, classes.count) for extra in (0, 1))
        reward = REQUIRED_ROW if classes.required else max(more - fewer, LEAST_REWARD)
        if not move:
            return Style(reward, 1, 0.0, False)
        caution, barred_share = (each[self._pick(len(each))] for each in (CAUTIONS, BARRED_SHARES))
        return Style(reward, caution, barred_share, self._pick(2) == 0)

    def _broken(self, rule: Rule, style: Style, move: int) -> Rule:
        draw = self._random.random()
        if not move:
            return rule
        if not rule.clauses or draw < (1 if move <= OPENING_MOVES else RESTART_CHANCE):
            return Rule((), self._pick(len(self._classes.members)))
        for _ in range(min(len(rule.clauses), 1 + self._pick(3))):
            place = self._pick(len(rule.clauses))
            clause, rule = rule.clauses[place], rule.edited(place, place + 1)
        if draw > 1 - REGROWTH_CHANCE:
            stem = tuple(each for each in clause.conditions if self._random.random() < 0.5)
            if regrown := self._clause(rule, place, clause.label, style, stem):
                return rule.edited(place, place, regrown)
        return rule

    def _grown(self, rule: Rule, style: Style) -> Work:
        """Each class gets clauses, at the end or further up, until it has found none twice in a row."""
        failures = dict.fromkeys(self._random.permutation(len(self._classes.members)).tolist(), 0)
        while failures and rule.size < self._most:
            for label in list(failures):
                end = len(rule.clauses)
                place = (end, self._pick(max(1, end)), 0)[failures[label] + (label == rule.default)]
                clause = self._clause(rule, place, label, style)
                if clause and (grown := rule.edited(place, place, clause)).size <= self._most:
                    rule, failures[label] = grown, 0
                else:
                    failures[label] += 1
                    if failures[label] == 2 or not end:
                        del failures[label]
                yield rule if clause else None
        return rule

    def _clause(
        self, rule: Rule, place: int, label: int, style: Style, stem: Conjunction = ()
    ) -> Clause | None:
        """The best one to put at this place, of those that begin with the stem."""
        classes, pool = self._classes, self._pool
        reaching, wrong = classes.reaching(rule.clauses[:place]), classes.wrong(rule)
        reaching &= Clause(stem, label).bits
        good, bad = reaching & wrong & classes.members[label], reaching & ~wrong & ~classes.members[label]
        if not good:
            return None
        if pool.children:
            self._add_counts(good, bad, style)
        least, penalty = RULE_WEIGHT * classes.clause_cost, style.reward * style.caution
        conditions = pool.conjunction(good, bad, style.reward, penalty, self._costs(pool, style), least)
        return Clause(stem + conditions, label) if conditions else None

    def _costs(self, pool: Pool, style: Style) -> NDArray[np.float64]:
        costs = RULE_WEIGHT * pool.costs
        if style.barred_share:
            costs[self._random.random(len(costs))[pool.groups] < style.barred_share] = math.inf
        if style.is_plain and pool is self._pool:
            costs[~pool.is_plain] = math.inf
        return costs

    def _add_counts(self, good: int, bad: int, style: Style) -> None:
        """For one list: items that good rows have and bad ones lack, or the other way round."""
        children = self._pool.children
        items = children[min(self._pick(len(children)), self._pick(len(children)))]
        costs, reward = self._costs(items, style), style.reward
        for aim in (good, bad, reward, reward * style.caution), (bad, good, reward, reward):
            if conditions := items.conjunction(*aim, costs, 0.0):
                self._pool.add_count(Count(items.level, conditions), CUTS_OF_A_COUNT)

    def _add_tally(self) -> Iterator[None]:
        classes = self._classes
        label = self._pick(len(classes.members)) if len(classes.members) > 2 else 0
        if label not in self._talliers:
            good = classes.members[label]
            self._talliers[label] = Tallier(self._pool, good, classes.rows ^ good, self._random)
        if conditions := (yield from self._talliers[label].attempt()):
            self._pool.add(number_tests(Scale(Tally(self._pool.level, conditions)), MOST_TALLIED))

    def _descended(self, rule: Rule, changes: Callable[[Clause], Iterator[Conjunction]]) -> Work:
        """Makes the best change to each clause in turn, or drops it, until nothing is better."""
        length, before = self._classes.length, None
        while rule != before:
            before = rule
            for place in reversed(range(len(rule.clauses))):
                clause = rule.clauses[place]
                others = (rule.edited(place, place + 1, Clause(new, clause.label)) for new in changes(clause))
                rule = min([rule, rule.edited(place, place + 1), *others], key=length)
            defaults = (Rule(rule.clauses, label) for label in range(len(self._classes.members)))
            rule = min([rule, *defaults], key=length)
            yield rule
        return rule

    def _pruned(self, rule: Rule) -> Work:
        return self._descended(rule, _shortened)

    def _sharpened(self, rule: Rule) -> Work:
        """The pool has only some thresholds of each term. This tries those near the ones in use."""
        rule = yield from self._descended(rule, _shifted)
        for clause in rule.clauses:
            self._pool.add(clause.conditions)
        return (yield from self._pruned(rule))


def _shortened(clause: Clause) -> Iterator[Conjunction]:
    conditions = clause.conditions
    return combinations(conditions, len(conditions) - 1) if len(conditions) > 1 else iter(())


def _shifted(clause: Clause) -> Iterator[Conjunction]:
    for index, condition in enumerate(clause.conditions):
        before, after = clause.conditions[:index], clause.conditions[index + 1 :]
        yield from ((*before, other, *after) for other in neighbours(condition))
