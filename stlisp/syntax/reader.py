"""Text to data, by the LALR grammar in `stlisp.lark`.

Each token is given its span or its datum on the way from the lexer to the parser, so the inline transformer
has no state and one parser serves every thread. Brackets are paired on that same way: an error then names
the opener, and nothing nests deeper than `NESTING`.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Source, Span, Stage, UnfinishedError
from stlisp.files import reason
from stlisp.limits import NESTING
from stlisp.syntax.atoms import read_atom
from stlisp.syntax.datum import Brackets, Datum, Form

CLOSER_OF = {"(": ")", "[": "]"}
CLOSERS = frozenset(CLOSER_OF.values())


class _Builder(Transformer[Token, list[Datum]]):
    def start(self, data: list[Datum]) -> list[Datum]:
        return data

    def atom(self, children: list[Token]) -> Datum:
        datum: Datum = children[0].value
        return datum

    def form(self, children: list[Token]) -> Form:
        return Form(*_contents(children))

    def brackets(self, children: list[Token]) -> Brackets:
        return Brackets(*_contents(children))


def _contents(children: list[Any]) -> tuple[tuple[Datum, ...], Span]:
    opener, *items, closer = children
    return tuple(items), Span(opener.value.source, opener.start_pos, closer.end_pos)


@cache
def _parser() -> Lark:
    grammar = files("stlisp.grammar").joinpath("stlisp.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Builder())


def tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """The terminal, start and end of every token of any text, comments and mistakes included."""
    for token in _parser().lex(text, dont_ignore=True):
        if token.type != "SPACE":
            yield token.type, *_extent(token)


def _extent(token: Token) -> tuple[int, int]:
    start = token.start_pos or 0
    return start, start + len(token)


def read(source: Source) -> list[Datum]:
    parser = _parser().parse_interactive(source.text)
    openers: list[Span] = []
    for token in parser.iter_parse():
        span = Span(source, *_extent(token))
        if token in CLOSER_OF:
            _open(openers, span)
            token.value = span
        elif token in CLOSERS:
            _close(openers, span)
        else:
            token.value = read_atom(token.type, span)
    if openers:
        raise _unclosed(openers)
    data: list[Datum] = parser.feed_eof()  # type: ignore[no-untyped-call]
    return data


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
