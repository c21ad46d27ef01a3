"""Lexicase selection (Helmuth, Spector and Matheson 2015) in tournaments, and steady-state replacement.

An island holds a few short trees for each behaviour. A parent wins a tournament of a random size, judged
case by case in a random order (lexicase) or on the total. The member that makes room for a child is one that
has not won for long.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import inline, kernel
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.scoring import Errors, Score
from stlisp.search.gp.island import Parameters, state_record, with_parsimony
from stlisp.search.grammar.tables import Tree
from stlisp.search.kernels.arrays import Records, copy_array, record
from stlisp.search.kernels.chance import RandomState, below

TREES_PER_BEHAVIOUR = 2
TOURNAMENT_SIZES = 3  # 2, 4 and 8
LARGEST_TOURNAMENT = 1 << TOURNAMENT_SIZES
EVICTION_TOURNAMENT = 3
LEXICASE = 75  # tournaments in a hundred

MEMBER = record(miss=np.float64, loss=np.float64, behaviour=np.int64, last_won=np.int64, size=np.int64)
STATE = state_record(
    scale=np.int64,
    members=np.int64,
    cases=np.int64,  # columns of `errors` in use
    evaluations=np.int64,  # since the island was started, as is the next
    improved=np.int64,  # when the best last did
    ticks=np.int64,
)


class LexicaseIsland(NamedTuple):
    state: Records
    random: RandomState
    seeds: Tree
    best: Tree
    rows: Numbers  # those that it is scored on
    members: Records
    trees: Numbers  # by member
    errors: NDArray[np.float32]  # by member and case
    buckets: Numbers  # by a behaviour's hash: members that have or had it
    seen: NDArray[np.int64]  # by a hash of a tree, or of its results on the probes: the last such hash


@inline
def _is_ahead(a: Records, b: Records) -> bool:
    return bool((a["miss"], a["loss"], a["size"]) < (b["miss"], b["loss"], b["size"]))


@inline
def _narrow(island: LexicaseIsland, entrants: Numbers, count: int, case: int) -> int:
    """Keeps those of the first `count` entrants that do best on the case, and returns their number."""
    least, kept = math.inf, 0
    for index in range(count):
        error = island.errors[entrants[index], case]
        if error < least:
            least, kept = error, 0
        if error == least:
            entrants[kept] = entrants[index]
            kept += 1
    return kept


@kernel
def select(island: LexicaseIsland, entrants: Numbers) -> int:
    state, random = island.state[0], island.random
    count, cases = 2 << below(random, TOURNAMENT_SIZES), state["cases"]
    for index in range(count):
        entrants[index] = below(random, state["members"])
    if cases > 1 and below(random, 100) < LEXICASE:
        for _ in range(2 * cases):
            count = _narrow(island, entrants, count, below(random, cases))
            if count == 1:
                break
    winner: int = entrants[0]
    for index in range(1, count):
        if _is_ahead(island.members[entrants[index]], island.members[winner]):
            winner = entrants[index]
    island.members[winner]["last_won"] = state["evaluations"]
    return winner


@inline
def _vacancy(island: LexicaseIsland) -> int:
    state = island.state[0]
    if state["members"] < len(island.members):
        state["members"] += 1
        return int(state["members"] - 1)
    leaver = below(island.random, len(island.members))
    for _ in range(EVICTION_TOURNAMENT - 1):
        other = below(island.random, len(island.members))
        if island.members[other]["last_won"] < island.members[leaver]["last_won"]:
            leaver = other
    return leaver


@inline
def _place_for(island: LexicaseIsland, behaviour: int, size: int) -> int:
    """Returns a vacancy, or else the place of a tree of this behaviour that is no shorter, or else -1."""
    bucket, longest = island.buckets[behaviour & (len(island.buckets) - 1)], -1
    for index in range(TREES_PER_BEHAVIOUR):
        member = island.members[bucket[index]]
        if bucket[index] >= island.state[0]["members"] or member["behaviour"] != behaviour:
            bucket[index] = _vacancy(island)
            return int(bucket[index])
        if member["size"] >= size:
            longest, size = bucket[index], member["size"]
    return longest


@inline
def admit(
    parameters: Parameters, island: LexicaseIsland, child: Tree, result: Score, behaviour: int, errors: Errors
) -> None:
    number, state = _place_for(island, behaviour, len(child)), island.state[0]
    if number < 0:
        return
    member = island.members[number]
    member["miss"], member["loss"] = with_parsimony(parameters, result.miss, result.loss, len(child))
    member["behaviour"], member["last_won"], member["size"] = behaviour, state["evaluations"], len(child)
    copy_array(child, island.trees[number])
    state["cases"] = max(state["cases"], len(errors))
    for case in range(island.errors.shape[1]):
        island.errors[number, case] = errors[case] if case < len(errors) else math.inf
