"""Runs work on another thread. Compiling cannot be interrupted, but waiting for it can."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from stlisp.recursion import deep_recursion

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Starts the work on a thread that, unlike an executor's, does not hold up the end of the process."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            with deep_recursion():
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future


def end_with_parent() -> None:
    """Ends this process when the pipe on its standard input closes, as it does if the parent is killed.

    From now on, standard input is empty.
    """
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    in_background(lambda: os.read(pipe, 1)).add_done_callback(lambda _: os._exit(0))
