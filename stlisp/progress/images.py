"""Draws Matplotlib figures without a window, and saves them atomically."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stlisp.diagnostics import Error, Stage
from stlisp.extras import require
from stlisp.files import write_atomically

FORMATS = ("png", "svg", "pdf")


@contextmanager
def image_file(path: Path | str, inches: tuple[float, float]) -> Iterator[Any]:
    """Gives a `Figure` to draw on, and then saves it in the format that the path's suffix names."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        hint = "end the name in one of " + ", ".join(f".{known}" for known in FORMATS)
        raise Error.at(Stage.USAGE, f"{path} is not the name of an image", hint=hint)
    figures = require("matplotlib.figure", "matplotlib", "saving a plot")
    figure = figures.Figure(figsize=inches, layout="constrained")
    yield figure
    content = io.BytesIO()
    figure.savefig(content, format=kind)
    write_atomically(path, content.getvalue())
