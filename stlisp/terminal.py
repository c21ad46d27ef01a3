"""Asks what the interfaces' streams can do, turns off their echo, and reports errors on them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TextIO

from stlisp.diagnostics import Error, render


def can_draw(stream: TextIO) -> bool:
    """Says whether a stream is a terminal that can move its cursor."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return can_draw(stream) and not os.environ.get("NO_COLOR")


@contextmanager
def without_echo(stream: IO[str]) -> Iterator[None]:
    """Stops the terminal from drawing what is typed, which then waits for the next prompt."""
    was_echoing = _set_echo(stream, False)
    try:
        yield
    finally:
        if was_echoing:
            _set_echo(stream, True)


def _set_echo(stream: IO[str], is_on: bool) -> bool:
    """Sets the echo, and says whether it was on. A background job would be stopped for it, so does not."""
    if sys.platform != "win32":  # where a console echoes only while it is read
        import termios
        import tty

        with suppress(OSError, termios.error):
            if os.tcgetpgrp(stream.fileno()) == os.getpgrp():
                modes = termios.tcgetattr(stream)
                flags = modes[tty.LFLAG]
                modes[tty.LFLAG] = flags | termios.ECHO if is_on else flags & ~termios.ECHO
                termios.tcsetattr(stream, termios.TCSANOW, modes)
                return bool(flags & termios.ECHO)
    return False


def report(error: Error, stream: TextIO) -> None:
    if stream.isatty():
        text = render(
            *error.diagnostics, colour=wants_colour(stream), width=shutil.get_terminal_size().columns
        )
    else:
        text = str(error)
    print(text, file=stream, flush=True)
