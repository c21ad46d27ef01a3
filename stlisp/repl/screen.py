"""Writes the output of the REPL and of its programs."""

import io
import shutil
import sys

from prompt_toolkit import print_formatted_text
from prompt_toolkit.formatted_text import FormattedText, StyleAndTextTuples

from stlisp.diagnostics import Error
from stlisp.repl.highlight import STYLE
from stlisp.terminal import report, wants_colour


class Screen(io.TextIOBase):
    """Wraps standard output, and remembers whether a program left its last line open."""

    _is_line_open = False

    @property
    def width(self) -> int:
        return shutil.get_terminal_size().columns

    def write(self, text: str) -> int:
        if text:
            self._is_line_open = not text.endswith("\n")
        print(text, end="", flush=True)
        return len(text)

    def end_line(self) -> None:
        if self._is_line_open:
            self.write("\n")

    def say(self, text: str, style: str = "") -> None:
        self.show([(style, text)])

    def remark(self, text: str) -> None:
        self.say(f"; {text}", "class:aside")

    def show(self, fragments: StyleAndTextTuples) -> None:
        self.end_line()
        if wants_colour(sys.stdout):
            print_formatted_text(FormattedText(fragments), style=STYLE, include_default_pygments_style=False)
        else:
            self.write("".join(fragment[1] for fragment in fragments) + "\n")

    def show_table(self, table: dict[str, str]) -> None:
        """Writes a blank line, and then each key with its meaning."""
        width = max(map(len, table)) + 2
        self.say("")
        for term, meaning in table.items():
            self.show([("class:option", term.ljust(width)), ("", meaning)])

    def report(self, error: Error) -> None:
        self.end_line()
        report(error, sys.stderr)
