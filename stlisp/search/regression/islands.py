"""Islands of formulas as plain arrays, and the worker that breeds them on one sample of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stlisp.search.chance import RandomState
from stlisp.search.regression.breeding import (
    ARRIVALS,
    COSTS,
    LONGEST_MEMBER,
    RIVALS,
    Island,
    Laws,
    Nursery,
    breed,
)
from stlisp.search.regression.columns import Calls
from stlisp.search.regression.drafts import ESTIMATES, ROOM, Desk, Patterns
from stlisp.search.regression.fitting import new_fit
from stlisp.search.regression.formula import Formula, decode, nodes, packed, unpacked
from stlisp.search.regression.interpreter import NODE, Tree, new_sheet
from stlisp.search.regression.operators import Floats
from stlisp.search.regression.sample import EXACT, rounding_floor
from stlisp.search.regression.saving import checked
from stlisp.search.regression.scanning import new_dictionary, new_lens
from stlisp.search.regression.target_transforms import View
from stlisp.search.regression.variation import BATCH, LONGEST_TERM, Stock, Studio
from stlisp.search.regression.vocabulary import Vocabulary
from stlisp.search.saved_state import arrays_like, require
from stlisp.search.strategy import Advance, Arrays, Stop

AGE, LIFETIME, CEILING, VIEW, STRIPS = range(5)  # an island's `plan`


class Charter(NamedTuple):
    """What an island's plan holds after its age."""

    lifetime: int  # in short epochs
    ceiling: int
    view: int = 0
    strips: bool = False


def _trees(*shape: int) -> Tree:
    return np.zeros(shape, NODE)


def new_island(random: RandomState, charter: Charter) -> Arrays:
    return {
        "members": _trees(COSTS, RIVALS, LONGEST_MEMBER).view(np.int64),
        "losses": np.full((COSTS, RIVALS), np.inf),
        "is_new": np.zeros((COSTS, RIVALS), bool),
        "arrivals": _trees(ARRIVALS, LONGEST_MEMBER).view(np.int64),
        "random": random,
        "plan": np.array([0, *charter], np.int64),
    }


def restored(state: Arrays, vocabulary: Vocabulary, views: int) -> Arrays:
    """Raises ValueError unless these are an island's arrays."""
    island = arrays_like(state, new_island(np.zeros(1, np.uint64), Charter(0, 0)))
    require(0 <= island["plan"][CEILING] < COSTS and 0 <= island["plan"][VIEW] < views)
    members, arrivals = (
        island[name].view(NODE).reshape(-1, LONGEST_MEMBER) for name in ("members", "arrivals")
    )
    require(np.array_equal(members[:, -1]["length"] != 0, island["losses"].ravel() != np.inf))
    for row in (*members, *arrivals):
        require(not row[-1]["length"] or vocabulary.allows(checked(row, vocabulary)))
    return island


def send(island: Arrays, formulas: Sequence[Formula]) -> None:
    """They are fitted and admitted when the island next breeds."""
    short = [formula for formula in formulas if len(nodes(formula)) <= LONGEST_MEMBER][:ARRIVALS]
    island["arrivals"].view(NODE)[: len(short)] = packed(short, LONGEST_MEMBER)


def news(island: Arrays) -> Iterator[tuple[Formula, int, float]]:
    """With its cost and loss, each member that has come since the last call and that no cheaper one beats."""
    losses, is_new = island["losses"], island["is_new"].copy()
    island["is_new"][:] = False
    best = losses.min(axis=1)
    for cost in np.flatnonzero(best[1:] < 0.99 * np.minimum.accumulate(best)[:-1]) + 1:
        rival = losses[cost].argmin()
        if is_new[cost, rival]:
            yield decode(unpacked(island["members"].view(NODE)[cost, rival])), int(cost), float(best[cost])


def _new_studio(patterns: Patterns, rows: int) -> Studio:
    desk = Desk(patterns, np.zeros(len(ESTIMATES)), _trees(ROOM), np.zeros(2))
    improvised, batch = new_dictionary(BATCH, rows), _trees(BATCH, LONGEST_TERM)
    return Studio(desk, new_lens(rows), improvised, batch, _trees(ROOM), _trees(ROOM))


class Habitat(NamedTuple):
    """Holds all that the islands on one sample of rows share."""

    inputs: Floats
    views: Sequence[View]
    stock: Stock
    patterns: Patterns
    laws: Laws
    is_scaled: bool
    calls: Calls


def new_worker(habitat: Habitat, address: int, stop: Stop) -> Advance:
    inputs, views, stock, patterns, laws, is_scaled, calls = habitat
    sheet, studio = new_sheet(inputs, calls._replace(machine=address)), _new_studio(patterns, inputs.shape[1])
    fits = [new_fit(y, weights, is_scaled, EXACT * rounding_floor(weights * y)) for y, weights, _ in views]
    nursery = Nursery(_trees(ROOM), _trees(ROOM), _trees(ROOM))

    def advance(arrays: Arrays, allowance: int) -> int:
        members, arrivals = arrays["members"].view(NODE), arrays["arrivals"].view(NODE)
        ceiling, fit = int(arrays["plan"][CEILING]), fits[arrays["plan"][VIEW]]
        standings, strips = (arrays["losses"], arrays["is_new"]), bool(arrays["plan"][STRIPS])
        island = Island(members, *standings, arrivals, arrays["random"], ceiling, strips)
        return breed(sheet, fit, studio, stock, laws, island, nursery, allowance, stop.word)

    return advance
