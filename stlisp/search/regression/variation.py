"""How one formula leads to the next.

Most changes are grafts, and they are aimed. For a node of the parent, derivatives say how the residuals
would respond if a term were added to it, multiplied into it or put in its place. A scan then picks the term,
from the bank of small terms or from a batch that is improvised on the spot, and estimates its constants.
"""

import math
from typing import NamedTuple

from stlisp.machine.jit import inline, kernel
from stlisp.search.arrays import copy_array
from stlisp.search.chance import RandomState, below, uniform
from stlisp.search.regression.columns import add_multiple, dot, multiply, scale
from stlisp.search.regression.drafts import (
    CENTRE,
    LEVEL,
    MEAN,
    NUMBER,
    RATE,
    SHIFT,
    SLOPE,
    Desk,
    apply_pattern,
    copy_subtree,
)
from stlisp.search.regression.fitting import OFFSET, Fit, assess, linearise, normalise
from stlisp.search.regression.interpreter import Sheet, Tree, place, run, start_of
from stlisp.search.regression.operators import Floats, Indexes
from stlisp.search.regression.scanning import Dictionary, Finding, Lens, enter, focus, moments, scan

# The kinds of pattern. The first five are grafts, of a node and a term; LOWER is RAISE with a negative slope.
ADD_TO, MULTIPLY_BY, REPLACE, RAISE, LOWER, WRAP, LOOSEN, KINDS = range(8)

IMPROVISED_SHARE = 0.4
HEAVIEST_TAX = 0.2
CHEAPEST_TERMS = 32.0
BATCH = 24  # improvised terms
LONGEST_TERM = 32
WIDEST_BASIS = 11
SCANNED_CELLS = 300_000  # of a dictionary, for one graft


class Site(NamedTuple):
    """Where a change is made."""

    tree: Tree
    node: int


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
def one_in(random: RandomState, count: int) -> bool:
    return below(random, count) == 0


@inline
def _log_uniform(random: RandomState, low: float, high: float) -> float:
    return low * math.exp(uniform(random) * math.log(high / low))


@inline
def _signed(random: RandomState, magnitude: float) -> float:
    return magnitude if one_in(random, 2) else -magnitude


@inline
def draw(stock: Stock, random: RandomState, kind: int) -> int:
    return int(stock.draws[kind, below(random, stock.draws.shape[1])])


@kernel
def _push_term(desk: Desk, recipe: Indexes, draft: Tree, count: int) -> int:
    for pattern in recipe:
        if pattern >= 0:
            count = apply_pattern(desk, draft, count, pattern)
    return count


@kernel
def _push_part(desk: Desk, stock: Stock, random: RandomState, tree: Tree, draft: Tree, count: int) -> int:
    """A subtree of `tree`, seldom a leaf; or a term of the bank, mostly a small one."""
    root = below(random, len(tree))
    if tree[root]["length"] <= LONGEST_TERM and not one_in(random, 4) and tree[root]["arity"]:
        return count + copy_subtree(tree, root, draft[count:])
    reach = 1.0 + len(stock.recipes) * (1.0 if one_in(random, 4) else 0.0) + CHEAPEST_TERMS
    place = below(random, min(int(_log_uniform(random, 4.0, reach)), len(stock.recipes)))
    end = _push_term(desk, stock.recipes[place], draft, count)
    return end if end - count <= LONGEST_TERM else _push_term(desk, stock.recipes[0], draft, count)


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
def _wrap(sheet: Sheet, studio: Studio, stock: Stock, random: RandomState, count: int, donor: Tree) -> int:
    """Puts the draft under a random operator, with random constants and perhaps parts of `donor`."""
    desk, draft, pattern = studio.desk, studio.draft, draw(stock, random, WRAP)
    if pattern < 0 or count > LONGEST_TERM:
        return count
    _guess(desk.estimates, random, sheet.cells[run(sheet, draft[:count])])
    for _ in range(1, desk.patterns.arities[pattern]):
        count = _push_part(desk, stock, random, donor, draft, count)
    return apply_pattern(desk, draft, count, pattern)


@kernel
def _improvise(
    sheet: Sheet, studio: Studio, stock: Stock, random: RandomState, core: Tree, donor: Tree
) -> None:
    """Fills the batch with `core`, wrapped a few times over, and with some plain parts of `donor`."""
    draft = studio.draft
    for index in range(BATCH):
        if one_in(random, 6):
            count = _push_part(studio.desk, stock, random, donor, draft, 0)
        else:
            count = copy_array(core, draft)
            for _ in range(1 + one_in(random, 2) + one_in(random, 4)):
                count = _wrap(sheet, studio, stock, random, count, donor if one_in(random, 2) else core)
        if count > LONGEST_TERM:
            count = copy_array(core, draft)
        enter(studio.improvised, index, sheet.cells[run(sheet, draft[:count])], True)
        studio.improvised.terms[index]["cost"] = copy_array(draft[:count], studio.batch[index])


@kernel
def aim(sheet: Sheet, fit: Fit, lens: Lens, site: Site, kind: int) -> tuple[int, float]:
    """Fills in the lens. Gives the size of its basis, and the node's mean where the node matters."""
    assess(sheet, fit, site.tree)
    unknowns = linearise(sheet, fit, site.tree, site.node)
    values, slopes = sheet.cells[place(site.tree, site.node)], sheet.slopes[site.node]
    multiply(slopes, values, 1.0, lens.direction)
    level = dot(lens.direction, slopes) / dot(slopes, slopes)
    scale(fit.residuals, 1.0, lens.residuals)
    if kind == REPLACE:
        add_multiple(lens.direction, 1.0, lens.residuals)
        unknowns = OFFSET + 1  # any other might stand in for the node
    if kind in (REPLACE, ADD_TO):
        scale(slopes, 1.0, lens.direction)
    normalise(lens.direction, lens.basis[0])
    count = min(1 + unknowns, WIDEST_BASIS)
    for index in range(1, count):
        scale(fit.jacobian[index - 1], 1.0, lens.basis[index])
    return count, level


@inline
def _window(stock: Stock, random: RandomState, kind: int) -> Dictionary:
    """The cheapest terms, or a stretch of dearer ones."""
    dictionary = stock.logarithms if kind == RAISE else stock.plain
    terms, rows = dictionary.shapes.shape
    end = int(_log_uniform(random, CHEAPEST_TERMS, 2.0 * terms + CHEAPEST_TERMS))
    end = end if end <= terms else 1 + below(random, terms)
    first = max(0, end - SCANNED_CELLS // rows)
    return Dictionary(dictionary.shapes[first:end], dictionary.terms[first:end])


@inline
def _choose_core(
    studio: Studio, stock: Stock, random: RandomState, part: Tree, donor: Tree, kind: int
) -> int:
    """What terms are improvised from. To replace `part`, that is often something inside it."""
    root = below(random, len(part))
    if kind == REPLACE and part[root]["length"] <= LONGEST_TERM and not one_in(random, 3):
        return copy_subtree(part, root, studio.source)
    return _push_part(studio.desk, stock, random, donor, studio.source, 0)


@kernel
def nominate(
    sheet: Sheet, fit: Fit, studio: Studio, stock: Stock, random: RandomState, site: Site, donor: Tree
) -> tuple[int, int]:
    """Chooses a graft. Gives its kind and the size of its term, which is left in `studio.source`."""
    kind, is_improvised = below(random, LOWER), uniform(random) < IMPROVISED_SHARE
    kind = MULTIPLY_BY if is_improvised and kind == RAISE else kind
    basis, level = aim(sheet, fit, studio.lens, site, kind)
    if is_improvised:
        part = site.tree[start_of(site.tree, site.node) : site.node + 1]
        core = studio.source[: _choose_core(studio, stock, random, part, donor, kind)]
        _improvise(sheet, studio, stock, random, core, donor)
    terms = studio.improvised if is_improvised else _window(stock, random, kind)
    tax = _log_uniform(random, 0.5 / len(fit.target), HEAVIEST_TAX)
    found = scan(studio.lens, focus(studio.lens, basis), terms, tax)
    if found.term < 0:
        return kind, 0
    kind, term = _estimate(studio.desk.estimates, found, level, kind), terms.terms[found.term]
    if is_improvised:
        return kind, copy_array(studio.batch[found.term][: term["cost"]], studio.source)
    return kind, _push_term(studio.desk, stock.recipes[term["number"]], studio.source, 0)


@inline
def _estimate(estimates: Floats, found: Finding, level: float, kind: int) -> int:
    """Gives the kind of pattern to use."""
    estimates[SLOPE], estimates[LEVEL] = found.slope, level
    estimates[MEAN] = math.exp(found.mean) if kind == RAISE else found.mean
    return LOWER if kind == RAISE and found.slope < 0 else kind
