"""Mutation of formulas, guided by derivatives.

Most mutations are grafts. For a node of the parent, derivatives say how the residuals would respond if a
feature were added to it, multiplied into it or put in its place. Screening then picks the feature, from the
bank or from a batch that is generated on the spot, and estimates its constants.
"""

import math
from typing import NamedTuple

from stlisp.machine.jit import inline, kernel
from stlisp.search.kernels.arrays import Floats, copy_array
from stlisp.search.kernels.chance import RandomState, below, uniform
from stlisp.search.regression.columns import add_multiple, dot, multiply, scale
from stlisp.search.regression.fitting import OFFSET, Fit, linearise, loss_of, normalise
from stlisp.search.regression.interpreter import Postfix, Tape, place, run, start_of
from stlisp.search.regression.operators import Indexes
from stlisp.search.regression.screening import (
    BestFeature,
    Dictionary,
    Projection,
    enter,
    moments,
    project,
    scan,
)
from stlisp.search.regression.tree_builder import (
    CENTRE,
    LEVEL,
    MEAN,
    NUMBER,
    RATE,
    SHIFT,
    SLOPE,
    TreeBuilder,
    apply_pattern,
    copy_subtree,
)

# The kinds of pattern. The first five are grafts, and LOWER is RAISE with a negative slope.
ADD_TO, MULTIPLY_BY, REPLACE, RAISE, LOWER, WRAP, LOOSEN, KINDS = range(8)

GENERATED_SHARE = 0.4
HEAVIEST_PENALTY = 0.2
CHEAPEST_FEATURES = 32.0
BATCH = 24  # generated features
LONGEST_FEATURE = 32
WIDEST_BASIS = 11
SCANNED_CELLS = 300_000  # of a dictionary, for one graft


class MutationSite(NamedTuple):
    """Names the node of a tree at which a change is made."""

    tree: Postfix
    node: int


class GraftTables(NamedTuple):
    """Holds the bank's features, and the patterns to draw from."""

    plain: Dictionary
    logarithms: Dictionary
    recipes: Indexes  # by feature: the patterns that build it, in order, among blanks of -1
    draws: Indexes  # by kind: patterns, each as often as it should be drawn; -1 if the kind has none


class GraftBuffers(NamedTuple):
    """Holds a worker's room for making grafts."""

    builder: TreeBuilder
    projection: Projection
    generated: Dictionary
    batch: Postfix  # a row for each generated feature
    source: Postfix
    draft: Postfix


@inline
def one_in(random: RandomState, count: int) -> bool:
    return below(random, count) == 0


@inline
def _log_uniform(random: RandomState, low: float, high: float) -> float:
    return low * math.exp(uniform(random) * math.log(high / low))


@inline
def _signed(random: RandomState, magnitude: float) -> float:
    return magnitude if one_in(random, 2) else -magnitude


@inline
def draw(tables: GraftTables, random: RandomState, kind: int) -> int:
    return int(tables.draws[kind, below(random, tables.draws.shape[1])])


@kernel
def _push_feature(builder: TreeBuilder, recipe: Indexes, draft: Postfix, count: int) -> int:
    for pattern in recipe:
        if pattern >= 0:
            count = apply_pattern(builder, draft, count, pattern)
    return count


@kernel
def _push_part(
    builder: TreeBuilder, tables: GraftTables, random: RandomState, tree: Postfix, draft: Postfix, count: int
) -> int:
    """Pushes a subtree of `tree`, seldom a leaf, or else a feature of the bank, mostly a small one."""
    root = below(random, len(tree))
    if tree[root]["length"] <= LONGEST_FEATURE and not one_in(random, 4) and tree[root]["arity"]:
        return count + copy_subtree(tree, root, draft[count:])
    reach = 1.0 + len(tables.recipes) * (1.0 if one_in(random, 4) else 0.0) + CHEAPEST_FEATURES
    place = below(random, min(int(_log_uniform(random, 4.0, reach)), len(tables.recipes)))
    end = _push_feature(builder, tables.recipes[place], draft, count)
    return end if end - count <= LONGEST_FEATURE else _push_feature(builder, tables.recipes[0], draft, count)


@kernel
def _guess(estimates: Floats, random: RandomState, values: Floats) -> None:
    mean, spread = moments(values, True)
    spread /= math.sqrt(len(values))
    size = math.sqrt(mean * mean + spread * spread)
    unit = spread if one_in(random, 2) else size
    estimates[RATE] = _signed(random, _log_uniform(random, 0.3, 10.0) / unit)
    estimates[SHIFT] = _signed(random, _log_uniform(random, 0.05, 3.0) * size)
    estimates[CENTRE] = mean + _signed(random, 2.0 * uniform(random) * spread)
    estimates[NUMBER] = _signed(random, 3.0 * uniform(random))


@kernel
def _wrap(
    tape: Tape, buffers: GraftBuffers, tables: GraftTables, random: RandomState, count: int, donor: Postfix
) -> int:
    """Puts the draft under a random operator, with random constants and perhaps parts of `donor`."""
    builder, draft, pattern = buffers.builder, buffers.draft, draw(tables, random, WRAP)
    if pattern < 0 or count > LONGEST_FEATURE:
        return count
    _guess(builder.estimates, random, tape.cells[run(tape, draft[:count])])
    for _ in range(1, builder.patterns.arities[pattern]):
        count = _push_part(builder, tables, random, donor, draft, count)
    return apply_pattern(builder, draft, count, pattern)


@kernel
def _generate(
    tape: Tape, buffers: GraftBuffers, tables: GraftTables, random: RandomState, core: Postfix, donor: Postfix
) -> None:
    """Fills the batch with `core`, wrapped a few times over, and with some plain parts of `donor`."""
    draft = buffers.draft
    for index in range(BATCH):
        if one_in(random, 6):
            count = _push_part(buffers.builder, tables, random, donor, draft, 0)
        else:
            count = copy_array(core, draft)
            for _ in range(1 + one_in(random, 2) + one_in(random, 4)):
                count = _wrap(tape, buffers, tables, random, count, donor if one_in(random, 2) else core)
        if count > LONGEST_FEATURE:
            count = copy_array(core, draft)
        enter(buffers.generated, index, tape.cells[run(tape, draft[:count])], True)
        buffers.generated.features[index]["cost"] = copy_array(draft[:count], buffers.batch[index])


@kernel
def set_projection(
    tape: Tape, fit: Fit, projection: Projection, site: MutationSite, kind: int
) -> tuple[int, float]:
    """Prepares to screen grafts of a kind. Returns the basis's size, and the node's mean where it matters."""
    loss_of(tape, fit, site.tree)
    unknowns = linearise(tape, fit, site.tree, site.node)
    values, adjoints = tape.cells[place(site.tree, site.node)], tape.adjoints[site.node]
    multiply(adjoints, values, 1.0, projection.direction)
    level = dot(projection.direction, adjoints) / dot(adjoints, adjoints)
    scale(fit.residuals, 1.0, projection.residuals)
    if kind == REPLACE:
        add_multiple(projection.direction, 1.0, projection.residuals)
        unknowns = OFFSET + 1  # any other might stand in for the node
    if kind in (REPLACE, ADD_TO):
        scale(adjoints, 1.0, projection.direction)
    normalise(projection.direction, projection.basis[0])
    count = min(1 + unknowns, WIDEST_BASIS)
    for index in range(1, count):
        scale(fit.jacobian[index - 1], 1.0, projection.basis[index])
    return count, level


@inline
def _window(tables: GraftTables, random: RandomState, kind: int) -> Dictionary:
    """Draws the features to screen: the cheapest, or a stretch of dearer ones."""
    dictionary = tables.logarithms if kind == RAISE else tables.plain
    features, rows = dictionary.atoms.shape
    end = int(_log_uniform(random, CHEAPEST_FEATURES, 2.0 * features + CHEAPEST_FEATURES))
    end = end if end <= features else 1 + below(random, features)
    first = max(0, end - SCANNED_CELLS // rows)
    return Dictionary(dictionary.atoms[first:end], dictionary.features[first:end])


@inline
def _choose_core(
    buffers: GraftBuffers, tables: GraftTables, random: RandomState, part: Postfix, donor: Postfix, kind: int
) -> int:
    """Draws the tree to generate features from. To replace `part`, that is often something inside it."""
    root = below(random, len(part))
    if kind == REPLACE and part[root]["length"] <= LONGEST_FEATURE and not one_in(random, 3):
        return copy_subtree(part, root, buffers.source)
    return _push_part(buffers.builder, tables, random, donor, buffers.source, 0)


@kernel
def choose_graft(
    tape: Tape,
    fit: Fit,
    buffers: GraftBuffers,
    tables: GraftTables,
    random: RandomState,
    site: MutationSite,
    donor: Postfix,
) -> tuple[int, int]:
    """Chooses a graft, and returns its kind and the size of its feature, left in `buffers.source`."""
    kind, is_generated = below(random, LOWER), uniform(random) < GENERATED_SHARE
    kind = MULTIPLY_BY if is_generated and kind == RAISE else kind
    basis, level = set_projection(tape, fit, buffers.projection, site, kind)
    if is_generated:
        part = site.tree[start_of(site.tree, site.node) : site.node + 1]
        core = buffers.source[: _choose_core(buffers, tables, random, part, donor, kind)]
        _generate(tape, buffers, tables, random, core, donor)
    features = buffers.generated if is_generated else _window(tables, random, kind)
    penalty = _log_uniform(random, 0.5 / len(fit.target), HEAVIEST_PENALTY)
    found = scan(buffers.projection, project(buffers.projection, basis), features, penalty)
    if found.feature < 0:
        return kind, 0
    kind, feature = _estimate(buffers.builder.estimates, found, level, kind), features.features[found.feature]
    if is_generated:
        return kind, copy_array(buffers.batch[found.feature][: feature["cost"]], buffers.source)
    return kind, _push_feature(buffers.builder, tables.recipes[feature["number"]], buffers.source, 0)


@inline
def _estimate(estimates: Floats, found: BestFeature, level: float, kind: int) -> int:
    """Fills in the estimates that patterns name, and returns the kind of pattern to use."""
    estimates[SLOPE], estimates[LEVEL] = found.slope, level
    estimates[MEAN] = math.exp(found.mean) if kind == RAISE else found.mean
    return LOWER if kind == RAISE and found.slope < 0 else kind
