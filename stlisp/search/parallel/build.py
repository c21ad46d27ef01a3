"""Tells apart any two versions of stlisp, even two that have the same number."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

_DIGITS = 16


@cache
def build() -> str:
    """Returns a digest of the code and the library.

    A search's arrays mean something only to the same build.
    """
    digest = hashlib.sha256()
    for text in sorted({*_sources(files("stlisp")), *_sources(files("stlisp.stdlib"))}):
        digest.update(text.encode())
    return digest.hexdigest()[:_DIGITS]


def _sources(folder: Traversable) -> Iterator[str]:
    for entry in folder.iterdir():
        if entry.is_dir() and entry.name != "grammar":  # which is inside the package only once installed
            yield from _sources(entry)
        elif entry.name.endswith((".py", ".stl")):
            yield entry.read_text(encoding="utf-8")
