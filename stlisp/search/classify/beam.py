"""Finds the best conjunction by beam search over bit sets, as in CN2 (Clark and Niblett, 1989). The beam is
ranked by the information gain of FOIL (Quinlan, 1990).

A conjunction may be over the items of lists, and then it covers a row if it holds for one of the row's items.
Each row's items are adjacent bits, and `ends` marks the last of them. Adding ones to the other bits carries
into that last bit exactly when one of them is set, which answers for 64 items in a few instructions.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.words import mix
from stlisp.search.kernels.arrays import Records, record
from stlisp.search.predicates.bits import Bits, ones_in
from stlisp.search.predicates.columns import PURPOSE

LONGEST_CONJUNCTION = 12
LOOK_AHEAD = 2  # conditions to try past the best conjunction so far
BLIND_LENGTH = 6  # to try before any has gained

_CONJUNCTION = record(
    promise=np.float64, code_length=np.float64, digest=np.int64, parent=np.int32, condition=np.int32
)


class ConditionTable(NamedTuple):
    """Holds conditions as arrays. An infinite code length bars one.

    The conditions of a group, such as the thresholds of one feature, are adjacent.
    """

    bits: Bits
    code_lengths: NDArray[np.float64]
    groups: NDArray[np.int32]
    ends: Bits  # empty if the things are the rows themselves
    logs: NDArray[np.float64]  # of 0, 1, 2 and so on, past twice the number of things


class Payoff(NamedTuple):
    """Scores a conjunction: rewards for the positives that it covers, less penalties and its code length."""

    pos: Bits
    neg: Bits
    reward: float
    penalty: float


class Beam(NamedTuple):
    members: Records  # by length, then by rank
    covers: Bits  # by the parity of the length, then by rank
    bounds: NDArray[np.float64]  # the most that a conjunction with each condition could earn


class _Winner(NamedTuple):
    gain: float
    length: int
    parent: int
    condition: int


def new_beam(width: int, conditions: ConditionTable) -> Beam:
    count, words = conditions.bits.shape
    members = np.zeros((LONGEST_CONJUNCTION + 1, width), _CONJUNCTION)
    return Beam(members, np.zeros((2, width, words), np.uint64), np.full(count, sys.float_info.max))


@inline
def _covered(cover: Bits, bits: Bits, ends: Bits, payoff: Payoff) -> tuple[int, int]:
    """Counts the positive and the negative rows that both sets cover."""
    pos, neg = 0, 0
    if not len(ends):
        for index in range(len(cover)):
            word = cover[index] & bits[index]
            pos, neg = (pos + ones_in(word & payoff.pos[index]), neg + ones_in(word & payoff.neg[index]))
        return pos, neg
    carry = np.uint64(0)
    for index in range(len(cover)):
        word, inner = cover[index] & bits[index], ~ends[index]
        partial = (word & inner) + inner
        total = partial + carry
        carry = np.uint64((partial < inner) | (total < partial))
        word |= total
        pos, neg = (pos + ones_in(word & payoff.pos[index]), neg + ones_in(word & payoff.neg[index]))
    return pos, neg


@inline
def _purity(conditions: ConditionTable, pos: int, neg: int) -> float:
    """Returns the logarithm of the share of positives, counting half a row more of each kind."""
    return float(conditions.logs[2 * pos + 1] - conditions.logs[2 * (pos + neg + 1)])


@kernel
def _offer(rank: Records, cover: Bits, bits: Bits, promise: float, parent: int, condition: int) -> None:
    """Puts a conjunction in the beam, unless a better one with the same cover is there."""
    digest, narrows = 1, False
    for index in range(len(cover)):
        digest = mix(digest, int(np.int64(cover[index] & bits[index])))
        narrows |= cover[index] & ~bits[index] != 0
    place = len(rank) - 1
    for index in range(len(rank)):
        if rank[index]["digest"] == digest:
            place = index
    if not narrows or promise <= rank[place]["promise"]:
        return
    while place and rank[place - 1]["promise"] < promise:
        rank[place] = rank[place - 1]
        place -= 1
    member = rank[place]
    member["promise"], member["digest"] = promise, digest
    member["parent"], member["condition"] = parent, condition


@kernel
def _extend(
    conditions: ConditionTable,
    payoff: Payoff,
    beam: Beam,
    length: int,
    parent: int,
    prior: float,
    best: _Winner,
) -> _Winner:
    """Tries each condition after one conjunction, and offers the most promising of each group.

    Promise is FOIL's information gain. A conjunction has none if its positives could not pay for more.
    """
    rank, cover = beam.members[length], beam.covers[(length - 1) % 2, parent]
    spent, count = beam.members[length - 1, parent]["code_length"], len(conditions.code_lengths)
    top_promise, top = -math.inf, 0
    for condition in range(count):
        code_length = spent + conditions.code_lengths[condition]
        if beam.bounds[condition] - code_length > best.gain:
            pos, neg = _covered(cover, conditions.bits[condition], conditions.ends, payoff)
            bound = pos * payoff.reward - code_length
            if length == 1:
                beam.bounds[condition] = pos * payoff.reward
            if bound - neg * payoff.penalty > best.gain:
                best = _Winner(bound - neg * payoff.penalty, length, parent, condition)
            if bound > best.gain and -pos * prior > top_promise:
                promise = pos * (_purity(conditions, pos, neg) - prior) - code_length / 4
                if promise > top_promise:
                    top_promise, top = promise, condition
        if condition + 1 == count or conditions.groups[condition + 1] != conditions.groups[condition]:
            if top_promise > rank[len(rank) - 1]["promise"]:
                _offer(rank, cover, conditions.bits[top], top_promise, parent, top)
            top_promise = -math.inf
    return best


@inline
def _settle(conditions: ConditionTable, beam: Beam, length: int, place: int) -> None:
    member = beam.members[length, place]
    parent, condition = member["parent"], member["condition"]
    member["code_length"] = (
        beam.members[length - 1, parent]["code_length"] + conditions.code_lengths[condition]
    )
    cover, before = beam.covers[length % 2, place], beam.covers[(length - 1) % 2, parent]
    for index in range(len(cover)):
        cover[index] = before[index] & conditions.bits[condition, index]


@entry(PURPOSE)
def best_conjunction(
    conditions: ConditionTable, payoff: Payoff, beam: Beam, least_gain: float, out: NDArray[np.int64]
) -> int:
    """Writes the conjunction's conditions to `out`, and gives their number: 0 if none gains enough."""
    start = beam.covers[0, 0]
    for index in range(len(start)):
        start[index] = ~np.uint64(0)
    pos, neg = _covered(start, start, conditions.ends, payoff)
    prior, best, parents = _purity(conditions, pos, neg), _Winner(least_gain, 0, 0, 0), 1
    for length in range(1, len(out) + 1):
        for member in beam.members[length]:
            member["promise"], member["digest"] = -math.inf, 0
        for parent in range(parents):
            best = _extend(conditions, payoff, beam, length, parent, prior, best)
        parents = 0
        while parents < beam.members.shape[1] and beam.members[length, parents]["promise"] > -math.inf:
            _settle(conditions, beam, length, parents)
            parents += 1
        if length >= (best.length + LOOK_AHEAD if best.length else BLIND_LENGTH):
            break
    parent, condition = best.parent, best.condition
    for length in range(best.length - 1, -1, -1):
        out[length] = condition
        parent, condition = beam.members[length, parent]["parent"], beam.members[length, parent]["condition"]
    return best.length


@entry(PURPOSE)
def overlaps(sets: Bits, others: Bits, out: NDArray[np.int64]) -> None:
    """Counts the members that each of `sets` shares with each of `others`."""
    for row in range(len(sets)):
        for column in range(len(others)):
            total = 0
            for index in range(sets.shape[1]):
                total += ones_in(sets[row, index] & others[column, index])
            out[row, column] = total
