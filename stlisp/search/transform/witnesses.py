"""Applies what would apply anywhere: cuts by position, changes of case and padding.

Each needs witnesses, which are rows whose results have the text that it gives, in any case of letters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from stlisp.machine.values import Value
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.meanings import MEANINGS
from stlisp.search.transform.pool import Node, Pool, cheapest
from stlisp.syntax.datum import Char
from stlisp.types.terms import STRING

NODES_CUT, NODES_SLICED = 60, 4
LONGEST_CUT, LONGEST_SLICED, LONGEST_MARGIN, CHUNK_SIZES = 24, 48, 5, (2, 3, 4)
SHORT_CUT, BY_POSITION = 2, 4 * BIT

BY_COUNT = "(take $ ?)", "(take-last $ ?)", "(drop $ ?)", "(drop-last $ ?)"
_CASES = "(string-upcase ?)", "(string-downcase ?)", "(capitalize ?)", "(title-case ?)"
_PADDINGS = "(pad-left $ $ ?)", "(pad-right $ $ ?)"


def padded(pool: Pool, node: Node) -> Iterator[Node]:
    """Pads a text to the width that a run of zeros or signs beside it gives it in some result."""
    pairs = [(text, result) for text, result in zip(node.values, pool.results, strict=True) if text]
    if len({len(text) for text, _ in pairs}) < 2 and not any(text.isdecimal() for text, _ in pairs):
        return
    found: dict[tuple[str, int, Char], None] = {}
    for text, result in pairs:
        before, is_there, after = result.rpartition(text)
        for template, side in zip(_PADDINGS, (before[::-1], after), strict=True):
            if is_there and side and (side[0] == "0" or not side[0].isalnum()):
                found[template, len(text) + len(side) - len(side.lstrip(side[0])), Char(side[0])] = None
    for template, width, filler in found:
        if all(MEANINGS[template](width, filler, text) in result for text, result in pairs):
            yield pool.make(template, STRING, width, filler, node)


def _handicap(node: Node, texts: Sequence[str | None], literals: Sequence[Value]) -> int:
    """Charges a long cut by position, since the rows may be alike in width by chance."""
    if not any(isinstance(each, int) and abs(each) > SHORT_CUT for each in literals):
        return 0
    is_ragged = len({len(each) for each in node.values if each}) > 1
    has_delimiter = any(all(not text[end].isalnum() for text in texts if text) for end in (0, -1))
    return BY_POSITION * (is_ragged + 2 * has_delimiter)


class Witnesses:
    """`quorum` is the number of them that an operation needs."""

    def __init__(self, pool: Pool, quorum: int) -> None:
        self._pool, self._quorum = pool, quorum
        self.results = [each if isinstance(each, str) else "" for each in pool.results]
        self._folded = [each.lower() for each in self.results]

    def add_all(self, separators: Sequence[str]) -> None:
        if not any(self.results):
            return
        pool, before = self._pool, self._pool.applications
        sources = cheapest(pool.of(STRING), NODES_CUT)
        for node in sources:
            self._cut(node)
        for node in sources[:NODES_SLICED]:
            self._slice(node)
            for separator, size in product(separators, CHUNK_SIZES):
                self.add("(join $ (chunks $ ?))", node, separator, size)
        for node in pool.of(STRING):
            if self._has_witnesses(node.values, self._quorum):
                self._recase(node)
                list(padded(pool, node))
        pool.spend(pool.applications - before)

    def add(self, template: str, node: Node, *literals: Value, least: int = 1) -> bool:
        """Applies a template if it has witnesses, and at least so many. Says whether it has."""
        meaning = MEANINGS[template]
        texts = [None if value is None else meaning(*literals, value) for value in node.values]
        if not self._has_witnesses(texts, max(self._quorum, min(least, len(texts)))):
            return False
        # A cut that leaves nothing of some texts would pass for a test of their length.
        if all(bool(new) == bool(old) for new, old in zip(texts, node.values, strict=True)):
            operation = self._pool.operation(template, STRING, *literals)
            self._pool.apply(replace(operation, cost=operation.cost + _handicap(node, texts, literals)), node)
        return True

    def _has_witnesses(self, texts: Sequence[str | None], quorum: int) -> bool:
        spare, needs_all = len(texts) - quorum, quorum == len(texts)
        for text, result in zip(texts, self._folded, strict=True):
            if (text is None or text.lower() not in result or not (text or needs_all)) and (
                spare := spare - 1
            ) < 0:
                return False
        return any(texts)

    def _cut(self, node: Node) -> None:
        for template in BY_COUNT:
            for size in range(1, min(node.longest, LONGEST_CUT)):
                if not self.add(template, node, size) and "take" in template:
                    break

    def _slice(self, node: Node) -> None:
        longest = min(node.longest, LONGEST_SLICED)
        for near in range(1, longest):
            for far in range(near + 1, longest):
                if not self.add("(slice $ $ ?)", node, near, far, least=2):
                    break
            for far in range(near + 1, longest):
                if not self.add("(substring $ $ ?)", node, -far, -near, least=2):
                    break
        for start, end in product(range(1, min(longest, LONGEST_MARGIN + 1)), repeat=2):
            self.add("(substring $ $ ?)", node, start, -end, least=2)

    def _recase(self, node: Node) -> None:
        rows = zip(node.values, self.results, self._folded, strict=True)
        if any(text and text not in result and text.lower() in folded for text, result, folded in rows):
            for template in _CASES:
                self._pool.make(template, STRING, node)
