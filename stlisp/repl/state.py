"""Holds what the REPL's commands work on: the session, the screen, and the file that was last loaded."""

from pathlib import Path
from typing import TYPE_CHECKING, TextIO, cast

from stlisp.diagnostics import Source
from stlisp.repl.loader import Loader
from stlisp.repl.screen import Screen
from stlisp.syntax.reader import as_source

if TYPE_CHECKING:  # these are slow to import, and the first prompt does not wait for them
    from stlisp.repl.answers import Answers
    from stlisp.session import Session


class Repl:
    def __init__(self) -> None:
        self.screen = Screen()
        self.loader = Loader(cast(TextIO, self.screen))
        self.has_quit = False
        self.loaded: Path | None = None  # what `:reload` loads

    @property
    def session(self) -> "Session":
        return self.loader.session()

    @property
    def answers(self) -> "Answers":
        from stlisp.repl.answers import Answers

        return Answers(self.session, self.screen)

    def source(self, text: str) -> Source:
        return as_source(text, "<repl>")

    def run(self, source: Source) -> None:
        """Runs a text, and shows what it defines and each value."""
        answers = self.answers

        def checked() -> None:
            answers.show_definitions()
            self.loader.await_machine()

        with answers.remarking():
            for outcome in self.session.run(source, checked):
                answers.show_outcome(outcome)
