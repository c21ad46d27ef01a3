"""Runs the searches for decision lists and for scores of points as a strategy, and chooses the result.

The search depends only on the seed, so the state to save is how far it has come, and loading replays it.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from stlisp.search.classify.decision_list import Clause, DecisionList, TrainingSet, truth_of, unparse
from stlisp.search.classify.points import POINTS, Indicator, ScoreWriter
from stlisp.search.classify.pool import Pool
from stlisp.search.classify.search import ListSearch
from stlisp.search.classify.stepwise import MOST_CLASSES, ScoreSearch
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.kernels.arrays import Floats
from stlisp.search.kernels.clock import clock
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.predicates.columns import Words
from stlisp.search.predicates.features import FeatureExtractor
from stlisp.search.predicates.labels import labels_of
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.search.problem.from_form import FEWEST_ROWS_TO_HOLD_OUT
from stlisp.search.progress import RULES_STAGE, Candidate
from stlisp.search.run import Run
from stlisp.search.saved_state import counts_in
from stlisp.search.strategy import Arrays
from stlisp.syntax.printer import flat

MOST_ROWS = 150_000  # of `:data` to learn from; more would teach a short rule nothing
SECONDS_PER_STEP = 0.03
SMALL_RULE = 2  # an exact rule of this size ends the search before the features are extracted thoroughly
CRISP_RULE = 4  # an exact rule of this size leaves no hope for a score
MOVES_BEFORE_SCORE, MOVES_BEFORE_THOROUGH = 2, 40
RUNNERS_UP, PRUNINGS = 8, 4
BY_CHANCE = "with so many columns and so few rows, this rule may fit by chance; test it on other rows"


class _Chosen(NamedTuple):
    merit: tuple[float, ...]
    rule: DecisionList
    candidate: Candidate


class _Scored(NamedTuple):
    length: float
    is_list: bool  # whether a list of one clause says the same
    candidate: Candidate


class ClassLearner:
    stage = RULES_STAGE

    def __init__(self, run: Run) -> None:
        self._run, self._writer = run, ConditionWriter(run.harness)
        self._random = np.random.default_rng(run.random_state())
        self._rows = self._sample()
        self._labels, members = labels_of(run.harness, self._rows)
        self._training = TrainingSet(members, self._required(), self._weights())
        self._constant = DecisionList((), self._training.commonest(self._training.rows))
        self._front: dict[int, tuple[float, DecisionList]] = {}  # the best rule of each size, with its length
        self._proposed: dict[str, Candidate] = {}
        self._chosen: _Chosen | None = None
        self._list_length = math.inf  # of the shortest description by a list
        self._width = 0  # the number of plain features
        self._score: _Scored | None = None
        run.archive.mark_simplified(POINTS)  # a term may rank rows without changing any row's class
        if not self._training.required and run.problem.settings.goal is None:
            run.archive.is_chance = self._is_chance
        self._trajectory = self._search()
        self._scored = self._to_replay = 0

    def _sample(self) -> Words:
        scoring = self._run.harness.scoring
        data = np.arange(scoring.examples_end, scoring.data_end)
        if len(data) > MOST_ROWS:
            data = self._random.choice(data, MOST_ROWS, replace=False)
        return np.concatenate([np.arange(scoring.examples_end), data])

    def _required(self) -> int:
        """Returns the rows that must be right: the examples, or all if they are few or the goal is 0."""
        problem = self._run.problem
        is_few = not problem.holdout and len(problem.data) < FEWEST_ROWS_TO_HOLD_OUT
        return (1 << (len(self._rows) if is_few or problem.settings.goal == 0 else len(problem.examples))) - 1

    def _weights(self) -> Floats:
        """Returns the rows' weights, which are even if the goal is to get every row right."""
        weights: Floats = self._run.harness.scoring.rows["weight"][self._rows]
        return np.ones(len(weights)) if self._run.problem.settings.goal == 0 else weights

    @numpy_settings()
    def step(self) -> bool:
        run, began = self._run, clock()
        for is_scored in self._trajectory:
            self._scored += is_scored
            run.count(is_scored and self._scored > self._to_replay)
            if run.stop or not run.allowance or (is_scored and clock() - began > SECONDS_PER_STEP):
                return True
        return False

    def save(self) -> Arrays:
        return {"scored": np.array([max(self._scored, self._to_replay)])}

    def load(self, state: Arrays) -> None:
        [self._to_replay] = counts_in(state, 1, "scored")

    def _search(self) -> Iterator[bool]:
        """Gives True for each rule that it scores, and False for a pause."""
        training, best = self._training, self._constant
        self._consider(best)
        yield True
        for is_thorough in False, True:
            if not training.wrong(best) and best.size <= SMALL_RULE:
                break
            extractor = FeatureExtractor(self._run.harness, self._rows, is_thorough)
            yield from (False for _ in extractor.run())
            self._width = self._width or len(extractor.root.features)
            pool = Pool(extractor.root)
            yield from (False for _ in pool.fill())
            search = ListSearch(pool, training, self._random, best)
            yield from self._lists(search, MOVES_BEFORE_SCORE)
            yield from self._scores(pool, search.best)
            yield from self._lists(search, MOVES_BEFORE_THOROUGH if extractor.is_incomplete else math.inf)
            best = search.best
            if not extractor.is_incomplete:
                break
        runners_up = [rule for _, rule in sorted(self._front.values(), key=lambda entry: entry[0])]
        for rule in chain(runners_up[:RUNNERS_UP], islice(self._prunings(best), PRUNINGS)):
            self._propose(rule)
            yield True

    def _lists(self, search: ListSearch, most_moves: float) -> Iterator[bool]:
        for rule in search.run(most_moves):
            if rule is not None:
                self._consider(rule)
            yield rule is not None

    def _scores(self, pool: Pool, best: DecisionList) -> Iterator[bool]:
        """Seeks a score of points, with the list's clauses among its terms, unless a short list is exact."""
        training = self._training
        is_crisp = not training.wrong(best) and best.size <= CRISP_RULE
        if training.required or is_crisp or not 1 < len(self._labels) <= MOST_CLASSES or not pool.conditions:
            return
        yield from self._score_search.run(pool, (clause.conditions for clause in best.clauses))
        terms, is_list = self._score_search.best.terms, False
        if len(terms) == 1 and isinstance(terms[0], Indicator):  # it may be a list with a rounder threshold
            sides = terms[0].bits, training.rows ^ terms[0].bits
            inside, outside = map(training.commonest, sides)
            is_list = inside != outside
            self._propose(DecisionList((Clause(terms[0].conditions, inside),) * is_list, outside))
        if terms:
            score, length = self._score_search.finished()
            writer = ScoreWriter(self._writer, CallWriter(self._run.problem.form.scope))
            if self._run.harness.admits(body := writer.body(score, self._labels)):
                self._score = _Scored(length, is_list, self._run.propose(body, POINTS))
                self._choose()
        yield True

    @cached_property
    def _score_search(self) -> ScoreSearch:
        """Measures points against false, or else against the commonest class."""
        truths = list(map(truth_of, self._labels))
        weights = [each.bit_count() for each in self._training.members]
        base = truths.index(False) if False in truths else int(np.argmax(weights))
        random = np.random.default_rng(self._run.random_state(1))
        return ScoreSearch(self._training, base, self._width, random)

    def _prunings(self, rule: DecisionList) -> Iterator[DecisionList]:
        """Gives the list without the clause that is missed least, then without the next, and so on."""
        while rule.clauses:
            shorter = (rule.edited(place, place + 1) for place in range(len(rule.clauses)))
            yield (rule := min(shorter, key=self._training.total_length))

    def _consider(self, rule: DecisionList) -> None:
        length = self._training.total_length(rule)
        if length < self._front.get(rule.size, (math.inf,))[0]:
            is_best = all(length < other for other, _ in self._front.values())
            self._front[rule.size] = length, rule
            if is_best:
                self._propose(rule)

    def _propose(self, rule: DecisionList) -> None:
        run, body = self._run, unparse(rule, self._labels, self._writer)
        if flat(body) not in self._proposed:
            candidate = self._proposed[flat(body)] = run.propose(body, RULES_STAGE)
            merit = self._merit(rule, candidate)
            if self._chosen is None or merit < self._chosen.merit:
                self._chosen = _Chosen(merit, rule, candidate)
                run.archive.remark("chance", BY_CHANCE if self._may_be_chance(rule) else None)
            self._list_length = min(self._list_length, self._training.full_length(rule))
            self._choose()

    def _may_be_chance(self, rule: DecisionList) -> bool:
        """Says whether a wide table's few rows are fitted by a rule that is longer than their classes."""
        training = self._training
        is_wide = bool(training.required and self._run.problem.data) and self._width > training.count
        return is_wide and training.rule_length(rule) > training.full_length(self._constant)

    def _choose(self) -> None:
        """Prefers the best list, or the score if it describes the rows in fewer bits."""
        archive, chosen, score = self._run.archive, self._chosen, self._score
        if archive.best is None or archive.best.stage not in (RULES_STAGE, POINTS) or not chosen:
            return
        wins = score and archive.meets_requirements(score.candidate) and self._beats(score, chosen.rule)
        archive.prefer((score if score and wins else chosen).candidate)

    def _beats(self, score: _Scored, rule: DecisionList) -> bool:
        """Compares a score with the shortest list, or only with a constant if no list predicts better."""
        if not rule.clauses:
            return score.length < self._training.full_length(rule)
        return not score.is_list and score.length < self._list_length

    def _merit(self, rule: DecisionList, candidate: Candidate) -> tuple[float, ...]:
        """Ranks a list, the smaller the better, by its description length over all rows as the machine ran
        them.

        The rule's bits count in full here, or a clause for a few noisy rows would pay its way.
        """
        run, training = self._run, self._training
        unmet = not run.archive.meets_requirements(candidate), candidate.wrong
        if training.required == training.rows:
            return *unmet, candidate.loss, candidate.size
        share = np.average(run.verifier.errors != 0, weights=run.harness.scoring.rows["weight"])
        return *unmet, training.rule_length(rule) + self._mistakes_length(
            float(share), len(run.verifier.errors)
        )

    def _mistakes_length(self, share: float, count: int) -> float:
        """Returns the bits for being wrong on a share of so many rows, weighted as the sample is."""
        rows = count * self._training.total / self._training.count
        return self._training.mistakes_length(share * rows, rows)

    def _is_chance(self, candidate: Candidate) -> bool:
        """Says whether another stage's program takes more bits than it saves on the best rule's mistakes."""
        if candidate.stage in (RULES_STAGE, POINTS) or not self._chosen or not 0 < candidate.loss <= 1:
            return False
        code, prior = self._run.verifier.load(candidate.body), self._run.harness.prior
        length = prior.length(prior.derivation(code.body, code.parameters).steps)
        mistakes = self._mistakes_length(candidate.loss, len(self._run.problem.data))
        return (length.structure + length.literals) / BIT + mistakes >= self._list_length
