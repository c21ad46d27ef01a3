"""The conditions under which the search for formulas calls NumPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def calmly() -> Iterator[None]:
    """Overflow is routine here. The matrices are small, so more threads for them would only spin."""
    with np.errstate(all="ignore"), _controller().limit(limits=1, user_api="blas"):
        yield
