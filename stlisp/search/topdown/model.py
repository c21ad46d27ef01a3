"""The model of how recursions and loops are written: a network with one hidden layer, in integers.

The hidden layer sums a vector for each feature of a hole. A choice's logit is the product of that layer with
the vector of its symbol, or with those of its variable's features, as in a pointer network (Vinyals,
Fortunato and Jaitly 2015). `benchmarks/synthesis/fit_algorithms.py` fits it.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.enumerate.layout import Numbers
from stlisp.search.topdown.features import FEATURES

WIDTH = 128  # the last unit is always 1
UNIT = 64  # the weight that stands for 1. A logit is in bits.


class Network(NamedTuple):
    rows: Numbers  # by feature. Row 0 is all zeros, for the features that were never met.
    vectors: NDArray[np.int16]
    symbols: NDArray[np.int16]


class Model(NamedTuple):
    network: Network
    symbols: dict[str, int]


@cache
def fitted() -> Model:
    with files(__package__).joinpath("model.npz").open("rb") as file, np.load(file) as arrays:
        rows = np.zeros(FEATURES, np.int32)
        rows[arrays["features"]] = np.arange(1, len(arrays["features"]) + 1)
        names = {name: number for number, name in enumerate(arrays["names"].tolist())}
        return Model(Network(rows, arrays["vectors"], arrays["symbols"]), names)
