"""Makes the winner smaller by edits that are each scored, and kept only if nothing is lost.

A sweep visits every expression, outermost first, and tries in its place what is smaller and has its type:
a variable or small constant, an expression inside it, itself less one operand. Sweeps repeat until one
changes nothing or a fixed amount of work is done, so the result does not depend on the clock.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from stlisp.diagnostics import Error
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.expressions import expressions, head, items, measure, operands, rebuilt, replaced
from stlisp.search.grammar.leaves import leaves
from stlisp.search.grammar.literals import MOST_DIGITS, shortest
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.evolve import Evolve, is_whole_score
from stlisp.types.terms import substitute
from stlisp.types.tree import walk

WORK = 12_000  # in the verifier's units: about a third of a second
TRIALS_PER_NODE = 3  # as a rule, at most
ROUNDING = 1e-9  # the share of a loss that may change when a formula is rearranged


def _as_good(new: Candidate, old: Candidate, rounding: float) -> bool:
    pairs = (
        (new.loss, old.loss),
        (new.holdout_score or 0.0, old.holdout_score or 0.0),
        *zip(new.objectives, old.objectives, strict=True),
    )
    return (new.wrong, new.miss, new.growth) <= (old.wrong, old.miss, old.growth) and all(
        after <= before or after - before <= rounding * abs(before) < math.inf for after, before in pairs
    )


class _Program:
    """Holds a body read from its own text, so that each expression's place gives its type."""

    def __init__(self, body: Datum, evolve: Evolve) -> None:
        [self.body] = read_text(flat(body), "<candidate>")
        # No example shows what a limit on steps is for, so it stays as it is.
        limits = [path for path, part in expressions(self.body) if head(part) == "with-steps"]
        kept = {*limits, *((*path, 1) for path in limits)}
        self.expressions = [(path, part) for path, part in expressions(self.body) if path not in kept]
        checked = evolve.scope.body(evolve.with_locals(self.body))
        self._types = {node.span: substitute(node.type, {}) for node in reversed(list(walk(checked)))}
        self._variables = (*evolve.arguments, *evolve.locals)

    def substitutes(self, part: Datum) -> list[Datum]:
        """Returns what might stand in the place of `part`, smallest first."""
        wanted = self._types.get(part.span)
        inside = [inner for _, inner in expressions(part) if self._types.get(inner.span) == wanted]
        found = {flat(each): each for each in (*leaves(self._variables, wanted), *inside, *_shortened(part))}
        limit, costs = _cost(part), {text: _cost(each) for text, each in found.items()}
        return [found[text] for text in sorted(costs, key=costs.__getitem__) if costs[text] < limit]


def _cost(datum: Datum) -> tuple[int, int, bool]:
    size, _, literals = measure(datum)
    return size, literals, head(datum) == "the"


def _shortened(part: Datum) -> Iterator[Datum]:
    inside = items(part)
    if head(part) == "lambda":
        yield from _function_called(inside[1], inside[-1])
    elif head(part) == "cond" or isinstance(part, Brackets) or _may_be_variadic(part):
        for index in range(isinstance(part, Form), len(inside)):
            yield rebuilt(part, inside[:index] + inside[index + 1 :])
    if head(part) == "cond":
        yield from _cut_short(inside[1:])


def _cut_short(clauses: Sequence[Datum]) -> Iterator[Datum]:
    """Yields the `cond` with each later clause in turn as its `else`."""
    for count in range(1, len(clauses) - 1):
        first, otherwise = items(clauses[0]), items(clauses[count])[1:]
        if count == 1 and len(first) == 2 and len(otherwise) == 1:
            yield form("if", *first, *otherwise)
        else:
            yield form("cond", *clauses[:count], form("else", *otherwise))


def _may_be_variadic(part: Datum) -> bool:
    return head(part) not in ("if", "let") and len(operands(part)) == len(items(part)) - 1 > 2


def _function_called(parameters: Datum, body: Datum) -> Iterator[Datum]:
    """Yields `f` for `(lambda (x) (f x))`."""
    if head(body) and list(map(flat, items(body)[1:])) == list(map(flat, items(parameters))):
        yield items(body)[0]


def seconds_to_simplify(best: Candidate | None, verifier: Verifier) -> float:
    """Guesses generously, from the verifier's pace, how long simplifying and one last proposal will take."""
    if best is None or not verifier.scored:
        return 0.0
    each = verifier.work / verifier.scored
    return 1.5 * (each + min(WORK, TRIALS_PER_NODE * best.size * each)) * verifier.seconds / verifier.work


class Simplifier:
    """Keeps the smallest program so far in `best` at every moment, so that the work can be cut short."""

    def __init__(
        self,
        best: Candidate,
        verifier: Verifier,
        allowed: Callable[[Candidate], bool],
        as_good: Callable[[Candidate, Candidate], bool] | None = None,
    ) -> None:
        self.best = best
        self.accepted: list[Candidate] = []  # each edit that was kept, in order
        self._verifier = verifier
        self._allowed = allowed
        rounding = 0.0 if is_whole_score(verifier.problem.form.fitness) else ROUNDING
        self._as_good = as_good or partial(_as_good, rounding=rounding)
        self._work_limit = verifier.work + WORK
        self._tried: set[str] = set()

    def run(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            self._sweep()

    def round_constants(self) -> None:
        """Gives the floats as few digits as are as good. Under noise, a fit's last digits mean nothing."""
        body = self.best.body
        literals = ((path, part.value) for path, part in expressions(body) if isinstance(part, Literal))
        places = {
            path: value for path, value in literals if isinstance(value, float) and math.isfinite(value)
        }

        def is_good(values: list[float]) -> bool:
            edited = body
            for path, value in zip(places, values, strict=True):
                edited = replaced(edited, path, Literal(value))
            return values == list(places.values()) or self._accepts(edited)

        shortest(list(places.values()), is_good, range(1, MOST_DIGITS))

    def _sweep(self) -> None:
        evolve = self._verifier.problem.form
        program, index = _Program(self.best.body, evolve), 0
        while index < len(program.expressions) and self._verifier.work < self._work_limit:
            path, part = program.expressions[index]
            if any(self._accepts(replaced(program.body, path, new)) for new in program.substitutes(part)):
                program = _Program(self.best.body, evolve)
            else:
                index += 1

    def _accepts(self, body: Datum) -> bool:
        text = flat(body)
        if text in self._tried or self._verifier.work >= self._work_limit:
            return False
        self._tried.add(text)
        try:
            candidate = self._verifier.score(body, self.best.stage)
        except Error:  # the edit left a variable out of scope, or a call short of an argument
            return False
        if accepted := self._as_good(candidate, self.best) and self._allowed(candidate):
            self.best = candidate
            self.accepted.append(candidate)
        return accepted
