"""Describes inputs and results by sets of traits, to tell which are unlike the examples'."""

import math
from collections.abc import Hashable, Sequence

from stlisp.machine.values import Value
from stlisp.search.confidence.sampling import Inputs
from stlisp.search.confidence.texts import shape
from stlisp.search.grammar.prior import properties
from stlisp.search.grammar.prior.properties import atoms
from stlisp.search.grammar.prior.setting import ARGUMENTS_READ
from stlisp.search.problem import Raises, Row

Traits = set[tuple[Hashable, ...]]


def of_inputs(inputs: Inputs) -> Traits:
    found: Traits = set()
    for place, value in enumerate(inputs[:ARGUMENTS_READ]):
        found |= {(place, *each) for each in properties.of_arguments([value]).items()}
        found |= {(place, atom) for atom in atoms(value) if isinstance(atom, str) and len(atom) > 1}
        found |= {(place, shape(value))} if isinstance(value, str) else set()
        size = abs(value) if isinstance(value, int | float) else len(atoms(value))
        found.add((place, math.frexp(size * size)[1]))  # in steps of a half of an octave
        for other in range(place):
            found |= {(place, other, *each) for each in properties.of_pair(inputs[other], value)}
    return found


def of_result(inputs: Inputs, result: Value) -> Traits:
    found: Traits = set(properties.of_result(inputs[:ARGUMENTS_READ], result).items())
    if isinstance(result, str):
        found.add(("shape", shape(result)))
    return found | {("length", len(result))} if isinstance(result, str | list) else found


def invariants(rows: Sequence[Row]) -> Traits:
    """Gives the traits that every row's result has."""
    sound = [of_result(row.arguments, row.result) for row in rows if not isinstance(row.result, Raises)]
    return set.intersection(*sound) if sound else set()
