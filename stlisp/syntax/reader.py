"""Reads text as datums, by the LALR grammar in `stlisp.lark`.

The lexer is one regular expression made of the grammar's terminals, since Lark's own spends most of its time
on line numbers that spans do not need. It gives each token its span or its datum, so the inline transformer
has no state and one parser serves every thread. It also pairs brackets: an error then names the opener, and
nothing nests deeper than `NESTING`.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark, Transformer

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Source, Span, Stage, UnfinishedError
from stlisp.files import decode_text, reason
from stlisp.limits import NESTING
from stlisp.syntax.atoms import read_atom
from stlisp.syntax.datum import Brackets, Datum, Form

CLOSER_OF = {"(": ")", "[": "]"}
CLOSERS = frozenset(CLOSER_OF.values())
_OPENING, _CLOSING = ("OPEN_PAREN", "OPEN_BRACKET"), ("CLOSE_PAREN", "CLOSE_BRACKET")


@dataclass(slots=True)
class _Token:
    type: str
    value: Datum | Span | None  # an atom's datum, or for a closing bracket the span of its whole group


class _Builder(Transformer[_Token, list[Datum]]):
    def start(self, children: list[list[Datum]]) -> list[Datum]:
        return children[0]

    def no_items(self, _children: list[Any]) -> list[Datum]:
        return []

    def with_group(self, children: list[Any]) -> Any:
        items, group = children
        items.append(group)
        return items

    def with_atom(self, children: list[Any]) -> Any:
        items, token = children
        items.append(token.value)
        return items

    def form(self, children: list[Any]) -> Form:
        _, items, closer = children
        return Form(tuple(items), closer.value)

    def brackets(self, children: list[Any]) -> Brackets:
        _, items, closer = children
        return Brackets(tuple(items), closer.value)


@cache
def _parser() -> Lark:
    grammar = files("stlisp.grammar").joinpath("stlisp.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Builder())


@cache
def _token_pattern() -> re.Pattern[str]:
    """Joins the grammar's terminals into one pattern. White space is left out, since matching skips it."""
    terminals = sorted(_parser().terminals, key=lambda terminal: -terminal.priority)
    groups = [f"(?P<{each.name}>{each.pattern.to_regexp()})" for each in terminals if each.priority]
    return re.compile(rf"(?=\S)(?:{'|'.join(groups)})")


def tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields the terminal, start and end of every token of any text, comments and mistakes included."""
    for found in _token_pattern().finditer(text):
        yield found.lastgroup or "", found.start(), found.end()


def read(source: Source, start: int = 0, end: int = sys.maxsize) -> list[Datum]:
    """Reads the data of a text, or of the part of it between two offsets."""
    parser: Any = _parser().parse_interactive("")
    feed = parser.parser_state.feed_token
    for token in _lex(source, start, end):
        feed(token)
    data: list[Datum] = parser.feed_eof()
    return data


def _lex(source: Source, start: int, end: int) -> Iterator[_Token]:
    openers: list[int] = []  # the offset of each bracket that is still open
    for found in _token_pattern().finditer(source.text, start, end):
        kind = found.lastgroup or ""
        if kind in _OPENING:
            if len(openers) == NESTING:
                raise _too_deep(_bracket(source, found.start()))
            openers.append(found.start())
            yield _Token(kind, None)
        elif kind in _CLOSING:
            yield _Token(kind, _close(source, openers, found.start()))
        elif kind != "COMMENT":
            yield _Token(kind, read_atom(kind, found[0], Span(source, found.start(), found.end())))
    if openers:
        raise _unclosed([_bracket(source, offset) for offset in openers])


def _bracket(source: Source, offset: int) -> Span:
    return Span(source, offset, offset + 1)


def _too_deep(opener: Span) -> Error:
    message = f"forms are nested more than {NESTING} deep"
    return Error.at(Stage.SYNTAX, message, opener, "name some of the parts with define")


def _close(source: Source, openers: list[int], closer: int) -> Span:
    """Pairs a closing bracket with its opener, and gives the span of their group."""
    found = source.text[closer]
    if not openers:
        raise Error.at(Stage.SYNTAX, f"this {found} closes nothing", _bracket(source, closer))
    opener = openers.pop()
    if (wanted := CLOSER_OF[source.text[opener]]) != found:
        message, note = f"expected {wanted} but found {found}", (_bracket(source, opener), "to close this")
        raise Error(Diagnostic(Stage.SYNTAX, message, _bracket(source, closer), related=(note,)))
    return Span(source, opener, closer + 1)


def _unclosed(openers: list[Span]) -> UnfinishedError:
    opener = openers[-1]
    hint = f"{''.join(CLOSER_OF[span.text] for span in reversed(openers))} is missing"
    return UnfinishedError(Diagnostic(Stage.SYNTAX, f"this {opener.text} is never closed", opener, hint=hint))


def as_source(text: str, name: str, path: Path | None = None) -> Source:
    """Makes a source of a text, without its byte-order mark and with `\\n` line ends."""
    return Source(name, re.sub("\r\n?", "\n", text.removeprefix("\ufeff")), path)


def read_text(text: str, name: str = "<text>") -> list[Datum]:
    return read(as_source(text, name))


def decode(content: bytes, name: str, path: Path | None = None) -> Source:
    try:
        return replace(as_source(decode_text(content), name, path), content=content)
    except UnicodeDecodeError as error:
        legible = as_source(decode_text(content, "replace"), name, path)
        start = len(as_source(error.object[: error.start].decode(error.encoding), name).text)
        message, span = f"this is not {error.encoding.upper()} text", Span(legible, start, start + 1)
        raise Error.at(Stage.SYNTAX, message, span, "save the file as UTF-8") from None


def load(path: Path | str, wanted_at: Span = NOWHERE) -> Source:
    """Reads the source in a file. `wanted_at` is the place to blame if it cannot be read."""
    try:
        content = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise Error.at(Stage.USAGE, f"cannot read {path}: {reason(error)}", wanted_at) from None
    return decode(content, str(path), Path(path))
