"""Answers what is typed. It knows nothing of editing, so a transcript can be played through it."""

import traceback

from stlisp.diagnostics import Error, Stage
from stlisp.recursion import deep_recursion
from stlisp.repl.commands import front, general, inspecting, searching  # noqa: F401  (they declare commands)
from stlisp.repl.commands.table import is_unfinished_entry, run_command
from stlisp.repl.entries import is_command, split_entries, without_prompts
from stlisp.repl.state import Repl

_BARE_COMMANDS = {"help": ":help", "exit": ":quit", "quit": ":quit"}  # as at other prompts


class Shell(Repl):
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
            elif (word := entry.strip("() \n")) in _BARE_COMMANDS and not self.session.environment.lookup(
                word
            ):
                run_command(self, _BARE_COMMANDS[word])
            else:
                self.run(self.source(entry))
