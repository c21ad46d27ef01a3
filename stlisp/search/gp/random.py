"""`:strategy random`: distinct trees made as Montana's first population is (1994, section 3.4)."""

from stlisp.search.gp.montana import SteadyState
from stlisp.search.run import Run

REMEMBERED_DIGESTS = 1 << 22


def start(run: Run) -> SteadyState:
    return SteadyState(run, "random", REMEMBERED_DIGESTS)
