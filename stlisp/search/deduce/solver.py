"""Finds an expression for a goal: in a bank, or by rules that split the goal into smaller ones.

An attempt has an effort, in ticks. It grows a bank for that long, and gives each rule's smaller goals a share
of it. A goal in a new context is attempted at rising efforts, so an easy one ends early. An expression bounds
the cost of those that are looked for after it. A bank sees only a sample of the rows; a row that refutes one
of its entries joins the sample, and the attempt starts again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.context import BITS_PER_COST, Context, Goal, Leaf, Term, doubt, varied
from stlisp.search.enumerate.layout import NONE, Numbers
from stlisp.search.enumerate.meter import Meter
from stlisp.search.enumerate.operations import MOST_OTHER_LEAVES, Vocabulary
from stlisp.search.enumerate.values import Column, evidence, extent_of, is_error, size_of
from stlisp.search.grammar.naming import name_for, unused
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import BOOL, Type

if TYPE_CHECKING:
    from stlisp.search.deduce.rules.tests import Tests

GROWTH = 4  # of the effort, from one attempt to the next
LEAST_EFFORT = 100_000  # for the rules to be tried
LEAST_BANK_EFFORT = 20_000
OVERSPENDING = 3  # once its rules have taken this many times a task's effort, the later ones get less
TICKS_PER_TASK = 40_000  # what the rules themselves take
MOST_ROWS = 192
ROWS_KEPT_IN_ORDER = 64
SAMPLE_ROWS, MOST_SAMPLE_ROWS = 10, 32
SAMPLE_BITS = 36
MOST_COUNTEREXAMPLES = 64
PATIENCE = 10  # restarts: one for each that comes before the rules were tried, and five for one after
ALLOWANCE = 16  # the cost by which an expression may exceed the evidence for it
PLAIN_COST = 8  # a dearer entry may be a way round a constant, so the rules still get their first try
LONG_TEST = 20  # past this cost, a test is often only a list of the exceptions
SCANNED_FLOATS = 20_000


class Rule(NamedTuple):
    """It is tried on a goal whose type it `suits`, if the functions that it `needs` are blocks."""

    propose: "Proposer"
    suits: Callable[[Type], bool]
    needs: tuple[str, ...] = ()
    least_effort: int = LEAST_EFFORT
    takes_errors: bool = False  # whether it copes with rows that must raise


class Solver:
    def __init__(self, vocabulary: Vocabulary, meter: Meter, rules: Sequence[Rule]) -> None:
        self.vocabulary, self.meter, self.writer = vocabulary, meter, Writer(vocabulary)
        primitives = vocabulary.primitives
        self.rules = [rule for rule in rules if all(map(primitives.cost_of, rule.needs))]
        self.failures: dict[int, tuple[int, int]] = {}  # by a goal's hash: the effort and the bound
        self._banks: list[Bank] = []

    @contextmanager
    def bank(self, context: Context, sample: Sequence[int], largest: int, effort: int) -> Iterator[Bank]:
        outer = self._banks[-1] if self._banks else None
        with Bank(self.vocabulary, self.meter, context, sample, largest, effort, outer) as bank:
            self._banks.append(bank)
            try:
                yield bank
            finally:
                self._banks.pop()

    def solve(self, context: Context, goal: Goal, effort: int, bound: int) -> Term | None:
        """The expression is right on the rows that were used, which past MOST_ROWS are not all."""
        rows = context.distinct_rows(goal)
        others = len(context.leaves) - self.vocabulary.language.arguments
        if not rows or effort < LEAST_BANK_EFFORT or bound <= 1 or others > MOST_OTHER_LEAVES:
            return None
        if len(rows) > MOST_ROWS:
            rows = [*rows[:ROWS_KEPT_IN_ORDER], *varied(rows[ROWS_KEPT_IN_ORDER:], goal.values)][:MOST_ROWS]
        context, goal = context.select(rows), goal.select(rows)
        sample, best = self.sample(context, goal), None
        for step in range(max(0, int(math.log(effort / LEAST_EFFORT, GROWTH))), -1, -1):
            if term := self.attempt(context, goal, sample, effort // GROWTH**step, bound):
                best, bound = term, term.cost
                if term.is_enumerated or not term.doubt:
                    break
        return best

    def attempt(
        self,
        context: Context,
        goal: Goal,
        sample: list[int],
        effort: int,
        bound: int,
        kind: "Callable[..., Task] | None" = None,
    ) -> Term | None:
        """Adds counterexamples to `sample`. `kind` makes the task."""
        key = hash(
            (goal.values, self._number(goal.type), *((leaf.values, leaf.cost) for leaf in context.leaves))
        )
        tried_effort, tried_bound = self.failures.get(key, (0, 0))
        if effort <= tried_effort and bound <= tried_bound:
            return None
        term, patience = None, PATIENCE
        while term is None and patience > 0:
            with self.bank(context, sample, max(map(size_of, goal.values)), effort) as bank:
                task = (kind or Task)(self, bank, goal, effort, bound, Memory())
                term = task.run(stops_if_refuted=patience > 1)
            new = list(dict.fromkeys(bank.counterexamples))[: min(3, MOST_COUNTEREXAMPLES - len(sample))]
            sample += new
            patience -= 1 if task.was_refuted else PATIENCE // 2 if new else PATIENCE
        if term is None:
            self.failures[key] = effort, bound
        return term

    def sample(self, context: Context, goal: Goal) -> list[int]:
        """Enough rows to tell programs apart: varied in their results, and not the largest."""
        count = len(goal.values)
        sizes = [
            sum(extent_of(leaf.type, leaf.values[row]) for leaf in context.leaves if leaf.cost)
            for row in range(count)
        ]
        usual = sorted(sizes)[count * 2 // 3]
        chance = np.random.default_rng(self.meter.run.random_state(count))
        rows = varied(
            sorted(chance.permutation(count).tolist(), key=lambda row: sizes[row] > usual), goal.values
        )
        size = SAMPLE_ROWS
        while size < MOST_SAMPLE_ROWS and evidence(goal.select(rows[:size]).values) < SAMPLE_BITS:
            size += 2
        return rows if count <= size + 2 else rows[:size]

    def _number(self, term: Type) -> int:
        return self.vocabulary.numbers.get(term, NONE)


@dataclass
class Memory:
    """What the tasks of one bank share. A goal has the effort and the bound that it was tried with."""

    goals: dict[Goal, tuple[int, int, Term | None]] = field(default_factory=dict)
    tests: "Tests | None" = None


class Task:
    """One goal in one bank: all that a rule is given. `bound` falls as expressions are found."""

    def __init__(
        self, solver: Solver, bank: Bank, goal: Goal, effort: int, bound: int, memory: Memory
    ) -> None:
        self.solver, self.bank, self.goal, self.effort = solver, bank, goal, effort
        self.context, self.write = bank.context, solver.writer
        self.evidence = evidence(goal.values)
        self.bound = min(bound, ALLOWANCE + int(self.evidence / BITS_PER_COST))
        self.was_refuted = False
        self.memory = memory

    def run(self, stops_if_refuted: bool = False) -> Term | None:
        best = self.enumerated(stops_if_refuted)
        self.was_refuted = stops_if_refuted and bool(self.bank.counterexamples)
        if self.was_refuted:
            return best
        if best and best.cost < self.bound and self.accepts(best):
            self.bound = best.cost
        else:
            best = None
        is_settled = best is not None and (best.cost <= PLAIN_COST or self.effort > GROWTH * LEAST_EFFORT)
        for term in self.proposals(only_constants=is_settled or self.effort < LEAST_EFFORT):
            if term.cost < self.bound and self.accepts(term):
                best, self.bound = term, term.cost
        return best and self.doubted(best)

    def doubted(self, term: Term) -> Term:
        """With the doubt that its whole cost casts on it."""
        if len(set(self.goal.values)) == 1:
            return term
        surcharge = max(0, term.cost - LONG_TEST) if self.goal.type == BOOL else 0
        return term._replace(doubt=max(term.doubt, doubt(term.cost + 2 * surcharge, self.evidence)))

    @property
    def is_first(self) -> bool:
        """Whether its goal is the one that the bank was made for."""
        return self.goal not in self.memory.goals

    def accepts(self, term: Term) -> bool:
        return True

    def solve(self, term: Type, values: Column, share: float, spent: int) -> Term | None:
        """A goal in the same context, for an expression whose other parts cost `spent`."""
        goal, effort, bound = Goal(term, values), int(self.effort * share), self.bound - spent
        tried_effort, tried_bound, found = self.memory.goals.get(goal, (-1, 0, None))
        is_new = effort > tried_effort or (bound > tried_bound and not found)
        if bound > 1 and goal != self.goal and is_new and not (found and not found.doubt):
            self.memory.goals[goal] = effort, bound, found
            limit = min(bound, found.cost) if found else bound
            found = Task(self.solver, self.bank, goal, effort, limit, self.memory).run() or found
            self.memory.goals[goal] = effort, bound, found
        return found if found and found.cost < bound else None

    def solve_in(self, context: Context, goal: Goal, share: float, spent: int) -> Term | None:
        return self.solver.solve(context, goal, int(self.effort * share), self.bound - spent)

    def solve_on(self, rows: Sequence[int], goal: Goal, share: float, spent: int) -> Term | None:
        """A goal that has values for only these rows."""
        if len(rows) == len(self.goal.values):
            return self.solve(*goal, share, spent)
        return self.solve_in(self.context.select(rows), goal, share, spent)

    def entries(self, term: Type, share: float, most: int | None = None) -> Numbers:
        """Those that could be a part of a cheaper expression."""
        return self.bank.entries(term, int(self.effort * share), self.bound - 2, most)

    def variables(self, *columns: tuple[Type, Sequence[object], str]) -> list[Leaf]:
        """New ones, each with the name asked for if it is free, or without one a name that suits its type."""
        taken, made = {*self.solver.vocabulary.primitives.reserved, *self.context.names}, []
        for term, values, wish in columns:
            name = unused(tuple(wish.split()), taken) if wish else name_for(term, taken)
            taken.add(name)
            made.append(Leaf(Symbol(name), term, 1, tuple(values)))
        return made

    def enumerated(self, stops_if_refuted: bool) -> Term | None:
        bank, refuted = self.bank, set()
        for _ in bank.deepen(self.goal.type, self.effort, self.bound):
            for entry in self._matches():
                if entry not in refuted and bank.cost(entry) < self.bound:
                    agreement = bank.agreement(entry, self.goal)
                    if agreement.all():
                        return bank.term(entry)
                    refuted.add(entry)
                    bank.counterexamples.append(int(agreement.argmin()))
                    if stops_if_refuted:
                        return None
        return None

    def _matches(self) -> list[int]:
        """The entries that fit the sample. Floats that match within the tolerance may have other hashes."""
        bank, goal = self.bank, self.goal
        found = bank.find(goal.type, bank.sampled(goal.values)[None])
        if self.solver.vocabulary.shape(goal.type) != NONE:
            entries = bank.entries(goal.type, most=SCANNED_FLOATS + self.effort // 16)
            found = np.append(entries[bank.sample_agreement(entries, goal).all(axis=1)][:1], found)
        return [entry for entry in found.tolist() if entry != NONE]

    def proposals(self, only_constants: bool) -> Iterator[Term]:
        values = self.goal.values
        if len(set(values)) == 1 and (literal := self.write.literal(self.goal.type, values[0], len(values))):
            yield literal
            if len(values) > 1:
                return
        if only_constants:
            return
        self.solver.meter.spend(TICKS_PER_TASK)
        raises, meter = any(map(is_error, values)), self.solver.meter
        effort, began = self.effort, meter.ticks
        for rule in self.solver.rules:
            spent = meter.ticks - began + 1
            self.effort = effort * min(OVERSPENDING * effort, spent) // spent
            is_affordable = self.effort >= rule.least_effort
            if is_affordable and rule.suits(self.goal.type) and (rule.takes_errors or not raises):
                yield from rule.propose(self)
        self.effort = effort


Proposer: TypeAlias = Callable[[Task], Iterator[Term]]
