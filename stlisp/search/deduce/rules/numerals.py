"""Rules for a number that is written as text, or rounded. Of a rounded one, the rows give only a range."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from stlisp.limits import LARGEST_INT
from stlisp.machine.values import float_word
from stlisp.search.deduce.rules.arithmetic import (
    MEETINGS_TRIED,
    SPARE_ROWS,
    TICKS_PER_CANDIDATE,
    Series,
    lines,
    numbers,
    weighted_sum,
)
from stlisp.search.deduce.rules.fitted import as_numbers
from stlisp.search.deduce.solver import Task
from stlisp.search.enumerate.context import Term
from stlisp.search.enumerate.values import text_of
from stlisp.search.grammar.literals import rounded, roundest
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import FLOAT, INT

MOST_DECIMALS = 4
SLOPE_DIGITS = range(1, 7)
LEEWAY = 1 + 1e-9  # for a number that lies just on the edge of its range

_INT = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})\.([0-9]{1,9})")
_MIDDLES = {"round": 0.0, "floor": 0.5, "ceiling": -0.5}  # of the numbers that each takes to 0


def shown(task: Task) -> Iterator[Term]:
    texts, number = list(map(text_of, task.goal.values)), None
    if all(_INT.fullmatch(text) and abs(int(text)) < LARGEST_INT for text in texts):
        number = task.solve(INT, tuple(map(int, texts)), 1, 3)
    else:
        with suppress(ValueError):
            if all(literal_text(float(text)) == text for text in texts):
                number = task.solve(FLOAT, tuple(float_word(float(text)) for text in texts), 1, 3)
    if number:
        yield task.write.call("show", number)


def formatted(task: Task) -> Iterator[Term]:
    """A text with as many decimals in every row."""
    texts = list(map(text_of, task.goal.values))
    counts = {len(match[1]) if (match := _DECIMAL.fullmatch(text)) else 0 for text in texts}
    if len(counts) == 1 and 0 not in counts:
        yield from _to_decimals(task, "format-float", np.array(list(map(float, texts))), *counts)


def rounded_float(task: Task) -> Iterator[Term]:
    goal = numbers(task, task.goal.values)
    for decimals in range(1, MOST_DECIMALS + 1):
        if (goal.round(decimals) == goal).all():
            yield from _to_decimals(task, "round-to", goal, decimals)
            return


def rounded_int(task: Task) -> Iterator[Term]:
    for name in filter(task.write.has, _MIDDLES):
        for term in _near(task, numbers(task, task.goal.values) + _MIDDLES[name], 1 / 2):
            yield task.write.call(name, term)


def _to_decimals(task: Task, name: str, goal: Series, decimals: int) -> Iterator[Term]:
    if count := task.write.number(decimals):
        yield from (task.write.call(name, count, term) for term in _near(task, goal, 10.0**-decimals / 2))


def _near(task: Task, goal: Series, slack: float) -> Iterator[Term]:
    """Floats within `slack` of the goal on every row: an entry, or a line through one."""
    bank, slack = task.bank, slack * LEEWAY
    entries = bank.variable(task.entries(FLOAT, 1, most=task.effort // TICKS_PER_CANDIDATE))
    known = as_numbers(bank.words(entries), FLOAT)
    for entry in entries[(np.abs(known - goal[bank.sample]) <= slack).all(axis=1)][:MEETINGS_TRIED].tolist():
        if (np.abs(as_numbers(bank.results(entry), FLOAT) - goal) <= slack).all():
            yield bank.term(entry)
    if len(np.unique(goal)) > 1 + SPARE_ROWS and task.write.has("+", "-", "*", "/"):
        for index, slope in lines(known, goal[bank.sample], slack):
            yield from _lines_through(task, int(entries[index]), slope, goal, slack)


def _lines_through(task: Task, entry: int, slope: float, goal: Series, slack: float) -> Iterator[Term]:
    """With a short factor or a short divisor, which is near `slope` or near that of a line through 0."""
    own, term = as_numbers(task.bank.results(entry), FLOAT), task.bank.term(entry)
    slopes = [each for each in (float(own @ goal / (own @ own)), slope) if each]
    for digits, guess, divides in product(SLOPE_DIGITS, slopes, (False, True)):
        constant = rounded(1 / guess if divides else guess, digits)
        gaps = goal - (own / constant if divides else own * constant)
        if (low := float(gaps.max()) - slack) <= (high := float(gaps.min()) + slack):
            divisor = task.write.number(constant) if divides else None
            addend = (1.0, task.write.call("/", term, divisor)) if divisor else (constant, term)
            yield from filter(None, [weighted_sum(task, [addend], roundest(low, high))])
