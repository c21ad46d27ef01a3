"""The rule for `if`: a decision list whose branches are entries or constants that are right on some rows.

Each step takes a test that picks only rows on which one branch is right, and goes on with the other rows. A
few ways to do so are tried, and the cheapest kept. What the bank cannot give, a last branch or the one test
between two branches, becomes a goal. A list has far fewer branches than there are rows: it is never a table.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from operator import is_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.rules.fitted import Test
from stlisp.search.deduce.rules.tests import Tests, whole_bank
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.bank import Flags
from stlisp.search.enumerate.context import BITS_PER_COST, Goal, Term, doubt, most_gainful
from stlisp.search.enumerate.values import choice_bits, evidence
from stlisp.syntax.datum import Literal
from stlisp.types.terms import BOOL

IF_COST = 3
TRUTHS_SAVING = 4  # what an `and` or an `or` costs less than an `if` with constant branches
MOST_BRANCHES = 14
MOST_CONSTANTS = 14
BRANCHES_PER_PASS, PASSES = 3, 3
TICKS_PER_BRANCH = 60
TICKS_PER_STEP = 25_000
OPTIONS_TRIED = 3
BRANCHES_FITTED = 5  # those that get tests with fitted constants
DEAREST_LONE_STEP = 12  # that picks a single row
TEST_BITS_PER_BIT, SPARE_TEST_BITS = 1.3, 14  # longer tests are a table of the rows that they pick
EDGE_CASE_SHARE = 0.1
EFFORT_FOR_AN_EDGE_CASE = 1_000_000


class Branch(NamedTuple):
    rows: Flags  # where it is right
    cost: int
    make: Callable[[], Term]


class Step(NamedTuple):
    test: Test
    branch: Branch

    @property
    def cost(self) -> int:
        return IF_COST + self.test.cost + self.branch.cost


def branch(task: Task, test: Term, then: Term, otherwise: Term) -> Term:
    """An `if`, or between truths an `and` or an `or`."""
    write = task.write
    if task.goal.type == BOOL and write.has("and", "or", "not"):
        negated = write.negated(test)
        truths = [each.datum.value if isinstance(each.datum, Literal) else None for each in (then, otherwise)]
        if None not in truths:
            return test if truths[0] else negated
        if truths[0] is not None:
            return write.call("or", test, otherwise) if truths[0] else write.call("and", negated, otherwise)
        if truths[1] is not None:
            return write.call("or", negated, then) if truths[1] else write.call("and", test, then)
    return write.call("if", test, then, otherwise)


def decided(task: Task) -> Iterator[Term]:
    if len(task.goal.values) < 3 or task.bound <= IF_COST + 5:
        return
    constants = list(_constants(task))
    branches = sorted([*constants, *_entries(task, constants)], key=lambda each: each.cost)
    widest = max((each.rows.mean() for each in branches), default=0.0)
    if not widest or (widest < EDGE_CASE_SHARE and task.effort < EFFORT_FOR_AN_EDGE_CASE):
        return
    effort = task.effort // (1 if task.goal.type == BOOL else 3)
    tests = task.memory.tests
    if tests is None or tests.effort < effort:
        with whole_bank(task, task.context, effort) as bank:
            tests = task.memory.tests = Tests(task.write, bank, effort)
    lister = _Lister(task, tests, branches)
    everywhere = np.ones(len(task.goal.values), np.bool_)
    yield from lister.lists((), everywhere)
    yield from _with_open_test(task, branches)
    yield from lister.with_open_branch()


def _constants(task: Task) -> Iterator[Branch]:
    """Values that recur; and among many rows, one that does not, if all the others do."""
    values, counts = task.goal.values, Counter(task.goal.values)
    lone = sum(count == 1 for count in counts.values())
    for value, count in counts.most_common(MOST_CONSTANTS):
        is_supported = count > 1 or (lone == 1 and len(values) > 4)
        if is_supported and (literal := task.write.literal(task.goal.type, value, 2)):
            yield Branch(np.array([each == value for each in values]), literal.cost, partial(Term, *literal))


def _entries(task: Task, constants: list[Branch]) -> Iterator[Branch]:
    """In a few passes, those that explain most of the rows that are still unexplained, for their cost."""
    bank, goal = task.bank, task.goal
    if goal.type == BOOL:
        return
    entries = bank.entries(goal.type, 0, task.bound - IF_COST - 4, task.effort // TICKS_PER_BRANCH)
    agreement = bank.sample_agreement(entries, goal)
    entries, agreement = entries[some := agreement.any(axis=1)], agreement[some]
    worth, costs = _worth(goal, bank.sample), bank.costs(entries)
    is_lucky = (agreement.sum(axis=1) < 3) & (costs > 3)  # of so many entries, some hit a row or two
    price = BITS_PER_COST * (costs - 2) + np.log2(len(worth)) * is_lucky
    seen = {each.rows.tobytes(): each.cost for each in constants}
    for _ in range(PASSES):
        best = most_gainful(np.einsum("er,r->e", agreement, worth) - price, BRANCHES_PER_PASS)
        for entry in entries[best].tolist():
            rows, cost = bank.agreement(entry, goal), bank.cost(entry)
            if seen.get(rows.tobytes(), cost + 1) > cost and not rows.all():
                seen[rows.tobytes()] = cost
                yield Branch(rows, cost, partial(bank.term, entry))
        if not best:
            return
        worth *= ~agreement[best[0]]


def _worth(goal: Goal, rows: list[int]) -> NDArray[np.float64]:
    """In bits, how surprising it is to be right on each row."""
    counts = Counter(goal.values)
    alike = np.array([counts[goal.values[row]] for row in rows])
    content = np.array([evidence((goal.values[row],)) for row in rows])
    return np.asarray(content / alike + np.log2(len(goal.values) / alike))


class _Lister:
    def __init__(self, task: Task, tests: Tests, branches: list[Branch]) -> None:
        self._task, self._tests, self._branches = task, tests, branches
        self._most_steps = min(MOST_BRANCHES, max(2, len(task.goal.values) * 2 // 5)) - 1
        self._steps_left = self._most_steps + task.effort // TICKS_PER_STEP // 16
        self._reached: dict[bytes, int] = {}  # the least cost at which these rows were left
        self._greedy: list[Step] = []  # the best first step, the best after that, and so on
        self._is_covered = bool(np.any([each.rows for each in branches], axis=0).all())

    def lists(self, steps: tuple[Step, ...], left: Flags) -> Iterator[Term]:
        spent = sum(step.cost for step in steps) - TRUTHS_SAVING * (self._task.goal.type == BOOL)
        if last := next((each for each in self._branches if each.rows[left].all()), None):
            if term := self._written(steps, last.make(), left):
                yield term
        elif (
            len(steps) < self._most_steps
            and self._steps_left > 0
            and spent < self._reached.get(left.tobytes(), self._task.bound)
        ):
            self._reached[left.tobytes()] = spent
            self._steps_left -= 1
            options = self._options(left, self._task.bound - spent)
            if options and len(steps) == len(self._greedy) and all(map(is_, steps, self._greedy)):
                self._greedy.append(options[0])
            for step in options[: OPTIONS_TRIED if self._is_covered else 1]:
                yield from self.lists((*steps, step), left & ~step.test.rows)

    def with_open_branch(self) -> Iterator[Term]:
        """After all the steps that pick many rows for their cost, or after the first alone."""
        task = self._task
        worth = task.evidence / len(task.goal.values)
        sure = tuple(
            takewhile(lambda step: step.test.rows.sum() * worth > 2 * BITS_PER_COST * step.cost, self._greedy)
        )
        choices = {len(steps): steps for steps in (sure, tuple(self._greedy[:1])) if steps}
        for rank, steps in enumerate(choices.values()):
            left = ~np.any([step.test.rows for step in steps], axis=0)
            rows, share = np.flatnonzero(left).tolist(), (1 / 2 if left.mean() < 0.8 else 1 / 4) / 4**rank
            spent = sum(step.cost for step in steps)
            last = task.solve_on(rows, task.goal.select(rows), share, spent) if len(rows) > 1 else None
            if last and (term := self._written(steps, last, left)):
                yield term

    def _options(self, left: Flags, room: int) -> list[Step]:
        """Those that finish the list come first, and then those that pick most rows for their cost."""
        self._task.solver.meter.spend(TICKS_PER_STEP)
        useful = sorted(
            (each for each in self._branches if each.rows[left].any()),
            key=lambda each: -each.rows[left].sum(),
        )
        steps = [
            Step(test, each)
            for each in useful[:BRANCHES_FITTED]
            for test in self._tests.fitted(left, each.rows)
        ]
        steps += [Step(test, each) for each in useful for test in self._tests.within(left, each.rows)]
        cheapest: dict[bytes, Step] = {}
        for step in sorted(steps, key=lambda each: each.cost):
            if step.cost < room + TRUTHS_SAVING and (
                step.test.rows.sum() > 1 or step.cost <= DEAREST_LONE_STEP
            ):
                cheapest.setdefault(step.test.rows.tobytes(), step)
        return sorted(cheapest.values(), key=partial(self._promise, left))

    def _promise(self, left: Flags, step: Step) -> tuple[bool, float]:
        rest = left & ~step.test.rows
        last = next((each for each in self._branches if each.rows[rest].all()), None)
        return (False, step.cost + last.cost) if last else (True, step.cost / step.test.rows.sum())

    def _written(self, steps: tuple[Step, ...], last: Term, left: Flags) -> Term | None:
        bits = choice_bits([int(left.sum()), *(int(step.test.rows.sum()) for step in steps)])
        test_bits = BITS_PER_COST * sum(step.test.cost for step in steps)
        if test_bits > TEST_BITS_PER_BIT * bits + SPARE_TEST_BITS:
            return None
        for step in reversed(steps):
            if not (test := step.test.make()):
                return None
            arms = step.branch.make(), last
            last = branch(self._task, test, *(reversed(arms) if step.test.is_negated else arms))
        return Term(last.datum, last.cost, max(last.doubt, doubt(test_bits / BITS_PER_COST, bits)))


def _with_open_test(task: Task, branches: list[Branch]) -> Iterator[Term]:
    """Two branches that between them are right on every row."""
    pairs = [(a, b) for index, b in enumerate(branches) for a in branches[:index] if (a.rows | b.rows).all()]
    if pairs and task.goal.type != BOOL:
        first, second = min(pairs, key=lambda pair: pair[0].cost + pair[1].cost)
        rows = np.flatnonzero(first.rows != second.rows).tolist()
        goal = Goal(BOOL, tuple(first.rows[rows].astype(int).tolist()))
        if test := task.solve_on(rows, goal, 1 / 2, IF_COST + first.cost + second.cost):
            yield branch(task, test, first.make(), second.make())
