"""Chooses a distinguishing input (Jha, Gulwani, Seshia and Tiwari 2010): the example most worth adding.

That is the input on which the likely fits disagree most. Where they agree, it is one that is unlike the
examples, or on which the best fit gives a result that is. It is made up only if the problem has no inputs.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import NamedTuple

from stlisp.search.confidence import traits
from stlisp.search.confidence.judge import Judge
from stlisp.search.confidence.reading import FAILED, Answer, Inputs, key_of
from stlisp.search.grammar.prior.properties import atoms
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Datum
from stlisp.types.open_types import holds_function

CANDIDATE_QUESTIONS = 96
RIVALS = 7
SHORT = 8  # an input of so many numbers or letters is never too long
TEMPERATURE = 3  # flattens the fits' chances: even an unlikely rival shows where the examples are silent
MUTANT_WEIGHT = 0.3  # of the best fit with a literal changed, if that still fits
FAILING, UNSERVED = 0.5, 0.5  # where the best fit fails: the discount of a made-up input, a given one's bonus
# What these are worth, beside the chance that two fits disagree: an odd result, a result that no example
# has, each of the input's first few new properties, and a made-up one's being twice the longest example.
ODDITY, NEW_RESULT, NOVELTY, MOST_NOVELTY, LENGTH = 0.1, 0.1, 0.06, 3, -0.2


class Question(NamedTuple):
    inputs: Inputs
    answers: list[tuple[Datum, Answer]]  # of the best fit, and of the likeliest to give each other answer


def _words(inputs: Inputs) -> set[str]:
    return {word for each in inputs if isinstance(each, str) for word in re.findall(r"\w+", each)}


def question(judge: Judge, best: Candidate, fits: Sequence[Candidate]) -> Question | None:
    """Returns None if no new input can be made, or written out."""
    reader, chances = judge.reader, judge.chances([best, *fits])
    probes = (reader.given_probes if reader.inputs else reader.made_up_probes)(CANDIDATE_QUESTIONS)
    if any(map(holds_function, reader.types)) or not probes:
        return None
    rivals = (pair for pair in chances.items() if not judge.agree(pair[0], best))
    weights = {best.body: max(chances.values()) ** (1 / TEMPERATURE)}
    weights |= {fit.body: chance ** (1 / TEMPERATURE) for fit, chance in islice(rivals, RIVALS)}
    weights |= {body: MUTANT_WEIGHT for body, spoilt in judge.mutants(best) if not spoilt}
    answers = {body: reader.answers(body, probes) for body in weights}
    longest = max(SHORT, *(len(atoms(row.arguments)) for row in reader.rows))
    results = {key_of(row.result) for row in reader.rows}
    familiar = {each for row in reader.rows for each in traits.of_inputs(row.arguments)}
    steady_words = set.intersection(*(_words(row.arguments) for row in reader.rows))
    invariants = traits.invariants(reader.rows)

    def worth(index: int) -> float:
        shares: defaultdict[Hashable, float] = defaultdict(float)
        for body, weight in weights.items():
            shares[answers[body][index].key] += weight / sum(weights.values())
        inputs, own = probes[index], answers[best.body][index]
        disagreement = 1 - sum(share * share for share in shares.values())
        if own is FAILED:  # one that is made up may well be no input that the function is meant for
            return disagreement + UNSERVED if reader.inputs else disagreement * FAILING
        is_odd = not invariants <= traits.of_result(inputs, own.value)
        worth = disagreement + ODDITY * is_odd + NEW_RESULT * (own.key not in results)
        excess = max(len(atoms(inputs)) / longest - 1, 0) * (not reader.inputs)
        novelty = len(traits.of_inputs(inputs) - familiar) + len(steady_words - _words(inputs))
        return worth + NOVELTY * min(novelty, MOST_NOVELTY) + LENGTH * excess

    chosen = max(range(len(probes)), key=lambda index: round(worth(index), 6))
    distinct: dict[Hashable, tuple[Datum, Answer]] = {}
    for body, own in answers.items():
        distinct.setdefault(own[chosen].key, (body, own[chosen]))
    return Question(probes[chosen], list(distinct.values()))
