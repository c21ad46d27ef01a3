"""`:strategy auto`: enumerate, work back from the examples, and evolve.

palette                       the blocks and their costs
layout, entries, enumeration  banks of programs, one for each behaviour, grown by cost
solver, rules                 goals, looked up in a bank or split into smaller goals
outlines, filling             recursions, folds and sketches, whose holes are filled from banks
deduction                     rounds of all that, of rising effort
breeding, islands, evolution  lexicase evolution on islands
tuning                        fits the floats in a body to a score
rivals                        whether the examples settle the answer
portfolio                     which stage runs when, and when to stop
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stlisp.search.run import Run
    from stlisp.search.strategy import Strategy


def start(run: "Run") -> "Strategy":
    from stlisp.search.auto.portfolio import Portfolio

    return Portfolio(run)
