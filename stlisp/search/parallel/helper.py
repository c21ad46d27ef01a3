"""Runs as a helper process, which advances islands for as long as the user's Python code is pure.

It ends at once if that code raises, changes a variable that it can reach, or is about to print, warn, log,
write a file, start a program or use a network. The search then does the same work itself, so no effect is
lost, and none happens twice. It also ends when its input does, so it never outlives the search's process.

A request is a context, or None for the last one, with an island and an allowance.
"""

import io
import logging
import os
import pickle
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import cloudpickle
from threadpoolctl import threadpool_limits

import stlisp
from stlisp.recursion import call_within_limit, deep_recursion
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.packing import unpacked
from stlisp.search.parallel.purity import generators
from stlisp.search.strategy import Arrays, Stop

_PACKAGE = str(Path(stlisp.__file__).parent) + os.sep
_COMPILING = tuple(str(Path(_PACKAGE, "machine", name)) for name in ("cache", "jit", "linking", "native"))
_PRINTING = "stlisp.print"
_EFFECTS = (_PRINTING, "builtins.input", "os.", "shutil.", "socket.", "sqlite3.", "subprocess.", "_winapi.")
_READING = ("os.listdir", "os.scandir", "os.walk")


class _Console(io.TextIOBase):
    def write(self, text: str) -> int:
        sys.audit(_PRINTING)
        return len(text)


def _is_users_doing() -> bool:
    """Says whether the user's code called for an effect, on any thread. stlisp writes a cache of its own."""
    frames = traceback.walk_stack(sys._getframe())
    codes = [frame.f_code for frame, _ in frames if frame.f_globals is not globals()]
    if call_within_limit.__code__ in codes:
        return not any(code.co_filename.startswith(_COMPILING) for code in codes)
    return not any(code.co_filename.startswith(_PACKAGE) for code in codes)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if (is_writing or (event.startswith(_EFFECTS) and event not in _READING)) and _is_users_doing():
        os._exit(1)


class _Worker:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies

    def serve(self, packed: bytes | None, island: Arrays, allowance: int) -> None:
        try:
            with deep_recursion():
                if packed:
                    self._open(packed)
                began, spent = clock(), self._advance(island, allowance)
                reply = spent, island, clock() - began
                if self._state() != self._first_state:
                    os._exit(1)
            pickle.dump(reply, self._replies)
            self._replies.flush()
        except BaseException:
            os._exit(1)

    def _open(self, packed: bytes) -> None:
        context, self._functions, ambience = unpacked(packed)
        threadpool_limits(1)  # there is a helper for each core
        self._advance = context.open(Stop())
        ambience.install()
        self._state()  # the first pickle leaves notes in classes
        self._first_state = self._state()

    def _state(self) -> bytes:
        return bytes(cloudpickle.dumps((self._functions, generators())))


def main() -> None:
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    with open(os.devnull, "r+b") as nothing:  # so that a library in C cannot garble them
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    sys.stdout = sys.stderr = _Console()
    logging.basicConfig()
    sys.addaudithook(_audit)
    worker, thread = _Worker(replies), ThreadPoolExecutor(1)
    try:
        while True:
            thread.submit(worker.serve, *pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
