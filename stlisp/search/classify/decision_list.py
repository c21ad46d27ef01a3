"""Defines decision lists (Rivest, 1987), scores them, and writes them as source.

The score is a two-part description length (Rissanen, 1978): the bits for the list, and the bits for the rows
that it gets wrong.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, groupby
from operator import and_
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.search.grammar.calls import joined
from stlisp.search.grammar.expressions import head, items
from stlisp.search.predicates.bits import as_truths
from stlisp.search.predicates.conditions import Condition, code_length_of, size_of
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.syntax.datum import Datum, Literal, form

# A search discounts the bits that spell a rule, so that it tries clauses that barely pay their way.
RULE_WEIGHT = 0.7
FIRST_MISTAKE, LEAST_PER_MISTAKE = 3.0, 0.1
REQUIRED_ROW = 64.0  # the bits for a mistake on a row that must be right

Conjunction: TypeAlias = tuple[Condition, ...]
Conjunctions: TypeAlias = Sequence[Sequence[Condition]]


def shortened(conditions: Conjunction) -> Iterator[Conjunction]:
    return combinations(conditions, len(conditions) - 1) if len(conditions) > 1 else iter(())


def changed(
    conditions: Conjunction, others: Callable[[Condition], Iterator[Condition]]
) -> Iterator[Conjunction]:
    """Gives the conjunction with one of its conditions replaced, in every way that `others` offers."""
    for index, condition in enumerate(conditions):
        yield from ((*conditions[:index], other, *conditions[index + 1 :]) for other in others(condition))


@dataclass(frozen=True)
class Clause:
    conditions: Conjunction
    label: int

    @cached_property
    def bits(self) -> int:
        return reduce(and_, (condition.bits for condition in self.conditions), -1)

    @cached_property
    def code_length(self) -> float:
        return code_length_of(self.conditions)

    @cached_property
    def size(self) -> int:
        return sum(map(size_of, self.conditions))


class DecisionList(NamedTuple):
    """Gives the class of the first clause whose conditions all hold, or else the default."""

    clauses: tuple[Clause, ...]
    default: int

    @property
    def size(self) -> int:
        return sum([clause.size for clause in self.clauses])

    def edited(self, first: int, end: int, *clauses: Clause) -> "DecisionList":
        return DecisionList((*self.clauses[:first], *clauses, *self.clauses[end:]), self.default)


class TrainingSet:
    """Holds the rows of each class, and the rows that must be right, as bit sets.

    Uneven weights are scaled to add up to Kish's effective number of rows, so a heavy row is not mistaken
    for the evidence of many.
    """

    def __init__(self, members: Sequence[int], required: int, weights: NDArray[np.float64]) -> None:
        self.members, self.required = members, required
        self.rows = sum(members)
        self.count = self.rows.bit_count()
        self.clause_length = 1 + math.log2(len(members))
        self.is_weighted = bool(np.ptp(weights))
        self.weights = weights * (weights.sum() / np.square(weights).sum())
        self.total = self.weight(self.rows)

    def weight(self, rows: int) -> float:
        return float(self.weights @ as_truths(rows, self.count)) if self.is_weighted else rows.bit_count()

    def class_weights(self, rows: int) -> NDArray[np.float64]:
        return np.array([self.weight(rows & each) for each in self.members], np.float64)

    def commonest(self, rows: int) -> int:
        return int(self.class_weights(rows).argmax())

    def reaching(self, clauses: Sequence[Clause]) -> int:
        """Returns the rows that none of the clauses takes."""
        left = self.rows
        for clause in clauses:
            left &= ~clause.bits
        return left

    def wrong(self, rule: DecisionList) -> int:
        right = self.members[rule.default]
        for clause in reversed(rule.clauses):
            right ^= (right ^ self.members[clause.label]) & clause.bits
        return right ^ self.rows

    def rule_length(self, rule: DecisionList) -> float:
        return sum([clause.code_length + self.clause_length for clause in rule.clauses])

    def mistakes_length(self, mistakes: float, rows: float) -> float:
        """Returns the bits that say how many rows are wrong, which they are, and what their classes are."""
        others = max(1, len(self.members) - 1)
        worst = rows * others // (others + 1)  # past guessing, more mistakes would seem to cost less
        counted = min(mistakes, worst)
        ways = math.lgamma(rows + 1) - math.lgamma(counted + 1) - math.lgamma(rows - counted + 1)
        number = 2 * math.log2(1 + mistakes) + FIRST_MISTAKE * min(mistakes, 1)
        return number + ways / math.log(2) + mistakes * max(math.log2(others), LEAST_PER_MISTAKE)

    def total_length(self, rule: DecisionList) -> float:
        wrong = self.wrong(rule)
        required = self.weight(wrong & self.required) * REQUIRED_ROW if self.required else 0
        return (
            RULE_WEIGHT * self.rule_length(rule)
            + self.mistakes_length(self.weight(wrong), self.total)
            + required
        )

    def full_length(self, rule: DecisionList) -> float:
        """Returns the bits to compare with a score's: the classes may be coded branch by branch instead."""
        left, by_branch = self.rows, 0.0
        for bits in *(clause.bits for clause in rule.clauses), self.rows:
            by_branch += _classes_length(self.class_weights(left & bits))
            left &= ~bits
        mistakes = self.mistakes_length(self.weight(self.wrong(rule)), self.total)
        return self.rule_length(rule) + min(mistakes, by_branch)


def _classes_length(counts: NDArray[np.float64]) -> float:
    """Returns the bits for the classes of rows with these counts, in Krichevsky and Trofimov's code."""
    half = len(counts) / 2
    each = sum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in counts)
    return (math.lgamma(counts.sum() + half) - math.lgamma(half) - each) / math.log(2)


def unparse(rule: DecisionList, labels: Sequence[Datum], writer: ConditionWriter) -> Datum:
    runs = [
        (labels[label], _unabsorbed([clause.conditions for clause in clauses]))
        for label, clauses in groupby(rule.clauses, lambda clause: clause.label)
    ]
    default = labels[rule.default]
    if truth_of(default) is not None:
        return _as_condition(runs, default, writer)
    branches = [(_any_of(clauses, writer, False), label) for label, clauses in runs]
    if len(branches) > 1:
        return form("cond", *(form(*branch) for branch in branches), form("else", default))
    return form("if", *branches[0], default) if branches else default


def _unabsorbed(clauses: Conjunctions) -> Conjunctions:
    """Drops repeated conditions, and conjunctions that a shorter one absorbs: `a or (a and b)` is `a`."""
    kept: list[Sequence[Condition]] = []
    for clause in sorted((list(dict.fromkeys(each)) for each in clauses), key=len):
        if not any(set(shorter) <= set(clause) for shorter in kept):
            kept.append(clause)
    return kept


def truth_of(datum: Datum) -> bool | None:
    return datum.value if isinstance(datum, Literal) and isinstance(datum.value, bool) else None


def _as_condition(
    runs: Sequence[tuple[Datum, Conjunctions]], default: Datum, writer: ConditionWriter
) -> Datum:
    body = default
    for label, clauses in reversed(runs):
        if truth_of(body) is None or truth_of(body) != truth_of(label):
            test = _any_of(clauses, writer, negated=not truth_of(label))
            connective = "or" if truth_of(label) else "and"
            body = test if truth_of(body) is not None else _flattened(connective, [test, body])
    return body


def _flattened(connective: str, operands: Sequence[Datum]) -> Datum:
    return joined(
        connective,
        (part for each in operands for part in (items(each)[1:] if head(each) == connective else [each])),
    )


def _any_of(clauses: Conjunctions, writer: ConditionWriter, negated: bool) -> Datum:
    """Writes that one of the conjunctions holds or, if negated, that none does."""
    either, both = ("and", "or") if negated else ("or", "and")

    def signed(conditions: Sequence[Condition]) -> list[Condition]:
        return [each.opposite if negated else each for each in conditions]

    operands = writer.connected(either, signed([clause[0] for clause in clauses if len(clause) == 1]))
    for shared, rests in _factored([clause for clause in clauses if len(clause) > 1]):
        alternatives = [_any_of(rests, writer, negated)] if rests else []
        operands.append(_flattened(both, [*writer.connected(both, signed(shared)), *alternatives]))
    return _flattened(either, operands)


def _factored(clauses: Conjunctions) -> Iterator[tuple[Sequence[Condition], Conjunctions]]:
    """Takes a condition out of the conjunctions that share it, if all do or they are pairs."""
    while clauses:
        shares = Counter(each for clause in clauses for each in clause)
        common = [each for each, count in shares.items() if count == len(clauses) > 1]
        sharing = clauses if common else [clause for clause in clauses if len(clause) == 2]
        for condition, count in Counter(each for clause in sharing for each in clause).most_common(1):
            if count > 1:
                chosen = [clause for clause in sharing if condition in clause]
                yield [condition], [[each for each in clause if each is not condition] for clause in chosen]
                clauses = [clause for clause in clauses if clause not in chosen]
                break
        else:
            yield from ((clause, ()) for clause in clauses)
            return
