"""Kernels that make one entry of a bank: they compute its values, and keep it if its behaviour is new.

An entry's values at its points are gathered at the bottom of the machine's stack, where a collection moves
them. Keeping the entry moves the machine's mark past them, and dropping it rolls the machine back.
"""

import math
from typing import NamedTuple

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import call, keep, outcome, roll_back, set_argument, undo_writes
from stlisp.machine.jit import inline, kernel
from stlisp.machine.shapes import hash_into
from stlisp.machine.state import FIRST_ERROR_STATUS, FOREVER, STOPPED, TOO_MUCH_MEMORY, TOO_MUCH_TIME, Machine
from stlisp.machine.words import (
    FIRST_ERROR,
    LENGTH_BITS,
    SLICE_TAG,
    Word,
    as_float,
    is_error_word,
    mix,
)
from stlisp.search.enumerate.layout import (
    FIRST_LEAF,
    MOST_OPERANDS,
    NONE,
    READS_CONTEXT,
    Language,
    Numbers,
    Scratch,
    Setting,
    Store,
)
from stlisp.search.evaluate.distance import roughly
from stlisp.search.evaluate.running import ticks_of
from stlisp.search.kernels.arrays import Records, slot_of

OUT_OF_TIME, OUT_OF_MEMORY = (
    SLICE_TAG | (FIRST_ERROR + status - FIRST_ERROR_STATUS) << LENGTH_BITS
    for status in (TOO_MUCH_TIME, TOO_MUCH_MEMORY)
)
ITEMS_PER_TICK = 12
TICKS_PER_ENTRY = 6
LAMBDA_ROOM = 4096
MOST_RUNNERS_UP, RUNNER_UP_SLACK = 10, 4  # of one entry, and how much more than it they may cost


class Bucket(NamedTuple):
    scope: int
    type: int
    cost: int


class Work(NamedTuple):
    m: Machine
    language: Language
    store: Store
    setting: Setting
    scratch: Scratch


@inline
def first_digest(type_number: int, family: int) -> int:
    """`family` is 0 for scope 0, and otherwise the scope's ancestor of depth 1."""
    return mix(mix(1, type_number + 2), family)


@inline
def behaviour_of(m: Machine, word: Word, is_float: bool, budget: int) -> tuple[int, int]:
    if is_float and not is_error_word(word):
        word = roughly(word) * (as_float(word) != 0)
    return hash_into(m, 1, word, budget)


@inline
def write_tree(
    entries: Records, children: Numbers, entry: int, tree: Numbers, size: int, pending: Numbers
) -> int:
    """Adds an entry's templates to the `size` that are in `tree`."""
    pending[0], top = entry, 1
    while top:
        top -= 1
        entry = pending[top]
        tree[size] = entries[entry]["template"]
        size += 1
        for index in range(entries[entry]["arity"] - 1, -1, -1):
            pending[top] = children[entry, index]
            top += 1
    return size


@inline
def must_stop(w: Work) -> bool:
    census, store = w.store.census[0], w.store
    return bool(
        (census["ticks"] >= census["most_ticks"])
        | (census["evaluations"] >= census["most_evaluations"])
        | (census["entries"] + MOST_OPERANDS >= len(store.entries))
        | (census["values"] + w.setting.points > len(store.values))
        | (census["code"] + LAMBDA_ROOM > census["most_code"])
        | (w.m.state.mark > census["most_heap"])
        | (w.m.state.stop != 0)
    )


@inline
def open_entry(w: Work, scope: int) -> int:
    """Makes room for the values of an entry of this scope, and gives their number."""
    width = w.setting.points if scope else len(w.setting.inputs)
    w.m.state.held = width
    return width


@inline
def value_at(store: Store, entry: int, point: int, row: int) -> Word:
    record = store.entries[entry]
    return int(store.values[record["values"] + (point if record["scope"] else row)])


@kernel
def add_entry(m: Machine, store: Store, bucket: Bucket, origin: int, template: int, reads: int) -> int:
    census = store.census[0]
    number: int = census["entries"]
    entry = store.entries[number]
    entry["origin"], entry["template"], entry["values"] = origin, template, census["values"]
    entry["scope"], entry["type"], entry["cost"] = bucket
    entry["arity"], entry["reads"], entry["size"] = 0, reads, 1
    entry["runner_up"], entry["runners_up"] = NONE, 0
    keep(m, CANDIDATE_WORDS)
    for point in range(m.state.held):
        store.values[census["values"] + point] = m.stack[point]
    census["entries"] += 1
    census["values"] += m.state.held
    census["ticks"] += TICKS_PER_ENTRY
    if reads and not bucket.scope:
        store.least[bucket.type] = min(store.least[bucket.type], bucket.cost)
    return number


@inline
def digest_of(w: Work, bucket: Bucket, largest: int) -> int:
    """Hashes an entry's values, or returns 0 if they are too large or ignore the scope's variables."""
    m, scope, rows = w.m, w.language.scopes[bucket.scope], len(w.setting.inputs)
    digest = first_digest(bucket.type, scope["parent"] if scope["depth"] > 1 else bucket.scope)
    varies, items = m.state.held == rows, 0
    for point in range(m.state.held):
        is_float = w.language.types[bucket.type]["is_float"]
        w.scratch.hashes[point], work = behaviour_of(m, m.stack[point], is_float, largest)
        if work > largest:
            return 0
        varies |= point >= rows and w.scratch.hashes[point] != w.scratch.hashes[point - rows]
        digest, items = mix(digest, w.scratch.hashes[point]), items + work
    w.store.census[0]["ticks"] += items // ITEMS_PER_TICK
    return digest if varies else 0


@inline
def _add_runner_up(store: Store, entry: int, origin: int, arity: int, cost: int) -> int:
    """Links another program of an entry's behaviour to it, and leaves its operands to the caller."""
    census, owner = store.census[0], store.entries[entry]
    is_wanted = owner["runners_up"] < MOST_RUNNERS_UP and cost <= owner["cost"] + RUNNER_UP_SLACK
    number: int = census["runners_up"]
    if not is_wanted or number == len(store.runners_up):
        return NONE
    record = store.runners_up[number]
    record["origin"], record["arity"], record["cost"] = origin, arity, cost
    record["next"], owner["runner_up"] = owner["runner_up"], number
    owner["runners_up"] += 1
    census["runners_up"] += 1
    return number


@inline
def _offer(w: Work, bucket: Bucket, origin: int, template: int, reads: int, size: int) -> int:
    """Returns the new entry, or a larger one of the same behaviour that gives way to it, or NONE."""
    is_given = origin < 0 or w.language.operations[origin]["arity"] == 0
    digest = digest_of(w, bucket, FOREVER if is_given else w.setting.largest_value)
    slot = slot_of(w.store.digests, digest)
    if digest and not w.store.digests[slot]:
        number = add_entry(w.m, w.store, bucket, origin, template, reads)
        w.store.digests[slot], w.store.owners[slot] = digest, number
        return number
    roll_back(w.m)
    if not digest:
        return NONE
    owner = w.store.owners[slot]
    rival, first = w.store.entries[owner], w.store.buckets[bucket.scope, bucket.type, bucket.cost]["first"]
    if rival["scope"] != bucket.scope:
        return NONE
    if owner < first or rival["size"] <= size:
        arity = 0 if origin < 0 else w.language.operations[origin]["arity"]
        loser = _add_runner_up(w.store, owner, origin, arity, bucket.cost)
        for index in range(arity * (loser != NONE)):
            w.store.runners_up[loser]["operands"][index] = w.scratch.picks[index]["entry"]
        return NONE
    loser = _add_runner_up(w.store, owner, rival["origin"], rival["arity"], bucket.cost)
    for index in range(rival["arity"] * (loser != NONE)):
        w.store.runners_up[loser]["operands"][index] = w.store.children[owner, index]
    rival["origin"], rival["template"], rival["reads"] = origin, template, reads
    return int(w.store.owners[slot])


@inline
def _apply_at(w: Work, operation: int, point: int, row: int) -> Word:
    m, record = w.m, w.language.operations[operation]
    for index in range(record["arity"]):
        word = value_at(w.store, w.scratch.picks[index]["entry"], point, row)
        if is_error_word(word):
            return word
        set_argument(m, w.language.arguments + index, word)
    if record["reads"]:
        for index in range(w.language.arguments):
            set_argument(m, index, w.setting.inputs[row, index])
    status = call(m, record["address"], 0, w.setting.step_limit)
    undo_writes(m)
    w.store.census[0]["ticks"] += ticks_of(m)
    return OUT_OF_TIME if status == STOPPED else outcome(m, status)


@inline
def _evaluate(w: Work, bucket: Bucket, operation: int) -> bool:
    """Runs an operation at every point. Returns False if it is slow, or fails at too many."""
    m, width, row = w.m, open_entry(w, bucket.scope), 0
    failures_left = 3 * width // 4 if bucket.scope else (width + 1) // 2
    for point in range(width):
        m.stack[point] = word = _apply_at(w, operation, point, row)
        row = row + 1 if row + 1 < len(w.setting.inputs) else 0
        if is_error_word(word):
            failures_left -= 1
            if failures_left < 0 or (word == OUT_OF_TIME) | (word == OUT_OF_MEMORY):
                return False
        elif w.language.types[bucket.type]["is_float"] and not math.isfinite(as_float(word)):
            return False
    return True


@inline
def try_operation(w: Work, bucket: Bucket, operation: int, reads: int) -> None:
    """Applies an operation to the picked entries, and keeps the result if its behaviour is new."""
    record, number = w.language.operations[operation], NONE
    size = record["size"] + 0
    for index in range(record["arity"]):
        size += w.store.entries[w.scratch.picks[index]["entry"]]["size"]
    if _evaluate(w, bucket, operation):
        number = _offer(w, bucket, operation, record["template"], reads, size)
    else:
        roll_back(w.m)
    if number != NONE:
        w.store.entries[number]["arity"], w.store.entries[number]["size"] = record["arity"], size
        for index in range(record["arity"]):
            w.store.children[number, index] = w.scratch.picks[index]["entry"]
    w.store.census[0]["evaluations"] += not w.m.state.stop


@inline
def try_leaf(w: Work, bucket: Bucket, leaf: int) -> None:
    for row in range(open_entry(w, 0)):
        w.m.stack[row] = w.setting.inputs[row, leaf]
    _offer(w, bucket, FIRST_LEAF - leaf, w.language.glue.register + leaf, READS_CONTEXT, 1)
