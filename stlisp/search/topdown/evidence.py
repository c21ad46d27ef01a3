"""Says what the search is told of its rows. It stands apart so that to name it loads no kernel."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.kernels.arrays import Floats


class Evidence(NamedTuple):
    """Describes some of the problem's rows."""

    numbers: Sequence[int]
    extents: NDArray[np.int64]  # how many items a program may go over
    results: Sequence[Hashable]
    surprises: Floats  # the bits that it tells to get each right
