"""Kernels that grow a partial program, and work out the context of each hole.

A context depends on a hole's ancestors and on what is evaluated before it, but not on other branches. So it
is the same in whatever order the rows reach those.
"""

from stlisp.machine.jit import inline, kernel
from stlisp.machine.words import mix
from stlisp.search.kernels.arrays import Records
from stlisp.search.topdown import layout
from stlisp.search.topdown.layout import MOST_IN_SCOPE, NODE_ROOM, NONE, OPEN, Tables, Tree

INDEXES = 8  # that a place tells apart
DEEPEST, MOST_CONDITIONS, MOST_CALLS = 3, 4, 3  # that a context tells apart


@inline
def bit(level: int) -> int:
    return 0 if level == NONE else 1 << level


@kernel
def clear(tree: Tree) -> None:
    """Leaves the program that is only a hole."""
    root = tree.nodes[0]
    root["production"], root["parent"], root["type"], root["operand"] = OPEN, NONE, layout.PROGRAM, NONE
    root["scope"] = root["frame"] = root["place"] = root["outer_place"] = root["sibling"] = NONE
    root["sibling_variable"] = root["branch"] = root["variant"] = root["slot"] = root["parameter"] = NONE
    tree.tops[0]["nodes"], tree.tops[0]["bindings"] = 1, 0


@inline
def binding_at(tree: Tree, node: int, level: int) -> int:
    binding: int = tree.nodes[node]["scope"]
    for _ in range(tree.nodes[node]["scope_size"] - 1 - level):
        binding = tree.bindings[binding]["outer"]
    return binding


@inline
def list_scope(tree: Tree, node: int) -> None:
    binding = tree.nodes[node]["scope"]
    for level in range(tree.nodes[node]["scope_size"] - 1, -1, -1):
        tree.levels[level], binding = binding, tree.bindings[binding]["outer"]


@inline
def symbol_at(tables: Tables, tree: Tree, hole: int, production: int) -> int:
    record = tables.productions[production]
    is_same = record["variant"] != NONE and record["variant"] == tree.nodes[hole]["variant"]
    return layout.SAME_CONSTRUCTOR if is_same else int(record["symbol"])


@kernel
def expand(tables: Tables, tree: Tree, hole: int, production: int, variable: int) -> bool:
    """Puts a production in a hole, with holes for its operands. Returns False if there is no room."""
    node, record, tops = tree.nodes[hole], tables.productions[production], tree.tops[0]
    if tops["nodes"] + record["arity"] >= NODE_ROOM:
        return False
    node["production"], node["variable"], node["bits"] = production, variable, NONE
    node["symbol"], node["children"] = symbol_at(tables, tree, hole, production), tops["nodes"]
    for index in range(record["arity"]):
        child, wanted = tree.nodes[tops["nodes"] + index], tables.operands[record["operands"] + index]["type"]
        child["production"], child["parent"], child["index"] = OPEN, hole, index
        child["operand"] = record["operands"] + index
        child["type"] = node["type"] if wanted == layout.ANY else wanted
    tops["nodes"] += record["arity"]
    return True


@inline
def _bind(tables: Tables, tree: Tree, hole: int) -> None:
    node, tops = tree.nodes[hole], tree.tops[0]
    parent, operand = tree.nodes[node["parent"]], tables.operands[node["operand"]]
    kind, first, binder = (
        tables.productions[parent["production"]]["kind"],
        tops["bindings"],
        node["scope_size"],
    )
    origin = NONE
    if kind == layout.MATCH:
        origin = tree.bindings[binding_at(tree, node["parent"], parent["variable"])]["origin"]
    for bind in tables.binds[operand["binds"] : operand["bind_end"]]:
        new = tree.bindings[tops["bindings"]]
        new["outer"], new["type"], new["role"] = node["scope"], bind["type"], bind["role"]
        new["is_component"], new["position"], new["binder"] = bind["whole"] != NONE, bind["position"], binder
        new["origin"] = bind["position"] if kind == layout.FRAME else origin
        if bind["whole"] != NONE:
            new["origin"] = tree.bindings[first + bind["whole"]]["origin"]
        outer = 1 if node["scope"] == NONE else tree.bindings[node["scope"]]["digest"]
        traits = (bind["role"] << 24) + (bind["position"] << 16) + (new["origin"] << 8) + binder
        new["digest"] = mix(mix(outer, bind["type"]), 2 * traits + new["is_component"])
        node["scope"] = tops["bindings"]
        node["scope_size"] += 1
        tops["bindings"] += 1


@inline
def _last_evaluated(tables: Tables, tree: Tree, node: int) -> int:
    """Gives the last node of a subtree that is sure to be evaluated, and is filled."""
    while True:
        strict = tables.productions[tree.nodes[node]["production"]]["strict"]
        last = tree.nodes[node]["children"] + strict - 1
        if not strict or tree.nodes[last]["production"] == OPEN:
            return node
        node = last


@inline
def _follow(tables: Tables, tree: Tree, hole: int) -> None:
    """Takes in what has been read by the time that the hole is evaluated."""
    node = tree.nodes[hole]
    parent = tree.nodes[node["parent"]]
    record, last = tables.productions[parent["production"]], node["parent"]
    before = parent["children"] + min(node["index"], record["strict"]) - 1
    node["sibling"] = node["sibling_variable"] = NONE
    if before >= parent["children"] and tree.nodes[before]["production"] != OPEN:
        sibling, last = tree.nodes[before], _last_evaluated(tables, tree, before)
        node["sibling"] = sibling["symbol"]
        node["sibling_variable"] = sibling["variable"] if sibling["production"] == layout.VARIABLE else NONE
        if record["kind"] == layout.RECURSION:
            is_changed = node["sibling_variable"] != node["index"] or sibling["flags"] & layout.FOLLOWS_CHANGE
            node["flags"] |= layout.FOLLOWS_CHANGE if is_changed else 0
    latest, seen = tree.nodes[last], (1 << parent["scope_size"]) - 1
    read = bit(latest["variable"]) if latest["production"] == layout.VARIABLE else 0
    node["used"] = (latest["used"] | read) & seen
    node["passed"] = (latest["passed"] | (read if latest["parameter"] != NONE else 0)) & seen
    is_call = last == node["parent"] and record["kind"] == layout.RECURSION
    node["calls"] = min(latest["calls"] + is_call, MOST_CALLS)


@inline
def _branch(tables: Tables, tree: Tree, hole: int) -> None:
    node = tree.nodes[hole]
    parent, operand = tree.nodes[node["parent"]], tables.operands[node["operand"]]
    node["tested"], node["used"], node["depth"] = node["tested"] | node["used"], 0, 0
    node["conditions"] = min(node["conditions"] + 1, MOST_CONDITIONS)
    if operand["edge"] == layout.BRANCH:
        node["branch"] = ((node["sibling"] + 1) * INDEXES + node["index"]) * INDEXES + layout.BRANCH
        return
    node["branch"] = operand["shape"] * INDEXES + operand["edge"]
    if operand["edge"] == layout.ARM:
        node["matched"] |= bit(parent["variable"])
        node["variant"] = operand["variant"]
    else:
        node["tested"] |= bit(parent["variable"])


@kernel
def enter(tables: Tables, tree: Tree, hole: int) -> bool:
    """Works out a hole's context. Returns False if it would have too many variables."""
    if not hole:
        return True
    node = tree.nodes[hole]
    parent, operand = tree.nodes[node["parent"]], tables.operands[node["operand"]]
    record, edge, index = tables.productions[parent["production"]], operand["edge"], node["index"]
    if parent["scope_size"] + operand["bind_end"] - operand["binds"] > MOST_IN_SCOPE:
        return False
    node["scope"], node["scope_size"], node["frame"] = parent["scope"], parent["scope_size"], parent["frame"]
    node["branch"], node["variant"], node["conditions"] = (
        parent["branch"],
        parent["variant"],
        parent["conditions"],
    )
    node["tested"], node["matched"] = parent["tested"], parent["matched"]
    is_alike = (
        record["kind"] == layout.MATCH or record["kind"] == layout.RECURSION or record["variant"] != NONE
    )
    node["place"] = parent["symbol"] * INDEXES + (0 if is_alike else min(index, INDEXES - 1))
    node["outer_place"], node["depth"] = parent["place"], min(parent["depth"] + 1, DEEPEST)
    node["slot"] = index if record["kind"] == layout.CONSTRUCTION else parent["slot"]
    node["parameter"] = index if record["kind"] == layout.RECURSION else parent["parameter"]
    is_tail = edge == layout.BODY or edge >= layout.BRANCH
    node["flags"] = parent["flags"] & (layout.IN_TEST | layout.IN_LAMBDA | layout.IS_TAIL * is_tail)
    node["flags"] |= layout.IN_TEST * (edge == layout.TEST) | layout.IS_LAST * (index == record["arity"] - 1)
    _follow(tables, tree, hole)
    if record["kind"] == layout.FRAME:
        node["place"] = parent["symbol"] * INDEXES + (edge == layout.BODY)
        node["sibling_variable"], node["depth"] = NONE, 0
        if edge == layout.BODY:
            node["frame"], node["flags"], node["sibling"] = parent["production"], layout.IS_TAIL, NONE
    elif edge == layout.LAMBDA:
        node["flags"], node["depth"] = layout.IN_LAMBDA, 0
        node["slot"] = node["parameter"] = NONE
    elif edge >= layout.BRANCH:
        _branch(tables, tree, hole)
    _bind(tables, tree, hole)
    return True


@inline
def next_strict(tables: Tables, tree: Tree, node: int) -> int:
    """Gives the hole that is sure to be evaluated next after this node, or NONE if only a run can tell."""
    if tables.productions[tree.nodes[node]["production"]]["strict"]:
        first: int = tree.nodes[node]["children"]
        if tree.nodes[first]["production"] == OPEN:
            return first
    while node:
        parent = tree.nodes[node]["parent"]
        strict, index = (
            tables.productions[tree.nodes[parent]["production"]]["strict"],
            tree.nodes[node]["index"],
        )
        if index + 1 < strict and tree.nodes[node + 1]["production"] == OPEN:
            return node + 1
        if index >= strict:
            break
        node = parent
    return NONE


@inline
def push_children(tables: Tables, tree: Tree, node: int, top: int) -> int:
    """Adds a node's operands to a walk in prefix order."""
    if tree.nodes[node]["production"] != OPEN:
        for index in range(tables.productions[tree.nodes[node]["production"]]["arity"] - 1, -1, -1):
            tree.pending[top] = tree.nodes[node]["children"] + index
            top += 1
    return top


@kernel
def load(tables: Tables, tree: Tree, program: Records) -> bool:
    clear(tree)
    tree.pending[0], top = 0, 1
    for choice in program:
        top -= 1
        node = tree.pending[top]
        if choice["production"] != OPEN:
            if not (
                enter(tables, tree, node)
                and expand(tables, tree, node, choice["production"], choice["variable"])
            ):
                return False
            top = push_children(tables, tree, node, top)
    return True


@kernel
def store(tables: Tables, tree: Tree, program: Records) -> int:
    """Writes the choices in prefix order, and returns their number."""
    tree.pending[0], top, size = 0, 1, 0
    while top:
        node = tree.pending[top - 1]
        program[size]["production"] = tree.nodes[node]["production"]
        program[size]["variable"] = tree.nodes[node]["variable"]
        top, size = push_children(tables, tree, node, top - 1), size + 1
    return size


@inline
def _may_read(tables: Tables, tree: Tree, hole: int, production: int, level: int) -> bool:
    record, node = tables.productions[production], tree.nodes[hole]
    if record["kind"] == layout.RECURSION:
        return bool(node["frame"] != NONE)
    if record["kind"] != layout.VARIABLE and record["kind"] != layout.MATCH:
        return True
    if record["kind"] == layout.MATCH and node["matched"] & bit(level):
        return False
    wanted = node["type"] if record["kind"] == layout.VARIABLE else record["subject"]
    return bool(level < node["scope_size"] and tree.bindings[binding_at(tree, hole, level)]["type"] == wanted)


@kernel
def copy(tables: Tables, tree: Tree, donor: int, hole: int) -> bool:
    """Fills a hole as another node is filled. Returns False if its variables have other types there."""
    outside = tree.nodes[donor]["scope_size"]
    shift, top = tree.nodes[hole]["scope_size"] - outside, 2
    tree.pending[0], tree.pending[1] = donor, hole
    while top:
        top -= 2
        source, target = tree.nodes[tree.pending[top]], tree.pending[top + 1]
        production, level = source["production"], source["variable"]
        if production == OPEN:
            continue
        level += shift if level >= outside else 0
        if (target != hole and not enter(tables, tree, target)) or not (
            _may_read(tables, tree, target, production, level)
            and expand(tables, tree, target, production, level)
        ):
            return False
        for index in range(tables.productions[production]["arity"] - 1, -1, -1):
            tree.pending[top] = source["children"] + index
            tree.pending[top + 1] = tree.nodes[target]["children"] + index
            top += 2
    return True
