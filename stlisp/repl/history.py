"""Keeps what was typed in earlier sessions."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit.history import FileHistory


class History(FileHistory):
    """Keeps the history in a file that only its owner can read, or failing that for the session only."""

    def __init__(self) -> None:
        self._path = Path(platformdirs.user_state_dir("stlisp"), "history")
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return super().load_history_strings()
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            super().store_string(string)
