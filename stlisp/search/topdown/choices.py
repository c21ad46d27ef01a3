"""Kernels that list the ways to fill a hole, the likeliest first, and keep each list for its context.

The model gives a symbol its chance. The productions of one symbol share that, by how apt their operands'
types are to turn up in the scope.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import inline, kernel
from stlisp.search.enumerate.layout import Numbers, Words
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.kernels.arrays import Floats, Records, record, slot_of, unsigned
from stlisp.search.topdown import features, layout
from stlisp.search.topdown.features import MOST_OF_A_HOLE, OF_A_VARIABLE
from stlisp.search.topdown.layout import CHOICE, MOST_IN_SCOPE, NODE_ROOM, NONE, Tables, Tree
from stlisp.search.topdown.model import UNIT, WIDTH, Network
from stlisp.search.topdown.trees import symbol_at

DEAREST = 16 * BIT  # of a choice that is listed
FORESIGHT = 3 * BIT  # a list goes this far past the budget, so that it may serve again
MOST_CHOICES = 128
SLOTS, ROOM = 1 << 20, 1 << 23
FRESH_AFFINITY, USED_AFFINITY = 4.0, 2.0  # of a type, for each such variable

Layer = NDArray[np.int16]

LIST = record(first=np.int32, count=np.int16, reach=np.int16)
CANDIDATE = record(first=np.int32, end=np.int32, variable=np.int32, weight=np.float64)  # some productions
COUNTS = record(lists=np.int64, choices=np.int64)


class Chooser(NamedTuple):
    network: Network
    signature: Layer  # the hidden layer before any feature of a hole
    digests: Words  # a hash table of contexts
    lists: Records
    choices: Records  # it starts with room for a list at each depth, for when the rest is full
    counts: Records
    candidates: Records
    hidden: Layer
    features: Numbers
    affinities: Floats


def new_chooser(tables: Tables, network: Network, signature: list[int]) -> Chooser:
    hidden, counts = network.vectors[network.rows[signature]].sum(axis=0, dtype=np.int16), np.zeros(1, COUNTS)
    counts["choices"] = (NODE_ROOM + 1) * MOST_CHOICES
    cache = np.zeros(SLOTS, np.int64), np.zeros(SLOTS, LIST), np.zeros(ROOM, CHOICE), counts
    candidates = np.zeros(len(tables.productions) + MOST_IN_SCOPE * len(layout.FIXED_SYMBOLS), CANDIDATE)
    scratch = hidden.copy(), np.zeros(MOST_OF_A_HOLE, np.int32), np.zeros(len(tables.types))
    return Chooser(network, hidden, *cache, candidates, *scratch)


def make_room(chooser: Chooser) -> None:
    """Forgets every list if there are many. No descent may be under way."""
    [counts] = chooser.counts
    if counts["lists"] > SLOTS // 2 or counts["choices"] > ROOM // 2:
        chooser.digests[:] = 0
        counts["lists"], counts["choices"] = 0, (NODE_ROOM + 1) * MOST_CHOICES


@inline
def _activate(tables: Tables, tree: Tree, chooser: Chooser, hole: int) -> None:
    hidden, network = chooser.hidden, chooser.network
    for unit in range(WIDTH):
        hidden[unit] = chooser.signature[unit]
    for index in range(features.hole_features(tables, tree, hole, chooser.features)):
        vector = network.vectors[network.rows[chooser.features[index]]]
        for unit in range(WIDTH):
            hidden[unsigned(unit)] += vector[unsigned(unit)]
    for unit in range(WIDTH):
        hidden[unit] = max(hidden[unit], 0)
    hidden[WIDTH - 1] = UNIT


@inline
def _logit(hidden: Layer, vector: Layer) -> float:
    total = np.int32(0)
    for unit in range(WIDTH):
        total = np.int32(total + np.int32(hidden[unit]) * np.int32(vector[unit]))
    return float(total) / UNIT**2


@kernel
def _weight_of_use(tables: Tables, tree: Tree, chooser: Chooser, hole: int, level: int, symbol: int) -> float:
    features.variable_features(tables, tree, hole, level, symbol, chooser.features)
    network, logit = chooser.network, 0.0
    for index in range(OF_A_VARIABLE):
        logit += _logit(chooser.hidden, network.vectors[network.rows[chooser.features[index]]])
    return float(np.exp2(logit))


@inline
def _add(chooser: Chooser, count: int, first: int, end: int, variable: int, weight: float) -> int:
    new = chooser.candidates[count]
    new["first"], new["end"], new["variable"], new["weight"] = first, end, variable, weight
    return count + 1


@inline
def _add_uses(tables: Tables, tree: Tree, chooser: Chooser, hole: int) -> int:
    """Adds the ways to read or match a variable, and works out the types' affinities."""
    node, count = tree.nodes[hole], 0
    for number in range(len(tables.types)):
        chooser.affinities[number] = tables.types[number]["affinity"]
    for level in range(node["scope_size"]):
        number, state = tree.bindings[tree.levels[level]]["type"], features.usage(tree, hole, level)
        chooser.affinities[number] += USED_AFFINITY if state else FRESH_AFFINITY
        first, end = tables.types[number]["matches"], tables.types[number]["match_end"]
        for symbol, begin, stop, is_offered in (
            (layout.VARIABLE_SYMBOL, layout.VARIABLE, layout.VARIABLE + 1, number == node["type"]),
            (layout.MATCH_SYMBOL, first + 0, first + 1, end > first and state < features.MATCHED),
            (layout.CASE_SYMBOL, first + 1, end + 0, end > first + 1 and state < features.MATCHED),
        ):
            if is_offered:
                weight = _weight_of_use(tables, tree, chooser, hole, level, symbol)
                count = _add(chooser, count, begin, stop, level, weight)
    return count


@inline
def _weight_of(chooser: Chooser, symbol: int) -> float:
    return float(np.exp2(_logit(chooser.hidden, chooser.network.symbols[unsigned(symbol)])))


@kernel
def _add_families(tables: Tables, tree: Tree, chooser: Chooser, hole: int, number: int, count: int) -> int:
    """A user's constructors come one by one, since that of the arm has a symbol of its own."""
    for family in tables.families[tables.types[number]["families"] : tables.types[number]["family_end"]]:
        first, end = family["first"], family["end"]
        if tables.productions[first]["variant"] == NONE:
            count = _add(
                chooser, count, first, end, NONE, _weight_of(chooser, tables.productions[first]["symbol"])
            )
            continue
        for production in range(first, end):
            symbol = symbol_at(tables, tree, hole, production)
            weight = _weight_of(chooser, symbol) / (1 if symbol == layout.SAME_CONSTRUCTOR else end - first)
            count = _add(chooser, count, production, production + 1, NONE, weight)
    return count


@inline
def _affinity(tables: Tables, chooser: Chooser, production: int) -> float:
    weight, free = 1.0, tables.productions[unsigned(production)]["free_types"]
    for index in range(2):
        weight *= 1.0 if free[index] == NONE else chooser.affinities[free[index]]
    return weight


@inline
def _insert(out: Records, size: int, production: int, variable: int, bits: int, key: int) -> int:
    at = size
    while at and out[at - 1]["key"] > key:
        out[at] = out[at - 1]
        at -= 1
    new = out[at]
    new["production"], new["variable"], new["bits"], new["key"] = production, variable, bits, key
    return min(size + 1, MOST_CHOICES - 1)


@kernel
def _list(tables: Tables, tree: Tree, chooser: Chooser, hole: int, reach: int, out: Records) -> int:
    """Lists the choices whose keys are within reach, and returns their number."""
    node = tree.nodes[hole]
    _activate(tables, tree, chooser, hole)
    count = _add_families(tables, tree, chooser, hole, node["type"], _add_uses(tables, tree, chooser, hole))
    if node["type"] != layout.PROGRAM:
        count = _add_families(tables, tree, chooser, hole, layout.ANY, count)
    if node["type"] == tables.result and node["frame"] != NONE:
        call = tables.productions[node["frame"]]["recursion"]
        count = _add(
            chooser, count, call, call + 1, 0, _weight_of(chooser, tables.productions[call]["symbol"])
        )
    total, size = 0.0, 0
    for each in chooser.candidates[:count]:
        total += each["weight"]
    least = total * np.exp2(-min(reach, DEAREST) / BIT)
    for each in chooser.candidates[:count]:
        productions, affinities = range(each["first"], each["end"] if each["weight"] > least else 0), 0.0
        for production in productions:
            affinities += _affinity(tables, chooser, production)
        for production in productions:
            weight = each["weight"] * _affinity(tables, chooser, production) / affinities
            if weight > least:
                bits = round(BIT * math.log2(total / weight))
                key = bits + tables.productions[production]["reserve"]
                size = _insert(out, size, production, each["variable"], bits, key) if key <= reach else size
    return size


@kernel
def choices_for(
    tables: Tables, tree: Tree, chooser: Chooser, hole: int, budget: int, depth: int
) -> tuple[int, int, bool]:
    """Gives a range of `chooser.choices` with at least all that the budget allows, and whether it is new."""
    digest, counts = features.digest_of(tree, hole), chooser.counts[0]
    slot = slot_of(chooser.digests, digest)
    known = chooser.lists[slot]
    if chooser.digests[slot] and known["reach"] >= min(budget, 2 * DEAREST):
        return known["first"], known["first"] + known["count"], False
    has_room = 4 * counts["lists"] < 3 * SLOTS and counts["choices"] + MOST_CHOICES < ROOM
    first, reach = (
        counts["choices"] if has_room else depth * MOST_CHOICES,
        min(budget + FORESIGHT, 2 * DEAREST),
    )
    count = _list(tables, tree, chooser, hole, reach, chooser.choices[first:])
    if has_room:
        counts["lists"] += chooser.digests[slot] == 0
        counts["choices"] += count
        chooser.digests[slot], known["first"], known["count"], known["reach"] = digest, first, count, reach
    return first, first + count, True
