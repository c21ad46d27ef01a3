"""Starts other processes that compile into the same cache. Numba compiles on one thread of a process."""

import os
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress

from stlisp.background import in_background

MOST = "STLISP_COMPILERS"  # the variable that limits how many processes compile at once


def start(*arguments: str) -> Future[int]:
    """Runs `stlisp.precompile`, which ends when this process does, as its standard input is then closed."""
    command, nowhere = [sys.executable, "-P", "-m", "stlisp.precompile", *arguments], subprocess.DEVNULL
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment
    )

    def wait() -> int:
        process.wait()
        with process:  # this closes the pipe
            return process.returncode

    return in_background(wait)


def enlist(purpose: str) -> None:
    """Has the idle cores compile what goes with a part that this process is about to compile."""
    if os.environ.get(MOST) != "1":
        with suppress(OSError):  # this process compiles whatever they do not
            start("beside", purpose)
