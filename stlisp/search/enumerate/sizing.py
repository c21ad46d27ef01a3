"""How much a new bank may hold, and how large and slow its programs may be.

Open banks share one allowance of memory. Each takes at most two thirds of what those before it left.
"""

from typing import NamedTuple

import numpy as np

from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.context import HIDDEN, Context
from stlisp.search.enumerate.lambdas import SAMPLED_COST
from stlisp.search.enumerate.layout import (
    CENSUS,
    ENTRY,
    LEAF,
    MOST_COST,
    MOST_OPERANDS,
    NONE,
    RANGE,
    RUNNER_UP,
    Setting,
    Store,
    Words,
)
from stlisp.search.evaluate.values import extent_of
from stlisp.search.kernels.chance import RandomState

MOST_VALUES, MOST_HEAP_WORDS = 24_000_000, 40_000_000  # for all open banks together
LEAST_ENTRIES, MOST_ENTRIES = 4_000, 1_500_000
LEAST_TICKS_PER_ENTRY = 12
SAMPLE_POINTS = 30  # at least, for a lambda's body
SMALLEST_LARGEST_VALUE = 40
STEPS_PER_ITEM = 12


class Room(NamedTuple):
    values: int
    first_code: int
    heap_end: int

    def after(self, store: Store) -> "Room":
        """Returns the room that is left beside a store that was made in this one."""
        census = store.census[0]
        return Room(self.values - int(census["values"]), int(census["code"]), self.heap_end)


def whole_room(grammar: CompiledGrammar) -> Room:
    return Room(MOST_VALUES, grammar.lambda_code, grammar.runtime.state.top + MOST_HEAP_WORDS)


def new_setting(
    grammar: CompiledGrammar, sample: Context, inputs: Words, largest_wanted: int, random: RandomState
) -> Setting:
    """`inputs` has the sample's values as words."""
    leaves, rows = sample.leaves, len(inputs)
    table = np.array([(grammar.numbers.get(leaf.type, NONE), leaf.cost) for leaf in leaves], LEAF)
    costs = grammar.costs if sample.costs is None else sample.costs
    if any(leaf.cost == HIDDEN for leaf in leaves[: grammar.language.arguments]):
        costs = np.where(grammar.language.operations["reads"], MOST_COST, costs).astype(np.int32)
    sizes = [extent_of(leaf.type, value) for leaf in leaves if leaf.cost for value in leaf.values]
    largest = SMALLEST_LARGEST_VALUE + 2 * max([largest_wanted, *sizes])
    steps = min(grammar.problem.step_limit, STEPS_PER_ITEM * largest)
    return Setting(table, inputs, costs, rows * -(-SAMPLE_POINTS // rows), steps, largest, random)


def new_store(grammar: CompiledGrammar, setting: Setting, room: Room, effort: int) -> Store:
    capacity = min(LEAST_ENTRIES + effort // LEAST_TICKS_PER_ENTRY, MOST_ENTRIES)
    values = min(capacity * setting.points, max(2 * room.values // 3, LEAST_ENTRIES * SAMPLE_POINTS))
    census, top = np.zeros(1, CENSUS), grammar.runtime.state.top
    census["code"], census["most_code"] = room.first_code, grammar.lambda_code_end
    census["most_heap"] = top + 2 * (room.heap_end - top) // 3
    slots, places = 1 << (3 * capacity // 2).bit_length(), grammar.language.inner_scopes.shape
    return Store(
        census=census,
        entries=np.empty(capacity, ENTRY),
        children=np.empty((capacity, MOST_OPERANDS), np.int32),
        runners_up=np.empty(capacity, RUNNER_UP),
        values=np.empty(values, np.int64),
        digests=np.zeros(slots, np.int64),
        owners=np.empty(slots, np.int32),
        buckets=np.empty((*places, MOST_COST), RANGE),
        filled=np.zeros(places, np.int32),
        least=np.full(len(grammar.types), SAMPLED_COST + 1, np.int32),
    )
