"""Finds texts such as 31/02/2022 among dates, which a function that only moves characters would let by."""

from collections import defaultdict
from itertools import compress

import numpy as np

from stlisp.search.confidence.reading import ROWS_AT_ONCE
from stlisp.search.confidence.suspicions import Flags, Side, outline_of
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.transform.date_patterns import readings
from stlisp.search.transform.operations import Operations
from stlisp.types.terms import BOOL, STRING


def _date_patterns(side: Side) -> dict[str, set[str]]:
    """Gives, for each outline whose examples are all dates at sight, the patterns that read them all."""
    found = defaultdict[str, list[set[str]]](list)
    for pattern, text in zip(side.seen_patterns, side.seen, strict=True):
        plain = (each for each in readings(text) if each.is_plain and "d" in each.fields)
        found[outline_of(pattern)].append({each.pattern.replace("%B", "%b") for each in plain})
    return {outline: common for outline, each in found.items() if (common := set.intersection(*each))}


def impossible_dates(verifier: Verifier, side: Side) -> Flags:
    """Says which values have the outline of examples that are dates, but cannot be read as those are."""
    operations, impossible = Operations(verifier), np.zeros(len(side.values), bool)
    for outline, patterns in _date_patterns(side).items() if side.type == STRING else ():
        unread = side.of_outline(outline)
        for pattern in sorted(patterns):
            refuses = operations("(none? (parse-date $ ?))", BOOL, pattern).apply
            texts = tuple(map(side.values.__getitem__, unread))
            batches = (texts[start : start + ROWS_AT_ONCE] for start in range(0, len(texts), ROWS_AT_ONCE))
            unread = list(compress(unread, (each for batch in batches for each in refuses(batch))))
        impossible[unread] = True
    return impossible
