"""`:strategy auto`: enumerate, work back from the examples, and evolve.

palette, vocabulary                     the blocks and their costs; the same, compiled
layout, entries, lambdas, enumeration   kernels that grow a bank: one program for each behaviour, by cost
bank, sizing, queries                   a bank as Python uses it
goals, values, writing, solver, rules   goals, looked up in a bank or split into smaller goals
outlines, filling                       recursions, folds and sketches, whose holes are filled from banks
rows, meter, deduction                  rounds of all that, of rising effort
members, breeding, islands, evolution   lexicase evolution on islands
tuning                                  fits the floats in a body to a score
polish, rivals                          how the answer reads, and whether the examples settle it
portfolio                               which stage runs when, and when to stop
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stlisp.search.run import Run
    from stlisp.search.strategy import Strategy


def start(run: "Run") -> "Strategy":
    from stlisp.search.auto.portfolio import Portfolio

    return Portfolio(run)
