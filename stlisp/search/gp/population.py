"""A steady-state population without duplicates, ranked for exponential selection (Montana 1994, 3.1).

Members are kept in order, best first. Offspring come in a small batch, which is sorted and merged in at
once, so that the worst members leave: the paper's generation of "a small number of individuals". That makes
keeping the order a short sequential pass, and lets a batch be scored in any order.

Trees are appended to one pool, which `compact` rewrites in rank order when it fills, so likely parents lie
together. A set of 64-bit digests, with linear probing, holds exactly the members and the offspring.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import PROGRAM_SIZE
from stlisp.machine.jit import inline, kernel, tuned
from stlisp.search.grammar.tables import NODE, Tree
from stlisp.search.kernels.arrays import Records, copy_array, record, slot_of, unsigned
from stlisp.search.kernels.chance import RandomState, uniform

MEMBER = record(miss=np.float64, loss=np.float64, digest=np.int64, start=np.uint32, size=np.int32)
_COUNTS = record(members=np.int64, offspring=np.int64, pool=np.int64)

slicing = tuned(inline="always")  # only a function that Numba itself inlines may return a slice

_FIRST_POOL_PER_MEMBER = 64
FLATTEST_RATE = 1e-9  # by which the chance of selection falls from rank to rank
STRIDE = 16


class Population(NamedTuple):
    counts: Records  # one record: how much of each array is in use
    members: Records  # with room for the offspring at the end
    offspring: Records
    pool: Tree
    digests: NDArray[np.int64]


def new_population(size: int, offspring: int) -> Population:
    return Population(
        np.zeros(1, _COUNTS),
        np.zeros(size + offspring, MEMBER),
        np.zeros(offspring, MEMBER),
        np.zeros((size + offspring) * _FIRST_POOL_PER_MEMBER + PROGRAM_SIZE, NODE),
        np.zeros(1 << (2 * (size + offspring)).bit_length(), np.int64),
    )


@inline
def capacity(population: Population) -> int:
    return len(population.members) - len(population.offspring)


@slicing
def tree_of(population: Population, member: Any) -> Tree:
    return population.pool[member["start"] : member["start"] + member["size"]]


@slicing
def free_space(population: Population) -> Tree:
    """Returns the space for the next child. If it is shorter than `PROGRAM_SIZE`, it is time to `compact`."""
    used = population.counts[0]["pool"]
    return population.pool[used : used + PROGRAM_SIZE]


@inline
def _forget(digests: NDArray[np.int64], digest: int) -> None:
    """Removes a digest, and moves back each later one that probing would no longer reach."""
    mask = len(digests) - 1
    gap = slot_of(digests, digest)
    slot = (gap + 1) & mask
    while digests[slot] != 0:
        if (slot - digests[slot]) & mask >= (slot - gap) & mask:
            digests[gap], gap = digests[slot], slot
        slot = (slot + 1) & mask
    digests[gap] = 0


@inline
def _is_worse(a: Any, b: Any) -> bool:
    """Says whether `a`, the older, ranks lower. Ties go to the smaller, then the newer: plateaus drift."""
    if a["miss"] != b["miss"]:
        return bool(a["miss"] > b["miss"])
    return bool(a["loss"] > b["loss"] if a["loss"] != b["loss"] else a["size"] >= b["size"])


@kernel
def _merge(ranked: Records, count: int, newer: Records) -> None:
    """Merges `newer` into the first `count` of `ranked`, from the back."""
    for index in range(len(newer) - 1, -1, -1):
        member, end = newer[index], count
        while count >= STRIDE and _is_worse(ranked[unsigned(count - STRIDE)], member):
            count -= STRIDE
        while count and _is_worse(ranked[unsigned(count - 1)], member):
            count -= 1
        copy_array(ranked[count:end], ranked[count + index + 1 :])
        ranked[count + index] = member


@inline
def _sort(members: Records, spare: Records) -> None:
    width = 1
    while width < len(members):
        for first in range(0, len(members) - width, 2 * width):
            later = members[first + width : first + 2 * width]
            copy_array(later, spare)
            _merge(members[first:], width, spare[: len(later)])
        width *= 2


@inline
def _drop_hopeless(population: Population) -> int:
    """Drops the offspring that would rank last, which saves sorting them. Returns how many are left."""
    counts, left = population.counts[0], 0
    has_room, last = counts["members"] < capacity(population), population.members[capacity(population) - 1]
    for child in population.offspring[: counts["offspring"]]:
        if has_room or _is_worse(last, child):
            population.offspring[left] = child
            left += 1
        else:
            _forget(population.digests, child["digest"])
    return left


@kernel
def merge_offspring(population: Population) -> None:
    """Ranks the offspring, which have their scores, among the members, and drops the worst."""
    counts, offspring = population.counts[0], population.offspring[: _drop_hopeless(population)]
    total = counts["members"] + len(offspring)
    _sort(offspring, population.members[capacity(population) :])
    _merge(population.members, counts["members"], offspring)
    counts["members"], counts["offspring"] = min(total, capacity(population)), 0
    for index in range(counts["members"], total):
        _forget(population.digests, population.members[index]["digest"])


@inline
def add_offspring(population: Population, size: int, digest: int) -> None:
    """Adds the tree of this size in `free_space` to the offspring, with NaN for a score."""
    counts = population.counts[0]
    child = population.offspring[counts["offspring"]]
    child["miss"], child["digest"], child["start"], child["size"] = math.nan, digest, counts["pool"], size
    population.digests[slot_of(population.digests, digest)] = digest
    counts["pool"] += size
    counts["offspring"] += 1


class Selection(NamedTuple):
    """Rank r is drawn with a chance in proportion to the parent scalar to the power r."""

    mass: float  # of the ranks that exist, out of 1
    scale: float
    ranks: int


@inline
def selection(count: int, parent_scalar: float) -> Selection:
    rate = min(math.log(parent_scalar), -FLATTEST_RATE)
    return Selection(-math.expm1(rate * count), 1 / rate, count)


@slicing
def select(population: Population, chances: Selection, random: RandomState) -> Tree:
    rank = int(math.log(1 - chances.mass * uniform(random)) * chances.scale)
    return tree_of(population, population.members[min(rank, chances.ranks - 1)])


@kernel
def compact(population: Population, pool: Tree) -> None:
    """Moves the living trees to a new pool, which then takes the old one's place."""
    counts, used = population.counts[0], 0
    for group in (population.members[: counts["members"]], population.offspring[: counts["offspring"]]):
        for member in group:
            copy_array(tree_of(population, member), pool[used:])
            member["start"] = used
            used += member["size"]
    counts["pool"] = used
