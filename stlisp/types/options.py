"""The options of `evolve`: the one table that checking, validation and completion read."""

import math
from dataclasses import dataclass
from enum import Enum

from stlisp import limits


class Takes(Enum):
    """What follows an option, as its help shows it."""

    ROWS = "[(ARG ... => RESULT) ...]"
    SCORE = "EXPR"
    WHOLE = "N"
    NUMBER = "X"
    TEXT = '"text"'
    CHOICE = "NAME"
    BLOCKS = "(BLOCK ...)"
    TYPES = "(TYPE ...)"
    BODY = "BODY"
    BODIES = "(BODY ...)"


@dataclass(frozen=True)
class Option:
    name: str
    takes: Takes
    doc: str
    least: float = -math.inf
    most: float = math.inf
    exclusive: bool = False  # whether `least` itself is refused
    choices: tuple[str, ...] = ()

    @property
    def field(self) -> str:
        """Its name in Python."""
        return self.name[1:].replace("-", "_")


# Strategy S is the module `stlisp.search.S`. The first is the default.
STRATEGIES = ("montana", "random")

_DEPTH = limits.PROGRAM_DEPTH
_TABLE = (
    Option(":examples", Takes.ROWS, "Rows that must all hold"),
    Option(":data", Takes.ROWS, "Rows to fit as well as possible"),
    Option(":target", Takes.TEXT, "The column of a data file that holds the result"),
    Option(":holdout", Takes.NUMBER, "The share of :data that only chooses the result", 0, 0.9),
    Option(":tolerance", Takes.NUMBER, "The relative difference within which floats match", 0, 1),
    Option(":minimize", Takes.SCORE, "A score to make small, in which the name is the candidate"),
    Option(":maximize", Takes.SCORE, "A score to make large, in which the name is the candidate"),
    Option(":goal", Takes.NUMBER, "The score that must be reached"),
    Option(":using", Takes.BLOCKS, "Exactly these building blocks"),
    Option(":also", Takes.BLOCKS, "Blocks to add to the default ones"),
    Option(":without", Takes.BLOCKS, "Blocks to take from the default ones"),
    Option(":locals", Takes.TYPES, "Variables, read by get-var-i and written by set-var-i"),
    Option(":sketch", Takes.BODY, "The body, with ? for each part to learn"),
    Option(":start", Takes.BODIES, "Bodies to begin from"),
    Option(":seconds", Takes.NUMBER, "The time to search for", 0, exclusive=True),
    Option(":evaluations", Takes.WHOLE, "How many candidates to run", 1),
    Option(":generations", Takes.WHOLE, "How many generations to breed", 1),
    Option(":seed", Takes.WHOLE, "One seed gives one result"),
    Option(":step-limit", Takes.WHOLE, "Loop passes and calls allowed in one call of a candidate", 1),
    Option(":strategy", Takes.CHOICE, "The search algorithm", choices=STRATEGIES),
    Option(":population", Takes.WHOLE, "How many programs are kept", 2, limits.POPULATION),
    Option(":parent-scalar", Takes.NUMBER, "A parent's chance over that of the next better", 0, 1, True),
    Option(":initial-depth", Takes.WHOLE, "The depth of the first programs", 1, _DEPTH),
    Option(":mutation-depth", Takes.WHOLE, "The depth of the parts that mutation grows", 1, _DEPTH),
    Option(":max-depth", Takes.WHOLE, "The greatest depth of a program", 1, _DEPTH),
    Option(":min-depth", Takes.WHOLE, "The depth below which steps only adds conditions", 1, _DEPTH),
    Option(":parsimony", Takes.NUMBER, "What each node costs in selection", 0),
    Option(":depth-control", Takes.CHOICE, "How steps limits depth", choices=("depth", "basic", "gp")),
    Option(":workers", Takes.WHOLE, "How many threads search", 1, limits.WORKERS),
    Option(":cluster", Takes.TEXT, "The address of a Dask scheduler"),
    Option(":checkpoint", Takes.TEXT, "A file to save the search in, and to resume it from"),
)
OPTIONS = {option.name: option for option in _TABLE}
