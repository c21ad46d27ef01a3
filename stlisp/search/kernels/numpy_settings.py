"""Sets the conditions under which a search calls NumPy."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def _one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


class _SharedLimit:
    """Most libraries have one limit for the process, so the first search sets it and the last lifts it.

    A thread of its own does both, since threadpoolctl lets only the thread that set a limit lift it.
    """

    def __init__(self) -> None:
        self._lock, self._held, self._searches = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._searches:
                keeper, limit = self._held.enter_context(ThreadPoolExecutor(1, "stlisp-blas")), ExitStack()
                keeper.submit(lambda: limit.enter_context(_one_blas_thread())).result()
                self._held.callback(keeper.submit, limit.close)
            self._searches += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._searches -= 1
            if not self._searches:
                self._held.close()


_shared_limit = _SharedLimit()


@contextmanager
def numpy_settings() -> Iterator[None]:
    """Silences overflow, which is routine here, and gives BLAS one thread, since the matrices are small.

    The inner limit is for libraries that have one for each thread.
    """
    with np.errstate(all="ignore"), _shared_limit, _one_blas_thread():
        yield
