"""Makes room for the passes that recurse over programs, types and values, on one thread at a time.

`sys.setrecursionlimit` would act on the whole process, where runaway recursion through C, as in a function
under `functools.cache`, then overflows the stack instead of raising `RecursionError`. So the limit is left
alone. CPython also counts down the frames that each thread has left, and this adds to that count.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import TypeVar

T = TypeVar("T")

EXTRA_FRAMES = 1_000_000  # frames of pure Python take no C stack

_ThreadStateHead = ctypes.c_int * 24
_thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))


def _frames_left() -> ctypes.c_int:
    """Finds CPython's count. Its offset varies, but a call lowers it, and the limit lies just after it."""
    head = _ThreadStateHead.from_address(_thread_state())
    outside, inside, limit = head[:], (lambda: head[:])(), sys.getrecursionlimit()
    (index,) = [at for at in range(len(head) - 1) if (inside[at], inside[at + 1]) == (outside[at] - 1, limit)]
    return ctypes.c_int.from_buffer(head, index * ctypes.sizeof(ctypes.c_int))


class _Thread(threading.local):
    def __init__(self) -> None:
        self.frames_left, self.extra = _frames_left(), 0


_thread = _Thread()


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Lets this thread go far past the recursion limit."""
    added = EXTRA_FRAMES - _thread.extra
    try:
        _thread.frames_left.value += added
        _thread.extra += added
        yield
    finally:
        _thread.frames_left.value -= added
        _thread.extra -= added


def call_within_limit(function: Callable[..., T], *arguments: object) -> T:
    """Calls a user's function under the ordinary limit, even from inside `deep_recursion`."""
    removed = _thread.extra
    try:
        _thread.frames_left.value -= removed
        _thread.extra = 0
        return function(*arguments)
    finally:
        _thread.frames_left.value += removed
        _thread.extra = removed


def is_users(error: RecursionError) -> bool:
    """Says whether the error came out of a user's function, and so is theirs to see."""
    return any(frame.f_code is call_within_limit.__code__ for frame, _ in walk_tb(error.__traceback__))
