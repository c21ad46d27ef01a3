"""Prints remarks that are neither a program's output nor an error, such as "compiling the machine"."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO


def remark(text: str, stream: TextIO | None = None) -> None:
    """Prints to standard error, by default. The work goes on if that is a closed pipe or a full disk."""
    with suppress(OSError):
        print(text, file=stream or sys.stderr, flush=True)


announce: Callable[[str], None] = remark  # an interface that owns the screen replaces this
