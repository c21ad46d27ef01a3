"""Defines the one scale of cost. A variable costs 1, a common function 2, and a unit is worth about 1.4 bits.

A cost is always in these units. What is weighed against the data is in bits, and is called a code length.
"""

import math

BITS_PER_COST = 1.4  # there are about 2 ** (this * c) behaviours of cost c
LEAF_COST = 1  # of a variable
USUAL_COST = 2  # of a common function, and of a user's own blocks, constructors and fields
COST_PER_NODE = 2.5  # in a typical program
DEAREST_BLOCK = 8  # so that even a function that the corpus lacks can be found
PRIOR_BITS_PER_COST = 2  # more than BITS_PER_COST, since many programs have one behaviour
FORBIDDEN = 1_000_000  # of what the primitive set does not allow, so that any bound rules it out

LITERAL_COST, DEAREST_LITERAL = 3, 7
ITEMS_PER_COST = 4


def cost_of_length(bits: float) -> int:
    """Returns the cost of a block that takes so many bits under the prior."""
    return min(max(round(bits / PRIOR_BITS_PER_COST), USUAL_COST), DEAREST_BLOCK)


def relative_chance(cost: int, per_unit: float) -> float:
    """Returns how often to draw a block, against a usual one, if each unit of cost multiplies that so."""
    return per_unit ** (cost - USUAL_COST)


def choice_length(options: int) -> float:
    """Returns the bits that it takes to name one of so many options, all as likely as each other."""
    return math.log2(max(1, options))


def number_cost(value: float) -> int:
    """Charges for each significant digit after the first."""
    digits = len(repr(value).partition("e")[0].replace(".", "").strip("-0"))
    return min(LITERAL_COST + max(0, digits - 1), DEAREST_LITERAL)


def literal_cost(items: int) -> int:
    return min(LITERAL_COST + items // ITEMS_PER_COST, DEAREST_LITERAL)
