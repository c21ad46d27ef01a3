"""Converts between offsets in a `Source` and the protocol's lines and columns.

pygls has such a conversion, but it also ends a line at a form feed or U+2028, as no editor does.
"""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec


class Positions:
    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._lines, self._codec = text.split("\n"), codec
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def offset(self, position: types.Position) -> int:
        """A position beyond the end of a line, or of the text, stands for that end."""
        if position.line >= len(self._lines):
            return self._starts[-1] - 1
        ends = list(accumulate(map(self._codec.client_num_units, self._lines[position.line])))
        return self._starts[position.line] + bisect_right(ends, position.character)

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return types.Position(
            line, self._codec.client_num_units(self._lines[line][: offset - self._starts[line]])
        )

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))
