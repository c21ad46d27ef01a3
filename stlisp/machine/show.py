"""The text that reads back as a value, made straight from its words so that it can be cut short."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import TypeAlias

from stlisp.machine.storage import Storage, extent
from stlisp.machine.values import Codecs, split_data
from stlisp.machine.words import Word
from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import (
    ARRAY,
    CHAR,
    FUNCTION,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Type,
    substitute,
)

Piece: TypeAlias = str | tuple[Type, Word]

ELLIPSIS = "..."


def show(codecs: Codecs, term: Type, word: Word, limit: int | None = None) -> str:
    """Past `limit` characters, the text ends in an ellipsis."""
    texts: list[str] = []
    size = 0
    pending: list[Iterator[Piece]] = [iter([(substitute(term, {}), word)])]
    while pending:
        piece = next(pending[-1], None)
        if piece is None:
            pending.pop()
            continue
        shown = piece if isinstance(piece, str) else _pieces(codecs, *piece)
        if not isinstance(shown, str):
            pending.append(shown)
            continue
        texts.append(shown)
        size += len(shown)
        if limit is not None and size > limit:
            return "".join(texts)[:limit].rstrip() + f" {ELLIPSIS}"
    return "".join(texts)


def _pieces(codecs: Codecs, term: Type, word: Word) -> str | Iterator[Piece]:
    if not isinstance(term, Applied):
        return str(word)
    storage, constructor = codecs.storage, term.constructor
    if constructor is LIST and term != STRING:
        return _between("[", _items(storage, term, word), "]")
    if constructor is ARRAY:
        return _between("(list->array ", [(LIST(*term.arguments), word)], ")")
    if constructor is TUPLE:
        return _between("(", ["tuple", *zip(term.arguments, storage.items(word), strict=True)], ")")
    if constructor.variants:
        variant, words = split_data(storage, term, word)
        fields = zip(variant.fields_at(term), words, strict=True)
        return _between("(", [variant.name, *fields], ")") if words else variant.name
    if constructor is FUNCTION:
        return "#<function>"
    if term == VOID:
        return "(do)"
    value = codecs[term].decode(word)
    if constructor is VECTOR:
        return _between("(", ["vector", *map(literal_text, value.tolist())], ")")
    if constructor is MATRIX:
        rows = [f"[{' '.join(map(literal_text, row))}]" for row in value.tolist()]
        return _between("(", ["matrix", *rows], ")")
    return literal_text(Char(value) if term == CHAR else value)


def _items(storage: Storage, term: Applied, word: Word) -> Iterator[Piece]:
    first, end = extent(word)
    return zip(repeat(term.arguments[0]), storage.heap_words[first:end])


def _between(opener: str, items: Iterable[Piece], closer: str) -> Iterator[Piece]:
    yield opener
    for index, piece in enumerate(items):
        if index:
            yield " "
        yield piece
    yield closer
