"""Reads a text that may be half typed.

A bracket in the first column most likely starts a top-level form, so the text is read in pieces that begin
there, and a mistake spoils only its own. In that piece, bad words are left out and open brackets are closed.
"""

import re
from contextlib import suppress
from itertools import pairwise

from stlisp.diagnostics import Error, Source, Span
from stlisp.limits import NESTING
from stlisp.syntax.atoms import read_atom
from stlisp.syntax.datum import Brackets, Datum, Form
from stlisp.syntax.reader import CLOSER_OF, CLOSERS, read, tokens

_PIECE = re.compile(r"\n(?=\()")


def read_despite_mistakes(source: Source) -> tuple[list[Datum], Error | None]:
    """Gives the data, and the error that the ordinary reader raises, if any."""
    starts = [0, *(found.end() for found in _PIECE.finditer(source.text)), len(source.text)]
    data: list[Datum] = []
    error = None
    for start, end in pairwise(starts):
        try:
            data += read(source, start, end)
        except Error:
            if error is None:
                try:
                    return data + read(source, start), None  # that bracket was inside a form or a string
                except Error as found:
                    error = found
            data += _mended(source, start, end)
    return data, error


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
