"""Tells apart any two versions of stlisp, even two that have the same number."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

_DIGITS = 16


@cache
def build() -> str:
    """Returns a digest of the code, the library and the fitted models.

    A search's arrays mean something only to the same build.
    """
    digest = hashlib.sha256()
    parts = [
        each for each in files("stlisp").iterdir() if each.name != "grammar"
    ]  # inside only once installed
    for content in sorted(set(_sources([*parts, files("stlisp.stdlib")]))):
        digest.update(content)
    return digest.hexdigest()[:_DIGITS]


def _sources(entries: Iterable[Traversable]) -> Iterator[bytes]:
    for entry in entries:
        if entry.is_dir():
            yield from _sources(entry.iterdir())
        elif entry.name.endswith((".py", ".stl", ".json", ".npz")):
            yield entry.read_bytes()
