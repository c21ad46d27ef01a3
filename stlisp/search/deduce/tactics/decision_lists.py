"""The tactic for `if`: a decision list whose branches are entries or constants that are right on some rows.

This is unification of partial solutions, as in Alur, Radhakrishna and Udupa's EUSolver (2017). Each clause
has a test that picks only rows on which its branch is right, and leaves the others to the next. What the bank
cannot give, a last branch or the one test between two branches, becomes a hole. A list has far fewer clauses
than there are rows: it is never a table.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import is_
from typing import NamedTuple

import numpy as np

from stlisp.search.deduce.goal import Goal, most_gainful
from stlisp.search.deduce.information import choice_bits, doubt
from stlisp.search.deduce.rules import Attempts, any_type, tactic
from stlisp.search.deduce.specs import ANYTHING, Exact, Interval, OneOf, Residue, Spec
from stlisp.search.deduce.tactics.tests import Test, Tests
from stlisp.search.deduce.terms import Term, hole
from stlisp.search.enumerate.bank import Flags
from stlisp.search.grammar.costs import BITS_PER_COST, FORBIDDEN
from stlisp.syntax.datum import Literal
from stlisp.types.terms import BOOL

IF_COST = 3
TRUTHS_SAVING = 4  # what an `and` or an `or` costs less than an `if` with constant branches
MOST_CLAUSES = 14
BRANCHES_PER_PASS, PASSES = 3, 3
TICKS_PER_BRANCH, TICKS_PER_CLAUSE = 30, 25_000
OPTIONS_TRIED = 3
DEAREST_TEST = 24
DEAREST_LONE_CLAUSE = 12  # that picks a single row
TEST_BITS_PER_BIT, SPARE_TEST_BITS = 1.3, 14  # longer tests are a table of the rows that they pick


class Branch(NamedTuple):
    rows: Flags  # where it is right
    cost: int
    write: Callable[[], Term]


class Clause(NamedTuple):
    test: Test
    branch: Branch

    @property
    def cost(self) -> int:
        return IF_COST + self.test.cost + self.branch.cost


@tactic("if", any_type, Exact, OneOf, Interval, Residue, takes_errors=True)
def decision_list(goal: Goal[Spec]) -> Attempts:
    if len(goal.spec) < 3 or goal.bound <= IF_COST + 5:
        return
    constants = list(_constants(goal))
    if not (branches := sorted([*constants, *_entries(goal, constants)], key=lambda each: each.cost)):
        return
    tests, bound = goal.memo.get(Tests), min(goal.bound - IF_COST * (goal.spec.type != BOOL), DEAREST_TEST)
    if tests is None or 2 * tests.effort < goal.effort or tests.bound < bound:
        with goal.solver.whole_bank(goal, goal.context, goal.effort) as bank:
            tests = goal.memo[Tests] = Tests(goal.write, bank, goal.effort, bound)
    search = _ListSearch(goal, tests, branches)
    yield from search.lists((), np.ones(len(goal.spec), np.bool_))
    yield from _with_open_test(goal, branches)
    yield from search.with_open_branch()


def _conditional(goal: Goal[Spec], test: Term, then: Term, otherwise: Term) -> Term:
    """Writes an `if`, or between truths an `and` or an `or`."""
    write = goal.write
    first, second = (x.datum.value if isinstance(x.datum, Literal) else None for x in (then, otherwise))
    if goal.spec.type != BOOL or first is second is None:
        return write.call("if", test, then, otherwise)
    if first is not None and second is not None:
        short = test if first else write.negated(test)
    elif first is not None:
        short = write.call("or" if first else "and", test if first else write.negated(test), otherwise)
    else:
        short = write.call("or", write.negated(test), then) if second else write.call("and", test, then)
    return short if short.cost < FORBIDDEN else write.call("if", test, then, otherwise)


def _constants(goal: Goal[Spec]) -> Iterator[Branch]:
    """Gives the values that recur; and among many rows, one that does not, if all the others do."""
    spec, counts = goal.spec, Counter(goal.spec.values)
    lone = sum(count == 1 for count in counts.values())
    for value, count in counts.most_common(MOST_CLAUSES):
        constant = spec.select([spec.values.index(value)]).constant
        is_supported = constant is not None and (count > 1 or (lone == 1 and len(spec) > 4))
        if is_supported and (literal := goal.write.literal(spec.type, constant)).cost < FORBIDDEN:
            rows = np.array([each == value for each in spec.values])
            yield Branch(rows, literal.cost, partial(Term, *literal))


def _entries(goal: Goal[Spec], constants: list[Branch]) -> Iterator[Branch]:
    """In a few passes, finds the entries that explain most of the rows still unexplained, for their cost."""
    bank, spec = goal.bank, goal.spec
    if spec.type == BOOL:
        return
    entries = bank.entries(spec.type, 0, goal.bound - IF_COST - 4, goal.effort // TICKS_PER_BRANCH)
    is_right = spec.met_on_sample(bank, entries)
    entries, is_right = entries[some := is_right.any(axis=1)], is_right[some]
    worth, costs = spec.surprises(bank.sample), bank.costs(entries)
    is_lucky = (is_right.sum(axis=1) < 3) & (costs > 3)  # of so many entries, some hit a row or two
    price = BITS_PER_COST * (costs - 2) + np.log2(len(worth)) * is_lucky
    seen = {each.rows.tobytes(): each.cost for each in constants}
    for _ in range(PASSES):
        best = most_gainful(np.einsum("er,r->e", is_right, worth) - price, BRANCHES_PER_PASS)
        for entry in entries[best].tolist():
            rows, cost = spec.met_by(bank, entry), bank.cost(entry)
            if seen.get(rows.tobytes(), cost + 1) > cost and not rows.all():
                seen[rows.tobytes()] = cost
                yield Branch(rows, cost, partial(goal.term, entry))
        if not best:
            return
        worth *= ~is_right[best[0]]


def _only(spec: Spec, rows: Flags) -> Spec:
    pairs = zip(spec.values, rows, strict=True)
    return replace(spec, values=tuple([value if is_kept else ANYTHING for value, is_kept in pairs]))


class _ListSearch:
    """A depth-first search over the first few options for each clause."""

    def __init__(self, goal: Goal[Spec], tests: Tests, branches: list[Branch]) -> None:
        self._goal, self._tests, self._branches = goal, tests, branches
        self._most_clauses = min(MOST_CLAUSES, max(2, len(goal.spec) * 2 // 5)) - 1
        self._expansions_left = self._most_clauses + goal.effort // TICKS_PER_CLAUSE // 8
        self._reached: dict[bytes, int] = {}  # the least cost at which these rows were left
        self._greedy: list[Clause] = []  # the best first clause, the best after that, and so on
        self._is_covered = bool(np.any([each.rows for each in branches], axis=0).all())

    def lists(self, clauses: tuple[Clause, ...], left: Flags) -> Iterator[Term]:
        spent = sum(each.cost for each in clauses) - TRUTHS_SAVING * (self._goal.spec.type == BOOL)
        has_room = len(clauses) < self._most_clauses and self._expansions_left > 0
        if last := self._covering(left):
            yield from self._written(clauses, last.write(), left)
        elif has_room and spent < self._reached.get(left.tobytes(), self._goal.bound):
            self._reached[left.tobytes()] = spent
            self._expansions_left -= 1
            options = self._options(left, self._goal.bound - spent)
            if options and len(clauses) == len(self._greedy) and all(map(is_, clauses, self._greedy)):
                self._greedy.append(options[0])
            for clause in options[: OPTIONS_TRIED if self._is_covered else 1]:
                yield from self.lists((*clauses, clause), left & ~clause.test.rows)

    def with_open_branch(self) -> Iterator[Term]:
        """Leaves a hole after the clauses that pick many rows for their cost, or after the first alone."""
        spec = self._goal.spec
        worth = spec.evidence / len(spec)
        sure = tuple(
            takewhile(lambda c: c.test.rows.sum() * worth > 2 * BITS_PER_COST * c.cost, self._greedy)
        )
        for clauses in {len(each): each for each in (sure, tuple(self._greedy[:1])) if each}.values():
            if (left := ~np.any([each.test.rows for each in clauses], axis=0)).sum() > 1:
                yield from self._written(clauses, hole(_only(spec, left)), left)

    def _covering(self, rows: Flags) -> Branch | None:
        return next((each for each in self._branches if each.rows[rows].all()), None)

    def _options(self, left: Flags, room: int) -> list[Clause]:
        """Those that finish the list come first, and then those that pick most rows for their cost."""
        self._goal.bank.meter.spend(TICKS_PER_CLAUSE)
        widest = sorted(self._branches, key=lambda each: -each.rows[left].sum())
        useful = (each for each in widest if each.rows[left].any())
        clauses = (Clause(test, each) for each in useful for test in self._tests.within(left, each.rows))
        cheapest: dict[bytes, Clause] = {}
        for each in sorted(clauses, key=lambda each: each.cost):
            is_supported = each.test.rows.sum() > 1 or each.cost <= DEAREST_LONE_CLAUSE
            if is_supported and each.cost < room + TRUTHS_SAVING:
                cheapest.setdefault(each.test.rows.tobytes(), each)
        return sorted(cheapest.values(), key=partial(self._promise, left))

    def _promise(self, left: Flags, clause: Clause) -> tuple[bool, float]:
        last = self._covering(left & ~clause.test.rows)
        return (False, clause.cost + last.cost) if last else (True, clause.cost / clause.test.rows.sum())

    def _written(self, clauses: tuple[Clause, ...], last: Term, left: Flags) -> Iterator[Term]:
        bits = choice_bits([int(left.sum()), *(int(each.test.rows.sum()) for each in clauses)])
        test_cost = sum(each.test.cost for each in clauses)
        if BITS_PER_COST * test_cost <= TEST_BITS_PER_BIT * bits + SPARE_TEST_BITS:
            for test, branch in reversed(clauses):
                arms = branch.write(), last
                last = _conditional(self._goal, test.write(), *arms[:: -1 if test.is_negated else 1])
            yield last._replace(doubt=max(last.doubt, doubt(test_cost, bits)), is_enumerated=False)


def _with_open_test(goal: Goal[Spec], branches: list[Branch]) -> Iterator[Term]:
    """Leaves a hole for the test between the cheapest two branches that together are right on every row."""
    pairs = [(a, b) for index, b in enumerate(branches) for a in branches[:index] if (a.rows | b.rows).all()]
    if pairs and goal.spec.type != BOOL:
        first, second = min(pairs, key=lambda pair: pair[0].cost + pair[1].cost)
        test = _only(Exact(BOOL, tuple(first.rows.astype(int).tolist())), first.rows != second.rows)
        yield goal.write.call("if", test, first.write(), second.write())
