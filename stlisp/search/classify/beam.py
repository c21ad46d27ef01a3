"""Kernels over bit sets: the best conjunction by beam search, and counts of overlaps.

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
from stlisp.search.arrays import Records, record
from stlisp.search.predicates.bits import Bits, ones_in
from stlisp.search.predicates.columns import PURPOSE

LONGEST_CONJUNCTION = 12
LOOK_AHEAD = 2  # conditions to try past the best conjunction so far
BLIND_LENGTH = 6  # to try before any has gained

_MEMBER = record(promise=np.float64, cost=np.float64, digest=np.int64, parent=np.int32, condition=np.int32)


class Conditions(NamedTuple):
    """Those of a group, such as the thresholds of one term, are adjacent. An infinite cost bars one."""

    bits: Bits
    costs: NDArray[np.float64]
    groups: NDArray[np.int32]
    ends: Bits  # empty if the things are the rows themselves
    logs: NDArray[np.float64]  # of 0, 1, 2 and so on, past twice the number of things


class Aim(NamedTuple):
    """The gain of a conjunction is what it earns and forfeits on the rows that it covers, less its cost."""

    good: Bits
    bad: Bits
    reward: float
    penalty: float


class Beam(NamedTuple):
    members: Records  # by length, then by rank
    covers: Bits  # by the parity of the length, then by rank
    hopes: NDArray[np.float64]  # the most that a conjunction with each condition could earn


class _Best(NamedTuple):
    gain: float
    length: int
    parent: int
    condition: int


def new_beam(width: int, conditions: Conditions) -> Beam:
    count, words = conditions.bits.shape
    members = np.zeros((LONGEST_CONJUNCTION + 1, width), _MEMBER)
    return Beam(members, np.zeros((2, width, words), np.uint64), np.full(count, sys.float_info.max))


@inline
def _covered(cover: Bits, bits: Bits, ends: Bits, aim: Aim) -> tuple[int, int]:
    """How many good and bad rows both sets cover."""
    good, bad = 0, 0
    if not len(ends):
        for index in range(len(cover)):
            word = cover[index] & bits[index]
            good, bad = good + ones_in(word & aim.good[index]), bad + ones_in(word & aim.bad[index])
        return good, bad
    carry = np.uint64(0)
    for index in range(len(cover)):
        word, inner = cover[index] & bits[index], ~ends[index]
        partial = (word & inner) + inner
        total = partial + carry
        carry = np.uint64((partial < inner) | (total < partial))
        word |= total
        good, bad = good + ones_in(word & aim.good[index]), bad + ones_in(word & aim.bad[index])
    return good, bad


@inline
def _purity(conditions: Conditions, good: int, bad: int) -> float:
    """The logarithm of the share of good rows, counting half a row more of each kind."""
    return float(conditions.logs[2 * good + 1] - conditions.logs[2 * (good + bad + 1)])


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
    conditions: Conditions, aim: Aim, beam: Beam, length: int, parent: int, prior: float, best: _Best
) -> _Best:
    """Tries each condition after one conjunction, and offers the most promising of each group.

    Promise is FOIL's information gain. A conjunction has none if its good rows could not pay for more.
    """
    rank, cover = beam.members[length], beam.covers[(length - 1) % 2, parent]
    spent, count = beam.members[length - 1, parent]["cost"], len(conditions.costs)
    top_promise, top = -math.inf, 0
    for condition in range(count):
        cost = spent + conditions.costs[condition]
        if beam.hopes[condition] - cost > best.gain:
            good, bad = _covered(cover, conditions.bits[condition], conditions.ends, aim)
            hope = good * aim.reward - cost
            if length == 1:
                beam.hopes[condition] = good * aim.reward
            if hope - bad * aim.penalty > best.gain:
                best = _Best(hope - bad * aim.penalty, length, parent, condition)
            if hope > best.gain and -good * prior > top_promise:
                promise = good * (_purity(conditions, good, bad) - prior) - cost / 4
                if promise > top_promise:
                    top_promise, top = promise, condition
        if condition + 1 == count or conditions.groups[condition + 1] != conditions.groups[condition]:
            if top_promise > rank[len(rank) - 1]["promise"]:
                _offer(rank, cover, conditions.bits[top], top_promise, parent, top)
            top_promise = -math.inf
    return best


@inline
def _settle(conditions: Conditions, beam: Beam, length: int, place: int) -> None:
    member = beam.members[length, place]
    parent, condition = member["parent"], member["condition"]
    member["cost"] = beam.members[length - 1, parent]["cost"] + conditions.costs[condition]
    cover, before = beam.covers[length % 2, place], beam.covers[(length - 1) % 2, parent]
    for index in range(len(cover)):
        cover[index] = before[index] & conditions.bits[condition, index]


@entry(PURPOSE)
def best_conjunction(
    conditions: Conditions, aim: Aim, beam: Beam, least_gain: float, out: NDArray[np.int64]
) -> int:
    """Writes the conjunction's conditions to `out`, and gives their number: 0 if none gains enough."""
    start = beam.covers[0, 0]
    for index in range(len(start)):
        start[index] = ~np.uint64(0)
    good, bad = _covered(start, start, conditions.ends, aim)
    prior, best, parents = _purity(conditions, good, bad), _Best(least_gain, 0, 0, 0), 1
    for length in range(1, len(out) + 1):
        for member in beam.members[length]:
            member["promise"], member["digest"] = -math.inf, 0
        for parent in range(parents):
            best = _extend(conditions, aim, beam, length, parent, prior, best)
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
    """How many members each of `sets` shares with each of `others`."""
    for row in range(len(sets)):
        for column in range(len(others)):
            total = 0
            for index in range(sets.shape[1]):
                total += ones_in(sets[row, index] & others[column, index])
            out[row, column] = total
