"""The text that reads back as a value, made straight from its words so that it can be cut short."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import TypeAlias

import numpy as np

from stlisp.machine.storage import Words
from stlisp.machine.tables import is_map, is_set, table_columns
from stlisp.machine.values import Codecs, sort_key, split_data
from stlisp.machine.words import MATRIX_HEADER, Word
from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import (
    ARRAY,
    CHAR,
    FLOAT,
    FUNCTION,
    INT,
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

Piece: TypeAlias = "str | tuple[Type, Word] | Iterator[Piece]"

ELLIPSIS = "..."
BATCH = 512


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
        shown = _pieces(codecs, *piece) if isinstance(piece, tuple) else piece
        if not isinstance(shown, str):
            pending.append(shown)
            continue
        texts.append(shown)
        size += len(shown)
        if limit is not None and size > limit:
            return "".join(texts)[:limit].rstrip() + f" {ELLIPSIS}"
    return "".join(texts)


def _pieces(codecs: Codecs, term: Type, word: Word) -> str | Iterator[Piece]:
    if not isinstance(term, Applied) or term.constructor is INT.constructor:
        return str(word)
    if is_set(term) or is_map(term):
        return _table(codecs, term, word)
    storage, constructor = codecs.storage, term.constructor
    if constructor.variants:
        variant, words = split_data(storage, term, word)
        return (
            _call(variant.name, zip(variant.fields_at(term), words, strict=True)) if words else variant.name
        )
    if constructor is LIST and term != STRING:
        return _between("[", _items(term.arguments[0], storage.view(word)), "]")
    if constructor is ARRAY:
        return _call("list->array", [(LIST(*term.arguments), word)])
    if constructor is TUPLE:
        return _call("tuple", zip(term.arguments, storage.items(word), strict=True))
    if constructor is VECTOR:
        return _call("vector", _items(FLOAT, storage.view(word)))
    if constructor is MATRIX:
        return _matrix(storage.view(word))
    if constructor is FUNCTION:
        return "#<function>"
    value = codecs[term].decode(word)
    return "(do)" if term == VOID else literal_text(Char(value) if term == CHAR else value)


def _items(term: Type, words: Words) -> Iterator[Piece]:
    """Numbers come many to a piece, which is several times quicker."""
    for first in range(0, len(words), BATCH):
        batch = words[first : first + BATCH]
        if term == INT:
            yield " ".join(map(str, batch.tolist()))
        elif term == FLOAT:
            numbers = batch.view(np.float64)
            yield " ".join(map(repr if np.isfinite(numbers).all() else literal_text, numbers.tolist()))
        else:
            yield from zip(repeat(term), batch.tolist())


def _matrix(words: Words) -> str | Iterator[Piece]:
    height, width = words[:MATRIX_HEADER]
    if height == 0 or width == 0:
        return f"(the (Matrix {height} {width}) (zero-matrix))"
    rows = words[MATRIX_HEADER:].reshape(height, width)
    return _call("matrix", (_between("[", _items(FLOAT, row), "]") for row in rows))


def _table(codecs: Codecs, term: Applied, word: Word) -> Iterator[Piece]:
    decode = codecs[term.arguments[0]].decode
    entries = sorted(
        zip(*table_columns(codecs.storage, word), strict=True), key=lambda entry: sort_key(decode(entry[0]))
    )
    if is_set(term):
        return _call("list->set", [_between("[", ((term.arguments[0], key) for key, _ in entries), "]")])
    pairs = (_call("tuple", zip(term.arguments, entry, strict=True)) for entry in entries)
    return _call("list->map", [_between("[", pairs, "]")])


def _call(name: str, arguments: Iterable[Piece]) -> Iterator[Piece]:
    return _between("(", chain([name], arguments), ")")


def _between(opener: str, items: Iterable[Piece], closer: str) -> Iterator[Piece]:
    yield opener
    for index, piece in enumerate(items):
        if index:
            yield " "
        yield piece
    yield closer
