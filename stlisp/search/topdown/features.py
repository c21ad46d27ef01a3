"""Describes a hole, and each variable as a choice for it, by hashed features.

No feature names a type or a variable, so what is learned of one program carries over to any other.
"""

import zlib
from collections.abc import Sequence

from stlisp.machine.jit import inline, kernel
from stlisp.machine.words import mix
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.grammar.prior.sorts import sort_of
from stlisp.search.topdown import layout
from stlisp.search.topdown.layout import MOST_IN_SCOPE, NONE, Tables, Tree
from stlisp.search.topdown.trees import bit, list_scope
from stlisp.types.terms import Type

FEATURES = 1 << 16
MOST_OF_A_HOLE, OF_A_VARIABLE = 16 + 2 * MOST_IN_SCOPE, 9

# What has been done with a variable. MATCHED is added to one of the others.
FRESH, TESTED, USED, PASSED, MATCHED = range(5)
_UNRELATED, _IS_PARAMETER, _IS_FROM_PARAMETER, _IS_OTHER_PARAMETER, _IS_FROM_OTHER = range(
    5
)  # a part follows its whole


def signature_features(arguments: Sequence[Type], result: Type) -> list[int]:
    names = [
        f"gives {sort_of(result)}",
        f"{len(arguments)} arguments",
        f"gives the type of {min(arguments.count(result), 2)}",
        *(f"takes {min(arguments.count(each), 2)} {sort_of(each)}" for each in dict.fromkeys(arguments)),
        *(f"from {sort_of(each)} to {sort_of(result)}" for each in dict.fromkeys(arguments)),
    ]
    return [zlib.crc32(name.encode()) % FEATURES for name in names]


@inline
def _feature(kind: int, first: int, second: int) -> int:
    return mix(mix(mix(1, kind + 2), first), second) & (FEATURES - 1)


@inline
def usage(tree: Tree, hole: int, level: int) -> int:
    node, own = tree.nodes[hole], bit(level)
    state = PASSED if node["passed"] & own else USED if node["used"] & own else int(node["tested"] & own != 0)
    return int(state + MATCHED * (node["matched"] & own != 0))


@inline
def _role(tree: Tree, level: int) -> int:
    binding = tree.bindings[tree.levels[level]]
    return int(2 * binding["role"] + binding["is_component"])


@inline
def _kinship(tree: Tree, hole: int, level: int) -> int:
    """Says how a variable is related to the parameter that the hole's value goes to."""
    binding, parameter = tree.bindings[tree.levels[level]], tree.nodes[hole]["parameter"]
    if parameter == NONE or binding["origin"] == NONE:
        return _UNRELATED
    is_part = binding["role"] > layout.STATE or binding["is_component"] != 0
    return int(is_part) + (_IS_PARAMETER if binding["origin"] == parameter else _IS_OTHER_PARAMETER)


@inline
def digest_of(tree: Tree, hole: int) -> int:
    """Hashes all that the features of a hole and of its variables depend on."""
    node = tree.nodes[hole]
    digest = 1 if node["scope"] == NONE else tree.bindings[node["scope"]]["digest"]
    digest = mix(digest, (node["place"] << 40) + (node["outer_place"] << 20) + node["branch"])
    digest = mix(digest, (node["type"] << 48) + (node["frame"] << 32) + node["variant"])
    near = (
        (node["sibling"] << 24) + (node["sibling_variable"] << 16) + (node["slot"] << 8) + node["parameter"]
    )
    counts = (node["depth"] << 16) + (node["conditions"] << 12) + (node["calls"] << 8) + node["flags"]
    digest = mix(mix(mix(digest, (near << 20) + counts), node["tested"]), node["used"])
    return mix(mix(digest, node["passed"]), node["matched"]) | 1 << 62


@kernel
def hole_features(tables: Tables, tree: Tree, hole: int, out: Numbers) -> int:
    """Also lists the hole's scope. Returns the number of features."""
    node = tree.nodes[hole]
    list_scope(tree, hole)
    sort, is_result = tables.types[node["type"]]["sort"], node["type"] == tables.result
    frame = NONE if node["frame"] == NONE else tables.productions[node["frame"]]["arity"]
    sibling = NONE if node["sibling_variable"] == NONE else _role(tree, node["sibling_variable"])
    out[0], out[1] = _feature(0, node["place"], 0), _feature(1, node["outer_place"], 0)
    out[2], out[3] = _feature(2, sort, is_result), _feature(3, node["sibling"], sibling)
    out[4], out[5] = _feature(4, node["branch"], node["depth"] > 0), _feature(5, node["depth"], node["calls"])
    out[6], out[7] = _feature(6, node["conditions"], node["depth"] > 0), _feature(7, node["flags"], 0)
    out[8], out[9] = _feature(8, frame, 0), _feature(9, min(node["slot"], 2), node["parameter"] != NONE)
    out[10], out[11] = _feature(10, node["place"], sort), _feature(11, node["calls"], is_result)
    count = 12
    for level in range(node["scope_size"]):
        binding, state = tree.bindings[tree.levels[level]], usage(tree, hole, level)
        if binding["role"] != layout.LOOP:
            relation = 2 * _kinship(tree, hole, level) + (binding["type"] == node["type"])
            out[count] = _feature(12, 16 * _role(tree, level) + relation, state)
            out[count + 1] = _feature(13, tables.types[binding["type"]]["sort"], state)
            count += 2
    return count


@inline
def _beside_sibling(tree: Tree, hole: int, level: int) -> int:
    other = tree.nodes[hole]["sibling_variable"]
    if (other == NONE) | (other == level):
        return int(other == level)
    own, its = tree.bindings[tree.levels[level]], tree.bindings[tree.levels[other]]
    is_twin = own["role"] == its["role"] and own["position"] == its["position"]
    return int(2 + (level > other) + 2 * (own["binder"] == its["binder"]) + 4 * is_twin)


@inline
def _among_peers(tree: Tree, hole: int, level: int) -> tuple[int, int, int]:
    """Counts those of its type: the later ones, the earlier ones used as it is, and its own like parts."""
    own, state = tree.bindings[tree.levels[level]], usage(tree, hole, level)
    later = earlier = parts = 0
    for other in range(tree.nodes[hole]["scope_size"]):
        peer = tree.bindings[tree.levels[other]]
        if peer["type"] == own["type"] and other != level:
            later += other > level
            earlier += other < level and usage(tree, hole, other) == state and peer["role"] == own["role"]
            parts |= peer["position"] == own["position"] and tree.nodes[hole]["used"] & bit(other) != 0
    return min(later, 3), min(earlier, 2), parts


@kernel
def variable_features(tables: Tables, tree: Tree, hole: int, level: int, symbol: int, out: Numbers) -> None:
    """Describes reading or matching a variable, as `symbol` says. The hole's scope must have been listed."""
    node, binding = tree.nodes[hole], tree.bindings[tree.levels[level]]
    role, state, kind = (
        _role(tree, level),
        usage(tree, hole, level),
        16 + 16 * (symbol == layout.VARIABLE_SYMBOL),
    )
    later, earlier, twin_is_used = _among_peers(tree, hole, level)
    is_in_place = NONE if node["slot"] == NONE else int(node["slot"] == binding["position"])
    out[0], out[1] = _feature(14, symbol, 0), _feature(kind, role, 0)
    out[2], out[3] = _feature(kind + 1, state, role), _feature(kind + 2, state, 0)
    out[4] = _feature(kind + 3, _kinship(tree, hole, level), state)
    out[5] = _feature(kind + 4, later, earlier)
    out[6] = _feature(kind + 5, _beside_sibling(tree, hole, level), twin_is_used)
    out[7] = _feature(kind + 6, is_in_place, role)
    if symbol == layout.VARIABLE_SYMBOL:
        is_tested = node["tested"] & bit(level) != 0
        out[8] = _feature(kind + 7, 2 * min(binding["position"], 2) + is_tested, role)
    else:
        out[8] = _feature(kind + 7, tables.types[binding["type"]]["sort"], symbol)
