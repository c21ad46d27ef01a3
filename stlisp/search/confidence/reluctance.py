"""Charges a fit for the results of the function being corrected that it changes without a reason.

A correction gives a reason to change the results of inputs that have the shape of a row that the old
function gets wrong. The charge is a preference and no evidence, so the confidence leaves it out.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress
from operator import ne

from stlisp.search.confidence.reading import FAILED, Reader
from stlisp.search.confidence.sampling import shapes_of
from stlisp.search.problem import Row
from stlisp.syntax.datum import Datum

# In bits of surprisal.
NEEDLESS = 100  # for any change, if the old function holds on every row
BY_SUPPORT = 3  # for changing all the results of a shape, each time that its right rows double
BY_SHARE = 1  # for changing all the results that there is a reason to change, which only breaks near ties


class Reluctance:
    def __init__(self, reader: Reader, previous: Datum, right: Sequence[Row], wrong: Sequence[Row]) -> None:
        self._is_needless = not wrong
        self._before = [each.key for each in reader.answers(previous, reader.probes)]
        refuted = set(shapes_of(reader.types, [row.arguments for row in wrong]))
        upheld = shapes_of(reader.types, [row.arguments for row in right])
        support = Counter(shape for shape in upheld if shape not in refuted)
        self._charges = [
            0 if key is FAILED.key else BY_SHARE + BY_SUPPORT * math.log2(1 + support[shape])
            for key, shape in zip(self._before, shapes_of(reader.types, reader.probes), strict=True)
        ]

    def bits(self, behaviour: Sequence[Hashable]) -> float:
        if not (charged := math.fsum(compress(self._charges, map(ne, self._before, behaviour)))):
            return 0
        return NEEDLESS if self._is_needless else round(charged / len(behaviour), 3)
