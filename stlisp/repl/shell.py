"""Answers what is typed. It knows nothing of editing, so a transcript can be played through it."""

import traceback
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, cast

from stlisp.diagnostics import Error, Source, Stage
from stlisp.recursion import deep_recursion
from stlisp.repl import commands, front, inspecting, searching  # noqa: F401  (importing declares their commands)
from stlisp.repl.entries import is_command, split_entries, without_prompts
from stlisp.repl.loader import Loader
from stlisp.repl.screen import Screen
from stlisp.repl.table import is_unfinished_entry, run_command
from stlisp.syntax.reader import as_source

if TYPE_CHECKING:
    from stlisp.repl.answers import Answers
    from stlisp.session import Session

_PLEAS = {"help": ":help", "exit": ":quit", "quit": ":quit"}  # what people bring from other prompts


class Shell:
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

    def submit(self, text: str) -> bool:
        """Answers each entry of a text up to the first that fails, and tells whether none did."""
        try:
            for entry in split_entries(without_prompts(text, is_unfinished_entry), is_unfinished_entry):
                if not self.has_quit:
                    self._answer(entry)
        except Error as error:
            self.screen.report(error)
        except KeyboardInterrupt:
            self.screen.write("\r")  # over the terminal's echo of the key
            self.screen.remark("interrupted")
        except BrokenPipeError:
            raise
        except Exception as fault:
            message = f"a fault in stlisp itself: {''.join(traceback.format_exception(fault, limit=-3))}"
            self.screen.report(Error.at(Stage.RUN, message.rstrip()))
        else:
            self.screen.end_line()
            return True
        return False

    def _answer(self, entry: str) -> None:
        with deep_recursion():
            if is_command(entry):
                run_command(self, entry)
            elif (word := entry.strip("() \n")) in _PLEAS and not self.session.environment.lookup(word):
                run_command(self, _PLEAS[word])
            else:
                self.run(self.source(entry))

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
