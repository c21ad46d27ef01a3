"""Kernels that make one entry of a bank: they compute its values, and keep it if its behaviour is new.

An entry's values at its points are gathered at the bottom of the machine's stack, where a collection moves
them. Keeping the entry moves the machine's mark past them, and dropping it rolls the machine back.
"""

import math
from typing import NamedTuple

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import call, keep, outcome, roll_back, set_argument, undo_writes
from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import item
from stlisp.machine.shapes import hash_into
from stlisp.machine.state import FIRST_ERROR_STATUS, FOREVER, STOPPED, TOO_MUCH_MEMORY, TOO_MUCH_TIME, Machine
from stlisp.machine.words import (
    FIRST_ERROR,
    LENGTH_BITS,
    SLICE_TAG,
    Word,
    as_float,
    is_error_word,
    is_slice,
    length,
    make_slice,
    mix,
)
from stlisp.search.auto.layout import (
    FIRST_LEAF,
    LAMBDA,
    MOST_OPERANDS,
    NONE,
    READS_CONTEXT,
    VARIABLE,
    Desk,
    Language,
    Numbers,
    Setting,
    Store,
)
from stlisp.search.chance import below
from stlisp.search.population import slot_of
from stlisp.search.splice import splice
from stlisp.search.tables import Records

OUT_OF_TIME, OUT_OF_MEMORY = (
    SLICE_TAG | (FIRST_ERROR + status - FIRST_ERROR_STATUS) << LENGTH_BITS
    for status in (TOO_MUCH_TIME, TOO_MUCH_MEMORY)
)
ROUNDED_BITS = 20  # floats that differ only in these behave alike
SAMPLED_COST = 5  # sample values come from the entries of at most this cost
DRAWS = 8
STEPS_PER_TICK = 4
ITEMS_PER_TICK = 12
TICKS_PER_ENTRY = 6
LAMBDA_ROOM = 4096


class Bucket(NamedTuple):
    scope: int
    type: int
    cost: int


class Work(NamedTuple):
    m: Machine
    language: Language
    store: Store
    setting: Setting
    desk: Desk


@inline
def first_digest(type_number: int, family: int) -> int:
    """`family` is 0 for scope 0, and otherwise the scope's ancestor of depth 1."""
    return mix(mix(1, type_number + 2), family)


@inline
def behaviour_of(m: Machine, word: Word, is_float: bool, budget: int) -> tuple[int, int]:
    if is_float and not is_error_word(word):
        word = (word + (1 << ROUNDED_BITS - 1) >> ROUNDED_BITS) * (as_float(word) != 0)
    return hash_into(m, 1, word, budget)


@inline
def ticks_of(m: Machine) -> int:
    """Of the last call. Work that was refused for its size counts in the steps, but was never done."""
    return 1 + min(m.state.steps, m.state.deadline) // STEPS_PER_TICK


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
def _open(w: Work, scope: int) -> int:
    """Makes room for the values of an entry of this scope, and gives their number."""
    width = w.setting.points if scope else len(w.setting.inputs)
    w.m.state.held = width
    return width


@inline
def _value(store: Store, entry: int, point: int, row: int) -> Word:
    record = store.entries[entry]
    return int(store.values[record["values"] + (point if record["scope"] else row)])


@kernel
def _add(m: Machine, store: Store, bucket: Bucket, origin: int, template: int, reads: int) -> int:
    census = store.census[0]
    number: int = census["entries"]
    entry = store.entries[number]
    entry["origin"], entry["template"], entry["values"] = origin, template, census["values"]
    entry["scope"], entry["type"], entry["cost"] = bucket
    entry["arity"], entry["reads"], entry["size"] = 0, reads, 1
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
def _digest(w: Work, bucket: Bucket, largest: int) -> int:
    """0 for values that are too large, or that do not depend on the scope's variables."""
    m, scope, rows = w.m, w.language.scopes[bucket.scope], len(w.setting.inputs)
    digest = first_digest(bucket.type, scope["parent"] if scope["depth"] > 1 else bucket.scope)
    varies, items = m.state.held == rows, 0
    for point in range(m.state.held):
        is_float = w.language.types[bucket.type]["is_float"]
        w.desk.hashes[point], work = behaviour_of(m, m.stack[point], is_float, largest)
        if work > largest:
            return 0
        varies |= point >= rows and w.desk.hashes[point] != w.desk.hashes[point - rows]
        digest, items = mix(digest, w.desk.hashes[point]), items + work
    w.store.census[0]["ticks"] += items // ITEMS_PER_TICK
    return digest if varies else 0


@inline
def _offer(w: Work, bucket: Bucket, origin: int, template: int, reads: int, size: int) -> int:
    """The new entry; or one of the same bucket and behaviour that is larger, and gives way; or NONE."""
    is_given = origin < 0 or w.language.operations[origin]["arity"] == 0
    digest = _digest(w, bucket, FOREVER if is_given else w.setting.largest_value)
    slot = slot_of(w.store.digests, digest)
    if digest and not w.store.digests[slot]:
        number = _add(w.m, w.store, bucket, origin, template, reads)
        w.store.digests[slot], w.store.owners[slot] = digest, number
        return number
    roll_back(w.m)
    if not digest or w.store.owners[slot] < w.store.buckets[bucket.scope, bucket.type, bucket.cost, 0]:
        return NONE
    rival = w.store.entries[w.store.owners[slot]]
    if rival["size"] <= size:
        return NONE
    rival["origin"], rival["template"], rival["reads"] = origin, template, reads
    return int(w.store.owners[slot])


@inline
def _apply_at(w: Work, operation: int, point: int, row: int) -> Word:
    m, record = w.m, w.language.operations[operation]
    for index in range(record["arity"]):
        word = _value(w.store, w.desk.picks[0, index], point, row)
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
    """False for a program that is slow, or fails at too many points. Samples may be out of its domain."""
    m, width, row = w.m, _open(w, bucket.scope), 0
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
    """On the entries that the desk has picked."""
    record, number = w.language.operations[operation], NONE
    size = record["size"] + 0
    for index in range(record["arity"]):
        size += w.store.entries[w.desk.picks[0, index]]["size"]
    if _evaluate(w, bucket, operation):
        number = _offer(w, bucket, operation, record["template"], reads, size)
    else:
        roll_back(w.m)
    if number != NONE:
        w.store.entries[number]["arity"], w.store.entries[number]["size"] = record["arity"], size
        for index in range(record["arity"]):
            w.store.children[number, index] = w.desk.picks[0, index]
    w.store.census[0]["evaluations"] += not w.m.state.stop


@inline
def try_leaf(w: Work, bucket: Bucket, leaf: int) -> None:
    for row in range(_open(w, 0)):
        w.m.stack[row] = w.setting.inputs[row, leaf]
    _offer(w, bucket, FIRST_LEAF - leaf, w.language.glue.register + leaf, READS_CONTEXT, 1)


@inline
def _random_entry(store: Store, setting: Setting, type_number: int) -> int:
    """One of the cheapest that are no constants, or half the time any cheap one; or NONE."""
    highest = min(store.filled[0, type_number], SAMPLED_COST)
    cost = store.least[type_number] if below(setting.random, 2) else 1 + below(setting.random, SAMPLED_COST)
    if cost > highest:
        return NONE
    first, end = store.buckets[0, type_number, cost, 0], store.buckets[0, type_number, cost, 1]
    return int(first + below(setting.random, end - first)) if end > first else NONE


@kernel
def draw(m: Machine, types: Records, store: Store, setting: Setting, type_number: int, row: int) -> Word:
    """A value that a variable might have in this row: mostly an item of a list, or else a program's value."""
    lists = types[type_number]["list"]
    for attempt in range(0 if below(setting.random, 4) else DRAWS, 3 * DRAWS):
        is_item = attempt < DRAWS and lists != NONE
        entry = _random_entry(store, setting, lists if is_item else type_number)
        word = OUT_OF_TIME if entry == NONE else _value(store, entry, row, row)
        if is_item and is_slice(word):
            return item(m, word, below(setting.random, length(word)))
        if not is_item and not is_error_word(word):
            return word
    return OUT_OF_TIME


@inline
def add_variable(w: Work, bucket: Bucket) -> None:
    depth, rows = w.language.scopes[bucket.scope]["depth"], len(w.setting.inputs)
    for point in range(_open(w, bucket.scope)):
        w.m.stack[point] = draw(w.m, w.language.types, w.store, w.setting, bucket.type, point % rows)
    digest = _digest(w, bucket, FOREVER)
    slot = slot_of(w.store.digests, digest)
    w.store.digests[slot] = digest
    w.store.owners[slot] = _add(
        w.m, w.store, bucket, VARIABLE, w.language.glue.variable + depth - 1, READS_CONTEXT << depth
    )


@inline
def add_call_of_variables(w: Work, body: Bucket, operation: int) -> int:
    """The body of a lambda that a function's name stands for. It is in no bucket, and has no values."""
    record, scopes = w.language.operations[operation], w.language.scopes
    w.m.state.held = 0
    number = _add(w.m, w.store, body, operation, record["template"], record["reads"] + 0)
    made, scope = w.store.entries[number], body.scope
    made["arity"], made["size"] = record["arity"], 1 + record["arity"]
    for index in range(record["arity"] - 1, -1, -1):
        variable = Bucket(scope, scopes[scope]["type"] + 0, 1)
        w.store.children[number, index] = _add(
            w.m, w.store, variable, VARIABLE, w.language.glue.variable + index, 0
        )
        scope = scopes[scope]["parent"] + 0
    return number


@inline
def _compile_body(w: Work, body: int, captured: int) -> int:
    """The address of a function of the `captured` leaves and then the variables; or NONE."""
    glue, tree, census = w.language.glue, w.desk.tree, w.store.census[0]
    tree[0], tree[1], tree[2] = glue.bind, glue.register + captured, glue.register + captured + 1
    size = write_tree(w.store.entries, w.store.children, body, tree, 3, w.desk.pending)
    address: int = census["code"]
    units = splice(w.m, w.language.templates, glue.frame, tree[:size], address, LAMBDA_ROOM)
    census["code"] += units
    census["ticks"] += size
    return address if units else NONE


@inline
def _closure(w: Work, address: int, captured: int, scope: int, point: int) -> Word:
    m, first, row = w.m, w.m.state.top, point % len(w.setting.inputs)
    m.heap[first] = address
    for leaf in range(captured):
        m.heap[first + 1 + leaf] = w.setting.inputs[row, leaf]
    count = 1 + captured
    if scope:
        variable = w.store.buckets[scope, w.language.scopes[scope]["type"], 1, 0]
        m.heap[first + count] = word = _value(w.store, variable, point, row)
        count += 1
        if is_error_word(word):
            return word
    m.state.top += count
    return make_slice(first, count)


@inline
def add_lambda(w: Work, bucket: Bucket, body: int) -> None:
    """Bodies differ in behaviour, so their lambdas need no test of their own."""
    reads, depth = w.store.entries[body]["reads"], w.language.scopes[bucket.scope]["depth"]
    captured = w.setting.inputs.shape[1] if reads & READS_CONTEXT else 0
    address = _compile_body(w, body, captured)
    if address == NONE:
        return
    for point in range(_open(w, bucket.scope)):
        w.m.stack[point] = (
            _closure(w, address, captured, bucket.scope, point) if captured or depth else address
        )
    is_binary = w.language.types[bucket.type]["second_parameter"] != NONE
    template = w.language.glue.lambda_ + (2 if is_binary else depth)
    number = _add(w.m, w.store, bucket, LAMBDA, template, reads & (2 * READS_CONTEXT << depth) - 1)
    w.store.entries[number]["arity"], w.store.children[number, 0] = 1, body
    is_named = w.store.entries[body]["size"] == 2 + is_binary  # it only passes its variables to a function
    w.store.entries[number]["size"] = 1 if is_named else 1 + w.store.entries[body]["size"]
