"""Bottom-up enumeration by cost, on demand: a bucket is made only when one that is wanted needs it.

A bucket gets each operation of its type, applied to each choice of entries whose costs add up, from its own
scope and those above it. A function type's bucket gets a lambda for each body in the scope below.
"""

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.state import attach
from stlisp.search.enumerate.entries import Bucket, Work, must_stop, try_leaf, try_operation
from stlisp.search.enumerate.lambdas import add_call_of_variables, add_lambda, add_variable
from stlisp.search.enumerate.layout import NONE, PURPOSE, READS_CONTEXT, Language, Scratch, Setting, Store

LAMBDA_COST = 1
CHEAPEST_BODY = 3
CHEAPEST_NAME = 2  # a function's name costs what a call of it does, without the operands
DEAREST_CONSTANT = 6  # past this, a program that reads nothing is not worth making


@inline
def _body_scope(language: Language, bucket: Bucket) -> int:
    kind = language.types[bucket.type]
    scope: int = language.inner_scopes[bucket.scope, kind["first_parameter"]]
    if scope != NONE and kind["second_parameter"] != NONE:
        scope = language.inner_scopes[scope, kind["second_parameter"]]
    return scope


@inline
def _operand_cost(w: Work, operation: int, position: int, cost: int) -> int:
    """Returns the most that one operand may cost. A lambda is of use only beside a list that varies."""
    types, operands = w.language.types, w.language.operand_types[operation]
    left: int = cost - w.setting.costs[operation]
    for other in range(w.language.operations[operation]["arity"]):
        if other == position:
            continue
        if types[operands[position]]["body"] != NONE:
            left -= w.store.least[operands[other]]
        else:
            left -= 1 if types[operands[other]]["body"] == NONE else CHEAPEST_NAME
    return left


@inline
def _missing(w: Work, bucket: Bucket) -> Bucket:
    """Returns a bucket that this one needs and that is not yet made, or else this one."""
    kind, filled = w.language.types[bucket.type], w.store.filled
    if kind["body"] != NONE and bucket.cost >= LAMBDA_COST + CHEAPEST_BODY:
        inner = _body_scope(w.language, bucket)
        if inner != NONE and filled[inner, kind["body"]] < bucket.cost - LAMBDA_COST:
            return Bucket(inner + 0, kind["body"] + 0, bucket.cost - LAMBDA_COST)
    for operation in range(kind["first_operation"], kind["operation_end"]):
        if w.setting.costs[operation] >= bucket.cost:
            continue
        for position in range(w.language.operations[operation]["arity"]):
            wanted, cost = (
                w.language.operand_types[operation, position],
                _operand_cost(w, operation, position, bucket.cost),
            )
            scope = bucket.scope
            while scope != NONE:
                if filled[scope, wanted] < cost:
                    return Bucket(scope, wanted + 0, cost)
                scope = w.language.scopes[scope]["parent"]
    return bucket


@inline
def _choose_buckets(w: Work, bucket: Bucket, operation: int, choice: int, spare: int) -> bool:
    """Reads `choice` as a scope and a share of the `spare` cost for each operand. False if it is no use."""
    arity, picks = w.language.operations[operation]["arity"], w.scratch.picks
    scopes, left, is_own = w.language.scopes[bucket.scope]["depth"] + 1, spare, bucket.scope == 0
    for position in range(arity):
        scope, extra = bucket.scope, left
        if scopes > 1:
            choice, levels_up = divmod(choice, scopes)
            is_own |= levels_up == 0
            for _ in range(levels_up):
                scope = w.language.scopes[scope]["parent"]
        if position < arity - 1:
            choice, extra = divmod(choice, spare + 1)
        left -= extra
        wanted = w.language.operand_types[operation, position]
        if left < 0 or extra >= w.store.filled[scope, wanted]:
            return False
        pick, among = picks[position], w.store.buckets[scope, wanted, 1 + extra]
        pick["entry"], pick["first"], pick["end"] = among["first"], among["first"], among["end"]
        if among["first"] == among["end"]:
            return False
    return is_own


@inline
def _pick_next(scratch: Scratch, arity: int) -> bool:
    for position in range(arity - 1, -1, -1):
        pick = scratch.picks[position]
        pick["entry"] += 1
        if pick["entry"] < pick["end"]:
            return True
        pick["entry"] = pick["first"]
    return False


@inline
def _apply_to_all(w: Work, bucket: Bucket, operation: int) -> None:
    record, picks, going = w.language.operations[operation], w.scratch.picks, True
    while going and not must_stop(w):
        reads = record["reads"] + 0
        for position in range(record["arity"]):
            reads |= w.store.entries[picks[position]["entry"]]["reads"]
        is_mirror_image = record["commutes"] and picks[0]["entry"] > picks[1]["entry"]
        if not is_mirror_image and (reads or not record["arity"] or bucket.cost <= DEAREST_CONSTANT):
            try_operation(w, bucket, operation, reads)
        going = _pick_next(w.scratch, record["arity"])


@inline
def _add_calls(w: Work, bucket: Bucket) -> None:
    kind, scopes = w.language.types[bucket.type], w.language.scopes[bucket.scope]["depth"] + 1
    for operation in range(kind["first_operation"], kind["operation_end"]):
        arity = w.language.operations[operation]["arity"]
        spare = bucket.cost - w.setting.costs[operation] - arity
        if spare < 0 or (spare and not arity):
            continue
        choices = 1
        for position in range(arity):
            choices *= scopes * (spare + 1 if position else 1)
        for choice in range(choices):
            if _choose_buckets(w, bucket, operation, choice, spare):
                _apply_to_all(w, bucket, operation)


@inline
def _add_lambdas(w: Work, bucket: Bucket) -> None:
    """Adds a lambda for each body that uses every variable."""
    inner, cost = _body_scope(w.language, bucket), bucket.cost - LAMBDA_COST
    if inner == NONE or cost < CHEAPEST_BODY:
        return
    variables = (2 * READS_CONTEXT << w.language.scopes[inner]["depth"]) - 2 * READS_CONTEXT
    bodies = w.store.buckets[inner, w.language.types[bucket.type]["body"], cost]
    for body in range(bodies["first"], bodies["end"]):
        is_named = w.store.entries[body]["size"] == 2 and not bucket.scope
        if w.store.entries[body]["reads"] & variables == variables and not is_named and not must_stop(w):
            add_lambda(w, bucket, body)


@inline
def _add_named_bodies(w: Work, bucket: Bucket) -> None:
    """Adds a body for each operation of this cost that takes just the function type's parameters."""
    kind, inner = w.language.types[bucket.type], _body_scope(w.language, bucket)
    result, arity = w.language.types[kind["body"]], 1 + (kind["second_parameter"] != NONE)
    for operation in range(result["first_operation"], result["operation_end"]):
        record, operands = w.language.operations[operation], w.language.operand_types[operation]
        is_wanted = (
            w.setting.costs[operation] == bucket.cost and record["arity"] == arity and record["size"] == 1
        )
        takes_them = operands[0] == kind["first_parameter"] and (
            arity == 1 or operands[1] == kind["second_parameter"]
        )
        if is_wanted and takes_them and not must_stop(w):
            add_call_of_variables(w, Bucket(inner + 0, kind["body"] + 0, bucket.cost), operation)


@kernel
def _fill(w: Work, bucket: Bucket) -> None:
    store, is_function = w.store, w.language.types[bucket.type]["body"] != NONE
    own, named = store.buckets[bucket.scope, bucket.type, bucket.cost], store.census[0]["entries"]
    if is_function and not bucket.scope:
        _add_named_bodies(w, bucket)
    own["first"] = first = store.census[0]["entries"]
    for body in range(named, first):
        if store.entries[body]["arity"] and not must_stop(w):
            add_lambda(w, bucket, body)
    for leaf in range(0 if bucket.scope else len(w.setting.leaves)):
        record = w.setting.leaves[leaf]
        if record["type"] == bucket.type and record["cost"] == bucket.cost and not must_stop(w):
            try_leaf(w, bucket, leaf)
    if bucket.cost == 1 and w.language.scopes[bucket.scope]["type"] == bucket.type and not must_stop(w):
        add_variable(w, bucket)
    if is_function:
        _add_lambdas(w, bucket)
    _add_calls(w, bucket)
    own["end"] = store.census[0]["entries"]
    store.filled[bucket.scope, bucket.type] = bucket.cost
    store.census[0]["ticks"] += bucket.cost


@inline
def _demand(scratch: Scratch, top: int, bucket: Bucket) -> int:
    demand = scratch.demands[top]
    demand["scope"], demand["type"], demand["cost"] = bucket
    return top + 1


@entry(PURPOSE)
def grow(
    address: int,
    language: Language,
    store: Store,
    setting: Setting,
    scratch: Scratch,
    type_number: int,
    cost: int,
) -> bool:
    """Makes the buckets of a type up to `cost`. False if a limit cut that short."""
    w = Work(attach(address), language, store, setting, scratch)
    mark(w.m, CANDIDATE_WORDS)
    top = _demand(scratch, 0, Bucket(0, type_number, cost))
    while top and not must_stop(w):
        demand = scratch.demands[top - 1]
        bucket = Bucket(
            demand["scope"] + 0, demand["type"] + 0, store.filled[demand["scope"], demand["type"]] + 1
        )
        if bucket.cost > demand["cost"]:
            top -= 1
            continue
        needed = _missing(w, bucket)
        if needed == bucket:
            _fill(w, bucket)
        else:
            top = _demand(scratch, top, needed)
    w.m.state.held = 0
    return not top
