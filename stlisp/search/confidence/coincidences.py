"""Finds the inputs on which two numbers of a text differ that are equal in every example of its form.

If the examples are 01/01/2020 and 05/05/2021, they do not say which number is the day. A function that
first swaps the two fits them just as well, however long its program would be, so it is a rival.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from stlisp.machine.values import Value
from stlisp.search.confidence.reading import Failed, Inputs, Reader, key_of
from stlisp.search.confidence.suspicions import Flags, Side, outline_of
from stlisp.syntax.datum import Datum
from stlisp.types.terms import STRING

MOST_PAIRS, NUMBERS_READ = 4, 12

_pieces = re.compile("([0-9]+)").split  # which gives the numbers at the odd places


def _are_equal(pieces: list[str], first: int, second: int) -> bool:
    return pieces[first].lstrip("0") == pieces[second].lstrip("0")


def _ties(side: Side) -> Iterator[tuple[str, int, int]]:
    """Gives each outline of the examples with the places of two numbers that are equal in all of those."""
    examples = defaultdict[str, list[list[str]]](list)
    for pattern, text in zip(side.seen_patterns, side.seen, strict=True):
        examples[outline_of(pattern)].append(_pieces(text))
    for outline, texts in examples.items():
        for pair in combinations(range(1, len(texts[0]), 2)[:NUMBERS_READ], 2):
            if all(_are_equal(each, *pair) for each in texts):
                yield outline, *pair


def _swapped(side: Side, outline: str, first: int, second: int) -> Iterator[tuple[int, str]]:
    for index in side.of_outline(outline):
        if not _are_equal(pieces := _pieces(side.values[index]), first, second):
            pieces[first], pieces[second] = pieces[second], pieces[first]
            yield index, "".join(pieces)


def toss_ups(
    reader: Reader, body: Datum, place: int, side: Side, inputs: list[Inputs], results: list[Value]
) -> Flags:
    """Says where a swap in the text at this place changes the result, unless the swap makes any fail."""
    differs = np.zeros(len(inputs), bool)
    for tie in islice(_ties(side), MOST_PAIRS) if side.type == STRING else ():
        texts = {index: text for index, text in _swapped(side, *tie) if results[index] is not Failed}
        rows = [(*inputs[at][:place], text, *inputs[at][place + 1 :]) for at, text in texts.items()]
        others = reader.results(body, rows)
        if not any(each is Failed for each in others):
            pairs = zip(texts, others, strict=True)
            differs[[index for index, other in pairs if key_of(other) != key_of(results[index])]] = True
    return differs
