"""Islands of formulas as plain arrays, and the worker that breeds them on one sample of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.kernels.arrays import Floats, record
from stlisp.search.kernels.chance import RandomState
from stlisp.search.regression.breeding import (
    COSTS,
    ELITES,
    IMMIGRANTS,
    LONGEST_MEMBER,
    Constraints,
    FormulaIsland,
    Worker,
    breed,
)
from stlisp.search.regression.columns import Calls
from stlisp.search.regression.fitting import new_fit
from stlisp.search.regression.formula import Formula, decode, nodes, packed, unpacked
from stlisp.search.regression.formula_grammar import FormulaGrammar
from stlisp.search.regression.interpreter import NODE, Postfix, new_tape
from stlisp.search.regression.sample import rounding_floor
from stlisp.search.regression.saving import checked
from stlisp.search.regression.screening import new_dictionary, new_projection
from stlisp.search.regression.target_transforms import Transform
from stlisp.search.regression.tree_builder import ESTIMATES, ROOM, Patterns, TreeBuilder
from stlisp.search.regression.variation import BATCH, LONGEST_FEATURE, GraftBuffers, GraftTables
from stlisp.search.saved_state import arrays_like, require, require_below
from stlisp.search.strategy import Advance, Arrays, Stop


class IslandSettings(NamedTuple):
    lifetime: int  # in short epochs
    ceiling: int
    transform: int = 0
    prunes: bool = False
    age: int = 0


SETTINGS = record(**dict.fromkeys(IslandSettings._fields, np.int64))


def _trees(*shape: int) -> Postfix:
    return np.zeros(shape, NODE)


def new_formula_island(random: RandomState, settings: IslandSettings) -> Arrays:
    return {
        "members": _trees(COSTS, ELITES, LONGEST_MEMBER),
        "losses": np.full((COSTS, ELITES), np.inf),
        "is_new": np.zeros((COSTS, ELITES), bool),
        "immigrants": _trees(IMMIGRANTS, LONGEST_MEMBER),
        "random": random,
        "settings": np.array([settings], SETTINGS),
    }


def load_formula_island(state: Arrays, grammar: FormulaGrammar, transforms: int) -> Arrays:
    """Returns a copy of a saved island. Raises `ValueError` unless the kernels can take it."""
    island = arrays_like(state, new_formula_island(np.zeros(1, np.uint64), IslandSettings(0, 0)))
    require_below(island["settings"]["ceiling"], COSTS)
    require_below(island["settings"]["transform"], transforms)
    members, immigrants = island["members"].reshape(-1, LONGEST_MEMBER), island["immigrants"]
    require(np.array_equal(members[:, -1]["length"] != 0, island["losses"].ravel() != np.inf))
    for row in (*members, *immigrants):
        require(not row[-1]["length"] or grammar.allows(checked(row, grammar)))
    return island


def add_immigrants(island: Arrays, formulas: Sequence[Formula]) -> None:
    """Hands the island formulas, which it fits and admits when it next breeds."""
    short = [formula for formula in formulas if len(nodes(formula)) <= LONGEST_MEMBER][:IMMIGRANTS]
    island["immigrants"][: len(short)] = packed(short, LONGEST_MEMBER)


def new_elites(island: Arrays, limits: Floats, rival_limits: Floats) -> Iterator[Formula]:
    """Yields members that are new since the last call, and whose loss is below the limit for their cost.

    Only one that beats all cheaper members may pass by `limits`, but any may by `rival_limits`.
    """
    losses, is_new = island["losses"], island["is_new"].copy()
    island["is_new"][:] = False
    best = losses.min(axis=1)
    limits = np.minimum(limits, 0.99 * np.r_[np.inf, np.minimum.accumulate(best)[:-1]])
    is_leading = (losses == best[:, None]) & (losses < limits[:, None])
    for place in np.argwhere(is_new & (is_leading | (losses < rival_limits[:, None]))):
        yield decode(unpacked(island["members"][tuple(place)]))


def new_worker(
    inputs: Floats,
    calls: Calls,
    targets: Sequence[Transform],
    patterns: Patterns,
    tables: GraftTables,
    constraints: Constraints,
    address: int,
    stop: Stop,
) -> Advance:
    """Opens a worker on a sample's inputs and calls. Each island names one of the `targets`."""
    rows, is_scaled = inputs.shape[1], constraints.is_scaled
    tape = new_tape(inputs, calls._replace(machine=address))
    builder = TreeBuilder(patterns, np.zeros(len(ESTIMATES)), _trees(ROOM), np.zeros(2))
    generated, batch = new_dictionary(BATCH, rows), _trees(BATCH, LONGEST_FEATURE)
    buffers = GraftBuffers(builder, new_projection(rows), generated, batch, *_trees(2, ROOM))
    fits = [new_fit(y, weights, is_scaled, rounding_floor(weights * y)) for y, weights, _ in targets]
    workers = [Worker(tape, fit, buffers, tables, constraints, *_trees(3, ROOM)) for fit in fits]

    def advance(arrays: Arrays, allowance: int) -> int:
        settings = IslandSettings(*arrays["settings"].item())
        own = [arrays[name] for name in ("members", "losses", "is_new", "immigrants", "random")]
        island = FormulaIsland._make((*own, settings.ceiling, bool(settings.prunes)))
        return breed(workers[settings.transform], island, allowance, stop.word)

    return advance
