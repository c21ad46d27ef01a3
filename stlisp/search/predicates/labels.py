"""Finds the classes that some rows have, in the order in which they first come."""

from typing import NamedTuple

import numpy as np

from stlisp.search.evaluate.harness import Harness
from stlisp.search.predicates import columns
from stlisp.search.predicates.bits import as_bits
from stlisp.search.predicates.columns import Words
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.syntax.datum import Datum


class Labels(NamedTuple):
    constants: list[Datum]
    members: list[int]  # the rows of each, as a bit set


def labels_of(harness: Harness, rows: Words) -> Labels:
    results, writer = harness.scoring.rows["result"][rows], ConditionWriter(harness)
    digests = columns.digests(harness, results)
    firsts = np.sort(np.unique(digests, return_index=True)[1])
    constants = [writer.constant(harness.problem.form.result, int(results[row])) for row in firsts]
    return Labels(constants, [as_bits(digests == digests[row]) for row in firsts])
