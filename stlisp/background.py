"""Runs work on another thread or in a child process. Compiling cannot be interrupted, but waiting can."""

import os
import sys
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


def python_running(module: str, *flags: str) -> list[str]:
    """Gives the command that runs a module. `-P` keeps the working folder's files from being imported."""
    return [sys.executable, "-P", *flags, "-m", module]


def child_environment() -> dict[str, str]:
    """Lets a child find the modules that this process does, and keeps NumPy's threads from spinning there."""
    path = os.pathsep.join(filter(None, map(str, sys.path)))
    return os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}


def end_with_parent() -> None:
    """Ends this process when the pipe on its standard input closes, as it does if the parent is killed.

    From now on, standard input is empty.
    """
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    in_background(lambda: os.read(pipe, 1)).add_done_callback(lambda _: os._exit(0))
