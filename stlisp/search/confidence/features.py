"""Lists the numbers from which a fit's surprisal and the best fit's confidence are estimated.

Counts and lengths are logarithms or are capped, so that a problem far larger than any in the corpus is judged
as the largest of those are.
"""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from operator import ne

from stlisp.machine.tables import variants_of
from stlisp.machine.values import Data, Value
from stlisp.search.confidence.evidence import bits_by_row, fine_digits
from stlisp.search.confidence.reading import Reader, Reading, key_of
from stlisp.search.confidence.texts import shape
from stlisp.search.grammar.anatomy import types_inside
from stlisp.search.grammar.prior.derivation import BITS_PER_DIGIT
from stlisp.search.grammar.prior.properties import atoms
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.problem import Problem, Raises, Row
from stlisp.search.progress import TRANSFORMING_STAGES
from stlisp.types.terms import BOOL, Type

Features = dict[str, float]

MOST_SPARE_DIGITS = 6
FEW_RESULTS = 3
WIDEST_MARGIN = 6  # in bits of surprisal


def _log(value: float) -> float:
    return math.log2(1 + max(value, 0))


def _of_behaviour(reading: Reading) -> Features:
    return {
        "unused arguments": min(reading.unused_arguments, 1),
        "unused variables": min(reading.unused_variables, 2),
        "ignores blocks": reading.ignores_blocks,
        "wildcards": min(reading.wildcards, 2),
    }


def of_fit(reading: Reading) -> Features:
    """Gives what tells one fit from another of the same examples."""
    return {
        "length": (reading.length.structure + reading.length.literals) / BIT,
        "inversions": min(reading.inversions, 3),
        **_of_behaviour(reading),
    }


def of_stage(stage: str, reading: Reading) -> Features:
    """Tells apart the programs of transformation, which are made of pieces that each have a witness."""
    is_transformed = stage in TRANSFORMING_STAGES
    return {
        "untransformed": not is_transformed,
        "second choice": stage in TRANSFORMING_STAGES[1:],
        "transformed length": is_transformed
        * _log((reading.length.structure + reading.length.literals) / BIT),
        "transformed structure": is_transformed * min(reading.length.structure / BIT, 80) / 10,
        "transformed cases": is_transformed * min(reading.cases, 4),
    }


def of_best(reading: Reading, rows: Sequence[Row], rows_served: Sequence[int]) -> Features:
    """`rows_served` counts, for each literal, the rows that a small change in it spoils."""
    structure, literals = reading.length.structure / BIT, reading.length.literals / BIT
    spare_digits = min(max(fine_digits(rows) - literals / BITS_PER_DIGIT, 0), MOST_SPARE_DIGITS)
    return {
        "log structure": _log(structure),
        # Digits that only the right arithmetic gives rule out chance, however long the program is.
        "capped structure": min(structure, 80) / 10 * (1 - spare_digits / MOST_SPARE_DIGITS / 2),
        "log literals": _log(literals),
        "log nodes": _log(reading.length.nodes),
        "log answers": _log(len(set(reading.behaviour))),
        "loose literals": min(rows_served.count(0), 2),
        "lone literals": min(rows_served.count(1), 2),
        "unused arguments by rows": min(reading.unused_arguments, 1) * _log(len(rows)),
        "more unused arguments": min(max(reading.unused_arguments - 1, 0), 2),
        "spare digits": spare_digits / MOST_SPARE_DIGITS,
        "least served": _log(min([*rows_served, 10])),
        **_of_behaviour(reading),
    }


def of_support(reading: Reading, rows: Sequence[Row], log_evidence: float) -> Features:
    """Weighs a fit against the examples. By the size principle, a result that it seldom gives tells most."""
    counts, bits = Counter(reading.behaviour), (reading.length.structure + reading.length.literals) / BIT
    chances = ((counts[key_of(row.result)] + 0.5) / (counts.total() + 1) for row in rows)
    return {
        "length past evidence": max(_log(bits) - log_evidence, 0),
        "rare results": _log(-sum(map(math.log2, chances))) if len(counts) <= FEW_RESULTS else 0,
    }


def of_rivals(best: Reading, chances: Mapping[tuple[Hashable, ...], float]) -> Features:
    """`chances` has a share for each behaviour on the probes, the best fit's among them."""
    rivals = {behaviour: chance for behaviour, chance in chances.items() if behaviour != best.behaviour}
    apart = (chance * sum(map(ne, each, best.behaviour)) / len(each) for each, chance in rivals.items())
    nearest = max([*rivals.values(), chances[best.behaviour] / 2**WIDEST_MARGIN])
    return {
        "margin": max(math.log2(chances[best.behaviour] / nearest), -WIDEST_MARGIN),
        "rival chance": sum(rivals.values()),
        "disagreement": math.sqrt(sum(apart)),
    }


def of_examples(problem: Problem, reader: Reader) -> Features:
    rows, form = reader.rows, problem.form
    evidence = sum(bits_by_row(rows)) * len(problem.examples) / len(rows)
    shapes = Counter(tuple(shape(each) for each in row.arguments if isinstance(each, str)) for row in rows)
    results = [[row.result] for row in rows if not isinstance(row.result, Raises)]
    return {
        "bias": 1,
        "log rows": _log(len(problem.examples)),
        "log evidence": _log(evidence),
        "log input size": min(_log(sum(len(atoms(row.arguments)) for row in rows) / len(rows)), 6),
        "unseen constructors": min(_unseen(reader.types, [row.arguments for row in rows]), 2),
        "unseen results": min(_unseen([reader.result], results), 2),
        "lone shapes": list(shapes.values()).count(1) / len(rows),  # Good and Turing's chance of a new one
        "base case": any(_is_least(each) for row in rows for each in row.arguments),  # a sign of chosen rows
        "gives a truth": reader.result == BOOL,
        "using": form.using is not None,
        "sketch": form.sketch is not None,
    }


def _is_least(value: Value) -> bool:
    is_bare = isinstance(value, Data) and not value.fields
    return is_bare or not atoms(value) or (type(value) is int and value == 0)


def _unseen(types: Sequence[Type], rows: Sequence[Sequence[Value]]) -> int:
    """Counts the constructors and truths that the types allow and no row has."""
    inside = types_inside(*types)
    possible = {f"({each.name}" for type_ in inside for each in variants_of(type_)}
    possible |= {"True", "False"} if BOOL in inside else set()
    return len(possible - {str(atom) for row in rows for atom in atoms(row)})
