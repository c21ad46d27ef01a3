"""Leave-one-out ablation: what each rule of deduction earns.

A task is run again without each rule that wrote a term whose holes were then filled. Taking away any other
rule could only save time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from results import SUCCESSES, Key
from trial import Trial

from stlisp.search.deduce.deduction import RULES
from stlisp.search.deduce.rules import Rule
from stlisp.search.deduce.solver import Solver
from stlisp.search.deduce.terms import Term


@contextmanager
def _noting_uses(used: set[str]) -> Iterator[None]:
    authors: dict[Any, str] = {}  # by a term's source, or by a tactic
    terms, pursued = Rule.terms, Solver.pursued

    def noting_terms(rule: Rule, *arguments: Any) -> Iterator[Term]:
        for term in terms(rule, *arguments):
            authors[term.datum] = rule.name
            if not term.holes:
                used.add(rule.name)
            yield term

    def noting_pursued(solver: Solver, goal: Any, attempt: Any, effort: int) -> Iterator[Term]:
        for term in pursued(solver, goal, attempt, effort):
            if name := authors.get(attempt.datum if isinstance(attempt, Term) else attempt):
                used.add(name)
            yield term

    authors.update({rule.propose: rule.name for rule in RULES})
    with patch.object(Rule, "terms", noting_terms), patch.object(Solver, "pursued", noting_pursued):
        yield


def report(keys: Sequence[Key], run: Callable[[Key], Trial]) -> None:
    users: dict[str, list[tuple[Key, bool]]] = {rule.name: [] for rule in RULES}
    for key in keys:
        with _noting_uses(used := set()):
            trial = run(key)
        for name in used if trial.stage == "deduction" else ():
            users[name].append((key, trial.verdict in SUCCESSES))
    for place, rule in enumerate(list(RULES)):
        del RULES[place]
        changed = [(key, was) for key, was in users[rule.name] if (run(key).verdict in SUCCESSES) != was]
        RULES.insert(place, rule)
        lost, gained = (" ".join(key.task for key, was in changed if was == each) for each in (True, False))
        print(
            f"{rule.name:20}used in {len(users[rule.name]):3}; without it, lost: {lost}; gained: {gained}",
            flush=True,
        )
