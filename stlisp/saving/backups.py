"""Writes a saved program to a file without losing what the file held.

The old content goes to a backup, unless it is an unedited earlier save whose names are all defined again.
A program that saves on every run therefore leaves no pile of backups. Earlier saves are known by a receipt
in the user's cache folder; without one, the only cost is a backup more.
"""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from stlisp.diagnostics import Span
from stlisp.files import back_up, cache_folder, stored_content, write_atomically


def write_program(path: Path, text: str, names: Collection[str], wanted_at: Span) -> Path | None:
    """Writes the text, which defines `names`, and gives the backup if one was needed."""
    old, new = stored_content(path, wanted_at), text.encode("utf-8")
    is_replaceable = old in (b"", new) or _is_earlier_save(path, old, names)
    backup = None if is_replaceable else back_up(path, old, wanted_at)
    write_atomically(path, new, wanted_at)
    with suppress(OSError):
        (receipt := _receipt(path)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        receipt.write_text(" ".join([_digest(new), *names]), encoding="utf-8")
    return backup


def _is_earlier_save(path: Path, content: bytes, names: Collection[str]) -> bool:
    with suppress(OSError, ValueError):
        digest, *earlier_names = _receipt(path).read_text(encoding="utf-8").split()
        return digest == _digest(content) and set(earlier_names) <= set(names)
    return False


def _receipt(path: Path) -> Path:
    return cache_folder() / "saves" / _digest(os.fsencode(os.path.realpath(path)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
