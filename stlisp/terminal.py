"""What the interfaces need to know about the streams that they write to."""

import os
import shutil
from typing import TextIO

from stlisp.diagnostics import Error, render


def can_draw(stream: TextIO) -> bool:
    """Whether a stream is a terminal that can move its cursor."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return can_draw(stream) and not os.environ.get("NO_COLOR")


def report(error: Error, stream: TextIO) -> None:
    if stream.isatty():
        text = render(
            *error.diagnostics, colour=wants_colour(stream), width=shutil.get_terminal_size().columns
        )
    else:
        text = str(error)
    print(text, file=stream, flush=True)
