"""Defines errors as data, with the places in the source that they concern, and renders them."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Final

_WIDTH = 120
_NARROWEST = 40
_MARGINS = 12  # the line number, and an ellipsis
_CALLS_AT_EACH_END = 5
_RED, _BLUE, _CYAN, _BOLD = "1;31", "34", "36", "1"


@dataclass(frozen=True, eq=False)
class Source:
    """Holds a text with `\\n` line ends. `path` is set when it came from a file."""

    name: str
    text: str
    path: Path | None = None
    content: bytes = field(default=b"", repr=False)  # the bytes that the text was decoded from, if any


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Span:
    source: Final[Source]
    start: Final[int]
    end: Final[int]

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def place(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def part(self, start: int, end: int) -> "Span":
        """Returns the span of `self.text[start:end]`."""
        return Span(self.source, self.start + start, self.start + end)


NOWHERE = Span(Source("<generated>", ""), 0, 0)


class Stage(Enum):
    """Says where an error arose, which decides the exit status."""

    SYNTAX = "syntax error"
    TYPE = "type error"
    USAGE = "usage error"
    RUN = "error"
    WARNING = "warning"  # never raised: the program runs all the same


@dataclass(frozen=True)
class Diagnostic:
    stage: Stage
    message: str
    span: Span = NOWHERE
    label: str = ""
    related: tuple[tuple[Span, str], ...] = ()
    calls: tuple[tuple[Span, str], ...] = ()  # innermost first: the place, and the function that holds it
    hint: str = ""
    call: str = ""  # the call that failed, with its arguments' values


class Error(Exception):
    """Stands for anything that stlisp reports to its user."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, stage: Stage, message: str, span: Span = NOWHERE, hint: str = "") -> "Error":
        return cls(Diagnostic(stage, message, span, hint=hint))

    def __str__(self) -> str:
        return render(*self.diagnostics)


class UnfinishedError(Error):
    """The text ends inside a form or a string, so more input could mend it."""


def render(*diagnostics: Diagnostic, colour: bool = False, width: int = _WIDTH) -> str:
    """Returns the text that the user sees, with ANSI colours if asked, and source lines cut to a width."""
    renderer = _Renderer(colour, max(width, _NARROWEST) - _MARGINS)
    return "\n\n".join("\n".join(renderer.lines(diagnostic)) for diagnostic in diagnostics)


@dataclass(frozen=True)
class _Renderer:
    colour: bool
    room: int  # for a line of source

    def lines(self, diagnostic: Diagnostic) -> Iterator[str]:
        title = f"{self._paint(diagnostic.stage.value + ':', _RED)} {diagnostic.message}"
        if _is_located(diagnostic.span):
            title = f"{self._paint(diagnostic.span.place + ':', _BOLD)} {title}"
        yield title
        yield from self._excerpt(diagnostic.span, "^", diagnostic.label, _RED)
        for span, label in diagnostic.related:
            if _is_located(span) and span.source is not diagnostic.span.source:
                yield f"  {span.place}:"
            yield from self._excerpt(span, "-", label, _BLUE)
        yield from _call_chain(diagnostic.calls)
        if diagnostic.call:
            yield f"  the call was {_legible(diagnostic.call)}"
        if diagnostic.hint:
            yield f"  {self._paint('hint:', _CYAN)} " + diagnostic.hint.replace("\n", "\n        ")

    def _excerpt(self, span: Span, mark: str, label: str, style: str) -> list[str]:
        """Shows the first line of a span, and under it the marks."""
        if not _is_located(span):
            return [f"  {label}"] if label else []
        before, marked, after = _window(span, self.room)
        number = f"{span.line:>4}"
        marks = self._paint(f"{mark * max(1, display_width(marked))} {label}".rstrip(), style)
        return [
            f"{self._paint(number + ' |', _BLUE)} {before}{marked}{after}".rstrip(),
            f"{self._paint(' ' * len(number) + ' |', _BLUE)} {' ' * display_width(before)}{marks}",
        ]

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text


def _is_located(span: Span) -> bool:
    return span.source is not NOWHERE.source


def _window(span: Span, width: int) -> tuple[str, str, str]:
    """Returns the text before, in and after a span on its first line, cut to a width."""
    text = span.source.text
    before = text[span.start - span.column + 1 : span.start]
    rest = text[span.start : span.start + width + 1].partition("\n")[0]
    if len(before) + len(rest) > width and len(before) > width // 2:
        before = "..." + before[-width // 3 :]
    room = width - len(before)
    shown, length = rest[:room], span.end - span.start
    ending = "..." if len(rest) > room else ""
    return _legible(before), _legible(shown[:length]), _legible(shown[length:]) + ending


def _legible(text: str) -> str:
    """Replaces the characters that could move the cursor or hide from the eye."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def display_width(text: str) -> int:
    """Counts the columns that a line takes on a terminal."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def _call_chain(calls: tuple[tuple[Span, str], ...]) -> Iterator[str]:
    """Gives a line for each call, with a run of one call folded and the middle of a long chain left out."""
    runs = [(call, sum(1 for _ in run)) for call, run in groupby(calls)]
    if len(runs) <= 2 * _CALLS_AT_EACH_END + 1:
        yield from (_call_line(*call, count) for call, count in runs)
        return
    inner, outer = runs[:_CALLS_AT_EACH_END], runs[-_CALLS_AT_EACH_END:]
    yield from (_call_line(*call, count) for call, count in inner)
    yield f"  ... {len(calls) - sum(count for _, count in inner + outer):,} more calls"
    yield from (_call_line(*call, count) for call, count in outer)


def _call_line(span: Span, function: str, count: int) -> str:
    place = f", at {span.place}" if _is_located(span) else ""
    return f"  in {function or 'the top level'}{place}" + (f" ({count:,} times)" if count > 1 else "")
