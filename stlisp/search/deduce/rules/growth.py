"""Rules that grow the blocks: a useful expression becomes a leaf, so that what is built on it is in reach."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.bottom_up import CHEAPEST_NAME
from stlisp.search.enumerate.context import Context, Goal, Leaf, Term, most_gainful
from stlisp.search.enumerate.layout import MOST_COST
from stlisp.search.enumerate.values import from_text, is_error, text_of
from stlisp.search.grammar.expressions import expressions
from stlisp.syntax.datum import Literal, Symbol
from stlisp.types.terms import INT, STRING

LEAF_COST = 2
MOST_FIELDS = 4
MOST_HELPERS = 4
NEAR_MISSES = 3
MOST_PROMOTED = 5
TICKS_PER_CANDIDATE = 100

_SEPARATORS = re.compile(r"\W+")
_DIGITS = re.compile(r"-?[0-9]{1,17}")


def solve_parts(
    task: Task, rows: Sequence[int], goals: Sequence[Goal], share: float, spent: int
) -> list[Term] | None:
    """Goals on some of the task's rows. One that fails is tried again with the others as leaves."""
    found: dict[int, Term] = {}
    for index, goal in enumerate(goals):
        if part := task.solve_on(rows, goal, share, spent + sum(each.cost for each in found.values())):
            found[index] = part
        elif not found and share < 1:
            return None
    for index in [index for index in range(len(goals)) if index not in found]:
        helpers = [leaf for other in found for leaf in _leaves_from(found[other], goals[other])]
        context = task.context.select(rows).extended(*helpers[-MOST_HELPERS:])
        if not helpers or not (part := task.solve_in(context, goals[index], share / 2, spent)):
            return None
        found[index] = part
    return [found[index] for index in range(len(goals))]


def _leaves_from(term: Term, goal: Goal) -> Iterator[Leaf]:
    """A solved goal, and the numbers that were fitted for it."""
    for _, part in expressions(term.datum):
        if isinstance(part, Literal) and type(part.value) is int and abs(part.value) > 5:
            yield Leaf(part, INT, LEAF_COST, (part.value,) * len(goal.values))
    if term.cost > LEAF_COST:
        yield Leaf(term.datum, goal.type, LEAF_COST, goal.values)


def _has_grown(task: Task) -> bool:
    return task.context.costs is not None or not all(
        isinstance(leaf.datum, Symbol) for leaf in task.context.leaves
    )


def by_fields(task: Task) -> Iterator[Term]:
    """A text that a separator parts into the same few fields in every row gives a leaf for each field."""
    texts = [leaf for leaf in task.context.leaves if leaf.type == STRING and leaf.cost == 1]
    if task.is_first and not _has_grown(task):
        fields = [field for leaf in texts for field in _fields(task, leaf)][: 2 * MOST_FIELDS]
        if fields and (term := task.solve_in(task.context.extended(*fields), task.goal, 1 / 2, 0)):
            yield Term(term.datum, term.cost + len(fields) // 2, term.doubt)


def _fields(task: Task, leaf: Leaf) -> Iterator[Leaf]:
    """If a field is always a number, that is a leaf too."""
    texts, write = list(map(text_of, leaf.values)), task.write
    for separator in dict.fromkeys(_SEPARATORS.findall(texts[0])):
        rows, literal = (
            [text.split(separator) for text in texts],
            write.literal(STRING, from_text(separator), len(texts)),
        )
        if literal and len(rows) > 2 and len(set(map(len, rows))) == 1 and len(rows[0]) <= MOST_FIELDS:
            for index, column in enumerate(zip(*rows, strict=True)):
                field = write.call(
                    "nth", Term(Literal(index), 0), write.call("split", literal, Term(leaf.datum, 0))
                )
                yield Leaf(field.datum, STRING, LEAF_COST, tuple(map(from_text, column)))
                if all(map(_DIGITS.fullmatch, column)) and write.may_use("unwrap", "parse-int"):
                    number = write.call("unwrap", write.call("parse-int", field))
                    yield Leaf(number.datum, INT, LEAF_COST, tuple(map(int, column)))
            return


def from_near_misses(task: Task) -> Iterator[Term]:
    """Entries that are right on several rows, and their operands, become leaves, and their blocks cheaper."""
    bank, vocabulary = task.bank, task.solver.vocabulary
    if _has_grown(task):
        return
    entries = bank.variable(task.entries(task.goal.type, 0, task.effort // TICKS_PER_CANDIDATE))
    right = bank.sample_agreement(entries, task.goal).sum(axis=1)
    gain = right * task.evidence / len(task.goal.values) - bank.costs(entries)
    best = entries[most_gainful(gain * (right > 2), NEAR_MISSES)].tolist()
    used = list(best)
    for entry in used:
        used += bank.operands(entry)
    costs, origins = vocabulary.costs.copy(), bank.store.entries["origin"][used]
    helpful = np.intersect1d(origins, np.flatnonzero((costs > CHEAPEST_NAME) & (costs < MOST_COST)))
    costs[helpful] -= 1
    leaves = [leaf for entry in dict.fromkeys(used) if (leaf := _promoted(task, entry))][:MOST_PROMOTED]
    if leaves and (
        term := task.solve_in(Context((*task.context.leaves, *leaves), costs), task.goal, 1 / 4, 0)
    ):
        yield Term(term.datum, term.cost + bank.cost(best[0]), term.doubt)


def _promoted(task: Task, entry: int) -> Leaf | None:
    record, vocabulary = task.bank.store.entries[entry], task.solver.vocabulary
    is_function = vocabulary.language.types[record["type"]]["body"] >= 0
    if (
        record["scope"]
        or is_function
        or record["cost"] <= 2 * LEAF_COST
        or any(map(is_error, task.bank.column(entry)))
    ):
        return None
    return Leaf(
        task.bank.term(entry).datum, vocabulary.types[record["type"]], LEAF_COST, task.bank.column(entry)
    )
