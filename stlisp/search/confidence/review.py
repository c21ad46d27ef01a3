"""Runs the best fit on the inputs that it is meant for, and says which results to doubt and what to ask.

A result is doubted if the fit fails, if likely rivals give another, or if no example has the shape of the
input or of the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.values import Value, is_word
from stlisp.search.confidence.judge import Judge
from stlisp.search.confidence.patterns import Indexes, grouped, patterns, shape_of
from stlisp.search.confidence.reading import Failed, Inputs, key_of
from stlisp.search.progress import Candidate
from stlisp.types.terms import FLOAT, STRING, Type

RIVALS, LEAST_CHANCE = 8, 0.02
MOST_QUESTIONS = 5


@dataclass(frozen=True)
class Review:
    results: list[Value]  # for each input, its result or `Failed`
    doubtful: NDArray[np.bool_]
    questions: list[int]  # an input for each large group of doubtful ones, the most useful first


def _new_shapes(type_: Type, values: Sequence[Value], seen: Sequence[Value]) -> Indexes:
    """Numbers the shapes that no example has from 1, and gives 0 for the others."""
    known, own = set(map(shape_of, patterns(type_, seen).keys)), patterns(type_, values)
    return grouped([None, *(None if shape in known else shape for shape in map(shape_of, own.keys))]).of[1:][
        own.of
    ]


def review(judge: Judge, best: Candidate, fits: Sequence[Candidate], inputs: Sequence[Inputs]) -> Review:
    reader = judge.reader
    if not inputs:
        return Review([], np.zeros(0, bool), [])
    if all(is_word(type_) or type_ in (STRING, FLOAT) for type_ in reader.types):
        distinct, of_row = grouped(inputs)
    else:
        distinct, of_row = list(inputs), np.arange(len(inputs))
    results = reader.results(best.body, distinct)
    reasons = [np.array([result is Failed for result in results], np.intp)]
    for place, type_ in enumerate(reader.types):
        seen = [row.arguments[place] for row in reader.rows]
        reasons.append(_new_shapes(type_, [each[place] for each in distinct], seen))
    seen = [row.result for row in reader.rows]
    reasons.append(_new_shapes(reader.result, [seen[0] if r is Failed else r for r in results], seen))
    chances = islice(judge.chances([best, *fits]).items(), RIVALS)
    rivals = [fit.body for fit, chance in chances if chance >= LEAST_CHANCE and fit is not best]
    keys = [each if each is Failed else key_of(each) for each in results]
    for body in [*rivals, *(body for body, spoilt in judge.mutants(best) if not spoilt)]:
        pairs = zip(keys, reader.results(body, distinct), strict=True)
        reasons.append(np.array([other is not Failed and key != key_of(other) for key, other in pairs]))
    table = np.stack(reasons, axis=1)[of_row]
    doubtful = np.count_nonzero(table, axis=1) > 0
    _, firsts, sizes = np.unique(table[doubtful], axis=0, return_index=True, return_counts=True)
    questions = np.flatnonzero(doubtful)[firsts[np.argsort(-sizes, kind="stable")[:MOST_QUESTIONS]]]
    return Review(list(map(results.__getitem__, of_row.tolist())), doubtful, questions.tolist())
