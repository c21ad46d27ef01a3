"""Measures how much the examples tell: the bits that their results take, given their arguments.

A result is parsed as in Lempel-Ziv coding, into runs that are copied from the arguments or from earlier
results, and atoms that are new. The more bits that takes, the less likely a program is to fit by chance.
"""

import math
from collections import Counter
from collections.abc import Sequence

from stlisp.machine.values import Value
from stlisp.search.grammar.prior.properties import Atom, atoms
from stlisp.search.problem import Raises, Row

COARSE_DIGITS, MOST_FLOAT_DIGITS = 3, 6
EARLIER_ROWS = 4  # from which a run may be copied
_BOUNDARY = "\0"


def _digits(number: float) -> int:
    return len(f"{abs(number):.{MOST_FLOAT_DIGITS - 1}e}".partition("e")[0].replace(".", "").rstrip("0"))


def fine_digits(rows: Sequence[Row]) -> int:
    """Counts the digits past the first few in the results' new floats, which only arithmetic gets right."""
    given = {atom for row in rows for atom in atoms(row.arguments)}
    made = {atom for row in rows for atom in atoms(row.result) if isinstance(atom, float)} - given
    return sum(max(_digits(each) - COARSE_DIGITS, 0) for each in made)


def _atom_bits(atom: Atom) -> float:
    if isinstance(atom, bool):
        return 1
    if isinstance(atom, int):
        return 2 + 1.3 * atom.bit_length()
    if isinstance(atom, float):
        return 3 + 3.3 * _digits(atom)
    return 2 if len(atom) > 1 else 4.5 if atom.isalpha() else 3.3


def _parsed_bits(made: Sequence[Atom], sources: Sequence[Sequence[Atom]], is_single: bool) -> float:
    """Spells atoms as characters, so that the search for a run is that for a substring."""
    letters: dict[Atom, str] = {}

    def spelt(sequence: Sequence[Atom]) -> str:
        keys = (each.lower() if isinstance(each, str) else each for each in sequence)
        return "".join([letters.setdefault(key, chr(1 + len(letters))) for key in keys])

    text, source = spelt(made), _BOUNDARY.join(map(spelt, sources))
    copying, bits, start = 1 + (1 if is_single else 1.5) * math.log2(2 + len(source)), 0.0, 0
    while start < len(text):
        end = start
        while end < len(text) and text[start : end + 1] in source:
            end += 1
        spelling = sum(map(_atom_bits, made[start : max(end, start + 1)]))
        bits, start = bits + (min(spelling, copying) if end > start else spelling), max(end, start + 1)
    return bits


def bits_by_row(rows: Sequence[Row]) -> list[float]:
    """A result that recurs takes the bits of its share of the results so far."""
    counts: Counter[tuple[Atom, ...]] = Counter()
    found, earlier = [], list[Sequence[Atom]]()
    for number, row in enumerate(rows):
        result: Value = row.result.error if isinstance(row.result, Raises) else row.result
        made = tuple(atoms(result))
        if counts[made] or isinstance(result, bool):
            found.append(math.log2((number + 1) / (counts[made] + 0.5)))
        else:
            sources = [*map(atoms, row.arguments), *earlier[-EARLIER_ROWS:] * (len(made) > 1)]
            found.append(1 + _parsed_bits(made, sources, is_single=len(made) == 1))
        counts[made] += 1
        earlier.append(made)
    return found
