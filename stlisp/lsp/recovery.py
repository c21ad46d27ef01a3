"""Reads a text that may be half typed.

A bracket in the first column most likely starts a top-level form, so the text is read in pieces that begin
there, and a mistake spoils only its own. In that piece, bad words are left out and open brackets are closed.
A piece that an edit has not touched is copied from the last reading, which is quicker than reading it again.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from stlisp.diagnostics import Error, Source, Span
from stlisp.limits import NESTING
from stlisp.syntax.atoms import read_atom
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.syntax.reader import CLOSER_OF, CLOSERS, read, tokens

_PIECE = re.compile(r"\n(?=\()")


class Reading:
    """Holds a text's data, and the error that the ordinary reader raises, if any."""

    def __init__(self, source: Source, earlier: "Reading | None" = None) -> None:
        self.data: list[Datum] = []
        self.error: Error | None = None
        self._pieces: dict[str, tuple[int, list[Datum]]] = {}  # the offset and data of each sound one
        known = earlier._pieces if earlier else {}
        starts = [0, *(found.end() for found in _PIECE.finditer(source.text)), len(source.text)]
        for start, end in pairwise(starts):
            try:
                self.data += self._read_piece(Span(source, start, end), known)
            except Error:
                if self.error is None:
                    try:
                        self.data += read(source, start)  # that bracket was inside a form or a string
                        return
                    except Error as found:
                        self.error = found
                self.data += _mended(source, start, end)

    def _read_piece(self, piece: Span, known: dict[str, tuple[int, list[Datum]]]) -> list[Datum]:
        if piece.text in known:
            start, data = known[piece.text]
            data = _moved(data, piece.source, piece.start - start)
        else:
            data = read(piece.source, piece.start, piece.end)
        self._pieces[piece.text] = piece.start, data
        return data


def _moved(data: Iterable[Datum], source: Source, distance: int) -> list[Datum]:
    copies: list[Datum] = []
    for datum in data:
        span = Span(source, datum.span.start + distance, datum.span.end + distance)
        if isinstance(datum, Symbol):
            copies.append(Symbol(datum.name, span))
        elif isinstance(datum, Literal):
            copies.append(Literal(datum.value, span))
        else:
            copies.append(type(datum)(tuple(_moved(datum.items, source, distance)), span))
    return copies


def _mended(source: Source, start: int, end: int) -> list[Datum]:
    items: list[Datum] = []
    enclosing: list[tuple[list[Datum], int]] = []  # the items around each open bracket, and its offset

    def close(offset: int) -> list[Datum]:
        outer, opener = enclosing.pop()
        group = Form if source.text[opener] == "(" else Brackets
        outer.append(group(tuple(items), Span(source, opener, offset)))
        return outer

    for kind, first, last in tokens(source.text[start:end]):
        span = Span(source, start + first, start + last)
        if span.text in CLOSER_OF and len(enclosing) < NESTING:
            enclosing.append((items, span.start))
            items = []
        elif span.text in CLOSERS and enclosing:
            items = close(span.end)
        elif kind != "COMMENT":
            with suppress(Error):
                items.append(read_atom(kind, span.text, span))
    while enclosing:
        items = close(end)
    return items
