"""Draws the live panel of a search on a terminal."""

from contextlib import ExitStack
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.text import Text

from stlisp.progress.charts import line_chart
from stlisp.progress.wording import effort, standing
from stlisp.search.progress import Progress
from stlisp.syntax.layout import WIDTH
from stlisp.syntax.printer import pretty
from stlisp.terminal import without_echo

_FRAMES_A_SECOND = 8
_PROGRAM_LINES = 8
_CHART_ROWS = 3
_FRAME_WIDTH = 4


class LivePanel:
    """Draws the panel on a thread of its own, where Ctrl-C cannot cut a frame short.

    Standard error is redirected while it is up, so that notices appear above it.
    """

    def __init__(self, stream: TextIO, progress: Progress) -> None:
        self._console = Console(file=stream, highlight=False)
        self._progress = progress
        self._undo = ExitStack()
        self._live = Live(
            console=self._console,
            get_renderable=lambda: _panel(self._progress, min(self._console.width, WIDTH)),
            refresh_per_second=_FRAMES_A_SECOND,
            transient=True,
            redirect_stdout=False,
        )

    def show(self, progress: Progress) -> None:
        self._progress = progress
        if not self._live.is_started:
            self._undo.enter_context(without_echo(self._console.file))
            self._undo.callback(self._live.stop)
            self._live.start()

    def print_above(self, text: str) -> None:
        self._console.print(Text(text))

    def close(self) -> None:
        self._undo.close()


def _panel(progress: Progress, width: int) -> Panel:
    inside = width - _FRAME_WIDTH
    scores = [(point.seconds, point.score) for point in progress.history]
    if progress.best:
        scores.append((progress.seconds, progress.best.score))
    body = Group(
        Text(_program(progress, inside), style="green", no_wrap=True, overflow="ellipsis"),
        Text(standing(progress), style="bold"),
        Text("\n".join(line_chart(scores, inside, _CHART_ROWS)), style="cyan"),
        Text(effort(progress), style="dim"),
        ProgressBar(total=1, completed=progress.spent),
    )
    title = Text.assemble(
        "evolve ", (progress.name, "bold"), f" · {progress.stage}" if progress.stage else ""
    )
    return Panel(
        body, title=title, title_align="left", subtitle="Ctrl-C stops", subtitle_align="right", width=width
    )


def _program(progress: Progress, width: int) -> str:
    lines = pretty(progress.best.body, width).splitlines() if progress.best else []
    if len(lines) > _PROGRAM_LINES:
        lines[_PROGRAM_LINES - 1 :] = [f"... {len(lines) - _PROGRAM_LINES + 1} more lines"]
    return "\n".join(lines)
