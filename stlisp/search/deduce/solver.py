"""Finds a term that meets a spec: in a bank, or top-down, by rules that leave holes with smaller specs.

Top-down propagation of specs meets bottom-up enumeration as in Lee's Duet (2021). Each term that is found
bounds the cost of those that are looked for after it. The solver alone deals out effort, as `effort` says.

A bank sees only a sample of the rows. The search is counterexample-guided: a row that refutes one of the
bank's entries joins the sample, and the attempt starts again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from stlisp.search.deduce.effort import (
    BANK_EFFORT,
    EVEN_SHARE,
    FIRST_ATTEMPT,
    GROWTH,
    INVERSES_EFFORT,
    TACTICS_EFFORT,
    Ledger,
    Step,
    share_within_tactic,
    weighed,
)
from stlisp.search.deduce.goal import Goal, matches, varied
from stlisp.search.deduce.information import doubt
from stlisp.search.deduce.rules import Rule, Tactic
from stlisp.search.deduce.specs import Spec
from stlisp.search.deduce.terms import Conditional, Elsewhere, LambdaExamples, Request, Term
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.compiled_grammar import MOST_OTHER_LEAVES, CompiledGrammar
from stlisp.search.enumerate.context import Context
from stlisp.search.enumerate.layout import NONE
from stlisp.search.enumerate.meter import Meter
from stlisp.search.evaluate.values import extent_of, size_of
from stlisp.search.grammar.costs import BITS_PER_COST
from stlisp.syntax.macros import symbol_names
from stlisp.syntax.printer import flat
from stlisp.types.terms import BOOL

TICKS_PER_GOAL, TICKS_PER_ITEM = 30_000, 30  # what the rules themselves take
LEAST_SCAN, TICKS_PER_MATCH = 20_000, 16  # of entries, for a spec that has no hash

# Rows.
MOST_ROWS, ROWS_KEPT_IN_ORDER = 192, 64
SAMPLE_ROWS, MOST_SAMPLE_ROWS, SAMPLE_BITS = 10, 32, 36
MOST_COUNTEREXAMPLES = 64
PATIENCE = 10  # restarts: one for each that comes before the rules were tried, and five for one after

# Costs.
ALLOWANCE = 16  # by which a term may exceed the evidence for it
PLAIN_COST = 8  # a dearer entry may be a way round a constant, so the rules still get their first try
CHEAPEST_DEDUCED = 6  # of a term that rules can make and a new bank does not have
LONG_TEST = 20  # past this, a test is often only a list of the exceptions
LONE_LITERAL_COST = 6  # added for a value that only one row has, which is a piece of a table

Search: TypeAlias = Callable[[Goal[Any]], Term | None]


class Solver:
    def __init__(self, grammar: CompiledGrammar, meter: Meter, rules: Sequence[Rule]) -> None:
        self.grammar, self.meter, self.write = grammar, meter, Writer(grammar.primitives)
        self.rules = [
            each for each in rules if not each.function or grammar.primitives.mentions(each.function)
        ]
        self.failures: dict[int, tuple[int, int]] = {}  # by a goal's hash: the effort and the bound
        self.slack = 0  # by which a term may cost more than the cheapest for its spec, and still be found
        self._banks: list[Bank] = []
        self._ledger = Ledger(meter)

    @contextmanager
    def bank(self, context: Context, sample: Sequence[int], largest: int, effort: int) -> Iterator[Bank]:
        outer = self._banks[-1] if self._banks else None
        with Bank(self.grammar, self.meter, context, sample, largest, effort, outer) as bank:
            self._banks.append(bank)
            try:
                yield bank
            finally:
                self._banks.pop()

    @contextmanager
    def whole_bank(self, goal: Goal[Spec], context: Context, effort: int) -> Iterator[Bank]:
        """Opens a bank that samples every row. In another, rare events make different tests look alike."""
        rows = range(len(context.leaves[0].values))
        if context is goal.context and len(goal.bank.sample) == len(rows):
            yield goal.bank
        else:
            with self.bank(context, rows, 0, effort) as bank:
                yield bank

    def sample(self, context: Context, spec: Spec) -> list[int]:
        """Chooses enough rows to tell programs apart: varied in their results, and not the largest."""
        count, leaves = len(spec), [leaf for leaf in context.leaves if leaf.cost]
        sizes = [sum(extent_of(leaf.type, leaf.values[row]) for leaf in leaves) for row in range(count)]
        usual = sorted(sizes)[count * 2 // 3]
        shuffled = np.random.default_rng(self.meter.run.random_state(count)).permutation(count).tolist()
        rows, size = varied(sorted(shuffled, key=lambda row: sizes[row] > usual), spec.values), SAMPLE_ROWS
        while size < MOST_SAMPLE_ROWS and spec.select(rows[:size]).evidence < SAMPLE_BITS:
            size += 2
        return rows if count <= size + 2 else rows[:size]

    def attempt(
        self, context: Context, spec: Spec, sample: list[int], effort: int, bound: int, search: Search
    ) -> Term | None:
        """Runs `search` in a new bank, and again whenever that adds a counterexample to `sample`."""
        leaves = ((leaf.values, leaf.cost) for leaf in context.leaves)
        type_number = self.grammar.numbers.get(spec.type, NONE)
        key = hash((spec.values, getattr(spec, "modulus", 0), type_number, *leaves))
        tried_effort, tried_bound = self.failures.get(key, (0, 0))
        if effort <= tried_effort and bound <= tried_bound:
            return None
        term, patience = None, PATIENCE
        while term is None and patience > 0:
            with self.bank(context, sample, max(map(size_of, spec.values)), effort) as bank:
                goal = self._goal(bank, spec, effort, bound)
                self.enumerated(goal, stops_if_refuted=patience > 1)
                was_refuted = patience > 1 and bool(bank.counterexamples)
                term = None if was_refuted else search(goal)
            new = list(dict.fromkeys(bank.counterexamples))[: min(3, MOST_COUNTEREXAMPLES - len(sample))]
            sample += new
            patience -= 1 if was_refuted else PATIENCE // 2 if new else PATIENCE
        if term is None:
            self.failures[key] = effort, bound
        return term

    def enumerated(self, goal: Goal[Spec], stops_if_refuted: bool = False) -> Term | None:
        """Grows the bank until an entry meets the spec."""
        bank, refuted = goal.bank, set()
        for _ in bank.deepen(goal.spec.type, goal.effort, goal.bound):
            for entry in matches(bank, goal.spec, LEAST_SCAN + goal.effort // TICKS_PER_MATCH):
                if entry not in refuted and bank.cost(entry) < goal.bound:
                    if (is_met := goal.spec.met_by(bank, entry)).all():
                        return goal.term(entry)
                    refuted.add(entry)
                    bank.counterexamples.append(int(is_met.argmin()))
                    if stops_if_refuted:
                        return None
        return None

    def proposals(self, goal: Goal[Spec], *tactics: Tactic) -> Iterator[Term]:
        """Yields terms that meet the spec. The caller lowers the goal's bound to each that it takes."""
        spec, entry = goal.spec, self.enumerated(goal)
        yield from filter(None, [entry])
        if spec.constant is not None:
            literal = self.write.literal(spec.type, spec.constant)
            is_lone = len(spec) == 1 and not self.write.is_block(literal)
            yield literal._replace(cost=literal.cost + LONE_LITERAL_COST * is_lone)
            if len(spec) > 1 and goal.bound <= literal.cost:
                return
        is_plain = goal.bound <= PLAIN_COST or goal.effort > GROWTH * FIRST_ATTEMPT
        is_settled = entry and goal.bound <= entry.cost and is_plain
        if goal.effort >= INVERSES_EFFORT and goal.bound > CHEAPEST_DEDUCED and not is_settled:
            self.meter.spend(TICKS_PER_GOAL + TICKS_PER_ITEM * sum(map(size_of, spec.values)))
            yield from self._deduced(goal, tactics)

    def inverted(self, spec: Spec) -> Iterator[Term]:
        """Applies the inverses that need no bank."""
        for rule in self.rules:
            if not rule.reads_bank and rule.suits(spec):
                yield from rule.terms(spec, self.write)

    def doubted(self, goal: Goal[Spec], term: Term) -> Term:
        """Marks a term as doubtful if it is long for the evidence in the spec."""
        if goal.spec.constant is not None:
            return term
        surcharge = 2 * max(0, term.cost - LONG_TEST) if goal.spec.type == BOOL else 0
        return term._replace(doubt=max(term.doubt, doubt(term.cost + surcharge, goal.spec.evidence)))

    def fill(self, goal: Goal[Spec], request: Request, effort: int, bound: int) -> Term | None:
        """Finds a term for a hole in a term for `goal`."""
        if bound <= 1 or isinstance(request, Conditional):
            return None
        if isinstance(request, LambdaExamples):
            return self._function(goal, request, effort, bound)
        context, spec = request if isinstance(request, Elsewhere) else (goal.context, request)
        if len(rows := spec.constrained_rows) < len(spec):
            context, spec = context.select(rows), spec.select(rows)
        if context is not goal.context:
            return self._in_new_bank(context, spec, effort, bound)
        tried_effort, tried_bound, found = goal.memo.get(spec, (-1, 0, None))
        is_new = effort > tried_effort or (bound > tried_bound and not found)
        may_improve = not found or found.doubt or (tried_effort < TACTICS_EFFORT and not found.is_enumerated)
        if is_new and may_improve and spec != goal.spec:
            goal.memo[spec] = effort, bound, found
            limit = min(bound, found.cost) if found else bound
            found = self._cheapest(self._goal(goal.bank, spec, effort, limit, goal.memo)) or found
            goal.memo[spec] = effort, bound, found
        return found if found and found.cost < bound else None

    def _goal(
        self, bank: Bank, spec: Spec, effort: int, bound: int, memo: dict[object, object] | None = None
    ) -> Goal[Spec]:
        believable = ALLOWANCE + int(spec.evidence / BITS_PER_COST)
        shared = memo or {spec: (math.inf, math.inf, None)}  # so that no chain of steps comes back to it
        return Goal(self, bank, spec, effort, min(bound, believable), shared, is_first=memo is None)

    def _cheapest(self, goal: Goal[Spec]) -> Term | None:
        found = {}
        for term in self.proposals(goal):
            if term.cost < goal.bound:
                found[flat(term.datum)], goal.bound = term, min(goal.bound, term.cost + self.slack)
        if not found:
            return None
        best, *others = sorted(found.values(), key=lambda term: term.cost)
        runners_up = *best.runners_up, *((best.datum, each.datum) for each in others)
        return self.doubted(goal, best._replace(runners_up=runners_up))

    def _in_new_bank(self, context: Context, spec: Spec, effort: int, bound: int) -> Term | None:
        """Tries at rising efforts, so an easy goal ends early, unless rivals are wanted.

        Rows past MOST_ROWS go unchecked.
        """
        has_room = len(context.leaves) - self.grammar.language.arguments <= MOST_OTHER_LEAVES
        if effort < BANK_EFFORT or not has_room or not (rows := context.distinct_rows(spec.values)):
            return None
        if len(rows) > MOST_ROWS:
            rows = [*rows[:ROWS_KEPT_IN_ORDER], *varied(rows[ROWS_KEPT_IN_ORDER:], spec.values)][:MOST_ROWS]
        context, spec = context.select(rows), spec.select(rows)
        sample, best = self.sample(context, spec), None
        for step in range(max(0, int(math.log(effort / FIRST_ATTEMPT, GROWTH))), -1, -1):
            if term := self.attempt(context, spec, sample, effort // GROWTH**step, bound, self._cheapest):
                best, bound = term, term.cost
                if term.is_enumerated or not (term.doubt or self.slack):
                    break
        return best

    def _function(self, goal: Goal[Spec], function: LambdaExamples, effort: int, bound: int) -> Term | None:
        """If the calls suggest that the body needs only the parameters, that is tried first."""
        if effort < BANK_EFFORT or not function.is_possible:
            return None
        (context, spec), variables = goal.body_of(function)
        body = None
        if 3 * function.repeats > len(spec):
            body = self._in_new_bank(context.only(len(variables)), spec, effort, bound - 1)
            effort //= 2
        if not (body := body or self._in_new_bank(context, spec, effort, bound - 1)):
            return None
        used = symbol_names(body.datum)
        is_wasteful = len(variables) > 1 and not all(flat(each.datum) in used for each in variables)
        return None if is_wasteful else self.write.function(variables, body)

    def _deduced(self, goal: Goal[Spec], extra: Sequence[Tactic]) -> Iterator[Term]:
        """Applies the inverses, follows each step briefly, and then pursues the steps and the tactics."""
        rules = [rule for rule in self.rules if rule.suits(goal.spec)]
        in_bank = (rule.terms(goal, self.write) for rule in rules if rule.reads_bank and not rule.is_tactic)
        partial_terms = []
        for term in chain(self.inverted(goal.spec), *in_bank):
            if not term.holes:
                yield term
            elif _may_fit(goal, term):
                partial_terms.append(term)
        steps = weighed(goal, partial_terms)
        for step in steps:
            yield from self.pursued(goal, step.attempt, step.effort(goal, is_quick=True))
        steps += [Step(EVEN_SHARE, each) for each in (*extra, *(r.propose for r in rules if r.is_tactic))]
        began = self._ledger.waste
        for step in sorted(steps, key=lambda step: -step.share):
            if (effort := int(self._ledger.thrift(goal.effort, began) * step.effort(goal))) >= TACTICS_EFFORT:
                yield from self.pursued(goal, step.attempt, effort)

    def pursued(self, goal: Goal[Spec], attempt: Term | Tactic, effort: int) -> Iterator[Term]:
        """Fills a term's holes, or runs a tactic and pursues what it gives."""
        began = self._ledger.waste
        if isinstance(attempt, Term):
            if term := self._completed(goal, attempt, effort) if attempt.holes else attempt:
                self._ledger.forgive(began)
                yield term
        elif effort >= TACTICS_EFFORT and not self._ledger.is_overrun:
            inner, rank = replace(goal, effort=effort), 0
            for each in attempt(inner):
                for term in self.pursued(goal, each, int(effort * share_within_tactic(goal, each, rank))):
                    yield term
                    inner.bound = goal.bound
                rank += not isinstance(each, Term) or bool(each.holes)

    def _completed(self, goal: Goal[Spec], term: Term, effort: int) -> Term | None:
        """Fills the holes, those with least to explain first, and the conditional ones last."""
        requests, parts = [hole.request for hole in term.holes], dict[int, Term]()
        keys = [(isinstance(each, Conditional), each.bits) for each in requests]
        order = sorted(range(len(requests)), key=keys.__getitem__)
        for index in order:
            request: Request | None = requests[index]
            if isinstance(request, Conditional):
                request = request.request(*(parts[place] for place in sorted(parts)))
            spent = term.cost + sum(part.cost for part in parts.values()) + len(order) - len(parts) - 1
            if request is None or self._ledger.is_overrun:
                return None
            with self._ledger.limited(effort):
                part = self.fill(goal, request, effort, goal.bound - spent)
            if not part:
                return None
            parts[index] = part
        return term.filled([parts[index] for index in range(len(requests))])


def _may_fit(goal: Goal[Spec], term: Term) -> bool:
    requests = [hole.request for hole in term.holes]
    is_possible = all(each.is_possible for each in requests if isinstance(each, LambdaExamples))
    return is_possible and term.cost + len(requests) < goal.bound and goal.spec not in requests
