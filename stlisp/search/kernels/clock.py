"""Keeps the time that budgets go by."""

import time

from stlisp.machine.jit import seconds_compiling


def clock() -> float:
    """Returns a time in seconds that leaves out the compiling of kernels, which no budget should pay for."""
    return time.perf_counter() - seconds_compiling()
