"""The classes that some rows have, in the order in which they first come."""

from typing import NamedTuple

import numpy as np

from stlisp.search.concepts import columns
from stlisp.search.concepts.bits import as_bits
from stlisp.search.concepts.columns import Words
from stlisp.search.concepts.wording import Wording
from stlisp.search.workshop import Workshop
from stlisp.syntax.datum import Datum


class Labels(NamedTuple):
    constants: list[Datum]
    members: list[int]  # the rows of each, as a bit set


def labels_of(workshop: Workshop, rows: Words) -> Labels:
    results, wording = workshop.scoring.rows["result"][rows], Wording(workshop)
    digests = columns.digests(workshop, results)
    firsts = np.sort(np.unique(digests, return_index=True)[1])
    constants = [wording.constant(workshop.problem.form.result, int(results[row])) for row in firsts]
    return Labels(constants, [as_bits(digests == digests[row]) for row in firsts])
