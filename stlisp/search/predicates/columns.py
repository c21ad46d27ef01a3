"""Computes an expression for many arguments at once. The values stay in the machine's heap."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import CANDIDATE_WORDS, LONGEST_LIST
from stlisp.machine.calls import call, keep, mark, roll_back, set_argument
from stlisp.machine.jit import entry
from stlisp.machine.shapes import hash_into
from stlisp.machine.state import FOREVER, RETURNED, attach
from stlisp.machine.words import LENGTH_BITS, START_MASK, Word, is_slice, start
from stlisp.search.evaluate.harness import Harness
from stlisp.search.predicates.bits import Truths
from stlisp.syntax.datum import Datum
from stlisp.types.terms import Type, substitute
from stlisp.types.tree import Local

Words: TypeAlias = NDArray[np.int64]

PURPOSE = "the concept learner"


@entry(PURPOSE)
def _apply(
    address: int, function: Word, arguments: Words, step_limit: int, wanted: Truths, out: Words
) -> None:
    """Calls the function on each wanted row, and clears `wanted` where the call fails."""
    m = attach(address)
    mark(m, CANDIDATE_WORDS)
    for row in range(len(out)):
        if not wanted[row]:
            continue
        for index in range(len(arguments)):
            set_argument(m, index, arguments[index, row])
        wanted[row] = call(m, function, len(arguments), step_limit) == RETURNED
        out[row] = m.state.result if wanted[row] else 0
        if is_slice(out[row]) and start(out[row]) >= m.state.mark:
            m.stack[0], m.state.held = out[row], 1
            keep(m, CANDIDATE_WORDS)
            out[row], m.state.held = m.stack[0], 0
        roll_back(m)


@entry(PURPOSE)
def _digest(address: int, words: Words, out: Words) -> None:
    m = attach(address)
    for index in range(len(words)):
        out[index] = hash_into(m, 1, words[index], FOREVER)[0]


def computed(
    harness: Harness, datum: Datum, inputs: Sequence[tuple[Local, Words]], wanted: Truths
) -> tuple[Type, Words, Truths]:
    """Returns the expression's type, its value in each wanted place, and the places where it has one."""
    variables = [local for local, _ in inputs]
    expression = harness.problem.form.scope.expression(datum, locals=variables)
    function = harness.compiler.expression(expression, variables)
    present, words = wanted.copy(), np.zeros(len(wanted), np.int64)
    arguments = np.stack([column for _, column in inputs])
    _apply(harness.runtime.address, function, arguments, harness.problem.step_limit, present, words)
    harness.runtime.raise_pending()
    return harness.compiler.settled(substitute(expression.type, {})), words, present


def digests(harness: Harness, words: Words) -> Words:
    """Hashes each value by its contents, so that equal values get equal numbers."""
    out = np.empty_like(words)
    _digest(harness.runtime.address, np.ascontiguousarray(words), out)
    return out


def lengths(lists: Words) -> Words:
    return lists & LONGEST_LIST


def items_of(harness: Harness, lists: Words) -> tuple[Words, Words]:
    """Returns all the lists' items in order, and for each the index of its list."""
    counts = lengths(lists)
    owners = np.repeat(np.arange(len(lists)), counts)
    shifts = (lists >> LENGTH_BITS & START_MASK) - (np.cumsum(counts) - counts)
    return harness.runtime.heap[np.arange(len(owners)) + shifts[owners]], owners
