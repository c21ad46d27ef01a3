"""Text to data, by the LALR grammar in `stlisp.lark`.

The lexer is one regular expression made of the grammar's terminals, since Lark's own spends most of its time
on line numbers that spans do not need. It gives each token its span or its datum, so the inline transformer
has no state and one parser serves every thread. It also pairs brackets: an error then names the opener, and
nothing nests deeper than `NESTING`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark, Transformer

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Source, Span, Stage, UnfinishedError
from stlisp.files import reason
from stlisp.limits import NESTING
from stlisp.syntax.atoms import read_atom
from stlisp.syntax.datum import Brackets, Datum, Form

CLOSER_OF = {"(": ")", "[": "]"}
CLOSERS = frozenset(CLOSER_OF.values())
_OPENING, _CLOSING = ("OPEN_PAREN", "OPEN_BRACKET"), ("CLOSE_PAREN", "CLOSE_BRACKET")


@dataclass(slots=True)
class _Token:
    type: str
    value: Any  # an atom's datum, or a bracket's span


class _Builder(Transformer[_Token, list[Datum]]):
    def start(self, children: list[Any]) -> list[Datum]:
        return [child.value if type(child) is _Token else child for child in children]

    def form(self, children: list[Any]) -> Form:
        return Form(*self._contents(children))

    def brackets(self, children: list[Any]) -> Brackets:
        return Brackets(*self._contents(children))

    def _contents(self, children: list[Any]) -> tuple[tuple[Datum, ...], Span]:
        opener, closer = children[0].value, children[-1].value
        return tuple(self.start(children[1:-1])), Span(opener.source, opener.start, closer.end)


@cache
def _parser() -> Lark:
    grammar = files("stlisp.grammar").joinpath("stlisp.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Builder())


@cache
def _token_pattern() -> re.Pattern[str]:
    """The grammar's terminals but white space, which a search skips."""
    terminals = sorted(_parser().terminals, key=lambda terminal: -terminal.priority)
    groups = [f"(?P<{each.name}>{each.pattern.to_regexp()})" for each in terminals if each.priority]
    return re.compile(rf"(?=\S)(?:{'|'.join(groups)})")


def tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """The terminal, start and end of every token of any text, comments and mistakes included."""
    for found in _token_pattern().finditer(text):
        yield found.lastgroup or "", found.start(), found.end()


def read(source: Source) -> list[Datum]:
    parser: Any = _parser().parse_interactive("")
    for token in _lex(source):
        parser.feed_token(token)
    data: list[Datum] = parser.feed_eof()
    return data


def _lex(source: Source) -> Iterator[_Token]:
    openers: list[Span] = []
    for kind, start, end in tokens(source.text):
        span = Span(source, start, end)
        if kind in _OPENING:
            _open(openers, span)
            yield _Token(kind, span)
        elif kind in _CLOSING:
            _close(openers, span)
            yield _Token(kind, span)
        elif kind != "COMMENT":
            yield _Token(kind, read_atom(kind, span))
    if openers:
        raise _unclosed(openers)


def _open(openers: list[Span], span: Span) -> None:
    if len(openers) == NESTING:
        message = f"forms are nested more than {NESTING} deep"
        raise Error.at(Stage.SYNTAX, message, span, "name some of the parts with define")
    openers.append(span)


def _close(openers: list[Span], span: Span) -> None:
    if not openers:
        raise Error.at(Stage.SYNTAX, f"this {span.text} closes nothing", span)
    opener = openers.pop()
    if CLOSER_OF[opener.text] != span.text:
        message = f"expected {CLOSER_OF[opener.text]} but found {span.text}"
        raise Error(Diagnostic(Stage.SYNTAX, message, span, related=((opener, "to close this"),)))


def _unclosed(openers: list[Span]) -> UnfinishedError:
    opener = openers[-1]
    hint = f"{''.join(CLOSER_OF[span.text] for span in reversed(openers))} is missing"
    return UnfinishedError(Diagnostic(Stage.SYNTAX, f"this {opener.text} is never closed", opener, hint=hint))


def as_source(text: str, name: str, path: Path | None = None) -> Source:
    """A text without its byte-order mark, and with `\\n` line ends."""
    return Source(name, re.sub("\r\n?", "\n", text.removeprefix("\ufeff")), path)


def read_text(text: str, name: str = "<text>") -> list[Datum]:
    return read(as_source(text, name))


def decode(content: bytes, name: str, path: Path | None = None) -> Source:
    try:
        return as_source(content.decode("utf-8"), name, path)
    except UnicodeDecodeError as error:
        legible = as_source(content.decode("utf-8", "replace"), name, path)
        start = len(as_source(content[: error.start].decode("utf-8"), name).text)
        span = Span(legible, start, start + 1)
        raise Error.at(Stage.SYNTAX, "this is not UTF-8 text", span, "save the file as UTF-8") from None


def load(path: Path | str, wanted_at: Span = NOWHERE) -> Source:
    """The source in a file. `wanted_at` is the place to blame if it cannot be read."""
    try:
        content = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise Error.at(Stage.USAGE, f"cannot read {path}: {reason(error)}", wanted_at) from None
    return decode(content, str(path), Path(path))
