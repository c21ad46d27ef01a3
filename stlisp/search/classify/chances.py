"""Writes the chance of each class on a row, from the program that predicts its class.

A score's points are log-odds already. Any other program is read as a list of branches, and a branch's chances
are the shares of the classes among the training rows that take it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.classify.decision_list import TrainingSet
from stlisp.search.classify.points import POINTS, points_in
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.literals import rounded
from stlisp.search.kernels.arrays import Floats
from stlisp.search.predicates import columns
from stlisp.search.predicates.bits import as_bits
from stlisp.search.predicates.labels import labels_of
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Brackets, Datum, Literal, form
from stlisp.syntax.printer import flat

DIGITS = 3
RUNNER_UP = 0.98  # the largest ratio of another class's chance to that of the predicted one


class Chances(NamedTuple):
    """Holds bodies in the user's names, for a function with the arguments of the one that was learned."""

    classes: list[Datum]
    of_each: list[Datum]  # each gives a `Float`
    of_all: Datum  # gives a list of them


def chances_of(harness: Harness, candidate: Candidate) -> Chances:
    form_ = harness.problem.form
    calls = CallWriter(form_.scope)
    if candidate.stage == POINTS:
        classes, of_each, of_all = _of_score(candidate.body, calls)
    else:
        classes, of_each, of_all = _of_branches(harness, form_.with_locals(candidate.body), calls)
    public = form_.scope.to_public
    return Chances(list(map(public, classes)), list(map(public, of_each)), public(of_all))


def _of_score(body: Datum, calls: CallWriter) -> Chances:
    call, (sums, classes) = calls.call, zip(*points_in(body), strict=True)

    def share(own: Datum | str) -> Datum:
        odds = form("lambda", form("other"), call("exp", call("-", "other", own)))
        return call("/", Literal(1), call("sum", call("map", odds, POINTS)))

    def named(points: Datum, then: Datum) -> Datum:
        return form("let", form(form(POINTS, points)), then)

    of_each = [named(Brackets(sums), share(call("nth", Literal(n), POINTS))) for n in range(len(sums))]
    if len(sums) == 2:
        against = call("exp", call("-", POINTS)), call("exp", POINTS)
        of_each = [named(sums[0], call("/", Literal(1), call("+", Literal(1), odds))) for odds in against]
    of_all = named(Brackets(sums), call("map", form("lambda", form("own"), share("own")), POINTS))
    return Chances(list(classes), of_each, of_all)


def _of_branches(harness: Harness, body: Datum, calls: CallWriter) -> Chances:
    rows = np.arange(harness.scoring.data_end)
    classes, members = labels_of(harness, rows)
    training = TrainingSet(members, 0, harness.scoring.rows["weight"][rows])
    inputs = list(zip(harness.problem.form.arguments, harness.scoring.arguments[rows].T, strict=True))
    *tests, _ = branches = list(_Brancher(classes, calls).branches(body))

    def chosen(results: Sequence[Datum]) -> Datum:
        clauses = [(test, result) for (test, _), result in zip(tests, results, strict=False)]
        if len(clauses) > 1:
            return form("cond", *(form(*clause) for clause in clauses), form("else", results[-1]))
        return form("if", *clauses[0], results[-1]) if clauses else results[-1]

    numbered = chosen([Literal(number) for number in range(len(branches))])
    _, taken, has_run = columns.computed(harness, numbered, inputs, np.ones(len(rows), bool))
    prior = training.class_weights(training.rows) / training.total  # as if each branch had one more row
    table = [
        _shares(training.class_weights(as_bits(has_run & (taken == number))) + prior, label)
        for number, (_, label) in enumerate(branches)
    ]
    of_each = [chosen(column) for column in zip(*table, strict=True)]
    return Chances(classes, of_each, chosen(list(map(Brackets, table))))


def _shares(counts: Floats, leader: int) -> tuple[Datum, ...]:
    """Writes shares that add up to 1. The predicted class has the largest, as their readers assume."""
    others = np.delete(counts, leader)
    total = others.sum() + max(counts[leader], others.max(initial=0) / RUNNER_UP)
    shares = [rounded(each / total, DIGITS) for each in others]
    shares.insert(leader, rounded(1 - sum(shares), 3 * DIGITS))
    return tuple(map(Literal, shares))


class _Brancher:
    def __init__(self, classes: Sequence[Datum], calls: CallWriter) -> None:
        self._classes, self._calls = classes, calls
        self._numbers = {flat(each): number for number, each in enumerate(classes)}

    def branches(self, body: Datum) -> Iterator[tuple[Datum, int]]:
        """Gives tests, each with the class of the rows that it is the first to take. The last takes all."""
        name, parts = head(body), items(body)[1:]
        if name == "cond" and head(parts[0]) == "else":
            yield from self.branches(items(parts[0])[-1])
        elif name == "cond":
            yield from self.branches(form("if", *items(parts[0]), form("cond", *parts[1:])))
        elif name == "if" and flat(parts[1]) in self._numbers:
            yield from ((test, self._numbers[flat(parts[1])]) for test in _alternatives(parts[0]))
            yield from self.branches(parts[2])
        elif flat(body) in self._numbers:
            yield Literal(True), self._numbers[flat(body)]
        elif self._numbers.keys() != {"true", "false"}:
            yield from ((self._calls.call("=", body, each), n) for n, each in enumerate(self._classes))
        elif name in ("and", "or"):
            for part in parts[:-1]:
                test = part if name == "or" else self._calls.call("not", part)
                yield test, self._numbers[flat(Literal(name == "or"))]
            yield from self.branches(parts[-1])
        else:
            yield from self.branches(form("if", body, Literal(True), Literal(False)))


def _alternatives(test: Datum) -> Sequence[Datum]:
    return items(test)[1:] if head(test) == "or" else [test]
