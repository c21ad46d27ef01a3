"""Kernels that make a bank's entries of function type, and the variables that their bodies read.

A variable's values are samples, drawn from the bank's cheap entries. A lambda's values are closures over the
context's leaves, whose code is spliced from its body's tree.
"""

from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import item
from stlisp.machine.state import FOREVER, Machine
from stlisp.machine.words import (
    Word,
    is_error_word,
    is_slice,
    length,
    make_slice,
)
from stlisp.search.enumerate.entries import (
    LAMBDA_ROOM,
    OUT_OF_TIME,
    Bucket,
    Work,
    add_entry,
    digest_of,
    open_entry,
    value_at,
    write_tree,
)
from stlisp.search.enumerate.layout import (
    LAMBDA,
    NONE,
    READS_CONTEXT,
    VARIABLE,
    Setting,
    Store,
)
from stlisp.search.evaluate.splicing import splice
from stlisp.search.kernels.arrays import Records, slot_of
from stlisp.search.kernels.chance import below

SAMPLED_COST = 5  # sample values come from the entries of at most this cost
DRAWS = 8


@inline
def _random_entry(store: Store, setting: Setting, type_number: int) -> int:
    """Picks one of the cheapest entries that vary, or half the time any cheap one, or else NONE."""
    highest = min(store.filled[0, type_number], SAMPLED_COST)
    cost = store.least[type_number] if below(setting.random, 2) else 1 + below(setting.random, SAMPLED_COST)
    if cost > highest:
        return NONE
    bucket = store.buckets[0, type_number, cost]
    count = bucket["end"] - bucket["first"]
    return int(bucket["first"] + below(setting.random, count)) if count > 0 else NONE


@kernel
def draw(m: Machine, types: Records, store: Store, setting: Setting, type_number: int, row: int) -> Word:
    """Draws a value that a variable might have in this row: mostly an item of a list."""
    lists = types[type_number]["list"]
    for attempt in range(0 if below(setting.random, 4) else DRAWS, 3 * DRAWS):
        is_item = attempt < DRAWS and lists != NONE
        entry = _random_entry(store, setting, lists if is_item else type_number)
        word = OUT_OF_TIME if entry == NONE else value_at(store, entry, row, row)
        if is_item and is_slice(word):
            return item(m, word, below(setting.random, length(word)))
        if not is_item and not is_error_word(word):
            return word
    return OUT_OF_TIME


@inline
def add_variable(w: Work, bucket: Bucket) -> None:
    depth, rows = w.language.scopes[bucket.scope]["depth"], len(w.setting.inputs)
    for point in range(open_entry(w, bucket.scope)):
        w.m.stack[point] = draw(w.m, w.language.types, w.store, w.setting, bucket.type, point % rows)
    digest = digest_of(w, bucket, FOREVER)
    slot = slot_of(w.store.digests, digest)
    w.store.digests[slot] = digest
    w.store.owners[slot] = add_entry(
        w.m, w.store, bucket, VARIABLE, w.language.glue.variable + depth - 1, READS_CONTEXT << depth
    )


@inline
def add_call_of_variables(w: Work, body: Bucket, operation: int) -> int:
    """Adds the body of the lambda that a function's name stands for. It has no bucket and no values."""
    record, scopes = w.language.operations[operation], w.language.scopes
    w.m.state.held = 0
    number = add_entry(w.m, w.store, body, operation, record["template"], record["reads"] + 0)
    made, scope = w.store.entries[number], body.scope
    made["arity"], made["size"] = record["arity"], 1 + record["arity"]
    for index in range(record["arity"] - 1, -1, -1):
        variable = Bucket(scope, scopes[scope]["type"] + 0, 1)
        w.store.children[number, index] = add_entry(
            w.m, w.store, variable, VARIABLE, w.language.glue.variable + index, 0
        )
        scope = scopes[scope]["parent"] + 0
    return number


@inline
def _compile_body(w: Work, body: int, captured: int) -> int:
    """Writes a function of the `captured` leaves and the variables, and returns its address or NONE."""
    glue, tree, census = w.language.glue, w.scratch.tree, w.store.census[0]
    prelude = glue.bind, glue.register + captured, glue.register + captured + 1
    tree[0], tree[1], tree[2] = prelude
    size = write_tree(w.store.entries, w.store.children, body, tree, len(prelude), w.scratch.pending)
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
        variable = w.store.buckets[scope, w.language.scopes[scope]["type"], 1]["first"]
        m.heap[first + count] = word = value_at(w.store, variable, point, row)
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
    for point in range(open_entry(w, bucket.scope)):
        w.m.stack[point] = (
            _closure(w, address, captured, bucket.scope, point) if captured or depth else address
        )
    is_binary = w.language.types[bucket.type]["second_parameter"] != NONE
    template = w.language.glue.lambda_ + (2 if is_binary else depth)
    number = add_entry(w.m, w.store, bucket, LAMBDA, template, reads & (2 * READS_CONTEXT << depth) - 1)
    w.store.entries[number]["arity"], w.store.children[number, 0] = 1, body
    is_named = w.store.entries[body]["size"] == 2 + is_binary  # it only passes its variables to a function
    w.store.entries[number]["size"] = 1 if is_named else 1 + w.store.entries[body]["size"]
