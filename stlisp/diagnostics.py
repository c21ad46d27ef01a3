"""Errors as data, with the places in the source that they concern."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Source:
    """A text with `\\n` line ends. `path` is set when it came from a file."""

    name: str
    text: str
    path: Path | None = None


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]


NOWHERE = Span(Source("<generated>", ""), 0, 0)


class Stage(Enum):
    """Where an error arose, which decides the exit status."""

    SYNTAX = "syntax error"
    TYPE = "type error"
    USAGE = "usage error"
    RUN = "error"


@dataclass(frozen=True)
class Diagnostic:
    stage: Stage
    message: str
    span: Span = NOWHERE
    label: str = ""
    related: tuple[tuple[Span, str], ...] = ()
    calls: tuple[tuple[Span, str], ...] = ()  # innermost first: the place, and the function that holds it
    hint: str = ""


class Error(Exception):
    """Anything that stlisp reports to its user."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, stage: Stage, message: str, span: Span = NOWHERE, hint: str = "") -> "Error":
        return cls(Diagnostic(stage, message, span, hint=hint))

    def __str__(self) -> str:
        return "\n".join(diagnostic.message for diagnostic in self.diagnostics)


class UnfinishedError(Error):
    """The text ends inside a form or a string, so more input could mend it."""
