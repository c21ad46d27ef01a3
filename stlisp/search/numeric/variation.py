"""How one formula leads to the next.

Most changes are grafts, and they are aimed. For a node of the parent, derivatives say how the residuals
would respond if a term were added to it, multiplied into it or put in its place. A scan then picks the term,
from the bank of small terms or from a batch that is improvised on the spot, and estimates its constants.
"""

import math
from typing import NamedTuple

from stlisp.machine.jit import inline, kernel
from stlisp.search.chance import RandomState, below, uniform
from stlisp.search.numeric.columns import add_multiple, dot, multiply, scale
from stlisp.search.numeric.drafts import (
    LEVEL,
    MEAN,
    NUMBER,
    RATE,
    SHIFT,
    SLOPE,
    Desk,
    apply_pattern,
    copy_nodes,
)
from stlisp.search.numeric.fitting import OFFSET, Fit, assess, linearise, normalise
from stlisp.search.numeric.operators import Floats, Indexes
from stlisp.search.numeric.scanning import Dictionary, Finding, Lens, enter, focus, moments, scan
from stlisp.search.numeric.sheet import Sheet, Tree, place, run, start_of

# The kinds of pattern. The first five are grafts, of a node and a term; LOWER is RAISE with a negative slope.
ADD_TO, MULTIPLY_BY, REPLACE, RAISE, LOWER, WRAP, KINDS = range(7)

BATCH = 24  # improvised terms
LONGEST_TERM = 32
WIDEST_BASIS = 11
SCANNED_CELLS = 300_000  # of a dictionary, for one graft


class Stock(NamedTuple):
    """The bank of small terms, and the patterns to draw from."""

    plain: Dictionary
    logarithms: Dictionary
    recipes: Indexes  # by term: the patterns that build it, in order, among blanks of -1
    draws: Indexes  # by kind: patterns, each as often as it should be drawn; -1 if the kind has none


class Studio(NamedTuple):
    """A worker's room for making children."""

    desk: Desk
    lens: Lens
    improvised: Dictionary
    batch: Tree  # a row for each improvised term
    source: Tree
    draft: Tree


@inline
def log_uniform(random: RandomState, low: float, high: float) -> float:
    return low * math.exp(uniform(random) * math.log(high / low))


@inline
def _signed(random: RandomState, magnitude: float) -> float:
    return magnitude if below(random, 2) else -magnitude


@inline
def draw(stock: Stock, random: RandomState, kind: int) -> int:
    return int(stock.draws[kind, below(random, stock.draws.shape[1])])


@kernel
def push_term(desk: Desk, recipe: Indexes, draft: Tree, count: int) -> int:
    for pattern in recipe:
        if pattern >= 0:
            count = apply_pattern(desk, draft, count, pattern)
    return count


@kernel
def _push_part(desk: Desk, stock: Stock, random: RandomState, tree: Tree, draft: Tree, count: int) -> int:
    """A subtree of `tree`, or a term of the bank: mostly a small one."""
    root = below(random, len(tree))
    if (
        below(random, 4)
        and tree[root]["length"] <= LONGEST_TERM
        and (tree[root]["arity"] or below(random, 3) == 0)
    ):
        return count + copy_nodes(tree[start_of(tree, root) : root + 1], draft[count:])
    reach = log_uniform(random, 4.0, float(len(stock.recipes) + 4))
    return push_term(desk, stock.recipes[below(random, min(int(reach), len(stock.recipes)))], draft, count)


@inline
def _guess(estimates: Floats, random: RandomState, values: Floats) -> None:
    mean, spread = moments(values, True)
    spread /= math.sqrt(len(values))
    size = math.sqrt(mean * mean + spread * spread)
    estimates[RATE] = _signed(random, log_uniform(random, 0.3, 10.0) / (spread if below(random, 2) else size))
    estimates[SHIFT] = _signed(random, log_uniform(random, 0.05, 3.0) * size)
    estimates[NUMBER] = _signed(random, 3.0 * uniform(random))


@kernel
def _improvise(
    sheet: Sheet, studio: Studio, stock: Stock, random: RandomState, core: Tree, donor: Tree
) -> None:
    """Fills the batch with `core` and other parts, under random operators with random constants."""
    desk, draft = studio.desk, studio.draft
    for index in range(BATCH):
        is_plain = below(random, 5) == 0
        count = _push_part(desk, stock, random, donor, draft, 0) if is_plain else copy_nodes(core, draft)
        for _ in range(0 if is_plain else 1 + below(random, 2) + below(random, 2)):
            pattern = draw(stock, random, WRAP)
            if pattern < 0 or count > LONGEST_TERM:
                break
            _guess(desk.estimates, random, sheet.cells[run(sheet, draft[:count])])
            for _ in range(1, desk.patterns.arities[pattern]):
                count = _push_part(desk, stock, random, donor if below(random, 2) else core, draft, count)
            count = apply_pattern(desk, draft, count, pattern)
        if count > LONGEST_TERM:
            count = copy_nodes(core, draft)
        enter(studio.improvised, index, sheet.cells[run(sheet, draft[:count])], True)
        studio.improvised.terms[index]["cost"] = copy_nodes(draft[:count], studio.batch[index])


@kernel
def aim(sheet: Sheet, fit: Fit, lens: Lens, tree: Tree, node: int, kind: int) -> tuple[int, float]:
    """Fills in the lens. Gives the size of its basis, and the node's mean where the node matters."""
    assess(sheet, fit, tree)
    unknowns = linearise(sheet, fit, tree, node)
    values, slopes = sheet.cells[place(tree, node)], sheet.slopes[node]
    normalise(slopes, lens.basis[0])
    multiply(lens.basis[0], values, 1.0, lens.direction)
    level = dot(lens.direction, lens.basis[0])
    multiply(slopes, values, 1.0, lens.direction)
    scale(fit.residuals, 1.0, lens.residuals)
    if kind == REPLACE:
        add_multiple(lens.direction, 1.0, lens.residuals)
    if kind in (REPLACE, ADD_TO):
        scale(slopes, 1.0, lens.direction)
    normalise(lens.direction, lens.basis[0])
    free = (
        OFFSET + 1 if kind == REPLACE else min(unknowns, WIDEST_BASIS - 1)
    )  # others may stand in for the node
    for unknown in range(free):
        scale(fit.jacobian[unknown], 1.0, lens.basis[1 + unknown])
    return 1 + free, level


@inline
def _window(dictionary: Dictionary, random: RandomState) -> Dictionary:
    """The cheapest terms, or a stretch of dearer ones."""
    terms, rows = dictionary.shapes.shape
    end = min(int(log_uniform(random, 32.0, 2.0 * terms + 32.0)), terms)
    first = max(0, end - SCANNED_CELLS // rows)
    if end == terms:
        first = below(random, first + 1)
        end = min(first + SCANNED_CELLS // rows, terms)
    return Dictionary(dictionary.shapes[first:end], dictionary.terms[first:end])


@kernel
def nominate(
    sheet: Sheet,
    fit: Fit,
    studio: Studio,
    stock: Stock,
    random: RandomState,
    tree: Tree,
    node: int,
    donor: Tree,
) -> tuple[int, int]:
    """Chooses a graft at `node`. Gives its kind and the size of its term, which is left in `studio.source`."""
    kind, is_improvised = below(random, LOWER), below(random, 5) < 2
    desk, tax = studio.desk, log_uniform(random, 0.5 / len(fit.target), 0.2)
    basis, level = aim(sheet, fit, studio.lens, tree, node, kind)
    if is_improvised:
        kind = MULTIPLY_BY if kind == RAISE else kind
        size = _push_part(desk, stock, random, donor, studio.source, 0)
        if kind == REPLACE and below(random, 2) and tree[node]["length"] <= LONGEST_TERM:
            root = node - (tree[node]["arity"] > 0) * below(random, 2)
            size = copy_nodes(tree[start_of(tree, root) : root + 1], studio.source)
        _improvise(sheet, studio, stock, random, studio.source[:size], donor)
    terms = (
        studio.improvised
        if is_improvised
        else _window(stock.logarithms if kind == RAISE else stock.plain, random)
    )
    found = scan(studio.lens, focus(studio.lens, basis), terms, tax)
    if found.term < 0:
        return kind, 0
    term = terms.terms[found.term]
    if is_improvised:
        size = copy_nodes(studio.batch[found.term][: term["cost"]], studio.source)
    else:
        size = push_term(desk, stock.recipes[term["number"]], studio.source, 0)
    return _estimate(desk.estimates, found, level, kind), size


@inline
def _estimate(estimates: Floats, found: Finding, level: float, kind: int) -> int:
    """Gives the kind of pattern to use."""
    estimates[SLOPE], estimates[LEVEL] = found.slope, level
    estimates[MEAN] = math.exp(found.mean) if kind == RAISE else found.mean
    return LOWER if kind == RAISE and found.slope < 0 else kind
