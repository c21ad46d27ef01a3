"""Remarks that are neither a program's output nor an error, such as "compiling the machine"."""

import sys
from collections.abc import Callable


def _to_stderr(notice: str) -> None:
    print(notice, file=sys.stderr, flush=True)


announce: Callable[[str], None] = _to_stderr  # an interface that owns the screen replaces this
