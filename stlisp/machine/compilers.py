"""Starts other processes that compile into the same cache. Numba compiles on one thread of a process."""

import os
import subprocess
from concurrent.futures import Future
from contextlib import suppress

from stlisp.background import child_environment, in_background, python_running

MOST = "STLISP_COMPILERS"  # the variable that limits how many processes compile at once


def start(*arguments: str) -> Future[int]:
    """Runs `stlisp.precompile`, which ends when this process does, as its standard input is then closed."""
    command, nowhere = [*python_running("stlisp.precompile"), *arguments], subprocess.DEVNULL
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=child_environment()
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
