"""Accuracy by bit sets.

The machine runs a selector on every row once, and the set of rows where it holds is kept under the selector's
digest. The connectives and conditionals above the selectors then cost a word for every 64 rows. A part that
gives a class stands for the set of rows on which that class is right.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import PROGRAM_DEPTH
from stlisp.machine.calls import roll_back
from stlisp.machine.jit import entry, kernel
from stlisp.machine.state import RETURNED, Machine
from stlisp.search.evaluate.scoring import Score, Scoring, error_of, run_row
from stlisp.search.evaluate.templates import GrammarTemplates, install
from stlisp.search.gp.batches import Batch, over_a_batch
from stlisp.search.gp.steps.operators import AND, BOOLEAN, IF, NOT, OR, PURPOSE, Breeder
from stlisp.search.gp.trees import digest_of, subtree_end
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Floats, slot_of
from stlisp.search.predicates.bits import WORD_BITS, Bits, as_bits, as_words, ones_in, words_for

CACHE_WORDS = 1 << 23
MOST_REMEMBERED = 1 << 16

_SKELETON = AND | OR | NOT | IF


class SetCache(NamedTuple):
    """Holds sets of rows by the digest of a subtree. It is emptied when it is half full."""

    digests: NDArray[np.int64]
    sets: Bits
    fails: NDArray[np.bool_]  # whether the part raised an error on some row
    used: NDArray[np.int64]


class BitsetScorer(NamedTuple):
    templates: GrammarTemplates
    scoring: Scoring
    classes: Bits  # the rows of each
    true_rows: Bits
    example_rows: Bits
    data_rows: Bits
    cache: SetCache
    stack: Bits


def new_scorer(templates: GrammarTemplates, scoring: Scoring, class_rows: Sequence[int]) -> BitsetScorer:
    rows = scoring.data_end
    examples, words = (1 << scoring.examples_end) - 1, words_for(rows)
    true = as_bits(scoring.rows["result"][:rows] == 1)
    true_rows, example_rows, data_rows = as_words([true, examples, (1 << rows) - 1 - examples], rows)
    slots = min(MOST_REMEMBERED, 1 << max(4, (CACHE_WORDS // max(1, words)).bit_length()))
    cache = SetCache(
        np.zeros(slots, np.int64),
        np.zeros((slots, words), np.uint64),
        np.zeros(slots, bool),
        np.zeros(1, np.int64),
    )
    classes, stack = as_words(class_rows, rows), np.zeros((PROGRAM_DEPTH + 2, words), np.uint64)
    return BitsetScorer(templates, scoring, classes, true_rows, example_rows, data_rows, cache, stack)


@kernel
def _run_everywhere(m: Machine, scorer: BitsetScorer, part: Tree, is_condition: bool, out: Bits) -> bool:
    """Writes to `out` the rows where the subtree holds, or is right. Returns False if it fails."""
    scoring = scorer.scoring
    if not install(m, scorer.templates, scoring, part):
        return False
    for row in range(scoring.data_end):
        status = run_row(m, scoring, row)
        holds = m.state.result != 0 if is_condition else not error_of(m, scoring, row, status, m.state.result)
        roll_back(m)
        if m.state.stop or (is_condition and status != RETURNED):
            return False
        if row % WORD_BITS == 0:
            out[row // WORD_BITS] = 0
        out[row // WORD_BITS] |= np.uint64(holds) << np.uint64(row % WORD_BITS)
    return True


@kernel
def _cached_set(m: Machine, scorer: BitsetScorer, part: Tree, is_condition: bool) -> int:
    """Returns the slot of the subtree's set, which it computes if need be, or -1 if the subtree fails."""
    cache, digest = scorer.cache, digest_of(part)
    if 2 * cache.used[0] >= len(cache.digests):
        for slot in range(len(cache.digests)):
            cache.digests[slot] = cache.used[0] = 0
    slot = slot_of(cache.digests, digest)
    if cache.digests[slot] != digest:
        cache.fails[slot] = not _run_everywhere(m, scorer, part, is_condition, cache.sets[slot])
        cache.digests[slot] = 0 if m.state.stop else digest
        cache.used[0] += 1
    return -1 if cache.fails[slot] else slot


@kernel
def _combine(scorer: BitsetScorer, roles: int, label: int, top: int) -> int:
    """Replaces the sets of a node's arguments, of which the first is on top, with its own."""
    first, second = scorer.stack[top - 1], scorer.stack[top - 1 if roles & NOT else top - 2]
    for index in range(len(first)):
        if roles & AND:
            second[index] &= first[index]
        elif roles & OR:
            second[index] |= first[index]
        elif roles & NOT:
            second[index] = ~first[index]
        else:
            second[index] ^= (second[index] ^ scorer.classes[label, index]) & first[index]
    return top if roles & NOT else top - 1


@kernel
def _evaluate(m: Machine, breeder: Breeder, scorer: BitsetScorer, tree: Tree) -> bool:
    """Leaves the tree's set at the bottom of the stack. Returns False if a condition fails."""
    count = point = top = 0
    while point < len(tree):
        breeder.stack[count] = point
        is_skeleton = breeder.traits.nodes[tree[point]]["roles"] & _SKELETON
        count, point = count + 1, point + 1 if is_skeleton else subtree_end(breeder.tables, tree, point)
    for place in range(count - 1, -1, -1):
        start, trait = breeder.stack[place], breeder.traits.nodes[tree[breeder.stack[place]]]
        if trait["roles"] & _SKELETON:
            top = _combine(scorer, trait["roles"], trait["label"], top)
            continue
        slot = _cached_set(
            m, scorer, tree[start : subtree_end(breeder.tables, tree, start)], trait["roles"] & BOOLEAN != 0
        )
        if slot < 0:
            return False
        for index in range(scorer.stack.shape[1]):
            scorer.stack[top, index] = scorer.cache.sets[slot, index]
        top += 1
    return True


@kernel
def _assess(m: Machine, breeder: Breeder, scorer: BitsetScorer, tree: Tree) -> Score:
    scoring = scorer.scoring
    if not _evaluate(m, breeder, scorer, tree):
        return Score(math.inf, math.inf)
    found, is_condition = scorer.stack[0], breeder.traits.nodes[tree[0]]["roles"] & BOOLEAN
    examples = data = 0
    for index in range(len(found)):
        wrong = found[index] ^ scorer.true_rows[index] if is_condition else ~found[index]
        examples += ones_in(wrong & scorer.example_rows[index])
        data += ones_in(wrong & scorer.data_rows[index])
    return Score(float(examples), data / max(1, scoring.data_end - scoring.examples_end))


_assess_each = over_a_batch(_assess)


@entry(PURPOSE)
def score_by_sets(address: int, breeder: Breeder, scorer: BitsetScorer, batch: Batch, scores: Floats) -> int:
    return _assess_each(address, breeder, scorer, batch, scores)
