"""Progress as a few plain lines, and the choice of a display for a stream."""

import sys
import textwrap
from typing import TYPE_CHECKING, TextIO

from stlisp.notices import remark
from stlisp.progress.wording import summary
from stlisp.search.progress import Observer, Progress
from stlisp.syntax.printer import flat
from stlisp.terminal import can_draw

if TYPE_CHECKING:
    from stlisp.progress.panel import LivePanel

_PANEL_SECONDS = 0.15  # a search that ends sooner is spared the flicker, and the import of rich
_FIRST_LINE_SECONDS = 2.0
_LONGEST_GAP_SECONDS = 300.0
_PROGRAM_WIDTH = 200


def display(stream: TextIO | None = None) -> Observer:
    """Gives a live panel if the stream, by default standard error, is a terminal, or else plain lines."""
    return LiveLines(stream) if can_draw(stream or sys.stderr) else Lines(stream)


class Lines:
    """Reports progress to a log, in lines whose gap doubles up to a few minutes."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._due = _FIRST_LINE_SECONDS

    def update(self, progress: Progress) -> None:
        if progress.seconds < self._due:
            return
        self._due = progress.seconds + min(progress.seconds, _LONGEST_GAP_SECONDS)
        self.note(summary(progress))
        if progress.best:
            self.note("  " + textwrap.shorten(flat(progress.best.body), _PROGRAM_WIDTH, placeholder=" ..."))

    def finish(self, progress: Progress) -> None:
        self._due = _FIRST_LINE_SECONDS
        self.note(summary(progress))

    def note(self, text: str) -> None:
        remark(text, self._stream)

    def warn(self, text: str) -> None:
        self.note(text)


class LiveLines(Lines):
    """Reports progress to a terminal, in a panel that is redrawn in place and leaves only its last line."""

    _panel: "LivePanel | None" = None

    def update(self, progress: Progress) -> None:
        if self._panel is None:
            if progress.seconds < _PANEL_SECONDS:
                return
            from stlisp.progress.panel import LivePanel

            self._panel = LivePanel(self._stream or sys.stderr, progress)
        self._panel.show(progress)

    def finish(self, progress: Progress) -> None:
        if self._panel is not None:
            self._panel.close()
            self._panel = None
        super().finish(progress)

    def note(self, text: str) -> None:
        if self._panel is None:
            super().note(text)
        else:
            self._panel.print_above(text)
